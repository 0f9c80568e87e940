"""Posts: everything that the bridge does in a room, stored before it is sent."""

import secrets
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

from talkbridge.common.notifier import Notifier
from talkbridge.language import Text
from talkbridge.store import alert_turns
from talkbridge.store.audience import EVERYONE, Audience
from talkbridge.store.database import Database
from talkbridge.store.gathering import Gathering
from talkbridge.store.operations import (
    AboutProposal,
    Content,
    Delete,
    Edit,
    Operation,
    React,
    ReplyContent,
    Send,
    Share,
    decode,
    encode,
    kind_of,
)

# Dropped: it no longer belongs in its room. Abandoned: Talk will not take it. Replaced: another post says it.
PostEnding = Literal["sent", "dropped", "abandoned", "replaced"]

NOTICE_DELAY = 0.3  # seconds that a notice waits, so that a burst can gather and be folded
FAILURES_TO_YIELD = 3  # after this many failures a post lets the ones behind it pass

_WITHOUT_WORDS = "json_replace(operation, '$.content.text', '', '$.content.spoken', '')"


@dataclass(frozen=True, slots=True)
class DeliveryState:
    """How far a post has got on its way to Talk."""

    reference: str
    """A random key that its message carries, by which the post is recognised in the room."""
    state: Literal["waiting"] | PostEnding
    created_at: float
    ended_at: float | None
    sent_after: int | None
    """The room's cursor when it was queued: if it has reached the room, it is after that."""
    failures: int
    reason: str | None
    """Why it was dropped or abandoned, or why its room was told that it has to wait."""
    paced: int
    """Its turn, if `alert_turns` holds it back, or else 0."""
    replaces: int | None
    """The post whose place in the queue it has taken."""
    message_id: int | None
    vanishes_at: float | None
    """When the room's message expiry will remove its message."""
    rows_after: int
    """For a copy of an open proposal, how many rows have followed it."""


@dataclass(frozen=True, slots=True)
class Post(DeliveryState):
    """One operation in one room."""

    id: int
    room: str
    operation: Operation
    audience: Audience
    task: int | None
    language: str | None = None
    """For a copy of a proposal, the language that it was first worded in."""

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Post":
        columns: dict[str, Any] = dict(
            row, operation=decode(row["operation"]), audience=Audience.from_json(row["audience"])
        )
        del columns["kind"], columns["proposal"]  # these repeat the operation, for the indexes
        return cls(**columns)

    @property
    def kind(self) -> str:
        return kind_of(self.operation)

    @property
    def content(self) -> Content | None:
        return _content_of(self.operation)

    @property
    def proposal(self) -> int | None:
        """The number of the proposal that it is about, or of the first of them."""
        return _proposal_of(self.operation)

    @property
    def proposals(self) -> tuple[int, ...]:
        return self.content.numbers if isinstance(self.content, AboutProposal) else ()

    @property
    def reply_to(self) -> int | None:
        """The message that it answers, reacts to or deletes."""
        if isinstance(self.operation, React | Delete):
            return self.operation.message_id
        return None if isinstance(self.operation, Edit) else self.operation.reply_to

    @property
    def parent(self) -> int | None:
        """The post under whose message it goes, if it has no `reply_to`."""
        return self.operation.parent if isinstance(self.operation, Send | Share) else None

    def delay(self, now: float) -> float:
        """Seconds that it should still wait for other notices to join it."""
        age = now - self.created_at
        return NOTICE_DELAY - age if self.kind == "notice" and 0 <= age < NOTICE_DELAY else 0


@dataclass(frozen=True, slots=True)
class LostPosts:
    """The posts of one room and kind that were given up for one reason."""

    room: str
    kind: str
    state: PostEnding
    reason: str | None
    posts: int
    latest_at: float


class PostTable:
    """The queue of each room's posts, and the record of those that have ended."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self.gathering = Gathering(database.now)
        self.added = Notifier()
        self.lost = Notifier()
        """Notified when a post is dropped or abandoned."""

    def changed_in(self, room: str) -> Notifier:
        return self._db.notifiers["post", room]

    def add(
        self,
        room: str,
        operation: Operation,
        *,
        audience: Audience = EVERYONE,
        task: int | None = None,
        key: str = "",
    ) -> Post:
        """Queue a post. It is shown only if nobody outside its audience can read the room.

        `key` is for a post that must be recognised in its room even by a store that never had it.
        """
        proposal = _proposal_of(operation)
        adds_no_message = isinstance(operation, Edit)
        return self._insert(
            room,
            operation,
            reference=key or _new_reference(),
            audience=audience.to_json(),
            task=task,
            paced=0 if adds_no_message else alert_turns.turn_of(self._db, room, task=task, proposal=proposal),
            sent_after=self._db.value("SELECT cursor FROM rooms WHERE token = ?", room) or 0,
            created_at=self._db.now(),
        )

    def reply(self, room: str, text: Text, *, to: int | None) -> Post:
        """Queue a reply of the bridge's own to a message, which anyone in the room may read."""
        return self.add(room, Send(ReplyContent(text), to))

    def add_beside(self, post: Post, content: Content, *, audience: Audience) -> Post:
        """Queue a message for the same task and the same place as another post."""
        operation = Send(content, post.reply_to, post.parent)
        return self.add(post.room, operation, audience=audience, task=post.task)

    def replace(self, post: Post, operation: Operation) -> Post:
        """End a post, and queue another in its place.

        The new one takes over the reference, so that if an earlier try turns up in the room after all, it
        counts as the new one's and nothing is said twice.
        """
        kept = ("reference", "task", "paced", "sent_after", "created_at", "failures")
        with self._db.transaction():
            self._db.update("posts", "id = ?", post.id, reference=_new_reference())
            self.end(post, "replaced")
            columns = {name: getattr(post, name) for name in kept}
            return self._insert(
                post.room,
                operation,
                audience=post.audience.to_json(),
                replaces=post.replaces or post.id,
                **columns,
            )

    def set_content(self, post: Post, content: Content) -> None:
        """Give a waiting post another content of the same kind, as when it is cut to fit."""
        assert type(content) is type(post.content)
        operation = replace(post.operation, content=content)  # type: ignore[arg-type]
        self._db.update("posts", "id = ? AND state = 'waiting'", post.id, operation=encode(operation))

    def set_language(self, post: Post, language: str) -> None:
        self._db.update("posts", "id = ?", post.id, language=language)

    def extend(self, post: Post, content: Content) -> None:
        """Give a post that is still gathering a content that says more.

        It gets a new reference, so that a copy of the store from before this cannot take it for its own.
        """
        self.set_content(post, content)
        first = content.number if isinstance(content, AboutProposal) else None
        self._db.update("posts", "id = ?", post.id, reference=_new_reference(), proposal=first)

    def leave_out(self, post: Post, number: int) -> None:
        """Take a proposal out of a post that was never tried. With its last one, the post ends."""
        assert isinstance(post.content, AboutProposal)
        if rest := [each for each in post.proposals if each != number]:
            self.extend(post, replace(post.content, number=rest[0], others=rest[1:]))
        else:
            self.end(post, "replaced")

    def release(self, numbers: Collection[int]) -> None:
        """Stop holding back the gathering posts that are about one of these proposals."""
        for post in filter(None, map(self.get, self.gathering.held())):
            if not set(post.proposals).isdisjoint(numbers):
                self.gathering.release(post.id)
                self.changed_in(post.room).notify()

    def detach(self, post: Post) -> None:
        """Let a waiting post reply to nothing, because the message that it was to go under has gone."""
        sql = "UPDATE posts SET operation = json_remove(operation, '$.reply_to', '$.parent') WHERE id = ?"
        self._db.run(sql, post.id)

    def erase_words(self, post: Post) -> None:
        """Empty the text of a post that still waits. One that has ended has none."""
        self._db.run(f"UPDATE posts SET operation = {_WITHOUT_WORDS} WHERE id = ?", post.id)

    def adopt(self, room: str, content: Content, reference: str, message_id: int) -> None:
        """Record a message of ours, which the store had forgotten."""
        self.mark_sent(self.add(room, Send(content), key=reference), message_id)

    def attach(self, post: Post, name: str, content: bytes) -> None:
        self._db.insert("post_files", post=post.id, name=name, content=content)

    def file_of(self, post: Post) -> tuple[str, bytes]:
        name, content = self._db.rows("SELECT name, content FROM post_files WHERE post = ?", post.id)[0]
        return name, content

    def is_waiting(self, post: Post) -> bool:
        """Whether the post is still queued in its room."""
        sql = "SELECT 1 FROM posts WHERE id = ? AND state = 'waiting' AND +room = ?"
        return bool(self._db.row(sql, post.id, post.room))

    def replies_to(self, post: Post) -> int | None:
        """The message that it goes under: `reply_to`, or else its parent's."""
        parent = self.get(post.parent) if post.parent else None
        return post.reply_to or (parent.message_id if parent else None)

    def get(self, post_id: int) -> Post | None:
        return next(iter(self.select("id = ?", post_id)), None)

    def of_task(self, task_id: int) -> list[Post]:
        return self.select("task = ? ORDER BY id", task_id)

    def waiting_in(self, room: str) -> list[Post]:
        return self.select("state = 'waiting' AND room = ? ORDER BY id", room)

    def passed_by(self, post: Post) -> Post | None:
        """A proposal or referral, or else a file, of the post's task that still waits in its room."""
        where = """state = 'waiting' AND room = ?1 AND (+kind IN ('file', 'referral') AND +task = ?2
                   OR +kind = 'proposal'
                   AND +proposal IN (SELECT proposal FROM task_proposals WHERE task = ?2))
                   ORDER BY +kind = 'file' LIMIT 1"""
        return next(iter(self.select(where, post.room, post.task)), None)

    def by_reference(self, reference: str) -> Post | None:
        return next(iter(self.select("reference = ?", reference)), None)

    def behind(self, room: str, message_id: int) -> list[Post]:
        """The posts that were sent as this message."""
        return self.select("message_id = ? AND +room = ?", message_id, room)

    def rooms_waiting(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT room FROM posts WHERE state = 'waiting'")]

    def any_waiting_in(self, room: str) -> bool:
        """Whether the room has a waiting post, apart from those that keep failing or are held back."""
        sql = "SELECT id FROM posts WHERE state = 'waiting' AND room = ? AND failures < ? LIMIT ?"
        held = self.gathering.held()
        return any(row[0] not in held for row in self._db.rows(sql, room, FAILURES_TO_YIELD, len(held) + 1))

    def rooms_sending(self) -> list[str]:
        """The rooms with a post that can go out now: it neither keeps failing nor waits for its turn."""
        sql = "SELECT DISTINCT room FROM posts WHERE state = 'waiting' AND failures < ?"
        rooms = [row[0] for row in self._db.rows(sql, FAILURES_TO_YIELD)]
        return [room for room in rooms if (post := self.next_in(room)) and not self.delay_of(post)]

    def delay_of(self, post: Post) -> float:
        """Seconds that a post must wait: for more to join it or, if it is about an alert, for its turn."""
        turn = alert_turns.delay_in(self._db, post.room) if post.paced else 0
        return max(turn, self.gathering.delay(post.id))

    def next_in(self, room: str) -> Post | None:
        """The post to send next: the oldest, but after others if it has to wait or keeps failing.

        An edit never passes the post that it edits.
        """
        held = sorted(self.gathering.held(), key=self.gathering.delay)
        places = "".join(f"WHEN {post} THEN {place} " for place, post in enumerate(held, 1))
        is_held = f"CASE id {places}ELSE 0 END" if held else "NULL"
        where = f"""state = 'waiting' AND room = ? AND NOT (kind IN ('edit', 'status', 'outcome') AND EXISTS (
                        SELECT 1 FROM posts AS edited
                        WHERE edited.id = json_extract(posts.operation, '$.post') AND state = 'waiting'))
                    ORDER BY {is_held}, paced AND ?, max(failures - {FAILURES_TO_YIELD - 1}, 0),
                             kind = 'notice' AND ? - created_at BETWEEN 0 AND {NOTICE_DELAY},
                             paced, coalesce(replaces, id) LIMIT 1"""
        is_full = alert_turns.delay_in(self._db, room) > 0
        return next(iter(self.select(where, room, is_full, self._db.now())), None)

    def restore_order(self, room: str) -> None:
        """Once a room takes posts again, those that waited go out oldest first."""
        self._db.update(
            "posts",
            "state = 'waiting' AND room = ? AND failures > ?",
            room,
            FAILURES_TO_YIELD,
            failures=FAILURES_TO_YIELD,
        )

    def defer(self, post: Post, reason: str, *, behind: Post) -> None:
        """Let the posts that have not failed pass it. It stays in order with `behind`, which has failed."""
        failures = max(behind.failures + 1, FAILURES_TO_YIELD)
        self._db.update("posts", "id = ?", post.id, failures=failures, reason=reason)

    def count_failure(self, post: Post) -> None:
        self._db.run("UPDATE posts SET failures = max(failures, ?) WHERE id = ?", post.failures + 1, post.id)

    def mark_sent(self, post: Post, message_id: int | None = None, vanishes_at: float | None = None) -> None:
        with self._db.transaction():
            self._db.update("posts", "id = ?", post.id, message_id=message_id, vanishes_at=vanishes_at)
            self.end(post, "sent")

    def end(self, post: Post, state: PostEnding, reason: str | None = None) -> None:
        """Take the post out of the queue. Its words and its file are no longer needed, so they go."""
        sql = f"""UPDATE posts SET state = ?, reason = coalesce(?, reason), ended_at = ?,
                  operation = {_WITHOUT_WORDS} WHERE id = ?"""
        with self._db.transaction():
            self._db.run(sql, state, reason, self._db.now(), post.id)
            if isinstance(post.operation, Share):
                self._db.run("DELETE FROM post_files WHERE post = ?", post.id)
        self.gathering.close(post.id)
        self.changed_in(post.room).notify()
        if state in ("dropped", "abandoned"):
            self.lost.notify()

    def drop_replies_after(self, room: str, message_id: int) -> None:
        """Drop the posts that answer a later message, whose id a restored Nextcloud will use again."""
        for post in self.waiting_in(room):
            if (post.reply_to or 0) > message_id and post.kind != "result":
                self.end(post, "dropped", "Nextcloud was restored from a backup")

    def forget_ids_after(self, room: str, message_id: int) -> None:
        """Untie sent answers and relays from later messages, whose ids a restored Nextcloud will reuse."""
        where = "room = ? AND (task IS NOT NULL OR kind = 'relay') AND message_id > ?"
        self._db.update("posts", where, room, message_id, message_id=None)

    def counts(self) -> dict[str, int]:
        """How many posts are waiting, and how many were dropped or abandoned."""
        sql = "SELECT state, count(*) FROM posts WHERE state IN ('dropped', 'abandoned') GROUP BY state"
        waiting = self._db.value("SELECT count(*) FROM posts WHERE state = 'waiting'")
        return {"waiting": waiting, "dropped": 0, "abandoned": 0} | {
            row[0]: row[1] for row in self._db.rows(sql)
        }

    def losses(self) -> list[LostPosts]:
        """The dropped and abandoned posts, counted by room, kind and reason. The latest come first."""
        sql = """SELECT room, kind, state, reason, count(*) AS posts, max(ended_at) AS latest_at FROM posts
                 WHERE state IN ('dropped', 'abandoned') GROUP BY 1, 2, 3, 4 ORDER BY latest_at DESC"""
        return [LostPosts(**row) for row in self._db.rows(sql)]

    def select(self, where: str, *parameters: object) -> list[Post]:
        """The posts that match this SQL condition. It is only for the store's own tables."""
        rows = self._db.rows(f"SELECT * FROM posts WHERE {where}", *parameters)
        return [Post.from_row(row) for row in rows]

    def _insert(self, room: str, operation: Operation, **columns: object) -> Post:
        indexed = {"kind": kind_of(operation), "proposal": _proposal_of(operation)}
        row = self._db.insert("posts", room=room, operation=encode(operation), **indexed, **columns)
        self.gathering.close(row["id"])  # a post whose transaction was undone may have had this id
        self.added.notify()
        self.changed_in(room).notify()
        return Post.from_row(row)


def _new_reference() -> str:
    return secrets.token_hex(16)


def _content_of(operation: Operation) -> Content | None:
    return None if isinstance(operation, React | Delete) else operation.content


def _proposal_of(operation: Operation) -> int | None:
    content = _content_of(operation)
    return content.number if isinstance(content, AboutProposal) else None
