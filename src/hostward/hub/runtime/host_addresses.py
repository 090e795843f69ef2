"""Lists a host's addresses for its machine, its templates and its kubelet."""

import ipaddress

from hostward.api.core import Node
from hostward.api.host_facts import Facts
from hostward.api.hosts import Host
from hostward.api.machines import Address

_MOST = 32
_Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface


def own_addresses(facts: Facts, endpoint: str) -> tuple[str, ...]:
    """List a host's addresses, best first: on the default route, then on the API server's network, then IPv4.

    The cluster's virtual address is left out. A control-plane host has that only for a while, as a network of one
    address.
    """
    target = _interface(endpoint)
    own: list[tuple[tuple[bool, bool, int], str]] = []
    virtual: list[tuple[tuple[bool, bool, int], str]] = []
    for nic in facts.nics:
        for each in filter(None, map(_interface, nic.addresses)):
            is_near_api = target is not None and target.ip in each.network
            is_virtual = is_near_api and each.network.num_addresses == 1
            rank = (not nic.default_route, not is_near_api, each.version)
            (virtual if is_virtual else own).append((rank, str(each.ip)))
    ranked = sorted(own or virtual, key=lambda pair: pair[0])
    return tuple(dict.fromkeys(address for _, address in ranked))[:_MOST]


def node_address(facts: Facts, endpoint: str) -> str:
    """Give the address that the kubelet must be told. It is empty if the host has a default route."""
    routed = any(nic.default_route for nic in facts.nics)
    return "" if routed else next(iter(own_addresses(facts, endpoint)), "")


def machine_addresses(host: Host, node: Node | None, endpoint: str) -> tuple[Address, ...]:
    """Give a machine's `status.addresses`. A southbound host reports no facts, so those come from its Node."""
    addresses = own_addresses(host.status.facts, endpoint)
    if not addresses and node:
        reported = (_interface(each.address) for each in node.status.addresses if each.type == "InternalIP")
        addresses = tuple(str(each.ip) for each in reported if each)[:_MOST]
    names = dict.fromkeys([node.name, host.name] if node else [host.name])
    return (
        *(Address(type="Hostname", address=name) for name in names),
        *(Address(type="InternalIP", address=address) for address in addresses),
    )


def _interface(text: str) -> _Interface | None:
    try:
        return None if "%" in text else ipaddress.ip_interface(text)  # a zone could hold any character
    except ValueError:
        return None
