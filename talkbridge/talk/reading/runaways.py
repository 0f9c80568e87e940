"""Ends an exchange with another bot, which would answer each of our answers for ever."""

from dataclasses import dataclass
from typing import Literal

from talkbridge.talk.server.messages import Message

MOST_TURNS = 18
PAUSE = 60  # seconds for which the sender is then not answered

_BREAK = 30  # seconds of quiet that end an exchange
_PER_ANSWER = 4  # messages that one answer may prompt from a bot
_PER_UNPROMPTED = 10  # more turns, for each message beyond those; fewer after each answer
_FIRST_ANSWERS = 5  # after these no more are allowed, so that an exchange with any bot ends


@dataclass
class _Exchange:
    at: int
    turns: int = 0
    allowed: int = MOST_TURNS
    answers: int = 0
    paused_until: int = 0


class Runaways:
    """It is shown a room's rows in order, and goes by their times.

    A bot writes only when it has been answered. A person's burst or backlog has many messages that
    nothing prompted, and each of those makes room for more.
    """

    def __init__(self) -> None:
        self._rooms: dict[str, dict[str, _Exchange]] = {}

    def note_answer(self, room: str, user: str, at: int) -> None:
        if exchange := self._rooms.get(room, {}).get(user):
            exchange.answers, exchange.at = exchange.answers + 1, at

    def judge(self, room: str, request: Message) -> Literal["answer", "pause", "ignore"]:
        exchanges, now = self._rooms.setdefault(room, {}), request.timestamp
        exchange = exchanges.get(request.actor)
        if exchange and now < exchange.paused_until:
            return "ignore"
        if not exchange or exchange.paused_until or now - exchange.at > _BREAK:
            exchange = exchanges[request.actor] = _Exchange(now)
        elif exchange.answers < _FIRST_ANSWERS and exchange.turns > _PER_ANSWER * exchange.answers:
            exchange.allowed += _PER_UNPROMPTED // (1 + exchange.answers)
        exchange.at = now
        exchange.turns += 1
        if exchange.turns <= exchange.allowed:
            return "answer"
        exchange.paused_until = now + PAUSE
        return "pause"
