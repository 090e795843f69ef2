"""Checks Kubernetes' version skew policy, and works out a route of versions that keeps to it. Pure."""

from collections.abc import Iterable, Iterator, Sequence

from hostward.api.releases import Number, number_in
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrades import Finding
from hostward.bootstrap.kubelet import OLDEST_KUBELET
from hostward.hub.features.upgrades.findings import stop
from hostward.hub.features.upgrades.members import Member, named


def skew_findings(target: str, members: Sequence[Member], api: str, known: Iterable[str]) -> Iterator[Finding]:
    """Check a target version. `api` is the version that the cluster's endpoint gives, and `known` are the releases'."""
    goal = number_in(target)
    assert goal is not None
    numbered = [(member, number) for member in members if (number := number_in(member.version))]
    moving = {member.name for member in members if member.is_waiting or (member.selected and member.is_active)}
    planes = [(m, number) for m in members if m.control_plane and (number := number_in(m.api_version))]
    servers = [number for _, number in planes] or list(filter(None, [number_in(api)]))
    if newer := [(member, number) for member, number in (*numbered, *planes) if member.is_waiting and number > goal]:
        least = _text(max(number for _, number in newer))
        yield stop(
            Reason.DOWNGRADE,
            f"{_text(goal)} is older than what runs on {named(list({m.name: m for m, _ in newer}.values()))}. "
            f"Kubernetes cannot be downgraded in place. Choose {least} or later, or replace those nodes.",
        )
        return
    if not servers:
        return
    lowest = min(servers)
    route = _route(lowest, goal, known)
    if goal[0] != lowest[0]:
        yield stop(Reason.VERSION_SKEW, f"There is no route from {_text(lowest)} to {_text(goal)}.")
    elif any(member.name in moving for member, _ in planes):
        if goal[1] > lowest[1] + 1:
            message = f"The control plane runs {_text(lowest)}, and may not skip a minor version. The route is {route}."
            yield stop(Reason.VERSION_SKEW, message)
        elif behind := [member for member, number in numbered if number[1] < goal[1] - OLDEST_KUBELET]:
            yield stop(
                Reason.VERSION_SKEW,
                f"The kubelet on {named(behind)} would be more than {OLDEST_KUBELET} minor versions behind. "
                f"The route is to upgrade those to {_text(lowest)} first.",
            )
    staying = [number for member, number in planes if member.name not in moving] if planes else servers
    workers = [member for member in members if member.is_waiting and not member.control_plane]
    if workers and staying and min(staying)[:2] < goal[:2]:
        yield stop(
            Reason.VERSION_SKEW,
            f"Workers at {_text(goal)} would be ahead of the control plane, which stays at {_text(min(staying))}. "
            f"The route is to upgrade the whole control plane first: {route}.",
        )


def _route(start: Number, goal: Number, known: Iterable[str]) -> str:
    newest = {number[:2]: number for number in sorted(filter(None, map(number_in, known)))}
    minors = [(goal[0], minor) for minor in range(start[1] + 1, min(goal[1], start[1] + 12))]
    between = [_text(newest[minor]) if minor in newest else "v{}.{}.x".format(*minor) for minor in minors]
    return " -> ".join([_text(start), *between, _text(goal)])


def _text(number: Number) -> str:
    return "v{}.{}.{}".format(*number)
