"""Marks the accounts whose logins outlived a loss of access, because the host's agent could not end them.

The mark stays in the host's roster until an upgraded agent reports that it has ended those logins.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from hostward.api.rosters import Account
from hostward.wire.access import UNKNOWN_KEYS


def with_old_logins(
    reported: Iterable[Account], before: Iterable[Account], offered: Iterable[Account], ended: Collection[int]
) -> list[Account]:
    """Give those of the `reported` accounts that may have logins with more access than the account has now.

    `before` is the host's last report. `offered` is what it was sent since, and may have had for a while.
    """
    last = {account.uid: account for account in before}
    sent = {account.uid: account for account in offered}
    found = []
    for account in reported:
        earlier = [last[account.uid]] if account.uid in last else []
        was_marked = any(each.old_logins for each in earlier) and account.uid not in ended
        if account.revision and account.uid in sent:
            earlier.append(sent[account.uid])
        is_new_loss = not account.ends_logins and any(_has_lost(each, account) for each in earlier)
        if (was_marked or is_new_loss) and not account.locked:
            found.append(account)
    return found


def marked(accounts: Iterable[Account], uids: Collection[int]) -> list[Account]:
    """Set `old_logins` on the accounts with these UIDs, and clear it on the others."""
    return [replace(each, old_logins=each.uid in uids) for each in accounts]


def _has_lost(before: Account, after: Account) -> bool:
    lost_key = UNKNOWN_KEYS not in after.keys and not set(before.keys) <= {*after.keys, UNKNOWN_KEYS}
    return lost_key or (before.sudo and not after.sudo) or not set(before.groups) <= set(after.groups)
