"""Works out how far one host's agent is from running a build."""

from collections.abc import Callable, Collection
from enum import StrEnum
from typing import NamedTuple

from hostward.api.hosts import Host
from hostward.api.meta import ready_message
from hostward.api.names import is_paused
from hostward.api.tasks import HostTask
from hostward.install.bundle import ARCHITECTURES
from hostward.wire import builds


class AgentState(StrEnum):
    """Where a host's agent is in an upgrade, as `hostward agents list` shows it."""

    CURRENT = "Current"
    UPGRADING = "Upgrading"
    BEHIND = "Behind"
    OFFLINE = "Offline"
    FAILED = "Failed"
    SKIPPED = "Skipped"


class ObservedAgent(NamedTuple):
    """One host's agent, compared with a build."""

    host: Host
    state: AgentState
    note: str = ""
    """For a host that is behind: why it cannot begin now."""
    task: HostTask | None = None
    """Its latest try at this build."""


def observe_agent(
    host: Host,
    tasks: Collection[HostTask],
    build: str,
    attempt: int = 1,
    is_due: Callable[[HostTask, Host], bool] | None = None,
) -> ObservedAgent:
    """Work out the state of a host's agent from all of the host's tasks. A failure from before `attempt` is ignored.

    `is_due` is the hub's delivery rule, and says whether another task keeps the host busy. A listing lacks that rule,
    and names only a task that is running.
    """
    tries = (task for task in tasks if task.upgrades_agent and task.spec.build == build)
    task = max(tries, key=lambda each: (not each.ended, each.spec.attempt), default=None)
    obstacle = _why_skipped(host)
    online = host.status.link is not None
    # A new agent on trial reports its build already, and may yet be put back.
    if task and task.running and not obstacle:
        note = ready_message(task.status.conditions) if online else "It went offline during the upgrade."
        return ObservedAgent(host, AgentState.UPGRADING, note, task)
    if builds.build_of(host.status.facts.agent_version) == build:
        return ObservedAgent(host, AgentState.CURRENT, task=task)
    if obstacle:
        return ObservedAgent(host, AgentState.SKIPPED, obstacle, task)
    if task and task.ended and task.spec.attempt >= attempt:
        if task.succeeded:
            return ObservedAgent(
                host, AgentState.SKIPPED, "It was upgraded, and has gone back to another build since.", task
            )
        return ObservedAgent(host, AgentState.FAILED, ready_message(task.status.conditions), task)
    if not online:
        return ObservedAgent(host, AgentState.OFFLINE, task=task)
    busy_with = (each for each in tasks if (is_due(each, host) if is_due else each.running))
    if other := next((each for each in busy_with if each is not task), None):
        return ObservedAgent(host, AgentState.BEHIND, f"It is busy with the task {other.key}.", task)
    return ObservedAgent(host, AgentState.BEHIND, task=task)


def _why_skipped(host: Host) -> str:
    """Say why the hub cannot upgrade this host's agent, or give an empty string."""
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
