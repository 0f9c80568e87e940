"""`Style`: the one object that knows how a room is spoken to, and how what is said there is understood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from talkbridge.boundary import Emitted, Shared
from talkbridge.common.clock import MINUTE
from talkbridge.common.text import storable
from talkbridge.core import Decision, Refused
from talkbridge.core.descriptions import headline
from talkbridge.language import Catalogue, Message, Text
from talkbridge.sdk.outputs import Card, Confirmation, Notice
from talkbridge.store.operations import (
    CardContent,
    ConfirmationContent,
    Content,
    DueContent,
    NoticeContent,
    ReferralContent,
    RelayContent,
    TextContent,
)
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import RenderContext
from talkbridge.talk.posting.queue import PostQueue
from talkbridge.talk.styles import lookalikes
from talkbridge.talk.styles.escaping import defuse_mentions, defuse_start, escape_markdown
from talkbridge.talk.styles.references import CARD, CONFIRMATION, Reference, Subject

RELAYED = "📨"  # on a message that was passed on to another room
WAITING = "⏳"  # on a request that has others before it
WORKING = "👀"  # on a request that is taking a while
NOTED = "✅"  # on a message that needs no other answer

LATE_AFTER = 5 * MINUTE  # for a reminder

ApprovalForm = Literal["numbered", "answer", "reaction", "unclear"]
"""How an approval was given. "answer" is a reply to the proposal that has no number."""


# By kind of content: which messages notify nobody, and what their references say that they are about.
_SILENT = ("card", "confirmation", "progress", "outcome", "delay")
_SUBJECTS: dict[str, Subject] = {
    "proposal": "proposal",
    "outcome": "ending",
    "result": "ending",
    "referral": "awaited",
    "delay": "delay",
    "relay": "relay",
}


@dataclass(frozen=True, slots=True)
class Draft:
    """A message as it goes to Talk."""

    text: str
    reference: str
    reply_to: int | None
    silent: bool


class Style(ABC):
    """A style of room, in one language. It keeps no state, so all such rooms share one.

    It chooses the posts that an event causes, words them when they are sent, and reads what people answer.
    """

    answers_commands = True
    """Whether the bridge itself answers `help`, `pending` and `new`, and a `stop` with nothing to stop."""
    edits_proposals = False
    """Whether a proposal ends with an edit of its message, so that its result is a message apart."""
    forwards_answers = False
    """Whether a private answer goes to its asker's direct chat, if others can read the room."""
    escalates = False
    """Whether a proposal that stays undecided moves to the approval room, or has a nudge there."""
    mentions_approvers = False
    """Whether a proposal's words depend on who in the room may approve it, which costs a call to Talk."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue

    def setup_steps(self, user: str, token: str, agent: str, bot: str) -> list[str]:
        """The lines that `talkbridge init` prints on what a user must still do to use a new room."""
        return []

    # Which posts an event causes. `RoomOutlet` calls these inside the event's transaction.

    def task_waiting(self, queue: PostQueue, task: Task) -> None:  # noqa: B027 - a style need not say anything
        """A task that is answered in this room has to wait its turn. This alone has no transaction."""

    def task_started(self, queue: PostQueue, task: Task) -> None:  # noqa: B027 - a style need not say anything
        """A task that is answered in this room has begun."""

    def notice_emitted(self, queue: PostQueue, task: Task, notice: Notice) -> None:
        """A task of this room's has given a notice, even if its answer goes elsewhere."""
        queue.for_task(task, NoticeContent(notice.text, notice.ok), as_reply=False)

    def emitted(self, queue: PostQueue, task: Task, output: Emitted) -> None:
        """A task that is answered in this room has given any other output."""
        match output:
            case Card():
                queue.for_task(task, CardContent(output.text))
            case Confirmation():
                queue.for_task(task, ConfirmationContent(output.text))
            case Shared():
                queue.share(task, output)

    @abstractmethod
    def task_ended(self, queue: PostQueue, task: Task) -> None:
        """A task that is answered in this room has ended."""

    @abstractmethod
    def proposed(
        self, queue: PostQueue, room: str, task: Task, proposal: StoredProposal, is_new: bool
    ) -> None:
        """The task has opened a proposal that this room decides, or has joined an equal one."""

    def decided(self, queue: PostQueue, decision: Decision, proposal: StoredProposal) -> None:  # noqa: B027
        """A decision in this room has counted."""

    def refusal_text(
        self, decision: Decision, refused: Refused, proposal: StoredProposal | None
    ) -> Text | None:
        """The answer to a decision in this room that did not count, or None for no answer."""
        return refused.text

    def approved(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:  # noqa: B027
        """A proposal of this room's has all its approvals, and is about to run."""

    def began(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:  # noqa: B027
        """The action of a proposal of this room's has begun."""

    def nudge(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:  # noqa: B027
        """A proposal has waited for long in this room, which is its approval room."""

    def update_moved(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:  # noqa: B027
        """A proposal has moved from this room to the approval room, or has ended there."""

    @abstractmethod
    def close_proposal(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        """A proposal that this room decides has ended. `is_late`: after its outcome was given as unknown."""

    @abstractmethod
    def tell_askers(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        """A proposal that was asked for in this room has ended. It follows `close_proposal`."""

    # What a post says. `Composer` calls these just before each try.

    @abstractmethod
    def render(self, content: Content, context: RenderContext) -> str:
        """The content in words."""

    def text_of(self, content: Content) -> str:
        """The text that the content itself carries, in this room's language."""
        if isinstance(content, TextContent | ReferralContent):
            return self.catalogue.render(content.text)
        return ""

    def defuse(self, text: str, content: Content, context: RenderContext) -> str:
        """The words, changed so that they mention nobody and cannot pass for a command or a proposal."""
        if isinstance(content, RelayContent) and lookalikes.suggested(text) is not None:
            text = f"{self.disclaimer} {text}"
        return defuse_mentions(defuse_start(text, self.disclaimer), non_accounts=context.non_accounts)

    def is_card(self, content: Content, context: RenderContext) -> bool:
        """Whether the message is marked as not being the answer to the one that it replies to."""
        return content.kind in ("card", "progress", "file", "delay", "relay", "nudge")

    def is_reply(self, content: Content, context: RenderContext) -> bool:
        """Whether the message goes under the one that its post names."""
        return True

    def is_needless(self, content: Content, context: RenderContext) -> bool:
        """Whether events have overtaken the post, so that it is not sent."""
        return False

    def overflow(self, content: Content, context: RenderContext) -> tuple[Content, Content] | None:
        """For a content that this style has no room for: what to send of it, and what to send afterwards."""
        return None

    def fold(self, notices: Sequence[NoticeContent]) -> Sequence[Content]:
        """What to send in place of many notices, all of which are good news or all bad."""
        ok, lines = notices[0].ok, self.bullets(notices)
        return [NoticeContent(lines if ok else f"\n{lines}", ok)]

    def draft(self, content: Content, context: RenderContext) -> Draft:
        """The whole message."""
        text = self.defuse(storable(self.render(content, context)), content, context)
        prefix = (
            CARD if self.is_card(content, context) else CONFIRMATION if content.kind == "confirmation" else ""
        )
        about, (number, *others) = _subject_of(content, context)
        reference = Reference(context.post.reference, prefix, about, number, tuple(others))
        reply_to = context.reply_to if self.is_reply(content, context) else None
        return Draft(text, str(reference), reply_to, silent=content.kind in _SILENT)

    # Words that styles share

    @property
    def disclaimer(self) -> str:
        """What goes in front of an agent's text that looks like a proposal."""
        return self.catalogue.render(Message("post.not_a_proposal"))

    def bullets(self, contents: Sequence[Content]) -> str:
        return "\n".join(f"- {self.text_of(content)}" for content in contents)

    def due(self, content: DueContent, text: str, context: RenderContext) -> str:
        """A reminder with this text, which says so if it is late."""
        late = content.late if context.now - content.due > LATE_AFTER else ""
        return self.catalogue.render(Message("reminders.due", id=content.id, text=text, late=late))

    def referral(self, content: ReferralContent, context: RenderContext) -> str:
        """The agent's answer, if there is one, and then where its proposal stands."""
        proposal, place = context.proposal, context.place
        is_here = proposal.room == context.post.room
        if isinstance(place, str):  # a room's name, and not a link
            place = escape_markdown(place)
        where: Text
        if is_here and proposal.ended_at:
            where = Message("referral.ended", place=place)
        elif proposal.is_under_way:
            where = Message("task_answer.under_way", title=headline(proposal))
        elif is_here:
            where = Message("referral.waiting", place=place)
        elif context.approvers.are_too_few:
            where = Message("referral.too_few", place=place)
        elif len(context.subjects) > 1:
            actions = [f"- {self.catalogue.render(headline(each))}" for each in context.subjects]
            where = Message("referral.asked_for_several", place=place, actions=actions)
        else:
            where = Message("referral.asked", place=place, action=headline(proposal))
        return "\n\n".join(filter(None, [self.text_of(content), self.catalogue.render(where)]))

    # What people say

    @abstractmethod
    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        """Why this approval does not count, or None if it does.

        `rest` is the words that came with it. `is_reply` says that its parent is a copy of the proposal, and
        `quotes` that its sender chose that parent, which in a thread they need not have done.
        """

    def imitated_numbers(self, text: str, *, as_ours: bool) -> set[int]:
        """The proposals that a message could pass for. With `as_ours`, a slight likeness is enough."""
        in_words = lookalikes.suggested(text) if as_ours else lookalikes.copied(text)
        numbers = {number for number in (lookalikes.numbered(text), in_words) if number is not None}
        return numbers | lookalikes.listed(text) if in_words is not None else numbers

    # When a proposal is posted again

    def hides(self, text: str, number: int) -> bool:
        """Whether this message makes the room's readers take an open proposal for closed."""
        return False

    def is_out_of_sight(self, proposal: StoredProposal, rows_after: int) -> bool:
        """Whether a copy that so many rows have followed can no longer be decided."""
        return False

    def copies_that_count(self, copies: Sequence[Post]) -> Sequence[Post]:
        """Those of a proposal's copies that keep it in sight of the whole room."""
        return copies


def _subject_of(content: Content, context: RenderContext) -> tuple[Subject | None, Sequence[int]]:
    """What a message's reference names. An answer's names a post that it passes, which a restore may lose."""
    if passed := context.passed:
        return ("awaited", passed.proposals[:1]) if passed.proposals else ("delay", [0])
    number = content.number if isinstance(content, RelayContent) else 0
    return _SUBJECTS.get(content.kind), context.post.proposals or [number]
