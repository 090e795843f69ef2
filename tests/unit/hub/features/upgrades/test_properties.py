"""Random fleets, faults, commands and deaths of the hub. The world is checked, not the planner's own count."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.api.tasks import Action
from hostward.api.upgrades import NodeState, amount_of
from tests.support.upgrade_world import NEW, SCRIPT, World

OUTCOMES = ["succeeds"] * 6 + ["fails", "vanishes", "stays-old", "declines", "cannot-download", "cannot-drain"]
MOVES = ["pass"] * 12 + ["work"] * 8 + ["die", "die", "wait", "break", "repair", "api", "pause", "retry", "restore"]
SPECS = st.fixed_dictionaries(
    {
        "workers": st.integers(2, 6),
        "planes": st.sampled_from([0, 0, 1, 3]),
        "maxUnavailable": st.sampled_from([1, 1, 2, 3, "40%"]),
        "maxFailed": st.sampled_from([0, 1, 100]),
        "waves": st.sampled_from([[], [{"size": 1, "soak": "1m"}], [{"size": 1}, {"size": "50%"}]]),
        "nodeTimeout": st.just("2m"),
    }
)
JOBS = st.sampled_from([{}, SCRIPT, SCRIPT | {"script": {"secretName": "s", "reboot": True}}])


def watched_pass(world, writes=None, random=None):
    spec, simulated_nodes = world.upgrade.spec, world.simulated_nodes.values()
    before = world.members()
    world.decide(writes, random)
    limit, after = amount_of(spec.max_unavailable, len(simulated_nodes)), world.members()
    active = {member.name for member in after if member.is_active}

    assert world.cordoned() <= active <= world.slots
    assert len(active) <= limit
    assert len(active) <= 1 or not any(world[name].control_plane for name in active)
    if begun := active - {member.name for member in before if member.is_active}:
        failed = [member for member in before if member.failed]
        assert len(active | {simulated.name for simulated in simulated_nodes if not simulated.ready}) <= limit
        assert len(failed) <= spec.max_failed
        assert not spec.paused
        assert world.reachable_since
        assert not any(member.control_plane for member in failed)
        if not any(world[name].control_plane for name in begun):
            assert all(member.state is NodeState.SUCCEEDED for member in after if member.control_plane)
    busy = {
        task.spec.host for task in world.tasks.values() if not task.ended and task.spec.action is not Action.PREPARE
    }
    assert busy <= world.cordoned()


def play(world, move, random):
    simulated = random.choice(list(world.simulated_nodes.values()))
    world.now += timedelta(seconds=random.choice([100, 4000]) if move == "wait" else 3)
    if move in ("pass", "die"):
        watched_pass(world, random.randrange(6) if move == "die" else None, random)
    elif move == "work":
        for name in random.sample(list(world.simulated_nodes), random.randint(1, len(world.simulated_nodes))):
            world.work(name)
    elif move == "break":
        simulated.set_ready(False, world.now)
    elif move == "repair":
        repair(world, simulated)
    elif move == "api":
        world.reachable_since = None if world.reachable_since else world.now
    elif move == "pause":
        world.change(paused=not world.upgrade.spec.paused)
    elif move == "retry":
        world.retry()
    elif move == "restore":  # which drops each status
        world.maintenances = {name: type(m)(metadata=m.metadata, spec=m.spec) for name, m in world.maintenances.items()}


def repair(world, simulated):
    simulated.online, simulated.outcome = True, "succeeds"
    simulated.set_ready(True, world.now)


@settings(max_examples=40)
@given(SPECS, JOBS, st.randoms(use_true_random=True))
def test_no_faults_make_it_overspend_and_once_they_are_mended_it_ends_with_every_node_back(spec, job, random):
    world = World(**spec, **job)
    for simulated in world.simulated_nodes.values():
        simulated.outcome = random.choice(OUTCOMES)
    for move in random.choices(MOVES, k=150):
        play(world, move, random)

    world.change(paused=False)
    world.reachable_since = world.now
    for simulated in world.simulated_nodes.values():
        repair(world, simulated)
    for _ in range(200):
        watched_pass(world)
        if world.verdict.reason == "Succeeded":
            break
        if any(member.failed for member in world.members()):
            world.retry()
        for name in world.simulated_nodes:
            world.work(name)
        world.now += timedelta(seconds=30)
    assert (world.verdict.reason, world.cordoned()) == ("Succeeded", set())
    assert set(world.upgraded()) == set(world.simulated_nodes)
    assert world.repeated_without_retry() == []
    assert job or {simulated.version for simulated in world.simulated_nodes.values()} == {NEW}
