"""Writes a cluster's ClusterInitLock, and the fields of the cluster that follow from it.

The lock and the cluster are two objects, so the hub can stop between any two of these writes. Their order makes each
state on the way safe, and the next pass goes on from there.
"""

from typing import Any

from msgspec.structs import replace

from hostward.api.clusters import API_PORT, Endpoint, HostwardCluster
from hostward.api.init_locks import INITIALIZED, LEGACY_LOCK, USES_API_PROXY, ClusterInitLock, ClusterInitLockSpec
from hostward.api.meta import ObjectMeta
from hostward.api.saved_annotations import marked_as_saved
from hostward.kube.client import Client
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import Conflict


async def read_lock(client: Client, cluster: HostwardCluster) -> ClusterInitLock | None:
    """Read the cluster's lock from the store. A lock that an earlier cluster of this name left is deleted."""
    lock = await client.get(ClusterInitLock, cluster.name, cluster.namespace)
    if lock is None or lock.belongs_to(cluster):
        return lock
    await _require_unchanged(client, cluster)  # or the lock could be that of a later cluster
    await client.delete(lock)
    return None


async def save_lock(
    client: Client,
    cluster: HostwardCluster,
    stored: ClusterInitLock | None,
    old: ClusterInitLockSpec,
    new: ClusterInitLockSpec,
) -> HostwardCluster:
    """Change the lock from `old` to `new`. Without `stored`, `old` is what the cluster's annotations say."""
    if new == (stored.spec if stored else ClusterInitLockSpec()):
        return cluster

    endpoint = cluster.spec.control_plane_endpoint
    if endpoint and endpoint.host == old.chosen_endpoint != new.chosen_endpoint:
        # This comes first. Once the lock has forgotten the old endpoint, that would pass for one that the user gave.
        cluster = await client.patch(cluster, {"spec": {"controlPlaneEndpoint": None}})
    else:
        await _require_unchanged(client, cluster)

    if stored:
        await client.patch(stored, {"spec": merge_patch(to_json(stored.spec), to_json(new))})
    else:
        metadata = ObjectMeta(name=cluster.name, namespace=cluster.namespace, owner_references=(cluster.as_owner(),))
        await client.create(ClusterInitLock(metadata=metadata, spec=new))
    return cluster


def with_chosen_endpoint(cluster: HostwardCluster, lock: ClusterInitLockSpec) -> HostwardCluster:
    """Give the cluster as `apply_lock` will leave its spec."""
    if cluster.spec.control_plane_endpoint or not lock.chosen_endpoint:
        return cluster
    endpoint = Endpoint(host=lock.chosen_endpoint, port=API_PORT)
    return replace(cluster, spec=replace(cluster.spec, control_plane_endpoint=endpoint))


async def apply_lock(client: Client, cluster: HostwardCluster, lock: ClusterInitLockSpec) -> HostwardCluster:
    """Give the cluster the endpoint and the annotations that its stored lock calls for, and remove 0.1.0's lock."""
    changes: dict[str, Any] = {}
    endpoint = with_chosen_endpoint(cluster, lock).spec.control_plane_endpoint
    if endpoint != cluster.spec.control_plane_endpoint:
        changes["spec"] = {"controlPlaneEndpoint": endpoint}
    annotations = cluster.metadata.annotations
    marks = {LEGACY_LOCK: False, INITIALIZED: lock.initialized, USES_API_PROXY: lock.initialized and lock.api_proxy}
    if any((name in annotations) != is_set for name, is_set in marks.items()):
        wanted = {name: "true" if is_set else None for name, is_set in marks.items()}
        changes["metadata"] = {"annotations": {**marked_as_saved(annotations), **wanted}}
    return await client.patch(cluster, changes) if changes else cluster


async def _require_unchanged(client: Client, cluster: HostwardCluster) -> None:
    if not await client.is_unchanged(cluster):
        raise Conflict(409, "Conflict", f"Cluster {cluster.key} has changed since it was read.")
