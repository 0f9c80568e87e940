"""API keys. Each acts as one user, and only its digest is kept."""

import hashlib
import hmac
import json
import secrets
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from talkbridge.store.audit import AuditTrail
from talkbridge.store.database import Database
from talkbridge.store.devices import DeviceTable
from talkbridge.store.sidecar import save_sidecar

SCOPES = ("ask", "dispatch", "approve")


@dataclass(frozen=True, slots=True)
class Key:
    """An API key, without its secret."""

    id: int
    name: str
    prefix: str
    digest: bytes
    user: str
    scopes: list[str]
    agents: list[str]
    """Empty for every agent that the user may ask."""
    created_at: float
    revoked_at: float | None

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> "Key":
        return cls(**{**row, "scopes": json.loads(row["scopes"]), "agents": json.loads(row["agents"])})

    def covers(self, agent: str) -> bool:
        """Whether the key may be used with this agent."""
        return not self.agents or agent in self.agents


class KeyTable:
    """The API keys, revoked ones included."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._audit = AuditTrail(database)

    def create(self, name: str, user: str, scopes: Sequence[str], agents: Sequence[str] = ()) -> str:
        """Make a key and return its text. Only a digest is stored, so the text cannot be shown again."""
        prefix = secrets.token_hex(6)
        text = f"tb_{prefix}_{secrets.token_hex(24)}"
        with self._db.transaction():
            self._db.insert(
                "keys",
                name=name,
                prefix=prefix,
                digest=_digest(text),
                user=user,
                scopes=json.dumps(list(scopes)),
                agents=json.dumps(list(agents)),
                created_at=self._db.now(),
            )
            self._audit.record("key created", None, user=user, detail=f"{name}: {', '.join(scopes)}")
        return text

    def authenticate(self, text: str) -> Key | None:
        """The unrevoked key that has this text, or None."""
        prefix = text.removeprefix("tb_").partition("_")[0]
        found = self._select("prefix = ? AND revoked_at IS NULL", prefix)
        return next((key for key in found if hmac.compare_digest(key.digest, _digest(text))), None)

    def named(self, name: str) -> Key | None:
        """The unrevoked key of this name, or None. A revoked key's name may be used again."""
        return next(iter(self._select("name = ? AND revoked_at IS NULL", name)), None)

    def all(self) -> list[Key]:
        return self._select("TRUE ORDER BY id")

    def live(self) -> list[Key]:
        """The keys that are not revoked, oldest first."""
        return self._select("revoked_at IS NULL ORDER BY id")

    def first_spelling(self, user: str) -> str | None:
        """The user id as the oldest of their keys has it."""
        return next((key.user for key in self._select("user = ? COLLATE NOCASE ORDER BY id", user)), None)

    def revoke(self, key: Key) -> None:
        """Revoke the key, and the phones that are registered under it."""
        devices = DeviceTable(self._db)
        with self._db.transaction():
            self._db.update("keys", "id = ?", key.id, revoked_at=self._db.now())
            self._audit.record("key revoked", None, user=key.user, detail=key.name)
            for device in devices.under(key.id):
                devices.set_status(device, "revoked")
            save_sidecar(self._db)

    def _select(self, where: str, *parameters: object) -> list[Key]:
        return [Key.from_row(row) for row in self._db.rows(f"SELECT * FROM keys WHERE {where}", *parameters)]


def _digest(text: str) -> bytes:
    # The secret is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(text.encode()).digest()
