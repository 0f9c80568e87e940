"""Registered phones, and the nonces that keep their signed approvals from being sent twice."""

from dataclasses import dataclass
from typing import Literal

from talkbridge.store.audit import AuditTrail
from talkbridge.store.database import Database
from talkbridge.store.proposals import ProposalTable
from talkbridge.store.sidecar import save_sidecar

DeviceStatus = Literal["active", "pending", "revoked"]


@dataclass(frozen=True, slots=True)
class Device:
    """A registered phone, with the public keys that it signs approvals with."""

    id: str
    key: int
    """The API key that it is registered under."""
    key_name: str
    user: str
    device_key: bytes
    face_id_key: bytes | None
    status: DeviceStatus
    changed_at: float


class DeviceTable:
    """The registered phones. Each change of status is audited, and saved in the sidecar file."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, device_id: str) -> Device | None:
        return next(iter(self._select("devices.id = ?", device_id)), None)

    def under(self, key: int) -> list[Device]:
        """The phones that are registered under this API key."""
        return self._select("key = ?", key)

    def all(self) -> list[Device]:
        return self._select("TRUE ORDER BY changed_at")

    def register(
        self, device_id: str, key: int, device_key: bytes, face_id_key: bytes | None, status: DeviceStatus
    ) -> None:
        """Add a phone, or replace what is known of it."""
        with self._db.transaction():
            values = (device_id, key, device_key, face_id_key, status, self._db.now())
            self._db.run("REPLACE INTO devices VALUES (?, ?, ?, ?, ?, ?)", *values)
            self._record(self._select("devices.id = ?", device_id)[0], status)

    def set_status(self, device: Device, status: DeviceStatus) -> None:
        if status != device.status:
            with self._db.transaction():
                self._db.update("devices", "id = ?", device.id, status=status, changed_at=self._db.now())
                self._record(device, status)

    def nonce_turn(self, number: int) -> int:
        """How many times the proposal's nonce has been replaced."""
        return int(self._db.value("SELECT turn FROM nonces WHERE proposal = ?", number) or 0)

    def replace_nonce(self, number: int) -> None:
        self._db.run("INSERT INTO nonces VALUES (?, 1) ON CONFLICT DO UPDATE SET turn = turn + 1", number)

    def _record(self, device: Device, status: DeviceStatus) -> None:
        if status == "active":
            ProposalTable(self._db).claim(device.user)
        detail = f"{device.id}, under the key {device.key_name}"
        AuditTrail(self._db).record(f"device {status}", None, user=device.user, detail=detail)
        save_sidecar(self._db, reactivated=device.id if status == "active" else None)

    def _select(self, where: str, *parameters: object) -> list[Device]:
        sql = f"""SELECT devices.*, keys.name AS key_name, keys.user
                  FROM devices JOIN keys ON keys.id = devices.key WHERE {where}"""
        return [Device(**row) for row in self._db.rows(sql, *parameters)]
