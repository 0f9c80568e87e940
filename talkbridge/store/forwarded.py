"""Private posts that were moved to their reader's direct chat, with the request that each one answers."""

from talkbridge.store.database import Database
from talkbridge.store.operations import Operation, Send, encode
from talkbridge.store.posts import Post, PostTable


class ForwardedTable:
    """Moves waiting posts. One keeps its reference, so it is recognised even after a restore."""

    def __init__(self, database: Database, posts: PostTable) -> None:
        self._db = database
        self._posts = posts

    def move(self, post: Post, room: str, operation: Operation) -> None:
        """Queue the post in another room, as this operation."""
        with self._db.transaction():
            if post.reply_to:
                self._db.insert("forwarded_posts", post=post.id, room=post.room, reply_to=post.reply_to)
            cursor = self._db.value("SELECT cursor FROM rooms WHERE token = ?", room) or 0
            changes = {"room": room, "operation": encode(operation), "sent_after": cursor}
            self._db.update("posts", "id = ?", post.id, **changes, failures=0, paced=0)
        self._posts.added.notify()
        self._posts.changed_in(room).notify()

    def origin_of(self, post: Post) -> tuple[str, int] | None:
        """The room and the message under which the post was to go, if it has been moved."""
        row = self._db.row("SELECT room, reply_to FROM forwarded_posts WHERE post = ?", post.id)
        return (row["room"], row["reply_to"]) if row else None

    def has_any_for(self, task: int) -> bool:
        sql = "SELECT 1 FROM posts JOIN forwarded_posts ON post = id WHERE task = ?"
        return bool(self._db.row(sql, task))

    def move_chat(self, task: int, chat: str) -> None:
        """Make a task a turn of another chat, so that a request there can follow it up."""
        self._db.update("tasks", "id = ? AND chat IS NOT NULL AND NOT forgotten", task, chat=chat)

    def add_once(self, room: str, reply: Send, reference: str) -> None:
        """Queue a reply with this reference, unless there has been one.

        It counts as tried, so that the room is searched for it first: a restore may have forgotten it.
        """
        if not self._posts.by_reference(reference):
            post = self._posts.add(room, reply)
            self._db.update(
                "posts", "id = ?", post.id, reference=reference, failures=1, sent_after=reply.reply_to
            )
