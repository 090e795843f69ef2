"""Tests how the agent runs tasks: failures, time limits, secrets and crashes."""

import asyncio
import errno
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.agent import journal as journal_module
from hostward.agent import runner as runner_module
from hostward.agent.output import Output
from hostward.base.supervise import running
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import OUTPUT_LIMIT
from tests.support.processes import is_running
from tests.support.waiting import eventually

Report = pb.TaskReport


async def pid_in(path):
    return int(await eventually(lambda: path.exists() and path.read_text().strip()))


async def test_a_failed_step_ends_the_task_with_its_code_and_output(harness):
    report = await harness.run(
        harness.script("true"), harness.script("echo oh; echo no >&2; exit 7"), harness.write("later")
    )
    assert (report.state, report.step_count) == (Report.FAILED, 3)
    assert [(step.number, step.exit_code, step.output) for step in report.steps] == [(1, 0, ""), (2, 7, "oh\nno\n")]
    assert harness.listing() == {}


async def test_a_step_that_hangs_times_out_and_its_children_end(harness):
    report = await harness.run(harness.script("echo began; sleep 600 & echo $! >pid; wait", timeout_seconds=1))
    assert report.state == Report.TIMED_OUT
    assert report.steps[0].output == "began\nStopped after 1s.\n"
    assert not is_running(int((harness.root / "pid").read_text()))


async def test_the_time_in_which_a_script_says_that_it_waits_is_not_counted(harness):
    reports, script = [], "echo 'hostward-wait: hunter2 is away'; sleep 2.5; echo hostward-wait:; echo done"
    runner = harness.runner(reports.append)
    runner.accept(pb.Task(id="t", steps=[harness.script(script, timeout_seconds=2)], secrets=["hunter2"]))
    report = await harness.finish(runner, "t")
    assert (report.state, report.steps[0].output) == (Report.SUCCEEDED, "done\n")
    assert [each.waiting_for for each in reports] == ["", "[redacted] is away", "", ""]
    assert {each.steps[0].name for each in reports} == {"script"}


async def test_a_script_that_hangs_in_a_wait_still_times_out(harness, monkeypatch):
    monkeypatch.setattr("hostward.agent.time_limit._WAIT_EXPIRES_AFTER", 0.1)
    report = await harness.run(harness.script("echo hostward-wait: ever; exec sleep 600", timeout_seconds=1))
    assert (report.state, report.waiting_for) == (Report.TIMED_OUT, "")


async def test_a_daemon_that_a_step_leaves_neither_holds_it_up_nor_is_ended(harness):
    report = await harness.run(harness.script("sleep 600 & echo $! >pid; echo done"))
    pid = int((harness.root / "pid").read_text())
    try:
        assert (report.state, report.steps[0].output, is_running(pid)) == (Report.SUCCEEDED, "done\n", True)
    finally:
        os.kill(pid, 9)


async def test_a_task_that_comes_again_is_answered_from_the_journal(harness):
    task = pb.Task(id="once", steps=[harness.script("echo x >>log")])
    for _ in range(2):
        runner = harness.runner()
        runner.accept(task)
        assert (await harness.finish(runner, "once")).state == Report.SUCCEEDED
    assert (harness.root / "log").read_text() == "x\n"
    assert harness.runner().report("other").state == Report.UNKNOWN


async def test_no_secret_stays_on_disk_or_in_the_output_of_an_ended_task(harness):
    report = await harness.run(harness.script("echo token=hunter2 and hunter2"), secrets=["hunter2"])
    assert report.steps[0].output == "token=[redacted] and [redacted]\n"
    assert not [path for path in harness.state.path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@given(st.integers(0, 40), st.integers(1, 5000))
def test_a_secret_is_redacted_wherever_the_output_is_cut(offset, piece):
    secret = "SECRETSECRETSECRETXY"
    data = b"." * 40000 + secret.encode() + b"." * (OUTPUT_LIMIT - offset)
    output = Output([secret])
    for start in range(0, len(data), piece):
        output.write(data[start : start + piece])
    assert not set(output.text()) & set(secret)
    assert OUTPUT_LIMIT - 20 <= len(output.text()) <= OUTPUT_LIMIT


async def test_a_preempting_task_stops_the_one_that_runs_and_skips_those_that_wait(harness):
    runner = harness.runner()
    runner.accept(pb.Task(id="hangs", steps=[harness.script("echo $$ >pid; exec sleep 600")]))
    runner.accept(pb.Task(id="waits", steps=[harness.write("never")]))
    async with running(runner.run()):
        pid = await pid_in(harness.root / "pid")
        runner.accept(pb.Task(id="clean", steps=[harness.script("true")], preempts=True))
        await eventually(lambda: runner.report("clean").state == Report.SUCCEEDED)
    later = harness.runner()
    assert [later.report(name).state for name in ("hangs", "waits")] == [Report.CANCELLED] * 2
    assert not is_running(pid)
    assert not (harness.root / "never").exists()


class Crash(BaseException):
    pass


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=1, max_size=4), st.sets(st.integers(1, 8), max_size=3), st.booleans())
async def test_whatever_journal_write_the_agent_dies_at_no_finished_step_runs_again(
    new_harness, repeatable, crashes, write_lands
):
    harness, writes, save = new_harness(), 0, journal_module.Journal.save
    steps = [harness.script(f"echo {number} >>log", repeatable=safe) for number, safe in enumerate(repeatable, 1)]
    harness.runner().accept(pb.Task(id="t", steps=steps))

    def dying_save(journal, entry):
        nonlocal writes
        writes += 1
        if write_lands or writes not in crashes:
            save(journal, entry)
        if writes in crashes:
            raise Crash

    while (runner := harness.runner()).report("t").state == Report.RUNNING:
        runner._journal.save = lambda entry, journal=runner._journal: dying_save(journal, entry)
        work = asyncio.create_task(runner.run())
        await eventually(lambda w=work, r=runner: w.done() or r.report("t").state != Report.RUNNING, interval=0.002)
        await eventually(
            lambda w=work: w.done() or harness.runner().report("t").state != Report.RUNNING, interval=0.002
        )
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)

    report, log = runner.report("t"), harness.root / "log"
    ran = [int(line) for line in log.read_text().split()] if log.exists() else []
    assert ran == sorted(ran)
    assert all(ran.count(number) <= 1 for number, safe in enumerate(repeatable, 1) if not safe)
    if report.state == Report.SUCCEEDED:
        assert set(ran) == set(range(1, len(steps) + 1))
    else:
        last = report.steps[-1].number
        assert (report.state, repeatable[last - 1]) == (Report.UNCERTAIN, False)
        assert set(range(1, last)) <= set(ran) <= set(range(1, last + 1))


async def test_a_reboot_step_ends_when_the_boot_id_has_changed(harness, monkeypatch):
    journal = journal_module.Journal(harness.state.tasks)
    entry = journal.add(pb.Task(id="t", steps=[pb.Step(name="reboot", reboot=pb.Reboot()), harness.write("after")]))
    entry.steps.append(journal_module.StepEntry(1, "reboot", boot_id="before"))
    journal.save(entry)
    monkeypatch.setattr(runner_module, "boot_id", lambda: "after")
    monkeypatch.setattr("hostward.agent.shell.Shell.run", None)  # a second reboot would fail the task, not happen
    assert (await harness.finish(harness.runner(), "t")).state == Report.SUCCEEDED
    assert (harness.root / "after").exists()


async def test_a_task_that_cannot_be_kept_on_disk_is_refused_and_not_run(harness, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(journal_module, "write_atomic", read_only)
    runner = harness.runner()
    report = runner.accept(pb.Task(id="t", steps=[harness.write("file")]))
    assert (report.state, runner.report("t").state) == (Report.FAILED, Report.UNKNOWN)
    assert "Read-only" in report.steps[0].output


async def test_a_kind_of_step_from_a_newer_hub_fails_by_saying_so(harness):
    report = await harness.run(pb.Step(name="novel"))
    assert (report.state, report.steps[0].output) == (
        Report.FAILED,
        "This agent is too old to know this kind of step.\n",
    )
