"""What needs attention, and why one thing is stuck."""

import contextlib

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostPool
from hostward.base.clock import now
from hostward.hub.diagnosis.explain import ASKED_ABOUT, explain
from hostward.hub.diagnosis.leading import leaderless, store_warnings
from hostward.hub.diagnosis.standing import Level
from hostward.hub.diagnosis.summary import summarise
from hostward.hub.web.dashboard.visit import Page, Sources, Visit
from hostward.kube.errors import KubeError
from hostward.kube.lease import Lease

MOST_GROUPS = 50
_HEADINGS = {Level.NEEDS_YOU: "Needs you", Level.OFFLINE: "Offline", Level.BUSY: "Under way"}
_BLIND_SECONDS = 5


async def attention(visit: Visit) -> Page:
    visit.require(HostPool, Host)
    summary, shelves = summarise(visit.fleet, now()), visit.fleet.shelves
    sections = [
        (heading, groups[:MOST_GROUPS], len(groups) - MOST_GROUPS)
        for level, heading in _HEADINGS.items()
        if (groups := [each for each in summary.groups if each.level is level])
    ]
    values: dict[str, object] = {"summary": summary, "sections": sections}
    values |= {"clusters": len(shelves[HostwardCluster]), "machines": len(shelves[HostwardMachine])}
    return Page("overview", "Overview", values | {"warnings": await _warnings(visit.sources)})


async def _warnings(sources: Sources) -> list[str]:
    if sources.context.caches.hosts.unwatched_seconds <= _BLIND_SECONDS:
        with contextlib.suppress(KubeError):
            leases = await sources.recent.get(Lease, lambda: sources.context.client.list(Lease, SYSTEM_NAMESPACE))
            return leaderless(leases, now()) + store_warnings(leases)
    return ["The hub has lost sight of its store, so all this may be out of date."]


async def why(visit: Visit) -> Page:
    cls = visit.found(ASKED_ABOUT.get(visit.parts["kind"]), "kind")
    found = visit.fleet.get(cls, visit.parts["name"], visit.parts.get("namespace", ""))
    resource = visit.found(found, visit.parts["kind"])
    return Page("why", resource.name, {"resource": resource, "answer": explain(resource, visit.fleet)})
