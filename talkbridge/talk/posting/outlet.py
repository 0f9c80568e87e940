"""The outlet for Talk: it passes each of the core's events to the style of the room that it concerns."""

from collections.abc import Sequence

from talkbridge.access import Access
from talkbridge.boundary import Emitted, Runner
from talkbridge.common.clock import Clock
from talkbridge.common.timers import Timers
from talkbridge.core import Decision, Outlet, Refused
from talkbridge.core.descriptions import still_needed
from talkbridge.core.proposals import standing_approvers
from talkbridge.language import Message
from talkbridge.sdk.outputs import Notice
from talkbridge.store import Store
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.context import room_title
from talkbridge.talk.posting.queue import PostQueue, is_owed_a_reply
from talkbridge.talk.posting.run_reports import report_runs
from talkbridge.talk.styles import Style, style_of
from talkbridge.talk.styles.escaping import escape_markdown


class RoomOutlet(Outlet):
    """The one outlet for all rooms. It queues a post itself only where every style says the same."""

    def __init__(self, store: Store, access: Access, runner: Runner, clock: Clock, timers: Timers) -> None:
        self._store = store
        self._access = access
        self._timers = timers
        self._queue = PostQueue(store, access.rooms, runner, clock, timers)

    def task_waiting(self, task: Task) -> None:
        if is_owed_a_reply(task) and (style := self._style_for_answers(task)):
            style.task_waiting(self._queue, task)

    def task_started(self, task: Task) -> None:
        if style := self._style_for_answers(task):
            style.task_started(self._queue, task)

    def emitted(self, task: Task, output: Emitted) -> None:
        if isinstance(output, Notice) and task.room:
            self._style(task.room).notice_emitted(self._queue, task, output)
        elif style := self._style_for_answers(task):
            style.emitted(self._queue, task, output)

    def task_ended(self, task: Task) -> None:
        self._timers.cancel(("task", task.id))
        if self._store.posts.gathering.held():  # no more proposals will come to join them
            self._store.posts.release(
                [each.number for each in self._store.proposals.of_task(task.id) if not each.ended_at]
            )
        if style := self._style_for_answers(task):
            style.task_ended(self._queue, task)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        if room := proposal.room:
            self._style(room).proposed(self._queue, room, task, proposal, is_new)

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        if not decision.room:
            return
        if decision.verb == "approve" and proposal.is_open:
            missing = proposal.quorum - len(standing_approvers(proposal, self._store, self._access))
            who, needs = escape_markdown(decision.who), still_needed(missing)
            self._queue.answer(decision, Message("decision_post.short_of_quorum", who=who, needs=needs))
        self._style(decision.room).decided(self._queue, decision, proposal)

    def refused(self, decision: Decision, refused: Refused) -> None:
        user, room, proposal = decision.user, decision.room, self._store.proposals.get(decision.number)
        if not room:
            return
        is_approver = proposal is not None and self._access.may_decide(user, proposal.rule.in_room(room))
        is_asker = proposal is not None and proposal.asker == user  # who may have been admitted only then
        if not (is_approver or is_asker or self._access.may_ask_in(user, room)):
            return
        if is_asker and proposal and proposal.is_open and room == proposal.asked_in != proposal.room:
            refused.text = self._decided_elsewhere(proposal)
        if refused.leaves_doubt:
            self._queue.answer(decision, Message("decision_post.withdrawn_in_doubt", refusal=refused.text))
        elif text := self._style(room).refusal_text(decision, refused, proposal):
            self._queue.answer(decision, text)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        if proposal.ended_at:
            self._timers.cancel(("proposal", proposal.number))
            self._report_ending(proposal, is_late=False)
        elif proposal.state == "approved" and proposal.room:
            self._style(proposal.room).approved(self._queue, proposal.room, proposal)
        elif proposal.state == "running" and proposal.room:
            self._style(proposal.room).began(self._queue, proposal.room, proposal)

    def escalated(self, proposals: Sequence[StoredProposal], lapsed: Sequence[str]) -> None:
        for proposal in proposals:
            assert proposal.room
            style = self._style(proposal.room)
            if left := proposal.moved_from:
                self._style(left).update_moved(self._queue, left, proposal)
                tasks = self._store.tasks.proposers(proposal.number)
                opener = next((task for task in tasks if task.user == proposal.asker), tasks[0])
                style.proposed(self._queue, proposal.room, opener, proposal, True)
            else:
                style.nudge(self._queue, proposal.room, proposal)
        if lapsed and (left := proposals[0].moved_from):  # an edit notifies nobody
            room = room_title(proposals[0].room, self._access.rooms)
            room = escape_markdown(self._style(left).catalogue.render(room))
            text = Message("escalation.approvals_lapsed", room=room, who=list(map(escape_markdown, lapsed)))
            copy = max(self._store.copies.message_ids(proposals[0].number, left), default=None)
            self._store.posts.reply(left, text, to=copy)

    def ended_late(self, proposal: StoredProposal) -> None:
        self._report_ending(proposal, is_late=True)

    def _report_ending(self, proposal: StoredProposal, *, is_late: bool) -> None:
        if room := proposal.room:
            self._style(room).close_proposal(self._queue, room, proposal, is_late=is_late)
        if room := proposal.moved_from:
            self._style(room).update_moved(self._queue, room, proposal)
        if room := proposal.asked_in:
            self._style(room).tell_askers(self._queue, room, proposal, is_late=is_late)
        together = self._store.proposals.approved_together(proposal)
        if not any(each.is_under_way for each in together):
            self._store.posts.release([each.number for each in together])
            report_runs([proposal] if is_late else together, self._store, self._access)

    def _style(self, room: str) -> Style:
        return style_of(self._access.rooms, room)

    def _style_for_answers(self, task: Task) -> Style | None:
        """The style of the task's room, or None if the task is not answered in a room."""
        return self._style(task.room) if task.room and not task.origin.is_fetched else None

    def _decided_elsewhere(self, proposal: StoredProposal) -> Message:
        """What an asker is told who tries to decide their proposal where they asked for it."""
        if not (title := self._access.rooms.title(proposal.room)):
            return Message("decision_post.decided_elsewhere")
        return Message("decision_post.decided_in", room=escape_markdown(title))
