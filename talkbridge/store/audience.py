"""An audience: who may read what a piece of work has drawn on, and its comparison with who is in a room.

`core/privacy.py` says which audience each part of a piece of work has.
"""

import json
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

# From the widest to the narrowest.
_KINDS = ("room", "readers", "any_one_user", "user", "nobody")


class ListedFolder(NamedTuple):
    """An entry of an agent's `documents:`. Its readers are whom the config in force names."""

    agent: str
    path: str


@dataclass(frozen=True, slots=True)
class Audience:
    """Who may read something. It can be narrowed, and there is no way to widen it."""

    kind: Literal["room", "readers", "any_one_user", "user", "nobody"]
    user: str | None = None
    """The asker's id. If the kind is "user" they are the only reader."""
    folders: frozenset[ListedFolder] = frozenset()
    """Only those who may read each of these are in it. If the kind is "readers", all of those are."""

    @classmethod
    def only(cls, user: str | None) -> "Audience":
        """The audience of private work that this user asked for, or that nobody did."""
        return cls("user", user) if user else ANY_ONE_USER

    @classmethod
    def readers_of(cls, folders: Set[ListedFolder], asker: str | None = None) -> "Audience":
        """The audience of work that has drawn on these folders."""
        return cls("readers", asker, frozenset(folders))

    @property
    def is_private(self) -> bool:
        return self.kind != "room"

    @property
    def is_shared(self) -> bool:
        """Whether several people can be in it."""
        return self.kind in ("room", "readers")

    @property
    def is_any_one_user(self) -> bool:
        return self.kind == "any_one_user"

    @property
    def recipient(self) -> str | None:
        """Who gets it if its room may not, if anyone does. `may_read` still has the last word."""
        return self.user

    def narrowed(self, other: "Audience") -> "Audience":
        """Those who are in both audiences."""
        if self == other:
            return self
        narrower = max(self, other, key=lambda audience: _KINDS.index(audience.kind))
        if self.kind == other.kind and self.user != other.user:
            narrower = Audience("readers") if self.kind == "readers" else NOBODY
        folders = self.folders | other.folders
        return replace(narrower, folders=folders) if folders and narrower != NOBODY else narrower

    def to_json(self) -> str:
        folders = {"folders": sorted(self.folders)} if self.folders else {}
        return json.dumps({"kind": self.kind, "user": self.user, **folders})

    @staticmethod
    @lru_cache(maxsize=1024)  # every task and post that is read has one, and few of them differ
    def from_json(text: str) -> "Audience":
        stored = json.loads(text)
        folders = frozenset(ListedFolder(*each) for each in stored.pop("folders", ()))
        return Audience(**stored, folders=folders)


EVERYONE = Audience("room")
"""Whoever is in the room where it is said."""
ANY_ONE_USER = Audience("any_one_user")
"""One user whom the config lists, alone in the room. It is for private work that has no asker."""
NOBODY = Audience("nobody")


@dataclass(frozen=True, slots=True)
class Occupants:
    """Who can read a room, apart from the bridge."""

    members: Set[str] | None
    """None if Talk does not show them."""
    is_open: bool = False
    """Whether others can join by themselves, and then read what was said before."""
    listed: Set[str] = frozenset()
    """The members whom the config lists for this room. Only `ANY_ONE_USER` needs them."""
    folders: Set[ListedFolder] = frozenset()
    """The folders that every member may read, of those that were asked about."""


def may_read(audience: Audience, room: Occupants) -> bool:
    """Whether everyone who can read the room, now or by joining later, is in the audience. False in doubt."""
    if not audience.is_private:
        return True
    if room.members is None or room.is_open or not audience.folders.issubset(room.folders):
        return False
    if audience.is_shared:
        return True
    if len(room.members) != 1:
        return False
    [member] = room.members
    return member in room.listed if audience.is_any_one_user else member == audience.user
