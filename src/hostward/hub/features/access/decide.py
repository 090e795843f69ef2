"""Which accounts a host is to have."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import msgspec

from hostward.api import rosters
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.users import HostUser, HostUserID
from hostward.hub.features.access.wanted import Wanted, earlier_expiry, no_more_than, wanted_of, with_rights
from hostward.hub.runtime.user_rights import keys_with_old_options, withdrawn_from
from hostward.wire import access
from hostward.wire.ssh_keys import KEYS_LIMIT, key_id, key_id_in


class Fate(Enum):
    """Of an account that a host has, and that is not among those wanted there."""

    KEEP = auto()
    REMOVE = auto()
    REMOVE_AND_END = auto()


@dataclass(frozen=True)
class Plan:
    accounts: tuple[Wanted, ...]
    keep: tuple[int, ...]
    end_logins: tuple[int, ...]
    left_out: tuple[access.Problem, ...]
    keep_logins: tuple[int, ...]
    end_old_logins: tuple[int, ...]

    def document(self, claim: str) -> bytes:
        accounts = tuple(each.encoded for each in self.accounts)
        document = access.Document(
            1, accounts, claim, self.keep, self.end_logins, self.left_out, self.keep_logins, self.end_old_logins
        )
        return msgspec.json.encode(document)


def uid_of(user: HostUser, ids: Iterable[HostUserID]) -> int:
    """The UID with which a user may be sent to hosts, or 0. Its status alone is not enough: a team could write that."""
    given = any(each.uid == user.status.uid and not each.spec.revoked for each in ids)
    grants_nothing = user.revoked or user.metadata.unreadable
    return user.status.uid if given and user.status.uid in access.UIDS and not grants_nothing else 0


def fate_of(uid: int, user: HostUser | None, ids: Collection[HostUserID]) -> Fate:
    """Only a decision takes an account away. That the store lacks its user, as during a restore, is none."""
    own = next((each for each in ids if each.uid == uid), None)
    if user and (user.revoked or user.metadata.unreadable):
        return Fate.REMOVE_AND_END if user.ends_logins else Fate.REMOVE
    # An account with a UID that this store never gave falls under the revocation of its user's name, unless a
    # restore brought that revocation back: the name may have been given again after the backup.
    records = [own] if own else []
    if own is None and user is None and not all(each.spec.from_backup for each in ids):
        records = list(ids)
    if records and all(each.spec.revoked for each in records):
        return Fate.REMOVE_AND_END if any(each.spec.end_logins for each in records) else Fate.REMOVE
    if not (user and uid_of(user, ids)):
        return Fate.KEEP
    has_lost_the_host = uid == user.status.uid
    return Fate.REMOVE_AND_END if has_lost_the_host and user.ends_logins else Fate.REMOVE


def after_restore(
    account: rosters.Account, user: HostUser | None, ids: Collection[HostUserID], *, is_deselected: bool = False
) -> Wanted | Fate | None:
    """Decide for an account that may be newer than the backup. None if its user is missing, revoked or unreadable.

    The host may have a later key, right or team than the store, so a difference between the two takes nothing away.
    Only what the user has lost since the restore does. `is_deselected` says that it has lost this host.
    """
    is_uid_revoked = any(each.uid == account.uid and each.spec.revoked for each in ids)
    if user is None or user.revoked or user.metadata.unreadable or is_uid_revoked:
        return None
    if is_deselected:
        return Fate.REMOVE_AND_END if user.ends_logins else Fate.REMOVE
    withdrawn, wanted = withdrawn_from(user), wanted_of(user, account.uid)
    expires = wanted.account.expires if withdrawn.has_earlier_expiry else 0
    rights = msgspec.structs.replace(
        account,
        sudo=account.sudo and not withdrawn.sudo,
        groups=tuple(each for each in account.groups if each not in withdrawn.groups),
        expires=earlier_expiry(account.expires, expires),
    )
    changed_keys = {*map(key_id_in, withdrawn.key_lines), *map(key_id, user.spec.revoked_keys)}
    differing_keys = {*account.keys} - {*wanted.listed.keys} | {*keys_with_old_options(account, user)}
    loses_key = any(key_id(each) in changed_keys for each in differing_keys)
    if account.locked or not (loses_key or rights != account):
        return Fate.KEEP
    if account.login != user.spec.login:  # it is a later user of that name, whose account the store cannot describe
        return Fate.REMOVE_AND_END if user.ends_logins else Fate.REMOVE
    return with_rights(wanted, account, rights)


def plan_for(
    selected: Iterable[Wanted],
    held: Collection[rosters.Account],
    offered: Collection[rosters.Account],
    fate: Callable[[rosters.Account], Fate],
    team: str | None,
) -> Plan:
    """`team` is the one that holds the host; empty if none does, and None if none ever has, as far as the store knows.

    Of two users with one login, the one that the host has stays; then the hub's own goes first; then the older.
    """
    there = {account.uid for account in held if not account.locked}
    allowed = [(each, _despite_its_hold(each, held) if each.hold or each.is_paused else each) for each in selected]
    withheld = {(each.account.user, each.account.uid): each for each, sent in allowed if sent is None}
    selected = [sent for _, sent in allowed if sent]

    def stays(account: rosters.Account) -> bool:
        kept = fate(account) is Fate.KEEP or (account.user, account.uid) in withheld
        return kept and _belongs(account, team)

    wanted_uids = {each.account.uid for each in selected}
    taken = {a.login: a.user for a in held if a.uid not in wanted_uids and not a.locked and stays(a)}
    chosen: dict[str, Wanted] = {}
    left_out, keys, size = [_held_back(each) for each in withheld.values() if each.hold], 0, 0
    for each in sorted(
        selected, key=lambda w: (w.account.uid not in there, w.account.of_team, w.since, w.account.user)
    ):
        account = each.account
        if first := taken.get(account.login):
            message = f"The login {account.login} is also that of {first[:200]}, which has it here."
            left_out.append(access.Problem("Conflict", message, account.user, each.listed.revision))
        elif limit := _limit_passed(len(chosen) + 1, keys + len(account.keys), size + len(each.encoded)):
            left_out.append(
                access.Problem("TooMany", f"The host is at its limit of {limit}.", account.user, each.listed.revision)
            )
        else:
            taken[account.login] = account.user
            chosen[account.login], keys, size = each, keys + len(account.keys), size + len(each.encoded)

    uids = {each.account.uid for each in chosen.values()}
    fates = {account: fate(account) for account in (*held, *offered) if account.uid not in uids}
    keep = {account.uid for account in fates if stays(account)}
    ending = {account.uid for account, end in fates.items() if end is not Fate.REMOVE} - keep
    keep_logins = _keeping_logins(each for each, _ in allowed)
    return Plan(
        accounts=tuple(sorted(chosen.values(), key=lambda each: each.account.uid)),
        keep=tuple(sorted(keep)),
        end_logins=tuple(sorted(ending)),
        left_out=tuple(sorted(left_out, key=lambda problem: problem.user)[: access.ACCOUNTS_LIMIT // 2]),
        keep_logins=keep_logins,
        end_old_logins=_with_old_logins(held, keep_logins),
    )


def plan_while_paused(
    selected: Collection[Wanted],
    accounts: Collection[rosters.Account],
    fate: Callable[[rosters.Account], Fate],
    team: str | None,
    if_newer: Callable[[rosters.Account], Wanted | Fate | None],
) -> Plan | None:
    """Plan for a host that is paused or held: take access away, and give none. None if there is none to take.

    `accounts` are those that the host has or was sent. `if_newer` decides for one that may be newer than the backup,
    and gives None for any other.
    """
    declared = {(each.account.user, each.account.uid): each for each in selected}
    reduced: list[Wanted] = []
    keep: list[int] = []
    removed: dict[int, Fate] = {}
    for account in merged(accounts):
        wanted = declared.get((account.user, account.uid))
        decided = if_newer(account)
        if isinstance(decided, Wanted):
            reduced.append(decided)
        elif decided is Fate.KEEP:
            keep.append(account.uid)
        elif decided:
            removed[account.uid] = decided
        elif wanted and not account.locked and (less := _reduced(wanted, account)):
            reduced.append(less)
        elif wanted or (fate(account) is Fate.KEEP and _belongs(account, team)):
            keep.append(account.uid)
        else:
            removed[account.uid] = fate(account)
    keep_logins = _keeping_logins((*selected, *reduced))
    end_old_logins = _with_old_logins(accounts, keep_logins)
    if not (reduced or removed or end_old_logins):
        return None
    ending = tuple(uid for uid, end in removed.items() if end is not Fate.REMOVE)
    return Plan(tuple(reduced), tuple(keep), ending, (), keep_logins, end_old_logins)


def _belongs(account: rosters.Account, team: str | None) -> bool:
    return team is None or account.key.namespace in (SYSTEM_NAMESPACE, team)


def _keeping_logins(users: Iterable[Wanted]) -> tuple[int, ...]:
    return tuple(sorted({each.account.uid for each in users if each.keeps_logins}))


def _with_old_logins(accounts: Iterable[rosters.Account], keep_logins: Collection[int]) -> tuple[int, ...]:
    return tuple(sorted({each.uid for each in accounts if each.old_logins and each.uid not in keep_logins}))


def _despite_its_hold(wanted: Wanted, accounts: Collection[rosters.Account]) -> Wanted | None:
    """What may be sent, if anything. It gives nothing new, and what is to be taken away goes whatever is in doubt."""
    held = next((each for each in accounts if each.uid == wanted.listed.uid and not each.locked), None)
    if held is None or held.revision == wanted.listed.revision:
        return wanted if held else None
    return _reduced(wanted, held)


def _reduced(wanted: Wanted, held: rosters.Account) -> Wanted | None:
    """The host's account without what the user has lost, or None if the user has lost nothing of it."""
    less = no_more_than(wanted, held)
    left = less.listed
    loses_keys = access.UNKNOWN_KEYS not in held.keys and not set(held.keys) <= set(wanted.listed.keys)
    loses_rights = (left.sudo, set(left.groups), left.expires) != (held.sudo, set(held.groups), held.expires)
    return less if loses_keys or loses_rights or keys_with_old_options(held, wanted.user) else None


def _held_back(wanted: Wanted) -> access.Problem:
    assert wanted.hold is not None
    return access.Problem(
        "Held", wanted.hold.message[: access.MESSAGE_LIMIT], wanted.account.user, wanted.listed.revision
    )


def merged(offered: Iterable[rosters.Account]) -> tuple[rosters.Account, ...]:
    """One entry for each UID, with all that any of them gives. The last one's revision stands."""
    found: dict[int, rosters.Account] = {}
    for account in offered:
        if (old := found.get(account.uid)) and old != account:
            keys = tuple(dict.fromkeys((*old.keys, *account.keys)))
            lines = tuple(dict.fromkeys((*old.key_lines, *account.key_lines)))
            are_lines_known = all(each.key_lines or not each.keys for each in (old, account))
            account = msgspec.structs.replace(
                account,
                keys=keys if len(keys) <= 2 * KEYS_LIMIT else (access.UNKNOWN_KEYS, *account.keys),
                key_lines=lines if are_lines_known and len(lines) <= 2 * KEYS_LIMIT else (),
                sudo=old.sudo or account.sudo,
                expires=old.expires and account.expires and max(old.expires, account.expires),
            )
        found[account.uid] = account
    return tuple(found[uid] for uid in sorted(found))


def _limit_passed(accounts: int, keys: int, size: int) -> str:
    rows = (
        (accounts > access.ACCOUNTS_LIMIT, f"{access.ACCOUNTS_LIMIT:,} users"),
        (keys > access.HOST_KEYS_LIMIT, f"{access.HOST_KEYS_LIMIT:,} keys"),
        (size > access.BYTES_LIMIT, f"{access.BYTES_LIMIT >> 20} MiB of keys"),
    )
    return next((words for passed, words in rows if passed), "")
