"""The posts of a room in chat style."""

from talkbridge.boundary import Emitted
from talkbridge.core import Decision
from talkbridge.core.work import sole_reader
from talkbridge.outputs import Notice, Plan, Step
from talkbridge.store.posts import PostKind
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.outlet import LATE, RoomOutlet
from talkbridge.talk.styles import chat

SLOW_TASK = 1  # seconds before a request gets its 👀
PROGRESS_EVERY = 3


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
        kinds = {post.kind for post in self._posts.of_task(task.id)}
        if text := "\n".join(filter(None, [chat.answer(task), task.answer and task.detail_url])):
            self._say(task, "reply", text)
        elif (
            self._is_owed_a_reply(task) and not self._store.proposals.of_task(task.id) and "file" not in kinds
        ):
            self._say(task, "reply", self._stand_in(task))
        if "progress" in kinds:
            self._show_progress(task.id)
        if "reaction" in kinds:
            self._react(task, on=False)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        here = task.room == proposal.room
        if is_new and proposal.room and self._is_mine(proposal.room):
            reply_to, parent = (task.message_id, task.parent_post) if here else (None, None)
            self._tell(proposal.room, "proposal", proposal, reply_to=reply_to, parent=parent)
        if self._answers_in_room(task) and not (is_new and here) and (task.message_id or not here):
            self._say(task, "referral", proposal=proposal.number)

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        super().decided(decision, proposal)
        if (
            decision.verb != "approve"
            and decision.room
            and self._is_mine(decision.room)
            and decision.message_id
        ):
            self._posts.add(decision.room, "reaction", chat.NOTED, reply_to=decision.message_id)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        if proposal.ended_at:
            self._show_ending(proposal)
            self._tell_askers(proposal)

    def ended_late(self, proposal: StoredProposal) -> None:
        self._show_ending(proposal)
        self._tell_askers(proposal, LATE)

    def _show_ending(self, proposal: StoredProposal) -> None:
        if proposal.room and self._is_mine(proposal.room):
            for copy in self._posts.copies(proposal.number)[-1:]:
                self._tell(proposal.room, "outcome", proposal, parent=copy.id)

    def _tell_askers(self, proposal: StoredProposal, lead: str = "") -> None:
        # One result for each room or thread, as a reply to the latest request there.
        latest = {(task.room, task.thread): task for task in self._store.tasks.proposers(proposal.number)}
        for task in latest.values():
            if task.room and self._is_mine(task.room) and (lead or self._is_news_to(task, proposal)):
                self._tell(
                    task.room, "result", proposal, lead, reply_to=task.message_id, parent=task.parent_post
                )

    def _is_news_to(self, task: Task, proposal: StoredProposal) -> bool:
        """Whether a result would say more than the edited proposal, and the agent's `resume`, will."""
        if proposal.state == "done":
            resumed = self._resumes(task.agent) and task.state != "stopped"
            return bool(proposal.result) or not resumed
        if task.room != proposal.room:
            return True
        if proposal.state == "denied":
            return task.user not in (None, proposal.decided_by) and not self._resumes(task.agent)
        return proposal.state not in ("expired", "withdrawn")

    def _resumes(self, agent: str) -> bool:
        return agent in self._runner.traits and self._runner.traits[agent].resumes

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
