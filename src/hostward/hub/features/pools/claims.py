"""Gives each machine a host, and takes it back when the machine is done with it.

A claim is three writes, each a compare-and-swap: the choice on the machine, the claim on the host, and the claim's id
on the machine. After a crash between any two, the next pass finds the host through the choice. Under a quota, the
host is also reserved on the grant, before it is claimed.
"""

import contextlib
import dataclasses

from hostward.api.clusters import HostwardClusterSpec
from hostward.api.core import Node
from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.meta import Key
from hostward.api.names import CHOSEN_HOST, CLAIM, CLAIM_FINALIZER, NODE_FINALIZER, is_moving
from hostward.api.pools import HostPool
from hostward.api.selectors import Selector
from hostward.hub.features.pools import decide, limits, selection
from hostward.hub.features.pools.allocator import RECOUNT_SECONDS, HostAllocator, new_claim, released_claim
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context, machine_of
from hostward.hub.runtime.ids import id_patch, with_id
from hostward.hub.runtime.ownership import EffectiveSpec, Owners
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.cache import Index
from hostward.kube.controller import Controller
from hostward.kube.finalizers import remove_finalizer


def _boot_id_if_unowned(host: Host) -> list[str]:
    is_unowned = host.spec.pool is None and host.is_kept and not host.kept_for
    return [host.status.link.boot_id] if is_unowned and host.status.link and host.status.link.boot_id else []


UNOWNED_NODES_BY_BOOT_ID = Index(Host, _boot_id_if_unowned)
"""The quarantined hosts that are kept for no team, by boot id."""
WAITING_MACHINES = Index(HostwardMachine, lambda m: [] if CLAIM in m.metadata.annotations else ["", m.namespace])
"""The machines that have no host yet, by team. All of them are also under the empty string."""


class ClaimReconciler:
    """Claims a host for each machine, and gives the host back when the machine is deleted."""

    controller: Controller
    """The controller that runs this reconciler. `setup` sets it."""

    def __init__(self, context: Context, allocator: HostAllocator, owners: Owners, workloads: Workloads) -> None:
        self._client = context.client
        self._caches = context.caches
        self._events = context.events
        self._allocator = allocator
        self._owners = owners
        self._workloads = workloads

    def wake_adoptions(self, cluster: Key, node: Node) -> None:
        """Wake the machines that wait to adopt in a cluster, if this Node shows that a quarantined host is theirs."""
        if not self._caches.hosts.lookup(UNOWNED_NODES_BY_BOOT_ID, node.status.node_info.boot_id):
            return
        for machine in self._caches.machines.lookup(WAITING_MACHINES, cluster.namespace):
            if machine.spec.adopt is not None and machine.spec.cluster == cluster.name:
                self.controller.enqueue(machine.key)

    def waiting_machines(self, namespace: str = "") -> list[Key]:
        return [machine.key for machine in self._caches.machines.lookup(WAITING_MACHINES, namespace)]

    def waiting_in_team_of(self, host: Host) -> list[Key]:
        return self.waiting_machines(host.spec.pool.namespace) if host.spec.pool else []

    def keys_for_host(self, host: Host) -> list[Key]:
        """Give the machines that a change of this host may matter to."""
        if host.idle:
            return self.waiting_in_team_of(host)
        return machine_of(host) if selection.obstacle(host) else self.waiting_machines()

    async def let_go_if_moved(self, machine: HostwardMachine) -> None:
        """Let a machine go that `clusterctl move` has deleted. Its claim goes on in the other store."""
        if is_moving(machine) and machine.deleting:
            await remove_finalizer(self._client, machine, CLAIM_FINALIZER)

    async def reconcile(self, machine: HostwardMachine) -> float | None:
        if is_moving(machine):
            await self.let_go_if_moved(machine)
            return None
        effective = self._owners.effective_spec(machine)
        if effective.paused:  # through its Cluster
            return None
        if machine.deleting:
            if CLAIM_FINALIZER in machine.metadata.finalizers and NODE_FINALIZER not in machine.metadata.finalizers:
                await self._give_back(machine)
            return None
        if CLAIM in machine.metadata.annotations or machine.spec.provider_id:
            machine = await with_id(self._client, machine, CLAIM_FINALIZER)
            await save_status(self._client, machine, [condition(HOST_CLAIMED, True, MachineReason.CLAIMED)])
            return None
        # A claim that was begun is finished, so that a host is never held by a machine that does not know it.
        if host := await self._live_host_of(machine):
            await self._record_claim(machine, host)
            return None
        return None if effective.wait else await self._claim(machine, self._host_selector(effective))

    def _host_selector(self, effective: EffectiveSpec) -> Selector:
        """Give the machine's host selector, narrowed to its failure domain."""
        spec = effective.machine.spec
        if not effective.failure_domain:
            return spec.host_selector
        cluster = self._caches.clusters.get(spec.cluster or "", effective.machine.namespace)
        label = (cluster.spec if cluster else HostwardClusterSpec()).failure_domain_label
        return decide.in_domain(spec.host_selector, label, effective.failure_domain)

    async def _live_host_of(self, machine: HostwardMachine) -> Host | None:
        """Read from the store the host that the machine has claimed, if there is one."""
        cached = [key.name for key in self._caches.hosts_of_machine(machine)]
        for name in dict.fromkeys(filter(None, [machine.metadata.annotations.get(CHOSEN_HOST), *cached])):
            if tenancy.has_claimed(machine, host := await self._client.get(Host, name)):
                return host
        return None

    async def _claim(self, machine: HostwardMachine, selector: Selector) -> float | None:
        pool = self._caches.pools.get(machine.spec.pool, machine.namespace)
        why = decide.why_pool_unusable(machine, pool)
        if pool and not why:
            why = await self._take(machine, await with_id(self._client, pool, CLAIM_FINALIZER), selector)
        if why is None:
            return None
        await save_status(self._client, machine, [condition(HOST_CLAIMED, False, *why)])
        return RECOUNT_SECONDS

    async def _record_claim(self, machine: HostwardMachine, host: Host) -> None:
        await with_id(self._client, machine, CLAIM_FINALIZER, **{CHOSEN_HOST: host.name, CLAIM: host.spec.claim_id})

    def _search_for(self, machine: HostwardMachine, pool: HostPool, selector: Selector) -> decide.HostSearch:
        """Make the machine's search.

        A claim gives the team root on the host, so a machine that adopts must show that the node is its own cluster's
        first.
        """
        search = self._allocator.search(pool, selector)
        if machine.spec.adopt is None:
            return dataclasses.replace(search, installs=True)
        workload = self._workloads.get(Key(machine.namespace, machine.spec.cluster or ""))

        def owns_node(host: Host) -> bool:
            nodes = workload.with_boot_id(host.status.link.boot_id) if workload and host.status.link else []
            infos = (node.status.node_info for node in nodes)
            return any(tenancy.is_same_host(host, info.boot_id, info.machine_id) for info in infos)

        return dataclasses.replace(search, owns_node=owns_node)

    async def _take(self, machine: HostwardMachine, pool: HostPool, selector: Selector) -> Cause | None:
        """Claim an idle host of the pool or, if the pool follows its machines, a free host. Gives the cause if none."""
        allocator = self._allocator
        search = self._search_for(machine, pool, selector)
        quotas: list[limits.Limit] = []
        if why := search.why_network_unbound():
            return why
        async with contextlib.AsyncExitStack() as locks:
            host = next(search.idle_candidates(allocator.without_claim_in_flight(allocator.idle(pool))), None)
            if host is None:
                if pool.spec.replicas is not None:
                    return search.why_none_idle()
                if why := search.why_cannot_take():
                    return why
                await locks.enter_async_context(allocator.quota_lock(pool.namespace))
                quotas = await allocator.quotas(pool.namespace)
                free = allocator.without_claim_in_flight(allocator.free(pool.namespace))
                host = next(iter(limits.admit(search.free_candidates(free), quotas, 1)), None)
            if host is None:
                return search.why_none_free(self._caches.hosts.all(), quotas)
            try:
                with allocator.marking_in_flight([host]):
                    # Sent even if the cache shows this choice already: it is what proves that the cache is not behind.
                    machine = await self._client.patch(
                        machine, id_patch(machine, CLAIM_FINALIZER, {CHOSEN_HOST: host.name})
                    )
                    await allocator.reserve(quotas, [host])
                    await locks.aclose()
                    claim = {"machine": tenancy.holder(machine), **({} if host.idle else new_claim(pool))}
                    host = await self._client.patch(host, {"spec": claim})
            except BaseException:
                for key in self.waiting_machines():
                    if key != machine.key:
                        self.controller.enqueue(key)
                raise
        self._events.normal(host, HostEvent.CLAIMED, f"Taken by machine {machine.key}.")
        await self._record_claim(machine, host)
        return None

    async def _give_back(self, machine: HostwardMachine) -> None:
        """End the machine's claim.

        A pool with `replicas` keeps a clean host under a new claim, and replaces a dirty one.
        """
        if host := await self._live_host_of(machine):
            pool = self._caches.pool_named_by(host)
            claim = released_claim(host, None if machine.lets_go else pool)
            may_stay = not host.spec.dirty and (host.spec.kept is None or bool(host.kept_for))
            if pool and may_stay and 0 < len(self._allocator.search(pool).held) <= decide.wanted_by(pool):
                claim |= new_claim(await with_id(self._client, pool, CLAIM_FINALIZER))
            host = await self._client.patch(host, {"spec": claim})
            self._events.normal(host, HostEvent.GIVEN_BACK, f"Machine {machine.key} no longer holds it.")
        await remove_finalizer(self._client, machine, CLAIM_FINALIZER)
