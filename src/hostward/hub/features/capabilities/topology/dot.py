"""Renders a graph in Graphviz's DOT language."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

from hostward.hub.features.capabilities.topology.model import Relation, Topology, Vertex
from hostward.wire.topology import Health

_COLOURS = {
    Health.HEALTHY: ("#e6f4ea", "#3c8d5a"),
    Health.DEGRADED: ("#fef3d4", "#b7791f"),
    Health.UNHEALTHY: ("#fde2e0", "#c5221f"),
    Health.DONE: ("#f1f3f4", "#80868b"),
    Health.UNKNOWN: ("#ffffff", "#80868b"),
}
_LINES = {
    Relation.ROUTES_TO: ', color="#1a73e8"',
    Relation.PROTECTS: ", style=dotted",
    Relation.RUNS_ON: ", style=dashed",
}
_MAX_LABEL_LENGTH = 64


def dot_of(topology: Topology, caption: str) -> str:
    """Give the DOT text of a topology."""
    return "".join(f"{line}\n" for line in _lines(topology, caption))


def _lines(topology: Topology, caption: str) -> Iterator[str]:
    """Yield the lines. A namespace is a box around its objects, and a pod lists its containers."""
    vertices = {each.id: each for each in topology.nodes}
    containers_of = defaultdict(list)
    for edge in topology.edges:
        if vertices[edge.end].kind in ("Container", "InitContainer") and edge.label is Relation.CONTAINS:
            containers_of[edge.start].append(vertices[edge.end])
    hidden = {each.id for containers in containers_of.values() for each in containers}
    hidden |= {each.id for each in topology.nodes if each.kind in ("Cluster", "Namespace") and not each.namespace}
    boxes = defaultdict(list)
    for vertex in topology.nodes:
        if vertex.id not in hidden:
            boxes[vertex.namespace].append(vertex)
    yield "digraph topology {"
    yield '  graph [rankdir=LR, ranksep=0.35, nodesep=0.15, fontname="Helvetica", labelloc=t]'
    yield f"  graph [label={_quoted(caption, 200)}]"
    yield '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=10]'
    yield '  edge [color="#80868b", fontcolor="#5f6368", fontname="Helvetica", fontsize=8, arrowsize=0.6]'
    for namespace, members in boxes.items():
        if namespace:
            yield f"  subgraph cluster_{_identifier(namespace)} {{"
            yield f'    graph [label={_quoted(f"namespace {namespace}")}, labeljust=l, fontsize=11, color="#bdc1c6"]'
        yield from (f"    {_vertex(each, containers_of[each.id])}" for each in members)
        if namespace:
            yield "  }"
    for edge in topology.edges:
        if hidden.isdisjoint((edge.start, edge.end)):
            attributes = f"label={_quoted(edge.label)}{_LINES.get(edge.label, '')}"
            yield f"  {_identifier(edge.start)} -> {_identifier(edge.end)} [{attributes}]"
    yield "}"


def _vertex(vertex: Vertex, containers: list[Vertex]) -> str:
    fill, line = _COLOURS[vertex.health]
    rows = [vertex.kind if vertex.count == 1 else f"{vertex.count} x {vertex.kind}", vertex.name, vertex.status]
    rows.append(f"({', '.join(each.name for each in containers)})" if containers else "")
    label = "\\n".join(_quoted(row)[1:-1] for row in rows if row)
    stack = ", peripheries=2" if vertex.count > 1 else ""
    style = f'fillcolor="{fill}", color="{line}"{stack}'
    return (
        f'{_identifier(vertex.id)} [label="{label}", tooltip={_quoted(f"{vertex.id}: {vertex.health}", 400)}, {style}]'
    )


def _identifier(id_: str) -> str:
    """Give a DOT identifier that is the same in every drawing, and never a keyword."""
    return f"n{hashlib.sha256(id_.encode()).hexdigest()[:16]}"


def _quoted(text: str, limit: int = _MAX_LABEL_LENGTH) -> str:
    """Shorten, escape and quote a text. Graphviz reads backslashes and HTML entities, and copies control characters."""
    text = text if len(text) <= limit else f"{text[: limit - 3]}..."
    shown = "".join(each if each.isprintable() else "?" for each in text)
    return '"' + shown.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') + '"'
