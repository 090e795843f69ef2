"""Making a wanted account, and keeping it as it is wished."""

import dataclasses

from msgspec.structs import replace

from hostward.agent.access import homes, owned_files, sudo
from hostward.agent.access.ledger import Entry
from hostward.agent.access.places import DROP_IN, GROUP, KEYS, key_file
from hostward.agent.access.programs import Trouble
from hostward.agent.access.scene import Scene
from hostward.agent.access.wishes import Wish
from hostward.wire.access import Account


def wire_in(scene: Scene) -> bool:
    """Set sshd up. Whether new accounts may be made."""
    wired = False
    with scene.noting():
        scene.accounts.need_group(GROUP)
        if scene.sshd.wire_in(scene.ledger):
            scene.repairs.append(f"restored {DROP_IN}")
        if owned_files.keep_folder(KEYS):
            scene.repairs.append(f"restored the mode of {KEYS}")
        wired = True
        scene.sshd.take_effect(scene.ledger)
    with scene.noting():
        scene.sshd.look_again()
    if wired:
        with scene.noting():
            for login in scene.accounts.strangers_in_group():  # sshd would pass over their own keys
                scene.accounts.dismiss(login)
                scene.repairs.append(f"took {login} out of the group {GROUP}")
    return wired


def keep(scene: Scene, wish: Wish) -> None:
    account, ledger = wish.account, scene.ledger
    before = ledger.entries.get(account.uid)
    was_right = before is not None and (before.stage, before.account) == ("in place", account)
    claim = scene.wishes.claim if account.of_team else ""
    if before and account.uid not in scene.wishes.accounts:
        claim = before.claim
    changed = []
    if before is None or before.stage == "gone" or not scene.accounts.exists(account):
        entry = _create(scene, account, claim, before)
        changed.append("the account")
    elif before.account.user != account.user:
        raise Trouble("Conflict", f"The UID {account.uid} is another user's here. Revoke and add the user again.")
    else:
        entry = ledger.put(replace(before, account=account, claim=claim, stage="in place" if was_right else "changing"))

    # Each part is tried whatever becomes of the others, since each may take something away.
    problems = len(scene.problems)
    for name, part in {"the keys": _keys, "sudo": _sudo, "the account": _account}.items():
        with scene.noting(account):
            if part(scene, wish):
                changed.append(name)
    if was_right and changed:
        scene.repairs.append(f"restored {' and '.join(dict.fromkeys(changed))} of {account.login}")
    if len(scene.problems) == problems:
        ledger.put(replace(entry, stage="in place"))
        scene.in_place.add(account.uid)
        scene.sshd.check(account.login, account.groups)
        if account.sudo:
            sudo.check()


def _create(scene: Scene, account: Account, claim: str, before: Entry | None) -> Entry:
    for other in (entry.account for entry in scene.ledger.present()):
        if other.login == account.login and other.uid != account.uid:
            raise Trouble("LoginInUse", f"An earlier account {account.login} stays until what it runs has ended.")
    scene.accounts.check_free(account)
    home, is_new = homes.make_room(account, scene.ledger)
    entry = scene.ledger.put(Entry(account, "changing", claim, str(home), is_new or bool(before and before.made_home)))
    scene.accounts.create(entry)
    return entry


def _keys(scene: Scene, wish: Wish) -> bool:
    """Of two expiry times on one key, sshd takes the earlier."""
    account, path = wish.account, key_file(wish.account.login)
    expiry = (scene.sshd.expiry_option(account.expires),) if account.expires else ()
    lines = [dataclasses.replace(key, options=(*expiry, *key.options)).line for key in wish.keys]
    text = "".join(f"{line}\n" for line in (f"# Kept by Hostward, from the HostUser {account.user}.", *lines))
    if owned_files.holds(path, text, 0o644):  # sshd reads it as the user
        return False
    owned_files.write(path, text, 0o644)
    return True


def _sudo(scene: Scene, wish: Wish) -> bool:
    return sudo.keep(wish.account)


def _account(scene: Scene, wish: Wish) -> bool:
    """It gets the groups that it can have, and then the first that it cannot is reported."""
    account, groups, refusal = wish.account, {GROUP}, None
    for name in sorted(set(account.groups) - {GROUP, account.login}):
        try:
            if name in scene.logins and not scene.accounts.is_hosts_group(name):
                raise Trouble("Conflict", f"The group {name} is another user's own.")
            scene.accounts.need_group(name)
            groups.add(name)
        except Trouble as trouble:
            refusal = refusal or trouble
    changed = scene.accounts.keep(account, groups)
    if refusal:
        raise refusal
    return changed
