"""The state folder is on a small tmpfs, which is really filled."""

import asyncio

import pytest

from hostward.agent.journal import Journal, StepEntry
from hostward.agent.status_file import LinkStatus, StatusFile
from hostward.base.supervise import running
from hostward.wire import link_pb2 as pb
from tests.support.small_disk import small_disk
from tests.support.waiting import eventually

pytestmark = pytest.mark.integration

Report = pb.TaskReport
NO_SPACE = "No space left on device"


async def waits(runner, task_id="t"):
    await eventually(lambda: NO_SPACE in runner.report(task_id).waiting_for, interval=0.005)
    return runner.report(task_id)


async def ends(runner, task_id="t"):
    await eventually(lambda: runner.report(task_id).state != Report.RUNNING, interval=0.005)
    return runner.report(task_id)


def filling(harness, disk, then=""):
    """A step that takes all the room. The links keep that which its own files would give back."""
    fill = f"ln {harness.state.scratch}/* {disk.path}; cat /dev/zero >{disk.path}/filler"
    return harness.script(f"echo x >>log; {then}\n{fill}; true")


async def test_a_task_that_comes_to_a_full_disk_says_so_and_runs_once_there_is_space(small_disk_harness, disk):
    told = []
    runner, task = (
        small_disk_harness.runner(told.append),
        pb.Task(id="t", steps=[small_disk_harness.script("echo x >>log")]),
    )
    disk.fill()
    async with running(runner.run()):
        runner.accept(task)
        report = await waits(runner)
        assert (list(report.steps), report.waiting_for) == ([], f"{small_disk_harness.state.tasks}: {NO_SPACE}")
        assert (told, small_disk_harness.listing()) == ([runner.accept(task)], {})
        disk.make_room()
        assert [(step.name, step.state) for step in (await ends(runner)).steps] == [("script", Report.SUCCEEDED)]
    assert (small_disk_harness.root / "log").read_text() == "x\n"


async def test_a_task_that_waits_for_disk_space_can_be_preempted(small_disk_harness, disk):
    runner = small_disk_harness.runner()
    disk.fill()
    async with running(runner.run()):
        runner.accept(pb.Task(id="t", steps=[small_disk_harness.write("never")]))
        await waits(runner)
        runner.accept(pb.Task(id="clean", steps=[small_disk_harness.script("true")], preempts=True))
        await waits(runner, "clean")
        await asyncio.sleep(0.1)
        disk.make_room()
        assert (await ends(runner, "clean")).state == Report.SUCCEEDED
    assert (small_disk_harness.runner().report("t").state, small_disk_harness.listing()) == (Report.CANCELLED, {})


async def test_the_result_of_a_step_that_filled_the_disk_outlives_the_agent(small_disk_harness, disk):
    runner, loud = small_disk_harness.runner(), "head -c 20000 /dev/zero | tr '\\0' '\\1'"
    runner.accept(
        pb.Task(id="t", steps=[filling(small_disk_harness, disk, loud), small_disk_harness.script("echo y >>log")])
    )
    async with running(runner.run()):
        await waits(runner)
    disk.make_room()
    report = await small_disk_harness.finish(small_disk_harness.runner(), "t")
    assert (report.state, (small_disk_harness.root / "log").read_text()) == (Report.SUCCEEDED, "x\ny\n")
    assert report.steps[0].output.count("\1") > 16000
    assert [path.suffix for path in small_disk_harness.state.tasks.iterdir()] == [".json"]


async def test_a_step_does_not_begin_without_space_for_its_own_files(small_disk_harness, disk):
    runner, large = small_disk_harness.runner(), small_disk_harness.script(f"#{'.' * 20_000}\necho y >>log")
    runner.accept(pb.Task(id="t", steps=[small_disk_harness.script(f"cat /dev/zero >{disk.path}/filler; true"), large]))
    async with running(runner.run()):
        await waits(runner)
    disk.make_room()
    assert (await small_disk_harness.finish(small_disk_harness.runner(), "t")).state == Report.SUCCEEDED


async def test_a_task_ends_on_a_full_disk(small_disk_harness, disk):
    assert (await small_disk_harness.run(filling(small_disk_harness, disk))).state == Report.SUCCEEDED
    assert small_disk_harness.runner().report("task-1").state == Report.SUCCEEDED


async def test_an_end_that_is_not_on_disk_is_not_reported(small_disk_harness, disk):
    """As on a file system that cannot set room aside."""
    runner = small_disk_harness.runner()
    runner.accept(
        pb.Task(id="t", steps=[filling(small_disk_harness, disk, f"rm {small_disk_harness.state.tasks}/*.spare")])
    )
    async with running(runner.run()):
        assert (await waits(runner)).state == Report.RUNNING
        disk.make_room()
        assert (await ends(runner)).state == Report.SUCCEEDED
    assert (small_disk_harness.root / "log").read_text() == "x\n"


async def test_whichever_write_finds_no_space_each_step_happens_once(small_disk_harness, disk):
    (small_disk_harness.root / "old").write_text("old" * 150_000)
    before, runner, filler = small_disk_harness.listing(), small_disk_harness.runner(), disk.path / "filler"
    steps = [
        small_disk_harness.write("old"),
        small_disk_harness.write("log", b"a", append=True),
        small_disk_harness.script(f"#{'.' * 400_000}\necho b >>log"),
    ]
    disk.fill()
    async with running(runner.run()):
        runner.accept(pb.Task(id="t", steps=steps))
        while (report := runner.report("t")).state == Report.RUNNING:
            if NO_SPACE in report.waiting_for:
                with filler.open("ab") as file:
                    file.truncate(file.tell() - 2**16)
            await asyncio.sleep(0.03)
    assert (report.state, (small_disk_harness.root / "log").read_text()) == (Report.SUCCEEDED, "ab\n")
    disk.make_room()
    await small_disk_harness.revert()
    assert small_disk_harness.listing()["old"] == before["old"]


async def test_a_write_waits_for_disk_space_past_its_time_limit_and_appends_once(harness, disk, monkeypatch):
    monkeypatch.setattr("hostward.agent.disk_space.RETRY_SECONDS", 0.02)
    (path := disk.path / "file").write_text("old ")
    step, runner = harness.write(path, append=True), harness.runner()
    step.timeout_seconds = 2
    disk.fill()
    async with running(runner.run()):
        runner.accept(pb.Task(id="t", steps=[step]))
        assert (await waits(runner)).waiting_for.endswith(f"/disk/file: {NO_SPACE}")
        await asyncio.sleep(2.1)
        assert path.read_text() == "old "
        disk.make_room()
        assert (await ends(runner)).state == Report.SUCCEEDED
    assert path.read_text() == "old new"


async def test_a_status_that_cannot_be_written_is_emptied(disk, monkeypatch):
    monkeypatch.setattr("hostward.agent.status_file.RETRY_SECONDS", 0.01)
    status, away = StatusFile(disk.path / "status.json"), LinkStatus("connecting", "It is away.")
    status.show(LinkStatus("connected", "All is well.", "host"))
    disk.fill()
    status.show(away)
    assert (status.read().state, "Is the disk full?" in status.read().message) == ("unknown", True)
    disk.make_room()
    async with running(status.retry_writes()):
        await eventually(lambda: status.read() == away)


def test_space_is_reserved_for_each_step_where_the_file_system_cannot_allocate(tmp_path):
    with small_disk(tmp_path / "disk", 2, "ramfs") as disk:
        journal = Journal(disk.path)
        entry = journal.add(pb.Task(id="t"))
        for number in (1, 2):  # the second finds the first one's file
            entry.steps.append(StepEntry(number, "a step", "boot"))
            journal.save(entry)
        assert len(Journal(disk.path).find("t").steps) == 2
