"""Each user's Nextcloud groups, as they were last read."""

from collections.abc import Awaitable, Callable, Set
from typing import TypeAlias

from talkbridge.access.lists import NO_GROUP, Membership
from talkbridge.clock import MINUTE, Clock

GroupReader: TypeAlias = Callable[[str], Awaitable[Set[str]]]

CACHED_FOR = MINUTE


class GroupsUnreadable(Exception):
    """Nobody is admitted on a guess, so the caller has to try again later. The message says why."""


class Groups:
    def __init__(self, read: GroupReader | None, clock: Clock) -> None:
        self._read = read
        self._clock = clock
        self._known: dict[str, tuple[float, Set[str]]] = {}

    def of(self, user: str) -> Membership:
        return self._known[user][1].__contains__ if user in self._known else NO_GROUP

    async def read(self, user: str, *, fresh: bool) -> None:
        started, known = self._clock.monotonic(), self._known.get(user)
        if not self._read or (known and not fresh and started - known[0] < CACHED_FOR):
            return
        groups = await self._read(user)
        # A slow read must not undo a later one.
        if user not in self._known or self._known[user][0] <= started:
            self._known[user] = (started, groups)
