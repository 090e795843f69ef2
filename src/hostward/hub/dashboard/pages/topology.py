"""The pages that list clusters, and that draw one cluster's topology with the impact of losing a host."""

from collections import Counter
from typing import Any

from hostward.api.capabilities import ClusterCapability, command_for, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.base.errors import HostwardError
from hostward.hub.dashboard.layout import HEIGHT, WIDTH, drawing_of
from hostward.hub.dashboard.page import Page, PageContext, PageError
from hostward.hub.features.capabilities.topology import views
from hostward.hub.features.capabilities.topology.impact import Effect, consequences, unread_kinds
from hostward.hub.features.capabilities.topology.model import ClusterImpact, Freshness, Graph, Relation
from hostward.hub.features.capabilities.topology.queries import ImpactQuery, TopologyQuery
from hostward.wire.topology import NAME, id_of

MAX_DRAWN = 1500
MAX_UNFOLDED_NODES = 50
"""Higher than the limit of `hostward topology`, because the picture scrolls and its hosts can be chosen."""
_MARKS = {
    Effect.DOWN: "lost",
    Effect.UNREACHABLE: "lost",
    Effect.BLOCKS: "hit",
    Effect.FEWER: "hit",
    Effect.NOT_READY: "Plain",
}
"""The class that colours an effect, in the list and in the picture alike. The most severe is first."""


async def clusters(ctx: PageContext) -> Page:
    """Show the clusters."""
    ctx.require(HostwardCluster)
    caches = ctx.shared_state.context.caches
    paged = ctx.paged(sorted(ctx.fleet.all(HostwardCluster), key=lambda cluster: cluster.key))
    rows = [
        (
            each,
            len(caches.machines_in(each.key)) if HostwardMachine in ctx.kinds else None,
            in_force(caches.capabilities_of(each.key), NAME) if ClusterCapability in ctx.kinds else None,
        )
        for each in paged.items
    ]
    return Page("clusters", "Clusters", {"paged": paged, "rows": rows})


async def picture(ctx: PageContext) -> Page:
    """Draw one cluster's topology."""
    ctx.require(HostwardCluster)
    cluster = ctx.or_not_found(
        ctx.fleet.get(HostwardCluster, ctx.path_params["name"], ctx.path_params["namespace"]), "cluster"
    )
    if not await ctx.viewer.may(ClusterCapability, cluster.namespace, "get"):
        raise PageError(403, "Not allowed", f"{ctx.viewer.name} may not get {ClusterCapability.KIND.plural} there.")
    filters = {name: ctx.query.get(name, "").strip() for name in ("namespace", "around", "impact", "group")}
    values: dict[str, Any] = {"cluster": cluster, "filters": filters, "box": (WIDTH, HEIGHT), "colours": _MARKS}
    values |= dict.fromkeys(("impact", "unknown", "fresh", "drawing", "marks", "members", "trouble", "install"))
    try:
        if filters["impact"]:
            values |= await _impact(ctx, cluster, filters["impact"].lower())
        values |= await _drawing(ctx, cluster, filters, values["impact"])
    except HostwardError as error:
        capability = in_force(ctx.shared_state.context.caches.capabilities_of(cluster.key), NAME)
        values["trouble"] = str(error)
        values["install"] = "" if capability and capability.wanted else command_for(cluster.key, "install", NAME)
    return Page("topology", cluster.name, values)


async def _impact(ctx: PageContext, cluster: HostwardCluster, host: str) -> dict[str, object]:
    found = await ctx.shared_state.topologies.impact(ImpactQuery(cluster.namespace, cluster.name, (host,)))
    if found.unknown:
        return {"unknown": f"What runs on it is not known. {found.unknown[0].message}"}
    if not found.clusters:
        return {"unknown": "The hub knows no host or node of that name in this cluster."}
    (impact,) = found.clusters
    lines = sorted(consequences(impact), key=lambda each: list(_MARKS).index(each.effect))
    return {
        "impact": impact,
        "fresh": impact,
        "lines": ctx.paged(lines),
        "effects": Counter(each.effect for each in lines),
        "unread": unread_kinds(impact),
        # A team names its Nodes, and a name that began with a dash would be a flag in the commands offered.
        "node": next((each for each in impact.nodes if each[:1].isalnum()), ""),
    }


async def _drawing(
    ctx: PageContext, cluster: HostwardCluster, filters: dict[str, str], impact: ClusterImpact | None
) -> dict[str, object]:
    def fold(fresh: Freshness, graph: Graph, centre: str) -> tuple[Freshness, views.Folded]:
        return fresh, views.fold(graph, centre, impact.nodes if impact else (), MAX_UNFOLDED_NODES)

    query = TopologyQuery(tuple(filter(None, [filters["namespace"]])), filters["around"])
    fresh, (graph, members) = await ctx.shared_state.topologies.with_graph(cluster, query, fold)
    if len(graph.nodes) > MAX_DRAWN:
        trouble = f"It has over {MAX_DRAWN:,} objects, which is too many to draw. Give a namespace."
        return {"fresh": fresh, "trouble": trouble}
    return {
        "fresh": fresh,
        "drawing": drawing_of(graph),
        "marks": _marks(impact, graph) if impact else None,
        "members": ctx.paged(members.get(filters["group"], []), "members"),
    }


def _marks(impact: ClusterImpact, graph: Graph) -> dict[str, str]:
    """Give the CSS class of each vertex that the loss affects, by the vertex's id."""
    lost = {id_of(kind, "", name) for kind, names in (("Host", impact.hosts), ("Node", impact.nodes)) for name in names}
    lost |= {edge.start for edge in graph.edges if edge.label is Relation.RUNS_ON and edge.end in lost}
    lost |= {id_of("Ingress", each.namespace, name) for each in impact.services for name in each.ingresses}
    marks = {id_of(each.kind, each.namespace, each.name): _MARKS[each.effect] for each in consequences(impact)}
    return marks | dict.fromkeys(lost, "lost")
