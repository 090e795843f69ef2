"""Serves each page twice: whole, and as a stream that sends its main part again whenever that differs."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from hostward.api.schema import DNS_LABEL
from hostward.base.certs import KeyPair
from hostward.base.errors import InputError
from hostward.hub.dashboard.listers import fleet_for
from hostward.hub.dashboard.pages import access, host, hosts, overview, pools, topology, upgrades
from hostward.hub.dashboard.rendering import HEADERS, Renderer, static_file
from hostward.hub.dashboard.sessions import Cookies, Session
from hostward.hub.dashboard.signing_in import Door, to_overview
from hostward.hub.dashboard.viewers import Viewers
from hostward.hub.dashboard.visit import ROOT, NotShown, Page, Sources, Visit
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.capabilities.topology.queries import Topologies
from hostward.hub.manager import Manager
from hostward.hub.web.callers import Callers

View = Callable[[Visit], Awaitable[Page]]

MOST_STREAMS = 256
MOST_STREAMS_A_USER = 16
_PAUSE = 1.0
_REST_PER_WORK = 50
"""A stream rests this many times as long as its page took, which bounds what a large page costs the hub."""
_LONGEST_PAUSE = 30.0
_SLOW_READER = 30.0
_PAGES: dict[str, View] = {
    "/": overview.attention,
    "/overview/{level}": overview.section,
    "/overview/{level}/{kind}/{name}": overview.line,
    "/overview/{level}/{kind}/{namespace}/{name}": overview.line,
    "/why/{kind}/{name}": overview.why,
    "/why/{kind}/{namespace}/{name}": overview.why,
    "/hosts": hosts.listing,
    "/hosts/{name}": host.detail,
    "/pools": pools.listing,
    "/upgrades": upgrades.listing,
    "/upgrades/{namespace}/{name}": upgrades.detail,
    "/access": access.listing,
    "/clusters": topology.clusters,
    "/clusters/{namespace}/{name}": topology.picture,
}


class _Dashboard:
    def __init__(self, sources: Sources, callers: Callers, authority: KeyPair) -> None:
        self._viewers, self._renderer = Viewers(callers, sources.recent), Renderer()
        self._sources = sources
        self._streams: dict[asyncio.BaseTransport, str] = {}
        self.door = Door(callers, Cookies(authority), sources.context.client, self._renderer)

    def serve(self, view: View) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        async def answer(request: web.Request) -> web.StreamResponse:
            try:
                session = await self.door.session_of(request)
                visit = await self._visit(request, session)
                if request.headers.get("Accept") == "text/event-stream":
                    return await self._stream(request, session, view, visit.viewer.name)
                teams = await visit.viewer.teams(self._sources.context.caches)
                shared = {
                    "teams": teams,
                    "sees_all": await visit.viewer.sees_all_teams(),
                    "has_session": bool(session.id),
                }
                return self._renderer.whole(await _page(view, visit), visit=visit, **shared)
            except web.HTTPUnauthorized:
                return self.door.closed(then=str(request.rel_url))
            except web.HTTPError as error:
                busy = {"message": "The hub cannot check with its store who you are. Try again."}
                return self._renderer.whole(Page("message", "Out of reach", busy, error.status))

        return answer

    async def _visit(self, request: web.Request, session: Session) -> Visit:
        viewer, caches = await self._viewers.of(session), self._sources.context.caches
        query = {name: value[:1024] for name, value in list(request.query.items())[:12] if name.isidentifier()}
        query.pop("self", None)
        team = query.pop("team", "")
        if not re.fullmatch(DNS_LABEL, team) or len(team) > 63:
            team = "" if await viewer.sees_all_teams() else next(iter(await viewer.teams(caches)), session.team)
        fleet, kinds = await fleet_for(viewer, self._sources, team)
        return Visit(self._sources, viewer, team, fleet, kinds, request.path, request.match_info, query)

    async def _stream(self, request: web.Request, session: Session, view: View, user: str) -> web.StreamResponse:
        users = [name for connection, name in self._streams.items() if not connection.is_closing()]
        if (
            (connection := request.transport) is None
            or users.count(user) >= MOST_STREAMS_A_USER
            or len(users) >= MOST_STREAMS
        ):
            text = f"Over the limit of live pages: {MOST_STREAMS}, and {MOST_STREAMS_A_USER} for one user."
            return web.Response(status=429, text=text, headers=HEADERS)
        response = web.StreamResponse(
            headers=HEADERS | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        self._streams[connection] = user
        try:
            with contextlib.suppress(ConnectionError, TimeoutError, web.HTTPError):  # the browser asks again
                await response.prepare(request)
                await self._keep_sending(request, session, view, response)
        finally:
            del self._streams[connection]
        return response

    async def _keep_sending(
        self, request: web.Request, session: Session, view: View, response: web.StreamResponse
    ) -> None:
        """The viewer and their rights are looked at anew each time."""
        sent = ""
        while request.transport and not request.transport.is_closing():
            visit = await self._visit(request, session)
            began = time.process_time()
            text = self._renderer.main(await _page(view, visit), visit=visit)
            pause = min(max(_PAUSE, _REST_PER_WORK * (time.process_time() - began)), _LONGEST_PAUSE)
            lines = [f"data: {line}" for line in re.split(r"\r\n?|\n", text)] if text != sent else [":"]
            async with asyncio.timeout(_SLOW_READER):
                await response.write("\n".join([*lines, "", ""]).encode(errors="replace"))
            sent = text
            await self._rest(session, pause)

    async def _rest(self, session: Session, seconds: float) -> None:
        """Wait, and raise the HTTP error soon after the session ends. Its streams share each read of the store."""
        for _ in range(round(seconds / _PAUSE)):
            await asyncio.sleep(_PAUSE)
            key = session.id, session.ends
            if not await self._viewers.recent.get(key, lambda: self.door.is_open(session), _PAUSE):
                raise web.HTTPUnauthorized


async def _page(view: View, visit: Visit) -> Page:
    try:
        return await view(visit)
    except NotShown as refusal:
        return refusal.page
    except InputError as error:
        return Page("message", "That cannot be shown", {"message": str(error)}, 400)


def dashboard_routes(manager: Manager, authority: KeyPair) -> list[web.RouteDef]:
    """Give the dashboard's routes. Call this once every feature has been set up."""
    topologies, revocations = manager.provided(Topologies), manager.provided(RevocationCache)
    assert topologies is not None
    assert revocations is not None
    sources = Sources(manager.parts.replica, topologies, revocations, manager.policies.diagnosis, manager.alert_sources)
    dashboard = _Dashboard(sources, manager.parts.callers, authority)
    pages = [web.get(f"{ROOT}{path}", dashboard.serve(view), allow_head=False) for path, view in _PAGES.items()]
    files = web.get(f"{ROOT}/static/{{name}}", static_file)
    return [web.get("/", to_overview), web.get(ROOT, to_overview), files, *dashboard.door.routes(), *pages]
