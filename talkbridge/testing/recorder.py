"""Collects what happens in a dialogue, in the words that a room would show."""

from talkbridge.boundary import Emitted
from talkbridge.common.notifier import Notifier
from talkbridge.core import Core, Outlet
from talkbridge.sdk.outputs import File, Step, ToolUse, Usage
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.scenes import scene_of
from talkbridge.talk.styles import snag
from talkbridge.talk.styles.chat import Approvers
from talkbridge.talk.styles.drafts import words_of
from talkbridge.testing.exchange import Exchange, ShownProposal

ROOM = "dialogue"  # both its name and its token


class Recorder(Outlet):
    def __init__(self) -> None:
        self.transcript: list[str] = []
        self._exchange = Exchange()
        self.changed = Notifier()

    def follow(self) -> None:
        """For each new event loop."""
        self.changed = Notifier()

    def emitted(self, task: Task, output: Emitted) -> None:
        match output:
            case Step():
                self._exchange.steps.append(output.text)
                self.transcript.append(f"(step: {output.text})")
            case Usage():
                self._exchange.usage.append(output)
            case ToolUse():
                self._exchange.tools.append(output)

    def task_ended(self, task: Task) -> None:
        self._exchange.failed |= task.state == "failed"
        self._exchange.choices = list(task.question.choices) if task.question else self._exchange.choices
        self.changed.notify()

    def proposal_moved(self, proposal: StoredProposal) -> None:
        self.changed.notify()

    def take_posts(self, core: Core) -> None:
        for post in core.store.posts.waiting_in(ROOM):
            if post.kind not in ("reaction", "unreaction", "edit"):
                text = self._keep(post, core).replace("\n", "\n      ")
                self.transcript.append(f"bot [{post.kind}]: {text}")
            core.store.posts.mark_sent(post)

    def finish_exchange(self) -> Exchange:
        exchange, self._exchange = self._exchange, Exchange()
        exchange.transcript = list(self.transcript)
        return exchange

    def _keep(self, post: Post, core: Core) -> str:
        """Put the post's text where the exchange keeps its kind, and return it."""
        approvers = core.config.agents[core.config.rooms[ROOM].agent].approvers or ()
        scene = scene_of(post, core.store, core.access, exposed=False, approvers=Approvers(approvers))
        exchange, text = self._exchange, words_of(post, scene)
        exchange.private |= post.private_to is not None
        match post.kind:
            case "reply" | "result" | "referral":
                # In chat style, a decision can bring both its action's result and a resume's answer.
                exchange.reply = (
                    f"{exchange.reply}\n{text}" if exchange.reply and scene.style == "chat" else text
                )
            case "notice":
                exchange.notices.append(text)
                if scene.style == "snag" and not snag.fits_a_notice(post.text):
                    exchange.cards.append(post.text)
            case "card" | "progress":
                exchange.cards.append(text)
            case "confirmation":
                exchange.confirmations.append(text)
            case "file":
                name, content = core.store.posts.file_of(post)
                exchange.files.append(File(name, content, caption=text))
                return f"{name} {text}".strip()
            case "proposal" if scene.proposal:
                exchange.proposals.append(
                    ShownProposal(scene.proposal.number, text, scene.proposal.approval_class)
                )
            case "outcome":
                exchange.outcomes.append(text)
        return text
