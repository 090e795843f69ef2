"""A host's addresses, as its machine, its templates and its kubelet should know them."""

import ipaddress

from hostward.api.core import Node
from hostward.api.hosts import Facts, Host
from hostward.api.machines import Address

_MOST = 32
_Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface


def own_addresses(facts: Facts, endpoint: str) -> tuple[str, ...]:
    """Best first: on the default route, then on the API server's network, then IPv4.

    The cluster's virtual address, which visits a control-plane host as a network of one, is not the host's own.
    """
    target, found = _interface(endpoint), []
    for nic in facts.nics:
        for each in filter(None, map(_interface, nic.addresses)):
            near = bool(target and target.ip in each.network)
            found.append(
                ((near and each.network.num_addresses == 1, not nic.default_route, not near, each.version), each)
            )
    found.sort(key=lambda pair: pair[0])
    kept = [each for rank, each in found if not rank[0]] or [each for _, each in found]
    return tuple(dict.fromkeys(str(each.ip) for each in kept))[:_MOST]


def node_address(facts: Facts, endpoint: str) -> str:
    """Only the kubelet of a host with no default route needs telling."""
    routed = any(nic.default_route for nic in facts.nics)
    return "" if routed else next(iter(own_addresses(facts, endpoint)), "")


def machine_addresses(host: Host, node: Node | None, endpoint: str) -> tuple[Address, ...]:
    """A southbound host reports no facts, so its Node speaks for it."""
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
