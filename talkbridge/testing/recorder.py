"""Collects what happens in a dialogue, in the words that a room would show."""

from talkbridge.boundary import Emitted
from talkbridge.common.notifier import Notifier
from talkbridge.core import Core, Outlet
from talkbridge.language import english
from talkbridge.sdk.outputs import File, Step, ToolUse, Usage
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import Approvers, context_of
from talkbridge.talk.styles import style_of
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
                self._exchange.steps.append(english(output.text))
                self.transcript.append(f"(step: {english(output.text)})")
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
        style = style_of(core.access.rooms, ROOM)
        scene = context_of(
            post,
            core.store,
            core.access,
            now=core.clock.now(),
            is_exposed=False,
            approvers=Approvers(approvers),
            non_accounts=set(),
        )
        assert post.content
        exchange, text = self._exchange, style.render(post.content, scene)
        exchange.private |= post.audience.is_private
        match post.kind:
            case "reply" | "result" | "referral":
                # In chat style, a decision can bring both its action's result and a resume's answer.
                exchange.reply = (
                    f"{exchange.reply}\n{text}" if exchange.reply and style.edits_proposals else text
                )
            case "notice":
                exchange.notices.append(text)
                if style.overflow(post.content, scene):
                    exchange.cards.append(style.text_of(post.content))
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
