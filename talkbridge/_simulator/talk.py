"""The server's whole state, and the changes to it that several calls share. Hold the monitor's lock."""

import itertools
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from talkbridge._simulator.accounts import Accounts
from talkbridge._simulator.background import Monitor
from talkbridge._simulator.mentions import find_mentions
from talkbridge._simulator.rooms import Actor, Member, Role, Room, RoomType, Row

ADMIN = "admin"
_TOKEN_ALPHABET = "abcdefghijkmnopqrstuvwxyz23456789"
# These leave the room's last activity alone, so the room list does not reveal them.
_QUIET_EVENTS = {"message_edited", "message_deleted", "reaction", "reaction_revoked"}


@dataclass(frozen=True)
class Bot:
    id: int
    name: str
    url: str
    secret: str


class Talk:
    def __init__(self, url: str, now: Callable[[], float]) -> None:
        self.url = url
        self.monitor = Monitor()
        self.accounts = Accounts(now)
        self.rooms: dict[str, Room] = {}
        self.rooms_of: defaultdict[Actor, dict[str, Room]] = defaultdict(dict)
        self.welcomed: set[Actor] = set()  # who already has the two automatic rooms
        self.bots: dict[int, Bot] = {}
        self.unannounced: list[tuple[Room, Row]] = []  # new rows that the room's bots have yet to hear of
        self.requests: Counter[tuple[str, str]] = Counter()
        self.waiting_polls: Counter[str] = Counter()
        self.peak_waiting_polls: Counter[str] = Counter()
        self._clock = now
        self._ids: defaultdict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    def now(self) -> int:
        return int(self._clock())

    def next_id(self, kind: str) -> int:
        return next(self._ids[kind])

    def create_room(
        self, name: str, type: RoomType, owner: Actor, token: str = "", creator: Actor | None = None
    ) -> Room:
        token = token or "".join(secrets.choice(_TOKEN_ALPHABET) for _ in range(8))
        if token in self.rooms:
            raise ValueError(f"the simulator already has a room {token!r}")
        room = self.rooms[token] = Room(self.next_id("room"), token, name, type, self.now())
        self.add_event(room, creator or owner, "conversation_created")
        self.seat(room, owner, Role.OWNER)
        return room

    def delete_room(self, room: Room) -> None:
        for actor in room.members:
            del self.rooms_of[actor][room.token]
        del self.rooms[room.token]

    def seat(self, room: Room, actor: Actor, role: Role = Role.USER) -> Member:
        """Make someone a member, without a row that says so."""
        member = Member(actor, self.next_id("attendee"), role, room.last_row.id if room.last_row else 0)
        room.members[actor] = member
        self.rooms_of[actor][room.token] = room
        return member

    def invite(self, room: Room, by: Actor, user: Actor) -> None:
        if user not in room.members:
            self.seat(room, user)
            self.add_event(room, by, "user_added", subject=user)

    def remove(self, room: Room, by: Actor, actor: Actor) -> None:
        del room.members[actor], self.rooms_of[actor][room.token]
        if actor.type == "users":
            self.add_event(room, by, "user_removed", subject=actor)

    def add_event(self, room: Room, actor: Actor, system: str, **fields: Any) -> Row:
        return self.add_row(room, actor, type="system", system=system, **fields)

    def add_row(self, room: Room, actor: Actor, timestamp: int | None = None, **fields: Any) -> Row:
        row = Row(self.next_id("row"), self.now() if timestamp is None else timestamp, actor, **fields)
        if room.expiry_seconds:
            row.expires = row.timestamp + room.expiry_seconds
        room.rows.add(row)
        if row.system not in _QUIET_EVENTS and row.type != "command":
            room.last_row, room.last_activity = row, row.timestamp
        if row.is_comment:
            self._ping(room, row)
        if not row.system and (author := room.members.get(actor)):
            author.last_read = row.id
        if room.bots:
            self.unannounced.append((room, row))
        for wake in room.watchers:
            wake()
        return row

    def _ping(self, room: Room, row: Row) -> None:
        """Flag the members whom the row mentions. Even a silent reply mentions its parent's author."""
        parent = room.rows.get(row.parent_id)
        named = {parent.actor} if parent else set()
        included: set[Actor] = set()
        for mention in find_mentions(row.text):
            if mention.type == "user":
                named.add(Actor("users", mention.id))
            elif mention.type == "call":
                included.update(room.members)
            elif mention.type == "group" and Actor("groups", mention.id) in room.members:
                included.update(Actor("users", user.id) for user in self.accounts.groups[mention.id])
        for actor in (named | included) - {row.actor}:
            if member := room.members.get(actor):
                member.last_mention = row.id
                if actor in named:
                    member.last_direct_mention = row.id
