"""Applies a room's decisions. A deny counts at once, and an approval once it has been confirmed.

To confirm one, the bridge catches up with the room, so that a later deny wins, and then reads the approval
and its proposal from Talk again, so that an edit or a deletion shows.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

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
        decisions = [each for each in decisions if not self._was_answered(room, each)]
        if is_late:
            late = Message("objection.out_of_order")
            decisions = [
                replace(each, objection=late) if each.verb == "approve" else each for each in decisions
            ]
        # If one of a row's approvals may count, they all wait, so that the row gets one answer.
        waits = any(each.verb == "approve" and not self._proposals.refusal(each) for each in decisions)
        for decision in decisions:
            if waits and decision.verb == "approve":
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
                for _, of_one_row in groupby(waiting, lambda each: each.message_id):
                    await self._confirm(list(of_one_row))
            except TalkError as error:
                self.errors[room] = f"cannot confirm a decision: {error}"
                log.warning("cannot confirm a decision yet", number=waiting[0].number, error=str(error))
                await self._clock.sleep(waits.after(error))
        del self.errors[room]

    async def _confirm(self, waiting: Sequence[WaitingDecision]) -> None:
        """Decide on one row's approvals, in one commit, as the row and its proposals stand now."""
        room, row_id, user = waiting[0].room, waiting[0].message_id, waiting[0].user
        copies = {each.number: self._store.copies.message_ids(each.number) for each in waiting}
        self._to_reread.discard(row_id)
        found = await self._client.find(room, [row_id, *(each for ids in copies.values() for each in ids)])
        for number in copies:
            await self._proposals.load_approvers(number, user)
        if row_id in self._to_reread:
            return  # it stays waiting, for the next round
        with self._store.transaction():
            if not self._store.rooms.remove_decision(room, row_id):
                return
            for number, ids in copies.items():
                self._copies.inspect(number, ids, found)
            row = found.get(row_id)
            meaning = interpret(row, self._session.user_id) if row else None
            now = self._decisions_in(room, meaning) if isinstance(meaning, PersonMessage | Reaction) else []
            now = [each for each in now if each.verb == "approve" and each.number in copies]
            if not now and not (row and row.system_message):  # a reaction that was taken back needs no answer
                now = [self._as_changed(each, is_one_of_many=len(waiting) > 1) for each in waiting]
            for decision in sorted(now, key=lambda each: each.number):
                self._decide(self._in_turn(decision, now))
            self._copies.repost(room)

    def _in_turn(self, approval: Decision, of_its_row: Sequence[Decision]) -> Decision:
        """The approval, with an objection if its action would run ahead of one that its row left open."""
        number, proposals = approval.number, self._proposals
        for earlier in sorted(each.number for each in of_its_row if each.number < number):
            proposal = self._intents.proposal(approval.room or "", earlier)
            is_open = proposal and proposal.is_approvable_at(self._clock.now())
            is_in_the_way = is_open and proposals.depends_on(number, earlier)
            if is_in_the_way and proposals.is_one_short(number) and not proposals.refusal(approval):
                return replace(approval, objection=Message("batch_post.out_of_turn", first=earlier))
        return approval

    def _was_answered(self, room: str, decision: Decision) -> bool:
        """Whether a forgotten state answered it. If it would still count, its approver is asked again."""
        if not self._restores.claim_answer(decision):
            return False
        if decision.verb == "approve" and not self._proposals.refusal(
            replace(decision, at=self._clock.now())
        ):
            self._restores.report_lost_approval(room, decision.number, decision.who)
        return True

    def _waiting_in(self, room: str) -> set[int]:
        return {each.message_id for each in self._store.rooms.decisions(room)}

    def _approvals_in(self, room: str) -> list[tuple[int, Approval]]:
        numbers = [each.number for each in self._store.proposals.unbegun_in(room)]
        return [(number, each) for number in numbers for each in self._store.proposals.approvals(number)]

    def _decisions_in(self, room: str, meaning: PersonMessage | Reaction) -> list[Decision]:
        decisions = [self._decision(room, meaning.row, each) for each in self._intents.resolve(room, meaning)]
        if len(decisions) > 1:
            decisions = [replace(each, is_one_of_many=True) for each in decisions]
        if decisions and self._is_half_carried_out(room, meaning):
            restored = Message("objection.restored")
            decisions = [
                replace(each, objection=restored) if each.verb == "approve" else each for each in decisions
            ]
        return decisions

    def _is_half_carried_out(self, room: str, meaning: PersonMessage | Reaction) -> bool:
        """Whether the row may be about several proposals, one of which began before a restore.

        The others must not follow, since nothing shows that this one succeeded.
        """
        numbers = {each.number for each in self._intents.candidates(room, meaning)}
        return len(numbers) > 1 and self._restores.began_after(room, meaning.row.id, numbers)

    def _decision(self, room: str, row: Row, intent: Intent) -> Decision:
        against = None
        if proposal := self._intents.proposal(room, intent.number):
            style, copies = style_of(self._rooms, room), self._store.copies.message_ids(intent.number)
            replies = bool(row.parent and self._store.copies.at(room, row.parent.id))
            files = self._store.copies.terms_files(intent.number) if proposal.abridged else []
            shared = [file.message_id for file in files if file.message_id]
            against = objection(
                row, intent, proposal, style, copies, replies_to_a_proposal=replies, files=shared
            )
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

    def _as_changed(self, waiting: WaitingDecision, *, is_one_of_many: bool) -> Decision:
        return Decision(
            number=waiting.number,
            verb="approve",
            person=Person(waiting.user),
            channel="talk",
            at=self._clock.now(),
            room=waiting.room,
            message_id=waiting.message_id,
            is_one_of_many=is_one_of_many,
            objection=Message("objection.changed"),
        )

    def _decide(self, decision: Decision) -> None:
        with suppress(Refused):  # the outlet has said why
            self._proposals.decide(decision)
