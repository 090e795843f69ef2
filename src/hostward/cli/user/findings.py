"""What an overview says of accounts. Pure."""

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
class Finding:
    host: HostAccess
    account: Account
    confirmed: bool
    """Else it was sent, and the host may have it by now."""

    def has_expired(self, now: datetime) -> bool:
        return 0 < self.account.expires <= now.timestamp() + self.host.clock_skew_seconds

    def accepts(self, fingerprints: Collection[str]) -> bool:
        return any(key == UNKNOWN_KEYS or key in fingerprints for key in self.account.keys)


def findings(overview: AccessOverview, wanted: Callable[[Account], bool]) -> Iterator[Finding]:
    @functools.cache
    def accounts(roster: str) -> list[Account]:
        return list(filter(wanted, overview.rosters.get(roster, _EMPTY).accounts))

    for host in sorted(overview.hosts, key=lambda host: host.name):
        access = host.access or AccessStatus()
        yield from (Finding(host, account, True) for account in accounts(access.confirmed))
        yield from (Finding(host, account, False) for account in accounts(access.offered))


def of_user(overview: AccessOverview, user: Key) -> list[Finding]:
    name = str(user)
    return list(findings(overview, lambda account: account.user == name))


def hosts_with_old_logins(found: Iterable[Finding]) -> list[str]:
    return sorted({each.host.name for each in found if each.account.old_logins})


def old_logins_advice(user: Key, hosts: Collection[str]) -> str:
    return (
        f"Logins of {user} MAY STILL BE OPEN on {named(hosts)}: the agent there is too old to end them. "
        f"To end them, have an administrator run: {upgrade_command(hosts)}"
    )


def upgrade_command(hosts: Collection[str]) -> str:
    return f"hostward agents upgrade {' '.join(sorted(hosts)) if len(hosts) <= 3 else '--all'}"


def unknown_hosts(overview: AccessOverview, namespace: str = SYSTEM_NAMESPACE) -> list[HostAccess]:
    """Those that may have any account of this namespace."""
    hosts = (host for host in overview.hosts if namespace in (SYSTEM_NAMESPACE, host.team))
    return [h for h in hosts if h.unheard or any(name not in overview.rosters for name in rosters_of(h.access))]


def problems(overview: AccessOverview, host: HostAccess, user: str) -> list[Problem]:
    roster = overview.rosters.get(host.access.confirmed if host.access else "", _EMPTY)
    return [problem for problem in roster.problems if problem.user in ("", user)]


def why_waiting(overview: AccessOverview, host: HostAccess, user: str, now: datetime) -> str:
    if not host.takes_revocations:
        away = host.offline_since and host.reach is Reach.OFFLINE and now - host.offline_since
        return f"offline for {format_duration(away.total_seconds())}" if away else host.reach.value
    said = (host.access.error if host.access else "", *(problem.message for problem in problems(overview, host, user)))
    return next(filter(None, said), "has not answered")


def left_without_sudo(
    overview: AccessOverview, user: Key, after: HostUser | None, declared: Mapping[Key, HostUser | None], now: datetime
) -> list[str]:
    """The hosts on which this user is the last that can log in and use sudo, and would no longer.

    Another user counts only if it works there and is to stay. One that is not in `declared` could not be read.
    """

    def keeps_sudo(wish: HostUser | None, host: HostAccess) -> bool:
        if wish is None or wish.revoked or wish.metadata.unreadable:
            return False
        if wish.spec.expires_at and wish.spec.expires_at <= now:
            return False
        return wish.spec.sudo and bool(wish.spec.keys) and wish.selects(host.team, host.labels)

    losing, covered = set(), set()
    for found in findings(overview, lambda account: account.sudo and bool(account.keys)):
        host, key = found.host, found.account.key
        if not found.confirmed or found.has_expired(now):
            continue
        if key == user:
            losing.update([] if keeps_sudo(after, host) else [host.name])
        elif (key not in declared or keeps_sudo(declared[key], host)) and not problems(overview, host, str(key)):
            covered.add(host.name)
    return sorted(losing - covered)


def named(names: Collection[str], shown: int = 3) -> str:
    return first_few(sorted(names), shown)
