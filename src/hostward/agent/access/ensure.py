"""Creates the desired accounts, and repairs their keys, groups and sudo rules."""

import dataclasses
import os

from msgspec.structs import replace

from hostward.agent import owned_files
from hostward.agent.access import homes, logins, sudo
from hostward.agent.access.desired import DesiredAccount
from hostward.agent.access.ledger import Entry
from hostward.agent.access.paths import DROP_IN, GROUP, KEYS, key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.agent.programs import ReasonedError
from hostward.wire.access import Account


def set_up_sshd(context: SyncContext) -> bool:
    """Install sshd's drop-in, its group and the key folder. Return whether new accounts may be created."""
    is_set_up = False
    with context.collecting_problems():
        context.accounts.ensure_group(GROUP)
        if context.sshd.install_drop_in(context.ledger):
            context.repairs.append(f"restored {DROP_IN}")
        if owned_files.ensure_folder(KEYS):
            context.repairs.append(f"restored the mode of {KEYS}")
        is_set_up = True
    with context.collecting_problems():
        context.sshd.reread_config()
    if is_set_up:
        with context.collecting_problems():
            ours = [entry.account for entry in context.ledger.present() if context.accounts.is_set_up(entry.account)]
            context.sshd.reload_if_needed(context.ledger, ours)
            context.sshd_is_current = True
        with context.collecting_problems():
            for login in context.accounts.foreign_group_members():  # sshd would ignore their own keys
                context.accounts.remove_from_group(login)
                context.repairs.append(f"took {login} out of the group {GROUP}")
    return is_set_up


def ensure_account(context: SyncContext, target: DesiredAccount) -> None:
    """Create or update one account, and record in the ledger whether it is fully in place."""
    account, ledger = target.account, context.ledger
    before = ledger.entries.get(account.uid)
    was_right = before is not None and (before.stage, before.account) == ("in place", account)
    claim = context.desired.claim if account.of_team else ""
    if before and not (claim and account.uid in context.desired.accounts):
        claim = before.claim
    changed = []
    if before is None or before.stage == "gone" or not context.accounts.exists(account):
        entry = _create(context, account, claim, before)
        changed.append("the account")
    elif before.account.user != account.user:
        raise ReasonedError("Conflict", f"The UID {account.uid} is another user's here. Revoke and add the user again.")
    else:
        entry = replace(before, account=account, claim=claim, stage="in place" if was_right else "changing")
        entry = ledger.put(replace(entry, logins_to_end=logins.must_end(before, account, context.desired)))

    if entry.shut:
        if error := context.sshd.exposure(account):
            raise error
        if not context.sshd_is_current:  # the cause is already among the sync's problems
            return
        entry = ledger.put(replace(entry, shut=False))
    problems = len(context.problems)
    if not was_right and entry.made_home:
        with context.collecting_problems(account):
            homes.finish(entry)

    # Each part is tried even if another has failed, because each may be revoking some access.
    for name, part in {
        "the keys": _ensure_keys,
        "the account": _ensure_groups_and_expiry,
        "sudo": _ensure_sudo,
    }.items():
        with context.collecting_problems(account):
            if part(context, target):
                changed.append(name)
    if entry.logins_to_end:
        with context.collecting_problems(account):
            entry = logins.end_after_loss(context, entry)
    if was_right and changed:
        context.repairs.append(f"restored {' and '.join(dict.fromkeys(changed))} of {account.login}")
    if len(context.problems) == problems:
        ledger.put(replace(entry, stage="in place"))
        context.in_place.add(account.uid)
        context.sshd.check(account, target.keys)
        if account.sudo:
            sudo.check()


def _create(context: SyncContext, account: Account, claim: str, before: Entry | None) -> Entry:
    for other in (entry.account for entry in context.ledger.present()):
        if other.login == account.login and other.uid != account.uid:
            raise ReasonedError("LoginInUse", f"An earlier account {account.login} stays until what it runs has ended.")
    context.accounts.check_free(account)
    home, is_new = homes.prepare(account, context.ledger)
    made_home = is_new or bool(before and before.made_home)
    shut = not (context.sshd.is_plain and context.sshd_is_current)
    entry = context.ledger.put(Entry(account, "changing", claim, str(home), made_home, shut))
    context.accounts.create(entry)
    return entry


def _ensure_keys(context: SyncContext, target: DesiredAccount) -> bool:
    """Write the account's key file, and return whether it changed.

    If a key has its own expiry time too, sshd uses the earlier one.
    """
    account, path = target.account, key_file(target.account.login)
    expiry = (context.sshd.expiry_option(account.expires),) if account.expires else ()
    lines = [dataclasses.replace(key, options=(*expiry, *key.options)).line for key in target.keys]
    text = "".join(f"{line}\n" for line in (f"# Kept by Hostward, from the HostUser {account.user}.", *lines))
    if owned_files.matches(path, text, 0o644):  # sshd reads it as the user
        return False
    owned_files.write(path, text, 0o644)
    return True


def _ensure_sudo(context: SyncContext, target: DesiredAccount) -> bool:
    account = target.account
    if account.sudo and not os.path.lexists(sudo_file(account.uid)) and (error := context.sshd.exposure(account)):
        raise error
    return sudo.ensure_rule(account)


def _ensure_groups_and_expiry(context: SyncContext, target: DesiredAccount) -> bool:
    """Update the account with all the groups that it can have, and then raise for the first that it cannot."""
    account, groups, refusal = target.account, {GROUP}, None
    for name in sorted(set(account.groups) - {GROUP, account.login}):
        try:
            if name in context.logins and not context.accounts.is_shared_group(name):
                raise ReasonedError("Conflict", f"The group {name} is another user's own.")
            context.accounts.ensure_group(name)
            groups.add(name)
        except ReasonedError as error:
            refusal = refusal or error
    changed = context.accounts.update(account, groups)
    if changed:
        context.sshd.clear_cache()
    if refusal:
        raise refusal
    return changed
