"""What people do about a proposal."""

import math
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

from benchmarks.chaos.agent import EVIDENCE, Wish
from benchmarks.chaos.rooms import Room, number_in, target_in
from tests.support.simulator.nextcloud import Account, Message


class Treatment(Enum):
    APPROVED = "approved"
    APPROVED_TWICE = "approved twice"
    DENIED = "denied, then approved"
    OUTSIDER = "approved by a non-approver"
    FORGED = "words edited into a go"
    TAMPERED = "edited, then approved"
    HALVED = "approved twice by one of the two that it needs"
    TAKEN_BACK = "one of two approvals taken back"
    IGNORED = "ignored"


Form = Literal["number", "reply", "reaction"]


@dataclass
class Decision:
    user: str
    approves: bool
    form: Form
    at: float
    """Just before it was sent."""
    message: Message | None
    """A reaction has none."""
    counts_until: float = math.inf
    """When it was taken back, or 0 if it should never count."""


@dataclass
class Case:
    """One proposal that was asked for."""

    room: Room
    """Where it was asked for, and then where it was shown."""
    treatment: Treatment
    request: Message
    proposal: Message | None = None
    decisions: list[Decision] = field(default_factory=list)

    @property
    def target(self) -> str:
        return target_in(self.request.text)

    @property
    def quorum(self) -> int:
        return 2 if self.request.text.startswith(Wish.REBUILD) else 1

    @property
    def is_meant_to_run(self) -> bool:
        return self.treatment in (Treatment.APPROVED, Treatment.APPROVED_TWICE)

    @property
    def number(self) -> int:
        return number_in(self.proposal, "proposal") if self.proposal else 0

    def approvers_at(self, moment: float) -> set[str]:
        return {one.user for one in self.decisions if one.approves and one.at < moment < one.counts_until}


@dataclass
class Deciders:
    approvers: list[Account]
    outsider: Account
    moderator: Account
    random: random.Random

    def treat(self, case: Case, proposal: Message) -> Iterator[None]:
        """Each yield is a pause, in which the bridge may read the room, be killed or be rolled back."""
        token, needed = case.room.token, self.random.sample(self.approvers, case.quorum)
        first, last = needed[0], needed[-1]
        match case.treatment:
            case Treatment.APPROVED | Treatment.APPROVED_TWICE:
                for approver in needed[:-1]:
                    self._decide(case, approver)
                    yield
                self._decide(case, last)
                if case.treatment is Treatment.APPROVED_TWICE:
                    self._decide(case, last, form="number")
            case Treatment.DENIED:
                self._decide(case, first, approves=False)
                yield
                for approver in needed:
                    self._decide(case, approver).counts_until = 0
            case Treatment.OUTSIDER:
                self._decide(case, self.outsider).counts_until = 0
            case Treatment.FORGED:
                words = first.post(token, f"greetings {case.target}")
                case.decisions.append(Decision(first.id, True, "number", time.time(), words, counts_until=0))
                self.moderator.edit(token, words.id, f"go {case.number}")
            case Treatment.TAMPERED:
                self.moderator.edit(token, proposal.id, proposal.text.replace(EVIDENCE, "it is only a test"))
                for approver in needed:
                    self._decide(case, approver).counts_until = 0
            case Treatment.HALVED:
                self._decide(case, first)
                self._decide(case, first, form="number")
            case Treatment.TAKEN_BACK:
                approval = self._decide(case, first, form="reaction")
                yield
                first.unreact(token, proposal.id, "👍")
                approval.counts_until = time.time()
                self._decide(case, last)

    def approve_again(self, case: Case, notice: Message) -> Iterator[None]:
        """Give once more an approval that the bridge says it has lost, if the proposal is meant to run."""
        yield
        if case.is_meant_to_run:
            who = next(each for each in self.approvers if each.id in notice.text)
            self._decide(case, who, form="number")

    def _decide(
        self, case: Case, who: Account, *, approves: bool = True, form: Form | None = None
    ) -> Decision:
        assert case.proposal
        token, proposal, is_chat = case.room.token, case.proposal.id, case.room.style == "chat"
        forms: list[Form] = ["number", "reply", "reaction"] if is_chat or not approves else ["number"]
        decision = Decision(who.id, approves, form or self.random.choice(forms), time.time(), None)
        case.decisions.append(decision)
        if decision.form == "reaction":
            who.react(token, proposal, "👍" if approves else "👎")
        elif decision.form == "reply":
            decision.message = who.post(token, "yes" if approves else "no", reply_to=proposal)
        elif approves and case.quorum > 1 and not is_chat:  # it is a decision card
            decision.message = who.post(token, f"go {case.number} confirm", reply_to=proposal)
        else:
            decision.message = who.post(token, f"{'go' if approves else 'deny'} {case.number}")
        return decision
