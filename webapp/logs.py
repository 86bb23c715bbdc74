"""Logs on standard error: JSON lines, or plain lines on a terminal."""

import json
import logging
import re
import sys
import time

from webapp.clock import rfc3339, seconds

# No message is meant to hold a secret. These catch what a library's error text lets slip.
_SECRETS = re.compile(
    r"""
      (?<=://)[^\s/]+(?=@)                              # a URL's login
    | (?<=\?)[^\s'"]+=[^\s'"]*                          # a query
    | (?<=Bearer\ )[\w.~+/=-]{16,}
    | \b(?:owk|whsec|[sr]k_(?:live|test))_[\w+/=-]+
    """,
    re.VERBOSE,
)

REPEAT_AFTER_SECONDS = 300
MOST_WARNINGS = 100  # different ones, in that time
_warned_at: dict[str, float] = {}  # oldest first


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))

    def fields(self, record: logging.LogRecord) -> dict[str, str | int | None]:
        error = {"error": _redact(self.formatException(record.exc_info))} if record.exc_info else {}
        return {
            "time": rfc3339(seconds(record.created)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _redact(record.getMessage()),
            **error,
        }


class PlainLines(JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        first = "{time} {level} {logger}: {message}".format(**fields)
        return "\n    ".join(map(printable, [first, *str(fields.get("error", "")).splitlines()]))


def printable(text: str) -> str:
    """Users' text can neither start a line nor steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def warn_sparingly(log: logging.Logger, message: str) -> None:
    """For a fault that every order meets: a line for each cause, and again every few minutes."""
    now = time.monotonic()
    while _warned_at and now - _warned_at[oldest := next(iter(_warned_at))] >= REPEAT_AFTER_SECONDS:
        del _warned_at[oldest]
    if message not in _warned_at and len(_warned_at) < MOST_WARNINGS:
        _warned_at[message] = now
        log.warning("%s", message)


def configure_logging(level: str = "info") -> None:
    """The level is that of our own messages. Libraries say only warnings, since their chatter holds URLs."""
    formatter = PlainLines() if sys.stderr.isatty() else JsonLines()
    logging.basicConfig()
    for handler in (*logging.getLogger().handlers, *logging.getLogger("gunicorn.error").handlers):
        handler.setFormatter(formatter)
    logging.getLogger("webapp").setLevel(level.upper())
    logging.captureWarnings(True)


def _redact(text: str) -> str:
    return _SECRETS.sub("[hidden]", text)
