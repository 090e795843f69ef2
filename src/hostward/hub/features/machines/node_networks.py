"""Works out a new node's address and network settings, and finds conflicts with its host's networks."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from hostward.api.clusters import HostwardCluster, PodNetwork
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.init_locks import InitState
from hostward.api.machines import Role
from hostward.api.network_policy import PolicyMode
from hostward.base.json_text import decode_json
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cluster_settings import Settings
from hostward.bootstrap.distributions import text_of
from hostward.bootstrap.node_network import NodeNetwork, ipv4_range_in, range_named_in
from hostward.hub.runtime import subnets
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.host_addresses import own_addresses
from hostward.hub.runtime.neighbours import MOST_NEIGHBOURS, neighbours_in
from hostward.hub.runtime.node_addresses import address_on_network_of, choose_external_address, choose_node_address
from hostward.kube.client import Client


@dataclass(frozen=True)
class Placement:
    """A host's network settings as a node of one cluster."""

    network: NodeNetwork
    refusals: Sequence[str] = ()
    """Why the host cannot be a node of the cluster, each with its remedy."""


class _Nodes(msgspec.Struct):
    items: list[Node]


def without_contacting_cluster(
    caches: Caches,
    host: Host,
    cluster: HostwardCluster,
    init: InitState,
    endpoint: str,
    data: CloudConfig | None,
    settings: Settings,
    role: Role,
) -> Placement:
    """Place a host as far as that can be done without asking its cluster. `data` is the machine's bootstrap data."""
    if cluster.is_provisioned_by_hub and not data:
        return in_provisioned_cluster(caches, host, cluster, init, settings, role=role)
    text = text_of(data) if data else ""
    network = NodeNetwork(
        address=next((each for each in own_addresses(host.status.facts, endpoint) if ":" not in each), ""),
        endpoint=endpoint,
        pod_subnet=range_named_in(text, "podSubnet"),
        service_subnet=range_named_in(text, "serviceSubnet"),
        pod_network=cluster.spec.kubeadm.pod_network if cluster.spec.kubeadm else PodNetwork.NONE,
        uses_api_proxy=init.lock.api_proxy,
        virtual_ip=cluster.spec.virtual_ip or "",
    )
    return Placement(network)


def in_provisioned_cluster(
    caches: Caches,
    host: Host,
    cluster: HostwardCluster,
    init: InitState,
    settings: Settings | None = None,
    *,
    role: Role,
) -> Placement:
    """Place a host in a cluster that the hub makes."""
    kubeadm, endpoint = cluster.spec.kubeadm, cluster.spec.control_plane_endpoint
    assert kubeadm is not None
    neighbours = neighbours_in(caches, cluster, host, init)
    address = choose_node_address(host.status.facts, neighbours)
    if init.awaits_init:
        refusals = subnets.refusals_of_new_cluster([host], kubeadm.pod_subnet, kubeadm.service_subnet)
    else:
        refusals = subnets.refusals_of_new_node(
            host, kubeadm.pod_subnet, kubeadm.service_subnet, neighbours.node_addresses
        )
    if not (address or host.southbound):  # that agent reports no addresses
        refusals.append(subnets.why_no_address(host, neighbours))
    if virtual_ip := cluster.spec.virtual_ip:
        refusals += subnets.refusals_of_virtual_ip(host, virtual_ip, is_control_plane=role is Role.CONTROL_PLANE)
    api = endpoint.host if endpoint else ""
    uses_api_proxy = init.lock.api_proxy or (init.awaits_init and not init.lock.machine and cluster.asks_for_api_proxy)
    if uses_api_proxy and cluster.spec.access == "direct":
        api_address = choose_external_address(host.status.facts, neighbours, address)
    else:
        api_address = api if api in own_addresses(host.status.facts, api) else ""
    proxy_mode = settings.config.get("KubeProxyConfiguration", {}).get("mode") if settings else None
    is_switched_off = cluster.policy_mode in (PolicyMode.DISABLED, PolicyMode.NOT_SWITCHED_ON)
    network = NodeNetwork(
        address=address,
        endpoint=api,
        api_address="" if api_address == address else api_address,
        uses_api_proxy=uses_api_proxy,
        virtual_ip=virtual_ip or "",
        vrrp_address=address_on_network_of(host.status.facts, virtual_ip) if virtual_ip else "",
        pod_subnet=kubeadm.pod_subnet,
        service_subnet=kubeadm.service_subnet,
        pod_network=kubeadm.pod_network,
        enforces_policies=cluster.has_default_network and not is_switched_off,
        uses_iptables=proxy_mode != "nftables",
    )
    return Placement(network, refusals)


async def in_added_cluster(
    caches: Caches, host: Host, cluster: HostwardCluster, workload: Client, endpoint: str, kubeadm: Mapping[str, Any]
) -> Placement:
    """Place a host in a cluster that somebody else made. `kubeadm` is that cluster's ClusterConfiguration."""
    neighbours = neighbours_in(caches, cluster, host, InitState())
    addresses = [*neighbours.node_addresses, *await _node_addresses(workload, but_for=host.name)]
    neighbours = replace(neighbours, node_addresses=addresses, endpoint=endpoint)
    network = with_ranges_of(NodeNetwork(endpoint=endpoint), kubeadm)
    network = replace(network, address=choose_node_address(host.status.facts, neighbours))
    return Placement(network, subnets.refusals_of_new_node(host, network.pod_subnet, network.service_subnet, addresses))


def with_ranges_of(network: NodeNetwork, kubeadm: Mapping[str, Any]) -> NodeNetwork:
    """Fill in the ranges that kubeadm's ClusterConfiguration names."""
    networking = kubeadm.get("networking")
    if not isinstance(networking, dict):
        return network
    pods, services = (ipv4_range_in(networking.get(name)) for name in ("podSubnet", "serviceSubnet"))
    return replace(network, pod_subnet=pods or network.pod_subnet, service_subnet=services or network.service_subnet)


async def _node_addresses(workload: Client, *, but_for: str) -> list[str]:
    answer = await workload.request("GET", "/api/v1/nodes", params={"limit": str(MOST_NEIGHBOURS)})
    nodes: list[Node] = []
    with contextlib.suppress(msgspec.MsgspecError):
        nodes = decode_json(answer, type=_Nodes).items
    return [node.internal_ipv4 for node in nodes if node.name != but_for and node.internal_ipv4]
