"""Builds the Debian 13 disk image, kernel and initramfs that all virtual machines of all labs start from.

They are built once, when the first virtual machine is asked for, and are never written again.
"""

import hashlib
import shutil
from collections.abc import Callable
from importlib import resources
from pathlib import Path

from hostward.base.files import locked
from hostward.lab.processes import run
from hostward.lab.rootfs import CACHE

SUITE = "trixie"
PACKAGES = (
    "linux-image-cloud-amd64", "initramfs-tools", "zstd", "kmod", "udev",
    "systemd", "systemd-sysv", "dbus", "libpam-systemd", "openssh-server", "sudo",
    "iproute2", "iptables", "nftables", "iputils-ping", "firewalld", "ufw",
    "selinux-policy-default", "policycoreutils", "selinux-utils",
    "curl", "ca-certificates", "procps", "less", "fdisk", "e2fsprogs",
)  # fmt: skip
DISK, KERNEL, INITRAMFS = "disk.raw", "vmlinuz", "initrd.img"
ROOT = "root"
"""What is kept of the tree that the image was made from: the bundle of certificate authorities."""
SIZE = "450 MB"
"""Roughly what the image takes on the machine. The disk image is sparse."""

_FORMAT = "1"
_CA_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
_DISK_SIZE = "20G"
_FILES = {
    "etc/fstab": "fstab",
    "etc/systemd/system.conf.d/lab.conf": "slow-machine.conf",
    "usr/lib/lab/exec.sh": "exec.sh",
    "usr/lib/lab/finish-image.sh": "finish-image.sh",
    "usr/lib/lab/lab.cil": "lab.cil",
    "usr/lib/systemd/system/lab-exec.service": "lab-exec.service",
    "usr/lib/systemd/system/lab-first-boot.service": "lab-first-boot.service",
}
# An initramfs with only the drivers of the disk is made, and unpacked at each boot, several times as fast.
_SMALL_INITRAMFS = """\
mkdir -p "$1/etc/initramfs-tools/conf.d" "$1/usr/share/initramfs-tools/modules.d"
printf 'MODULES=list\\nRESUME=none\\n' >"$1/etc/initramfs-tools/conf.d/lab"
printf 'virtio_pci\\nvirtio_blk\\n' >"$1/usr/share/initramfs-tools/modules.d/lab"
"""
# In namespaces of its own, a build that is killed leaves no mount and no process.
_CONTAINED = ("unshare", "--mount", "--pid", "--fork", "--kill-child")


def guest_file(name: str) -> bytes:
    """Read one of the files that this package puts on a virtual machine."""
    return (resources.files("hostward.lab.vm") / "files" / name).read_bytes()


def path() -> Path:
    """Return the image's folder. Its name changes with the recipe, so an older image stays for the labs on it."""
    recipe = [_FORMAT, SUITE, _DISK_SIZE, _SMALL_INITRAMFS, *PACKAGES]
    recipe += [f"{target}\n{guest_file(source).decode()}" for target, source in _FILES.items()]
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()
    return CACHE / f"vm-{SUITE}-{digest[:12]}"


def is_built() -> bool:
    return path().exists()


def build(say: Callable[[str], None]) -> None:
    """Build the image unless it exists. This needs root."""
    CACHE.mkdir(mode=0o755, parents=True, exist_ok=True)
    with locked(CACHE / "vm-build.lock"):
        if is_built():
            return
        say(f"Building the virtual machines' Debian image in {CACHE} (once; a few minutes and {SIZE})")
        draft = CACHE / "vm-draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        root = draft / ROOT
        _install_debian(root)
        _configure(root)
        _pack(root, draft)
        _keep_only(root, _CA_BUNDLE)
        run(["sync", "--file-system", draft], timeout=600)
        draft.rename(path())


def _install_debian(root: Path) -> None:
    options = ["--variant=apt", "--mode=root", "--architectures=amd64", f"--include={','.join(PACKAGES)}"]
    options += [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")]
    options += [f"--essential-hook={_SMALL_INITRAMFS}"]
    run([*_CONTAINED, "--mount-proc", "mmdebstrap", *options, SUITE, root], timeout=3600, what="mmdebstrap")


def _configure(root: Path) -> None:
    for target, source in _FILES.items():
        file = root / target
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(guest_file(source))
    finish = ["chroot", str(root), "/bin/sh", "/usr/lib/lab/finish-image.sh"]
    run([*_CONTAINED, f"--mount-proc={root}/proc", *finish], timeout=1800, what="finish-image.sh")


def _pack(root: Path, folder: Path) -> None:
    """Turn the tree into a file system. QEMU loads the kernel itself, so the disk needs no boot loader."""
    for name in (KERNEL, INITRAMFS):
        shutil.copyfile(next(root.glob(f"boot/{name}-*")), folder / name)
    run(["mke2fs", "-q", "-t", "ext4", "-L", "root", "-d", root, folder / DISK, _DISK_SIZE], timeout=1800)


def _keep_only(root: Path, name: str) -> None:
    content = (root / name).read_bytes()
    shutil.rmtree(root)
    (root / name).parent.mkdir(parents=True)
    (root / name).write_bytes(content)
