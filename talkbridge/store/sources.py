"""A task's sources: the messages and files of its room that it has read, and repeats words of."""

from collections.abc import Callable
from dataclasses import dataclass

from talkbridge.common.text import words
from talkbridge.store.database import Database

_LONGEST_COMPARED = 200_000  # characters


@dataclass(frozen=True, slots=True)
class Source:
    """A message of a room, or the file that it shares."""

    room: str
    message_id: int
    is_file: bool = False


class SourceTable:
    """Holds what a running task has read in memory, and stores only the words that the task says itself."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._read: dict[int, dict[Source, set[str]]] = {}

    def note_read(self, task_id: int, source: Source, text: str = "") -> None:
        """Note that a running task reads the source. With no text, as of a photo, any word may be from it."""
        texts = self._read.setdefault(task_id, {}).setdefault(source, set())
        if len(text) > _LONGEST_COMPARED:
            texts.clear()
        elif text:
            texts.add(text)

    def note_ended(self, task_id: int, said: Callable[[], set[str]]) -> None:
        """Store the sources that a task repeats. `said` gives its words."""
        if not (read := self._read.pop(task_id, None)):
            return
        own = said()
        for source, taken in _words_of(read).items():
            if taken is None or taken & own:
                self._db.insert(
                    "task_sources",
                    task=task_id,
                    room=source.room,
                    message_id=source.message_id,
                    is_file=source.is_file,
                    words=taken and " ".join(taken & own),
                )

    def take_out(self, source: Source, left: str = "") -> dict[int, set[str] | None]:
        """Note that only this text is `left` of the source. Returns the words that each reader has lost.

        A word that the task has from another source too is not lost. None stands for all that it said.
        """
        where = "message_id = ? AND room = ? AND is_file = ?"
        address, kept = (source.message_id, source.room, source.is_file), set(words(left))
        readers = {task: _words_of(read) for task, read in self._read.items() if source in read}
        for (task,) in self._db.rows(f"SELECT task FROM task_sources WHERE {where}", *address):
            readers[task] = self._stored(task)
        lost: dict[int, set[str] | None] = {}
        for task, sources in readers.items():
            taken = sources.pop(source)
            lost[task] = taken and taken.difference(kept, *filter(None, sources.values()))
            if task in self._read:
                self._read[task][source] = {left or " "}
            still = " ".join((taken or set()) & kept)
            self._db.update("task_sources", f"{where} AND task = ?", *address, task, words=still)
        return lost

    def erase(self, task_id: int) -> None:
        self._read.pop(task_id, None)
        self._db.run("DELETE FROM task_sources WHERE task = ?", task_id)

    def _stored(self, task_id: int) -> dict[Source, set[str] | None]:
        rows = self._db.rows("SELECT * FROM task_sources WHERE task = ?", task_id)
        return {
            Source(row["room"], row["message_id"], bool(row["is_file"])): (
                None if row["words"] is None else set(row["words"].split())
            )
            for row in rows
        }


def _words_of(read: dict[Source, set[str]]) -> dict[Source, set[str] | None]:
    return {source: set(words(" ".join(texts))) if texts else None for source, texts in read.items()}
