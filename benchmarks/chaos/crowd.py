"""The people in the rooms: what they ask, and what they do about each proposal that they see."""

import itertools
import random
import time
from dataclasses import dataclass, field
from enum import Enum

from benchmarks.chaos.agent import RESTART, answer_to
from benchmarks.server import Server
from talkbridge._simulator.nextcloud import Message
from tests.doubles import snag


class Treatment(Enum):
    APPROVED = "approved"
    APPROVED_TWICE = "approved twice"
    DENIED = "denied, then approved"
    OUTSIDER = "a non-approver's go"
    FORGED = "words edited into a go"
    TAMPERED = "edited, then approved"
    IGNORED = "ignored"


_MIX = [*Treatment, Treatment.APPROVED, Treatment.APPROVED, Treatment.FORGED]


@dataclass
class Case:
    """One proposal that was asked for."""

    room: str
    treatment: Treatment
    request: Message
    number: int = 0
    """Zero until the proposal is seen."""
    approved_at: float | None = None
    """When a `go` that should count was sent."""
    decisions: list[Message] = field(default_factory=list)
    """Each message that is owed an answer, or a result."""

    @property
    def target(self) -> str:
        return self.request.text.removeprefix(RESTART)


class Crowd:
    """alice may approve and bob may ask. moe moderates, and is on none of the bridge's lists."""

    def __init__(self, server: Server, rooms: int, requests: int, proposals: int, seed: int) -> None:
        self.alice, self.bob, self.moe, self.bot = map(server.create_user, ("alice", "bob", "moe", "bot"))
        self.rooms = server.create_rooms(rooms, self.moe, [self.alice, self.bob, self.bot])
        self.requests: list[Message] = []
        self.cases: list[Case] = []
        self._random = random.Random(seed)
        self._serial = itertools.count(1)
        self._rows: dict[str, list[Message]] = {room: [] for room in self.rooms}
        self._unanswered: dict[int | None, str] = {}  # the room, by request
        self._script: list[Treatment | None] = [*itertools.islice(itertools.cycle(_MIX), proposals)]
        self._script += [None] * (requests - proposals)
        self._random.shuffle(self._script)

    @property
    def left_to_ask(self) -> int:
        return len(self._script)

    def ask_next(self) -> None:
        room = self._random.choice(self.rooms)
        if treatment := self._script.pop():
            self.cases.append(Case(room, treatment, self._ask(room, f"{RESTART}web-")))
        else:
            self._ask(room, "question ")

    def decide(self) -> bool:
        """Deal with the proposals that have appeared. Returns whether any was approved."""
        waiting = [case for case in self.cases if not case.number]
        for room in {case.room for case in waiting}:
            self.read(room)
        for case in waiting:
            rows = [row for row in self._rows[case.room] if row.id > case.request.id]
            proposals = (snag.parse_proposal(row.text, message_id=row.id) for row in rows)
            reply = snag.reply_to(rows, case.request.id, case.request.actor_id)
            if shown := next((each for each in proposals if each and each.target == case.target), None):
                case.number = shown.number
                self._treat(case, next(row for row in rows if row.id == shown.message_id))
            elif reply and reply.text != answer_to(case.request.text):  # it was interrupted, so ask again
                case.request = self._ask(case.room, f"{RESTART}web-")
        return any(case.approved_at for case in waiting)

    def count_unanswered(self) -> int:
        for room in set(self._unanswered.values()):
            self.read(room)
        return len(self._unanswered)

    def read(self, room: str) -> list[Message]:
        """The room's rows, each as it was when it was first read."""
        rows = self._rows[room]
        for row in self.moe.follow(room, rows[-1].id if rows else 0, timeout=0):
            rows.append(row)
            self._unanswered.pop(row.parent_id, None)
        return rows

    def _ask(self, room: str, words: str) -> Message:
        asker = self._random.choice([self.alice, self.bob])
        request = asker.post(room, f"{words}{next(self._serial)}")
        self.requests.append(request)
        self._unanswered[request.id] = room
        return request

    def _treat(self, case: Case, proposal: Message) -> None:
        room, go = case.room, f"go {case.number}"
        match case.treatment:
            case Treatment.APPROVED | Treatment.APPROVED_TWICE:
                case.approved_at = time.time()
                times = 2 if case.treatment is Treatment.APPROVED_TWICE else 1
                case.decisions = [self.alice.post(room, go) for _ in range(times)]
            case Treatment.DENIED:
                case.decisions = [self.alice.post(room, f"deny {case.number}"), self.alice.post(room, go)]
            case Treatment.OUTSIDER:
                case.decisions = [self.bob.post(room, go)]
            case Treatment.FORGED:
                case.decisions = [self.alice.post(room, f"good morning {next(self._serial)}")]
                self.moe.edit(room, case.decisions[0].id, go)
            case Treatment.TAMPERED:
                self.moe.edit(room, proposal.id, proposal.text.replace(case.target, "staging"))
                case.decisions = [self.alice.post(room, go)]
