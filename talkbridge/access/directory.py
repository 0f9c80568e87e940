"""The interface through which `Access` asks Nextcloud about accounts and groups."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Protocol

from talkbridge.store.accounts import AccountEvidence


class AccountUnreadable(Exception):
    """Nextcloud gave no answer about an account. The message says why."""


@dataclass(frozen=True, slots=True)
class FoundAccount:
    """An account that exists in Nextcloud."""

    user: str
    """The id as Nextcloud spells it."""
    is_enabled: bool


@dataclass(frozen=True, slots=True)
class DeletionCheck:
    """What one piece of evidence shows about whether its account was deleted."""

    evidence: AccountEvidence
    deleted_at: float | None
    """The latest time at which the account can have been deleted, or None if it was not."""


class Directory(Protocol):
    """Nextcloud's users and groups. `groups` raises `GroupsUnreadable`, and the rest `AccountUnreadable`."""

    async def groups(self, user: str) -> Set[str]:
        """The ids of the user's groups."""

    async def find(self, user: str) -> FoundAccount | None:
        """The account with this user id, ignoring case, or None if there is none."""

    async def check_deletion(self, evidence: AccountEvidence) -> DeletionCheck | None:
        """What the evidence shows now, or None if Talk no longer has that message or chat."""

    async def open_chat(self, user: str) -> str | None:
        """The token of the bot's direct chat with the user, or None if the server allows none."""

    async def language(self, user: str | None) -> str | None:
        """The language tag of a user, or for None of the bot. None if there is no such account."""

    async def zone(self, user: str | None) -> str | None:
        """The time zone of a user who exists, or for None of the bot. None if their profile has none."""
