"""Has a confined process open each document and photo, and checks what it answers."""

import json
import os
from dataclasses import dataclass

import anyio
import structlog
from pydantic import TypeAdapter

from talkbridge.common.clock import Clock
from talkbridge.documents import limits
from talkbridge.documents.document import Document
from talkbridge.language import Message, english
from talkbridge.processes.fork_server import ForkServer
from talkbridge.sdk.attachment import Photo
from talkbridge.sdk.outputs import Failed

log = structlog.get_logger()

_AT_ONCE = min(max(os.cpu_count() or 1, 2), 4)
_LONGEST_ANSWER = 12 * limits.MOST_CHARACTERS  # bytes


@dataclass(frozen=True, slots=True)
class _Opened:
    """The first line of the process's answer. An image's bytes follow it."""

    refusal: Message | None = None
    document: Document | None = None
    media_type: str | None = None


class DocumentReader:
    """Opens files that nobody trusts. It costs nothing until it is used, and its owner calls `close`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._server = ForkServer("talkbridge.documents.formats")
        self._turns = anyio.Semaphore(_AT_ONCE)
        self._answers: TypeAdapter[_Opened] | None = None

    async def read(
        self,
        name: str,
        content: bytes,
        limit: int = limits.MOST_CHARACTERS,
        *,
        language: str = "en",
        group: str | None = None,
    ) -> Document:
        """The file's text, or its first `limit` characters. Raises `Failed` with the reason.

        The `language` of whoever sent it decides between encodings that a short text would fit equally.
        Files of one `group` may be opened by the same process, so they must have the same readers.
        """
        try:
            opened, _ = await self._open(name, content, limit, language, group)
        except Failed:
            self._server.end_kept_forks()  # a damaged file may have left a library in any state
            raise
        if not opened.document:
            raise _too_complex(name)
        return opened.document

    async def fit_image(self, name: str, content: bytes) -> Photo:
        """The image upright, scaled down and without metadata. Raises `Failed`."""
        opened, image = await self._open(name, content, None)
        if opened.media_type not in ("image/jpeg", "image/png"):
            raise _too_complex(name)
        return Photo(image, opened.media_type)

    def close(self) -> None:
        self._server.close()

    async def _open(
        self, name: str, content: bytes, limit: int | None, language: str = "", group: str | None = None
    ) -> tuple[_Opened, bytes]:
        """With a limit on its characters the file is read as a document, and with none as an image."""
        head = json.dumps([name, limit, language]).encode() + b"\n"
        async with self._turns:
            with self._clock.move_on_after(limits.SECONDS) as waiting:
                try:
                    answer = await self._server.call(head, content, longest=_LONGEST_ANSWER, group=group)
                except OSError as error:
                    log.error("cannot start the process that opens files", error=str(error))
                    raise Failed(Message("document.no_reader", name=name)) from None
        if waiting.cancelled_caught:
            raise Failed(Message("document.too_slow", name=name, seconds=limits.SECONDS))
        line, _, rest = answer.partition(b"\n")
        self._answers = self._answers or TypeAdapter(_Opened)
        try:
            opened = self._answers.validate_json(line)
            for message in filter(
                None, [opened.refusal, *(opened.document.notes if opened.document else ())]
            ):
                _check(message)
        except (ValueError, LookupError, TypeError):  # it died, or the file has taken it over
            raise _too_complex(name) from None
        if opened.refusal:
            raise Failed(opened.refusal)
        return opened, rest


def _check(message: Message) -> None:
    """Raises unless this is a message about a document, and can be put into words."""
    if not message.reason.startswith("document") or not english(message):
        raise ValueError(message.reason)


def _too_complex(name: str) -> Failed:
    return Failed(Message("document.too_complex", name=name, megabytes=limits.MEMORY_MB))
