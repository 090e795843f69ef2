"""Presents the store's own API server as a cluster behind NAT."""

from urllib.parse import urlsplit

import yaml

from hostward.api.clusters import HostwardCluster, HostwardClusterSpec
from hostward.api.core import Namespace
from hostward.api.hosts import Host
from hostward.api.machines import Role
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from tests.support.hub import free_port
from tests.support.hub_site import CLOUD_CONFIG
from tests.support.waiting import eventually


async def behind_nat(site, port=None):
    """Create a tunnelled cluster. Its kubeconfig names a port on which nothing listens, so only the tunnel works."""
    document = yaml.safe_load(site.hub.kubeconfig.read_text())
    place = document["clusters"][0]["cluster"]
    port = port or urlsplit(place["server"]).port
    place |= {"server": f"https://127.0.0.1:{free_port()}", "tls-server-name": "127.0.0.1"}
    await site.open_pool()
    await site.secret("cloud-config", CLOUD_CONFIG)
    await site.secret("edge-kubeconfig", yaml.safe_dump(document))
    spec = HostwardClusterSpec(access="tunnel", tunnel_port=port)
    return await site.client.create(HostwardCluster(metadata=site.meta("edge"), spec=spec))


async def control_plane(site, role=Role.CONTROL_PLANE, **options):
    simulated = await site.enrol(**options)
    await site.machine(simulated.name, f"hostward.dev/name={simulated.name}", role=role)
    await site.until(Host, simulated.name, lambda host: host.spec.machine)
    await eventually(lambda: role is Role.WORKER or "tunnel" in simulated.settings)
    return simulated


async def is_reachable(site, cluster):
    """Return whether a request through the tunnel reaches the store."""
    async with reaching(Store(site.client, site.team), cluster) as workload:
        return (await workload.get(Namespace, site.team)).name == site.team
