"""Boots a host that is a container, and boots it again when it reboots.

One supervisor runs for each container that is on, as `python -m hostward.lab.container_supervisor FOLDER HOST`, in a
mount namespace of its own. The host's overlay and network namespace are mounted only there, so they disappear with the
processes, however those end.
"""

import os
import subprocess
import sys
from pathlib import Path

from hostward.base.errors import HostwardError, describe
from hostward.base.files import locked_folder
from hostward.lab import disk, network
from hostward.lab.processes import run
from hostward.lab.record import Folder, Record
from hostward.lab.service import host_cgroup

_REBOOT = 133
"""systemd-nspawn's exit code when the container asked for a reboot."""
_ROOT = "/run/root"
_NAMESPACE = "host"


def supervise(folder: Folder, name: str) -> int:
    """Mount the host's disk and boot it until it powers off. Return systemd-nspawn's exit code."""
    os.umask(0o022)
    os.chdir(folder.host(name))  # paths stay relative from here on: mount options cannot hold every character
    # A private /run also takes the locks and folders that `ip netns` and systemd-nspawn would leave on the machine.
    run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run"])
    os.mkdir(_ROOT)
    layers = f"lowerdir={disk.lower_layers(Path())},upperdir=upper,workdir=work,index=off"
    if not os.path.exists("lower"):
        raise HostwardError("The Debian root of this host was deleted. Run `lab down`, then `lab up`.")
    try:
        run(["mount", "-t", "overlay", "-o", layers, "overlay", _ROOT])
    except HostwardError as error:
        raise HostwardError(f"{error} Put the lab on a local file system, such as ext4, XFS or Btrfs.") from None
    for bound in disk.BOUND:
        run(["mount", "--bind", "-o", "X-mount.mkdir", bound, f"/run/{bound}"])
    while (code := _boot(folder, name)) == _REBOOT:
        pass
    return code


def _boot(folder: Folder, name: str) -> int:
    record = _connect(folder, name)
    cgroup = host_cgroup(record, name) / "boot"
    cgroup.create()
    namespace = f"/run/netns/{_NAMESPACE}"
    command = [
        "nsenter", f"--net={namespace}",  # or the host's /sys would list the machine's interfaces
        "systemd-nspawn", "--boot", f"--directory={_ROOT}", f"--machine={name}", "--settings=no",
        "--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off", "--timezone=off",
        "--console=passive", f"--network-namespace-path={namespace}",
        "--capability=CAP_NET_ADMIN", "--drop-capability=CAP_SYS_TIME,CAP_SYS_MODULE,CAP_SYS_RAWIO",
        "--system-call-filter=add_key keyctl bpf",
        *(f"--bind=/run/{bound}:/var/lib/{bound}" for bound in disk.BOUND),
        *(f"systemd.setenv={variable}" for variable in disk.GO_TUNING),
    ]  # fmt: skip
    code = subprocess.run(cgroup.wrap(command)).returncode
    # Nothing that a real reboot loses is kept: no cgroup, interface, route or firewall rule.
    cgroup.destroy()
    network.remove(record.host_link(name))
    run(["ip", "netns", "delete", _NAMESPACE])
    return code


def _connect(folder: Folder, name: str) -> Record:
    """Create the host's network namespace, with an address and a route to the lab only."""
    with locked_folder(folder.path / "hosts"):  # or an unplug at this moment could be lost
        record = folder.load()
        host, link = record.host(name), record.host_link(name)
        inner = f"eth0 address {record.mac(host.number)} netns {_NAMESPACE}"
        run(["ip", "-batch", "-"], stdin=f"netns add {_NAMESPACE}\nlink add {link} type veth peer name {inner}\n")
        network.isolate_link(link)
        network.attach(record, name, plugged=host.plugged)
    inside = f"link set lo up\naddress add {record.host_address(name)}/24 dev eth0\nlink set eth0 up\n"
    run(["ip", "-netns", _NAMESPACE, "-batch", "-"], stdin=inside)
    return record


if __name__ == "__main__":
    try:
        sys.exit(supervise(Folder(Path(sys.argv[1])), sys.argv[2]))
    except (HostwardError, OSError) as error:
        sys.exit(describe(error))
