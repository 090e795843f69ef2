"""Tests how a hub with an embedded store starts, restarts and stops."""

import asyncio
import signal
import time

import pytest

from hostward.api import crds
from hostward.api.core import ConfigMap, Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import ALLOW_DELETION, CA_SECRET, SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostPool
from hostward.hub.gateway.links import GRACE
from hostward.kube.events import Event
from hostward.kube.lease import Lease
from hostward.wire.token import parse_token
from tests.support.hub import Hub, hostward
from tests.support.hub_site import reason_of, site_on
from tests.support.processes import is_running, listening_addresses
from tests.support.waiting import eventually


@pytest.fixture
def own_hub(tmp_path):
    with Hub(tmp_path) as hub:
        yield hub


async def versions(site):
    """Of all that a hub may write, but Leases."""
    kinds = [(cls, "") for cls in (*crds.KINDS, Event)] + [(cls, SYSTEM_NAMESPACE) for cls in (ConfigMap, Secret)]
    found = [obj for cls, namespace in kinds for obj in await site.client.list(cls, namespace)]
    return {(type(obj).__name__, obj.key): obj.metadata.resource_version for obj in found}


async def running_machine(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await site.register_node()
    await site.reaches(Host, simulated.name, "Running")
    await site.until(HostPool, "default", lambda pool: pool.status.replicas == 1)
    await site.until(HostGrant, site.team, lambda grant: grant.status.hosts == 1)
    return simulated


async def test_a_hub_listens_on_loopback_until_it_is_given_an_address(hub):
    ports = hub.link_port, hub.web_port, hub.health_port
    ((address, _),) = set(listening_addresses(hub.process.pid)) - {("127.0.0.1", port) for port in ports}
    assert (address, len(set(listening_addresses(hub.process.pid)))) == ("127.0.0.1", 4)  # its own way into tunnels
    assert {address for pid in hub.children() for address, _ in listening_addresses(pid)} == {"127.0.0.1"}
    assert "--advertise" in hub.output


def test_a_second_hub_on_the_folder_is_refused_in_one_line(hub, own_hub):
    own_hub.store_flags = hub.store_flags
    assert own_hub.launch().process.wait(60) == 1
    assert own_hub.log.startswith(f"Error: Another hub is running on {hub.data_dir}.")
    assert own_hub.log.count("\n") == 1
    assert hub.health("/readyz")[0] == 200


@pytest.mark.extended
async def test_a_hub_comes_back_whole_from_ctrl_c_and_kill_9_and_makes_no_new_ca_for_a_lost_one(own_hub):
    hub = own_hub.start("--advertise", "127.0.0.2")
    async with site_on(hub, "127.0.0.2") as site:
        assert (await site.get(HostGrant, "default")).spec.namespace == "default"
        await site.client.delete(await site.client.get(HostPool, "default", "default"))
        await site.client.delete(await site.get(HostGrant, "default"))
        simulated = await running_machine(site)
        before = await site.get(Host, simulated.name)

        for number, code in (signal.SIGINT, 0), (signal.SIGKILL, -9):
            programs = await eventually(lambda: len(found := hub.children()) >= 3 and found)
            assert await asyncio.to_thread(hub.stop, number) == code
            await eventually(lambda programs=programs: not any(map(is_running, programs)))
            assert '"level": "error"' not in hub.log
            assert "Is the hub running?" in (await site.cli("host", "list")).error(1)
            await eventually(lambda: simulated.ended)

            await asyncio.to_thread(hub.start, ports=False)
            await simulated.connect()
            await eventually(lambda: simulated.got("setting"))
            await eventually(lambda: hub.metric("hostward_reconciles_total", controller="machines"))
            await eventually(lambda: hub.metric("hostward_reconciles_total", controller="hosts"))
            assert await site.get(Host, simulated.name) == before
            assert simulated.got("task_offer") == []

        assert await site.get(HostGrant, "default") is None
        assert await site.client.get(HostPool, "default", "default") is None
        assert reason_of(await site.get(HostwardMachine, "m")) == "NodeReady"
        made = await hostward(hub.home, "token", "create", "-o", "json")  # it finds the hub by itself
        assert parse_token(made.json()["token"]).hub == site.address()
        assert ("127.0.0.2", hub.link_port) in set(listening_addresses(hub.process.pid))

        authority = await site.client.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
        await site.client.delete(
            await site.client.patch(authority, {"metadata": {"annotations": {ALLOW_DELETION: ""}}})
        )
    hub.stop()
    assert hub.launch().process.wait(120) == 1
    assert "enrolled hosts trust no other" in hub.log


@pytest.mark.parametrize("flag", ["link", "web", "health"])
def test_a_port_in_use_is_named_with_its_flag(hub, tmp_path, flag):
    with Hub(tmp_path, hub.kubeconfig) as second:
        setattr(second, f"{flag}_port", port := getattr(hub, f"{flag}_port"))
        assert second.launch().process.wait(60) == 1
        last = second.log.splitlines()[-1]
        assert last.startswith(f"Error: Cannot listen on 127.0.0.1:{port}")
        assert f"--{flag}-port" in last
        assert "Traceback" not in second.log


@pytest.mark.slow
async def test_at_rest_nothing_is_written_and_a_host_is_offline_only_after_the_grace(own_hub):
    async with site_on(own_hub.start()) as site:
        simulated = await running_machine(site)
        await site.machine("waiting")
        await site.reaches(HostwardMachine, "waiting", "NoFreeHost")

        def passes():
            return own_hub.metric("hostward_reconciles_total", controller="claims")

        async def two_more_passes():
            """The waiting machine is looked at on a timer."""
            for _ in range(2):
                await eventually(lambda seen=passes(): passes() > seen, 60, 0.5)  # noqa: B008

        await eventually(lambda: site.client.list(Event, site.team, fields="involvedObject.name=waiting"))
        await site.flush(simulated)
        before = await versions(site)
        await simulated.connect()
        await two_more_passes()
        assert await versions(site) == before

        left = time.monotonic()
        await simulated.disconnect()
        await site.reaches(Host, simulated.name, "Offline", "Connected", timeout=GRACE + 30)
        assert time.monotonic() - left >= GRACE


@pytest.mark.slow
async def test_an_embedded_hub_takes_the_lease_from_its_own_last_run_but_not_from_another_hub(own_hub, tmp_path):
    async def lease():
        async with site_on(own_hub) as site:
            return (await site.client.get(Lease, "hub-leader", SYSTEM_NAMESPACE)).spec

    own_hub.start()
    await eventually(lambda: own_hub.metric("hostward_leader"))
    own_hub.stop(signal.SIGKILL)
    own_hub.start()
    await eventually(lambda: own_hub.metric("hostward_leader"), 10)  # the lease lasts 15 s
    with Hub(tmp_path / "other", own_hub.kubeconfig) as other:
        other.start()
        with own_hub.frozen():
            await eventually(lambda: other.metric("hostward_leader"), 60)
            before = await lease()
        await eventually(lambda: "Lost the lease" in own_hub.log)
        await asyncio.sleep(5)  # two of its attempts
        assert (await lease()).lease_transitions == before.lease_transitions
        assert (own_hub.metric("hostward_leader"), other.metric("hostward_leader")) == (0, 1)
        other.stop()
        assert (await lease()).holder_identity != before.holder_identity  # given up, and not left to expire
        await eventually(lambda: own_hub.metric("hostward_leader"), 60)
