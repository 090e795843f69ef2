"""Tests the small helpers for durations, files, host names and printable text."""

import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.schema import Duration
from hostward.base.clock import format_duration, go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.base.files import replacing, write_atomic
from hostward.base.net import clean_host
from hostward.base.text import printable


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("14d", 1209600), (" 1.5H ", 5400), ("250ms", 0.25), ("0", 0)]
)
def test_durations_are_read_as_go_writes_them_and_in_days(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "text", ["", "5", "-5s", "1h 30m", "1w", "6M", "1h30M", "h", "1e3s", "9" * 60 + "d", "\u0663s"]
)
def test_other_text_is_no_duration(text):
    with pytest.raises(InputError):
        parse_duration(text)


@given(st.integers(0, 10**8))
def test_a_stored_duration_is_exact_and_fits_the_schema(seconds):
    stored = go_duration(f"{seconds}s")
    assert parse_duration(stored).total_seconds() == seconds
    assert re.fullmatch(Duration.__metadata__[0].pattern, stored)


@pytest.mark.parametrize(("seconds", "text"), [(0, "0s"), (5400, "1h30m"), (3601, "1h"), (-41 * 86400, "41d")])
def test_a_span_is_shown_in_its_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


@pytest.mark.parametrize(("text", "host"), [("Hub.Example.com.", "hub.example.com"), ("[FD00:0::1]", "fd00::1")])
def test_hosts_are_put_in_their_plain_form(text, host):
    assert clean_host(text) == host


@pytest.mark.parametrize("text", ["", "https://hub", "hub:7443", "a b", "$(x)", "fe80::1%$(x)"])
def test_what_is_not_a_host_is_refused(text):
    with pytest.raises(InputError):
        clean_host(text)


def test_text_from_a_host_cannot_steer_a_terminal():
    assert printable("\x1b[31mred\x1b[0m\r\x07\x9b\u202e\tnaïve\n") == "red\tnaïve\n"


def test_a_write_that_fails_leaves_the_old_file_and_no_litter(tmp_path):
    def fail_half_way():
        with replacing(tmp_path / "file") as file:
            file.write(b"half")
            raise OSError("full")

    write_atomic(tmp_path / "file", "old")
    with pytest.raises(OSError, match="full"):
        fail_half_way()
    assert [(path.name, path.read_text(), path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [
        ("file", "old", 0o600)
    ]
