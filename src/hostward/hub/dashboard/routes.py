"""Serves each page whole, and as an event stream that sends the page's main part again whenever that changes."""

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
from hostward.hub.dashboard.login import LoginHandler, to_overview
from hostward.hub.dashboard.page import ROOT, Page, PageContext, PageError, SharedState
from hostward.hub.dashboard.pages import access, host, hosts, overview, pools, topology, upgrades
from hostward.hub.dashboard.renderer import HEADERS, Renderer, static_file
from hostward.hub.dashboard.sessions import Cookies, Session
from hostward.hub.dashboard.viewers import Viewer, Viewers
from hostward.hub.features.access.revocation_cache import RevocationCache
from hostward.hub.features.capabilities.topology.queries import Topologies
from hostward.hub.manager import Manager
from hostward.hub.web.callers import Callers

View = Callable[[PageContext], Awaitable[Page]]

MAX_STREAMS = 256
MAX_STREAMS_PER_USER = 16
_PAUSE = 1.0
_PAUSE_PER_CPU_SECOND = 50
"""A stream pauses this many times as long as its page took, which bounds what a large page costs the hub."""
_MAX_PAUSE = 30.0
_WRITE_TIMEOUT = 30.0
_PAGES: dict[str, View] = {
    "/": overview.overview,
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
    """Authenticates each request, and answers it with a page or a stream."""

    def __init__(self, shared_state: SharedState, callers: Callers, authority: KeyPair) -> None:
        self._viewers = Viewers(callers, shared_state.cache)
        self._renderer = Renderer()
        self._shared_state = shared_state
        self._streams: dict[asyncio.BaseTransport, str] = {}
        self.login = LoginHandler(callers, Cookies(authority), shared_state.context.client, self._renderer)

    def serve(self, view: View) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        """Make the request handler for one page."""

        async def answer(request: web.Request) -> web.StreamResponse:
            try:
                session = await self.login.session_of(request)
                ctx = await self._context_of(request, session)
                if request.headers.get("Accept") == "text/event-stream":
                    return await self._stream(request, session, view, ctx.viewer.name)
                shared = {
                    "menu": await ctx.viewer.team_menu(self._shared_state.context.caches),
                    "sees_all": await ctx.viewer.sees_all_teams(),
                    "has_session": bool(session.id),
                }
                return self._renderer.render_page(await _run_view(view, ctx), ctx=ctx, **shared)
            except web.HTTPUnauthorized:
                return self.login.sign_in_page(next_page=str(request.rel_url))
            except web.HTTPError as error:
                busy = {"message": "The hub cannot check with its store who you are. Try again."}
                return self._renderer.render_page(Page("message", "The store is unreachable", busy, error.status))

        return answer

    async def _context_of(self, request: web.Request, session: Session) -> PageContext:
        viewer = await self._viewers.of(session)
        query = {name: value[:1024] for name, value in list(request.query.items())[:12] if name.isidentifier()}
        query.pop("self", None)
        team = query.pop("team", "")
        if not re.fullmatch(DNS_LABEL, team) or len(team) > 63:
            team = await self._default_team(viewer, session)
        fleet, kinds = await fleet_for(viewer, self._shared_state, team)
        return PageContext(self._shared_state, viewer, team, fleet, kinds, request.path, request.match_info, query)

    async def _default_team(self, viewer: Viewer, session: Session) -> str:
        if await viewer.sees_all_teams():
            return ""
        menu = await viewer.team_menu(self._shared_state.context.caches)
        return menu.teams[0] if menu.teams else session.team

    async def _stream(self, request: web.Request, session: Session, view: View, user: str) -> web.StreamResponse:
        users = [name for connection, name in self._streams.items() if not connection.is_closing()]
        connection = request.transport
        if connection is None or users.count(user) >= MAX_STREAMS_PER_USER or len(users) >= MAX_STREAMS:
            text = f"Over the limit of live pages: {MAX_STREAMS}, and {MAX_STREAMS_PER_USER} for one user."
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
        """Send the page whenever it changes. The viewer's identity and rights are checked again each time."""
        sent = ""
        while request.transport and not request.transport.is_closing():
            ctx = await self._context_of(request, session)
            began = time.process_time()
            text = self._renderer.render_main(await _run_view(view, ctx), ctx=ctx)
            pause = min(max(_PAUSE, _PAUSE_PER_CPU_SECOND * (time.process_time() - began)), _MAX_PAUSE)
            lines = [f"data: {line}" for line in re.split(r"\r\n?|\n", text)] if text != sent else [":"]
            async with asyncio.timeout(_WRITE_TIMEOUT):
                await response.write("\n".join([*lines, "", ""]).encode(errors="replace"))
            sent = text
            await self._wait_while_signed_in(session, pause)

    async def _wait_while_signed_in(self, session: Session, seconds: float) -> None:
        """Wait, and raise the HTTP error soon after the session ends. A session's streams share each check."""
        for _ in range(round(seconds / _PAUSE)):
            await asyncio.sleep(_PAUSE)
            key = session.id, session.ends
            if not await self._viewers.cache.get(key, lambda: self.login.is_open(session), _PAUSE):
                raise web.HTTPUnauthorized


async def _run_view(view: View, ctx: PageContext) -> Page:
    try:
        return await view(ctx)
    except PageError as error:
        return error.page
    except InputError as error:
        return Page("message", "That cannot be shown", {"message": str(error)}, 400)


def dashboard_routes(manager: Manager, authority: KeyPair) -> list[web.RouteDef]:
    """Give the dashboard's routes. Call this once every feature has been set up."""
    topologies, revocations = manager.provided(Topologies), manager.provided(RevocationCache)
    assert topologies is not None
    assert revocations is not None
    shared_state = SharedState(
        manager.parts.replica, topologies, revocations, manager.policies.diagnosis, manager.alert_sources
    )
    dashboard = _Dashboard(shared_state, manager.parts.callers, authority)
    pages = [web.get(f"{ROOT}{path}", dashboard.serve(view), allow_head=False) for path, view in _PAGES.items()]
    files = web.get(f"{ROOT}/static/{{name}}", static_file)
    return [web.get("/", to_overview), web.get(ROOT, to_overview), files, *dashboard.login.routes(), *pages]
