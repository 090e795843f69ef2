"""Keeps a team's kubeconfig from pointing the hub at the addresses where clouds serve credentials."""

import errno
import ipaddress
import socket
from typing import Any

BLOCKED_NETWORKS = tuple(map(ipaddress.ip_network, ("169.254.0.0/16", "fe80::/10", "fd00:ec2::254/128")))
_CARRY_IPV4 = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "::/96", "64:ff9b::/96")))


def is_blocked_address(host: str) -> bool:
    """Judge an address in any form that the C library takes. A name is judged by what it resolves to, not here."""
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    try:
        if ":" in host:
            address = ipaddress.IPv6Address(host.partition("%")[0])
        else:
            address = ipaddress.IPv4Address(socket.inet_aton(host.rstrip(".")))
    except (OSError, ValueError):
        return False
    if any(address in network for network in _CARRY_IPV4):
        address = ipaddress.IPv4Address(address.packed[-4:])
    return any(address in network for network in BLOCKED_NETWORKS)


def guarded_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Make the socket for one resolved address. Judging it here leaves no time for a DNS answer to change."""
    family, kind, protocol, _, address = address_info
    if is_blocked_address(address[0]):
        raise OSError(errno.EACCES, f"{address[0]} is a link-local or metadata address, which is refused")
    return socket.socket(family, kind, protocol)
