"""One command, ready to be run or proposed."""

import hashlib
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import create_model, model_validator

from talkbridge.agents.commands.lines import CommandLine
from talkbridge.agents.commands.options import CommandOptions
from talkbridge.agents.commands.processes import ProgramResult, execute
from talkbridge.agents.commands.results import files_of, result_of
from talkbridge.language import Message, Text, english
from talkbridge.processes.grants import caution, why_not_found
from talkbridge.processes.refusals import why_not_read, why_not_run
from talkbridge.sdk.action import Action, Result
from talkbridge.sdk.agent import Finding
from talkbridge.sdk.outputs import Failed, Output, Step, ToolUse, Unknown

_MARGIN = 10  # the command's own timeout must come first, since only that one ends it


class Runbook:
    """One configured command. Its methods take the values that `CommandOptions.accept` returns."""

    def __init__(self, name: str, command: CommandOptions) -> None:
        self.name = name
        self.command = command
        self._fields = {argument: _field(argument, at) for at, argument in enumerate(command.args)}
        self.action_class = None if command.approval == "free" else self._define_action()
        """For `Agent(actions=)`. A free command has none."""

    def action(self, values: Mapping[str, str]) -> Action:
        """What to propose, for a command that needs approval."""
        if not self.action_class:
            raise TypeError(f"{self.name} is free, so there is nothing to propose")
        fields = {"target": self.name} | {self._fields[name]: value for name, value in values.items()}
        return self.action_class.model_validate(fields | {"command": self._shown(values)})

    async def run_free(self, values: Mapping[str, str], *, aloud: bool = False) -> Result:
        """Check, run and verify a free command. A failure is a result that is not `ok`."""
        if self.action_class:
            raise TypeError(f"{self.name} needs approval")
        try:
            if not await self._passes(self.command.check, values):
                return Result(Message("command_result.check_said_no", name=self.name), ok=False)
            result = result_of(self.name, await self._execute(self.command.run, values), aloud=aloud)
            if result.ok and not await self._passes(self.command.verify, values):
                return replace(result, text=Message("command_result.not_verified", name=self.name), ok=False)
        except Failed as failure:
            return Result(failure.text, ok=False)
        return result

    async def outputs(self, values: Mapping[str, str], *, aloud: bool) -> AsyncIterator[Output]:
        """Run a free command, and give what a handler yields for it. Raises `Failed` if it fails."""
        yield Step(Message("runbooks.step", name=self.name))
        result = await self.run_free(values, aloud=aloud)
        yield ToolUse(self.name, None if result.ok else "failed")
        for file in files_of(result):
            yield file
        if not result.ok:
            raise Failed(result.text)
        yield result.text

    def findings(self) -> Iterator[Finding]:
        """For `doctor`: whether its programs are there, and whether it would be refused."""
        cwd = self.command.cwd
        if cwd and not cwd.is_dir():
            yield Finding("FAIL", f"command {self.name}: its cwd, {cwd}, is not a folder")
        for program in dict.fromkeys(line.program for line in self.command.lines):
            found = shutil.which(cwd / program if cwd and "/" in program else program)
            if refused := why_not_run(Path(found)) if found else why_not_found(Path(program)):
                yield Finding("FAIL", f"command {self.name}: {english(refused)}")
            elif found:
                yield Finding("ok", f"command {self.name}: found {found}")
            else:
                fix = "install it, give its full path, or make it executable"
                yield Finding("FAIL", f"command {self.name}: there is no program {program}: {fix}")
        for line in self.command.lines:
            if warning := caution(line.root):
                yield Finding("note", f"command {self.name}: {english(warning)}")
            for refused in filter(None, (why_not_read(word, cwd) for word in line.root[1:])):
                yield Finding("FAIL", f"command {self.name}: {refused}")

    def _shown(self, values: Mapping[str, str]) -> str:
        """The command line, quoted as for a shell, so that two different argument lists never look alike."""
        return shlex.join(self.command.run.fill(values))

    async def _execute(self, line: CommandLine, values: Mapping[str, str]) -> ProgramResult:
        return await execute(line.fill(values), cwd=self.command.cwd, timeout=self.command.timeout)

    async def _passes(self, line: CommandLine | None, values: Mapping[str, str]) -> bool:
        """Whether a `check` or `verify` line exits with 0. Raises `Failed` if it times out."""
        if not line:
            return True
        ended = await self._execute(line, values)
        if ended.code is None:
            raise Failed(Message("command_result.check_timed_out", name=line.program))
        return ended.code == 0

    def _define_action(self) -> type[Action]:
        """The action class for this command, with a field for each of its arguments."""
        runbook, command = self, self.command

        def values(action: Action) -> dict[str, str]:
            return {name: getattr(action, field) for name, field in self._fields.items()}

        class Run(Action):
            command: str

            summary = Message("ready_made.run", text="{command}")
            summary_shows_target = True
            approval_class = runbook.command.approval  # type: ignore[assignment]  # it is not "free"
            timeout = runbook.command.timeout + _MARGIN

            @model_validator(mode="after")
            def _shows_what_runs(self) -> Self:
                if self.command != runbook._shown(command.accept(values(self))):
                    raise ValueError("the command has changed")
                return self

            async def check(self) -> bool:
                return await runbook._passes(command.check, values(self))

            async def run(self) -> Result:
                ended = await runbook._execute(command.run, values(self))
                result = result_of(runbook.name, ended)
                if ended.code is None:
                    raise Unknown(result.text)
                return result

        class RunAndVerify(Run):
            verification = self._verification()

            async def verify(self) -> bool:
                return await runbook._passes(command.verify, values(self))

        # A stored proposal finds its class by name, so one whose lines have changed finds none.
        lines = command.model_dump_json(include={"run", "check", "verify", "cwd"})
        name = f"{self.name}-{hashlib.sha256(lines.encode()).hexdigest()[:12]}"
        fields: dict[str, Any] = {field: str for field in self._fields.values() if field != "target"}
        base = RunAndVerify if command.verify else Run
        return command.apply_to(create_model(name, __base__=base, **fields), f"command {self.name}")

    def _verification(self) -> Text:
        """The verify line as an action's template, in which only a field may be in single braces."""
        if not self.command.verify:
            return ""
        marked = self.command.verify.fill({name: f"\0{field}\1" for name, field in self._fields.items()})
        text = " ".join(marked).translate(str.maketrans({"{": "{{", "}": "}}", "\0": "{", "\1": "}"}))
        return Message("ready_made.succeeds", text=text)


def _field(argument: str, position: int) -> str:
    """The action's field for an argument.

    The first argument is the target. The others keep their names, unless `Action` uses them.
    """
    if position == 0:
        return "target"
    taken = {*dir(Action), *Action.__annotations__, "command", "check", "run", "verify"}
    return f"its_{argument}" if argument in taken else argument
