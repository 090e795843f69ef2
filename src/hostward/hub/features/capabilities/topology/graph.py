"""Builds a cluster's graph from its items, and joins it to machines, hosts, pools and networks."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from hostward.api.meta import find_condition
from hostward.hub.features.capabilities.topology.inventory import Inventory, TooLarge
from hostward.hub.features.capabilities.topology.model import Edge, Graph, Relation, Vertex
from hostward.hub.features.capabilities.topology.placement import Placement
from hostward.wire.topology import Health, Item, id_of

MAX_EDGES = 1_000_000
_NOT_COLLECTED = "not collected"


def graph_of(cluster: str, inventory: Inventory, placements: Mapping[str, Placement]) -> Graph:
    """Build the graph. `placements` gives the placement of each node, by its name."""
    builder = _Builder(cluster, inventory)
    for item in inventory.items.values():
        builder.connect(item)
    for node, placement in placements.items():
        builder.join(node, placement)
    return builder.finished()


class _Builder:
    def __init__(self, cluster: str, inventory: Inventory) -> None:
        self._inventory = inventory
        self._root = id_of("Cluster", "", cluster)
        self._vertices = {
            id_: Vertex(id_, item.kind, item.name, item.namespace, item.health, item.status, details=item.details)
            for id_, item in inventory.items.items()
            if item.kind != "EndpointSlice"
        }
        self._vertices[self._root] = Vertex(self._root, "Cluster", cluster)
        self._edges: set[tuple[str, str, Relation]] = set()

    def finished(self) -> Graph:
        self._attach_to_namespaces()
        self._check_size()
        return Graph(
            [self._vertices[id_] for id_ in sorted(self._vertices)], [Edge(*each) for each in sorted(self._edges)]
        )

    def connect(self, item: Item) -> None:
        """Add an item's containers and edges."""
        if item.kind == "EndpointSlice":
            return
        self._check_size()
        id_, namespace = item.id, item.namespace
        for (kind, name), owner in zip(item.owners, self._inventory.owner_ids(item), strict=True):
            if kind not in ("Node", "Namespace") and owner != id_:
                self._edges.add((self._vertex_for(kind, namespace, name), id_, Relation.OWNS))
        for each in item.containers:
            restarts = f", {each.restarts} restarts" if each.restarts else ""
            kind = "InitContainer" if each.init else "Container"
            details = {"image": each.image}
            inner = id_of(kind, namespace, f"{item.name}/{each.name}")
            self._vertices[inner] = Vertex(
                inner, kind, each.name, namespace, each.health, each.status + restarts, 1, details
            )
            self._edges.add((id_, inner, Relation.CONTAINS))
        if item.node:
            self._edges.add((id_, self._vertex_for("Node", "", item.node), Relation.RUNS_ON))
        self._edges.update(
            (id_, self._vertex_for("PersistentVolumeClaim", namespace, c), Relation.MOUNTS) for c in item.claims
        )
        self._edges.update(
            (id_, self._vertex_for("Service", namespace, name), Relation.ROUTES_TO) for name in item.services
        )
        self._edges.update((id_, pod.id, Relation.PROTECTS) for pod in self._inventory.covered_by(item))
        if item.kind == "Service":
            self._route(item)
        elif item.kind == "Ingress":
            self._set_ingress_health(item)

    def join(self, node: str, placement: Placement) -> None:
        """Add the machine, host, pool and networks behind a node."""
        machine = self._add_resource("Machine", placement.machine, placement.machine.status.phase or "")
        host = self._add_resource("Host", placement.host, placement.host.status.phase or "")
        self._vertices[host] = replace(self._vertices[host], details=placement.host.metadata.labels)
        self._edges |= {
            (self._vertex_for("Node", "", node), machine, Relation.MADE_BY),
            (machine, host, Relation.HOLDS),
        }
        if placement.pool:
            self._edges.add((host, self._add_resource("Pool", placement.pool), Relation.IN))
        self._edges.update(
            (host, self._add_resource("Network", each), Relation.ATTACHED_TO) for each in placement.networks
        )

    def _check_size(self) -> None:
        if len(self._edges) > MAX_EDGES:
            raise TooLarge(f"The graph is over the limit of {MAX_EDGES:,} edges. Leave namespaces or kinds out.")

    def _add_resource(self, kind: str, resource: Any, phase: str = "") -> str:
        ready = find_condition(resource.status.conditions, "Ready")
        id_ = id_of(kind, "", resource.name)
        is_ready = ready is not None and ready.status == "True"
        status = str(phase) if is_ready or not ready else ready.reason
        self._vertices[id_] = Vertex(
            id_, kind, resource.name, "", Health.HEALTHY if is_ready else Health.DEGRADED, status
        )
        return id_

    def _vertex_for(self, kind: str, namespace: str, name: str) -> str:
        """Give the id of an object that an item names. If the object is missing or not collected, add a placeholder."""
        id_ = id_of(kind, namespace, name)
        if id_ not in self._vertices:
            gone = bool(self._inventory.of_kind(kind)) and kind not in self._inventory.scope.details
            health, status = (Health.UNHEALTHY, "missing") if gone else (Health.UNKNOWN, _NOT_COLLECTED)
            self._vertices[id_] = Vertex(id_, kind, name, namespace, health, status)
        return id_

    def _route(self, service: Item) -> None:
        targets = [("ExternalName", service.external_name)] if service.external_name else []
        endpoints = self._inventory.endpoints_of(service) or []
        for each in endpoints:
            if each.pod:
                self._edges.add((service.id, self._vertex_for("Pod", service.namespace, each.pod), Relation.ROUTES_TO))
            elif each.address:
                targets.append(("Address", each.address))
        for kind, name in targets:
            id_ = id_of(kind, service.namespace, name)
            self._vertices[id_] = Vertex(id_, kind, name, service.namespace, Health.UNKNOWN)
            self._edges.add((service.id, id_, Relation.ROUTES_TO))
        health, counts = self._health_of(service)
        status = ", ".join(filter(None, (service.status, counts)))
        self._vertices[service.id] = replace(self._vertices[service.id], health=health, status=status)

    def _health_of(self, service: Item) -> tuple[Health, str]:
        if service.external_name:
            return service.health, ""
        if not self._inventory.of_kind("EndpointSlice"):
            return Health.UNKNOWN, ""
        endpoints = self._inventory.endpoints_of(service) or []
        ready = sum(each.ready for each in endpoints)
        health = service.health
        if not ready:
            health = Health.UNHEALTHY
        elif ready < len(endpoints):
            health = Health.DEGRADED
        return health, f"{ready}/{len(endpoints)} endpoints ready" if endpoints else "no endpoints"

    def _set_ingress_health(self, ingress: Item) -> None:
        services = [self._inventory.items.get(id_of("Service", ingress.namespace, name)) for name in ingress.services]
        dead = [each is None or self._health_of(each)[0] is Health.UNHEALTHY for each in services]
        if any(dead) and self._inventory.of_kind("Service"):
            health = Health.UNHEALTHY if all(dead) else Health.DEGRADED
            self._vertices[ingress.id] = replace(self._vertices[ingress.id], health=health)

    def _attach_to_namespaces(self) -> None:
        """Attach each object with no owner to its namespace, so that every vertex can be reached from the cluster."""
        owners: dict[str, list[str]] = {}
        for start, end, label in self._edges:
            if label is Relation.OWNS:
                owners.setdefault(end, []).append(start)
        for id_, vertex in list(self._vertices.items()):
            if vertex.kind in ("Node", "Namespace") and not vertex.namespace:
                self._edges.add((self._root, id_, Relation.CONTAINS))
            elif vertex.namespace and vertex.kind not in _NESTED_KINDS and not _has_root_owner(id_, owners):
                space = id_of("Namespace", "", vertex.namespace)
                self._vertices.setdefault(space, Vertex(space, "Namespace", vertex.namespace))
                self._edges |= {(self._root, space, Relation.CONTAINS), (space, id_, Relation.CONTAINS)}


_NESTED_KINDS = ("Container", "InitContainer", "Address", "ExternalName")


def _has_root_owner(id_: str, owners: Mapping[str, list[str]]) -> bool:
    """Say whether an object has owners, and their chain ends. Owner references can form a cycle."""
    above = id_
    for _ in range(16):
        if above not in owners:
            return above != id_
        above = min(owners[above])
    return False
