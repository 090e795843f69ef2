"""Sets up the hub's log.

With the JSON format everything that the process prints is JSON, because a log collector reads both of its outputs.
"""

import contextlib
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator, MutableMapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from hostward.base.errors import HostwardError, describe
from hostward.base.terminal import unescaped
from hostward.base.text import escaped

log = logging.getLogger(__name__)


class LogFormat(StrEnum):
    """The values of `--log-format`."""

    TEXT = "text"
    JSON = "json"


def announce(form: LogFormat, text: str) -> None:
    """Print a line on standard output, for the person or script that started the hub."""
    stamp = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    print(json.dumps({"event": text, "level": "info", "timestamp": stamp}) if form is LogFormat.JSON else text)
    sys.stdout.flush()


@contextlib.contextmanager
def logging_as(form: LogFormat) -> Iterator[None]:
    """Set logging up. With the JSON format, an error that ends the block is also logged as JSON."""
    _set_up(form)
    try:
        yield
    except Exception as error:
        if form is LogFormat.TEXT:
            raise
        log.critical("Error: %s", describe(error), exc_info=not isinstance(error, HostwardError | OSError))
        sys.exit(error.exit_code if isinstance(error, HostwardError) else 1)


def _set_up(form: LogFormat) -> None:
    import structlog

    fields: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso" if form is LogFormat.JSON else "%F %T"),
    ]
    # Plain tracebacks: the rich ones print local variables, which may be secrets.
    text = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback)
    render: list[structlog.typing.Processor] = [structlog.processors.format_exc_info, _escape_fields, text]
    if form is LogFormat.JSON:
        fields.append(structlog.stdlib.add_logger_name)
        render = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
        _log_what_python_prints()
    handler = logging.StreamHandler(unescaped(sys.stderr))
    processors = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=fields, processors=processors))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("asyncio").addFilter(is_worth_logging)
    logging.getLogger("hostward").setLevel(logging.DEBUG if os.environ.get("HOSTWARD_DEBUG") else logging.INFO)


def is_worth_logging(record: logging.LogRecord) -> bool:
    """Leave out the "fatal error" that uvloop logs when a TLS connection closes while its last bytes are being read.

    That is an ordinary close. uvloop raises a plain RuntimeError for it, so only the text identifies it.
    """
    error = record.exc_info[1] if record.exc_info else None
    is_closed = isinstance(error, RuntimeError) and str(error).endswith("the handler is closed")
    return not (is_closed and record.getMessage().startswith("Fatal error on SSL protocol"))


def _escape_fields(_logger: object, _level: str, fields: MutableMapping[str, Any]) -> dict[str, Any]:
    """Escape control characters, since hosts and clusters choose some of the text and it may reach a terminal."""
    return {name: escaped(value) if isinstance(value, str) else value for name, value in fields.items()}


def _log_what_python_prints() -> None:
    logging.captureWarnings(True)
    threading.excepthook = lambda ended: log.error("A thread failed", exc_info=ended.exc_value)
    sys.unraisablehook = lambda lost: log.error(lost.err_msg or "An exception was ignored", exc_info=lost.exc_value)
