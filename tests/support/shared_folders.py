"""Folders that a person fills and shares with the bot, on the simulator or a real server."""

from contextlib import suppress
from itertools import accumulate
from urllib.parse import quote

from tests.support.simulator.nextcloud import SHARES, HttpError


class SharedFolders:
    """`owner`'s files. Paths are theirs, and a shared folder is at the top of the bot's files."""

    def __init__(self, url, owner, bot):
        self._url, self._owner, self._bot = url, owner, bot
        self._folders = set()

    def put(self, path, content):
        for folder in accumulate(path.split("/")[:-1], "{}/{}".format):
            if folder not in self._folders:
                with suppress(HttpError):  # it is there already
                    self._send("MKCOL", folder)
                self._folders.add(folder)
        self._send("PUT", path, content=content.encode() if isinstance(content, str) else content)

    def move(self, path, to):
        self._send("MOVE", path, headers={"Destination": self._address(self._owner, to)})

    def delete(self, path):
        self._send("DELETE", path)

    def share(self, folder):
        self._owner._session.ocs("POST", SHARES, shareType=0, shareWith=self._bot.id, path=f"/{folder}")

    def unshare(self, folder):
        self._send("DELETE", folder, account=self._bot)

    def _address(self, account, path):
        return f"{self._url}/remote.php/dav/files/{quote(f'{account.id}/{path}')}"

    def _send(self, method, path, account=None, **options):
        account = account or self._owner
        account._session.send(method, quote(f"/remote.php/dav/files/{account.id}/{path}"), **options)
