"""Upgrades and moves of agents, with simulated hosts and the real cluster agent."""

import asyncio
import json
import ssl

import aiohttp
import msgspec
import pytest

from hostward.api.agents import MOVED, AgentMove, AgentUpgrade, AgentUpgradeSpec
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host, HostSpec
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.selectors import parse_selector
from hostward.api.tasks import HostTask
from hostward.install.bundle import agent_build, agent_bundle
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import Forbidden
from hostward.wire import hub_move
from tests.support import networks
from tests.support.cluster_agent import agent_for
from tests.support.hub import free_port
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_host import State
from tests.support.store import CACHE
from tests.support.tcp_relay import TcpRelay
from tests.support.waiting import eventually

BUILD = agent_build()


@pytest.fixture(autouse=True)
async def _bundle():
    await agent_bundle(CACHE, "amd64")  # or whichever test came first would wait for the hub to build it


async def old_hosts(site, count):
    hosts = [await site.enrol(agent_version="0.1.0") for _ in range(count)]
    for host in hosts:
        host.install_ends = State.RUNNING
    return sorted(hosts, key=lambda host: host.name)


async def offline_host(site):
    host = site.simulate(agent_version="0.1.0")
    host.name, host.install_ends = f"offline-{site.team}", State.RUNNING
    metadata = ObjectMeta(name=host.name, labels={"site": site.team})
    await site.client.create(Host(metadata=metadata, spec=HostSpec(public_key=host.stored_key, approved=True)))
    return host


def upgrades(host):
    return [task_id for task_id in host.journal if "/upgradeagent-" in task_id]


async def succeed(host):
    await eventually(lambda: upgrades(host))
    host.facts.agent_version = f"0.1.0+{BUILD}"
    await host.connect()
    await host.report(upgrades(host)[-1], State.SUCCEEDED)


async def upgrade(site, *words):
    return await site.cli("agents", "upgrade", "-l", site.selector, *words)


async def has_counts(site, **counts):
    async def check():
        (found,) = await site.client.list(AgentUpgrade)
        assert {name: getattr(found.status, name) for name in counts} == counts
        return found

    return await eventually(check)


async def states(site, *words):
    listed = (await site.cli("agents", "list", "-l", site.selector, "-o", "json", *words)).json()
    assert listed["hub"]["build"] == BUILD
    return {row["name"]: row["state"] for row in listed["agents"]}


async def test_a_rollout_begins_with_one_host_halts_at_a_failure_and_retries_only_when_asked(site):
    first, second, third, fourth = await old_hosts(site, 4)
    assert "now 4 behind" in (await upgrade(site, "--dry-run")).out
    assert await site.client.list(AgentUpgrade) == []
    assert (await upgrade(site, "--no-wait")).code == 0
    await eventually(lambda: upgrades(first), 120)
    await has_counts(site, active=1, waiting=3)
    (sent,) = first.got("task")
    assert (await agent_bundle(CACHE, "amd64")).sha256 in sent.steps[1].run.script
    assert upgrades(second) + upgrades(third) + upgrades(fourth) == []

    await succeed(first)
    await has_counts(site, current=1, active=2, waiting=1)
    await eventually(lambda: upgrades(second))
    await second.report(upgrades(second)[0], State.FAILED, "The new agent kept ending")
    await has_counts(site, phase="Halted")
    await succeed(third)
    await has_counts(site, phase="Halted", current=2, active=0, failed=1, waiting=1)
    again = await upgrade(site)
    assert again.code == 3
    assert "The new agent kept ending" in again.err
    assert await states(site, "--behind") == {second.name: "Failed", fourth.name: "Behind"}
    assert (len(upgrades(second)), upgrades(fourth)) == (1, [])

    retrying = asyncio.create_task(upgrade(site, "--retry"))
    await eventually(lambda: len(upgrades(second)) == 2)
    await asyncio.gather(succeed(second), succeed(fourth))
    assert (done := await retrying).code == 0, done
    assert "is on 4 of 4 hosts" in done.out
    kept = await site.client.list(HostTask, SYSTEM_NAMESPACE)
    assert [task.spec.attempt for task in kept if task.spec.host == second.name] == [2]


async def test_an_offline_host_is_upgraded_when_it_returns(site):
    host = await offline_host(site)
    assert f"upgraded on their return: {host.name}" in (await upgrade(site)).error(3)
    await host.connect()
    await succeed(host)
    await has_counts(site, phase="Succeeded")


async def test_an_upgrade_waits_for_an_install_and_a_clean_up_waits_for_the_upgrade(site):
    (host,) = await old_hosts(site, 1)
    await site.open_for_machines()
    await site.machine()
    (install,) = await eventually(lambda: list(host.journal))
    spec = AgentUpgradeSpec(selector=parse_selector(site.selector))
    await site.client.create(AgentUpgrade(metadata=ObjectMeta(name=site.team), spec=spec))
    assert (await site.reaches(AgentUpgrade, site.team, "HostsBusy")).spec.build == BUILD
    await host.report(install, State.FAILED)
    await eventually(lambda: upgrades(host))
    assert host.got("task")[-1].record == ""

    await site.client.delete(await site.get(HostwardMachine, "m"))

    async def clean_ups():
        tasks = await site.client.list(HostTask, SYSTEM_NAMESPACE)
        return [task for task in tasks if (task.spec.host, task.spec.action) == (host.name, "CleanUp")]

    await eventually(clean_ups)
    await site.flush(host)
    assert list(host.journal) == [install, *upgrades(host)]
    await succeed(host)
    await site.gone(HostwardMachine, "m")


async def test_an_upgrade_that_was_lost_on_the_way_and_cannot_be_sent_again_holds_up_no_install(site):
    (host,) = await old_hosts(site, 1)
    host.install_ends = None
    await upgrade(site, "--no-wait")
    await eventually(lambda: host.got("task"), 120)
    host.facts.architecture = "s390x"  # for which there is no bundle
    await site.flush(host)
    await host.connect()
    await site.open_for_machines()
    await site.machine()
    (install,) = await eventually(lambda: host.got("task"), 60)
    assert install.record == (await site.get(Host, host.name)).spec.claim_id


async def test_a_finished_upgrade_does_not_take_a_host_back_from_a_build_that_was_asked_for_later(site):
    (host,) = await old_hosts(site, 1)
    await upgrade(site, "--no-wait")
    await succeed(host)
    await has_counts(site, phase="Succeeded")
    spec = AgentUpgradeSpec(selector=parse_selector(site.selector), build="0" * 16)
    await site.client.create(AgentUpgrade(metadata=ObjectMeta(name="z-later"), spec=spec))
    await site.reaches(AgentUpgrade, "z-later", "Superseded")
    (later,) = await old_hosts(site, 1)
    await site.change(AgentUpgrade, "z-later", spec={"maxParallel": 2})
    await site.until(AgentUpgrade, "z-later", lambda each: each.status.observed_generation == each.metadata.generation)
    await site.flush(later)
    assert (later.journal, {each.status.phase for each in await site.client.list(AgentUpgrade)}) == (
        {},
        {"Succeeded", "Superseded"},
    )


async def test_an_upgrade_to_an_earlier_build_is_replaced_but_not_by_a_dry_run(site):
    await old_hosts(site, 1)
    await site.client.create(AgentUpgrade(metadata=ObjectMeta(name="all"), spec=AgentUpgradeSpec(build="0" * 16)))
    assert (await site.cli("agents", "upgrade", "--all", "--dry-run")).code == 0
    assert (await site.get(AgentUpgrade, "all")).spec.build == "0" * 16
    await upgrade(site, "--no-wait")
    assert [each.spec.build for each in await site.client.list(AgentUpgrade)] == [BUILD]


async def test_a_build_that_is_not_the_hubs_goes_to_no_host(site):
    (host,) = await old_hosts(site, 1)
    spec = AgentUpgradeSpec(selector=parse_selector(site.selector), build="0" * 16)
    await site.client.create(AgentUpgrade(metadata=ObjectMeta(name=site.team), spec=spec))
    assert BUILD in message_of(await site.reaches(AgentUpgrade, site.team, "Superseded"))
    await site.flush(host)
    assert host.journal == {}

    tls = ssl.create_default_context(cadata=site.ca)
    async with aiohttp.ClientSession() as session:
        url = f"https://{site.address().web}/agent/amd64.tar.gz?sha256={'0' * 64}"
        assert (await session.get(url, ssl=tls)).status == 503


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["upgrade"], "Say which hosts"),
        (["upgrade", "--all", "h"], "Say which hosts"),
        (["upgrade", "no-such-host"], "No host named no-such-host"),
        (["upgrade", "-l", "site=nowhere"], "no host with the labels site=nowhere"),
        (["upgrade", "--all", "--connect-timeout", "1s"], "between 15s and 1h"),
        (["move"], "either --to"),
        (["move", "--to", "https://hub.invalid"], "is not HOST or HOST:PORT"),
        (["move", "--to", "127.0.0.1:9", "--web-port", "9"], "is the HTTPS port"),
    ],
)
async def test_bad_input_stores_nothing(site, words, expected):
    assert expected in (await site.cli("agents", *words)).error(2)
    assert [*await site.client.list(AgentUpgrade), *await site.client.list(AgentMove)] == []


async def test_a_team_can_neither_upgrade_nor_move_agents(site):
    member = await networks.TeamMember.of(site)
    for words in (["list"], ["upgrade", "--all"], ["move", "--to", "127.0.0.2"]):
        assert "needs the role hostward-admin" in (await member.cli("agents", *words)).error(1)
    async with Client(load_kubeconfig([member.kubeconfig])) as client:
        with pytest.raises(Forbidden):
            await client.create(AgentUpgrade(metadata=ObjectMeta(name="mine")))


async def test_a_move_says_who_lacks_it_reaches_them_later_and_can_be_called_off(site):
    moved, told, old, away = *await old_hosts(site, 3), await offline_host(site)
    moved.move, told.move, old.move = hub_move.State(arrived=True), hub_move.State(problem="Refused."), None
    assert "hub-move" not in told.settings

    async def moves():
        listed = (await site.cli("agents", "list", "-l", site.selector, "-o", "json")).json()["agents"]
        return [(row["move"], row["moveMessage"]) for row in listed]

    # Hosts of earlier tests may still count as online, and never answer.
    await site.cli("agents", "move", "--to", "127.0.0.2:9", "--no-wait")
    for host, reason in ((moved, "Moved"), (told, "Told"), (old, "NotTold")):
        await site.reaches(Host, host.name, reason, MOVED)
    done = await site.cli("agents", "move", "--to", "127.0.0.2:9", "--timeout", "0s")
    assert (done.code, "DO NOT HAVE the new address" in done.err) == (3, True), done
    assert (await moves())[1:] == [
        ("Told", "It does not work yet. Refused."),
        ("NotTold", "The agent is too old to be moved. Upgrade it first."),
        ("NotTold", "It is offline, and is told when it is back."),
    ]
    await site.until(AgentMove, "hub", lambda move: (move.status.moved, move.status.told) == (1, 1))

    def place(host):
        return msgspec.json.decode(host.settings["hub-move"].document, type=hub_move.Document).to

    await away.connect()
    await site.reaches(Host, away.name, "Told", MOVED)
    assert place(away) == hub_move.Destination("127.0.0.2", 9, site.hub.web_port)

    await site.pause(AgentMove, "hub")
    await site.flush(away)
    away.move = hub_move.State(arrived=True)
    await away.connect()
    await site.reaches(Host, away.name, "Moved", MOVED)

    await told.disconnect()
    assert "Cancelled" in (await site.cli("agents", "move", "--cancel")).out
    await told.connect()
    await eventually(lambda: place(told) is None and place(away) is None)
    await site.until(Host, told.name, lambda host: reason_of(host, MOVED) is None)


async def test_a_cluster_agent_outlives_a_typo_and_finds_a_hub_that_moves_while_it_is_stopped(site):
    async def dialled():
        return json.loads((await site.get(Secret, agent.secret.name)).data["hub"])["link_port"]

    async def move_to(port, words):
        await site.cli("agents", "move", "--to", f"127.0.0.1:{port}", "--no-wait")

        def has_answered(cluster):
            answer = cluster.status.move
            return answer and f":{port} " in answer.address and words in message_of(cluster, MOVED)

        await site.until(HostwardCluster, "edge", has_answered)

    async with agent_for(site) as agent, TcpRelay(site.hub.link_port) as later, TcpRelay(site.hub.link_port) as beside:
        await agent.start()
        await move_to(port := free_port(), f":{port}: Connection refused")
        store_port = int(site.client.access.server.rpartition(":")[2])
        await move_to(store_port, "its certificate is from another CA")
        assert await dialled() == agent.cable.port

        later.plugged = False
        await move_to(later.port, "does not work yet")
        await agent.stop()
        agent.cable.plugged, later.plugged = False, True
        await agent.start()
        await site.reaches(HostwardCluster, "edge", "Moved", MOVED)
        assert await dialled() == later.port

        await move_to(beside.port, "has connected there")
        assert await dialled() == beside.port
