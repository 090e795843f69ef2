"""Finds accounts in an overview of what hosts have reported. This module does no I/O."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from hostward.api.host_access import AccessOverview, HostAccess, Reach, rosters_of
from hostward.api.hosts import AccessStatus
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRosterSpec, Account, Problem
from hostward.api.users import HostUser
from hostward.base.clock import format_duration
from hostward.base.text import first_few
from hostward.wire.access import UNKNOWN_KEYS

_EMPTY = AccessRosterSpec()


@dataclass(frozen=True)
class HostAccount:
    """One account on one host."""

    host: HostAccess
    account: Account
    confirmed: bool
    """Whether the host has reported the account. Otherwise it was sent, and the host may have it by now."""

    def has_expired(self, now: datetime) -> bool:
        """Say whether the account has expired by the host's own clock."""
        return 0 < self.account.expires <= now.timestamp() + self.host.clock_skew_seconds

    def accepts(self, fingerprints: Collection[str]) -> bool:
        """Say whether any of these keys may open the account."""
        return any(key == UNKNOWN_KEYS or key in fingerprints for key in self.account.keys)


def accounts_where(overview: AccessOverview, matches: Callable[[Account], bool]) -> Iterator[HostAccount]:
    """Yield each account that matches, on each host, in the order of the hosts' names."""

    @functools.cache
    def accounts(roster: str) -> list[Account]:
        return list(filter(matches, overview.rosters.get(roster, _EMPTY).accounts))

    for host in sorted(overview.hosts, key=lambda host: host.name):
        access = host.access or AccessStatus()
        yield from (HostAccount(host, account, True) for account in accounts(access.confirmed))
        yield from (HostAccount(host, account, False) for account in accounts(access.offered))


def of_user(overview: AccessOverview, user: Key) -> list[HostAccount]:
    """Give a user's accounts on all hosts."""
    name = str(user)
    return list(accounts_where(overview, lambda account: account.user == name))


def hosts_with_old_logins(found: Iterable[HostAccount]) -> list[str]:
    """Name the hosts on which one of these accounts may have logins that an old agent left open."""
    return sorted({each.host.name for each in found if each.account.old_logins})


def old_logins_advice(user: Key, hosts: Collection[str]) -> str:
    """Say that a user's logins may still be open on these hosts, and how to end them."""
    return (
        f"Logins of {user} MAY STILL BE OPEN on {name_some(hosts)}: the agent there is too old to end them. "
        f"To end them, have an administrator run: {upgrade_command(hosts)}"
    )


def upgrade_command(hosts: Collection[str]) -> str:
    """Give the command that upgrades these hosts' agents."""
    return f"hostward agents upgrade {' '.join(sorted(hosts)) if len(hosts) <= 3 else '--all'}"


def unknown_hosts(overview: AccessOverview, namespace: str = SYSTEM_NAMESPACE) -> list[HostAccess]:
    """Give the hosts whose accounts are not known, and that may have any account of this namespace."""
    hosts = (host for host in overview.hosts if namespace in (SYSTEM_NAMESPACE, host.team))
    return [h for h in hosts if h.unheard or any(name not in overview.rosters for name in rosters_of(h.access))]


def problems(overview: AccessOverview, host: HostAccess, user: str) -> list[Problem]:
    """Give the problems that a host has reported for this user, or for all users."""
    roster = overview.rosters.get(host.access.confirmed if host.access else "", _EMPTY)
    return [problem for problem in roster.problems if problem.user in ("", user)]


def why_waiting(overview: AccessOverview, host: HostAccess, user: str, now: datetime) -> str:
    """Say why a host has not applied a change of this user."""
    if not host.takes_revocations:
        if host.reach is Reach.OFFLINE and host.offline_since:
            return f"offline for {format_duration((now - host.offline_since).total_seconds())}"
        return host.reach.value
    messages = (
        host.access.error if host.access else "",
        *(problem.message for problem in problems(overview, host, user)),
    )
    return next(filter(None, messages), "has not answered")


def left_without_sudo(
    overview: AccessOverview, user: Key, after: HostUser | None, declared: Mapping[Key, HostUser | None], now: datetime
) -> list[str]:
    """Name the hosts on which this user is the last that can log in and use sudo, and would no longer.

    Another user counts only if it works there and is to stay. A user that is not in `declared` could not be read.
    """

    def keeps_sudo(declared_user: HostUser | None, host: HostAccess) -> bool:
        if declared_user is None or declared_user.revoked or declared_user.metadata.unreadable:
            return False
        if declared_user.spec.expires_at and declared_user.spec.expires_at <= now:
            return False
        return (
            declared_user.spec.sudo and bool(declared_user.spec.keys) and declared_user.selects(host.team, host.labels)
        )

    losing = set()
    covered = set()
    for found in accounts_where(overview, lambda account: account.sudo and bool(account.keys)):
        host, key = found.host, found.account.key
        if not found.confirmed or found.has_expired(now):
            continue
        if key == user:
            if not keeps_sudo(after, host):
                losing.add(host.name)
        elif (key not in declared or keeps_sudo(declared[key], host)) and not problems(overview, host, str(key)):
            covered.add(host.name)
    return sorted(losing - covered)


def name_some(names: Collection[str], shown: int = 3) -> str:
    """List the first few names, for a message."""
    return first_few(sorted(names), shown)
