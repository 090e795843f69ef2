"""The pages that show what needs attention, and why one resource is stuck."""

import contextlib

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.base.clock import now
from hostward.hub.dashboard.page import Page, PageContext, PageError, SharedState
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import listed_kinds
from hostward.hub.diagnosis.leader_status import leaderless, store_warnings
from hostward.hub.diagnosis.summary import Subject, summarise
from hostward.kube.errors import KubeError
from hostward.kube.lease import Lease

MAX_GROUPS = 50
_HEADINGS = {Severity.NEEDS_YOU: "Needs you", Severity.OFFLINE: "Offline", Severity.UNDER_WAY: "Under way"}
_MAX_UNWATCHED_SECONDS = 5


async def overview(ctx: PageContext) -> Page:
    """Show what `hostward status` shows."""
    ctx.require(HostPool, Host)
    summary = summarise(ctx.fleet, now())
    sections = [
        (heading, groups[:MAX_GROUPS], len(groups) - MAX_GROUPS)
        for level, heading in _HEADINGS.items()
        if (groups := [each for each in summary.groups if each.level is level])
    ]
    totals = {
        cls.noun(): len(ctx.fleet.listers[cls]) for cls in (Host, HostwardMachine, HostwardCluster) if cls in ctx.kinds
    }
    warnings = [*await _warnings(ctx.shared_state), *_unlisted_kinds(ctx)]
    values = {"summary": summary, "sections": sections, "totals": totals, "warnings": warnings}
    return Page("overview", "Overview", values)


async def section(ctx: PageContext) -> Page:
    """Show every line of one section of the overview."""
    ctx.require(HostPool, Host)
    level = ctx.or_not_found(next((each for each in _HEADINGS if each == ctx.path_params["level"]), None), "section")
    groups = [each for each in summarise(ctx.fleet, now()).groups if each.level is level]
    return Page("section", _HEADINGS[level], {"paged": ctx.paged(groups)})


async def line(ctx: PageContext) -> Page:
    """Show all the resources that one line of the overview counts.

    A line has no name, so the address gives one of its subjects, and its cause if a subject can be in several lines.
    """
    ctx.require(HostPool, Host)
    subject = Subject(ctx.path_params["name"], ctx.path_params.get("namespace", ""))
    for group in summarise(ctx.fleet, now(), max_subjects=None).groups:
        is_of_the_kind = (group.level, group.kind) == (ctx.path_params["level"], ctx.path_params["kind"])
        if is_of_the_kind and group.cause.startswith(ctx.query.get("cause", "")) and subject in group.subjects:
            return Page("line", _HEADINGS[group.level], {"group": group, "paged": ctx.paged(group.subjects)})
    raise PageError(404, "That has changed", "The overview no longer has this line.")


def _unlisted_kinds(ctx: PageContext) -> list[str]:
    """Warn of the kinds that the viewer may not list, so that they are not taken for healthy."""
    expected = (
        cls for cls in listed_kinds(ctx.fleet.policies).values() if ctx.fleet.administers or cls.KIND.namespaced
    )
    unlisted = [cls.KIND.plural for cls in expected if cls not in ctx.kinds]
    return [f"You may not list {', '.join(unlisted)}, so nothing is known of those."] if unlisted else []


async def _warnings(shared_state: SharedState) -> list[str]:
    if shared_state.context.caches.hosts.unwatched_seconds <= _MAX_UNWATCHED_SECONDS:
        with contextlib.suppress(KubeError):
            leases = await shared_state.cache.get(
                Lease, lambda: shared_state.context.client.list(Lease, SYSTEM_NAMESPACE)
            )
            return leaderless(leases, now()) + store_warnings(leases)
    return ["The hub cannot watch its store, so all this may be out of date."]


async def why(ctx: PageContext) -> Page:
    """Show what `hostward why` shows."""
    cls = ctx.or_not_found(listed_kinds(ctx.fleet.policies).get(ctx.path_params["kind"]), "kind")
    found = ctx.fleet.get(cls, ctx.path_params["name"], ctx.path_params.get("namespace", ""))
    resource = ctx.or_not_found(found, ctx.path_params["kind"])
    return Page("why", resource.name, {"resource": resource, "answer": explain(resource, ctx.fleet)})
