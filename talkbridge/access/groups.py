"""Each user's Nextcloud groups, as they were last read."""

from collections.abc import Set

from talkbridge.access.directory import Directory
from talkbridge.access.lists import NO_GROUP, Membership
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.config.values import folded

CACHED_FOR = MINUTE


class GroupsUnreadable(Exception):
    """Nextcloud did not give a user's groups. Try again later, since nobody is admitted on a guess."""


class Groups:
    """A cache of each user's groups."""

    def __init__(self, directory: Directory | None, clock: Clock) -> None:
        self._directory = directory
        self._clock = clock
        self._known: dict[str, tuple[float, Set[str]]] = {}

    def of(self, user: str) -> Membership:
        """The user's groups as last read: none, if they have never been read."""
        known = self._known.get(folded(user))
        return known[1].__contains__ if known else NO_GROUP

    def forget(self, user: str) -> None:
        self._known.pop(folded(user), None)

    async def read(self, user: str, *, fresh: bool) -> None:
        """Read the user's groups, unless they are cached and `fresh` is false. Raises `GroupsUnreadable`."""
        person = folded(user)
        started, known = self._clock.monotonic(), self._known.get(person)
        if not self._directory or (known and not fresh and started - known[0] < CACHED_FOR):
            return
        groups = await self._directory.groups(user)
        # A slow read must not undo a later one.
        if person not in self._known or self._known[person][0] <= started:
            self._known[person] = (started, groups)
