"""Turns HTTP errors into pages, so that a person in a browser never meets a bare status line."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from hostward.hub.dashboard.page import ROOT, Page
from hostward.hub.dashboard.renderer import Renderer
from hostward.hub.web.server import BODY_LIMIT

_MESSAGES = {
    400: "The form cannot be read.",
    403: "This form must come from the dashboard itself.",
    404: "The dashboard has no page at this address.",
    405: "This address cannot be opened in that way.",
    413: f"The form is larger than the limit of {BODY_LIMIT} bytes.",
}


def error_pages() -> Middleware:
    """Make the middleware. It covers the dashboard's addresses, and unknown addresses that a browser asks for."""
    renderer = Renderer()

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPClientError as error:
            has_no_route = request.match_info.http_exception is not None
            wants_a_page = "text/html" in request.headers.get("Accept", "")
            if not (request.path.startswith(f"{ROOT}/") or (has_no_route and wants_a_page)):
                raise
            values = {"message": _MESSAGES.get(error.status, "The hub cannot answer this request.")}
            response = renderer.render_page(Page("message", error.reason.capitalize(), values, error.status))
            if "Allow" in error.headers:
                response.headers["Allow"] = error.headers["Allow"]
            return response

    return middleware
