"""Serves the network broker and the signer over HTTPS."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web

from hostward.api.pools import HostPool
from hostward.hub.features.networks.broker import Broker, BrokerSession
from hostward.hub.web import openapi
from hostward.hub.web.callers import Caller, Callers
from hostward.hub.web.openapi import Route
from hostward.hub.web.routing import Handler, Table, published
from hostward.wire import broker as messages
from hostward.wire.broker import ErrorResponse, ErrorResponseNetdef, Refusal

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


def _in_session(method: Callable[..., Awaitable[object]]) -> Handler[Broker]:
    """Make a handler that calls a method of `BrokerSession` with the path's parameters and the body."""

    async def handle(broker: Broker, caller: Caller, path: Mapping[str, str], body: Any) -> object:
        arguments = [value for name, value in path.items() if name != "network"]
        if body is not None:
            arguments.append(body)
        return await method(BrokerSession(broker, caller, path["network"]), *arguments)

    return handle


async def _sign(broker: Broker, caller: Caller, path: Mapping[str, str], body: Any) -> object:
    namespace, name = path["namespace"], path["pool"]
    if not await caller.may("update", HostPool.KIND, namespace, name):
        raise Refusal(403, f"{caller.name} may not update the pool {name} in {namespace}.")
    if not await broker.context.client.get(HostPool, name, namespace):
        raise Refusal(404, f"There is no pool {name} in {namespace}.")
    signed = broker.keys.sign(body.challenge, f"{broker.keys.hub}.{namespace}.{name}", "bind")
    return messages.SignChallengeResponse(body.challenge, signed)


_ROUTES: dict[Route, Handler[Broker]] = {
    Route(
        "getChallenge", "POST", f"{_NETWORK}/challenges", messages.GetChallengeRequest, messages.GetChallengeResponse,
        ErrorResponseNetdef, "Get a challenge for one pool. It is good once, for two minutes, at any replica.",
    ): _in_session(BrokerSession.challenge),
    Route(
        "signChallenge", "POST", "/v1/namespaces/{namespace}/pools/{pool}/sign", messages.SignChallengeRequest,
        messages.SignChallengeResponse, ErrorResponse,
        "At the pool's own hub: sign a challenge, for a caller who may update that HostPool.",
    ): _sign,
    Route(
        "bindPool", "POST", f"{_NETWORK}/pools", messages.PoolRequest, ErrorResponseNetdef, ErrorResponseNetdef,
        "Bind a pool, or change its binding.",
    ): _in_session(BrokerSession.bind),
    Route(
        "listPools", "GET", f"{_NETWORK}/pools", None, messages.GetPoolListResponse, ErrorResponseNetdef,
        "List the pools that the caller has bound.",
    ): _in_session(BrokerSession.pools),
    Route(
        "unbindPool", "DELETE", f"{_NETWORK}/pools/{{poolname}}", None, ErrorResponseNetdef, ErrorResponseNetdef,
        "Unbind a pool. Its addresses are not offered, but kept until its hub or an administrator frees them.",
    ): _in_session(BrokerSession.unbind),
    Route(
        "listMembers", "GET", _MEMBERS, None, messages.MemberList, ErrorResponseNetdef,
        "List a pool's hosts that have an address, with the network's settings.",
    ): _in_session(BrokerSession.members),
    Route(
        "changeMembers", "PATCH", _MEMBERS, messages.MembersRequest, messages.MembersResponse, ErrorResponseNetdef,
        "Add, change and remove hosts of a pool.",
    ): _in_session(BrokerSession.change_members),
    Route(
        "getDhcpServer", "GET", _RELAY, None, messages.DhcpServerIpRequest, ErrorResponseNetdef,
        "Say to which server of this team DHCP is relayed.",
    ): _in_session(BrokerSession.relay),
    Route(
        "setDhcpServer", "PUT", _RELAY, messages.DhcpServerIpRequest, ErrorResponseNetdef, ErrorResponseNetdef,
        "Relay DHCP to a server of this team, which must be alone on the network. An empty address ends that.",
    ): _in_session(BrokerSession.set_relay),
}  # fmt: skip


def description() -> dict[str, Any]:
    """Give the OpenAPI document of these routes."""
    about = (
        "Lends networks to pools of hosts. Callers show a token or a client certificate of the hub's store. The "
        "messages are modelled on Kanod's; the routes and signatures are Hostward's own, and differ from it."
    )
    return openapi.document("Hostward network broker", about, _ROUTES, _PARAMETERS)


def broker_routes(broker: Broker, callers: Callers) -> list[web.RouteDef]:
    """Give the broker's routes, with the one that publishes their description."""
    return [*Table(_ROUTES, _PARAMETERS).routes(broker, callers), published("/v1/openapi.json", description)]
