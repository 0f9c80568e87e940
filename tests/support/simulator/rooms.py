"""A room, its members and its rows."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from tests.support.simulator.files import File

MAY_POST = 128
MEMBER_PERMISSIONS = 246
MODERATOR_PERMISSIONS = 254


class RoomType(IntEnum):
    ONE_TO_ONE = 1
    GROUP = 2
    PUBLIC = 3
    CHANGELOG = 4
    FORMER_ONE_TO_ONE = 5
    NOTE_TO_SELF = 6


class Role(IntEnum):
    OWNER = 1
    MODERATOR = 2
    USER = 3
    GUEST = 4


class Level(IntEnum):
    """What a member is notified of."""

    DEFAULT = 0
    ALWAYS = 1
    MENTIONS = 2
    NEVER = 3


class Actor(NamedTuple):
    type: str
    id: str


class Edit(NamedTuple):
    actor: Actor
    timestamp: int


@dataclass(slots=True, eq=False)
class Row:
    """Anything stored in a chat: a comment, but also a join, an edit or a reaction."""

    id: int
    timestamp: int
    actor: Actor
    text: str = ""
    type: str = "comment"
    system: str = ""
    subject: Actor | None = None  # whom a system row is about
    parent_id: int = 0
    root_id: int = 0  # the first row of its chain of replies, which may be itself
    is_reply: bool = False  # a plain post in a thread has a parent too
    reference: str = ""
    silent: bool = False
    expires: int = 0
    edit: Edit | None = None
    deleted_by: Actor | None = None
    file: File | None = None
    reactions: "dict[tuple[str, Actor], Row] | None" = None  # by emoji and who reacted
    overrides: dict[str, Any] | None = None

    @property
    def is_comment(self) -> bool:
        return self.type in ("comment", "voice-message")


@dataclass(slots=True, eq=False)
class Member:
    actor: Actor
    attendee_id: int
    role: Role
    last_read: int = 0
    last_mention: int = 0
    last_direct_mention: int = 0
    custom_permissions: int = 0
    level: Level = Level.DEFAULT
    last_activity: int = 0  # when their read marker or their settings last changed

    @property
    def is_moderator(self) -> bool:
        return self.role in (Role.OWNER, Role.MODERATOR)

    @property
    def permissions(self) -> int:
        return MODERATOR_PERMISSIONS if self.is_moderator else self.custom_permissions or MEMBER_PERMISSIONS


def _position(row: Row) -> tuple[int, int]:
    return row.timestamp, row.id


class Timeline:
    """A room's rows in Talk's order, which is by timestamp and only then by id."""

    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._by_id: dict[int, Row] = {}
        self._comment_ids: list[int] = []
        self._ids_ascend = True

    def get(self, row_id: int) -> Row | None:
        return self._by_id.get(row_id)

    def add(self, row: Row) -> None:
        if self._rows and row.timestamp < self._rows[-1].timestamp:
            self._ids_ascend = False
            insort(self._rows, row, key=_position)
        else:
            self._rows.append(row)
        self._by_id[row.id] = row
        if row.is_comment:
            self._comment_ids.append(row.id)

    def uncount(self, comment: Row) -> None:
        del self._comment_ids[bisect_left(self._comment_ids, comment.id)]

    def comments_after(self, row_id: int) -> int:
        return len(self._comment_ids) - bisect_right(self._comment_ids, row_id)

    def after(self, cursor: int, limit: int, inclusive: bool = False) -> list[Row]:
        """Oldest first. A limit of 0 is no limit."""
        if self._is_stray(cursor):
            return [row for row in self._rows if row.id > cursor][: limit or None]
        start = self._index(cursor, bisect_left if inclusive else bisect_right) if cursor else 0
        return self._rows[start : start + limit if limit else None]

    def before(self, cursor: int, limit: int, inclusive: bool = False) -> list[Row]:
        """Newest first. A cursor of 0 is the end of the room."""
        if self._is_stray(cursor):
            return [row for row in reversed(self._rows) if row.id < cursor][: limit or None]
        end = self._index(cursor, bisect_right if inclusive else bisect_left) if cursor else len(self._rows)
        return self._rows[max(end - limit, 0) if limit else 0 : end][::-1]

    def _is_stray(self, cursor: int) -> bool:
        """A cursor that names no row is compared as a number, which cannot be bisected if ids are mixed."""
        return cursor > 0 and not self._ids_ascend and cursor not in self._by_id

    def _index(self, cursor: int, bisect: Callable[..., int]) -> int:
        if row := self._by_id.get(cursor):
            return bisect(self._rows, _position(row), key=_position)
        return bisect(self._rows, cursor, key=lambda row: row.id)


@dataclass(eq=False)
class Thread:
    title: str
    replies: int = 0
    rows: Timeline = field(default_factory=Timeline)


class NothingNew(NamedTuple):
    """Talk's note that a read from this cursor was empty, which it trusts without looking again."""

    cursor: int
    until: int


@dataclass(eq=False)
class Room:
    id: int
    token: str
    name: str
    type: RoomType
    last_activity: int
    last_row: Row | None = None
    read_only: bool = False
    lobby: bool = False
    hides_members: bool = False  # from all but its moderators
    listable: int = 0
    in_call: bool = False
    object_type: str = ""  # what a room that Talk made by itself is for
    remote_server: str = ""
    pair: tuple[Actor, ...] = ()  # the two sides of a direct chat, members or not
    expiry_seconds: int = 0
    nothing_new: NothingNew | None = None
    threads: dict[int, Thread] = field(default_factory=dict)  # by the id of the root
    shared: set[File] = field(default_factory=set)
    rows: Timeline = field(default_factory=Timeline)
    members: dict[Actor, Member] = field(default_factory=dict)
    guest_names: dict[str, str] = field(default_factory=dict)
    bots: set[int] = field(default_factory=set)
    watchers: set[Callable[[], object]] = field(default_factory=set)  # each is called on a new row

    def wake_watchers(self) -> None:
        for wake in self.watchers:
            wake()

    def level_of(self, member: Member) -> Level:
        return member.level or (Level.ALWAYS if self.type is RoomType.ONE_TO_ONE else Level.MENTIONS)

    @property
    def last_common_read(self) -> int:
        return min((m.last_read for m in self.members.values() if m.actor.type == "users"), default=0)
