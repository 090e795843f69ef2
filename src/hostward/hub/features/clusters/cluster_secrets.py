"""Keeps the two Secrets of a cluster that the hub provisions: its CA, and the hub's own kubeconfig."""

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Secret
from hostward.api.meta import ObjectMeta
from hostward.api.names import CLUSTER_FINALIZER, MANAGED_BY
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.hub.workloads import authority
from hostward.kube.client import Client
from hostward.kube.finalizers import add_finalizer, remove_finalizer

_MADE_FOR = "hostward.dev/cluster"


async def ensure_keys(client: Client, cluster: HostwardCluster, *, in_use: bool) -> Secret:
    """Read the cluster's CA, or create it. Keys that are `in_use` are never replaced: that would lock the hub out."""
    if not in_use and await client.get(Secret, cluster.authority_name, cluster.namespace) is None:
        await client.create(_new_secret(cluster, cluster.authority_name, authority.new_keys(now())))
    keys = await authority.read_keys(client, cluster)
    authority.shared_files(keys)  # raises unless the Secret is complete
    return keys


async def ensure_hub_login(client: Client, cluster: HostwardCluster, server: dict[str, str], keys: Secret) -> None:
    """Create the hub's kubeconfig for the cluster, or renew it if it is due or names another server."""
    secret = await client.get(Secret, cluster.secret_name, cluster.namespace)
    if secret and not _was_made_for(secret, cluster):
        raise HostwardError(f"The Secret {secret.name} is in the way of the hub's login. Delete it.")
    stored = secret.data.get(SECRET_KEY, b"") if secret else b""
    data = {SECRET_KEY: authority.hub_login(cluster.name, server, keys, stored, now())}
    if secret is None:
        await client.create(_new_secret(cluster, cluster.secret_name, data))
    elif data[SECRET_KEY] != stored:
        await client.patch(secret, {"data": data})


async def protect(client: Client, cluster: HostwardCluster) -> None:
    """Put the finalizer on both Secrets. The admission policies refuse to delete a Secret that has it."""
    for secret in await _read_both(client, cluster):
        if _was_made_for(secret, cluster) and not secret.deleting:
            await add_finalizer(client, secret, CLUSTER_FINALIZER)


async def unprotect(client: Client, cluster: HostwardCluster) -> None:
    """Take the finalizer off both Secrets."""
    for secret in await _read_both(client, cluster):
        await remove_finalizer(client, secret, CLUSTER_FINALIZER)


async def delete(client: Client, cluster: HostwardCluster) -> None:
    """Delete those of the two Secrets that the hub made."""
    await unprotect(client, cluster)
    for secret in await _read_both(client, cluster):
        if _was_made_for(secret, cluster):
            await client.delete(secret)


async def _read_both(client: Client, cluster: HostwardCluster) -> list[Secret]:
    if not cluster.is_provisioned_by_hub:
        return []
    found = [
        await client.get(Secret, name, cluster.namespace) for name in (cluster.secret_name, cluster.authority_name)
    ]
    return [secret for secret in found if secret]


def _new_secret(cluster: HostwardCluster, name: str, data: dict[str, bytes]) -> Secret:
    """Make a Secret with no owner. A foreground deletion would take an owned one while the cluster is protected."""
    metadata = ObjectMeta(
        name=name,
        namespace=cluster.namespace,
        labels={MANAGED_BY: "hostward-hub"},
        annotations={_MADE_FOR: cluster.name},
        finalizers=(CLUSTER_FINALIZER,),
    )
    return Secret(metadata=metadata, data=data)


def _was_made_for(secret: Secret, cluster: HostwardCluster) -> bool:
    return secret.metadata.annotations.get(_MADE_FOR) == cluster.name
