"""Finds where hosts still give access that was taken away, by comparing what they report with the users.

`status`, `why`, the metrics and the dashboard all go by this. It needs no controller, so it is right with the hub down.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from hostward.api.host_access import Reach
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import Account
from hostward.api.selectors import Selector
from hostward.api.users import HostUser
from hostward.base.text import first_few
from hostward.hub.features.access.host_groups import HostGroup
from hostward.hub.runtime.user_rights import keys_with_old_options
from hostward.wire.access import UNKNOWN_KEYS
from hostward.wire.ssh_keys import fingerprints_in


class Loss(StrEnum):
    """How a user lost the access that a host still gives."""

    USER = "who is revoked or missing from the store"
    UNREADABLE = "which cannot be read"
    HOST = "who no longer applies there"
    EXPIRY = "who has expired"
    PART = "who has lost that"
    OPTIONS = "with options that have been changed since"
    LOGINS = "who was removed there"
    OLD_AGENT = "who has lost access or expired; upgrade the agent, which is too old to end them"


class Excess(NamedTuple):
    """What an account gives and should not."""

    loss: Loss
    keys: tuple[str, ...] = ()
    sudo: bool = False
    groups: tuple[str, ...] = ()


_PARTIAL_LOSSES = (Loss.PART, Loss.OPTIONS, Loss.OLD_AGENT)
"""Losses after which the account stays, on the hosts that the user applies to."""


class _Compared(NamedTuple):
    """An account, compared with its user."""

    user: Key
    excess: Excess | None
    selector: Selector | None
    """None if the excess is the same on every host."""
    selector_text: str


@dataclass(frozen=True)
class PendingRevocation:
    """Access that was taken from a user, and that some hosts still give."""

    user: Key
    excess: Excess
    reach: Reach
    hosts: tuple[str, ...]
    """In order of name."""

    @property
    def cause(self) -> str:
        """Say what each of the hosts does, in words that follow the host's name."""
        loss, keys, sudo, groups = self.excess
        reach_note = "" if self.reach is Reach.ONLINE else f" (the host is {self.reach})"
        if loss is Loss.LOGINS:
            return f"still runs logins or programs of {self.user}, {loss}{reach_note}"
        if loss is Loss.OLD_AGENT:
            return f"may still run logins of {self.user}, {loss}{reach_note}"
        given = [f"the {'keys' if keys[1:] else 'key'} {first_few(keys, 3)}"] if keys else []
        given += ["sudo"] if sudo else []
        given += [f"the {'groups' if groups[1:] else 'group'} {first_few(groups, 3)}"] if groups else []
        return f"still accepts {' and '.join(given)} of {self.user}, {loss}{reach_note}"


def pending_revocations(
    groups: Iterable[HostGroup], find_user: Callable[[Key], HostUser | None], now: datetime, team: str = ""
) -> list[PendingRevocation]:
    """Find the pending revocations of one team's users, or of all users.

    `find_user` must know every one of those users, because a missing user counts as revoked.
    """
    found: defaultdict[tuple[Key, Excess, Reach], set[str]] = defaultdict(set)

    @functools.cache  # rosters differ in a few accounts, and share the rest
    def compare(account: Account) -> _Compared | None:
        key = account.key
        if not key.name or team not in ("", key.namespace):
            return None
        user = find_user(key)
        excess = excess_of(account, user, now)
        if user is None or (excess and excess.loss not in _PARTIAL_LOSSES):
            return _Compared(key, excess, None, "")
        return _Compared(key, excess, user.spec.host_selector, str(user.spec.host_selector))

    for group in groups:
        for user, excess, hosts in _in_group(group, compare):
            found[user, excess, group.reach].update(hosts)
    pending = (PendingRevocation(*key, tuple(sorted(hosts))) for key, hosts in found.items() if hosts)
    return sorted(pending, key=lambda each: (each.user, each.hosts, each.excess))


def excess_of(account: Account, user: HostUser | None, now: datetime) -> Excess | None:
    """Compare an account with its user, on a host that the user applies to."""
    if account.locked and not account.opens:
        return Excess(Loss.LOGINS) if account.running else None
    if user is None or user.revoked or user.status.uid not in (0, account.uid):
        return _whole_account(account, Loss.USER)
    if user.metadata.unreadable:
        return _whole_account(account, Loss.UNREADABLE)
    spec = user.spec
    if spec.expires_at and spec.expires_at <= now and not 0 < account.expires <= now.timestamp():
        return _whole_account(account, Loss.EXPIRY)
    declared = _fingerprints(spec.keys)
    keys = tuple(key for key in account.keys if key not in declared)
    sudo = account.sudo and not spec.sudo
    groups = tuple(group for group in account.groups if group not in spec.groups)
    if keys or sudo or groups:
        return Excess(Loss.PART, keys, sudo, groups)
    if keys := keys_with_old_options(account, user):
        return Excess(Loss.OPTIONS, keys)
    has_expired_unnoticed = not account.ends_logins and 0 < account.expires <= now.timestamp()
    if (account.old_logins or has_expired_unnoticed) and not spec.keep_logins:
        return Excess(Loss.OLD_AGENT)
    return None


def next_expiry(groups: Iterable[HostGroup], users: Iterable[HostUser], now: datetime) -> datetime:
    """Give the next time at which `pending_revocations` may change though its inputs have not."""
    times = {account.expires for group in groups for account in (*group.confirmed.accounts, *group.offered.accounts)}
    moments = [datetime.fromtimestamp(each, UTC) for each in times]
    moments += filter(None, (user.spec.expires_at for user in users))
    return min((each for each in moments if each > now), default=datetime.max.replace(tzinfo=UTC))


def _in_group(
    group: HostGroup, compare: Callable[[Account], _Compared | None]
) -> Iterator[tuple[Key, Excess, list[str]]]:
    """Give each user with an excess in a group, the excess, and the hosts that give it."""
    unselected: dict[str, list[str]] = {"": []}  # most users share a few selectors, and most selectors are empty
    teams = (SYSTEM_NAMESPACE, group.team)
    for account in (*group.confirmed.accounts, *group.offered.accounts):
        if (compared := compare(account)) is None:
            continue
        key, excess, selector, text = compared
        if selector is None:
            outside = []
        elif key.namespace not in teams:
            outside = [host.name for host in group.hosts]
        elif text in unselected:
            outside = unselected[text]
        else:
            outside = unselected[text] = [host.name for host in group.hosts if not selector.matches(host.labels)]
        if outside and (whole := _whole_account(account, Loss.HOST)):
            yield key, whole, outside
        if excess:
            yield key, excess, list({host.name for host in group.hosts}.difference(outside))


@functools.lru_cache(2048)
def _fingerprints(lines: tuple[str, ...]) -> frozenset[str]:
    """Give the keys' fingerprints, and the mark of an unreadable key file, which is reported as another problem."""
    return frozenset((UNKNOWN_KEYS, *fingerprints_in("\n".join(lines))))


def _whole_account(account: Account, loss: Loss) -> Excess | None:
    return Excess(loss, account.keys, account.sudo) if account.opens else None
