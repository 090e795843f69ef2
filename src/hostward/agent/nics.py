"""Reads the host's network interfaces and their addresses from the kernel."""

import ipaddress
import re
import socket
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hostward.agent import netlink
from hostward.base.files import read_or_empty
from hostward.wire import link_pb2 as pb

POD_INTERFACES = ("cali", "cilium", "cni", "flannel", "kube-", "lxc", "nodelocaldns", "tunl", "veth", "vxlan", "weave")
"""How the names of a pod network's interfaces begin."""
# These come and go with pods and other guests. Reporting them would cost the hub a write each time.
_TRANSIENT_NICS = (*POD_INTERFACES, "br-", "docker", "ifb", "tap", "virbr")
_OWNERS_BRIDGE_OR_TAP = re.compile(r"tap|br-(?![0-9a-f]{12}$)")
"""With an address, such an interface may be the hosts' private network. Docker names its bridges by their ids."""


def gather() -> Iterator[pb.Nic]:
    """Yield the interfaces to report to the hub."""
    routed = _with_default_route()
    for name, found in _by_name().items():
        if name in routed or not name.startswith(_TRANSIENT_NICS) or (found and _OWNERS_BRIDGE_OR_TAP.match(name)):
            mac = read_or_empty(f"/sys/class/net/{name}/address")
            under = sorted(link.name.removeprefix("lower_") for link in Path("/sys/class/net", name).glob("lower_*"))
            lower = [other for other in under if not other.startswith(_TRANSIENT_NICS)]
            nic = pb.Nic(name=name, mac=mac, addresses=found, default_route=name in routed, lower=lower)
            nic.dynamic.extend(address for address, permanent in found.items() if not permanent)
            yield nic


def _with_default_route() -> set[str]:
    v4 = [line.split() for line in read_or_empty("/proc/net/route").splitlines()[1:]]
    v6 = [line.split() for line in read_or_empty("/proc/net/ipv6_route").splitlines()]
    return {row[0] for row in v4 if row[7] == "00000000"} | {row[9] for row in v6 if row[1] == "00"}


def addresses_by_name() -> dict[str, list[str]]:
    return {name: list(found) for name, found in _by_name().items()}


def all_addresses() -> set[str]:
    """Return the addresses of all interfaces."""
    return {address for found in _addresses().values() for address in found}


def _by_name() -> dict[str, dict[str, bool]]:
    addresses = _addresses()
    return {name: addresses[index] for index, name in socket.if_nameindex() if name != "lo"}


def _addresses() -> defaultdict[int, dict[str, bool]]:
    """Return each interface's global addresses by index, with whether each is permanent.

    Temporary IPv6 addresses are left out.
    """
    temporary, permanent, peer, local = 0x01, 0x80, 1, 2
    found: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    for body in netlink.dump(netlink.GET_ADDRESS):
        family, prefix, flags, scope, index = struct.unpack_from("=BBBBI", body)
        attributes = netlink.attributes(body[8:])
        if scope == 0 and not (family == socket.AF_INET6 and flags & temporary):
            address = ipaddress.ip_address(attributes.get(local) or attributes[peer])
            found[index][f"{address}/{prefix}"] = bool(flags & permanent)
    return found
