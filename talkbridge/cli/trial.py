"""What the commands that try an agent in a terminal share."""

import sys
from pathlib import Path
from typing import NoReturn

import structlog
import typer
from structlog.typing import EventDict


def log_only_errors() -> None:
    """Print only the log's errors, with their tracebacks. The rest would drown out the chat."""

    def show(_logger: object, _method: str, event: EventDict) -> NoReturn:
        print(f"error: {event['event']}", file=sys.stderr)
        if cause := event.get("exception") or event.get("reason"):
            print(cause, file=sys.stderr)
        raise structlog.DropEvent

    structlog.configure(
        processors=[structlog.processors.format_exc_info, show],
        wrapper_class=structlog.make_filtering_bound_logger("error"),
    )


def read_file(path: Path, largest: int) -> bytes:
    """The content of a file to attach, up to `largest` bytes. Raises `typer.BadParameter` with the reason."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}") from None
    if len(content) > largest:
        raise typer.BadParameter(f"{path} is larger than the limit of {largest:,} bytes")
    return content
