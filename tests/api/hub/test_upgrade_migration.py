"""Upgrades and reboots that release 0.1.0 kept in annotations go on as NodeOperations, and nothing runs twice."""

import asyncio
import json
import signal

import pytest

from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.names import ID
from hostward.api.operations import RECORDED, NodeOperation, OperationState, Progress
from hostward.api.tasks import HostTask
from hostward.api.upgrade_runs import UpgradeRun, run_id_of, run_name_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.features.maintenance.reboot_job import LEGACY_BOOT_ID
from hostward.hub.features.upgrades.job import new_operation
from hostward.hub.features.upgrades.legacy import LOCK, PROGRESS, RUN
from tests.support.earlier_release import EarlierRelease
from tests.support.hub_site import site_on
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.simulated_host import State
from tests.support.waiting import eventually

THEN = "2026-01-01T00:00:00Z"


async def annotate(site, cls, name, annotations):
    encoded = {key: value and json.dumps({"format": 1} | value) for key, value in annotations.items()}
    await site.change(cls, name, metadata={"annotations": encoded})


async def no_old_annotation_is_left(site):
    async def check():
        for cls in HostwardCluster, HostwardMachine, ClusterUpgrade, NodeMaintenance:
            for each in await site.client.list(cls, site.team):
                assert not {LOCK, PROGRESS, RUN, LEGACY_BOOT_ID} & each.metadata.annotations.keys()
        return True

    await eventually(check, 30)


async def paused_upgrade(site, fleet, **spec):
    """Create an upgrade that has its id, and that the hub does not see until the cluster's pause ends."""
    await site.pause(HostwardCluster, "edge")
    await fleet.apply(**spec)
    await site.reaches(ClusterUpgrade, "u", "ClusterPaused")
    return await site.get(ClusterUpgrade, "u")


@pytest.mark.extended
async def test_what_the_earlier_hub_began_is_finished_and_what_it_ended_stays_ended(tmp_path):
    earlier = await asyncio.to_thread(EarlierRelease, tmp_path)
    with earlier.hub(tmp_path / "hub") as hub:
        async with site_on(hub.start()) as site:
            fleet = await SimulatedFleet(site).start(4)
            done, running, waiting, rebooting = fleet.hosts
            await fleet.apply("ended", skipNodes=[running.name, waiting.name, rebooting.name])
            await fleet.finish(done)
            await site.reaches(ClusterUpgrade, "ended", "Succeeded")
            await fleet.apply(skipNodes=[rebooting.name])
            await fleet.finish(done)
            script = await fleet.task_of(running)
            await running.report(script.id, State.RUNNING)
            boot = {"status": {"nodeInfo": {"bootID": rebooting.facts.boot_id}}}
            await site.client.patch(await site.get(Node, rebooting.name), boot, status=True, checked=False)
            await SimulatedCluster(site).maintenance(node=rebooting.name, reboot=True)
            await rebooting.report((await fleet.task_of(rebooting)).id, State.RUNNING)
            drains = {each.metadata.uid for each in await site.client.list(NodeMaintenance, site.team)}
            assert PROGRESS in (await site.get(HostwardMachine, running.name)).metadata.annotations

            hub.stop(signal.SIGKILL)
            hub.variables = {}
            hub.start()
            for simulated in fleet.hosts:
                await simulated.connect()
            await no_old_annotation_is_left(site)
            for upgrade in await site.client.list(ClusterUpgrade, site.team):  # as some restore tools do
                await site.client.patch(upgrade, {"status": None}, status=True, checked=False)
            assert {each.metadata.uid for each in await site.client.list(NodeMaintenance, site.team)} == drains
            assert await fleet.cordoned() == [running.name, rebooting.name]

            await fleet.report_node(rebooting)
            await site.reaches(NodeMaintenance, "x", "Rebooted")
            await running.report(script.id, State.SUCCEEDED)
            await fleet.report_node(running)
            await fleet.finish(waiting)
            assert (await site.reaches(ClusterUpgrade, "u", "Succeeded")).status.succeeded == 3
            await site.reaches(ClusterUpgrade, "ended", "Succeeded")
            assert [len(each.journal) - 1 for each in fleet.hosts] == [2, 1, 1, 1]  # less the install
            assert await fleet.cordoned() == []
            history = await site.client.list(NodeOperation, site.team)
            assert sorted((each.spec.job, each.progress.state) for each in history) == [
                ("Reboot", "Succeeded"),
                *[("Upgrade", "Succeeded")] * 3,
            ]
        assert "Traceback" not in hub.log


async def test_a_migration_that_was_cut_off_is_finished_and_keeps_a_halt(site):
    fleet = await SimulatedFleet(site).start(3)
    first, second, third = fleet.hosts
    upgrade = await paused_upgrade(site, fleet)
    run = run_id_of(upgrade)
    await annotate(site, ClusterUpgrade, "u", {RUN: {"startedAt": THEN}})
    await annotate(site, HostwardCluster, "edge", {LOCK: {"upgrade": "u", "id": run}})
    await annotate(site, HostwardMachine, first.name, {PROGRESS: {"id": run, "state": "Draining", "startedAt": THEN}})
    failed = {"id": run, "state": "Failed", "turn": 2, "failedIn": 1, "reason": "TaskFailed", "startedAt": THEN}
    await annotate(site, HostwardMachine, second.name, {PROGRESS: failed})
    # The first machine's operation is stored already, and is newer than the annotation that is still on the machine.
    operation = new_operation(upgrade, await site.get(HostwardMachine, first.name), first.name)
    await site.client.create(operation.with_progress(Progress(state=OperationState.SUCCEEDED)))
    await site.pause(HostwardCluster, "edge", paused=False)

    await site.reaches(ClusterUpgrade, "u", "FailureBudget")
    await no_old_annotation_is_left(site)
    assert (await site.get(ClusterLock, "edge")).spec.upgrade.name == "u"
    assert [each.got("task") for each in fleet.hosts] == [[], [], []]
    assert (await site.cli("upgrade", "retry", "u", "--no-wait")).code == 0
    assert f"-{run}-3/" in (await fleet.finish(second)).id
    await fleet.finish(third)
    await site.reaches(ClusterUpgrade, "u", "Succeeded")
    assert first.got("task") == []


async def test_an_ended_upgrade_stays_ended_with_no_status_and_with_the_annotations_of_an_old_export(site):
    fleet = await SimulatedFleet(site).start(2)
    run = run_id_of(await paused_upgrade(site, fleet))
    ended = {"startedAt": THEN, "endedAt": THEN, "phase": "Succeeded", "reason": "Succeeded", "attempt": 1}
    await annotate(site, ClusterUpgrade, "u", {RUN: ended})
    await site.pause(HostwardCluster, "edge", paused=False)
    await no_old_annotation_is_left(site)

    upgrade = await site.pause(ClusterUpgrade, "u")
    await site.client.patch(upgrade, {"status": None}, status=True, checked=False)
    await annotate(site, ClusterUpgrade, "u", {RUN: {"startedAt": THEN}, RECORDED: None})
    await annotate(site, HostwardCluster, "edge", {LOCK: {"upgrade": "u", "id": run}})
    await annotate(site, HostwardMachine, fleet.hosts[0].name, {PROGRESS: {"id": run, "state": "Upgrading"}})
    await site.pause(ClusterUpgrade, "u", paused=False)
    await no_old_annotation_is_left(site)
    await site.reaches(ClusterUpgrade, "u", "Succeeded")
    assert [task for task in await site.client.list(HostTask, site.team) if task.spec.upgrade] == []
    assert await site.client.list(NodeOperation, site.team) == []


@pytest.mark.extended
async def test_an_upgrade_that_is_restored_before_its_record_waits_for_that(site):
    fleet = await SimulatedFleet(site).start(2)
    await fleet.apply(skipNodes=[fleet.hosts[1].name])
    await fleet.finish(fleet.hosts[0])
    upgrade = await site.reaches(ClusterUpgrade, "u", "Succeeded")
    record = await site.get(UpgradeRun, run_name_of(upgrade))
    await site.client.delete(upgrade)
    await site.gone(ClusterUpgrade, "u")
    await site.gone(UpgradeRun, record.name)

    annotations = {name: upgrade.metadata.annotations[name] for name in (ID, RECORDED)}
    await site.client.create(ClusterUpgrade(metadata=site.meta("u", annotations=annotations), spec=upgrade.spec))
    await site.reaches(ClusterUpgrade, "u", "RecordMissing")
    await site.client.create(UpgradeRun(metadata=site.meta(record.name), spec=record.spec))
    await site.reaches(ClusterUpgrade, "u", "Succeeded")
    assert (len(fleet.hosts[0].got("task")), await fleet.cordoned()) == (1, [])
