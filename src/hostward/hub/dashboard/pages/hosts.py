"""Hosts, with search and filters."""

from collections.abc import Collection, Iterator

from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import Key
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.dashboard.pages.access import rows_of
from hostward.hub.dashboard.visit import Page, Visit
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


async def listing(visit: Visit) -> Page:
    visit.require(HostPool, Host)
    fleet, asked = visit.fleet, {name: visit.query.get(name, "").strip() for name in _FILTERS}
    try:
        names, fault = _names(visit, asked), ""
    except InputError as error:
        names, fault = [], str(error)
    paged = visit.paged(names)
    shown = filter(None, (fleet.get(Host, name) for name in paged.items))
    values: dict[str, object] = {
        "paged": paged,
        "rows": [(host, finding_on(host, fleet), is_offline(host)) for host in shown],
        "fault": fault,
    }
    values |= {"asked": asked, "is_filtered": any(asked.values()), "states": _STATES, "phases": list(HostPhase)}
    return Page("hosts", "Hosts", values)


def _names(visit: Visit, asked: dict[str, str]) -> list[str]:
    if not len(visit.fleet.listers[Host]):
        return []
    among = [{host.name for host in hosts} for hosts in _narrowings(visit, asked)]
    state = asked["state"]
    if state and state not in _STATES:
        raise InputError(f"There is no state {state!r}. Choose one from the menu.")
    if state not in ("", Severity.HEALTHY):
        among.append(_names_in_state(visit.fleet, Severity(state)))
    names = visit.sources.directory.find(asked["q"], *among, as_team=not visit.fleet.administers)
    if state == Severity.HEALTHY:
        unhealthy = {each.about.name for each in host_findings(visit.fleet) if each.severity is not Severity.HEALTHY}
        return [name for name in names if name not in unhealthy]
    return names


def _names_in_state(fleet: Fleet, state: Severity) -> set[str]:
    """As the overview counts them: a host that needs you may be offline too."""
    if state is Severity.OFFLINE:
        return {host.name for host in fleet.unhealthy(Host) if is_offline(host)}
    return {each.about.name for each in host_findings(fleet) if each.severity is state}


def _narrowings(visit: Visit, asked: dict[str, str]) -> Iterator[Collection[Host]]:
    caches = visit.sources.context.caches
    if visit.team:
        yield caches.hosts_of_team(visit.team)
    if asked["phase"]:
        caches.hosts.register_index(_HOSTS_BY_PHASE)
        yield caches.hosts.lookup(_HOSTS_BY_PHASE, asked["phase"])
    if asked["selector"]:
        yield caches.hosts_matching(parse_selector(asked["selector"]), visit.team)
    if asked["pool"]:
        yield caches.hosts_of_pool(Key(*asked["pool"].partition("/")[::2]))
    if asked["user"]:
        visit.require(HostUser)
        yield _open_to(asked["user"], caches)


def _open_to(user: str, caches: Caches) -> list[Host]:
    """The hosts that the page Access counts under "Can log in to"."""
    names: list[str] = []
    for group in groups_in_caches(caches):
        if any(str(key) == user and row.hosts for key, row in rows_of([group], now()).items()):
            names += [host.name for host in group.hosts]
    return list(filter(None, map(caches.hosts.get, names)))
