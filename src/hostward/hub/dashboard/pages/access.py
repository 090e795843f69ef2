"""The page that shows who can log in where. It goes by what hosts have reported, not by what was asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from hostward.api.host_access import Reach
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.rosters import Account
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.dashboard.page import Page, PageContext
from hostward.hub.features.access.host_groups import HostGroup, groups_in_caches, groups_in_overview
from hostward.hub.features.access.policy import audit_command
from hostward.hub.features.access.revocations import PendingRevocation
from hostward.hub.web.teams import access_of_team

_LOGIN_BLOCKERS = ("NoSshd", "SshdNotRunning", "SshdRefuses")
"""The reasons under which no key opens an account that is there."""


class Login(StrEnum):
    """Whether a user can log in to a host."""

    WORKS = "works"
    UNCONFIRMED = "not confirmed"
    UNSURE = "refusing a key"
    REFUSED = "refusing the account"
    EXPIRED = "expired"
    NO_KEYS = "with no key"


class Rights(NamedTuple):
    """What an account on a host gives its user."""

    sudo: bool
    groups: tuple[str, ...]
    keys: tuple[str, ...]
    expires: int

    @property
    def expires_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.expires, UTC) if self.expires else None


@dataclass
class UserRow:
    """One user's row on the page."""

    key: Key
    login: str
    user: HostUser | None = None
    rights: Counter[Rights] = field(default_factory=Counter)
    """Each different set of rights that hosts give, or may, with the number of those hosts."""
    logins: Counter[Login] = field(default_factory=Counter)
    """Each host counts once."""
    out_of_reach: int = 0
    pending: list[PendingRevocation] = field(default_factory=list)
    command: str = ""

    @property
    def hosts(self) -> int:
        return self.logins[Login.WORKS]

    @property
    def other_hosts(self) -> list[tuple[Login, int]]:
        return [(each, self.logins[each]) for each in Login if each is not Login.WORKS and self.logins[each]]


async def listing(ctx: PageContext) -> Page:
    """Show each user's hosts and rights. Users with pending revocations come first."""
    ctx.require(HostUser)
    if not ctx.team:
        ctx.require(Host)
    fleet, caches = ctx.fleet, ctx.shared_state.context.caches
    groups = groups_in_overview(access_of_team(caches, ctx.team)) if ctx.team else groups_in_caches(caches)
    rows = rows_of(groups, now())
    for user in fleet.all(HostUser):
        rows.setdefault(user.key, UserRow(user.key, user.spec.login)).user = user
    for pending in ctx.shared_state.revocations.pending(ctx.team):
        rows.setdefault(pending.user, UserRow(pending.user, pending.user.name)).pending.append(pending)
    for row in rows.values():
        row.command = audit_command(row.key, fleet) if row.user or row.pending else ""
    words = ctx.query.get("q", "").lower().split()
    found = (row for row in rows.values() if all(word in f"{row.key} {row.login}".lower() for word in words))
    ordered = sorted(found, key=lambda row: (not row.pending, row.login, row.key))
    return Page("access", "Access", {"paged": ctx.paged(ordered), "q": ctx.query.get("q", "")})


def rows_of(groups: Iterable[HostGroup], at: datetime) -> dict[Key, UserRow]:
    """Count, for each user, the hosts by whether the user can log in there and with which rights."""
    rows: dict[Key, UserRow] = {}
    for group in groups:
        count, reasons = len(group.hosts), defaultdict[str, set[str]](set)
        for problem in group.confirmed.problems:
            reasons[problem.user].add(problem.reason)
        outcomes: defaultdict[Key, set[Login]] = defaultdict(set)
        rights: defaultdict[Key, set[Rights]] = defaultdict(set)
        for roster, is_confirmed in ((group.confirmed, True), (group.offered, False)):
            for account in (each for each in roster.accounts if each.opens or not each.locked):
                problems = reasons[""] | reasons[account.user]
                has_expired = 0 < account.expires <= at.timestamp() + group.clock_skew_seconds
                rows.setdefault(account.key, UserRow(account.key, account.login))
                outcomes[account.key].add(_login_state(account, problems, is_confirmed, has_expired))
                if not has_expired and (is_confirmed or not problems):
                    rights[account.key].add(Rights(account.sudo, account.groups, account.keys, account.expires))
        for key, found in outcomes.items():
            rows[key].logins[next(each for each in Login if each in found)] += count
            rows[key].rights.update(dict.fromkeys(rights[key], count))
            rows[key].out_of_reach += 0 if group.reach is Reach.ONLINE else count
    return rows


def _login_state(account: Account, problems: set[str], is_confirmed: bool, has_expired: bool) -> Login:
    """Decide whether an account lets its user in. The first rule that fits decides."""
    if has_expired:
        return Login.EXPIRED
    if not account.keys:
        return Login.NO_KEYS
    if not is_confirmed:
        return Login.REFUSED if problems else Login.UNCONFIRMED
    if problems.intersection(_LOGIN_BLOCKERS):
        return Login.REFUSED
    if "SshdRefusesKey" in problems:  # a host does not report whether it takes the other keys
        return Login.UNSURE if account.keys[1:] else Login.REFUSED
    return Login.WORKS
