"""Downloads the file that a message shares, and never another that has taken its path."""

from http import HTTPStatus

import structlog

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

    async def fetch(self, room: str, request_id: int, attachment: StoredAttachment) -> bytes:
        """The content of a file that a request shares or quotes.

        Raises `Failed` with a reason for the asker.
        """
        name, largest = attachment.name, self._session.connection.config.max_attachment_size
        too_large = Failed(
            Message("download.too_large", name=name, limit=largest.human_readable(decimal=True))
        )
        if attachment.media_type == _FOLDER_TYPE:
            raise Failed(Message("download.folder", name=name))
        if attachment.size > largest:
            raise too_large
        for _ in range(_MOST_TRIES):
            try:
                if not (file := await self._find(room, request_id, quoted=attachment.quoted)):
                    raise Failed(Message("download.unshared", name=name))
                return await self._dav.download(self._session.user_id, file.path, file.etag, largest)
            except TooLarge:
                raise too_large from None
            except TalkError as error:
                log.warning("cannot download", error=str(error), status=error.status)
                if error.status not in _CHANGED:
                    break
        raise Failed(Message("download.failed", name=name))

    async def _find(self, room: str, request_id: int, *, quoted: bool) -> SharedFile | None:
        request = (await self._client.find(room, [request_id])).get(request_id)
        message = request.parent if request and quoted else request
        return message.file if message else None
