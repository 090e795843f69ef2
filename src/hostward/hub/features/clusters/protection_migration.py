"""Brings a cluster that Hostward 0.1.0 made under today's default protection.

That release's CRD wrote `protected: false` into every cluster whose owner had said nothing. Today that value is the
owner's consent to wiping every host. So it is removed, once, from each cluster that has not been marked as migrated.
"""

import contextlib
from typing import Any

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.names import ALLOW_DELETION, CLUSTER_FINALIZER, PROTECTION_FORMAT
from hostward.kube.client import Client
from hostward.kube.codec import decode
from hostward.kube.errors import NotFound


async def add_finalizer_and_migrate(client: Client, cluster: HostwardCluster) -> HostwardCluster:
    """Give a cluster that the hub makes its finalizer and today's format.

    Both go in one write. So a cluster that has the finalizer alone was last served by 0.1.0, here or before a restore.
    """
    has_finalizer = CLUSTER_FINALIZER in cluster.metadata.finalizers
    is_marked = PROTECTION_FORMAT in cluster.metadata.annotations
    if has_finalizer and is_marked and not await _has_defaulted_false(client, cluster):
        return cluster
    changes: dict[str, Any] = {"metadata": {"annotations": {PROTECTION_FORMAT: "2"}}}
    if not has_finalizer:
        changes["metadata"]["finalizers"] = [*cluster.metadata.finalizers, CLUSTER_FINALIZER]
    elif cluster.spec.protected is False:
        await _let_deletions_finish(client, cluster)
        changes["spec"] = {"protected": None}
    return await client.patch(cluster, changes)


async def _has_defaulted_false(client: Client, cluster: HostwardCluster) -> bool:
    """Whether the store, and no client, has set `protected: false`.

    That happens to a migrated cluster when a hub of 0.1.0 starts once more, as in a rollback, and installs its CRD.
    """
    if cluster.spec.protected is not False:
        return False
    path = f"{cluster.KIND.path(cluster.namespace)}/{cluster.name}"
    managers = decode(await client.request("GET", path), dict[str, Any])["metadata"].get("managedFields", [])
    return bool(managers) and not any("f:protected" in each["fieldsV1"].get("f:spec", {}) for each in managers)


async def _let_deletions_finish(client: Client, cluster: HostwardCluster) -> None:
    for machine in await client.list(HostwardMachine, cluster.namespace):
        if machine.deleting and machine.spec.cluster == cluster.name:
            with contextlib.suppress(NotFound):
                await client.patch(machine, {"metadata": {"annotations": {ALLOW_DELETION: "true"}}}, checked=False)
