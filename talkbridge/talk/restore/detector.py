"""Checks each room for a restore after a start, and applies what it finds to the store."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from talkbridge.access.rooms import Rooms
from talkbridge.core.decisions import Decision
from talkbridge.core.recovery import Recovery
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.operations import CardContent, OutcomeContent, ProposalContent, RelayContent, Send
from talkbridge.store.proposals import UNBEGUN
from talkbridge.store.tasks import Task
from talkbridge.talk.client.models import Row
from talkbridge.talk.client.session import Session
from talkbridge.talk.restore.evidence import Evidence, Known, find_evidence, numbers_of
from talkbridge.talk.restore.plan import (
    RestorePlan,
    Unfinished,
    may_have_run,
    newest_id,
    plan_restore,
    possible_answers,
    summary,
)
from talkbridge.talk.styles import style_of
from talkbridge.talk.styles.escaping import escape_markdown
from talkbridge.talk.styles.references import read_reference


class RestoreDetector:
    """Checks rooms, and keeps the evidence of those that are ahead, for when their rows are applied."""

    def __init__(self, store: Store, rooms: Rooms, session: Session, recovery: Recovery) -> None:
        self._store = store
        self._rooms = rooms
        self._session = session
        self._recovery = recovery
        self._found: dict[str, Evidence] = {}
        self._claims: dict[int, int] = {}  # for the row of an answer, the row of the decision that it answers

    def check(self, room: str, rows: Sequence[Row]) -> None:
        """Bring the store in line with the bot's rows beyond the room's cursor, in one commit."""
        with self._store.transaction():
            known = self._known(room, rows)
            evidence = find_evidence(room, rows, known)
            if moved := self._follow_moves(room, evidence, known):
                known = self._known(room, rows)
                evidence = find_evidence(room, rows, known)
            for number in evidence.begun - evidence.ended:  # a crash just after a mark leaves this too
                self._recovery.presume_begun(number)
            if evidence.newest:
                self._found[room] = evidence
                until = evidence.newest.timestamp + 1 - self._session.connection.skew
                work = self._unfinished(room, evidence, known)
                self._apply(room, evidence, plan_restore(room, self._found, work, ahead_until=until))
                self._apply_to_reminders(room, evidence)
                self._recovery.note_behind(summary(evidence), room=room, until=until)
            for number in moved:
                self._close_moved(number, evidence)

    def check_task(self, task: Task) -> None:
        """Treat a task just made from a row as interrupted, if it may have run before the restore."""
        if may_have_run(task, newest_id(self._found)):
            self._recovery.presume_started(task)

    def was_answered(self, room: str, message_id: int) -> bool:
        """Whether this message was answered before the restore."""
        return room in self._found and message_id in self._found[room].answers

    def began_after(self, room: str, row_id: int, numbers: Iterable[int]) -> bool:
        """Whether the action of one of these proposals began after this row, and before the restore."""
        marks = self._found[room].marks if room in self._found else {}
        return any(marks.get(number, 0) > row_id for number in numbers)

    def claim_answer(self, decision: Decision) -> bool:
        """Pair the decision with an answer from before the restore, and return whether one was left."""
        if not self._found:
            return False
        assert decision.room
        assert decision.row_id
        proposal = self._store.proposals.get(decision.number)
        answers = possible_answers(
            decision,
            self._found.get(decision.room, Evidence()),
            newest=newest_id(self._found),
            is_unbegun=proposal is not None and proposal.state in UNBEGUN,
            copies=self._store.copies.message_ids(decision.number, decision.room),
        )
        return any(self._claims.setdefault(answer, decision.row_id) == decision.row_id for answer in answers)

    def report_lost_approval(self, room: str, number: int, who: str) -> None:
        """Ask again for an approval that only the forgotten state counted towards a quorum.

        It is not counted afresh, because the answer that it got may have been a refusal.
        """
        proposal = self._store.proposals.get(number)
        if proposal and proposal.is_open and proposal.quorum > 1:
            text = Message("restored_room.approval", who=escape_markdown(who))
            self._tell(room, text, self._newest_copy(number, room))

    def _follow_moves(self, room: str, evidence: Evidence, known: Known) -> list[int]:
        """Move here each proposal that had moved here before the restore, and return their numbers."""
        shown = {number for copy in evidence.copies.values() for number in copy.numbers}
        strangers = [
            each for each in sorted(shown & known.proposals.keys()) if known.proposals[each].room != room
        ]
        return [number for number in strangers if self._recovery.presume_moved(number, room)]

    def _close_moved(self, number: int, evidence: Evidence) -> None:
        """End a proposal whose move was forgotten. If its first room had ended it, tell this room too."""
        posts, proposal = self._store.posts, self._store.proposals.get(number)
        if not proposal or not proposal.ended_at:
            self._recovery.withdraw_moved(number)
            return
        rooms = [] if number in evidence.ended else [proposal.room]
        if number in evidence.begun and self._recovery.doubt_withdrawal(number):
            rooms.append(proposal.moved_from)
        for room in filter(None, rooms):
            posts.add(room, Send(OutcomeContent(number), self._newest_copy(number, room)))

    def _newest_copy(self, number: int, room: str) -> int | None:
        return max(self._store.copies.message_ids(number, room), default=None)

    def _known(self, room: str, rows: Sequence[Row]) -> Known:
        store, linked = self._store, self._store.rooms.get(room)
        keys = {reference.key for row in rows if (reference := read_reference(row.reference_id))}
        targets = [row.parent for row in rows if row.parent]
        copies = {
            target.id: copy.proposals for target in targets if (copy := store.copies.at(room, target.id))
        }
        numbers = {
            number for each in (*copies.values(), *map(numbers_of, (*rows, *targets))) for number in each
        }
        beyond_cursor = {target.id for target in targets if linked and target.id > linked.cursor}
        return Known(
            references={key for key in keys if store.posts.by_reference(key)},
            copies=copies,
            unread={each for each in beyond_cursor if not store.rooms.has_seen(room, each)},
            proposals={number: proposal for number in numbers if (proposal := store.proposals.get(number))},
        )

    def _unfinished(self, room: str, evidence: Evidence, known: Known) -> Unfinished:
        store = self._store
        requests = {
            # The requests of one thread share one result, which replies to the latest.
            number: set(
                {(t.room, t.thread): (t.room, t.message_id) for t in store.tasks.proposers(number)}.values()
            )
            for number in evidence.marks
        }
        rooms = {room, *(asked_in for each in requests.values() for asked_in, _ in each)}
        return Unfinished(
            posts=store.posts.waiting_in(room),
            tasks=store.tasks.in_state("waiting"),
            decisions=store.rooms.decisions(room),
            proposal_rooms={number: proposal.room for number, proposal in known.proposals.items()},
            asked_here={number for number, each in known.proposals.items() if each.asked_in == room},
            requests=requests,
            editing_rooms={each for each in rooms if style_of(self._rooms, each).edits_proposals},
        )

    def _apply_to_reminders(self, room: str, evidence: Evidence) -> None:
        """Record which reminders have fired, and say which of those that were confirmed here are lost."""
        skew = self._session.connection.skew
        times = {key: row.timestamp + 1 - skew for key, row in evidence.posts.items()}
        confirmations = [evidence.posts[key] for key in self._store.reminders.note_posted(times)]
        # Under the request if there is one, since only that reply notifies its asker in a group.
        for above in dict.fromkeys((row.parent or row).id for row in confirmations):
            self._store.posts.reply(room, Message("reminders.lost"), to=above)

    def _apply(self, room: str, evidence: Evidence, plan: RestorePlan) -> None:
        posts, recovery = self._store.posts, self._recovery
        if settings := self._rooms.get(room):  # it may have left the config during the read
            for number in plan.forgotten_proposals:
                recovery.adopt(number, settings.agent, room, begun=number in evidence.begun)
            closed_under: defaultdict[int, list[int]] = defaultdict(list)  # those of a batch share an ending
            for number, reply_to in plan.to_close:
                if reply_to:
                    closed_under[reply_to].append(number)
                else:
                    posts.add(room, Send(OutcomeContent(number)))
            for reply_to, (first, *others) in closed_under.items():
                posts.add(room, Send(OutcomeContent(first, others=others), reply_to))
            for copy in plan.copies:
                posts.adopt(room, ProposalContent(copy.number, others=copy.others), copy.key, copy.message_id)
        for relay in evidence.relays:
            posts.adopt(room, RelayContent("", relay.number), relay.key, relay.message_id)
        for result in plan.results:
            posts.adopt(
                room, OutcomeContent(result.number, others=result.others), result.key, result.message_id
            )
        self._store.proposals.skip_numbers_through(evidence.highest_number)
        for post in plan.sent_posts:
            posts.end(post, "replaced")
        for task in plan.answered_tasks:
            recovery.presume_answered(task)
        for task in plan.started_tasks:
            recovery.presume_started(task)
        for request in plan.files_in_doubt:
            self._tell(room, Message("restored_room.files"), request)
        for request in plan.lost_requests:
            self._tell(room, Message("joined.capitalised", text=Message("recovery.forgotten")), request)
        for asked_in, request in plan.lost_results:
            self._tell(asked_in, Message("restored_room.result"), request)
        for number in sorted(plan.unreported):
            self._tell(room, Message("restored_room.result"), self._newest_copy(number, room))
        for number in plan.ended_proposals:
            recovery.presume_ended(number, begun=number in evidence.begun)
        for decision in plan.used_decisions:
            self._store.rooms.remove_decision(room, decision.message_id)
            self.report_lost_approval(room, decision.number, decision.user)

    def _tell(self, room: str, text: Message, reply_to: int | None) -> None:
        """Queue word of a loss, unless it is waiting already: a first read that fails is checked again."""
        send = Send(CardContent(text), reply_to)
        if all(post.operation != send for post in self._store.posts.waiting_in(room)):
            self._store.posts.add(room, send)
