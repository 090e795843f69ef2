"""Tests the choice of the lab's subnet."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import HostwardError
from hostward.lab import network

routes = st.builds(
    lambda block, third, length: f"{block}.{third}.0/{length}",
    st.sampled_from(["10.213", "172.29", "10.0"]),
    st.integers(0, 255),
    st.integers(8, 32),
)


@given(st.lists(routes, max_size=8))
def test_the_subnet_is_private_and_clashes_with_no_route(taken):
    subnet = ipaddress.ip_network(network.free_subnet(taken))
    assert subnet.is_private
    assert subnet.prefixlen == 24
    others = [*taken, network.POD_RANGE, network.SERVICE_RANGE]
    assert not any(subnet.overlaps(ipaddress.ip_network(other, strict=False)) for other in others)


def test_a_vpn_that_takes_all_traffic_does_not_rule_out_every_subnet():
    assert network.free_subnet(["0.0.0.0/1", "128.0.0.0/1"])


def test_a_machine_with_routes_to_all_private_blocks_is_told_so():
    with pytest.raises(HostwardError, match="needs one /24"):
        network.free_subnet(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"])
