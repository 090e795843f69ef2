"""Renders a graph as an indented tree of what contains or owns what, with the other edges in words."""

from collections import Counter
from collections.abc import Iterator

from hostward.base.text import counted, first_few
from hostward.hub.features.capabilities.topology.model import Graph, Relation, Vertex
from hostward.hub.features.capabilities.topology.views import GraphIndex
from hostward.wire.topology import Health

_MARKS = {Health.DEGRADED: "  [degraded]", Health.UNHEALTHY: "  [UNHEALTHY]"}
_TREE_EDGES = (Relation.CONTAINS, Relation.OWNS, Relation.MADE_BY, Relation.HOLDS)
_ORDER = (
    "Namespace",
    "Ingress",
    "Service",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "CronJob",
    "Job",
    "InitContainer",
)
_MAX_NAMED = 4


def tree_of(graph: Graph) -> Iterator[str]:
    """Yield the lines of the tree."""
    index = GraphIndex(graph)
    shown = set[str]()
    stack = [(vertex, "", "") for vertex in graph.nodes if vertex.kind == "Cluster" and not vertex.namespace]
    while stack:
        vertex, branch, indent = stack.pop()
        yield f"{branch}{' '.join(_line(index, vertex).splitlines())}"
        children = [index.vertices[id_] for id_ in index.ends(vertex.id, *_TREE_EDGES) if id_ not in shown]
        shown.update(each.id for each in children)
        children.sort(
            key=lambda v: (_ORDER.index(v.kind) if v.kind in _ORDER else len(_ORDER), v.kind, v.name), reverse=True
        )
        for number, each in enumerate(children):
            stack.append((each, indent + ("├─ " if number else "└─ "), indent + ("│  " if number else "   ")))


def _line(index: GraphIndex, vertex: Vertex) -> str:
    words = [vertex.status, vertex.details.get("image", "")]
    for label in Relation:
        if label not in _TREE_EDGES and (ends := [index.vertices[id_] for id_ in index.ends(vertex.id, label)]):
            words.append(f"{label} {_listed(ends, label)}")
    times = f" x{vertex.count:,}" if vertex.count > 1 else ""
    head = f"{vertex.kind} {vertex.name}{times}{_MARKS.get(vertex.health, '')}"
    return "  ".join(filter(None, (head, "; ".join(filter(None, words)))))


def _listed(ends: list[Vertex], label: Relation) -> str:
    if all(each.kind == "Pod" for each in ends) and sum(each.count for each in ends) > 1:
        return counted(sum(each.count for each in ends), "pod")
    kinds = Counter(each.kind for each in ends)
    kind = "" if label in (Relation.RUNS_ON, Relation.MOUNTS) or len(kinds) > 1 else f"{ends[0].kind} "
    return kind + first_few([each.name for each in ends], _MAX_NAMED)
