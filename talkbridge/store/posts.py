"""Posts: everything the bridge has to say in a room, stored before it is sent."""

import secrets
from dataclasses import dataclass
from typing import Literal

from talkbridge.common.notifier import Notifier
from talkbridge.common.text import storable
from talkbridge.store import pacing
from talkbridge.store.database import Database

PostKind = Literal[
    "reply",
    "card",
    "confirmation",
    "progress",  # a task's step and plan, which edits keep up to date
    "file",
    "delay",  # says that a task's files have to wait
    "notice",
    "alert",  # what monitoring has reported
    "burst",  # several notices, already folded into one message
    "proposal",
    "referral",  # tells an asker that their proposal waits somewhere else
    "result",  # how a proposal ended, for whoever asked for it or approved it
    "outcome",  # closes a proposal where it was shown: a line for Snag, or an edit of the copy `parent`
    "edit",  # new text for the post `parent`
    "reaction",  # puts the emoji `text` on the message `reply_to`
    "unreaction",
    "retraction",  # deletes the message `reply_to`
]
# Dropped: it no longer belongs in its room. Abandoned: Talk will not take it. Replaced: another post says it.
PostEnding = Literal["sent", "dropped", "abandoned", "replaced"]

NOTICE_DELAY = 0.3  # long enough for a burst to gather, so that it can be folded
PATIENCE = 3  # after this many failures a post lets the ones behind it pass


@dataclass(frozen=True, slots=True)
class Post:
    id: int
    reference: str
    room: str
    kind: PostKind
    text: str
    ok: bool
    reply_to: int | None
    private_to: str | None
    proposal: int | None
    task: int | None
    parent: int | None
    state: Literal["waiting"] | PostEnding
    created_at: float
    sent_after: int | None
    """The room's cursor when it was queued: if it has reached the room, it is after that."""
    failures: int
    message_id: int | None
    buried: int
    vanishes_at: float | None
    ended_at: float | None
    paced: int
    """For a message that follows from an alert alone, its turn. For any other, 0."""
    reason: str | None
    """Why it was dropped or abandoned, or why its room was told that it has to wait."""

    @property
    def rows_after(self) -> int:
        return self.buried

    def delay(self, now: float) -> float:
        """How much longer it should wait for others to join it."""
        age = now - self.created_at
        return NOTICE_DELAY - age if self.kind == "notice" and 0 <= age < NOTICE_DELAY else 0


@dataclass(frozen=True, slots=True)
class Loss:
    room: str
    kind: PostKind
    state: PostEnding
    reason: str | None
    posts: int
    latest_at: float


class PostTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.added = Notifier()
        self.abandoned = Notifier()

    def changed_in(self, room: str) -> Notifier:
        return self._db.notifiers["post", room]

    def add(
        self,
        room: str,
        kind: PostKind,
        text: str = "",
        *,
        ok: bool = True,
        reply_to: int | None = None,
        private_to: str | None = None,
        proposal: int | None = None,
        task: int | None = None,
        parent: int | None = None,
    ) -> Post:
        """Queue a post. With `private_to`, it is shown only if nobody else can read the room."""
        cursor = self._db.value("SELECT cursor FROM rooms WHERE token = ?", room)
        row = self._db.insert(
            "posts",
            reference=secrets.token_hex(16),
            room=room,
            kind=kind,
            text=storable(text),
            ok=ok,
            reply_to=reply_to,
            private_to=private_to,
            proposal=proposal,
            task=task,
            parent=parent,
            paced=pacing.turn_of(self._db, room, kind, task=task, proposal=proposal, parent=parent),
            sent_after=cursor or 0,
            created_at=self._db.now(),
        )
        self.added.notify()
        self.changed_in(room).notify()
        return Post(**row)

    def add_beside(self, post: Post, kind: PostKind, text: str, *, private_to: str | None) -> Post:
        """Queue a post for the same task and the same place as another."""
        return self.add(
            post.room,
            kind,
            text,
            reply_to=post.reply_to,
            parent=post.parent,
            private_to=private_to,
            task=post.task,
        )

    def adopt(self, room: str, kind: PostKind, number: int, reference: str, message_id: int) -> None:
        """Record a message of ours about this proposal, which the store had forgotten."""
        post = self.add(room, kind, proposal=number)
        self._db.update("posts", "id = ?", post.id, reference=reference)
        self.mark_sent(post, message_id)

    def attach(self, post: Post, name: str, content: bytes) -> None:
        self._db.insert("post_files", post=post.id, name=name, content=content)

    def file_of(self, post: Post) -> tuple[str, bytes]:
        name, content = self._db.rows("SELECT name, content FROM post_files WHERE post = ?", post.id)[0]
        return name, content

    def is_waiting(self, post: Post) -> bool:
        return bool(self._db.row("SELECT 1 FROM posts WHERE id = ? AND state = 'waiting'", post.id))

    def replies_to(self, post: Post) -> int | None:
        """The message that it goes under: `reply_to`, or else its parent's."""
        parent = self.get(post.parent) if post.parent else None
        return post.reply_to or (parent.message_id if parent else None)

    def get(self, post_id: int) -> Post | None:
        return next(iter(self._select("id = ?", post_id)), None)

    def of_task(self, task_id: int) -> list[Post]:
        return self._select("task = ? ORDER BY id", task_id)

    def waiting_in(self, room: str) -> list[Post]:
        return self._select("state = 'waiting' AND room = ? ORDER BY id", room)

    def by_reference(self, reference: str) -> Post | None:
        return next(iter(self._select("reference = ?", reference)), None)

    def rooms_waiting(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT room FROM posts WHERE state = 'waiting'")]

    def any_waiting_in(self, room: str) -> bool:
        """Apart from posts that keep failing."""
        sql = "SELECT 1 FROM posts WHERE state = 'waiting' AND room = ? AND failures < ? LIMIT 1"
        return bool(self._db.row(sql, room, PATIENCE))

    def rooms_with_hope(self) -> list[str]:
        """The rooms with a waiting post that has yet to fail again and again."""
        sql = "SELECT DISTINCT room FROM posts WHERE state = 'waiting' AND failures < ?"
        rooms = [row[0] for row in self._db.rows(sql, PATIENCE)]
        return [room for room in rooms if (post := self.next_in(room)) and not self.delay_of(post)]

    def delay_of(self, post: Post) -> float:
        """How long a post about an alert must wait for its turn."""
        return pacing.delay_in(self._db, post.room) if post.paced else 0

    def next_in(self, room: str) -> Post | None:
        """The post to send next: the oldest, but after others if it is delayed, paced or keeps failing.

        An edit never passes the post that it edits.
        """
        where = f"""state = 'waiting' AND room = ? AND NOT (kind IN ('edit', 'outcome') AND EXISTS (
                        SELECT 1 FROM posts AS edited WHERE edited.id = posts.parent AND state = 'waiting'))
                    ORDER BY paced AND ?, max(failures - {PATIENCE - 1}, 0),
                             kind = 'notice' AND ? - created_at BETWEEN 0 AND {NOTICE_DELAY},
                             paced, id LIMIT 1"""
        is_full = pacing.delay_in(self._db, room) > 0
        return next(iter(self._select(where, room, is_full, self._db.now())), None)

    def restore_order(self, room: str) -> None:
        """Once a room takes posts again, those that waited go out oldest first."""
        self._db.update(
            "posts", "state = 'waiting' AND room = ? AND failures > ?", room, PATIENCE, failures=PATIENCE
        )

    def defer(self, post: Post, reason: str, *, behind: Post) -> None:
        """Let the posts that have not failed pass it. It stays in order with `behind`, which has failed."""
        failures = max(behind.failures + 1, PATIENCE)
        self._db.update("posts", "id = ?", post.id, failures=failures, reason=reason)

    def copies(self, number: int) -> list[Post]:
        """Each posting of a proposal, oldest first."""
        return self._select("proposal = ? AND kind = 'proposal' ORDER BY id", number)

    def was_never_shown(self, number: int) -> bool:
        """Whether every copy of the proposal was abandoned."""
        return {copy.state for copy in self.copies(number)} == {"abandoned"}

    def unshown_proposals(self) -> list[int]:
        """The numbers of the proposals that have not ended, and have a copy that was given up."""
        sql = """SELECT number FROM posts JOIN proposals ON number = proposal
                 WHERE posts.state IN ('dropped', 'abandoned') AND kind = 'proposal'
                 AND proposals.ended_at IS NULL"""
        return [row[0] for row in self._db.rows(sql)]

    def has_outcome(self, room: str, number: int) -> bool:
        return bool(self._select("proposal = ? AND kind = 'outcome' AND +room = ?", number, room))

    def copy_at(self, room: str, message_id: int) -> Post | None:
        """The posting of a proposal that this message is, if it is one."""
        return next(
            iter(self._select("kind = 'proposal' AND message_id = ? AND +room = ?", message_id, room)), None
        )

    def bury(self, number: int, *, before: int, rows: int) -> None:
        sql = (
            "UPDATE posts SET buried = buried + ? WHERE proposal = ? AND kind = 'proposal' AND message_id < ?"
        )
        self._db.run(sql, rows, number, before)

    def count_row(self, number: int, *, before: int) -> None:
        """Count one more row after each copy of the proposal that is older than the row `before`."""
        self.bury(number, before=before, rows=1)

    def hide_copies(self, number: int, *, before: int) -> None:
        """Count the copies that are older than the row `before` as out of sight, however few rows follow."""
        self.bury(number, before=before, rows=1_000_000)

    def rewrite(self, post: Post) -> Post:
        """Store a changed form of the post, such as its first piece alone."""
        form = {
            name: getattr(post, name) for name in ("kind", "text", "ok", "reply_to", "parent", "private_to")
        }
        self._db.update("posts", "id = ?", post.id, **form)
        return post

    def count_failure(self, post: Post) -> None:
        self._db.run("UPDATE posts SET failures = max(failures, ?) WHERE id = ?", post.failures + 1, post.id)

    def mark_sent(self, post: Post, message_id: int | None = None, vanishes_at: float | None = None) -> None:
        with self._db.transaction():
            # The text goes, because Talk has it now.
            self._db.update(
                "posts", "id = ?", post.id, text="", message_id=message_id, vanishes_at=vanishes_at
            )
            self.end(post, "sent")

    def end(self, post: Post, state: PostEnding, reason: str | None = None) -> None:
        with self._db.transaction():
            if reason:
                self._db.update("posts", "id = ?", post.id, reason=reason)
            self._db.update("posts", "id = ?", post.id, state=state, ended_at=self._db.now())
            self._db.run("DELETE FROM post_files WHERE post = ?", post.id)
        self.changed_in(post.room).notify()
        if state == "abandoned":
            self.abandoned.notify()

    def drop_replies_after(self, room: str, message_id: int) -> None:
        for post in self.waiting_in(room):
            if (post.reply_to or 0) > message_id and post.kind != "result":
                self.end(post, "dropped", "Nextcloud was restored from a backup")

    def counts(self) -> dict[str, int]:
        """How many posts are waiting, and how many were dropped or abandoned."""
        sql = "SELECT state, count(*) FROM posts WHERE state IN ('dropped', 'abandoned') GROUP BY state"
        waiting = self._db.value("SELECT count(*) FROM posts WHERE state = 'waiting'")
        return {"waiting": waiting, "dropped": 0, "abandoned": 0} | {
            row[0]: row[1] for row in self._db.rows(sql)
        }

    def losses(self) -> list[Loss]:
        """The dropped and abandoned posts, counted by room, kind and reason. The latest come first."""
        sql = """SELECT room, kind, state, reason, count(*) AS posts, max(ended_at) AS latest_at FROM posts
                 WHERE state IN ('dropped', 'abandoned') GROUP BY 1, 2, 3, 4 ORDER BY latest_at DESC"""
        return [Loss(**row) for row in self._db.rows(sql)]

    def _select(self, where: str, *parameters: object) -> list[Post]:
        return [Post(**row) for row in self._db.rows(f"SELECT * FROM posts WHERE {where}", *parameters)]
