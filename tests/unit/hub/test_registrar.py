"""Tests the order of registered releases."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from hostward.hub.runtime.registrar import newest_first
from tests.support.objects import release


def registered(version, second):
    made = release(version)
    when = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
    return replace(made, metadata=replace(made.metadata, creation_timestamp=when))


def test_the_last_registered_comes_first_and_within_one_second_the_highest_version():
    releases = [registered("v1.34.9", 0), registered("v1.34.10", 0), registered("v1.9.11", 0), registered("v1.30.0", 1)]
    assert [each.name for each in newest_first(releases)] == ["v1.30.0", "v1.34.10", "v1.34.9", "v1.9.11"]
