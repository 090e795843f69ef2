"""Matches a host to the Node that it already runs, and decides what an adopting machine does next.

The hub compares the boot id and machine id that each reports. The host then checks that its kubelet trusts the
cluster's CA.
"""

from collections.abc import Iterable

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import Adopted, MachinePhase
from hostward.api.meta import is_condition_true, ready_message
from hostward.api.tasks import HostTask
from hostward.bootstrap.adoption import found_in
from hostward.hub.features.machines.decide import Act, Decision, Observed, cluster_problem
from hostward.hub.runtime.tenancy import is_same_host


def node_on(host: Host, nodes: Iterable[Node], wanted: str | None) -> Node | None:
    """Find the one Node that runs on the host, and has the `wanted` name if that is given.

    Ready Nodes are preferred, because a kubelet that was renamed leaves a Node behind that is not Ready.
    """
    found = [
        node
        for node in nodes
        if is_same_host(host, node.status.node_info.boot_id, node.status.node_info.machine_id)
        and wanted in (None, node.name)
    ]
    found = [node for node in found if is_condition_true(node.status.conditions, "Ready")] or found
    return found[0] if len(found) == 1 else None


def adopted_by(task: HostTask | None) -> Adopted | None:
    """Give what a successful adoption task found on the host."""
    return found_in(task.status.steps[-1].output) if task and task.succeeded and task.status.steps else None


def next_step_in_adoption(observed: Observed, holder: str) -> Decision | None:
    """Decide what an adopting machine does next, or give None where it acts like any other machine.

    `holder` names another machine that already has the Node.
    """
    machine, host, task, node = observed.machine, observed.host, observed.task, observed.node
    phase = MachinePhase.PENDING
    if machine.spec.adopt is None or host is None:
        return None
    inspecting = Decision(phase, MachineReason.ADOPTING, f"Host {host.name} is being looked at.")
    if machine.spec.provider_id:
        forgotten = not (task or machine.status.adopted)  # as after a restore
        return (
            Decision(MachinePhase.RUNNING, inspecting.reason, inspecting.message, Act.INSPECT_HOST)
            if forgotten
            else None
        )
    if host.southbound:
        message = f"Host {host.name} runs Intel's agent, which cannot look at a node. Run: {machine.delete_command}"
        return Decision(MachinePhase.FAILED, MachineReason.ADOPTION_FAILED, message)
    if task and (task.failed or (task.succeeded and not adopted_by(task))):
        message = f"{ready_message(task.status.conditions)}\nAfter mending that: {machine.command('retry')}"
        return Decision(MachinePhase.FAILED, MachineReason.ADOPTION_FAILED, message)
    if not host.status.link:
        return Decision(
            phase, MachineReason.HOST_OFFLINE, f"Host {host.name} is offline. The adoption goes on when it is back."
        )
    if problem := cluster_problem(observed, phase):
        return problem
    if node is None:
        which = f"Node {machine.spec.adopt.node} does not report" if machine.spec.adopt.node else "No one Node reports"
        return Decision(
            phase, MachineReason.NO_MATCHING_NODE, f"{which} the boot id and machine id of host {host.name}."
        )
    if holder:
        return Decision(phase, MachineReason.NODE_TAKEN, f"Node {node.name} has the machine {holder}.", again=5)
    if task is None:
        return Decision(phase, inspecting.reason, inspecting.message, Act.INSPECT_HOST)
    return Decision(phase, inspecting.reason, inspecting.message, Act.RECORD_NODE) if task.succeeded else inspecting
