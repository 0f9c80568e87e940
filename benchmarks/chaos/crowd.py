"""The people: the rooms that they open, what they ask there, and when they decide."""

import itertools
import random
from collections.abc import Iterator

from benchmarks.chaos.agent import Wish
from benchmarks.chaos.batches import Batch, BatchTreatment, treat
from benchmarks.chaos.cases import Case, Deciders, Treatment
from benchmarks.chaos.rooms import Room, number_in, target_in
from benchmarks.server import Server
from tests.support.saying import contains, saying
from tests.support.simulator.nextcloud import Account, Message

_TREATMENTS = [*Treatment, *[Treatment.APPROVED] * 4]
_PROPOSALS_PER_BATCH = 5  # for so many single proposals, one request makes several
_WISHES = [Wish.EXPORT, Wish.LINGER, Wish.EXPORT, *[Wish.QUESTION] * 27]


class Crowd:
    """alice and ann may approve. bob and the newcomers may ask. moe moderates, and is on no list."""

    def __init__(self, server: Server, rooms: int, requests: int, proposals: int, seed: int) -> None:
        """A quarter of the rooms are opened later: direct chats and groups, in turn."""
        alice, ann, self._bob, self._moe, self.bot = map(
            server.create_user, ("alice", "ann", "bob", "moe", "bot")
        )
        self._server = server
        self._random = random.Random(seed)
        self._serial = itertools.count(1)
        self.approvers = [alice, ann]
        self._deciders = Deciders(self.approvers, self._bob, self._moe, self._random)
        self._unopened = [None if n % 2 else server.create_user("newcomer") for n in range(rooms // 4)]
        self.users = [self._bob, *filter(None, self._unopened)]
        styles = itertools.islice(itertools.cycle(["chat", "snag"]), rooms - len(self._unopened))
        self.rooms = [self._group(style) for style in styles]
        self.approval_room = self.rooms[0]
        self.requests: list[Message] = []
        self.stops: list[tuple[Message, list[Message]]] = []
        """Each `stop`, with the requests that it may end."""
        self.cases: list[Case] = []
        self.batches: list[Batch] = []
        self.lost_approvals: set[int] = set()
        """The messages in which the bridge asked for an approval again."""
        self._batch_treatments = itertools.cycle(BatchTreatment)
        self._unanswered: dict[int | None, Room] = {}  # by request
        self._unseen: dict[str, Case] = {}  # by target
        self._pauses: list[Iterator[None]] = []
        self._lingering: list[tuple[Room, Account]] = []
        self._script: list[Treatment | Wish] = [*itertools.islice(itertools.cycle(_TREATMENTS), proposals)]
        wishes = itertools.chain([Wish.ROLL] * (proposals // _PROPOSALS_PER_BATCH), itertools.cycle(_WISHES))
        self._script += itertools.islice(wishes, requests - proposals)
        self._random.shuffle(self._script)
        self._has_last_batch = Wish.ROLL in self._script
        if self._has_last_batch:
            self._script.remove(Wish.ROLL)
        self._open_every = requests // (len(self._unopened) + 1)

    @property
    def left_to_ask(self) -> int:
        return len(self._script)

    @property
    def is_deciding(self) -> bool:
        return bool(self._pauses)

    def ask_next(self) -> None:
        if self._unopened and len(self.requests) % self._open_every == self._open_every - 1:
            self.rooms.append(room := self._open(self._unopened.pop()))
        else:
            room = self._random.choice(self.rooms)
        step = self._script.pop()
        if step is Wish.ROLL:
            room = room if room.style == "chat" else self.approval_room
            self.batches.append(Batch(room, next(self._batch_treatments), self._ask(room, step)))
            return
        if isinstance(step, Wish):
            self._ask(room, step)
            return
        if step is Treatment.TAKEN_BACK and room.style == "snag":  # a 👍 approves nothing there
            room = self.approval_room
        needs_two = step in (Treatment.HALVED, Treatment.TAKEN_BACK) or self._random.random() < 0.3
        case = Case(room, step, self._ask(room, Wish.REBUILD if needs_two else Wish.RESTART))
        self.cases.append(case)
        self._unseen[case.target] = case

    def ask_last(self) -> None:
        """Ask for the batch that was kept for after the last upset. Nothing excuses a failure of it."""
        if self._has_last_batch:
            room = self.approval_room
            self.batches.append(Batch(room, BatchTreatment.ALL, self._ask(room, Wish.ROLL)))

    def decide(self) -> bool:
        """Take the next step with each proposal that has appeared. Returns whether an action is due."""
        unseen: list[Case | Batch] = [
            *self._unseen.values(),
            *(batch for batch in self.batches if not batch.is_shown),
        ]
        self._read({self.approval_room, *(each.room for each in unseen)})
        before = self._count_approved()
        self._pauses = [steps for steps in self._pauses if next(steps, "ended") is None]
        return self._count_approved() > before

    def stop_lingering(self) -> None:
        while self._lingering:
            room, asker = self._lingering.pop()
            self._read({room})
            earlier = [row for row in room.rows if row.actor_id == asker.id]
            self.stops.append((asker.post(room.token, "stop"), earlier))

    def count_unanswered(self) -> int:
        self._read(set(self._unanswered.values()))
        return len(self._unanswered)

    def newest_row(self) -> int:
        self._read(set(self.rooms))
        return max(room.rows[-1].id for room in self.rooms)

    def read_again(self) -> None:
        self._read(set(self.rooms))
        for room in self.rooms:
            room.read_again()
            self._notice(room, room.rows)

    def _read(self, rooms: set[Room]) -> None:
        for room in rooms:
            self._notice(room, room.read_on())

    def _notice(self, room: Room, rows: list[Message]) -> None:
        for row in rows:
            if row.actor_id != self.bot.id or row.system:
                continue
            self._unanswered.pop(row.parent_id, None)
            if number_in(row, "proposal") and (case := self._unseen.pop(target_in(row.text), None)):
                case.room, case.proposal = room, row
                self._pauses.append(self._deciders.treat(case, row))
            if row.id not in self.lost_approvals and contains(row.text, saying("restored_room.approval")):
                self.lost_approvals.add(row.id)
                for case in self.cases:
                    if case.room is room and case.number in room.numbers_at(row.parent_id):
                        self._pauses.append(self._deciders.approve_again(case, row))
            for batch in self.batches if number_in(row, "proposal") else ():
                if steps := batch.take_in(row):
                    approver = self._random.choice(self.approvers)
                    self._pauses.append(
                        treat(batch.treatment, steps, room.token, approver, self._moe, self._random)
                    )

    def _count_approved(self) -> int:
        in_batches = sum(bool(step.approved_at) for batch in self.batches for step in batch.steps)
        alone = sum(case.is_meant_to_run and len(case.decisions) >= case.quorum for case in self.cases)
        return in_batches + alone

    def _ask(self, room: Room, wish: Wish) -> Message:
        asker = self._random.choice(room.askers)
        request = asker.post(room.token, f"{wish} web{next(self._serial)}")
        self.requests.append(request)
        self._unanswered[request.id] = room
        if wish is Wish.LINGER:
            self._lingering.append((room, asker))
        return request

    def _open(self, newcomer: Account | None) -> Room:
        if newcomer:
            return Room(newcomer.direct_chat(self.bot), "chat", [newcomer])
        return self._group("chat")

    def _group(self, style: str) -> Room:
        [token] = self._server.create_rooms(1, self._moe, [*self.approvers, self._bob, self.bot])
        return Room(token, style, [self._bob, self.approvers[0]])
