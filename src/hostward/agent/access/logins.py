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


def must_end(before: Entry, account: Account, desired: DesiredAccounts) -> bool:
    """Return whether the account's processes may have rights that it loses now, or lost in an interrupted sync."""
    if account.uid in desired.keep_logins:
        return False
    if before.logins_to_end or before.account == account:
        return before.logins_to_end
    old = before.account
    loses_key = not _fingerprints(old) <= _fingerprints(account)
    loses_group = not set(old.groups) <= set(account.groups)
    return loses_key or loses_group or (old.sudo and not account.sudo)


def mark_old_logins(context: SyncContext) -> None:
    """Mark the accounts whose logins an earlier agent left open, so that this sync ends them.

    Each account is marked only once, or its later logins would be ended too.
    """
    for entry in _with_old_logins(context):
        if not entry.old_logins_noted:
            with context.collecting_problems(entry.account):
                context.ledger.put(replace(entry, old_logins_noted=True, logins_to_end=True))


def ended_old_logins(context: SyncContext) -> tuple[int, ...]:
    """Return the UIDs that `mark_old_logins` marked and whose logins have been ended."""
    return tuple(
        each.account.uid for each in _with_old_logins(context) if each.old_logins_noted and not each.logins_to_end
    )


def _with_old_logins(context: SyncContext) -> list[Entry]:
    uids = context.desired.end_old_logins & context.wanted.keys() & context.ledger.entries.keys()
    return [context.ledger.entries[uid] for uid in sorted(uids)]


def end_after_loss(context: SyncContext, entry: Entry) -> Entry:
    """End the account's processes, once a new login would no longer get what the account has lost."""
    account = entry.account
    keys = set(fingerprints_in(key_file(account.login).read_text(errors="replace")))
    has_old_key = not keys <= _fingerprints(account)
    has_old_group = not context.accounts.groups_of(account.login) <= {GROUP, *account.groups}
    has_old_sudo = not account.sudo and os.path.lexists(sudo_file(account.uid))
    if has_old_key or has_old_group or has_old_sudo:  # the cause is among the sync's problems
        return entry
    _end(account)
    return context.ledger.put(replace(entry, logins_to_end=False))


def end_expired(context: SyncContext, now: float) -> None:
    """End the processes of each account whose time is up."""
    expired = [account for account in _expiring(context) if account.expires <= now and context.accounts.exists(account)]
    running = processes.running_as([account.uid for account in expired])
    for account in expired:
        if running[account.uid]:
            with context.collecting_problems(account):
                _end(account)


def next_expiry(context: SyncContext, now: float) -> float:
    """Return the Unix time at which the next account expires, or infinity."""
    return min((account.expires for account in _expiring(context) if account.expires > now), default=float("inf"))


def _expiring(context: SyncContext) -> list[Account]:
    accounts = (target.account for uid, target in context.wanted.items() if uid not in context.desired.keep_logins)
    return [account for account in accounts if account.expires]


def _end(account: Account) -> None:
    if processes.running_as([account.uid])[account.uid] and (left := processes.end(account.uid)):
        raise ReasonedError(
            "LoginsNotEnded", f"The account's process {left[0].pid} did not end, and may keep its old rights."
        )


def _fingerprints(account: Account) -> set[str]:
    return {fingerprint for line in account.keys for fingerprint in fingerprints_in(line)}
