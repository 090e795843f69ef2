"""A graph in Graphviz's language."""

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
_LONGEST = 64


def dot_of(topology: Topology, caption: str) -> str:
    return "".join(f"{line}\n" for line in _lines(topology, caption))


def _lines(topology: Topology, caption: str) -> Iterator[str]:
    """A namespace is a box around its objects, and a pod lists its containers."""
    vertices, inner = {each.id: each for each in topology.nodes}, defaultdict(list)
    for edge in topology.edges:
        if vertices[edge.end].kind in ("Container", "InitContainer") and edge.label is Relation.CONTAINS:
            inner[edge.start].append(vertices[edge.end])
    hidden = {each.id for containers in inner.values() for each in containers}
    hidden |= {each.id for each in topology.nodes if each.kind in ("Cluster", "Namespace") and not each.namespace}
    boxes = defaultdict(list)
    for vertex in topology.nodes:
        if vertex.id not in hidden:
            boxes[vertex.namespace].append(vertex)
    yield "digraph topology {"
    yield '  graph [rankdir=LR, ranksep=0.35, nodesep=0.15, fontname="Helvetica", labelloc=t]'
    yield f"  graph [label={_text(caption, 200)}]"
    yield '  node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=10]'
    yield '  edge [color="#80868b", fontcolor="#5f6368", fontname="Helvetica", fontsize=8, arrowsize=0.6]'
    for namespace, members in boxes.items():
        if namespace:
            yield f"  subgraph cluster_{_name(namespace)} {{"
            yield f'    graph [label={_text(f"namespace {namespace}")}, labeljust=l, fontsize=11, color="#bdc1c6"]'
        yield from (f"    {_vertex(each, inner[each.id])}" for each in members)
        if namespace:
            yield "  }"
    for edge in topology.edges:
        if hidden.isdisjoint((edge.start, edge.end)):
            yield f"  {_name(edge.start)} -> {_name(edge.end)} [label={_text(edge.label)}{_LINES.get(edge.label, '')}]"
    yield "}"


def _vertex(vertex: Vertex, containers: list[Vertex]) -> str:
    fill, line = _COLOURS[vertex.health]
    rows = [vertex.kind if vertex.count == 1 else f"{vertex.count} x {vertex.kind}", vertex.name, vertex.status]
    rows.append(f"({', '.join(each.name for each in containers)})" if containers else "")
    label = "\\n".join(_text(row)[1:-1] for row in rows if row)
    stack = ", peripheries=2" if vertex.count > 1 else ""
    looks = f'fillcolor="{fill}", color="{line}"{stack}'
    return f'{_name(vertex.id)} [label="{label}", tooltip={_text(f"{vertex.id}: {vertex.health}", 400)}, {looks}]'


def _name(id_: str) -> str:
    """The same in every drawing, and never a keyword."""
    return f"n{hashlib.sha256(id_.encode()).hexdigest()[:16]}"


def _text(text: str, longest: int = _LONGEST) -> str:
    """Graphviz reads backslashes and HTML's entities in a string, and passes control characters on into its SVG."""
    text = text if len(text) <= longest else f"{text[: longest - 3]}..."
    shown = "".join(each if each.isprintable() else "?" for each in text)
    return '"' + shown.replace("&", "&amp;").replace("\\", "\\\\").replace('"', '\\"') + '"'
