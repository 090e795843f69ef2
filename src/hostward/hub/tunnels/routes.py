"""Serves the tunnel on the HTTPS port, to a person who names a cluster, or to a replica that also names a host."""

import contextlib
from collections.abc import Awaitable

from aiohttp import web

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key
from hostward.base.errors import HostwardError, describe
from hostward.hub.runtime.peers import Peers
from hostward.hub.tunnels.dialer import Tunnels
from hostward.hub.tunnels.websockets import HEARTBEAT, MESSAGE_LIMIT, WebSocket, path_of
from hostward.hub.web.callers import Callers, refusal
from hostward.link.streams import Pipe, splice


def tunnel_routes(tunnels: Tunnels, callers: Callers, peers: Peers) -> list[web.RouteDef]:
    async def for_person(request: web.Request) -> web.StreamResponse:
        cluster, caller = _cluster(request), await callers.identify(request)
        if not await caller.may("get", HostwardCluster.KIND, cluster.namespace, cluster.name):
            raise refusal(web.HTTPForbidden, f"{caller.name} may not get the cluster {cluster}.")
        return await _relay(request, tunnels.dial(cluster, for_person=True))

    async def for_replica(request: web.Request) -> web.StreamResponse:
        if not peers.is_replica(request.headers):
            raise refusal(web.HTTPForbidden, "Only a replica of this hub may choose a tunnel's host.")
        host = request.match_info["host"]
        return await _relay(request, tunnels.dial_here(_cluster(request), host, "person" in request.query))

    path = path_of(Key("{namespace:[a-z0-9-]+}", "{name:[a-z0-9.-]+}"))
    return [web.get(path, for_person), web.get(f"{path}/{{host}}", for_replica)]


def _cluster(request: web.Request) -> Key:
    return Key(request.match_info["namespace"], request.match_info["name"])


async def _relay(request: web.Request, dialling: Awaitable[Pipe]) -> web.StreamResponse:
    try:
        pipe = await dialling
    except HostwardError as error:
        raise refusal(web.HTTPBadGateway, describe(error)) from None
    socket = web.WebSocketResponse(heartbeat=HEARTBEAT, compress=False, max_msg_size=MESSAGE_LIMIT)
    with contextlib.closing(pipe), contextlib.suppress(ConnectionError):
        await socket.prepare(request)
        await splice(WebSocket(socket), pipe)
    return socket
