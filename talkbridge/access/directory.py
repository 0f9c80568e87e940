"""What `Access` asks Nextcloud about people."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Protocol

from talkbridge.store.accounts import AccountEvidence


class AccountUnreadable(Exception):
    """Nextcloud gave no answer about an account. The message says why."""


@dataclass(frozen=True, slots=True)
class FoundAccount:
    user: str
    """The id as Nextcloud spells it."""
    is_enabled: bool


@dataclass(frozen=True, slots=True)
class DeletionCheck:
    """What a trace says of the account that left it."""

    trace: AccountEvidence
    deleted_at: float | None
    """The latest time at which it can have been deleted, or None if it has not been."""


class Directory(Protocol):
    """`groups` raises `GroupsUnreadable`, and the others raise `AccountUnreadable`."""

    async def groups(self, user: str) -> Set[str]: ...

    async def find(self, user: str) -> FoundAccount | None: ...

    async def follow(self, trace: AccountEvidence) -> DeletionCheck | None:
        """None if Talk no longer shows the trace."""

    async def open_chat(self, user: str) -> str | None:
        """The token of the bot's direct chat with the user, or None if the server allows none."""
