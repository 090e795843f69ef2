"""Which accounts a host is to have."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

import msgspec

from hostward.api import rosters
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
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

    def document(self, claim: str) -> bytes:
        accounts = tuple(each.encoded for each in self.accounts)
        return msgspec.json.encode(access.Document(1, accounts, claim, self.keep, self.end_logins, self.left_out))


def uid_of(user: HostUser, ids: Iterable[HostUserID]) -> int:
    """The UID with which a user may be sent to hosts, or 0. Its status alone is not enough: a team could write that."""
    given = any(each.uid == user.status.uid and not each.spec.revoked for each in ids)
    return user.status.uid if given and user.status.uid in access.UIDS and not (user.revoked or is_paused(user)) else 0


def fate_of(uid: int, user: HostUser | None, ids: Collection[HostUserID]) -> Fate:
    """Only a decision takes an account away. That the store lacks its user, as during a restore, is none."""
    own = next((each for each in ids if each.uid == uid), None)
    if user and user.revoked:
        return Fate.REMOVE_AND_END if user.ends_logins else Fate.REMOVE
    # An account with a UID that this store never gave falls under the revocation of its user's name.
    records = [own] if own else ids if user is None else []
    if records and all(each.spec.revoked for each in records):
        return Fate.REMOVE_AND_END if any(each.spec.end_logins for each in records) else Fate.REMOVE
    return Fate.REMOVE if user and uid_of(user, ids) else Fate.KEEP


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
    belongs = (SYSTEM_NAMESPACE, team)
    allowed = [(each, _despite_its_hold(each, held) if each.hold else each) for each in selected]
    withheld = {(each.account.user, each.account.uid): each for each, sent in allowed if sent is None}
    selected = [sent for _, sent in allowed if sent]

    def stays(account: rosters.Account) -> bool:
        kept = fate(account) is Fate.KEEP or (account.user, account.uid) in withheld
        return kept and (team is None or account.key.namespace in belongs)

    wanted_uids = {each.account.uid for each in selected}
    taken = {a.login: a.user for a in held if a.uid not in wanted_uids and not a.locked and stays(a)}
    chosen: dict[str, Wanted] = {}
    left_out, keys, size = [_held_back(each) for each in withheld.values()], 0, 0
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
    return Plan(
        accounts=tuple(sorted(chosen.values(), key=lambda each: each.account.uid)),
        keep=tuple(sorted(keep)),
        end_logins=tuple(sorted({account.uid for account, end in fates.items() if end is Fate.REMOVE_AND_END})),
        left_out=tuple(sorted(left_out, key=lambda problem: problem.user)[: access.ACCOUNTS_LIMIT // 2]),
    )


def _despite_its_hold(wanted: Wanted, accounts: Collection[rosters.Account]) -> Wanted | None:
    """What may be sent, if anything. It gives nothing new, and what is to be taken away goes whatever is in doubt."""
    held = next((each for each in accounts if each.uid == wanted.listed.uid and not each.locked), None)
    if held is None or held.revision == wanted.listed.revision:
        return wanted if held else None
    if access.UNKNOWN_KEYS in held.keys:
        return None
    less = no_more_than(wanted, held)
    rights = ((set(each.keys), each.sudo, set(each.groups), each.expires) for each in (less.listed, held))
    return less if next(rights) != next(rights) else None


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
