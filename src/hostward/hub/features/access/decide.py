"""Decides which accounts a host is to have, to keep and to lose. This module does no I/O."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import msgspec

from hostward.api import rosters
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.user_reasons import HostUserReason
from hostward.api.users import HostUser, HostUserID
from hostward.hub.features.access.desired import (
    DesiredAccount,
    desired_account,
    earlier_expiry,
    limited_to,
    with_rights,
)
from hostward.hub.runtime.user_rights import keys_with_old_options, withdrawn_from
from hostward.wire import access
from hostward.wire.ssh_keys import KEYS_LIMIT, key_id, key_id_in


class Disposition(Enum):
    """What becomes of an account that a host has, and that is not among those desired there."""

    KEEP = auto()
    REMOVE = auto()
    REMOVE_AND_END = auto()
    """Remove the account, and end its logins and processes."""


@dataclass(frozen=True)
class Plan:
    """What one host is told: the accounts to put in place, and by UID what to do with its other accounts."""

    accounts: tuple[DesiredAccount, ...]
    keep: tuple[int, ...]
    end_logins: tuple[int, ...]
    left_out: tuple[access.Problem, ...]
    keep_logins: tuple[int, ...]
    end_old_logins: tuple[int, ...]

    def document(self, claim: str) -> bytes:
        """Encode the plan as the document of the `access` setting."""
        accounts = tuple(each.encoded for each in self.accounts)
        document = access.Document(
            1, accounts, claim, self.keep, self.end_logins, self.left_out, self.keep_logins, self.end_old_logins
        )
        return msgspec.json.encode(document)


def uid_of(user: HostUser, ids: Iterable[HostUserID]) -> int:
    """Give the UID with which a user may be sent to hosts, or 0.

    The user's status alone is not trusted, because a team could write that. A HostUserID must confirm it.
    """
    given = any(each.uid == user.status.uid and not each.spec.revoked for each in ids)
    grants_nothing = user.revoked or user.metadata.unreadable
    return user.status.uid if given and user.status.uid in access.UIDS and not grants_nothing else 0


def disposition_of(uid: int, user: HostUser | None, ids: Collection[HostUserID]) -> Disposition:
    """Decide for an account that a host has and that is not desired there.

    Only a recorded decision removes an account. That the store lacks the user, as during a restore, is no decision.
    """
    own = next((each for each in ids if each.uid == uid), None)
    if user and (user.revoked or user.metadata.unreadable):
        return _removal_of(user)
    # An account with a UID that this store never gave falls under the revocation of its user's name, unless a
    # restore brought that revocation back: the name may have been given again after the backup.
    records = [own] if own else []
    if own is None and user is None and not all(each.spec.from_backup for each in ids):
        records = list(ids)
    if records and all(each.spec.revoked for each in records):
        return Disposition.REMOVE_AND_END if any(each.spec.end_logins for each in records) else Disposition.REMOVE
    if not (user and uid_of(user, ids)):
        return Disposition.KEEP
    has_lost_the_host = uid == user.status.uid
    return Disposition.REMOVE_AND_END if has_lost_the_host and user.ends_logins else Disposition.REMOVE


def after_restore(
    account: rosters.Account, user: HostUser | None, ids: Collection[HostUserID], *, is_deselected: bool = False
) -> DesiredAccount | Disposition | None:
    """Decide for an account that may be newer than the backup. None if its user is missing, revoked or unreadable.

    The host may have a later key, right or team than the store, so a difference between the two takes nothing away.
    Only what the user has lost since the restore does. `is_deselected` says that it has lost this host.
    """
    is_uid_revoked = any(each.uid == account.uid and each.spec.revoked for each in ids)
    if user is None or user.revoked or user.metadata.unreadable or is_uid_revoked:
        return None
    if is_deselected:
        return _removal_of(user)
    withdrawn = withdrawn_from(user)
    desired = desired_account(user, account.uid)
    expires = desired.account.expires if withdrawn.has_earlier_expiry else 0
    rights = msgspec.structs.replace(
        account,
        sudo=account.sudo and not withdrawn.sudo,
        groups=tuple(each for each in account.groups if each not in withdrawn.groups),
        expires=earlier_expiry(account.expires, expires),
    )
    changed_keys = {*map(key_id_in, withdrawn.key_lines), *map(key_id, user.spec.revoked_keys)}
    differing_keys = {*account.keys} - {*desired.roster_entry.keys} | {*keys_with_old_options(account, user)}
    loses_key = any(key_id(each) in changed_keys for each in differing_keys)
    if account.locked or not (loses_key or rights != account):
        return Disposition.KEEP
    if account.login != user.spec.login:  # it is a later user of that name, whose account the store cannot describe
        return _removal_of(user)
    return with_rights(desired, account, rights)


def plan_for(
    selected: Iterable[DesiredAccount],
    reported: Collection[rosters.Account],
    offered: Collection[rosters.Account],
    disposition: Callable[[rosters.Account], Disposition],
    team: str | None,
) -> Plan:
    """Plan for a host that is not paused.

    `selected` are the accounts of the users that apply to the host. `reported` are those that it has confirmed, and
    `offered` those that it was sent since. `team` is the team that has the host: empty if none does, and None if, as
    far as the store knows, none ever has.

    Of two users with one login, the one that the host has stays. Otherwise an administrator's user wins, and then the
    older.
    """
    present = {account.uid for account in reported if not account.locked}
    selected = list(selected)
    sendable: list[DesiredAccount] = []
    withheld: dict[tuple[str, int], DesiredAccount] = {}
    for each in selected:
        allowed = _without_new_access(each, reported) if each.hold or each.is_paused else each
        if allowed is None:
            withheld[each.account.user, each.account.uid] = each
        else:
            sendable.append(allowed)

    def priority(each: DesiredAccount) -> tuple[bool, bool, float, str]:
        return each.account.uid not in present, each.account.of_team, each.created_at, each.account.user

    def stays(account: rosters.Account) -> bool:
        kept = disposition(account) is Disposition.KEEP or (account.user, account.uid) in withheld
        return kept and _may_stay_with_team(account, team)

    desired_uids = {each.account.uid for each in sendable}
    user_by_login = {a.login: a.user for a in reported if a.uid not in desired_uids and not a.locked and stays(a)}
    chosen: dict[str, DesiredAccount] = {}
    left_out = [_withheld_problem(each) for each in withheld.values() if each.hold]
    keys = size = 0
    for each in sorted(sendable, key=priority):
        account = each.account
        if first := user_by_login.get(account.login):
            message = f"The login {account.login} is also that of {first[:200]}, which has it here."
            left_out.append(access.Problem(HostUserReason.CONFLICT, message, account.user, each.roster_entry.revision))
        elif limit := _exceeded_limit(len(chosen) + 1, keys + len(account.keys), size + len(each.encoded)):
            left_out.append(
                access.Problem(
                    HostUserReason.TOO_MANY,
                    f"The host is at its limit of {limit}.",
                    account.user,
                    each.roster_entry.revision,
                )
            )
        else:
            user_by_login[account.login] = account.user
            chosen[account.login] = each
            keys += len(account.keys)
            size += len(each.encoded)

    uids = {each.account.uid for each in chosen.values()}
    dispositions = {account: disposition(account) for account in (*reported, *offered) if account.uid not in uids}
    keep = {account.uid for account in dispositions if stays(account)}
    ending = {account.uid for account, removal in dispositions.items() if removal is not Disposition.REMOVE} - keep
    keep_logins = _keeping_logins(selected)
    return Plan(
        accounts=tuple(sorted(chosen.values(), key=lambda each: each.account.uid)),
        keep=tuple(sorted(keep)),
        end_logins=tuple(sorted(ending)),
        left_out=tuple(sorted(left_out, key=lambda problem: problem.user)[: access.ACCOUNTS_LIMIT // 2]),
        keep_logins=keep_logins,
        end_old_logins=_with_old_logins(reported, keep_logins),
    )


def plan_while_paused(
    selected: Collection[DesiredAccount],
    accounts: Collection[rosters.Account],
    disposition: Callable[[rosters.Account], Disposition],
    team: str | None,
    if_newer: Callable[[rosters.Account], DesiredAccount | Disposition | None],
) -> Plan | None:
    """Plan for a host that is paused or held: take access away, and give none. None if there is none to take.

    `accounts` are those that the host has or was sent. `if_newer` decides for one that may be newer than the backup,
    and gives None for any other.
    """
    declared = {(each.account.user, each.account.uid): each for each in selected}
    reduced: list[DesiredAccount] = []
    keep: list[int] = []
    removed: dict[int, Disposition] = {}
    for account in merged(accounts):
        desired = declared.get((account.user, account.uid))
        decided = if_newer(account)
        if isinstance(decided, DesiredAccount):
            reduced.append(decided)
        elif decided is Disposition.KEEP:
            keep.append(account.uid)
        elif decided:
            removed[account.uid] = decided
        elif desired and not account.locked and (reduced_account := _reduced(desired, account)):
            reduced.append(reduced_account)
        elif desired or (disposition(account) is Disposition.KEEP and _may_stay_with_team(account, team)):
            keep.append(account.uid)
        else:
            removed[account.uid] = disposition(account)
    keep_logins = _keeping_logins((*selected, *reduced))
    end_old_logins = _with_old_logins(accounts, keep_logins)
    if not (reduced or removed or end_old_logins):
        return None
    ending = tuple(uid for uid, removal in removed.items() if removal is not Disposition.REMOVE)
    return Plan(tuple(reduced), tuple(keep), ending, (), keep_logins, end_old_logins)


def _removal_of(user: HostUser) -> Disposition:
    return Disposition.REMOVE_AND_END if user.ends_logins else Disposition.REMOVE


def _may_stay_with_team(account: rosters.Account, team: str | None) -> bool:
    return team is None or account.key.namespace in (SYSTEM_NAMESPACE, team)


def _keeping_logins(users: Iterable[DesiredAccount]) -> tuple[int, ...]:
    return tuple(sorted({each.account.uid for each in users if each.keeps_logins}))


def _with_old_logins(accounts: Iterable[rosters.Account], keep_logins: Collection[int]) -> tuple[int, ...]:
    return tuple(sorted({each.uid for each in accounts if each.old_logins and each.uid not in keep_logins}))


def _without_new_access(desired: DesiredAccount, accounts: Collection[rosters.Account]) -> DesiredAccount | None:
    """Give what may be sent of a user that is held or paused, or None if nothing may.

    Such a user gets no new access, but still loses whatever has been taken away.
    """
    reported = next((each for each in accounts if each.uid == desired.roster_entry.uid and not each.locked), None)
    if reported is None or reported.revision == desired.roster_entry.revision:
        return desired if reported else None
    return _reduced(desired, reported)


def _reduced(desired: DesiredAccount, reported: rosters.Account) -> DesiredAccount | None:
    """Give the host's account without what the user has lost, or None if the user has lost none of it."""
    reduced_account = limited_to(desired, reported)
    left = reduced_account.roster_entry
    loses_keys = access.UNKNOWN_KEYS not in reported.keys and not set(reported.keys) <= set(desired.roster_entry.keys)
    loses_rights = (left.sudo, set(left.groups), left.expires) != (
        reported.sudo,
        set(reported.groups),
        reported.expires,
    )
    return reduced_account if loses_keys or loses_rights or keys_with_old_options(reported, desired.user) else None


def _withheld_problem(desired: DesiredAccount) -> access.Problem:
    assert desired.hold is not None
    return access.Problem(
        HostUserReason.HELD,
        desired.hold.message[: access.MESSAGE_LIMIT],
        desired.account.user,
        desired.roster_entry.revision,
    )


def merged(offered: Iterable[rosters.Account]) -> tuple[rosters.Account, ...]:
    """Merge accounts into one for each UID, which grants all that any of them does and has the last one's revision."""
    found: dict[int, rosters.Account] = {}
    for account in offered:
        if (old := found.get(account.uid)) and old != account:
            keys = tuple(dict.fromkeys((*old.keys, *account.keys)))
            lines = tuple(dict.fromkeys((*old.key_lines, *account.key_lines)))
            are_lines_known = all(each.key_lines or not each.keys for each in (old, account))
            expires = max(old.expires, account.expires) if old.expires and account.expires else 0
            account = msgspec.structs.replace(
                account,
                keys=keys if len(keys) <= 2 * KEYS_LIMIT else (access.UNKNOWN_KEYS, *account.keys),
                key_lines=lines if are_lines_known and len(lines) <= 2 * KEYS_LIMIT else (),
                sudo=old.sudo or account.sudo,
                expires=expires,
            )
        found[account.uid] = account
    return tuple(found[uid] for uid in sorted(found))


def _exceeded_limit(accounts: int, keys: int, size: int) -> str:
    """Name the limit of one host that these totals exceed, or give ""."""
    if accounts > access.ACCOUNTS_LIMIT:
        return f"{access.ACCOUNTS_LIMIT:,} users"
    if keys > access.HOST_KEYS_LIMIT:
        return f"{access.HOST_KEYS_LIMIT:,} keys"
    if size > access.BYTES_LIMIT:
        return f"{access.BYTES_LIMIT >> 20} MiB of keys"
    return ""
