"""Works out how far a user, as it is now declared, has reached its hosts. This module does no I/O."""

import math
from dataclasses import dataclass, field

from hostward.api.host_access import AccessOverview, HostAccess, Reach
from hostward.api.rosters import Account
from hostward.api.users import HostUser
from hostward.hub.features.access import findings
from hostward.hub.features.access.decide import Disposition, after_restore
from hostward.hub.runtime.user_rights import is_deselected, keys_with_old_options
from hostward.wire.ssh_keys import fingerprints_in


@dataclass
class Propagation:
    """Hosts, sorted by what they have of a user."""

    confirmed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The hosts that report a problem, each with its message."""
    waiting: list[HostAccess] = field(default_factory=list)
    too_open: list[HostAccess] = field(default_factory=list)
    """The hosts that still grant something which the user is no longer to have there."""
    newer: list[str] = field(default_factory=list)
    """The hosts that a restore holds, and that keep keys or rights which the store has not had since."""
    old_logins: list[str] = field(default_factory=list)
    """The hosts whose agent removed access, and was too old to end the account's logins."""
    old_agents: list[str] = field(default_factory=list)
    """The hosts whose agent is too old to end the account's logins when it expires."""

    @property
    def is_over(self) -> bool:
        """Whether waiting can change nothing more."""
        awaited = {host.name for host in self.waiting if host.reach is Reach.ONLINE}
        awaited |= {host.name for host in self.too_open if host.takes_revocations}
        return awaited <= self.failed.keys()


def propagation_of(overview: AccessOverview, user: HostUser) -> Propagation:
    """Compare a user with what each host has reported."""
    result = Propagation()
    keys = {fingerprint for line in user.spec.keys for fingerprint in fingerprints_in(line)}
    by_host: dict[str, list[findings.HostAccount]] = {}
    for found in findings.of_user(overview, user.key):
        by_host.setdefault(found.host.name, []).append(found)
    for host in overview.hosts:
        accounts = by_host.get(host.name, [])
        is_selected = host.takes_users and user.selects(host.team, host.labels)
        usable = [found.account for found in accounts if found.account.opens]
        if any(not is_selected or _grants_more(account, user, keys) for account in usable):
            if host.may_be_newer and _keeps_all(host, accounts, user):
                result.newer.append(host.name)
            else:
                result.too_open.append(host)
        if is_selected:
            _add_selected_host(result, overview, host, accounts, user)
    return result


def _add_selected_host(
    result: Propagation,
    overview: AccessOverview,
    host: HostAccess,
    accounts: list[findings.HostAccount],
    user: HostUser,
) -> None:
    if not user.spec.keep_logins:
        result.old_logins += findings.hosts_with_old_logins(accounts)
        if user.spec.expires_at and any(not found.account.ends_logins for found in accounts):
            result.old_agents.append(host.name)
    revision = user.status.revision
    is_in_place = any(found.confirmed and found.account.revision == revision for found in accounts)
    problems = findings.problems(overview, host, str(user.key))
    errors = [problem.message for problem in problems if problem.revision in ("", revision)]
    if host.access and host.access.error and not is_in_place:
        errors.append(host.access.error)
    if errors:
        result.failed[host.name] = errors[0]
    elif is_in_place:
        result.confirmed.append(host.name)
    else:
        result.waiting.append(host)


def _grants_more(account: Account, user: HostUser, keys: set[str]) -> bool:
    """Say whether an account allows anything that the user, whose fingerprints are `keys`, no longer has."""
    if account.revision == user.status.revision:
        return False
    spec = user.spec
    expires = spec.expires_at.timestamp() if spec.expires_at else math.inf
    return (
        not set(account.keys) <= keys
        or bool(keys_with_old_options(account, user))
        or (account.sudo and not spec.sudo)
        or not set(account.groups) <= set(spec.groups)
        or (account.expires or math.inf) > expires
    )


def _keeps_all(host: HostAccess, accounts: list[findings.HostAccount], user: HostUser) -> bool:
    """Say whether the hub leaves all of a held host's accounts of this user as they are."""
    deselected = is_deselected(user, host.labels)
    decisions = (after_restore(found.account, user, (), is_deselected=deselected) for found in accounts)
    return all(decision is Disposition.KEEP for decision in decisions)
