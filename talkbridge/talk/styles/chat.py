"""Chat style: messages for people who read Talk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from talkbridge.boundary import Emitted
from talkbridge.common.clock import DAY
from talkbridge.common.text import followed_by, shorten
from talkbridge.core import Decision, Refusal, Refused
from talkbridge.core.descriptions import headline, result_text
from talkbridge.language import Message, Text
from talkbridge.sdk.outputs import Notice, Plan, Step
from talkbridge.store.operations import (
    ConfirmationContent,
    Content,
    DueContent,
    Edit,
    NoticeContent,
    NudgeContent,
    OutcomeContent,
    ProgressContent,
    ProposalContent,
    React,
    ReferralContent,
    ReplyContent,
    ResultContent,
    Send,
    StatusContent,
    fit_one_post,
)
from talkbridge.store.proposals import SETBACKS, StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import RenderContext
from talkbridge.talk.posting.queue import PostQueue, is_owed_a_reply
from talkbridge.talk.styles import batch_formats, lookalikes
from talkbridge.talk.styles import chat_formats as formats
from talkbridge.talk.styles.base import NOTED, WAITING, WORKING, ApprovalForm, Style
from talkbridge.talk.styles.escaping import defuse_mentions, escape_markdown

SLOW_TASK = 1  # seconds before a request gets its ⏳ or 👀
SLOW_IN_DIRECT_CHAT = 5  # and before it gets a silent message in their place
SLOW_ACTION = 2  # seconds before a proposal's message says that it is under way
PROGRESS_EVERY = 3  # seconds
NEXT_PROPOSAL_WITHIN = 3  # seconds that a running task's proposal waits for the next to join its message

_RESULTS_HELD_FOR = DAY  # at most, while others that were approved with them are under way
_LONGEST_BEFORE_REFERRAL = 8000  # a longer answer may have to be split, so it gets a message of its own
_LONGEST_REFERRAL = 16_000
_WITH_OTHERS_WORDS = ("result", "alert", "card")  # unlike the bridge's own hints
_LONGEST_OUTCOME = 300  # each, where several share a message


class ChatStyle(Style):
    """A proposal is its request's reply, and is edited when it ends. Reactions stand for short answers."""

    edits_proposals = True
    forwards_answers = True
    escalates = True
    mentions_approvers = True

    # Which posts a task causes

    def task_waiting(self, queue: PostQueue, task: Task) -> None:
        def show(latest: Task) -> None:
            if latest.state == "waiting":
                _show_state(queue, latest, WAITING)

        if task.room in queue.rooms.direct:
            self._show_state_silently(queue, task)
        else:
            queue.while_running(task, "waiting", SLOW_TASK, show)

    def task_started(self, queue: PostQueue, task: Task) -> None:
        if task.room in queue.rooms.direct:
            self._show_state_silently(queue, task)
        elif task.message_id:
            queue.while_running(
                task, "working", SLOW_TASK, lambda latest: _show_state(queue, latest, WORKING)
            )

    def _show_state_silently(self, queue: PostQueue, task: Task) -> None:
        """In a direct chat Talk notifies of every reaction, so a slow task gets a progress message."""
        if any(post.kind == "progress" for post in queue.posts.of_task(task.id)):
            self._show_progress(queue, task)
        elif task.message_id and is_owed_a_reply(task):
            queue.while_running(
                task, task.state, SLOW_IN_DIRECT_CHAT, lambda latest: self._show_progress(queue, latest)
            )

    def notice_emitted(self, queue: PostQueue, task: Task, notice: Notice) -> None:
        in_context = bool(task.thread or task.parent_post)
        queue.for_task(task, NoticeContent(notice.text, notice.ok), as_reply=in_context)

    def emitted(self, queue: PostQueue, task: Task, output: Emitted) -> None:
        if isinstance(output, Step | Plan) and task.message_id:
            queue.while_running(
                task, "progress", PROGRESS_EVERY, lambda latest: self._show_progress(queue, latest)
            )
        super().emitted(queue, task, output)

    def task_ended(self, queue: PostQueue, task: Task) -> None:
        kinds = {post.kind for post in queue.posts.of_task(task.id)}
        text = queue.with_detail_url(task, formats.answer(task))
        proposals = queue.proposals.of_task(task.id)
        referred = self._referrals(task, [each for each in proposals if _needs_a_referral(queue, task, each)])
        if task.resumes and (task.state != "completed" or not (text or proposals)):
            for proposal in queue.proposals.of_task(task.resumes):
                if _is_left_to_the_resume(task, proposal):  # which has now not told it
                    self._tell_result(queue, task, proposal)
        if (
            referred
            and not task.audience.is_private
            and 0 < len(self.catalogue.render(text)) <= _LONGEST_BEFORE_REFERRAL
        ):
            queue.for_task(task, replace(referred.pop(0), text=text))
        elif text:
            queue.for_task(task, ReplyContent(text))
        elif is_owed_a_reply(task) and not proposals:
            _answer_without_words(queue, task, kinds)
        for referral in referred:
            queue.for_task(task, referral)
        if "progress" in kinds:
            self._show_progress(queue, task)
        if "reaction" in kinds:
            _show_state(queue, task, None)

    def _referrals(self, task: Task, proposals: Sequence[StoredProposal]) -> list[ReferralContent]:
        """One referral for the proposals that wait in the same other room, as far as they fit."""
        groups: list[list[StoredProposal]] = []
        for proposal in proposals:
            group = [*groups[-1], proposal] if groups else []
            waits_there = all(each.is_open and each.room == proposal.room != task.room for each in group)
            length = sum(len(self.catalogue.render(headline(each))) for each in group)
            if (
                group
                and waits_there
                and length <= _LONGEST_REFERRAL
                and fit_one_post([each.number for each in group])
            ):
                groups[-1] = group
            else:
                groups.append([proposal])
        return [
            ReferralContent(first.number, others=[each.number for each in others])
            for first, *others in groups
        ]

    def _show_progress(self, queue: PostQueue, task: Task) -> None:
        """Post the task's plan and step, or bring the message that has them up to date."""
        state = Message("progress.waiting") if task.state == "waiting" else Message("progress.working")
        stand_in = state if task.room in queue.rooms.direct else ""
        if not task.room or not (text := formats.progress(task, queue.catalogue_for(task), stand_in)):
            return
        posts = queue.posts.of_task(task.id)
        if not (first := next((post for post in posts if post.kind == "progress"), None)):
            queue.for_task(task, ProgressContent(text))
            return
        for post in posts:
            if isinstance(post.operation, Edit) and post.state == "waiting":
                queue.posts.end(post, "replaced")
        edit = Edit(ProgressContent(text), first.id)
        queue.posts.add(task.room, edit, audience=task.audience, task=task.id)

    # Which posts a proposal causes

    def proposed(
        self, queue: PostQueue, room: str, task: Task, proposal: StoredProposal, is_new: bool
    ) -> None:
        if is_new:
            reply_to, parent = (task.message_id, task.parent_post) if task.room == room else (None, None)
            hold = NEXT_PROPOSAL_WITHIN if task.state == "running" else 0
            copy = Send(ProposalContent(proposal.number), reply_to, parent)
            fits = partial(batch_formats.fits_a_batch, catalogue=self.catalogue)
            queue.gather(room, proposal, copy, hold=hold, fits=fits)

    def decided(self, queue: PostQueue, decision: Decision, proposal: StoredProposal) -> None:
        if decision.verb != "approve" and decision.room and decision.message_id:
            noted = React(decision.message_id, NOTED)
            if all(post.operation != noted for post in queue.posts.waiting_in(decision.room)):
                queue.posts.add(decision.room, noted)

    def refusal_text(
        self, decision: Decision, refused: Refused, proposal: StoredProposal | None
    ) -> Text | None:
        if refused.refusal is Refusal.DECIDED and proposal:
            if decision.verb == "deny" and proposal.state == "running":
                return Message("decision_post.has_begun", command=f"stop {proposal.number}")
            if decision.verb == "approve" and not decision.message_id:
                return None  # several approvers often give their thumbs at once
        return super().refusal_text(decision, refused, proposal)

    def approved(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:
        def show_status() -> None:
            if copies := queue.copies.of(proposal.number):
                queue.gather(room, proposal, Edit(StatusContent(proposal.number), copies[-1].id))

        queue.unless_ended(proposal, SLOW_ACTION, show_status)

    def began(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:
        self.approved(queue, room, proposal)

    def nudge(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:
        if copies := queue.copies.of(proposal.number):
            queue.gather(room, proposal, Send(NudgeContent(proposal.number), parent=copies[-1].id))

    def update_moved(self, queue: PostQueue, room: str, proposal: StoredProposal) -> None:
        if copies := queue.copies.of(proposal.number, room):
            queue.gather(room, proposal, Edit(StatusContent(proposal.number), copies[-1].id))

    def close_proposal(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        if not (copies := queue.copies.of(number := proposal.number)):
            return
        copy, hold = copies[-1], SLOW_ACTION if _has_more_to_run(queue, proposal) else 0
        queue.gather(room, proposal, Edit(OutcomeContent(number), copy.id), hold=hold)
        # An edit notifies nobody, and those who approved it are the ones who can mend it.
        if proposal.state in SETBACKS and proposal.asked_in != room:
            result = ResultContent(number, is_late, is_named=len(copy.proposals) > 1)
            self._send_result(queue, room, proposal, Send(result, parent=copy.id), is_late=is_late)

    def tell_askers(self, queue: PostQueue, room: str, proposal: StoredProposal, *, is_late: bool) -> None:
        # One result for each thread, as a reply to the latest request there.
        for task in {task.thread: task for task in queue.tasks.proposers(proposal.number)}.values():
            if task.room == room and (is_late or _is_news_to(queue, task, proposal)):
                self._tell_result(queue, task, proposal, is_late=is_late)

    def _tell_result(
        self, queue: PostQueue, task: Task, proposal: StoredProposal, *, is_late: bool = False
    ) -> None:
        """Queue the result under the task's request, or else under the proposal, or else by its name."""
        assert task.room
        parent, copies = task.parent_post, queue.copies.of(proposal.number)
        has_no_request = not task.message_id and not parent  # as a schedule has none
        is_named = has_no_request or (proposal.state == "done" and not proposal.result)
        if has_no_request and task.room == proposal.room and copies:
            parent, is_named = copies[-1].id, False
        is_named |= len(queue.proposals.of_task(task.id)) > 1
        result = Send(ResultContent(proposal.number, is_late, is_named), task.message_id, parent)
        self._send_result(queue, task.room, proposal, result, is_late=is_late)

    def _send_result(
        self, queue: PostQueue, room: str, proposal: StoredProposal, result: Send, *, is_late: bool
    ) -> None:
        """Queue a result. It shares a message with those of the actions that were approved with its own."""
        if is_late:
            queue.for_proposal(room, proposal, result)
        else:
            hold = _RESULTS_HELD_FOR if _has_more_to_run(queue, proposal) else 0
            fits = partial(batch_formats.results_fit, catalogue=self.catalogue)
            queue.gather(room, proposal, result, hold=hold, fits=fits)

    # What a post says

    def render(self, content: Content, context: RenderContext) -> str:
        words = self.catalogue.render
        if _shows_terms(content, context):
            layout = batch_formats.batch if len(context.subjects) > 1 else formats.proposal
            return layout(context, self.catalogue)
        match content:
            case NoticeContent(text, ok=False):
                return words(Message("post.failed", text=text))
            case DueContent():
                return self.due(content, escape_markdown(self.text_of(content)), context)
            case OutcomeContent():
                return "\n\n".join(self._outcome(each, context) for each in context.subjects)
            case NudgeContent():
                return formats.nudge(context, self.catalogue)
            case ReferralContent():
                return self.referral(content, context)
            case ResultContent() if len(context.subjects) > 1:
                return batch_formats.results(context.subjects, self.catalogue)
            case ResultContent():
                name = formats.label(headline(context.proposal), self.catalogue) if content.is_named else ""
                late = words(Message("result_post.late")) if content.is_late else ""
                return followed_by(" ".join(filter(None, [name, late])), words(result_text(context.proposal)))
        return self.text_of(content)

    def _outcome(self, proposal: StoredProposal, context: RenderContext) -> str:
        """How a proposal ended, for a room where its message cannot be edited."""
        status = formats.status(proposal, context, self.catalogue)
        status = shorten(status, _LONGEST_OUTCOME) if len(context.subjects) > 1 else status
        return f"{self.catalogue.render(headline(proposal))}\n{status}"

    def defuse(self, text: str, content: Content, context: RenderContext) -> str:
        if _shows_terms(content, context) or isinstance(content, NudgeContent):
            return text  # it has live mentions, and has defused the rest
        if isinstance(content, DueContent):
            lead = f"{self.disclaimer} " if lookalikes.suggested(text) is not None else ""
            return f'⏰ @"{content.user}" {lead}{defuse_mentions(text, beside=[content.user])}'
        is_foreign = context.post.task or content.kind in _WITH_OTHERS_WORDS
        if is_foreign and lookalikes.suggested(text) is not None:
            text = f"{self.disclaimer} {text}"
        return super().defuse(text, content, context)

    def is_needless(self, content: Content, context: RenderContext) -> bool:
        return isinstance(content, NudgeContent) and not any(map(context.is_open, context.subjects))

    # What people say

    def objection(
        self, proposal: StoredProposal, form: ApprovalForm, rest: str, *, is_reply: bool, quotes: bool
    ) -> Text | None:
        # Every message of a thread has its first one as the parent, so a "yes" there may mean anything.
        is_clear = form != "unclear" and (form != "answer" or quotes)
        is_routine = proposal.approval_class == "routine"
        if is_clear and ((is_reply and proposal.is_confirmed_by(rest)) or (is_routine and not rest)):
            return None
        if is_routine:
            return Message("proposal_post.hint_reaction", command=f"go {proposal.number}")
        return Message("proposal_post.hint_reply", phrase=proposal.confirm_phrase)


def _shows_terms(content: Content, context: RenderContext) -> bool:
    """Whether the post is the proposal's own message, new or edited."""
    is_edit = isinstance(context.post.operation, Edit)
    return isinstance(content, ProposalContent | StatusContent) or (
        isinstance(content, OutcomeContent) and is_edit
    )


def _has_more_to_run(queue: PostQueue, proposal: StoredProposal) -> bool:
    return any(each.is_under_way for each in queue.proposals.approved_together(proposal))


def _show_state(queue: PostQueue, task: Task, emoji: str | None) -> None:
    """Put this reaction on the task's request, in place of the one that showed its state before."""
    operations = [post.operation for post in queue.posts.of_task(task.id)]
    last = next((each for each in reversed(operations) if isinstance(each, React)), None)
    shown = last.emoji if last and not last.remove else None
    if task.room and task.message_id and shown != emoji:
        for each, remove in ((shown, True), (emoji, False)):
            if each:
                queue.posts.add(task.room, React(task.message_id, each, remove), task=task.id)


def _needs_a_referral(queue: PostQueue, task: Task, proposal: StoredProposal) -> bool:
    """Whether the asker cannot see the proposal as the reply to this request."""
    if task.state == "stopped":  # it is about to be withdrawn
        return False
    if task.room != proposal.room:
        return not proposal.ended_at and queue.is_first_to_ask(task, proposal)
    copies = queue.copies.of(proposal.number)
    return bool(task.message_id) and not any(copy.reply_to == task.message_id for copy in copies)


def _answer_without_words(queue: PostQueue, task: Task, kinds: set[str]) -> None:
    """Show that a task with no answer has ended. `kinds` are those of the posts that it has made."""
    has_shown_something = kinds & {"file", "card", "confirmation", "notice"}
    if task.audience.is_private or not has_shown_something:  # a private task's posts may be withheld
        queue.for_task(task, ReplyContent(queue.default_answer(task)))
    elif task.room and task.message_id and "file" not in kinds:
        queue.posts.add(task.room, React(task.message_id, NOTED))


def _is_news_to(queue: PostQueue, task: Task, proposal: StoredProposal) -> bool:
    """Whether a result would say more than the edited proposal, and the agent's `resume`, will."""
    resumes = queue.will_resume(task)
    if proposal.state == "done":
        is_said = any(
            isinstance(post.content, ConfirmationContent) and post.content.result_of == proposal.number
            for post in queue.posts.of_task(task.id)
        )
        return not (is_said or (resumes and _is_left_to_the_resume(task, proposal)))
    if task.room != proposal.room:
        return not proposal.is_called_off
    if proposal.state == "denied":
        return task.user not in (None, proposal.decided_by) and not resumes
    return proposal.state in SETBACKS or queue.copies.was_never_shown(proposal.number)


def _is_left_to_the_resume(task: Task, proposal: StoredProposal) -> bool:
    """Whether it is a success with no words of its own, whose edited proposal the asker can see meanwhile."""
    return proposal.state == "done" and not proposal.result and task.room == proposal.room
