"""Operations on one cluster wait for each other. The hosts are simulated, and the store is their cluster."""

import asyncio
import contextlib

import pytest

from hostward.api.cluster_locks import ClusterLock, Slot, SlotState
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.names import ALLOW_OUTAGE, ID, PAUSED
from hostward.api.operations import NodeOperation, OperationState, Progress, Requester
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.features.machines.etcd_membership import take_join_slot
from hostward.hub.features.machines.removal_job import new_operation
from hostward.kube.client import retry_on_conflict
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.simulated_host import State
from tests.support.waiting import eventually


class ControlPlaneFleet(SimulatedFleet):
    async def promote(self):
        for simulated in self.hosts:
            await self.site.change(
                Node, simulated.name, metadata={"labels": {"node-role.kubernetes.io/control-plane": ""}}
            )
            await self.boot(simulated, simulated.facts.boot_id)
            await self.site.until(HostwardMachine, simulated.name, lambda machine: machine.status.control_plane)

    async def boot(self, simulated, boot_id):
        status = {"status": {"nodeInfo": {"bootID": boot_id}}}
        await self.client.patch(await self.site.get(Node, simulated.name), status, status=True, checked=False)

    async def maintain(self, simulated, **spec):
        """The maintenance has the node's name."""
        await SimulatedCluster(self.site).maintenance(simulated.name, node=simulated.name, **spec)

    async def end(self, simulated):
        await SimulatedCluster(self.site).end(simulated.name)

    async def reaches(self, simulated, reason):
        return await self.site.reaches(NodeMaintenance, simulated.name, reason)


@contextlib.asynccontextmanager
async def control_planes(site, count):
    planes = await ControlPlaneFleet(site).start(count)
    try:
        await planes.promote()
        yield planes
    finally:
        for node in await site.client.list(Node, labels=site.selector):  # or they would count in the next test
            await site.client.delete(node)


@pytest.fixture
async def planes(site):
    async with control_planes(site, 3) as three:
        yield three


async def test_of_three_reboots_asked_at_once_one_runs_at_a_time(site, planes):
    for simulated in planes.hosts:
        await planes.maintain(simulated, reboot=True)
    left = list(planes.hosts)
    while left:
        (going,) = await eventually(lambda: [simulated for simulated in left if simulated.got("task")], 30)
        left.remove(going)
        for simulated in left:
            waiting = await site.until(NodeMaintenance, simulated.name, lambda m, n=going.name: n in m.status.waits_for)
            assert (reason_of(waiting), waiting.status.phase, simulated.got("task")) == ("QuorumAtRisk", "Pending", [])
        assert await planes.cordoned() == [going.name]
        await planes.finish(going)
        await planes.reaches(going, "Rebooted")
    await site.until(ClusterLock, "edge", lambda lock: not lock.spec.slots)
    for simulated in planes.hosts:
        await planes.end(simulated)
    history = [each.spec for each in await site.client.list(NodeOperation, site.team)]
    assert sorted((each.node, each.machine, each.job, each.progress.state) for each in history) == [
        (simulated.name, simulated.name, "Reboot", "Succeeded") for simulated in planes.hosts
    ]


async def test_a_lone_control_plane_can_be_rebooted(site):
    async with control_planes(site, 1) as planes:
        (only,) = planes.hosts
        await planes.maintain(only, reboot=True)
        await planes.finish(only)
        await planes.reaches(only, "Rebooted")


async def test_a_deletion_and_a_maintenance_wait_for_each_other_even_when_the_lock_is_lost(site, planes):
    first, second, third = planes.hosts
    await planes.maintain(first)
    await planes.reaches(first, "Drained")
    await site.pause(NodeMaintenance, first.name)
    await site.client.delete(await site.get(ClusterLock, "edge"))
    assert "quorum" in (await site.cli("machine", "delete", second.name)).error(1)
    second.clean_up_ends = None
    await site.client.delete(await site.change(HostwardMachine, second.name, spec={"drain": {"skip": True}}))
    await site.reaches(HostwardMachine, second.name, "QuorumAtRisk")
    assert second.got("task") == []

    await site.pause(NodeMaintenance, first.name, paused=False)
    await site.until(ClusterLock, "edge", lambda lock: lock.spec.slots)
    await planes.end(first)
    await planes.task_of(second)
    await planes.maintain(third, reboot=True)
    assert (await planes.reaches(third, "QuorumAtRisk")).status.waits_for == (second.name,)


async def test_a_reboot_asks_again_after_its_drain_and_a_dead_member_can_be_worked_on(site, planes):
    first, second, _ = planes.hosts
    pods = SimulatedCluster(site)
    pods.node = first.name
    await pods.pod("job", asks="10m")
    await planes.maintain(first, reboot=True)
    await planes.reaches(first, "Notifying")
    await planes.report_node(second, ready=False)
    await pods.set_phase("job", "Succeeded")
    assert (await planes.reaches(first, "QuorumAtRisk")).status.waits_for == ()

    await planes.maintain(second)
    await planes.reaches(second, "Drained")
    await planes.report_node(second)
    await site.until(NodeMaintenance, first.name, lambda waiting: waiting.status.waits_for == (second.name,))
    assert first.got("task") == []
    offered = message_of(await site.get(NodeMaintenance, first.name)).rpartition(": hostward ")[2].split()
    assert (await site.cli(*offered[:-2], "--no-wait")).code == 0
    await planes.task_of(first)


async def test_two_drained_reboots_that_have_no_slots_do_not_wait_for_each_other(site, planes):
    """Release 0.1.0 stored no slots, and let both begin."""
    pair, pods = planes.hosts[:2], SimulatedCluster(site)
    for simulated in pair:
        pods.node = simulated.name
        await pods.pod(simulated.name, asks="10m")
        metadata = site.meta(simulated.name, annotations={ALLOW_OUTAGE: "true"})
        spec = NodeMaintenanceSpec(cluster="edge", node=simulated.name, reboot=True, notice_period="0s")
        await site.client.create(NodeMaintenance(metadata=metadata, spec=spec))
        await planes.reaches(simulated, "Notifying")
    await planes.report_node(planes.hosts[2], ready=False)
    for simulated in pair:
        await site.change(NodeMaintenance, simulated.name, metadata={"annotations": {ALLOW_OUTAGE: None}})
        await pods.set_phase(simulated.name, "Succeeded")
        await planes.reaches(simulated, "QuorumAtRisk")
    await site.pause(HostwardCluster, "edge")
    for simulated in pair:
        await planes.reaches(simulated, "ClusterPaused")
    await planes.report_node(planes.hosts[2])
    await site.client.delete(await site.get(ClusterLock, "edge"))
    await site.pause(HostwardCluster, "edge", paused=False)
    (going,) = await eventually(lambda: [simulated for simulated in pair if simulated.got("task")], 30)
    (waiting,) = (simulated for simulated in pair if simulated is not going)
    await site.until(NodeMaintenance, waiting.name, lambda each: each.status.waits_for == (going.name,))


async def test_a_reboot_that_the_host_has_taken_still_counts_when_its_maintenance_is_ended(site, planes):
    first, second, _ = planes.hosts
    await planes.maintain(first, reboot=True)
    await first.report((await planes.task_of(first)).id, State.RUNNING)
    await planes.end(first)
    await planes.maintain(second, reboot=True)
    await planes.reaches(second, "QuorumAtRisk")
    await planes.boot(first, "second-boot")
    await planes.task_of(second)


async def test_a_slot_counts_before_its_notice_is_written_and_is_freed_after_a_holder_that_never_did(site, planes):
    """These are the states that a hub leaves if it dies just after taking a slot, and just before freeing it."""
    first, second, _ = planes.hosts
    metadata = site.meta(first.name, annotations={PAUSED: "", ID: "first"})
    spec = NodeMaintenanceSpec(cluster="edge", node=first.name)
    holder = await site.client.create(NodeMaintenance(metadata=metadata, spec=spec))
    slot = Slot(node=first.name, holder=Requester.of(holder), state=SlotState.ACTIVE)
    cluster = await site.get(HostwardCluster, "edge")
    await site.client.create(ClusterLock.empty(cluster).with_slots(slot))
    await planes.maintain(second)
    await planes.reaches(second, "QuorumAtRisk")
    await site.client.delete(holder)
    await planes.reaches(second, "Drained")


async def test_an_upgrade_of_a_control_plane_keeps_reboots_and_deletions_of_other_control_planes_waiting(site, planes):
    first, second, third = planes.hosts
    await planes.apply()
    await planes.task_of(first)
    await planes.maintain(second, reboot=True)
    await site.client.delete(await site.get(HostwardMachine, third.name))
    assert (await planes.reaches(second, "QuorumAtRisk")).status.waits_for == (first.name,)
    await site.reaches(HostwardMachine, third.name, "QuorumAtRisk")
    (slot,) = (await site.get(ClusterLock, "edge")).spec.slots
    assert (slot.node, slot.holder.name, slot.state) == (first.name, "u", SlotState.ACTIVE)
    assert (second.got("task"), third.got("task"), await planes.cordoned()) == ([], [], [first.name])


@pytest.mark.extended
async def test_a_deletion_waits_for_the_script_that_runs_on_its_host(site):
    fleet = await SimulatedFleet(site).start(2)
    simulated = fleet.hosts[0]
    await fleet.apply()
    script = await fleet.task_of(simulated)
    await simulated.report(script.id, State.RUNNING)
    assert "cuts that off" in (await site.cli("machine", "delete", simulated.name, "--force", "--dry-run")).err
    assert "waits for that" in (await site.cli("machine", "delete", simulated.name, "--no-drain", "--no-wait")).err
    await site.reaches(HostwardMachine, simulated.name, "UpgradeRunning")
    await site.reaches(ClusterUpgrade, "u", "MachineDeleted")
    await site.flush(simulated)
    assert (simulated.got("task"), await fleet.cordoned()) == ([script], [simulated.name])
    await simulated.disconnect()
    assert "--force" in message_of(await site.reaches(HostwardMachine, simulated.name, "HostOffline"))
    await simulated.connect()
    await simulated.report(script.id, State.SUCCEEDED)
    await site.gone(HostwardMachine, simulated.name)


async def test_a_reboot_waits_for_the_script_that_runs_on_its_host(site):
    fleet = await ControlPlaneFleet(site).start(2)
    simulated = fleet.hosts[0]
    await fleet.apply()
    script = await fleet.task_of(simulated)
    await simulated.report(script.id, State.RUNNING)
    await fleet.maintain(simulated, reboot=True)
    await fleet.reaches(simulated, "UpgradeRunning")
    assert simulated.got("task") == [script]
    await simulated.report(script.id, State.SUCCEEDED)
    await fleet.boot(simulated, simulated.facts.boot_id)
    assert [step.name for step in (await fleet.task_of(simulated)).steps] == ["reboot"]


async def test_of_control_planes_that_ask_to_join_at_once_one_does_until_it_fails_or_is_deleted(site):
    await site.add_cluster()
    cluster = await site.get(HostwardCluster, "edge")
    machines = {name: await site.machine(name, annotations={PAUSED: "", ID: name}) for name in "abc"}

    async def winners():
        def ask(machine):
            return retry_on_conflict(lambda: take_join_slot(site.client, machine, cluster, machine.name))

        answers = await asyncio.gather(*map(ask, machines.values()))
        return [name for name, joining in zip(machines, answers, strict=True) if not joining]

    (first,) = await winners()
    assert await winners() == [first]
    await site.client.delete(machines.pop(first))
    (second,) = await eventually(winners)
    failed = {"status": {"phase": "Failed", "attempt": 1}}
    await site.client.patch(machines.pop(second), failed, status=True, checked=False)
    assert await eventually(winners) == list(machines)


async def test_the_removal_of_a_control_plane_is_an_operation_that_holds_a_slot_and_stays_as_history(site, planes):
    going = planes.hosts[0]
    going.clean_up_ends = None
    await site.client.delete(await site.get(HostwardMachine, going.name))
    clean_up = await planes.task_of(going)
    (slot,) = (await site.get(ClusterLock, "edge")).spec.slots
    operation = await site.get(NodeOperation, slot.operation)
    assert (slot.state, operation.spec.job, operation.progress.state) == ("Active", "Removal", "Running")

    await going.report(clean_up.id, State.SUCCEEDED)
    await site.gone(HostwardMachine, going.name)
    await site.until(ClusterLock, "edge", lambda lock: not lock.spec.slots)
    progress = (await site.get(NodeOperation, slot.operation)).progress
    assert (progress.state, progress.control_plane) == ("Succeeded", True)


async def test_the_lock_goes_with_its_cluster_and_a_later_cluster_of_that_name_gets_a_new_one(site):
    async with control_planes(site, 1) as planes:
        (only,) = planes.hosts
        await planes.maintain(only)
        await planes.reaches(only, "Drained")
        earlier = await site.get(ClusterLock, "edge")
        await site.client.delete(await site.get(HostwardCluster, "edge"))
        await site.gone(HostwardCluster, "edge")
        await site.client.create(HostwardCluster(metadata=site.meta("edge")))
        later = await site.until(ClusterLock, "edge", lambda lock: lock.metadata.uid != earlier.metadata.uid)
        assert later.spec.slots == earlier.spec.slots


async def test_a_removal_that_has_succeeded_is_not_begun_again_by_a_pass_that_still_sees_the_node(site):
    """This is what a leader that was frozen sees, until its caches catch up."""
    (simulated,) = (await SimulatedFleet(site).start(1)).hosts
    machine, ended = await site.get(HostwardMachine, simulated.name), Progress(state=OperationState.SUCCEEDED)
    operation = new_operation(machine, await site.get(HostwardCluster, "edge"), simulated.name)
    stored = await site.client.create(operation.with_progress(ended))
    await site.client.delete(machine)
    await site.gone(HostwardMachine, simulated.name)
    assert await site.get(NodeOperation, stored.name) == stored
