"""Declares the sorts of HostTask, and decides from those declarations which tasks may go to a host now."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from hostward.api.hosts import Host
from hostward.api.names import is_paused
from hostward.api.tasks import Action, HostTask
from hostward.hub.runtime import tenancy
from hostward.wire import link_pb2 as pb

Compiler = Callable[[HostTask, Host], Awaitable[pb.Task | None]]
"""Works out a task's steps from the live state. Gives None if the task is no longer wanted; raises if it must wait."""

DeliveryRule = Callable[[HostTask, Host], bool]
"""Says whether whoever made a task has the right to run it on the host now. `tenancy` has the usual rules."""


@dataclass(frozen=True)
class TaskType:
    """One sort of HostTask, as the feature that makes it registers it."""

    action: Action
    title: str
    """How a message names such a task, as in "Clean-up failed at step 2"."""
    steps: Compiler
    may_deliver: DeliveryRule = tenancy.is_task_of_machine
    exclusive: bool = False
    """Whether it never overlaps another task of its host. An agent's upgrade restarts the agent, for example, which
    would cut another task's step in half."""
    runs_while_retiring: bool = False
    """Whether it may begin on a host that is being retired."""
    findings_step: Callable[[int], int] | None = None
    """Gives the number of the step that prints one finding a line, from the task's attempt.

    When that step fails, the task's message shows more lines than usual.
    """


class TaskTypes:
    """The task types that the features have registered."""

    def __init__(self, *task_types: TaskType) -> None:
        self._by_action = {task_type.action: task_type for task_type in task_types}

    def add(self, task_type: TaskType) -> None:
        self._by_action[task_type.action] = task_type

    def of(self, task: HostTask) -> TaskType:
        return self._by_action[task.spec.action]

    def is_due(self, task: HostTask, host: Host) -> bool:
        """Whether the task is still to be done, and the host may have it. An untrusted host gets none."""
        task_type = self._by_action.get(task.spec.action)
        if task_type is None or task.ended or is_paused(task):
            return False
        if task.spec.host != host.name or not host.trusted:
            return False
        if host.spec.retiring and not task_type.runs_while_retiring and not task.status.steps:
            return False
        return task_type.may_deliver(task, host)

    def to_offer(self, tasks: Iterable[HostTask], host: Host) -> list[HostTask]:
        """Choose the tasks to offer a host now.

        A task that is running goes on. An exclusive task waits until no other is due, and keeps the others waiting once
        it runs.
        """
        due = [task for task in tasks if self.is_due(task, host)]
        if any(self.of(task).exclusive and task.running for task in due):
            return [task for task in due if task.running]
        return [task for task in due if not self.of(task).exclusive] or due[:1]
