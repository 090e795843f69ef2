"""Gathers, from the caches, what the choice of a node's address needs to know of the rest of its cluster."""

import itertools

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.init_locks import InitState
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.node_addresses import Neighbours

MOST_NEIGHBOURS = 50
"""This many hosts show which network a cluster is on. Looking at all would slow each further install."""


def neighbours_in(caches: Caches, cluster: HostwardCluster, host: Host, init: InitState) -> Neighbours:
    hosts, node_addresses = [], list[str]()
    for machine in itertools.islice(caches.machines_in(cluster.key), MOST_NEIGHBOURS):
        other = caches.host_held_by(machine)
        if other and other.name != host.name and not machine.deleting:
            hosts.append(other.status.facts)
            node_addresses += filter(None, [machine.status.node_address])
    own, endpoint = cluster.spec.kubeadm, cluster.spec.control_plane_endpoint
    given = cluster.spec.virtual_ip or (endpoint.host if endpoint else "")
    if own and given == init.lock.chosen_endpoint:
        given = ""
    return Neighbours(hosts, node_addresses, given, (own and own.node_network) or "")
