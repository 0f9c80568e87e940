"""A command line: a program and its arguments, with placeholders such as `{unit}` for values."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Self

from pydantic import RootModel, model_validator

# Other braces are plain text, as in `{{.Names}}`, `{{end}}` and `{print $1}`.
_PLACEHOLDER = re.compile(r"\{\{\w+\}\}|(?P<escaped>\\)?\{(?P<name>[A-Za-z_][\w-]*)\}")
_SHELL_SYNTAX = re.compile(r"[|&;<>$*?~`\\\n]")
_SHELLS = {"sh", "ash", "bash", "csh", "dash", "fish", "ksh", "tcsh", "zsh", "flock", "runuser", "su"}
# What comes before a script, with a NUL after each word: `-c` in any of its forms, and then only options.
_BEFORE_A_SCRIPT = re.compile(r"\0(?:-[A-Za-z]*c[A-Za-z]*|--command)\0(?:[-+]\w*[oO]\0\w+\0|[-+][\w-]*\0)*\Z")


class CommandLine(RootModel[tuple[str, ...]]):
    """A program and its arguments, from a YAML list or from a string that needs no shell."""

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        if isinstance(value, str):
            if found := _SHELL_SYNTAX.search(value.strip()):  # a YAML block ends with a line break
                raise ValueError(
                    f"no shell reads this, so {found[0]!r} would have no effect: write a list, as in "
                    "[df, -h], or name a shell, as in [sh, -c, 'df -h | tail -1']"
                )
            return shlex.split(value)
        if isinstance(value, list) and not all(isinstance(word, str) for word in value):
            raise ValueError('put quotes around an item that has braces, brackets or `: `, as in "{unit}"')
        return value

    @model_validator(mode="after")
    def _names_a_program(self) -> Self:
        if not self.root or not self.program:
            raise ValueError("is empty: give a program and its arguments, as in [df, -h]")
        if _names(self.program):
            raise ValueError("the program's own name cannot hold a placeholder: write a command for each")
        if " " in self.program and "/" not in self.program:
            raise ValueError("put commas between the program and its arguments, as in [df, -h]")
        return self

    @property
    def program(self) -> str:
        return self.root[0]

    @property
    def placeholders(self) -> list[str]:
        return [name for word in self.root for name in _names(word)]

    @property
    def read_by_a_shell(self) -> set[str]:
        """The placeholders in the script of `sh -c`, or after `ssh`, whose far end runs a shell."""
        names: set[str] = set()
        for position, word in enumerate(self.root[1:], 1):
            before = {PurePath(earlier).name for earlier in self.root[:position]}
            lead = "".join(f"{earlier}\0" for earlier in self.root[:position])
            is_script = word.startswith("--command=") or _BEFORE_A_SCRIPT.search(lead)
            if (is_script and before & _SHELLS) or "ssh" in before:
                names.update(_names(word))
        return names

    def fill(self, values: Mapping[str, str]) -> list[str]:
        """The words with each placeholder filled, in one pass so that braces in a value stay."""

        def replace(match: re.Match[str]) -> str:
            if match["name"] and not match["escaped"]:
                return values[match["name"]]
            return match[0].removeprefix("\\")

        return [_PLACEHOLDER.sub(replace, word) for word in self.root]


def _names(word: str) -> list[str]:
    return [match["name"] for match in _PLACEHOLDER.finditer(word) if match["name"] and not match["escaped"]]
