"""How any command shows a task."""

from hostward.api.tasks import HostTask, StepStatus
from hostward.base.text import CUT, counted
from hostward.cli import output


def show_steps(task: HostTask) -> None:
    if task.status.steps and task.status.steps[0].number > 1:
        output.say(f"  {CUT} the hub keeps only the last {counted(len(task.status.steps), 'step')}")
    for step in task.status.steps:
        show_step(step)


def show_step(step: StepStatus) -> None:
    code = "" if step.exit_code is None else f", exit {step.exit_code}"
    output.quote("\n      ".join([f"  {step.number}. {step.name}: {step.phase}{code}", *step.output.splitlines()]))
