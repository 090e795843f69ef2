from datetime import timedelta

import pytest

from hostward.api.tasks import Action
from hostward.api.upgrades import NodeState as State
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.hub.features.upgrades.steps import is_stale
from tests.support.upgrade_world import OLD, World


def test_the_control_plane_goes_first_and_one_at_a_time_and_only_its_first_node_applies():
    world, most = World(workers=4, planes=3, maxUnavailable=3), {}

    def count():
        for role in {name[0] for name in world.cordoned()}:
            most[role] = max(most.get(role, 0), len(world.cordoned()))

    assert world.run(until=count) == "Succeeded"
    assert (world.upgraded(), most) == (["c1", "c2", "c3", "w1", "w2", "w3", "w4"], {"c": 1, "w": 3})
    assert [member.name for member in world.members() if member.progress.first_control_plane] == ["c1"]
    assert (world.cordoned(), world.slots) == (set(), set())


def test_a_control_plane_node_waits_while_another_is_unhealthy():
    world = World(planes=3, maxUnavailable=3)
    world.reach("c1", State.SUCCEEDED)
    world["c3"].ready = False
    assert (world.run(), world.upgraded(), world.cordoned()) == ("ControlPlaneUnhealthy", ["c1"], set())


@pytest.mark.parametrize("outcome", ["fails", "vanishes", "stays-old", "cannot-download", "cannot-drain"])
def test_a_failed_control_plane_node_halts_it_whatever_the_limit_and_is_never_rolled_back(outcome):
    world = World(planes=3, maxFailed=100, maxUnavailable=3, nodeTimeout="1m")
    world["c2"].outcome = outcome
    assert (world.run(), world.verdict.phase) == ("ControlPlaneFailed", Phase.HALTED)
    assert set(world.upgraded()) <= {"c1", "c2"}
    assert Action.ROLL_BACK not in dict(world.ran)


@pytest.mark.parametrize("trouble", ["unready", "missing"])
def test_another_nodes_etcd_stops_the_plan_and_calls_off_a_node_that_is_drained(trouble):
    world = World(planes=3, maxUnavailable=3)
    world.reach("c1", State.DRAINING)
    world["c3"].pods["etcd"] = trouble
    assert (world.run(), world.upgraded(), world.cordoned()) == ("ControlPlaneUnhealthy", [], set())
    assert [finding.reason for finding in world.plan().stops] == ["ControlPlaneUnhealthy"]


def test_a_new_kubelet_beside_an_old_api_server_is_no_success():
    world = World(planes=3, nodeTimeout="2m")
    world["c1"].pods["kube-apiserver"] = OLD
    assert (world.run(), world.upgraded()) == ("ControlPlaneFailed", ["c1"])
    assert "has control-plane pods that are not at" in world.verdict.message
    assert "upgrade skip" not in world.verdict.message


def test_a_node_whose_pods_fall_over_soon_after_its_upgrade_is_not_done():
    world = World(planes=3)
    world.reach("c1", State.VERIFYING)
    world.run(10)
    world["c1"].pods["etcd"] = "unready"
    world.run(60)
    assert (world.states()["c1"], world.cordoned()) == (State.VERIFYING, {"c1"})


def test_a_retry_waits_while_the_others_cannot_be_seen():
    world = World(planes=3)
    world["c2"].outcome = "fails"
    assert world.run() == "ControlPlaneFailed"
    world["c2"].outcome, world.reachable_since = "succeeds", None
    world.retry()
    world.run()
    assert world.upgraded() == ["c1", "c2"]
    world.reachable_since = world.now
    assert (world.run(), [m.name for m in world.members() if m.progress.first_control_plane]) == ("Succeeded", ["c1"])


def test_the_only_node_can_be_retried_while_its_api_is_down():
    world = World(planes=1)
    world["c1"].outcome = "fails"
    world.run()
    world["c1"].outcome, world.reachable_since = "succeeds", None
    world.retry()
    world.run()
    assert world.upgraded() == ["c1", "c1"]


def test_workers_wait_while_an_upgraded_control_plane_node_is_unhealthy():
    world = World(planes=3, maxUnavailable=3)
    world.reach("c3", State.RETURNING)
    world["c1"].ready = False
    assert (world.run(), world.upgraded()) == ("ControlPlaneUnhealthy", ["c1", "c2", "c3"])


def test_only_a_control_plane_nodes_task_goes_stale():
    world, stale = World(planes=1, workers=1), {}
    for name in "c1", "w1":
        world.reach(name, State.UPGRADING)
        (progress,) = (member.progress for member in world.members() if member.name == name)
        stale[name] = [is_stale(progress, world.now + timedelta(minutes=late)) for late in (0, 5)]
    assert stale == {"c1": [False, True], "w1": [False, False]}
