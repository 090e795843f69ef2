"""Takes a control plane out of its cluster's etcd, if the cluster can spare it."""

from hostward.api.core import Node
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.names import ALLOW_OUTAGE
from hostward.api.slots import Slot, SlotHolder, SlotState
from hostward.base.errors import describe
from hostward.hub.features.machines import quorum
from hostward.hub.features.machines.decide import Decision, Observed, cluster_problem
from hostward.hub.slots.store import put_slot, read_live
from hostward.hub.workloads.endpoints import endpoints_of
from hostward.hub.workloads.etcd import Etcd
from hostward.hub.workloads.nodes import KUBECONFIG_MISSING, Workload
from hostward.kube.client import Client
from hostward.kube.errors import Conflict, Forbidden, KubeError

_WHILE_HELD = 10.0


def needs_care(seen: Observed) -> bool:
    """Cluster API sees to its own."""
    machine = seen.machine
    if (
        seen.effective.managed
        or seen.cluster_is_ending
        or machine.lets_go
        or machine.status.phase is MachinePhase.DELETING
    ):
        return False
    is_control_plane = machine.is_control_plane or bool(seen.node and seen.node.is_control_plane)
    return is_control_plane and bool(machine.spec.provider_id or seen.node)


async def leave_before_retry(workload: Client, node: str) -> None:
    """A join that failed may have made a voter, and the retry erases its data. With two, that would end the quorum."""
    etcd = Etcd(workload, await workload.list(Node), {node})
    members = await etcd.members()
    if len(members) > 1 and (member := next((each for each in members if each.node == node), None)):
        await etcd.remove(member)


def _slot_for(seen: Observed) -> Slot:
    node = seen.node.name if seen.node else seen.machine.status.node
    return Slot(node=node, holder=SlotHolder.of(seen.machine), state=SlotState.ACTIVE)


class Departures:
    def __init__(self, store: Client) -> None:
        self._store = store

    async def hindrance(self, seen: Observed, workload: Workload | None, *, leave: bool) -> Decision | None:
        """With `leave`, None means that it is no member of etcd any more, or that its owner does not mind.

        It then has a slot, which lasts until the machine has gone.
        """
        if not needs_care(seen):
            return None
        machine, phase = seen.machine, seen.machine.status.phase or MachinePhase.RUNNING
        consent = ALLOW_OUTAGE in machine.metadata.annotations
        found = cluster_problem(seen, phase)
        if found and found.reason in ("ClusterMissing", KUBECONFIG_MISSING):  # no waiting mends these
            found = Decision(phase, "EtcdUnchecked", found.message)
        if workload and not found and (leave or not consent):
            try:
                found = await self._look(seen, workload.client, phase, leave=leave, consent=consent)
            except Conflict:  # another operation may have won a slot meanwhile
                raise
            except Forbidden as error:
                found = Decision(phase, "EtcdUnchecked", f"Its cluster's etcd cannot be asked. {describe(error)}")
            except KubeError as error:  # an election, say. A removal may have been made all the same.
                found = Decision(phase, "EtcdSilent", f"Its cluster's etcd has not answered yet. {describe(error)}")
        elif not (workload or found):
            return Decision(phase, "ClusterNotReady", "Its cluster's Nodes are being listed.", again=1)
        if consent and leave and seen.cluster:  # others must know of it, even if etcd could not be asked
            await put_slot(self._store, await read_live(self._store, seen.cluster), _slot_for(seen))
        if found is None or consent:
            return None
        message = f"{found.message}\nTo delete it all the same: {machine.command('delete', '--allow-outage')}"
        return Decision(phase, found.reason, message, again=found.again or _WHILE_HELD)

    async def _look(
        self, seen: Observed, workload: Client, phase: MachinePhase, *, leave: bool, consent: bool
    ) -> Decision | None:
        assert seen.cluster is not None
        name, cluster = _slot_for(seen).node, await read_live(self._store, seen.cluster)
        team = await self._store.list(HostwardMachine, seen.machine.namespace)
        gone = quorum.being_wiped(each for each in team if each.cluster_name == seen.cluster.name)
        nodes = await workload.list(Node)
        if not seen.node and any(node.name == name for node in nodes):
            return None  # that Node, and so that member, is another host's by now
        etcd = Etcd(workload, nodes, {name, *gone})
        members = await etcd.members()
        endpoints = await endpoints_of(cluster, workload.access)
        why = quorum.objection({name}, gone, nodes, members, endpoints, cluster.status.slots)
        if why and not consent:
            return Decision(phase, *why, again=2 if why.reason == quorum.OTHER_DELETION else None)
        if leave:
            await put_slot(self._store, cluster, _slot_for(seen))
        member = next((each for each in members if name and each.node == name), None)
        if leave and member and len(members) > 1 and not await etcd.remove(member):
            return Decision(phase, "LeavingEtcd", f"Node {name} has been asked to leave etcd.", again=2)
        return None
