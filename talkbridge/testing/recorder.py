"""Sorts what happens in a dialogue into an `Exchange`."""

from talkbridge.boundary import Emitted
from talkbridge.core import Outlet
from talkbridge.language import english
from talkbridge.sdk.outputs import File, Step, ToolUse, Usage
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.store.tasks import Task
from talkbridge.talk.styles import Style
from talkbridge.talk.styles.references import read_reference
from talkbridge.testing.exchange import Exchange, ShownProposal
from talkbridge.testing.room import InMemoryRoom, RoomEntry


class Recorder(Outlet):
    """Takes every text from the room, as the bridge posted it. The core tells it what no room shows."""

    def __init__(self, room: InMemoryRoom, style: Style) -> None:
        self.transcript: list[str] = []
        self._room = room
        self._style = style
        self._exchange = Exchange()
        self._ended: set[int] = set()
        """The proposals whose messages have been edited to show their outcome."""

    def emitted(self, task: Task, output: Emitted) -> None:
        match output:
            case Step():
                self._exchange.steps.append(text := english(output.text))
                self.transcript.append(f"(step: {text})")
            case Usage():
                self._exchange.usage.append(output)
            case ToolUse():
                self._exchange.tools.append(output)

    def task_ended(self, task: Task) -> None:
        self._exchange.failed |= task.state == "failed"
        if task.question:
            self._exchange.choices = list(task.question.choices)

    def record(self, store: Store, entry: RoomEntry) -> None:
        """Keep a new entry of the room, if it is a message of the bridge's or shows a proposal's outcome."""
        is_edit = entry.system == "message_edited"
        message = self._room.get(entry.parent_id) if is_edit and entry.parent_id else entry
        reference = read_reference(message.reference)
        if not (post := reference and store.posts.by_reference(reference.key)):
            return
        if not is_edit:
            self._record_message(store, post, message)
        elif post.kind == "proposal":
            shown = filter(None, map(store.proposals.get, post.proposals))
            if ended := {each.number for each in shown if each.ended_at} - self._ended:
                self._ended |= ended
                self._exchange.outcomes.append(message.text)
                self._transcribe("outcome", message.text)

    def finish_exchange(self) -> Exchange:
        """All that was recorded since the last call."""
        exchange, self._exchange = self._exchange, Exchange()
        exchange.transcript = list(self.transcript)
        return exchange

    def _record_message(self, store: Store, post: Post, message: RoomEntry) -> None:
        exchange, text = self._exchange, message.text
        exchange.private |= post.audience.is_private
        match post.kind:
            case "reply" | "result" | "referral":
                # In chat style, a decision can bring both its action's result and a resume's answer.
                is_another = exchange.reply and self._style.edits_proposals
                exchange.reply = f"{exchange.reply}\n{text}" if is_another else text
            case "notice" | "burst":
                exchange.notices.append(text)
            case "due":
                exchange.reminders.append(text)
            case "card" | "progress":
                exchange.cards.append(text)
            case "confirmation":
                exchange.confirmations.append(text)
            case "outcome":
                exchange.outcomes.append(text)
            case "proposal":
                shown = filter(None, map(store.proposals.get, post.proposals))
                exchange.proposals += [
                    ShownProposal(each.number, text, each.approval_class) for each in shown
                ]
            case "file" if file := message.file:
                exchange.files.append(File(file.name, file.content, caption=text))
                text = f"{file.name} {text}".strip()
        self._transcribe(post.kind, text)

    def _transcribe(self, kind: str, text: str) -> None:
        self.transcript.append(f"bot [{kind}]: {text}".replace("\n", "\n      "))
