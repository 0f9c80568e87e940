"""The listed folders: which one a file belongs to, and whether each is still the folder that it was.

Anyone can share a folder with the bot, under any name. So the first folder that is seen under a listed name
is remembered by its id, in the store and not in the index, and any other is refused until it is accepted.
"""

import shlex
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace

from talkbridge.config import Config
from talkbridge.store import Store

_FACT = "document_folders"
_UNLISTED = "documents_unlisted"
_ASKED = "documents_asked"
_DONE = "documents_rebuilt"


@dataclass(frozen=True, slots=True)
class FolderRecord:
    """What is known of one listed path."""

    accepted: int | None = None
    """The id of the folder that may be read there."""
    seen: int | None = None
    """The id of the folder that was there at the last look, if any was."""
    owner: str = ""

    @property
    def is_usable(self) -> bool:
        return self.seen is not None and self.seen == self.accepted

    def seeing(self, folder: int | None, owner: str) -> "FolderRecord":
        return FolderRecord(self.accepted or folder, folder, owner)


class FolderRecords:
    """The records, and what the commands ask of a running bridge."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> dict[str, FolderRecord]:
        return {path: FolderRecord(**each) for path, each in (self._store.fact(_FACT) or {}).items()}

    def see(self, path: str, folder: int | None, owner: str = "") -> bool:
        """Record what is at the path, and return whether that is news."""
        old = self.all().get(path)
        if old and old == old.seeing(folder, owner):
            return False
        with self._store.transaction():
            self._save(path, self.all().get(path, FolderRecord()).seeing(folder, owner))
        return True

    def accept(self, path: str) -> None:
        """Accept the folder that was last seen at the path."""
        with self._store.transaction():
            record = self.all()[path]
            self._save(path, replace(record, accepted=record.seen))

    def unlisted(self) -> dict[str, str]:
        """Why Nextcloud did not list each of these folders at the last look."""
        return self._store.fact(_UNLISTED) or {}

    def note_unlisted(self, errors: dict[str, str]) -> None:
        if errors != self.unlisted():
            self._store.set_fact(_UNLISTED, errors)

    def listing_faults(self, folder: str, listed: Collection[str]) -> list[str]:
        """A line for each folder in this listed one that Nextcloud did not list."""
        errors = self.unlisted().items()
        return [
            f"{path} cannot be listed: {why}" for path, why in errors if innermost(path, listed) == folder
        ]

    def ask_for_rebuild(self) -> None:
        self._store.set_fact(_ASKED, (self._store.fact(_ASKED) or 0) + 1)

    @property
    def is_rebuild_due(self) -> bool:
        return bool(self._store.fact(_ASKED) != self._store.fact(_DONE))

    def note_rebuild_begun(self) -> None:
        self._store.set_fact(_DONE, self._store.fact(_ASKED))

    def _save(self, path: str, record: FolderRecord) -> None:
        self._store.set_fact(_FACT, (self._store.fact(_FACT) or {}) | {path: asdict(record)})


def listed_paths(config: Config) -> list[str]:
    """Every agent's folders. Each comes after those that it is in."""
    return sorted({path for agent in config.agents.values() for path in agent.documents})


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def innermost(path: str, folders: Iterable[str]) -> str | None:
    """The listed folder whose readers a file has."""
    return max((each for each in folders if is_within(path, each)), key=len, default=None)


def never_found(path: str, listed: Collection[str], records: Mapping[str, FolderRecord]) -> list[str]:
    """The listed folders in this one that have never been seen.

    One that is misspelt would give its files to this one's readers, so this one is not searched meanwhile.
    """
    inside = (each for each in listed if each != path and is_within(each, path))
    return [each for each in inside if not records.get(each, FolderRecord()).accepted]


def folder_fault(path: str, listed: Collection[str], records: Mapping[str, FolderRecord]) -> str | None:
    """Why one of an agent's folders is not searched, and what to do. None also before the first look."""
    if not (record := records.get(path)):
        return None
    if record.seen is None:
        return "the bot's account has no such folder: share it with the bot, or correct the path"
    if not record.is_usable:
        return (
            f"refused, because a different folder now has this name. It belongs to {record.owner}. "
            f"If that is right, run `talkbridge documents accept {shlex.quote(path)}`"
        )
    if missing := [each for each in never_found(path, listed, records) if each in records]:
        return f"not searched until {missing[0]} is found, since those files have readers of their own"
    return None


def folder_faults(config: Config, records: FolderRecords) -> dict[str, list[str]]:
    """A line for each folder that is not searched or cannot be listed, by agent."""
    faults: dict[str, list[str]] = {}
    known = records.all()
    for name, agent in config.agents.items():
        for path in agent.documents:
            found = [
                folder_fault(path, agent.documents, known),
                *records.listing_faults(path, agent.documents),
            ]
            for fault in filter(None, found):
                faults.setdefault(name, []).append(f"documents {path}: {fault}")
    return faults
