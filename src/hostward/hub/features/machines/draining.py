"""The drain that comes before a deleted machine's clean-up. It is a NodeMaintenance like any other."""

import hashlib

from msgspec.structs import replace

from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.maintenances import DRAINED, MACHINE_DELETED, NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta, is_condition_true, ready_message
from hostward.api.names import ATTEMPT, CLAIM, FORCE_DELETE, attempt_of
from hostward.api.tasks import HostTask
from hostward.hub.features.machines.decide import Act, Decision, Observed, cluster_problem
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING


def drain_name(machine: HostwardMachine) -> str:
    """With the claim in it, so that a later machine of the same name never finds its node drained already."""
    claim = hashlib.sha256(f"{machine.name}/{machine.metadata.annotations.get(CLAIM)}".encode()).hexdigest()[:8]
    return f"delete-{machine.name[:200].rstrip('.-')}-{claim}"


def drain_for(machine: HostwardMachine, node: str) -> NodeMaintenance:
    """The host is about to be wiped, so deleting the machine is consent to lose what only its pods had."""
    asked = machine.spec.drain
    spec = NodeMaintenanceSpec(
        cluster=machine.cluster_name,
        node=node,
        reason=MACHINE_DELETED,
        notice_period=asked.notice_period,
        will_return=False,
        evict_unmanaged_pods=True,
        delete_empty_dir_data=True,
    )
    metadata = ObjectMeta(
        name=drain_name(machine),
        namespace=machine.namespace,
        annotations={ATTEMPT: str(attempt_of(machine))},
        owner_references=(machine.as_owner(),),
    )
    return NodeMaintenance(metadata=metadata, spec=replace(spec, drain_timeout=asked.timeout or spec.drain_timeout))


def waiting_for_upgrade(seen: Observed, task: HostTask | None) -> Decision | None:
    """Hold a deletion while an upgrade's task runs on the host, since the clean-up would kill that half way."""
    machine = seen.machine
    if task is None or seen.cluster_is_ending or FORCE_DELETE in machine.metadata.annotations:
        return None
    if machine.status.phase is MachinePhase.DELETING:
        return None
    phase, force = machine.status.phase or MachinePhase.RUNNING, machine.command("delete", "--force")
    if seen.host and not seen.host.status.link:
        message = f"Host {task.spec.host} went offline during upgrade {task.spec.upgrade}, and may still be at work."
        return Decision(phase, "HostOffline", f"{message} The deletion waits for it.\nIf the host is dead: {force}")
    message = f"Upgrade {task.spec.upgrade} is at work on host {task.spec.host}. The deletion waits for that to end."
    return Decision(phase, "UpgradeRunning", f"{message}\nTo cut it off: {force}")


def next_step_in_drain(seen: Observed, drain: NodeMaintenance | None, *, nodes_known: bool) -> Decision | None:
    """None once the deletion may go on."""
    machine, phase = seen.machine, MachinePhase.DRAINING
    if seen.effective.managed or machine.spec.drain.skip or FORCE_DELETE in machine.metadata.annotations:
        return None
    if seen.cluster_is_ending or machine.lets_go:
        return None
    if machine.status.phase is MachinePhase.DELETING or not (
        machine.spec.provider_id or machine.status.node or seen.node
    ):
        return None
    skip = f"To delete it with no drain: {machine.command('delete', '--no-drain')}"
    if trouble := cluster_problem(seen, phase):
        if trouble.reason in ("ClusterMissing", KUBECONFIG_MISSING):
            return None
        return Decision(phase, trouble.reason, f"Its node cannot be drained yet. {trouble.message}\n{skip}")
    if not nodes_known:
        return Decision(phase, "Draining", "Its node is being drained.")
    if seen.node is None:
        return None
    if drain is None or not (drain.deleting or _is_current(drain, machine)):
        return Decision(phase, "Draining", "Its node is being drained.", Act.DRAIN)
    if is_condition_true(drain.status.conditions, DRAINED) and not drain.deleting:
        return None
    message = ready_message(drain.status.conditions) or "Its node is being drained."
    if drain.has_failed:
        return Decision(phase, "DrainFailed", f"{message}\nTo try again: {machine.command('delete')}\n{skip}")
    return Decision(phase, "Draining", message)


def _is_current(drain: NodeMaintenance, machine: HostwardMachine) -> bool:
    return drain.spec == drain_for(machine, drain.spec.node).spec and attempt_of(drain) >= attempt_of(machine)
