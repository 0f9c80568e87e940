"""An action leaves a mark in its room before it runs, so that no older copy of the store can run it again.

The mark is a reaction on the proposal. Snag ignores it, a moderator cannot remove it, and Talk says
whether it was there already. Each proposal of a batch has an emoji of its own, by its place there.
"""

import math
from contextlib import suppress
from http import HTTPStatus

import structlog

from talkbridge.common.clock import Clock
from talkbridge.common.retry import Backoff
from talkbridge.language import Message
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.store.proposals import Closure, StoredProposal
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session
from talkbridge.talk.posting.losses import NOT_SHOWN, REFUSED_FOR

log = structlog.get_logger()

MARK = "🚀"
MARKS = (MARK, *"🕐🕑🕒🕓🕔🕕🕖🕗🕘🕙🕚🕛🕜🕝🕞🕟🕠🕡🕢")
"""A mark for each of the `MOST_SUBJECTS` places in a message."""

_ALREADY = Closure("unknown", Message("mark.already"))
_GONE = Closure("stale", Message("mark.message_gone"))
_FORBIDDEN = Closure("stale", Message("mark.forbidden"))
_REFUSED = Closure("stale", Message("mark.refused"))


class Marks:
    """Puts the mark on a proposal's message."""

    def __init__(self, store: Store, clock: Clock, session: Session) -> None:
        self._store = store
        self._clock = clock
        self._client = OcsClient(session)

    async def leave(self, proposal: StoredProposal) -> Closure | None:
        """Leave the mark, waiting while Talk is down. Returns why the action must not run, if it must not."""
        assert proposal.room
        may_be_ours, give_up_at, waits = False, math.inf, Backoff()
        while True:
            if not (copy := await self._newest_copy(proposal.room, proposal.number)):
                return Closure("stale", NOT_SHOWN)
            assert copy.message_id
            mark = MARKS[copy.proposals.index(proposal.number)]
            try:
                is_new = await self._client.react(proposal.room, copy.message_id, mark)
                return None if is_new or may_be_ours else _ALREADY
            except TalkError as error:
                give_up_at = (
                    min(give_up_at, self._clock.monotonic() + REFUSED_FOR) if error.is_refusal else math.inf
                )
                if closure := await self._closure(error, proposal.room, copy.message_id, give_up_at):
                    return closure
                # Talk gives a 400 for any exception, even one that came after it had stored the reaction.
                may_be_ours |= error.unclear or error.status == HTTPStatus.BAD_REQUEST
                log.warning("cannot mark a proposal yet", error=str(error))
                await self._clock.sleep(waits.after(error))

    async def _closure(
        self, error: TalkError, room: str, message_id: int, give_up_at: float
    ) -> Closure | None:
        """How the proposal ends because of this error, or None if the mark is worth another try."""
        if error.status == HTTPStatus.FORBIDDEN:
            return _FORBIDDEN
        if error.status == HTTPStatus.NOT_FOUND:
            return _GONE
        if error.status != HTTPStatus.BAD_REQUEST:
            return None
        with suppress(TalkError):
            if not await self._client.still_stands(room, message_id):
                return _GONE
        return _REFUSED if self._clock.monotonic() >= give_up_at else None

    async def _newest_copy(self, room: str, number: int) -> Post | None:
        """The newest copy that was sent, once none is waiting: a phone can approve before it is sent."""
        copies = self._store.copies
        await self._store.posts.changed_in(room).until(
            lambda: all(copy.state != "waiting" for copy in copies.of(number))
        )
        return next((copy for copy in reversed(copies.of(number)) if copy.message_id), None)
