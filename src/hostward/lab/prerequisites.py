"""What a lab needs of the machine, and getting it."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from hostward.base.errors import HostwardError
from hostward.lab import cgroups, rootfs

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_TO_RUN = {"systemd-nspawn": "systemd-container", "ip": "iproute2", "unshare": "util-linux", "nsenter": "util-linux"}
_TO_RUN |= {"dot": "graphviz"}  # for the picture of a topology
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def missing_packages() -> list[str]:
    """Debian's names for what is not installed."""
    programs = _TO_RUN if rootfs.is_built() else {**_TO_RUN, "mmdebstrap": "mmdebstrap"}
    missing = {package for program, package in programs.items() if not shutil.which(program, path=SYSTEM_PATH)}
    if not rootfs.is_built() and not _KEYRING.exists():
        missing.add("debian-archive-keyring")
    return sorted(missing)


def obstacle() -> str | None:
    """Why root cannot run hosts here, as in most containers; or None. Run it as root."""
    if os.uname().sysname != "Linux":
        return "lab hosts need Linux"
    if not shutil.which("unshare"):
        return None  # not known until the packages are installed
    spaces = ["--mount", "--net", "--pid", "--ipc", "--uts", "--fork"]
    tried = subprocess.run(["unshare", *spaces, "true"], capture_output=True, text=True)
    if tried.returncode:
        return f"this machine allows no new namespaces ({tried.stderr.strip()})"
    try:
        parent = Path(cgroups.plan("probe")[0]).parent
    except HostwardError:
        return f"no usable cgroups are mounted on {cgroups.ROOT}"
    return None if os.access(parent, os.W_OK) else f"the cgroups in {parent} are read-only"


def install(packages: list[str], say: Callable[[str], None]) -> None:
    """Needs root."""
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        raise HostwardError(f"This machine has no apt-get. Install what Debian calls {names}, then try again.")
    say(f"Installing {names}")
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--option=DPkg::Lock::Timeout=300"]
    # One broken source fails the whole update, though the others were read. The install shows whether it mattered.
    updated = _run([*apt, "update"])
    installed = _run([*apt, "install", "--yes", "--no-install-recommends", *packages])
    if installed.returncode:
        said = installed.stderr.strip().splitlines()[-2:] + updated.stderr.strip().splitlines()[-1:]
        raise HostwardError(f"apt-get could not install {names}: {' '.join(said)}")


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
