"""One Talk room in memory, for `Dialogue` and the demo."""

import mimetypes
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

from talkbridge.common.clock import Clock
from talkbridge.testing.dav_account import MemoryAccount

_BLANKS = " \t\n\r\0\x0b"  # what Talk trims from a message


@dataclass(frozen=True, slots=True)
class RoomFile:
    """A file that a message shares."""

    name: str
    content: bytes
    is_voice: bool = False

    @property
    def media_type(self) -> str:
        return mimetypes.guess_type(self.name)[0] or "application/octet-stream"


@dataclass(frozen=True, slots=True)
class RoomEntry:
    """A message, or a system message such as a reaction. Its text is as it was sent, with `@name` in it."""

    id: int
    author: str
    text: str
    timestamp: int = 0
    system: str = ""
    """Talk's word for the kind of system message, or "" for an ordinary message."""
    parent_id: int | None = None
    reference: str = ""
    silent: bool = False
    file: RoomFile | None = None
    edited_at: int | None = None
    reactions: Mapping[str, int] = field(default_factory=dict)
    """The count of each emoji."""


class InMemoryRoom:
    """A group room's members and history. While a bridge serves it, use it only on that bridge's thread."""

    def __init__(self, token: str, bot: str, clock: Clock) -> None:
        self.token = token
        self.bot = bot
        self.clock = clock
        self.members = {bot: bot}
        """Each member's display name, by user id."""
        self.timezone, self.language = "UTC", "en"
        """What every member has set in Nextcloud."""
        self.groups: dict[str, list[str]] = {}
        """The members of each group."""
        self._accounts: dict[str, MemoryAccount] = {}
        self.entries: list[RoomEntry] = []
        """Oldest first. Ids count from 1."""
        self.on_entry: Callable[[RoomEntry], None] = lambda entry: None
        """Called with each entry as it is added."""
        self._add_system("conversation_created", bot)

    def account(self, user: str) -> MemoryAccount:
        """A member's own files and calendars, which are empty at first."""
        if user not in self._accounts:
            email, zone = f"{user.lower()}@example.org", ZoneInfo(self.timezone)
            self._accounts[user] = MemoryAccount(user, email, self.members[user], zone)
        return self._accounts[user]

    def get(self, entry_id: int) -> RoomEntry:
        return self.entries[entry_id - 1]

    def post(
        self,
        author: str,
        text: str,
        *,
        reply_to: int | None = None,
        file: RoomFile | None = None,
        reference: str = "",
        silent: bool = False,
    ) -> RoomEntry:
        """Add a message. With a file, the text is its caption."""
        entry = RoomEntry(
            0, author, text.strip(_BLANKS), parent_id=reply_to, reference=reference, silent=silent, file=file
        )
        return self._add(entry)

    def edit(self, message_id: int, text: str) -> RoomEntry:
        """Change a message as its author, and return the system message that announces it."""
        message = self._change(
            replace(self.get(message_id), text=text.strip(_BLANKS), edited_at=int(self.clock.now()))
        )
        return self._add_system("message_edited", message.author, parent_id=message_id)

    def react(self, user: str, message_id: int, emoji: str) -> bool:
        """Add a reaction. Returns False if the user had already added it."""
        if self._reaction(user, message_id, emoji):
            return False
        self._count_reaction(message_id, emoji, 1)
        self._add_system("reaction", user, emoji, message_id)
        return True

    def unreact(self, user: str, message_id: int, emoji: str) -> None:
        """Remove a reaction, if it is there."""
        if reaction := self._reaction(user, message_id, emoji):
            self._count_reaction(message_id, emoji, -1)
            self._change(replace(reaction, system="reaction_deleted"))
            self._add_system("reaction_revoked", user, parent_id=message_id)

    def _reaction(self, user: str, message_id: int, emoji: str) -> RoomEntry | None:
        wanted = ("reaction", user, message_id, emoji)
        later = self.entries[message_id:]
        return next(
            (each for each in later if (each.system, each.author, each.parent_id, each.text) == wanted), None
        )

    def _count_reaction(self, message_id: int, emoji: str, change: int) -> None:
        message = self.get(message_id)
        self._change(replace(message, reactions=Counter(message.reactions) + Counter({emoji: change})))

    def _add_system(self, kind: str, author: str, text: str = "", parent_id: int | None = None) -> RoomEntry:
        return self._add(RoomEntry(0, author, text, system=kind, parent_id=parent_id))

    def _add(self, entry: RoomEntry) -> RoomEntry:
        entry = replace(entry, id=len(self.entries) + 1, timestamp=int(self.clock.now()))
        self.entries.append(entry)
        self.on_entry(entry)
        return entry

    def _change(self, entry: RoomEntry) -> RoomEntry:
        self.entries[entry.id - 1] = entry
        return entry
