"""Works out when a rollout's window is open.

A window's times are local wall-clock times. A time that a change to summer time skips takes effect when the clocks
jump. A time that occurs twice takes effect the first time, whether it opens the window or closes it.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hostward.api.upgrades import Day, Window

DAYS: tuple[Day, ...] = get_args(Day)


class Opening(NamedTuple):
    """One period in which a window is open."""

    opens: datetime
    closes: datetime


def has_known_zone(window: Window) -> bool:
    """Check the window's time zone, which the other functions here need. The API server's list may be newer."""
    try:
        ZoneInfo(window.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def next_opening(window: Window, now: datetime) -> Opening:
    """Give the opening that `now` is in, or else the next one."""
    zone = ZoneInfo(window.time_zone)
    days_open = 1 if window.end <= window.start else 0
    day = now.astimezone(zone).date() - timedelta(days=1)
    while True:
        opens = _to_utc(day, window.start, zone)
        closes = _to_utc(day + timedelta(days=days_open), window.end, zone)
        if DAYS[day.weekday()] in (window.days or DAYS) and max(opens, now) < closes:
            return Opening(opens, closes)
        day += timedelta(days=1)


def format_local(moment: datetime, window: Window) -> str:
    """Format a moment in the window's time zone, as `Sat 22:00 GMT`."""
    return f"{moment.astimezone(ZoneInfo(window.time_zone)):%a %H:%M %Z}"


def _to_utc(day: date, clock: str, zone: ZoneInfo) -> datetime:
    """Convert a local time. For one that does not exist, give the first minute after it that does."""
    local = datetime.combine(day, time.fromisoformat(clock))
    while True:
        moment = local.replace(tzinfo=zone).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == local:
            return moment
        local += timedelta(minutes=1)
