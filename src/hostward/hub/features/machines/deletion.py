"""Carries out the decisions about a machine that is being deleted: its drain, its Node, and its finalizers."""

import contextlib
import dataclasses
import logging

from hostward.api.core import Node
from hostward.api.machines import NODE_LEFT, HostwardMachine, MachinePhase
from hostward.api.names import CHOSEN_HOST, HOST_CLEANUP_FINALIZER, NODE_FINALIZER
from hostward.api.operations import ACTIVE, NodeOperation, OperationState, Progress
from hostward.api.provider_ids import provider_id_of
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.hub.features.machines.decide import (
    Act,
    Observed,
    giving_up_on_node,
    held_by_protection,
    next_step_in_deletion,
)
from hostward.hub.features.machines.etcd_membership import EtcdDepartures, must_leave_etcd
from hostward.hub.features.machines.kubeadm_join import withdraw_token
from hostward.hub.features.machines.observe import observe
from hostward.hub.features.machines.removal_job import (
    RemovalJob,
    drain_name,
    new_operation,
    next_step_in_drain,
    operation_name,
    waiting_for_upgrade,
)
from hostward.hub.features.machines.status import save_decision
from hostward.hub.operations import state_machine
from hostward.hub.operations.state_machine import Children
from hostward.hub.operations.writer import put, send_operation
from hostward.hub.operations.writes import Put, writes_for
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.errors import Forbidden, KubeError, NotFound
from hostward.kube.events import record_now

log = logging.getLogger(__name__)

_WHILE_DELETING = 2.0
_FINALIZERS = (NODE_FINALIZER, HOST_CLEANUP_FINALIZER)


class Deletions:
    """Takes the nodes of deleted machines out of their clusters."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._departures = EtcdDepartures(context.client)

    async def reconcile(self, effective: EffectiveSpec) -> float | None:
        machine = effective.machine
        if not set(_FINALIZERS) & set(machine.metadata.finalizers):
            return None
        observed, workload = await observe(self._context, self._workloads, effective)
        if observed.cluster and not observed.reachability:
            return _WHILE_DELETING
        if protection := held_by_protection(observed):
            await self._end_drain(machine)
            await self._end_operation(machine, cancelled=protection.message)
            await save_decision(self._context, observed, protection)
            return None
        if waiting := waiting_for_upgrade(
            observed, self._caches.upgrade_task_on(observed.host) if observed.host else None
        ):
            await save_decision(self._context, observed, waiting)
            return None  # the task's end brings the next pass
        return await self._remove_node(observed, workload)

    async def _remove_node(self, observed: Observed, workload: Workload | None) -> float | None:
        machine = observed.machine
        blocker = None
        if machine.status.phase is not MachinePhase.DRAINING:  # no pod is evicted for a deletion that cannot end
            blocker = await self._departures.check(observed, workload)
        if blocker is None:
            if await self._drain(observed, workload):
                return _WHILE_DELETING
            await self._record_drained(observed)
            blocker = await self._departures.leave(observed, workload)
        if blocker:
            await save_decision(self._context, observed, blocker)
            return blocker.again
        decision = next_step_in_deletion(observed)
        if decision.act is Act.DELETE_NODE:
            try:
                await self._delete_node(observed, workload)
            except KubeError as error:
                message = f"Cannot delete its Node: {describe(error)}"
                decision = dataclasses.replace(decision, act=giving_up_on_node(observed), message=message)
        if decision.act is Act.WAIT:
            await save_decision(self._context, observed, decision)
            return _WHILE_DELETING
        if decision.act is Act.LEAVE_NODE:
            message = f"The Node of machine {machine.key}, if it had one, is left in its cluster. {decision.message}"
            log.warning("%s", message)
            with contextlib.suppress(KubeError):  # before the machine goes, since `host retire` then looks for it
                await record_now(
                    self._client,
                    observed.host or machine,
                    NODE_LEFT,
                    message,
                    "hostward-hub",
                    "Warning",
                    related=machine,
                )
        await self._end_drain(machine)
        await self._end_operation(machine)
        await self.let_go(machine)
        return None

    async def _end_drain(self, machine: HostwardMachine) -> None:
        if drain := self._caches.maintenances.get(drain_name(machine), machine.namespace):
            await self._client.delete(drain)

    async def _drain(self, observed: Observed, workload: Workload | None) -> bool:
        """Have the node drained, and say whether the deletion has to wait for that."""
        machine = observed.machine
        drain = self._caches.maintenances.get(drain_name(machine), machine.namespace)
        if (decision := next_step_in_drain(observed, drain, nodes_known=workload is not None)) is None:
            return False
        operation = await self._operation(observed) if drain or decision.act is Act.DRAIN else None
        if operation and operation.progress.state is OperationState.SUCCEEDED:
            return False  # only a stale cache can still show a node to drain, and a removal never begins again
        if operation:
            progress = _in_state(operation.progress, OperationState.DRAINING, observed)
            if progress != operation.progress and not await self._client.is_unchanged(machine):
                return True  # the newer machine brings another pass
            writes = writes_for(
                operation, progress, RemovalJob(machine, operation.spec.node), Children(maintenance=drain)
            )
            try:
                await send_operation(self._client, writes)
            except Forbidden as error:
                if not error.is_namespace_terminating:
                    raise
                return False  # the whole team is being deleted, and its namespace takes nothing new
        await save_decision(self._context, observed, decision)
        return True

    async def _operation(self, observed: Observed) -> NodeOperation | None:
        """Read the removal's operation live, or make one that is not stored yet if the machine has a node."""
        machine = observed.machine
        stored = await self._client.get(NodeOperation, operation_name(machine), machine.namespace)
        node = observed.node.name if observed.node else machine.status.node
        if stored is None and observed.cluster and node:
            return new_operation(machine, observed.cluster, node)
        return stored

    async def _record_drained(self, observed: Observed) -> None:
        """Move the operation to Running. A worker that is deleted with no drain has no operation."""
        machine = observed.machine
        was_drained = self._caches.maintenances.get(drain_name(machine), machine.namespace) is not None
        operation = await self._operation(observed) if was_drained or must_leave_etcd(observed) else None
        if operation is None or operation.progress.state is OperationState.SUCCEEDED:
            return
        running = operation.with_progress(_in_state(operation.progress, OperationState.RUNNING, observed))
        try:
            await put(self._client, Put.change(operation, running).found, running)
        except Forbidden as error:
            if not error.is_namespace_terminating:
                raise

    async def _end_operation(self, machine: HostwardMachine, cancelled: str = "") -> None:
        """End the removal's operation, if it has one. `cancelled` says why it does not end as a success."""
        operation = await self._client.get(NodeOperation, operation_name(machine), machine.namespace)
        if operation is None or operation.progress.state not in ACTIVE:
            return
        if cancelled:
            ended = state_machine.cancel(operation.progress, now(), cancelled)
        else:
            ended = state_machine.succeed(operation.progress, now())
        await put(self._client, operation, operation.with_progress(ended))

    async def let_go(self, machine: HostwardMachine) -> None:
        """Remove this feature's finalizers."""
        others = [name for name in machine.metadata.finalizers if name not in _FINALIZERS]
        if len(others) < len(machine.metadata.finalizers):
            with contextlib.suppress(NotFound):
                await self._client.patch(machine, {"metadata": {"finalizers": others}})

    async def _delete_node(self, observed: Observed, workload: Workload | None) -> None:
        if workload is None:
            raise KubeError("The cluster's Nodes have not been listed yet.")
        node = observed.node
        if node is None:  # it may have registered a moment ago
            named = await workload.client.get(Node, observed.machine.metadata.annotations.get(CHOSEN_HOST, ""))
            node = named if named and named.spec.provider_id == provider_id_of(observed.machine) else None
        if node:
            await workload.client.delete(node)
        await withdraw_token(observed, workload)


def _in_state(progress: Progress, state: OperationState, observed: Observed) -> Progress:
    """Give a removal's progress in that state, and start the removal if it has not started."""
    if progress.state not in ACTIVE:
        is_control_plane = observed.machine.is_control_plane or (
            observed.node is not None and observed.node.is_control_plane
        )
        progress = state_machine.start(progress, now(), control_plane=is_control_plane)
    return progress if progress.state is state else state_machine.enter(progress, state, now())
