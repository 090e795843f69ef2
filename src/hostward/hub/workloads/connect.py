"""Connects to a workload cluster with its kubeconfig, directly or through a tunnel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import msgspec

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Secret
from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.identity import ClusterClient
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig

TIMEOUT = 10.0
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

    def client(self, before_write: Callable[[], None] | None = None) -> ClusterClient:
        """Make a client. A team supplied the kubeconfig, so it is parsed as untrusted."""
        access = parse_untrusted_kubeconfig(self.kubeconfig)
        if self.tunnel:
            access = replace(access, proxy_url=self.tunnel, tunnelled=True)
            access = replace(access, tls_server_name=access.tls_server_name or ANY_API_SERVER)
        return ClusterClient(access, self.cluster_uid, before_write=before_write, timeout=TIMEOUT)


async def connection_to(cluster: HostwardCluster, store: Client, tunnel_for: Callable[[Key], str]) -> ClusterConnection:
    """Read the cluster's kubeconfig, and choose the tunnel if the cluster has one."""
    tunnel = tunnel_for(cluster.key) if cluster.spec.access == "tunnel" else ""
    return ClusterConnection(await read_kubeconfig(store, cluster), tunnel, cluster.expected_uid)


async def client_for(cluster: HostwardCluster, context: Context) -> Client:
    """Make a client for the cluster. The caller closes it."""
    return (await connection_to(cluster, context.client, context.tunnel_for)).client()


async def read_kubeconfig(store: Client, cluster: HostwardCluster) -> bytes:
    """Read the cluster's kubeconfig from its Secret, or raise KubeconfigMissing."""
    secret = await store.get(Secret, cluster.secret_name, cluster.namespace)
    if secret is None or SECRET_KEY not in secret.data:
        if cluster.is_provisioned_by_hub:
            advice = "The hub makes it once the cluster has an endpoint."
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
