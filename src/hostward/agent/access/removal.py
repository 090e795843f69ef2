"""Taking accounts away."""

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


def remove_keys_and_sudo(scene: SyncContext, leaving: list[Entry]) -> None:
    """Take keys and sudo away. This needs no free space."""
    for account in (entry.account for entry in leaving):
        with scene.noting(account):
            if not scene.has_passed_on(account):
                owned_files.remove(key_file(account.login))
        with scene.noting(account):
            owned_files.remove(sudo_file(account.uid))


def remove_accounts(scene: SyncContext, leaving: list[Entry], ending: Collection[int]) -> None:
    """An account with anything running is only locked, or its processes would belong to no one."""
    running = scene.running = processes.running_as([entry.account.uid for entry in leaving])
    for entry in leaving:
        account, uid = entry.account, entry.account.uid
        with scene.noting(account):
            entry = scene.ledger.put(replace(entry, stage="leaving"))
            if scene.accounts.exists(account):
                scene.accounts.lock(account)
        with scene.noting(account):
            if running[uid] and (uid in ending or all(process.is_manager for process in running[uid])):
                running[uid] = processes.end(uid)
            if not running[uid]:
                scene.accounts.remove(account)
                if not has_remains(scene, account):
                    scene.ledger.put(replace(entry, stage="gone", account=replace(account, keys=())))


def remove_stray_files(scene: SyncContext) -> None:
    """Remove the files of no account: those put there by hand, or of an account whose UID or name was changed."""
    ours = [entry.account for entry in scene.ledger.present() if scene.accounts.exists(entry.account)]
    known = {path for account in ours for path in (key_file(account.login), sudo_file(account.uid))}
    known |= {path for login, uid in scene.accounts.unrecorded().items() for path in (key_file(login), sudo_file(uid))}
    for path in (*(KEYS.iterdir() if KEYS.is_dir() else ()), *sudo_files()):
        if path not in known and owned_files.remove(path) and not path.name.startswith("."):
            scene.repairs.append(f"removed {path}")


def tear_down_sshd(scene: SyncContext) -> None:
    """With the last account go the drop-in and its group."""
    if GROUP in scene.ledger.common.groups and not (
        scene.wanted or scene.ledger.present() or scene.accounts.unrecorded()
    ):
        scene.sshd.wire_out(scene.ledger)
        owned_files.remove(KEYS)
        scene.accounts.remove_group(GROUP)


def clean_up(scene: SyncContext, claim: str) -> int:
    """Remove a team's accounts with all that they run, and then their homes. Give how many there were, or raise."""
    ledger, scene.problems = scene.ledger, []
    if damaged := scene.accounts.unrecorded():
        raise HostwardError(f"Cannot tell if an account is the team's. {ledger.damaged[next(iter(damaged.values()))]}")
    of_later_claim = {uid for uid in scene.wanted if uid in scene.wishes.accounts}
    leaving = [entry for entry in ledger.present() if entry.account.of_team and entry.account.uid not in of_later_claim]
    uids = {entry.account.uid for entry in leaving}
    scene.wanted = {uid: wish for uid, wish in scene.wanted.items() if uid not in uids}
    remove_keys_and_sudo(scene, leaving)
    remove_accounts(scene, leaving, uids)
    if scene.problems:
        raise HostwardError(f"Could not remove the user {scene.problems[0].user}: {scene.problems[0].message}")
    scene.running = processes.running_as(uids)
    if left := next((entry.account for entry in leaving if has_remains(scene, entry.account)), None):
        raise HostwardError(f"The check failed: the account {left.login}, or a process of it, is left.")
    for entry in list(ledger.entries.values()):
        if base_claim_id(entry.claim) == base_claim_id(claim) and entry.stage == "gone":
            homes.remove(entry)
            ledger.put(replace(entry, claim="", made_home=False))
    needed = {group for wish in scene.wanted.values() for group in wish.account.groups}
    for group in set(ledger.common.groups) - needed - {GROUP}:
        scene.accounts.remove_group(group)
    sudo_expiry.ensure_timer()
    tear_down_sshd(scene)
    return len(leaving)
