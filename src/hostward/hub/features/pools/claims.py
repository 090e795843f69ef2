"""Gives each machine a host, and takes it back when the machine is done with it.

A claim is three writes, each a compare-and-swap: the choice on the machine, the claim on the host, and the claim's id
on the machine. After a crash between any two, the next pass finds the host through the choice. Under a quota, the
host is also reserved on the grant, before it is claimed.
"""

import contextlib
import dataclasses

from hostward.api.clusters import HostwardClusterSpec
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.meta import Key
from hostward.api.names import CHOSEN_HOST, CLAIM, CLAIM_FINALIZER, NODE_FINALIZER, is_moving
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector
from hostward.hub.features.pools import decide, limits, selection
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator, new_claim, no_claim
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context, machine_of, metadata_only, pool_of
from hostward.hub.runtime.ids import id_patch, with_id
from hostward.hub.runtime.ownership import EffectiveSpec, Owners
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller
from hostward.kube.finalizers import remove_finalizer


def _boot_id_if_unowned(host: Host) -> list[str]:
    is_unowned = host.spec.pool is None and host.is_kept and not host.kept_for
    return [host.status.link.boot_id] if is_unowned and host.status.link and host.status.link.boot_id else []


class ClaimReconciler:
    def __init__(
        self, context: Context, stock: HostAllocator, owners: Owners, scope: Scope, workloads: Workloads
    ) -> None:
        self._workloads = workloads
        self._stock = stock
        self._owners = owners
        self._scope = scope
        self._client = context.client
        self._events = context.events
        self._caches = caches = context.caches
        caches.machines.add_index("waiting", lambda m: [] if CLAIM in m.metadata.annotations else ["", m.namespace])
        self.controller = Controller("claims", self._reconcile)
        self.controller.watch(caches.machines)
        owners.wake_machines(self.controller)
        self.controller.watch(caches.hosts, self._concerned)
        self.controller.watch(caches.hosts, self._waiting_in_team_of, aspect=pool_of)
        self.controller.watch(caches.pools, lambda pool: self._waiting(pool.namespace), aspect=metadata_only)
        self.controller.watch(caches.grants, lambda grant: self._waiting(grant.spec.namespace), aspect=metadata_only)
        self.controller.watch(caches.networks, lambda network: self._waiting(network.namespace))
        caches.hosts.add_index("boot id of unowned node", _boot_id_if_unowned)
        workloads.subscribe(self._wake_adoptions)

    def _wake_adoptions(self, cluster: Key, node: Node) -> None:
        """Wake the machines that wait to adopt in a cluster, if this Node shows that a quarantined host is theirs."""
        if not self._caches.hosts.by_index("boot id of unowned node", node.status.node_info.boot_id):
            return
        for machine in self._caches.machines.by_index("waiting", cluster.namespace):
            if machine.spec.adopt is not None and machine.spec.cluster == cluster.name:
                self.controller.enqueue(machine.key)

    def _waiting(self, namespace: str = "") -> list[Key]:
        return [machine.key for machine in self._caches.machines.by_index("waiting", namespace)]

    def _waiting_in_team_of(self, host: Host) -> list[Key]:
        return self._waiting(host.spec.pool.namespace) if host.spec.pool else []

    def _concerned(self, host: Host) -> list[Key]:
        if host.idle:
            return self._waiting_in_team_of(host)
        return machine_of(host) if selection.obstacle(host) else self._waiting()

    async def _reconcile(self, key: Key) -> float | None:
        machine = self._caches.machines.get(key.name, key.namespace)
        if machine is None or not self._scope.covers(machine):
            return None
        if is_moving(machine):  # the claim goes on in the other store
            if machine.deleting:
                await remove_finalizer(self._client, machine, CLAIM_FINALIZER)
            return None
        if (orders := self._owners.effective_spec(machine)).paused:
            return None
        if machine.deleting:
            if CLAIM_FINALIZER in machine.metadata.finalizers and NODE_FINALIZER not in machine.metadata.finalizers:
                await self._give_back(machine)
            return None
        if CLAIM in machine.metadata.annotations or machine.spec.provider_id:
            machine = await with_id(self._client, machine, CLAIM_FINALIZER)
            await save_status(self._client, machine, [condition(HOST_CLAIMED, True, "Claimed")])
            return None
        # A choice that was begun is seen through, so that a host is never held by a machine that does not know it.
        if host := await self._held_live(machine):
            await self._record(machine, host)
            return None
        return None if orders.wait else await self._claim(machine, self._wishes(orders))

    def _wishes(self, orders: EffectiveSpec) -> Selector:
        spec = orders.machine.spec
        if not orders.failure_domain:
            return spec.host_selector
        cluster = self._caches.clusters.get(spec.cluster or "", orders.machine.namespace)
        label = (cluster.spec if cluster else HostwardClusterSpec()).failure_domain_label
        return decide.in_domain(spec.host_selector, label, orders.failure_domain)

    async def _held_live(self, machine: HostwardMachine) -> Host | None:
        cached = [key.name for key in self._caches.hosts_of_machine(machine)]
        for name in dict.fromkeys(filter(None, [machine.metadata.annotations.get(CHOSEN_HOST), *cached])):
            if tenancy.has_claimed(machine, host := await self._client.get(Host, name)):
                return host
        return None

    async def _claim(self, machine: HostwardMachine, wishes: Selector) -> float | None:
        pool = self._caches.pools.get(machine.spec.pool, machine.namespace)
        why = decide.why_pool_unusable(machine, pool)
        if pool and not why:
            why = await self._take(machine, await with_id(self._client, pool, CLAIM_FINALIZER), wishes)
        if why is None:
            return None
        await save_status(self._client, machine, [condition(HOST_CLAIMED, False, *why)])
        return RECOUNT_SECONDS

    async def _record(self, machine: HostwardMachine, host: Host) -> None:
        await with_id(self._client, machine, CLAIM_FINALIZER, **{CHOSEN_HOST: host.name, CLAIM: host.spec.claim_id})

    def _search_for(self, machine: HostwardMachine, pool: HostPool, wishes: Selector) -> decide.HostSearch:
        """A claim gives the team root, so a node is shown to be the team's before its host is claimed."""
        search = self._stock.search(pool, wishes)
        if machine.spec.adopt is None:
            return dataclasses.replace(search, installs=True)
        workload = self._workloads.get(Key(machine.namespace, machine.spec.cluster or ""))

        def owns_node(host: Host) -> bool:
            nodes = workload.with_boot_id(host.status.link.boot_id) if workload and host.status.link else []
            infos = (node.status.node_info for node in nodes)
            return any(tenancy.is_same_host(host, info.boot_id, info.machine_id) for info in infos)

        return dataclasses.replace(search, owns_node=owns_node)

    async def _take(self, machine: HostwardMachine, pool: HostPool, wishes: Selector) -> Cause | None:
        """An idle host of its pool or, if the pool follows its machines, one from the stock."""
        stock, search, quotas = self._stock, self._search_for(machine, pool, wishes), list[limits.Limit]()
        if why := search.unbound():
            return why
        async with contextlib.AsyncExitStack() as turn:
            host = next(search.from_pool(stock.unspoken_for(stock.idle(pool))), None)
            if host is None:
                if why := search.stock_is_closed() if pool.spec.replicas is None else search.why_none_in_pool():
                    return why
                await turn.enter_async_context(stock.turn(pool.namespace))
                quotas = await stock.quotas(pool.namespace)
                free = stock.unspoken_for(stock.free(pool.namespace))
                host = next(iter(limits.admit(search.from_stock(free), quotas, 1)), None)
            if host is None:
                return search.why_none_in_stock(self._caches.hosts.all(), quotas)
            try:
                with stock.speaking_for([host]):
                    # Sent even if the cache shows this choice already: it is what proves that the cache is not behind.
                    machine = await self._client.patch(
                        machine, id_patch(machine, CLAIM_FINALIZER, {CHOSEN_HOST: host.name})
                    )
                    await stock.reserve(quotas, [host])
                    await turn.aclose()
                    claim = {"machine": tenancy.holder(machine), **({} if host.idle else new_claim(pool))}
                    host = await self._client.patch(host, {"spec": claim})
            except BaseException:
                for key in self._waiting():
                    if key != machine.key:
                        self.controller.enqueue(key)
                raise
        self._events.normal(host, "Claimed", f"Taken by machine {machine.key}.")
        await self._record(machine, host)
        return None

    async def _give_back(self, machine: HostwardMachine) -> None:
        """A pool with `replicas` keeps a host that is clean, under a new claim. It replaces one that is not."""
        if host := await self._held_live(machine):
            pool = self._caches.pool_named_by(host)
            claim = no_claim(host, None if machine.lets_go else pool)
            may_stay = not host.spec.dirty and (host.spec.kept is None or bool(host.kept_for))
            if pool and may_stay and 0 < len(self._stock.search(pool).held) <= decide.wanted_by(pool):
                claim |= new_claim(await with_id(self._client, pool, CLAIM_FINALIZER))
            host = await self._client.patch(host, {"spec": claim})
            self._events.normal(host, "GivenBack", f"Machine {machine.key} no longer holds it.")
        await remove_finalizer(self._client, machine, CLAIM_FINALIZER)
