"""Serves the route by which a replica tells its peers whether it is in contact with the store."""

from aiohttp import web

from hostward.hub.gateway.isolation import Isolation
from hostward.hub.runtime.peers import CONTACT_PATH, Peers
from hostward.hub.web.callers import refusal


def contact_route(isolation: Isolation, peers: Peers) -> web.RouteDef:
    """Make the route. It answers 204 for steady contact, 503 for none, and 202 if it is too early to say."""

    async def answer(request: web.Request) -> web.Response:
        if not peers.is_replica(request.headers):
            raise refusal(web.HTTPForbidden, "Only a replica of this hub may ask.")
        if request.query.get("replica") != isolation.own:
            raise refusal(web.HTTPMisdirectedRequest, f"This is the replica {isolation.own}.")
        contact = isolation.contact
        if contact.is_steady:
            return web.Response(status=204)
        return web.Response(status=503 if contact.is_broken else 202)

    return web.get(CONTACT_PATH, answer)
