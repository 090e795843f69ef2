"""Decides what a maintenance does next. Pure. In each function the first rule that applies decides.

    Pending -> Notifying -> Draining -> Drained [-> Rebooting -> Withdrawing -> Succeeded]
                                \\-> Withdrawing -> Failed

How far it has come is read from its notice on the Node, which outlives the hub and a restore of the store.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from msgspec import structs

from hostward.api.core import Node
from hostward.api.maintenance_reasons import BlockerReason
from hostward.api.maintenance_reasons import MaintenanceReason as Reason
from hostward.api.maintenances import Blocker, NodeMaintenance
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.meta import find_condition
from hostward.api.names import id_of, is_paused
from hostward.api.operations import OperationState
from hostward.base.clock import parse_duration
from hostward.base.text import counted
from hostward.hub.features.maintenance import drain, notices
from hostward.hub.features.maintenance.reboot_job import Reboot, has_succeeded, is_record_missing
from hostward.hub.workloads.pods import Pod
from hostward.wire.notice import Notice

_SUCCESSES = (Reason.REBOOTED, Reason.NODE_DELETED)
_NAMED_BLOCKERS = 3
_OUT_OF_SERVICE = (Phase.DRAINED, Phase.REBOOTING)
_GRACE_AFTER_A_GAP = timedelta(seconds=30)


@dataclass(frozen=True)
class Observed:
    """All that one decision about a maintenance rests on."""

    maintenance: NodeMaintenance
    node: Node | None
    pods: Sequence[Pod] = ()
    reboot: Reboot | None = None
    """None unless the maintenance is to reboot the node."""
    hub: str = ""
    watched_since: datetime | None = None
    """Since when this hub has reconciled the maintenance with no gap."""

    @property
    def notice(self) -> Notice | None:
        return notices.notice_on(self.node, self.maintenance) if self.node else None


@dataclass(frozen=True)
class Decision:
    """What the Node and the maintenance's status should show, and what to do then."""

    phase: Phase
    reason: str
    message: str
    notice: Notice | None = None
    """What the Node should have. Nothing else in a decision is done until it does."""
    evict: tuple[Pod, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    newest_pod: datetime | None = None
    draining_since: datetime | None = None
    reboot: bool = False
    again: float | None = None
    waits_for: tuple[str, ...] = ()


def next_step(observed: Observed, now: datetime) -> Decision:
    """Decide the next step of one maintenance."""
    maintenance, node, notice = observed.maintenance, observed.node, observed.notice
    spec, status = maintenance.spec, maintenance.status
    if maintenance.has_ended:
        ready = find_condition(status.conditions, "Ready")
        reason, message = (ready.reason, ready.message) if ready else ("", "")
        phase = Phase.SUCCEEDED if reason in _SUCCESSES else Phase.FAILED
        return Decision(phase, reason, message, blockers=status.blockers)
    if notice is None and status.phase is Phase.DRAINED and not spec.will_return:  # a namesake is another node
        return Decision(Phase.WITHDRAWING, Reason.NODE_DELETED, f"Node {spec.node} has gone.")
    if node is None:
        return Decision(Phase.PENDING, Reason.NODE_MISSING, f"Cluster {spec.cluster} has no Node {spec.node}.")
    if observed.reboot and (decision := _decide_by_reboot(observed, observed.reboot)):
        return decision
    current = structs.replace(
        notice or Notice(since=now, maintenance=str(maintenance.key), id=id_of(maintenance), hub=observed.hub),
        reason=spec.reason,
        will_return=spec.will_return,
        # Once the node is drained, a new boot ends the warning.
        boot_id=notice.boot_id if notice and status.phase in _OUT_OF_SERVICE else node.status.node_info.boot_id,
    )
    if not current.cordoned_at:
        return _notifying(observed, current, now)
    if not node.spec.unschedulable:
        return _cordoning(structs.replace(current, cordoned_at=now))
    return _draining(observed, node, current, now)


def with_refusals(decision: Decision, refusals: Sequence[Blocker]) -> Decision:
    """Add to a decision the evictions that the server has refused."""
    if not refusals:
        return decision
    blockers = (*refusals, *(each for each in decision.blockers if each.pod not in {r.pod for r in refusals}))
    return replace(
        decision, reason=Reason.BLOCKED, message=f"The drain is blocked.{_listed(refusals)}", blockers=blockers
    )


def _decide_by_reboot(observed: Observed, reboot: Reboot) -> Decision | None:
    """Decide while the reboot, and not the drain, is what the maintenance waits for."""
    if is_record_missing(observed.maintenance, reboot):
        message = f"Its reboot was requested before, and NodeOperation {reboot.operation.name} is missing."
        return Decision(
            Phase.PENDING, Reason.RECORD_MISSING, f"{message} Restore that, or end it.", observed.notice, again=5
        )
    if reboot.has_begun:
        return _rebooting(observed, reboot)
    return _reboot_blocker(observed, reboot) if observed.notice is None else None


def _reboot_blocker(observed: Observed, reboot: Reboot) -> Decision | None:
    """No workload is warned or evicted for a reboot that cannot be done."""
    host, node = reboot.host, observed.maintenance.spec.node
    if host is None or host.southbound:
        message = f"Node {node} cannot be rebooted: it is not on a host of this team's that runs Hostward's agent."
        return Decision(Phase.WITHDRAWING, Reason.CANNOT_REBOOT, message)
    if is_paused(host):
        return Decision(Phase.PENDING, Reason.HOST_PAUSED, f"Host {host.name} is paused. It begins when that ends.")
    if not (host.trusted and host.status.link):
        return Decision(
            Phase.PENDING, Reason.HOST_OFFLINE, f"Host {host.name} is offline. It begins when that is back."
        )
    return _waiting_for_upgrade(observed, reboot, Phase.PENDING, None)


def _waiting_for_upgrade(observed: Observed, reboot: Reboot, phase: Phase, notice: Notice | None) -> Decision | None:
    if not reboot.upgrade:
        return None
    message = (
        f"Upgrade {reboot.upgrade} is at work on node {observed.maintenance.spec.node}. The reboot waits for that."
    )
    return Decision(phase, Reason.UPGRADE_RUNNING, message, notice, again=2)


def _notifying(observed: Observed, notice: Notice, now: datetime) -> Decision:
    spec = observed.maintenance.spec
    period, asking_pod = drain.notice_period(spec, observed.pods)
    deadline = notice.since + period
    if observed.notice and deadline <= now:
        return _cordoning(structs.replace(notice, deadline=min(notice.deadline or now, now), cordoned_at=now))
    message = f"Workloads have been told. Evictions begin at {deadline:%H:%M:%S} UTC"
    message += f", or when pod {asking_pod.key} has finished." if asking_pod else "."
    staying = [found for pod in _leaving(observed, None, now) if (found := drain.lacking_consent(pod, spec))]
    message += f"\nThese will block the drain if they still run then:{_listed(staying)}" if staying else ""
    again = min(max((deadline - now).total_seconds(), 0), 2 if asking_pod else 15)
    return Decision(Phase.NOTIFYING, Reason.NOTIFYING, message, structs.replace(notice, deadline=deadline), again=again)


def _cordoning(notice: Notice) -> Decision:
    return Decision(Phase.DRAINING, Reason.DRAINING, "The node is cordoned.", notice, again=0)


def _draining(observed: Observed, node: Node, notice: Notice, now: datetime) -> Decision:
    maintenance, spec, status = observed.maintenance, observed.maintenance.spec, observed.maintenance.status
    created = (pod.metadata.creation_timestamp for pod in observed.pods)
    newest = status.newest_pod or max(filter(None, created), default=notice.cordoned_at)
    # The newest pod stands in for the time of the cordon where the hub's clock is behind the cluster's.
    leaving = _leaving(observed, max(filter(None, (newest, notice.cordoned_at, notices.cordoned_at(node)))), now)
    if not leaving or (status.phase in _OUT_OF_SERVICE and all(pod.is_over for pod in leaving)):
        return replace(_drained(observed, notice), newest_pod=newest)
    staying = [found for pod in leaving if (found := drain.lacking_consent(pod, spec))]
    since = status.draining_since if maintenance.is_observed and status.draining_since else now
    allowed = parse_duration(spec.drain_timeout)
    # After a pause or an outage, the drain gets some time before it is given up.
    limit = max(since + allowed, (observed.watched_since or since) + min(allowed, _GRACE_AFTER_A_GAP))
    if now >= limit and status.blockers:
        refused = {
            each.pod: each
            for each in status.blockers
            if each.reason in (BlockerReason.DISRUPTION_BUDGET, BlockerReason.REFUSED)
        }
        left = staying or [refused.get(str(pod.key)) or drain.terminating(pod) for pod in leaving]
        left.sort(key=lambda each: each.reason == BlockerReason.TERMINATING)
        message = f"The drain did not end within {spec.drain_timeout}, so the node is put back.{_listed(left)}"
        return Decision(Phase.WITHDRAWING, Reason.DRAIN_TIMED_OUT, message, notice, blockers=tuple(left))
    again = max(min((now - since).total_seconds() / 10, 5, (limit - now).total_seconds()), 0.2)
    draining = Decision(
        Phase.DRAINING, Reason.DRAINING, "", notice, newest_pod=newest, draining_since=since, again=again
    )
    if staying:  # as with kubectl, no pod is evicted for a drain that cannot end
        return with_refusals(draining, staying)
    evict = tuple(pod for pod in leaving if not pod.deleting)
    blockers = tuple(map(drain.terminating, leaving))
    return replace(
        draining, message=f"Waiting for {counted(len(leaving), 'pod')} to leave.", evict=evict, blockers=blockers
    )


def _leaving(observed: Observed, newest: datetime | None, now: datetime) -> list[Pod]:
    if observed.maintenance.spec.keep_pods:
        return []
    ready = find_condition(observed.node.status.conditions, "Ready") if observed.node else None
    silent_at = now if ready and ready.status == "Unknown" else None
    return [pod for pod in observed.pods if drain.must_leave(pod, newest, silent_at)]


def _drained(observed: Observed, notice: Notice) -> Decision:
    spec, reboot = observed.maintenance.spec, observed.reboot
    if reboot is None:
        state = "cordoned, and keeps its pods" if spec.keep_pods else "drained"
        return Decision(Phase.DRAINED, Reason.DRAINED, f"Node {spec.node} is {state}.", notice)
    if reboot.host is None:
        return Decision(
            Phase.WITHDRAWING, Reason.CANNOT_REBOOT, f"The team no longer holds the host of {spec.node}.", notice
        )
    if waiting := _waiting_for_upgrade(observed, reboot, Phase.REBOOTING, notice):
        return waiting
    host, doing = reboot.host, "reboots"
    if is_paused(host):
        doing = f"will reboot once host {host.name} is no longer paused"
    elif not (host.trusted and host.status.link):
        doing = f"will reboot once host {host.name} is no longer offline"
    message = f"Node {spec.node} is drained, and {doing}."
    return Decision(
        Phase.REBOOTING, Reason.REBOOTING, message, notice, reboot=not (reboot.is_requested and reboot.task)
    )


def _rebooting(observed: Observed, reboot: Reboot) -> Decision:
    """Show the state of the reboot's operation. A node that does not come back stays cordoned, however long that is."""
    node, notice, progress = observed.maintenance.spec.node, observed.notice, reboot.operation.progress
    if has_succeeded(progress):
        return Decision(Phase.WITHDRAWING, Reason.REBOOTED, f"Node {node} has rebooted, and is Ready.", notice)
    if progress.state is OperationState.VERIFYING:
        return Decision(
            Phase.REBOOTING, Reason.WAITING_FOR_NODE, "The host has rebooted. Its node is not Ready yet.", notice
        )
    if progress.state is OperationState.RECOVERING:
        message = f"{progress.message}\nThe node stays cordoned until the maintenance is ended."
        return Decision(Phase.REBOOTING, Reason.REBOOT_FAILED, message, notice)
    return Decision(Phase.REBOOTING, Reason.REBOOTING, f"Waiting for the host of {node} to reboot.", notice)


def _listed(blockers: Sequence[Blocker]) -> str:
    lines = [f"\n  pod {each.pod}: {each.message}" for each in blockers[:_NAMED_BLOCKERS]]
    return "".join(lines) + (f"\n  and {len(blockers) - _NAMED_BLOCKERS} more" if blockers[_NAMED_BLOCKERS:] else "")
