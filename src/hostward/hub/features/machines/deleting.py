"""Carries out the decisions about a machine that is being deleted: its drain, its Node, and its finalizers."""

import contextlib
import dataclasses
import logging

from hostward.api.core import Node
from hostward.api.machines import NODE_LEFT, HostwardMachine, MachinePhase
from hostward.api.names import CHOSEN_HOST, HOST_CLEANUP_FINALIZER, NODE_FINALIZER
from hostward.api.provider_ids import provider_id_of
from hostward.base.errors import describe
from hostward.hub.features.machines.decide import (
    Act,
    Observed,
    giving_up_on_node,
    held_by_protection,
    next_step_in_deletion,
)
from hostward.hub.features.machines.draining import drain_for, drain_name, next_step_in_drain, waiting_for_upgrade
from hostward.hub.features.machines.etcd_membership import Departures
from hostward.hub.features.machines.kubeadm_join import withdraw_token
from hostward.hub.features.machines.observe import observe
from hostward.hub.features.machines.status import save_decision
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.runtime.unconfirmed import confirm, unconfirmed
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import Forbidden, KubeError, NotFound
from hostward.kube.events import record_now

log = logging.getLogger(__name__)

_WHILE_DELETING = 2.0
_FINALIZERS = (NODE_FINALIZER, HOST_CLEANUP_FINALIZER)


class Deletions:
    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._departures = Departures(context.client)

    async def reconcile(self, orders: EffectiveSpec) -> float | None:
        machine = orders.machine
        if not set(_FINALIZERS) & set(machine.metadata.finalizers):
            return None
        seen, workload = await observe(self._context, self._workloads, orders)
        if seen.cluster and not seen.reachability:
            return _WHILE_DELETING
        if held := held_by_protection(seen):
            await self._end_drain(machine)
            await save_decision(self._context, seen, held)
            return None
        if waiting := waiting_for_upgrade(seen, self._caches.upgrade_task_on(seen.host) if seen.host else None):
            await save_decision(self._context, seen, waiting)
            return None  # the task's end brings the next pass
        return await self._take_out(seen, workload)

    async def _take_out(self, seen: Observed, workload: Workload | None) -> float | None:
        machine, departures = seen.machine, self._departures
        undrained = machine.status.phase is not MachinePhase.DRAINING
        held = await departures.hindrance(seen, workload, leave=False) if undrained else None
        if not held and await self._drain(seen, workload):
            return _WHILE_DELETING
        if held := held or await departures.hindrance(seen, workload, leave=True):
            await save_decision(self._context, seen, held)
            return held.again
        decision = next_step_in_deletion(seen)
        if decision.act is Act.DELETE_NODE:
            try:
                await self._delete_node(seen, workload)
            except KubeError as error:
                message = f"Cannot delete its Node: {describe(error)}"
                decision = dataclasses.replace(decision, act=giving_up_on_node(seen), message=message)
        if decision.act is Act.WAIT:
            await save_decision(self._context, seen, decision)
            return _WHILE_DELETING
        if decision.act is Act.LEAVE_NODE:
            message = f"The Node of machine {machine.key}, if it had one, is left in its cluster. {decision.message}"
            log.warning("%s", message)
            with contextlib.suppress(KubeError):  # before the machine goes, since `host retire` then looks for it
                await record_now(self._client, seen.host or machine, NODE_LEFT, message, "hostward-hub", "Warning")
        await self._end_drain(machine)
        await self.let_go(machine)
        return None

    async def _end_drain(self, machine: HostwardMachine) -> None:
        if drain := self._caches.maintenances.get(drain_name(machine), machine.namespace):
            await self._client.delete(drain)

    async def _drain(self, seen: Observed, workload: Workload | None) -> bool:
        """Whether the deletion has to wait."""
        machine = seen.machine
        drain = self._caches.maintenances.get(drain_name(machine), machine.namespace)
        if (decision := next_step_in_drain(seen, drain, nodes_known=workload is not None)) is None:
            return False
        if decision.act is Act.DRAIN and seen.node:
            wanted = drain_for(machine, drain.spec.node if drain else seen.node.name)
            if drain:
                spec = merge_patch(to_json(drain.spec), to_json(wanted.spec))
                drain = await self._client.patch(
                    drain, {"metadata": {"annotations": wanted.metadata.annotations}, "spec": spec}
                )
            else:
                try:
                    drain = await self._client.create(unconfirmed(wanted))
                except Forbidden as error:
                    if "is being terminated" not in str(error):
                        raise
                    return False  # the whole team is going, and its namespace takes nothing new
        if drain:
            await confirm(self._client, drain, lambda: self._client.is_unchanged(machine))
        await save_decision(self._context, seen, decision)
        return True

    async def let_go(self, machine: HostwardMachine) -> None:
        others = [name for name in machine.metadata.finalizers if name not in _FINALIZERS]
        if len(others) < len(machine.metadata.finalizers):
            with contextlib.suppress(NotFound):
                await self._client.patch(machine, {"metadata": {"finalizers": others}})

    async def _delete_node(self, seen: Observed, workload: Workload | None) -> None:
        if workload is None:
            raise KubeError("The cluster's Nodes have not been listed yet.")
        node = seen.node
        if node is None:  # it may have registered a moment ago
            named = await workload.client.get(Node, seen.machine.metadata.annotations.get(CHOSEN_HOST, ""))
            node = named if named and named.spec.provider_id == provider_id_of(seen.machine) else None
        if node:
            await workload.client.delete(node)
        await withdraw_token(seen, workload)
