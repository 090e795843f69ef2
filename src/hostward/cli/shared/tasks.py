"""How any command shows a task."""

from hostward.api.tasks import HostTask, StepStatus
from hostward.cli import output


def show_steps(task: HostTask) -> None:
    for step in task.status.steps:
        show_step(step)


def show_step(step: StepStatus) -> None:
    code = "" if step.exit_code is None else f", exit {step.exit_code}"
    output.say("\n      ".join([f"  {step.number}. {step.name}: {step.phase}{code}", *step.output.splitlines()]))
