"""Works out the rooms' health. It runs every second, so it does almost nothing for a healthy matched room."""

from collections.abc import Mapping, Sequence

from talkbridge.access.rooms import Rooms
from talkbridge.common.clock import Clock
from talkbridge.store.health import Health, RoomHealth
from talkbridge.talk.client.session import Session
from talkbridge.talk.watching.watcher import Watcher

_FEDERATED = "it is a federated room, whose host could forge a `go`: use a room on this server"


class HealthReporter:
    """Builds the Talk side of the health report. `faults` are other parts' current errors, by token."""

    def __init__(
        self,
        rooms: Rooms,
        clock: Clock,
        session: Session,
        watcher: Watcher,
        faults: Sequence[Mapping[str, str | None]],
    ) -> None:
        self._clock = clock
        self._rooms = rooms
        self._session = session
        self._watcher = watcher
        self._faults = faults

    def health(self) -> Health:
        heard_at = self._watcher.heard_at
        rooms = {name: self._of_room(token, heard_at) for token, name in self._rooms.listed.items()}
        return Health(
            at=self._clock.now(),
            error=self._session.error,
            rooms=rooms | self._of_matches(heard_at),
            polls=self._watcher.polls.held,
            wakeups=self._watcher.wakeups.arriving,
        )

    def _of_matches(self, heard_at: float | None) -> dict[str, RoomHealth]:
        """An entry for each `match`, and one more for each of its rooms that cannot be read or answered."""
        if not self._rooms.rules:
            return {}
        readers = self._watcher.readers.all
        # The moment between a first direct message and its reading must not fail a health check.
        doubtful = {
            each.token
            for each in readers
            if each.status.error or not (each.status.read_at or each.status.is_newcomer)
        }
        doubtful.update(*self._faults)
        troubled: dict[str, RoomHealth] = {}
        counts = self._rooms.counts
        for token in doubtful & self._rooms.tokens - self._rooms.listed.keys():
            health = self._of_room(token, heard_at)
            if not health.healthy and not self._watcher.may_be_lost(token):
                troubled[self._rooms.label(token)] = health
                counts[self._rooms.name(token) or ""] -= 1
        error = self._watcher.room_list.error if heard_at is None else None
        names = self._rooms.rules.values()
        return {f"{name}/*": self._entry(heard_at, error, counts[name]) for name in names} | troubled

    def _of_room(self, token: str, heard_at: float | None) -> RoomHealth:
        if token in self._watcher.readers.federated:
            return self._entry(None, _FEDERATED)
        if not (reader := self._watcher.readers.get(token)):
            return self._entry(None, self._watcher.room_list.error)
        read_at = reader.status.read_at
        if read_at is not None and heard_at is not None and not reader.is_behind:
            read_at = max(read_at, heard_at)
        faults = (fault for faults in self._faults if (fault := faults.get(token)))
        return self._entry(read_at, reader.status.error or next(faults, None))

    def _entry(self, read_at: float | None, error: str | None, count: int = 1) -> RoomHealth:
        """The entry for `count` rooms that were last known to be up to date at `read_at` (monotonic)."""
        if read_at is None:
            return RoomHealth(read_at=None, error=error, healthy=False, count=count)
        silence = self._clock.monotonic() - read_at
        if not error and self._watcher.is_too_long(silence):
            error = self._watcher.room_list.error or self._session.error or "no read has succeeded lately"
        healthy = not (error or self._session.error)
        return RoomHealth(read_at=self._clock.now() - silence, error=error, healthy=healthy, count=count)
