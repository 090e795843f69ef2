"""Where a revoked user, or one of their keys, still works. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from hostward.api.host_access import AccessOverview, HostAccess
from hostward.api.meta import Key
from hostward.cli.user import findings


@dataclass(frozen=True)
class Remains:
    accepting: list[HostAccess]
    """Those that accept the key, or may."""
    running: dict[str, int]
    """The hosts on which the locked account has something running, with their open logins."""
    others: dict[Key, list[str]]
    """Other users that one of the same keys opens, with their hosts."""
    reachable: frozenset[str]
    old_logins: list[str]
    """The hosts whose agent removed access, and was too old to end the account's logins."""

    def is_over(self, ends_logins: bool) -> bool:
        """Whether waiting can change nothing more."""
        awaited = {*(host.name for host in self.accepting), *(self.running if ends_logins else ())}
        return not awaited & self.reachable


def remains_of(overview: AccessOverview, user: Key, keys: Collection[str], whole: bool, now: datetime) -> Remains:
    """Of the `whole` user, or only of `keys`. An expired key counts: only the host's clock keeps it out."""
    own = findings.of_user(overview, user)
    hosts = [found.host for found in own if (found.account.opens if whole else found.accepts(keys))]
    accepting = {host.name: host for host in (*hosts, *findings.unknown_hosts(overview, user.namespace))}
    running: dict[str, int] = {}
    for found in own:
        if whole and found.account.running:
            running[found.host.name] = running.get(found.host.name, 0) + found.account.logins
    others: dict[Key, dict[str, None]] = {}
    for found in findings.findings(overview, lambda each: each.key != user and any(key in keys for key in each.keys)):
        if not found.has_expired(now):
            others.setdefault(found.account.key, {})[found.host.name] = None
    return Remains(
        accepting=[accepting[name] for name in sorted(accepting)],
        running=running,
        others={other: list(names) for other, names in others.items()},
        reachable=frozenset(host.name for host in overview.hosts if host.takes_revocations),
        old_logins=findings.hosts_with_old_logins(own),
    )
