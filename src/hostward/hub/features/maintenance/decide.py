"""What a maintenance does next. In each function the first row that fits decides.

    Pending -> Notifying -> Draining -> Drained [-> Rebooting -> Withdrawing -> Succeeded]
                                \\-> Withdrawing -> Failed

How far it has come is read from its notice on the Node, which outlives the hub and a restore of the store.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from msgspec import structs

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.maintenances import BOOT_BEFORE, Blocker, NodeMaintenance
from hostward.api.maintenances import MaintenancePhase as Phase
from hostward.api.meta import find_condition, is_condition_true, ready_message
from hostward.api.names import id_of, is_paused
from hostward.api.tasks import HostTask
from hostward.base.clock import parse_duration
from hostward.base.text import counted
from hostward.hub.features.maintenance import drain, marks
from hostward.hub.workloads.pods import Pod
from hostward.wire.notice import Notice

_GOOD_ENDS = ("Rebooted", "NodeDeleted")
_NAMED = 3
_OUT_OF_SERVICE = (Phase.DRAINED, Phase.REBOOTING)
_TIME_AFTER_A_GAP = timedelta(seconds=30)


@dataclass(frozen=True)
class Seen:
    maintenance: NodeMaintenance
    node: Node | None
    pods: Sequence[Pod] = ()
    host: Host | None = None
    """The node's, if a machine of this team holds it."""
    reboot: HostTask | None = None
    hub: str = ""
    watched_since: datetime | None = None
    """Since when this hub has been at it with no gap."""
    upgrade: str = ""
    """The upgrade that is changing or verifying the node, which a reboot would cut off."""

    @property
    def notice(self) -> Notice | None:
        return marks.notice_on(self.node, self.maintenance) if self.node else None


@dataclass(frozen=True)
class Decision:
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


def reboot_name(maintenance: NodeMaintenance) -> str:
    """One for each maintenance, so that whatever is restarted or restored, the host reboots once."""
    return f"reboot-{id_of(maintenance)}"


def has_ended(maintenance: NodeMaintenance) -> bool:
    return maintenance.has_failed or maintenance.status.phase in (Phase.SUCCEEDED, Phase.WITHDRAWING)


def next_step(seen: Seen, now: datetime) -> Decision:
    maintenance, node, notice = seen.maintenance, seen.node, seen.notice
    spec, status = maintenance.spec, maintenance.status
    if has_ended(maintenance):
        ready = find_condition(status.conditions, "Ready")
        reason, message = (ready.reason, ready.message) if ready else ("", "")
        return Decision(
            Phase.SUCCEEDED if reason in _GOOD_ENDS else Phase.FAILED, reason, message, None, (), status.blockers
        )
    if notice is None and status.phase is Phase.DRAINED and not spec.will_return:  # a namesake is another node
        return Decision(Phase.WITHDRAWING, "NodeDeleted", f"Node {spec.node} has gone.")
    if node is None:
        return Decision(Phase.PENDING, "NodeMissing", f"Cluster {spec.cluster} has no Node {spec.node}.")
    if _reboot_has_begun(seen, node):
        return _rebooting(seen, node)
    if notice is None and (obstacle := _obstacle_to_reboot(seen)):
        return obstacle
    current = structs.replace(
        notice or Notice(since=now, maintenance=str(maintenance.key), id=id_of(maintenance), hub=seen.hub),
        reason=spec.reason,
        will_return=spec.will_return,
        # Once the node is drained, a new boot ends the warning.
        boot_id=notice.boot_id if notice and status.phase in _OUT_OF_SERVICE else node.status.node_info.boot_id,
    )
    if not current.cordoned_at:
        return _notifying(seen, current, now)
    if not node.spec.unschedulable:
        return _cordoning(structs.replace(current, cordoned_at=now))
    return _draining(seen, node, current, now)


def with_refusals(decision: Decision, refusals: Sequence[Blocker]) -> Decision:
    """What a drain has to say once the server has answered its evictions."""
    if not refusals:
        return decision
    blockers = (*refusals, *(each for each in decision.blockers if each.pod not in {r.pod for r in refusals}))
    return replace(decision, reason="Blocked", message=f"The drain is blocked.{_listed(refusals)}", blockers=blockers)


def _obstacle_to_reboot(seen: Seen) -> Decision | None:
    """No one is warned or evicted for a reboot that cannot be done."""
    host, node = seen.host, seen.maintenance.spec.node
    if not seen.maintenance.spec.reboot:
        return None
    if host is None or host.southbound:
        message = f"Node {node} cannot be rebooted: it is not on a host of this team's that runs Hostward's agent."
        return Decision(Phase.WITHDRAWING, "CannotReboot", message)
    if is_paused(host):
        return Decision(Phase.PENDING, "HostPaused", f"Host {host.name} is paused. It begins when that ends.")
    if not (host.trusted and host.status.link):
        return Decision(Phase.PENDING, "HostOffline", f"Host {host.name} is offline. It begins when that is back.")
    return _waiting_for_upgrade(seen, Phase.PENDING, None)


def _waiting_for_upgrade(seen: Seen, phase: Phase, notice: Notice | None) -> Decision | None:
    if not seen.upgrade:
        return None
    message = f"Upgrade {seen.upgrade} is at work on node {seen.maintenance.spec.node}. The reboot waits for that."
    return Decision(phase, "UpgradeRunning", message, notice, again=2)


def _notifying(seen: Seen, notice: Notice, now: datetime) -> Decision:
    spec = seen.maintenance.spec
    period, asker = drain.notice_period(spec, seen.pods)
    deadline = notice.since + period
    if seen.notice and deadline <= now:
        return _cordoning(structs.replace(notice, deadline=min(notice.deadline or now, now), cordoned_at=now))
    message = f"Workloads have been told. Evictions begin at {deadline:%H:%M:%S} UTC"
    message += f", or when pod {asker.key} has finished." if asker else "."
    staying = [found for pod in _leaving(seen, None, now) if (found := drain.lacking_consent(pod, spec))]
    message += f"\nThese will block the drain if they still run then:{_listed(staying)}" if staying else ""
    again = min(max((deadline - now).total_seconds(), 0), 2 if asker else 15)
    return Decision(Phase.NOTIFYING, "Notifying", message, structs.replace(notice, deadline=deadline), again=again)


def _cordoning(notice: Notice) -> Decision:
    return Decision(Phase.DRAINING, "Draining", "The node is cordoned.", notice, again=0)


def _draining(seen: Seen, node: Node, notice: Notice, now: datetime) -> Decision:
    maintenance, spec, status = seen.maintenance, seen.maintenance.spec, seen.maintenance.status
    made = (pod.metadata.creation_timestamp for pod in seen.pods)
    newest = status.newest_pod or max(filter(None, made), default=notice.cordoned_at)
    # The newest pod stands in for the time of the cordon where the hub's clock is behind the cluster's.
    leaving = _leaving(seen, max(filter(None, (newest, notice.cordoned_at, marks.cordoned_at(node)))), now)
    if not leaving or (status.phase in _OUT_OF_SERVICE and all(pod.is_over for pod in leaving)):
        return replace(_drained(seen, notice), newest_pod=newest)
    staying = [found for pod in leaving if (found := drain.lacking_consent(pod, spec))]
    since = (maintenance.is_observed and status.draining_since) or now
    allowed = parse_duration(spec.drain_timeout)
    # After a pause or an outage, the drain gets some time before it is given up.
    limit = max(since + allowed, (seen.watched_since or since) + min(allowed, _TIME_AFTER_A_GAP))
    if now >= limit and status.blockers:
        refused = {each.pod: each for each in status.blockers if each.reason in ("DisruptionBudget", "Refused")}
        left = staying or [refused.get(str(pod.key)) or drain.terminating(pod) for pod in leaving]
        left.sort(key=lambda each: each.reason == "Terminating")
        message = f"The drain did not end within {spec.drain_timeout}, so the node is put back.{_listed(left)}"
        return Decision(Phase.WITHDRAWING, "DrainTimedOut", message, notice, blockers=tuple(left))
    again = max(min((now - since).total_seconds() / 10, 5, (limit - now).total_seconds()), 0.2)
    going = Decision(Phase.DRAINING, "Draining", "", notice, newest_pod=newest, draining_since=since, again=again)
    if staying:  # as with kubectl, no pod is evicted for a drain that cannot end
        return with_refusals(going, staying)
    evict, blockers = tuple(pod for pod in leaving if not pod.deleting), tuple(map(drain.terminating, leaving))
    return replace(
        going, message=f"Waiting for {counted(len(leaving), 'pod')} to leave.", evict=evict, blockers=blockers
    )


def _leaving(seen: Seen, newest: datetime | None, now: datetime) -> list[Pod]:
    if seen.maintenance.spec.keep_pods:
        return []
    ready = find_condition(seen.node.status.conditions, "Ready") if seen.node else None
    silent_at = now if ready and ready.status == "Unknown" else None
    return [pod for pod in seen.pods if drain.must_leave(pod, newest, silent_at)]


def _drained(seen: Seen, notice: Notice) -> Decision:
    spec = seen.maintenance.spec
    if not spec.reboot:
        state = "cordoned, and keeps its pods" if spec.keep_pods else "drained"
        return Decision(Phase.DRAINED, "Drained", f"Node {spec.node} is {state}.", notice)
    if seen.host is None:
        return Decision(Phase.WITHDRAWING, "CannotReboot", f"The team no longer holds the host of {spec.node}.", notice)
    if waiting := _waiting_for_upgrade(seen, Phase.REBOOTING, notice):
        return waiting
    host, task = seen.host, seen.reboot
    state = "paused" if is_paused(host) else "" if host.trusted and host.status.link else "offline"
    doing = f"will reboot once host {host.name} is no longer {state}" if state else "reboots"
    return Decision(Phase.REBOOTING, "Rebooting", f"Node {spec.node} is drained, and {doing}.", notice, reboot=not task)


def _reboot_has_begun(seen: Seen, node: Node) -> bool:
    """Until then a pod that comes is drained too. A host that has rebooted by itself is not rebooted again."""
    before, task = seen.maintenance.metadata.annotations.get(BOOT_BEFORE), seen.reboot
    return before is not None and (before != node.status.node_info.boot_id or bool(task and task.status.steps))


def _rebooting(seen: Seen, node: Node) -> Decision:
    """A node that does not come back stays cordoned, however long that is."""
    task, notice = seen.reboot, seen.notice
    is_new = node.status.node_info.boot_id != seen.maintenance.metadata.annotations[BOOT_BEFORE]
    if is_new and is_condition_true(node.status.conditions, "Ready"):
        return Decision(Phase.WITHDRAWING, "Rebooted", f"Node {node.name} has rebooted, and is Ready.", notice)
    if is_new or (task and task.succeeded):
        return Decision(Phase.REBOOTING, "WaitingForNode", "The host has rebooted. Its node is not Ready yet.", notice)
    if task and task.failed:
        message = f"{ready_message(task.status.conditions)}\nThe node stays cordoned until the maintenance is ended."
        return Decision(Phase.REBOOTING, "RebootFailed", message, notice)
    return Decision(Phase.REBOOTING, "Rebooting", f"Waiting for the host of {node.name} to reboot.", notice)


def _listed(blockers: Sequence[Blocker]) -> str:
    lines = [f"\n  pod {each.pod}: {each.message}" for each in blockers[:_NAMED]]
    return "".join(lines) + (f"\n  and {len(blockers) - _NAMED} more" if blockers[_NAMED:] else "")
