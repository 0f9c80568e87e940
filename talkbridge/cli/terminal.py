"""Printing and prompting for the commands."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NoReturn, TypeVar

import typer

from talkbridge.common.clock import DAY, HOUR, MINUTE

T = TypeVar("T")


def plain(text: str) -> str:
    """The text with control characters escaped, so that a room or a server cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def local_time(at: float) -> datetime:
    return datetime.fromtimestamp(int(at), UTC).astimezone()


def local_minute(at: float) -> str:
    """The time in this machine's zone, such as "2027-03-05 09:30"."""
    return f"{local_time(at):%Y-%m-%d %H:%M}"


def duration(seconds: float) -> str:
    """A length of time in one rounded unit, such as "250 ms" or "3 h"."""
    for size, unit in ((DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    return f"{seconds:.{0 if seconds >= 10 else 1}f} s"


def fail(message: str) -> NoReturn:
    """Print the message on standard error, and exit with 1."""
    print(plain(message), file=sys.stderr)
    raise typer.Exit(1)


@contextmanager
def arguments_checked() -> Iterator[None]:
    """If the block raises `ValueError` and an argument is not UTF-8, say so and exit.

    Arguments are not checked beforehand, because a file's name need not be UTF-8.
    """
    try:
        yield
    except ValueError:  # as SQLite, pydantic and httpx raise for it
        for argument in sys.argv[1:]:
            shown = argument.encode(errors="surrogateescape").decode(errors="backslashreplace")
            if shown != argument:
                problem = f"{shown} is not UTF-8 text: check the encoding of your terminal or script"
                print(plain(problem), file=sys.stderr)
                sys.exit(1)
        raise


def prompt(question: str, flag: str, given: str | None, accept: Callable[[str], T]) -> T:
    """Return `accept` of the flag's value or, if none was `given`, of a typed answer.

    `accept` raises `ValueError` with a reason. A typed answer is then asked for again, and a flag's is fatal.
    """
    while True:
        try:
            return accept((input(f"{question}: ") if given is None else given).strip())
        except EOFError:
            fail(f"no answer: give {flag}")
        except ValueError as error:
            if given is not None:
                fail(f"{flag}: {error}")
            print(plain(str(error)), file=sys.stderr)


def choose(question: str, flag: str, choices: Mapping[T, str]) -> T:
    """Show a menu, and return the choice that is typed by number or name. Enter takes the first."""
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    known = {"": numbered["1"]} | numbered | {str(choice): choice for choice in choices}

    def accept(text: str) -> T:
        if (typed := text.casefold().rstrip(".")) not in known:
            raise ValueError(f"type a number from 1 to {len(choices)}")
        return known[typed]

    print()
    for number, choice in numbered.items():
        print(f"{number:>3}  {choice!s:<10} {choices[choice]}")
    return prompt(f"{question} [1]", flag, None, accept)
