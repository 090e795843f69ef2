"""Decides which API servers a cluster has, and judges whether its virtual IP is held. The functions are pure."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hostward.api.api_servers import MOST_SERVERS, ApiServer
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import VIRTUAL_IP_HELD, HostwardCluster
from hostward.api.hosts import Host
from hostward.api.ipv4 import is_ipv4
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition, find_condition
from hostward.hub.runtime.node_addresses import (
    Neighbours,
    address_on_network_of,
    choose_external_address,
    choose_node_address,
    interfaces_of,
)
from hostward.hub.runtime.status import condition

SETTLING_TIME = timedelta(minutes=3)
"""A host that has lost its power counts as online, and as holding the address, for up to about this long."""


class ControlPlane(NamedTuple):
    """A control-plane machine, with its host and what is known of the rest of its cluster."""

    machine: HostwardMachine
    host: Host | None
    neighbours: Neighbours


def next_servers(
    cluster: HostwardCluster, stored: Sequence[ApiServer], control_planes: Sequence[ControlPlane], first_machine: str
) -> tuple[ApiServer, ...]:
    """Give the cluster's servers, oldest first. `first_machine` is the one that runs `kubeadm init`."""
    known = {server.machine: server for server in stored}
    staying = [plane for plane in control_planes if not plane.machine.is_node_being_removed]
    servers = list(filter(None, (_server_of(plane, known.get(plane.machine.name), cluster) for plane in staying)))
    # A restore or a move can lack machines, or their addresses. The nodes' own lists are then better than this one.
    joined = sum(server.joined for server in servers)
    if any(server.joined for server in stored) and not joined:
        return tuple(stored)
    if not stored and joined < sum(bool(plane.machine.spec.provider_id) for plane in staying):
        return ()
    places = {name: place for place, name in enumerate(known)}
    servers.sort(key=lambda each: (places.get(each.machine, len(places)), each.machine != first_machine, each.machine))
    while len(servers) > MOST_SERVERS:
        servers.remove(min(reversed(servers), key=lambda each: each.joined))
    return tuple(servers)


def _server_of(plane: ControlPlane, known: ApiServer | None, cluster: HostwardCluster) -> ApiServer | None:
    machine, host, _ = plane
    address = _address_of(plane, known)
    if not is_ipv4(address):
        return None
    if host and host.status.facts.nics:
        facts, virtual_ip = host.status.facts, cluster.spec.virtual_ip
        is_direct = cluster.spec.access == "direct"
        external = choose_external_address(facts, plane.neighbours, address) if is_direct else address
        vrrp_address = address_on_network_of(facts, virtual_ip) if virtual_ip else ""
    elif known and known.address == address:
        external, vrrp_address = known.external_address, known.vrrp_address or ""
    else:
        external, vrrp_address = address, ""
    return ApiServer(
        machine=machine.name,
        address=address,
        external_address=external,
        vrrp_address=vrrp_address or None,
        joined=bool(machine.spec.provider_id),
        leaving=machine.deleting and not machine.lets_go,
    )


def _address_of(plane: ControlPlane, known: ApiServer | None) -> str:
    """Give the Node's address or, until there is a Node, the one that the install will give it."""
    machine = plane.machine
    if machine.status.node_address:
        return machine.status.node_address
    if machine.spec.provider_id:  # other tools' backups drop the status
        return known.address if known else ""
    return choose_node_address(plane.host.status.facts, plane.neighbours) if plane.host else ""


def virtual_ip_condition(cluster: HostwardCluster, hosts: Sequence[Host], now: datetime) -> Condition:
    """Make the condition `VirtualIPHeld` from what the hosts of the control planes that have joined report."""
    address = cluster.spec.virtual_ip
    holders = [host for host in hosts if any(str(each.ip) == address for each in interfaces_of(host.status.facts))]
    online_holders = sorted(host.name for host in holders if host.status.link)
    if len(online_holders) == 1:
        return condition(VIRTUAL_IP_HELD, True, ClusterReason.VIRTUAL_IP_HELD, f"{online_holders[0]} holds {address}.")
    if not online_holders and not all(host.status.link for host in hosts):
        message = f"No host that is online holds {address}. One that is offline may hold it."
        return condition(VIRTUAL_IP_HELD, False, ClusterReason.VIRTUAL_IP_UNKNOWN, message)

    if online_holders:
        reason = ClusterReason.VIRTUAL_IP_CONFLICT
        message = f"{' and '.join(online_holders)} each report that they hold {address}."
        advice = "Let VRRP, which is IP protocol 112, pass between them."
    else:
        reason, message = ClusterReason.VIRTUAL_IP_NOT_HELD, f"No control plane holds {address}."
        advice = "On a control plane, see: journalctl -u hostward-virtual-ip"
    if hosts and _has_lasted(find_condition(cluster.conditions, VIRTUAL_IP_HELD), now):
        return condition(VIRTUAL_IP_HELD, False, reason, f"{message} {advice}")
    return condition(VIRTUAL_IP_HELD, False, ClusterReason.VIRTUAL_IP_SETTLING, message)


def _has_lasted(before: Condition | None, now: datetime) -> bool:
    if before is None or before.status == "True" or before.last_transition_time is None:
        return False
    return now - before.last_transition_time >= SETTLING_TIME
