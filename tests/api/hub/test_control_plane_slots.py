"""Operations on one cluster wait for each other. The hosts are played, and the store is their cluster."""

import contextlib

import pytest

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.names import ALLOW_OUTAGE, ID, PAUSED
from hostward.api.slots import Slot, SlotHolder, SlotState
from hostward.api.upgrades import ClusterUpgrade
from tests.support.hub_site import message_of, reason_of
from tests.support.played_cluster import PlayedCluster
from tests.support.played_fleet import PlayedFleet
from tests.support.played_host import State
from tests.support.waiting import eventually


class Planes(PlayedFleet):
    async def promote(self):
        for played in self.hosts:
            await self.site.change(
                Node, played.name, metadata={"labels": {"node-role.kubernetes.io/control-plane": ""}}
            )
            await self.boot(played, played.facts.boot_id)
            await self.site.until(HostwardMachine, played.name, lambda machine: machine.status.control_plane)

    async def boot(self, played, boot_id):
        status = {"status": {"nodeInfo": {"bootID": boot_id}}}
        await self.client.patch(await self.site.get(Node, played.name), status, status=True, checked=False)

    async def maintain(self, played, **spec):
        """The maintenance has the node's name."""
        await PlayedCluster(self.site).maintenance(played.name, node=played.name, **spec)

    async def end(self, played):
        await PlayedCluster(self.site).end(played.name)

    async def reaches(self, played, reason):
        return await self.site.reaches(NodeMaintenance, played.name, reason)


@contextlib.asynccontextmanager
async def control_planes(site, count):
    planes = await Planes(site).start(count)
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
    for played in planes.hosts:
        await planes.maintain(played, reboot=True)
    left = list(planes.hosts)
    while left:
        (going,) = await eventually(lambda: [played for played in left if played.got("task")], 30)
        left.remove(going)
        for played in left:
            waiting = await site.until(NodeMaintenance, played.name, lambda m, n=going.name: n in m.status.waits_for)
            assert (reason_of(waiting), waiting.status.phase, played.got("task")) == ("QuorumAtRisk", "Pending", [])
        assert await planes.cordoned() == [going.name]
        await planes.finish(going)
        await planes.reaches(going, "Rebooted")
    await site.until(HostwardCluster, "edge", lambda cluster: not cluster.status.slots)


async def test_a_lone_control_plane_can_be_rebooted(site):
    async with control_planes(site, 1) as planes:
        (only,) = planes.hosts
        await planes.maintain(only, reboot=True)
        await planes.finish(only)
        await planes.reaches(only, "Rebooted")


async def test_a_deletion_and_a_maintenance_wait_for_each_other_even_when_every_status_is_lost(site, planes):
    first, second, third = planes.hosts
    await planes.maintain(first)
    await planes.reaches(first, "Drained")
    await site.pause(NodeMaintenance, first.name)
    await site.client.patch(await site.get(HostwardCluster, "edge"), {"status": None}, status=True, checked=False)
    assert "quorum" in (await site.cli("machine", "delete", second.name)).error(1)
    second.clean_up_ends = None
    await site.client.delete(await site.change(HostwardMachine, second.name, spec={"drain": {"skip": True}}))
    await site.reaches(HostwardMachine, second.name, "QuorumAtRisk")
    assert second.got("task") == []

    await site.pause(NodeMaintenance, first.name, paused=False)
    await site.until(HostwardCluster, "edge", lambda cluster: cluster.status.slots)
    await planes.end(first)
    await planes.task_of(second)
    await planes.maintain(third, reboot=True)
    assert (await planes.reaches(third, "QuorumAtRisk")).status.waits_for == (second.name,)


async def test_a_reboot_asks_again_after_its_drain_and_a_dead_member_can_be_worked_on(site, planes):
    first, second, _ = planes.hosts
    pods = PlayedCluster(site)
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
    pair, pods = planes.hosts[:2], PlayedCluster(site)
    for played in pair:
        pods.node = played.name
        await pods.pod(played.name, asks="10m")
        metadata = site.meta(played.name, annotations={ALLOW_OUTAGE: "true"})
        spec = NodeMaintenanceSpec(cluster="edge", node=played.name, reboot=True, notice_period="0s")
        await site.client.create(NodeMaintenance(metadata=metadata, spec=spec))
        await planes.reaches(played, "Notifying")
    await planes.report_node(planes.hosts[2], ready=False)
    for played in pair:
        await site.change(NodeMaintenance, played.name, metadata={"annotations": {ALLOW_OUTAGE: None}})
        await pods.set_phase(played.name, "Succeeded")
        await planes.reaches(played, "QuorumAtRisk")
    await site.pause(HostwardCluster, "edge")
    for played in pair:
        await planes.reaches(played, "ClusterPaused")
    await planes.report_node(planes.hosts[2])
    await site.client.patch(
        await site.get(HostwardCluster, "edge"), {"status": {"slots": None}}, status=True, checked=False
    )
    await site.pause(HostwardCluster, "edge", paused=False)
    (going,) = await eventually(lambda: [played for played in pair if played.got("task")], 30)
    (waiting,) = (played for played in pair if played is not going)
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
    slot = Slot(node=first.name, holder=SlotHolder.of(holder), state=SlotState.ACTIVE)
    cluster = await site.get(HostwardCluster, "edge")
    await site.client.patch(cluster, {"status": {"slots": [slot]}}, status=True, checked=False)
    await planes.maintain(second)
    await planes.reaches(second, "QuorumAtRisk")
    await site.client.delete(holder)
    await planes.reaches(second, "Drained")


async def test_an_upgrades_turn_keeps_reboots_and_deletions_of_other_control_planes_waiting(site, planes):
    first, second, third = planes.hosts
    await planes.apply()
    await planes.task_of(first)
    await planes.maintain(second, reboot=True)
    await site.client.delete(await site.get(HostwardMachine, third.name))
    assert (await planes.reaches(second, "QuorumAtRisk")).status.waits_for == (first.name,)
    await site.reaches(HostwardMachine, third.name, "QuorumAtRisk")
    assert (second.got("task"), third.got("task"), await planes.cordoned()) == ([], [], [first.name])


async def test_a_deletion_waits_for_the_script_that_runs_on_its_host(site):
    fleet = await PlayedFleet(site).start(2)
    played = fleet.hosts[0]
    await fleet.apply()
    script = await fleet.task_of(played)
    await played.report(script.id, State.RUNNING)
    assert "cuts that off" in (await site.cli("machine", "delete", played.name, "--force", "--dry-run")).err
    assert "waits for that" in (await site.cli("machine", "delete", played.name, "--no-drain", "--no-wait")).err
    await site.reaches(HostwardMachine, played.name, "UpgradeRunning")
    await site.reaches(ClusterUpgrade, "u", "MachineDeleted")
    await site.flush(played)
    assert (played.got("task"), await fleet.cordoned()) == ([script], [played.name])
    await played.disconnect()
    assert "--force" in message_of(await site.reaches(HostwardMachine, played.name, "HostOffline"))
    await played.connect()
    await played.report(script.id, State.SUCCEEDED)
    await site.gone(HostwardMachine, played.name)


async def test_a_reboot_waits_for_the_script_that_runs_on_its_host(site):
    fleet = await Planes(site).start(2)
    played = fleet.hosts[0]
    await fleet.apply()
    script = await fleet.task_of(played)
    await played.report(script.id, State.RUNNING)
    await fleet.maintain(played, reboot=True)
    await fleet.reaches(played, "UpgradeRunning")
    assert played.got("task") == [script]
    await played.report(script.id, State.SUCCEEDED)
    await fleet.boot(played, played.facts.boot_id)
    assert [step.name for step in (await fleet.task_of(played)).steps] == ["reboot"]
