"""Finds the IPv4 networks and addresses that the host depends on, besides those of its reported interfaces.

The hub compares them with a cluster's pod and Service ranges, which would otherwise take their traffic away.
"""

import contextlib
import itertools
import os
import re
import socket
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network, collapse_addresses, ip_interface

from hostward.agent import netlink
from hostward.agent.nics import POD_INTERFACES
from hostward.base.files import read_or_empty
from hostward.wire import link_pb2 as pb

_MOST_ROUTES_READ = 2000
"""A router can have a million routes."""
_MOST_REPORTED = 64
_WIDE = 16
_UNICAST = 1
_MADE_FOR_AN_ADDRESS = 2
"""The protocol of the route that the kernel adds for an interface's own network."""
_DESTINATION, _INTERFACE, _GATEWAY = 1, 4, 5
_ROUTING_DAEMONS = (11, 12, 186)
"""Zebra, BIRD and BGP. Pod networks use them, so their routes change with each node, and each change is a write."""
_RESOLVER_FILES = ("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")


def gather(nics: Iterable[pb.Nic]) -> list[pb.UsedNetwork]:
    """Return the networks in use, except those inside the network of one of `nics`."""
    interfaces = (ip_interface(address) for nic in nics for address in nic.addresses)
    connected = [each.network for each in interfaces if isinstance(each.network, IPv4Network)]
    found: dict[IPv4Network, pb.UsedNetwork] = {}
    for network, use, interface in (*_link_peers(), *_resolvers(), *_merged(_routes())):
        if not (network.is_loopback or any(network.subnet_of(each) for each in connected)):
            found.setdefault(network, pb.UsedNetwork(cidr=str(network), use=use, interface=interface))
    return list(found.values())[:_MOST_REPORTED]


def _merged(routes: Iterable[tuple[IPv4Network, str, str]]) -> Iterator[tuple[IPv4Network, str, str]]:
    """Join neighbouring networks that have one use and one interface, so that many routes take few places."""
    groups: defaultdict[tuple[str, str], list[IPv4Network]] = defaultdict(list)
    for network, use, interface in routes:
        groups[use, interface].append(network)
    for (use, interface), networks in groups.items():
        # A wide route counts as a default route, and must not swallow the narrow ones that lie within it.
        narrow = collapse_addresses(each for each in networks if each.prefixlen > _WIDE)
        yield from ((each, use, interface) for each in (*(n for n in networks if n.prefixlen <= _WIDE), *narrow))


def _routes() -> Iterator[tuple[IPv4Network, str, str]]:
    """Yield the routes of all tables. For a default route, only its gateway is yielded."""
    names = dict(socket.if_nameindex())
    for body in itertools.islice(netlink.dump(netlink.GET_ROUTE, socket.AF_INET), _MOST_ROUTES_READ):
        length, protocol, kind = struct.unpack_from("=xB3xBxB", body)
        values = netlink.attributes(body[12:])
        interface = names.get(struct.unpack("=I", values.get(_INTERFACE, bytes(4)))[0], "")
        if kind != _UNICAST or protocol in _ROUTING_DAEMONS or interface.startswith(POD_INTERFACES):
            continue
        if _GATEWAY in values:
            yield IPv4Network(values[_GATEWAY]), "Gateway", interface
        if length:
            use = "Interface" if protocol == _MADE_FOR_AN_ADDRESS else "Route"
            yield IPv4Network((values[_DESTINATION], length)), use, interface


def _resolvers() -> Iterator[tuple[IPv4Network, str, str]]:
    text = "\n".join(map(read_or_empty, _RESOLVER_FILES))
    for address in re.findall(r"^nameserver[ \t]+([0-9.]+)", text, re.MULTILINE):
        with contextlib.suppress(ValueError):
            yield IPv4Network(address), "Resolver", ""


def link_address() -> str:
    """Return the host's own address on its connection to the hub or to its proxy."""
    return next((str(own) for own, _ in _connections()), "")


def _link_peers() -> Iterator[tuple[IPv4Network, str, str]]:
    return ((IPv4Network(peer), "Hub", "") for _, peer in _connections())


def _connections() -> Iterator[tuple[IPv4Address, IPv4Address]]:
    """Yield both ends of each of the agent's connections to another machine. gRPC does not expose them."""
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError, ValueError):  # it was closed meanwhile, is not connected, or is IPv6
            if not os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):
                continue
            with socket.fromfd(int(name), socket.AF_INET6, socket.SOCK_STREAM) as copy:
                ends = copy.getsockname(), copy.getpeername()
            own, peer = (IPv4Address(str(end[0]).removeprefix("::ffff:")) for end in ends if end)
            if not peer.is_loopback:
                yield own, peer
