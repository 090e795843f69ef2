"""Only `--dry-run`, which changes nothing. tests/lab/test_hub_service.py installs the service, on a lab host."""

import pytest

from tests.support.hub import hostward


def install(home, *flags):
    return hostward(home, "hub", "install", "--dry-run", *flags)


async def test_a_path_stays_text_in_the_unit(tmp_path):
    text = (await install(tmp_path, "--data-dir", '/srv/a b"%h$HOME\\', "--advertise", "Hub.Example.com.")).out
    assert r' hub "--data-dir=/srv/a b\"%%h$$HOME\\" --advertise=hub.example.com ' in text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--data-dir", "/srv/a\nUser=root"], "cannot go into a unit file"),
        (["--user", "a\nb"], "cannot be a service's user"),
        (["--advertise", "0.0.0.0"], "--bind"),
        (["--release-mirror", "https://a:b@c"], "no password"),
        (["--southbound-port", "1"], "--southbound-cert"),
        (["--timeout", "soon"], "soon"),
    ],
)
async def test_bad_flags_are_refused_first(tmp_path, flags, words):
    assert words in (await install(tmp_path, *flags)).error(2)


async def test_a_flag_before_the_command_is_not_dropped(tmp_path):
    done = await hostward(tmp_path, "hub", "--advertise", "a.example", "install", "--dry-run")
    assert "Put the flags last" in done.error(2)
