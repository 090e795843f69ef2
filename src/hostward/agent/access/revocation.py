"""Takes keys and sudo from an account that a round could not put right, as on a full disk. It needs no free space."""

import os
from collections.abc import Collection
from pathlib import Path

from hostward.agent import owned_files
from hostward.agent.access import processes
from hostward.agent.access.paths import key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.base.files import naming
from hostward.wire.ssh_keys import fingerprints_in


def revoke_lost_access(scene: SyncContext) -> None:
    """Remove the keys and sudo that the accounts which are not in place have lost, and end their logins."""
    for uid, wish in scene.wanted.items():
        account, entry = wish.account, scene.ledger.entries.get(uid)
        is_ours = entry is not None and entry.account.user == account.user and scene.accounts.exists(account)
        if uid in scene.in_place or not is_ours:
            continue
        lost_sudo = lost_key = False
        with scene.noting(account):
            lost_sudo = not account.sudo and owned_files.remove(sudo_file(uid))
        with scene.noting(account):
            lost_key = blank_other_keys(key_file(account.login), fingerprints_in("\n".join(account.keys)))
        if (lost_sudo or lost_key) and uid not in scene.wishes.keep_logins:
            with scene.noting(account):
                processes.end(uid)


def blank_other_keys(path: Path, kept: Collection[str]) -> bool:
    """Overwrite each line that has another key with a comment of the same length. Whether there was such a line."""
    if path.is_symlink() or not path.is_file():
        return False
    with naming(path):
        lines = path.read_bytes().split(b"\n")
        blanked = [line if _has_only(line, kept) else b"#" * len(line) for line in lines]
        if blanked == lines:
            return False
        with path.open("r+b") as file:
            file.write(b"\n".join(blanked))
            file.flush()
            os.fsync(file.fileno())
    return True


def _has_only(line: bytes, kept: Collection[str]) -> bool:
    return all(key in kept for key in fingerprints_in(line.decode(errors="replace")))
