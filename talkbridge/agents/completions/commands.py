"""The `commands:` as tools. They are checked, shown and run just as the runbooks agent's are."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import create_model
from pydantic_ai import ToolFailed

from talkbridge.agents.commands import BadValue, Command, Runbook, output_of
from talkbridge.agents.pydantic_ai.paused import for_the_model
from talkbridge.agents.pydantic_ai.toolbox import Offer
from talkbridge.language import catalogue
from talkbridge.sdk.action import Action, Result


class CommandTools:
    name = "commands"

    def __init__(self, commands: Mapping[str, Command]) -> None:
        self.books = [Runbook(name, command) for name, command in commands.items()]
        for book in self.books:
            book.action_class = book.action_class and _quiet(book.action_class)
        self.actions: Sequence[type[Action]] = [book.action_class for book in self.books if book.action_class]
        self._offers = [_offer(book) for book in self.books]

    async def refresh(self) -> None:
        """They change only with the config."""

    def offers(self) -> Sequence[Offer]:
        return self._offers


def _offer(book: Runbook) -> Offer:
    return Offer(
        source=CommandTools.name,
        name=book.name,
        description=book.command.description,
        schema=book.command.json_schema(),
        level=book.command.approval,
        call=partial(_run_freely, book),
        propose=lambda arguments: book.action(_values(book, arguments)),
    )


def _quiet(kind: type[Action]) -> type[Action]:
    """The same action, but its output goes to the model, which tells the room what matters."""

    async def run(action: Action) -> Result:
        result = await kind.run(action)
        return for_the_model(_report(result), ok=result.ok)

    quiet = create_model(kind.__name__, __base__=kind)
    quiet.run = run
    return quiet


async def _run_freely(book: Runbook, arguments: dict[str, Any]) -> str:
    result = await book.run_free(_values(book, arguments))
    if not result.ok:
        raise ToolFailed(_report(result))
    return _report(result)


def _values(book: Runbook, arguments: dict[str, Any]) -> dict[str, str]:
    try:
        return book.command.accept(arguments)
    except BadValue as error:
        raise ToolFailed(f"Not run. {error}") from None


def _report(result: Result) -> str:
    output, text = output_of(result), catalogue().render(result.text)
    if result.ok:
        return output or text
    return text if output in text else f"{text}\nAll that it printed:\n{output}"
