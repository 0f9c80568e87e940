"""Batches in a room against a small model, over any order of decisions, crashes and rollbacks."""

from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from talkbridge.common.number_lists import write_numbers
from talkbridge.testing import Dialogue
from tests.support.ops import Gate, Ops, several

batches = st.integers(0, 2)
places = st.sets(st.integers(0, 3), min_size=1)


class BatchStates(RuleBasedStateMachine):
    """A proposal's target is its number, so `ops.ran` shows that what ran is what had that number."""

    def __init__(self):
        super().__init__()
        self.ops = Ops()
        self.chat = Dialogue(several(self.ops), style="chat", patience=60).__enter__()
        self.room = self.chat._room
        self.states, self.batches, self.ran = {}, [], []
        self.thumbs, self.gates = set(), []

    def teardown(self):
        for gate in self.gates:
            gate.open()
        self.chat.__exit__()

    def on_bridge(self, call):
        return self.chat._thread.call(lambda bridge: call(bridge.core.store))

    def stored_states(self):
        return self.on_bridge(lambda store: {each: store.proposals.get(each).state for each in self.states})

    def open_in(self, numbers):
        return [number for number in numbers if self.states[number] == "pending"]

    def decide(self, which, chosen, form, verb):
        """Give the decision without waiting, and return the open proposals that it is about."""
        message, numbers = self.batches[which % len(self.batches)]
        if form == "thumb" and (message, verb) not in self.thumbs:
            self.thumbs.add((message, verb))
            act = partial(self.room.react, "alice", message, "👍" if verb == "go" else "👎")
        elif form == "numbers":
            numbers = sorted({numbers[place % len(numbers)] for place in chosen})
            act = partial(self.room.post, "alice", f"{verb} {write_numbers(numbers)}")
        else:
            act = partial(self.room.post, "alice", f"{verb} all", reply_to=message)
        self.chat._do(f"alice: {verb} {numbers} by {form}", act, wait=False)
        return self.open_in(numbers)

    @initialize(count=st.integers(2, 4))
    def start(self, count):
        self.ask(count)

    @precondition(lambda self: len(self.batches) < 3)
    @rule(count=st.integers(2, 4))
    def ask(self, count):
        numbers = list(range(len(self.states) + 1, len(self.states) + 1 + count))
        shown = self.chat.say(", ".join(f"restart {number}" for number in numbers), user="bob").proposals
        assert [each.number for each in shown] == numbers
        [message] = {self.on_bridge(lambda store, n=n: store.copies.message_ids(n)[0]) for n in numbers}
        self.batches.append((message, numbers))
        self.states |= dict.fromkeys(numbers, "pending")

    @rule(
        which=batches,
        chosen=places,
        form=st.sampled_from(["thumb", "all", "numbers"]),
        fails=st.integers(0, 5),
    )
    def approve(self, which, chosen, form, fails):
        self.ops.verify = lambda: len(self.ops.ran) != before + fails + 1
        before = len(self.ops.ran)
        approved = self.decide(which, chosen, form, "go")
        self.chat.wait()
        self.ran += approved[: fails + 1]
        for place, number in enumerate(approved):
            self.states[number] = "done" if place < fails else "failed" if place == fails else "stale"

    @rule(which=batches, chosen=places, form=st.sampled_from(["thumb", "all", "numbers", "numbers"]))
    def deny(self, which, chosen, form):
        self.states |= dict.fromkeys(self.decide(which, chosen, form, "deny"), "denied")
        self.chat.wait()

    @rule(
        which=batches,
        form=st.sampled_from(["thumb", "all"]),
        at=st.integers(0, 2),
        is_rolled_back=st.booleans(),
    )
    def crash_half_way(self, which, form, at, is_rolled_back):
        """The bridge is killed inside an action. Its store may then go back to before the approval."""
        if len(self.open_in(self.batches[which % len(self.batches)][1])) <= at:
            return
        gate, before, folder = Gate(), len(self.ops.ran), self.chat._state
        self.gates.append(gate)
        self.ops.verify = lambda: True
        self.ops.run = lambda: gate.pass_through() if len(self.ops.ran) == before + at + 1 else None
        (copy := folder / "copy").unlink(missing_ok=True)
        self.on_bridge(lambda store: store.database.run("VACUUM INTO ?", str(copy)))
        approved = self.decide(which, (), form, "go")
        gate.wait()
        self.chat._thread.kill()
        self.ops.run = lambda: None
        if is_rolled_back:
            for file in folder.glob("talkbridge.db*"):
                file.unlink()
            copy.rename(folder / "talkbridge.db")
        self.chat._start()
        self.chat.wait()
        self.ran += approved[: at + 1]
        earlier, later = ("unknown", "pending") if is_rolled_back else ("done", "stale")
        for place, number in enumerate(approved):
            self.states[number] = earlier if place < at else "unknown" if place == at else later

    @rule(which=batches)
    def edit_words_into_an_approval(self, which):
        _, numbers = self.batches[which % len(self.batches)]
        self.chat.overhear("hello", user="alice")
        words = next(each.id for each in reversed(self.room.entries) if each.text == "hello")
        self.chat._do("(edit)", partial(self.room.edit, words, f"go {write_numbers(numbers)}"), wait=True)

    @rule(which=batches)
    def imitate(self, which):
        message, numbers = self.batches[which % len(self.batches)]
        if self.open_in(numbers):
            self.chat.say(self.room.get(message).text, user="carol")
            self.states |= dict.fromkeys(self.open_in(numbers), "withdrawn")

    @rule()
    def restart(self):
        self.chat.restart()

    @rule()
    def let_a_day_pass(self):
        self.chat.advance(24 * 3600)
        self.states |= dict.fromkeys(self.open_in(self.states), "expired")

    @invariant()
    def the_store_agrees_and_only_what_was_approved_has_run_once_and_in_order(self):
        assert self.stored_states() == self.states
        assert self.ops.ran == [str(number) for number in self.ran]
        assert len(set(self.ran)) == len(self.ran)


TestBatchStates = pytest.mark.slow(BatchStates.TestCase)
TestBatchStates.settings = settings(max_examples=12, stateful_step_count=8)
