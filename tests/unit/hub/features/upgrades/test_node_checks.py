"""The checks before and after each node's upgrade."""

from msgspec.structs import replace

from hostward.api.checks import NodeTest
from hostward.api.upgrades import NodeState as State
from tests.support.upgrade_world import NEW, OLD, SCRIPT, World


def progress(world, name="w1"):
    return next(member.progress for member in world.members() if member.name == name)


def test_a_node_is_checked_before_it_is_drained_and_again_before_it_returns():
    world = World()
    world.reach("w1", State.CHECKING)
    assert (world.cordoned(), [check.spec.passed_before for check in world.checks.values()]) == (set(), [()])
    world.run(until=lambda: progress(world).healthy_since)
    assert world.cordoned() == {"w1"}
    assert [check.spec.passed_before for check in world.checks.values()] == [tuple(NodeTest)]
    assert (world.run(), world.checks, progress(world).message) == ("Succeeded", {}, "")


def test_a_test_that_failed_before_cannot_fail_the_upgrade_and_is_named():
    world = World()
    world["w1"].broken = {NodeTest.DNS}
    assert (world.run(), world["w1"].version) == ("Succeeded", NEW)
    assert progress(world).message == "Failed before the upgrade: DNS. DNS is broken."


def test_a_worker_that_the_upgrade_breaks_is_rolled_back_and_no_other_is_touched():
    world = World()
    world["w1"].breaks = {NodeTest.POD_START}
    assert (world.run(), world.upgraded(), world["w1"].version, world.cordoned()) == (
        "FailureBudget",
        ["w1"],
        OLD,
        set(),
    )
    assert "It fails a test that it passed before. PodStart is broken." in world.verdict.message


def test_a_node_that_a_script_breaks_stays_cordoned_until_it_is_mended():
    world = World(**SCRIPT)
    world["w1"].breaks = {NodeTest.SERVICE}
    assert (world.run(), world.cordoned()) == ("FailureBudget", {"w1"})
    world["w1"].broken = set()
    assert (world.run(), world.cordoned(), world.states()["w1"]) == ("FailureBudget", set(), State.FAILED)


def test_a_retry_does_not_excuse_what_the_first_try_broke():
    world = World(**SCRIPT)
    world["w1"].breaks = {NodeTest.SERVICE}
    world.run()
    world["w1"].broken = set()
    world.run()
    world["w1"].broken = {NodeTest.SERVICE}
    world.retry()
    assert (world.run(), world.upgraded()) == ("FailureBudget", ["w1", "w1"])


def test_a_node_that_was_begun_with_no_check_ends_with_none():
    world = World()
    world.reach("w1", State.DRAINING)
    (operation,) = (each for each in world.operations.values() if each.spec.node == "w1")
    world.operations[operation.name] = operation.with_progress(replace(operation.progress, passed_tests=()))
    world["w1"].breaks = set(NodeTest)
    assert world.run() == "Succeeded"


def test_a_control_plane_gets_longer_than_a_worker_to_pass_again():
    world, patience = World(workers=1, planes=1, allowDowntime=True), {}
    for name in ("c1", "w1"):
        world.reach(name, State.VERIFYING)
        world.run(until=lambda name=name: progress(world, name).healthy_since)
        (check,) = world.checks.values()
        patience[name] = check.spec.patience
    assert patience == {"c1": "5m", "w1": "1m"}
