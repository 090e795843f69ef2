"""The host's network interfaces and their addresses, from the kernel."""

import ipaddress
import socket
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hostward.base.files import read_or_empty
from hostward.wire import link_pb2 as pb

# These come and go with pods. Reporting them would cost the hub a write each time.
_PASSING_NICS = (
    *("br-", "cali", "cilium", "cni", "docker", "flannel", "ifb", "kube-", "lxc"),
    *("nodelocaldns", "tap", "tunl", "veth", "virbr", "vxlan"),
)


def described() -> Iterator[pb.Nic]:
    routed = _with_default_route()
    for name, found in _by_name().items():
        if name in routed or not name.startswith(_PASSING_NICS):
            mac = read_or_empty(f"/sys/class/net/{name}/address")
            under = sorted(link.name.removeprefix("lower_") for link in Path("/sys/class/net", name).glob("lower_*"))
            lower = [other for other in under if not other.startswith(_PASSING_NICS)]
            nic = pb.Nic(name=name, mac=mac, addresses=found, default_route=name in routed, lower=lower)
            nic.dynamic.extend(address for address, permanent in found.items() if not permanent)
            yield nic


def _with_default_route() -> set[str]:
    v4 = [line.split() for line in read_or_empty("/proc/net/route").splitlines()[1:]]
    v6 = [line.split() for line in read_or_empty("/proc/net/ipv6_route").splitlines()]
    return {row[0] for row in v4 if row[7] == "00000000"} | {row[9] for row in v6 if row[1] == "00"}


def addresses_by_name() -> dict[str, list[str]]:
    return {name: list(found) for name, found in _by_name().items()}


def _by_name() -> dict[str, dict[str, bool]]:
    addresses = _addresses()
    return {name: addresses[index] for index, name in socket.if_nameindex() if name != "lo"}


def _addresses() -> defaultdict[int, dict[str, bool]]:
    """Each interface's lasting global addresses, and whether each is permanent, from the kernel's RTM_GETADDR dump."""
    get_address, new_address, dump_request, temporary, permanent, peer, local = 22, 20, 0x301, 0x01, 0x80, 1, 2
    found: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as link:
        link.send(struct.pack("=IHHII8x", 24, get_address, dump_request, 1, 0))
        while True:
            for kind, body in _records(link.recv(65536), "=IH10x"):
                if kind != new_address:
                    return found
                family, prefix, flags, scope, index = struct.unpack_from("=BBBBI", body)
                attributes = dict(_records(body[8:], "=HH"))
                if scope == 0 and not (family == socket.AF_INET6 and flags & temporary):
                    address = ipaddress.ip_address(attributes.get(local) or attributes[peer])
                    found[index][f"{address}/{prefix}"] = bool(flags & permanent)


def _records(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Split netlink's (length, type, body) records, which are padded to four bytes."""
    offset = 0
    while offset < len(data):
        length, kind = struct.unpack_from(header, data, offset)
        yield kind, data[offset + struct.calcsize(header) : offset + length]
        offset += (length + 3) & ~3
