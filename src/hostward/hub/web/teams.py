"""Serves a team its own hosts and their accounts. The store cannot, because Hosts are cluster-wide."""

from aiohttp import web
from msgspec.structs import replace

from hostward.api.host_access import AccessOverview, host_access, rosters_of
from hostward.api.hosts import AccessStatus, Host
from hostward.api.pools import HostPool
from hostward.api.rosters import AccessRoster, AccessRosterSpec
from hostward.api.users import HostUser
from hostward.hub.runtime.caches import Caches
from hostward.hub.web.callers import Callers, refusal
from hostward.hub.web.routing import as_json
from hostward.kube.cache import Index
from hostward.kube.codec import manifest_of

_ROSTERS_BY_TEAM = Index(AccessRoster, lambda roster: [account.key.namespace for account in roster.spec.accounts])


def team_routes(caches: Caches, callers: Callers) -> list[web.RouteDef]:
    caches.rosters.register_index(_ROSTERS_BY_TEAM)

    async def hosts(request: web.Request) -> web.Response:
        namespace = request.match_info["namespace"]
        await callers.require(request, "list", HostPool.KIND, namespace)
        items = [
            manifest_of(for_team(host)) for host in sorted(caches.hosts_of_team(namespace), key=lambda host: host.name)
        ]
        return as_json({"items": items})

    async def access(request: web.Request) -> web.Response:
        namespace = request.match_info["namespace"]
        await callers.require(request, "list", HostUser.KIND, namespace)
        if caches.hosts.unwatched_seconds > 5 or caches.rosters.unwatched_seconds > 5:
            raise refusal(web.HTTPServiceUnavailable, "The hub has lost sight of its store, so it cannot say.")
        return as_json(access_of_team(caches, namespace))

    prefix = "/v1/namespaces/{namespace:[a-z0-9-]+}"
    return [web.get(f"{prefix}/hosts", hosts), web.get(f"{prefix}/access", access)]


def for_team(host: Host) -> Host:
    """Give a Host as its team may see it, without the parts that can name another team's hosts, users or addresses."""
    conditions = tuple(condition for condition in host.status.conditions if condition.type != "DuplicateHardware")
    own = tuple(each for each in host.status.addresses if host.spec.pool and each.team == host.spec.pool.namespace)
    status = replace(host.status, conditions=conditions, same_hardware_as="", access=None, addresses=own)
    return replace(host, status=status)


def access_of_team(caches: Caches, team: str) -> AccessOverview:
    """Gather who can log in to a team's hosts.

    Of a host that the team has given back, only its name and the team's own remaining accounts are shown.
    """
    own = {host.name: host for host in caches.hosts_of_team(team) if not host.southbound}
    views = [
        replace(view, access=view.access and replace(view.access, repair=None))
        for view in map(host_access, own.values())
    ]
    names = {name for host in own.values() for name in rosters_of(host.status.access)}
    rosters = {name: roster.spec for name in names if (roster := caches.rosters.get(name))}
    former = {}
    for roster in caches.rosters.lookup(_ROSTERS_BY_TEAM, team):
        accounts = tuple(account for account in roster.spec.accounts if account.key.namespace == team)
        for host in caches.hosts_with_roster(roster.name):
            if host.name not in own:
                former[host.name], rosters[f"{roster.name}-own"] = host, AccessRosterSpec(accounts=accounts)
    for view in map(host_access, former.values()):
        access = view.access or AccessStatus()
        own_names = (f"{access.confirmed}-own", f"{access.offered}-own")
        confirmed, offered = (name if name in rosters else "" for name in own_names)
        views.append(replace(view, labels={}, team="", access=AccessStatus(confirmed=confirmed, offered=offered)))
    return AccessOverview(hosts=tuple(views), rosters=rosters)
