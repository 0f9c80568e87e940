"""Ends an exchange with another bot, which would answer each of our answers for ever."""

from dataclasses import dataclass
from typing import Literal

from talkbridge.talk.server.messages import Message

MOST_TURNS = 18
PAUSE = 60  # seconds for which the sender is then not answered

_PROMPT = 10  # seconds within which a message counts as a bot's answer to ours
_PROMPT_REPLY = 60  # the same, if it is a reply to ours


@dataclass
class _Exchange:
    at: int
    theirs: int = 0
    ours: int = 0
    replies: int = 0
    outran: bool = False
    """They have written more than we have, as a person's burst or backlog does and an echo cannot."""
    paused_until: int = 0


class Runaways:
    """It is shown a room's rows in order, and goes by their times."""

    def __init__(self) -> None:
        self._rooms: dict[str, dict[str, _Exchange]] = {}

    def note_ours(self, room: str, post: Message) -> None:
        for user, exchange in self._rooms.get(room, {}).items():
            if not post.parent or post.parent.actor == user:
                exchange.ours += 1
                exchange.at = post.timestamp

    def judge(self, room: str, request: Message, *, is_reply: bool) -> Literal["answer", "pause", "ignore"]:
        exchanges, now = self._rooms.setdefault(room, {}), request.timestamp
        exchange = exchanges.get(request.actor)
        if exchange and now < exchange.paused_until:
            return "ignore"
        if (
            not exchange
            or exchange.paused_until
            or now - exchange.at > (_PROMPT_REPLY if is_reply else _PROMPT)
        ):
            exchange = exchanges[request.actor] = _Exchange(now)
        exchange.at = now
        exchange.theirs += 1
        exchange.replies += is_reply and exchange.replies < exchange.ours
        exchange.outran |= exchange.theirs > exchange.ours + 1
        if exchange.replies <= MOST_TURNS and (exchange.outran or exchange.theirs <= MOST_TURNS):
            return "answer"
        exchange.paused_until = now + PAUSE
        return "pause"
