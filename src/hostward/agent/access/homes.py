"""Prepares and removes home folders. A home outlives its account, and is never given to another person."""

import os
import re
import shutil
from pathlib import Path

from msgspec.structs import replace

from hostward.agent import programs, selinux, trees
from hostward.agent.access.ledger import Entry, Ledger
from hostward.agent.programs import ReasonedError
from hostward.wire.access import Account

_LOCAL = ("ext2/ext3", "xfs", "btrfs", "zfs", "f2fs", "overlayfs", "tmpfs", "bcachefs")


def prepare(account: Account, ledger: Ledger) -> tuple[Path, bool]:
    """Return the path of a new account's home, and whether the home has yet to be created.

    A home that an earlier account of the same login left behind is renamed.
    """
    base = re.search(r"^HOME=(/.*)$", programs.run("useradd", "-D"), re.MULTILINE)
    home = Path(base[1] if base else "/home") / account.login
    if not os.path.lexists(home):
        return home, True
    owner = home.lstat().st_uid
    if owner == account.uid:  # the same user had it before, or it is shared between hosts
        return home, False
    earlier = ledger.entries.get(owner)
    if not (earlier and earlier.stage == "gone" and earlier.account.login == account.login and _is_local(home)):
        raise ReasonedError(
            "Conflict", f"{home} is there and is someone else's. Move it away, or choose another login."
        )
    aside = home.with_name(f"{account.login}.{owner}")
    ledger.put(replace(earlier, home=str(aside)))
    home.rename(aside)
    return home, True


def finish(entry: Entry) -> None:
    """Create the home if it is missing. useradd creates the account first, and may have been interrupted."""
    if not os.path.lexists(entry.home):
        uid = str(entry.account.uid)
        programs.run("install", "--directory", "--mode=700", "--owner", uid, "--group", uid, entry.home)
        selinux.relabel(Path(entry.home))


def remove(entry: Entry) -> None:
    """Delete a home that Hostward made for this account on a local disk. A home on shared storage stays."""
    home = Path(entry.home)
    if not (entry.made_home and home.is_dir() and not home.is_symlink() and home.stat().st_uid == entry.account.uid):
        return
    if _is_local(home):
        if mounts := trees.new_mounts(home.resolve(), ()):
            raise ReasonedError(
                "Failed", f"{mounts[0]} is mounted in a home. Unmount it; nothing there has been removed."
            )
        shutil.rmtree(home)


def _is_local(path: Path) -> bool:
    return programs.run("stat", "--file-system", "--format=%T", str(path)).strip() in _LOCAL
