"""All durable state, in one SQLite file."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from talkbridge.common.clock import Clock
from talkbridge.store.accounts import AccountTable
from talkbridge.store.age_clock import AgeClock
from talkbridge.store.alerts import AlertTable
from talkbridge.store.audit import AuditTrail
from talkbridge.store.chats import ChatTable
from talkbridge.store.connections import ConnectionFile
from talkbridge.store.copies import CopyTable
from talkbridge.store.database import StoreError
from talkbridge.store.devices import DeviceTable
from talkbridge.store.erasure import Erasure
from talkbridge.store.folder import open_database
from talkbridge.store.forwarded import ForwardedTable
from talkbridge.store.history import HistoryTable
from talkbridge.store.keys import KeyTable
from talkbridge.store.memories import MemoryTable
from talkbridge.store.notes import NoteTable
from talkbridge.store.posts import PostTable
from talkbridge.store.proposals import ProposalTable
from talkbridge.store.relays import RelayTable
from talkbridge.store.reminders import ReminderTable
from talkbridge.store.responses import ResponseTable
from talkbridge.store.rooms import RoomTable
from talkbridge.store.sentinel import SentinelFile
from talkbridge.store.sources import SourceTable
from talkbridge.store.tasks import TaskTable
from talkbridge.store.usage import UsageTable

__all__ = ["Store", "StoreError"]


class Store:
    """The database and its tables. Opening a folder creates or migrates it. Use it as a context manager."""

    def __init__(self, folder: Path, clock: Clock | None = None) -> None:
        self.database = open_database(folder, clock or Clock())
        self.rooms = RoomTable(self.database)
        self.tasks = TaskTable(self.database)
        self.proposals = ProposalTable(self.database)
        self.posts = PostTable(self.database)
        self.copies = CopyTable(self.database, self.posts)
        self.forwarded = ForwardedTable(self.database, self.posts)
        self.history = HistoryTable(self.database)
        self.relays = RelayTable(self.database, self.posts)
        self.reminders = ReminderTable(self.database)
        self.notes = NoteTable(self.database)
        self.sources = SourceTable(self.database)
        self.erasure = Erasure(
            self.database, self.tasks, self.history, self.proposals, self.posts, self.relays, self.sources
        )
        self.audit = AuditTrail(self.database)
        self.age_clock = AgeClock(self.database, clock or Clock())
        self.database.now = self.age_clock.now
        self.sentinel = SentinelFile(self.database)
        self.memories = MemoryTable(self.database)
        self.usage = UsageTable(self.database)
        self.alerts = AlertTable(self.database)
        self.accounts = AccountTable(self.database)
        self.keys = KeyTable(self.database)
        self.devices = DeviceTable(self.database)
        self.connections = ConnectionFile(self.database)
        self.chats = ChatTable(self.database)
        self.responses = ResponseTable(self.database, self.age_clock)

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def transaction(self, *, synced: bool = True) -> AbstractContextManager[None]:
        """See `Database.transaction`."""
        return self.database.transaction(synced=synced)

    def fact(self, name: str) -> Any:
        """The JSON value stored under this name, or None."""
        return self.database.fact(name)

    def set_fact(self, name: str, value: object) -> None:
        self.database.set_fact(name, value)
