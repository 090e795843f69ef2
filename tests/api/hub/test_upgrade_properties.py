"""An upgrade's real observer, decision and writer on a real store, with lagging caches and a hub that dies."""

import contextlib
from datetime import timedelta
from random import Random

import pytest

from hostward.api.core import Namespace
from hostward.api.meta import ObjectMeta
from hostward.api.operations import NodeOperation, OperationState
from hostward.hub.runtime.store_setup import install_kinds
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import AlreadyExists, Conflict
from tests.support.store import start_store
from tests.support.stored_upgrade_world import CACHED, HubDied, StoredWorld
from tests.support.upgrade_world import SCRIPT

REBOOTING_SCRIPT = SCRIPT | {"script": {"secretName": "s", "reboot": True}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A store with no hub, whose controllers would write too."""
    with start_store(tmp_path_factory.mktemp("store")) as running:
        yield running


@pytest.fixture
async def client(store):
    async with Client(load_kubeconfig([store.kubeconfig])) as opened:
        if await opened.get(Namespace, "team") is None:
            await install_kinds(opened)
            await opened.create(Namespace(metadata=ObjectMeta(name="team")))
        yield opened


def check_invariants(world):
    active = {member.name for member in world.members() if member.is_active}
    busy = {task.spec.host for task in world.tasks.values() if not task.ended}
    counted = {slot.node for slot in world.locks["edge"].spec.slots if slot.counts_against_quorum}
    out_of_service = active | world.cordoned()

    assert busy <= world.cordoned()
    assert active <= world.slots
    assert len(out_of_service) <= world.upgrade.spec.max_unavailable
    assert sum(world[name].control_plane for name in out_of_service) <= 1
    assert {name for name in busy if world[name].control_plane} <= counted
    assert world.repeated_without_retry() == []


async def play(world, random):
    """Let the caches lag, run one pass that may die, and let some hosts work. An operation's cache lags most."""
    world.catch_up(*(kind for kind in CACHED if random.random() < (0.5 if kind is NodeOperation else 0.8)))
    with contextlib.suppress(HubDied, Conflict, AlreadyExists):
        await world.run_pass(random.choice([0, 1, 2, 3, None, None, None, None]))
    for name in world.simulated_nodes:
        if random.random() < 0.6:
            await world.work_on(name)
    world.now += timedelta(seconds=30)


@pytest.mark.parametrize("seed", range(4))
async def test_every_write_keeps_the_cluster_safe_and_the_upgrade_ends(client, seed):
    random = Random(seed)
    spec = {"planes": 3 * (seed % 2), "workers": 3 - seed % 2, "maxUnavailable": 2, "maxFailed": 1, "nodeTimeout": "1h"}
    async with StoredWorld(client, check_invariants, **spec, **REBOOTING_SCRIPT) as world:
        for simulated in world.simulated_nodes.values():
            simulated.outcome = random.choice(["succeeds", "succeeds", "succeeds", "fails", "declines", "cannot-drain"])
        for _ in range(300):
            await play(world, random)
            if world.verdict and world.verdict.reason == "Succeeded":
                break
            troubled = [member for member in world.members() if member.failed or member.progress.reason == "Declined"]
            if troubled and random.random() < 0.2:
                for member in troubled:
                    world[member.name].outcome = "succeeds"
                    world[member.name].set_ready(True, world.now)
                world.retry()
        assert (world.verdict.reason, set(world.upgraded())) == ("Succeeded", set(world.simulated_nodes))


@pytest.mark.parametrize("cached", [None, OperationState.CHECKING, OperationState.DRAINING])
@pytest.mark.parametrize("is_lock_lost", [False, True])
async def test_a_stale_operation_takes_neither_slot_nor_cordon_from_a_running_task(client, cached, is_lock_lost):
    async with StoredWorld(client, planes=3, workers=0, **REBOOTING_SCRIPT) as world:
        stale = {}
        for _ in range(10):
            if world.tasks:
                break
            await world.work_on("c1")
            world.catch_up(*CACHED)
            await world.run_pass()
            if [each.progress.state for each in world.operations.values()] == [cached]:
                stale = dict(world.operations)
        assert world.tasks
        if is_lock_lost:
            world.locks["edge"] = await client.patch(world.locks["edge"], {"spec": {"slots": None}})
        world.catch_up(*CACHED)
        live, world.operations = world.operations, stale
        world.catch_up(NodeOperation)
        world.operations = live
        world.checks, checks = {}, world.checks  # a check that has ended would bring a transition, which conflicts
        world.catch_up(*(kind for kind in CACHED if kind is not NodeOperation))
        world.checks = checks

        with contextlib.suppress(Conflict, AlreadyExists):
            await world.run_pass()
        assert world.cordoned() == {"c1"}
        assert is_lock_lost or [slot.is_active for slot in world.locks["edge"].spec.slots] == [True]
