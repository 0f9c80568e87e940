"""The server's whole state, and the changes to it that several calls share. Hold the monitor's lock."""

import itertools
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from talkbridge.testing.dav import MemoryDav
from talkbridge.testing.mentions import find_mentions
from tests.support.simulator.accounts import Accounts
from tests.support.simulator.background import Monitor
from tests.support.simulator.files import Home
from tests.support.simulator.notifications import Inbox, Notification, Reason
from tests.support.simulator.rooms import Actor, Level, Member, Role, Room, RoomType, Row, Thread

ADMIN = "admin"
_TOKEN_ALPHABET = "abcdefghijkmnopqrstuvwxyz23456789"
# These leave the room's last activity alone, so the room list does not reveal them.
_QUIET_EVENTS = {"message_edited", "message_deleted", "reaction", "reaction_revoked", "thread_created"}


@dataclass(frozen=True)
class Bot:
    id: int
    name: str
    url: str
    secret: str
    hears_reactions: bool


@dataclass(slots=True)
class Settings:
    """How the server is set up. A test may change it at any time."""

    notifications: bool = True  # whether that app is on
    sharing: bool = True
    most_shares: int = 20  # calls by one account in `share_period`, refused ones too
    share_period: int = 600
    date_error: float = 0  # seconds by which its date is ahead of the given clock's
    poll_cache: bool = False  # Talk's 30 s memory of an empty read, as on any server with a memory cache


class Talk:
    def __init__(self, url: str, now: Callable[[], float], version: int) -> None:
        self.url = url
        self.overwritten_url = ""
        self.version = version
        self.settings = Settings()
        self.monitor = Monitor()
        self.accounts = Accounts(now)
        self.dav = MemoryDav(lambda: (user.cloud for user in self.accounts.everyone()), now)
        self.rooms: dict[str, Room] = {}
        self.rooms_of: defaultdict[Actor, dict[str, Room]] = defaultdict(dict)
        self.direct_chats: dict[frozenset[Actor], Room] = {}
        self.inboxes: defaultdict[Actor, Inbox] = defaultdict(Inbox)
        self.welcomed: set[Actor] = set()  # who already has the automatic rooms
        self.bots: dict[int, Bot] = {}
        self.share_times: defaultdict[Actor, list[int]] = defaultdict(list)
        self.unannounced: list[tuple[Room, Row]] = []  # new rows that the room's bots have yet to hear of
        self.requests: Counter[tuple[str, str]] = Counter()
        self.server_seconds: defaultdict[tuple[str, str], float] = defaultdict(float)
        self.waiting_polls: Counter[str] = Counter()
        self.peak_waiting_polls: Counter[str] = Counter()
        self._clock = now
        self._ids: defaultdict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))

    def now(self) -> int:
        return int(self._clock() + self.settings.date_error)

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

    def open_direct_chat(self, owner: Actor, other: Actor) -> Room:
        """Find or make the room of these two. Since Talk 22 the other side joins with the first message."""
        pair = frozenset((owner, other))
        if pair not in self.direct_chats:
            self.direct_chats[pair] = self.create_room("", RoomType.ONE_TO_ONE, owner)
        room = self.direct_chats[pair]
        room.pair = (owner, other)
        self._seat_owners(room, [owner] if self.version >= 22 else room.pair)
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
            row = self.add_event(room, by, "user_added", subject=user)
            self._notify(user, "invitation", room, row)

    def remove(self, room: Room, by: Actor, actor: Actor) -> None:
        del room.members[actor], self.rooms_of[actor][room.token]
        if actor.type == "users" and not room.pair:
            self.add_event(room, by, "user_removed", subject=actor)

    def homes(self, room: Room) -> list[Home]:
        return [self.accounts.get(actor.id).home for actor in room.members if actor.type == "users"]

    def touch(self, member: Member) -> None:
        """Since Talk 22 a change to the member alone also puts the room on their list of changed rooms."""
        if self.version >= 22:
            member.last_activity = self.now()

    def start_thread(self, room: Room, root: Row, title: str) -> None:
        thread = room.threads[root.id] = Thread(title)
        thread.rows.add(root)
        self.add_event(room, root.actor, "thread_created", parent_id=root.id, silent=True)

    def add_event(self, room: Room, actor: Actor, system: str, **fields: Any) -> Row:
        return self.add_row(room, actor, type="system", system=system, **fields)

    def add_row(self, room: Room, actor: Actor, timestamp: int | None = None, **fields: Any) -> Row:
        row = Row(self.next_id("row"), self.now() if timestamp is None else timestamp, actor, **fields)
        if row.is_comment:
            self._seat_owners(room, room.pair)
        self._store(room, row)
        if row.system not in _QUIET_EVENTS and row.type != "command":
            room.last_row, room.last_activity = row, row.timestamp
        if not row.system and (author := room.members.get(actor)):
            author.last_read = row.id
        if row.is_comment:
            self._ping(room, row)
        elif row.system == "reaction":
            self._notify_of_reaction(room, row)
        if room.bots:
            self.unannounced.append((room, row))
            room.wake_watchers()
        else:
            self.reveal(room, row)
        return row

    def reveal(self, room: Room, row: Row) -> None:
        """Talk's last step, after it has called the bots. It is left out for a new reaction."""
        if row.system != "reaction":
            room.nothing_new = None
        room.wake_watchers()

    def _seat_owners(self, room: Room, actors: Iterable[Actor]) -> None:
        for actor in actors:
            if actor not in room.members:
                self.seat(room, actor, Role.OWNER)

    def _store(self, room: Room, row: Row) -> None:
        parent = room.rows.get(row.parent_id)
        row.root_id = parent.root_id if parent else row.id
        if room.expiry_seconds:
            row.expires = row.timestamp + room.expiry_seconds
        room.rows.add(row)
        if thread := room.threads.get(row.root_id):
            thread.rows.add(row)
            thread.replies += row.is_comment

    def _ping(self, room: Room, row: Row) -> None:
        """Notify, and flag those whom the row mentions. Even a silent reply flags its parent's author."""
        parent = room.rows.get(row.parent_id) if row.is_reply else None
        quoted = parent.actor if parent else None
        named, included = self._mentioned(room, row)
        for actor, member in room.members.items():
            if actor == row.actor:
                continue
            reason: Reason = "message"
            if actor == quoted or actor in named or actor in included:
                reason = "reply" if actor == quoted else "mention"
                member.last_mention = row.id
                if actor == quoted or actor in named:
                    member.last_direct_mention = row.id
            if not row.silent and room.level_of(member) <= (
                Level.ALWAYS if reason == "message" else Level.MENTIONS
            ):
                self._notify(actor, reason, room, row)

    def _mentioned(self, room: Room, row: Row) -> tuple[set[Actor], set[Actor]]:
        """Who is mentioned by name, and who as one of many."""
        named: set[Actor] = set()
        included: set[Actor] = set()
        for mention in find_mentions(row.text):
            if mention.type == "user":
                named.add(Actor("users", mention.id))
            elif mention.type == "call":
                included.update(room.members)
            elif mention.type == "group" and Actor("groups", mention.id) in room.members:
                included.update(Actor("users", user.id) for user in self.accounts.groups[mention.id])
        return named, included

    def _notify_of_reaction(self, room: Room, reaction: Row) -> None:
        target = room.rows.get(reaction.parent_id)
        author = room.members.get(target.actor) if target else None
        if author and author.actor != reaction.actor and room.level_of(author) is Level.ALWAYS:
            self._notify(author.actor, "reaction", room, reaction)

    def _notify(self, actor: Actor, reason: Reason, room: Room, row: Row) -> None:
        if self.settings.notifications and actor.type == "users":
            self.inboxes[actor].add(Notification(self.next_id("notification"), reason, room, row))
