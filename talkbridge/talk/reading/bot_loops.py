"""Detects a loop with another bot, which would answer each of our answers for ever.

A turn is a request that follows an answer, so a burst or a backlog is no turns, however long it is.
An exchange ends only once it is faster or longer than any person could keep up.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal

from talkbridge.common.clock import MINUTE

MOST_QUICK_TURNS = 100
QUICK = 3 * MINUTE  # the time in which those turns may not all come
MOST_TURNS = 500
BREAK = 5 * MINUTE  # of quiet, after which the count starts again
PAUSE = MINUTE  # after our last answer, in which an ended exchange's sender is not answered


@dataclass
class _Exchange:
    """One user's requests and our answers, since the last break."""

    at: int
    """The time of its latest answer, or of its latest request that was taken."""
    unused_answers: int = 0
    turns: deque[int] = field(default_factory=deque)
    """The time of each turn."""
    has_ended: bool = False

    def is_beyond_a_person(self) -> bool:
        turns = self.turns
        is_quick = len(turns) > MOST_QUICK_TURNS and turns[-1] - turns[-1 - MOST_QUICK_TURNS] < QUICK
        return is_quick or len(turns) > MOST_TURNS


class BotLoops:
    """Counts the turns of each user in each room. Show it the rows in order, with their times in seconds."""

    def __init__(self) -> None:
        self._exchanges: dict[tuple[str, str], _Exchange] = {}

    def note_answer(self, room: str, user: str, at: int) -> None:
        if exchange := self._exchanges.get((room, user)):
            exchange.unused_answers, exchange.at = exchange.unused_answers + 1, at

    def judge(self, room: str, user: str, at: int) -> Literal["answer", "end", "ignore"]:
        """Count a request. It is "end" for the one that shows a loop, and "ignore" during the pause."""
        exchange = self._exchanges.get((room, user))
        if not exchange or at - exchange.at > (PAUSE if exchange.has_ended else BREAK):
            exchange = self._exchanges[room, user] = _Exchange(at)
        if exchange.has_ended:
            return "ignore"
        exchange.at = at
        if exchange.unused_answers:
            exchange.unused_answers -= 1
            exchange.turns.append(at)
        exchange.has_ended = exchange.is_beyond_a_person()
        return "end" if exchange.has_ended else "answer"
