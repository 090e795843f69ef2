"""Signs a person's short-lived kubeconfig for a cluster whose CA the hub keeps."""

from datetime import timedelta

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.workloads import authority
from hostward.hub.workloads.connect import ANY_API_SERVER, read_kubeconfig
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig

_LONGEST = timedelta(days=30)


async def issue_kubeconfig(
    client: Client, cluster: HostwardCluster, user: str, group: str, lasts: timedelta, proxy_port: int | None
) -> bytes:
    """Make the kubeconfig. With `proxy_port` it leads to `cluster proxy` on this machine, and not to the endpoint."""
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
        server = {"server": parse_untrusted_kubeconfig(await read_kubeconfig(client, cluster)).server}
    else:
        server = {"server": f"https://127.0.0.1:{proxy_port}", "tls-server-name": ANY_API_SERVER}
    # The cluster's audit log then names the person. The prefix keeps the name from being one of the cluster's own.
    login = f"hostward:{user}".encode()[:64].decode(errors="ignore")
    return authority.kubeconfig(cluster.name, server, keys, login, group, now(), lasts)
