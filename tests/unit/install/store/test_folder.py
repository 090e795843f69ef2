"""Tests which folders the embedded store accepts as its data folder."""

import os
import signal
import socket
import stat
import subprocess
import sys

import pytest

from hostward.base.errors import InputError
from hostward.install.store.folder import DataFolder


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_fresh_file_system_is_taken_and_closed_to_others(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "lost+found").mkdir()
    with DataFolder(tmp_path).claimed():
        assert mode(tmp_path) == 0o700


def test_a_folder_with_other_files_is_refused_and_left_as_it_was(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(InputError, match="not a hub's"), DataFolder(tmp_path).claimed():
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
    assert mode(tmp_path) == 0o755


def test_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"), DataFolder(tmp_path / "file").claimed():
        pass


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "hostward-format").write_text("3\n")
    with pytest.raises(InputError, match="has format 3"), DataFolder(tmp_path).claimed():
        pass


def test_the_port_is_kept_until_another_program_has_it(tmp_path):
    folder = DataFolder(tmp_path)
    first = folder.choose_port(None)
    assert folder.choose_port(None) == first
    with socket.create_server(("127.0.0.1", first)):
        second = folder.choose_port(None)
    assert second != first
    assert folder.choose_port(None) == second


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_copy_of_another_users_folder_is_gone_once_its_reader_is_told_to_stop(tmp_path, number):
    folder, scratch = DataFolder(tmp_path / "hub"), tmp_path / "scratch"
    with folder.claimed():
        (folder.etcd / "db").write_text("secret")
    (folder.path / "hostward.lock").unlink()
    scratch.mkdir()
    before = set(folder.path.rglob("*"))
    program = f"""
import os, pathlib, signal, time
from hostward.install.store.folder import DataFolder
signal.signal({number}, signal.SIG_DFL)
os.geteuid = lambda: -1
folder = DataFolder(pathlib.Path({str(folder.path)!r}))
assert not folder.is_in_use()
with folder.for_reading() as copy:
    print(copy.parent, (copy / "etcd/db").read_text(), flush=True)
    os.kill(os.getpid(), {number})
    time.sleep(60)
"""
    done = subprocess.run(
        [sys.executable, "-c", program], env={**os.environ, "TMPDIR": str(scratch)}, capture_output=True, text=True
    )
    assert done.stdout == f"{scratch} secret\n", done.stderr
    assert (list(scratch.iterdir()), set(folder.path.rglob("*"))) == ([], before)
