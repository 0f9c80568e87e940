"""Snag style: messages for the Snag phone app, which parses them and reads them aloud."""

from collections.abc import Sequence
from dataclasses import replace

from talkbridge.common.text import followed_by
from talkbridge.core import Decision, Refused
from talkbridge.core.descriptions import RESULT_WINDOW, answer_text, reason_text, result_details, result_text
from talkbridge.core.privacy import is_in_view
from talkbridge.language import Message, Text, english
from talkbridge.store.operations import (
    AlertContent,
    BurstContent,
    CardContent,
    ConfirmationContent,
    Content,
    DueContent,
    NoticeContent,
    OutcomeContent,
    ProgressContent,
    ProposalContent,
    ReferralContent,
    ReplyContent,
    ResultContent,
    Send,
)
from talkbridge.store.origin import Origin
from talkbridge.store.posts import Post
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import RenderContext, result_readers
from talkbridge.talk.posting.queue import PostQueue, is_owed_a_reply
from talkbridge.talk.styles import lookalikes
from talkbridge.talk.styles import snag_formats as formats
from talkbridge.talk.styles.base import ApprovalForm, Style
from talkbridge.talk.styles.escaping import defuse_mentions, escape_markdown

SLOW_TASK = 10  # seconds before a request is told that it is being worked on
SLOW_ACTION = 5  # seconds before an approver is told that the action is running
REPOST_AT = formats.WINDOW - 10  # rows after the newest copy
SHOWN = 3  # of the notices in one fold

_IN_A_FIXED_FORMAT = ("notice", "alert", "burst", "due", "proposal", "outcome")


class SnagStyle(Style):
    """Each request gets exactly one reply, and all else is a card or a notice. It is always English."""

    answers_commands = False

    def setup_steps(self, user: str, token: str, agent: str, bot: str) -> list[str]:
        return [
            "",
            f"In Snag, signed in as {user}, open Control, add an agent and pick Nextcloud Talk:",
            f"  Room token             {token}",
            f"  Its name               {agent}",
            "  It asks for approvals  on",
            f"  bot_actor_id           {bot}  (optional, in the talk_rooms JSON)",
        ]

    # Which posts an event causes

    def task_waiting(self, queue: PostQueue, task: Task) -> None:
        queue.while_running(task, "working", SLOW_TASK, lambda latest: self._say_working(queue, latest))

    def task_started(self, queue: PostQueue, task: Task) -> None:
        if is_owed_a_reply(task) and task.attempts == 1:
            queue.while_running(task, "working", SLOW_TASK, lambda latest: self._say_working(queue, latest))

    def task_ended(self, queue: PostQueue, task: Task) -> None:
        text = queue.with_detail_url(task, answer_text(task))
        if task.origin is not Origin.MESSAGE or task.resumes:
            self._announce(queue, task, text)
        elif text or not task.silent:
            queue.for_task(task, ReplyContent(text or queue.default_answer(task)))
        if task.state == "stopped":  # its proposals are about to be withdrawn
            return
        for proposal in queue.proposals.of_task(task.id):
            is_elsewhere = not proposal.ended_at and proposal.room != task.room
            is_told = not text and not proposal.is_open and is_owed_a_reply(task)  # by the default answer
            if is_elsewhere and not is_told and queue.is_first_to_ask(task, proposal):
                queue.for_task(task, ReferralContent(proposal.number))

    def proposed(
        self, queue: PostQueue, room: str, task: Task, proposal: StoredProposal, is_new: bool
    ) -> None:
        if not proposal.is_open:
            return
        copy = ProposalContent(proposal.number)
        if is_new:
            queue.for_proposal(room, proposal, Send(copy))
            if task.user and not is_in_view(task, room):
                readers = english(result_readers(proposal, queue.rooms))
                text = f"Proposal {proposal.number} is for {task.user}. {readers}".rstrip()
                queue.posts.add(room, Send(CardContent(text)))
                if proposal.reason:
                    reason = Message("relay.reason", reason=escape_markdown(proposal.reason))
                    queue.repeat(room, task, CardContent(reason))
        if task.thread and task.room == room:  # Talk shows a thread without the rest of the room
            queue.for_proposal(room, proposal, Send(copy, task.message_id))

    def decided(self, queue: PostQueue, decision: Decision, proposal: StoredProposal) -> None:
        if decision.verb in ("deny", "stop"):
            lead = "Denied" if proposal.state == "denied" else "Stopping"
            queue.answer(decision, f"{lead}: {english(proposal.title)}.")

    def refusal_text(self, decision: Decision, refused: Refused, proposal: StoredProposal | None) -> Text:
        # Snag says "Approved." before it reads the reply, so the refusal has to lead.
        leads = {"approve": "Not run:", "stop": "Not stopped:"}
        return f"{leads.get(decision.verb, 'Not denied:')} {english(refused.text)}"

    def approved(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:
        if proposal.decision_id and queue.proposals.approved_together(proposal)[0] == proposal:
            running = ConfirmationContent(f"Approved, running: {english(proposal.title)}.")
            queue.unless_ended(
                proposal, SLOW_ACTION, lambda: queue.posts.add(room, Send(running, proposal.decision_id))
            )

    def close_proposal(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        number, go = proposal.number, proposal.decision_id
        if is_late:
            queue.for_proposal(room, proposal, Send(ResultContent(number, is_late=True)))
            return
        queue.for_proposal(room, proposal, Send(OutcomeContent(number)))
        if proposal.state == "denied":
            if go:  # the deny overtook a `go`, which is owed an answer
                queue.posts.reply(room, result_text(proposal), to=go)
        elif proposal.state not in ("expired", "withdrawn"):
            heard_on_phone = _is_awaited(proposal, queue.clock.now())
            askers = {task.user for task in queue.tasks.proposers(number) if task.room == room}
            if go or not heard_on_phone or askers - {None, proposal.decided_by}:
                queue.for_proposal(room, proposal, Send(ResultContent(number), go))

    def tell_askers(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        if room != proposal.room or (not is_late and queue.copies.was_never_shown(proposal.number)):
            queue.for_proposal(room, proposal, Send(ResultContent(proposal.number, is_late)))

    def _say_working(self, queue: PostQueue, task: Task) -> None:
        assert task.room
        if any(post.kind == "progress" for post in queue.posts.of_task(task.id)):  # while it waited
            return
        step = english(task.step) if task.step and not task.audience.is_private else ""
        step = "waiting its turn" if task.state == "waiting" else step
        working = ProgressContent(f"Working on it: {step}" if step else "Working on it.")
        queue.posts.add(task.room, Send(working, task.message_id), task=task.id)

    def _announce(self, queue: PostQueue, task: Task, text: Text) -> None:
        """Queue an answer that nobody waits for. A notice starts `Done:`, so it names any setback at once."""
        earlier = queue.proposals.of_task(task.resumes or 0)
        if task.state != "completed":
            ran = self.catalogue.format_field(
                tuple(each.title for each in earlier if each.state == "done"), "and"
            )
            text = (f"{ran} ran, but then: " if ran else "") + english(reason_text(task))
            queue.for_task(task, NoticeContent(text, ok=False), as_reply=False)
        elif text:
            endings = {proposal.state for proposal in earlier}
            failed = bool(endings & {"failed", "unknown"})
            if not failed and endings - {"done"}:
                text = f"{'partly' if 'done' in endings else 'not run'} - {english(text)}"
            queue.for_task(task, NoticeContent(text, ok=not failed), as_reply=False)

    # What a post says

    def render(self, content: Content, context: RenderContext) -> str:
        match content:
            case NoticeContent(ok=ok) | AlertContent(ok=ok):
                return formats.notice_line(self.text_of(content), ok=ok)
            case DueContent():
                return formats.notice_line(self.due(content, self.text_of(content), context), ok=True)
            case ProposalContent():
                return formats.proposal_line(context.proposal) or formats.decision_card(context.proposal)
            case OutcomeContent():
                return formats.outcome_line(context.proposal)
            case ReferralContent():
                return self.referral(content, context)
            case ResultContent() if self.is_reply(content, context):
                return self._result(content, context.proposal)
            case ResultContent():
                text = formats.as_notice(self._announced_result(content, context.proposal))
                return formats.notice_line(text, ok=context.proposal.state == "done")
        return self.text_of(content)

    def text_of(self, content: Content) -> str:
        if isinstance(content, AlertContent):
            return english(content.spoken)
        return super().text_of(content)

    def defuse(self, text: str, content: Content, context: RenderContext) -> str:
        if (
            content.kind in ("card", "confirmation", "proposal", "file", "referral", "relay")
            and not context.post.reply_to
        ):
            text = formats.defuse_notices(text)
        if content.kind in _IN_A_FIXED_FORMAT or not self.is_reply(content, context):
            return defuse_mentions(text, non_accounts=context.non_accounts)
        return super().defuse(text, content, context)

    def is_card(self, content: Content, context: RenderContext) -> bool:
        if isinstance(content, ProposalContent):  # Snag would take a plain copy in a thread for the answer
            return bool(context.post.reply_to) or not formats.proposal_line(context.proposal)
        # A referral's request has a reply of its own.
        return isinstance(content, ReferralContent) or super().is_card(content, context)

    def is_reply(self, content: Content, context: RenderContext) -> bool:
        # Snag hears a reply only while it waits for one. After that it announces nothing but notices.
        if isinstance(content, ResultContent):
            return (
                bool(context.post.reply_to)
                and not content.is_cut
                and _is_awaited(context.proposal, context.now)
            )
        return not isinstance(content, AlertContent)

    def is_needless(self, content: Content, context: RenderContext) -> bool:
        return isinstance(content, ProposalContent) and context.proposal.ended_at is not None

    def overflow(self, content: Content, context: RenderContext) -> tuple[Content, Content] | None:
        # A notice is one short line, so the whole of a longer text follows in a card.
        if isinstance(content, NoticeContent) and not formats.fits_a_notice(text := self.text_of(content)):
            return replace(content, text=formats.as_notice(text)), CardContent(text)
        if isinstance(content, ResultContent) and not content.is_cut and not self.is_reply(content, context):
            text = self._announced_result(content, context.proposal)
            return None if formats.fits_a_notice(text) else (replace(content, is_cut=True), CardContent(text))
        return None

    def fold(self, notices: Sequence[NoticeContent]) -> Sequence[Content]:
        shown, rest = notices[:SHOWN], notices[SHOWN:]
        cut_short = [notice for notice in shown if not formats.fits_a_notice(self.text_of(notice))]
        burst = formats.burst([self.text_of(notice) for notice in shown], len(rest), ok=notices[0].ok)
        return [BurstContent(burst), CardContent(self.bullets([*cut_short, *rest]))]

    def _result(self, content: ResultContent, proposal: StoredProposal) -> str:
        late = english(Message("result_post.late")) if content.is_late else ""
        return followed_by(late, english(result_text(proposal, aloud=True)))

    def _announced_result(self, content: ResultContent, proposal: StoredProposal) -> str:
        """A result as a notice has it: with the action's name, and with the failure left to the notice."""
        if proposal.state == "failed" and not content.is_late:
            return f"{english(proposal.title)} - {english(result_details(proposal, aloud=True))}"
        return f"{english(proposal.title)} - {self._result(content, proposal)}"

    # What people say, and when a proposal is posted again

    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        go = f"go {proposal.number}"
        if formats.proposal_line(proposal):
            return None if form == "numbered" and not rest else f"To approve it, send only: {go}"
        # Snag posts whatever is dictated, but never as a reply, so this cannot be done by voice.
        if form == "numbered" and is_reply and proposal.is_confirmed_by(rest):
            return None
        return f"That one needs a reply to its card, saying: {go} {proposal.confirm_phrase}"

    def hides(self, text: str, number: int) -> bool:
        return formats.closed_number(text) == number and lookalikes.numbered(text) != number

    def is_out_of_sight(self, proposal: StoredProposal, rows_after: int) -> bool:
        return rows_after >= REPOST_AT and formats.proposal_line(proposal) is not None

    def copies_that_count(self, copies: Sequence[Post]) -> Sequence[Post]:
        # A copy in a thread is only for those who read there.
        return [copy for copy in copies if not copy.reply_to] or copies


def _is_awaited(proposal: StoredProposal, now: float) -> bool:
    """Whether Snag is still waiting for the answer to the proposal's decision."""
    return now - (proposal.decided_at or 0) <= RESULT_WINDOW
