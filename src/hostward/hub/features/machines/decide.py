"""What a machine does next. In each function the first row that fits decides."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from hostward.api import protection
from hostward.api.checks import CHECK_DUE, ClusterCheck, waits_for_pod_network
from hostward.api.clusters import CLUSTER_CHANGED, HostwardCluster
from hostward.api.core import Node
from hostward.api.founding import founds, why_unreadable
from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.machines import HOST_CLAIMED, HostwardMachine, MachinePhase
from hostward.api.meta import find_condition, is_condition_true, ready_message
from hostward.api.names import (
    ALLOW_OUTAGE,
    CHOSEN_HOST,
    CLAIM,
    FORCE_DELETE,
    HOST_CLEANUP_FINALIZER,
    PAUSED,
    command_line,
    is_paused,
)
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import format_duration
from hostward.base.text import CUT, shortened
from hostward.bootstrap.cloud_config import failed_commands
from hostward.hub.features.machines.drift import drift_of
from hostward.hub.features.machines.plan import can_do_without_cluster
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.runtime.status import Cause
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Reachability

NODE_WAIT = timedelta(minutes=5)
NODE_WAIT_AFTER_A_FAILURE = timedelta(minutes=1)
"""A command failed although the script succeeded, so a Node is unlikely."""
_POD_NETWORK_POLL = 10.0


class Act(Enum):
    WAIT = auto()
    START_INSTALL = auto()
    LOOK = auto()
    MARK_NODE = auto()
    RECORD_NODE = auto()
    START_CHECK = auto()
    END_CHECK = auto()
    DRAIN = auto()
    DELETE_NODE = auto()
    LEAVE_NODE = auto()
    FINISH = auto()


@dataclass(frozen=True)
class Observed:
    effective: EffectiveSpec
    host: Host | None = None
    """Only if its claim names the machine."""
    cluster: HostwardCluster | None = None
    task: HostTask | None = None
    """The install of the current attempt."""
    node: Node | None = None
    reachability: Reachability | None = None
    lacks_release: bool = False
    """No release has its version for its host, so the host had to bring its own binaries."""
    other_machine_wait: Cause | None = None
    """For another machine of its cluster."""
    cluster_is_ending: bool = False
    """All of its cluster is being taken down."""
    check: ClusterCheck | None = None
    """The check that follows its install."""
    lacks_pod_network: bool = False
    """Someone else is to give its cluster a pod network, and has not yet."""

    @property
    def machine(self) -> HostwardMachine:
        return self.effective.machine


@dataclass(frozen=True)
class Decision:
    phase: MachinePhase
    reason: str
    message: str
    act: Act = Act.WAIT
    ready: bool = False
    again: float | None = None


def next_step(seen: Observed, now: datetime) -> Decision:
    machine, host, task, node = seen.machine, seen.host, seen.task, seen.node
    if (wait := seen.effective.wait) and not (task or machine.spec.provider_id):
        return Decision(MachinePhase.PENDING, wait.reason, wait.message)
    if not (CLAIM in machine.metadata.annotations or machine.spec.provider_id):
        claim = find_condition(machine.status.conditions, HOST_CLAIMED)
        if claim and claim.status == "False":
            return Decision(MachinePhase.PENDING, claim.reason, claim.message)
        return Decision(MachinePhase.PENDING, "WaitingForHost", "Its pool is looking for a host.")
    if host is None:
        name = machine.metadata.annotations.get(CHOSEN_HOST, "its host")
        message = f"It no longer holds {name}, and never takes another. Run: {machine.delete_command}"
        return Decision(MachinePhase.FAILED, "HostLost", message)
    if machine.spec.provider_id:
        return _running(seen)
    if node and not node.spec.provider_id and (task is None or task.ended):  # until then the data may set its own
        return Decision(MachinePhase.INSTALLING, "Installing", f"Node {node.name} gets its provider id.", Act.MARK_NODE)
    retry = _how_to_retry(seen)
    if task and task.failed:
        return Decision(
            MachinePhase.FAILED, f"Install{task.status.phase}", f"{ready_message(task.status.conditions)}\n{retry}"
        )
    if task and task.succeeded and node:
        return Decision(MachinePhase.INSTALLING, "Installing", f"Node {node.name} has joined.", Act.RECORD_NODE)
    begun = task is not None and task.status.phase not in (None, TaskPhase.PENDING)
    phase = MachinePhase.INSTALLING if begun else MachinePhase.PENDING
    if task and task.succeeded:
        # A first node that never came up shows only as a cluster that cannot be reached.
        is_first = seen.effective.cluster_may_be_down or _is_known_founder(seen)
        trouble = None if is_first else cluster_problem(seen, phase)
        return trouble or _waiting_for_node(seen, task, now)
    if not (host.trusted and (host.status.link or (host.southbound and not task))):
        state = "offline" if host.trusted else "revoked or not approved"
        return Decision(phase, "HostOffline", f"Host {host.name} is {state}. The install goes on when it is back.")
    if task:
        message = ready_message(task.status.conditions) or f"The install is on its way to {host.name}."
        return Decision(phase, "Installing" if begun else "WaitingForDelivery", message)
    if seen.other_machine_wait:
        return Decision(phase, *seen.other_machine_wait, again=1 if machine.is_control_plane else None)
    starting = Decision(phase, "WaitingForDelivery", f"The install is on its way to {host.name}.", Act.START_INSTALL)
    has_changed = seen.reachability is not None and seen.reachability.reason == CLUSTER_CHANGED
    if seen.cluster and not has_changed and can_do_without_cluster(seen.effective, host, seen.cluster):
        return starting
    return cluster_problem(seen, phase) or starting


def held_by_protection(seen: Observed) -> Decision | None:
    machine = seen.machine
    by = protection.protector(machine, seen.cluster)
    if by is None and protection.is_protected_by_default(machine, seen.cluster):
        by = machine
    if by is None or machine.status.phase is MachinePhase.DELETING:
        return None
    phase = MachinePhase.RUNNING if machine.spec.provider_id else machine.status.phase or MachinePhase.PENDING
    return Decision(phase, "Protected", f"It was deleted, and nothing is done about that. {protection.refusal(by)}")


def next_step_in_deletion(seen: Observed) -> Decision:
    machine, host, phase = seen.machine, seen.host, MachinePhase.DELETING
    forced = FORCE_DELETE in machine.metadata.annotations
    force = f"To stop waiting: {machine.command('delete', '--force')}"
    if machine.awaits_wipe and host and host.trusted and host.spec.dirty and not host.southbound:
        # Only the machine knows what to wipe, so without it the host would pass for clean.
        forced, force = False, f"It has yet to be wiped. To give the host up: hostward host retire {host.name}"
    if host and host.southbound:
        if HOST_CLEANUP_FINALIZER in machine.metadata.finalizers and not forced:
            doing = "has yet to run the uninstall command" if host.status.link else "is offline"
            return Decision(phase, "WaitingForAgent", f"The agent of host {host.name} {doing}.\n{force}")
    elif host and host.spec.dirty and not forced:
        ready = find_condition(host.status.conditions, "Ready")
        if is_paused(host):
            message = f"Host {host.name} is not cleaned while it has the annotation {PAUSED}."
            if hold := hold_of(host):
                message = f"Host {host.name} is not cleaned while it is held. {hold.message}"
            return Decision(phase, "HostPaused", f"{message}\n{force}")
        if ready and host.status.phase == "Quarantined":
            return Decision(phase, "HostQuarantined", f"Host {host.name} is quarantined. {ready.message}\n{force}")
        return Decision(phase, "Cleaning", f"Host {host.name} is being cleaned.")
    if machine.lets_go or seen.cluster_is_ending:
        return Decision(phase, "NodeStays", "Its Node is left as it is.", Act.FINISH)
    if not (machine.spec.provider_id or machine.status.task or seen.task):
        return Decision(phase, "NeverInstalled", "It has no Node.", Act.FINISH)
    if _is_known_founder(seen) and not machine.spec.provider_id:
        return Decision(phase, "NeverStarted", "The cluster that it was to start went with it.", Act.FINISH)
    if trouble := cluster_problem(seen, phase):
        if seen.effective.managed:
            return Decision(phase, trouble.reason, trouble.message, giving_up_on_node(seen))
        if (
            forced
            or ALLOW_OUTAGE in machine.metadata.annotations
            or trouble.reason in ("ClusterMissing", KUBECONFIG_MISSING)
        ):
            return Decision(phase, trouble.reason, trouble.message, Act.LEAVE_NODE)
        causes = (trouble.message, why_unreadable(seen.cluster), force)
        return Decision(phase, trouble.reason, "Its Node cannot be deleted yet. " + "\n".join(filter(None, causes)))
    return Decision(phase, "DeletingNode", "Its Node is being deleted.", Act.DELETE_NODE)


def giving_up_on_node(seen: Observed) -> Act:
    """What to do when the Node cannot be deleted. The last control-plane node takes its cluster with it, so Cluster
    API's machines never wait; and Cluster API deletes a Node whose provider id it was told."""
    if seen.effective.managed:
        return Act.FINISH if seen.machine.spec.provider_id else Act.LEAVE_NODE
    return Act.LEAVE_NODE if {FORCE_DELETE, ALLOW_OUTAGE} & seen.machine.metadata.annotations.keys() else Act.WAIT


def _is_known_founder(seen: Observed) -> bool:
    return not why_unreadable(seen.cluster) and founds(seen.machine, seen.cluster)


def _running(seen: Observed) -> Decision:
    phase, node = MachinePhase.RUNNING, seen.node
    # This comes first, since a control plane that has lost its address also puts its cluster out of reach.
    if seen.host and (drift := drift_of(seen.machine, seen.host, node, seen.cluster)):
        return Decision(phase, *drift)
    if trouble := cluster_problem(seen, phase):
        return trouble
    if node is None:
        return Decision(phase, "NodeMissing", "Its Node was deleted. Restart the kubelet, or delete the machine.")
    if not is_condition_true(node.status.conditions, "Ready"):
        why = shortened(ready_message(node.status.conditions), 500)
        why = "" if "CSINode" in why else why  # every kubelet says this for its first moment
        # No event marks the moment from which its cluster is taken to have no pod network.
        is_undecided = CHECK_DUE in seen.machine.metadata.annotations and not seen.lacks_pod_network
        again = _POD_NETWORK_POLL if is_undecided and waits_for_pod_network(node) else None
        message = f"Node {node.name} has joined and is not Ready. {why}".strip()
        return Decision(phase, "NodeNotReady", message, again=again)
    if CHECK_DUE in seen.machine.metadata.annotations:
        return _checking(seen.check, node)
    remarks = _other_version(seen, node) + _failures(seen.task)
    return Decision(phase, "NodeReady", f"Node {node.name} is Ready.{remarks}", ready=True)


def _checking(check: ClusterCheck | None, node: Node) -> Decision:
    """A failed check undoes nothing. It is repeated by itself, and the machine becomes Ready once it passes."""
    phase, message = MachinePhase.RUNNING, f"Node {node.name} is being checked."
    if check is None:
        return Decision(phase, "Checking", message, Act.START_CHECK)
    if check.has_failed:
        return Decision(phase, "CheckFailed", ready_message(check.status.conditions))
    if check.has_ended:
        return Decision(phase, "Checking", message, Act.END_CHECK)
    return Decision(phase, "Checking", ready_message(check.status.conditions) or message)


def _waiting_for_node(seen: Observed, task: HostTask, now: datetime) -> Decision:
    done, failures = find_condition(task.status.conditions, "Ready"), _failures(task)
    patience = NODE_WAIT_AFTER_A_FAILURE if failures else NODE_WAIT
    left = ((done and done.last_transition_time) or now) + patience - now
    trouble = cluster_problem(seen, MachinePhase.INSTALLING)
    clues = failures + (f"\n{trouble.message}" if trouble else "")
    if left > timedelta():
        message = f"The install has ended, and the Node has not appeared yet.{clues}"
        return Decision(MachinePhase.INSTALLING, "WaitingForNode", message, again=left.total_seconds())
    message = f"The install ended, but no Node appeared within {format_duration(patience.total_seconds())}.{clues}"
    return Decision(MachinePhase.FAILED, "NodeNeverJoined", f"{message}\n{_how_to_retry(seen)}")


def _failures(task: HostTask | None) -> str:
    names = [name for step in (task.status.steps if task else ()) for name in failed_commands(step.output)]
    shown = [*names[:20], CUT] if names[20:] else names
    return f"\nCommands that failed on the way: {'; '.join(shown)}" if names else ""


def _how_to_retry(seen: Observed) -> str:
    machine, number = seen.machine, (seen.machine.spec.version or "").removeprefix("v")
    hint = f"No release has {number} for this host. If it lacks those binaries: hostward release add {number}\n"
    if machine.has_etcd_to_lose and (seen.node or machine.status.node):
        return (
            f"Its control plane had started, and a retry would erase its etcd. To replace it: {machine.delete_command}"
        )
    return f"{hint if seen.lacks_release else ''}After mending that: {machine.command('retry')}"


def _other_version(seen: Observed, node: Node) -> str:
    wanted, found = (seen.machine.spec.version or "").removeprefix("v"), node.status.node_info.kubelet_version
    if not (seen.effective.managed and wanted and found) or found.removeprefix("v") == wanted:
        return ""
    hint = f" No release has that for this host: hostward release add {wanted}" if seen.lacks_release else ""
    return f"\nIts kubelet is {found}, and its Machine asks for v{wanted}.{hint}"


def cluster_problem(seen: Observed, phase: MachinePhase) -> Decision | None:
    name, reach = seen.machine.spec.cluster, seen.reachability
    if seen.cluster is None:
        command = command_line(seen.machine.namespace, "cluster", "add", str(name), "--cluster-kubeconfig", "FILE")
        add = f"There is no cluster {name}. Add it with: {command}"
        return Decision(
            phase, "ClusterMissing", f"There is no HostwardCluster {name}." if seen.effective.managed else add
        )
    if reach is None:
        return Decision(phase, "ClusterNotReady", f"Cluster {name} has not been checked yet.")
    if not reach.ok:
        reason = reach.reason if reach.reason == KUBECONFIG_MISSING else "ClusterNotReady"
        return Decision(phase, reason, reach.describe_failure(seen.cluster.name))
    return None
