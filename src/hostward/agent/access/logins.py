"""Ends the logins and programs of an account that stays on the host, but has expired or lost some of its access.

sshd and sudo check a key or a rule only when a login or a command begins, and a process keeps the groups that it began
with. A host cannot tell which key opened a login, so all of the account's processes are ended.
"""

import os

from msgspec.structs import replace

from hostward.agent.access import processes
from hostward.agent.access.desired import DesiredAccounts
from hostward.agent.access.ledger import Entry
from hostward.agent.access.paths import GROUP, key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.agent.programs import ReasonedError
from hostward.wire.access import Account
from hostward.wire.ssh_keys import fingerprints_in


def must_end(before: Entry, account: Account, wishes: DesiredAccounts) -> bool:
    """Whether the account's processes may have rights that it is losing now, or lost in a round that was cut off."""
    if account.uid in wishes.keep_logins:
        return False
    if before.logins_to_end or before.account == account:
        return before.logins_to_end
    old = before.account
    loses_key = not _fingerprints(old) <= _fingerprints(account)
    loses_group = not set(old.groups) <= set(account.groups)
    return loses_key or loses_group or (old.sudo and not account.sudo)


def note_old_logins(scene: SyncContext) -> None:
    """Have the round end the logins that an earlier agent left open. Only once, or it would end later logins too."""
    for entry in _with_old_logins(scene):
        if not entry.old_logins_noted:
            with scene.noting(entry.account):
                scene.ledger.put(replace(entry, old_logins_noted=True, logins_to_end=True))


def ended_old_logins(scene: SyncContext) -> tuple[int, ...]:
    return tuple(
        each.account.uid for each in _with_old_logins(scene) if each.old_logins_noted and not each.logins_to_end
    )


def _with_old_logins(scene: SyncContext) -> list[Entry]:
    uids = scene.wishes.end_old_logins & scene.wanted.keys() & scene.ledger.entries.keys()
    return [scene.ledger.entries[uid] for uid in sorted(uids)]


def end_after_loss(scene: SyncContext, entry: Entry) -> Entry:
    """End the account's processes, once a new login would no longer get what the account has lost."""
    account = entry.account
    keys = set(fingerprints_in(key_file(account.login).read_text(errors="replace")))
    has_old_key = not keys <= _fingerprints(account)
    has_old_group = not scene.accounts.groups_of(account.login) <= {GROUP, *account.groups}
    has_old_sudo = not account.sudo and os.path.lexists(sudo_file(account.uid))
    if has_old_key or has_old_group or has_old_sudo:  # the cause is among the round's problems
        return entry
    _end(account)
    return scene.ledger.put(replace(entry, logins_to_end=False))


def end_expired(scene: SyncContext, now: float) -> None:
    """End the processes of each account whose time is up."""
    expired = [account for account in _expiring(scene) if account.expires <= now and scene.accounts.exists(account)]
    running = processes.running_as([account.uid for account in expired])
    for account in expired:
        if running[account.uid]:
            with scene.noting(account):
                _end(account)


def next_expiry(scene: SyncContext, now: float) -> float:
    """Give the Unix time at which `end_expired` next has work, or infinity."""
    return min((account.expires for account in _expiring(scene) if account.expires > now), default=float("inf"))


def _expiring(scene: SyncContext) -> list[Account]:
    accounts = (wish.account for uid, wish in scene.wanted.items() if uid not in scene.wishes.keep_logins)
    return [account for account in accounts if account.expires]


def _end(account: Account) -> None:
    if processes.running_as([account.uid])[account.uid] and (left := processes.end(account.uid)):
        raise ReasonedError(
            "LoginsNotEnded", f"The account's process {left[0].pid} did not end, and may keep its old rights."
        )


def _fingerprints(account: Account) -> set[str]:
    return {fingerprint for line in account.keys for fingerprint in fingerprints_in(line)}
