"""Sends what a worker logs to the daemon, so that there is one log in one format."""

import logging
import sys
from collections.abc import MutableMapping
from typing import Any, NoReturn

from talkbridge.worker.job import current_job, describe, report
from talkbridge.worker.pipe import RunnerPipe
from talkbridge.worker.protocol import Logged


class LogForwarder(logging.Handler):
    """A logging handler that sends each record to the runner."""

    def __init__(self, pipe: RunnerPipe) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._send(record.levelno, record.getMessage(), {}, record.exc_info)
        except Exception:
            self.handleError(record)

    def adopt_logging(self) -> None:
        """Send on what the standard library's loggers write."""
        # Libraries log URLs and bodies below WARNING, so they stay there whatever our level is.
        logging.basicConfig(level=logging.WARNING, handlers=[self], force=True)

    def adopt_structlog(self, level: str) -> None:
        """Send on what structlog writes, if the agent has imported it. Importing it costs megabytes."""
        structlog = sys.modules.get("structlog")
        if structlog and not structlog.is_configured():
            structlog.configure(
                processors=[structlog.contextvars.merge_contextvars, self._forward],
                wrapper_class=structlog.make_filtering_bound_logger(level),
            )

    def _forward(self, _logger: object, method: str, fields: MutableMapping[str, Any]) -> NoReturn:
        level = logging.getLevelNamesMapping().get(method.upper(), logging.ERROR)
        event, raised = fields.pop("event", ""), fields.pop("exc_info", None)
        self._send(level, event, dict(fields), raised)
        raise sys.modules["structlog"].DropEvent

    def _send(self, level: int, event: object, fields: dict[str, Any], raised: Any) -> None:
        fields = {
            name: value if isinstance(value, int | float | None) else report(value)
            for name, value in fields.items()
        }
        error = sys.exception() if raised is True else raised[1] if isinstance(raised, tuple) else raised
        if isinstance(error, BaseException):
            fields["exception"] = describe(error)
        job = current_job.get()
        self._pipe.send(Logged(level, report(event), {**fields, **(job.labels if job else {})}))
