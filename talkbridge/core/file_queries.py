"""Answers a task's queries for a file: its content, its text, or an image that is fit to send."""

from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import TypeVar, cast

from talkbridge.access import Access
from talkbridge.common.clock import HOUR, Clock
from talkbridge.config.sections import TranscribeConfig
from talkbridge.core.jobs import locale_of
from talkbridge.core.queries import Queries
from talkbridge.core.room_queries import RoomQueries
from talkbridge.core.rooms import FoundFile
from talkbridge.core.voice import VoiceMessages, is_recording
from talkbridge.documents.document import Document, DocumentPart
from talkbridge.documents.limits import MOST_CHARACTERS
from talkbridge.documents.reader import DocumentReader
from talkbridge.language import Message
from talkbridge.sdk.attachment import Download, FitImage, Photo, ReadPhoto, ReadText
from talkbridge.sdk.outputs import Failed
from talkbridge.store.sources import SourceTable
from talkbridge.store.tasks import Task

_Opened = TypeVar("_Opened", str, Photo)

_CACHED_FOR = HOUR
_MOST_CACHED = 200
_LARGEST_CACHE = 16_000_000  # characters and bytes


class FileQueries:
    """Opens the files that a task may read. Each follow-up opens them again, so the results are cached.

    The file's message is read every time, so one that has been deleted or changed never comes from the cache.
    """

    def __init__(
        self,
        rooms: RoomQueries,
        sources: SourceTable,
        access: Access,
        clock: Clock,
        reader: DocumentReader,
        voice: VoiceMessages,
    ) -> None:
        self._rooms = rooms
        self._sources = sources
        self._access = access
        self._clock = clock
        self._reader = reader
        self._voice = voice
        self._cache: dict[Hashable, tuple[float, str | Photo | Message]] = {}  # least recently used first

    def register(self, queries: Queries) -> None:
        queries.register(Download, self._content)
        queries.register(ReadText, self._text)
        queries.register(ReadPhoto, self._photo)
        queries.register(FitImage, self._fitted)

    async def _content(self, task: Task, query: Download) -> bytes:
        source, file = await self._rooms.find_file(task, query)
        self._sources.note_read(task.id, source)
        return await file.download()

    async def _text(self, task: Task, query: ReadText) -> str:
        limit = MOST_CHARACTERS if query.limit is None else min(max(query.limit, 0), MOST_CHARACTERS)
        if is_recording(query.media_type):
            agent = self._access.config.agents.get(task.agent)
            if not agent or not agent.transcribe:
                raise Failed(Message("transcription.not_set_up", name=query.name))
            variant = f"{agent.transcribe.base_url} {agent.transcribe.model}"
            read = partial(self._transcript, agent.transcribe, query, limit)
        else:
            variant = (await locale_of(task, self._access)).language
            read = partial(self._document, variant, query, limit)
        source, file = await self._rooms.find_file(task, query.source)
        self._sources.note_read(task.id, source)  # it may be deleted while it is opened
        text = await self._opened(file, (limit, variant), read)
        self._sources.note_read(task.id, source, text)
        return text

    async def _document(self, language: str, query: ReadText, limit: int, content: bytes) -> str:
        return (await self._reader.read(query.name, content, limit, language=language)).text

    async def _transcript(
        self, settings: TranscribeConfig, query: ReadText, limit: int, content: bytes
    ) -> str:
        said = await self._voice.transcript(settings, query.name, query.media_type, content)
        return Document([DocumentPart(said)], [Message("document_note.transcript")]).cut(limit).text

    async def _photo(self, task: Task, query: ReadPhoto) -> Photo:
        source, file = await self._rooms.find_file(task, query.source)
        self._sources.note_read(task.id, source)
        return await self._opened(file, "photo", partial(self._reader.fit_image, query.name))

    async def _fitted(self, task: Task, query: FitImage) -> Photo:
        return await self._reader.fit_image(query.name, query.content)

    async def _opened(
        self, file: FoundFile, variant: Hashable, open_: Callable[[bytes], Awaitable[_Opened]]
    ) -> _Opened:
        """What `open_` makes of the file. The `variant` is whatever else that depends on."""
        key = file.version, variant
        cached = self._cache.pop(key, None)
        opened = cached[1] if cached else await _result_or_refusal(open_, await file.download())
        if file.version:
            self._cache[key] = self._clock.monotonic(), opened
        self._evict()
        if isinstance(opened, Message):
            raise Failed(opened)
        return cast(_Opened, opened)

    def _evict(self) -> None:
        size, cutoff = 0, self._clock.monotonic() - _CACHED_FOR
        for count, (key, (used_at, opened)) in enumerate(reversed(list(self._cache.items()))):
            size += len(opened.content if isinstance(opened, Photo) else str(opened))
            if count >= _MOST_CACHED or size > _LARGEST_CACHE or used_at < cutoff:
                del self._cache[key]


async def _result_or_refusal(
    open_: Callable[[bytes], Awaitable[str | Photo]], content: bytes
) -> str | Photo | Message:
    """The result or the refusal. Both are cached, or a slow file would hold up each follow-up."""
    try:
        return await open_(content)
    except Failed as failed:
        reason = failed.text.reason if isinstance(failed.text, Message) else ""
        if not reason.startswith("document.") or reason == "document.no_reader":
            raise
        return cast(Message, failed.text)
