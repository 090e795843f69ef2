"""What this host is, read from /proc and /sys with no other program."""

import functools
import ipaddress
import os
import platform
import socket
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hostward import __version__
from hostward.wire import builds
from hostward.wire import link_pb2 as pb

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# These come and go with pods. Reporting them would cost the hub a write each time.
_PASSING_NICS = (
    *("br-", "cali", "cilium", "cni", "docker", "flannel", "ifb", "kube-", "lxc"),
    *("nodelocaldns", "tap", "tunl", "veth", "virbr", "vxlan"),
)
_PASSING_DISKS = ("dm-", "loop", "nbd", "ram", "rbd", "sr", "zram")


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id")


@functools.cache
def version() -> str:
    return f"{__version__}+{_read(Path(sys.prefix) / builds.FILE) or builds.UNBUNDLED}"


def gather() -> pb.Facts:
    system = os.uname()
    dmi = Path("/sys/class/dmi/id")
    return pb.Facts(
        agent_version=version(),
        hostname=system.nodename,
        architecture=_ARCHITECTURES.get(system.machine, system.machine),
        os=_os_name(),
        kernel=system.release,
        boot_id=boot_id(),
        machine_id=_read("/etc/machine-id"),
        cpus=os.cpu_count() or 0,
        cpu_model=_field("/proc/cpuinfo", "model name"),
        memory_bytes=int(_field("/proc/meminfo", "MemTotal").removesuffix(" kB") or 0) * 1024,
        free_mib=_free_mib(),
        disks=_disks(),
        nics=_nics(),
        smbios=pb.Smbios(
            uuid=_read(dmi / "product_uuid").lower(),
            serial=_read(dmi / "product_serial"),
            vendor=_read(dmi / "sys_vendor"),
            product=_read(dmi / "product_name"),
        ),
    )


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def _field(path: str, name: str) -> str:
    rows = (line.partition(":") for line in _read(path).splitlines())
    return next((value.strip() for key, _, value in rows if key.strip() == name), "")


def _os_name() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "Linux"


def _free_mib() -> int | None:
    """Each change costs the hub a write, so a host with plenty always says the same."""
    try:
        free = min(found.f_bavail * found.f_frsize for found in map(os.statvfs, ("/usr/local/bin", "/var/lib")))
    except OSError:
        return None
    return min(free >> 27 << 7, 1024)


def _disks() -> Iterator[pb.Disk]:
    for disk in sorted(Path("/sys/block").glob("*")):
        sectors = int(_read(disk / "size") or 0)
        if sectors and not disk.name.startswith(_PASSING_DISKS):
            rotational = _read(disk / "queue/rotational") == "1"
            yield pb.Disk(
                name=disk.name, size_bytes=sectors * 512, rotational=rotational, model=_read(disk / "device/model")
            )


def _nics() -> Iterator[pb.Nic]:
    routed = _with_default_route()
    for name, found in _by_name().items():
        if name in routed or not name.startswith(_PASSING_NICS):
            mac = _read(f"/sys/class/net/{name}/address")
            under = sorted(link.name.removeprefix("lower_") for link in Path("/sys/class/net", name).glob("lower_*"))
            lower = [other for other in under if not other.startswith(_PASSING_NICS)]
            nic = pb.Nic(name=name, mac=mac, addresses=found, default_route=name in routed, lower=lower)
            nic.dynamic.extend(address for address, permanent in found.items() if not permanent)
            yield nic


def _with_default_route() -> set[str]:
    v4 = [line.split() for line in _read("/proc/net/route").splitlines()[1:]]
    v6 = [line.split() for line in _read("/proc/net/ipv6_route").splitlines()]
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
