"""Shows the demo's room in a terminal, with what Talk would show: edits, reactions and files."""

from collections.abc import Iterable

import typer

from talkbridge.cli.terminal import plain
from talkbridge.talk.styles.references import CARD
from talkbridge.testing.mentions import find_mentions
from talkbridge.testing.room import RoomEntry, RoomFile

BOT = "bot"

_CLEAR = "\x1b[H\x1b[2J"
_LINES_OF_A_FILE = 5


class Screen:
    """The demo's terminal.

    With `redraws`, a message changes where it stands. Otherwise each change is printed as it comes.
    """

    def __init__(self, *, redraws: bool) -> None:
        self._redraws = redraws
        self._blocks: list[str | int] = []
        """All that is on the screen, in order: text, or the id of a message."""
        self._shown: dict[int, RoomEntry] = {}

    def say(self, text: str) -> None:
        self.remember(text)
        typer.echo(text)

    def remember(self, text: str) -> None:
        """Keep text that the terminal has shown by itself, such as a typed line, for the next redraw."""
        self._blocks.append(text)

    def show(self, messages: Iterable[RoomEntry]) -> None:
        """Bring the screen up to date with these messages. People's own were shown as they were typed."""
        for message in messages:
            before = self._shown.get(message.id)
            self._shown[message.id] = message
            if not before:
                self._blocks.append(message.id)
                _draw(message)
            elif message != before:
                self._change(before, message)

    def _change(self, before: RoomEntry, message: RoomEntry) -> None:
        if self._redraws:
            typer.echo(_CLEAR, nl=False)
            for block in self._blocks:
                typer.echo(block) if isinstance(block, str) else _draw(self._shown[block])
            return
        if added := [emoji for emoji in message.reactions if emoji not in before.reactions]:
            whose = "the bot's" if message.author == BOT else f"{message.author}'s"
            _print("", f"{' '.join(added)} on {whose} message", dim=True)
        if message.text != before.text:
            _print("edit", _text(message))


def _draw(message: RoomEntry) -> None:
    if message.author == BOT:
        is_card = message.reference.startswith(CARD) and not message.file
        _print(
            "card" if is_card else "bot",
            _text(message),
            dim=message.silent,
            bold=not message.silent and not message.parent_id,
        )
    if message.reactions:
        _print("", "  ".join(f"{emoji} {count}" for emoji, count in message.reactions.items()), dim=True)


def _print(label: str, text: str, *, dim: bool = False, bold: bool = False) -> None:
    for place, line in enumerate(text.expandtabs(4).split("\n")):
        typer.secho(f"{'' if place else label:>5} | {plain(line)}".rstrip(), dim=dim, bold=bold)


def _text(message: RoomEntry) -> str:
    """The message's text, with its mentions unquoted as Talk draws them, and then any file."""
    text = message.text
    for mention in find_mentions(text):
        text = text.replace(mention.spellings[0], f"@{mention.id}")
    return "\n".join(filter(None, [text, _preview(message.file) if message.file else ""]))


def _preview(file: RoomFile) -> str:
    """The file's name and size, and how it starts if it is text."""
    lines = [f"📎 {file.name} ({len(file.content):,} bytes)"]
    if b"\0" not in (start := file.content[:500]):
        lines += [f"   {line}" for line in start.decode(errors="replace").splitlines()[:_LINES_OF_A_FILE]]
    return "\n".join(lines)
