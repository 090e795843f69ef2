"""Works out where a revoked user, or one of their keys, still works. This module does no I/O."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from hostward.api.host_access import AccessOverview, HostAccess
from hostward.api.meta import Key
from hostward.hub.features.access import findings


@dataclass(frozen=True)
class RemainingAccess:
    """What a revocation has not yet taken away."""

    accepting: list[HostAccess]
    """The hosts that accept the key, or may."""
    running: dict[str, int]
    """The hosts on which the locked account has something running, with their open logins."""
    others: dict[Key, list[str]]
    """Other users that one of the same keys opens, with their hosts."""
    reachable: frozenset[str]
    """The hosts that a revocation reaches now."""
    old_logins: list[str]
    """The hosts whose agent removed access, and was too old to end the account's logins."""

    def is_over(self, ends_logins: bool) -> bool:
        """Say whether waiting can change nothing more."""
        awaited = {*(host.name for host in self.accepting), *(self.running if ends_logins else ())}
        return not awaited & self.reachable


def remaining_access(
    overview: AccessOverview, user: Key, keys: Collection[str], whole: bool, now: datetime
) -> RemainingAccess:
    """Find what remains of the `whole` user, or only of `keys`.

    An expired key counts, since only the host's clock stops it.
    """
    own = findings.of_user(overview, user)
    hosts = [found.host for found in own if (found.account.opens if whole else found.accepts(keys))]
    accepting = {host.name: host for host in (*hosts, *findings.unknown_hosts(overview, user.namespace))}
    running: dict[str, int] = {}
    for found in own:
        if whole and found.account.running:
            running[found.host.name] = running.get(found.host.name, 0) + found.account.logins
    others: dict[Key, dict[str, None]] = {}
    for found in findings.accounts_where(
        overview, lambda each: each.key != user and any(key in keys for key in each.keys)
    ):
        if not found.has_expired(now):
            others.setdefault(found.account.key, {})[found.host.name] = None
    return RemainingAccess(
        accepting=[accepting[name] for name in sorted(accepting)],
        running=running,
        others={other: list(names) for other, names in others.items()},
        reachable=frozenset(host.name for host in overview.hosts if host.takes_revocations),
        old_logins=findings.hosts_with_old_logins(own),
    )
