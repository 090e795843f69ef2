"""Works out a HostUser's status from what its hosts have reported. This module does no I/O."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from hostward.api.hosts import AccessStatus, Host
from hostward.api.meta import Condition
from hostward.api.rosters import AccessRosterSpec, Problem
from hostward.api.user_reasons import HostUserReason
from hostward.api.users import HostProblem, HostUser
from hostward.base.text import counted
from hostward.hub.features.access.desired import DesiredAccount
from hostward.hub.runtime.status import condition

_MAX_PROBLEMS = 10


@dataclass
class ReportGroup:
    """Hosts that have reported the same, and so are counted in one step."""

    access: AccessStatus
    example: str
    count: int = 0


@dataclass(frozen=True)
class HostCounts:
    """How many hosts a user applies to, and what they have reported."""

    hosts: int
    confirmed: int
    with_account: int
    """How many of the hosts have, or may have, any account of the user."""
    problems: tuple[HostProblem, ...]


def group_hosts(hosts: Iterable[Host]) -> list[ReportGroup]:
    """Group hosts by what they have reported."""
    groups: dict[AccessStatus, ReportGroup] = {}
    for host in hosts:
        access = replace(host.status.access or AccessStatus(), repair=None)
        group = groups.setdefault(access, ReportGroup(access, host.name))
        group.count += 1
        group.example = min(group.example, host.name)
    return list(groups.values())


def count_hosts(
    desired: DesiredAccount, groups: Iterable[ReportGroup], roster: Callable[[str], AccessRosterSpec]
) -> HostCounts:
    """Count the hosts that have confirmed an account, and their problems. `roster` looks a roster up by name."""
    user = desired.account.user
    hosts = confirmed = with_account = 0
    found: dict[tuple[str, str], HostProblem] = {}
    for group in groups:
        reported = roster(group.access.confirmed)
        offered = roster(group.access.offered)
        own = [account for account in reported.accounts if account.user == user]
        is_in_place = any(account.revision == desired.roster_entry.revision for account in own)
        problems = [problem for problem in reported.problems if problem.user in ("", user)]
        if group.access.error and not (is_in_place or problems):
            problems.append(Problem(reason=HostUserReason.FAILED, message=group.access.error))
        hosts += group.count
        if is_in_place and not problems:
            confirmed += group.count
        if own or any(account.user == user for account in offered.accounts):
            with_account += group.count
        for problem in problems:
            first = HostProblem(reason=problem.reason, message=problem.message, host=group.example, hosts=0)
            seen = found.get((problem.reason, problem.message), first)
            more = replace(seen, host=min(seen.host, group.example), hosts=seen.hosts + group.count)
            found[problem.reason, problem.message] = more
    ranked = sorted(found.values(), key=lambda problem: (-problem.hosts, problem.host, problem.message))
    return HostCounts(hosts, confirmed, with_account, tuple(ranked[:_MAX_PROBLEMS]))


def readiness(user: HostUser, desired: DesiredAccount, counts: HostCounts, stale: int, now: datetime) -> Condition:
    """Decide the user's Ready condition. `stale` counts the other hosts that may still accept the user's keys."""
    audit = f"See: hostward user audit {user.name} -n {user.namespace}"
    if desired.bad_keys:
        return condition("Ready", False, HostUserReason.BAD_KEY, " ".join(desired.bad_keys))
    if counts.problems:
        most_common = counts.problems[0]
        others = f" and {most_common.hosts - 1:,} more" if most_common.hosts > 1 else ""
        return condition("Ready", False, most_common.reason, f"On {most_common.host}{others}: {most_common.message}")
    if waiting := counts.hosts - counts.confirmed:
        return condition(
            "Ready", False, HostUserReason.PENDING, f"It waits for {counted(waiting, 'host')} to confirm. {audit}"
        )
    if stale:
        return condition(
            "Ready", False, HostUserReason.PENDING, f"It has yet to leave {counted(stale, 'other host')}. {audit}"
        )
    if user.spec.expires_at and user.spec.expires_at <= now:
        return condition(
            "Ready", False, HostUserReason.EXPIRED, f"It expired at {user.spec.expires_at:%Y-%m-%d %H:%M %Z}."
        )
    if not counts.hosts:
        return condition("Ready", True, HostUserReason.NO_HOSTS, "It applies to no host yet.")
    return condition("Ready", True, HostUserReason.CONFIRMED, f"It is in effect on {counted(counts.hosts, 'host')}.")
