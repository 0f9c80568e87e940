"""Answers a task's queries for the text of a file, or for an image that is fit to send."""

from talkbridge.access import Access
from talkbridge.core.jobs import locale_of
from talkbridge.core.queries import Queries
from talkbridge.core.voice import VoiceMessages, is_recording
from talkbridge.documents.document import Document, DocumentPart
from talkbridge.documents.limits import MOST_CHARACTERS
from talkbridge.documents.reader import DocumentReader
from talkbridge.language import Message
from talkbridge.sdk.attachment import FitImage, Photo, ReadPhoto, ReadText
from talkbridge.sdk.outputs import Failed
from talkbridge.store.tasks import Task


class FileQueries:
    """Gets each file through its `Download`, so a task can open only what it could download."""

    def __init__(
        self, queries: Queries, access: Access, documents: DocumentReader, voice: VoiceMessages
    ) -> None:
        self._queries = queries
        self._access = access
        self._documents = documents
        self._voice = voice

    def register(self) -> None:
        self._queries.register(ReadText, self._text)
        self._queries.register(ReadPhoto, self._photo)
        self._queries.register(FitImage, self._fitted)

    async def _text(self, task: Task, query: ReadText) -> str:
        limit = MOST_CHARACTERS if query.limit is None else min(max(query.limit, 0), MOST_CHARACTERS)
        if not is_recording(query.media_type):
            content = await self._queries.answer(task, query.source)
            language = (await locale_of(task, self._access)).language
            return (await self._documents.read(query.name, content, limit, language=language)).text
        agent = self._access.config.agents.get(task.agent)
        if not agent or not agent.transcribe:
            raise Failed(Message("transcription.not_set_up", name=query.name))
        content = await self._queries.answer(task, query.source)
        said = await self._voice.transcript(agent.transcribe, query.name, query.media_type, content)
        return Document([DocumentPart(said)], [Message("document_note.transcript")]).cut(limit).text

    async def _photo(self, task: Task, query: ReadPhoto) -> Photo:
        return await self._documents.fit_image(query.name, await self._queries.answer(task, query.source))

    async def _fitted(self, task: Task, query: FitImage) -> Photo:
        return await self._documents.fit_image(query.name, query.content)
