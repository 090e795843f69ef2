"""Decides what a machine does next. The functions are pure, and in each the first case that fits decides."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from hostward.api import protection
from hostward.api.checks import CHECK_DUE, ClusterCheck, waits_for_pod_network
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.holds import hold_of
from hostward.api.hosts import Host, HostPhase
from hostward.api.init_locks import InitState
from hostward.api.machine_reasons import MachineReason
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
from hostward.hub.workloads.nodes import Reachability

NODE_WAIT = timedelta(minutes=5)
NODE_WAIT_AFTER_A_FAILURE = timedelta(minutes=1)
"""A command failed although the script succeeded, so a Node is unlikely."""
_POD_NETWORK_POLL = 10.0
_MAX_FAILED_COMMANDS = 20
_INSTALL_FAILURES: dict[TaskPhase | None, MachineReason] = {
    TaskPhase.FAILED: MachineReason.INSTALL_FAILED,
    TaskPhase.TIMED_OUT: MachineReason.INSTALL_TIMED_OUT,
    TaskPhase.UNCERTAIN: MachineReason.INSTALL_UNCERTAIN,
    TaskPhase.CANCELLED: MachineReason.INSTALL_CANCELLED,
}


class Act(Enum):
    """What the controller does to carry a decision out, besides saving the status."""

    WAIT = auto()
    START_INSTALL = auto()
    INSPECT_HOST = auto()
    SET_PROVIDER_ID = auto()
    """Give the Node the machine's provider id."""
    RECORD_NODE = auto()
    """Copy the Node's provider id to the machine, which ends the install or the adoption."""
    START_CHECK = auto()
    END_CHECK = auto()
    DRAIN = auto()
    DELETE_NODE = auto()
    LEAVE_NODE = auto()
    """Let the machine go, and warn that its Node is still in the cluster."""
    FINISH = auto()


class FinishReason(StrEnum):
    """Why a deleted machine may go at once. No condition ever shows these."""

    NODE_STAYS = "NodeStays"
    NEVER_INSTALLED = "NeverInstalled"
    NEVER_STARTED = "NeverStarted"


@dataclass(frozen=True)
class Observed:
    """All that a decision about one machine rests on."""

    effective: EffectiveSpec
    host: Host | None = None
    """Its host, but only if the host's claim names the machine."""
    cluster: HostwardCluster | None = None
    task: HostTask | None = None
    """The install or adoption of the current attempt."""
    node: Node | None = None
    reachability: Reachability | None = None
    lacks_release: bool = False
    """No release has its version for its host, so the host had to bring its own binaries."""
    other_machine_wait: Cause | None = None
    """Why its install has to wait for its cluster's other machines."""
    cluster_is_ending: bool = False
    """Its whole cluster is being deleted."""
    check: ClusterCheck | None = None
    """The check that follows its install."""
    lacks_pod_network: bool = False
    """Someone else is to give its cluster a pod network, and has not yet."""
    init: InitState = field(default_factory=InitState)

    @property
    def machine(self) -> HostwardMachine:
        return self.effective.machine

    @property
    def runs_init(self) -> bool:
        """Whether this machine runs `kubeadm init` for its cluster."""
        return self.init.is_run_by(self.machine)


@dataclass(frozen=True)
class Decision:
    """A machine's next phase and condition `Ready`, and what to do now."""

    phase: MachinePhase
    reason: MachineReason | FinishReason
    message: str
    act: Act = Act.WAIT
    ready: bool = False
    again: float | None = None
    """The seconds until the next pass, if no watch event is sure to bring one."""


def next_step(observed: Observed, now: datetime) -> Decision:
    """Decide what a machine that is not being deleted does next."""
    machine, host, task, node = observed.machine, observed.host, observed.task, observed.node
    owner_wait = observed.effective.wait
    if owner_wait and not (task or machine.spec.provider_id):
        return Decision(MachinePhase.PENDING, MachineReason.of(owner_wait.reason), owner_wait.message)
    if not (CLAIM in machine.metadata.annotations or machine.spec.provider_id):
        claim = find_condition(machine.status.conditions, HOST_CLAIMED)
        if claim and claim.status == "False":
            reason = MachineReason.from_text(claim.reason) or MachineReason.WAITING_FOR_HOST  # if a newer hub wrote it
            return Decision(MachinePhase.PENDING, reason, claim.message)
        return Decision(MachinePhase.PENDING, MachineReason.WAITING_FOR_HOST, "Its pool is looking for a host.")
    if host is None:
        name = machine.metadata.annotations.get(CHOSEN_HOST, "its host")
        message = f"It no longer holds {name}, and never takes another. Run: {machine.delete_command}"
        return Decision(MachinePhase.FAILED, MachineReason.HOST_LOST, message)
    if machine.spec.provider_id:
        return _running(observed)
    # While the install runs, its bootstrap data may still give the Node a provider id of its own.
    if node and not node.spec.provider_id and (task is None or task.ended):
        message = f"Node {node.name} gets its provider id."
        return Decision(MachinePhase.INSTALLING, MachineReason.INSTALLING, message, Act.SET_PROVIDER_ID)
    if task and task.ended:
        return _after_install(observed, task, now)
    return _before_install_ends(observed, host)


def _before_install_ends(observed: Observed, host: Host) -> Decision:
    task = observed.task
    has_begun = task is not None and task.status.phase is TaskPhase.RUNNING
    phase = MachinePhase.INSTALLING if has_begun else MachinePhase.PENDING
    # A southbound agent polls, so its task is created without waiting for it to be online.
    can_go_on = host.status.link is not None or (host.southbound and task is None)
    if not (host.trusted and can_go_on):
        state = "offline" if host.trusted else "revoked or not approved"
        return Decision(
            phase, MachineReason.HOST_OFFLINE, f"Host {host.name} is {state}. The install goes on when it is back."
        )
    on_its_way = f"The install is on its way to {host.name}."
    if task:
        reason = MachineReason.INSTALLING if has_begun else MachineReason.WAITING_FOR_DELIVERY
        return Decision(phase, reason, ready_message(task.status.conditions) or on_its_way)
    if observed.other_machine_wait:
        wait = observed.other_machine_wait
        return Decision(
            phase, MachineReason.of(wait.reason), wait.message, again=1 if observed.machine.is_control_plane else None
        )
    start = Decision(phase, MachineReason.WAITING_FOR_DELIVERY, on_its_way, Act.START_INSTALL)
    has_changed = observed.reachability is not None and observed.reachability.reason == ClusterReason.CLUSTER_CHANGED
    if observed.cluster and not has_changed and can_do_without_cluster(observed.effective, host, observed.init):
        return start
    return cluster_problem(observed, phase) or start


def _after_install(observed: Observed, task: HostTask, now: datetime) -> Decision:
    if task.status.phase in _INSTALL_FAILURES:
        message = f"{ready_message(task.status.conditions)}\n{_how_to_retry(observed)}"
        return Decision(MachinePhase.FAILED, _INSTALL_FAILURES[task.status.phase], message)
    if observed.node:
        return Decision(
            MachinePhase.INSTALLING, MachineReason.INSTALLING, f"Node {observed.node.name} has joined.", Act.RECORD_NODE
        )
    # A first node that never came up shows only as a cluster that cannot be reached, so that is no reason to wait on.
    is_first_node = observed.effective.cluster_may_be_down or observed.runs_init
    if not is_first_node and (problem := cluster_problem(observed, MachinePhase.INSTALLING)):
        return problem
    return _waiting_for_node(observed, task, now)


def held_by_protection(observed: Observed) -> Decision | None:
    """Give the decision that blocks the deletion of a protected machine, or None if nothing protects it."""
    machine = observed.machine
    protected = protection.protector(machine, observed.cluster)
    if protected is None and protection.is_protected_by_default(machine, observed.cluster):
        protected = machine
    if protected is None or machine.status.phase is MachinePhase.DELETING:
        return None
    phase = MachinePhase.RUNNING if machine.spec.provider_id else machine.status.phase or MachinePhase.PENDING
    return Decision(
        phase,
        MachineReason.PROTECTED,
        f"Its deletion is blocked: {protection.refusal(protected)}",
    )


def next_step_in_deletion(observed: Observed) -> Decision:
    """Decide what a deleted machine does once its node is drained and out of etcd."""
    machine, host = observed.machine, observed.host
    phase = MachinePhase.DELETING
    forced = FORCE_DELETE in machine.metadata.annotations
    how_to_force = f"To stop waiting: {machine.command('delete', '--force')}"
    if machine.awaits_wipe and host and host.trusted and host.spec.dirty and not host.southbound:
        # Only the machine knows what to wipe, so without it the host would pass for clean.
        forced = False
        how_to_force = f"It has yet to be wiped. To give the host up: hostward host retire {host.name}"
    if host and host.southbound:
        if HOST_CLEANUP_FINALIZER in machine.metadata.finalizers and not forced:
            doing = "has yet to run the uninstall command" if host.status.link else "is offline"
            return Decision(
                phase, MachineReason.WAITING_FOR_AGENT, f"The agent of host {host.name} {doing}.\n{how_to_force}"
            )
    elif host and host.spec.dirty and not forced:
        ready = find_condition(host.status.conditions, "Ready")
        if is_paused(host):
            message = f"Host {host.name} is not cleaned while it has the annotation {PAUSED}."
            if hold := hold_of(host):
                message = f"Host {host.name} is not cleaned while it is held. {hold.message}"
            return Decision(phase, MachineReason.HOST_PAUSED, f"{message}\n{how_to_force}")
        if ready and host.status.phase is HostPhase.QUARANTINED:
            return Decision(
                phase,
                MachineReason.HOST_QUARANTINED,
                f"Host {host.name} is quarantined: {ready.message}\n{how_to_force}",
            )
        return Decision(phase, MachineReason.CLEANING, f"Host {host.name} is being cleaned.")
    if machine.lets_go or observed.cluster_is_ending:
        return Decision(phase, FinishReason.NODE_STAYS, "Its Node is left as it is.", Act.FINISH)
    if not (machine.spec.provider_id or machine.status.task or observed.task):
        return Decision(phase, FinishReason.NEVER_INSTALLED, "It has no Node.", Act.FINISH)
    if observed.runs_init and not machine.spec.provider_id:
        return Decision(phase, FinishReason.NEVER_STARTED, "The cluster that it was to start went with it.", Act.FINISH)
    if problem := cluster_problem(observed, phase):
        if observed.effective.managed:
            return Decision(phase, problem.reason, problem.message, giving_up_on_node(observed))
        is_cluster_gone = problem.reason in (MachineReason.CLUSTER_MISSING, MachineReason.KUBECONFIG_MISSING)
        if forced or is_cluster_gone or ALLOW_OUTAGE in machine.metadata.annotations:
            return Decision(phase, problem.reason, problem.message, Act.LEAVE_NODE)
        causes = (problem.message, observed.init.problem, how_to_force)
        return Decision(phase, problem.reason, "Its Node cannot be deleted yet: " + "\n".join(filter(None, causes)))
    return Decision(phase, MachineReason.DELETING_NODE, "Its Node is being deleted.", Act.DELETE_NODE)


def giving_up_on_node(observed: Observed) -> Act:
    """Decide what a deleted machine does when its Node cannot be deleted.

    Cluster API's machines never wait, because the last control plane takes its cluster with it. Cluster API itself
    deletes a Node whose provider id it was told.
    """
    if observed.effective.managed:
        return Act.FINISH if observed.machine.spec.provider_id else Act.LEAVE_NODE
    annotations = observed.machine.metadata.annotations
    return Act.LEAVE_NODE if FORCE_DELETE in annotations or ALLOW_OUTAGE in annotations else Act.WAIT


def _running(observed: Observed) -> Decision:
    phase = MachinePhase.RUNNING
    node = observed.node
    # This comes first, since a control plane that has lost its address also puts its cluster out of reach.
    if observed.host and (drift := drift_of(observed.machine, observed.host, node, observed.cluster)):
        return Decision(phase, MachineReason.of(drift.reason), drift.message)
    if error := observed.machine.status.api_proxy.error:
        return Decision(phase, MachineReason.API_PROXY_FAILING, f"Its API proxy or virtual IP has a fault. {error}")
    if problem := cluster_problem(observed, phase):
        return problem
    if node is None:
        return Decision(
            phase, MachineReason.NODE_MISSING, "Its Node was deleted. Restart the kubelet, or delete the machine."
        )
    if not is_condition_true(node.status.conditions, "Ready"):
        why = shortened(ready_message(node.status.conditions), 500)
        why = "" if "CSINode" in why else why  # every kubelet says this for its first moment
        # No event marks the moment from which its cluster is taken to have no pod network.
        is_undecided = CHECK_DUE in observed.machine.metadata.annotations and not observed.lacks_pod_network
        again = _POD_NETWORK_POLL if is_undecided and waits_for_pod_network(node) else None
        message = f"Node {node.name} has joined and is not Ready. {why}".strip()
        return Decision(phase, MachineReason.NODE_NOT_READY, message, again=again)
    if CHECK_DUE in observed.machine.metadata.annotations:
        return _checking(observed.check, node)
    remarks = _describe_other_version(observed, node) + _describe_failed_commands(observed.task)
    return Decision(phase, MachineReason.NODE_READY, f"Node {node.name} is Ready.{remarks}", ready=True)


def _checking(check: ClusterCheck | None, node: Node) -> Decision:
    """Decide by the check that follows the install.

    A failed check undoes nothing. It is repeated, and the machine becomes Ready once it passes.
    """
    phase = MachinePhase.RUNNING
    message = f"Node {node.name} is being checked."
    if check is None:
        return Decision(phase, MachineReason.CHECKING, message, Act.START_CHECK)
    if check.has_failed:
        return Decision(phase, MachineReason.CHECK_FAILED, ready_message(check.status.conditions))
    if check.has_ended:
        return Decision(phase, MachineReason.CHECKING, message, Act.END_CHECK)
    return Decision(phase, MachineReason.CHECKING, ready_message(check.status.conditions) or message)


def _waiting_for_node(observed: Observed, task: HostTask, now: datetime) -> Decision:
    done = find_condition(task.status.conditions, "Ready")
    failures = _describe_failed_commands(task)
    patience = NODE_WAIT_AFTER_A_FAILURE if failures else NODE_WAIT
    ended_at = done.last_transition_time if done and done.last_transition_time else now
    left = ended_at + patience - now
    problem = cluster_problem(observed, MachinePhase.INSTALLING)
    clues = failures + (f"\n{problem.message}" if problem else "")
    if left > timedelta():
        message = f"The install has ended, and the Node has not appeared yet.{clues}"
        return Decision(MachinePhase.INSTALLING, MachineReason.WAITING_FOR_NODE, message, again=left.total_seconds())
    message = f"The install ended, but no Node appeared within {format_duration(patience.total_seconds())}.{clues}"
    return Decision(MachinePhase.FAILED, MachineReason.NODE_NEVER_JOINED, f"{message}\n{_how_to_retry(observed)}")


def _describe_failed_commands(task: HostTask | None) -> str:
    if task is None:
        return ""
    names = [name for step in task.status.steps for name in failed_commands(step.output)]
    shown = [*names[:_MAX_FAILED_COMMANDS], CUT] if len(names) > _MAX_FAILED_COMMANDS else names
    return f"\nCommands that failed on the way: {'; '.join(shown)}" if names else ""


def _how_to_retry(observed: Observed) -> str:
    machine = observed.machine
    number = (observed.machine.spec.version or "").removeprefix("v")
    hint = f"No release has {number} for this host. If it lacks those binaries: hostward release add {number}\n"
    if machine.has_etcd_to_lose and (observed.node or machine.status.node):
        return (
            f"Its control plane had started, and a retry would erase its etcd. To replace it: {machine.delete_command}"
        )
    return f"{hint if observed.lacks_release else ''}After mending that: {machine.command('retry')}"


def _describe_other_version(observed: Observed, node: Node) -> str:
    wanted = (observed.machine.spec.version or "").removeprefix("v")
    found = node.status.node_info.kubelet_version
    if not (observed.effective.managed and wanted and found) or found.removeprefix("v") == wanted:
        return ""
    hint = f" No release has that for this host: hostward release add {wanted}" if observed.lacks_release else ""
    return f"\nIts kubelet is {found}, and its Machine asks for v{wanted}.{hint}"


def cluster_problem(observed: Observed, phase: MachinePhase) -> Decision | None:
    """Give the decision to wait for the machine's cluster, or None if the cluster can be used."""
    name, reachability = observed.machine.spec.cluster, observed.reachability
    if observed.cluster is None:
        command = command_line(observed.machine.namespace, "cluster", "add", str(name), "--cluster-kubeconfig", "FILE")
        add = f"There is no cluster {name}. Add it with: {command}"
        return Decision(
            phase,
            MachineReason.CLUSTER_MISSING,
            f"There is no HostwardCluster {name}." if observed.effective.managed else add,
        )
    if reachability is None:
        return Decision(phase, MachineReason.CLUSTER_NOT_READY, f"Cluster {name} has not been checked yet.")
    if not reachability.ok:
        is_missing = reachability.reason == ClusterReason.KUBECONFIG_MISSING
        reason = MachineReason.KUBECONFIG_MISSING if is_missing else MachineReason.CLUSTER_NOT_READY
        return Decision(phase, reason, reachability.describe_failure(observed.cluster.name))
    return None
