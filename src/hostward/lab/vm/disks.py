"""Creates a virtual machine's two disks, its key for `lab exec`, and the seed that its first boot unpacks."""

import io
import os
import shutil
import tarfile
from pathlib import Path

from hostward.lab import disk, site_services
from hostward.lab.processes import run
from hostward.lab.record import MAX_HOSTS, Folder, Record
from hostward.lab.service import tools_cgroup
from hostward.lab.vm import base_image

BASE = "base"
"""A link to the folder of the image that the root disk is an overlay of."""
ROOT, SWAP, SEED, KEY = "root.qcow2", "swap.raw", "seed.tar", "exec-key"

_SWAP_BYTES = 512 * 2**20
_NETWORK = """\
[Match]
PermanentMACAddress={mac}

[Network]
Address={address}/24
IPv6AcceptRA=no
"""
_POD_RULE = "[RoutingPolicyRule]\nTo=10.245.0.0/16\nTable=245\n"
_POD_ROUTE = "[Route]\nDestination={pods}\nGateway={host}\nTable=245\n"


def create(folder: Folder, name: str, *, bare: bool) -> None:
    """Make the files in a draft folder and then rename it, so that a host's folder is either whole or missing."""
    record = folder.load()
    inside = tools_cgroup(record)
    draft = folder.host(name).with_name(f".{name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    (draft / BASE).symlink_to(base_image.path())
    backing = ["-F", "raw", "-b", str(base_image.path() / base_image.DISK)]
    run(["qemu-img", "create", "-q", "-f", "qcow2", *backing, draft / ROOT], inside=inside)
    (draft / SWAP).touch(0o600)
    os.truncate(draft / SWAP, _SWAP_BYTES)
    run(["mkswap", "--label", "swap", draft / SWAP], inside=inside)
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab exec", "-f", draft / KEY], inside=inside)
    files = _own_files(record, name) | site_services.host_files(folder, base_image.path() / base_image.ROOT)
    if not bare:
        files |= _pod_network(record, name)
    _write_seed(draft, files)
    draft.rename(folder.host(name))


def _own_files(record: Record, name: str) -> dict[str, bytes]:
    """Return the virtual machine's files on top of the image, by path. It gets no default route."""
    host = record.host(name)
    network = _NETWORK.format(mac=record.mac(host.number), address=record.host_address(name))
    files = {
        "etc/hostname": f"{name}\n".encode(),
        "etc/hosts": f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {name}\n".encode(),
        "etc/systemd/network/10-lab.network": network.encode(),
        "etc/systemd/system/firewalld.service.d/lab.conf": base_image.guest_file("slow-firewalld.conf"),
        "usr/lib/lab/first-boot.sh": base_image.guest_file("first-boot.sh"),
        "usr/lib/lab/sshd_config": base_image.guest_file("sshd_config"),
    }
    if host.vm and host.vm.firewalld:
        files["usr/lib/lab/wants-firewalld"] = b""
    return files


def _pod_network(record: Record, name: str) -> dict[str, bytes]:
    """Return the files of the lab's pod network, which a node of the cluster `lab` needs."""
    own_number = record.host(name).number
    sections = [_POD_RULE]
    for number in range(1, MAX_HOSTS + 1):
        if number != own_number:
            sections.append(_POD_ROUTE.format(pods=disk.pod_range(number), host=record.address_of(number)))
    return {
        disk.CNI_FILE: disk.cni_config(own_number).encode(),
        "etc/systemd/network/10-lab.network.d/pods.conf": "".join(sections).encode(),
    }


def _write_seed(draft: Path, files: dict[str, bytes]) -> None:
    with tarfile.open(draft / SEED, "w") as seed:
        for name in (KEY, f"{KEY}.pub"):
            seed.add(draft / name, f"usr/lib/lab/{name}")
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            seed.addfile(member, io.BytesIO(content))
