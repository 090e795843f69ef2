"""The network broker and the signer over HTTPS. One table gives both the routes and their OpenAPI description."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from aiohttp import web

from hostward.api.pools import HostPool
from hostward.base.errors import HostwardError, describe
from hostward.hub.features.networks.broker import Broker, Desk
from hostward.hub.web import openapi
from hostward.hub.web.callers import Caller, Callers
from hostward.hub.web.openapi import Route
from hostward.hub.web.serving import BODY_LIMIT
from hostward.kube.errors import KubeError
from hostward.wire import broker as messages
from hostward.wire.broker import ErrorResponse, ErrorResponseNetdef, Refusal

log = logging.getLogger(__name__)

_Handler = Callable[[Broker, Caller, Mapping[str, str], Any], Awaitable[object]]
_NETWORK = "/v1/networks/{network}"
_MEMBERS = f"{_NETWORK}/pools/{{poolname}}/members"
_RELAY = f"{_NETWORK}/teams/{{team}}/dhcp-server"
_PARAMETERS = {
    "network": messages.Label,
    "poolname": messages.PoolName,
    "team": messages.Team,
    "namespace": messages.Label,
    "pool": messages.Name,
}


def _at_desk(method: Callable[..., Awaitable[object]]) -> _Handler:
    async def handle(broker: Broker, caller: Caller, path: Mapping[str, str], body: Any) -> object:
        others = [value for name, value in path.items() if name != "network"]
        return await method(Desk(broker, caller, path["network"]), *others, *([] if body is None else [body]))

    return handle


async def _sign(broker: Broker, caller: Caller, path: Mapping[str, str], body: Any) -> object:
    namespace, name = path["namespace"], path["pool"]
    if not await caller.may("update", HostPool.KIND, namespace, name):
        raise Refusal(403, f"{caller.name} may not update the pool {name} in {namespace}.")
    if not await broker.context.client.get(HostPool, name, namespace):
        raise Refusal(404, f"There is no pool {name} in {namespace}.")
    signed = broker.keys.sign(body.challenge, f"{broker.keys.hub}.{namespace}.{name}", "bind")
    return messages.SignChallengeResponse(body.challenge, signed)


_ROUTES: dict[Route, _Handler] = {
    Route(
        "getChallenge", "POST", f"{_NETWORK}/challenges", messages.GetChallengeRequest, messages.GetChallengeResponse,
        ErrorResponseNetdef, "Get a challenge for one pool. It is good once, for two minutes, at any replica.",
    ): _at_desk(Desk.challenge),
    Route(
        "signChallenge", "POST", "/v1/namespaces/{namespace}/pools/{pool}/sign", messages.SignChallengeRequest,
        messages.SignChallengeResponse, ErrorResponse,
        "At the pool's own hub: sign a challenge, for a caller who may update that HostPool.",
    ): _sign,
    Route(
        "bindPool", "POST", f"{_NETWORK}/pools", messages.PoolRequest, ErrorResponseNetdef, ErrorResponseNetdef,
        "Bind a pool, or change its binding.",
    ): _at_desk(Desk.bind),
    Route(
        "listPools", "GET", f"{_NETWORK}/pools", None, messages.GetPoolListResponse, ErrorResponseNetdef,
        "List the pools that the caller has bound.",
    ): _at_desk(Desk.pools),
    Route(
        "unbindPool", "DELETE", f"{_NETWORK}/pools/{{poolname}}", None, ErrorResponseNetdef, ErrorResponseNetdef,
        "Unbind a pool, and give up its addresses but for those that are quarantined or detached.",
    ): _at_desk(Desk.unbind),
    Route(
        "listMembers", "GET", _MEMBERS, None, messages.MemberList, ErrorResponseNetdef,
        "List a pool's hosts that have an address, with the network's settings.",
    ): _at_desk(Desk.members),
    Route(
        "changeMembers", "PATCH", _MEMBERS, messages.MembersRequest, messages.MembersResponse, ErrorResponseNetdef,
        "Add, change and remove hosts of a pool.",
    ): _at_desk(Desk.change_members),
    Route(
        "getDhcpServer", "GET", _RELAY, None, messages.DhcpServerIpRequest, ErrorResponseNetdef,
        "Say to which server of this team DHCP is relayed.",
    ): _at_desk(Desk.relay),
    Route(
        "setDhcpServer", "PUT", _RELAY, messages.DhcpServerIpRequest, ErrorResponseNetdef, ErrorResponseNetdef,
        "Relay DHCP to a server of this team, which must be alone on the network. An empty address ends that.",
    ): _at_desk(Desk.set_relay),
}  # fmt: skip


def description() -> dict[str, Any]:
    about = (
        "Lends networks to pools of hosts. Callers show a token or a client certificate of the hub's store. The "
        "messages are modelled on Kanod's; the routes and signatures are Hostward's own, and differ from it."
    )
    return openapi.document("Hostward network broker", about, _ROUTES, _PARAMETERS)


def broker_routes(broker: Broker, callers: Callers) -> list[web.RouteDef]:
    def serve(route: Route, handler: _Handler) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def answer(request: web.Request) -> web.Response:
            try:
                caller = await callers.identify(request)
                return _json(200, await handler(broker, caller, _path(request), await _body(request, route)))
            except Refusal as error:
                refusal = error
            except web.HTTPError as error:
                refusal = Refusal(error.status, msgspec.json.decode(error.text or "", type=ErrorResponse).message)
            except HostwardError as error:
                log.warning("The broker cannot answer %s: %s", route.name, describe(error))
                busy = "The hub's store is busy or out of reach. Try again."
                refusal = Refusal(503, busy if isinstance(error, KubeError) else describe(error))
            said = ErrorResponse(str(refusal))
            return _json(
                refusal.status,
                said if route.error is ErrorResponse else ErrorResponseNetdef(refusal.code, said.message),
            )

        return answer

    async def described(_: web.Request) -> web.Response:
        return _json(200, description())

    routes = [web.route(route.method, route.path, serve(route, handler)) for route, handler in _ROUTES.items()]
    return [*routes, web.get("/v1/openapi.json", described)]


def _path(request: web.Request) -> dict[str, str]:
    for name, value in request.match_info.items():
        try:
            msgspec.convert(value, _PARAMETERS[name])
        except msgspec.ValidationError:
            raise Refusal(400, f"The {name} in the path is not a valid name.") from None
    return dict(request.match_info)


async def _body(request: web.Request, route: Route) -> object:
    if route.request is None:
        return None
    try:
        data = await request.read()
        return msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=route.request)
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The body is over the limit of {BODY_LIMIT >> 20} MiB.") from None
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        if "dhcpServerIp" in str(error):
            raise Refusal(400, "dhcpServerIp must be an IPv4 address, or empty. IPv6 is not supported.") from None
        raise Refusal(400, f"The body is not a {route.request.__name__}: {str(error)[:300]}") from None


def _json(status: int, value: object) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")
