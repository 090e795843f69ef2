"""Connects to a workload cluster with its kubeconfig, directly or through a tunnel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec

from hostward.api.api_servers import ApiServer, ApiServerSet, servers_of, worth_trying
from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Secret
from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.api_servers import answers_ready, first_ready
from hostward.hub.workloads.identity import ClusterClient
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig

TIMEOUT = 10.0
_HEAD_START = 0.5
_HEAD_START_IN_USE = 3.0
"""Leaving a server ends the requests and the watch on it, so one that is merely slow is kept."""
ANY_API_SERVER = "kubernetes"
"""A name that each control plane's certificate has. A tunnel may lead to any of them."""


class KubeconfigMissing(HostwardError):
    """The Secret with a cluster's kubeconfig does not exist."""


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


@dataclass(frozen=True)
class ClusterConnection:
    """All that is needed to make a client for one workload cluster."""

    kubeconfig: bytes = field(repr=False)
    tunnel: str = field(default="", repr=False)
    """The URL of its proxy."""
    cluster_uid: str = field(default="", compare=False)
    """The only cluster that may answer there, if that is known."""
    server: str = ""
    """The URL of the control plane to use in place of the kubeconfig's server."""
    has_alternatives: bool = field(default=False, compare=False)
    """Whether the cluster has other servers, which a new connection would try."""

    def client(self, before_write: Callable[[], None] | None = None) -> ClusterClient:
        """Make a client. A team supplied the kubeconfig, so it is parsed as untrusted."""
        access = parse_untrusted_kubeconfig(self.kubeconfig)
        if self.tunnel:
            access = replace(access, proxy_url=self.tunnel, tunnelled=True)
        if self.server:
            access = replace(access, server=self.server)
        if self.tunnel or self.server:
            access = replace(access, tls_server_name=access.tls_server_name or ANY_API_SERVER)
        return ClusterClient(access, self.cluster_uid, before_write=before_write, timeout=TIMEOUT)


async def connection_to(
    cluster: HostwardCluster, store: Client, tunnel_for: Callable[[Key], str], in_use: Client | None = None
) -> ClusterConnection:
    """Read the cluster's kubeconfig, and choose its tunnel or else one of its servers that is ready.

    The server of the client `in_use` is kept for as long as it is ready, and its machine is not being deleted.
    """
    connection = ClusterConnection(await read_kubeconfig(store, cluster), cluster_uid=cluster.expected_uid)
    if cluster.spec.access == "tunnel":
        return replace(connection, tunnel=tunnel_for(cluster.key))
    servers = worth_trying(await read_servers(store, cluster))
    if not servers:
        return connection
    staying = [server.url for server in servers if not server.leaving]
    # The hub may reach the cluster only at the endpoint that its kubeconfig names.
    urls = [*staying, parse_untrusted_kubeconfig(connection.kubeconfig).server, *(server.url for server in servers)]
    head_start = _HEAD_START
    if in_use and in_use.access.server in urls[: len(staying) + 1]:
        urls.insert(0, in_use.access.server)
        head_start = _HEAD_START_IN_USE
    urls = list(dict.fromkeys(urls))
    if len(urls) == 1:
        return replace(connection, server=urls[0])

    async def is_ready(url: str) -> bool:
        if in_use and url == in_use.access.server:
            return await answers_ready(in_use)
        async with replace(connection, server=url).client() as client:
            return await answers_ready(client)

    return replace(connection, server=await first_ready(urls, is_ready, head_start) or urls[0], has_alternatives=True)


async def read_servers(store: Client, cluster: HostwardCluster) -> tuple[ApiServer, ...]:
    """Read the API servers of a cluster whose nodes use the API proxy. Any other cluster has none."""
    if not cluster.is_provisioned_by_hub:
        return ()
    return servers_of(cluster, await store.get(ApiServerSet, cluster.name, cluster.namespace))


async def client_for(cluster: HostwardCluster, context: Context) -> Client:
    """Make a client for the cluster. The caller closes it."""
    return (await connection_to(cluster, context.client, context.tunnel_for)).client()


async def read_kubeconfig(store: Client, cluster: HostwardCluster) -> bytes:
    """Read the cluster's kubeconfig from its Secret, or raise KubeconfigMissing."""
    secret = await store.get(Secret, cluster.secret_name, cluster.namespace)
    if secret is None or SECRET_KEY not in secret.data:
        if cluster.is_provisioned_by_hub:
            advice = "The hub makes it once a control plane has its host."
        elif cluster.owner_name:
            advice = "The control-plane provider makes it."
        else:
            advice = f"Run: {cluster.command('add', '--cluster-kubeconfig', 'FILE')}"
        raise KubeconfigMissing(f"There is no Secret {cluster.secret_name} with the key `{SECRET_KEY}`. {advice}")
    return secret.data[SECRET_KEY]


async def probe(workload: Client) -> str:
    """Check that the credentials can read Nodes, and give the cluster's version."""
    await workload.request("GET", "/api/v1/nodes", params={"limit": "1"})
    try:
        return decode_json(await workload.request("GET", "/version"), type=_Version).git_version[:63]
    except msgspec.MsgspecError:
        raise HostwardError(f"{workload.access.server} does not answer as a Kubernetes API server does.") from None
