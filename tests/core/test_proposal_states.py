"""The core's proposal states against a small model, over any order of events and restarts."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import anyio
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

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

ROOM = "room1234"
OPEN = ("pending", "held")
CONFIG = Config(
    agents={"ops": {"handler": "given:given", "users": ["bob"], "approvers": ["alice"]}},
    rooms={"ops": {"token": ROOM, "agent": "ops"}},
)


class ProposalStates(RuleBasedStateMachine):
    numbers = Bundle("numbers")

    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.clock, self.ops, self.states = MovableClock(), Ops(), {}
        self.restart()

    def teardown(self):
        self.stack.close()

    @rule()
    def restart(self):
        self.store = self.stack.enter_context(Store(self.folder, self.clock))
        access, runner = Access(CONFIG, self.store, self.clock), SimpleNamespace(traits={})
        outlet = RoomOutlet(self.store, access, runner, self.clock, Timers(self.clock))
        self.core = Core(
            self.store, access, runner, self.clock, outlets=[outlet], rooms=RoomService(), transcribe=None
        )

    @rule(target=numbers)
    def propose(self):
        task = self.store.tasks.add(NewTask(agent="ops", origin=Origin.MESSAGE, text="", room=ROOM))
        action = self.ops.actions["restart"](target=f"web-{task.id}")
        proposed = Proposed(
            terms=terms_of(action, self.ops.agent), outline="", evidence="", state=None, expires_in=86400
        )
        anyio.run(self.core.proposing.propose, task, proposed)
        number = self.store.proposals.of_task(task.id)[0].number
        assert number > max(self.states, default=0)
        self.states[number] = "pending"
        return number

    @rule(
        number=numbers,
        verb=st.sampled_from(["approve", "approve", "hold", "deny"]),
        user=st.sampled_from(["alice", "alice", "bob", "ali"]),
        room=st.sampled_from([ROOM, None, "elsewhere"]),
        flaw=st.sampled_from([None, None, "edited", "late"]),
    )
    def decide(self, number, verb, user, room, flaw):
        state, at = self.states[number], self.clock.now() - (601 if flaw == "late" else 0)
        objection = "Edited." if flaw == "edited" else None
        undecided = state in OPEN or (state, verb, room) == ("approved", "deny", ROOM)
        sound = flaw is None or (flaw == "late" and verb != "approve")
        counts = undecided and sound and user == "alice" and room != "elsewhere"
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
                )
            )
        except Refused:
            assert not counts
            if (verb, room, user, flaw) == ("deny", ROOM, "alice", "edited") and undecided:  # a deny in doubt
                self.move(number, OPEN, "withdrawn")
                self.move(number, ["approved"], "stale")
            assert len(self.store.audit.entries(event="refused")) == refusals + 1
        else:
            assert counts
            self.states[number] = {"approve": "approved", "hold": "held", "deny": "denied"}[verb]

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


TestProposalStates = ProposalStates.TestCase
TestProposalStates.settings = settings(max_examples=40, stateful_step_count=40)
