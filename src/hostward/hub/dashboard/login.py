"""Signs people in to the dashboard, by a token or a one-time link, and out again."""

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
from hostward.hub.dashboard.page import ROOT, Page
from hostward.hub.dashboard.renderer import HEADERS, Renderer
from hostward.hub.dashboard.sessions import SESSION_SECONDS, Cookies, Links, Session, SessionRecords, new_session_id
from hostward.hub.web.callers import Callers, bearer_of, refusal, user_of_certificate
from hostward.hub.web.routing import as_json
from hostward.hub.web.server import read_body
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

LINKS_PER_SECOND = 10
USES_PER_SECOND = 50
_DASHBOARD_ADDRESS = re.compile(rf"{ROOT}/[-\w./?&=%+:,!*~]*", re.ASCII)
_STORE_UNREACHABLE = "The hub cannot reach its store. Try again."
_REFUSALS = {
    401: "The store does not accept that token. It may have expired.",
    429: "The hub is busy checking tokens. Try again.",
}


async def to_overview(_: web.Request) -> web.Response:
    """Redirect to the dashboard's first page."""
    raise web.HTTPFound(f"{ROOT}/")


class LoginHandler:
    """Serves the sign-in and sign-out routes, and finds the session of each request."""

    def __init__(self, callers: Callers, cookies: Cookies, store: Client, renderer: Renderer) -> None:
        self._callers = callers
        self._cookies = cookies
        self._renderer = renderer
        self._links = Links(store)
        self._records = SessionRecords(store)
        self._link_rate = TokenBucket(LINKS_PER_SECOND, 2 * LINKS_PER_SECOND)
        self._use_rate = TokenBucket(USES_PER_SECOND, 2 * USES_PER_SECOND)  # separate, since anyone can drain it

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(LINKS_PATH, self._make_link),
            web.get(f"{ROOT}/enter", self._link_page),
            web.post(f"{ROOT}/enter", self._use_link),
            web.get(f"{ROOT}/sign-in", to_overview),
            web.post(f"{ROOT}/sign-in", self._sign_in),
            web.post(f"{ROOT}/sign-out", self._sign_out),
        ]

    async def session_of(self, request: web.Request) -> Session:
        """Give the cookie's session, or one for the request's own credentials, or raise the HTTP error."""
        session = self._session_in_cookie(request)
        if session and await self.is_open(session):
            return session
        if presented := _session_from_credentials(request):
            return presented
        raise web.HTTPUnauthorized

    async def is_open(self, session: Session) -> bool:
        """Whether a session has neither expired nor been ended."""
        try:
            return time.time() < session.ends and (not session.id or await self._records.is_open(session))
        except KubeError:
            raise web.HTTPServiceUnavailable from None

    def sign_in_page(
        self, message: str = "", next_page: str = "", status: int = 401, is_signed_in: bool = False
    ) -> web.Response:
        """Render the sign-in form, which leads on to `next_page`."""
        values = {"message": message, "then": _safe_redirect(next_page), "is_signed_in": is_signed_in}
        return self._renderer.render_page(Page("sign_in", "Sign in", values, status))

    async def _make_link(self, request: web.Request) -> web.Response:
        caller = await self._callers.identify(request)
        session = _session_from_credentials(request)
        if session is None or "Origin" in request.headers:
            raise refusal(web.HTTPForbidden, "Links are made by: hostward dashboard")
        if not self._link_rate.allow(time.monotonic()):
            raise refusal(web.HTTPTooManyRequests, f"Over the limit of {LINKS_PER_SECOND} links a second.")
        try:
            wanted = decode_json(await read_body(request) or b"{}", type=LinkRequest)
            session = replace(session, team=wanted.team or "", id=new_session_id(caller.name))
            code = await self._links.make(caller.name, self._cookies.seal(session))
        except (InputError, msgspec.MsgspecError, UnicodeError) as error:
            raise refusal(web.HTTPBadRequest, shortened(describe(error), 300)) from None
        except KubeError:
            raise refusal(web.HTTPServiceUnavailable, _STORE_UNREACHABLE) from None
        # In the fragment, the code reaches no log, and a chat program that fetches the link does not use it up.
        query = f"?team={wanted.team}" if wanted.only and wanted.team else ""
        path = f"{ROOT}/enter{query}#{code}"
        return as_json(Link(path=path, expires_at=now() + timedelta(seconds=LINK_SECONDS)))

    async def _link_page(self, request: web.Request) -> web.Response:
        next_page = f"{ROOT}/?{request.rel_url.raw_query_string}".rstrip("?")
        return self._renderer.render_page(Page("enter", "Signing in", {"then": next_page}))

    async def _use_link(self, request: web.Request) -> web.Response:
        form = await _read_form(request)
        next_page = form.get("then", "")
        if not self._use_rate.allow(time.monotonic()):
            return self.sign_in_page(
                f"Over the limit of {USES_PER_SECOND} links a second. Open yours again.", next_page, 429
            )
        try:
            if session := self._cookies.open(await self._links.use(form.get("code", "")) or ""):
                return await self._start_session(request, session, next_page)
            earlier = self._session_in_cookie(request)
            is_signed_in = earlier is not None and await self._records.is_open(earlier)
        except KubeError:
            return self.sign_in_page(_STORE_UNREACHABLE, next_page, 503)
        return self.sign_in_page("That link has been used, or has expired.", next_page, is_signed_in=is_signed_in)

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = await _read_form(request)
        next_page = form.get("then", "")
        token = "".join(form.get("token", "").strip().removeprefix("Bearer ").split())  # a terminal may have folded it
        try:
            user = await self._callers.user_with(token)
            session = Session(1, time.time() + SESSION_SECONDS, token, id=new_session_id(user.username))
            return await self._start_session(request, session, next_page)
        except web.HTTPError as error:
            return self.sign_in_page(_REFUSALS.get(error.status, _STORE_UNREACHABLE), next_page, error.status)
        except KubeError:
            return self.sign_in_page(_STORE_UNREACHABLE, next_page, 503)
        except InputError as error:
            return self.sign_in_page(str(error), next_page, 400)

    async def _sign_out(self, request: web.Request) -> web.Response:
        """End the session. If that fails, the browser keeps the cookie, which it needs in order to try again."""
        await _read_form(request)
        try:
            await self._end_session_of(request)
        except KubeError:
            return self._renderer.render_page(Page("sign_out", "You are still signed in", status=503))
        return self._redirect("", "")

    async def _start_session(self, request: web.Request, session: Session, next_page: str) -> web.Response:
        """Record a session and set its cookie. The browser's earlier session ends, since no sign-out could reach it."""
        cookie = self._cookies.seal(session)
        await self._end_session_of(request)
        await self._records.begin(session)
        return self._redirect(next_page, cookie)

    async def _end_session_of(self, request: web.Request) -> None:
        if session := self._session_in_cookie(request):
            await self._records.end(session)

    def _session_in_cookie(self, request: web.Request) -> Session | None:
        return self._cookies.open(request.cookies.get(self._cookies.name, ""))

    def _redirect(self, next_page: str, cookie: str) -> web.Response:
        response = web.Response(status=303, headers=HEADERS | {"Location": _safe_redirect(next_page)})
        max_age = SESSION_SECONDS if cookie else 0
        response.set_cookie(self._cookies.name, cookie, max_age=max_age, secure=True, httponly=True, samesite="Lax")
        return response


def _safe_redirect(address: str) -> str:
    """Give the address if it is one of the dashboard's, and otherwise the first page."""
    return address if _DASHBOARD_ADDRESS.fullmatch(address) and ".." not in address else f"{ROOT}/"


def _session_from_credentials(request: web.Request) -> Session | None:
    ends = time.time() + SESSION_SECONDS
    if user := user_of_certificate(request):
        certificate_ends = ssl.cert_time_to_seconds(request.get_extra_info("peercert")["notAfter"])
        return Session(1, min(ends, certificate_ends), user=user)
    token = bearer_of(request)
    return Session(1, ends, token) if token else None


async def _read_form(request: web.Request) -> dict[str, str]:
    """Read a form, and refuse it if another site sent it.

    Such a site could sign a visitor in as someone else, or out.
    """
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_same_origin = (site == "same-origin") if site else (origin in (None, f"https://{request.host}"))
    if not is_same_origin or request.content_type != "application/x-www-form-urlencoded":
        raise web.HTTPForbidden
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest from None
