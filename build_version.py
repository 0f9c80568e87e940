"""The version of a build. Every commit has its own, so that pip upgrades to it. It needs no tag.

    0.3.0.post20270105093000+57.g1a2b3c4d   a clone: the commit's time in UTC, its number and its hash
    0.3.0.post20270105093000+g1a2b3c4d      a shallow clone or an archive, which cannot count commits
    0.3.0+src.9f8e7d6c                      a copy with no history: a digest of the source

Changes that are not committed add the digest too. An sdist keeps the version that it was built with.
"""

import hashlib
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

RELEASE = "0.3.0"

_ROOT = Path(__file__).resolve().parent
_SOURCE = ("pyproject.toml", "talkbridge")
_ARCHIVED = "$Format:%ct %H$"  # `git archive` fills this in, by .gitattributes


def version() -> str:
    if (_ROOT / ".git").exists():  # a repository further up is someone else's
        with suppress(OSError, subprocess.CalledProcessError):
            return _of_clone()
    if not _ARCHIVED.startswith("$"):
        return _of_commit(_ARCHIVED)
    return f"{RELEASE}+{_digest()}"


def _of_clone() -> str:
    shallow = _git("rev-parse", "--is-shallow-repository") == "true"
    # The number orders commits of the same second, as a rebase makes them.
    number = "" if shallow else _git("rev-list", "--count", "HEAD") + "."
    committed = _of_commit(_git("log", "-1", "--no-show-signature", "--format=%ct %H"), number)
    return f"{committed}.{_digest()}" if _git("status", "--porcelain", "--", *_SOURCE) else committed


def _of_commit(stamp: str, number: str = "") -> str:
    seconds, commit = stamp.split()
    return f"{RELEASE}.post{datetime.fromtimestamp(int(seconds), UTC):%Y%m%d%H%M%S}+{number}g{commit[:8]}"


def _digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(path for name in _SOURCE for path in (_ROOT / name, *(_ROOT / name).rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(_ROOT)) + b"\0" + path.read_bytes())
    return f"src.{digest.hexdigest()[:8]}"


def _git(*arguments: str) -> str:
    # Root may build from a user's clone, and must leave no file of its own there.
    command = ["git", "-c", f"safe.directory={_ROOT}", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, check=True).stdout.strip()
