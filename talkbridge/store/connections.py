"""People's connections: the app passwords with which the daemon acts in their own Nextcloud.

They are in a file beside the database, so that no backup holds one and no restore brings one back.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from talkbridge.store.audit import AuditTrail
from talkbridge.store.database import Database, StoreError
from talkbridge.store.folder import CONNECTIONS, usable
from talkbridge.store.temp_files import replacing


@dataclass(frozen=True, slots=True)
class StoredConnection:
    """One person's app password."""

    user: str
    token: str = field(repr=False)
    connected_at: float
    refused_at: float | None = None
    """Since when Nextcloud has refused it. That may pass, as after an admin's reset of the password."""


@dataclass(frozen=True, slots=True)
class SignIn:
    """A sign-in link that has been sent, and has neither been used nor expired."""

    user: str
    room: str
    """The direct chat that has the link."""
    link: str = field(repr=False)
    poll_token: str = field(repr=False)
    expires_at: float
    is_cancelled: bool = False
    """Whether its user has disconnected since. It is still polled, so that a late grant is revoked."""


@dataclass(slots=True)
class _Content:
    connections: list[StoredConnection] = field(default_factory=list)
    ended: list[StoredConnection] = field(default_factory=list)
    sign_ins: list[SignIn] = field(default_factory=list)


class ConnectionFile:
    """The connections, those that have ended but are not revoked yet, and the sign-ins under way.

    A command may change the file while the daemon runs. Its methods raise `StoreError`.
    """

    def __init__(self, database: Database) -> None:
        self._db = database
        self._path = database.path.with_name(CONNECTIONS)
        self._content = _Content()
        self._version: object = None

    def get(self, user: str) -> StoredConnection | None:
        return next((each for each in self.all() if _is_of(each, user)), None)

    def all(self) -> list[StoredConnection]:
        return self._read().connections

    def unrevoked(self) -> list[StoredConnection]:
        """The app passwords that are no longer used, and that Nextcloud has yet to revoke."""
        return self._read().ended

    def sign_ins(self) -> list[SignIn]:
        return self._read().sign_ins

    def connect(self, user: str, token: str) -> None:
        """Store the user's app password. Any earlier one is left to be revoked."""
        with self._changing() as content:
            content.ended += [each for each in content.connections if _is_of(each, user)]
            content.connections = [each for each in content.connections if not _is_of(each, user)]
            content.connections.append(StoredConnection(user, token, self._db.now()))
            AuditTrail(self._db).record("connected", None, user=user)

    def end(self, user: str, why: str) -> bool:
        """End the user's connection, and leave it to be revoked. Returns whether they had one.

        `why` is for the audit trail. Any sign-in of theirs is cancelled.
        """
        with self._changing() as content:
            ended = [each for each in content.connections if _is_of(each, user)]
            content.ended += ended
            content.connections = [each for each in content.connections if each not in ended]
            content.sign_ins = [
                replace(each, is_cancelled=True) if _is_of(each, user) else each for each in content.sign_ins
            ]
            if ended:
                AuditTrail(self._db).record("disconnected", None, user=user, detail=why)
        return bool(ended)

    def end_all(self, why: str) -> list[str]:
        """End every connection and cancel every sign-in. Returns who was connected."""
        users = [each.user for each in self.all()] + [each.user for each in self.sign_ins()]
        return [user for user in users if self.end(user, why)]

    def reject(self, user: str, token: str, why: str) -> None:
        """Leave an app password to be revoked, which was granted through this user's link but is not used."""
        with self._changing() as content:
            content.ended.append(StoredConnection(user, token, self._db.now()))
            AuditTrail(self._db).record("connection refused", None, user=user, detail=why)

    def note_revoked(self, ended: StoredConnection) -> None:
        with self._changing() as content:
            content.ended = [each for each in content.ended if each.token != ended.token]

    def note_answer(self, connection: StoredConnection, *, is_refused: bool) -> None:
        """Record whether Nextcloud took the app password, if that is news."""
        if is_refused == bool(connection.refused_at):
            return
        with self._changing() as content:
            content.connections = [
                replace(each, refused_at=self._db.now() if is_refused else None)
                if each.token == connection.token
                else each
                for each in content.connections
            ]

    def add_sign_in(self, sign_in: SignIn) -> None:
        with self._changing() as content:
            content.sign_ins.append(sign_in)

    def remove_sign_in(self, sign_in: SignIn) -> None:
        with self._changing() as content:
            content.sign_ins = [each for each in content.sign_ins if each.link != sign_in.link]

    @contextmanager
    def _changing(self) -> Iterator[_Content]:
        with self._db.transaction():  # its lock keeps the bridge and a command from writing at once
            content, saved = self._load(), self._load()
            yield content
            if content != saved:
                with usable(self._path.parent), replacing(self._path) as draft:
                    draft.write_text(json.dumps(asdict(content)))
                self._version = None

    def _read(self) -> _Content:
        """The file's content, which is parsed again only if the file has been replaced."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return _Content()
        if (version := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._version:
            self._content, self._version = self._load(), version
        return self._content

    def _load(self) -> _Content:
        with usable(self._path.parent):
            try:
                saved: dict[str, list[dict[str, Any]]] = json.loads(self._path.read_bytes())
                return _Content(
                    [StoredConnection(**each) for each in saved["connections"]],
                    [StoredConnection(**each) for each in saved["ended"]],
                    [SignIn(**each) for each in saved["sign_ins"]],
                )
            except FileNotFoundError:
                return _Content()
            except (ValueError, TypeError, KeyError):
                raise StoreError(
                    f"{self._path} is damaged: delete it, and have everyone say `connect` again"
                ) from None


def _is_of(entry: StoredConnection | SignIn, user: str) -> bool:
    return entry.user.lower() == user.lower()
