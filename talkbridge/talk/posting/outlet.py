"""What both styles of room do with the core's news. A subclass adds the posts of one style."""

from talkbridge.access import Access
from talkbridge.boundary import Emitted, Runner, Shared
from talkbridge.common.clock import Clock
from talkbridge.config.sections import Style
from talkbridge.core import Decision, Outlet, Refused
from talkbridge.core.descriptions import stand_in, still_needed
from talkbridge.core.privacy import reader_of_evidence, reader_of_result, sole_reader
from talkbridge.core.proposals import standing_approvers
from talkbridge.sdk.outputs import Card, Confirmation
from talkbridge.store import Store
from talkbridge.store.origin import Origin
from talkbridge.store.posts import Post, PostKind
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.posting.reminders import Reminders

LATE = "It has ended after all. "


class RoomOutlet(Outlet):
    style: Style

    def __init__(
        self, store: Store, access: Access, runner: Runner, clock: Clock, reminders: Reminders
    ) -> None:
        self._runner = runner
        self._store = store
        self._posts = store.posts
        self._access = access
        self._clock = clock
        self._reminders = reminders

    def emitted(self, task: Task, output: Emitted) -> None:
        if not self._answers_in_room(task):
            return
        match output:
            case Card():
                self._say(task, "card", output.text)
            case Confirmation():
                self._say(task, "confirmation", output.text)
            case Shared():
                self._posts.attach(self._say(task, "file", output.caption), output.name, output.content)

    def decided(self, decision: Decision, proposal: StoredProposal) -> None:
        if decision.verb == "approve" and proposal.is_open and self._is_mine(decision.room):
            missing = proposal.quorum - len(standing_approvers(proposal, self._store, self._access))
            self._answer(decision, f"Approved by {decision.who}. {still_needed(missing)}")

    def refused(self, decision: Decision, refused: Refused) -> None:
        user, room, proposal = decision.user, decision.room, self._store.proposals.get(decision.number)
        if not room or not self._is_mine(room):
            return
        is_approver = proposal is not None and self._access.may_approve(user, proposal.agent, room)
        is_asker = proposal is not None and proposal.asker == user  # who may have been admitted only then
        if not (is_approver or is_asker or self._access.is_listed(user, room)):
            return
        if refused.leaves_doubt:
            self._answer(decision, f"Withdrawn, to be safe. {refused}")
        elif text := self._refusal_text(decision, refused, proposal):
            self._answer(decision, text)

    def _refusal_text(
        self, decision: Decision, refused: Refused, proposal: StoredProposal | None
    ) -> str | None:
        raise NotImplementedError

    def _is_first_to_ask(self, task: Task, proposal: StoredProposal) -> bool:
        """A person is always told. A schedule that proposes the same at each run says so once."""
        earlier = self._store.tasks.proposers(proposal.number)
        return bool(task.message_id) or not any(other.id < task.id for other in earlier)

    def _is_mine(self, room: str | None) -> bool:
        return room is not None and self._access.rooms.style(room) == self.style

    def _answers_in_room(self, task: Task) -> bool:
        return not task.origin.is_fetched and self._is_mine(task.room)

    def _say(
        self,
        task: Task,
        kind: PostKind,
        text: str = "",
        *,
        ok: bool = True,
        proposal: int | None = None,
        as_reply: bool = True,
    ) -> Post:
        """Queue a post of the task's, which is as private as the task."""
        assert task.room
        return self._posts.add(
            task.room,
            kind,
            text,
            ok=ok,
            reply_to=task.message_id if as_reply else None,
            parent=task.parent_post if as_reply else None,
            private_to=sole_reader(task),
            proposal=proposal,
            task=task.id,
        )

    def _tell(
        self,
        room: str,
        kind: PostKind,
        proposal: StoredProposal,
        text: str = "",
        *,
        reply_to: int | None = None,
        parent: int | None = None,
    ) -> Post:
        """Queue a post about a proposal, which shows only the terms to those who did not ask for it."""
        if kind == "result":
            reader = reader_of_result(proposal, self._store.tasks.proposers(proposal.number), room)
        else:
            reader = reader_of_evidence(proposal, room)
        return self._posts.add(
            room,
            kind,
            text,
            ok=proposal.state == "done",
            reply_to=reply_to,
            parent=parent,
            private_to=reader,
            proposal=proposal.number,
        )

    def _answer(self, decision: Decision, text: str) -> None:
        assert decision.room
        reply_to = decision.message_id
        if not reply_to:  # a reaction cannot be replied to, so the answer goes under its proposal
            reply_to = max((copy.message_id or 0 for copy in self._posts.copies(decision.number)), default=0)
        self._posts.add(decision.room, "reply", text, reply_to=reply_to or None)

    def _stand_in(self, task: Task) -> str:
        posts = self._posts.of_task(task.id)
        said_more = any(post.kind not in ("reaction", "progress", "edit") for post in posts)
        return stand_in(self._store.proposals.of_task(task.id), said_more=said_more)

    def _is_owed_a_reply(self, task: Task) -> bool:
        """A schedule or a resume with nothing to say stays silent."""
        return task.origin is Origin.MESSAGE and not task.resumes and not task.silent
