"""What is done to the daemon in each of its lives. The seed decides it."""

import itertools
import random
from dataclasses import dataclass
from enum import Enum

from benchmarks.chaos.machine import Copy

# A post in doubt holds up its room for longer than most lives. Without some long ones, kills would soon
# meet only a standing queue.
_CATCH_UP_EVERY = 4  # lives
_DAYS = [800, -8, 30, -800, 8, -30]


@dataclass(frozen=True)
class Settings:
    requests: int = 1600
    proposals: int = 400
    reminders: int = 80
    writes: int = 80
    """Files and events, which are written as their asker."""
    rooms: int = 48
    lives: int = 40
    rollbacks: int = 12
    jumps: int = 12
    worker_faults: int = 16
    failure_rate: float = 0.1
    most_shares: int = 4
    """The simulator's limit on shares, in ten seconds. A real server has its own: 20 in ten minutes."""
    patience: int = 90
    """Seconds to wait without progress. The bridge's longest back-off is 38."""
    seed: int = 1


class Moment(Enum):
    HANDLER = "as a handler began"
    ACTION = "as an action began"
    POST = "as a post was stored"
    ANY = "mid-conversation"


class Harm(Enum):
    KILL = "killed"
    RELOAD = "reloaded"
    PAUSE = "frozen for a moment"
    FREEZE = "frozen for good"


@dataclass
class Life:
    """Its fields are in the order in which they take effect."""

    save: Copy | None = None
    jump: int = 0
    """Days."""
    harm: Harm | None = None
    correct_date: bool = False
    catch_up: bool = False
    last_moment: Moment = Moment.ANY
    sigterm: bool = False
    put_back: Copy | None = None


def plan(settings: Settings) -> list[Life]:
    chance = random.Random(settings.seed)
    lives = [Life(last_moment=chance.choice([*Moment, Moment.ACTION])) for _ in range(settings.lives)]

    def spans(count: int) -> list[tuple[Life, Life]]:
        """Stretches that do not overlap, each from one life to the same or a later one."""
        edges = [len(lives) * n // (count or 1) for n in range(count + 1)]
        starts = [(chance.randrange(low, high), high) for low, high in itertools.pairwise(edges)]
        return [
            (lives[start], lives[min(start + chance.choice([0, 0, 1, 2]), high - 1)])
            for start, high in starts
        ]

    for life in lives[1::_CATCH_UP_EVERY]:
        life.catch_up = True
    ways = itertools.cycle(zip([*Copy, *Copy], [False, True] * 3, strict=True))
    for (first, last), (copy, sigterm) in zip(spans(settings.rollbacks), ways, strict=False):
        first.save, last.put_back, last.sigterm = copy, copy, sigterm
        if chance.random() < 0.6:  # then only the mark can show that the action ran
            last.last_moment = Moment.ACTION
    for (first, last), days in zip(spans(settings.jumps), itertools.cycle(_DAYS), strict=False):
        first.jump, last.correct_date = days, True
    for (life, _), harm in zip(spans(settings.worker_faults), itertools.cycle(Harm), strict=False):
        life.harm = harm
    lives[-1].last_moment = Moment.POST
    return lives
