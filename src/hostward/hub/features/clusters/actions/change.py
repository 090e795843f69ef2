"""The verbs that change a stored cluster."""

from hostward.api import protection
from hostward.api.clusters import APPLIED_POD_NETWORK, CLUSTER_UID, HostwardCluster
from hostward.api.network_policy import NETWORK_POLICIES, PolicyMode
from hostward.base.errors import HostwardError, InputError
from hostward.kube.client import Client
from hostward.kube.codec import header_of


def uid_to_accept(cluster: HostwardCluster) -> str:
    """Give the UID of kube-system in the cluster that now answers in place of this one."""
    if not cluster.status.cluster_uid:
        raise HostwardError(
            f"What answers in place of cluster {cluster.name} has no namespace kube-system, so it cannot be accepted. "
            "Restart its API servers, and run this again."
        )
    return cluster.status.cluster_uid


async def accept(client: Client, cluster: HostwardCluster) -> None:
    """Go on with the cluster that now answers in place of this one."""
    # The pod network's manifest is applied again, since it was the old cluster that got it.
    annotations = {CLUSTER_UID: uid_to_accept(cluster), APPLIED_POD_NETWORK: None}
    await client.patch(cluster, {"metadata": {"annotations": annotations}}, checked=False)


def require_default_network(cluster: HostwardCluster) -> None:
    """Raise unless the cluster has the pod network on which Hostward enforces policies."""
    if not cluster.has_default_network:
        cause = f"Cluster {cluster.name} does not have the default pod network"
        raise InputError(f"{cause}, so its own must enforce policies.")


async def list_network_policies(workload: Client) -> list[str]:
    """Name a workload cluster's NetworkPolicies, each as NAMESPACE/NAME."""
    headers = (await workload.digest(NETWORK_POLICIES, header_of)).items
    return sorted(f"{each.namespace}/{each.name}" for each in headers)


async def set_policy_mode(client: Client, cluster: HostwardCluster, mode: PolicyMode) -> HostwardCluster:
    """Switch the enforcement of network policies on or off."""
    require_default_network(cluster)
    return await client.patch(cluster, {"spec": {"networkPolicy": mode}}, checked=False)


async def set_protected(client: Client, cluster: HostwardCluster, protected: bool) -> None:
    """Keep the cluster and its machines from being deleted, or allow that."""
    await client.patch(cluster, protection.changed_to(cluster, protected), checked=False)
