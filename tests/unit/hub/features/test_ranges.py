import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster
from hostward.api.core import NodeAddress
from hostward.api.host_facts import Facts, Nic, UsedNetwork
from hostward.hub.features.machines.drift import drift_of, node_address_of
from hostward.hub.runtime import subnets
from tests.support import objects

PODS, SERVICES = "10.244.0.0/16", "10.96.0.0/16"


def host(*addresses, used=()):
    networks = tuple(UsedNetwork(cidr=cidr, use=use, interface="tun0") for use, cidr in used)
    found = objects.host()
    facts = Facts(nics=(Nic(addresses=addresses),), used_networks=networks)
    return replace(found, status=replace(found.status, facts=facts))


@pytest.mark.parametrize(
    ("the_host", "words"),
    [
        (host("10.244.3.9/24"), "pod subnet 10.244.0.0/16 holds 10.244.3.9, of host h"),
        (host("10.100.0.9/12"), "service subnet 10.96.0.0/16 overlaps 10.96.0.0/12, a network of host h"),
        (host(used=[("Route", "10.244.128.0/20")]), "reaches by a route through tun0"),
        (host(used=[("Interface", "10.96.0.0/24")]), "the network of tun0"),
        (host(used=[("Resolver", "10.96.0.53/32")]), "a DNS resolver"),
        (host(used=[("Gateway", "10.244.0.1/32")]), "a gateway"),
        (host(used=[("Hub", "10.96.7.7/32")]), "reaches the hub or its proxy"),
    ],
)
def test_a_new_cluster_is_refused_a_range_that_a_host_uses(the_host, words):
    (refusal,) = subnets.refusals_of_new_cluster([the_host], PODS, SERVICES)
    assert words in refusal


def test_a_route_to_a_whole_private_block_counts_as_a_default_route():
    the_host = host("192.168.1.9/24", used=[("Route", "10.0.0.0/8"), ("Route", "0.0.0.0/1"), ("Route", "no network")])
    assert subnets.refusals_of_new_cluster([the_host], PODS, SERVICES) == []


@given(st.lists(st.tuples(st.sampled_from([96, 128, 129, 130, 244]), st.integers(12, 24)), max_size=5))
def test_the_ranges_that_a_refusal_offers_are_accepted(networks):
    hosts = [host("10.244.0.9/24"), *(host(f"10.{second}.0.9/{length}") for second, length in networks)]
    offered = dict(re.findall(r"--(\w+)-subnet (\S+)", subnets.refusals_of_new_cluster(hosts, PODS, SERVICES)[-1]))
    pods, services = offered["pod"], offered.get("service", SERVICES)
    subnets.check_ranges(pods, services)
    assert subnets.refusals_of_new_cluster(hosts, pods, services) == []


def test_a_running_cluster_takes_a_host_with_a_route_to_it_or_on_a_network_that_it_lives_with():
    routed = host("192.168.1.9/24", used=[("Route", SERVICES), ("Route", "10.244.1.0/24")])
    assert subnets.refusals_of_new_node(routed, PODS, SERVICES, []) == []
    inside = host("10.96.200.9/24")
    assert subnets.refusals_of_new_node(inside, PODS, SERVICES, ["10.96.200.8"]) == []
    assert "holds 10.96.200.9" in subnets.refusals_of_new_node(inside, PODS, SERVICES, ["192.168.1.8"])[0]


def test_a_host_that_changes_under_its_node_is_named_also_while_the_cluster_is_out_of_reach():
    node, machine = objects.node(), objects.machine()
    node = replace(node, status=replace(node.status, addresses=(NodeAddress(type="InternalIP", address="10.1.0.5"),)))
    cluster = replace(objects.cluster(), spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))
    # An address that the host was never seen to have, such as one behind NAT, is not compared.
    assert drift_of(machine, host("192.168.1.5/24"), node, cluster) is None

    address = node_address_of(machine, host("10.1.0.5/24"), node)
    machine = replace(machine, status=replace(machine.status, node_address=address))
    assert drift_of(machine, host("10.1.0.5/24"), node, cluster) is None
    assert drift_of(machine, host("10.1.0.5/8"), node, cluster) is None
    for observed in node, None:
        reason, message = drift_of(machine, host("10.1.0.77/24"), observed, cluster)
        assert (reason, "address 10.1.0.5, and host h now has 10.1.0.77" in message) == ("AddressChanged", True)
    assert drift_of(machine, host("10.1.0.5/24", "10.244.9.1/24"), node, cluster).reason == "SubnetInUse"
