"""Builds the Debian root that all container hosts of all labs share as their read-only lower layer."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from hostward.base.files import locked, write_atomic
from hostward.install.downloads import debian_packages
from hostward.lab.processes import run

CACHE = Path("/var/cache/hostward-lab")
"""The cache that all labs share. It is not the user's, because the user could not remove root's files from that."""
_MIRROR, _KEYRING = CACHE / "debian-mirror", CACHE / "debian-keyring.gpg"

SUITE = "bookworm"
PACKAGES = (
    "systemd", "systemd-sysv", "dbus", "libpam-systemd", "openssh-server", "sudo",
    "containerd", "runc", "containernetworking-plugins", "busybox-static",
    "iproute2", "iptables", "nftables", "iputils-ping", "udhcpc", "dnsmasq-base", "keepalived",
    "curl", "ca-certificates", "procps", "less", "faketime",
    "cloud-init", "fdisk", "e2fsprogs", "systemd-timesyncd",
)  # fmt: skip
_FORMAT = "2"
CLOUD_INIT = ("/usr/lib/lab/python3", "/usr/lib/lab/cloud-init")
"""The command that runs the real cloud-init on a host, to compare with. Nothing runs it at boot."""
# It knows no data source that it would have to dial.
_FILES = {
    "etc/cloud/cloud-init.disabled": "",
    "etc/cloud/cloud.cfg.d/90-lab.cfg": "datasource_list: [NoCloud]\nnetwork: {config: disabled}\n",
}
_MASKED = (
    # These would touch the kernel or the clock, which are the machine's.
    "systemd-sysctl.service", "systemd-modules-load.service", "systemd-binfmt.service", "systemd-timesyncd.service",
    "systemd-pstore.service", "systemd-random-seed.service", "proc-sys-fs-binfmt_misc.automount",
    "proc-sys-fs-binfmt_misc.mount", "sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
    "sys-fs-fuse-connections.mount", "dev-hugepages.mount", "modprobe@.service", "e2scrub_reap.service",
    # These have nothing to do.
    "getty.target", "console-getty.service", "apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer",
    "e2scrub_all.timer", "fstrim.timer", "cloud-init-local.service", "cloud-init.service", "cloud-config.service",
    "cloud-final.service", "cloud-init-hotplugd.socket",
)  # fmt: skip


def path() -> Path:
    return _folder() / "root"


def _folder() -> Path:
    recipe = "\n".join([_FORMAT, SUITE, os.uname().machine, *PACKAGES, *_MASKED, repr(_FILES)])
    return CACHE / f"{SUITE}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"


def is_built() -> bool:
    return _folder().exists()


def debian_mirror() -> debian_packages.Mirror | None:
    """Return the mirror that the root was built from. It serves a machine that is not Debian, such as Ubuntu."""
    if not _MIRROR.exists():
        return None
    return debian_packages.Mirror(_MIRROR.read_text(), _KEYRING)


def _save_mirror(root: Path) -> None:
    """Copy the address and the keys to where the user, who cannot enter the root, can read them."""
    address = re.search(r"^deb (?:\[.*?\] )?(\S+)", (root / "etc/apt/sources.list").read_text(), re.MULTILINE)
    if address:
        write_atomic(_KEYRING, (root / debian_packages.KEYRING.relative_to("/")).read_bytes(), 0o644)
        write_atomic(_MIRROR, address[1], 0o644)


def build(say: Callable[[str], None]) -> None:
    """Build the root unless it exists. This needs root."""
    CACHE.mkdir(mode=0o755, parents=True, exist_ok=True)
    with locked(CACHE / "build.lock"):
        if is_built():
            return
        say(f"Building the hosts' Debian root in {CACHE} (once; about a minute and 400 MB)")
        draft = CACHE / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)  # keeps other users from setuid programs that get no updates
        root = draft / "root"
        skipped = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")]
        # In namespaces of its own, a build that is killed leaves no mount and no process.
        contained = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        options = ["--variant=apt", "--mode=root", f"--include={','.join(PACKAGES)}", *skipped]
        run([*contained, "mmdebstrap", *options, SUITE, root], timeout=3600, what="mmdebstrap")
        _save_mirror(root)
        _remove_identity(root)
        for unit in _MASKED:
            (root / "etc/systemd/system" / unit).unlink(missing_ok=True)
            (root / "etc/systemd/system" / unit).symlink_to("/dev/null")
        _set_cloud_init_aside(root)
        run(["sync", "--file-system", root], timeout=600)
        draft.rename(_folder())


def _set_cloud_init_aside(root: Path) -> None:
    """Disable cloud-init and move its Python off the PATH, so that hosts show that the agent needs no Python."""
    for name, content in _FILES.items():
        (root / name).write_text(content)
    (root / "usr/lib/lab").mkdir()
    (root / "usr/lib/lab").chmod(0o755)
    for program in CLOUD_INIT:
        found = root / "usr/bin" / Path(program).name
        found.resolve().rename(root / program.lstrip("/"))
        found.unlink(missing_ok=True)


def _remove_identity(root: Path) -> None:
    """Take out what must differ from host to host, and what was copied from this machine."""
    for name in ("etc/machine-id", "etc/hostname", "etc/resolv.conf"):
        (root / name).unlink(missing_ok=True)
        (root / name).touch(0o644)
    for file in [*root.glob("etc/ssh/ssh_host_*"), root / "var/lib/dbus/machine-id"]:
        file.unlink(missing_ok=True)
