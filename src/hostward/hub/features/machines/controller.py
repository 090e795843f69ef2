"""Carries out the decisions about each HostwardMachine."""

from hostward.api.checks import CHECK_DUE, ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.founding import founds
from hostward.api.hosts import Host, canonical_guid
from hostward.api.machines import POD_RANGE, HostwardMachine, MachinePhase, Role
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key
from hostward.api.names import (
    ARCHITECTURE_LABEL,
    DEFAULT_VERSION,
    HOST_CLEANUP_FINALIZER,
    NODE_FINALIZER,
    attempt_of,
    is_moving,
)
from hostward.api.provider_ids import provider_id_of
from hostward.api.tasks import Action, new_task
from hostward.base.clock import now
from hostward.base.errors import describe
from hostward.hub.features.machines.adoption import next_step_in_adoption
from hostward.hub.features.machines.decide import (
    Act,
    Decision,
    Observed,
    next_step,
)
from hostward.hub.features.machines.deleting import Deletions
from hostward.hub.features.machines.etcd_membership import leave_before_retry
from hostward.hub.features.machines.install_check import end_check, start_check
from hostward.hub.features.machines.kubeadm_join import withdraw_token
from hostward.hub.features.machines.observe import observe
from hostward.hub.features.machines.plan import Blocked, make_plan, version_for
from hostward.hub.features.machines.stale_nodes import in_the_way
from hostward.hub.features.machines.status import save_decision
from hostward.hub.runtime.caches import Context, but_for_upgrades, cluster_of, machine_of
from hostward.hub.runtime.ownership import EffectiveSpec, Owners, pause_conditions, read_effective_spec
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import save_status
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.controller import Controller
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import add_finalizer

_WHILE_BLOCKED = 5.0


class Machines:
    def __init__(
        self, context: Context, workloads: Workloads, owners: Owners, scope: Scope, registrar: Registrar
    ) -> None:
        self._registrar = registrar
        self._deletions = Deletions(context, workloads)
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
        self.controller.watch(caches.clusters, self._deleted_in, aspect=lambda cluster: cluster.status.slots)
        self.controller.watch(caches.releases, lambda _: [m.key for m in caches.machines.by_index("failed", "yes")])
        self.controller.watch(caches.maintenances, _machine_above)
        self.controller.watch(caches.checks, _machine_above)
        owners.wake_machines(self.controller)
        workloads.subscribe(self._node_changed)
        workloads.subscribe_to_reachability(self._reach_changed)

    def _deleted_in(self, cluster: HostwardCluster) -> list[Key]:
        return [machine.key for machine in self._caches.machines_in(cluster.key) if machine.deleting]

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
                await self._deletions.let_go(machine)
            return None
        orders = self._owners.effective_spec(machine)
        if machine.deleting and not orders.paused and machine.status.phase is not MachinePhase.DELETING:
            orders = await read_effective_spec(self._client, machine)  # the cache may not show a pause yet
        if orders.paused:
            await save_status(self._client, machine, pause_conditions(machine, orders.owner_cluster))
            return _WHILE_BLOCKED if machine.deleting else None
        if machine.deleting:
            return await self._deletions.reconcile(orders)
        if NODE_FINALIZER not in machine.metadata.finalizers and (orders.owner_cluster or not orders.wait):
            await add_finalizer(self._client, machine, NODE_FINALIZER)  # its watch event brings the next pass
            return None
        return await self._live(orders)

    async def _live(self, orders: EffectiveSpec) -> float | None:
        machine = orders.machine
        seen, workload = await observe(self._context, self._workloads, orders)
        if seen.cluster and not (seen.reachability or orders.wait):
            return None  # the hub has just started, and what the status says is better than "not checked yet"
        if seen.reachability and seen.reachability.ok and not workload:
            return 0.5  # its Nodes are being listed; until then nothing can be said
        decision = next_step_in_adoption(seen, self._other_holder(seen)) or next_step(seen, now())
        if seen.host and _needs_default_version(seen, decision):
            chosen = await self._registrar.default_version(seen.host.labels[ARCHITECTURE_LABEL])
            if chosen.version:
                await self._client.patch(machine, {"metadata": {"annotations": {DEFAULT_VERSION: chosen.version}}})
                self._context.events.normal(machine, "VersionChosen", chosen.why)
                return None
            decision = Decision(MachinePhase.PENDING, "ReleaseMissing", chosen.why, again=_WHILE_BLOCKED)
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
            await withdraw_token(seen, workload)
            identity = seen.node.spec.provider_id if machine.spec.adopt is None else seen.node.adopted_id
            due = {CHECK_DUE: "true"} if machine.spec.adopt is None else {}  # an adoption has changed nothing
            await self._client.patch(machine, {"metadata": {"annotations": due}, "spec": {"providerID": identity}})
            return None
        elif (place := _pod_range(seen)) and place != machine.metadata.annotations.get(POD_RANGE):
            await self._client.patch(machine, {"metadata": {"annotations": {POD_RANGE: place}}})
            return None
        elif decision.act is Act.START_CHECK:
            await start_check(self._context, seen)
        elif decision.act is Act.END_CHECK:
            await end_check(self._context, seen)
            return None
        elif seen.check and CHECK_DUE not in machine.metadata.annotations:
            await self._client.delete(seen.check)
        elif decision.phase is MachinePhase.FAILED and machine.status.phase is not MachinePhase.FAILED:
            await withdraw_token(seen, workload)
        await save_decision(self._context, seen, decision)
        return decision.again

    async def _check_install(self, seen: Observed, workload: Workload | None, decision: Decision) -> Decision:
        assert seen.host is not None
        assert seen.cluster is not None
        version = version_for(seen.machine, seen.cluster)
        unregistered = await self._registrar.ensure_release(version) if version else ""
        try:
            await make_plan(self._context, seen.effective, seen.host, seen.cluster)
            if workload and seen.reachability and seen.reachability.ok:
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

    def _other_holder(self, seen: Observed) -> str:
        own = seen.machine
        holders = self._caches.machines_of_node(seen.node) if seen.node and own.spec.adopt is not None else ()
        return next(
            (each.name for each in holders if cluster_of(each) == cluster_of(own) and each.name != own.name), ""
        )


def _needs_default_version(seen: Observed, decision: Decision) -> bool:
    """Whether this machine is about to start a cluster, and nothing says yet which version that is to run."""
    machine, cluster = seen.machine, seen.cluster
    if cluster is None or not founds(machine, cluster) or version_for(machine, cluster):
        return False
    is_undelivered = seen.task is not None and not (seen.task.ended or seen.task.status.steps)
    return decision.act is Act.START_INSTALL or is_undelivered


def _joins_etcd_again(seen: Observed) -> bool:
    machine = seen.machine
    built_in = machine.spec.role is Role.CONTROL_PLANE and not (machine.spec.bootstrap or seen.effective.managed)
    return built_in and attempt_of(machine) > 1 and not founds(machine, seen.cluster)


def _machine_above(owned: NodeMaintenance | ClusterCheck) -> list[Key]:
    owners = owned.metadata.owner_references
    return [Key(owned.namespace, owner.name) for owner in owners if owner.kind == HostwardMachine.KIND.name]


def _signs_of_node(host: Host) -> list[str]:
    """What its Node can be known by, before that has a provider id."""
    if host.southbound:
        return [host.name, canonical_guid(host.spec.southbound_guid)]
    return [host.status.link.boot_id] if host.status.link and host.status.link.boot_id else []


def _pod_range(seen: Observed) -> str:
    node = seen.node
    if not (node and node.spec.pod_cidr and seen.cluster and seen.cluster.has_default_network):
        return ""
    return f"{node.spec.pod_cidr[:18]} via {node.internal_ipv4}" if node.internal_ipv4 else ""
