import signal

import pytest

from hostward.api.cluster_locks import ClusterLock
from hostward.api.core import Secret
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.operations import NodeOperation
from hostward.api.tasks import HostTask
from hostward.api.upgrade_runs import UpgradeRun
from hostward.api.upgrades import ClusterUpgrade, NodeState, UpgradePhase
from hostward.kube.errors import Invalid
from tests.support.hub import Hub
from tests.support.hub_site import message_of, site_on
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.simulated_host import State

NIGHT = {"start": "22:00", "end": "04:00", "timeZone": "Europe/London"}
KUBEADM = {"type": "kubernetes", "script": None}


@pytest.fixture
async def fleet(site):
    return await SimulatedFleet(site).start(2)


async def test_a_bad_field_is_refused_on_apply_and_named(site):
    fleet = SimulatedFleet(site)
    for spec, field in [
        (KUBEADM, "targetVersion"),
        (KUBEADM | {"targetVersion": ""}, "spec.targetVersion"),
        (KUBEADM | {"targetVersion": "latest"}, "spec.targetVersion"),
        ({"script": None}, "script"),
        ({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "Like"}]}}, "spec.nodeSelector"),
        ({"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "spec.nodeSelector"),
        ({"nodeSelector": {"matchLabels": {"a b": "c"}}}, "spec.nodeSelector"),
        ({"window": NIGHT | {"timeZone": "Europe/Atlantis"}}, "spec.window.timeZone"),
        ({"window": NIGHT | {"timeZone": "Local"}}, "spec.window.timeZone"),
        ({"window": NIGHT | {"start": "25:00"}}, "spec.window.start"),
        ({"window": NIGHT | {"end": "22:00"}}, "spec.window"),
        ({"window": NIGHT | {"days": ["Caturday"]}}, "spec.window.days"),
        ({"maxUnavailable": 0}, "spec.maxUnavailable"),
        ({"maxUnavailable": "101%"}, "spec.maxUnavailable"),
        ({"waves": [{"size": "one"}]}, "spec.waves[0].size"),
        ({"nodeTimeout": "0s"}, "nodeTimeout"),
    ]:
        with pytest.raises(Invalid) as refusal:
            await fleet.apply(**spec)
        assert field in str(refusal.value), spec

    await fleet.apply(window=NIGHT, maxUnavailable="10%", waves=[{"size": 1, "soak": "1h"}])
    with pytest.raises(Invalid, match="targetVersion cannot be changed"):
        await site.change(ClusterUpgrade, "u", spec={"targetVersion": "1.34.3"})
    await site.reaches(ClusterUpgrade, "u", "ClusterMissing")


async def test_a_host_gets_its_script_only_when_its_node_is_drained_and_the_next_upgrade_waits(site, fleet):
    first, second = fleet.hosts
    await fleet.apply()
    await fleet.task_of(first)
    await fleet.apply("next", skipNodes=[first.name])
    assert (await site.reaches(ClusterUpgrade, "next", "Queued")).status.queued_behind == "u"
    assert (await fleet.cordoned(), second.got("task")) == ([first.name], [])
    assert [slot.node for slot in (await site.get(ClusterLock, "edge")).spec.slots] == [first.name]

    task = await fleet.finish(first, output="patched")
    assert b"echo patched" in task.steps[1].write_file.content
    await fleet.finish(second)
    await site.reaches(ClusterUpgrade, "u", "Succeeded")
    await fleet.finish(second)
    await site.reaches(ClusterUpgrade, "next", "Succeeded")
    assert await fleet.cordoned() == []

    assert "exit 0\n      patched" in (await site.cli("upgrade", "logs", "u", first.name)).out
    assert (await site.cli("upgrade", "logs", "u", second.name)).code == 0
    nodes = (await site.cli("upgrade", "status", "u", "-o", "json")).json()["nodes"]
    assert [(each["node"], each["state"], each["startedAt"] <= each["endedAt"]) for each in nodes] == [
        (first.name, "Succeeded", True),
        (second.name, "Succeeded", True),
    ]
    history = await site.client.list(NodeOperation, site.team)
    assert sorted(each.spec.requester.name for each in history) == ["next", "u", "u"]
    assert (await site.until(ClusterLock, "edge", lambda lock: not lock.spec.slots)).spec.upgrade.name == "next"


async def test_a_failure_halts_it_and_a_retry_takes_a_mended_script(site, fleet, tmp_path):
    first, second = fleet.hosts
    (script := tmp_path / "patch.sh").write_text("exit 1\n")
    start = ("upgrade", "start", "--script", script, "--reboot", "-l", site.selector, "--name", "u", "--no-wait")
    assert (await site.cli(*start)).code == 0
    await fleet.finish(first, State.FAILED, "no such package")
    await site.reaches(ClusterUpgrade, "u", "FailureBudget")
    halted = await site.cli("upgrade", "status", "--watch")
    assert (halted.code, second.got("task")) == (1, [])
    assert f"hostward upgrade retry u -n {site.team}" in halted.out

    script.write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\necho mended\r\n")
    assert "another script" in (await site.cli(*start)).err
    assert (await site.cli("upgrade", "retry", "u", "--script", script, "--no-wait")).code == 0
    assert (await fleet.finish(first)).steps[1].write_file.content == b"#!/bin/sh\necho mended\n"
    await fleet.finish(second)
    assert (await site.cli("upgrade", "status", "--watch")).code == 0
    assert "has run already" in (await site.cli(*start)).out

    assert (await site.cli("upgrade", "delete", "u", "--yes")).code == 0
    assert await site.get(ClusterUpgrade, "u") is None
    await site.gone(Secret, "u-script")


async def test_the_controller_makes_the_plans_checks_and_begins_once_they_pass(site, fleet):
    cluster = SimulatedCluster(site)
    cluster.node = fleet.hosts[0].name
    await cluster.pod("db")
    budget = await cluster.budget("keep", "db")
    plan = await site.cli("upgrade", "plan", "--script", __file__, "-l", site.selector)
    await fleet.apply(drain={"noticePeriod": "0s"})
    stopped = await site.reaches(ClusterUpgrade, "u", "DisruptionBudget")

    assert (plan.code, stopped.status.phase) == (1, UpgradePhase.PENDING)
    assert f"STOPS: {message_of(stopped)}" in plan.out
    assert f"budget {site.team}/keep" in plan.out
    assert await site.client.list(NodeMaintenance, site.team) == []
    await site.client.delete(budget)
    await fleet.task_of(fleet.hosts[0])


@pytest.mark.extended
async def test_pause_and_abort_let_a_task_finish_and_begin_no_other(site, fleet):
    first, second = fleet.hosts
    await fleet.apply()
    await fleet.task_of(first)
    assert (await site.cli("upgrade", "pause")).code == 0
    await fleet.finish(first)
    await site.until(ClusterUpgrade, "u", lambda u: u.status.succeeded == 1 and "paused" in message_of(u))
    assert (await fleet.cordoned(), second.got("task")) == ([], [])

    assert (await site.cli("upgrade", "resume")).code == 0
    await fleet.task_of(second)
    assert (await site.cli("upgrade", "abort", "--yes", "--no-wait")).code == 0
    await site.reaches(ClusterUpgrade, "u", "Aborting")
    assert await fleet.cordoned() == [second.name]
    await fleet.finish(second)
    await site.reaches(ClusterUpgrade, "u", "Aborted")
    assert await fleet.cordoned() == []
    assert "has ended" in (await site.cli("upgrade", "resume", "u")).error(2)


@pytest.mark.extended
async def test_a_host_that_comes_for_its_task_after_a_pause_is_told_to_decline_it(site, fleet):
    first, _ = fleet.hosts
    await fleet.apply()
    await fleet.task_of(first)  # it loses the steps
    await first.disconnect()
    await site.change(ClusterUpgrade, "u", spec={"paused": True})
    await first.connect()
    task = await fleet.task_of(first)
    assert len(task.steps) == 1
    await first.report(task.id, State.FAILED, "It is paused.")
    (operation,) = await site.client.list(NodeOperation, site.team)
    declined = await site.until(NodeOperation, operation.name, lambda each: each.progress.reason)
    assert (declined.progress.reason, declined.progress.failed) == ("Declined", False)


@pytest.mark.extended
async def test_a_silent_host_keeps_its_slot_and_its_cordon_until_it_is_skipped(site, fleet):
    first, second = fleet.hosts
    await fleet.apply(nodeTimeout="2s", maxFailed=1)
    await first.report((await fleet.task_of(first)).id, State.RUNNING)
    await fleet.go_offline(first)
    halted = await site.reaches(ClusterUpgrade, "u", "NodesOutOfService")
    assert [(node.node, node.state, node.failed) for node in halted.status.nodes] == [
        (first.name, NodeState.UPGRADING, True)
    ]
    assert (await fleet.cordoned(), second.got("task")) == ([first.name], [])

    assert (await site.cli("upgrade", "skip", "u", first.name.upper())).code == 0
    await fleet.finish(second)
    assert f"Skipped: {first.name}" in message_of(await site.reaches(ClusterUpgrade, "u", "Succeeded"))
    assert await fleet.cordoned() == []


@pytest.mark.extended
async def test_deleting_an_upgrade_waits_for_the_node_under_way_unless_it_is_forced(site, fleet):
    await fleet.apply()
    await fleet.task_of(fleet.hosts[0])
    await site.client.delete(await site.get(ClusterUpgrade, "u"))
    await site.reaches(ClusterUpgrade, "u", "Aborting")
    assert (await site.cli("upgrade", "delete", "u", "--force", "--yes")).code == 0
    await fleet.uncordoned()


@pytest.mark.extended
async def test_with_the_hub_killed_and_every_status_lost_each_host_runs_its_task_once(tmp_path):
    with Hub(tmp_path) as hub:
        async with site_on(hub.start()) as site:
            fleet = await SimulatedFleet(site).start(2)
            await fleet.apply()
            for simulated in fleet.hosts:
                task = await fleet.task_of(simulated)
                await simulated.report(task.id, State.RUNNING)
                for cls in ClusterUpgrade, HostTask, NodeMaintenance, HostwardMachine:  # as a restore does
                    for each in await site.client.list(cls, site.team):
                        await site.client.patch(each, {"status": None}, status=True, checked=False)
                hub.stop(signal.SIGKILL)
                hub.start()
                for each in fleet.hosts:
                    await each.connect()
                assert await fleet.cordoned() == [simulated.name]
                await simulated.report(task.id, State.SUCCEEDED)
                await fleet.report_node(simulated)
            await site.reaches(ClusterUpgrade, "u", "Succeeded")
            assert [len(simulated.journal) for simulated in fleet.hosts] == [2, 2]  # the install, and this
            assert await fleet.cordoned() == []


@pytest.mark.extended
async def test_a_deleted_machine_halts_it_until_a_retry_and_a_skip_can_be_taken_back(site, fleet):
    first, second = fleet.hosts
    await fleet.apply(allowDowntime=True)
    await fleet.task_of(first)
    await site.cli("machine", "delete", first.name, "--force")
    await site.reaches(ClusterUpgrade, "u", "MachineDeleted")
    assert (await site.cli("upgrade", "skip", "u", second.name)).code == 0
    assert second.got("task") == []
    assert (await site.cli("upgrade", "retry", "u", second.name, "--no-wait")).code == 0
    await fleet.finish(second)
    await site.reaches(ClusterUpgrade, "u", "Succeeded")


async def test_a_name_to_skip_that_is_no_nodes_stops_the_command_and_the_resource(site, fleet):
    first, second = fleet.hosts
    typo = f"{first.name}x"
    start = ("upgrade", "start", "--script", __file__, "-l", site.selector, "--skip", typo, "--no-wait")
    for flags in (), ("--dry-run", "-o", "yaml"):
        refused = await site.cli(*start, *flags)
        assert (refused.code, f"no node {typo} to skip. Did you mean {first.name}?" in refused.err) == (2, True)
    assert await site.client.list(ClusterUpgrade, site.team) == []

    await fleet.apply(skipNodes=[typo])
    assert (await site.reaches(ClusterUpgrade, "u", "UnknownNodes")).status.phase is UpgradePhase.PENDING
    assert (await site.cli("upgrade", "skip", "u", first.name)).code == 0
    assert (await site.cli("upgrade", "retry", "u", typo, "--no-wait")).code == 0
    await fleet.finish(second)
    assert (await site.reaches(ClusterUpgrade, "u", "Succeeded")).status.skips_found == (first.name,)
    assert first.got("task") == []


async def test_a_foreground_deletion_leaves_a_running_task_its_slot_and_its_cordon(site, fleet):
    first, second = fleet.hosts
    await fleet.apply()
    task = await fleet.task_of(first)
    await first.report(task.id, State.RUNNING)
    (drain,) = await site.client.list(NodeMaintenance, site.team)
    records = [*await site.client.list(NodeOperation, site.team), *await site.client.list(UpgradeRun, site.team)]
    assert [record.metadata.owner_references for record in records] == [(), ()]
    assert [each.spec.owner.name for each in await site.client.list(HostTask, site.team) if each.spec.upgrade] == ["u"]

    await site.client.request("DELETE", f"{ClusterUpgrade.KIND.path(site.team)}/u", {"propagationPolicy": "Foreground"})
    await site.client.delete(drain)  # as the garbage collector does, once it has discovered the kind
    await site.reaches(ClusterUpgrade, "u", "Aborting")
    await site.until(ClusterUpgrade, "u", lambda upgrade: "foregroundDeletion" not in upgrade.metadata.finalizers)
    assert (await site.get(NodeMaintenance, drain.name)).metadata.uid == drain.metadata.uid
    assert await fleet.cordoned() == [first.name]
    assert [slot.node for slot in (await site.get(ClusterLock, "edge")).spec.slots] == [first.name]

    await first.report(task.id, State.SUCCEEDED, step_number=len(task.steps))
    await fleet.report_node(first)
    await site.gone(ClusterUpgrade, "u")
    assert ({each.id for each in first.got("task")}, second.got("task"), await fleet.cordoned()) == ({task.id}, [], [])
    assert [await site.client.list(kind, site.team) for kind in (NodeOperation, UpgradeRun)] == [[], []]
