"""Explains a refusal by the confinement or, through `grants`, by the unit: which line would allow it."""

import os
import pwd
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError

from talkbridge.language import Message, Text, english
from talkbridge.processes import grants
from talkbridge.processes.policy import ACCESS, FileAccess, Policy

_REFUSED = re.compile(
    r"permission denied|operation not permitted|cross-device link|read-only file system|EACCES|EPERM",
    re.IGNORECASE,
)
_MISSING = re.compile(r"no such file|ENOENT", re.IGNORECASE)
_SSH_FAILED = re.compile(r"Host key verification failed|Permission denied \(publickey")
_WORD = re.compile(r"""['"\u2018]([^'"\u2019]+)['"\u2019]|([^\s:'"]*/[^\s:,'"]*)|(?<=: )([^\s:]+)(?=: )""")
_LINES_READ = 20
_LONGEST_LINE = 1000


@dataclass(frozen=True, slots=True)
class ConfinedWorker:
    """How this worker is confined, from which a refusal can be explained."""

    agent: str
    policy: Policy
    config_folder: Path
    own_folder: Path
    bridges_home: Path

    def advice_for(self, output: str, cwd: Path) -> Text:
        """What the confinement refused, going by the last lines of a program's output. It may be empty."""
        for line in reversed(output.splitlines()[-_LINES_READ:]):
            if re.search(grants.NEEDS_PRIVILEGES, line) and not grants.in_service():
                return Message("confined.privileges", agent=self.agent)
            if not (_REFUSED.search(line) or _MISSING.search(line)):
                continue
            why = self.why_refused if _REFUSED.search(line) else self._why_missing
            for name in map("".join, _WORD.findall(line[:_LONGEST_LINE].replace("\0", ""))):
                if reason := why(cwd / name):
                    return reason
        if _SSH_FAILED.search(output) and self._ssh_looks_elsewhere():
            return Message("confined.ssh", folder=str(self.own_folder / ".ssh"))
        return ""

    def _ssh_looks_elsewhere(self) -> bool:
        """Whether the agent's keys are not where ssh looks, which is the account's home and not `HOME`."""
        with suppress(KeyError):  # a container's user may have no account
            if self.is_hidden(Path(pwd.getpwuid(os.getuid()).pw_dir, ".ssh")):
                return True
        return (self.own_folder / ".ssh").is_dir()

    def why_refused(self, path: Path) -> Text:
        """Why the confinement limits this path, and what would allow more. Empty if it allows everything."""
        path = Path(os.path.realpath(path))
        kind, agent, own = self.policy.kind_of(path), self.agent, str(self.own_folder)
        if kind == "state":
            return Message("confined.state", path=str(path), own=own, agent=agent)
        if kind in ("config", "credentials", "secret", "disk", "installation"):
            return Message(f"confined.is_{kind}", path=str(path), agent=agent)
        if kind == "config folder":
            entry = path.relative_to(self.config_folder.resolve()).parts[:1] or ["NAME"]
            return Message("confined.beside_config", path=str(path), own=own, entry=entry[0], agent=agent)
        if re.match(r"/proc/\d+/", str(path)):
            return Message("confined.other_process", agent=agent)
        if not kind and str(path.parent) in self.policy.fixed and os.access(path.parent, os.W_OK):
            return Message("confined.fixed_folder", folder=str(path.parent), own=own, agent=agent)
        return ""

    def _why_missing(self, path: Path) -> Text:
        """Says where the file is, if its path was meant to start from somewhere other than the own folder."""
        path, own = Path(os.path.realpath(path)), self.own_folder.resolve()
        if own not in path.parents:
            return ""
        for folder, fix in (
            (self.config_folder, Message("confined.give_cwd")),
            (self.bridges_home, Message("confined.copy_it")),
        ):
            if os.path.exists(meant := folder / path.relative_to(own)):  # noqa: PTH110
                advice = self.why_refused(meant) if self.is_hidden(meant) else fix
                return Message("confined.elsewhere", path=str(meant), own=str(own), remedy=advice)
        return ""

    def is_hidden(self, path: Path) -> bool:
        """Whether the agent may not even read this path."""
        kind = self.policy.kind_of(Path(os.path.realpath(path)))
        return kind is not None and ACCESS[kind] == FileAccess.NONE


confined: ConfinedWorker | None = None
"""Set in a worker that is confined."""


def advice_for(output: str, cwd: Path | None = None) -> Text:
    """What was refused and what would allow it, going by a program's output. It may be empty."""
    return (confined and confined.advice_for(output, cwd or Path())) or grants.advice_for(output)


def explain(output: str, cwd: Path | None = None) -> str:
    """That advice in English, for the log, for `doctor` and for a model."""
    return english(advice_for(output, cwd))


def explain_error(error: BaseException) -> str:
    """The advice in English for an exception. A `CalledProcessError` holds what the program printed."""
    if isinstance(error, CalledProcessError):
        return explain(os.fsdecode(error.stderr or error.output or ""))
    return explain(str(error)) if isinstance(error, OSError) else ""


def why_not_run(program: Path) -> str:
    """Why this program cannot work here. Empty if nothing is known against it."""
    if reason := grants.why_not_run(program):
        return english(reason)
    if confined and program.name in grants.GAIN_PRIVILEGES:
        way_out = f"set `confine: false` under agents.{confined.agent}"
        return f"{program.name} cannot gain privileges in a confined agent. To allow that, {way_out}."
    return why_not_read(str(program), None)


def why_not_read(word: str, cwd: Path | None) -> str:
    """Why a command cannot read the file that this argument names. Empty if it can, or if it names none."""
    path = (cwd or Path()) / word
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path's raises if we may not look)
    return english(confined.why_refused(path)) if confined and is_file and confined.is_hidden(path) else ""
