"""Serves a table of routes whose messages are msgspec types. The same table gives their OpenAPI description."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from aiohttp import web

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.text import shortened
from hostward.hub.web.callers import Caller, Callers
from hostward.hub.web.openapi import Route
from hostward.hub.web.server import BODY_LIMIT, read_body
from hostward.kube.errors import KubeError
from hostward.wire.broker import ErrorResponse, ErrorResponseNetdef, Refusal

log = logging.getLogger(__name__)
T = TypeVar("T")

Handler = Callable[[T, Caller, Mapping[str, str], Any], Awaitable[object]]
"""Gets what serves the routes, the caller, the path's parameters, and the body or the query."""


@dataclass(frozen=True)
class Table(Generic[T]):
    """The routes of one service, each with its handler."""

    handlers: Mapping[Route, Handler[T]]
    parameters: Mapping[str, Any]
    """The type of each parameter in a path."""

    def routes(self, service: T, callers: Callers) -> list[web.RouteDef]:
        return [web.route(route.method, route.path, self._serve(route, service, callers)) for route in self.handlers]

    def _serve(self, route: Route, service: T, callers: Callers) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def answer(request: web.Request) -> web.Response:
            try:
                caller, path = await callers.identify(request), self._path(request)
                given = _query(request, route.query) if route.query else await _body(request, route)
                return as_json(await self.handlers[route](service, caller, path, given))
            except Refusal as error:
                refusal = error
            except web.HTTPError as error:
                refusal = Refusal(error.status, decode_json(error.text or "", type=ErrorResponse).message)
            except InputError as error:
                refusal = Refusal(400, describe(error))
            except HostwardError as error:
                log.warning("Cannot answer %s: %s", route.name, describe(error))
                busy = "The hub's store is busy or out of reach. Try again."
                refusal = Refusal(503, busy if isinstance(error, KubeError) else describe(error))
            plain = ErrorResponse(str(refusal))
            coded = ErrorResponseNetdef(refusal.code, plain.message)
            return as_json(plain if route.error is ErrorResponse else coded, refusal.status)

        return answer

    def _path(self, request: web.Request) -> dict[str, str]:
        for name, value in request.match_info.items():
            try:
                msgspec.convert(value, self.parameters[name])
            except msgspec.ValidationError:
                raise Refusal(400, f"The {name} in the path is not a valid name.") from None
        return dict(request.match_info)


def published(path: str, document: Callable[[], object]) -> web.RouteDef:
    """Make a route that serves a document to anyone, with no authentication."""

    async def answer(_: web.Request) -> web.Response:
        return as_json(document())

    return web.get(path, answer)


def as_json(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")


def _query(request: web.Request, shape: type[msgspec.Struct]) -> object:
    lists = {each.encode_name for each in msgspec.structs.fields(shape) if each.default == ()}
    given = {name: request.query.getall(name) if name in lists else request.query[name] for name in request.query}
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refusal(400, f"The query is not valid: {shortened(str(error), 300)}") from None


async def _body(request: web.Request, route: Route) -> object:
    if route.request is None:
        return None
    try:
        data = (await read_body(request)).removeprefix(b"\xef\xbb\xbf")
        return decode_json(data if data.strip() or route.needs_body else b"{}", type=route.request)
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The body is over the limit of {BODY_LIMIT >> 20} MiB.") from None
    except msgspec.MsgspecError as error:
        explanation = getattr(route.request, "WHEN_INVALID", "")
        if explanation and isinstance(error, msgspec.ValidationError):
            raise Refusal(400, explanation) from None
        raise Refusal(400, f"The body is not a {route.request.__name__}: {shortened(str(error), 300)}") from None
