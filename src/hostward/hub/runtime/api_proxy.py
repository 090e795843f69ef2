"""Works out the `api-proxy` setting of one node. The install and the gateway must agree on it, so it is shared."""

import hashlib
from collections.abc import Sequence

from hostward.api.api_servers import ApiServer
from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.wire import api_proxy as wire
from hostward.wire.protocol import API_PROXY_FEATURE

_LOWEST_PRIORITY = 100


def proxy_document(
    cluster: HostwardCluster, servers: Sequence[ApiServer], machine: HostwardMachine
) -> wire.Document | None:
    """Give the setting of a machine's host, or None while the cluster has no servers.

    A control plane prefers its own server, so that its kubelet never meets an older one during an upgrade. Other nodes
    each have an order of their own, which spreads them over the servers.
    """
    if not servers:
        return None
    own = next((server for server in servers if server.machine == machine.name), None)

    def preference(server: ApiServer) -> tuple[bool, bool, bool, bytes]:
        spread = hashlib.sha256(f"{machine.name}/{server.machine}".encode()).digest()
        return server.leaving, server is not own, not server.joined, spread

    return wire.Document(
        wire.VERSION,
        servers=tuple(f"{server.address}:{API_PORT}" for server in sorted(servers, key=preference)),
        local=f"{own.address}:{API_PORT}" if own else None,
        virtual_ip=_virtual_ip(cluster, servers, own) if own else None,
    )


def _virtual_ip(cluster: HostwardCluster, servers: Sequence[ApiServer], own: ApiServer) -> wire.VirtualIP | None:
    """Give a control plane's keepalived settings, or None if it has yet to join or is being deleted.

    A newer control plane has a higher priority. So an older host that has not heard of it still gives the address up.
    """
    if not (cluster.spec.virtual_ip and own.joined):
        return None
    if own.leaving and any(server.joined and not server.leaving for server in servers):
        return None
    peers = tuple(server.vrrp_address for server in servers if server is not own and server.vrrp_address)
    return wire.VirtualIP(cluster.spec.virtual_ip, peers, _LOWEST_PRIORITY + servers.index(own))


def why_no_proxy(host: Host) -> str:
    """Say why a host cannot run the API proxy, or give "" if it can."""
    cause = f"Host {host.name} cannot run the proxy by which this cluster's nodes reach its API"
    if host.southbound:
        return f"{cause}, because it has Intel's agent. It can join only a cluster that was created with --endpoint."
    if host.status.facts.agent_version and API_PROXY_FEATURE not in host.status.facts.features:
        advice = f"Run: hostward agents upgrade {host.name}"
        return f"{cause}, because its agent is too old, or was not installed by an enrolment line. {advice}"
    return ""
