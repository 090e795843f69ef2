"""Tests the choice of a node's address among its host's networks."""

from ipaddress import IPv4Address, IPv4Network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.host_facts import Facts, Nic
from hostward.hub.runtime.node_addresses import Neighbours, choose_external_address, choose_node_address, kubelet_finds


def facts(*addresses, link=""):
    """One interface for each address. A star marks the one with the default route."""
    nics = (Nic(addresses=(each.rstrip("*"),), default_route=each.endswith("*")) for each in addresses)
    return Facts(nics=tuple(nics), link_address=link)


VAGRANT = facts("10.0.2.15/24*", "192.168.56.11/24", link="10.0.2.15"), facts("10.0.2.15/24*", "192.168.56.12/24")
RENTED = facts("203.0.113.5/24*", "10.1.0.5/16", link="203.0.113.5"), facts("203.0.113.6/24*", "10.1.0.6/16")
WITH_STORAGE = facts("10.9.0.5/24", "10.1.0.5/24*", link="10.9.0.5"), facts("10.9.0.6/24", "10.1.0.6/24*")
ROUTED_RACKS = facts("10.88.0.1/16", "10.1.1.5/24*"), facts("10.1.2.5/24*")


@pytest.mark.parametrize(
    ("hosts", "more", "address"),
    [
        (VAGRANT, {}, "192.168.56.11"),
        (RENTED, {}, "10.1.0.5"),
        (RENTED, {"endpoint": "203.0.113.5"}, "10.1.0.5"),
        (RENTED, {"node_network": "203.0.113.0/24"}, "203.0.113.5"),
        (RENTED, {"node_addresses": ["203.0.113.6"]}, "203.0.113.5"),
        (RENTED, {"node_network": "192.168.0.0/16"}, ""),
        (WITH_STORAGE, {}, "10.1.0.5"),
        (WITH_STORAGE, {"endpoint": "10.9.0.100"}, "10.9.0.5"),
        (ROUTED_RACKS, {}, "10.1.1.5"),
        ((facts("10.0.2.15/24*"), facts("10.0.2.15/24*")), {}, ""),
        ((facts("10.0.2.15/24*", "192.168.56.11/24", link="192.168.56.11"),), {}, "192.168.56.11"),
        ((facts("203.0.113.5/24*", "10.1.0.5/16", link="10.1.0.5"),), {}, "10.1.0.5"),
        ((facts("192.168.1.5/24*", "100.70.0.5/32", link="100.70.0.5"),), {}, "192.168.1.5"),
        ((facts("192.168.1.5/24", "100.70.0.5/32", link="100.70.0.5"),), {}, "192.168.1.5"),
        ((facts("192.168.1.5/24*", "10.8.0.5/24", link="10.8.0.5"),), {}, "192.168.1.5"),
        ((facts("10.1.0.100/32*", "10.1.0.5/24*"),), {"endpoint": "10.1.0.100"}, "10.1.0.5"),
        ((facts("fd00::5/64*", "no address", "10.1.0.5/24"),), {"endpoint": "api.example"}, "10.1.0.5"),
    ],
)
def test_a_node_gets_an_address_on_the_network_that_the_hosts_share(hosts, more, address):
    assert choose_node_address(hosts[0], Neighbours(hosts[1:], **more)) == address


@pytest.mark.parametrize(
    ("hosts", "endpoint"),
    [
        (VAGRANT, "192.168.56.11"),
        (RENTED, "203.0.113.5"),
        (WITH_STORAGE, "10.9.0.5"),
        ((WITH_STORAGE[0], facts("10.1.0.6/24*")), "10.1.0.5"),
    ],
)
def test_the_hub_dials_a_control_plane_at_an_address_that_it_can_reach(hosts, endpoint):
    neighbours = Neighbours(hosts[1:])
    assert choose_external_address(hosts[0], neighbours, choose_node_address(hosts[0], neighbours)) == endpoint


def test_a_lone_host_with_a_public_address_does_not_take_that_of_the_hubs_vpn():
    nics = (*facts("203.0.113.5/24*").nics, Nic(name="wg0", addresses=("10.8.0.5/24",)))
    assert choose_node_address(Facts(nics=nics, link_address="10.8.0.5"), Neighbours()) == "203.0.113.5"


def test_a_kubelet_is_left_untold_only_with_one_address_and_a_default_route():
    assert kubelet_finds(facts("10.1.0.5/24*", "fd00::5/64"), "10.1.0.5")
    assert not kubelet_finds(facts("10.1.0.5/24"), "10.1.0.5")
    assert not kubelet_finds(WITH_STORAGE[0], "10.1.0.5")


@given(st.data(), st.integers(2, 6), st.lists(st.sampled_from(["10.1", "10.2", "203.0"]), min_size=1, unique=True))
def test_hosts_agree_on_one_shared_network_in_whatever_order_they_list_their_interfaces(data, count, shared):
    def host(number):
        addresses = [f"{start}.0.{number + 1}/24" for start in shared] + ["10.0.2.15/24*", f"172.16.{number}.1/24"]
        return facts(*data.draw(st.permutations(addresses)))

    hosts = [host(number) for number in range(count)]
    chosen = [choose_node_address(each, Neighbours([other for other in hosts if other is not each])) for each in hosts]
    assert len(set(chosen)) == count
    assert all(IPv4Address(each) in IPv4Network(f"{min(shared)}.0.0/24") for each in chosen)
