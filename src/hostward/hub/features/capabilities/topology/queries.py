"""Answers questions on topology from what the hub holds. The work is done in a thread, since a graph can be large."""

import asyncio
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from hostward.api.capabilities import command_for, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.selectors import Selector, parse_selector
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.hub.features.capabilities import decide
from hostward.hub.features.capabilities.actions import Absent
from hostward.hub.features.capabilities.checkpoints import Unreadable
from hostward.hub.features.capabilities.data_store import CapabilityDataStore
from hostward.hub.features.capabilities.topology import impact, placing, views
from hostward.hub.features.capabilities.topology.freshness import freshness
from hostward.hub.features.capabilities.topology.graph import graph_of
from hostward.hub.features.capabilities.topology.inventory import Inventory, TooLarge
from hostward.hub.features.capabilities.topology.model import ClusterImpact, Freshness, Graph, Impact, Topology, Unseen
from hostward.hub.runtime.caches import Caches
from hostward.wire.topology import NAME

T = TypeVar("T")
_Text = Annotated[str, Meta(max_length=1024)]


class TopologyQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    namespace: Annotated[tuple[_Text, ...], Meta(max_length=64, description="Only these of the cluster's.")] = ()
    around: Annotated[_Text, Meta(description="Only the neighbourhood of KIND/NAME or KIND/NAMESPACE/NAME.")] = ""
    fold: Annotated[bool, Meta(description="Make one node of replicas that are alike.")] = False


class ImpactQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    team: Annotated[_Text, Meta(description="Left out: every team.")] = ""
    cluster: Annotated[_Text, Meta(description="Left out: every cluster.")] = ""
    host: Annotated[tuple[_Text, ...], Meta(max_length=100, description="A host, or a node that has none.")] = ()
    selector: Annotated[_Text, Meta(description="Of the labels of hosts, and of their nodes.")] = ""


class Topologies:
    def __init__(self, caches: Caches, holdings: CapabilityDataStore) -> None:
        self._caches = caches
        self._holdings = holdings
        self._at_once = asyncio.Semaphore(2)  # which bounds the memory
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        """By team, so that none takes both places."""

    async def show(self, cluster: HostwardCluster, query: TopologyQuery) -> Topology:
        def finish(fresh: Freshness, graph: Graph, centre: str) -> Topology:
            graph = views.folded(graph, centre) if query.fold else graph
            return Topology(**asdict(fresh), nodes=graph.nodes, edges=graph.edges)

        return await self.with_graph(cluster, query, finish)

    async def with_graph(
        self, cluster: HostwardCluster, query: TopologyQuery, finish: Callable[[Freshness, Graph, str], T]
    ) -> T:
        """Call `finish` in a thread, with the part of the graph that was asked for, unfolded, and its centre's id."""
        places = list(placing.places_of(self._caches, cluster.key))

        def work(fresh: Freshness, inventory: Inventory) -> T:
            graph = graph_of(cluster.name, inventory, placing.by_node(inventory, places))
            graph = views.in_namespaces(graph, query.namespace) if query.namespace else graph
            if centre := query.around and views.find(graph, query.around):
                graph = views.around(graph, centre)
            return finish(fresh, graph, centre)

        return await self._with_inventory(cluster, work)

    async def impact(self, query: ImpactQuery) -> Impact:
        if bool(query.host) == bool(query.selector.strip()):
            raise InputError("Give either hosts or a selector.")
        selector = None if query.host else parse_selector(query.selector)
        hosts, idle = self._hosts(query, selector), []
        placed: defaultdict[Key, set[str]] = defaultdict(set)
        for host in hosts:
            place = placing.place_of(self._caches, host)
            if not (place and place.machine.cluster_name):
                idle.append(host.name)
            elif query.cluster in ("", place.machine.cluster_name):
                placed[Key(place.machine.namespace, place.machine.cluster_name)].add(host.name)
        # In any cluster, a selector may match nodes, and a node that Hostward did not install may have such a name.
        strangers = ({*query.host} - {host.name for host in hosts}) | {*idle}
        every = (each.key for each in self._caches.clusters.all() if strangers or selector)
        keys = {key for key in every if query.team in ("", key.namespace) and query.cluster in ("", key.name)}
        found, unknown = [], []
        for key in sorted(keys | placed.keys()):
            cluster, unseen, why = (
                self._caches.clusters.get(key.name, key.namespace),
                placed[key],
                "There is no such cluster.",
            )
            try:
                if cluster and (lost := await self._impact_on(cluster, placed[key], strangers, selector)).nodes:
                    found.append(lost)
                if cluster:
                    unseen, why = unseen - {*lost.hosts}, "Its topology has no node on them."
            except (Absent, Unreadable, TooLarge) as error:
                why = str(error)
            unknown += [Unseen(key.name, key.namespace, tuple(sorted(unseen)), why)] if unseen else []
        unmatched = strangers - {node for each in found for node in each.nodes}
        return Impact(
            tuple(found), tuple(unknown), tuple(sorted(unmatched & {*idle})), tuple(sorted(unmatched - {*idle}))
        )

    def _hosts(self, query: ImpactQuery, selector: Selector | None) -> list[Host]:
        """To a team, another's host is one that does not exist."""
        if selector is not None:
            return self._caches.hosts_matching(selector, query.team)
        named = filter(None, map(self._caches.hosts.get, dict.fromkeys(query.host)))
        return [h for h in named if not query.team or (h.spec.pool and h.spec.pool.namespace == query.team)]

    async def _impact_on(
        self, cluster: HostwardCluster, hosts: set[str], names: set[str], selector: Selector | None
    ) -> ClusterImpact:
        places = list(placing.places_of(self._caches, cluster.key))

        def work(fresh: Freshness, inventory: Inventory) -> ClusterImpact:
            on = placing.by_node(inventory, places)
            labels: dict[str, dict[str, str]] = {pod.node: {} for pod in inventory.of_kind("Pod") if pod.node}
            labels |= {node.name: node.labels for node in inventory.of_kind("Node")}
            nodes = {node for node, place in on.items() if place.host.name in hosts and node in labels}
            nodes |= names & labels.keys()
            if selector is not None:
                nodes |= {
                    n for n, own in labels.items() if selector.matches(own | (on[n].host.labels if n in on else {}))
                }
            going = tuple(sorted(on[node].host.name for node in nodes if node in on))
            lost = impact.losses(inventory, nodes)
            return ClusterImpact(**asdict(fresh), hosts=going, nodes=tuple(sorted(nodes)), **asdict(lost))

        return await self._with_inventory(cluster, work)

    async def _with_inventory(self, cluster: HostwardCluster, work: Callable[[Freshness, Inventory], T]) -> T:
        async with self._turns.setdefault(cluster.namespace, asyncio.Lock()), self._at_once:
            reading = await self._holdings.read(cluster, NAME)
            capability = in_force(self._caches.capabilities_of(cluster.key), NAME)
            if reading is None:
                install = f"To collect it: {command_for(cluster.key, 'install', NAME)}"
                away = decide.absence(cluster.key, cluster)
                waiting = away.message if away else f"See: {command_for(cluster.key, 'status', NAME)}"
                advice = waiting if capability and capability.wanted else install
                raise Absent(f"The hub has no topology of the cluster {cluster.name}. {advice}")
            items, moment = [*reading.items.values()], now()

            def answer() -> T:
                inventory = Inventory(items)
                return work(
                    freshness(cluster, capability, inventory.scope, reading.live, reading.as_of, moment), inventory
                )

            return await asyncio.to_thread(answer)
