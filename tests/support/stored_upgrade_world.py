"""Runs an upgrade's real observer, decision and writer against a real store, with a simulated cluster's hosts."""

import asyncio
from types import SimpleNamespace

from hostward.api.checks import ClusterCheck
from hostward.api.cluster_locks import ClusterLock, SlotState
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import ObjectMeta
from hostward.api.names import is_paused
from hostward.api.operations import NodeOperation
from hostward.api.tasks import HostTask
from hostward.base.clock import now
from hostward.hub.features.upgrades import observe
from hostward.hub.features.upgrades.decide import next_step
from hostward.hub.features.upgrades.writes import writes_of
from hostward.hub.operations import writer
from hostward.hub.operations.indexes import OPERATIONS_BY_RUN
from hostward.hub.operations.slots import put_slot, read_lock
from hostward.hub.runtime.caches import Caches
from hostward.kube.client import Client
from hostward.kube.informer import Informer
from tests.support.upgrade_world import World, replace

CACHED = (NodeOperation, NodeMaintenance, HostTask, ClusterCheck)
_WRITTEN = (*CACHED, ClusterLock)


class HubDied(Exception):
    """The hub has used up the writes that the test gave it."""


class _WatchedClient(Client):
    """A real client that sends one write at a time, and calls back after each."""

    def __init__(self, access, before_write, after_write):
        super().__init__(access, before_write=before_write)
        self._after_write, self._writing = after_write, asyncio.Lock()

    async def request(self, method, path, *arguments, **options):
        if method == "GET":
            return await super().request(method, path, *arguments, **options)
        async with self._writing:
            answer = await super().request(method, path, *arguments, **options)
            await self._after_write(path)
            return answer


class StoredWorld(World):
    """A World whose objects mirror the store's. The hub's caches change only when the test calls `catch_up`."""

    def __init__(self, client, after_write=lambda world: None, **spec):
        super().__init__(**spec)
        self.now = self.reachable_since = now()
        self._client, self._after_write, self._writes_left = client, after_write, None
        self._hub = _WatchedClient(client.access, self._count_write, self._see_write)
        self._caches, self._nodes = Caches(client), Informer(client, Node)
        for index in OPERATIONS_BY_RUN, *observe.INDEXES:
            self._caches.of(index.kind).register_index(index)
        self._nodes._synced.set()
        workload = SimpleNamespace(nodes=self._nodes, client=client)
        workloads = SimpleNamespace(get=lambda key: workload, reachability=lambda cluster: None)
        self._observer = observe.Observer(SimpleNamespace(client=self._hub, caches=self._caches), workloads)

    async def __aenter__(self):
        create = self._client.create
        self._cluster = await create(HostwardCluster(metadata=ObjectMeta(name="edge", namespace="team")))
        self.upgrade = await create(replace(self.upgrade, metadata=replace(self.upgrade.metadata, uid="")))
        self.locks["edge"] = await create(replace(ClusterLock.empty(self._cluster), spec=self.locks["edge"].spec))
        return self

    async def __aexit__(self, *_):
        await self._hub.close()
        for kind in *_WRITTEN, type(self.upgrade), HostwardCluster:
            await self._client.request("DELETE", kind.KIND.path("team"))

    def catch_up(self, *kinds):
        for kind in kinds:
            _fill(self._caches.of(kind), self.stored(kind).values())

    async def run_pass(self, writes=None):
        """Run one pass of the hub. Raises HubDied if it needs more than that many writes."""
        _, nodes, machines, find_host, *_ = self.resources()
        _fill(self._nodes, nodes)
        _fill(self._caches.of(HostwardMachine), machines)
        _fill(self._caches.of(Host), map(find_host, self.simulated_nodes))
        self._writes_left = writes
        observed = await self._observer.observe(self.upgrade, self._cluster, await read_lock(self._hub, self._cluster))
        decision = next_step(observed, self.now)
        await writer.send(self._hub, writes_of(observed, decision))
        self.verdict = decision.verdict

    async def work_on(self, name):
        """Store what the node's drain, check and task come to. A control plane's drain first activates its slot."""
        lock = self.locks["edge"]
        has_drain = any(each.spec.node == name and not is_paused(each) for each in self.maintenances.values())
        for slot in lock.spec.slots:
            if slot.node == name and has_drain and self[name].control_plane and not slot.is_active:
                await put_slot(self._client, lock, replace(slot, state=SlotState.ACTIVE))
                await self._mirror(ClusterLock)
        before = {kind: dict(self.stored(kind)) for kind in CACHED}
        self.work(name)
        for kind, objects in before.items():
            for key, old in objects.items():
                if (new := self.stored(kind)[key]) != old:
                    status = replace(new.status, observed_generation=old.metadata.generation)
                    self.stored(kind)[key] = await self._client.replace_status(old, status)

    def _count_write(self):
        if self._writes_left == 0:
            raise HubDied
        if self._writes_left:
            self._writes_left -= 1

    async def _see_write(self, path):
        await self._mirror(next(kind for kind in _WRITTEN if path.startswith(kind.KIND.path("team"))))
        self._after_write(self)

    async def _mirror(self, kind):
        found = await self._client.list(kind, "team")
        self.stored(kind).clear()
        self.stored(kind).update({each.name: each for each in found})


def _fill(informer, objects):
    cache, wanted = informer._cache, {each.key: each for each in objects}
    for key in [*cache.objects, *wanted]:
        cache.put(key, wanted.get(key))
