"""Reads the host's hardware, operating system and network facts from /proc and /sys, without running other programs."""

import functools
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

from hostward import __version__
from hostward.agent import nics, used_networks
from hostward.base.files import read_or_empty
from hostward.wire import builds, protocol
from hostward.wire import link_pb2 as pb

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_VIRTUAL_DISKS = ("dm-", "loop", "nbd", "ram", "rbd", "sr", "zram")


def boot_id() -> str:
    return read_or_empty("/proc/sys/kernel/random/boot_id")


@functools.cache
def version() -> str:
    """Return the agent's version, with its build after a `+`."""
    return f"{__version__}+{read_or_empty(Path(sys.prefix) / builds.FILE) or builds.UNBUNDLED}"


def gather() -> pb.Facts:
    system = os.uname()
    dmi = Path("/sys/class/dmi/id")
    interfaces = list(nics.gather())
    return pb.Facts(
        agent_version=version(),
        features=() if version().endswith(builds.UNBUNDLED) else protocol.FEATURES,  # the proxy is a copy of a bundle
        hostname=system.nodename,
        architecture=_ARCHITECTURES.get(system.machine, system.machine),
        os=_os_name(),
        kernel=system.release,
        boot_id=boot_id(),
        machine_id=read_or_empty("/etc/machine-id"),
        cpus=os.cpu_count() or 0,
        cpu_model=_field("/proc/cpuinfo", "model name"),
        memory_bytes=int(_field("/proc/meminfo", "MemTotal").removesuffix(" kB") or 0) * 1024,
        free_mib=_free_mib(),
        disks=_disks(),
        nics=interfaces,
        used_networks=used_networks.gather(interfaces),
        link_address=used_networks.link_address(),
        cgroup_version=2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1,
        smbios=pb.Smbios(
            uuid=read_or_empty(dmi / "product_uuid").lower(),
            serial=read_or_empty(dmi / "product_serial"),
            vendor=read_or_empty(dmi / "sys_vendor"),
            product=read_or_empty(dmi / "product_name"),
        ),
    )


def _field(path: str, name: str) -> str:
    rows = (line.partition(":") for line in read_or_empty(path).splitlines())
    return next((value.strip() for key, _, value in rows if key.strip() == name), "")


def _os_name() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        return "Linux"


def _free_mib() -> int | None:
    """Return the free space in steps of 128 MiB, up to 1 GiB.

    It is coarse because each change costs the hub a write.
    """
    try:
        free = min(found.f_bavail * found.f_frsize for found in map(os.statvfs, ("/usr/local/bin", "/var/lib")))
    except OSError:
        return None
    return min(free >> 27 << 7, 1024)


def _disks() -> Iterator[pb.Disk]:
    for disk in sorted(Path("/sys/block").glob("*")):
        sectors = int(read_or_empty(disk / "size") or 0)
        if sectors and not disk.name.startswith(_VIRTUAL_DISKS):
            rotational = read_or_empty(disk / "queue/rotational") == "1"
            yield pb.Disk(
                name=disk.name,
                size_bytes=sectors * 512,
                rotational=rotational,
                model=read_or_empty(disk / "device/model"),
            )
