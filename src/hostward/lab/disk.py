"""A host's own disk: what it has on top of the shared Debian root."""

import fnmatch
import json
import os
import shutil
import stat
import uuid
from importlib import resources
from pathlib import Path

from hostward.base.errors import HostwardError, InputError
from hostward.lab import images
from hostward.lab.processes import run

GO_TUNING = ("GOGC=300", "GOMAXPROCS=1")
"""For kubelets and containerd. All hosts share the machine's cores, so memory is the cheaper."""
BOUND = ("containerd", "kubelet")
"""Folders of /var/lib that are plain folders bound in, since an overlay cannot be stacked on an overlay."""

_GUEST_FILES = {
    "usr/lib/lab/prepare.sh": "prepare.sh",
    "usr/lib/lab/load-images.sh": "load-images.sh",
    "usr/lib/systemd/system/lab-prepare.service": "lab-prepare.service",
    "usr/lib/systemd/system/containerd.service.d/lab.conf": "containerd-images.conf",
}
_RUNTIME = (
    *("usr/bin/containerd*", "usr/bin/ctr", "usr/sbin/runc", "usr/bin/runc", "usr/lib/cni", "etc/containerd"),
    *("usr/lib/systemd/system/containerd.service", "etc/systemd/system/multi-user.target.wants/containerd.service"),
)
_CONTAINERD = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""


def create(folder: Path, lower: Path, hostname: str, number: int, *, bare: bool = False) -> None:
    draft = _new_draft(folder, lower)
    upper = draft / "upper"
    for target, source in _GUEST_FILES.items():
        _put(upper, target, (resources.files("hostward.lab") / "guest" / source).read_bytes())
    wanted = upper / "usr/lib/systemd/system/sysinit.target.wants"
    wanted.mkdir()
    (wanted / "lab-prepare.service").symlink_to("../lab-prepare.service")
    _put(upper, "usr/lib/lab/images.tar", images.archive(lower / "bin/busybox"))
    if bare:
        _hide_runtime(upper, lower)
    else:
        _put(upper, "etc/containerd/config.toml", _CONTAINERD)
    _put(upper, "etc/machine-id", f"{uuid.uuid4().hex}\n")
    # kubeadm's preflight fails if it can find the kernel's configuration neither here nor in /proc.
    kernel_config = Path(f"/boot/config-{os.uname().release}")
    if kernel_config.exists():
        _put(upper, f"boot/{kernel_config.name}", kernel_config.read_bytes())
    _name(upper, hostname)
    _pod_network(upper, number)
    for made, _, _ in os.walk(upper):
        os.chmod(made, 0o755)  # whatever the umask
    draft.rename(folder)


def clone(source: Path, folder: Path, hostname: str | None, number: int) -> None:
    """Copy a disk as an imaging tool would: with its machine id, keys and, unless one is given, host name.

    containerd's store is left out. It is filled again at boot, and a copy of it in use would be torn.
    """
    draft = _new_draft(folder, (source / "lower").readlink())
    for attempts_left in (2, 1, 0):
        try:
            run(["cp", "--archive", "--reflink=auto", source / "upper", source / "kubelet", draft], timeout=600)
            break
        except HostwardError:
            if not attempts_left:  # else a file of the running host went away under cp
                raise
    if hostname is not None:
        _name(draft / "upper", hostname)
    _pod_network(draft / "upper", number)
    draft.rename(folder)


def check_hostname(hostname: str) -> None:
    """Only what the kernel and /etc/hostname cannot hold is refused: odd names are worth testing.

    At boot, systemd drops characters such as `_`, as it does on a real host.
    """
    if not 0 < len(hostname.encode()) <= 64 or not hostname.isprintable() or " " in hostname:
        raise InputError(f"{hostname[:80]!r} cannot be a host name. Use 1 to 64 characters and no spaces.")


def _new_draft(folder: Path, lower: Path) -> Path:
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    for name in ("upper", "work", *BOUND):
        (draft / name).mkdir(parents=True)
    (draft / "lower").symlink_to(lower)
    return draft


def _hide_runtime(upper: Path, lower: Path) -> None:
    """To an overlay, a device with the number 0 is a file that has been deleted."""
    _put(upper, "usr/lib/lab/bare", "")
    for pattern in _RUNTIME:
        parent, _, name = pattern.rpartition("/")
        (upper / parent).mkdir(parents=True, exist_ok=True)
        for found in fnmatch.filter(os.listdir(lower / parent), name):
            os.mknod(upper / parent / found, stat.S_IFCHR, 0)


def _name(upper: Path, hostname: str) -> None:
    _put(upper, "etc/hostname", f"{hostname}\n")
    _put(upper, "etc/hosts", f"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 {hostname}\n")


def _pod_network(upper: Path, number: int) -> None:
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": f"10.244.{number}.0/24"}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
    _put(
        upper, "etc/cni/net.d/10-lab.conflist", json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]})
    )


def _put(upper: Path, name: str, content: str | bytes) -> None:
    file = upper / name
    # In a clone, a link that the host made would lead to the machine's own files.
    if file.parent.resolve() != upper.resolve() / Path(name).parent:
        raise HostwardError(f"Cannot write /{name} on the host's disk, because a folder above it is a link.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    file.chmod(0o644)
