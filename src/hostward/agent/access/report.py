"""Builds the report that a sync sends to the hub.

An account that is not fully in place is described from what is on disk, never from what was desired.
"""

import os
import re

from msgspec.structs import replace

from hostward.agent.access.ledger import Entry
from hostward.agent.access.logins import ended_old_logins
from hostward.agent.access.paths import GROUP, key_file, sudo_file
from hostward.agent.access.sync_context import SyncContext
from hostward.wire.access import GROUPS_LIMIT, MESSAGE_LIMIT, UNKNOWN_KEYS, Account, ObservedAccount, State
from hostward.wire.ssh_keys import KEYS_LIMIT, fingerprints_in


def state_of(context: SyncContext) -> State:
    """Return the host's accounts and the sync's problems, as the hub reads them."""
    accounts = [_observe(context, entry) for entry in context.ledger.present() if has_remains(context, entry.account)]
    accounts += [_unrecorded(context, login, uid) for login, uid in context.accounts.unrecorded().items()]
    coming = [target.observed for uid, target in context.wanted.items() if uid not in context.in_place]
    problems = dict.fromkeys(replace(each, message=truncated(each.message)) for each in context.problems)
    return State(
        _by_uid(accounts), _by_uid(coming), tuple(problems), context.ledger.common.repair, ended_old_logins(context)
    )


def has_remains(context: SyncContext, account: Account) -> bool:
    """Return whether anything is left of an account, apart from its home."""
    if context.accounts.exists(account) or context.running.get(account.uid) or os.path.lexists(sudo_file(account.uid)):
        return True
    return os.path.lexists(key_file(account.login)) and not context.is_login_reused(account)


def truncated(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= MESSAGE_LIMIT else f"{text[: MESSAGE_LIMIT - 3]}..."


def _by_uid(accounts: list[ObservedAccount]) -> tuple[ObservedAccount, ...]:
    return tuple(sorted(accounts, key=lambda account: account.uid))


def _unrecorded(context: SyncContext, login: str, uid: int) -> ObservedAccount:
    """Describe an account whose ledger entry is damaged. The comment in its key file names the user."""
    try:
        named = re.search(r"from the HostUser (\S+/\S+)[.]$", key_file(login).read_text(errors="replace"), re.MULTILINE)
    except OSError:
        named = None
    return _observe(context, Entry(Account(named[1] if named else f"unknown/{uid}", login, uid), "changing"))


def _observe(context: SyncContext, entry: Entry) -> ObservedAccount:
    account, uid = entry.account, entry.account.uid
    if uid in context.in_place:
        return context.wanted[uid].observed
    try:
        text = key_file(account.login).read_text(errors="replace")
        keys = fingerprints_in(text)
    except FileNotFoundError:
        text, keys = "", []
    except OSError:
        text, keys = "", [UNKNOWN_KEYS]
    expiry = context.sshd.expiry_option(account.expires)
    expires = text and all(line.startswith(("#", expiry)) for line in text.splitlines())
    running = [process for process in context.running.get(uid, ()) if not process.is_manager]
    return ObservedAccount(
        user=account.user,
        login=account.login,
        uid=uid,
        keys=tuple(keys if len(keys) <= KEYS_LIMIT else (*keys[:KEYS_LIMIT], UNKNOWN_KEYS)),
        sudo=os.path.lexists(sudo_file(uid)),
        groups=tuple(sorted(group[:32] for group in context.accounts.groups_of(account.login) - {GROUP}))[
            :GROUPS_LIMIT
        ],
        expires=account.expires if expires else 0,
        locked=not entry.wanted,
        logins=sum(process.is_login for process in running),
        running=bool(running),
        ends_logins=True,
    )
