"""Has Landlock enforce a policy.

Landlock can only allow, and a rule on a folder covers all that is in it. So a folder on the way to a
protected place is split: it gets only the access that all of its entries may have, and each entry gets a
rule of its own.
"""

import os
import stat
import struct
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from talkbridge.processes.kernel import syscall
from talkbridge.processes.policy import ACCESS, FileAccess, Policy, original_of

STOPS_TRUNCATION = 3
"""The first version that does."""

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_GET_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_KNOWN_TO = {1: (1 << 13) - 1, 2: (1 << 14) - 1, 3: (1 << 15) - 1}
# Names can be listed everywhere. Otherwise `ls /` would fail, and so would an import from beside the config.
_RIGHTS = {
    FileAccess.NONE: _READ_DIR,
    FileAccess.READ: _READ_DIR | _READ_FILE | _EXECUTE,
    FileAccess.WRITE: _KNOWN_TO[3],
}

_TEMPORARY = ("/tmp/", "/var/tmp/")
_SETTLED_AFTER = 100_000_000  # nanoseconds: two changes within one tick leave a folder with the same time


def version() -> int:
    """The version of Landlock's interface, its ABI. Raises OSError if there is none."""
    return syscall(_CREATE_RULESET, None, 0, _GET_VERSION)


def allow_only_reading(folders: Collection[str]) -> None:
    """Restrict this thread, and all that it starts, to reading in these folders. Raises OSError."""
    known = _KNOWN_TO[min(version(), max(_KNOWN_TO))]
    ruleset = syscall(_CREATE_RULESET, struct.pack("Q", known), 8, 0)
    for path in filter(os.path.isdir, folders):
        folder = os.open(path, os.O_PATH)
        syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _READ_DIR | _READ_FILE, folder), 0)
        os.close(folder)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


class Ruleset:
    """The rules for one policy, and for the files as they are now."""

    def __init__(self, policy: Policy, version: int) -> None:
        self._policy = policy
        self._known = _KNOWN_TO[min(version, max(_KNOWN_TO))]
        self._limits = _limits(policy)
        self._limited_in: defaultdict[str, list[str]] = defaultdict(list)
        for path in self._limits.keys() - {"/"}:
            self._limited_in[path.rpartition("/")[0] or "/"].append(path)
        # A hard link or a bind mount is the same file by another name, and would share its rule.
        self._shared = {
            identity: limit for path, limit in self._limits.items() if (identity := _identity(path))
        }
        self._split: list[_SplitFolder] = []

    def enforce(self) -> None:
        """Restrict this thread, and all that it starts."""
        self._ruleset = syscall(_CREATE_RULESET, struct.pack("Q", self._known), 8, 0)
        try:
            self._allow("/", FileAccess.WRITE, None)
            syscall(_RESTRICT_SELF, self._ruleset, 0)
        finally:
            os.close(self._ruleset)

    def missed_files(self) -> list[str]:
        """The files that have appeared or been replaced since the last call, and so have no rule."""
        paths = (path for folder in self._split for path in folder.changes())
        return [path for path in paths if self._would_allow(Path(path))]

    def _would_allow(self, path: Path) -> bool:
        kind = self._policy.kind_of(path)
        hidden = kind is not None and ACCESS[kind] == FileAccess.NONE
        return not hidden and not original_of(path.name) and os.access(path, os.R_OK)

    def _allow(self, path: str, access: FileAccess, inherited: FileAccess | None) -> None:
        """Add the rules for a path and all below it. `inherited` is what a rule above it gives already."""
        if kind := self._policy.places.get(path):
            access = ACCESS[kind]
        whole = min(access, self._limits.get(path, access))
        if inherited is None or whole > inherited:
            self._add_rule(path, whole)
        entries = {*self._limited_in[path]}
        if whole < access:
            self._split.append(folder := _SplitFolder(path))
            entries |= self._without_hidden_copies(folder.entries)
        for entry in entries:
            if entry in self._limits:
                self._allow(entry, access, whole)
            else:
                self._add_rule(entry, access)

    def _without_hidden_copies(self, paths: Collection[str]) -> set[str]:
        copies = (Path(path) for path in paths if original_of(path.rpartition("/")[2]))
        return {*paths} - {str(one) for one in copies if self._policy.kind_of(one) in ("config", "secret")}

    def _add_rule(self, path: str, access: FileAccess) -> None:
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it is gone, or this user cannot reach it anyway
            return
        try:
            found = os.fstat(file)
            access = min(access, self._shared.get((found.st_dev, found.st_ino), access))
            rights = _RIGHTS[access] & (
                self._known if stat.S_ISDIR(found.st_mode) else self._known & _OF_A_FILE
            )
            if rights:
                with suppress(OSError):  # such as a namespace's file, which Landlock does not govern
                    syscall(_ADD_RULE, self._ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, file), 0)
        finally:
            os.close(file)


class _SplitFolder:
    """A folder whose entries each have a rule."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._changed_at: int | None = None
        self.entries: dict[str, int] = {}
        """The inode of each, by its path. A symbolic link needs no rule, and is left out."""
        self._read()

    def changes(self) -> list[str]:
        """The entries that were replaced or added since the last call.

        In a temporary folder new entries never stop coming, so only replaced ones count there.
        """
        before = self.entries
        self._read()
        if self.entries is before:
            return []
        changed = [path for path, inode in self.entries.items() if before.get(path) != inode]
        if f"{self._path}/".startswith(_TEMPORARY):
            return [path for path in changed if path in before]
        return changed

    def _read(self) -> None:
        with suppress(OSError):
            changed_at = os.stat(self._path).st_ctime_ns  # noqa: PTH116 (this runs before each job)
            if changed_at != self._changed_at:
                self._changed_at = changed_at if time.time_ns() - changed_at > _SETTLED_AFTER else None
                with os.scandir(self._path) as entries:
                    self.entries = {one.path: one.inode() for one in entries if not one.is_symlink()}


def _limits(policy: Policy) -> dict[str, FileAccess]:
    """For each place and each folder on the way to one, the most access that a rule on it may give."""
    limits = dict.fromkeys(policy.fixed, FileAccess.READ)
    for place, kind in policy.places.items():
        for path in accumulate(place.split("/"), "{}/{}".format):
            limits[path or "/"] = min(ACCESS[kind], limits.get(path or "/", FileAccess.WRITE))
    return limits


def _identity(path: str) -> tuple[int, int] | None:
    """The file's device and inode, or None if it cannot be found."""
    with suppress(OSError):
        found = os.lstat(path)
        return found.st_dev, found.st_ino
    return None
