"""Logs go to standard error: readable on a terminal, one JSON object a line anywhere else."""

import io
import logging
import sys
from contextlib import suppress
from typing import TextIO, cast

import structlog
from structlog.typing import Processor


class _BestEffortStream(io.TextIOBase):
    """A stream that ignores write errors, so that a closed pipe or a full disk does not stop the bridge."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream  # None if the process was started without it

    def write(self, text: str) -> int:
        if self._stream:
            with suppress(OSError, ValueError):
                self._stream.write(text)
                self._stream.flush()
        return len(text)


def configure_logs(level: str = "info") -> None:
    """Send our log, and the libraries' warnings, to standard error."""
    stream = cast(TextIO, _BestEffortStream(sys.stderr))
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # the richer formatters print locals, secrets included
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr and sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
    )
    # Libraries log URLs and bodies below WARNING, so they stay there whatever our level is.
    handler = logging.StreamHandler(stream)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
