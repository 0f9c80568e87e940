"""Detects that the database is a restored copy, which may be older than what the bridge last did.

The sentinel is an empty file in the state folder. The database records its name, inode and ctime, and each
renewal makes a new one. So an older database names a file that is gone, and in a copied folder the file has
another inode. A rollback of the whole file system keeps both, and is not detected.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from talkbridge.store.database import Database
from talkbridge.store.devices import DeviceTable
from talkbridge.store.folder import SENTINEL_PREFIX, usable
from talkbridge.store.keys import KeyTable
from talkbridge.store.sidecar import read_sidecar, save_sidecar
from talkbridge.store.temp_files import sync

FACT = "seal"
BROKEN = "broken"
"""What a backup records in place of an identity."""


class SentinelFile:
    """The sentinel file of one database."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._folder = database.path.parent
        recorded, present = database.fact(FACT), self._files()
        self.shows_restore = recorded not in present if recorded else bool(present)
        """Whether the database and the sentinel file disagreed when the store was opened."""

    def renew(self) -> None:
        """Replace the sentinel, so that every earlier copy of the database will be detected.

        Call it in the transaction of a change that must not be forgotten, after making that change.
        """
        with self._db.transaction(), usable(self._folder):
            save_sidecar(self._db)
            file = self._folder / f"{SENTINEL_PREFIX}{secrets.token_hex(8)}"
            file.touch(mode=0o600)
            sync(file, self._folder)
            self._db.set_fact(FACT, _identity(file))
            # Until the commit the old file stays too, so a kill at any moment leaves the right one.
            self._db.after_commit(self._remove_others)

    def apply_sidecar(self) -> None:
        """Copy back from the sidecar the revocations, claims and used numbers that the database lacks."""
        keys, devices = KeyTable(self._db), DeviceTable(self._db)
        with self._db.transaction():
            sidecar = read_sidecar(self._db)
            for key in keys.all():
                if key.prefix in sidecar.revoked_keys and key.revoked_at is None:
                    keys.revoke(key)
            for device in devices.all():
                if device.id in sidecar.revoked_devices and device.status != "revoked":
                    devices.set_status(device, "revoked")
            for user in sidecar.claims:
                self._db.run("INSERT OR IGNORE INTO claims (user) VALUES (?)", user)
            self._db.skip_ids_through("proposals", sidecar.last_proposal)
            self._db.skip_ids_through("tasks", sidecar.last_task)

    def _files(self) -> dict[str, Path]:
        """The sentinel files in the folder, by `_identity`."""
        files = {}
        for file in self._folder.glob(f"{SENTINEL_PREFIX}*"):
            with suppress(FileNotFoundError):  # a command may look while the bridge renews
                files[_identity(file)] = file
        return files

    def _remove_others(self) -> None:
        recorded = self._db.fact(FACT)
        with usable(self._folder):
            for identity, file in self._files().items():
                if identity != recorded:
                    file.unlink()
            sync(self._folder)


def _identity(file: Path) -> str:
    status = file.stat()
    return f"{file.name} {status.st_ino} {status.st_ctime_ns}"
