"""How far the room list had been followed. With many rooms, a restart asks only for what changed since."""

import hashlib
import json

from pydantic import BaseModel, ValidationError

from talkbridge.access.rooms import Rooms
from talkbridge.store import Store

MANY_ROOMS = 100  # with fewer, the full list is about as quick, and it shows more

_FACT = "room list"


class Bookmark(BaseModel):
    config: str
    """It holds only for the rooms and rules that it was made with."""
    since: int
    """By the server's clock. Every message before it has been read, except in the rooms `behind`."""
    behind: set[str]
    federated: set[str]
    direct: set[str]
    """Of the listed rooms. The store knows the kind of a matched one."""

    def save(self, store: Store) -> None:
        store.set_fact(_FACT, self.model_dump(mode="json"))

    @classmethod
    def load(cls, store: Store, rooms: Rooms) -> "Bookmark | None":
        try:
            saved = cls.model_validate(store.fact(_FACT))
        except ValidationError:  # it is only a shortcut
            return None
        return saved if saved.config == fingerprint(rooms) and len(rooms.tokens) >= MANY_ROOMS else None


def fingerprint(rooms: Rooms) -> str:
    """It changes when the config gains or loses a room or a `match`."""
    return hashlib.sha256(json.dumps([sorted(rooms.listed), sorted(rooms.rules)]).encode()).hexdigest()
