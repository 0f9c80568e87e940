"""Explains a refusal by the systemd unit or by the machine, with the line that would allow the thing."""

import os
import pwd
import re
import shlex
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

GAIN_PRIVILEGES = ("sudo", "su", "doas", "pkexec")
NEEDS_PRIVILEGES = "(?i)no new privileges|must be setuid|effective uid is not 0"

_JOURNALS = (Path("/var/log/journal"), Path("/run/log/journal"))
_LINES_READ = 20
_LONGEST_LINE = 1000
_DENIED = "(?:Access denied|Interactive authentication required)"
_PATH = r"""(?:(?<=['"\u2018])/[^'"\u2019`]*|(?<![\w.])/[^\s:,'"\u2019`]*)"""

_PING = (
    "To allow ping without privileges, put `net.ipv4.ping_group_range = 0 2147483647` "
    "in /etc/sysctl.d/50-ping.conf, and run `sudo sysctl --system`."
)


def in_service() -> bool:
    """Whether this process runs under the unit, or under the copy of it that `doctor` and `ask` use."""
    with suppress(OSError):
        return bool(re.search(r"/talkbridge(-trial-\w+)?\.service\b", Path("/proc/self/cgroup").read_text()))
    return False


def explain(output: str) -> str:
    """What would allow the thing that a failed program's output complains of. It may be empty."""
    lines = [line[:_LONGEST_LINE].replace("\0", "") for line in output.splitlines()[-_LINES_READ:]]
    for complaint, remedy in _REMEDIES.items():
        for line in reversed(lines):
            if (match := re.search(complaint, line)) and (advice := remedy(match)):
                return advice
    return ""


def why_not_run(program: Path) -> str:
    """For `doctor`: why this program is certain to fail. Empty if nothing is known against it."""
    name = program.name
    if name in GAIN_PRIVILEGES:
        return _no_privileges()
    if name == "journalctl" and _is_journal_closed():
        return _journal()
    if name in ("ping", "ping6") and not _may_ping() and _gains_no_privileges():
        return _PING
    return ""


def caution(words: Sequence[str]) -> str:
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


def _in_unit(line: str) -> str:
    if not in_service():
        return ""
    return f"To allow this, add `{line}` under [Service] with `sudo systemctl edit talkbridge`, and restart."


def _polkit_rule(verb: str, unit: str) -> str:
    rule = (
        f'polkit.addRule(function (action, subject) {{ if (subject.user == "{_user()}" && '
        'action.id == "org.freedesktop.systemd1.manage-units" && '
        f'action.lookup("verb") == "{verb}" && action.lookup("unit") == "{unit}") '
        "return polkit.Result.YES; });"
    )
    return f"install polkit, and add this to /etc/polkit-1/rules.d/50-talkbridge.rules: `{rule}`"


def _as_a_unit() -> str:
    return (
        "Put the job in a unit of its own, such as job.service, and run `systemctl start job`. "
        f"To allow that, {_polkit_rule('start', 'job.service')}"
    )


def _no_privileges() -> str:
    return f"Nothing in the service can gain privileges. {_as_a_unit()}" if in_service() else ""


def _no_transient_units() -> str:
    return f"A grant for systemd-run would let every agent run anything as root. {_as_a_unit()}"


def _journal() -> str:
    return _in_unit("SupplementaryGroups=systemd-journal") or (
        f"To allow this, run `sudo usermod -aG systemd-journal {_user()}`, and log in again."
    )


def _is_journal_closed() -> bool:
    files = [file for folder in _JOURNALS for file in folder.glob("*/system.journal")]
    return bool(files) and not any(os.access(file, os.R_OK) for file in files)


def _may_ping() -> bool:
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        with suppress(OSError), socket.socket(socket.AF_INET, kind, socket.IPPROTO_ICMP):
            return True
    return False


def _gains_no_privileges() -> bool:
    """Otherwise ping gets the right to a raw socket from its own file."""
    with suppress(OSError):
        return "NoNewPrivs:\t1" in Path("/proc/self/status").read_text()
    return False


def _read_only(line: str) -> str:
    """A complaint may start with the program's own path, and names the file after that."""
    paths = [Path(found[0]) for found in re.finditer(_PATH, line) if found.start() or line.count(": ") < 2]
    places = (paths[-1], *paths[-1].parents) if paths else ()
    folder = next((place for place in places if os.path.isdir(place)), "FOLDER")  # noqa: PTH112
    advice = _in_unit(f"ReadWritePaths={shlex.quote(str(folder))}")
    return advice and f"{advice} The folder must also let {_user()} write."


def why_not_found(path: Path) -> str:
    """Names a folder on the way that is closed to us, such as a home folder. Empty if there is none."""
    for folder in reversed(path.parents):
        if os.path.isdir(folder) and not os.access(folder, os.X_OK):  # noqa: PTH112
            line = f"sudo setfacl -m u:{_user()}:x {shlex.quote(str(folder))}"
            return f"{_user()} may not enter {folder}. Move the file out of it, or run `{line}`."
    return ""


_REMEDIES: dict[str, Callable[[re.Match[str]], str]] = {
    NEEDS_PRIVILEGES: lambda _: _no_privileges(),
    rf"Failed to start transient \w+ unit: {_DENIED}": lambda _: _no_transient_units(),
    rf"Failed to ([a-z-]+) ([\w@:.-]+\.[a-z]+): {_DENIED}": lambda match: (
        f"To allow this, {_polkit_rule(match[1], match[2])}"
    ),
    "No journal files were opened due to insufficient permissions": lambda _: _journal(),
    "dmesg: read kernel buffer failed": lambda _: f"Run `journalctl --dmesg` instead. {_journal()}",
    r"ping6?: (icmp open )?socket: (Operation not permitted|Permission denied)": lambda _: _PING,
    r"dubious ownership in (?:the )?repository at '?([^'`]+?)[.']$": lambda match: (
        f"To allow this, run `sudo git config --system --add safe.directory {shlex.quote(match[1])}`."
    ),
    "(?i)read-only file system": lambda match: _read_only(match.string),
    r"(/dev/[\w/.-]+)\W.*Operation not permitted": lambda match: _in_unit(f"DeviceAllow={match[1]} rw"),
    "Permission denied": lambda match: next(
        filter(None, (why_not_found(Path(path)) for path in re.findall(_PATH, match.string))), ""
    ),
}
