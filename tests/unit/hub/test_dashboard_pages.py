"""The parts of the dashboard's pages that are worked out from values alone."""

from msgspec import convert

from hostward.api.machines import HostwardMachine
from hostward.api.operations import Progress
from hostward.api.upgrades import ClusterUpgrade, NodeState
from hostward.hub.dashboard.upgrade_tiles import grouped, tiles_of
from hostward.hub.features.upgrades.job import new_operation


def upgrade_with(skipped=(), **status):
    spec = {"cluster": "edge", "skipNodes": skipped}
    return convert({"metadata": {"name": "u", "uid": "1"}, "spec": spec, "status": status}, ClusterUpgrade)


def machine(upgrade, node, state, **more):
    found = convert(
        {"metadata": {"name": node}, "spec": {"cluster": "edge"}, "status": {"node": node}}, HostwardMachine
    )
    return found, new_operation(upgrade, found, node).with_progress(Progress(state=state.in_operation, **more))


def shown(upgrade, *nodes):
    machines, operations = [each for each, _ in nodes], [each for _, each in nodes]
    groups = grouped(upgrade, tiles_of(upgrade, machines, operations))
    return {heading: [(tile.node, tile.style, tile.state) for tile in tiles] for heading, tiles in groups}


def test_a_tile_follows_its_machine_where_the_status_lags_and_a_skip_where_the_machine_does():
    upgrade = upgrade_with(["given-up"], nodeNames={"waiting": ["begun", "no-download"], "succeeded": ["current"]})
    assert shown(
        upgrade,
        machine(upgrade, "begun", NodeState.DRAINING, wave=0),
        machine(upgrade, "no-download", NodeState.FAILED, failed_in_attempt=1),
        machine(upgrade, "given-up", NodeState.FAILED, failed_in_attempt=1, wave=0),
        machine(upgrade, "current", NodeState.PREPARED),
    ) == {
        "Workers": [("begun", "active", "Draining")],
        "Failed": [("no-download", "failed", "Failed")],
        "Done": [("current", "done", "Succeeded")],
        "Skipped": [("given-up", "skipped", "Skipped")],
    }


def test_an_ended_upgrade_keeps_its_names_when_a_later_one_has_replaced_the_machines_progress():
    names = {"succeeded": ["a"], "waiting": ["b"]}
    upgrade = upgrade_with(phase="Failed", endedAt="2030-01-01T00:00:00Z", nodeNames=names)
    assert shown(upgrade) == {"Done": [("a", "done", "Succeeded")], "Not upgraded": [("b", "waiting", "Not upgraded")]}
