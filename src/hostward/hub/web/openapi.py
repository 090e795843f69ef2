"""An OpenAPI 3.1 description of routes whose messages are msgspec types."""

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
        names = filter(None, (name for _, name, _, _ in Formatter().parse(route.path)))
        refusals = {str(code): {"description": why, "content": content[route.error]} for code, why in _REFUSALS.items()}
        asked = msgspec.structs.fields(route.query) if route.query else ()
        paths.setdefault(route.path, {})[route.method.lower()] = {
            "operationId": route.name,
            "summary": route.summary,
            "parameters": [
                *(
                    {"name": n, "in": "path", "required": True, "schema": msgspec.json.schema(parameters[n])}
                    for n in names
                ),
                *(
                    {"name": each.encode_name, "in": "query", "schema": msgspec.json.schema(each.type)}
                    for each in asked
                ),
            ],
            **(
                {"requestBody": {"required": route.needs_body, "content": content[route.request]}}
                if route.request
                else {}
            ),
            "responses": {"200": {"description": "Done.", "content": content[route.response]}, **refusals},
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "description": about, "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
