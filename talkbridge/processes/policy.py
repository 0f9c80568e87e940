"""What confined code may do with each file."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Literal

PlaceKind = Literal[
    "state", "config", "credentials", "secret", "disk", "config folder", "installation", "own", "writable"
]

_MOST_LINKS = 40  # as in the kernel
_EDITORS_COPY = re.compile(r"\.(.+)\.sw[a-p]|#(.+)#|(.+?)(?:~|\.bak|\.old|\.orig|\.save)")


class FileAccess(IntEnum):
    """What may be done with a file. Each level includes those below it."""

    NONE = 0
    READ = 1
    WRITE = 2


ACCESS: dict[PlaceKind, FileAccess] = {
    "state": FileAccess.NONE,
    "config": FileAccess.NONE,
    "credentials": FileAccess.NONE,
    "secret": FileAccess.NONE,
    "disk": FileAccess.NONE,
    "config folder": FileAccess.READ,
    "installation": FileAccess.READ,
    "own": FileAccess.WRITE,
    "writable": FileAccess.WRITE,
}


@dataclass(frozen=True, slots=True)
class Policy:
    """The protected and the writable places of one agent.

    A file has the access of the nearest place that holds it. Outside them all, it may be written.
    """

    places: dict[str, PlaceKind]
    """By real path."""
    fixed: list[str]
    """The folders on the way to a place. Their entries must stay, or a place could be swapped for another."""

    @classmethod
    def of(cls, places: list[tuple[Path, PlaceKind]]) -> "Policy":
        """The policy for these places. Where two are the same file, the earlier counts."""
        kinds = {os.path.realpath(path): kind for path, kind in reversed(places)}
        protected = (path for path, kind in places if ACCESS[kind] < FileAccess.WRITE)
        return cls(kinds, sorted({str(folder) for path in protected for folder in folders_to(path)}))

    def kind_of(self, path: Path) -> PlaceKind | None:
        """The kind of the nearest place that holds this real path."""
        original = self.places.get(str(path.parent / (original_of(path.name) or path.name)))
        if original in ("config", "secret") and str(path) not in self.places:
            return original
        return next(filter(None, (self.places.get(str(one)) for one in (path, *path.parents))), None)

    def may_change(self, path: Path) -> bool:
        """Whether the mode, owner, times and length of the file at this real path may be changed."""
        kind = self.kind_of(path)
        return str(path) not in self.fixed and (kind is None or ACCESS[kind] == FileAccess.WRITE)


def original_of(name: str) -> str | None:
    """The name of the file that this is a copy of, if it is named as editors and admins name their copies."""
    match = _EDITORS_COPY.fullmatch(name)
    return match[match.lastindex or 0] if match else None


def folders_to(path: Path, links: int = 0) -> Iterator[Path]:
    """Each folder that the kernel looks into to find this path, also by way of symbolic links."""
    folder = Path("/")
    for name in path.absolute().parts[1:]:
        yield folder
        entry = folder / name
        if os.path.islink(entry) and links < _MOST_LINKS:  # noqa: PTH114 (Path's raises if we may not look)
            yield from folders_to(folder / entry.readlink(), links + 1)
            folder = Path(os.path.realpath(entry))
        else:
            folder = folder.parent if name == ".." else entry
