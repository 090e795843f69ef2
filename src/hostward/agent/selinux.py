"""Gives files the labels that the host's SELinux policy specifies for their paths."""

from pathlib import Path

from hostward.agent import programs

_ENFORCE = Path("/sys/fs/selinux/enforce")


def relabel(path: Path) -> None:
    """Label one file or folder, if the host runs SELinux.

    A new file takes the label of its folder, and keeps it when it is renamed, whatever the policy has for its path.
    A permissive host is labelled too, since it may be made enforcing at any time.
    """
    if _ENFORCE.exists() and programs.find("restorecon"):
        programs.run("restorecon", str(path))
