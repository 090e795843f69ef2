"""Tests how the agent reads logind's configuration and state."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.agent.logind import Logind
from hostward.agent.logind_conf import FOLDERS, FOREVER, delay_in, delays, seconds_in
from tests.support.logind_samples import SAMPLES


def put(root, path, content):
    """A number stands for a file that sets it, and None for a mask."""
    file = root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        file.symlink_to("/dev/null")
    else:
        file.write_text(f"[Login]\nInhibitDelayMaxSec={content}\n" if isinstance(content, int) else content)
    return file


@pytest.fixture
def root(tmp_path):
    """It has a logind that does not run, so none is asked."""
    put(tmp_path, "usr/lib/systemd/system/systemd-logind.service", "[Service]\n")
    put(tmp_path, "run/dbus/system_bus_socket", "")
    return tmp_path


@pytest.mark.parametrize(("content", "seconds"), SAMPLES)
def test_a_file_is_read_as_logind_reads_it(root, content, seconds):
    put(root, "etc/systemd/logind.conf", "").write_bytes(content)
    assert Logind(root).facts().max_delay_seconds == seconds


@given(st.integers(0, 99), st.integers(0, 999), st.integers(0, 999), st.sampled_from(["", " ", "\t "]))
def test_the_parts_of_a_span_add_up(hours, minutes, seconds, gap):
    assert seconds_in(f"{hours}h{gap}{minutes}{gap}min{gap}{seconds}") == hours * 3600 + minutes * 60 + seconds


@given(st.text() | st.text("0123456789. +-smhinfty\\\n"))
def test_any_value_gives_a_number_that_fits_or_nothing(value):
    assert 0 <= (delay_in(f"[Login]\nInhibitDelayMaxSec={value}") or 0) <= FOREVER


_NAMES = st.sampled_from(["10-a.conf", "9.conf", "99-kubelet.conf", "Z.conf", "unattended.conf", "zz.conf"])


@given(st.dictionaries(st.tuples(st.sampled_from(FOLDERS), _NAMES), st.none() | st.integers(0, 999), max_size=6))
def test_the_last_name_decides_from_the_first_folder_that_has_it(tmp_path_factory, files):
    root = tmp_path_factory.mktemp("root")
    put(root, "etc/systemd/logind.conf", 7)
    for (folder, name), content in files.items():
        put(root, f"{folder}/logind.conf.d/{name}", content)
    deciding = [
        (name, f"/{folder}/logind.conf.d/{name}", seconds)
        for (folder, name), seconds in files.items()
        if seconds is not None and not any((other, name) in files for other in FOLDERS[: FOLDERS.index(folder)])
    ]
    assert delays(root)[-1] == max(deciding, default=("", "/etc/systemd/logind.conf", 7))[1:]


def test_only_the_first_main_file_is_read(root):
    put(root, "usr/lib/systemd/logind.conf", 9)
    assert delays(root) == [("/usr/lib/systemd/logind.conf", 9)]
    put(root, "etc/systemd/logind.conf", "[Login]\n")
    assert delays(root) == []


def test_backups_and_odd_files_do_no_harm(root):
    for name in ("z.conf~", "z.conf.dpkg-old", ".z.conf", "z.CONF", "folder.conf/z.conf"):
        put(root, f"etc/systemd/logind.conf.d/{name}", 1)
    folder = put(root, "etc/systemd/logind.conf.d/" + os.fsdecode(b"caf\xe9.conf"), 40).parent
    os.mkfifo(folder / "pipe.conf")
    (folder / "loop.conf").symlink_to("loop.conf")
    (file,) = Logind(root).facts().files
    assert (file.path, file.seconds) == ("/etc/systemd/logind.conf.d/caf\ufffd.conf", 40)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda root: put(root, "etc/systemd/system/systemd-logind.service", None),
        lambda root: (root / "usr/lib/systemd/system/systemd-logind.service").unlink(),
        lambda root: (root / "run/dbus/system_bus_socket").unlink(),
    ],
    ids=["masked", "not installed", "no bus"],
)
def test_a_logind_that_cannot_be_reached_is_missing(root, spoil):
    assert not Logind(root).facts().missing
    spoil(root)
    assert Logind(root).facts().missing


def test_only_locks_that_delay_a_shutdown_are_named(root):
    locks = [("shutdown", "delay", "b"), ("sleep:shutdown", "delay", '"a a"'), ("shutdown", "delay", "b")]
    for number, (what, mode, who) in enumerate([*locks, ("sleep", "delay", "c"), ("shutdown", "block", "d")]):
        put(root, f"run/systemd/inhibit/{number}", f"WHAT={what}\nMODE={mode}\nWHO={who}\n")
        os.mkfifo(root / f"run/systemd/inhibit/{number}.ref")
    assert Logind(root).facts().delayed_by == ["a a", "b"]
