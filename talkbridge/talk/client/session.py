"""The daemon's signed-in connection, which holds back every request while the password may be wrong.

A handful of failed logins throttles everyone behind the same address, so one 401 pauses every room.
"""

import math
from contextlib import nullcontext
from http import HTTPStatus
from typing import Any

import httpx
import structlog

from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.common.retry import Backoff
from talkbridge.config import NextcloudConfig
from talkbridge.talk.client.connection import HttpConnection, HttpResponse, TalkError
from talkbridge.talk.client.limiter import ConcurrencyLimiter
from talkbridge.talk.client.notifications import NOTIFICATIONS
from talkbridge.talk.client.ocs import ROOM_LIST, OcsClient

log = structlog.get_logger()

RETRY_REFUSED_AFTER = 4 * HOUR  # the throttle counts failures over 12 hours

_TRUSTED_FOR = 5 * MINUTE
_UNLIMITED = (ROOM_LIST, NOTIFICATIONS)  # like polls, each has a budget of its own


class Session:
    """A `Transport` that signs in, and limits how many requests run at once. Keep `run` going to use it."""

    def __init__(
        self, config: NextcloudConfig, clock: Clock, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        self.connection = HttpConnection(config, clock, transport)
        self.user_id = ""
        self.error: str | None = None
        """Why the last sign-in failed, or None if it succeeded."""
        self.is_stuck = False
        """Whether that failure is unlikely to pass by itself."""
        self.changed = Notifier()
        self._clock = clock
        self._sign_ins = 0
        self._signed_in = False
        self._accepted_at = -math.inf
        self._accepted = Notifier()
        self._cookies_from = -math.inf
        self._is_refused = False
        self._retried_at = -math.inf
        self._missing: set[str] = set()
        # Two limiters, so that a start-up's thousand reads delay no reply.
        self._reads = ConcurrencyLimiter(clock, at_once=2)
        self._writes = ConcurrencyLimiter(clock, at_once=2)

    async def signed_in(self) -> None:
        """Wait until the session is signed in."""
        await self.changed.until(lambda: self._signed_in)

    async def accepted_after(self, moment: float) -> None:
        """Wait until any request has succeeded after this monotonic time."""
        await self._accepted.until(lambda: self._accepted_at > moment)

    def age(self, timestamp: int) -> float:
        """Seconds since a timestamp that the server's clock gave."""
        return self._clock.now() + self.connection.skew - timestamp

    def monotonic(self, timestamp: int) -> float:
        """Convert a past timestamp of the server's to our monotonic clock."""
        return self._clock.monotonic() - max(self.age(timestamp), 0)

    def use(self, config: NextcloudConfig) -> None:
        """Apply a reloaded config, and sign in again if the password has changed or the last sign-in failed.

        A refused password gets one such retry in `RETRY_REFUSED_AFTER`, however often the config is reloaded.
        """
        old, self.connection.config = self.connection.config, config
        now = self._clock.monotonic()
        if config.app_password != old.app_password:
            self._retried_at = -math.inf
            self._sign_in_again()
        elif self._is_refused:
            if now - self._retried_at >= RETRY_REFUSED_AFTER:
                self._retried_at = now
                self._sign_in_again()
        elif not self._signed_in:
            self._sign_in_again()

    async def run(self) -> None:
        """Sign in, and again whenever a request gives reason to doubt the password."""
        waits = Backoff()
        while True:
            await self.changed.until(lambda: not self._signed_in)
            self.connection.forget_cookies()  # a valid cookie would hide a wrong password
            password = self.connection.config.app_password
            try:
                self.user_id = await OcsClient(self.connection).user_id()
            except TalkError as error:
                wait = waits.after(error)
                self._is_refused = error.status == HTTPStatus.UNAUTHORIZED
                if password == self.connection.config.app_password:  # a reload may have come meanwhile
                    self.is_stuck = error.is_lasting(waits.failures)
                    await self._pause(error, wait)
                continue
            if self.error or not self._sign_ins:
                log.info("signed in", user=self.user_id)
            waits.reset()
            self.error, self._signed_in = None, True
            self._is_refused = self.is_stuck = False
            self._sign_ins += 1
            self._note_accepted()
            self.changed.notify()

    async def request(self, method: str, path: str, **options: Any) -> HttpResponse:
        """Like `HttpConnection.request`, but it first waits to be signed in, and for a free place."""
        is_unlimited = options.get("wait") or path in _UNLIMITED
        limiter = self._reads if method in ("GET", "PROPFIND") else self._writes
        while True:
            await self.signed_in()
            async with nullcontext() if is_unlimited else limiter.turn():
                if self._signed_in:
                    return await self._send(method, path, options)

    async def _send(self, method: str, path: str, options: dict[str, Any]) -> HttpResponse:
        sign_ins = self._sign_ins
        if self._clock.monotonic() < self._cookies_from:
            self.connection.forget_cookies()
        try:
            answer = await self.connection.request(method, path, **options)
        except TalkError as error:
            # A request that began before the last sign-in must not cause another.
            is_news = self._signed_in and sign_ins == self._sign_ins
            if is_news and self._may_be_the_login(error, path):
                self._sign_in_again()
            raise
        self._note_accepted()
        self._missing.discard(path)
        return answer

    def _note_accepted(self) -> None:
        self._accepted_at = self._clock.monotonic()
        self._accepted.notify()

    def _may_be_the_login(self, error: TalkError, path: str) -> bool:
        """Whether this failure could mean that the password no longer works."""
        if error.status == HTTPStatus.UNAUTHORIZED:
            self._cookies_from = self._clock.monotonic() + HOUR  # in case it was only the cookie
            return True
        if error.status == HTTPStatus.NOT_FOUND and path.startswith("/ocs/"):
            # With two-factor login, a revoked password looks like a missing room.
            known = path in self._missing
            self._missing.add(path)
            return not known or self._clock.monotonic() - self._accepted_at > _TRUSTED_FOR
        if error.status == HTTPStatus.PRECONDITION_FAILED:  # Nextcloud's answer to a half-valid cookie
            self.connection.forget_cookies()
        return False

    def _sign_in_again(self) -> None:
        self._signed_in = False
        self.changed.notify()

    async def _pause(self, error: TalkError, wait: float) -> None:
        """Report a failed sign-in, and wait until the next try is due or the config is reloaded."""
        url = self.connection.config.url
        if error.status == HTTPStatus.UNAUTHORIZED:
            wait = RETRY_REFUSED_AFTER
            self.error = f"{error}; all rooms are paused until you fix it, and reload or restart"
        elif error.status == HTTPStatus.NOT_FOUND:
            self.error = (
                f"cannot sign in at {url}: there is no Nextcloud there (HTTP 404); check nextcloud.url"
            )
        else:
            self.error = f"cannot sign in at {url}: {error}"
        log.error("not signed in", error=self.error, retry_in=round(wait, 1))
        self.changed.notify()
        with self._clock.move_on_after(wait):
            await self.changed.wait()
