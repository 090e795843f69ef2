"""Creates a container host's disk: the files that it has on top of the shared Debian root."""

import fnmatch
import json
import os
import shutil
import stat
import uuid
from importlib import resources
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab import images, registry, rootfs, site_services
from hostward.lab.record import Folder

GO_TUNING = ("GOGC=300", "GOMAXPROCS=1")
"""Variables for kubelets and containerd that trade memory for CPU, since all hosts share this machine's cores."""
CNI_FILE = "etc/cni/net.d/10-lab.conflist"
BOUND = ("containerd", "kubelet")
"""Folders of /var/lib that are plain folders bound in, since an overlay cannot be stacked on an overlay."""

_GUEST_FILES = {
    "usr/lib/lab/prepare.sh": "prepare.sh",
    "usr/lib/systemd/system/lab-prepare.service": "lab-prepare.service",
}
_RUNTIME = (
    *("usr/bin/containerd*", "usr/bin/ctr", "usr/sbin/runc", "usr/bin/runc", "usr/lib/cni"),
    "etc/containerd/config.toml",
    *("usr/lib/systemd/system/containerd.service", "etc/systemd/system/multi-user.target.wants/containerd.service"),
)
# Debian's own configuration, with the site's registry and what a container cannot do. Like Debian's, it leaves the
# cgroup driver at cgroupfs.
_CONTAINERD = """\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"

[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"
"""
_LAYERS = ("runtime", "lower")
"""The links in a host's folder to the read-only layers of its disk, topmost first."""


def use_runtime(lab: Folder, layer: Path) -> None:
    """Have the lab's new hosts take their container runtime from the folder `layer`."""
    link = lab.path / "state/runtime"
    link.unlink(missing_ok=True)
    link.symlink_to(layer)


def lower_layers(folder: Path) -> str:
    """Return the `lowerdir` of a host's overlay, relative to the host's folder."""
    return ":".join(name for name in _LAYERS if (folder / name).is_symlink())


def create(lab: Folder, name: str, hostname: str, *, bare: bool = False) -> None:
    """Make the disk of a host that is in the lab's record. The host has containerd 2, unless it is `bare`."""
    record, folder, lower = lab.load(), lab.host(name), rootfs.path()
    layers = {"lower": lower, "runtime": (lab.path / "state/runtime").readlink()}
    draft = new_draft(folder, layers)
    upper = draft / "upper"
    for target, source in _GUEST_FILES.items():
        _write_file(upper, target, _guest_file(source))
    for target, content in site_services.host_files(lab, lower).items():
        _write_file(upper, target, content)
    (upper / "usr/lib/modules").mkdir()  # any real host has it, and kube-proxy's pod mounts it
    wanted = upper / "usr/lib/systemd/system/sysinit.target.wants"
    wanted.mkdir()
    (wanted / "lab-prepare.service").symlink_to("../lab-prepare.service")
    if bare:
        _hide_runtime(upper, lower)
    else:
        pause = f"{registry.address(record)}/{images.PAUSE}"
        _write_file(upper, "etc/containerd/config.toml", _CONTAINERD.format(pause=pause))
        drop_in = _guest_file("containerd-in-container.conf")
        _write_file(upper, "usr/lib/systemd/system/containerd.service.d/lab.conf", drop_in)
    _write_file(upper, "etc/machine-id", f"{uuid.uuid4().hex}\n")
    # kubeadm's preflight fails if it can find the kernel's configuration neither here nor in /proc.
    kernel_config = Path(f"/boot/config-{os.uname().release}")
    if kernel_config.exists():
        _write_file(upper, f"boot/{kernel_config.name}", kernel_config.read_bytes())
    write_hostname(upper, hostname)
    write_pod_network(upper, record.host(name).number)
    for made, _, _ in os.walk(upper):
        os.chmod(made, 0o755)  # whatever the umask
    draft.rename(folder)


def _guest_file(name: str) -> bytes:
    return (resources.files("hostward.lab") / "guest" / name).read_bytes()


def new_draft(folder: Path, layers: dict[str, Path]) -> Path:
    """Create the empty folders of a disk beside `folder`. The caller renames the result once it is complete."""
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    for name in ("upper", "work", *BOUND):
        (draft / name).mkdir(parents=True)
    for name, layer in layers.items():
        (draft / name).symlink_to(layer)
    return draft


def _hide_runtime(upper: Path, lower: Path) -> None:
    """Hide Debian's container runtime with overlay whiteouts, which are character devices with the number 0."""
    _write_file(upper, "usr/lib/lab/bare", "")
    for pattern in _RUNTIME:
        parent, _, name = pattern.rpartition("/")
        (upper / parent).mkdir(parents=True, exist_ok=True)
        for found in fnmatch.filter(os.listdir(lower / parent), name):
            os.mknod(upper / parent / found, stat.S_IFCHR, 0)


def write_hostname(upper: Path, hostname: str) -> None:
    _write_file(upper, "etc/hostname", f"{hostname}\n")
    _write_file(upper, "etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n")


def write_pod_network(upper: Path, number: int) -> None:
    """Write a CNI configuration, for clusters that bring none. prepare.sh routes between the hosts."""
    _write_file(upper, CNI_FILE, cni_config(number))


def pod_range(number: int) -> str:
    """Return the range of the lab's pod network that belongs to the host with this number."""
    return f"10.245.{number}.0/24"


def cni_config(number: int) -> str:
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": pod_range(number)}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
    return json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]})


def _write_file(upper: Path, name: str, content: str | bytes) -> None:
    file = upper / name
    # In a clone, a link that the host made would lead to the machine's own files.
    if file.parent.resolve() != upper.resolve() / Path(name).parent:
        raise HostwardError(f"Cannot write /{name} on the host's disk, because a folder above it is a link.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    file.chmod(0o644)
