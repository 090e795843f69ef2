"""What needs attention, and why one thing is stuck."""

import contextlib

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.base.clock import now
from hostward.hub.dashboard.visit import NotShown, Page, Sources, Visit
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import listed_kinds
from hostward.hub.diagnosis.leader_status import leaderless, store_warnings
from hostward.hub.diagnosis.summary import Subject, summarise
from hostward.kube.errors import KubeError
from hostward.kube.lease import Lease

MOST_GROUPS = 50
_HEADINGS = {Severity.NEEDS_YOU: "Needs you", Severity.OFFLINE: "Offline", Severity.UNDER_WAY: "Under way"}
_BLIND_SECONDS = 5


async def attention(visit: Visit) -> Page:
    visit.require(HostPool, Host)
    summary = summarise(visit.fleet, now())
    sections = [
        (heading, groups[:MOST_GROUPS], len(groups) - MOST_GROUPS)
        for level, heading in _HEADINGS.items()
        if (groups := [each for each in summary.groups if each.level is level])
    ]
    totals = {
        cls.noun(): len(visit.fleet.listers[cls])
        for cls in (Host, HostwardMachine, HostwardCluster)
        if cls in visit.kinds
    }
    warnings = [*await _warnings(visit.sources), *_unlisted_kinds(visit)]
    values = {"summary": summary, "sections": sections, "totals": totals, "warnings": warnings}
    return Page("overview", "Overview", values)


async def section(visit: Visit) -> Page:
    """Every line of one section of the overview."""
    visit.require(HostPool, Host)
    level = visit.found(next((each for each in _HEADINGS if each == visit.parts["level"]), None), "section")
    groups = [each for each in summarise(visit.fleet, now()).groups if each.level is level]
    return Page("section", _HEADINGS[level], {"paged": visit.paged(groups)})


async def line(visit: Visit) -> Page:
    """All that one line of the overview counts.

    A line has no name, so the address gives one of its subjects, and its cause if a subject can be in several lines.
    """
    visit.require(HostPool, Host)
    subject = Subject(visit.parts["name"], visit.parts.get("namespace", ""))
    for group in summarise(visit.fleet, now(), max_subjects=None).groups:
        is_of_the_kind = (group.level, group.kind) == (visit.parts["level"], visit.parts["kind"])
        if is_of_the_kind and group.cause.startswith(visit.query.get("cause", "")) and subject in group.subjects:
            return Page("line", _HEADINGS[group.level], {"group": group, "paged": visit.paged(group.subjects)})
    raise NotShown(404, "That has changed", "The overview no longer has this line.")


def _unlisted_kinds(visit: Visit) -> list[str]:
    """As `status` warns, so that what the viewer cannot see is not taken for healthy."""
    expected = (
        cls for cls in listed_kinds(visit.fleet.policies).values() if visit.fleet.administers or cls.KIND.namespaced
    )
    unlisted = [cls.KIND.plural for cls in expected if cls not in visit.kinds]
    return [f"You may not list {', '.join(unlisted)}, so nothing is known of those."] if unlisted else []


async def _warnings(sources: Sources) -> list[str]:
    if sources.context.caches.hosts.unwatched_seconds <= _BLIND_SECONDS:
        with contextlib.suppress(KubeError):
            leases = await sources.recent.get(Lease, lambda: sources.context.client.list(Lease, SYSTEM_NAMESPACE))
            return leaderless(leases, now()) + store_warnings(leases)
    return ["The hub has lost sight of its store, so all this may be out of date."]


async def why(visit: Visit) -> Page:
    cls = visit.found(listed_kinds(visit.fleet.policies).get(visit.parts["kind"]), "kind")
    found = visit.fleet.get(cls, visit.parts["name"], visit.parts.get("namespace", ""))
    resource = visit.found(found, visit.parts["kind"])
    return Page("why", resource.name, {"resource": resource, "answer": explain(resource, visit.fleet)})
