"""Requests that make several proposals, and what people do about the message that shows them."""

import random
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from benchmarks.chaos.agent import EVIDENCE, steps_of
from benchmarks.chaos.rooms import Room, numbers_in, target_in
from talkbridge.common.number_lists import write_numbers
from tests.support.simulator.nextcloud import Account, Message


class BatchTreatment(Enum):
    ALL = "all approved"
    PARTLY_DENIED = "one denied, then all approved"
    SOME = "the first and the last approved"
    TAMPERED = "edited, then all approved"
    IGNORED = "ignored"


@dataclass
class Step:
    """One of a batch's proposals."""

    target: str
    number: int
    message: Message
    approved_at: float | None = None
    """Just before the approval that should count was sent."""
    follows: Sequence["Step"] = ()
    """Those that were approved with it, and must have run first."""
    is_refused: bool = False


@dataclass
class Batch:
    room: Room
    treatment: BatchTreatment
    request: Message
    steps: list[Step] = field(default_factory=list)

    @property
    def is_shown(self) -> bool:
        return len(self.steps) >= len(steps_of(""))

    def take_in(self, message: Message) -> list[Step]:
        """The steps that a message shows, if it is this batch's and they are new."""
        targets = re.findall(rf"\b{target_in(self.request.text)}-[a-z]\b", message.text)
        if not targets or any(step.target in targets for step in self.steps):
            return []
        new = [Step(*pair, message) for pair in zip(targets, numbers_in(message, "proposal"), strict=True)]
        self.steps += new
        return new


def treat(
    treatment: BatchTreatment,
    steps: list[Step],
    token: str,
    approver: Account,
    moderator: Account,
    chance: random.Random,
) -> Iterator[None]:
    """Decide on the steps of one message. Each yield is a pause, as in `Deciders.treat`."""
    message, approved, form = steps[0].message, list(steps), chance.choice(["reaction", "reply", "numbers"])
    match treatment:
        case BatchTreatment.IGNORED:
            return
        case BatchTreatment.PARTLY_DENIED:
            denied = approved.pop(len(steps) // 2)
            denied.is_refused = True
            approver.post(token, f"deny {denied.number}")
            yield
        case BatchTreatment.SOME:
            approved, form = steps[::2], "numbers"
        case BatchTreatment.TAMPERED:
            moderator.edit(token, message.id, message.text.replace(EVIDENCE, "it is only a test"))
            for step in steps:
                step.is_refused = True
            approved = []
    for place, step in enumerate(approved):
        step.approved_at, step.follows = time.time(), approved[:place]
    if form == "reaction":
        approver.react(token, message.id, "👍")
    elif form == "reply":
        approver.post(token, "go all", reply_to=message.id)
    else:
        named = approved if treatment is BatchTreatment.SOME else steps
        approver.post(token, f"go {write_numbers(step.number for step in named)}")
