"""Starts the ClusterCheck that follows a machine's install, and keeps its result in the condition `Checked`.

The annotation `CHECK_DUE` is written together with the provider id, and is removed once the check has passed or could
not be made. So a machine is checked once, and a machine that was installed without the annotation is left alone.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from hostward.api.checks import (
    CHECK_DUE,
    CHECKED,
    CheckPhase,
    ClusterCheck,
    ClusterCheckSpec,
    install_check_name,
    waits_for_pod_network,
)
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition, ObjectMeta, is_condition_true, ready_message
from hostward.hub.features.machines.decide import Observed
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.status import condition, save_status

POD_NETWORK_WAIT = timedelta(minutes=2)
"""How long a node of an added cluster must have waited for a pod network before the cluster is taken to have none."""


def own_check(caches: Caches, machine: HostwardMachine) -> ClusterCheck | None:
    """Give the machine's check. A check that an earlier machine of the same name left does not count."""
    check = caches.checks.get(install_check_name(machine.name), machine.namespace)
    if check is None or check.deleting:
        return None
    return check if any(owner.uid == machine.metadata.uid for owner in check.metadata.owner_references) else None


def lacks_pod_network(cluster: HostwardCluster, node: Node, nodes: Collection[Node], now: datetime) -> bool:
    """Whether the node waits for a pod network that nobody has installed, and that the hub is not to install."""
    if cluster.gets_network_from_hub or not waits_for_pod_network(node):
        return False
    if any(is_condition_true(each.status.conditions, "Ready") for each in nodes):
        return False
    if cluster.is_provisioned_by_hub or cluster.owner_name:
        return True
    # An added cluster may have a pod network whose pods are only now starting, on the first node that it has.
    joined = (each.metadata.creation_timestamp or now for each in nodes if waits_for_pod_network(each))
    return now - min(joined, default=now) >= POD_NETWORK_WAIT


async def start_check(context: Context, observed: Observed) -> None:
    """Create the machine's check. A check that has its name is deleted first, and that brings the next pass."""
    machine, name = observed.machine, install_check_name(observed.machine.name)
    assert observed.cluster is not None
    assert observed.node is not None
    if namesake := context.caches.checks.get(name, machine.namespace):
        if not namesake.deleting:
            await context.client.delete(namesake)
        return
    metadata = ObjectMeta(name=name, namespace=machine.namespace, owner_references=(machine.as_owner(),))
    spec = ClusterCheckSpec(
        cluster=observed.cluster.name, nodes=(observed.node.name,), patience="1m", until_passed=True
    )
    await context.client.create(ClusterCheck(metadata=metadata, spec=spec))


async def end_check(context: Context, observed: Observed) -> None:
    """Keep the result on the machine, and then mark the check as done. The next pass deletes it."""
    machine = await save_status(context.client, observed.machine, checked_conditions(observed))
    await context.client.patch(machine, {"metadata": {"annotations": {CHECK_DUE: None}}})


def checked_conditions(observed: Observed) -> list[Condition]:
    """Give the machine's condition `Checked`, or nothing once the check is done and the condition is final."""
    check = observed.check
    if CHECK_DUE not in observed.machine.metadata.annotations:
        return []
    if check and check.has_failed:
        return [condition(CHECKED, False, MachineReason.CHECK_FAILED, ready_message(check.status.conditions))]
    if check and check.has_ended:
        has_passed = check.status.phase is CheckPhase.PASSED
        reason = MachineReason.PASSED if has_passed else MachineReason.NOT_CHECKED
        return [condition(CHECKED, has_passed, reason, ready_message(check.status.conditions))]
    if observed.lacks_pod_network:
        message = "NotChecked: the cluster has no pod network yet. The node becomes Ready, and is checked, once it has."
        return [condition(CHECKED, False, MachineReason.NOT_CHECKED, message)]
    return [condition(CHECKED, False, MachineReason.CHECKING, "Its node is checked as soon as it is Ready.")]
