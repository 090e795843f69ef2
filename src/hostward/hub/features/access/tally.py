"""A HostUser's status, from what its hosts have reported."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from hostward.api.hosts import AccessStatus, Host
from hostward.api.meta import Condition
from hostward.api.rosters import AccessRosterSpec, Problem
from hostward.api.users import HostProblem, HostUser
from hostward.base.text import counted
from hostward.hub.features.access.wanted import Wanted
from hostward.hub.runtime.status import condition

_SHOWN = 10


@dataclass
class Alike:
    """Hosts that have reported the same."""

    access: AccessStatus
    example: str
    count: int = 0


@dataclass(frozen=True)
class Tally:
    hosts: int
    confirmed: int
    holding: int
    """How many of them have, or may have, any account of the user."""
    problems: tuple[HostProblem, ...]


def group(hosts: Iterable[Host]) -> list[Alike]:
    groups: dict[AccessStatus, Alike] = {}
    for host in hosts:
        access = replace(host.status.access or AccessStatus(), repair=None)
        alike = groups.setdefault(access, Alike(access, host.name))
        alike.count, alike.example = alike.count + 1, min(alike.example, host.name)
    return list(groups.values())


def tally(wanted: Wanted, groups: Iterable[Alike], roster: Callable[[str], AccessRosterSpec]) -> Tally:
    user, hosts, confirmed, holding = wanted.account.user, 0, 0, 0
    found: dict[tuple[str, str], HostProblem] = {}
    for alike in groups:
        held, offered = roster(alike.access.confirmed), roster(alike.access.offered)
        own = [account for account in held.accounts if account.user == user]
        is_in_place = any(account.revision == wanted.listed.revision for account in own)
        problems = [problem for problem in held.problems if problem.user in ("", user)]
        if alike.access.error and not (is_in_place or problems):
            problems.append(Problem(reason="Failed", message=alike.access.error))
        hosts += alike.count
        confirmed += alike.count if is_in_place and not problems else 0
        holding += alike.count if own or any(account.user == user for account in offered.accounts) else 0
        for problem in problems:
            first = HostProblem(reason=problem.reason, message=problem.message, host=alike.example, hosts=0)
            seen = found.get((problem.reason, problem.message), first)
            more = replace(seen, host=min(seen.host, alike.example), hosts=seen.hosts + alike.count)
            found[problem.reason, problem.message] = more
    ranked = sorted(found.values(), key=lambda problem: (-problem.hosts, problem.host, problem.message))
    return Tally(hosts, confirmed, holding, tuple(ranked[:_SHOWN]))


def ready(user: HostUser, wanted: Wanted, counts: Tally, stale: int, now: datetime) -> Condition:
    """The first row that fits."""
    audit = f"See: hostward user audit {user.name} -n {user.namespace}"
    if wanted.bad_keys:
        return condition("Ready", False, "BadKey", " ".join(wanted.bad_keys))
    if counts.problems:
        worst = counts.problems[0]
        others = f" and {worst.hosts - 1:,} more" if worst.hosts > 1 else ""
        return condition("Ready", False, worst.reason, f"On {worst.host}{others}: {worst.message}")
    if waiting := counts.hosts - counts.confirmed:
        return condition("Ready", False, "Pending", f"It waits for {counted(waiting, 'host')} to confirm. {audit}")
    if stale:
        return condition("Ready", False, "Pending", f"It has yet to leave {counted(stale, 'other host')}. {audit}")
    if user.spec.expires_at and user.spec.expires_at <= now:
        return condition("Ready", False, "Expired", f"It expired at {user.spec.expires_at:%Y-%m-%d %H:%M %Z}.")
    if not counts.hosts:
        return condition("Ready", True, "NoHosts", "It applies to no host yet.")
    return condition("Ready", True, "Confirmed", f"It is in effect on {counted(counts.hosts, 'host')}.")
