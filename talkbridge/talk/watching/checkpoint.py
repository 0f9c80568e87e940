"""A saved position in the room list, so that a restart with many rooms asks only for what has changed."""

import hashlib
import json

from pydantic import BaseModel, ValidationError

from talkbridge.access.rooms import Rooms
from talkbridge.store import Store

MANY_ROOMS = 100  # with fewer, the full list is about as quick, and it shows more

_FACT = "room list"


class ListCheckpoint(BaseModel):
    """How far the room list had been followed, and what a list of changes alone would not show."""

    config: str
    """The `fingerprint` of the config. The checkpoint is not used with any other."""
    since: int
    """A time by the server's clock. Every earlier message has been read, except in the rooms `behind`."""
    behind: set[str]
    federated: set[str]
    direct: set[str]
    """The listed rooms that are direct chats. The store knows the kind of a matched room."""

    def save(self, store: Store) -> None:
        store.set_fact(_FACT, self.model_dump(mode="json"))

    @classmethod
    def load(cls, store: Store, rooms: Rooms) -> "ListCheckpoint | None":
        """The saved checkpoint, or None if there is none, the config has changed, or there are few rooms."""
        try:
            saved = cls.model_validate(store.fact(_FACT))
        except ValidationError:  # it is only a shortcut
            return None
        return saved if saved.config == fingerprint(rooms) and len(rooms.tokens) >= MANY_ROOMS else None


def fingerprint(rooms: Rooms) -> str:
    """A digest that changes when the config gains or loses a room or a `match`."""
    return hashlib.sha256(json.dumps([sorted(rooms.listed), sorted(rooms.rules)]).encode()).hexdigest()
