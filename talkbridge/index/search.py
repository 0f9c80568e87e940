"""Searches the index, and gives only passages that Nextcloud still has where they were."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import anyio

from talkbridge.index.files import BotFiles
from talkbridge.index.folders import FolderRecord, innermost, is_within, never_found
from talkbridge.store.document_index import IndexEntry, IndexHit, IndexReader

MOST_FOUND = 20
LONGEST_QUESTION = 2000  # characters; the rest is not searched for

_SPARE = 3  # hits that are checked too, to stand in for those that have gone
_MOST_ROUNDS = 3


class CheckedSearch:
    """One agent's search. Its methods may raise `TalkError` or `sqlite3.Error`.

    `on_stale` is called when the index is found to be behind.
    """

    def __init__(
        self,
        folder: Path,
        files: BotFiles,
        listed: Collection[str],
        records: Mapping[str, FolderRecord],
        on_stale: Callable[[], None] = lambda: None,
    ) -> None:
        self._index = IndexReader(folder)
        self._files = files
        self._listed = listed
        self._accepted = {path: id for path in listed if path in records and (id := records[path].accepted)}
        self._usable = {
            path
            for path in self._accepted
            if records[path].is_usable and not never_found(path, listed, records)
        }
        self._on_stale = on_stale

    async def find(
        self,
        text: str,
        limit: int,
        readable: Collection[str],
        is_relevant: Callable[[IndexHit], bool] = lambda hit: True,
    ) -> list[IndexHit]:
        """The best passages in the `readable` folders."""
        folders, limit = self._usable.intersection(readable), min(limit, MOST_FOUND)
        gone: set[str] = set()
        current: list[IndexHit] = []

        def candidates() -> list[IndexHit]:
            hits = self._index.search(
                text[:LONGEST_QUESTION],
                limit + _SPARE,
                lambda path: path not in gone and self.folder_of(path) in folders,
            )
            return list(filter(is_relevant, hits))

        for _ in range(_MOST_ROUNDS if folders and limit > 0 else 0):
            if not (hits := await anyio.to_thread.run_sync(candidates)):
                return []
            places = await self._files.locate({hit.id for hit in hits} | self._ids_near(hits))
            current = [hit for hit in hits if self._is_current(hit, places)]
            if len(current) < len(hits):
                self._on_stale()
            if len(current) >= min(limit, len(hits)):
                break
            gone |= {hit.path for hit in hits if hit not in current}
        return current[:limit]

    def folder_of(self, path: str) -> str:
        return innermost(path, self._listed) or ""

    def _ids_near(self, hits: Sequence[IndexHit]) -> set[int]:
        """The hits' folders, and those that could have been moved to somewhere above a hit."""
        folders = {self.folder_of(hit.path) for hit in hits}
        has_more_below = any(hit.path.rpartition("/")[0] not in folders for hit in hits)
        return {id for path, id in self._accepted.items() if path in folders or has_more_below}

    def _is_current(self, hit: IndexHit, places: Sequence[IndexEntry]) -> bool:
        """Whether this version of the file is at this path, and the listed folder nearest to it is its own.

        So a listed folder keeps its files from its parent's readers even when it has been renamed.
        """
        folder, ids = self.folder_of(hit.path), set(self._accepted.values())
        above = [each for each in places if each.id in ids and is_within(hit.path, each.path)]
        nearest = max(above, key=lambda each: len(each.path), default=None)
        is_in_place = nearest is not None and (nearest.path, nearest.id) == (folder, self._accepted[folder])
        return is_in_place and any(each[:3] == hit[:3] for each in places)
