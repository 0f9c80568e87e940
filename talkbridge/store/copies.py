"""A proposal's copies, which are the posts that show it, and the other posts that are about it."""

from talkbridge.store.database import Database
from talkbridge.store.operations import WIDEST_SPAN
from talkbridge.store.posts import Post, PostTable

_OUT_OF_SIGHT = 1_000_000  # more rows than any style's readers look back over


def is_about(number: str) -> str:
    """The SQL condition that a row of `posts` is about this proposal, which is given as SQL too."""
    return f"""(proposal BETWEEN {number} - {WIDEST_SPAN} AND {number} AND (proposal = {number}
                OR {number} IN (SELECT value FROM json_each(operation, '$.content.others'))))"""


_COPIES = f"{is_about('?1')} AND +kind = 'proposal'"


class CopyTable:
    """Finds posts by their proposal, and counts the rows that have followed each copy."""

    def __init__(self, database: Database, posts: PostTable) -> None:
        self._db = database
        self._posts = posts

    def of(self, number: int, room: str | None = None) -> list[Post]:
        """Each copy of a proposal in the room that now decides it, or else in `room`, oldest first."""
        in_room = "+room = coalesce(?2, (SELECT room FROM proposals WHERE number = ?1))"
        return self._posts.select(f"{_COPIES} AND {in_room} ORDER BY +id", number, room)

    def message_ids(self, number: int, room: str | None = None) -> list[int]:
        """The ids of the messages that have shown the proposal, oldest first."""
        return [copy.message_id for copy in self.of(number, room) if copy.message_id]

    def file_under(self, copy: Post) -> Post | None:
        """The file with the whole terms that replies to this copy, if it has one."""
        where = "id > ?1 AND +kind = 'file' AND json_extract(operation, '$.parent') = ?1 ORDER BY id LIMIT 1"
        return next(iter(self._posts.select(where, copy.id)), None)

    def terms_files(self, number: int) -> list[Post]:
        """The files under the copies of an abridged proposal."""
        return list(filter(None, map(self.file_under, self.of(number))))

    def was_never_shown(self, number: int) -> bool:
        """Whether every copy of the proposal was abandoned."""
        return {copy.state for copy in self.of(number)} == {"abandoned"}

    def unshown_proposals(self) -> list[int]:
        """The numbers of the proposals that have not ended, and have a copy that was given up."""
        sql = f"""SELECT number FROM posts JOIN proposals
                  ON number BETWEEN proposal AND proposal + {WIDEST_SPAN} AND {is_about("number")}
                  WHERE posts.state IN ('dropped', 'abandoned') AND kind = 'proposal'
                  AND proposals.ended_at IS NULL AND posts.room = proposals.room"""
        return [row[0] for row in self._db.rows(sql)]

    def has_outcome(self, room: str, number: int) -> bool:
        return bool(self._posts.select(f"{is_about('?1')} AND kind = 'outcome' AND +room = ?2", number, room))

    def at(self, room: str, message_id: int) -> Post | None:
        """The copy that this message is, if it is one."""
        return next(
            iter(self._posts.select("kind = 'proposal' AND message_id = ? AND +room = ?", message_id, room)),
            None,
        )

    def nudge_at(self, room: str, message_id: int) -> Post | None:
        """The nudge that this message is, if it is one."""
        found = self._posts.select("message_id = ? AND +room = ? AND +kind = 'nudge'", message_id, room)
        return next(iter(found), None)

    def count_row(self, number: int, *, before: int, rows: int = 1) -> None:
        """Count one more row after each copy of the proposal that is older than the row `before`."""
        sql = f"UPDATE posts SET rows_after = rows_after + ?2 WHERE {_COPIES} AND +message_id < ?3"
        self._db.run(sql, number, rows, before)

    def hide(self, number: int, *, before: int) -> None:
        """Count the copies that are older than the row `before` as out of sight, however few rows follow."""
        self.count_row(number, before=before, rows=_OUT_OF_SIGHT)
