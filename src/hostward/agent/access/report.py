"""What a round tells the hub. An account that is not as wished is described from the disk, and never from the wish."""

import os
import re

from msgspec.structs import replace

from hostward.agent.access.ledger import Entry
from hostward.agent.access.logins import ended_old_logins
from hostward.agent.access.paths import GROUP, key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.wire.access import GROUPS_LIMIT, MESSAGE_LIMIT, UNKNOWN_KEYS, Account, ObservedAccount, State
from hostward.wire.ssh_keys import KEYS_LIMIT, fingerprints_in


def state_of(scene: SyncContext) -> State:
    accounts = [_held(scene, entry) for entry in scene.ledger.present() if has_remains(scene, entry.account)]
    accounts += [_unrecorded(scene, login, uid) for login, uid in scene.accounts.unrecorded().items()]
    coming = [wish.held for uid, wish in scene.wanted.items() if uid not in scene.in_place]
    problems = dict.fromkeys(replace(each, message=short(each.message)) for each in scene.problems)
    return State(
        _by_uid(accounts), _by_uid(coming), tuple(problems), scene.ledger.common.repair, ended_old_logins(scene)
    )


def has_remains(scene: SyncContext, account: Account) -> bool:
    """Whether anything is left of it but its home."""
    if scene.accounts.exists(account) or scene.running.get(account.uid) or os.path.lexists(sudo_file(account.uid)):
        return True
    return os.path.lexists(key_file(account.login)) and not scene.has_passed_on(account)


def short(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= MESSAGE_LIMIT else f"{text[: MESSAGE_LIMIT - 3]}..."


def _by_uid(accounts: list[ObservedAccount]) -> tuple[ObservedAccount, ...]:
    return tuple(sorted(accounts, key=lambda held: held.uid))


def _unrecorded(scene: SyncContext, login: str, uid: int) -> ObservedAccount:
    """Its key file names the user."""
    try:
        named = re.search(r"from the HostUser (\S+/\S+)[.]$", key_file(login).read_text(errors="replace"), re.MULTILINE)
    except OSError:
        named = None
    return _held(scene, Entry(Account(named[1] if named else f"unknown/{uid}", login, uid), "changing"))


def _held(scene: SyncContext, entry: Entry) -> ObservedAccount:
    account, uid = entry.account, entry.account.uid
    if uid in scene.in_place:
        return scene.wanted[uid].held
    try:
        text = key_file(account.login).read_text(errors="replace")
        keys = fingerprints_in(text)
    except FileNotFoundError:
        text, keys = "", []
    except OSError:
        text, keys = "", [UNKNOWN_KEYS]
    expiry = scene.sshd.expiry_option(account.expires)
    expires = text and all(line.startswith(("#", expiry)) for line in text.splitlines())
    running = [process for process in scene.running.get(uid, ()) if not process.is_manager]
    return ObservedAccount(
        user=account.user,
        login=account.login,
        uid=uid,
        keys=tuple(keys if len(keys) <= KEYS_LIMIT else (*keys[:KEYS_LIMIT], UNKNOWN_KEYS)),
        sudo=os.path.lexists(sudo_file(uid)),
        groups=tuple(sorted(group[:32] for group in scene.accounts.groups_of(account.login) - {GROUP}))[:GROUPS_LIMIT],
        expires=account.expires if expires else 0,
        locked=not entry.wanted,
        logins=sum(process.is_login for process in running),
        running=bool(running),
        ends_logins=True,
    )
