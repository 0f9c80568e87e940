"""Has Nextcloud revoke the app passwords of connections that have ended."""

from http import HTTPStatus

from talkbridge.store.connections import ConnectionFile
from talkbridge.talk.client.connection import HttpConnection, TalkError
from talkbridge.talk.setup.login import APP_PASSWORD

# Nextcloud does not take the token, so it cannot be revoked with itself. Once it is forgotten, nobody has it.
_NOT_TAKEN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


async def revoke_ended(file: ConnectionFile, connection: HttpConnection) -> TalkError | None:
    """Revoke and forget each one. Returns why some are left for another try, if any are."""
    fault = None
    for ended in file.unrevoked():
        try:
            await connection.as_bearer(ended.token).request("DELETE", APP_PASSWORD)
        except TalkError as error:
            if not error.status:  # the others would fare no better
                return error
            if error.status not in _NOT_TAKEN:
                fault = error
                continue
        file.note_revoked(ended)
    return fault
