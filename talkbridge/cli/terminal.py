"""What the commands print. Much of it was written by someone in a room, or by a server."""

import sys
from datetime import UTC, datetime
from typing import NoReturn

import typer


def plain(text: str) -> str:
    """One line that cannot drive a terminal: control and direction characters are spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def local_time(at: float) -> datetime:
    return datetime.fromtimestamp(int(at), UTC).astimezone()


def fail(message: str) -> NoReturn:
    print(plain(message), file=sys.stderr)
    raise typer.Exit(1)
