"""The paths and the group name that SSH accounts use on a host."""

from pathlib import Path

LEDGER = Path("/var/lib/hostward-access")
"""This is outside the agent's folder, because accounts may outlive an agent and the next agent must recognise them."""

GROUP = "hostward-ssh"
SSHD_CONFIG = Path("/etc/ssh/sshd_config")
VENDOR_SSHD_CONFIG = Path("/usr/etc/ssh/sshd_config")
"""SUSE ships its files under /usr/etc. Each counts only while /etc has no file of that name."""
SSHD_PID = Path("/run/sshd.pid")
"""This file changes when sshd is restarted, perhaps with other flags."""
DROP_IN = Path("/etc/ssh/sshd_config.d/00-hostward.conf")
KEYS = Path("/etc/ssh/hostward-keys")
SUDOERS = Path("/etc/sudoers")
VENDOR_SUDOERS = Path("/usr/etc/sudoers")
SUDOERS_OF_SUDO_RS = Path("/etc/sudoers-rs")
SUDOERS_FOLDER = Path("/etc/sudoers.d")
PASSWD, SHADOW, GROUPS = Path("/etc/passwd"), Path("/etc/shadow"), Path("/etc/group")


def key_file(login: str) -> Path:
    return KEYS / login


def sudo_file(uid: int) -> Path:
    """Return the path of an account's sudo rule.

    It is named by UID, because sudo ignores a file with a dot in its name.
    """
    return SUDOERS_FOLDER / f"hostward-{uid}"


def sudo_files() -> list[Path]:
    return list(SUDOERS_FOLDER.glob("hostward-[7-9][0-9][0-9][0-9][0-9]"))
