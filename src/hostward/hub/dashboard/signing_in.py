"""The ways in and out: a token, or a one-time link."""

import re
import ssl
import time
from datetime import timedelta

import msgspec
from aiohttp import web
from msgspec.structs import replace

from hostward.api.dashboard_links import LINK_SECONDS, LINKS_PATH, Link, LinkRequest
from hostward.base.clock import now
from hostward.base.errors import InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.limiters import TokenBucket
from hostward.base.text import shortened
from hostward.hub.dashboard.rendering import HEADERS, Renderer
from hostward.hub.dashboard.sessions import SESSION_SECONDS, Cookies, Links, Session, SessionRecords, new_session_id
from hostward.hub.dashboard.visit import ROOT, Page
from hostward.hub.web.callers import Callers, bearer_of, refusal, user_of_certificate
from hostward.hub.web.routing import as_json
from hostward.hub.web.server import read_body
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

LINKS_A_SECOND = 10
USES_A_SECOND = 50
_OWN_PAGE = re.compile(rf"{ROOT}/[-\w./?&=%+:,!*~]*", re.ASCII)
_OUT_OF_REACH = "The hub cannot reach its store. Try again."
_REFUSALS = {
    401: "The store does not accept that token. It may have expired.",
    429: "The hub is busy checking tokens. Try again.",
}


async def to_overview(_: web.Request) -> web.Response:
    raise web.HTTPFound(f"{ROOT}/")


class Door:
    def __init__(self, callers: Callers, cookies: Cookies, store: Client, renderer: Renderer) -> None:
        self._callers, self._cookies, self._renderer = callers, cookies, renderer
        self._links, self._records = Links(store), SessionRecords(store)
        self._link_rate = TokenBucket(LINKS_A_SECOND, 2 * LINKS_A_SECOND)
        self._use_rate = TokenBucket(USES_A_SECOND, 2 * USES_A_SECOND)  # its own, since anyone can spend it

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(LINKS_PATH, self._make_link),
            web.get(f"{ROOT}/enter", self._enter),
            web.post(f"{ROOT}/enter", self._use_link),
            web.get(f"{ROOT}/sign-in", to_overview),
            web.post(f"{ROOT}/sign-in", self._sign_in),
            web.post(f"{ROOT}/sign-out", self._sign_out),
        ]

    async def session_of(self, request: web.Request) -> Session:
        """Give the cookie's session, or one for the credentials that a program shows, or raise the HTTP error."""
        session = self._in_cookie(request)
        if session and await self.is_open(session):
            return session
        if shown := _shown_by(request):
            return shown
        raise web.HTTPUnauthorized

    async def is_open(self, session: Session) -> bool:
        try:
            return time.time() < session.ends and (not session.id or await self._records.is_open(session))
        except KubeError:
            raise web.HTTPServiceUnavailable from None

    def closed(self, message: str = "", then: str = "", status: int = 401, is_signed_in: bool = False) -> web.Response:
        values = {"message": message, "then": _own_page(then), "is_signed_in": is_signed_in}
        return self._renderer.whole(Page("sign_in", "Sign in", values, status))

    async def _make_link(self, request: web.Request) -> web.Response:
        caller, session = await self._callers.identify(request), _shown_by(request)
        if session is None or "Origin" in request.headers:
            raise refusal(web.HTTPForbidden, "Links are made by: hostward dashboard")
        if not self._link_rate.allow(time.monotonic()):
            raise refusal(web.HTTPTooManyRequests, f"Over the limit of {LINKS_A_SECOND} links a second.")
        try:
            asked = decode_json(await read_body(request) or b"{}", type=LinkRequest)
            session = replace(session, team=asked.team or "", id=new_session_id(caller.name))
            code = await self._links.make(caller.name, self._cookies.seal(session))
        except (InputError, msgspec.MsgspecError, UnicodeError) as error:
            raise refusal(web.HTTPBadRequest, shortened(describe(error), 300)) from None
        except KubeError:
            raise refusal(web.HTTPServiceUnavailable, _OUT_OF_REACH) from None
        # In the fragment, the code reaches no log, and a chat program that fetches the link does not use it up.
        path = f"{ROOT}/enter{f'?team={asked.team}' if asked.only and asked.team else ''}#{code}"
        return as_json(Link(path=path, expires_at=now() + timedelta(seconds=LINK_SECONDS)))

    async def _enter(self, request: web.Request) -> web.Response:
        then = f"{ROOT}/?{request.rel_url.raw_query_string}".rstrip("?")
        return self._renderer.whole(Page("enter", "Signing in", {"then": then}))

    async def _use_link(self, request: web.Request) -> web.Response:
        form = await _form(request)
        then = form.get("then", "")
        if not self._use_rate.allow(time.monotonic()):
            return self.closed(f"Over the limit of {USES_A_SECOND} links a second. Open yours again.", then, 429)
        try:
            if session := self._cookies.open(await self._links.use(form.get("code", "")) or ""):
                return await self._admit(request, session, then)
            earlier = self._in_cookie(request)
            is_signed_in = earlier is not None and await self._records.is_open(earlier)
        except KubeError:
            return self.closed(_OUT_OF_REACH, then, 503)
        return self.closed("That link has been used, or has expired.", then, is_signed_in=is_signed_in)

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = await _form(request)
        then = form.get("then", "")
        token = "".join(form.get("token", "").strip().removeprefix("Bearer ").split())  # a terminal may have folded it
        try:
            user = await self._callers.user_with(token)
            session = Session(1, time.time() + SESSION_SECONDS, token, id=new_session_id(user.username))
            return await self._admit(request, session, then)
        except web.HTTPError as error:
            return self.closed(_REFUSALS.get(error.status, _OUT_OF_REACH), then, error.status)
        except KubeError:
            return self.closed(_OUT_OF_REACH, then, 503)
        except InputError as error:
            return self.closed(str(error), then, 400)

    async def _sign_out(self, request: web.Request) -> web.Response:
        """If the session cannot be ended, the browser keeps the cookie, which it needs to try again."""
        await _form(request)
        try:
            await self._end_session_of(request)
        except KubeError:
            return self._renderer.whole(Page("sign_out", "You are still signed in", status=503))
        return self._redirect("", "")

    async def _admit(self, request: web.Request, session: Session, then: str) -> web.Response:
        """The browser's earlier session ends, because a later sign-out would no longer know of it."""
        cookie = self._cookies.seal(session)
        await self._end_session_of(request)
        await self._records.begin(session)
        return self._redirect(then, cookie)

    async def _end_session_of(self, request: web.Request) -> None:
        if session := self._in_cookie(request):
            await self._records.end(session)

    def _in_cookie(self, request: web.Request) -> Session | None:
        return self._cookies.open(request.cookies.get(self._cookies.name, ""))

    def _redirect(self, then: str, cookie: str) -> web.Response:
        response = web.Response(status=303, headers=HEADERS | {"Location": _own_page(then)})
        life = SESSION_SECONDS if cookie else 0
        response.set_cookie(self._cookies.name, cookie, max_age=life, secure=True, httponly=True, samesite="Lax")
        return response


def _own_page(address: str) -> str:
    return address if _OWN_PAGE.fullmatch(address) and ".." not in address else f"{ROOT}/"


def _shown_by(request: web.Request) -> Session | None:
    ends = time.time() + SESSION_SECONDS
    if user := user_of_certificate(request):
        return Session(
            1, min(ends, ssl.cert_time_to_seconds(request.get_extra_info("peercert")["notAfter"])), user=user
        )
    return Session(1, ends, token) if (token := bearer_of(request)) else None


async def _form(request: web.Request) -> dict[str, str]:
    """Another site must not be able to sign a visitor in as someone else, or out."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_ours = site == "same-origin" if site else origin is None or origin == f"https://{request.host}"
    if not is_ours or request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPForbidden
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest from None
