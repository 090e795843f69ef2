"""Tests the sudo rules that the agent writes, and how it reads sudo's configuration."""

import subprocess

import pytest

from hostward.agent.access import sudo, sudo_expiry
from hostward.wire.access import Account

NOON = 1909137600
DANA = Account("default/dana", "dana", 70001, sudo=True, expires=NOON)


def test_a_rule_has_its_own_time_limit_or_else_the_timers_mark():
    assert sudo.rule(DANA).endswith("\n#70001 ALL=(ALL:ALL) NOTAFTER=20300701120000Z NOPASSWD: ALL\n")
    assert sudo.rule(DANA, by_timer=True).endswith(f"{sudo_expiry.mark(NOON)}#70001 ALL=(ALL:ALL) NOPASSWD: ALL\n")
    assert "\nOnCalendar=2030-07-01 12:00:00 UTC\n" in sudo_expiry.timer_text({NOON, NOON + 1})


def test_the_timers_script_removes_only_the_rules_whose_time_has_come(tmp_path):
    rules = {"past": sudo_expiry.mark(1), "future": sudo_expiry.mark(2**33 - 1), "lasting": "# dana\n"}
    for name, text in rules.items():
        (tmp_path / f"hostward-{name}").write_text(text)
    (tmp_path / "someone-elses").write_text(rules["past"])
    subprocess.run(["sh", "-c", sudo_expiry.removal_script(tmp_path)], check=True)
    assert {path.name for path in tmp_path.iterdir()} == {"hostward-future", "hostward-lasting", "someone-elses"}


@pytest.mark.parametrize(
    ("text", "is_included"),
    [
        ("#includedir ROOT/etc/sudoers.d", True),
        ("@includedir ROOT/usr/etc/sudoers.d\n@includedir ROOT/etc/sudoers.d/", True),
        ('@includedir "etc/sudoers.d"', True),
        ("@include ROOT/site", True),
        ("@includedir ROOT/usr/etc/sudoers.d", False),
        ("# @includedir ROOT/etc/sudoers.d", False),
        ("@include sudoers", False),
    ],
)
def test_the_folder_of_rules_may_be_included_in_any_of_sudos_ways(tmp_path, text, is_included):
    (tmp_path / "usr/etc/sudoers.d").mkdir(parents=True)
    for name in ("site", "usr/etc/sudoers.d/site.rpmsave"):
        (tmp_path / name).write_text(f"@includedir {tmp_path}/etc/sudoers.d\n")
    (tmp_path / "sudoers").write_text(text.replace("ROOT", str(tmp_path)))
    assert sudo.includes_folder(tmp_path / "sudoers", tmp_path / "etc/sudoers.d") == is_included


@pytest.mark.parametrize(
    ("present", "of_sudo_rs", "read"),
    [
        ("VENDOR_SUDOERS", False, "VENDOR_SUDOERS"),
        ("VENDOR_SUDOERS SUDOERS SUDOERS_OF_SUDO_RS", False, "SUDOERS"),
        ("SUDOERS SUDOERS_OF_SUDO_RS", True, "SUDOERS_OF_SUDO_RS"),
        ("SUDOERS", True, "SUDOERS"),
    ],
)
def test_the_file_that_counts_is_the_one_that_this_sudo_reads(tmp_path, monkeypatch, present, of_sudo_rs, read):
    for name in ("SUDOERS", "VENDOR_SUDOERS", "SUDOERS_OF_SUDO_RS"):
        monkeypatch.setattr(sudo, name, tmp_path / name)
    for name in present.split():
        (tmp_path / name).touch()
    assert sudo.main_file(of_sudo_rs).name == read
