"""When a window is open.

Its times are those on the wall. One that a change of the clocks leaves out comes when the clocks jump. One that comes
twice opens the window the first time, and closes it the first time too.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hostward.api.upgrades import Day, Window

DAYS: tuple[Day, ...] = get_args(Day)


class Opening(NamedTuple):
    opens: datetime
    closes: datetime


def built_in_install_problem(window: Window | None) -> str:
    """The API server checks the zone by its own list, which may be newer. The functions below need a known one."""
    try:
        _ = window and ZoneInfo(window.time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return "window.timeZone is not a zone that Hostward knows. Give another with --window."
    return ""


def next_opening(window: Window, now: datetime) -> Opening:
    """The one that `now` is in, or else the next."""
    zone = ZoneInfo(window.time_zone)
    day = now.astimezone(zone).date() - timedelta(days=1)
    while True:
        opens = _moment(day, window.start, zone)
        closes = _moment(day + timedelta(days=window.end <= window.start), window.end, zone)
        if DAYS[day.weekday()] in (window.days or DAYS) and max(opens, now) < closes:
            return Opening(opens, closes)
        day += timedelta(days=1)


def on_the_wall(moment: datetime, window: Window) -> str:
    return f"{moment.astimezone(ZoneInfo(window.time_zone)):%a %H:%M %Z}"


def _moment(day: date, clock: str, zone: ZoneInfo) -> datetime:
    wall = datetime.combine(day, time.fromisoformat(clock))
    while (moment := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
        wall += timedelta(minutes=1)
    return moment
