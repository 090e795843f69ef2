"""Frees the slots whose holders have gone. A holder that is still there frees its own."""

from typing import Any

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key
from hostward.api.slots import Slot, SlotHolder
from hostward.base.clock import now
from hostward.hub.runtime.caches import Context, cluster_of
from hostward.hub.runtime.scope import Scope
from hostward.hub.slots.decide import outlasts_holder
from hostward.hub.slots.store import write_slots
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller
from hostward.kube.informer import Informer

_WHILE_KEPT = 2.0


def slot_controller(context: Context, workloads: Workloads, scope: Scope) -> Controller:
    client, caches = context.client, context.caches
    holders: dict[str, Informer[Any]] = {each.cls.KIND.name: each for each in (caches.maintenances, caches.machines)}

    async def is_needed(slot: Slot, cluster: HostwardCluster) -> bool:
        workload, informer = workloads.get(cluster.key), holders.get(slot.holder.kind)
        if informer is None:  # a newer hub's, which is not ours to judge
            return True
        if outlasts_holder(slot, workload.nodes.get(slot.node) if workload else None, now()):
            return True
        found = informer.get(slot.holder.name, cluster.namespace)
        if found is None or SlotHolder.of(found) != slot.holder:  # the cache may be behind
            found = await client.get(informer.cls, slot.holder.name, cluster.namespace)
        return found is not None and SlotHolder.of(found) == slot.holder

    async def reconcile(key: Key) -> float | None:
        cluster = caches.clusters.get(key.name, key.namespace)
        if cluster is None or not scope.covers(cluster):
            return None
        needed = [slot for slot in cluster.status.slots if await is_needed(slot, cluster)]
        if len(needed) < len(cluster.status.slots):
            await write_slots(client, cluster, needed)
        return _WHILE_KEPT if any(slot.kept_until for slot in needed) else None

    controller = Controller("slots", reconcile)
    controller.watch(caches.clusters, aspect=lambda cluster: cluster.status.slots)
    controller.watch(caches.maintenances, lambda m: [Key(m.namespace, m.spec.cluster)], aspect=SlotHolder.of)
    controller.watch(caches.machines, cluster_of, aspect=SlotHolder.of)
    return controller
