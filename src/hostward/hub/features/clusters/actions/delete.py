"""Checks the deletion of a cluster, and deletes it and its machines in a safe order."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from hostward.api import protection
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import Drain, HostwardMachine
from hostward.api.meta import Key
from hostward.base.errors import HostwardError, InputError
from hostward.hub.deletion.machines import Follow, plan_with_cluster
from hostward.hub.deletion.outage_guard import Connect
from hostward.hub.runtime import user_secrets
from hostward.kube.access_review import require_right
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import Forbidden


@dataclass(frozen=True)
class ClusterDeletionPlan:
    """A deletion of a cluster that has passed its checks. The writes are reached only through `delete`."""

    machines: Sequence[HostwardMachine]
    cluster_ends: bool
    """Whether the hub provisioned the cluster, which then ends with all its workloads."""
    warnings: Sequence[str]
    delete: Callable[[Follow, Callable[[], Awaitable[None]]], Awaitable[None]]
    """Deletes it all. Takes a function that waits for machines to go, and one that waits for the cluster to go."""


async def plan_deletion(
    client: Client, connect: Connect, key: Key, *, force: bool, allow_outage: bool, drain: Drain
) -> ClusterDeletionPlan | None:
    """Check the deletion of a cluster and its machines. Give None if there is neither."""
    cluster = await client.get(HostwardCluster, key.name, key.namespace)
    machines = [each for each in await client.list(HostwardMachine, key.namespace) if each.cluster_name == key.name]
    if not (cluster or machines):
        return None
    if cluster:
        _check_deletion(cluster)
    ends = cluster is not None and cluster.is_provisioned_by_hub
    of_machines = await plan_with_cluster(
        client, connect, machines, cluster_ends=ends, force=force, allow_outage=allow_outage, drain=drain
    )

    async def delete(follow_machines: Follow, follow_cluster: Callable[[], Awaitable[None]]) -> None:
        if cluster:
            await _begin_deletion(client, cluster)
        if client.dry_run:
            await require_right(client, "delete", *filter(None, [cluster]))
            await of_machines.delete(machines)
            return
        # A drain needs the control planes, and a tunnel also needs those that were adopted, so they go last.
        last = [machine for machine in machines if machine.is_control_plane and not ends]
        for batch in [machine for machine in machines if machine not in last], last:
            await of_machines.delete(batch)
            await follow_machines(batch)
        if cluster:
            await _finish_deletion(client, cluster)
            await follow_cluster()
        await _delete_capabilities(client, key)

    return ClusterDeletionPlan(machines, ends, of_machines.warnings, delete)


def _check_deletion(cluster: HostwardCluster) -> None:
    """Raise if the cluster is not Hostward's to delete, or is protected."""
    if cluster.owner_name:
        command = f"kubectl delete clusters.cluster.x-k8s.io {cluster.owner_name} -n {cluster.namespace}"
        raise InputError(f"Cluster {cluster.name} is Cluster API's. To delete it and take its hosts back: {command}")
    if cluster.spec.protected:
        raise HostwardError(protection.refusal(cluster))


async def _begin_deletion(client: Client, cluster: HostwardCluster) -> None:
    """Delete a cluster that the hub provisioned, before its machines, so that they skip their drains.

    Any other cluster stays until `_finish_deletion`, because its nodes are drained through it.
    """

    async def lift_default_protection() -> None:
        # The cluster is read again, since someone may have protected it while the caller waited for an answer.
        live = await client.get(HostwardCluster, cluster.name, cluster.namespace)
        if live and live.metadata.uid == cluster.metadata.uid:
            _check_deletion(live)
            await client.patch(live, protection.lifted(live))

    if cluster.is_provisioned_by_hub:
        await retry_on_conflict(lift_default_protection)
        if not client.dry_run:  # a dry run has not stored the patch, so the store would refuse this
            await client.delete(cluster)


async def _finish_deletion(client: Client, cluster: HostwardCluster) -> None:
    """Delete a cluster whose machines are gone, and the Secret that a command made for it."""
    settings_secret = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    await user_secrets.delete_secret(client, cluster.namespace, settings_secret or cluster.secret_name)
    await client.delete(cluster)


async def _delete_capabilities(client: Client, cluster: Key) -> None:
    """Delete the capabilities of a cluster that is gone, so that a later cluster of its name does not get them."""
    with contextlib.suppress(Forbidden):  # a custom role may not cover them
        for capability in await client.list(ClusterCapability, cluster.namespace):
            if capability.spec.cluster == cluster.name:
                await client.delete(capability)
