"""Builds a cluster's graph from its items, and joins it to machines, hosts, pools and networks."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from hostward.api.meta import find_condition
from hostward.hub.features.capabilities.topology.inventory import Inventory, TooLarge
from hostward.hub.features.capabilities.topology.model import Edge, Graph, Relation, Vertex
from hostward.hub.features.capabilities.topology.placing import Place
from hostward.wire.topology import Health, Item, id_of

MOST_EDGES = 1_000_000
_NOT_COLLECTED = "not collected"


def graph_of(cluster: str, inventory: Inventory, places: Mapping[str, Place]) -> Graph:
    builder = _Builder(cluster, inventory)
    for item in inventory.items.values():
        builder.connect(item)
    for node, place in places.items():
        builder.join(node, place)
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
        self._root_the_rest()
        self._check_size()
        return Graph(
            [self._vertices[id_] for id_ in sorted(self._vertices)], [Edge(*each) for each in sorted(self._edges)]
        )

    def connect(self, item: Item) -> None:
        if item.kind == "EndpointSlice":
            return
        self._check_size()
        id_, namespace = item.id, item.namespace
        for (kind, name), owner in zip(item.owners, self._inventory.owner_ids(item), strict=True):
            if kind not in ("Node", "Namespace") and owner != id_:
                self._edges.add((self._named(kind, namespace, name), id_, Relation.OWNS))
        for each in item.containers:
            restarts = f", {each.restarts} restarts" if each.restarts else ""
            kind, details = "InitContainer" if each.init else "Container", {"image": each.image}
            inner = id_of(kind, namespace, f"{item.name}/{each.name}")
            self._vertices[inner] = Vertex(
                inner, kind, each.name, namespace, each.health, each.status + restarts, 1, details
            )
            self._edges.add((id_, inner, Relation.CONTAINS))
        if item.node:
            self._edges.add((id_, self._named("Node", "", item.node), Relation.RUNS_ON))
        self._edges.update(
            (id_, self._named("PersistentVolumeClaim", namespace, c), Relation.MOUNTS) for c in item.claims
        )
        self._edges.update((id_, self._named("Service", namespace, name), Relation.ROUTES_TO) for name in item.services)
        self._edges.update((id_, pod.id, Relation.PROTECTS) for pod in self._inventory.covered_by(item))
        if item.kind == "Service":
            self._route(item)
        elif item.kind == "Ingress":
            self._judge_ingress(item)

    def join(self, node: str, place: Place) -> None:
        machine = self._own("Machine", place.machine, place.machine.status.phase or "")
        host = self._own("Host", place.host, place.host.status.phase or "")
        self._vertices[host] = replace(self._vertices[host], details=place.host.metadata.labels)
        self._edges |= {(self._named("Node", "", node), machine, Relation.MADE_BY), (machine, host, Relation.HOLDS)}
        if place.pool:
            self._edges.add((host, self._own("Pool", place.pool), Relation.IN))
        self._edges.update((host, self._own("Network", each), Relation.ATTACHED_TO) for each in place.networks)

    def _check_size(self) -> None:
        if len(self._edges) > MOST_EDGES:
            raise TooLarge(f"The graph is over the limit of {MOST_EDGES:,} edges. Leave namespaces or kinds out.")

    def _own(self, kind: str, resource: Any, phase: str = "") -> str:
        ready, id_ = find_condition(resource.status.conditions, "Ready"), id_of(kind, "", resource.name)
        well = ready is not None and ready.status == "True"
        status = str(phase) if well or not ready else ready.reason
        self._vertices[id_] = Vertex(id_, kind, resource.name, "", Health.HEALTHY if well else Health.DEGRADED, status)
        return id_

    def _named(self, kind: str, namespace: str, name: str) -> str:
        """What is named and not there has gone, or is of a kind that is not collected."""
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
                self._edges.add((service.id, self._named("Pod", service.namespace, each.pod), Relation.ROUTES_TO))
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
        health = Health.UNHEALTHY if not ready else Health.DEGRADED if ready < len(endpoints) else service.health
        return health, f"{ready}/{len(endpoints)} endpoints ready" if endpoints else "no endpoints"

    def _judge_ingress(self, ingress: Item) -> None:
        services = [self._inventory.items.get(id_of("Service", ingress.namespace, name)) for name in ingress.services]
        dead = [each is None or self._health_of(each)[0] is Health.UNHEALTHY for each in services]
        if any(dead) and self._inventory.of_kind("Service"):
            health = Health.UNHEALTHY if all(dead) else Health.DEGRADED
            self._vertices[ingress.id] = replace(self._vertices[ingress.id], health=health)

    def _root_the_rest(self) -> None:
        """Each object hangs from its owner or else from its namespace, so that none is out of the cluster's reach."""
        owners: dict[str, list[str]] = {}
        for start, end, label in self._edges:
            if label is Relation.OWNS:
                owners.setdefault(end, []).append(start)
        for id_, vertex in list(self._vertices.items()):
            if vertex.kind in ("Node", "Namespace") and not vertex.namespace:
                self._edges.add((self._root, id_, Relation.CONTAINS))
            elif vertex.namespace and vertex.kind not in _INNER and not _has_a_top(id_, owners):
                space = id_of("Namespace", "", vertex.namespace)
                self._vertices.setdefault(space, Vertex(space, "Namespace", vertex.namespace))
                self._edges |= {(self._root, space, Relation.CONTAINS), (space, id_, Relation.CONTAINS)}


_INNER = ("Container", "InitContainer", "Address", "ExternalName")


def _has_a_top(id_: str, owners: Mapping[str, list[str]]) -> bool:
    """False if it has no owner, or its owners go round in a ring."""
    above = id_
    for _ in range(16):
        if above not in owners:
            return above != id_
        above = min(owners[above])
    return False
