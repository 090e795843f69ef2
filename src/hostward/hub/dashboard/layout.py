"""Lays a topology out in columns, from ingresses on the left to pools and networks on the right. Pure.

The hub needs no Graphviz for this, and a small change to the graph moves few boxes.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hostward.hub.features.capabilities.topology.model import Graph, Relation, Vertex
from hostward.hub.features.capabilities.topology.views import GraphIndex

WIDTH, HEIGHT = 172, 44
_GAP, _ROW, _MARGIN, _TOP = 40, 54, 16, 40
_HEADINGS = ("Ingresses", "Services and workloads", "Pods", "Nodes and volumes", "Hosts", "Pools and networks")
_COLUMNS = {"Ingress": 0, "Pod": 2, "Address": 2, "ExternalName": 2, "Node": 3, "PersistentVolumeClaim": 3}
_COLUMNS |= {"Host": 4, "Pool": 5, "Network": 5}
_PODS, _NODES = 2, 3
_FIRST_SCREEN = 600
_NOT_DRAWN = ("Cluster", "Namespace", "Container", "InitContainer")


class Box(NamedTuple):
    """A vertex, and the position of its top left corner."""

    vertex: Vertex
    x: int
    y: int


class Curve(NamedTuple):
    """An edge between two boxes, with its SVG path."""

    start: str
    end: str
    label: str
    path: str


class Drawing(NamedTuple):
    """Everything that the template needs to draw a topology."""

    width: int
    height: int
    headings: list[tuple[str, int]]
    boxes: list[Box]
    curves: list[Curve]


def drawing_of(graph: Graph) -> Drawing:
    """Give the position of each box and the path of each edge."""
    index = GraphIndex(graph)
    shown = {each.id: each for each in graph.nodes if each.kind not in _NOT_DRAWN and not _is_intermediate(each, index)}
    column = {id_: _COLUMNS.get(each.kind, 1) for id_, each in shown.items()}
    lines = sorted({line for id_ in shown for line in _lines_from(id_, index, shown) if column[line[1]] > column[id_]})
    used = sorted(set(column.values()))
    x = {each: _MARGIN + place * (WIDTH + _GAP) for place, each in enumerate(used)}
    y = _heights(shown, column, lines)
    boxes = [Box(each, x[column[id_]], y[id_]) for id_, each in shown.items()]
    curves = []
    for start, end, label in lines:
        left, right = x[column[start]] + WIDTH, x[column[end]]
        high, low, middle = y[start] + HEIGHT // 2, y[end] + HEIGHT // 2, (left + right) // 2
        curves.append(Curve(start, end, label, f"M{left} {high}C{middle} {high} {middle} {low} {right} {low}"))
    size = max(x.values(), default=0) + WIDTH + _MARGIN, max(y.values(), default=0) + HEIGHT + _MARGIN
    return Drawing(*size, [(_HEADINGS[each], x[each]) for each in used], sorted(boxes, key=lambda b: b[1:]), curves)


def _is_intermediate(vertex: Vertex, index: GraphIndex) -> bool:
    """Whether a vertex, such as a ReplicaSet or a machine, only joins two more informative vertices."""
    return vertex.kind == "Machine" or (vertex.kind not in _COLUMNS and bool(index.starts(vertex.id, Relation.OWNS)))


def _lines_from(start: str, index: GraphIndex, shown: Mapping[str, Vertex]) -> Iterator[tuple[str, str, str]]:
    """Give the edges from a vertex to the next vertices that are drawn, passing through those that are not."""
    waiting, seen = [start], {start}
    while waiting:
        for edge in index.outgoing.get(waiting.pop(), ()):
            if edge.end in shown:
                yield start, edge.end, edge.label
            elif edge.end not in seen and edge.label is not Relation.CONTAINS:
                seen.add(edge.end)
                waiting.append(edge.end)


def _heights(
    shown: Mapping[str, Vertex], column: Mapping[str, int], lines: list[tuple[str, str, str]]
) -> dict[str, int]:
    """Give each box's vertical position.

    Pods start in the order of their names. Each other box is put level with its neighbours, and then the pods are too.
    In a picture that is taller than the first screen, the nodes begin at the top, so that it opens with hosts in view.
    """
    neighbours = defaultdict(list)
    for start, end, _ in lines:
        neighbours[start].append(end)
        neighbours[end].append(start)
    y: dict[str, int] = {}
    for number in (_PODS, 1, _PODS, 0, _NODES, 4, 5):
        targets = []
        for id_ in (each for each in shown if column[each] == number):
            levels = [y[other] for other in neighbours[id_] if other in y]
            targets.append((not levels, statistics.fmean(levels or [0]), shown[id_].namespace, shown[id_].name, id_))
        ordered = [(id_, target) for _, target, _, _, id_ in sorted(targets)]
        if number == _NODES and max(y.values(), default=0) > _FIRST_SCREEN:
            nodes = sorted(id_ for id_, _ in ordered if shown[id_].kind == "Node")
            volumes = [(id_, target) for id_, target in ordered if shown[id_].kind != "Node"]
            y |= _spread([(id_, _TOP) for id_ in nodes]) | _spread(volumes, _TOP + _ROW * len(nodes))
        else:
            y |= _spread(ordered)
    return y


def _spread(targets: list[tuple[str, float]], highest: int = _TOP) -> dict[str, int]:
    """Place boxes in the given order, at least a row apart, and as near as possible to their target positions."""
    runs: list[tuple[list[str], float]] = []
    for id_, target in targets:
        ids, top = [id_], max(target, highest)
        while runs and runs[-1][1] + _ROW * len(runs[-1][0]) > top:
            above, start = runs.pop()
            shared = (start * len(above) + (top - _ROW * len(above)) * len(ids)) / (len(above) + len(ids))
            ids, top = above + ids, max(shared, highest)
        runs.append((ids, top))
    return {id_: int(top) + _ROW * place for ids, top in runs for place, id_ in enumerate(ids)}
