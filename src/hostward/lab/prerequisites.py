"""Checks that this machine can run a lab, and installs the packages that it lacks."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from hostward.base.errors import HostwardError, InputError
from hostward.lab import cgroups, rootfs
from hostward.lab.vm import base_image, qemu

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_TO_RUN = {"systemd-nspawn": "systemd-container", "ip": "iproute2", "unshare": "util-linux", "nsenter": "util-linux"}
_TO_RUN |= {"dot": "graphviz"}  # for the picture of a topology
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_TO_RUN_VMS = {qemu.PROGRAM: "qemu-system-x86", "qemu-img": "qemu-utils", "ssh": "openssh-client", "socat": "socat"}
_TO_RUN_VMS |= {"mke2fs": "e2fsprogs"}


def missing_packages(*, vms: bool = False) -> list[str]:
    """Return Debian's names for what is not installed. What only virtual machines need counts only with `vms`."""
    must_build = not rootfs.is_built() or (vms and not base_image.is_built())
    programs = dict(_TO_RUN)
    if vms:
        programs |= _TO_RUN_VMS
    if must_build:
        programs["mmdebstrap"] = "mmdebstrap"
    missing = {package for program, package in programs.items() if not shutil.which(program, path=SYSTEM_PATH)}
    if must_build and not _KEYRING.exists():
        missing.add("debian-archive-keyring")
    return sorted(missing)


def check_vms_possible() -> None:
    """Refuse a machine on which the guests could not run the programs of the lab's mirror."""
    if os.uname().machine != "x86_64":
        raise InputError(
            f"The lab's virtual machines need an x86-64 machine, and this one is {os.uname().machine}. "
            "Leave out --vms to get containers."
        )


def obstacle() -> str | None:
    """Return why root cannot run hosts here, as in most containers, or None if it can. Call this as root."""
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


def check_can_install(packages: list[str]) -> None:
    """Raise if there are packages to install, and the machine has no apt-get."""
    if packages and not shutil.which("apt-get"):
        names = " ".join(packages)
        raise HostwardError(f"This machine has no apt-get. Install what Debian calls {names}, then try again.")


def install(packages: list[str], say: Callable[[str], None]) -> None:
    """Install Debian packages with apt-get. This needs root."""
    check_can_install(packages)
    names = " ".join(packages)
    say(f"Installing {names}")
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--option=DPkg::Lock::Timeout=300"]
    # One broken source fails the whole update, though the others were read. The install shows whether it mattered.
    updated = _run([*apt, "update"])
    installed = _run([*apt, "install", "--yes", "--no-install-recommends", *packages])
    if installed.returncode:
        output = installed.stderr.strip().splitlines()[-2:] + updated.stderr.strip().splitlines()[-1:]
        raise HostwardError(f"apt-get could not install {names}: {' '.join(output)}")


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
