"""The page that lists hosts, with a search and filters."""

from collections.abc import Collection, Iterator

from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import Key
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.dashboard.page import Page, PageContext
from hostward.hub.dashboard.pages.access import rows_of
from hostward.hub.diagnosis.fleet import Fleet
from hostward.hub.diagnosis.health import is_offline
from hostward.hub.diagnosis.summary import finding_on, host_findings
from hostward.hub.features.access.host_groups import groups_in_caches
from hostward.hub.runtime.caches import Caches
from hostward.kube.cache import Index

_STATES = {
    Severity.NEEDS_YOU: "Needs you",
    Severity.OFFLINE: "Offline",
    Severity.UNDER_WAY: "Under way",
    Severity.HEALTHY: "Healthy",
}
_HOSTS_BY_PHASE: Index[Host, str] = Index(Host, lambda host: [host.status.phase or ""])
_FILTERS = ("q", "state", "phase", "selector", "pool", "user")


async def listing(ctx: PageContext) -> Page:
    """Show the hosts that match the query."""
    ctx.require(HostPool, Host)
    fleet, filters = ctx.fleet, {name: ctx.query.get(name, "").strip() for name in _FILTERS}
    try:
        names, filter_error = _matching_names(ctx, filters), ""
    except InputError as error:
        names, filter_error = [], str(error)
    paged = ctx.paged(names)
    shown = filter(None, (fleet.get(Host, name) for name in paged.items))
    values: dict[str, object] = {
        "paged": paged,
        "rows": [(host, finding_on(host, fleet), is_offline(host)) for host in shown],
        "filter_error": filter_error,
    }
    values |= {"filters": filters, "is_filtered": any(filters.values()), "states": _STATES, "phases": list(HostPhase)}
    return Page("hosts", "Hosts", values)


def _matching_names(ctx: PageContext, filters: dict[str, str]) -> list[str]:
    if not len(ctx.fleet.listers[Host]):
        return []
    restrictions = [{host.name for host in hosts} for hosts in _matches_of_each_filter(ctx, filters)]
    state = filters["state"]
    if state and state not in _STATES:
        raise InputError(f"There is no state {state!r}. Choose one from the menu.")
    if state not in ("", Severity.HEALTHY):
        restrictions.append(_names_in_state(ctx.fleet, Severity(state)))
    names = ctx.shared_state.host_search.find(filters["q"], *restrictions, as_team=not ctx.fleet.administers)
    if state == Severity.HEALTHY:
        unhealthy = {each.about.name for each in host_findings(ctx.fleet) if each.severity is not Severity.HEALTHY}
        return [name for name in names if name not in unhealthy]
    return names


def _names_in_state(fleet: Fleet, state: Severity) -> set[str]:
    """Name the hosts in a state, as the overview counts them: a host that needs you may be offline too."""
    if state is Severity.OFFLINE:
        return {host.name for host in fleet.unhealthy(Host) if is_offline(host)}
    return {each.about.name for each in host_findings(fleet) if each.severity is state}


def _matches_of_each_filter(ctx: PageContext, filters: dict[str, str]) -> Iterator[Collection[Host]]:
    caches = ctx.shared_state.context.caches
    if ctx.team:
        yield caches.hosts_of_team(ctx.team)
    if filters["phase"]:
        caches.hosts.register_index(_HOSTS_BY_PHASE)
        yield caches.hosts.lookup(_HOSTS_BY_PHASE, filters["phase"])
    if filters["selector"]:
        yield caches.hosts_matching(parse_selector(filters["selector"]), ctx.team)
    if filters["pool"]:
        yield caches.hosts_of_pool(Key(*filters["pool"].partition("/")[::2]))
    if filters["user"]:
        ctx.require(HostUser)
        yield _hosts_open_to(filters["user"], caches)


def _hosts_open_to(user: str, caches: Caches) -> list[Host]:
    """Give the hosts that the Access page counts under "Can log in to" for this user."""
    names: list[str] = []
    for group in groups_in_caches(caches):
        if any(str(key) == user and row.hosts for key, row in rows_of([group], now()).items()):
            names += [host.name for host in group.hosts]
    return list(filter(None, map(caches.hosts.get, names)))
