"""Runs tasks in order of arrival, with or without a hub, and never repeats a finished step."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from msgspec.structs import replace

from hostward.agent import disk_space
from hostward.agent.facts import boot_id
from hostward.agent.journal import Journal, StepEntry, TaskEntry
from hostward.agent.output import Output
from hostward.agent.steps import StepExecutor
from hostward.agent.time_limit import TimeLimit
from hostward.base.clock import format_duration
from hostward.base.errors import HostwardError, describe
from hostward.base.supervise import until_first
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import REPORTED_STEPS

log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 600


class Runner:
    """Runs the journal's unfinished tasks, one at a time. `on_change` gets a report after each change."""

    def __init__(self, journal: Journal, steps: StepExecutor, on_change: Callable[[pb.TaskReport], None]) -> None:
        self._journal = journal
        self._steps = steps
        self._on_change = on_change
        self._arrived = asyncio.Event()
        self._waiting_for = ""

    def report(self, task_id: str) -> pb.TaskReport:
        """Return a task's state, which is UNKNOWN if the agent has never received it."""
        if not (entry := self._journal.find(task_id)):
            return pb.TaskReport(id=task_id, state="UNKNOWN")
        report = entry.report()
        if entry.state == "RUNNING":
            report.waiting_for = self._waiting_for
        return report

    def accept(self, task: pb.Task) -> pb.TaskReport:
        """Add a task to the journal, unless its id is already known. Return its report."""
        if not self._journal.find(task.id):
            try:
                self._journal.add(task)
            except OSError as error:
                step = pb.StepReport(number=1, name="keep the task on disk", state="FAILED", output=describe(error))
                return pb.TaskReport(id=task.id, state="FAILED", step_count=len(task.steps), steps=[step])
            self._arrived.set()
        return self.report(task.id)

    async def run(self) -> None:
        while True:
            while not (unfinished := self._journal.unfinished()):
                await self._next_arrival()
            entry = unfinished[0]
            if not self._preempted(entry):
                await until_first(self._run_task(entry), self._until_preempted(entry))
            if entry.state == "RUNNING":
                entry.state = "CANCELLED"
                if entry.steps and entry.steps[-1].state == "RUNNING":
                    entry.steps[-1].state = "CANCELLED"
            await self._save(entry)
            log.info("Task %s ended: %s", entry.id, entry.state.lower())

    async def _next_arrival(self) -> None:
        await self._arrived.wait()
        self._arrived.clear()

    def _preempted(self, entry: TaskEntry) -> bool:
        return entry.state == "RUNNING" and any(later.preempts for later in self._journal.unfinished()[1:])

    async def _until_preempted(self, entry: TaskEntry) -> None:
        while not self._preempted(entry):
            await self._next_arrival()

    async def _run_task(self, entry: TaskEntry) -> None:
        task = self._journal.task(entry)
        if task is None:
            _end_as_unreadable(entry)
            return
        if entry.steps and entry.steps[-1].state == "RUNNING":
            _resolve_interrupted(entry.steps[-1], task.steps[entry.steps[-1].number - 1])
        while (number := _next_number(entry)) is not None:
            step = task.steps[number - 1]
            progress = StepEntry(number, step.name, boot_id())
            steps = [*(done for done in entry.steps if done.number < number), progress][-REPORTED_STEPS:]
            # This one write says that the step before has ended and that this one begins.
            await self._save(replace(entry, steps=steps), at_least=entry)
            entry.steps = steps
            log.info("Task %s, step %d of %d: %s", entry.id, number, entry.step_count, step.name)
            await self._perform(task, step, progress)
        entry.state = entry.steps[-1].state if entry.steps else "SUCCEEDED"

    async def _perform(self, task: pb.Task, step: pb.Step, progress: StepEntry) -> None:
        seconds = step.timeout_seconds or DEFAULT_TIMEOUT
        limit = TimeLimit(seconds)

        def on_wait(cause: str) -> None:
            if limit.is_running:  # a daemon that the step has left may print long after
                limit.set_waiting(bool(cause))
                self._report_wait(task.id, cause)

        output = Output(task.secrets, on_wait)
        try:
            async with limit.applied():
                progress.exit_code = await self._steps.perform(step, task.record, output)
            progress.state = "FAILED" if progress.exit_code else "SUCCEEDED"
        except Exception as error:
            progress.state = "TIMED_OUT" if limit.expired else "FAILED"
            output.write_line(f"Stopped after {format_duration(seconds)}." if limit.expired else describe(error))
            if not isinstance(error, HostwardError | OSError):
                log.exception("Step %s failed in a way that is not foreseen", step.name)
        finally:
            self._waiting_for = ""
        progress.output = output.text()

    async def _save(self, entry: TaskEntry, at_least: TaskEntry | None = None) -> None:
        """Save an entry, waiting while the disk is full, because an unrecorded step could be repeated later.

        While it waits, it tries to save the smaller entry `at_least`.
        """
        while True:
            try:
                self._journal.save(entry)
                break
            except OSError as error:
                if at_least and at_least != self._journal.find(entry.id):
                    with contextlib.suppress(OSError):
                        self._journal.save(at_least)
                self._report_wait(entry.id, f"{self._journal.folder}: {error.strerror or describe(error)}")
            await asyncio.sleep(disk_space.RETRY_SECONDS)
        self._waiting_for = ""
        self._on_change(entry.report())

    def _report_wait(self, task_id: str, cause: str) -> None:
        if cause != self._waiting_for:
            self._waiting_for = cause
            if cause:
                log.warning("Task %s waits: %s", task_id, cause)
            self._on_change(self.report(task_id))


def _end_as_unreadable(entry: TaskEntry) -> None:
    """End a task whose steps cannot be read any more."""
    number = _next_number(entry)
    if number is None:  # only its end had yet to be written
        entry.state = entry.steps[-1].state if entry.steps else "SUCCEEDED"
        return
    output = "The agent's file with this task's steps is lost or damaged, so the task stops here. It may be half done."
    done = [step for step in entry.steps if step.number < number]
    failure = StepEntry(number, "read the journal", boot_id(), "UNCERTAIN", output=output)
    entry.steps = [*done, failure][-REPORTED_STEPS:]
    entry.state = "UNCERTAIN"


def _resolve_interrupted(progress: StepEntry, step: pb.Step) -> None:
    """Decide the state of the step during which the last agent stopped. A step that stays RUNNING is run again."""
    if step.HasField("reboot"):
        if progress.boot_id != boot_id():
            progress.state = "SUCCEEDED"
    elif not step.repeatable:
        progress.state = "UNCERTAIN"
        progress.output = "The agent stopped during this step, which is not safe to repeat. It may be half done."


def _next_number(entry: TaskEntry) -> int | None:
    last = entry.steps[-1] if entry.steps else None
    if last and last.state != "SUCCEEDED":
        return last.number if last.state == "RUNNING" else None
    number = last.number + 1 if last else 1
    return number if number <= entry.step_count else None
