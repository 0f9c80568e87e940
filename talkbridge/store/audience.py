"""An audience: who may read what a piece of work has drawn on, and its comparison with who is in a room.

`core/privacy.py` says which audience each part of a piece of work has.
"""

import json
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

# From the widest to the narrowest.
_KINDS = ("room", "any_one_user", "user", "nobody")


@dataclass(frozen=True, slots=True)
class Audience:
    """Who may read something. It can be narrowed, and there is no way to widen it."""

    kind: Literal["room", "any_one_user", "user", "nobody"]
    user: str | None = None
    """The only reader's id, if the kind is "user"."""

    @classmethod
    def only(cls, user: str | None) -> "Audience":
        """The audience of private work that this user asked for, or that nobody did."""
        return cls("user", user) if user else ANY_ONE_USER

    @property
    def is_private(self) -> bool:
        return self.kind != "room"

    @property
    def sole_reader(self) -> str | None:
        """The one user who may read it, if there is such a user. `may_read` still has the last word."""
        return self.user

    def narrowed(self, other: "Audience") -> "Audience":
        """Those who are in both audiences."""
        if self.kind == other.kind:
            return self if self == other else NOBODY
        return max(self, other, key=lambda audience: _KINDS.index(audience.kind))

    def to_json(self) -> str:
        return json.dumps({"kind": self.kind, "user": self.user})

    @staticmethod
    @lru_cache(maxsize=1024)  # every task and post that is read has one, and few of them differ
    def from_json(text: str) -> "Audience":
        return Audience(**json.loads(text))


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


def may_read(audience: Audience, room: Occupants) -> bool:
    """Whether everyone who can read the room, now or by joining later, is in the audience. False in doubt."""
    if not audience.is_private:
        return True
    if room.members is None or room.is_open or len(room.members) != 1:
        return False
    [member] = room.members
    return member in room.listed if audience == ANY_ONE_USER else member == audience.user
