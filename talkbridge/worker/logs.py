"""Sends what a worker logs to the daemon, so that there is one log in one format."""

import logging
import sys
from collections.abc import MutableMapping
from typing import Any, NoReturn

from talkbridge.worker.job import current_job, describe, report
from talkbridge.worker.line import Line
from talkbridge.worker.messages import Logged


class Logs(logging.Handler):
    def __init__(self, line: Line) -> None:
        super().__init__()
        self._line = line

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._send(record.levelno, record.getMessage(), {}, record.exc_info)
        except Exception:
            self.handleError(record)

    def adopt_logging(self) -> None:
        # Libraries log URLs and bodies below WARNING, so they stay there whatever our level is.
        logging.basicConfig(level=logging.WARNING, handlers=[self], force=True)

    def adopt_structlog(self, level: str) -> None:
        """Only if the agent has imported it: that costs several megabytes."""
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
        self._line.send(Logged(level, report(event), {**fields, **(job.labels if job else {})}))
