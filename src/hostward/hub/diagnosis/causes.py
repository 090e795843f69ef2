"""Follows the chain from a resource to the resource that blocks it, as each kind's policy directs."""

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.reasons import CommonReason, Severity
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask
from hostward.hub.diagnosis.fleet import Fleet
from hostward.hub.diagnosis.health import health_of, if_unhealthy, needs_a_person


def chain_from(resource: OwnResource, fleet: Fleet) -> list[OwnResource]:
    """Give the resource, what blocks it, what blocks that, and so on. The last is the root cause."""
    chain = [resource]
    while True:
        cause = _cause_of(chain[-1], fleet)
        if cause is None or any(_identity(cause) == _identity(each) for each in chain):
            return chain
        chain.append(cause)


def task_behind(resource: OwnResource, fleet: Fleet) -> Key | None:
    """Name the task whose output explains the resource's state."""
    find_task = fleet.policy_of(resource).task_behind
    return find_task(resource, health_of(resource).reason) if find_task else None


def _cause_of(resource: OwnResource, fleet: Fleet) -> OwnResource | None:
    identity = _identity(resource)
    if identity not in fleet.known_causes:
        fleet.known_causes[identity] = _find_cause(resource, fleet)
    return fleet.known_causes[identity]


def _find_cause(resource: OwnResource, fleet: Fleet) -> OwnResource | None:
    health = health_of(resource)
    if health.severity in (Severity.UNDER_WAY, Severity.HEALTHY) and (stuck := _stuck_work_on(resource, fleet)):
        return stuck
    if health.reason == CommonReason.PAUSED:
        return None
    if health.severity is Severity.HEALTHY and not isinstance(resource, Host | HostwardMachine):
        return None
    task_key = task_behind(resource, fleet)
    if task_key and (task := if_unhealthy(fleet.get(HostTask, task_key.name, task_key.namespace))):
        return task
    find_cause = fleet.policy_of(resource).find_cause
    return find_cause(resource, health.reason, fleet) if find_cause else None


def _stuck_work_on(resource: OwnResource, fleet: Fleet) -> OwnResource | None:
    """Give a host's machine, or the work on a machine's node, if that needs a person.

    A host or a machine that is merely busy must not hide it.
    """
    if isinstance(resource, Host):
        machine = fleet.machine_on(resource)
        if machine and (needs_a_person(machine) or _stuck_work_on(machine, fleet)):
            return machine
    elif isinstance(resource, HostwardMachine):
        work = fleet.work_on(resource)
        if work and needs_a_person(work):
            return work
    return None


def _identity(resource: OwnResource) -> tuple[type, Key]:
    return type(resource), resource.key
