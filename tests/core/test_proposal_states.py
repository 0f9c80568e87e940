"""The core's proposal states against a small model, over any order of events and restarts."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule

from talkbridge import Failed
from talkbridge.access import Access
from talkbridge.boundary import Proposed
from talkbridge.common.timers import Timers
from talkbridge.config import Config
from talkbridge.core import Core, Decision, Refused, RoomService
from talkbridge.store import Store
from talkbridge.store.origin import Origin, Person
from talkbridge.store.proposals import Closure
from talkbridge.store.tasks import NewTask
from talkbridge.talk.posting.outlet import RoomOutlet
from talkbridge.testing import MovableClock
from talkbridge.worker.terms import terms_of
from tests.support.ops import Ops

ROOM, APPROVALS = "room1234", "approvals1"
OPEN = ("pending", "held")
APPROVERS = {"alice", "carol", "dave"}
CONFIG = Config(
    agents={
        "ops": {
            "handler": "a:b",
            "users": ["bob"],
            "approvers": sorted(APPROVERS),
            "approval_room": "approvals",
        }
    },
    rooms={"ops": {"token": ROOM, "agent": "ops"}, "approvals": {"token": APPROVALS, "agent": "ops"}},
)


class FullRooms(RoomService):
    """Rooms that have every approver in them, and that escalate."""

    def __init__(self, access):
        self._access = access

    async def has_approvers(self, rule):
        return self._access.could_be_met(rule)

    async def takes_posts(self, room):
        return True

    def escalates(self, room):
        return True


@dataclass
class Model:
    """What the test knows of one proposal, apart from its state."""

    room: str
    deciders: set
    barred: str | None
    quorum: int
    approvals: set = field(default_factory=set)
    moved_from: str | None = None


class ProposalStates(RuleBasedStateMachine):
    numbers = Bundle("numbers")

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.clock, self.ops, self.states = MovableClock(), Ops(), {}
        self.models = {}
        self.restart()

    def teardown(self):
        self.stack.close()

    @rule()
    def restart(self):
        self.store = self.stack.enter_context(Store(self.folder, self.clock))
        access, runner = Access(CONFIG, self.store, self.clock), SimpleNamespace(traits={})
        outlet = RoomOutlet(self.store, access, runner, self.clock, Timers(self.clock))
        self.core = Core(
            self.store, access, runner, self.clock, outlets=[outlet], rooms=FullRooms(access), transcribe=None
        )

    @rule(
        target=numbers,
        asker=st.sampled_from(["bob", "alice", None]),
        room=st.sampled_from([ROOM, ROOM, APPROVALS]),
        approvers=st.sampled_from([None, ("alice", "bob", "carol"), ("carol",)]),
        approve_own=st.booleans(),
        quorum=st.sampled_from([1, 1, 2]),
    )
    def propose(self, asker, room, **rule):
        person = asker and Person(asker)
        task = self.store.tasks.add(
            NewTask(agent="ops", origin=Origin.MESSAGE, text="", room=room, person=person)
        )
        terms = replace(
            terms_of(self.ops.actions["restart"](target=f"web-{task.id}"), self.ops.agent), **rule
        )
        proposed = Proposed(terms=terms, outline="", evidence="", state=None, expires_in=86400)
        deciders, barred = APPROVERS & set(terms.approvers or APPROVERS), None if terms.approve_own else asker
        if len(deciders - {barred}) < terms.quorum:
            with pytest.raises(Failed):
                anyio.run(self.core.proposing.propose, task, proposed)
            return multiple()
        anyio.run(self.core.proposing.propose, task, proposed)
        number = self.store.proposals.of_task(task.id)[0].number
        assert number > max(self.states, default=0)
        self.states[number], self.models[number] = "pending", Model(room, deciders, barred, terms.quorum)
        return number

    @rule(
        number=numbers,
        verb=st.sampled_from(["approve", "approve", "approve", "hold", "deny"]),
        user=st.sampled_from(["alice", "alice", "carol", "carol", "dave", "bob", "ali"]),
        room=st.sampled_from([ROOM, APPROVALS, None, "elsewhere"]),
        flaw=st.sampled_from([None, None, None, "edited", "late"]),
    )
    def decide(self, number, verb, user, room, flaw):
        state, model = self.states[number], self.models[number]
        at = self.clock.now() - (601 if flaw == "late" else 0)
        objection = "Edited." if flaw == "edited" else None
        rooms = {model.room, model.moved_from if verb == "deny" else None} - {None}
        undecided = state in OPEN or ((state, verb) == ("approved", "deny") and room in rooms)
        sound = flaw is None or (flaw == "late" and verb != "approve")
        entitled = user in model.deciders and room in (None, *rooms)
        is_void = verb == "approve" and (user == model.barred or user in model.approvals)
        counts = undecided and sound and entitled and not is_void
        refusals = len(self.store.audit.entries(event="refused"))
        try:
            self.core.proposals.decide(
                Decision(
                    number=number,
                    verb=verb,
                    person=Person(user),
                    channel="talk",
                    at=at,
                    room=room,
                    objection=objection,
                    row_id=room and 1,
                )
            )
        except Refused:
            assert not counts
            if (verb, flaw) == ("deny", "edited") and room and entitled and undecided:  # a deny in doubt
                self.move(number, OPEN, "withdrawn")
                self.move(number, ["approved"], "stale")
            assert len(self.store.audit.entries(event="refused")) == refusals + 1
        else:
            assert counts
            if verb == "approve":
                model.approvals.add(user)
            if verb != "approve" or len(model.approvals) == model.quorum:
                self.states[number] = {"approve": "approved", "hold": "held", "deny": "denied"}[verb]

    @rule()
    def let_a_quarter_of_an_hour_pass(self):
        self.clock.advance(15 * 60)
        anyio.run(self.core.escalation.escalate_due)
        for number, model in self.models.items():
            if self.states[number] in OPEN and model.room == ROOM:
                model.room, model.moved_from, model.approvals = APPROVALS, ROOM, set()

    @rule(number=numbers)
    def start(self, number):
        assert self.core.proposals.start(number) == self.move(number, ["approved"], "running")

    @rule(number=numbers, ending=st.sampled_from(["done", "failed", "unknown"]))
    def finish(self, number, ending):
        self.core.proposals.end(number, ["running"], Closure(ending, "result"))
        self.move(number, ["running"], ending)

    @rule(number=numbers)
    def withdraw(self, number):
        self.core.proposals.withdraw(number, "it was edited.")
        self.move(number, OPEN, "withdrawn")
        self.move(number, ["approved"], "stale")

    @rule()
    def let_a_day_pass(self):
        self.clock.advance(24 * 3600)
        self.core.proposals.expire()
        for number in self.states:
            self.move(number, OPEN, "expired")

    def move(self, number, start, end):
        moves = self.states[number] in start
        if moves:
            self.states[number] = end
        return moves

    @invariant()
    def the_store_agrees_and_each_ending_has_one_outcome_line(self):
        for number, state in self.states.items():
            sql = "SELECT count(*) FROM posts WHERE proposal = ? AND kind = 'outcome'"
            assert self.store.proposals.get(number).state == state
            assert self.store.database.value(sql, number) == (state not in (*OPEN, "approved", "running"))

    @invariant()
    def each_is_in_one_room_with_the_approvals_given_there_and_is_escalated_once(self):
        escalations = [
            entry.proposal for event in ("moved", "nudged") for entry in self.store.audit.entries(event=event)
        ]
        assert len(escalations) == len(set(escalations))
        for number, model in self.models.items():
            assert self.store.proposals.get(number).room == model.room
            assert {each.user for each in self.store.proposals.approvals(number)} == model.approvals


TestProposalStates = pytest.mark.slow(ProposalStates.TestCase)
TestProposalStates.settings = settings(max_examples=40, stateful_step_count=40)
