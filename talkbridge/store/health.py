"""The health report: whether the bridge is reading and answering its rooms, and its agents are up."""

from pydantic import BaseModel

from talkbridge.store import Store

SILENT_AFTER = 75  # a poll takes up to 30 s, and Nextcloud's throttle can add 25
SAVED_EVERY = 10


class RoomHealth(BaseModel):
    """The health of one room, or of all the healthy rooms of one `match`."""

    read_at: float | None
    """The last time at which the bridge knew that it had missed no message."""
    error: str | None
    healthy: bool
    count: int = 1
    """How many rooms this entry stands for: more than one in an entry such as `direct/*`."""


class Health(BaseModel):
    """The whole bridge's health at the time `at`."""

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
    """The reason for each agent that is not fully confined. This does not make the bridge unhealthy."""
    polls: int = 0
    """Long polls that the server may be holding."""
    wakeups: bool = False
    """Whether calls from Talk's webhook bot are arriving."""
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
        """One line, for systemd and `status`."""
        refused = "; the last reload was refused, so the old config is in force"
        return self._condition + (refused if self.refused_reload else "")

    @property
    def _condition(self) -> str:
        if self.error:
            return self.error
        rooms = f"{self.healthy_room_count} of {self.room_count} rooms healthy" if self.rooms else "serving"
        return f"{rooms}; trouble with {', '.join(self.agents)}" if self.agents else rooms

    def save(self, store: Store) -> None:
        """Store the report, for the commands that read it from another process."""
        store.set_fact("health", self.model_dump())

    @classmethod
    def note_start(cls, store: Store) -> None:
        """Replace the last run's report with "starting".

        Its time is kept, to tell when its long polls end.
        """
        if earlier := cls.load(store):
            cls(at=earlier.at, error="the bridge is starting").save(store)

    @classmethod
    def load(cls, store: Store) -> "Health | None":
        saved = store.fact("health")
        return cls.model_validate(saved) if saved else None
