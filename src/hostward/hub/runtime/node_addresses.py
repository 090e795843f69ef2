"""Chooses the address at which the other nodes of a cluster reach a host.

The kubelet would take the address of the default route. That is wrong wherever the hosts meet on another network: under
Vagrant every host has the same address there, and with a public and a private interface it is the public one.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from hostward.api.host_facts import Facts

_PRIVATE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")))
_VPN_INTERFACES = ("wg", "tun", "tailscale", "zt")
_VAGRANT_NAT = IPv4Address("10.0.2.15")


@dataclass(frozen=True)
class Neighbours:
    """What is known of the rest of a cluster."""

    hosts: Sequence[Facts] = ()
    """The facts of its other hosts."""
    node_addresses: Sequence[str] = ()
    """The addresses that its other nodes have already."""
    endpoint: str = ""
    """Its API's address, if a person has given that."""
    node_network: str = ""
    """The network that a person has chosen for its nodes."""


def interfaces_of(facts: Facts) -> dict[IPv4Interface, bool]:
    """Give a host's IPv4 addresses in the kernel's order, and for each whether a default route leaves by it."""
    found = {}
    for nic in facts.nics:
        for text in nic.addresses:
            with contextlib.suppress(ValueError):
                found[IPv4Interface(text)] = nic.default_route
    return found


def choose_node_address(facts: Facts, neighbours: Neighbours) -> str:
    """Give the best address that no other host of the cluster has. It is empty if there is none."""
    own, others = interfaces_of(facts), [_addresses_of(each) for each in neighbours.hosts]
    nodes, endpoint = _parsed(neighbours.node_addresses), _parsed([neighbours.endpoint])
    taken = nodes.union(*others)
    usable = [each for each in own if each.ip not in taken]
    if neighbours.node_network:
        wanted = IPv4Network(neighbours.node_network, strict=False)
        usable = [each for each in usable if each.ip in wanted]

    # A lone host's default route serves unless it is public, or Vagrant's. A site must not depend on the hub's VPN.
    has_private_default = any(own[each] and _is_private(each) and each.ip != _VAGRANT_NAT for each in usable)
    on_vpn = {text for nic in facts.nics if nic.name.startswith(_VPN_INTERFACES) for text in nic.addresses}
    prefers_link = not (others or nodes or has_private_default)

    def rank(interface: IPv4Interface) -> tuple[object, ...]:
        network = interface.network
        shared_with = sum(_contains_any(network, addresses) for addresses in others)
        is_virtual_address = network.num_addresses == 1 and interface.ip in endpoint
        is_local = network.num_addresses > 1 and str(interface) not in on_vpn
        return (
            not is_virtual_address,
            _contains_any(network, nodes),
            shared_with,
            shared_with > 0 and _is_private(interface),
            _contains_any(network, endpoint),
            prefers_link and str(interface.ip) == facts.link_address and is_local,
            own[interface],
            is_local,
            -int(network.network_address),  # so that hosts which list their interfaces in different orders agree
        )

    return str(max(usable, key=rank).ip) if usable else ""


def choose_external_address(facts: Facts, neighbours: Neighbours, node_address: str) -> str:
    """Give the address at which the hub dials a control plane's API server.

    The hub may have no way into the nodes' network. So the address from which the host dials the hub comes first, if
    it has the default route or all hosts share its network, and if no other host has it.
    """
    others = [_addresses_of(each) for each in neighbours.hosts]
    for interface, is_routed in interfaces_of(facts).items():
        if str(interface.ip) != facts.link_address:
            continue
        is_unique = not any(interface.ip in addresses for addresses in others)
        if is_unique and (is_routed or all(_contains_any(interface.network, addresses) for addresses in others)):
            return facts.link_address
    return node_address


def address_on_network_of(facts: Facts, other: str) -> str:
    """Give the host's own address on the network that another address is in. It is empty if the host has none."""
    wanted = IPv4Address(other)
    return next((str(each.ip) for each in interfaces_of(facts) if wanted in each.network and each.ip != wanted), "")


def kubelet_finds(facts: Facts, address: str) -> bool:
    """Whether a kubelet would choose this address by itself. If so it is not told, and then follows a change of
    address.
    """
    return [(str(each.ip), is_routed) for each, is_routed in interfaces_of(facts).items()] == [(address, True)]


def _is_private(interface: IPv4Interface) -> bool:
    return any(interface.ip in block for block in _PRIVATE)


def _addresses_of(facts: Facts) -> set[IPv4Address]:
    return {each.ip for each in interfaces_of(facts)}


def _contains_any(network: IPv4Network, addresses: set[IPv4Address]) -> bool:
    return any(address in network for address in addresses)


def _parsed(texts: Sequence[str]) -> set[IPv4Address]:
    found = set()
    for text in texts:
        with contextlib.suppress(ValueError):
            found.add(IPv4Address(text))
    return found
