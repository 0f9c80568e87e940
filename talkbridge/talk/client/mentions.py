"""Tells which `@name` would be no mention, so that code such as `@dataclass` can be left as it is."""

from collections.abc import Set
from contextlib import suppress

from talkbridge.common.clock import MINUTE, Clock
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.dav import DavClient
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

_MOST_LOOKUPS = 10  # for one message
_MOST_REMEMBERED = 1000
_REMEMBERED_FOR = 10 * MINUTE


class MentionLookup:
    """Looks up whether names are accounts, and caches the answers for ten minutes."""

    def __init__(self, session: Session, clock: Clock) -> None:
        self._client = OcsClient(session)
        self._dav = DavClient(session)
        self._clock = clock
        self._exists: dict[str, bool] = {}
        self._forget_at = 0.0

    async def non_accounts(self, names: Set[str], room: str) -> set[str]:
        """Those of the names that are known to be no account. Raises `TalkError`."""
        if not names:
            return set()
        if self._clock.monotonic() >= self._forget_at or len(self._exists) > _MOST_REMEMBERED:
            self._exists, self._forget_at = {}, self._clock.monotonic() + _REMEMBERED_FOR
        # A server may hide accounts from the bot, but not the room's own members.
        if (members := await self._client.members_if_shown(room)) is None:
            return set()
        taken = {"all", *(member.casefold() for member in members)}
        names = {name for name in names if name.casefold() not in taken}
        with suppress(TalkError):  # the rest are then defused, which is safe
            for name in sorted(names - self._exists.keys())[:_MOST_LOOKUPS]:
                self._exists[name] = await self._dav.groups(name) is not None
        return {name for name in names if self._exists.get(name) is False}
