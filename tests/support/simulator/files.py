"""A user's files and folders, and what others have shared with them."""

import hashlib
import mimetypes
from dataclasses import dataclass, field
from pathlib import PurePosixPath

FOLDER = "httpd/unix-directory"
SHARES = "Talk"  # the folder in which other people's files appear


@dataclass(eq=False)
class File:
    """A file or a folder. `path` is where its owner keeps it."""

    id: int
    home: "Home"
    path: str
    content: bytes = b""
    is_folder: bool = False
    deleted: bool = False
    modified: int = 0

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def size(self) -> int:
        files = self.home.under(self.path).values() if self.is_folder else [self]
        return sum(len(file.content) for file in files)

    @property
    def etag(self) -> str:
        """A folder's changes with anything below it."""
        below = self.home.under(self.path).values() if self.is_folder else ()
        versions = [(file.path, file.id, file.content) for file in below]
        content = repr(versions).encode() if self.is_folder else self.content
        return hashlib.sha256(b"%d %s" % (self.id, content)).hexdigest()[:32]

    @property
    def media_type(self) -> str:
        if self.is_folder:
            return FOLDER
        guessed = mimetypes.guess_type(self.name)[0] or "application/octet-stream"
        return "audio/wav" if guessed == "audio/x-wav" else guessed


@dataclass(eq=False)
class Home:
    owner: str
    files: dict[str, File] = field(default_factory=dict)  # by path
    quota: int | None = None  # bytes
    trash_size: int = 0

    def find(self, path: str) -> File | None:
        file = self.files.get(path) or self.visible().get(path)
        return file if file and not file.deleted else None

    def visible(self) -> dict[str, File]:
        """All that this user can see, with what is inside the folders that were shared with them."""
        inside = {
            mount + path.removeprefix(folder.path): file
            for mount, folder in self.files.items()
            if folder.is_folder and folder.home is not self and not folder.deleted
            for path, file in folder.home.under(folder.path).items()
        }
        return inside | self.files

    def move(self, path: str, to: str) -> None:
        for known, file in self.under(path).items():
            del self.files[known]
            self.files[to + known.removeprefix(path)] = file
            if file.home is self:
                file.path = to + known.removeprefix(path)

    def under(self, path: str) -> dict[str, File]:
        """What is at the path, with everything inside it."""
        return {known: file for known, file in self.files.items() if f"{known}/".startswith(f"{path}/")}

    def has_folder(self, path: str) -> bool:
        file = self.find(path)
        return not path or bool(file and file.is_folder)

    @property
    def used(self) -> int:
        return sum(len(file.content) for file in self.files.values() if file.home is self)

    def has_room_for(self, size: int) -> bool:
        return self.quota is None or self.used + size <= self.quota

    def delete(self, path: str) -> None:
        """Someone else's file only leaves this home. An own file is gone for everyone."""
        for known, file in self.under(path).items():
            del self.files[known]
            file.deleted = file.deleted or file.home is self

    def path_of(self, file: File) -> str:
        """Where this user finds the file. Someone else's lands in Talk/, renamed on a clash."""
        if file.home is self:
            return file.path
        for path, known in self.files.items():
            if known is file:
                return path
        path, copy, name = f"{SHARES}/{file.name}", 1, PurePosixPath(file.name)
        while self.find(path):
            copy += 1
            path = f"{SHARES}/{name.stem} ({copy}){name.suffix}"
        self.files[path] = file
        return path

    def unshare(self, file: File) -> None:
        if file.home is not self:
            self.delete(self.path_of(file))
