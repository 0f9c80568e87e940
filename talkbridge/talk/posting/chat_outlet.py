"""The posts of a room in chat style."""

from talkbridge.boundary import Emitted
from talkbridge.core import Decision, Refusal, Refused
from talkbridge.core.privacy import sole_reader
from talkbridge.core.work import will_resume
from talkbridge.sdk.outputs import Notice, Plan, Step
from talkbridge.store.posts import PostKind
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.outlet import LATE, RoomOutlet
from talkbridge.talk.styles import chat

SLOW_TASK = 1  # seconds before a request gets its 👀
PROGRESS_EVERY = 3

_SETBACKS = ("failed", "unknown", "stale")
_LONGEST_BEFORE_REFERRAL = 8000  # a longer answer may have to be split, so it gets a message of its own


class ChatOutlet(RoomOutlet):
    style = "chat"

    def task_started(self, task: Task) -> None:
        if self._answers_in_room(task) and task.message_id:
            self._reminders.set(("working", task.id), SLOW_TASK, lambda: self._react(task, on=True))

    def emitted(self, task: Task, output: Emitted) -> None:
        if isinstance(output, Notice) and self._is_mine(task.room):
            in_context = bool(task.thread or task.parent_post)
            self._say(task, "notice", output.text, ok=output.ok, as_reply=in_context)
        elif isinstance(output, Step | Plan) and self._answers_in_room(task) and task.message_id:
            self._reminders.set(("progress", task.id), PROGRESS_EVERY, lambda: self._show_progress(task.id))
        super().emitted(task, output)

    def task_ended(self, task: Task) -> None:
        self._reminders.cancel(("working", task.id))
        self._reminders.cancel(("progress", task.id))
        if not self._answers_in_room(task):
            return
        posts = self._posts.of_task(task.id)
        self._answer_task(task)
        if any(post.kind == "progress" for post in posts):
            self._show_progress(task.id)
        if any(post.kind == "reaction" for post in posts):
            self._react(task, on=False)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        if is_new and proposal.room and self._is_mine(proposal.room):
            asked_here = task.room == proposal.room
            reply_to, parent = (task.message_id, task.parent_post) if asked_here else (None, None)
            self._tell(proposal.room, "proposal", proposal, reply_to=reply_to, parent=parent)

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        super().decided(decision, proposal)
        if decision.verb != "approve" and decision.message_id and self._is_mine(decision.room):
            self._posts.add(decision.room or "", "reaction", chat.NOTED, reply_to=decision.message_id)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        if proposal.ended_at:
            self._report_ending(proposal)

    def ended_late(self, proposal: StoredProposal) -> None:
        self._report_ending(proposal, LATE)

    def _refusal_text(
        self, decision: Decision, refused: Refused, proposal: StoredProposal | None
    ) -> str | None:
        if refused.refusal is not Refusal.DECIDED or not proposal:
            return str(refused)
        if decision.verb == "deny" and proposal.state == "running":
            return f"That has begun. To stop it, say `stop {proposal.number}`."
        # Several approvers often give their thumbs at once.
        return None if decision.verb == "approve" and not decision.message_id else str(refused)

    def _answer_task(self, task: Task) -> None:
        text = "\n".join(filter(None, [chat.answer(task), task.answer and task.detail_url]))
        proposals = self._store.proposals.of_task(task.id)
        referred = [proposal for proposal in proposals if self._needs_a_referral(task, proposal)]
        if task.resumes and (task.state != "completed" or not (text or proposals)):
            self._tell_what_the_resume_did_not(task)
        if text and referred and not task.audience.is_private and len(text) <= _LONGEST_BEFORE_REFERRAL:
            self._say(task, "referral", f"{text}\n\n", proposal=referred.pop(0).number)
        elif text:
            self._say(task, "reply", text)
        elif self._is_owed_a_reply(task) and not proposals:
            self._answer_without_words(task)
        for proposal in referred:
            self._say(task, "referral", proposal=proposal.number)

    def _needs_a_referral(self, task: Task, proposal: StoredProposal) -> bool:
        """Whether the asker cannot see the proposal as the reply to this request."""
        if task.state == "stopped":  # it is about to be withdrawn
            return False
        if task.room != proposal.room:
            return not proposal.ended_at and self._is_first_to_ask(task, proposal)
        copies = self._posts.copies(proposal.number)
        return bool(task.message_id) and not any(copy.reply_to == task.message_id for copy in copies)

    def _answer_without_words(self, task: Task) -> None:
        kinds = {post.kind for post in self._posts.of_task(task.id)}
        if task.audience.is_private or not kinds & {
            "file",
            "card",
            "confirmation",
            "notice",
        }:  # those may be withheld
            self._say(task, "reply", self._stand_in(task))
        elif task.room and "file" not in kinds:
            self._posts.add(task.room, "reaction", chat.NOTED, reply_to=task.message_id)

    def _tell_what_the_resume_did_not(self, task: Task) -> None:
        for proposal in self._store.proposals.of_task(task.resumes or 0):
            if proposal.state == "done" and self._is_left_to_the_resume(task, proposal):
                self._tell_result(task, proposal)

    def _report_ending(self, proposal: StoredProposal, lead: str = "") -> None:
        proposers, copies = self._store.tasks.proposers(proposal.number), self._posts.copies(proposal.number)
        if proposal.room and self._is_mine(proposal.room) and copies:
            self._tell(proposal.room, "outcome", proposal, parent=copies[-1].id)
            # An edit notifies nobody, and those who approved it are the ones who can mend it.
            if proposal.state in _SETBACKS and proposal.asked_in != proposal.room:
                self._tell(proposal.room, "result", proposal, lead, parent=copies[-1].id)
        # One result for each thread, as a reply to the latest request there.
        for task in {task.thread: task for task in proposers}.values():
            if self._is_mine(task.room) and (lead or self._is_news_to(task, proposal)):
                self._tell_result(task, proposal, lead)

    def _tell_result(self, task: Task, proposal: StoredProposal, lead: str = "") -> None:
        assert task.room
        parent, copies = task.parent_post, self._posts.copies(proposal.number)
        has_no_request = not task.message_id and not parent  # as a schedule has none
        if has_no_request and task.room == proposal.room and copies:
            parent = copies[-1].id
        elif has_no_request or (proposal.state == "done" and not proposal.result):
            lead = f"{chat.headline(proposal)}: {lead}"
        self._tell(task.room, "result", proposal, lead, reply_to=task.message_id, parent=parent)

    def _is_news_to(self, task: Task, proposal: StoredProposal) -> bool:
        """Whether a result would say more than the edited proposal, and the agent's `resume`, will."""
        resumes = will_resume(task, self._runner)
        if proposal.state == "done":
            return not (resumes and self._is_left_to_the_resume(task, proposal))
        if task.room != proposal.room:
            return not proposal.is_called_off
        if proposal.state == "denied":
            return task.user not in (None, proposal.decided_by) and not resumes
        return proposal.state in _SETBACKS or self._posts.was_never_shown(proposal.number)

    def _is_left_to_the_resume(self, task: Task, proposal: StoredProposal) -> bool:
        """A success with no words of its own, where the asker can see the edited proposal meanwhile."""
        return not proposal.result and task.room == proposal.room

    def _react(self, task: Task, *, on: bool) -> None:
        assert task.room
        kind: PostKind = "reaction" if on else "unreaction"
        self._posts.add(task.room, kind, chat.WORKING, reply_to=task.message_id, task=task.id)

    def _show_progress(self, task_id: int) -> None:
        task = self._store.tasks.get(task_id)
        if not task or not task.room or not (text := chat.progress(task)):
            return
        posts = self._posts.of_task(task_id)
        first = next((post for post in posts if post.kind == "progress"), None)
        if not first:
            self._say(task, "progress", text)
            return
        with self._store.transaction():
            for post in posts:
                if post.kind == "edit" and post.state == "waiting":
                    self._posts.end(post, "replaced")
            self._posts.add(
                task.room, "edit", text, parent=first.id, private_to=sole_reader(task), task=task_id
            )
