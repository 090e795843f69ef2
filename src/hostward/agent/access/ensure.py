"""Making a wanted account, and keeping it as it is wished."""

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


def set_up_sshd(scene: SyncContext) -> bool:
    """Set sshd up. Whether new accounts may be made."""
    wired = False
    with scene.noting():
        scene.accounts.need_group(GROUP)
        if scene.sshd.wire_in(scene.ledger):
            scene.repairs.append(f"restored {DROP_IN}")
        if owned_files.ensure_folder(KEYS):
            scene.repairs.append(f"restored the mode of {KEYS}")
        wired = True
    with scene.noting():
        scene.sshd.look_again()
    if wired:
        with scene.noting():
            ours = [entry.account for entry in scene.ledger.present() if scene.accounts.is_wired(entry.account)]
            scene.sshd.take_effect(scene.ledger, ours)
            scene.sshd_is_current = True
        with scene.noting():
            for login in scene.accounts.strangers_in_group():  # sshd would pass over their own keys
                scene.accounts.dismiss(login)
                scene.repairs.append(f"took {login} out of the group {GROUP}")
    return wired


def ensure_account(scene: SyncContext, wish: DesiredAccount) -> None:
    account, ledger = wish.account, scene.ledger
    before = ledger.entries.get(account.uid)
    was_right = before is not None and (before.stage, before.account) == ("in place", account)
    claim = scene.wishes.claim if account.of_team else ""
    if before and not (claim and account.uid in scene.wishes.accounts):
        claim = before.claim
    changed = []
    if before is None or before.stage == "gone" or not scene.accounts.exists(account):
        entry = _create(scene, account, claim, before)
        changed.append("the account")
    elif before.account.user != account.user:
        raise ReasonedError("Conflict", f"The UID {account.uid} is another user's here. Revoke and add the user again.")
    else:
        entry = replace(before, account=account, claim=claim, stage="in place" if was_right else "changing")
        entry = ledger.put(replace(entry, logins_to_end=logins.must_end(before, account, scene.wishes)))

    if entry.shut:
        if trouble := scene.sshd.exposure(account):
            raise trouble
        if not scene.sshd_is_current:  # why is among the problems
            return
        entry = ledger.put(replace(entry, shut=False))
    problems = len(scene.problems)
    if not was_right and entry.made_home:
        with scene.noting(account):
            homes.finish(entry)

    # Each part is tried whatever becomes of the others, since each may take something away.
    for name, part in {"the keys": _keys, "the account": _account, "sudo": _sudo}.items():
        with scene.noting(account):
            if part(scene, wish):
                changed.append(name)
    if entry.logins_to_end:
        with scene.noting(account):
            entry = logins.end_after_loss(scene, entry)
    if was_right and changed:
        scene.repairs.append(f"restored {' and '.join(dict.fromkeys(changed))} of {account.login}")
    if len(scene.problems) == problems:
        ledger.put(replace(entry, stage="in place"))
        scene.in_place.add(account.uid)
        scene.sshd.check(account, wish.keys)
        if account.sudo:
            sudo.check()


def _create(scene: SyncContext, account: Account, claim: str, before: Entry | None) -> Entry:
    for other in (entry.account for entry in scene.ledger.present()):
        if other.login == account.login and other.uid != account.uid:
            raise ReasonedError("LoginInUse", f"An earlier account {account.login} stays until what it runs has ended.")
    scene.accounts.check_free(account)
    home, is_new = homes.prepare(account, scene.ledger)
    made_home, shut = is_new or bool(before and before.made_home), not (scene.sshd.is_plain and scene.sshd_is_current)
    entry = scene.ledger.put(Entry(account, "changing", claim, str(home), made_home, shut))
    scene.accounts.create(entry)
    return entry


def _keys(scene: SyncContext, wish: DesiredAccount) -> bool:
    """Of two expiry times on one key, sshd takes the earlier."""
    account, path = wish.account, key_file(wish.account.login)
    expiry = (scene.sshd.expiry_option(account.expires),) if account.expires else ()
    lines = [dataclasses.replace(key, options=(*expiry, *key.options)).line for key in wish.keys]
    text = "".join(f"{line}\n" for line in (f"# Kept by Hostward, from the HostUser {account.user}.", *lines))
    if owned_files.matches(path, text, 0o644):  # sshd reads it as the user
        return False
    owned_files.write(path, text, 0o644)
    return True


def _sudo(scene: SyncContext, wish: DesiredAccount) -> bool:
    account = wish.account
    if account.sudo and not os.path.lexists(sudo_file(account.uid)) and (trouble := scene.sshd.exposure(account)):
        raise trouble
    return sudo.ensure_rule(account)


def _account(scene: SyncContext, wish: DesiredAccount) -> bool:
    """It gets the groups that it can have, and then the first that it cannot is reported."""
    account, groups, refusal = wish.account, {GROUP}, None
    for name in sorted(set(account.groups) - {GROUP, account.login}):
        try:
            if name in scene.logins and not scene.accounts.is_shared_group(name):
                raise ReasonedError("Conflict", f"The group {name} is another user's own.")
            scene.accounts.need_group(name)
            groups.add(name)
        except ReasonedError as trouble:
            refusal = refusal or trouble
    changed = scene.accounts.keep(account, groups)
    if changed:
        scene.sshd.forget_answers()
    if refusal:
        raise refusal
    return changed
