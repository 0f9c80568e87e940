"""Answers a task's search, with what its asker may read."""

import sqlite3
from collections.abc import Sequence, Set
from functools import partial
from pathlib import PurePosixPath

import anyio
import structlog

from talkbridge.access import Access
from talkbridge.access.public_url import public_url
from talkbridge.common.clock import Clock
from talkbridge.common.search_terms import is_long, shared_words, words_of
from talkbridge.core.folder_access import FolderAccess
from talkbridge.index.files import BotFiles
from talkbridge.index.indexer import Indexer
from talkbridge.index.search import LONGEST_QUESTION, CheckedSearch
from talkbridge.language import Message
from talkbridge.sdk.documents import Passage, SearchDocuments
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.audience import ListedFolder
from talkbridge.store.document_index import IndexHit, IndexReader, is_damage
from talkbridge.store.tasks import Task
from talkbridge.talk.client.connection import TalkError
from talkbridge.talk.client.session import Session

log = structlog.get_logger()

_DEADLINE = 15
_FEW_WAITING = 20  # files. With more, finding nothing says little.


class IndexQueries:
    """The answerer of `SearchDocuments`. It narrows the task's audience to the readers of what it gives."""

    def __init__(
        self,
        store: Store,
        access: Access,
        folders: FolderAccess,
        indexer: Indexer,
        session: Session,
        clock: Clock,
    ) -> None:
        self._store = store
        self._folder = store.database.path.parent
        self._access = access
        self._folders = folders
        self._indexer = indexer
        self._session = session
        self._clock = clock

    async def search(self, task: Task, query: SearchDocuments) -> Sequence[Passage]:
        agent = self._access.config.agents.get(task.agent)
        if not agent or not agent.documents:
            raise Failed(Message("documents.not_listed"))
        try:
            with self._clock.move_on_after(_DEADLINE):
                await self._session.signed_in()
                return await self._search(task, query, list(agent.documents))
        except TalkError as error:
            log.warning("cannot check a search of the documents", error=str(error))
        except sqlite3.Error as error:
            if is_damage(error) and self._indexer.has_listed:
                self._indexer.note_damage()
            raise Failed(Message("documents.not_ready")) from None
        raise Failed(Message("documents.unchecked"))

    async def _search(self, task: Task, query: SearchDocuments, listed: list[str]) -> list[Passage]:
        files = BotFiles(self._session, self._session.user_id)
        search = CheckedSearch(
            self._folder, files, listed, self._indexer.records.all(), self._indexer.look_now
        )
        hits = await self._readable_hits(
            task, query, search, {ListedFolder(task.agent, each) for each in listed}
        )

        def folder_of(hit: IndexHit) -> ListedFolder:
            return ListedFolder(task.agent, search.folder_of(hit.path))

        # A weak match is not worth taking the answer out of its room.
        if query.unasked and task.user and task.room not in self._access.rooms.direct:
            weak = [hit for hit in hits if not is_close_match(query.text, hit)]
            harmless = await self._folders.of_room(task, set(map(folder_of, weak)))
            hits = [hit for hit in hits if hit not in weak or folder_of(hit) in harmless]
        if not hits and await self._is_unfinished():
            raise Failed(Message("documents.not_ready"))
        self._folders.draw_on(task, set(map(folder_of, hits)))
        server = public_url(self._access.config, self._store)
        return [passage_of(hit, server) for hit in hits]

    async def _readable_hits(
        self, task: Task, query: SearchDocuments, search: CheckedSearch, listed: Set[ListedFolder]
    ) -> list[IndexHit]:
        """Search with the asker's cached groups while they are read, and again if they have changed."""

        async def find(folders: Set[ListedFolder]) -> list[IndexHit]:
            paths = [each.path for each in folders]
            if query.unasked:
                return await search.find(query.text, query.limit, paths, partial(is_match, query.text))
            return await search.find(query.text, query.limit, paths)

        async def read_groups() -> None:
            readable.update(await self._folders.of_task(task, listed))

        readable: set[ListedFolder] = set()
        assumed = self._access.readable_by(task.user, listed) if task.user else set()
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(read_groups)
                hits = await find(assumed)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return hits if readable == assumed else await find(readable)

    async def _is_unfinished(self) -> bool:
        """Whether many files are still to be read, or most of them."""
        index = IndexReader(self._folder)
        waiting = await anyio.to_thread.run_sync(index.waiting)
        if waiting > _FEW_WAITING or not self._indexer.has_listed:
            return True
        return waiting > 0 and waiting > (await anyio.to_thread.run_sync(index.counts)).read


def passage_of(hit: IndexHit, url: str) -> Passage:
    part, link = hit.part, f"{url}/index.php/f/{hit.id}"
    return Passage(
        hit.path, link, part.text, heading=part.heading, page=part.page, sheet=part.sheet, slide=part.slide
    )


def is_match(text: str, hit: IndexHit) -> bool:
    """Whether the passage has one of the text's long words, or its title has any word of three letters."""
    short = {word for word in words_of(text[:LONGEST_QUESTION]) if len(word) == 3}
    return bool(_shared(text, hit) or short.intersection(words_of(_title(hit))))


def is_close_match(text: str, hit: IndexHit) -> bool:
    """Whether it has half of the text's long words and at least two, or a third and one in its title."""
    long = set(filter(is_long, words_of(text[:LONGEST_QUESTION])))
    shared = _shared(text, hit)
    is_named = bool(shared_words(text[:LONGEST_QUESTION], _title(hit)))
    return (is_named and 3 * len(shared) >= len(long)) or (len(shared) > 1 and 2 * len(shared) >= len(long))


def _shared(text: str, hit: IndexHit) -> set[str]:
    return shared_words(text[:LONGEST_QUESTION], f"{_title(hit)}\n{hit.part.text}")


def _title(hit: IndexHit) -> str:
    return f"{PurePosixPath(hit.path).stem}\n{hit.part.heading or ''}"
