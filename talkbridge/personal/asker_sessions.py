"""The one way to act as a person. Every read and write in their Nextcloud passes through here."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.access.public_url import public_url
from talkbridge.language import Message
from talkbridge.personal.session import PersonSession, plain_reason
from talkbridge.sdk.nextcloud import Scope
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.connections import StoredConnection
from talkbridge.store.proposals import StoredProposal
from talkbridge.store.tasks import Task
from talkbridge.talk.client.connection import HttpConnection, TalkError

log = structlog.get_logger()

MOST_AT_ONCE = 4  # requests of one person, so that nobody can take all of the server's PHP workers


class AskerSessions:
    """Gives a session as the asker of a task or proposal, within what its agent's `as_asker` allows.

    `offer` sends the link to an asker who has not connected, and returns what to tell them.
    """

    def __init__(
        self,
        store: Store,
        access: Access,
        connection: HttpConnection,
        offer: Callable[[Task], Awaitable[Message]],
    ) -> None:
        self._store = store
        self._access = access
        self._connection = connection
        self._offer = offer
        self._limiters: defaultdict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(MOST_AT_ONCE))

    @asynccontextmanager
    async def session(self, work: Task | StoredProposal, scope: Scope) -> AsyncIterator[PersonSession]:
        """Yield the asker's session, after marking a task as personal.

        Raises `Failed` with a plain reason, also for any `TalkError` that leaves the block.
        """
        stored = await self._connection_for(work, scope)
        if isinstance(work, Task):
            self._store.tasks.mark_personal(work)
        bearer = self._connection.as_bearer(stored.token)
        for_links = public_url(self._access.config, self._store)
        session = PersonSession(stored.user, bearer, self._limiters[stored.user], for_links)
        try:
            yield session
        except TalkError as error:
            log.warning("a request as the asker failed", user=stored.user, status=error.status)
            if error.status == HTTPStatus.UNAUTHORIZED:
                self._store.connections.note_answer(stored, is_refused=True)
            raise Failed(plain_reason(error)) from None
        if session.was_accepted:
            self._store.connections.note_answer(stored, is_refused=False)

    async def _connection_for(self, work: Task | StoredProposal, scope: Scope) -> StoredConnection:
        user = work.user if isinstance(work, Task) else work.asker
        agent = self._access.config.agents.get(work.agent)
        if not agent or scope not in agent.as_asker:
            raise Failed(Message(f"connection_scope.{scope}"))
        if not user:
            raise Failed(Message("connection_fault.no_asker"))
        if self._access.accounts.is_barred(user):
            raise Failed(Message("task.may_not_ask", user=user))
        reason = Message("connection_fault.ended")
        if isinstance(work, Task) and not self._store.connections.get(user):
            reason = await self._offer(work)  # which takes a grant that has only just been given
        if stored := self._store.connections.get(user):
            return stored
        raise Failed(reason)
