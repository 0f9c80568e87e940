"""HTTP to Nextcloud as the bot user: one try for each request, and an error that names the cause."""

import copy
import json
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

import httpx

from talkbridge.common.clock import HOUR, Clock
from talkbridge.common.tls import trust_store
from talkbridge.config import NextcloudConfig

DEADLINE = 35  # beyond any wait that we ask for; Nextcloud's login throttle alone can take 25 s
LARGEST_ANSWER = 64_000_000

_MOST_TRANSIENT_FAILURES = 3
_MEANINGS = {
    401: "Nextcloud refused the login name or app password",
    403: "the room is read-only, or the bot account may not write there or use Talk",
    404: "there is no such room, or the bot account is not a member",
    412: "the room's lobby is on",
    429: "Nextcloud is throttling this address",
    503: "Nextcloud is in maintenance or overloaded",
}


class TalkError(Exception):
    """A request to Nextcloud failed. The message holds no secret and no chat text."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 0,
        reason: str = "",
        unclear: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or 0 if there was no error response."""
        self.reason = reason
        """Talk's own word for the cause, such as `reply-to`. Talk 19 seldom gives one."""
        self.unclear = unclear
        """Whether the server may have acted on the request all the same, or may still be working on it."""
        self.retry_after = retry_after
        """The seconds that the server asked us to wait, or 0."""

    @property
    def is_refusal(self) -> bool:
        """Whether Talk understood the request and will not do it, so that trying again soon is no use."""
        return self.status in (400, 403, 404, 412)

    def is_lasting(self, failures: int) -> bool:
        """Whether the next try is unlikely to fare better, after so many failures in a row."""
        return not self.unclear or failures > _MOST_TRANSIENT_FAILURES


class TooLarge(TalkError):
    """The response's body is over the caller's limit."""


@dataclass(frozen=True, slots=True)
class HttpResponse:
    """A response whose body has been read whole."""

    status: int
    headers: httpx.Headers
    body: bytes


class HttpConnection:
    """An HTTP client that keeps one account's password and cookies. Use it as an async context manager."""

    def __init__(
        self, config: NextcloudConfig, clock: Clock, transport: httpx.AsyncBaseTransport | None = None
    ) -> None:
        """A `transport` answers the requests in place of the network."""
        self.config = config
        self.clock = clock
        self._url = config.url
        self._server_zero: float | None = None  # the server's time when our monotonic clock read 0
        # httpx's client would add redirects and timeouts, which are unwanted here and slow every reply.
        self._transport = transport or _network(config)
        self._cookies = httpx.Cookies()
        self._is_bots = True
        self._headers = {
            "OCS-APIRequest": "true",
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "User-Agent": f"talkbridge/{version('talkbridge')}",
        }

    async def __aenter__(self) -> "HttpConnection":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    @property
    def skew(self) -> float:
        """How far the server's clock is ahead of ours, in seconds. It stays right if ours jumps."""
        if self._server_zero is None:
            return 0.0
        skew = self._server_zero + self.clock.monotonic() - self.clock.now()
        return skew if abs(skew) > 2 else 0.0  # the header has whole seconds

    def as_bearer(self, token: str | None) -> "HttpConnection":
        """A client on the same sockets, for the owner of an app password, or with None for nobody.

        It keeps no cookie, since one would override the token. The token goes as Bearer, since a revoked one
        sent as Basic counts as a failed login, and a few of those lock the bot out.
        """
        other = copy.copy(self)
        other._is_bots, other._cookies = False, httpx.Cookies()
        other._headers = self._headers | ({"Authorization": f"Bearer {token}"} if token else {})
        return other

    def forget_cookies(self) -> None:
        self._cookies.clear()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: dict[str, Any] | None = None,
        form: dict[str, Any] | None = None,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        wait: float = 0,
        largest: int = LARGEST_ANSWER,
    ) -> HttpResponse:
        """Send one request, and return its 2xx or 304 response. Raises `TalkError` for anything else.

        `wait` adds seconds to the deadline, for a long poll or a transfer. `largest` limits the body, in
        bytes.
        """
        url = _parsed(f"{self._url}{path}?{urlencode(query)}" if query else self._url + path)
        request = httpx.Request(method, url, data=form, content=body, headers=self._headers | (headers or {}))
        if self._is_bots and (password := self.config.app_password):  # `init` has none until Login Flow ends
            request = next(httpx.BasicAuth(self.config.user, password.get_secret_value()).auth_flow(request))
        self._cookies.set_cookie_header(request)
        try:
            with self.clock.move_on_after(wait + DEADLINE):
                async with aclosing(await self._transport.handle_async_request(request)) as stream:
                    stream.request = request
                    if self._is_bots and "Set-Cookie" in stream.headers:
                        self._cookies.extract_cookies(stream)
                    self._note_time(stream)
                    response = HttpResponse(stream.status_code, stream.headers, await _read(stream, largest))
                return _checked(response)
        except httpx.ConnectError as error:
            raise TalkError(f"cannot connect: {error or type(error).__name__}") from None
        except (httpx.HTTPError, OSError) as error:  # httpx lets a TLS error in mid-stream through
            raise TalkError(f"the connection broke: {type(error).__name__}", unclear=True) from None
        raise TalkError(f"no answer within {wait + DEADLINE:g} s", unclear=True)

    def _note_time(self, response: httpx.Response) -> None:
        with suppress(ValueError):
            self._server_zero = _timestamp(response.headers.get("Date", "")) - self.clock.monotonic()


@lru_cache(maxsize=1)  # all of one second's responses have the same header
def _timestamp(date: str) -> float:
    return parsedate_to_datetime(date).timestamp()


@lru_cache(maxsize=256)
def _parsed(url: str) -> httpx.URL:
    """The address as httpx needs it. Parsing one is slow, and a room's replies all go to the same."""
    return httpx.URL(url)


def _network(config: NextcloudConfig) -> httpx.AsyncHTTPTransport:
    limits = httpx.Limits(max_connections=None, keepalive_expiry=4)  # Apache closes at 5 s
    return httpx.AsyncHTTPTransport(verify=trust_store(config.ca_file), limits=limits, trust_env=False)


async def _read(response: httpx.Response, largest: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > largest and response.is_success:
            raise TooLarge(f"the answer is over {largest:,} bytes")
    return bytes(body)


def _reason(response: HttpResponse) -> str:
    try:
        return str(json.loads(response.body)["ocs"]["data"]["error"])
    except (ValueError, KeyError, TypeError):
        return ""


def _checked(response: HttpResponse) -> HttpResponse:
    """The response if it is a success. Otherwise raises the `TalkError` that describes it."""
    status = response.status
    if 200 <= status < 300 or status == HTTPStatus.NOT_MODIFIED:
        return response
    if 300 <= status < 400:  # following it would turn a POST into a GET
        location = response.headers.get("Location", "").partition("?")[0]
        meaning = f"redirected to {location}; set nextcloud.url to the address that does not redirect"
    else:
        meaning = _MEANINGS.get(status) or httpx.codes.get_reason_phrase(status)
    wait = response.headers.get("Retry-After", "")
    raise TalkError(
        f"HTTP {status}: {meaning}",
        status=status,
        reason=_reason(response),
        unclear=status >= 500 and status != HTTPStatus.SERVICE_UNAVAILABLE,
        retry_after=min(int(wait), HOUR) if wait.isdecimal() else 0,
    )
