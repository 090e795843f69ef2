"""Clusters, and one cluster's topology with the impact of losing a host."""

from hostward.api.capabilities import ClusterCapability, command_for, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.base.errors import HostwardError
from hostward.hub.features.topology.model import ClusterImpact, Graph, Relation
from hostward.hub.web.dashboard.layout import HEIGHT, WIDTH, Drawing, drawing_of
from hostward.hub.web.dashboard.visit import NotShown, Page, Visit
from hostward.hub.web.topology import ImpactQuery, TopologyQuery
from hostward.wire.topology import NAME, id_of

MOST_DRAWN = 1500


async def clusters(visit: Visit) -> Page:
    visit.require(HostwardCluster)
    caches, paged = (
        visit.sources.context.caches,
        visit.paged(sorted(visit.fleet.all(HostwardCluster), key=lambda c: c.key)),
    )
    rows = [
        (
            each,
            len(caches.machines_in(each.key)) if HostwardMachine in visit.kinds else None,
            in_force(caches.capabilities_of(each.key), NAME) if ClusterCapability in visit.kinds else None,
        )
        for each in paged.items
    ]
    return Page("clusters", "Clusters", {"paged": paged, "rows": rows})


async def picture(visit: Visit) -> Page:
    visit.require(HostwardCluster)
    cluster = visit.found(visit.fleet.get(HostwardCluster, visit.parts["name"], visit.parts["namespace"]), "cluster")
    if not await visit.viewer.may(ClusterCapability, cluster.namespace, "get"):
        raise NotShown(403, "Not allowed", f"{visit.viewer.name} may not get {ClusterCapability.KIND.plural} there.")
    asked = {name: visit.query.get(name, "").strip() for name in ("namespace", "around", "impact")}
    values: dict[str, object] = {
        "cluster": cluster,
        "asked": asked,
        "drawing": None,
        "impact": None,
        "marks": {},
        "box": (WIDTH, HEIGHT),
    }
    values |= {"trouble": "", "install": "", "topology": None}
    topologies = visit.sources.topologies
    try:
        query = TopologyQuery(tuple(filter(None, [asked["namespace"]])), asked["around"], fold=True)
        values["topology"] = topology = await topologies.show(cluster, query)
        if len(topology.nodes) > MOST_DRAWN:
            raise HostwardError(f"It has over {MOST_DRAWN:,} objects, which is too many to draw. Give a namespace.")
        values["drawing"] = drawing = drawing_of(Graph(topology.nodes, topology.edges))
        if asked["impact"]:
            lost = await topologies.impact(ImpactQuery(cluster.namespace, cluster.name, (asked["impact"],)))
            values["impact"] = impact = next(iter(lost.clusters), None)
            values["marks"] = _marks(impact, drawing) if impact else {}
            # A team names its Nodes, and a name that began with a dash would be a flag in the commands offered.
            values["node"] = next((each for each in (impact.nodes if impact else ()) if each[:1].isalnum()), "")
    except HostwardError as error:
        capability = in_force(visit.sources.context.caches.capabilities_of(cluster.key), NAME)
        values["trouble"] = str(error)
        values["install"] = "" if capability and capability.wanted else command_for(cluster.key, "install", NAME)
    return Page("topology", cluster.name, values)


def _marks(impact: ClusterImpact, drawing: Drawing) -> dict[str, str]:
    """By id: "lost" for what goes or stops, and "hit" for what goes on with less."""
    lost = {id_of(kind, "", name) for kind, names in (("Host", impact.hosts), ("Node", impact.nodes)) for name in names}
    marks = dict.fromkeys(lost, "lost")
    placed = [curve for curve in drawing.curves if curve.label == Relation.RUNS_ON]
    elsewhere = {curve.start for curve in placed if curve.end not in lost}
    marks |= {curve.start: "hit" if curve.start in elsewhere else "lost" for curve in placed if curve.end in lost}
    marks |= {id_of(each.kind, each.namespace, each.name): "hit" if each.left else "lost" for each in impact.workloads}
    marks |= {id_of("PodDisruptionBudget", each.namespace, each.name): "hit" for each in impact.budgets}
    for service in impact.services:
        marks[id_of("Service", service.namespace, service.name)] = "lost"
        marks |= {id_of("Ingress", service.namespace, name): "lost" for name in service.ingresses}
    return marks
