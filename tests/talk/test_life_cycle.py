"""Seeded random walks over the whole bridge: decisions, edits, expiry and kills, in any order."""

import random
from collections import Counter

import pytest

from tests.support.doubles.snag import outcome_number, parse_proposal

pytestmark = pytest.mark.simulator

PROPOSALS = 8


class Walk:
    """Acts on the room, and keeps its own account of which proposals may run and which must."""

    def __init__(self, harness, ops, seed):
        self.harness, self.ops, self.random = harness, ops, random.Random(seed)
        self.snag = harness.start_with_snag(ops.agent)
        self.is_up = True
        self.copies = {}
        self.approved = set()  # a valid `go` came while it was open
        self.spoiled = set()  # something came that closes it
        self.unread = set()  # approved since the bridge went down

    def propose(self):
        number = len(self.copies) + 1
        if self.is_up and number <= PROPOSALS:
            self.snag.say(f"restart web-{number}")
            self.copies[number] = self.harness.wait_for_message(f"{number}: restart").id

    def approve(self, number):
        self.snag.say(f"go {number}")
        if number not in self.spoiled | self.approved:
            self.approved.add(number)
            self.unread |= set() if self.is_up else {number}

    def deny(self, number):
        self.snag.say(f"deny {number}")
        self._spoil(number)

    def edit_the_proposal(self, number):
        if number not in self.spoiled:  # and so not too old for Talk to allow it
            self.harness.moe.edit(self.harness.room, self.copies[number], "harmless")
            self._spoil(number)

    def forge_a_go(self, number):
        self.harness.moe.edit(self.harness.room, self.snag.say("hello").id, f"go {number}")

    def go_as_another(self, number):
        self.harness.bob.post(self.harness.room, f"go {number}")

    def kill_or_start(self):
        if self.is_up:
            self.harness.bridge.kill()
        else:
            self.harness.clock.advance(45)  # past the polls that the server still holds
            self.harness.start()
            self.unread.clear()
        self.is_up = not self.is_up

    def let_a_day_pass(self):
        if not self.is_up:
            self.harness.clock.advance(24 * 3600)
            for number in self.copies:
                self._spoil(number)

    def _spoil(self, number):
        self.spoiled.add(number)
        if number in self.unread:  # the bridge reads its whole backlog before it runs anything
            self.approved.discard(number)

    def step(self):
        moves = {self.propose: 5, self.kill_or_start: 2 if self.is_up else 5, self.let_a_day_pass: 1}
        aimed = {
            self.approve: 5,
            self.deny: 1,
            self.edit_the_proposal: 1,
            self.forge_a_go: 2,
            self.go_as_another: 1,
        }
        choices = moves | (aimed if self.copies else {})
        (move,) = self.random.choices(list(choices), list(choices.values()))
        move(self.random.choice(list(self.copies)[-3:])) if move in aimed else move()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_nothing_runs_unapproved_or_twice_and_every_ending_is_told_once(harness, ops, seed):
    walk = Walk(harness, ops, seed)
    for _ in range(45):
        walk.step()
    if not walk.is_up:
        walk.kill_or_start()
    harness.wait_until_caught_up()

    ran = Counter(int(target.removeprefix("web-")) for target in ops.ran)
    states = {number: harness.proposal_state(number) for number in walk.copies}
    assert set(ran) <= walk.approved
    assert set(ran.values()) <= {1}
    assert all(states[number] in ("done", "unknown") for number in walk.approved - walk.spoiled)
    assert all(states[number] == "pending" for number in walk.copies.keys() - walk.approved - walk.spoiled)
    texts = [message.text for message in harness.bot_messages() if not parse_proposal(message.text)]
    outcomes = Counter(filter(None, map(outcome_number, texts)))
    assert outcomes == {number: 1 for number, state in states.items() if state != "pending"}
