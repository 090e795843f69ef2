"""Carries out the decisions about each HostwardMachine."""

import contextlib
import dataclasses
import logging
from typing import Any

from hostward.api.core import Node
from hostward.api.founding import founds
from hostward.api.hosts import Host, canonical_guid
from hostward.api.machines import NODE_LEFT, POD_RANGE, HostwardMachine, Initialization, MachinePhase, Role
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.names import CHOSEN_HOST, HOST_CLEANUP_FINALIZER, NODE_FINALIZER, attempt_of, is_moving
from hostward.api.tasks import Action, new_task
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.hub.caches import Context, but_for_upgrades, cluster_of, machine_of
from hostward.hub.features.machines.adopting import adopted_by, next_step_in_adoption
from hostward.hub.features.machines.decide import (
    Act,
    Decision,
    Seen,
    giving_up_on_node,
    held_by_protection,
    next_step,
    next_step_in_deletion,
)
from hostward.hub.features.machines.draining import drain_for, drain_name, next_step_in_drain
from hostward.hub.features.machines.joining import withdraw_token
from hostward.hub.features.machines.leaving import Departures, leave_before_retry
from hostward.hub.features.machines.observing import observe
from hostward.hub.features.machines.plan import Blocked, endpoint_of, make_plan, provider_id_of, version_for
from hostward.hub.features.machines.stale_nodes import in_the_way
from hostward.hub.host_addresses import machine_addresses
from hostward.hub.owners import Orders, Owners, pause_conditions, read_orders
from hostward.hub.registrar import Registrar
from hostward.hub.scope import Scope
from hostward.hub.status import condition, save_status
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.controller import Controller
from hostward.kube.errors import Forbidden, KubeError, NotFound
from hostward.kube.events import record_now
from hostward.kube.finalizers import add_finalizer

log = logging.getLogger(__name__)

_WHILE_BLOCKED = 5.0
_WHILE_DELETING = 2.0
_FINALIZERS = (NODE_FINALIZER, HOST_CLEANUP_FINALIZER)


class Machines:
    def __init__(
        self, context: Context, workloads: Workloads, owners: Owners, scope: Scope, registrar: Registrar
    ) -> None:
        self._registrar = registrar
        self._departures = Departures(context.client)
        self._context = context
        self._client = context.client
        self._caches = caches = context.caches
        self._workloads = workloads
        self._owners = owners
        self._scope = scope
        caches.machines.add_index("provider", lambda machine: filter(None, [provider_id_of(machine)]))
        caches.machines.add_index("failed", lambda m: ["yes"] if m.status.phase is MachinePhase.FAILED else [])
        caches.hosts.add_index("node", _signs_of_node)
        self.controller = Controller("machines", self._reconcile, workers=16)
        self.controller.watch(caches.machines)
        self.controller.watch(caches.hosts, machine_of)
        self.controller.watch(caches.tasks, lambda t: [Key(t.namespace, t.spec.machine)] if t.spec.machine else [])
        self.controller.watch(caches.clusters, lambda cluster: owners.machines_in(cluster.key), aspect=but_for_upgrades)
        self.controller.watch(caches.releases, lambda _: [m.key for m in caches.machines.by_index("failed", "yes")])
        self.controller.watch(caches.maintenances, _machine_above)
        owners.wake_machines(self.controller)
        workloads.subscribe(self._node_changed)
        workloads.subscribe_to_reach(self._reach_changed)

    def _node_changed(self, _: Key, node: Node) -> None:
        for machine in (each for id_ in node.ids for each in self._caches.machines.by_index("provider", id_)):
            self.controller.enqueue(machine.key)
        for sign in node.name, node.status.node_info.boot_id, node.status.node_info.system_uuid.lower():
            for host in self._caches.hosts.by_index("node", sign):
                for key in machine_of(host):
                    self.controller.enqueue(key)

    def _reach_changed(self, cluster: Key) -> None:
        for key in self._owners.machines_in(cluster):
            self.controller.enqueue(key)

    async def _reconcile(self, key: Key) -> float | None:
        machine = self._caches.machines.get(key.name, key.namespace)
        if machine is None or not self._scope.covers(machine):
            return None
        if is_moving(machine):
            if machine.deleting:
                await self._let_go(machine)
            return None
        orders = self._owners.orders(machine)
        if machine.deleting and not orders.paused and machine.status.phase is not MachinePhase.DELETING:
            orders = await read_orders(self._client, machine)  # the cache may not show a pause yet
        if orders.paused:
            await save_status(self._client, machine, pause_conditions(machine, orders.owner_cluster))
            return _WHILE_BLOCKED if machine.deleting else None
        if machine.deleting:
            return await self._delete(orders) if set(_FINALIZERS) & set(machine.metadata.finalizers) else None
        if NODE_FINALIZER not in machine.metadata.finalizers and (orders.owner_cluster or not orders.wait):
            await add_finalizer(self._client, machine, NODE_FINALIZER)  # its watch event brings the next pass
            return None
        return await self._live(orders)

    async def _live(self, orders: Orders) -> float | None:
        machine = orders.machine
        seen, workload = await observe(self._context, self._workloads, orders)
        if seen.cluster and not (seen.reach or orders.wait):
            return None  # the hub has just started, and what the status says is better than "not checked yet"
        if seen.reach and seen.reach.ok and not workload:
            return 0.5  # its Nodes are being listed; until then nothing can be said
        decision = next_step_in_adoption(seen, self._other_holder(seen)) or next_step(seen, now())
        if decision.act is Act.START_INSTALL:
            decision = await self._check_install(seen, workload, decision)
        installs = decision.act is Act.START_INSTALL or seen.task or machine.spec.provider_id
        if (
            seen.host
            and seen.host.southbound
            and installs
            and HOST_CLEANUP_FINALIZER not in machine.metadata.finalizers
        ):
            await add_finalizer(self._client, machine, HOST_CLEANUP_FINALIZER)
            return None
        if decision.act is Act.START_INSTALL and seen.host:
            await self._client.create(new_task(Action.INSTALL, seen.host, machine))
        elif decision.act is Act.LOOK and seen.host:
            await self._client.create(new_task(Action.ADOPT, seen.host, machine))
        elif decision.act is Act.MARK_NODE and workload and seen.node:
            await workload.client.patch(seen.node, {"spec": {"providerID": provider_id_of(machine)}})
        elif decision.act is Act.RECORD_NODE and seen.node:
            await self._withdraw_token(seen, workload)
            identity = seen.node.spec.provider_id if machine.spec.adopt is None else seen.node.adopted_id
            await self._client.patch(machine, {"spec": {"providerID": identity}})
            return None
        elif (place := _pod_range(seen)) and place != machine.metadata.annotations.get(POD_RANGE):
            await self._client.patch(machine, {"metadata": {"annotations": {POD_RANGE: place}}})
            return None
        elif decision.phase is MachinePhase.FAILED and machine.status.phase is not MachinePhase.FAILED:
            await self._withdraw_token(seen, workload)
        await self._save(seen, decision)
        return decision.again

    async def _check_install(self, seen: Seen, workload: Workload | None, decision: Decision) -> Decision:
        assert seen.host is not None
        assert seen.cluster is not None
        version = version_for(seen.machine, seen.cluster)
        unregistered = await self._registrar.see_to(version) if version else ""
        try:
            await make_plan(self._context, seen.orders, seen.host, seen.cluster)
            if workload and seen.reach and seen.reach.ok:
                await in_the_way(workload.client, seen.machine, seen.host)
                if _joins_etcd_again(seen):
                    await leave_before_retry(workload.client, seen.host.name)
        except Blocked as blocked:
            message = f"{blocked}\n{unregistered}".strip() if blocked.reason == "ReleaseMissing" else str(blocked)
            return Decision(MachinePhase.PENDING, blocked.reason, message, again=_WHILE_BLOCKED)
        except KubeError as error:
            message = f"The install cannot begin yet. {describe(error)}"
            return Decision(MachinePhase.PENDING, "ClusterNotReady", message, again=_WHILE_BLOCKED)
        return decision

    def _other_holder(self, seen: Seen) -> str:
        own = seen.machine
        holders = self._caches.machines_of_node(seen.node) if seen.node and own.spec.adopt is not None else ()
        return next(
            (each.name for each in holders if cluster_of(each) == cluster_of(own) and each.name != own.name), ""
        )

    async def _withdraw_token(self, seen: Seen, workload: Workload | None) -> None:
        joins = seen.task and seen.task.spec.action is Action.INSTALL
        if workload and seen.task and joins and not (seen.machine.spec.bootstrap or seen.orders.managed):
            await withdraw_token(workload.client, seen.task)

    async def _delete(self, orders: Orders) -> float | None:
        machine = orders.machine
        seen, workload = await observe(self._context, self._workloads, orders)
        if seen.cluster and not seen.reach:
            return _WHILE_DELETING
        if held := held_by_protection(seen):
            await self._end_drain(machine)
            await self._save(seen, held)
            return None
        async with self._departures.turn(seen):
            return await self._take_out(seen, workload)

    async def _take_out(self, seen: Seen, workload: Workload | None) -> float | None:
        machine, departures = seen.machine, self._departures
        undrained = machine.status.phase is not MachinePhase.DRAINING
        held = await departures.hindrance(seen, workload, leave=False) if undrained else None
        if not held and await self._drain(seen, workload):
            return _WHILE_DELETING
        if held := held or await departures.hindrance(seen, workload, leave=True):
            await self._save(seen, held)
            return held.again
        decision = next_step_in_deletion(seen)
        if decision.act is Act.DELETE_NODE:
            try:
                await self._delete_node(seen, workload)
            except KubeError as error:
                message = f"Cannot delete its Node: {describe(error)}"
                decision = dataclasses.replace(decision, act=giving_up_on_node(seen), message=message)
        if decision.act is Act.WAIT:
            await self._save(seen, decision)
            return _WHILE_DELETING
        if decision.act is Act.LEAVE_NODE:
            message = f"The Node of machine {machine.key}, if it had one, is left in its cluster. {decision.message}"
            log.warning("%s", message)
            with contextlib.suppress(KubeError):  # before the machine goes, since `host retire` then looks for it
                await record_now(self._client, seen.host or machine, NODE_LEFT, message, "hostward-hub", "Warning")
        await self._end_drain(machine)
        await self._let_go(machine)
        return None

    async def _end_drain(self, machine: HostwardMachine) -> None:
        if drain := self._caches.maintenances.get(drain_name(machine), machine.namespace):
            await self._client.delete(drain)

    async def _drain(self, seen: Seen, workload: Workload | None) -> bool:
        """Whether the deletion has to wait."""
        machine = seen.machine
        drain = self._caches.maintenances.get(drain_name(machine), machine.namespace)
        if (decision := next_step_in_drain(seen, drain, nodes_known=workload is not None)) is None:
            return False
        if decision.act is Act.DRAIN and seen.node:
            wanted = drain_for(machine, drain.spec.node if drain else seen.node.name)
            if drain:
                spec = merge_patch(to_json(drain.spec), to_json(wanted.spec))
                await self._client.patch(
                    drain, {"metadata": {"annotations": wanted.metadata.annotations}, "spec": spec}
                )
            else:
                try:
                    await self._client.create(wanted)
                except Forbidden as error:
                    if "is being terminated" not in str(error):
                        raise
                    return False  # the whole team is going, and its namespace takes nothing new
        await self._save(seen, decision)
        return True

    async def _let_go(self, machine: HostwardMachine) -> None:
        others = [name for name in machine.metadata.finalizers if name not in _FINALIZERS]
        if len(others) < len(machine.metadata.finalizers):
            with contextlib.suppress(NotFound):
                await self._client.patch(machine, {"metadata": {"finalizers": others}})

    async def _delete_node(self, seen: Seen, workload: Workload | None) -> None:
        if workload is None:
            raise KubeError("The cluster's Nodes have not been listed yet.")
        node = seen.node
        if node is None:  # it may have registered a moment ago
            named = await workload.client.get(Node, seen.machine.metadata.annotations.get(CHOSEN_HOST, ""))
            node = named if named and named.spec.provider_id == provider_id_of(seen.machine) else None
        if node:
            await workload.client.delete(node)
        await self._withdraw_token(seen, workload)

    async def _save(self, seen: Seen, decision: Decision) -> None:
        machine = seen.machine
        ready = condition("Ready", decision.ready, decision.reason, decision.message)
        conditions = [ready, *pause_conditions(machine, seen.orders.owner_cluster)]
        fields = _status_fields(seen) | {"node_stays": decision.phase is MachinePhase.DELETING and machine.lets_go}
        await save_status(self._client, machine, conditions, phase=decision.phase, **fields)
        if decision.phase != machine.status.phase:
            log.info("Machine %s is %s", machine.key, decision.phase)
            events = self._context.events
            announce = events.warning if decision.phase is MachinePhase.FAILED else events.normal
            announce(machine, decision.reason, decision.message)


def _joins_etcd_again(seen: Seen) -> bool:
    machine = seen.machine
    built_in = machine.spec.role is Role.CONTROL_PLANE and not (machine.spec.bootstrap or seen.orders.managed)
    return built_in and attempt_of(machine) > 1 and not founds(machine, seen.cluster)


def _machine_above(maintenance: NodeMaintenance) -> list[Key]:
    owners = maintenance.metadata.owner_references
    return [Key(maintenance.namespace, owner.name) for owner in owners if owner.kind == HostwardMachine.KIND.name]


def _signs_of_node(host: Host) -> list[str]:
    """What its Node can be known by, before that has a provider id."""
    if host.southbound:
        return [host.name, canonical_guid(host.spec.southbound_guid)]
    return [host.status.link.boot_id] if host.status.link and host.status.link.boot_id else []


def _pod_range(seen: Seen) -> str:
    node = seen.node
    if not (node and node.spec.pod_cidr and seen.cluster and seen.cluster.has_default_network):
        return ""
    addresses = (
        each.address for each in node.status.addresses if each.type == "InternalIP" and ":" not in each.address
    )
    return next((f"{node.spec.pod_cidr[:18]} via {address[:15]}" for address in addresses), "")


def _status_fields(seen: Seen) -> dict[str, Any]:
    machine, host, cluster = seen.machine, seen.host, seen.cluster
    fields = {
        "cluster": machine.spec.cluster or "",
        "host": host.name if host else "",
        "node": seen.node.name if seen.node else machine.status.node,
        "task": seen.task.name if seen.task else machine.status.task,
        "attempt": attempt_of(machine),
        "control_plane": seen.node.is_control_plane if seen.node else machine.status.control_plane,
        "adopted": machine.status.adopted or (adopted_by(seen.task) if machine.spec.adopt is not None else None),
        "initialization": Initialization(provisioned=bool(machine.spec.provider_id)),
    }
    # A move drops the facts, and an outage hides the Node. Neither takes an address away.
    addresses = machine_addresses(host, seen.node, endpoint_of(seen.orders, cluster)) if host else ()
    if not machine.status.addresses or any(each.type != "Hostname" for each in addresses):
        fields["addresses"] = addresses
    if host and cluster and seen.orders.managed:
        # A Machine is never moved, so one that asked for a domain stays in it even if its host is labelled anew.
        fields["failure_domain"] = seen.orders.failure_domain or host.labels.get(cluster.spec.failure_domain_label, "")
    return fields
