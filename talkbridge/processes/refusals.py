"""Explains a refusal by the confinement or, through `grants`, by the unit: which line would allow it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError

from talkbridge.processes import grants
from talkbridge.processes.policy import ACCESS, Access, Policy

_REFUSED = re.compile(
    r"permission denied|operation not permitted|cross-device link|read-only file system|EACCES|EPERM",
    re.IGNORECASE,
)
_MISSING = re.compile(r"no such file|ENOENT", re.IGNORECASE)
_WORD = re.compile(r"""['"\u2018]([^'"\u2019]+)['"\u2019]|([^\s:'"]*/[^\s:,'"]*)|(?<=: )([^\s:]+)(?=: )""")
_LINES_READ = 20
_LONGEST_LINE = 1000

_CLOSED = {
    "config": "the bridge's config, which is closed to agents",
    "credentials": "one of the bridge's credentials, which are closed to agents",
    "secret": "a secret that the config names, which is closed to agents",
    "disk": "a whole disk, which is closed to agents",
    "installation": "installed code, which agents can only read",
}


@dataclass(frozen=True, slots=True)
class Confined:
    """How a worker is confined."""

    agent: str
    policy: Policy
    config_folder: Path
    own_folder: Path
    bridges_home: Path

    @property
    def way_out(self) -> str:
        return f"set `confine: false` under agents.{self.agent}"

    def explain(self, output: str, cwd: Path) -> str:
        for line in reversed(output.splitlines()[-_LINES_READ:]):
            if re.search(grants.NEEDS_PRIVILEGES, line) and not grants.in_service():
                return f"A confined agent cannot gain privileges. To allow that, {self.way_out}."
            if not (_REFUSED.search(line) or _MISSING.search(line)):
                continue
            why = self.why_refused if _REFUSED.search(line) else self._why_missing
            for name in map("".join, _WORD.findall(line[:_LONGEST_LINE].replace("\0", ""))):
                if reason := why(cwd / name):
                    return reason
        return ""

    def why_refused(self, path: Path) -> str:
        """Empty if the confinement allows everything there."""
        path = Path(os.path.realpath(path))
        kind = self.policy.kind_of(path)
        own, or_else = f"the agent's own folder, {self.own_folder}", f"or {self.way_out}."
        if kind == "state":
            return f"{path} is in the bridge's state, which is closed to agents. Use {own}, {or_else}"
        if kind in _CLOSED:
            return f"{path} is {_CLOSED[kind]}. To allow this, {self.way_out}."
        if kind == "config folder":
            entry = path.relative_to(self.config_folder.resolve()).parts[:1] or ["NAME"]
            return (
                f"{path} is beside the config, where agents can only read. Use {own}, "
                f"or create it and add `writable: [{entry[0]}]` under agents.{self.agent}."
            )
        if re.match(r"/proc/\d+/", str(path)):
            return f"A confined agent cannot look into other processes. To allow that, {self.way_out}."
        if not kind and str(path.parent) in self.policy.fixed and os.access(path.parent, os.W_OK):
            return (
                f"Agents cannot add or remove files directly in {path.parent}, since the bridge's are "
                f"below it. Use a folder that is already there, or {own}, {or_else}"
            )
        return ""

    def _why_missing(self, path: Path) -> str:
        """Says where the file is, if its path was meant to start from somewhere other than the own folder."""
        path, own = Path(os.path.realpath(path)), self.own_folder.resolve()
        if own not in path.parents:
            return ""
        for folder, fix in (
            (self.config_folder, "Give its full path, or add `cwd: .` to the command or server."),
            (self.bridges_home, "Copy it there, or give its full path."),
        ):
            if os.path.exists(meant := folder / path.relative_to(own)):  # noqa: PTH110
                advice = self.why_refused(meant) if self.is_hidden(meant) else fix
                return f"There is a {meant}, but the agent's folder and home are {own}. {advice}"
        return ""

    def is_hidden(self, path: Path) -> bool:
        kind = self.policy.kind_of(Path(os.path.realpath(path)))
        return kind is not None and ACCESS[kind] == Access.NONE


confined: Confined | None = None
"""Set in a worker that is confined."""


def explain(output: str, cwd: Path | None = None) -> str:
    """What was refused and what would allow it, going by a program's output. It may be empty."""
    return (confined and confined.explain(output, cwd or Path())) or grants.explain(output)


def explain_error(error: BaseException) -> str:
    """The same for an exception. `subprocess` keeps what a failed program printed in its error."""
    if isinstance(error, CalledProcessError):
        return explain(os.fsdecode(error.stderr or error.output or ""))
    return explain(str(error)) if isinstance(error, OSError) else ""


def why_not_run(program: Path) -> str:
    """Why this program cannot work here. Empty if nothing is known against it."""
    if reason := grants.why_not_run(program):
        return reason
    if confined and program.name in grants.GAIN_PRIVILEGES:
        return (
            f"{program.name} cannot gain privileges in a confined agent. To allow that, {confined.way_out}."
        )
    return why_not_read(str(program), None)


def why_not_read(word: str, cwd: Path | None) -> str:
    """Why a command cannot read the file that this argument names. Empty if it can, or if it names none."""
    path = (cwd or Path()) / word
    is_file = os.path.isfile(path)  # noqa: PTH113 (Path's raises if we may not look)
    return confined.why_refused(path) if confined and is_file and confined.is_hidden(path) else ""
