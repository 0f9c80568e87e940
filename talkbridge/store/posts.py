"""Posts: everything the bridge has to say in a room, stored before it is sent."""

import secrets
from dataclasses import dataclass
from typing import Literal

from talkbridge.bells import Bell
from talkbridge.store.database import Database
from talkbridge.text import storable

PostKind = Literal[
    "reply",
    "card",
    "confirmation",
    "notice",
    "burst",  # several notices, already folded into one message
    "proposal",
    "result",  # of an approved action: a reply to the `go`, or a notice once that is too late
    "outcome",
    "retraction",  # deletes the message `reply_to`
]
# Dropped: its request was deleted. Abandoned: Talk will never take it. Replaced: no longer needed.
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
    state: Literal["waiting"] | PostEnding
    created_at: float
    sent_after: int | None
    failures: int
    message_id: int | None
    buried: int
    vanishes_at: float | None
    ended_at: float | None

    def delay(self, now: float) -> float:
        """How much longer it should wait for others to join it."""
        age = now - self.created_at
        return NOTICE_DELAY - age if self.kind == "notice" and 0 <= age < NOTICE_DELAY else 0


class PostTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.added = Bell()

    def changed_in(self, room: str) -> Bell:
        return self._db.bells["post", room]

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
    ) -> Post:
        """Queue a post. With `private_to`, it is shown only if that user is the room's one other member."""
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
            created_at=self._db.now(),
        )
        self.added.notify()
        self.changed_in(room).notify()
        return Post(**row)

    def get(self, post_id: int) -> Post:
        return self._select("id = ?", post_id)[0]

    def by_reference(self, reference: str) -> Post | None:
        return next(iter(self._select("reference = ?", reference)), None)

    def rooms_waiting(self) -> list[str]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT room FROM posts WHERE state = 'waiting'")]

    def any_waiting_in(self, room: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM posts WHERE state = 'waiting' AND room = ? LIMIT 1", room))

    def any_hopeful(self) -> bool:
        """Whether any waiting post has yet to fail again and again."""
        return bool(
            self._db.row("SELECT 1 FROM posts WHERE state = 'waiting' AND failures < ? LIMIT 1", PATIENCE)
        )

    def next_in(self, room: str) -> Post | None:
        """The post to send next: the oldest, but after any others if it is delayed or keeps failing."""
        where = f"""state = 'waiting' AND room = ?
                    ORDER BY max(failures - {PATIENCE - 1}, 0),
                             kind = 'notice' AND ? - created_at BETWEEN 0 AND {NOTICE_DELAY}, id LIMIT 1"""
        return next(iter(self._select(where, room, self._db.now())), None)

    def foldable(self, room: str) -> list[Post]:
        """Waiting notices of good news that cannot be in the room yet."""
        where = """state = 'waiting' AND room = ? AND kind = 'notice' AND ok AND sent_after IS NULL
                   AND private_to IS NULL AND proposal IS NULL ORDER BY id"""
        return self._select(where, room)

    def restore_order(self, room: str) -> None:
        """Once a room takes posts again, those that waited go out oldest first."""
        self._db.update(
            "posts", "state = 'waiting' AND room = ? AND failures > ?", room, PATIENCE, failures=PATIENCE
        )

    def copies(self, number: int) -> list[Post]:
        """Each posting of a proposal, oldest first."""
        return self._select("proposal = ? AND kind = 'proposal' ORDER BY id", number)

    def bury(self, number: int, *, before: int, rows: int) -> None:
        sql = (
            "UPDATE posts SET buried = buried + ? WHERE proposal = ? AND kind = 'proposal' AND message_id < ?"
        )
        self._db.run(sql, rows, number, before)

    def update(self, post: Post, **columns: object) -> Post:
        self._db.update("posts", "id = ?", post.id, **columns)
        return self.get(post.id)

    def end(self, post: Post, state: PostEnding, **columns: object) -> None:
        if state == "sent":
            columns["text"] = ""  # Talk has it now
        self._db.update("posts", "id = ?", post.id, state=state, ended_at=self._db.now(), **columns)
        self.changed_in(post.room).notify()

    def drop_replies_after(self, room: str, message_id: int) -> None:
        where = "state = 'waiting' AND room = ? AND reply_to > ? AND kind != 'result'"
        self._db.update("posts", where, room, message_id, state="dropped", ended_at=self._db.now())

    def counts(self) -> dict[str, int]:
        """How many posts are waiting, and how many were dropped or abandoned."""
        sql = "SELECT state, count(*) FROM posts WHERE state IN ('dropped', 'abandoned') GROUP BY state"
        waiting = self._db.value("SELECT count(*) FROM posts WHERE state = 'waiting'")
        return {"waiting": waiting, "dropped": 0, "abandoned": 0} | {
            row[0]: row[1] for row in self._db.rows(sql)
        }

    def _select(self, where: str, *parameters: object) -> list[Post]:
        return [Post(**row) for row in self._db.rows(f"SELECT * FROM posts WHERE {where}", *parameters)]
