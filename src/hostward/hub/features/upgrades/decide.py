"""Decides what a running upgrade does next. Pure.

The state machine advances each node's operation, and the rollout engine chooses the nodes that start. This module feeds
both, and adds the rules that only upgrades have. `verdicts.py` words the result. In each function the first rule that
applies decides.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from hostward.api.cluster_locks import ClusterLock
from hostward.api.meta import Resource, find_condition
from hostward.api.names import attempt_of
from hostward.api.operations import OperationReason, OperationState, Progress
from hostward.api.releases import KubernetesRelease
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrades import MOST_AT_ONCE, RETRY_NODES, ClusterUpgrade, ClusterUpgradeSpec, UpgradeType
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.hub.features.upgrades import verdicts
from hostward.hub.features.upgrades.deleted_machines import deleted_while_at_risk, machines_at_risk
from hostward.hub.features.upgrades.job import UpgradeJob
from hostward.hub.features.upgrades.members import Member, named
from hostward.hub.features.upgrades.preflight import recurring_findings
from hostward.hub.features.upgrades.verdicts import Verdict
from hostward.hub.operations import state_machine
from hostward.hub.operations.state_machine import Children, Controls, NodeHealth
from hostward.rollout import engine
from hostward.rollout.model import Outcome, Policy, Target, TargetState
from hostward.rollout.window import has_known_zone, next_opening

DOWNLOADS_AT_ONCE = 20
_NO_CHILDREN = Children()
_WITHOUT_TRANSITION = frozenset((OperationState.PENDING, OperationState.PREPARED, OperationState.SUCCEEDED))


@dataclass(frozen=True)
class Observed:
    """All that one decision about an upgrade rests on."""

    upgrade: ClusterUpgrade
    members: Sequence[Member]
    lock: ClusterLock
    children: Mapping[str, Children] = field(default_factory=dict)
    """By node, for the operations that are preparing or active."""
    heartbeats: Mapping[str, str | None] = field(default_factory=dict)
    """By node, for the operations that are verifying or recovering. See `NodeHealth.heartbeat`."""
    owned: Sequence[Resource] = ()
    """All of the upgrade's maintenances and checks."""
    reachable_since: datetime | None = None
    """Since when the cluster's API has answered with no gap. None while it does not."""
    unreachable_message: str = ""
    api_version: str = ""
    releases: Sequence[KubernetesRelease] | None = None

    def job_for(self, member: Member) -> UpgradeJob:
        return UpgradeJob(self.upgrade, member, len(self.members) == 1 and self.upgrade.spec.allow_downtime)

    def children_of(self, member: Member) -> Children:
        return self.children.get(member.name, _NO_CHILDREN)


@dataclass(frozen=True)
class Decision:
    """What an upgrade does next. `writes.py` turns it into writes."""

    verdict: Verdict
    changes: Mapping[str, Progress] = field(default_factory=dict)
    """The new progress of each operation that changes, by node."""
    at_risk: tuple[str, ...] = ()
    """See `UpgradeLock.at_risk`."""


def next_step(observed: Observed, now: datetime) -> Decision:
    """Advance the operations that are under way, and choose the nodes that prepare or start."""
    upgrade = observed.upgrade
    selected = [member for member in observed.members if member.selected]
    targets = targets_of(upgrade, observed.members, now)
    deleted = deleted_while_at_risk(upgrade, observed.members, observed.lock.spec.upgrade)
    stop = _reason_to_stop(observed, targets, deleted)
    suspension = stop or verdicts.waiting_for_window(upgrade, now)

    changes: dict[str, Progress] = {}
    for member in selected:
        if member.progress.state not in _WITHOUT_TRANSITION:
            progress = state_machine.advance(observe_operation(observed, member, now, suspension))
            if progress != member.progress:
                changes[member.name] = progress

    if failures := {name: progress for name, progress in changes.items() if progress.failed}:
        changes = failures  # nothing else goes on until the next pass has counted these
        verdict = suspension or verdicts.progressing(selected)
    else:
        verdict, starting = _choose_nodes(observed, selected, targets, stop, now)
        changes |= starting
        if not stop and observed.reachable_since:
            for member in _next_to_prepare(upgrade, selected, targets):
                changes[member.name] = state_machine.prepare(member.progress, now)
    if changes and verdict.phase is not Phase.RUNNING:  # as after a retry: the next pass will know more
        verdict = Verdict(Phase.RUNNING, Reason.PROGRESSING, "")
    return Decision(verdict, changes, machines_at_risk(deleted, selected, changes))


def policy_of(spec: ClusterUpgradeSpec) -> Policy:
    """Give an upgrade's limits in the rollout engine's terms."""
    return Policy(
        max_parallel=MOST_AT_ONCE,
        max_failed=spec.max_failed,
        max_unavailable=spec.max_unavailable,
        waves=spec.waves,
        window=spec.window,
        paused=spec.paused,
    )


def targets_of(upgrade: ClusterUpgrade, members: Sequence[Member], now: datetime) -> list[Target]:
    """Give the selected nodes and all control planes in the rollout engine's terms."""
    return [_as_target(upgrade.spec, member, now) for member in members if member.selected or member.control_plane]


def observe_operation(
    observed: Observed, member: Member, now: datetime, suspension: Verdict | None = None
) -> state_machine.Observed:
    """Give what the state machine needs to know of one node. `suspension` says why no task may be begun."""
    connected = find_condition(member.host.status.conditions, "Connected") if member.host else None
    health = NodeHealth(
        node=member.node,
        reachable_since=observed.reachable_since,
        unhealthy_reason=member.unhealthy_reason,
        heartbeat=observed.heartbeats.get(member.name),
        host_blocker=member.host_blocker,
        host_online=member.online,
        host_connected_at=connected.last_transition_time if connected else None,
    )
    controls = _controls_for(observed, member, now, suspension)
    job = observed.job_for(member)
    return state_machine.Observed(job, member.progress, health, now, observed.children_of(member), controls)


def _controls_for(observed: Observed, member: Member, now: datetime, suspension: Verdict | None) -> Controls:
    upgrade, window = observed.upgrade, observed.upgrade.spec.window
    retry = _is_retry_asked_for(upgrade, member)
    if not member.is_active:
        return Controls(attempt_of(upgrade), member.skipped, retry)
    # A halt that the node's own failure has caused must not keep the node from being tried again.
    if member.failed and suspension and suspension.reason in (Reason.CONTROL_PLANE_FAILED, Reason.FAILURE_BUDGET):
        suspension = verdicts.requested_stop(upgrade) or verdicts.waiting_for_window(upgrade, now)
    stop_reason = suspension.message.partition("\n")[0] if suspension else ""
    peers = []
    if member.control_plane:
        peers = [other for other in observed.members if other.control_plane and other is not member]
    if peers and not stop_reason:
        stop_reason = (
            verdicts.first_unavailable(peers) if observed.reachable_since else "The cluster's API does not answer."
        )
    conflict = member.conflicting_maintenance
    return Controls(
        attempt=attempt_of(upgrade),
        skipped=member.skipped,
        retry=retry,
        stop_reason=stop_reason,
        conflict=f"It is in maintenance {conflict.name}." if conflict else "",
        start_before=next_opening(window, now).closes if window and has_known_zone(window) else None,
        first_control_plane=member.control_plane and not any(other.at_target for other in peers),
    )


def _is_retry_asked_for(upgrade: ClusterUpgrade, member: Member) -> bool:
    if not member.failed or attempt_of(upgrade) <= member.progress.failed_in_attempt or upgrade.is_stopping:
        return False
    only = upgrade.metadata.annotations.get(RETRY_NODES, "").replace(",", " ").split()
    return not only or member.name in only


def _as_target(spec: ClusterUpgradeSpec, member: Member, now: datetime) -> Target:
    progress, state = member.progress, _target_state(member)
    started = progress.started_at is not None
    may_be_down = spec.allow_offline and not (started or member.other_maintenances)
    soaks_from = None
    if spec.waves and progress.state is OperationState.SUCCEEDED:
        soaks_from = max(filter(None, (progress.ended_at, member.ready_since)), default=None)
    return Target(
        name=member.name,
        state=state,
        critical=member.control_plane,
        started=started,
        keeps_slot=member.selected and member.is_active,
        blocked=state is TargetState.WAITING and bool(_start_blocker(member, now)),
        prepared=progress.state is OperationState.PREPARED or spec.type is UpgradeType.SCRIPT,
        healthy=not member.unavailable_reason if member.control_plane else member.ready,
        down=(bool(member.other_maintenances) or not member.ready) and not may_be_down,
        wave=progress.wave,
        soaks_from=soaks_from,
        labels=member.node.metadata.labels if member.node else None,
    )


def _target_state(member: Member) -> TargetState:
    if not member.selected:
        return TargetState.UNSELECTED
    if member.skipped:
        return TargetState.SKIPPED
    if member.failed:
        return TargetState.FAILED
    if member.is_waiting:
        return TargetState.WAITING
    return TargetState.RUNNING if member.is_active else TargetState.SUCCEEDED


def _start_blocker(member: Member, now: datetime) -> str:
    progress = member.progress
    if progress.reason == OperationReason.DECLINED and progress.since and now - progress.since < state_machine.GRACE:
        return "has just declined its task"
    return member.start_blocker


def _reason_to_stop(observed: Observed, targets: Sequence[Target], deleted: Sequence[str]) -> Verdict | None:
    """Say why the upgrade begins neither drains nor downloads."""
    upgrade = observed.upgrade
    if upgrade.is_stopping:
        return verdicts.requested_stop(upgrade)
    if deleted:
        message = f"Machine {deleted[0]} was deleted while its node was being upgraded, or was unhealthy after that."
        message += f"\nTo go on all the same: {upgrade.command('retry')}"
        return Verdict(Phase.HALTED, Reason.MACHINE_DELETED, message)
    if halt := engine.check_failures(policy_of(upgrade.spec), targets):
        return verdicts.halted(upgrade, halt, _members_among(observed, halt.targets))
    if observed.reachable_since:
        for finding in recurring_findings(upgrade, observed.members, observed.api_version, observed.releases):
            return Verdict(Phase.HALTED, finding.reason, finding.message)
    return verdicts.requested_stop(upgrade)


def _choose_nodes(
    observed: Observed, selected: Sequence[Member], targets: Sequence[Target], stop: Verdict | None, now: datetime
) -> tuple[Verdict, dict[str, Progress]]:
    """Give the verdict, and the new progress of the nodes that start now."""
    upgrade = observed.upgrade
    if upgrade.is_stopping:
        return verdicts.aborting(upgrade, selected), {}
    if stop and stop.phase is Phase.HALTED:
        return stop, {}
    if not observed.reachable_since:
        return Verdict(Phase.RUNNING, Reason.CLUSTER_NOT_READY, observed.unreachable_message), {}
    step = engine.next_step(policy_of(upgrade.spec), targets, now)
    if step.outcome in (Outcome.PROGRESSING, Outcome.WAITING_FOR_TARGETS):
        unprepared = _unprepared_before_first_drain(upgrade, selected)
        if unprepared or step.outcome is Outcome.WAITING_FOR_TARGETS:
            return _waiting_for(observed, unprepared or _members_among(observed, step.targets), now), {}
        starting = {
            member.name: state_machine.start(
                member.progress, now, control_plane=member.control_plane, wave=step.wave, checked=True
            )
            for member in _members_among(observed, step.start)
        }
        return verdicts.progressing(selected), starting
    if step.outcome is Outcome.FINISHED:
        return verdicts.finished(selected), {}
    if step.outcome in (Outcome.PAUSED, Outcome.OUTSIDE_WINDOW, Outcome.BAD_WINDOW):
        return stop or verdicts.waiting_for_window(upgrade, now) or verdicts.progressing(selected), {}
    verdict_for = verdicts.halted if step.outcome.is_halt else verdicts.waiting
    return verdict_for(upgrade, step, _members_among(observed, step.targets)), {}


def _members_among(observed: Observed, targets: Sequence[Target]) -> list[Member]:
    names = {target.name for target in targets}
    return [member for member in observed.members if member.name in names] if names else []


def _unprepared_before_first_drain(upgrade: ClusterUpgrade, selected: Sequence[Member]) -> list[Member]:
    """List the nodes that the first drain waits for, so that a failed download comes before any disruption."""
    if upgrade.spec.type is not UpgradeType.KUBERNETES or any(member.progress.started_at for member in selected):
        return []
    return [member for member in _lacking_downloads(selected) if not member.start_blocker]


def _next_to_prepare(upgrade: ClusterUpgrade, selected: Sequence[Member], targets: Sequence[Target]) -> list[Member]:
    if upgrade.spec.type is not UpgradeType.KUBERNETES:
        return []
    able = [member for member in _lacking_downloads(selected) if not member.host_blocker]
    room = DOWNLOADS_AT_ONCE - sum(member.progress.state is OperationState.PREPARING for member in able)
    pending = {member.name: member for member in able if member.progress.state is OperationState.PENDING}
    if room <= 0 or not pending:
        return []
    in_order = (target for group in engine.planned_order(policy_of(upgrade.spec), targets) for target in group)
    return [pending[target.name] for target in in_order if target.name in pending][:room]


def _lacking_downloads(selected: Sequence[Member]) -> list[Member]:
    return [each for each in selected if each.is_waiting and each.progress.state is not OperationState.PREPARED]


def _waiting_for(observed: Observed, members: Sequence[Member], now: datetime) -> Verdict:
    if members and all(_start_blocker(member, now) for member in members):
        first = members[0]
        message = f"Waiting for {named(members)}: {first.name} {_start_blocker(first, now)}."
        message += f"\nOr: {observed.upgrade.command('skip', first.name)}"
        return Verdict(Phase.RUNNING, Reason.WAITING_FOR_NODES, message)
    message = "Hosts are fetching and checking the new binaries and images."
    for member in members:
        task = observed.children_of(member).task
        if task and task.waits_for:
            message += f"\n{member.name} is waiting: {task.waits_for}"
            break
    return Verdict(Phase.RUNNING, Reason.PREPARING, message)
