"""Revokes keys and sudo from accounts that a sync could not update. This works on a full disk."""

import os
from collections.abc import Collection
from pathlib import Path

from hostward.agent import owned_files
from hostward.agent.access import processes
from hostward.agent.access.paths import key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.base.files import naming
from hostward.wire.ssh_keys import fingerprints_in


def revoke_lost_access(context: SyncContext) -> None:
    """Remove the keys and sudo that the accounts which are not in place have lost, and end their logins."""
    for uid, target in context.wanted.items():
        account, entry = target.account, context.ledger.entries.get(uid)
        is_ours = entry is not None and entry.account.user == account.user and context.accounts.exists(account)
        if uid in context.in_place or not is_ours:
            continue
        lost_sudo = lost_key = False
        with context.collecting_problems(account):
            lost_sudo = not account.sudo and owned_files.remove(sudo_file(uid))
        with context.collecting_problems(account):
            lost_key = blank_other_keys(key_file(account.login), fingerprints_in("\n".join(account.keys)))
        if (lost_sudo or lost_key) and uid not in context.desired.keep_logins:
            with context.collecting_problems(account):
                processes.end(uid)


def blank_other_keys(path: Path, kept: Collection[str]) -> bool:
    """Overwrite each line whose key is not in `kept` with a comment of the same length. Return whether any was."""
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
