"""How a host's report becomes a task's status."""

import dataclasses

import msgspec
import pytest

from hostward.api.tasks import Action, StepStatus, TaskPhase
from hostward.bootstrap import tasks
from hostward.hub.gateway import task_reports
from hostward.hub.gateway.task_types import TaskType
from hostward.wire import link_pb2 as pb

INSTALL = TaskType(Action.INSTALL, "Install", None)


@pytest.mark.parametrize(
    ("report", "number", "name"),
    [
        (pb.TaskReport(steps=[pb.StepReport(number=2, name="fetch", state="RUNNING")], waiting_for="room"), 2, "fetch"),
        (pb.TaskReport(steps=[pb.StepReport(number=2, state="SUCCEEDED")], waiting_for="room"), 3, ""),
        (pb.TaskReport(waiting_for="room"), 0, ""),
        # As agents of release 0.1.0 report it:
        (pb.TaskReport(steps=[pb.StepReport(number=2, name="fetch, waiting: room", state="RUNNING")]), 2, "fetch"),
        (pb.TaskReport(steps=[pb.StepReport(name="waiting: room", state="RUNNING")]), 0, ""),
    ],
)
def test_a_wait_is_a_field_of_the_last_step(report, number, name):
    steps = task_reports.steps_of(report)
    assert (steps[-1].number, steps[-1].name, steps[-1].waiting_for) == (number, name, "room")
    assert "waiting: room" in task_reports.ready(INSTALL, TaskPhase.RUNNING, 5, steps).message


def test_a_wait_that_the_first_release_stored_in_a_name_is_read():
    step = msgspec.json.decode(b'{"number": 1, "name": "fetch, waiting: room", "phase": "Running"}', type=StepStatus)
    assert (step.name, step.waiting_for) == ("fetch", "room")


def steps_of(*outputs):
    steps = [pb.StepReport(number=4, name="kubeadm join", state="FAILED", exit_code=1, output=text) for text in outputs]
    return task_reports.steps_of(pb.TaskReport(steps=steps))


def test_a_failure_names_the_step_its_exit_code_and_the_end_of_its_output():
    steps = steps_of("".join(f"line {number}\n\n" for number in range(9)))
    message = task_reports.ready(INSTALL, TaskPhase.FAILED, 5, steps).message
    assert message.splitlines() == [
        "Install failed at step 4 of 5 (kubeadm join), exit 1:",
        "  ...",
        *(f"  line {number}" for number in range(3, 9)),
    ]


@pytest.mark.parametrize(("attempt", "number", "lines"), [(1, 1, 21), (2, 2, 21), (1, 2, 8), (2, 1, 8)])
def test_a_failed_preflight_shows_all_of_its_findings(attempt, number, lines):
    install = dataclasses.replace(INSTALL, findings_step=tasks.preflight_number)
    report = pb.TaskReport(steps=[pb.StepReport(number=number, state="FAILED", output="A finding.\n" * 20)])
    ready = task_reports.ready(install, TaskPhase.FAILED, 5, task_reports.steps_of(report), attempt)
    assert len(ready.message.splitlines()) == lines


def test_secrets_that_a_step_made_itself_are_blanked():
    key = "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----"
    (step,) = steps_of(f"join --token abcdef.0123456789abcdef --certificate-key {'a' * 64}\n{key}\nend")
    assert step.output == "join --token [redacted] --certificate-key [redacted]\n[redacted]\nend"


def test_a_report_of_any_size_fits_an_object_and_keeps_the_last_output():
    steps = steps_of(*["x" * 50_000] * 60)
    assert (len(steps), len(steps[-1].output)) == (50, 16 * 1024)
    assert sum(len(step.output) for step in steps) == 64 * 1024


def test_output_that_has_lost_its_start_says_so():
    whole, cut_by_the_agent = steps_of("x" * (16 * 1024 - 1), "x" * 16 * 1024)
    assert (whole.output[:4], cut_by_the_agent.output[:4]) == ("xxxx", "...x")
    assert all(step.output.startswith("...") for step in steps_of(*["x" * 10_000] * 8)[:2])


def test_a_state_that_this_hub_does_not_know_is_never_a_success():
    assert (task_reports.phase_of(99), task_reports.phase_of(pb.TaskReport.TIMED_OUT)) == (
        TaskPhase.UNCERTAIN,
        TaskPhase.TIMED_OUT,
    )
