"""Which accounts a host is to have."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import msgspec

from hostward.api import rosters
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.users import HostUser, HostUserID
from hostward.hub.features.access.wanted import Wanted, no_more_than
from hostward.wire import access
from hostward.wire.ssh_keys import KEYS_LIMIT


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

    def document(self, claim: str) -> bytes:
        accounts = tuple(each.encoded for each in self.accounts)
        document = access.Document(1, accounts, claim, self.keep, self.end_logins, self.left_out, self.keep_logins)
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
    # An account with a UID that this store never gave falls under the revocation of its user's name.
    records = [own] if own else ids if user is None else []
    if records and all(each.spec.revoked for each in records):
        return Fate.REMOVE_AND_END if any(each.spec.end_logins for each in records) else Fate.REMOVE
    if not (user and uid_of(user, ids)):
        return Fate.KEEP
    has_lost_the_host = uid == user.status.uid
    return Fate.REMOVE_AND_END if has_lost_the_host and user.ends_logins else Fate.REMOVE


def predates_restore(account: rosters.Account, user: HostUser | None, ids: Collection[HostUserID]) -> bool:
    """Whether the store has only the backup's word on this account. The host may have a later version, such as a new
    key, so a difference between the two is not a decision to take anything away."""
    is_uid_revoked = any(each.uid == account.uid and each.spec.revoked for each in ids)
    if user is None or user.revoked or user.metadata.unreadable or is_uid_revoked:
        return False
    is_edited = user.metadata.generation > 1
    return not is_edited and set(account.keys).isdisjoint(user.spec.revoked_keys)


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
    return Plan(
        accounts=tuple(sorted(chosen.values(), key=lambda each: each.account.uid)),
        keep=tuple(sorted(keep)),
        end_logins=tuple(sorted(ending)),
        left_out=tuple(sorted(left_out, key=lambda problem: problem.user)[: access.ACCOUNTS_LIMIT // 2]),
        keep_logins=_keeping_logins(each for each, _ in allowed),
    )


def plan_while_paused(
    selected: Collection[Wanted],
    accounts: Iterable[rosters.Account],
    fate: Callable[[rosters.Account], Fate],
    team: str | None,
    is_in_doubt: Callable[[rosters.Account], bool],
) -> Plan | None:
    """Plan for a host that is paused or held: take access away, and give none. None if there is none to take.

    `accounts` are those that the host has or was sent. One that `is_in_doubt` stays as it is.
    """
    declared = {(each.account.user, each.account.uid): each for each in selected}
    reduced: list[Wanted] = []
    keep: list[int] = []
    removed: dict[int, Fate] = {}
    for account in merged(accounts):
        wanted = declared.get((account.user, account.uid))
        if is_in_doubt(account):
            keep.append(account.uid)
        elif wanted and not account.locked and (less := _reduced(wanted, account)):
            reduced.append(less)
        elif wanted or (fate(account) is Fate.KEEP and _belongs(account, team)):
            keep.append(account.uid)
        else:
            removed[account.uid] = fate(account)
    if not (reduced or removed):
        return None
    ending = tuple(uid for uid, end in removed.items() if end is not Fate.REMOVE)
    return Plan(tuple(reduced), tuple(keep), ending, left_out=(), keep_logins=_keeping_logins(selected))


def _belongs(account: rosters.Account, team: str | None) -> bool:
    return team is None or account.key.namespace in (SYSTEM_NAMESPACE, team)


def _keeping_logins(users: Iterable[Wanted]) -> tuple[int, ...]:
    return tuple(sorted(each.account.uid for each in users if each.keeps_logins))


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
    loses_keys = access.UNKNOWN_KEYS not in held.keys and set(left.keys) != set(held.keys)
    loses_rights = (left.sudo, set(left.groups), left.expires) != (held.sudo, set(held.groups), held.expires)
    return less if loses_keys or loses_rights else None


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
            account = msgspec.structs.replace(
                account,
                keys=keys if len(keys) <= 2 * KEYS_LIMIT else (access.UNKNOWN_KEYS, *account.keys),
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
