from datetime import UTC, datetime, timedelta

import pytest

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import DRAINED, NodeMaintenance
from hostward.api.meta import is_condition_true
from hostward.api.names import id_of
from hostward.api.tasks import HostTask
from hostward.hub.workloads.pods import Pod
from hostward.kube.errors import Invalid
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_host import State
from tests.support.waiting import eventually

SCRATCH = [{"name": "v", "emptyDir": {}}]


@pytest.fixture
async def cluster(site):
    await site.open_for_machines()
    simulated = SimulatedCluster(site)
    await simulated.add_node()
    return simulated


@pytest.fixture
async def host(site, cluster):
    """A simulated host whose machine's Node is the cluster's."""
    simulated = await site.enrol()
    await site.machine()
    cluster.node = (await site.register_node()).status.node
    await booted(site, simulated)
    return simulated


async def booted(site, simulated):
    status = {"status": {"nodeInfo": {"bootID": simulated.facts.boot_id}}}
    await site.client.patch(await site.get(Node, simulated.name), status, status=True, checked=False)


async def test_the_notice_comes_first_and_lasts_until_the_pods_that_asked_have_finished(site, cluster):
    await cluster.pod("web")
    await cluster.pod("long", asks="1h")
    await cluster.pod("short", asks="4m")
    await cluster.pod("logs", owner="DaemonSet")
    await cluster.maintenance(reason="New disk", max_notice_period="10m")

    async def notice_lasts(minutes):
        await site.until(
            NodeMaintenance,
            "x",
            lambda m: m.status.deadline and m.status.deadline - m.status.notified_at == timedelta(minutes=minutes),
        )
        cordoned, (notice,) = await cluster.state()
        assert (cordoned, notice.deadline - notice.since) == (False, timedelta(minutes=minutes))
        assert (notice.reason, notice.will_return, len(await cluster.pods())) == ("New disk", True, 4)

    await notice_lasts(10)
    await cluster.set_phase("long", "Succeeded")
    await notice_lasts(4)
    await cluster.set_phase("short", "Failed")
    await site.reaches(NodeMaintenance, "x", "Drained", DRAINED)
    cordoned, (notice,) = await cluster.state()
    assert (cordoned, notice.deadline <= datetime.now(UTC), await cluster.pods()) == (True, True, ["logs"])

    await cluster.end()
    assert ((await site.get(Node, cluster.node)).metadata.annotations, await cluster.state()) == ({}, (False, []))


async def test_a_budget_is_named_and_at_the_timeout_the_node_is_put_back_with_nothing_forced(site, cluster):
    await cluster.pod("db")
    budget = await cluster.budget("keep-db", "db")
    words = ("maintenance", "start", cluster.node, "--notice-period", "0s", "--drain-timeout", "2s")
    failed = await site.cli(*words)
    assert (failed.code, f"pod {site.team}/db: The disruption budget {site.team}/keep-db" in failed.err) == (1, True)
    (blocker,) = (await site.get(NodeMaintenance, f"edge-{cluster.node}")).status.blockers
    assert (blocker.reason, blocker.budgets) == ("DisruptionBudget", ("keep-db",))
    assert (await cluster.state(), await cluster.pods()) == ((False, []), ["db"])
    assert "keep-db" in (await site.cli("maintenance", "list")).out

    await site.client.delete(budget)
    assert "is drained" in (await site.cli(*words)).out
    assert "has ended" in (await site.cli("maintenance", "end", cluster.node)).out
    assert "in no maintenance" in (await site.cli("maintenance", "end", cluster.node)).out
    assert await cluster.state() == (False, [])


async def test_nothing_is_evicted_until_there_is_consent_for_all(site, cluster):
    await cluster.pod("web")
    await cluster.pod("bare", owner=None)
    await cluster.pod("cache", volumes=SCRATCH)
    await cluster.maintenance()
    blocked = await site.reaches(NodeMaintenance, "x", "Blocked")
    assert [(each.pod.partition("/")[2], each.reason) for each in blocked.status.blockers] == [
        *(("bare", "Unmanaged"), ("cache", "EmptyDir"))
    ]
    await site.change(NodeMaintenance, "x", spec={"evictUnmanagedPods": True})
    await site.until(NodeMaintenance, "x", lambda seen: seen.status.pods_left == 1)
    assert await cluster.pods() == ["bare", "cache", "web"]
    await site.change(NodeMaintenance, "x", spec={"deleteEmptyDirData": True})
    await site.reaches(NodeMaintenance, "x", "Drained")
    assert await cluster.pods() == []


async def test_it_is_drained_only_when_evicted_pods_have_gone(site, cluster):
    await cluster.pod("slow", grace=600)
    await cluster.maintenance()
    await site.until(Pod, "slow", lambda pod: pod.deleting)
    waiting = await site.until(NodeMaintenance, "x", lambda seen: seen.status.blockers)
    assert (waiting.status.blockers[0].reason, is_condition_true(waiting.status.conditions, DRAINED)) == (
        "Terminating",
        False,
    )
    await site.client.request("DELETE", f"{Pod.KIND.path(site.team)}/slow", {"gracePeriodSeconds": 0})
    await site.reaches(NodeMaintenance, "x", "Drained")


@pytest.mark.parametrize("by_hand", [False, True])
async def test_two_maintenances_do_not_undo_each_other_nor_someone_elses_cordon(site, cluster, by_hand):
    await site.change(Node, cluster.node, spec={"unschedulable": by_hand})
    for name in "xy":
        await cluster.maintenance(name, reason=name)
    for name in "xy":
        await site.reaches(NodeMaintenance, name, "Drained")
    assert "Name those to end: x, y" in (await site.cli("maintenance", "end", cluster.node)).error(2)
    assert "still in maintenance y" in (await site.cli("maintenance", "end", "x")).out
    cordoned, (notice,) = await cluster.state()
    assert (cordoned, notice.reason) == (True, "y")
    await cluster.end("y")
    assert await cluster.state() == (by_hand, [])


async def test_a_node_that_is_uncordoned_under_it_is_cordoned_and_drained_again(site, cluster):
    await cluster.maintenance()
    await site.reaches(NodeMaintenance, "x", "Drained")
    await cluster.pod("late")
    await site.change(Node, cluster.node, spec={"unschedulable": None})
    await site.gone(Pod, "late")
    assert (await cluster.state())[0]


async def test_the_cordon_of_a_maintenance_that_was_removed_by_force_is_swept_up(site, cluster):
    await cluster.maintenance()
    await site.reaches(NodeMaintenance, "x", "Drained")
    await site.pause(NodeMaintenance, "x")
    await site.client.delete(await site.change(NodeMaintenance, "x", metadata={"finalizers": []}))
    await site.until(Node, cluster.node, lambda node: not (node.spec.unschedulable or node.metadata.annotations))


async def test_it_says_what_is_missing_and_ends_without_it(site, cluster):
    await cluster.maintenance("x", node="nowhere")
    await cluster.maintenance("y", cluster="nothing")
    await site.reaches(NodeMaintenance, "x", "NodeMissing")
    await site.reaches(NodeMaintenance, "y", "ClusterMissing")
    for name in "xy":
        await cluster.end(name)
    assert "has no node nowhere" in (await site.cli("maintenance", "start", "nowhere")).error(2)
    assert "cannot be the name" in (await site.cli("maintenance", "start", "a/../b")).error(2)
    assert "but not both" in (await site.cli("maintenance", "start")).error(2)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"notice_period": "2d"}, "spec.noticePeriod"),
        ({"drain_timeout": "0s"}, "drainTimeout must be more"),
        ({"reboot": True, "will_return": False}, "will return"),
        ({"node": ""}, "spec.node"),
    ],
)
async def test_the_store_refuses_a_bad_maintenance_naming_the_field(cluster, spec, words):
    with pytest.raises(Invalid, match=words):
        await cluster.maintenance(**spec)


async def test_a_selector_takes_every_node_that_matches_and_no_other(site, cluster):
    other, selector = cluster.node, f"rack={site.team}"
    chosen = sorted([await cluster.add_node(rack=site.team), await cluster.add_node(rack=site.team)])
    started = (await site.cli("maintenance", "start", "-l", selector, "-o", "json")).json()
    assert [(each["spec"]["node"], each["status"]["phase"]) for each in started["items"]] == [
        (n, "Drained") for n in chosen
    ]
    assert not (await site.get(Node, other)).spec.unschedulable
    assert (await site.cli("maintenance", "end", "-l", selector)).code == 0
    assert await site.client.list(NodeMaintenance, site.team) == []


async def test_a_reboot_waits_for_the_new_boot_and_then_puts_the_node_back(site, cluster, host):
    host.install_ends = State.RUNNING
    await cluster.pod("web")
    await cluster.maintenance(reboot=True)
    (sent,) = await eventually(lambda: host.got("task")[1:])
    assert ([step.WhichOneof("action") for step in sent.steps], await cluster.pods()) == (["reboot"], [])

    host.facts.boot_id = "second-boot"
    await host.connect()
    await host.report(sent.id, State.SUCCEEDED)
    await site.reaches(NodeMaintenance, "x", "WaitingForNode")
    assert (await cluster.state())[0]
    await booted(site, host)
    done = await site.until(NodeMaintenance, "x", lambda seen: seen.status.phase == "Succeeded")
    assert (is_condition_true(done.status.conditions, "Ready"), await cluster.state(), host.got("task")) == (
        True,
        (False, []),
        [],
    )


async def test_a_reboot_that_was_not_taken_is_dropped_with_its_maintenance(site, cluster, host):
    host.install_ends = None
    await cluster.maintenance(reboot=True)
    await eventually(lambda: host.got("task")[1:])
    await host.disconnect()
    task = next(each for each in await site.client.list(HostTask, site.team) if each.spec.maintenance)
    await site.change(HostTask, task.name, metadata={"ownerReferences": None})  # as if the collector were slow
    await cluster.end()
    await host.connect()
    await site.flush(host)
    assert host.got("task") == []


async def test_a_host_that_comes_late_for_its_reboot_does_not_get_it_under_a_new_pod(site, cluster, host):
    host.install_ends = None
    await cluster.maintenance(reboot=True)
    await eventually(lambda: host.got("task")[1:])
    await host.disconnect()
    await cluster.pod("db")
    budget = await cluster.budget("keep-db", "db")
    await site.change(Node, cluster.node, spec={"unschedulable": None})
    await site.reaches(NodeMaintenance, "x", "Blocked")
    await host.connect()
    await site.until(HostTask, f"reboot-{id_of(await site.get(NodeMaintenance, 'x'))}", reason_of)
    assert host.got("task") == []

    await site.client.delete(budget)
    await eventually(lambda: host.got("task"), timeout=60)
    assert await cluster.pods() == []


async def test_a_repeated_start_changes_only_what_it_names(site, cluster):
    start = ("maintenance", "start", cluster.node.upper(), "--no-wait", "-o", "json")
    await site.cli(*start, "--notice-period", "1h", "--reason", "Disk")
    spec = (await site.cli(*start, "--evict-unmanaged-pods")).json()["spec"]
    assert (spec["noticePeriod"], spec["reason"], spec["evictUnmanagedPods"]) == ("1h", "Disk", True)
    assert "has ended" in (await site.cli("maintenance", "end", cluster.node.upper())).out


async def test_nothing_is_done_while_its_cluster_is_paused(site, cluster):
    await site.pause(HostwardCluster, "edge")
    await cluster.maintenance()
    await site.reaches(NodeMaintenance, "x", "ClusterPaused")
    assert await cluster.state() == (False, [])
    await site.pause(HostwardCluster, "edge", paused=False)
    await site.reaches(NodeMaintenance, "x", "Drained")


async def test_a_node_that_only_claims_another_teams_host_is_not_rebooted_or_disturbed(site, other_site, host):
    await other_site.open_for_machines()
    theirs = SimulatedCluster(other_site)
    theirs.node = host.name
    await theirs.maintenance(reboot=True)
    failed = await other_site.until(NodeMaintenance, "x", lambda seen: seen.has_failed)
    assert (reason_of(failed), await theirs.state(), len(host.got("task"))) == ("CannotReboot", (False, []), 1)


async def test_deleting_a_machine_drains_first_and_a_budget_keeps_the_host_as_it_is(site, cluster, host):
    await cluster.pod("db")
    await cluster.pod("bare", owner=None, volumes=SCRATCH)
    budget = await cluster.budget("keep-db", "db")
    failed = await site.cli("machine", "delete", "m", "--notice-period", "0s", "--drain-timeout", "2s")
    assert (failed.code, "keep-db" in failed.err, "--no-drain" in failed.err) == (1, True, True)
    assert (await cluster.state(), await cluster.pods(), len(host.got("task"))) == ((False, []), ["db"], 1)
    assert (await site.reaches(Host, host.name, "Draining")).status.phase == "Running"
    assert "belongs to HostwardMachine m" in (await site.cli("maintenance", "end", host.name)).error(2)

    await site.client.delete(budget)
    assert "is clean and Available" in (await site.cli("machine", "delete", "m")).out
    assert (await cluster.pods(), await site.get(Node, host.name)) == ([], None)
    await eventually(lambda: _none_left(site))


async def _none_left(site):
    return not await site.client.list(NodeMaintenance, site.team)


async def test_a_deletion_says_that_the_node_will_not_return_and_can_be_told_not_to_drain(site, cluster, host):
    await cluster.pod("web")
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await site.until(HostwardMachine, "m", lambda seen: "Evictions begin" in message_of(seen))
    _, (notice,) = await cluster.state()
    assert (notice.reason, notice.will_return, notice.deadline - notice.since) == (
        "MachineDeleted",
        False,
        timedelta(seconds=30),
    )
    assert (await site.cli("machine", "delete", "m", "--no-drain")).code == 0
    assert await cluster.pods() == ["web"]


async def test_it_can_be_ended_when_its_cluster_is_gone_and_the_node_is_put_back_when_that_is_added_again(
    site, cluster
):
    await cluster.maintenance()
    await site.reaches(NodeMaintenance, "x", "Drained")
    await site.client.delete(await site.get(HostwardCluster, "edge"))
    await site.reaches(NodeMaintenance, "x", "ClusterMissing")
    assert "may keep its notice and its cordon" in (await site.cli("maintenance", "end", "x")).out
    assert (await cluster.state())[0]
    await site.client.create(HostwardCluster(metadata=site.meta("edge")))
    await site.until(Node, cluster.node, lambda node: not node.spec.unschedulable)
