"""Signs a person's short-lived kubeconfig for a cluster whose CA the hub keeps."""

from datetime import timedelta

from msgspec.structs import replace

from hostward.api.api_servers import worth_trying
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.workloads import authority
from hostward.hub.workloads.connect import connection_to, read_kubeconfig, read_servers
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig

_LONGEST = timedelta(days=30)


async def issue_kubeconfig(
    client: Client, cluster: HostwardCluster, user: str, group: str, lasts: timedelta, proxy_port: int | None
) -> bytes:
    """Make the kubeconfig. With `proxy_port` it leads to `cluster proxy` on this machine, and not to the cluster."""
    if not timedelta(minutes=1) <= lasts <= _LONGEST:
        raise InputError(f"--ttl must be from 1m to {_LONGEST.days}d.")
    if not 0 < len(group.encode()) <= 64:
        raise InputError("--group must have 1 to 64 characters.")
    keys = None
    if cluster.is_provisioned_by_hub or cluster.owner_name:
        keys = await client.get(Secret, cluster.authority_name, cluster.namespace)
    if keys is None:
        cause = f"The hub has no CA of cluster {cluster.name}, so it cannot sign a login."
        raise InputError(f"{cause} Use your own kubeconfig.")
    if proxy_port is None:
        contexts = await _direct_contexts(client, cluster)
    else:
        contexts = {cluster.name: authority.any_server_at(f"https://127.0.0.1:{proxy_port}")}
    # The cluster's audit log then names the person. The prefix keeps the name from being one of the cluster's own.
    login = f"hostward:{user}".encode()[:64].decode(errors="ignore")
    return authority.kubeconfig(contexts, keys, login, group, now(), lasts)


async def _direct_contexts(client: Client, cluster: HostwardCluster) -> dict[str, dict[str, str]]:
    """Give the cluster's own context, and one for each control plane if it has several and no single address."""
    servers = worth_trying(await read_servers(client, cluster))
    if cluster.outside_endpoint or not servers:
        return {cluster.name: {"server": parse_untrusted_kubeconfig(await read_kubeconfig(client, cluster)).server}}
    direct = replace(cluster, spec=replace(cluster.spec, access="direct"))
    contexts = {cluster.name: authority.any_server_at((await connection_to(direct, client, str)).server)}
    if len(servers) > 1:
        contexts |= {f"{server.machine}@{cluster.name}": authority.any_server_at(server.url) for server in servers}
    return contexts
