"""A file that came with a message, and the queries that open it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from talkbridge.sdk.queries import Query, SendQuery, from_thread


@dataclass(frozen=True, slots=True)
class Photo:
    """An image that is upright, fits any model's limits, and has no location or other metadata."""

    content: bytes = field(repr=False)
    media_type: str
    """Either "image/jpeg" or "image/png"."""


@dataclass(frozen=True, slots=True)
class Download(Query[bytes]):
    """Asks for the content of the attachment at this index: by default, of the task's own request."""

    attachment: int
    task: int | None = None
    """An earlier task of its chat."""
    message: int | None = None
    """An earlier message of its room."""


@dataclass(frozen=True, slots=True)
class ReadText(Query[str]):
    """Asks for a document's text or a recording's transcript, or its first `limit` characters."""

    source: Download
    name: str
    media_type: str
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class ReadPhoto(Query[Photo]):
    """Asks for an attached image as a `Photo`."""

    source: Download
    name: str


@dataclass(frozen=True, slots=True)
class FitImage(Query[Photo]):
    """Asks for an image that the agent has, such as one from a tool, as a `Photo`."""

    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file or voice message. Nothing is downloaded until the agent reads it.

    Each method has a twin for an async handler, and raises `Failed` with a reason that the asker may see.
    """

    name: str
    media_type: str
    size: int
    voice: bool
    _send: SendQuery = field(repr=False, compare=False)
    _source: Download = field(repr=False, compare=False)

    def read(self) -> bytes:
        """The content, as it is."""
        return from_thread("read", self.aread)

    async def aread(self) -> bytes:
        return await self._send(self._source)

    def text(self, limit: int | None = None) -> str:
        """A document's text or a recording's transcript, or its first `limit` characters.

        Notes in square brackets follow it, if something could not be read or had to be assumed.
        """
        return from_thread("text", lambda: self.atext(limit))

    async def atext(self, limit: int | None = None) -> str:
        return await self._send(ReadText(self._source, self.name, self.media_type, limit))

    def photo(self) -> Photo:
        """An image, fit to send to a model."""
        return from_thread("photo", self.aphoto)

    async def aphoto(self) -> Photo:
        return await self._send(ReadPhoto(self._source, self.name))


@dataclass(frozen=True, slots=True)
class Attached:
    """An `Attachment`, as plain data."""

    name: str
    media_type: str
    size: int
    voice: bool


def attachments_of(
    files: Sequence[Attached], send: SendQuery, *, task: int | None = None, message: int | None = None
) -> list[Attachment]:
    """The files of one request or message, as an agent gets them. `Download` describes the address."""
    return [
        Attachment(file.name, file.media_type, file.size, file.voice, send, Download(index, task, message))
        for index, file in enumerate(files)
    ]
