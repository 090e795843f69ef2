"""The ways in and out: a token, or a one-time link."""

import re
import ssl
import time
from collections.abc import Mapping
from datetime import timedelta

import msgspec
from aiohttp import web
from msgspec.structs import replace

from hostward.api.dashboard_links import LINK_SECONDS, LINKS_PATH, Link, LinkRequest
from hostward.base.clock import now
from hostward.base.errors import InputError, describe
from hostward.base.json_text import decode_json
from hostward.hub.web.callers import Callers, bearer_of, certified, refusal
from hostward.hub.web.dashboard.rendering import HEADERS, Renderer
from hostward.hub.web.dashboard.sessions import SESSION_SECONDS, Cookies, Links, Session
from hostward.hub.web.dashboard.visit import ROOT, Page
from hostward.hub.web.routing import as_json
from hostward.hub.web.serving import read_body
from hostward.kube.errors import KubeError
from hostward.kube.rate import Bucket

LINKS_A_SECOND = 10
USES_A_SECOND = 50
_OWN_PAGE = re.compile(rf"{ROOT}/[-\w./?&=%+]*", re.ASCII)
_OUT_OF_REACH = "The hub cannot reach its store. Try again."
_REFUSALS = {
    401: "The store does not accept that token. It may have expired.",
    429: "The hub is busy checking tokens. Try again.",
}


class Door:
    def __init__(self, callers: Callers, cookies: Cookies, links: Links, renderer: Renderer) -> None:
        self._callers, self._cookies, self._links, self._renderer = callers, cookies, links, renderer
        self._link_rate = Bucket(LINKS_A_SECOND, 2 * LINKS_A_SECOND)
        self._use_rate = Bucket(USES_A_SECOND, 2 * USES_A_SECOND)  # its own, since anyone can spend it

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(LINKS_PATH, self._make_link),
            web.get(f"{ROOT}/enter", self._enter),
            web.post(f"{ROOT}/enter", self._use_link),
            web.post(f"{ROOT}/sign-in", self._sign_in),
            web.post(f"{ROOT}/sign-out", self._sign_out),
        ]

    def session_of(self, request: web.Request) -> Session | None:
        """A program may show its credentials with each request."""
        return self._cookies.open(request.cookies.get(self._cookies.name, "")) or _shown_by(request)

    def closed(self, message: str = "", then: str = "", status: int = 401) -> web.Response:
        return self._renderer.whole(Page("sign_in", "Sign in", {"message": message, "then": then}, status))

    async def _make_link(self, request: web.Request) -> web.Response:
        caller, session = await self._callers.identify(request), _shown_by(request)
        if session is None or "Origin" in request.headers:
            raise refusal(web.HTTPForbidden, "Links are made by: hostward dashboard")
        if not self._link_rate.allow(time.monotonic()):
            raise refusal(web.HTTPTooManyRequests, f"Over the limit of {LINKS_A_SECOND} links a second.")
        try:
            asked = decode_json(await read_body(request) or b"{}", type=LinkRequest)
            code = await self._links.make(caller.name, self._cookies.seal(replace(session, team=asked.team or "")))
        except (InputError, msgspec.MsgspecError, UnicodeError) as error:
            raise refusal(web.HTTPBadRequest, describe(error)[:300]) from None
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
        if not self._use_rate.allow(time.monotonic()):
            return self.closed(f"Over the limit of {USES_A_SECOND} links a second. Open yours again.", status=429)
        try:
            cookie = await self._links.use(form.get("code", ""))
        except KubeError:
            return self.closed(_OUT_OF_REACH, status=503)
        return self._admit(cookie, form) if cookie else self.closed("That link has been used, or has expired.")

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = await _form(request)
        token = "".join(form.get("token", "").strip().removeprefix("Bearer ").split())  # a terminal may have folded it
        try:
            await self._callers.user_with(token)
            return self._admit(self._cookies.seal(Session(1, time.time() + SESSION_SECONDS, token)), form)
        except web.HTTPError as error:
            return self.closed(_REFUSALS.get(error.status, _OUT_OF_REACH), form.get("then", ""), error.status)
        except InputError as error:
            return self.closed(str(error), form.get("then", ""), 400)

    async def _sign_out(self, request: web.Request) -> web.Response:
        await _form(request)
        return self._admit("", {})

    def _admit(self, cookie: str, form: Mapping[str, str]) -> web.Response:
        then = form.get("then", "")
        place = then if _OWN_PAGE.fullmatch(then) and ".." not in then else f"{ROOT}/"
        response = web.Response(status=303, headers=HEADERS | {"Location": place})
        life = SESSION_SECONDS if cookie else 0
        response.set_cookie(self._cookies.name, cookie, max_age=life, secure=True, httponly=True, samesite="Lax")
        return response


def _shown_by(request: web.Request) -> Session | None:
    ends = time.time() + SESSION_SECONDS
    if user := certified(request):
        return Session(
            1, min(ends, ssl.cert_time_to_seconds(request.get_extra_info("peercert")["notAfter"])), user=user
        )
    return Session(1, ends, token) if (token := bearer_of(request)) else None


async def _form(request: web.Request) -> dict[str, str]:
    """Another site must not be able to sign a visitor in as someone else, or out."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_ours = site == "same-origin" if site else origin is None or origin == f"https://{request.host}"
    if not is_ours or request.content_type != "application/x-www-form-urlencoded":
        raise refusal(web.HTTPForbidden, "This form must come from the dashboard itself.")
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise refusal(web.HTTPBadRequest, "The form cannot be read.") from None
