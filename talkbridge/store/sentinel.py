"""Tells whether the store may be older than what the bridge last did.

The seal is an empty file that the database names, with its inode and the time of its last change, which no
copy keeps. Each renewal makes another. So an older database names a file that is gone, and a copied folder
has the file under another identity. A file system that is rolled back whole keeps both, and is not noticed.
"""

import secrets
from contextlib import suppress
from pathlib import Path

from talkbridge.store.database import Database
from talkbridge.store.devices import DeviceTable
from talkbridge.store.drafts import sync
from talkbridge.store.folder import SEAL, usable
from talkbridge.store.keys import KeyTable
from talkbridge.store.sidecar import read_sidecar, save_sidecar

FACT = "seal"
BROKEN = "broken"
"""What a backup records in place of an identity."""


class SentinelFile:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._folder = database.path.parent
        recorded, present = database.fact(FACT), self._files()
        self.shows_restore = recorded not in present if recorded else bool(present)
        """As it was when the store was opened."""

    def renew(self) -> None:
        """Call it in the transaction of a change that must not be forgotten, after making that change."""
        with self._db.transaction(), usable(self._folder):
            save_sidecar(self._db)
            file = self._folder / f"{SEAL}{secrets.token_hex(8)}"
            file.touch(mode=0o600)
            sync(file, self._folder)
            self._db.set_fact(FACT, _identity(file))
            # Until the commit the old file stays too, so a kill at any moment leaves the right one.
            self._db.after_commit(self._remove_others)

    def apply_sidecar(self) -> None:
        """Bring back the revocations, claims and used numbers that the database has forgotten."""
        keys, devices = KeyTable(self._db), DeviceTable(self._db)
        with self._db.transaction():
            lasting = read_sidecar(self._db)
            for key in keys.all():
                if key.prefix in lasting.revoked_keys and key.revoked_at is None:
                    keys.revoke(key)
            for device in devices.all():
                if device.id in lasting.revoked_devices and device.status != "revoked":
                    devices.set_status(device, "revoked")
            for user in lasting.claims:
                self._db.run("INSERT OR IGNORE INTO claims (user) VALUES (?)", user)
            self._db.skip_ids_through("proposals", lasting.last_proposal)
            self._db.skip_ids_through("tasks", lasting.last_task)

    def _files(self) -> dict[str, Path]:
        """By identity."""
        files = {}
        for file in self._folder.glob(f"{SEAL}*"):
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
