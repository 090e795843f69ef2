"""Answers queries about topology from the stored data. The work is done in a thread, since a graph can be large."""

import asyncio
import weakref
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from hostward.api.capabilities import ClusterCapability, command_for, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.meta import Key, find_condition
from hostward.api.selectors import Selector, parse_selector
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.features.capabilities import decide
from hostward.hub.features.capabilities.actions import Missing
from hostward.hub.features.capabilities.checkpoints import Unreadable
from hostward.hub.features.capabilities.data_store import CapabilityDataStore
from hostward.hub.features.capabilities.topology import impact, views
from hostward.hub.features.capabilities.topology.graph import graph_of
from hostward.hub.features.capabilities.topology.inventory import Inventory, TooLarge
from hostward.hub.features.capabilities.topology.model import ClusterImpact, Freshness, Graph, Impact, Topology, Unseen
from hostward.hub.features.capabilities.topology.placement import by_node, placement_of, placements_in
from hostward.hub.runtime.caches import Caches
from hostward.wire.capabilities import CURRENT
from hostward.wire.topology import FORBIDDEN, NAME, Item

T = TypeVar("T")
_Text = Annotated[str, Meta(max_length=1024)]


class TopologyQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which part of a cluster's graph to give."""

    namespace: Annotated[tuple[_Text, ...], Meta(max_length=64, description="Only these of the cluster's.")] = ()
    around: Annotated[_Text, Meta(description="Only the neighbourhood of KIND/NAME or KIND/NAMESPACE/NAME.")] = ""
    fold: Annotated[bool, Meta(description="Make one node of replicas that are alike.")] = False


class ImpactQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which hosts or nodes to imagine as lost."""

    team: Annotated[_Text, Meta(description="Left out: every team.")] = ""
    cluster: Annotated[_Text, Meta(description="Left out: every cluster.")] = ""
    host: Annotated[tuple[_Text, ...], Meta(max_length=100, description="A host, or a node that has none.")] = ()
    selector: Annotated[_Text, Meta(description="Of the labels of hosts, and of their nodes.")] = ""


class Topologies:
    """Answers queries for the routes and the dashboard."""

    def __init__(self, caches: Caches, data: CapabilityDataStore) -> None:
        self._caches = caches
        self._data = data
        self._concurrency = asyncio.Semaphore(2)  # this bounds the memory that graphs take
        self._team_locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        """One lock for each team, so that no team takes all of that concurrency."""

    async def show(self, cluster: HostwardCluster, query: TopologyQuery) -> Topology:
        """Give the part of a cluster's graph that the query asks for."""

        def finish(fresh: Freshness, graph: Graph, centre: str) -> Topology:
            graph = views.folded(graph, centre) if query.fold else graph
            return Topology(**asdict(fresh), nodes=graph.nodes, edges=graph.edges)

        return await self.with_graph(cluster, query, finish)

    async def with_graph(
        self, cluster: HostwardCluster, query: TopologyQuery, finish: Callable[[Freshness, Graph, str], T]
    ) -> T:
        """Call `finish` in a thread, with the part of the graph that was asked for, unfolded, and its centre's id."""
        placements = list(placements_in(self._caches, cluster.key))

        def work(fresh: Freshness, inventory: Inventory) -> T:
            graph = graph_of(cluster.name, inventory, by_node(inventory, placements))
            graph = views.in_namespaces(graph, query.namespace) if query.namespace else graph
            centre = ""
            if query.around:
                centre = views.find(graph, query.around)
                graph = views.around(graph, centre)
            return finish(fresh, graph, centre)

        return await self._with_inventory(cluster, work)

    async def impact(self, query: ImpactQuery) -> Impact:
        """Work out what would break, in each cluster, if the queried hosts and nodes were lost."""
        if bool(query.host) == bool(query.selector.strip()):
            raise InputError("Give either hosts or a selector.")
        selector = None if query.host else parse_selector(query.selector)
        hosts = self._hosts(query, selector)
        idle = []
        placed: defaultdict[Key, set[str]] = defaultdict(set)
        for host in hosts:
            placement = placement_of(self._caches, host)
            if not (placement and placement.machine.cluster_name):
                idle.append(host.name)
            elif query.cluster in ("", placement.machine.cluster_name):
                placed[Key(placement.machine.namespace, placement.machine.cluster_name)].add(host.name)
        # In any cluster, a selector may match nodes, and a node that Hostward did not install may have such a name.
        node_names = ({*query.host} - {host.name for host in hosts}) | {*idle}
        every = (each.key for each in self._caches.clusters.all() if node_names or selector)
        keys = {key for key in every if query.team in ("", key.namespace) and query.cluster in ("", key.name)}
        found = []
        unknown = []
        for key in sorted(keys | placed.keys()):
            unseen = placed[key]
            why = "There is no such cluster."
            try:
                if cluster := self._caches.clusters.get(key.name, key.namespace):
                    lost = await self._impact_on(cluster, placed[key], node_names, selector)
                    if lost.nodes:
                        found.append(lost)
                    unseen = unseen - set(lost.hosts)
                    why = "Its topology has no node on them."
            except (Missing, Unreadable, TooLarge) as error:
                why = str(error)
            if unseen:
                unknown.append(Unseen(key.name, key.namespace, tuple(sorted(unseen)), why))
        unmatched = node_names - {node for each in found for node in each.nodes}
        return Impact(
            tuple(found), tuple(unknown), tuple(sorted(unmatched & {*idle})), tuple(sorted(unmatched - {*idle}))
        )

    def _hosts(self, query: ImpactQuery, selector: Selector | None) -> list[Host]:
        """Find the queried hosts. To a team, another team's host is one that does not exist."""
        if selector is not None:
            return self._caches.hosts_matching(selector, query.team)
        named = filter(None, map(self._caches.hosts.get, dict.fromkeys(query.host)))
        return [h for h in named if not query.team or (h.spec.pool and h.spec.pool.namespace == query.team)]

    async def _impact_on(
        self, cluster: HostwardCluster, hosts: set[str], names: set[str], selector: Selector | None
    ) -> ClusterImpact:
        placements = list(placements_in(self._caches, cluster.key))

        def work(fresh: Freshness, inventory: Inventory) -> ClusterImpact:
            by_node_name = by_node(inventory, placements)
            labels: dict[str, dict[str, str]] = {pod.node: {} for pod in inventory.of_kind("Pod") if pod.node}
            labels |= {node.name: node.labels for node in inventory.of_kind("Node")}
            nodes = {
                node for node, placement in by_node_name.items() if placement.host.name in hosts and node in labels
            }
            nodes |= names & labels.keys()
            if selector is not None:
                nodes |= {
                    n
                    for n, own in labels.items()
                    if selector.matches(own | (by_node_name[n].host.labels if n in by_node_name else {}))
                }
            going = tuple(sorted(by_node_name[node].host.name for node in nodes if node in by_node_name))
            lost = impact.losses(inventory, nodes)
            return ClusterImpact(**asdict(fresh), hosts=going, nodes=tuple(sorted(nodes)), **asdict(lost))

        return await self._with_inventory(cluster, work)

    async def _with_inventory(self, cluster: HostwardCluster, work: Callable[[Freshness, Inventory], T]) -> T:
        async with self._team_locks.setdefault(cluster.namespace, asyncio.Lock()), self._concurrency:
            stored = await self._data.read(cluster, NAME)
            capability = in_force(self._caches.capabilities_of(cluster.key), NAME)
            if stored is None:
                install = f"To collect it: {command_for(cluster.key, 'install', NAME)}"
                unavailable = decide.why_agent_unavailable(cluster.key, cluster)
                waiting = unavailable.message if unavailable else f"See: {command_for(cluster.key, 'status', NAME)}"
                advice = waiting if capability and capability.wanted else install
                raise Missing(f"The hub has no topology of the cluster {cluster.name}. {advice}")
            items = [*stored.items.values()]
            moment = now()

            def answer() -> T:
                inventory = Inventory(items)
                return work(
                    freshness(cluster, capability, inventory.scope, stored.live, stored.as_of, moment), inventory
                )

            return await asyncio.to_thread(answer)


def freshness(
    cluster: HostwardCluster,
    capability: ClusterCapability | None,
    scope: Item,
    live: bool,
    as_of: datetime,
    now: datetime,
) -> Freshness:
    """Describe the data's freshness.

    The data says whether it is live and what it lacks; the status, which can lag, only says why.
    """
    warnings = [] if live else [_why_not_live(cluster, capability)]
    gaps = dict(sorted(scope.details.items())[:32])
    if forbidden := [kind for kind, why in gaps.items() if why == FORBIDDEN]:
        warnings.append(f"The agent may not read {', '.join(forbidden)}. What is shown of that is old, or lacking.")
    if others := ["some namespaces" if kind == "Namespaces" else kind for kind in gaps if kind not in forbidden]:
        warnings.append(f"The configuration leaves out {', '.join(others)}.")
    unread = tuple(kind for kind in gaps if kind != "Namespaces")
    age = max(int((now - as_of).total_seconds()), 0)
    return Freshness(cluster.name, cluster.namespace, live, as_of, age, unread, tuple(warnings))


def _why_not_live(cluster: HostwardCluster, capability: ClusterCapability | None) -> str:
    if capability is None or not capability.wanted:
        return "Collection is off."
    if cluster.status.link is None:
        return "The cluster's agent is offline."
    for type_ in (CURRENT, "Ready"):
        if (found := find_condition(capability.status.conditions, type_)) and found.status == "False":
            return found.message
    return "This hub replica does not hear the agent. One that does saves each change within a minute."
