"""Describes routes whose messages are msgspec types, as an OpenAPI 3.1 document."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from string import Formatter
from typing import Any

import msgspec

_REFUSALS = {
    400: "The request is malformed.",
    401: "The store does not accept the caller's credentials.",
    403: "The caller may not do this, or a signature did not pass its check.",
    404: "There is no such thing that the caller may know of.",
    409: "It cannot be done as things stand.",
    413: "The body is too large.",
    429: "Too many tokens are being checked.",
    503: "The hub cannot use its store now.",
}


@dataclass(frozen=True)
class Route:
    """One route, with the types of its request, its response and its errors."""

    name: str
    method: str
    path: str
    request: type | None
    response: type
    error: type
    summary: str
    query: type[msgspec.Struct] | None = None

    @property
    def needs_body(self) -> bool:
        return self.request is not None and any(each.required for each in msgspec.structs.fields(self.request))


def document(title: str, about: str, routes: Collection[Route], parameters: Mapping[str, Any]) -> dict[str, Any]:
    shapes = list(dict.fromkeys(each for r in routes for each in (r.request, r.response, r.error) if each))
    schemas, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    content = {shape: {"application/json": {"schema": schema}} for shape, schema in zip(shapes, schemas, strict=True)}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        operation: dict[str, Any] = {"operationId": route.name, "summary": route.summary}
        operation["parameters"] = _parameters(route, parameters)
        if route.request:
            operation["requestBody"] = {"required": route.needs_body, "content": content[route.request]}
        refusals = {str(code): {"description": why, "content": content[route.error]} for code, why in _REFUSALS.items()}
        operation["responses"] = {"200": {"description": "Done.", "content": content[route.response]}, **refusals}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "description": about, "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _parameters(route: Route, types: Mapping[str, Any]) -> list[dict[str, Any]]:
    found = [
        {"name": name, "in": "path", "required": True, "schema": msgspec.json.schema(types[name])}
        for _, name, _, _ in Formatter().parse(route.path)
        if name
    ]
    if route.query:
        for each in msgspec.structs.fields(route.query):
            found.append({"name": each.encode_name, "in": "query", "schema": msgspec.json.schema(each.type)})
    return found
