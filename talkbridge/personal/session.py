"""HTTP to Nextcloud as one person."""

from http import HTTPStatus
from typing import Any

import anyio

from talkbridge.language import Message
from talkbridge.talk.client.connection import HttpConnection, HttpResponse, TalkError, TooLarge


class PersonSession:
    """A `Transport` that acts as one person. It keeps no cookie, and follows no redirect."""

    def __init__(
        self, user: str, connection: HttpConnection, limiter: anyio.Semaphore, public_url: str = ""
    ) -> None:
        self.user = user
        """The id as Nextcloud spells it, for paths such as `files/USER/`."""
        self.url = connection.config.url
        self.public_url = public_url or self.url
        """The address for links. No request goes there."""
        self.clock = connection.clock
        self.was_accepted = False
        """Whether any request has succeeded."""
        self._connection = connection
        self._limiter = limiter

    async def request(self, method: str, path: str, **options: Any) -> HttpResponse:
        """Like `HttpConnection.request`. `AskerSessions` words any `TalkError` that you let pass."""
        async with self._limiter:
            response = await self._connection.request(method, path, **options)
        self.was_accepted = True
        return response


def plain_reason(error: TalkError) -> Message:
    """Why a request as a person failed and what they can do, as far as its status alone tells."""
    if error.status == HTTPStatus.UNAUTHORIZED:
        return Message("connection_fault.refused")
    if error.status == HTTPStatus.TOO_MANY_REQUESTS:
        return Message("connection_fault.throttled")
    if isinstance(error, TooLarge):
        return Message("connection_fault.too_large")
    if not error.status or error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return Message("connection_fault.server_down")
    return Message("connection_fault.unexpected", status=error.status)
