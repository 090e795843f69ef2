"""Tests the supervision of a store's program, with shell scripts in its place."""

from pathlib import Path

import pytest

from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.install.store import disk_space, process
from hostward.install.store.folder import DataFolder
from hostward.install.store.process import Command, Program
from hostward.install.store.program_log import LOG_LIMIT
from tests.support.small_disk import small_disk
from tests.support.waiting import eventually


async def failure_of(tmp_path, program, *arguments):
    folder = DataFolder(tmp_path)
    with folder.claimed(), pytest.raises(HostwardError) as failure:
        await Program(Command(Path(program), arguments), folder).supervise()
    return str(failure.value)


async def test_logs_stay_bounded_and_keep_their_end(tmp_path):
    message = await failure_of(tmp_path, "/bin/sh", "-c", f"head -c {2 * LOG_LIMIT} /dev/zero; echo last words; exit 7")
    assert "exit code 7" in message
    assert sum(path.stat().st_size for path in (tmp_path / "logs").iterdir()) <= 2 * LOG_LIMIT
    assert (tmp_path / "logs/sh.log").read_bytes().endswith(b"last words\n")


async def test_a_missing_program_is_named(tmp_path):
    assert "cannot run /nowhere/etcd: No such file" in await failure_of(tmp_path, "/nowhere/etcd")


async def test_the_users_variables_do_not_reach_the_program(tmp_path, monkeypatch):
    monkeypatch.setenv("ETCD_NAME", "other")
    assert (await failure_of(tmp_path, "/bin/sh", "-c", 'echo "[$ETCD_NAME]"')).endswith("[]")


@pytest.fixture
def full(tmp_path):
    """A full disk, and a program on it that ends unless it can write."""
    with small_disk(tmp_path / "disk", 1) as disk, (folder := DataFolder(disk.path / "data")).claimed():
        disk.fill()
        script = f"echo >>{tmp_path}/starts; /bin/echo some >written && exec sleep 600"
        yield disk, Program(Command(Path("/bin/sh"), ["-c", script]), folder)


@pytest.mark.integration
async def test_a_full_disk_is_named_though_no_log_can_be_written(full):
    disk, program = full
    with pytest.raises(HostwardError, match=f"sh has no room on the disk of {disk.path}/data: 0 MiB are free"):
        await program.supervise()


@pytest.mark.integration
async def test_a_program_that_has_run_waits_for_room_and_its_log_is_written_then(full, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(process, "_ATTEMPTS_LATER", 2)
    monkeypatch.setattr(process, "_FULL_DISK_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(disk_space, "_POLL_SECONDS", 0.01)
    disk, program = full
    program.has_served = True
    try:
        async with running(program.supervise(), disk_space.watch(disk.path, [program.log])):
            await eventually(lambda: (tmp_path / "starts").exists() and (tmp_path / "starts").stat().st_size > 3)
            disk.make_room()
            await eventually(lambda: (disk.path / "data/run/written").read_text())
            await eventually(lambda: program.log.path.read_text().count("No space left") >= 3)
    finally:
        await program.stop()
    assert (caplog.text.count("sh has no room"), caplog.text.count("nearly full")) == (1, 1)
