"""Downloads the file that a message shares, and never another that has taken its path."""

from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

import structlog

from talkbridge.core.rooms import FoundFile
from talkbridge.language import Message
from talkbridge.sdk.outputs import Failed
from talkbridge.store.tasks import StoredAttachment
from talkbridge.talk.client.connection import TalkError, TooLarge
from talkbridge.talk.client.dav import DavClient
from talkbridge.talk.client.models import SharedFile
from talkbridge.talk.client.ocs import OcsClient
from talkbridge.talk.client.session import Session

log = structlog.get_logger()

_FOLDER_TYPE = "httpd/unix-directory"
_MOST_TRIES = 3  # someone may be saving the file just now
_CHANGED = (HTTPStatus.NOT_FOUND, HTTPStatus.PRECONDITION_FAILED)


class Downloads:
    """Downloads attachments. Each download reads the message for the file's path, and requires its ETag."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._client = OcsClient(session)
        self._dav = DavClient(session)

    async def find(
        self, room: str, request_id: int, attachment: StoredAttachment, seen: SharedFile | None = None
    ) -> FoundFile:
        """A file that a request shares or quotes. `seen` is what a read of its message has just shown.

        This and the download raise `Failed` with a reason for the asker.
        """
        if attachment.media_type == _FOLDER_TYPE:
            raise Failed(Message("download.folder", name=attachment.name))
        if attachment.size > self._session.connection.config.max_attachment_size:
            raise self._too_large(attachment)
        look_up = partial(self._look_up, room, request_id, attachment)
        file = seen or await look_up()
        version = file.etag and f"{file.path} {file.etag}"
        return FoundFile(version, partial(self._download, attachment, file, look_up))

    async def _download(
        self, attachment: StoredAttachment, file: SharedFile, look_up: Callable[[], Awaitable[SharedFile]]
    ) -> bytes:
        largest = self._session.connection.config.max_attachment_size
        for tries in range(_MOST_TRIES):
            file = await look_up() if tries else file
            try:
                return await self._dav.download(self._session.user_id, file.path, file.etag, largest)
            except TooLarge:
                raise self._too_large(attachment) from None
            except TalkError as error:
                log.warning("cannot download", error=str(error), status=error.status)
                if error.status not in _CHANGED:
                    break
        raise Failed(Message("download.failed", name=attachment.name))

    async def _look_up(self, room: str, request_id: int, attachment: StoredAttachment) -> SharedFile:
        try:
            request = (await self._client.find(room, [request_id])).get(request_id)
        except TalkError as error:
            log.warning("cannot download", error=str(error), status=error.status)
            raise Failed(Message("download.failed", name=attachment.name)) from None
        message = request.parent if request and attachment.quoted else request
        if not (message and message.file):
            raise Failed(Message("download.unshared", name=attachment.name))
        return message.file

    def _too_large(self, attachment: StoredAttachment) -> Failed:
        limit = self._session.connection.config.max_attachment_size.human_readable(decimal=True)
        return Failed(Message("download.too_large", name=attachment.name, limit=limit))
