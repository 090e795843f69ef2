"""Which of a host's tasks may go to it now.

An agent's upgrade restarts the agent, which would cut another task's step in half; and a clean-up stops whatever task
came before it. So the two sorts never overlap.
"""

from collections.abc import Iterable

from hostward.api.hosts import Host
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.tasks import Action, HostTask, TaskPhase
from hostward.hub.runtime import tenancy


def upgrades_agent(task: HostTask) -> bool:
    """Only in the hub's namespace, where no team can write."""
    return task.spec.action is Action.UPGRADE_AGENT and task.namespace == SYSTEM_NAMESPACE


def is_under_way(task: HostTask) -> bool:
    """An agent's upgrade is marked so before it is sent."""
    return task.status.phase is TaskPhase.RUNNING


def is_due(task: HostTask, host: Host) -> bool:
    if task.ended or is_paused(task):
        return False
    if host.spec.retiring and task.spec.action is not Action.STOP and not task.status.steps:
        return False
    if task.spec.action is Action.UPGRADE_AGENT:
        return upgrades_agent(task) and task.spec.host == host.name and host.trusted and not host.southbound
    if task.spec.action is Action.PREFLIGHT:  # it belongs to no claim
        return task.namespace == SYSTEM_NAMESPACE and host.trusted and not host.southbound
    return tenancy.may_deliver(task, host)


def in_turn(tasks: Iterable[HostTask], host: Host) -> list[HostTask]:
    """What has begun goes on. Beyond that, an upgrade holds all else back once it has begun, and until then is last."""
    due = [task for task in tasks if is_due(task, host)]
    if any(upgrades_agent(task) and is_under_way(task) for task in due):
        return [task for task in due if is_under_way(task)]
    return [task for task in due if not upgrades_agent(task)] or due[:1]
