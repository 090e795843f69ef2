"""Selects parts of a graph, and folds replicas that are alike into one vertex."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from hostward.base.errors import InputError
from hostward.base.text import first_few, quoted
from hostward.hub.features.capabilities.topology.model import Edge, Graph, Relation, Vertex
from hostward.wire.topology import Health, id_of

MAX_UNFOLDED_NODES = 12
_SHORT_KINDS = {"deploy": "deployment", "svc": "service", "sts": "statefulset", "ds": "daemonset", "ns": "namespace"}
_SHORT_KINDS |= {"rs": "replicaset", "pvc": "persistentvolumeclaim", "pdb": "poddisruptionbudget", "po": "pod"}


class GraphIndex:
    """Looks up a graph's vertices by id, and its edges by either end."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.vertices = {vertex.id: vertex for vertex in graph.nodes}

    @cached_property
    def outgoing(self) -> Mapping[str, list[Edge]]:
        found = defaultdict(list)
        for edge in self.graph.edges:
            found[edge.start].append(edge)
        return found

    @cached_property
    def incoming(self) -> Mapping[str, list[Edge]]:
        found = defaultdict(list)
        for edge in self.graph.edges:
            found[edge.end].append(edge)
        return found

    def ends(self, id_: str, *labels: Relation) -> list[str]:
        """Give the vertices to which edges with these labels lead from this vertex."""
        return [edge.end for edge in self.outgoing.get(id_, ()) if edge.label in labels]

    def starts(self, id_: str, *labels: Relation) -> list[str]:
        """Give the vertices from which edges with these labels lead to this vertex."""
        return [edge.start for edge in self.incoming.get(id_, ()) if edge.label in labels]

    def reach(self, ids: Iterable[str], *, forward: bool) -> set[str]:
        """Give these vertices and all that can be reached from them, along the edges or against them."""
        found = set(ids)
        stack = list(found)
        edges = self.outgoing if forward else self.incoming
        while stack:
            for edge in edges.get(stack.pop(), ()):
                if (other := edge.end if forward else edge.start) not in found:
                    found.add(other)
                    stack.append(other)
        return found

    def only(self, ids: Collection[str]) -> Graph:
        """Give the subgraph of these vertices."""
        edges = [edge for edge in self.graph.edges if edge.start in ids and edge.end in ids]
        return Graph([vertex for vertex in self.graph.nodes if vertex.id in ids], edges)


def in_namespaces(graph: Graph, namespaces: Collection[str]) -> Graph:
    """Give the subgraph of these namespaces, with the nodes and hosts that their pods run on."""
    index = GraphIndex(graph)
    for name in namespaces:
        if f"Namespace/{name}" not in index.vertices:
            raise InputError(f"The topology has no namespace {quoted(name)}.")
    inside = index.reach((f"Namespace/{name}" for name in namespaces), forward=True)
    return index.only(inside | {vertex.id for vertex in graph.nodes if vertex.kind == "Cluster"})


def find(graph: Graph, text: str) -> str:
    """Give the id of the vertex that KIND/NAME or KIND/NAMESPACE/NAME names."""
    kind, _, rest = text.strip().partition("/")
    if not rest:
        raise InputError("Name the object as KIND/NAME or KIND/NAMESPACE/NAME, such as deployment/shop/web.")
    kind = _SHORT_KINDS.get(kind.lower(), kind.lower())
    kinds = {each.kind for each in graph.nodes}
    kinds = {each for each in kinds if kind in (each.lower(), f"{each.lower()}s", f"{each.lower()}es")}
    found = [v.id for v in graph.nodes if v.kind in kinds and rest in (v.name, v.id.partition("/")[2])]
    if len(found) > 1:
        raise InputError(f"Several objects have that name. Give one of: {first_few(found, 10)}")
    if not found:
        raise InputError(f"The topology has no {quoted(text, 300)}.")
    return found[0]


def around(graph: Graph, id_: str) -> Graph:
    """Give the subgraph of all that a vertex depends on, and all that depends on it or on its pods."""
    index = GraphIndex(graph)
    below = index.reach([id_], forward=True)
    above = index.reach([id_, *(each for each in below if index.vertices[each].kind == "Pod")], forward=False)
    nodes = [each for each in above if index.vertices[each].kind == "Node"]
    return index.only(below | above | index.reach(nodes, forward=True))


class Folded(NamedTuple):
    """A folded graph, and what was folded."""

    graph: Graph
    members: Mapping[str, list[Vertex]]
    """What each folded vertex stands for, by its id."""


def folded(graph: Graph, keep: str = "") -> Graph:
    """Give just the graph of `fold`."""
    return fold(graph, keep).graph


def fold(graph: Graph, keep: str = "", lost_nodes: Collection[str] = (), max_nodes: int = MAX_UNFOLDED_NODES) -> Folded:
    """Pods of one owner that are in one state become one vertex. Past `max_nodes`, so do a pool's nodes and hosts.

    The vertex `keep` stays by itself. So does each of `lost_nodes`, whose pods are not folded with those that stay.
    """
    index = GraphIndex(graph)
    lost = {id_of("Node", "", name) for name in lost_nodes}
    groups = _pod_groups(index, keep, lost) | _node_groups(index, {keep, *lost}, max_nodes)
    scaled_down = {
        vertex.id
        for vertex in graph.nodes
        if (vertex.kind, vertex.status) == ("ReplicaSet", "0/0 ready")
        and vertex.id != keep
        and index.starts(vertex.id, Relation.OWNS)
        and vertex.id not in index.outgoing
    }
    members: defaultdict[str, list[Vertex]] = defaultdict(list)
    for vertex in graph.nodes:
        if vertex.id not in scaled_down:
            members[groups.get(vertex.id, vertex.id)].append(vertex)
    renamed = {each.id: id_ if len(alike) > 1 else each.id for id_, alike in members.items() for each in alike}
    vertices = [_merged(id_, alike) if len(alike) > 1 else alike[0] for id_, alike in members.items()]
    edges = {
        (renamed[e.start], renamed[e.end], e.label) for e in graph.edges if scaled_down.isdisjoint((e.start, e.end))
    }
    small = Graph(sorted(vertices, key=lambda each: each.id), [Edge(*each) for each in sorted(edges)])
    return Folded(small, {id_: alike for id_, alike in members.items() if len(alike) > 1})


def _pod_groups(index: GraphIndex, keep: str, lost: set[str]) -> dict[str, str]:
    groups = {}
    for pod in (vertex for vertex in index.graph.nodes if vertex.kind == "Pod"):
        owners = index.starts(pod.id, Relation.OWNS)
        inner = index.ends(pod.id, Relation.CONTAINS)
        claims = [c for c in index.ends(pod.id, Relation.MOUNTS) if len(index.starts(c, Relation.MOUNTS)) == 1]
        if owners and keep not in (pod.id, *inner, *claims):
            group = f"*/{owners[0]}/{pod.status}"
            if lost.intersection(index.ends(pod.id, Relation.RUNS_ON)):
                group += "/lost"
            groups[pod.id] = f"Pod/{group}"
            groups |= {id_: f"{index.vertices[id_].kind}/{group}/{index.vertices[id_].name}" for id_ in inner}
            groups |= {id_: f"PersistentVolumeClaim/{group}/{index.vertices[id_].health}" for id_ in claims}
    return groups


def _node_groups(index: GraphIndex, apart: set[str], limit: int) -> dict[str, str]:
    nodes = [vertex.id for vertex in index.graph.nodes if vertex.kind == "Node"]
    groups: dict[str, str] = {}
    if len(nodes) <= limit:
        return groups
    for node in nodes:
        machines = index.ends(node, Relation.MADE_BY)
        hosts = [host for machine in machines for host in index.ends(machine, Relation.HOLDS)]
        chain = [index.vertices[id_] for id_ in (node, *machines, *hosts)]
        if all(each.health is Health.HEALTHY and each.id not in apart for each in chain):
            pools = "".join(pool for host in hosts for pool in index.ends(host, Relation.IN))
            groups |= {each.id: f"{each.kind}/*/{pools}" for each in chain}
    return groups


_WORST_FIRST = (Health.UNHEALTHY, Health.DEGRADED, Health.UNKNOWN, Health.HEALTHY, Health.DONE)


def _merged(id_: str, alike: list[Vertex]) -> Vertex:
    worst = min(alike, key=lambda each: _WORST_FIRST.index(each.health))
    names = sorted(each.name for each in alike)
    shared = next((n for n, (a, b) in enumerate(zip(names[0], names[-1], strict=False)) if a != b), len(names[0]))
    stem = names[0][:shared]
    name = stem if names[0] == names[-1] else f"{stem[: stem.rfind('-') + 1] or stem}*"
    details = {key: value for key, value in worst.details.items() if all(v.details.get(key) == value for v in alike)}
    return replace(worst, id=id_, name=name, count=len(alike), details=details)
