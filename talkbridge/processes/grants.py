"""Explains a refusal by the systemd unit or by the machine, with the line that would allow the thing."""

import os
import pwd
import re
import shlex
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from talkbridge.language import Message, Text

GAIN_PRIVILEGES = ("sudo", "su", "doas", "pkexec")
NEEDS_PRIVILEGES = "(?i)no new privileges|must be setuid|effective uid is not 0"
SYSTEMD_CREDENTIALS = Path("/run/credentials")

_JOURNALS = (Path("/var/log/journal"), Path("/run/log/journal"))
_LINES_READ = 20
_LONGEST_LINE = 1000
_DENIED = "(?:Access denied|Interactive authentication required)"
_PATH = r"""(?:(?<=['"\u2018])/[^'"\u2019`]*|(?<![\w.])/[^\s:,'"\u2019`]*)"""

_PING = Message("grant.ping")


def in_service() -> bool:
    """Whether this process runs under the unit, or under the copy of it that `doctor` and `ask` use."""
    with suppress(OSError):
        return bool(re.search(r"/talkbridge(-trial-\w+)?\.service\b", Path("/proc/self/cgroup").read_text()))
    return False


def advice_for(output: str) -> Text:
    """What would allow the thing that a failed program's output complains of. It may be empty."""
    lines = [line[:_LONGEST_LINE].replace("\0", "") for line in output.splitlines()[-_LINES_READ:]]
    for complaint, remedy in _REMEDIES.items():
        for line in reversed(lines):
            if (match := re.search(complaint, line)) and (advice := remedy(match)):
                return advice
    return ""


def why_not_run(program: Path) -> Text:
    """For `doctor`: why this program is certain to fail. Empty if nothing is known against it."""
    name = program.name
    if name in GAIN_PRIVILEGES:
        return _no_privileges()
    if name == "journalctl" and _is_journal_closed():
        return _journal()
    if name in ("ping", "ping6") and not _may_ping() and _gains_no_privileges():
        return _PING
    return ""


def caution(words: Sequence[str]) -> Text:
    """For `doctor`: why this command may fail or mislead under the unit. It may be empty."""
    name = Path(words[0]).name
    if not in_service():
        return ""
    if name == "systemd-run":
        return _no_transient_units()
    if name in ("mount", "findmnt") and not {"-N", "--task", "--task=1"} & set(words):
        return "The service sees every mount as read-only. `findmnt --task 1` shows the machine's own."
    return ""


def _user() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # a container's user may have no name
        return str(os.geteuid())


def _in_unit(line: str) -> Text:
    return Message("grant.in_unit", line=line) if in_service() else ""


def _polkit_rule(verb: str, unit: str) -> str:
    return (
        f'polkit.addRule(function (action, subject) {{ if (subject.user == "{_user()}" && '
        'action.id == "org.freedesktop.systemd1.manage-units" && '
        f'action.lookup("verb") == "{verb}" && action.lookup("unit") == "{unit}") '
        "return polkit.Result.YES; });"
    )


def _as_a_unit() -> Message:
    return Message("grant.as_a_unit", rule=_polkit_rule("start", "job.service"))


def _no_privileges() -> Text:
    return Message("grant.no_privileges", remedy=_as_a_unit()) if in_service() else ""


def _no_transient_units() -> Message:
    return Message("grant.no_transient_units", remedy=_as_a_unit())


def _journal() -> Text:
    return _in_unit("SupplementaryGroups=systemd-journal") or Message("grant.journal", user=_user())


def _is_journal_closed() -> bool:
    files = [file for folder in _JOURNALS for file in folder.glob("*/system.journal")]
    return bool(files) and not any(os.access(file, os.R_OK) for file in files)


def _may_ping() -> bool:
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        with suppress(OSError), socket.socket(socket.AF_INET, kind, socket.IPPROTO_ICMP):
            return True
    return False


def _gains_no_privileges() -> bool:
    """Whether programs gain no rights here. Otherwise ping gets a raw socket through its own file."""
    with suppress(OSError):
        return "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    return False


def _read_only(line: str) -> Text:
    """The advice for a line that complains of a read-only file system.

    Such a line may start with the program's own path, and names the file after that.
    """
    paths = [Path(found[0]) for found in re.finditer(_PATH, line) if found.start() or line.count(": ") < 2]
    places = (paths[-1], *paths[-1].parents) if paths else ()
    folder = next((place for place in places if os.path.isdir(place)), "FOLDER")  # noqa: PTH112
    advice = _in_unit(f"ReadWritePaths={shlex.quote(str(folder))}")
    return advice and Message("grant.folder", remedy=advice, user=_user())


def why_not_found(path: Path) -> Text:
    """Names a folder on the way that is closed to us, such as a home folder. Empty if there is none."""
    for folder in reversed(path.parents):
        if os.path.isdir(folder) and not os.access(folder, os.X_OK):  # noqa: PTH112
            if folder == SYSTEMD_CREDENTIALS:
                return Message("grant.credentials", folder=str(folder))
            line = f"sudo setfacl -m u:{_user()}:x {shlex.quote(str(folder))}"
            return Message("grant.closed_folder", user=_user(), folder=str(folder), line=line)
    return ""


_REMEDIES: dict[str, Callable[[re.Match[str]], Text]] = {
    NEEDS_PRIVILEGES: lambda _: _no_privileges(),
    rf"Failed to start transient \w+ unit: {_DENIED}": lambda _: _no_transient_units(),
    rf"Failed to ([a-z-]+) ([\w@:.-]+\.[a-z]+): {_DENIED}": lambda match: Message(
        "grant.polkit", rule=_polkit_rule(match[1], match[2])
    ),
    "No journal files were opened due to insufficient permissions": lambda _: _journal(),
    "dmesg: read kernel buffer failed": lambda _: Message("grant.dmesg", remedy=_journal()),
    r"ping6?: (icmp open )?socket: (Operation not permitted|Permission denied)": lambda _: _PING,
    r"dubious ownership in (?:the )?repository at '?([^'`]+?)[.']$": lambda match: Message(
        "grant.git", folder=shlex.quote(match[1])
    ),
    "(?i)read-only file system": lambda match: _read_only(match.string),
    r"(/dev/[\w/.-]+)\W.*Operation not permitted": lambda match: _in_unit(f"DeviceAllow={match[1]} rw"),
    "Permission denied": lambda match: next(
        filter(None, (why_not_found(Path(path)) for path in re.findall(_PATH, match.string))), ""
    ),
}
