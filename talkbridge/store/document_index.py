"""The index of the team's documents: a cache in a file of its own, which can be deleted at any time.

Every call blocks, so the daemon makes them on a thread. Each may raise `sqlite3.Error`.
"""

import math
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from talkbridge.common import search_terms
from talkbridge.common.search_terms import best_stretch, terms_of, words_of
from talkbridge.documents.document import DocumentPart
from talkbridge.language import Text
from talkbridge.store.folder import DOCUMENT_INDEX
from talkbridge.store.texts import from_column, to_column

_SCHEMA = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- each version of a file has its own
    path TEXT NOT NULL UNIQUE, parent TEXT NOT NULL, id INTEGER NOT NULL, etag TEXT NOT NULL,
    size INTEGER NOT NULL, media_type TEXT NOT NULL,
    state TEXT NOT NULL,  -- folder, waiting, read or skipped
    tries INTEGER NOT NULL DEFAULT 0, passages INTEGER NOT NULL DEFAULT 0, note TEXT
);
CREATE INDEX entries_by_parent ON entries (parent);
CREATE INDEX entries_waiting ON entries (tries) WHERE state = 'waiting';
CREATE TABLE passages (
    id INTEGER PRIMARY KEY, number INTEGER NOT NULL, heading TEXT, page INTEGER, sheet TEXT, slide INTEGER,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_entry ON passages (number);
CREATE TABLE removed (number INTEGER PRIMARY KEY, path TEXT NOT NULL);  -- whose passages are yet to go
CREATE VIRTUAL TABLE terms USING fts5(words, content='', tokenize="ascii tokenchars '_'");
"""
_FORMAT = zlib.crc32(f"{_SCHEMA}{search_terms.VERSION}".encode()) >> 1
_WITHIN = "(path = :path OR (path > :path || '/' AND path < :path || '0'))"  # "0" follows "/"
_PART = "text, heading, page, sheet, slide"
_ENTRY = "path, id, etag, size, media_type, state = 'folder'"

_SWEPT_AT_ONCE = 50  # passages
_MOST_TERMS = 200  # in one ranking
_SAMPLE = 1000  # matches of one term, from which the rest are estimated
_MOST_MATCHES = 8000  # of one ranking's terms, added up. It takes time in proportion.
_MOST_RANKINGS = 3
_LEAST_COMPARED = 8  # passages
_STRETCH_WEIGHT = 0.5


class IndexEntry(NamedTuple):
    """A file or a folder, as Nextcloud listed it."""

    path: str
    id: int
    etag: str
    size: int
    media_type: str
    is_folder: bool


class IndexHit(NamedTuple):
    """A passage that a search found, and the version of the file that it is from."""

    path: str
    id: int
    etag: str
    part: DocumentPart


@dataclass(frozen=True, slots=True)
class IndexCounts:
    """How many files are in each state, and how many passages they gave."""

    read: int = 0
    waiting: int = 0
    skipped: int = 0
    passages: int = 0


def is_damage(error: sqlite3.Error) -> bool:
    """Whether a new index would help. It would not with a full or failing disk, or a lock."""
    passing = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_NOMEM)
    return getattr(error, "sqlite_errorcode", 0) & 0xFF not in passing


def delete_index(folder: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        (folder / f"{DOCUMENT_INDEX}{suffix}").unlink(missing_ok=True)


class IndexWriter:
    """Changes the index, which it creates if there is none. One thread at a time may use it."""

    def __init__(self, folder: Path) -> None:
        path = folder / DOCUMENT_INDEX
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            if not (found := self._db.execute("PRAGMA user_version").fetchone()[0]):
                self._db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_FORMAT}; COMMIT")
            elif found != _FORMAT:
                raise sqlite3.DatabaseError("another version wrote it")
            self.passages: int = self._db.execute("SELECT total(passages) FROM entries").fetchone()[0]
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def is_listed(self, folder: IndexEntry) -> bool:
        """Whether everything below this version of the folder has been listed."""
        sql = "SELECT 1 FROM entries WHERE path = ? AND id = ? AND etag = ?"
        return bool(self._db.execute(sql, folder[:3]).fetchone())

    def note_listed(self, folder: IndexEntry) -> None:
        with self._db:
            self._put(folder)

    def set_children(self, folder: IndexEntry, children: Sequence[IndexEntry]) -> list[IndexEntry]:
        """Take in a folder's listing. New and changed files wait to be read. Returns the changed folders."""
        rows = self._db.execute(f"SELECT {_ENTRY} FROM entries WHERE parent = ?", [folder.path])
        known = {row[0]: IndexEntry(*row) for row in rows}
        changed = [each for each in children if known.get(each.path, ())[:3] != each[:3]]
        with self._db:
            self._put(folder._replace(etag=""))
            for path in known.keys() - {each.path for each in children}:
                self._remove(path)
            for each in changed:
                if (old := known.get(each.path)) and not (old.is_folder and each.is_folder):
                    self._remove(each.path)
                self._put(each._replace(etag="") if each.is_folder else each)
        return [each for each in changed if each.is_folder]

    def tops(self) -> list[str]:
        """The folders that are in no other."""
        sql = "SELECT path FROM entries WHERE parent NOT IN (SELECT path FROM entries WHERE state = 'folder')"
        return [path for (path,) in self._db.execute(sql)]

    def remove(self, path: str, sparing: Collection[str] = ()) -> None:
        """Remove a folder with all that is in it, apart from the folders in `sparing`."""
        with self._db:
            self._remove_sparing(path, sparing)

    def next_waiting(self, besides: Collection[str], most_tries: int) -> tuple[IndexEntry, int] | None:
        """A file to read, and how often that has failed. The latest change comes first."""
        sql = f"""SELECT {_ENTRY}, tries FROM entries WHERE state = 'waiting' AND tries = ?
                  ORDER BY number DESC LIMIT ?"""
        for tries in range(most_tries + 1):
            for row in self._db.execute(sql, [tries, len(besides) + 1]).fetchall():
                if row[0] not in besides:
                    return IndexEntry(*row[:-1]), tries
        return None

    def note_failure(self, file: IndexEntry) -> None:
        with self._db:
            self._db.execute("UPDATE entries SET tries = tries + 1 WHERE path = ?", [file.path])

    def finish(self, file: IndexEntry, passages: Sequence[DocumentPart], note: Text | None) -> None:
        """Store what was read of a file, unless it has changed since. With no passages it is skipped."""
        sql = """UPDATE entries SET state = ?, passages = ?, note = ?
                 WHERE path = ? AND id = ? AND etag = ? AND state = 'waiting'"""
        state = "read" if passages else "skipped"
        with self._db:
            if not self._db.execute(sql, [state, len(passages), to_column(note), *file[:3]]).rowcount:
                return
            [number] = self._db.execute("SELECT number FROM entries WHERE path = ?", [file.path]).fetchone()
            self.passages += len(passages)
            for each in passages:
                row = [number, each.text, each.heading, each.page, each.sheet, each.slide]
                added = self._db.execute(
                    f"INSERT INTO passages (number, {_PART}) VALUES (?, ?, ?, ?, ?, ?)", row
                )
                self._db.execute(
                    "INSERT INTO terms (rowid, words) VALUES (?, ?)",
                    [added.lastrowid, _terms(file.path, each)],
                )

    def sweep(self) -> bool:
        """Delete some of the passages of removed files, and return whether there were any.

        That takes as long as storing them did, so removing a folder does not wait for it.
        """
        if not (file := self._db.execute("SELECT number, path FROM removed LIMIT 1").fetchone()):
            return False
        sql = f"SELECT id, {_PART} FROM passages WHERE number = ? LIMIT ?"
        with self._db:
            rows = self._db.execute(sql, [file[0], _SWEPT_AT_ONCE]).fetchall()
            for passage, *part in rows:
                # A table that keeps no content has to be told again which terms a row had.
                self._db.execute(
                    "INSERT INTO terms (terms, rowid, words) VALUES ('delete', ?, ?)",
                    [passage, _terms(file[1], DocumentPart(*part))],
                )
                self._db.execute("DELETE FROM passages WHERE id = ?", [passage])
            if len(rows) < _SWEPT_AT_ONCE:
                self._db.execute("DELETE FROM removed WHERE number = ?", [file[0]])
        return True

    def _put(self, entry: IndexEntry) -> None:
        self._db.execute(
            """REPLACE INTO entries (path, id, etag, size, media_type, state, parent)
               VALUES (?, ?, ?, ?, ?, ?, ?)""",
            [*entry[:5], "folder" if entry.is_folder else "waiting", entry.path.rpartition("/")[0]],
        )

    def _remove_sparing(self, path: str, sparing: Collection[str]) -> None:
        if any(each.startswith(f"{path}/") for each in sparing):
            for (child,) in self._db.execute("SELECT path FROM entries WHERE parent = ?", [path]).fetchall():
                self._remove_sparing(child, sparing)
            self._db.execute("DELETE FROM entries WHERE path = ?", [path])
        elif path not in sparing:
            self._remove(path)

    def _remove(self, path: str) -> None:
        within = {"path": path}
        files = f"FROM entries WHERE {_WITHIN} AND passages"
        self.passages -= self._db.execute(f"SELECT total(passages) {files}", within).fetchone()[0]
        self._db.execute(f"INSERT INTO removed SELECT number, path {files}", within)
        self._db.execute(f"DELETE FROM entries WHERE {_WITHIN}", within)


class IndexReader:
    """Reads the index, beside its writer and from any thread or process."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DOCUMENT_INDEX

    def search(self, text: str, limit: int, is_wanted: Callable[[str], bool]) -> list[IndexHit]:
        """The best passages, out of the files whose path is wanted."""
        with self._reading() as db:
            for weights in islice(_rarest_first(db, text), _MOST_RANKINGS):
                wanted = (each for each in _ranked(db, weights) if is_wanted(each[1].path))
                # BM25 does not see whether the words stand together, as they do where a question is answered.
                scored = [
                    (score + _STRETCH_WEIGHT * best_stretch(hit.part.text, weights), hit)
                    for score, hit in islice(wanted, max(limit, _LEAST_COMPARED))
                ]
                if scored:
                    return [hit for _, hit in sorted(scored, key=lambda each: -each[0])[:limit]]
        return []

    def counts(self, folder: str | None = None) -> IndexCounts:
        """Of one folder, or of the whole index."""
        sql = f"""SELECT total(state = 'read'), total(state = 'waiting'), total(state = 'skipped'),
                  total(passages) FROM entries WHERE {_WITHIN if folder else "true"}"""
        with self._reading() as db:
            return IndexCounts(*map(int, db.execute(sql, {"path": folder}).fetchone()))

    def waiting(self) -> int:
        with self._reading() as db:
            return int(db.execute("SELECT count(*) FROM entries WHERE state = 'waiting'").fetchone()[0])

    def notes(self, folder: str) -> list[tuple[str, bool, Text]]:
        """Each file that was not read whole: its path, whether all of it was skipped, and why."""
        sql = f"SELECT path, state, note FROM entries WHERE {_WITHIN} AND note IS NOT NULL ORDER BY path"
        with self._reading() as db:
            rows = db.execute(sql, {"path": folder})
            return [(path, state == "skipped", from_column(note) or "") for path, state, note in rows]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A connection of its own, since the file may have been replaced since the last."""
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=rw", uri=True)) as db:
            db.execute("BEGIN")
            yield db


def _terms(path: str, passage: DocumentPart) -> str:
    """A passage's terms, with those of its file's name, its sheet's name and its heading."""
    names = [PurePosixPath(path).stem, passage.sheet or "", passage.heading or ""]
    return " ".join(map(terms_of, words_of("\n".join([*names, passage.text]))))


def _ranked(db: sqlite3.Connection, terms: Collection[str]) -> Iterator[tuple[float, IndexHit]]:
    """Each passage that has any of the terms, after its score by BM25, from the best down."""
    ranked = "SELECT rowid, -bm25(terms) AS score FROM terms WHERE terms MATCH ? ORDER BY score DESC"
    found = f"""SELECT path, entries.id, etag, {_PART} FROM passages JOIN entries USING (number)
                WHERE passages.id = ?"""
    for passage, score in db.execute(ranked, [" OR ".join(f'"{term}"' for term in terms)]):
        if row := db.execute(found, [passage]).fetchone():
            yield score, IndexHit(row[0], row[1], row[2], DocumentPart(*row[3:]))


def _rarest_first(db: sqlite3.Connection, text: str) -> Iterator[Mapping[str, float]]:
    """The text's terms with their weights, as many at a time as can be ranked quickly.

    The commonest come last, since they cost the most and tell the least.
    """
    # Counting stops early, since a common term's whole count would take longer than the search.
    count = "SELECT count(*), max(rowid) FROM (SELECT rowid FROM terms WHERE terms MATCH ? LIMIT ?)"
    [last] = db.execute("SELECT max(id) FROM passages").fetchone()
    counted = []
    for term in set(" ".join(map(terms_of, words_of(text))).split()):
        seen, reached = db.execute(count, [f'"{term}"', _SAMPLE]).fetchone()
        if seen:
            counted.append((seen if seen < _SAMPLE else seen * last // reached, term))
    weights: dict[str, float] = {}
    left = _MOST_MATCHES
    for matches, term in sorted(counted):
        if weights and (matches > left or len(weights) == _MOST_TERMS):
            yield weights
            weights, left = {}, _MOST_MATCHES
        weights[term] = max(math.log((last - matches + 0.5) / (matches + 0.5)), 0)
        left -= matches
    if weights:
        yield weights
