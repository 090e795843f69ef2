"""Serves the route that says which hosts a team's Nodes run on. It names only hosts that the team holds or may take."""

import msgspec
from aiohttp import web

from hostward.api.adoptions import Answer, Evidence, Match, Question
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.base.json_text import decode_json
from hostward.base.text import shortened
from hostward.hub.features.pools import selection
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches
from hostward.hub.web.callers import Callers, refusal
from hostward.hub.web.routing import as_json
from hostward.hub.web.server import read_body
from hostward.kube.cache import Index

HOSTS_BY_BOOT_ID = Index(Host, lambda host: [host.status.link.boot_id] if host.status.link else [])


def adoption_routes(caches: Caches, callers: Callers) -> list[web.RouteDef]:
    """Make the route that `hostward machine adopt` asks."""

    def match(team: str, evidence: Evidence) -> Match | None:
        grants = caches.grants_of_team(team)
        booted = caches.hosts.lookup(HOSTS_BY_BOOT_ID, evidence.boot_id)
        allowed = (host for host in booted if tenancy.is_held_or_granted(host, team, grants))
        found = [host for host in allowed if tenancy.is_same_host(host, evidence.boot_id, evidence.machine_id)]
        if len(found) != 1:
            return None
        host, pool = found[0], found[0].spec.pool
        obstacle = selection.idle_obstacle(host) if pool else selection.obstacle(host)
        obstacle = obstacle or selection.findings_obstacle(host, team, installs=False, owns_node=True)
        return Match(node=evidence.node, host=host.name, pool=pool.name if pool else "", obstacle=obstacle)

    async def answer(request: web.Request) -> web.Response:
        team = request.match_info["namespace"]
        await callers.require(request, "create", HostwardMachine.KIND, team)
        try:
            question = decode_json(await read_body(request), type=Question)
        except msgspec.MsgspecError as error:
            raise refusal(web.HTTPBadRequest, f"The body is not valid: {shortened(str(error), 300)}") from None
        return as_json(Answer(matches=tuple(filter(None, (match(team, each) for each in question.nodes)))))

    return [web.post("/v1/namespaces/{namespace:[a-z0-9-]+}/adoptions", answer)]
