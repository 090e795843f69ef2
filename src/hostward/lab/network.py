"""Creates the lab's network: one bridge with a private /24, which leads only to this machine."""

import contextlib
import ipaddress
import json
import random
import socket
from collections.abc import Iterable
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab.cgroups import Cgroup
from hostward.lab.processes import run
from hostward.lab.record import Ports, Record

SERVICE_RANGE = "10.96.0.0/16"
POD_RANGE = "10.244.0.0/16"
# One from each private block, since a VPN often routes a whole block.
_CANDIDATES = ("10.213.0.0/16", "172.29.0.0/16", "192.168.128.0/17")


def routed_networks() -> list[str]:
    """List every IPv4 network that this machine has a route to or an address in, in any table."""
    routes = json.loads(run(["ip", "-json", "-4", "route", "show", "table", "all"]) or "[]")
    links = json.loads(run(["ip", "-json", "-4", "address"]) or "[]")
    addresses = [f"{each['local']}/{each['prefixlen']}" for link in links for each in link.get("addr_info", [])]
    return [route["dst"] for route in routes if route["dst"] != "default"] + addresses


def is_free(subnet: str, taken: Iterable[str]) -> bool:
    """Return whether a subnet overlaps none of the networks that are taken."""
    networks = (ipaddress.ip_network(each, strict=False) for each in taken)
    # Routes wider than any private block, such as a VPN's 0.0.0.0/1, are default routes by another name.
    return not any(other.prefixlen >= 8 and other.overlaps(ipaddress.ip_network(subnet)) for other in networks)


def free_subnet(taken: list[str]) -> str:
    for block in _CANDIDATES:
        subnets = list(map(str, ipaddress.ip_network(block).subnets(new_prefix=24)))
        # At random, so that what one lab left in a neighbour or connection table does not meet the next.
        for subnet in random.sample(subnets, len(subnets)):
            if is_free(subnet, taken):
                return subnet
    raise HostwardError(f"This machine has routes to all of {', '.join(_CANDIDATES)}. The lab needs one /24 of them.")


def free_ports(address: str) -> Ports:
    """Choose free ports below the ephemeral range, so that no outgoing connection takes one during a restart."""
    found: list[int] = []
    for port in random.sample(range(20000, 32000), 200):
        with contextlib.suppress(OSError):
            for each in (address, "127.0.0.1"):
                with socket.socket() as probe:
                    probe.bind((each, port))
            found.append(port)
        if len(found) == len(Ports.__struct_fields__):
            return Ports(*found)
    raise HostwardError(f"Found no free ports on {address} between 20000 and 32000.")


def exists(link: str) -> bool:
    try:
        return bool(socket.if_nametoindex(link))
    except OSError:
        return False


def create(record: Record, inside: Cgroup) -> None:
    """Create the lab's two bridges, and give this machine its address on the first."""
    for bridge in (record.bridge, record.unplugged_bridge):
        if not exists(bridge):
            run(["ip", "link", "add", bridge, "address", record.mac(0), "type", "bridge"], inside=inside)
    isolate_link(record.bridge)
    batch = f"address replace {record.address}/24 dev {record.bridge}\nlink set {record.bridge} up\n"
    run(["ip", "-batch", "-"], stdin=batch, inside=inside)


def isolate_link(link: str) -> None:
    """Stop this machine from forwarding packets from a link of the lab, and turn IPv6 off on it."""
    Path(f"/proc/sys/net/ipv4/conf/{link}/forwarding").write_text("0")
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/sys/net/ipv6/conf/{link}/disable_ipv6").write_text("1")


def attach(record: Record, host: str, *, plugged: bool) -> None:
    """Attach a host's link to the lab's bridge or to the unplugged one. The host keeps its carrier either way."""
    link = record.host_link(host)
    try:
        run(["ip", "link", "set", link, "master", record.bridge if plugged else record.unplugged_bridge, "up"])
    except HostwardError:
        if exists(link):  # a host that is off has no link
            raise


def remove(link: str) -> None:
    try:
        if exists(link):
            run(["ip", "link", "delete", link])
    except HostwardError:
        if exists(link):  # else it went with its namespace
            raise
