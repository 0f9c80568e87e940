"""What the commands that try an agent in a terminal share."""

import sys
import traceback
from pathlib import Path
from types import TracebackType
from typing import NoReturn

import structlog
import typer
from structlog.typing import EventDict

from talkbridge.core import boundary


def log_only_errors() -> None:
    """An agent's traceback is what its author needs. The rest of the log would bury the chat."""

    def show(_logger: object, _method: str, event: EventDict) -> NoReturn:
        print(f"error: {event['event']}", file=sys.stderr)
        if event.get("exc_info") and (error := sys.exception()):
            traceback.print_exception(type(error), error, _from_the_agent(error.__traceback__))
        raise structlog.DropEvent

    structlog.configure(processors=[show], wrapper_class=structlog.make_filtering_bound_logger("error"))


def _from_the_agent(frames: TracebackType | None) -> TracebackType | None:
    """The traceback without the bridge's own frames that lead to the agent's code."""
    start = frames
    while frames:
        if frames.tb_frame.f_globals is vars(boundary) and frames.tb_next:
            start = frames.tb_next
        frames = frames.tb_next
    return start


def read_file(path: Path, largest: int) -> bytes:
    """A file to attach. Raises `typer.BadParameter` with the reason."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise typer.BadParameter(f"cannot read {path}: {error.strerror}") from None
    if len(content) > largest:
        raise typer.BadParameter(f"{path} is larger than the limit of {largest:,} bytes")
    return content
