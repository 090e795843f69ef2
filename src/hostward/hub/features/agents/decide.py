"""Decides which hosts an AgentUpgrade starts next, with the rollout engine, and words its status."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hostward.api.agents import AgentUpgrade
from hostward.api.agents import AgentUpgradePhase as Phase
from hostward.api.agents import AgentUpgradeReason as Reason
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID, SYSTEM_NAMESPACE, id_of
from hostward.api.tasks import Action, HostTask, HostTaskSpec, TaskOwner, task_name
from hostward.base.text import counted, first_few
from hostward.hub.features.agents.upgrade_state import AgentState, ObservedAgent
from hostward.hub.runtime.status import Cause
from hostward.rollout import engine
from hostward.rollout.model import Outcome, Policy, Target, TargetState

_TARGET_STATES = {
    AgentState.CURRENT: TargetState.SUCCEEDED,
    AgentState.UPGRADING: TargetState.RUNNING,
    AgentState.BEHIND: TargetState.WAITING,
    AgentState.OFFLINE: TargetState.WAITING,
    AgentState.FAILED: TargetState.FAILED,
    AgentState.SKIPPED: TargetState.SKIPPED,
}
_COUNT_FIELDS = {
    AgentState.CURRENT: "current",
    AgentState.UPGRADING: "active",
    AgentState.BEHIND: "waiting",
    AgentState.OFFLINE: "offline",
    AgentState.FAILED: "failed",
    AgentState.SKIPPED: "skipped",
}

_ByState = Mapping[AgentState, Sequence[ObservedAgent]]


@dataclass(frozen=True)
class Decision:
    """An AgentUpgrade's next status, and the hosts that it starts."""

    phase: Phase
    why: Cause
    counts: Mapping[str, int]
    """The counts of the status, by field."""
    start: Sequence[ObservedAgent] = ()
    """The hosts that are to have a task which has not begun. Any other such task is dropped."""


def next_step(
    upgrade: AgentUpgrade, agents: Sequence[ObservedAgent], lacking: Mapping[str, Cause], now: datetime
) -> Decision:
    """Choose the hosts to upgrade next. `lacking` says, by architecture, why the hub has no bundle."""
    spec = upgrade.spec
    by_state: dict[AgentState, list[ObservedAgent]] = {state: [] for state in AgentState}
    for agent in agents:
        by_state[agent.state].append(agent)
    counts = {"total": len(agents)} | {name: len(by_state[state]) for state, name in _COUNT_FIELDS.items()}

    # With a slow start, a build that works nowhere is tried on only one host.
    policy = Policy(max_parallel=spec.max_parallel, max_failed=spec.max_failed, slow_start=True)
    targets = [_as_target(agent, lacking) for agent in sorted(agents, key=_start_order)]
    step = engine.next_step(policy, targets, now)
    if step.outcome is Outcome.TOO_MANY_FAILED:
        failed = by_state[AgentState.FAILED]
        limit = f"{counted(len(failed), 'host')} failed ({_names(failed)}), and the limit is {spec.max_failed}."
        advice = "See why: hostward agents list --behind. Then run the upgrade again, with --retry or --max-failed."
        return Decision(Phase.HALTED, Cause(Reason.TOO_MANY_FAILED, f"{limit} {advice}"), counts)

    summary = _summary(spec.build, by_state, len(agents))
    if step.outcome is Outcome.FINISHED:
        return Decision(Phase.SUCCEEDED, Cause(Reason.UPGRADED, summary), counts)
    starting = {target.name for target in step.start}
    start = [agent for agent in by_state[AgentState.BEHIND] if agent.host.name in starting]
    reason, detail = _activity(by_state, start, lacking, has_free_slots=engine.free_slots(policy, targets) > 0)
    phase = Phase.WAITING if reason == Reason.HOSTS_OFFLINE else Phase.RUNNING
    return Decision(phase, Cause(reason, f"{summary} {detail}"), counts, start)


def _as_target(agent: ObservedAgent, lacking: Mapping[str, Cause]) -> Target:
    has_bundle = agent.host.status.facts.architecture not in lacking
    return Target(
        agent.host.name,
        _TARGET_STATES[agent.state],
        started=agent.task is not None and agent.task.succeeded,  # only an upgrade that worked speeds the rollout up
        blocked=agent.state is AgentState.OFFLINE or bool(agent.note) or not has_bundle,
    )


def _start_order(agent: ObservedAgent) -> tuple[bool, bool, str]:
    """Sort first the hosts that have their task already, and then those that run no node."""
    has_task = agent.task is not None and not agent.task.ended
    return not has_task, agent.host.spec.machine is not None, agent.host.name


def _summary(build: str, by_state: _ByState, total: int) -> str:
    summary = f"Build {build} is on {len(by_state[AgentState.CURRENT]):,} of {counted(total, 'host')}."
    for state in (AgentState.FAILED, AgentState.SKIPPED):
        if by_state[state]:
            summary += f" {state}: {_names(by_state[state])}."
    return summary


def _activity(
    by_state: _ByState, start: Sequence[ObservedAgent], lacking: Mapping[str, Cause], *, has_free_slots: bool
) -> Cause:
    """Say what an upgrade that has neither halted nor finished is doing, or what it waits for."""
    upgrading, behind = by_state[AgentState.UPGRADING], by_state[AgentState.BEHIND]
    if start or any(agent.host.status.link for agent in upgrading):
        return Cause(Reason.UPGRADING, f"Upgrading: {_names([*upgrading, *start])}.")
    if upgrading and not (behind and has_free_slots):
        advice = "Each keeps its place until it is back, or has the annotation hostward.dev/paused."
        return Cause(Reason.HOSTS_SILENT, f"Went offline during the upgrade: {_names(upgrading)}. {advice}")
    for agent in behind:
        if why := lacking.get(agent.host.status.facts.architecture):
            return why
    if behind:
        return Cause(Reason.HOSTS_BUSY, f"Waiting for other tasks on {_names(behind)}.")
    return Cause(
        Reason.HOSTS_OFFLINE, f"Offline, and upgraded on their return: {_names(by_state[AgentState.OFFLINE])}."
    )


def _names(agents: Sequence[ObservedAgent]) -> str:
    return first_few(sorted(agent.host.name for agent in agents), 5)


def newest_build(upgrades: Iterable[AgentUpgrade]) -> str:
    """Give the build that was asked for last. Empty if the newest upgrade leaves that to the hub."""
    newest = max(upgrades, key=lambda upgrade: (upgrade.metadata.creation_timestamp, upgrade.name), default=None)
    return newest.spec.build if newest else ""


def new_task(upgrade: AgentUpgrade, host: Host, attempt: int) -> HostTask:
    """Make the task that upgrades a host's agent. Made again it has the same id, so the agent runs it once."""
    action, build = Action.UPGRADE_AGENT, upgrade.spec.build
    metadata = ObjectMeta(
        name=task_name(action, host.name, build, attempt),
        namespace=SYSTEM_NAMESPACE,
        annotations={ID: f"{id_of(upgrade)}-{attempt}"},
        owner_references=(host.as_owner(),),
    )
    spec = HostTaskSpec(
        host=host.name,
        action=action,
        attempt=attempt,
        owner=TaskOwner(kind=Host.KIND.name, name=host.name),
        build=build,
        connect_timeout=upgrade.spec.connect_timeout,
    )
    return HostTask(metadata=metadata, spec=spec)
