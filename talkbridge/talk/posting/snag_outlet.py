"""The posts of a room in Snag style."""

from talkbridge.boundary import Emitted
from talkbridge.core import Decision, Refused
from talkbridge.core.descriptions import RESULT_WINDOW, answer_text, listed, reason_text, result_text
from talkbridge.core.privacy import is_in_view
from talkbridge.sdk.outputs import Notice
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.outlet import LATE, RoomOutlet
from talkbridge.talk.posting.scenes import readers_text

SLOW_TASK = 10  # seconds
SLOW_ACTION = 5


class SnagOutlet(RoomOutlet):
    style = "snag"

    def task_started(self, task: Task) -> None:
        if self._answers_in_room(task) and self._is_owed_a_reply(task) and task.attempts == 1:
            self._reminders.set(("slow task", task.id), SLOW_TASK, lambda: self._say_working(task.id))

    def emitted(self, task: Task, output: Emitted) -> None:
        if isinstance(output, Notice) and self._is_mine(task.room):
            self._say(task, "notice", output.text, ok=output.ok, as_reply=False)
        super().emitted(task, output)

    def task_ended(self, task: Task) -> None:
        self._reminders.cancel(("slow task", task.id))
        if not self._answers_in_room(task):
            return
        text = "\n".join(filter(None, [answer_text(task), task.answer and task.detail_url]))
        if task.origin is not Origin.MESSAGE or task.resumes:
            self._announce(task, text)
        elif text or not task.silent:
            self._say(task, "reply", text or self._stand_in(task))
        if task.state == "stopped":  # its proposals are about to be withdrawn
            return
        for proposal in self._store.proposals.of_task(task.id):
            is_elsewhere = not proposal.ended_at and proposal.room != task.room
            is_told = not text and not proposal.is_open and self._is_owed_a_reply(task)  # by the stand-in
            if is_elsewhere and not is_told and self._is_first_to_ask(task, proposal):
                self._say(task, "referral", proposal=proposal.number)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        if not proposal.room or not self._is_mine(proposal.room) or not proposal.is_open:
            return
        if is_new:
            self._tell(proposal.room, "proposal", proposal)
            if task.user and not is_in_view(task, proposal.room):
                lines = [
                    f"Proposal {proposal.number} is for {task.user}.",
                    readers_text(proposal, self._access),
                ]
                self._posts.add(proposal.room, "card", " ".join(filter(None, lines)))
        if task.thread and task.room == proposal.room:  # Talk shows a thread without the rest of the room
            self._tell(proposal.room, "proposal", proposal, reply_to=task.message_id)

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        super().decided(decision, proposal)
        if decision.verb in ("deny", "stop") and self._is_mine(decision.room):
            self._answer(
                decision, f"{'Denied' if proposal.state == 'denied' else 'Stopping'}: {proposal.title}."
            )

    def proposal_moved(self, proposal: StoredProposal) -> None:
        room, number = proposal.room, proposal.number
        if room and self._is_mine(room) and proposal.state == "approved" and proposal.decision_id:
            text = f"Approved, running: {proposal.title}."
            self._reminders.set(
                ("slow action", number),
                SLOW_ACTION,
                lambda: self._posts.add(room, "confirmation", text, reply_to=proposal.decision_id),
            )
        if not proposal.ended_at:
            return
        self._reminders.cancel(("slow action", number))
        if room and self._is_mine(room):
            self._tell(room, "outcome", proposal)
            self._tell_approver(room, proposal)
        is_unseen = proposal.asked_in != room or self._posts.was_never_shown(number)
        if proposal.asked_in and is_unseen and self._is_mine(proposal.asked_in):
            self._tell(proposal.asked_in, "result", proposal)

    def ended_late(self, proposal: StoredProposal) -> None:
        for room in {proposal.room, proposal.asked_in}:
            if room and self._is_mine(room):
                self._tell(room, "result", proposal, LATE)

    def _refusal_text(self, decision: Decision, refused: Refused, proposal: StoredProposal | None) -> str:
        """Snag says "Approved." before it reads the reply, so the refusal has to lead."""
        leads = {"approve": "Not run:", "stop": "Not stopped:"}
        return f"{leads.get(decision.verb, 'Not denied:')} {refused}"

    def _say_working(self, task_id: int) -> None:
        if (task := self._store.tasks.get(task_id)) and task.room:
            text = (
                f"Working on it: {task.step}"
                if task.step and not task.audience.is_private
                else "Working on it."
            )
            self._posts.add(task.room, "progress", text, reply_to=task.message_id, task=task.id)

    def _announce(self, task: Task, text: str) -> None:
        """A notice starts `Done:`, so one that follows a setback has to say so at once."""
        earlier = self._store.proposals.of_task(task.resumes or 0)
        if task.state != "completed":
            ran = listed([proposal.title for proposal in earlier if proposal.state == "done"])
            lead = f"{ran} ran, but then: " if ran else ""
            self._say(task, "notice", lead + reason_text(task), ok=False, as_reply=False)
        elif text:
            endings = {proposal.state for proposal in earlier}
            failed = bool(endings & {"failed", "unknown"})
            if not failed and endings - {"done"}:
                text = f"{'partly' if 'done' in endings else 'not run'} - {text}"
            self._say(task, "notice", text, ok=not failed, as_reply=False)

    def _tell_approver(self, room: str, proposal: StoredProposal) -> None:
        if proposal.state == "denied":
            if proposal.decision_id:  # the deny overtook a `go`, which is owed an answer
                self._posts.add(room, "reply", result_text(proposal), reply_to=proposal.decision_id)
        elif proposal.state not in ("expired", "withdrawn"):
            heard_on_phone = self._clock.now() - (proposal.decided_at or 0) <= RESULT_WINDOW
            askers = {task.user for task in self._store.tasks.proposers(proposal.number) if task.room == room}
            if proposal.decision_id or not heard_on_phone or askers - {None, proposal.decided_by}:
                self._tell(room, "result", proposal, reply_to=proposal.decision_id)
