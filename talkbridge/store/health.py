"""Whether the bridge is really hearing and answering its rooms."""

from pydantic import BaseModel

from talkbridge.store import Store

SILENT_AFTER = 75  # a poll takes up to 30 s, and Nextcloud's throttle can add 25
SAVED_EVERY = 10


class RoomHealth(BaseModel):
    read_at: float | None
    """The last time that the bridge knew it had missed nothing."""
    error: str | None
    healthy: bool
    count: int = 1
    """How many rooms this stands for. The sound rooms of one `match` share an entry, as in `direct/*`."""


class Health(BaseModel):
    at: float
    error: str | None = None
    """A fault that concerns every room, such as a refused password."""
    rooms: dict[str, RoomHealth] = {}
    agents: dict[str, list[str]] = {}
    """What is wrong with each agent that has a fault."""
    workers: int = 0
    """Agents whose worker process is alive."""
    restarts: dict[str, int] = {}
    """How often each agent's worker has been replaced, other than by a reload."""
    unconfined: dict[str, str] = {}
    """Why each agent that is not confined in full is not. That is no fault."""
    polls: int = 0
    """Long polls that the server may be holding."""
    wakeups: bool = False
    refused_reload: str | None = None
    """Why the last reload was refused. It is not in the summary, which systemd shows to every user."""

    @property
    def healthy(self) -> bool:
        return not self.error and not self.agents and all(room.healthy for room in self.rooms.values())

    @property
    def room_count(self) -> int:
        return sum(room.count for room in self.rooms.values())

    @property
    def healthy_room_count(self) -> int:
        return sum(room.count for room in self.rooms.values() if room.healthy)

    @property
    def summary(self) -> str:
        refused = "; the last reload was refused, so the old config is in force"
        return self._condition + (refused if self.refused_reload else "")

    @property
    def _condition(self) -> str:
        if self.error:
            return self.error
        rooms = f"{self.healthy_room_count} of {self.room_count} rooms healthy" if self.rooms else "serving"
        return f"{rooms}; trouble with {', '.join(self.agents)}" if self.agents else rooms

    def save(self, store: Store) -> None:
        """The admin commands run in another process, and read it from the store."""
        store.set_fact("health", self.model_dump())

    @classmethod
    def note_start(cls, store: Store) -> None:
        """The last run's report must not pass for this one's. Its time stays, since its polls may linger."""
        if earlier := cls.load(store):
            cls(at=earlier.at, error="the bridge is starting").save(store)

    @classmethod
    def load(cls, store: Store) -> "Health | None":
        saved = store.fact("health")
        return cls.model_validate(saved) if saved else None
