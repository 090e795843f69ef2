"""Two hubs on a three-member etcd. Something breaks while hosts enrol, others install, and a key is revoked."""

import asyncio
import contextlib
import signal
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.names import HOST_NAME_LABEL, SYSTEM_NAMESPACE
from hostward.api.selectors import parse_selector
from hostward.api.tasks import HostTask
from hostward.api.tokens import JoinToken
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.supervise import running
from hostward.hub.gateway import links, replicas
from hostward.kube.config import load_kubeconfig
from hostward.kube.informer import Informer
from tests.support.etcd_cluster import store_on_etcd_cluster
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.reconnecting_host import ReconnectingHost
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key
from tests.support.tcp_relay import relay_in_thread
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

HOSTS = 12
EVERY_GRACE = max(links.START_GRACE, replicas.INTERVAL * replicas.MISSED_RENEWALS) + 20
"""Seconds after which a hub would have called a host offline, if it were going to."""
SENT_AWAY = "This replica has lost the store"


@pytest.fixture
def world(tmp_path):
    with (
        store_on_etcd_cluster(tmp_path) as (store, etcd),
        relay_in_thread(urlsplit(load_kubeconfig([store.kubeconfig]).server).port) as relay,
        Hub(tmp_path / "a", store.kubeconfig) as a,
        Hub(tmp_path / "b", store.kubeconfig) as b,
    ):
        relayed_kubeconfig = tmp_path / "by-cable"
        relayed_kubeconfig.write_text(store.kubeconfig.read_text().replace(f":{relay.leads_to}", f":{relay.port}"))
        a.store_flags = ["--kubeconfig", relayed_kubeconfig]
        a.start()
        asyncio.run(eventually(lambda: a.metric("hostward_leader"), 60))
        yield SimpleNamespace(etcd=etcd, leaders_relay=relay, leader=a, other=b.start())
        assert not any("Traceback" in hub.log for hub in (a, b))


async def kill_the_leader(world):
    world.leader.stop(signal.SIGKILL)


async def pause_the_leader_past_its_lease(world):
    with world.leader.frozen():
        await eventually(lambda: world.other.metric("hostward_leader"), 60)
        await asyncio.sleep(5)  # so that it wakes to a store that the other has changed


async def wait_until_all_have_moved(world):
    await eventually(lambda: world.other.metric("hostward_agents") == 2 * HOSTS, 85, 1)


async def pause_the_leader_until_its_agents_have_moved(world):
    with world.leader.frozen():
        await wait_until_all_have_moved(world)
        await asyncio.sleep(15)  # by now it has missed enough renewals to think itself cut off, if it went by the clock


async def cut_the_leader_off_from_the_store(world):
    world.leaders_relay.muted = True
    await wait_until_all_have_moved(world)
    assert world.leader.health("/readyz") == (503, f"{SENT_AWAY}, and leaves its agents to the others.\n")
    await asyncio.sleep(60)  # until the other has taken it for dead
    world.leaders_relay.muted = False


async def stop_the_store_for_a_minute(world):
    world.etcd.kill()
    await asyncio.sleep(60)
    world.etcd.start()


async def lose_etcds_leader(world):
    world.etcd.kill(world.etcd_leader)


@contextlib.asynccontextmanager
async def history_of_hosts(client, names):
    hosts, seen = Informer(client, Host), SimpleNamespace(called_offline=set(), connected_since=set(), holders=set())

    def changed(_, host):
        if host.name not in names:
            return
        if host.status.link is None:
            seen.called_offline.add(host.name)
        # This shows a spell offline that the watch missed while the store was away.
        seen.connected_since.add((host.name, find_condition(host.status.conditions, "Connected").last_transition_time))
        if host.spec.machine:
            seen.holders.add((host.name, host.spec.machine.name))

    hosts.subscribe(changed)
    async with running(hosts.run()):
        await hosts.wait_synced()
        yield seen


def user(site, login):
    spec = HostUserSpec(login=login, keys=(Key().line,), host_selector=parse_selector(site.selector))
    return HostUser(metadata=ObjectMeta(name=login, namespace=SYSTEM_NAMESPACE), spec=spec)


@pytest.mark.parametrize(
    "fault",
    [
        kill_the_leader,
        pause_the_leader_past_its_lease,
        pause_the_leader_until_its_agents_have_moved,
        cut_the_leader_off_from_the_store,
        stop_the_store_for_a_minute,
        lose_etcds_leader,
    ],
)
async def test_no_task_runs_twice_no_host_is_called_offline_and_nothing_is_lost(world, fault):
    hubs, world.etcd_leader = [world.leader, world.other], world.etcd.leader()
    async with site_on(world.leader) as site, contextlib.AsyncExitStack() as stack:
        await site.open_for_machines()
        token, addresses = await site.token(uses=100), [site.address(hub) for hub in hubs]
        fleet, late = ([ReconnectingHost(addresses[:: (-1) ** n], token) for n in range(HOSTS)] for _ in range(2))
        slow = fleet[: HOSTS // 2]
        for host in slow:
            host.install_ends = State.RUNNING
        leaver = await site.client.create(user(site, "leaver"))
        await stack.enter_async_context(running(*(host.run() for host in fleet)))
        await eventually(lambda: all(host.logins == {"leaver"} for host in fleet), 60)
        assert all(hub.metric("hostward_agents") for hub in hubs)
        seen = await stack.enter_async_context(history_of_hosts(site.client, {host.name for host in fleet}))

        async def install(hosts):
            await asyncio.gather(*(site.machine(host.name, f"{HOST_NAME_LABEL}={host.name}") for host in hosts))

        await install(slow)
        await eventually(lambda: all(host.journal for host in slow), 60)
        await stack.enter_async_context(running(*(host.run() for host in late)))
        await asyncio.gather(
            install(fleet[len(slow) :]), site.client.delete(leaver), site.client.create(user(site, "joiner"))
        )
        striking = asyncio.create_task(fault(world))
        await asyncio.sleep(1)
        for host in slow:  # into a dead or frozen hub, for some
            await host.report(next(iter(host.journal)), State.SUCCEEDED)
        await striking
        await asyncio.sleep(EVERY_GRACE)

        for host in fleet:
            await site.reaches(HostwardMachine, host.name, "WaitingForNode")
        assert [host.logins for host in fleet + late] == [{"joiner"}] * 2 * HOSTS
        assert [len(host.got("task")) for host in fleet] == [1] * HOSTS
        assert len(await site.client.list(HostTask, site.team)) == HOSTS
        assert seen.holders == {(host.name, host.name) for host in fleet}
        assert (seen.called_offline, len(seen.connected_since)) == (set(), HOSTS)
        assert (await site.get(JoinToken, token.name)).spec.used == len(await site.hosts()) == 2 * HOSTS
        assert sum(hub.metric("hostward_leader") for hub in hubs if hub.process.poll() is None) == 1
        assert [hub.log.count(SENT_AWAY) for hub in hubs] == [fault is cut_the_leader_off_from_the_store, 0]


async def test_a_revocation_reaches_the_hosts_of_a_replica_that_is_cut_off_and_it_serves_again_later(world):
    async with site_on(world.other) as site:
        token, addresses = await site.token(uses=2), [site.address(world.leader), site.address(world.other)]
        moving, stranded = ReconnectingHost(addresses, token), ReconnectingHost(addresses[:1], token)
        leaver = await site.client.create(user(site, "leaver"))
        async with running(moving.run(), stranded.run()):
            await eventually(lambda: moving.logins == stranded.logins == {"leaver"}, 60)
            world.leaders_relay.muted = True
            await site.client.delete(leaver)
            await eventually(lambda: not moving.logins, 85, 1)
            assert (stranded.logins, stranded.online) == ({"leaver"}, False)
            world.leaders_relay.muted = False
            await eventually(lambda: not stranded.logins, 120, 1)
            await eventually(lambda: world.leader.health("/readyz")[0] == 200, 60, 1)
