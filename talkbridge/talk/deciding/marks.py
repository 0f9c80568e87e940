"""An action leaves a mark in its room before it runs, so that no older copy of the store can run it again.

The mark is a reaction on the proposal. Snag ignores it, a moderator cannot remove it, and Talk says
whether it was there already.
"""

from http import HTTPStatus

import structlog

from talkbridge.clock import Clock
from talkbridge.store import Store
from talkbridge.store.posts import Post
from talkbridge.store.proposals import Closure, StoredProposal
from talkbridge.talk.server.client import Client
from talkbridge.talk.server.connection import TalkError
from talkbridge.talk.server.session import Session

log = structlog.get_logger()

MARK = "🚀"

_ALREADY = Closure("unknown", "its room shows that it had already begun, so it won't be run again.")
_NO_MESSAGE = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)


class Marks:
    def __init__(self, store: Store, clock: Clock, session: Session) -> None:
        self._store = store
        self._clock = clock
        self._client = Client(session)

    async def leave(self, proposal: StoredProposal) -> Closure | None:
        """Returns why the action must not run, if it must not. It waits while Talk is down."""
        assert proposal.room
        failures = 0
        while True:
            copy = await self._posted_copy(proposal.room, proposal.number)
            if not copy or not copy.message_id:
                return Closure("stale", "it could not be shown in its room.")
            try:
                is_new = await self._client.react(proposal.room, copy.message_id, MARK)
                return None if is_new or failures else _ALREADY  # a try that failed may have left it
            except TalkError as error:
                if error.status in _NO_MESSAGE:
                    return Closure("stale", "its message is no longer in the room.")
                if error.status == HTTPStatus.FORBIDDEN:
                    return Closure(
                        "stale", "I have to react to a proposal before I run it, and may not here."
                    )
                failures += 1
                log.warning("cannot mark a proposal yet", error=str(error))
                await self._clock.sleep(error.wait_after(failures))

    async def _posted_copy(self, room: str, number: int) -> Post | None:
        """The newest one. A phone can approve a proposal before Talk has taken it."""
        posts = self._store.posts
        await posts.changed_in(room).until(
            lambda: all(copy.state != "waiting" for copy in posts.copies(number))
        )
        return next((copy for copy in reversed(posts.copies(number)) if copy.message_id), None)
