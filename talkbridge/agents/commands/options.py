"""The `commands:` key. Every mistake that can be found without running anything is found here."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from talkbridge.agents.approval_options import ApprovalOptions
from talkbridge.agents.commands.arguments import Argument, BadValue, quoted, spoken
from talkbridge.agents.commands.lines import CommandLine
from talkbridge.common.clock import MINUTE
from talkbridge.common.fields import Duration, MayBeEmpty, Name, Names, Section
from talkbridge.common.settings import suggest
from talkbridge.language import Message
from talkbridge.sdk.action import ApprovalClass

_BRIDGE_WORDS = ("help", "new", "pending", "stop")
_DECISION_WORDS = ("approve", "deny", "go")


def _argument_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text):
        raise ValueError("an argument's name starts with a letter, and takes letters, digits and _")
    return text


class CommandOptions(Section, ApprovalOptions):
    """One entry of `commands:`."""

    description: str = ""
    # These two come before the lines, whose validator reads them.
    args: Annotated[dict[Annotated[str, AfterValidator(_argument_name)], Argument], MayBeEmpty] = Field({})
    cwd: Path | None = None
    run: CommandLine = Field(description="the program and its arguments, as in [df, -h]")
    check: CommandLine | None = None
    verify: CommandLine | None = None
    approval: Literal["free", ApprovalClass] = "consequential"
    timeout: Duration = 5 * MINUTE
    alerts: Names = ()
    sees_personal: bool = False
    """Whether a model may give it a person's own data without asking them, if it is free."""

    @field_validator("run", "check", "verify")
    @classmethod
    def _can_be_run(cls, line: CommandLine | None, info: ValidationInfo) -> CommandLine | None:
        if not line or "args" not in info.data:  # a mistake in `args` has its own message
            return line
        if unknown := next((name for name in line.placeholders if name not in info.data["args"]), None):
            close = f" ({suggest(unknown, info.data['args'])})" if info.data["args"] else ""
            raise ValueError(
                f"{{{unknown}}} is not among this command's `args`{close}: add it there, "
                f"or write '\\{{{unknown}}}' in single quotes for the braces themselves"
            )
        if "/" in line.program and not line.program.startswith("/") and not info.data.get("cwd"):
            raise ValueError("give the program's full path, or add `cwd: .` to start in the config's folder")
        return line

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        used = {name for line in self.lines for name in line.placeholders}
        if unused := next((name for name in self.args if name not in used), None):
            raise ValueError(f'nothing uses the argument `{unused}`: put "{{{unused}}}" in `run`, or drop it')
        if self.approval == "free" and (keys := self.changed_approval_keys):
            raise ValueError(f"a free command asks nobody: drop `{keys[0]}`, or set `approval: routine`")
        return self

    @property
    def lines(self) -> list[CommandLine]:
        return [line for line in (self.check, self.run, self.verify) if line]

    @property
    def required(self) -> list[str]:
        return [name for name, argument in self.args.items() if not argument.default]

    def accept(self, given: Mapping[str, object]) -> dict[str, str]:
        """A checked value for every argument, in order. Raises `BadValue` for the first that has none."""
        if stray := next((name for name in given if name not in self.args), None):
            raise BadValue(stray, Message("argument.unknown", name=quoted(stray)))
        return {name: self._value(name, given.get(name)) for name in self.args}

    def _value(self, name: str, given: object) -> str:
        argument = self.args[name]
        text = argument.default if given in (None, "") else str(given)
        if not text:
            raise BadValue(name, Message("argument.missing", name=name))
        value = argument.accept(name, text)
        reaches_a_shell = any(name in line.read_by_a_shell for line in self.lines)
        if argument.pattern and reaches_a_shell and shlex.quote(value) != value:
            raise BadValue(name, Message("argument.shell", value=quoted(value), name=name))
        return value

    def json_schema(self) -> dict[str, Any]:
        """Its arguments, as a tool's parameters."""
        return {
            "type": "object",
            "properties": {name: argument.json_schema() for name, argument in self.args.items()},
            "required": self.required,
            "additionalProperties": False,
        }


Commands = Annotated[dict[Name, CommandOptions], MayBeEmpty]


class RunbooksOptions(Section):
    """The options of `talkbridge.agents:runbooks`."""

    commands: Commands = Field(min_length=1, description="a command, as in disk: {run: [df, -h]}")

    @field_validator("commands")
    @classmethod
    def _can_be_typed(cls, commands: dict[str, CommandOptions]) -> dict[str, CommandOptions]:
        heard: dict[str, str] = {}
        for name, command in commands.items():
            if name in _BRIDGE_WORDS and not command.required:
                raise ValueError(f"the bridge answers `{name}` itself: give that command another name")
            if name in _DECISION_WORDS and command.args:
                raise ValueError(
                    f"the bridge takes `{name} 12` for a decision: give that command another name"
                )
            if (other := heard.setdefault(spoken(name), name)) != name:
                raise ValueError(f"`{other}` and `{name}` sound the same: rename one")
        return commands
