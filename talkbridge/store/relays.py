"""Which message each relayed post repeats, so that the post goes when that message does."""

from talkbridge.store.database import Database
from talkbridge.store.operations import Delete
from talkbridge.store.posts import Post, PostTable


class RelayTable:
    """Ties each relayed post to its original."""

    def __init__(self, database: Database, posts: PostTable) -> None:
        self._db = database
        self._posts = posts

    def add(self, post: Post, room: str, message_id: int, user: str, expires_at: float | None) -> None:
        sql = "INSERT OR IGNORE INTO relays VALUES (?, ?, ?, ?, ?)"
        self._db.run(sql, post.id, room, message_id, user, expires_at)

    def original_of(self, key: str) -> int | None:
        """The id of the message that the post with this key repeats, if that still stands."""
        sql = "SELECT relays.message_id FROM relays JOIN posts ON post = id WHERE reference = ?"
        message_id: int | None = self._db.value(sql, key)
        return message_id

    def latest_post(self, room: str, message_id: int) -> Post | None:
        """The post that repeats this message's latest words."""
        post = self._db.value(
            "SELECT max(post) FROM relays WHERE message_id = ? AND room = ?", message_id, room
        )
        return self._posts.get(post) if post else None

    def rooms(self) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT DISTINCT room FROM relays")}

    def forget_ids_after(self, room: str, message_id: int) -> None:
        """Untie posts from later originals, whose ids a restored Nextcloud will give to other messages."""
        self._db.run("DELETE FROM relays WHERE room = ? AND message_id > ?", room, message_id)

    def retract_message(self, room: str, message_id: int) -> bool:
        return self._retract("message_id = ? AND room = ?", message_id, room)

    def retract_room(self, room: str, *, before: int | None = None) -> bool:
        return self._retract("room = ?1 AND (?2 IS NULL OR message_id < ?2)", room, before)

    def retract_user(self, user: str) -> bool:
        return self._retract("user = ?", user)

    def retract_expired(self) -> bool:
        """End or delete each post whose original has gone, and return whether there was one.

        An unsent post keeps its row, since a try that is under way may yet put it in the room.
        """
        sql = """SELECT post FROM relays JOIN posts ON post = id
                 WHERE expires_at <= ? AND (state = 'waiting' OR posts.message_id)"""
        posts = [
            post for (number,) in self._db.rows(sql, self._db.now()) if (post := self._posts.get(number))
        ]
        for post in posts:
            with self._db.transaction():
                if post.message_id:
                    self._posts.add(post.room, Delete(post.message_id))
                    self._db.run("DELETE FROM relays WHERE post = ?", post.id)
                else:
                    self._posts.end(post, "replaced")
        return bool(posts)

    def _retract(self, where: str, *parameters: object) -> bool:
        sql = f"UPDATE relays SET expires_at = 0 WHERE {where}"
        return bool(self._db.run(sql, *parameters)) and self.retract_expired()
