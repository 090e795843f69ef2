"""Prints a task's steps, for every command that shows a task."""

from hostward.api.tasks import HostTask, StepStatus
from hostward.base.text import CUT, counted
from hostward.cli import output


def show_steps(task: HostTask) -> None:
    """Print every step that the hub has kept."""
    if task.status.steps and task.status.steps[0].number > 1:
        output.say(f"  {CUT} the hub keeps only the last {counted(len(task.status.steps), 'step')}")
    for step in task.status.steps:
        show_step(step)


def show_step(step: StepStatus) -> None:
    """Print one step, with its exit code and output."""
    code = "" if step.exit_code is None else f", exit {step.exit_code}"
    output.quote(
        "\n      ".join([f"  {step.number}. {step.description}: {step.phase}{code}", *step.output.splitlines()])
    )
