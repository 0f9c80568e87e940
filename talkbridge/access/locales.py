"""Each person's time zone and language, as Nextcloud last gave them."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import anyio
import structlog

from talkbridge.access.directory import AccountUnreadable, Directory
from talkbridge.common.clock import HOUR, MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config.values import folded

log = structlog.get_logger()

CACHED_FOR = HOUR
RETRY_AFTER = 2 * MINUTE
FIRST_WAIT = 1  # seconds
LANGUAGE_WAIT = 5  # longer, since an answer in the wrong language may be of no use

# Nextcloud allows an account 30 profiles in two minutes.
_MOST_PROFILES = 25
_PROFILES_WITHIN = 2 * MINUTE
_UNSET = "UTC"  # what a server with no default gives for someone who has no zone


@dataclass(frozen=True, slots=True)
class Locale:
    """A time zone, by a name that `ZoneInfo` knows, and a language, such as "de"."""

    zone: str = _UNSET
    zone_assumed: bool = True
    """Whether the zone is only a default, because the person's own is not known."""
    language: str = "en"


def language_of(tag: str) -> str | None:
    """The language in a tag such as "de_DE", "pt-BR" or "sr@latin". None if it is no such tag."""
    code = tag.replace("-", "_").replace("@", "_").partition("_")[0].lower()
    return code if code.isascii() and code.isalpha() and len(code) in (2, 3) else None


@dataclass(slots=True)
class _Known:
    """What has been read of one account."""

    zone: str | None = None
    language: str | None = None
    due: float = -math.inf
    """When to read it again, by the monotonic clock."""
    awaited_until: float = -math.inf
    """Until when `load` waits for the first read."""
    language_awaited_until: float = -math.inf


class Locales:
    """A cache of each user's locale, which `run` fills. The user None is the bot's own account."""

    def __init__(self, directory: Directory | None, clock: Clock) -> None:
        self._directory = directory
        self._clock = clock
        self._known: dict[str | None, _Known] = {}
        self._wanted: list[tuple[str | None, _Known]] = []
        self._profiles_read: deque[float] = deque(maxlen=_MOST_PROFILES)
        self._changed = Notifier()

    def of(self, user: str | None) -> Locale:
        """The user's locale as last read. What is not known of it is the bot's, or else UTC and English."""
        own, bots = (self._known.get(key) or _Known() for key in (user and folded(user), None))
        return Locale(
            zone=own.zone or bots.zone or _UNSET,
            zone_assumed=not user or own.zone in (None, _UNSET),
            language=own.language or bots.language or "en",
        )

    def forget(self, user: str) -> None:
        self._known.pop(folded(user), None)

    def prefetch(self, user: str) -> None:
        """Begin the read that `load` will wait for."""
        if self._directory:
            self._want(user)

    async def load(self, user: str | None) -> Locale:
        """The user's locale. It never fails, and one that is out of date is renewed in the background.

        Only the first read of a user is waited for, and for no more than `FIRST_WAIT`.
        """
        if not self._directory:
            return Locale()
        known = self._want(user)
        if (left := known.awaited_until - self._clock.monotonic()) > 0:
            with self._clock.move_on_after(left):
                await self._changed.until(lambda: known.awaited_until == -math.inf)
        return self.of(user)

    async def load_languages(self, users: Iterable[str | None]) -> None:
        """Wait until `of` knows these users' languages, unless that takes over `LANGUAGE_WAIT` or fails."""
        wanted = [self._want(user) for user in users] if self._directory else []
        deadline = max((known.language_awaited_until for known in wanted), default=-math.inf)
        if (left := deadline - self._clock.monotonic()) > 0:
            with self._clock.move_on_after(left):
                await self._changed.until(
                    lambda: all(known.language_awaited_until == -math.inf for known in wanted)
                )

    async def run(self) -> None:
        """Make the reads that `load` asks for, until cancelled."""
        async with anyio.create_task_group() as reads:
            while True:
                await self._changed.until(lambda: bool(self._wanted))
                reads.start_soon(self._read, *self._wanted.pop(0))

    def _want(self, user: str | None) -> _Known:
        now, key = self._clock.monotonic(), user and folded(user)
        if not (known := self._known.get(key)):
            known = _Known(awaited_until=now + FIRST_WAIT, language_awaited_until=now + LANGUAGE_WAIT)
            self._known[key] = known
        if known.due <= now:
            known.due = math.inf
            self._wanted.append((user, known))
            self._changed.notify()
        return known

    async def _read(self, user: str | None, known: _Known) -> None:
        assert self._directory
        lasts = RETRY_AFTER
        try:
            tag = await self._directory.language(user)
            known.language = language_of(tag or "")
            if user and tag is not None and not known.language:
                await self.load_languages([None])
            known.language_awaited_until = -math.inf
            self._changed.notify()
            if tag is None:  # Nextcloud throttles an address that asks for the profile of an unknown user
                lasts = CACHED_FOR
            elif self._take_profile_turn():
                known.zone, lasts = await self._directory.zone(user), CACHED_FOR
                if user and not known.zone:
                    await self.load(None)
        except AccountUnreadable as error:
            log.debug("cannot read a locale", error=str(error))
        known.due = self._clock.monotonic() + lasts
        known.awaited_until = known.language_awaited_until = -math.inf
        self._changed.notify()

    def _take_profile_turn(self) -> bool:
        """Count one more read of a profile, unless that would come near Nextcloud's limit."""
        now, read = self._clock.monotonic(), self._profiles_read
        if len(read) == _MOST_PROFILES and now - read[0] < _PROFILES_WITHIN:
            return False
        read.append(now)
        return True
