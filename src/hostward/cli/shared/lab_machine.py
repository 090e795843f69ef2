"""Prepares this machine for a lab, and becomes root through sudo."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from hostward.base.errors import HostwardError
from hostward.cli.options import confirm
from hostward.cli.paths import cache_dir

if TYPE_CHECKING:
    from hostward.lab.record import Folder

_UNDER_SUDO = "HOSTWARD_SUDO"
"""Set in the process that sudo starts. That process leaves the user's cache to the one that started it."""
_KEPT_BY_SUDO = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "HOSTWARD_DEBUG")


def say(text: str) -> None:
    print(f"{text}...", file=sys.stderr, flush=True)


def example_commands(folder: "Folder", host: str = "host-1") -> str:
    """Return commands with which a user can explore a running lab."""
    path, hub, lab = (shlex.quote(str(each)) for each in (folder.path, folder.kubeconfig, folder.cluster_kubeconfig))
    programs = shlex.quote(f"{folder.kubectl.parent}:{Path(sys.executable).parent}")
    return (
        f'  export PATH={programs}:"$PATH" KUBECONFIG={hub}\n'
        "  hostward status\n"
        "  hostward dashboard\n"
        "  hostward machine create --cluster lab\n"
        f"  kubectl --kubeconfig {lab} get nodes\n"
        f"  hostward lab exec --dir {path} {host} -- systemctl status"
    )


def pending_root_setup(*, vms: bool = False) -> str:
    """Describe what root still has to install or build for a lab, or return an empty string."""
    from hostward.lab import prerequisites, rootfs
    from hostward.lab.vm import base_image

    if vms:
        prerequisites.check_vms_possible()
    packages = prerequisites.missing_packages(vms=vms)
    wanted = [f"install the Debian packages {', '.join(packages)}"] if packages else []
    if not rootfs.is_built():
        wanted.append(f"build a Debian root for the hosts in {rootfs.CACHE} (400 MB)")
    if vms and not base_image.is_built():
        wanted.append(f"build a Debian image for virtual machines in {rootfs.CACHE} ({base_image.SIZE})")
    return " and ".join(wanted)


def check_machine(*, vms: bool = False, starts_hosts: bool = False) -> None:
    """For a dry run, raise the error that `prepare_machine` or the start of hosts would meet.

    A dry run never calls sudo, so only root's finds out whether the kernel allows namespaces and cgroups.
    """
    from hostward.install import programs
    from hostward.install.downloads.download_cache import supported_architecture
    from hostward.lab import prerequisites

    if pending_root_setup(vms=vms) or starts_hosts:
        check_can_become_root()
        if os.geteuid() == 0:
            require_lab_support()
    prerequisites.check_can_install(prerequisites.missing_packages(vms=vms))
    supported_architecture()
    programs.mirror_in(os.environ)


def check_can_become_root() -> None:
    """Raise unless this process is root or the machine has sudo."""
    if os.geteuid() != 0 and not shutil.which("sudo"):
        raise HostwardError("Lab hosts need root, and this machine has no sudo. Run this as root.")


def prepare_machine(*, yes: bool, vms: bool = False) -> None:
    """Install and download what a lab lacks. The user's cache is filled as the user, and the rest as root."""
    import asyncio

    from hostward.install import programs
    from hostward.install.bundle import agent_bundle
    from hostward.lab import binaries, images, prerequisites, rootfs
    from hostward.lab.vm import base_image

    if wanted := pending_root_setup(vms=vms):
        prepare = ["lab", "prepare", *(["--vms"] if vms else [])]
        if os.geteuid() == 0:
            _set_root_environment()
            require_lab_support()
            print(f"The lab will {wanted}.", file=sys.stderr)
            confirm("Go on?", yes)
            if packages := prerequisites.missing_packages(vms=vms):
                prerequisites.install(packages, say)
            rootfs.build(say)
            if vms:
                base_image.build(say)
        elif subprocess.run(with_sudo([*prepare, *(["--yes"] if yes else [])], f"to {wanted}")).returncode:
            raise HostwardError(
                f"The lab's packages were not installed. Run `hostward {' '.join(prepare)}` to try again."
            )
    if os.geteuid() != 0 or _UNDER_SUDO not in os.environ:
        binaries.fetch(cache_dir())
        asyncio.run(programs.control_plane(cache_dir()))
        asyncio.run(agent_bundle(cache_dir(), images.architecture()))


def invoker() -> tuple[int, int]:
    """Return the user and group who ran the command, also through sudo."""
    if os.geteuid() == 0 and {"SUDO_UID", "SUDO_GID"} <= os.environ.keys():
        return int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"])
    return os.geteuid(), os.getegid()


def with_sudo(words: list[str], why: str | None = None) -> list[str]:
    """Return the command line that runs `hostward WORDS` as root, with this user's cache."""
    check_can_become_root()
    if why:
        print(f"Using sudo {why}.", file=sys.stderr, flush=True)
    kept = [f"--preserve-env={name}" for name in _KEPT_BY_SUDO if name in os.environ]
    # With no bytecode, root leaves no files of its own in the user's environment.
    settings = [f"XDG_CACHE_HOME={cache_dir().absolute().parent}", "PYTHONDONTWRITEBYTECODE=1", f"{_UNDER_SUDO}=1"]
    return ["sudo", *kept, "--", "env", *settings, sys.executable, "-m", "hostward", *words]


def become_root(*, announced: bool = False) -> None:
    """Return if this process is root. Otherwise replace it with the same command under sudo."""
    if os.geteuid() != 0:
        tell = sys.stderr.isatty() and not announced
        _exec(with_sudo(sys.argv[1:], "for the lab's namespaces and cgroups" if tell else None))
    _set_root_environment()


def _exec(command: list[str]) -> NoReturn:
    sys.stdout.flush()
    os.execvp(command[0], command)


def _set_root_environment() -> None:
    from hostward.lab.prerequisites import SYSTEM_PATH

    os.umask(0o022)  # sudo passes on a stricter one, and `lab status` must be able to read the lab's cgroups
    os.environ["PATH"] = f"{SYSTEM_PATH}:{os.environ.get('PATH', '')}".rstrip(":")


def require_lab_support() -> None:
    """Raise if the kernel does not let root run lab hosts."""
    from hostward.lab import prerequisites

    if reason := prerequisites.obstacle():
        raise HostwardError(f"The lab cannot run here: {reason}. Use a machine or a virtual machine.")
