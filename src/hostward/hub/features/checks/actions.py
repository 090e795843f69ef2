"""What people can do with cluster checks. The CLI and the dashboard call these."""

import contextlib
import secrets
from collections.abc import AsyncIterator

import msgspec

from hostward.api.checks import ClusterCheck, ClusterCheckSpec
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ObjectMeta
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

DEFAULT_PATIENCE = ClusterCheckSpec(cluster="any").patience


def new_check(
    cluster: HostwardCluster, nodes: list[str], patience: str = DEFAULT_PATIENCE, kept_for: str = "5m"
) -> ClusterCheck:
    """Make a check of the named nodes, or of all. The hub deletes it after `kept_for`, in case the caller is killed."""
    if parse_duration(patience) > parse_duration("10m"):
        raise InputError("--patience must be at most 10m.")
    names = sorted({name.strip().lower() for each in nodes for name in each.split(",")})
    fields = {"cluster": cluster.name, "nodes": names, "patience": patience, "deleteAfter": kept_for}
    try:
        spec = msgspec.convert(fields, ClusterCheckSpec)
    except msgspec.ValidationError:
        raise InputError("--node needs the name of a node, and can be given at most 1,000 times.") from None
    name = f"{cluster.name[:200].rstrip('.-')}-{secrets.token_hex(4)}"
    return ClusterCheck(metadata=ObjectMeta(name=name, namespace=cluster.namespace), spec=spec)


async def start(client: Client, check: ClusterCheck) -> ClusterCheck:
    """Store a check, and leave it to run."""
    return await client.create(check)


@contextlib.asynccontextmanager
async def running(client: Client, check: ClusterCheck) -> AsyncIterator[None]:
    """Store a check, and delete it however the caller's wait ends. Deleting a check stops it."""
    try:
        await start(client, check)
        yield
    finally:
        with contextlib.suppress(KubeError):
            await client.delete(check)
