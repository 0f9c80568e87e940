"""Shows the demo's room in a terminal, with what Talk would show: edits, reactions and files."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import typer

from talkbridge._simulator import Message
from talkbridge.cli.terminal import plain
from talkbridge.talk.styles.references import CARD

BOT = "bot"

_CLEAR = "\x1b[H\x1b[2J"
_LINES_OF_A_FILE = 5
_PLACEHOLDER = re.compile(r"\{(mention-[\w-]+)\}")


@dataclass
class _Shown:
    message: Message
    text: str


class Screen:
    """With `redraws`, a message changes where it stands. Otherwise each change is printed as it comes."""

    def __init__(self, *, redraws: bool) -> None:
        self._redraws = redraws
        self._blocks: list[str | _Shown] = []
        self._shown: dict[int, _Shown] = {}

    def say(self, text: str) -> None:
        self.remember(text)
        typer.echo(text)

    def remember(self, text: str) -> None:
        """Text that the terminal has shown by itself."""
        self._blocks.append(text)

    def show(self, room: Iterable[Message], download: Callable[[Message], bytes]) -> None:
        """Bring the screen up to date with these messages. People's own were shown as they were typed."""
        for message in room:
            if shown := self._shown.get(message.id):
                if (message.text, message.reactions) != (shown.message.text, shown.message.reactions):
                    self._change(shown, message)
                continue
            is_file = message.actor_id == BOT and "file" in message.parameters
            shown = _Shown(message, _file(message, download(message)) if is_file else _text(message))
            self._shown[message.id] = shown
            self._blocks.append(shown)
            _draw(shown)

    def _change(self, shown: _Shown, message: Message) -> None:
        before, shown.message = shown.message, message
        if message.text != before.text:
            shown.text = _text(message)
        if self._redraws:
            typer.echo(_CLEAR, nl=False)
            for block in self._blocks:
                typer.echo(block) if isinstance(block, str) else _draw(block)
            return
        if added := [emoji for emoji in message.reactions if emoji not in before.reactions]:
            whose = "the bot's" if message.actor_id == BOT else f"{message.actor_id}'s"
            _print("", f"{' '.join(added)} on {whose} message", dim=True)
        if message.text != before.text:
            _print("edit", shown.text)


def _draw(shown: _Shown) -> None:
    message = shown.message
    if message.actor_id == BOT:
        is_card = message.reference.startswith(CARD) and "file" not in message.parameters
        _print(
            "card" if is_card else "bot",
            shown.text,
            dim=message.silent,
            bold=not message.silent and not message.parent_id,
        )
    if message.reactions:
        _print("", "  ".join(f"{emoji} {count}" for emoji, count in message.reactions.items()), dim=True)


def _print(label: str, text: str, *, dim: bool = False, bold: bool = False) -> None:
    for place, line in enumerate(text.expandtabs(4).split("\n")):
        typer.secho(f"{'' if place else label:>5} | {plain(line)}".rstrip(), dim=dim, bold=bold)


def _text(message: Message) -> str:
    def mention(placeholder: re.Match[str]) -> str:
        mentioned = message.parameters.get(placeholder[1])
        return f"@{mentioned['name']}" if mentioned else placeholder[0]

    return _PLACEHOLDER.sub(mention, message.text)


def _file(message: Message, content: bytes) -> str:
    """Its caption, its name, and how it starts if it is text."""
    file = message.parameters["file"]
    lines = [] if message.text == "{file}" else [_text(message)]
    lines.append(f"📎 {file['name']} ({len(content):,} bytes)")
    if b"\0" not in (start := content[:500]):
        lines += [f"   {line}" for line in start.decode(errors="replace").splitlines()[:_LINES_OF_A_FILE]]
    return "\n".join(lines)
