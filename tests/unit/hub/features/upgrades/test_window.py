from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.upgrades import Window
from hostward.rollout.window import DAYS, next_opening


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("window", "now", "opens", "closes"),
    [
        ("22:00 04:00 UTC", "2030-01-01 21:59", "2030-01-01 22:00", "2030-01-02 04:00"),
        ("22:00 04:00 UTC", "2030-01-02 03:59", "2030-01-01 22:00", "2030-01-02 04:00"),
        ("22:00 04:00 UTC", "2030-01-02 04:00", "2030-01-02 22:00", "2030-01-03 04:00"),
        # The day is that of the opening, so Friday's night goes on into Saturday.
        ("22:00 04:00 UTC Fri", "2030-01-05 01:00", "2030-01-04 22:00", "2030-01-05 04:00"),
        ("22:00 04:00 UTC Fri", "2030-01-04 01:00", "2030-01-04 22:00", "2030-01-05 04:00"),
        ("02:00 03:00 Asia/Tokyo Wed", "2030-01-01 12:00", "2030-01-01 17:00", "2030-01-01 18:00"),
        ("02:00 03:00 America/New_York Wed", "2030-01-01 12:00", "2030-01-02 07:00", "2030-01-02 08:00"),
        # London's clocks go from 01:00 to 02:00 on 31 March, and from 02:00 to 01:00 on 27 October.
        ("22:00 04:00 Europe/London", "2030-03-30 23:00", "2030-03-30 22:00", "2030-03-31 03:00"),
        ("01:30 03:00 Europe/London", "2030-03-31 00:00", "2030-03-31 01:00", "2030-03-31 02:00"),
        ("01:10 01:50 Europe/London", "2030-03-31 00:00", "2030-04-01 00:10", "2030-04-01 00:50"),
        ("22:00 04:00 Europe/London", "2030-10-26 23:00", "2030-10-26 21:00", "2030-10-27 04:00"),
        ("01:10 01:50 Europe/London", "2030-10-27 01:20", "2030-10-28 01:10", "2030-10-28 01:50"),
    ],
)
def test_openings_follow_the_clock_on_the_wall(window, now, opens, closes):
    start, end, zone, *days = window.split()
    found = next_opening(Window(start=start, end=end, time_zone=zone, days=tuple(days)), utc(now))
    assert found == (utc(opens), utc(closes))


@given(
    st.lists(st.times().map(lambda time: f"{time:%H:%M}"), min_size=2, max_size=2, unique=True),
    st.sampled_from(["UTC", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"]),
    st.sets(st.sampled_from(DAYS)),
    st.integers(0, 365 * 86400).map(lambda seconds: datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)),
)
def test_an_opening_is_on_its_day_and_is_the_same_from_any_moment_before_its_end(times, zone, days, now):
    window = Window(start=times[0], end=times[1], time_zone=zone, days=tuple(days))
    opens, closes = opening = next_opening(window, now)
    assert max(now, opens) < closes <= opens + timedelta(hours=25)
    assert opens - now < timedelta(days=15)
    assert DAYS[opens.astimezone(ZoneInfo(zone)).weekday()] in (days or DAYS)
    assert next_opening(window, closes - timedelta(seconds=1)) == opening
    assert next_opening(window, closes).opens >= closes
