"""Applies a room's decisions. A deny counts at once, and an approval once it has been confirmed.

To confirm one, the bridge catches up with the room, so that a later deny wins, and then reads the approval
and its proposal from Talk again, so that an edit or a deletion shows.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import anyio
import structlog

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.core.decisions import Decision, Refused
from talkbridge.core.proposals import Proposals
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.origin import Person
from talkbridge.store.proposals import UNBEGUN, Approval
from talkbridge.store.rooms import WaitingDecision
from talkbridge.talk.catch_up import CatchUp
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.deciding.copies import ProposalCopies
from talkbridge.talk.deciding.intents import Intent, IntentResolver
from talkbridge.talk.deciding.objections import objection
from talkbridge.talk.reading.meaning import PersonMessage, Reaction, interpret
from talkbridge.talk.restore.detector import RestoreDetector
from talkbridge.talk.styles import style_of

log = structlog.get_logger()


class RoomDecisions:
    """Turns intents into decisions for the core. Call the `take` methods in the page's transaction."""

    def __init__(
        self,
        store: Store,
        rooms: Rooms,
        clock: Clock,
        session: Session,
        proposals: Proposals,
        intents: IntentResolver,
        copies: ProposalCopies,
        restores: RestoreDetector,
    ) -> None:
        self.errors: dict[str, str | None] = {}
        """An entry for each room with an approval to confirm, and why that is failing, if it is."""
        self._store = store
        self._rooms = rooms
        self._clock = clock
        self._session = session
        self._client = OcsClient(session)
        self._proposals = proposals
        self._intents = intents
        self._copies = copies
        self._restores = restores
        self._added = Notifier()
        self._to_reread: set[int] = set()  # waiting approvals that may have changed since they were read

    def note_speaker(self, room: str, row: Row) -> None:
        if row.is_said:
            self._intents.note_speaker(room, row.actor)

    def take(self, room: str, meaning: PersonMessage | Reaction, *, is_late: bool) -> bool:
        """Apply the row's decisions, and return whether it has any.

        `is_late` says that the rows after it have been applied already, so that it can approve nothing.
        """
        if not (decisions := self._decisions_in(room, meaning)):
            return False
        self._store.rooms.mark_as_decision(room, meaning.row.id)
        for decision in [each for each in decisions if not self._restores.claim_answer(each)]:
            if is_late and decision.verb == "approve":
                decision = replace(decision, objection=Message("objection.out_of_order"))
            if decision.verb == "approve" and not self._proposals.refusal(decision):
                self._store.rooms.add_decision(room, meaning.row.id, decision.number, decision.user)
                self._added.notify()
            else:
                self._decide(decision)
        return True

    def take_edit(self, room: str, edited: PersonMessage) -> None:
        """Refuse a message that was edited into a decision. The core withdraws what such a deny names."""
        if self._restores.was_answered(room, edited.row.id):
            return
        decisions = self._decisions_in(room, edited)
        is_first = bool(decisions) and self._store.rooms.mark_as_decision(room, edited.row.id)
        for decision in decisions:
            proposal = self._intents.proposal(room, decision.number)
            if is_first or (decision.verb != "approve" and proposal and proposal.state in UNBEGUN):
                self._decide(replace(decision, objection=Message("objection.edited")))

    def take_back(self, room: str, row_ids: Collection[int]) -> None:
        """Take back any approval that one of these rows gave, because they were changed or removed."""
        self._to_reread |= self._waiting_in(room) & set(row_ids)
        for number, approval in self._approvals_in(room):
            if approval.row_id in row_ids:
                self._proposals.take_back(number, approval.user)

    async def find_removed_reactions(self, room: str) -> list[int]:
        """The ids of the reactions that gave an approval in the room, and are gone. Raises `TalkError`."""
        self._to_reread |= self._waiting_in(room)  # or one could be confirmed while Talk is being asked
        ids = [approval.row_id for _, approval in self._approvals_in(room) if approval.row_id]
        rows = await self._client.find(room, ids)
        return [row.id for row in rows.values() if row.system_message and not row.reaction]

    async def run(self, catch_up: CatchUp) -> None:
        """Confirm the waiting approvals of every room, until cancelled."""
        async with anyio.create_task_group() as group:
            while True:
                for room in self._store.rooms.with_decisions() - self.errors.keys():
                    self.errors[room] = None
                    group.start_soon(self._confirm_all, room, catch_up)
                await self._added.wait()

    async def _confirm_all(self, room: str, catch_up: CatchUp) -> None:
        waits = Backoff()
        while waiting := self._store.rooms.decisions(room):
            await catch_up(room)
            try:
                for decision in waiting:
                    await self._confirm(decision)
            except TalkError as error:
                self.errors[room] = f"cannot confirm a decision: {error}"
                log.warning("cannot confirm a decision yet", number=waiting[0].number, error=str(error))
                await self._clock.sleep(waits.after(error))
        del self.errors[room]

    async def _confirm(self, waiting: WaitingDecision) -> None:
        """Decide on an approval as it and its proposal stand now."""
        room, number = waiting.room, waiting.number
        copies = self._store.posts.copy_ids(number)
        self._to_reread.discard(waiting.message_id)
        found = await self._client.find(room, [waiting.message_id, *copies])
        await self._proposals.load_approvers(number, waiting.user)
        if waiting.message_id in self._to_reread:
            return  # it stays waiting, for the next round
        with self._store.transaction():
            if not self._store.rooms.remove_decision(room, waiting.message_id):
                return
            self._copies.inspect(number, copies, found)
            row = found.get(waiting.message_id)
            meaning = interpret(row, self._session.user_id) if row else None
            now = self._decisions_in(room, meaning) if isinstance(meaning, PersonMessage | Reaction) else []
            if [(each.verb, each.number) for each in now] == [("approve", number)]:
                self._decide(now[0])
            elif not (row and row.system_message):  # a reaction that was taken back needs no answer
                self._decide(self._as_changed(waiting))
            self._copies.repost(room)

    def _waiting_in(self, room: str) -> set[int]:
        return {each.message_id for each in self._store.rooms.decisions(room)}

    def _approvals_in(self, room: str) -> list[tuple[int, Approval]]:
        numbers = [each.number for each in self._store.proposals.unbegun_in(room)]
        return [(number, each) for number in numbers for each in self._store.proposals.approvals(number)]

    def _decisions_in(self, room: str, meaning: PersonMessage | Reaction) -> list[Decision]:
        return [self._decision(room, meaning.row, intent) for intent in self._intents.resolve(room, meaning)]

    def _decision(self, room: str, row: Row, intent: Intent) -> Decision:
        against = None
        if proposal := self._intents.proposal(room, intent.number):
            style, copies = style_of(self._rooms, room), self._store.posts.copy_ids(intent.number)
            replies = bool(row.parent and self._store.posts.copy_at(room, row.parent.id))
            against = objection(row, intent, proposal, style, copies, replies_to_a_proposal=replies)
        return Decision(
            number=intent.number,
            verb=intent.verb,
            person=Person(row.actor, row.actor_display_name),
            channel="talk",
            at=row.timestamp - self._session.connection.skew,
            room=room,
            message_id=None if row.reaction else row.id,
            row_id=row.id,
            phrase=intent.rest if intent.verb == "approve" else "",
            reason="" if intent.verb == "approve" else intent.rest,
            objection=against,
        )

    def _as_changed(self, waiting: WaitingDecision) -> Decision:
        return Decision(
            number=waiting.number,
            verb="approve",
            person=Person(waiting.user),
            channel="talk",
            at=self._clock.now(),
            room=waiting.room,
            message_id=waiting.message_id,
            objection=Message("objection.changed"),
        )

    def _decide(self, decision: Decision) -> None:
        with suppress(Refused):  # the outlet has said why
            self._proposals.decide(decision)
