"""Who can log in where, from what hosts have reported and not from what was asked for."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hostward.api.host_access import Reach, host_access, rosters_of
from hostward.api.hosts import AccessStatus, Host
from hostward.api.rosters import AccessRosterSpec, Account
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.web.dashboard.visit import Page, Visit
from hostward.hub.web.teams import access_of_team


class _Alike(NamedTuple):
    confirmed: str
    offered: str
    reach: str


@dataclass
class Row:
    account: Account
    user: HostUser | None = None
    hosts: int = 0
    unconfirmed: int = 0
    """Of those, how many were sent it and have not answered."""
    out_of_reach: int = 0
    is_revoked: bool = False
    has_expired: bool = False


async def listing(visit: Visit) -> Page:
    visit.require(HostUser)
    if not visit.team:
        visit.require(Host)
    fleet, (groups, roster) = visit.fleet, _reports(visit)
    rows: dict[str, Row] = {}
    for alike, count in groups.items():
        confirmed, offered = ({a.user: a for a in roster(name).accounts if a.opens} for name in alike[:2])
        for name, account in (confirmed | offered).items():
            row = rows.setdefault(name, Row(account))
            row.hosts += count
            row.unconfirmed += 0 if name in confirmed else count
            row.out_of_reach += 0 if alike.reach == Reach.ONLINE else count
    for user in fleet.all(HostUser):
        wished = Account(user=str(user.key), login=user.spec.login, uid=user.status.uid, sudo=user.spec.sudo)
        rows.setdefault(str(user.key), Row(wished)).user = user
    for row in rows.values():
        row.is_revoked = row.user.revoked if row.user else visit.team in ("", row.account.key.namespace)
        row.has_expired = 0 < row.account.expires <= now().timestamp()
    words = visit.query.get("q", "").lower().split()
    found = (row for row in rows.values() if all(w in f"{row.account.user} {row.account.login}".lower() for w in words))
    ordered = sorted(found, key=lambda row: (not row.is_revoked, row.account.login, row.account.user))
    return Page("access", "Access", {"paged": visit.paged(ordered), "q": visit.query.get("q", "")})


def _reports(visit: Visit) -> tuple[Counter[_Alike], Callable[[str], AccessRosterSpec]]:
    caches, empty = visit.sources.context.caches, AccessRosterSpec()
    if visit.team:
        overview = access_of_team(caches, visit.team)
        groups = Counter(_alike(each.access, each.reach) for each in overview.hosts)
        return groups, lambda name: overview.rosters.get(name, empty)
    caches.hosts.add_index("accounts", _accounts_of)
    sizes = ((each, len(caches.hosts.by_index("accounts", each))) for each in caches.hosts.index_values("accounts"))
    groups = Counter({_Alike(*each.split("/")): size for each, size in sizes})
    return groups, lambda name: found.spec if (found := caches.rosters.get(name)) else empty


def _accounts_of(host: Host) -> Iterator[str]:
    if rosters_of(host.status.access):
        yield "/".join(_alike(host.status.access, host_access(host).reach))


def _alike(access: AccessStatus | None, reach: Reach) -> _Alike:
    return _Alike(access.confirmed, access.offered, reach) if access else _Alike("", "", reach)
