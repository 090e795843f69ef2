"""The verbs that change or delete a stored cluster."""

import contextlib

from hostward.api import protection
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import APPLIED_POD_NETWORK, CLUSTER_UID, HostwardCluster
from hostward.api.meta import Key
from hostward.api.network_policy import NETWORK_POLICIES, PolicyMode
from hostward.base.errors import HostwardError, InputError
from hostward.hub.runtime import user_secrets
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import header_of
from hostward.kube.errors import Forbidden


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


def check_deletion(cluster: HostwardCluster) -> None:
    """Raise if the cluster is not Hostward's to delete, or is protected."""
    if cluster.owner_name:
        command = f"kubectl delete clusters.cluster.x-k8s.io {cluster.owner_name} -n {cluster.namespace}"
        raise InputError(f"Cluster {cluster.name} is Cluster API's. To delete it and take its hosts back: {command}")
    if cluster.spec.protected:
        raise HostwardError(protection.refusal(cluster))


async def begin_deletion(client: Client, cluster: HostwardCluster) -> None:
    """Delete a cluster that the hub provisioned, before its machines, so that they skip their drains.

    Any other cluster stays until `finish_deletion`, because its nodes are drained through it.
    """

    async def lift_default_protection() -> None:
        # The cluster is read again, since someone may have protected it while the caller waited for an answer.
        live = await client.get(HostwardCluster, cluster.name, cluster.namespace)
        if live and live.metadata.uid == cluster.metadata.uid:
            check_deletion(live)
            await client.patch(live, protection.lifted(live))

    if cluster.is_provisioned_by_hub:
        await retry_on_conflict(lift_default_protection)
        if not client.dry_run:  # a dry run has not stored the patch, so the store would refuse this
            await client.delete(cluster)


async def finish_deletion(client: Client, cluster: HostwardCluster) -> None:
    """Delete a cluster whose machines are gone, and the Secret that a command made for it."""
    settings_secret = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    await user_secrets.delete_secret(client, cluster.namespace, settings_secret or cluster.secret_name)
    await client.delete(cluster)


async def delete_capabilities(client: Client, cluster: Key) -> None:
    """Delete the capabilities of a cluster that is gone, so that a later cluster of its name does not get them."""
    with contextlib.suppress(Forbidden):  # a custom role may not cover them
        for capability in await client.list(ClusterCapability, cluster.namespace):
            if capability.spec.cluster == cluster.name:
                await client.delete(capability)
