"""Takes in a room's decisions. A deny counts at once. An approval waits until the room is caught up."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace

import anyio
import structlog

from talkbridge.common.notifier import Notifier
from talkbridge.core import Core, Decision, Refused
from talkbridge.store.origin import Person
from talkbridge.store.proposals import UNBEGUN, Approval
from talkbridge.store.rooms import WaitingDecision
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.deciding.meanings import Meanings, Meant
from talkbridge.talk.deciding.objections import EDITED, objection

log = structlog.get_logger()


class Decisions:
    def __init__(self, core: Core, session: Session, copies: ProposalCopies) -> None:
        self._core = core
        self._store = core.store
        self._client = OcsClient(session)
        self._copies = copies
        self._added = Notifier()
        self._to_reread: set[int] = set()  # waiting approvals that may have changed since they were read
        self._session = session
        self.meanings = Meanings(core, session)
        self.errors: dict[str, str | None] = {}
        """Each room with an approval in hand, and why that cannot be confirmed."""

    def read(self, room: str, row: Row) -> list[Decision]:
        return [self._decision(room, row, meant) for meant in self.meanings.of(room, row)]

    def receive(self, room: str, row: Row, decisions: list[Decision], *, swept: bool) -> None:
        self._store.rooms.take_as_decision(room, row.id)
        for decision in decisions:
            if swept and decision.verb == "approve":  # what followed it has been acted on already
                decision = replace(decision, objection="That reached me out of order. Send it again.")
            if decision.verb == "approve" and not self._core.proposals.refusal(decision):
                self._store.rooms.add_decision(room, row.id, decision.number, decision.user)
                self._added.notify()
            else:
                self._decide(decision)

    def receive_edit(self, room: str, edited: Row) -> None:
        """A message that is edited into a decision is refused, and a deny among those leaves doubt."""
        decisions = self.read(room, edited)
        is_first = bool(decisions) and self._store.rooms.take_as_decision(room, edited.id)
        for decision in decisions:
            proposal = self.meanings.proposal(room, decision.number)
            if is_first or (decision.verb != "approve" and proposal and proposal.state in UNBEGUN):
                self._decide(replace(decision, objection=EDITED))

    def take_back(self, room: str, row_ids: Collection[int]) -> None:
        """These rows have been changed or removed, so any approval that they gave no longer stands."""
        self._to_reread |= self._waiting_in(room) & set(row_ids)
        for number, approval in self._approvals_in(room):
            if approval.row_id in row_ids:
                with self._store.transaction():
                    self._core.proposals.take_back(number, approval.user)

    async def take_back_lost_thumbs(self, room: str) -> None:
        """Call it when a reaction was removed: that row does not say which one it was."""
        self._to_reread |= self._waiting_in(room)
        rows = await self._client.find(
            room, [each.row_id for _, each in self._approvals_in(room) if each.row_id]
        )
        self.take_back(room, [row.id for row in rows.values() if row.system_message and not row.reaction])

    async def run(self, catch_up: Callable[[str], Awaitable[None]]) -> None:
        async with anyio.create_task_group() as group:
            while True:
                for room in self._store.rooms.with_decisions() - self.errors.keys():
                    self.errors[room] = None
                    group.start_soon(self._confirm_all, room, catch_up)
                await self._added.wait()

    async def _confirm_all(self, room: str, catch_up: Callable[[str], Awaitable[None]]) -> None:
        failures = 0
        while waiting := self._store.rooms.decisions(room):
            await catch_up(room)  # a later deny wins
            try:
                for decision in waiting:
                    await self._confirm(decision)
            except TalkError as error:
                failures += 1
                self.errors[room] = f"cannot confirm a decision: {error}"
                log.warning("cannot confirm a decision yet", number=waiting[0].number, error=str(error))
                await self._core.clock.sleep(error.wait_after(failures))
        del self.errors[room]

    async def _confirm(self, waiting: WaitingDecision) -> None:
        """Decide on an approval as it and its proposal stand now."""
        room, number = waiting.room, waiting.number
        copies = self._copies.ids(number)
        self._to_reread.discard(waiting.message_id)
        found = await self._client.find(room, [waiting.message_id, *copies])
        await self._core.proposals.learn_approvers(number, waiting.user)
        if waiting.message_id in self._to_reread:
            return  # it stays waiting, for the next round
        with self._store.transaction():
            if not self._store.rooms.remove_decision(room, waiting.message_id):
                return
            self._copies.inspect(number, copies, found)
            row = found.get(waiting.message_id)
            readings = self.read(room, row) if row else []
            if [(each.verb, each.number) for each in readings] == [("approve", number)]:
                self._decide(readings[0])
            elif not (row and row.system_message):  # a reaction that was taken back needs no answer
                self._decide(self._changed(waiting))
            self._copies.repost(room)

    def _waiting_in(self, room: str) -> set[int]:
        return {each.message_id for each in self._store.rooms.decisions(room)}

    def _approvals_in(self, room: str) -> list[tuple[int, Approval]]:
        numbers = [each.number for each in self._store.proposals.unbegun_in(room)]
        return [(number, each) for number in numbers for each in self._store.proposals.approvals(number)]

    def _decision(self, room: str, row: Row, meant: Meant) -> Decision:
        decision = Decision(
            number=meant.number,
            verb=meant.verb,
            person=Person(row.actor, row.actor_display_name),
            channel="talk",
            at=row.timestamp - self._session.connection.skew,
            room=room,
            message_id=None if row.reaction else row.id,
            row_id=row.id,
            phrase=meant.rest if meant.verb == "approve" else "",
            reason="" if meant.verb == "approve" else meant.rest,
        )
        if not (proposal := self.meanings.proposal(room, meant.number)):
            return decision
        style, copies = self._core.access.rooms.style(room), self._copies.ids(meant.number)
        replies = bool(row.parent and self._store.posts.copy_at(room, row.parent.id))
        return replace(
            decision, objection=objection(row, meant, proposal, style, copies, replies_to_a_proposal=replies)
        )

    def _changed(self, waiting: WaitingDecision) -> Decision:
        return Decision(
            number=waiting.number,
            verb="approve",
            person=Person(waiting.user),
            channel="talk",
            at=self._core.clock.now(),
            room=waiting.room,
            message_id=waiting.message_id,
            objection="That message was changed or deleted.",
        )

    def _decide(self, decision: Decision) -> None:
        with suppress(Refused):  # the outlet has said why
            self._core.proposals.decide(decision)
