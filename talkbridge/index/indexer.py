"""Keeps the index in step with the listed folders, in the background.

A folder's ETag changes with anything below it. So a look costs one request for each listed folder, and goes
down only where something has changed.
"""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import anyio
import structlog

from talkbridge.access.locales import Locales
from talkbridge.common.clock import MINUTE, Clock
from talkbridge.common.notifier import Notifier
from talkbridge.config import Config
from talkbridge.documents.document import DocumentPart
from talkbridge.documents.reader import DocumentReader
from talkbridge.index.files import BotFiles
from talkbridge.index.folders import FolderRecords, folder_fault, folder_faults, is_within, listed_paths
from talkbridge.index.passages import passages_of
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store import Store
from talkbridge.store.document_index import IndexEntry, IndexWriter, delete_index, is_damage
from talkbridge.talk.client.connection import TalkError, TooLarge
from talkbridge.talk.client.session import Session

log = structlog.get_logger()

T = TypeVar("T")

LOOK_EVERY = MINUTE
MOST_CHARACTERS = 2_000_000  # of one file
MOST_PASSAGES = 1_000_000
MOST_TRIES = 3

_REQUESTS_AT_ONCE = 2
_FILES_AT_ONCE = 4  # so that two are opened while two download
_ORDERS_EVERY = 2  # seconds between looks for a reload, or for a command's order
_MEDIA = ("image/", "audio/", "video/")
_LOSSES = ("document_note.cut", "document_note.pages_cut", "document_note.damaged_parts")
_LOST_PAGES = ("document_page_note.scanned_pages", "document_page_note.damaged_pages")


class _StartAfresh(Exception):
    """A rebuild is due, or no folder is listed any more."""


class Indexer:
    """The one writer of the index. `config` gives the config in force. Keep `run` going."""

    def __init__(
        self,
        store: Store,
        folder: Path,
        session: Session,
        locales: Locales,
        clock: Clock,
        config: Callable[[], Config],
    ) -> None:
        self.records = FolderRecords(store)
        self.error: str | None = None
        """Why the last look failed, or None."""
        self.has_listed = False
        """Whether the index knows of every file, though some may be waiting to be read."""
        self._folder = folder
        self._session = session
        self._locales = locales
        self._clock = clock
        self._config = config
        self._requests = anyio.Semaphore(_REQUESTS_AT_ONCE)
        self._writing = anyio.Lock()
        self._changed = Notifier()
        self._hurried = Notifier()
        self._woken = Notifier()
        self._put_off: set[str] = set()  # files that have failed since the last look
        self._reading: set[str] = set()
        self._idle_readers = self._wakings = 0
        self._wanted = self._looked = 0  # the number of the last look that was asked for, and that has ended
        self._is_damaged = self._may_read = False
        self._next_mending = clock.monotonic()

    def faults(self) -> dict[str, list[str]]:
        """Why documents are not searched or not kept up to date, by agent."""
        config = self._config()
        if not (agents := [name for name, agent in config.agents.items() if agent.documents]):
            return {}
        faults = folder_faults(config, self.records)
        for name in agents if self.error else ():
            faults.setdefault(name, []).append(f"documents: not kept up to date: {self.error}")
        return faults

    def look_now(self) -> None:
        self._wanted += 1
        self._hurried.notify()

    def note_damage(self) -> None:
        self._is_damaged = True
        self.look_now()

    async def catch_up(self) -> None:
        """Look now, and wait until all that was found has been read, or until the look has failed."""
        self.look_now()
        wanted = self._wanted
        await self._changed.until(
            lambda: self._looked >= wanted and (self.error or self._idle_readers == _FILES_AT_ONCE)
        )

    async def run(self) -> None:
        while True:
            if not listed_paths(self._config()):
                await self._delete()
                while not listed_paths(self._config()):
                    await self._clock.sleep(_ORDERS_EVERY)
            await self._session.signed_in()
            try:
                await self._keep()
            except* _StartAfresh:
                pass
            except* (sqlite3.Error, OSError) as group:
                await self._recover(group.exceptions[0])

    async def _recover(self, error: Exception) -> None:
        """Delete the index if it is damaged. If that has just been tried, report the fault and wait."""
        now = self._clock.monotonic()
        if isinstance(error, sqlite3.Error) and is_damage(error) and now >= self._next_mending:
            log.warning("building the index of documents afresh", reason=str(error))
            self._next_mending = now + LOOK_EVERY
            await self._delete()
        else:
            self._end_look(self._wanted, f"cannot write the index: {error}")
            await self._clock.sleep(LOOK_EVERY)

    async def _delete(self) -> None:
        await anyio.to_thread.run_sync(delete_index, self._folder)

    async def _keep(self) -> None:
        self.has_listed = self._is_damaged = self._may_read = False
        self._idle_readers = 0
        self._reading.clear()
        self._files = BotFiles(self._session, self._session.user_id)
        if is_rebuild := self.records.is_rebuild_due:
            await self._delete()
        self._index = await anyio.to_thread.run_sync(IndexWriter, self._folder)
        # A reader of its own, so that no file that someone has just sent waits behind these.
        with closing(self._index), closing(DocumentReader(self._clock)) as self._reader:
            async with anyio.create_task_group() as group:
                for _ in range(_FILES_AT_ONCE):
                    group.start_soon(self._read_files)
                await self._look_and_wait(is_rebuild=is_rebuild)
                while True:
                    await self._look_and_wait()

    async def _look_and_wait(self, *, is_rebuild: bool = False) -> None:
        wanted, due, listed = self._wanted, self._clock.monotonic() + LOOK_EVERY, listed_paths(self._config())
        try:
            await self._look(listed)
        except TalkError as error:
            self._end_look(wanted, str(error))
        else:
            self.has_listed = True
            self._end_look(wanted, None)
        if is_rebuild:
            self.records.note_rebuild_begun()
        records = self.records.all()
        while (left := due - self._clock.monotonic()) > 0 and self._wanted == wanted:
            with self._clock.move_on_after(min(left, _ORDERS_EVERY)):
                await self._hurried.wait()
            if self.records.is_rebuild_due or not listed_paths(self._config()):
                raise _StartAfresh
            if listed != listed_paths(self._config()) or records != self.records.all():
                break
        if self._is_damaged:
            raise sqlite3.DatabaseError("a search could not read it")

    def _end_look(self, number: int, error: str | None) -> None:
        if error and error != self.error:
            log.warning("cannot bring the index of documents up to date", error=error)
        self._looked, self.error = number, error
        self._put_off.clear()
        self._wake_readers()

    def _wake_readers(self) -> None:
        self._may_read, self._idle_readers = True, 0
        self._wakings += 1
        self._woken.notify()
        self._changed.notify()

    async def _look(self, listed: list[str]) -> None:
        tops: list[IndexEntry] = []
        unlisted: dict[str, str] = {}
        for path in listed:
            async with self._noting_failure(path, unlisted):
                found = await self._accepted_folder(path)
                if found and not any(is_within(path, top.path) for top in tops):
                    tops.append(found)
        kept = [*unlisted, *(top.path for top in tops)]
        for stored in await self._write(self._index.tops):
            if not any(is_within(stored, path) for path in kept):
                await self._write(partial(self._index.remove, stored, kept))
        for top in tops:
            if not await self._write(partial(self._index.is_listed, top)):
                await self._list(top, unlisted)
        self.records.note_unlisted(unlisted)

    @asynccontextmanager
    async def _noting_failure(self, path: str, unlisted: dict[str, str]) -> AsyncIterator[None]:
        """Record a folder's failure, and go on. Raises `TalkError` only if the whole server fails."""
        try:
            yield
        except TalkError as error:
            await self._check_reachable()
            if path not in self.records.unlisted():
                log.warning("cannot list a folder of documents", status=error.status)
            unlisted[path] = str(error)

    async def _accepted_folder(self, path: str) -> IndexEntry | None:
        async with self._requests:
            found = await self._files.folder(path)
            if not found and (known := self.records.all().get(path)) and known.seen:
                await self._files.check_reachable()
        is_news = self.records.see(path, found[0].id, found[1]) if found else self.records.see(path, None)
        records = self.records.all()
        if is_news and (fault := folder_fault(path, (), records)):
            log.error("a folder of documents is not searched", folder=path, reason=fault)
        return found[0] if found and records[path].is_usable else None

    async def _list(self, folder: IndexEntry, unlisted: dict[str, str]) -> None:
        """List the folder and what has changed below it. Any that cannot be is added to `unlisted`."""
        changed: list[IndexEntry] = []
        async with self._noting_failure(folder.path, unlisted):
            async with self._requests:
                children = await self._files.children(folder.path)
            changed = await self._write(partial(self._index.set_children, folder, children))
            self._wake_readers()
        for each in changed:
            await self._list(each, unlisted)
        if not any(is_within(path, folder.path) for path in unlisted):
            await self._write(partial(self._index.note_listed, folder))

    async def _read_files(self) -> None:
        while True:
            wakings = self._wakings
            if not (waiting := await self._next_waiting()):
                if not await self._write(self._index.sweep) and wakings == self._wakings:
                    await self._rest()
                continue
            file, tries = waiting
            try:
                await self._read(file, tries)
            except TalkError as error:  # the server is down, which is no fault of the file's
                self.error, self._may_read = str(error), False
            self._reading.discard(file.path)

    async def _next_waiting(self) -> tuple[IndexEntry, int] | None:
        """A file that no other reader has, and how often it has failed."""
        async with self._writing:
            if not self._may_read:
                return None
            taken = self._reading | self._put_off
            if waiting := await anyio.to_thread.run_sync(self._index.next_waiting, taken, MOST_TRIES):
                self._reading.add(waiting[0].path)
            return waiting

    async def _rest(self) -> None:
        """Wait until there may be more to read."""
        self._idle_readers += 1
        self._changed.notify()
        await self._woken.wait()

    async def _read(self, file: IndexEntry, tries: int) -> None:
        try:
            passages, note = await self._passages(file, tries)
        except Failed as failed:
            if isinstance(failed.text, Message) and failed.text.reason == "document.no_reader":
                raise TalkError("cannot start the process that opens files") from None
            await self._write(partial(self._index.finish, file, [], failed.text))
        except TalkError:
            await self._check_reachable()
            await self._write(partial(self._index.note_failure, file))
            self._put_off.add(file.path)
        else:
            await self._write(partial(self._index.finish, file, passages, note))

    async def _passages(self, file: IndexEntry, tries: int) -> tuple[list[DocumentPart], Message | None]:
        """The file's passages, and what was lost of it. Raises `Failed` with why it is skipped."""
        largest = int(self._session.connection.config.max_attachment_size)
        too_large = Failed(Message("not_indexed.too_large", limit=largest))
        if file.media_type.startswith(_MEDIA):
            raise Failed(Message("not_indexed.media"))
        if file.size > largest:
            raise too_large
        if tries >= MOST_TRIES:
            raise Failed(Message("not_indexed.unreadable", tries=MOST_TRIES))
        if self._index.passages >= MOST_PASSAGES:
            raise Failed(Message("not_indexed.index_full", limit=MOST_PASSAGES))
        try:
            async with self._requests:
                content = await self._files.download(file, largest)
        except TooLarge:
            raise too_large from None
        except TalkError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                raise Failed(Message("not_indexed.refused")) from None
            raise
        await self._locales.load_languages([None])
        language = self._locales.of(None).language  # the bot account's, since nobody has sent this file
        # The files in one folder have the same readers, whatever the config lists.
        folder, _, name = file.path.rpartition("/")
        document = await self._reader.read(name, content, MOST_CHARACTERS, language=language, group=folder)
        passages = await anyio.to_thread.run_sync(passages_of, document)
        loss = next((each for each in document.notes if each.reason in (*_LOSSES, *_LOST_PAGES)), None)
        return passages, loss or (None if passages else Message("not_indexed.no_text"))

    async def _check_reachable(self) -> None:
        async with self._requests:
            await self._files.check_reachable()

    async def _write(self, change: Callable[[], T]) -> T:
        async with self._writing:
            return await anyio.to_thread.run_sync(change)
