"""Refuses beforehand to delete a control plane that its cluster cannot do without."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager

from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.init_locks import ClusterInitLock, init_state_of
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.base.errors import HostwardError, describe
from hostward.hub.deletion import quorum
from hostward.hub.workloads.connect import KubeconfigMissing
from hostward.hub.workloads.endpoints import endpoints_of
from hostward.hub.workloads.etcd import Etcd
from hostward.kube.client import Client

Connect = Callable[[HostwardCluster], AbstractAsyncContextManager[Client]]
"""Opens a client for a workload cluster, by whatever route the caller has."""


async def refuse_outage(
    client: Client, connect: Connect, machines: Sequence[HostwardMachine], *, hub_checks: bool = True
) -> list[str]:
    """Raise if a cluster would not outlive the deletion of these machines of one team. Otherwise give the warnings.

    If the caller cannot reach a cluster, the check is left to the hub, unless the hub will be told to skip it.
    """
    wiped = [
        each for each in machines if not (each.managed or each.lets_go or each.status.phase is MachinePhase.DELETING)
    ]
    control_planes = [each for each in wiped if each.is_control_plane and each.status.node]
    warnings = []
    for name in sorted({each.cluster_name for each in control_planes}):
        namespace = machines[0].namespace
        if (cluster := await client.get(HostwardCluster, name, namespace)) is None:
            raise _unchecked(name, "There is no such cluster any more.")
        if cluster.is_ending:
            continue
        going = {each.status.node for each in control_planes if each.cluster_name == name}
        team = await client.list(HostwardMachine, namespace)
        in_cluster = [each for each in team if each.cluster_name == name]
        gone = quorum.being_wiped(in_cluster)
        init = init_state_of(cluster, await client.get(ClusterInitLock, name, namespace))
        try:
            async with connect(cluster) as workload:
                nodes, endpoints = await workload.list(Node), await endpoints_of(cluster, init, workload.access)
                members = await Etcd(workload, nodes, going | gone).members()
        except HostwardError as error:
            if isinstance(error, KubeconfigMissing) or not hub_checks:
                raise _unchecked(name, describe(error)) from None
            warnings.append(f"Only the hub can check that cluster {name} outlives this. {describe(error)}")
            continue
        lock = await client.get(ClusterLock, name, namespace)
        slots = lock.spec.slots if lock else ()
        first_node = quorum.first_node_of(init, team)
        objection = quorum.objection(going, gone, nodes, members, endpoints, slots, first_node, in_cluster)
        if objection and objection.reason != quorum.OTHER_DELETION:
            whole = f"To end the cluster: {cluster.command('delete')}. " if cluster.is_provisioned_by_hub else ""
            raise HostwardError(
                f"{objection.message} Nothing was deleted. {whole}To go on all the same: --allow-outage"
            )
    return warnings


def _unchecked(cluster: str, cause: str) -> HostwardError:
    return HostwardError(
        f"It cannot be checked that cluster {cluster} outlives this. {cause} "
        "Nothing was deleted. To go on all the same: --allow-outage"
    )
