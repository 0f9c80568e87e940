"""The `commands:` as tools. They are checked, shown and run just as the runbooks agent's are."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import create_model
from pydantic_ai import ToolFailed

from talkbridge.agents.builtin.tool import ToolContext
from talkbridge.agents.commands import BadValue, CommandOptions, Runbook, output_of
from talkbridge.agents.pydantic_ai.paused import for_the_model
from talkbridge.agents.pydantic_ai.toolbox import OfferedTool
from talkbridge.language import english
from talkbridge.sdk.action import Action, Result


class CommandTools:
    """The `ToolSource` for the configured commands."""

    name = "commands"

    def __init__(self, commands: Mapping[str, CommandOptions]) -> None:
        self.runbooks = [Runbook(name, command) for name, command in commands.items()]
        for runbook in self.runbooks:
            runbook.action_class = runbook.action_class and _reporting_to_the_model(runbook.action_class)
        self.actions: Sequence[type[Action]] = [
            runbook.action_class for runbook in self.runbooks if runbook.action_class
        ]
        self._offers = [_offer(runbook) for runbook in self.runbooks]

    async def refresh(self) -> None:
        """Do nothing, since the commands change only with the config."""

    def offers(self) -> Sequence[OfferedTool]:
        return self._offers


def _offer(runbook: Runbook) -> OfferedTool:
    return OfferedTool(
        source=CommandTools.name,
        name=runbook.name,
        description=runbook.command.description,
        schema=runbook.command.json_schema(),
        level=runbook.command.approval,
        call=partial(_run_freely, runbook),
        sees_personal=runbook.command.sees_personal,
        propose=lambda arguments: runbook.action(_values(runbook, arguments)),
    )


def _reporting_to_the_model(kind: type[Action]) -> type[Action]:
    """The same action, but its output goes to the model, which tells the room what matters."""

    async def run(action: Action) -> Result:
        result = await kind.run(action)
        return for_the_model(_report(result), ok=result.ok)

    quiet = create_model(kind.__name__, __base__=kind)
    quiet.run = run
    return quiet


async def _run_freely(runbook: Runbook, context: ToolContext, arguments: dict[str, Any]) -> str:
    result = await runbook.run_free(_values(runbook, arguments))
    if not result.ok:
        raise ToolFailed(_report(result))
    return _report(result)


def _values(runbook: Runbook, arguments: dict[str, Any]) -> dict[str, str]:
    try:
        return runbook.command.accept(arguments)
    except BadValue as error:
        raise ToolFailed(f"Not run. {error}") from None


def _report(result: Result) -> str:
    """What the model is told of a command's result."""
    output, text = output_of(result), english(result.text)
    if result.ok:
        return output or text
    return text if output in text else f"{text}\nAll that it printed:\n{output}"
