"""Removes accounts that are no longer desired, and all of a team's accounts at a clean-up."""

from collections.abc import Collection

from msgspec.structs import replace

from hostward.agent import owned_files
from hostward.agent.access import homes, processes, sudo_expiry
from hostward.agent.access.ledger import Entry
from hostward.agent.access.paths import GROUP, KEYS, key_file, sudo_file, sudo_files
from hostward.agent.access.report import has_remains
from hostward.agent.access.sync_context import SyncContext
from hostward.base.errors import HostwardError
from hostward.wire.access import base_claim_id


def remove_keys_and_sudo(context: SyncContext, leaving: list[Entry]) -> None:
    """Delete the accounts' key files and sudo rules. This works on a full disk."""
    for account in (entry.account for entry in leaving):
        with context.collecting_problems(account):
            if not context.is_login_reused(account):
                owned_files.remove(key_file(account.login))
        with context.collecting_problems(account):
            owned_files.remove(sudo_file(account.uid))


def remove_accounts(context: SyncContext, leaving: list[Entry], ending: Collection[int]) -> None:
    """Lock the accounts, end the processes of the UIDs in `ending`, and delete each account that runs nothing.

    An account with processes stays locked, because deleting it would leave them without an owner.
    """
    running = context.running = processes.running_as([entry.account.uid for entry in leaving])
    for entry in leaving:
        account, uid = entry.account, entry.account.uid
        with context.collecting_problems(account):
            entry = context.ledger.put(replace(entry, stage="leaving"))
            if context.accounts.exists(account):
                context.accounts.lock(account)
        with context.collecting_problems(account):
            if running[uid] and (uid in ending or all(process.is_manager for process in running[uid])):
                running[uid] = processes.end(uid)
            if not running[uid]:
                context.accounts.remove(account)
                if not has_remains(context, account):
                    context.ledger.put(replace(entry, stage="gone", account=replace(account, keys=())))


def remove_stray_files(context: SyncContext) -> None:
    """Remove key files and sudo rules that belong to no account.

    Someone added those by hand, or changed an account's UID or name.
    """
    ours = [entry.account for entry in context.ledger.present() if context.accounts.exists(entry.account)]
    known = {path for account in ours for path in (key_file(account.login), sudo_file(account.uid))}
    known |= {
        path for login, uid in context.accounts.unrecorded().items() for path in (key_file(login), sudo_file(uid))
    }
    for path in (*(KEYS.iterdir() if KEYS.is_dir() else ()), *sudo_files()):
        if path not in known and owned_files.remove(path) and not path.name.startswith("."):
            context.repairs.append(f"removed {path}")


def tear_down_sshd(context: SyncContext) -> None:
    """Remove sshd's drop-in, the key folder and the group, if no account is left."""
    has_accounts = context.wanted or context.ledger.present() or context.accounts.unrecorded()
    if GROUP in context.ledger.common.groups and not has_accounts:
        context.sshd.remove_drop_in(context.ledger)
        owned_files.remove(KEYS)
        context.accounts.remove_group(GROUP)


def clean_up(context: SyncContext, claim: str) -> int:
    """Remove a team's accounts, their processes and then their homes. Return how many accounts there were."""
    ledger = context.ledger
    context.problems = []
    if damaged := context.accounts.unrecorded():
        raise HostwardError(f"Cannot tell if an account is the team's. {ledger.damaged[next(iter(damaged.values()))]}")
    of_later_claim = {uid for uid in context.wanted if uid in context.desired.accounts}
    leaving = [entry for entry in ledger.present() if entry.account.of_team and entry.account.uid not in of_later_claim]
    uids = {entry.account.uid for entry in leaving}
    context.wanted = {uid: target for uid, target in context.wanted.items() if uid not in uids}
    remove_keys_and_sudo(context, leaving)
    remove_accounts(context, leaving, uids)
    if context.problems:
        raise HostwardError(f"Could not remove the user {context.problems[0].user}: {context.problems[0].message}")
    context.running = processes.running_as(uids)
    if left := next((entry.account for entry in leaving if has_remains(context, entry.account)), None):
        raise HostwardError(f"The check failed: the account {left.login}, or a process of it, is left.")
    for entry in list(ledger.entries.values()):
        if base_claim_id(entry.claim) == base_claim_id(claim) and entry.stage == "gone":
            homes.remove(entry)
            ledger.put(replace(entry, claim="", made_home=False))
    needed = {group for target in context.wanted.values() for group in target.account.groups}
    for group in set(ledger.common.groups) - needed - {GROUP}:
        context.accounts.remove_group(group)
    sudo_expiry.ensure_timer()
    tear_down_sshd(context)
    return len(leaving)
