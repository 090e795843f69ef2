"""Carries out the decisions about each HostwardMachine."""

from hostward.api.checks import CHECK_DUE
from hostward.api.core import Node
from hostward.api.machine_reasons import MachineEvent, MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase, Role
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
from hostward.hub.features.machines.deletion import Deletions
from hostward.hub.features.machines.etcd_membership import joins_etcd, leave_before_retry, take_join_slot
from hostward.hub.features.machines.install_check import end_check, start_check
from hostward.hub.features.machines.kubeadm_join import withdraw_token
from hostward.hub.features.machines.observe import observe
from hostward.hub.features.machines.plan import Blocked, make_plan, version_for
from hostward.hub.features.machines.stale_nodes import find_stale_nodes
from hostward.hub.features.machines.status import save_decision
from hostward.hub.runtime.caches import Context, cluster_of
from hostward.hub.runtime.ownership import EffectiveSpec, Owners, pause_conditions, read_effective_spec
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.runtime.status import save_status
from hostward.hub.workloads.nodes import Workload, Workloads
from hostward.kube.errors import KubeError
from hostward.kube.finalizers import add_finalizer

_RECHECK_WHILE_BLOCKED = 5.0
_RECHECK_WHILE_LISTING_NODES = 0.5


class MachineReconciler:
    """Observes a machine, asks `decide` what comes next, and does it.

    It handles pause and finalizers itself. A machine is also paused by its Cluster API Cluster and reports that in a
    condition, and it gets no finalizer until it has an owner.
    """

    def __init__(self, context: Context, workloads: Workloads, owners: Owners, registrar: Registrar) -> None:
        self._registrar = registrar
        self._deletions = Deletions(context, workloads)
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._owners = owners

    async def reconcile(self, machine: HostwardMachine) -> float | None:
        if is_moving(machine):
            if machine.deleting:
                await self._deletions.let_go(machine)
            return None
        effective = self._owners.effective_spec(machine)
        if machine.deleting and not effective.paused and machine.status.phase is not MachinePhase.DELETING:
            effective = await read_effective_spec(self._client, machine)  # the cache may not show a pause yet
        if effective.paused:
            await save_status(self._client, machine, pause_conditions(machine, effective.owner_cluster))
            return _RECHECK_WHILE_BLOCKED if machine.deleting else None
        if machine.deleting:
            return await self._deletions.reconcile(effective)
        if NODE_FINALIZER not in machine.metadata.finalizers and (effective.owner_cluster or not effective.wait):
            await add_finalizer(self._client, machine, NODE_FINALIZER)  # its watch event brings the next pass
            return None
        return await self._reconcile_live(effective)

    async def _reconcile_live(self, effective: EffectiveSpec) -> float | None:
        machine = effective.machine
        observed, workload = await observe(self._context, self._workloads, effective)
        if observed.cluster and not (observed.reachability or effective.wait):
            return None  # the hub has just started, and what the status says is better than "not checked yet"
        if observed.reachability and observed.reachability.ok and not workload:
            return _RECHECK_WHILE_LISTING_NODES
        decision = next_step_in_adoption(observed, self._other_machine_of_node(observed)) or next_step(observed, now())
        if observed.host and _needs_default_version(observed, decision):
            chosen = await self._registrar.default_version(observed.host.labels[ARCHITECTURE_LABEL])
            if chosen.version:
                await self._client.patch(machine, {"metadata": {"annotations": {DEFAULT_VERSION: chosen.version}}})
                self._context.events.normal(machine, MachineEvent.VERSION_CHOSEN, chosen.why)
                return None
            decision = _blocked(MachineReason.RELEASE_MISSING, chosen.why)
        if decision.act is Act.START_INSTALL:
            decision = await self._check_install(observed, workload) or decision
        if decision.act is Act.START_INSTALL and joins_etcd(observed):
            decision = await self._wait_for_join_slot(observed) or decision
        if _needs_clean_up_finalizer(observed, decision):
            await add_finalizer(self._client, machine, HOST_CLEANUP_FINALIZER)
            return None
        return await self._carry_out(observed, workload, decision)

    async def _carry_out(self, observed: Observed, workload: Workload | None, decision: Decision) -> float | None:
        """Act, and save the decision. An act that writes the machine itself leaves the status to the next pass."""
        machine = observed.machine
        if decision.act is Act.START_INSTALL and observed.host:
            await self._client.create(new_task(Action.INSTALL, observed.host, machine))
        elif decision.act is Act.INSPECT_HOST and observed.host:
            await self._client.create(new_task(Action.ADOPT, observed.host, machine))
        elif decision.act is Act.SET_PROVIDER_ID and workload and observed.node:
            await workload.client.patch(observed.node, {"spec": {"providerID": provider_id_of(machine)}})
        elif decision.act is Act.RECORD_NODE and observed.node:
            await withdraw_token(observed, workload)
            await self._record_node(machine, observed.node)
            return None
        elif decision.act is Act.START_CHECK:
            await start_check(self._context, observed)
        elif decision.act is Act.END_CHECK:
            await end_check(self._context, observed)
            return None
        elif observed.check and CHECK_DUE not in machine.metadata.annotations:
            await self._client.delete(observed.check)
        elif decision.phase is MachinePhase.FAILED and machine.status.phase is not MachinePhase.FAILED:
            await withdraw_token(observed, workload)
        await save_decision(self._context, observed, decision)
        return decision.again

    async def _record_node(self, machine: HostwardMachine, node: Node) -> None:
        if machine.spec.adopt is not None:  # an adoption has changed nothing, so there is nothing to check
            await self._client.patch(machine, {"spec": {"providerID": node.adopted_id}})
            return
        changes = {"metadata": {"annotations": {CHECK_DUE: "true"}}, "spec": {"providerID": node.spec.provider_id}}
        await self._client.patch(machine, changes)

    async def _wait_for_join_slot(self, observed: Observed) -> Decision | None:
        """Take the slot to join etcd. Give the decision to wait if another machine has it."""
        assert observed.host is not None
        assert observed.cluster is not None
        joining = await take_join_slot(self._client, observed.machine, observed.cluster, observed.host.name)
        if not joining:
            return None
        return _blocked(MachineReason.WAITING_FOR_CONTROL_PLANE, f"It waits for machine {joining} to join etcd.")

    async def _check_install(self, observed: Observed, workload: Workload | None) -> Decision | None:
        """Make the checks that need I/O before an install. Give the decision to wait, or None if it may begin."""
        assert observed.host is not None
        assert observed.cluster is not None
        version = version_for(observed.machine, observed.cluster, observed.init)
        why_unregistered = await self._registrar.ensure_release(version) if version else ""
        try:
            await make_plan(self._context, observed.effective, observed.host, observed.cluster, observed.init)
            if workload and observed.reachability and observed.reachability.ok:
                await find_stale_nodes(workload.client, observed.machine, observed.host)
                if _joins_etcd_again(observed):
                    await leave_before_retry(workload.client, observed.host.name)
        except Blocked as blocked:
            if blocked.reason == MachineReason.RELEASE_MISSING:
                return _blocked(blocked.reason, f"{blocked}\n{why_unregistered}".strip())
            return _blocked(blocked.reason, str(blocked))
        except KubeError as error:
            return _blocked(MachineReason.CLUSTER_NOT_READY, f"The install cannot begin yet: {describe(error)}")
        return None

    def _other_machine_of_node(self, observed: Observed) -> str:
        """Name another machine that has the Node which this one is to adopt."""
        machine = observed.machine
        if observed.node is None or machine.spec.adopt is None:
            return ""
        for other in self._caches.machines_of_node(observed.node):
            if cluster_of(other) == cluster_of(machine) and other.name != machine.name:
                return other.name
        return ""


def _blocked(reason: MachineReason, message: str) -> Decision:
    return Decision(MachinePhase.PENDING, reason, message, again=_RECHECK_WHILE_BLOCKED)


def _needs_default_version(observed: Observed, decision: Decision) -> bool:
    """Tell whether this machine is about to start a cluster, and nothing says yet which version that is to run."""
    if (
        observed.cluster is None
        or not observed.runs_init
        or version_for(observed.machine, observed.cluster, observed.init)
    ):
        return False
    is_undelivered = observed.task is not None and not (observed.task.ended or observed.task.status.steps)
    return decision.act is Act.START_INSTALL or is_undelivered


def _needs_clean_up_finalizer(observed: Observed, decision: Decision) -> bool:
    """Tell whether a southbound host is about to be changed, or has been, and nothing waits for its uninstall yet."""
    machine = observed.machine
    if observed.host is None or not observed.host.southbound or HOST_CLEANUP_FINALIZER in machine.metadata.finalizers:
        return False
    return decision.act is Act.START_INSTALL or observed.task is not None or bool(machine.spec.provider_id)


def _joins_etcd_again(observed: Observed) -> bool:
    machine = observed.machine
    is_built_in = not (machine.spec.bootstrap or observed.effective.managed)
    return (
        is_built_in and machine.spec.role is Role.CONTROL_PLANE and attempt_of(machine) > 1 and not observed.runs_init
    )
