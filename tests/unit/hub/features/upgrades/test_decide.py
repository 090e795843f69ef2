from datetime import timedelta

import msgspec
import pytest

from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.api.tasks import Action, HostTaskStatus, StepStatus, TaskPhase
from hostward.api.upgrades import NodeState as State
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.hub.features.upgrades.reports import status_fields
from hostward.hub.operations.state_machine import cancel_orphan
from tests.support.objects import NOW
from tests.support.upgrade_world import NEW, OLD, SCRIPT, World

YEAR = {"seconds": 365 * 86400, "every": 7 * 86400}


@pytest.mark.parametrize("outcome", ["fails", "stays-old"])
def test_a_worker_that_does_not_come_up_is_rolled_back_and_a_retry_finishes_the_job(outcome):
    world = World(nodeTimeout="1m")
    world["w2"].outcome = outcome
    assert world.run() == "FailureBudget"
    assert "It has its old binaries" in world.verdict.message
    assert (world["w2"].version, world.cordoned(), world.upgraded()) == (OLD, set(), ["w1", "w2"])
    world["w2"].outcome = "succeeds"
    world.retry()
    assert (world.run(), world["w2"].version) == ("Succeeded", NEW)


def test_failures_within_the_limit_are_passed_and_it_ends_as_failed():
    world = World(maxFailed=1)
    world["w1"].outcome = "cannot-drain"
    assert (world.run(), world.verdict.phase, world.upgraded()) == ("NodesFailed", Phase.FAILED, ["w2", "w3"])


@pytest.mark.parametrize("spec", [{}, SCRIPT], ids=["kubeadm", "script"])
def test_a_host_that_never_returns_keeps_its_slot_until_it_is_skipped(spec):
    world = World(maxFailed=100, **spec)
    world["w1"].outcome = "vanishes"
    assert (world.run(**YEAR), world.upgraded(), world.cordoned()) == ("NodesOutOfService", ["w1"], {"w1"})
    world.change(skipNodes=["w1"])
    assert (world.run(), world.upgraded(), world.cordoned()) == ("Succeeded", ["w1", "w2", "w3"], set())


def test_a_host_that_is_only_late_lifts_the_halt_by_coming_back():
    world = World()
    world["w1"].outcome = "vanishes"
    assert world.run(**YEAR) == "FailureBudget"
    vars(world["w1"]).update(outcome="succeeds", online=True)
    assert world.run() == "Succeeded"


def test_a_node_that_is_down_for_its_own_reasons_spends_the_budget():
    world = World()
    world["w3"].ready = False
    assert (world.run(), world.upgraded()) == ("NodesUnavailable", [])
    world.change(allowOffline=True)
    assert (world.run(), world.upgraded()) == ("WaitingForNodes", ["w1", "w2"])


def test_downloads_come_before_the_window_and_no_node_begins_after_it():
    world = World(window={"start": "22:00", "end": "04:00", "timeZone": "Asia/Tokyo"})
    assert (world.run(), set(world.states().values())) == ("OutsideWindow", {State.PREPARED})
    assert world.verdict.message == "The window opens at Tue 22:00 JST."
    world.now = NOW.replace(hour=18, minute=59)
    world.reach("w1", State.UPGRADING)
    assert world.members()[0].progress.start_before == NOW.replace(hour=19)
    world.now = NOW.replace(hour=19)
    assert (world.run(), world.upgraded(), world.cordoned()) == ("OutsideWindow", ["w1"], set())


@pytest.mark.parametrize(("spec", "reason"), [({"paused": True}, "Paused"), ({"abort": True}, "Aborted")])
@pytest.mark.parametrize(("state", "upgraded"), [(State.DRAINING, []), (State.UPGRADING, ["w1"])])
def test_stopping_gives_up_a_drain_and_finishes_a_task(spec, reason, state, upgraded):
    world = World()
    world.reach("w1", state)
    world.change(**spec)
    assert (world.run(), world.upgraded(), world.cordoned()) == (reason, upgraded, set())


def test_a_declined_task_is_no_failure_and_comes_again():
    world = World(workers=2)
    world["w1"].outcome = "declines"
    world.reach("w2", State.SUCCEEDED)
    world["w1"].outcome = "succeeds"
    assert (world.run(), world.upgraded()) == ("Succeeded", ["w2", "w1"])


def test_a_wave_soaks_anew_after_a_canary_has_been_unhealthy():
    world = World(maxUnavailable=3, waves=[{"size": 1, "soak": "1h"}])
    assert (world.run(3000, every=10), world.upgraded()) == ("Soaking", ["w1"])
    world["w1"].set_ready(False, world.now)
    assert (world.run(), world.verdict.phase) == ("CanaryUnhealthy", Phase.HALTED)
    world["w1"].set_ready(True, world.now)
    assert (world.run(3500, every=100), world.upgraded()) == ("Soaking", ["w1"])
    assert world.run() == "Succeeded"


def test_when_an_unhealthy_canary_is_skipped_another_takes_its_place():
    world = World(maxUnavailable=3, waves=[{"size": 1, "soak": "1h"}])
    assert world.run() == "Soaking"
    world["w1"].set_ready(False, world.now)
    world.change(skipNodes=["w1"])
    assert (world.run(), world.upgraded()) == ("Soaking", ["w1", "w2"])


def test_a_wave_whose_canaries_have_all_failed_proves_nothing():
    world = World(maxUnavailable=3, maxFailed=1, waves=[{"size": 1, "soak": "1h"}])
    world["w1"].outcome = "fails"
    assert (world.run(), world.upgraded()) == ("Soaking", ["w1", "w2"])


def test_a_worker_is_not_blamed_for_the_time_that_the_api_was_away():
    world = World(nodeTimeout="5m")
    world["w1"].outcome = "stays-old"
    world.reach("w1", State.VERIFYING)
    world.reachable_since = None
    assert (world.run(**YEAR), world.cordoned()) == ("ClusterNotReady", {"w1"})
    world.reachable_since = world.now
    world.run(30)
    world["w1"].version, world["w1"].outcome = NEW, "succeeds"
    assert (world.run(), Action.ROLL_BACK in dict(world.ran)) == ("Succeeded", False)


def test_ready_is_not_believed_of_a_kubelet_that_has_been_silent_since_a_script():
    world = World(**SCRIPT)
    world.reach("w1", State.VERIFYING)
    for _ in range(5):
        world.decide()  # no time passes, so no lease is renewed
    assert world.states()["w1"] is State.VERIFYING
    assert not world.checks
    world.now += timedelta(seconds=10)
    world.decide()
    world.work("w1")
    world.decide()
    assert world.states()["w1"] is State.RETURNING


def test_a_retry_can_be_for_one_node():
    world = World(maxFailed=2, maxUnavailable=3)
    world["w1"].outcome = world["w2"].outcome = "cannot-download"
    assert world.run() == "NodesFailed"
    world["w1"].outcome = world["w2"].outcome = "succeeds"
    world.retry("w2")
    assert (world.run(), world.upgraded()) == ("NodesFailed", ["w3", "w2"])


def test_neither_the_status_nor_the_lock_grows_with_the_cluster():
    world = World(workers=5000, maxUnavailable="100%", **SCRIPT)
    world.decide()
    fields = status_fields(world.observe(), world.now)
    assert (len(world.slots), len(fields["nodes"]), fields["active"], fields["waiting"]) == (100, 50, 100, 4900)
    assert len(msgspec.json.encode(fields)) < 20_000


def test_a_retry_while_a_host_is_late_does_not_repeat_a_script_that_then_succeeds():
    world = World(workers=2, nodeTimeout="1m", **SCRIPT)
    world["w1"].outcome = "vanishes"
    assert world.run() == "FailureBudget"
    world.retry()
    world.run(30)
    vars(world["w1"]).update(outcome="succeeds", online=True)
    assert (world.run(), len([task for task in world.tasks.values() if task.spec.host == "w1"])) == ("Succeeded", 1)


def test_a_reboot_is_not_over_until_the_node_has_another_boot():
    world = World(**SCRIPT | {"script": {"secretName": "s", "reboot": True}})
    world["w1"].outcome = "stays-old"
    world.run()
    assert world.states()["w1"] is State.VERIFYING
    world["w1"].boots += 1
    assert world.run() == "Succeeded"


@pytest.mark.parametrize(("outcome", "seconds"), [("vanishes", 300), ("fails", 300), ("succeeds", 100)])
def test_deleting_a_harmed_nodes_machine_does_not_let_the_next_begin(outcome, seconds):
    world = World(workers=4, waves=[{"size": 1, "soak": "5m"}])
    world["w1"].outcome = outcome
    world.run(seconds)
    world["w1"].set_ready(False, world.now)
    world.run(10)
    del world.simulated_nodes["w1"]
    assert (world.run(**YEAR), world.upgraded()) == ("MachineDeleted", ["w1"])
    world.retry()
    assert (world.run(), world.upgraded()) == ("Succeeded", ["w1", "w2", "w3", "w4"])


def test_deleting_a_machine_that_is_healthy_or_untouched_stops_nothing():
    world = World(workers=4)
    world.reach("w2", State.DRAINING)
    del world.simulated_nodes["w1"], world.simulated_nodes["w2"]
    assert world.run() == "Succeeded"


def test_a_failed_canary_with_none_to_take_its_place_halts_it():
    world = World(maxFailed=1, waves=[{"size": 1, "nodeSelector": {"matchLabels": {"canary": "y"}}}])
    vars(world["w2"]).update(outcome="fails", labels={"canary": "y"})
    assert (world.run(), world.upgraded()) == ("CanaryUnhealthy", ["w2"])
    world.change(skipNodes=["w2"])
    assert world.run() == "Succeeded"


def test_a_node_in_another_maintenance_spends_the_budget():
    world = World()
    disk = NodeMaintenance(metadata=ObjectMeta(name="disk"), spec=NodeMaintenanceSpec(cluster="edge", node="w3"))
    world.others.append(disk)
    assert (world.run(), world.upgraded()) == ("NodesUnavailable", [])
    assert "w3 is in maintenance disk" in world.verdict.message


def test_a_download_that_is_held_up_is_named_with_its_cause():
    world = World()
    world.decide()
    name, task = next(each for each in world.tasks.items() if each[1].spec.host == "w2")
    step = StepStatus(number=1, name="download kubelet, waiting: /opt: No space left", phase=TaskPhase.RUNNING)
    world.tasks[name] = msgspec.structs.replace(task, status=HostTaskStatus(phase=TaskPhase.RUNNING, steps=(step,)))
    verdict = world.decide().verdict
    assert (verdict.reason, verdict.message.splitlines()[1:]) == ("Preparing", ["w2 is waiting: /opt: No space left"])


def test_only_a_retry_after_the_cancellation_reopens_an_orphaned_operation():
    world = World(workers=2, **SCRIPT)
    world.retry()
    world.reach("w1", State.UPGRADING)
    ((name, operation),) = world.operations.items()
    world.operations[name] = operation.with_progress(cancel_orphan(operation.progress, world.now, "It was deleted."))
    assert (world.run(), world.upgraded()) == ("FailureBudget", ["w1"])
    world.retry()
    assert (world.run(), world.upgraded()) == ("Succeeded", ["w1", "w1", "w2"])
