"""Wall-clock time, and durations written as in Go."""

import re
from datetime import UTC, datetime, timedelta

from hostward.base.errors import InputError
from hostward.base.text import quoted

_SECONDS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ms|us|µs|ns|d|h|m|s)")
_MONTHS_OR_MINUTES = re.compile(r"M(?![Ss])")
_LONGEST = timedelta(days=36500)


def now() -> datetime:
    """The time in whole seconds, as Kubernetes stores it."""
    return datetime.now(UTC).replace(microsecond=0)


def parse_duration(text: str) -> timedelta:
    """Read `90s`, `1h30m` or `14d`."""
    cleaned = text.strip().lower()
    if cleaned == "0":
        return timedelta()
    if not cleaned or len(cleaned) > 64 or _PART.sub("", cleaned):
        raise InputError(f"{quoted(text)} is not a duration. Write it as 90s, 1h30m or 14d.")
    if _MONTHS_OR_MINUTES.search(text):
        raise InputError(
            f"{quoted(text)} could be months or minutes. Write minutes as 6m, and months in days, as 180d."
        )
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(cleaned))
    if seconds > _LONGEST.total_seconds():
        raise InputError(f"{text!r} is longer than the limit of {_LONGEST.days}d.")
    return timedelta(seconds=seconds)


def go_duration(text: str) -> str:
    """Convert a duration from the command line, which may have days in it, to the form that a resource stores."""
    exact = parse_duration(text).total_seconds()
    if 0 < exact < 1:
        raise InputError(
            f"{quoted(text)} is less than a second, and only whole seconds are stored. Give 1s or more, or 0s."
        )
    minutes, seconds = divmod(round(exact), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def format_duration(seconds: float) -> str:
    """Write a span for a person, in at most its two largest units: `45s`, `1h30m`, `41d`."""
    rest = round(abs(seconds))
    parts: list[str] = []
    for unit in "dhms":
        count, rest = divmod(rest, int(_SECONDS[unit]))
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def describe_skew(seconds: int) -> str:
    return f"{format_duration(seconds)} {'ahead of' if seconds > 0 else 'behind'}"
