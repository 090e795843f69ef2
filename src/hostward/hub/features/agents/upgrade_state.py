"""Where one host's agent stands against a build."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from hostward.api.hosts import Host
from hostward.api.meta import ready_message
from hostward.api.names import is_paused
from hostward.api.tasks import HostTask
from hostward.hub.gateway import task_order
from hostward.install.bundle import ARCHITECTURES
from hostward.wire import builds


class State(StrEnum):
    CURRENT = "Current"
    UPGRADING = "Upgrading"
    BEHIND = "Behind"
    OFFLINE = "Offline"
    FAILED = "Failed"
    SKIPPED = "Skipped"


class Standing(NamedTuple):
    host: Host
    state: State
    note: str = ""
    """For a host that is behind: why it cannot begin now."""
    task: HostTask | None = None
    """Its latest try at this build."""


def standing(host: Host, tasks: Collection[HostTask], build: str, attempt: int = 1) -> Standing:
    """`tasks` are all of the host's. A try from before `attempt` is forgiven."""
    tries = (task for task in tasks if task_order.upgrades_agent(task) and task.spec.build == build)
    task = max(tries, key=lambda each: (not each.ended, each.spec.attempt), default=None)
    obstacle, online = _obstacle(host), host.status.link is not None
    # A new agent on trial reports its build already, and may yet be put back.
    if task and task_order.is_under_way(task) and not obstacle:
        silent = "It went offline during the upgrade."
        return Standing(host, State.UPGRADING, ready_message(task.status.conditions) if online else silent, task)
    if builds.build_of(host.status.facts.agent_version) == build:
        return Standing(host, State.CURRENT, task=task)
    if obstacle:
        return Standing(host, State.SKIPPED, obstacle, task)
    if task and task.ended and task.spec.attempt >= attempt:
        if task.succeeded:
            return Standing(host, State.SKIPPED, "It was upgraded, and has gone back to another build since.", task)
        return Standing(host, State.FAILED, ready_message(task.status.conditions), task)
    if not online:
        return Standing(host, State.OFFLINE, task=task)
    if other := next((each for each in tasks if each is not task and task_order.is_due(each, host)), None):
        return Standing(host, State.BEHIND, f"It is busy with the task {other.key}.", task)
    return Standing(host, State.BEHIND, task=task)


def _obstacle(host: Host) -> str:
    facts = host.status.facts
    if not host.trusted:
        return "Its key is revoked." if host.spec.revoked else "It is not approved."
    if is_paused(host):
        return "It is paused."
    if builds.build_of(facts.agent_version) == builds.UNBUNDLED:
        return "Its agent was not installed by an enrolment line. Upgrade it by hand."
    if facts.architecture and facts.architecture not in ARCHITECTURES:
        return f"There is no bundle for {facts.architecture}."
    return ""
