"""Lets control planes join their cluster's etcd one at a time, and takes one out if the cluster can spare it."""

from hostward.api.cluster_locks import Slot, SlotState
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase, Role
from hostward.api.names import ALLOW_OUTAGE
from hostward.api.operations import Requester
from hostward.base.errors import describe
from hostward.hub.deletion import quorum
from hostward.hub.features.machines.decide import Decision, Observed, cluster_problem
from hostward.hub.features.machines.removal_job import operation_name
from hostward.hub.operations.slots import put_slot, read_lock
from hostward.hub.workloads.endpoints import endpoints_of
from hostward.hub.workloads.etcd import Etcd
from hostward.hub.workloads.nodes import Workload
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, Forbidden, KubeError

_WHILE_BLOCKED = 10.0


def must_leave_etcd(observed: Observed) -> bool:
    """Whether a deleted machine is a control plane that the hub has yet to take out. Cluster API takes out its own."""
    machine = observed.machine
    if observed.effective.managed or observed.cluster_is_ending or machine.lets_go:
        return False
    if machine.status.phase is MachinePhase.DELETING:
        return False
    is_control_plane = machine.is_control_plane or bool(observed.node and observed.node.is_control_plane)
    return is_control_plane and bool(machine.spec.provider_id or observed.node)


def joins_etcd(observed: Observed) -> bool:
    """Whether a machine's install adds a member to the etcd of a cluster that the hub made."""
    is_hubs = observed.cluster is not None and observed.cluster.is_provisioned_by_hub
    return is_hubs and observed.machine.spec.role is Role.CONTROL_PLANE and not observed.runs_init


async def take_join_slot(store: Client, machine: HostwardMachine, cluster: HostwardCluster, node: str) -> str:
    """Take the slot that a control plane needs to join etcd, or else name the machine that is joining.

    etcd takes one new member at a time. The slot is freed once the machine has its Node, has failed or is deleted.
    """
    lock, holder = await read_lock(store, cluster), Requester.of(machine)
    for slot in lock.spec.slots:
        if slot.state is SlotState.JOINING and slot.holder != holder:
            return slot.holder.name
    await put_slot(store, lock, Slot(node=node, holder=holder, state=SlotState.JOINING))
    return ""


async def leave_before_retry(workload: Client, node: str) -> None:
    """Remove the member that a failed join may have added. The retry erases its data, which could end the quorum."""
    etcd = Etcd(workload, await workload.list(Node), {node})
    members = await etcd.members()
    if len(members) > 1 and (member := next((each for each in members if each.node == node), None)):
        await etcd.remove(member)


def _slot_for(observed: Observed) -> Slot:
    node = observed.node.name if observed.node else observed.machine.status.node
    holder = Requester.of(observed.machine)
    return Slot(node=node, holder=holder, state=SlotState.ACTIVE, operation=operation_name(observed.machine))


class EtcdDepartures:
    """Decides whether a deleted control plane may leave etcd, and removes its member."""

    def __init__(self, store: Client) -> None:
        self._store = store

    async def check(self, observed: Observed, workload: Workload | None) -> Decision | None:
        """Say why the machine could not leave etcd now. Nothing is changed."""
        return await self._depart(observed, workload, leave=False)

    async def leave(self, observed: Observed, workload: Workload | None) -> Decision | None:
        """Take a slot, which lasts until the machine has gone, and remove the member.

        Gives None once the machine is no member any more, or if its owner has accepted an outage.
        """
        return await self._depart(observed, workload, leave=True)

    async def _depart(self, observed: Observed, workload: Workload | None, *, leave: bool) -> Decision | None:
        if not must_leave_etcd(observed):
            return None
        machine, phase = observed.machine, observed.machine.status.phase or MachinePhase.RUNNING
        consent = ALLOW_OUTAGE in machine.metadata.annotations
        blocker = cluster_problem(observed, phase)
        if blocker and blocker.reason in (
            MachineReason.CLUSTER_MISSING,
            MachineReason.KUBECONFIG_MISSING,
        ):  # no waiting mends these
            blocker = Decision(phase, MachineReason.ETCD_UNCHECKED, blocker.message)
        if workload and not blocker and (leave or not consent):
            try:
                blocker = await self._ask_etcd(observed, workload.client, phase, leave=leave, consent=consent)
            except Conflict:  # another operation may have won a slot meanwhile
                raise
            except Forbidden as error:
                blocker = Decision(
                    phase, MachineReason.ETCD_UNCHECKED, f"Its cluster's etcd cannot be asked: {describe(error)}"
                )
            except KubeError as error:  # an election, say. A removal may have been made all the same.
                blocker = Decision(
                    phase, MachineReason.ETCD_SILENT, f"Its cluster's etcd has not answered yet: {describe(error)}"
                )
        elif not (workload or blocker):
            return Decision(phase, MachineReason.CLUSTER_NOT_READY, "Its cluster's Nodes are being listed.", again=1)
        if consent and leave and observed.cluster:  # others must know of it, even if etcd could not be asked
            await put_slot(self._store, await read_lock(self._store, observed.cluster), _slot_for(observed))
        if blocker is None or consent:
            return None
        message = f"{blocker.message}\nTo delete it all the same: {machine.command('delete', '--allow-outage')}"
        return Decision(phase, blocker.reason, message, again=blocker.again or _WHILE_BLOCKED)

    async def _ask_etcd(
        self, observed: Observed, workload: Client, phase: MachinePhase, *, leave: bool, consent: bool
    ) -> Decision | None:
        assert observed.cluster is not None
        name = _slot_for(observed).node
        lock = await read_lock(self._store, observed.cluster)
        team = await self._store.list(HostwardMachine, observed.machine.namespace)
        in_cluster = [each for each in team if each.cluster_name == observed.cluster.name]
        gone = quorum.being_wiped(in_cluster)
        nodes = await workload.list(Node)
        if not observed.node and any(node.name == name for node in nodes):
            return None  # that Node, and so that member, is another host's by now
        etcd = Etcd(workload, nodes, {name, *gone})
        members = await etcd.members()
        endpoints = await endpoints_of(observed.cluster, observed.init, workload.access)
        first_node = quorum.first_node_of(observed.init, team)
        objection = quorum.objection({name}, gone, nodes, members, endpoints, lock.spec.slots, first_node, in_cluster)
        if objection and not consent:
            again = 2 if objection.reason == quorum.OTHER_DELETION else None
            return Decision(phase, MachineReason.of(objection.reason), objection.message, again=again)
        if leave:
            await put_slot(self._store, lock, _slot_for(observed))
        member = next((each for each in members if name and each.node == name), None)
        if leave and member and len(members) > 1 and not await etcd.remove(member):
            return Decision(phase, MachineReason.LEAVING_ETCD, f"Node {name} has been asked to leave etcd.", again=2)
        return None
