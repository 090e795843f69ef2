"""While clients flood a hub's ports, or one agent stalls, the other hosts are still served, all on loopback."""

import asyncio
import contextlib
import itertools
import secrets
import time

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.names import HOST_NAME_LABEL, REVOKE
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.supervise import running
from hostward.hub.gateway import handshake_limiter
from hostward.hub.gateway.sync_loop import PASSES_A_SECOND, PASSES_IN_A_BURST
from hostward.hub.web import downloads, server
from hostward.link.connection import connect
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb
from hostward.wire.token import parse_token
from hostward.wire.topology import Item
from tests.support.cluster_agent import Objects, agent_for
from tests.support.dashboard import visitor
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.memory import MIB, allow_many_files, watch_growth
from tests.support.networks import TeamMember
from tests.support.raw_clients import HELLO, WRONG_PROOF, RawClients, sources
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

LONGEST_FLOOD = 90
MOST_CALLS = 20_000
GROWTH = 400 * MIB
HALF_A_TLS_HELLO = bytes.fromhex("16030102000100")
HALF_A_FORM = (
    b"POST /ui/sign-in HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    b"Content-Length: 1000\r\n\r\ntoken="
)
WRONG_TOKEN = b"GET /v1/namespaces/a/hosts HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer wrong\r\n\r\n"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    allow_many_files()
    with Hub(tmp_path_factory.mktemp("hub")) as shared:
        yield shared.start()


@pytest.fixture
async def site(hub):
    before = len(hub.log)
    async with site_on(hub) as opened:
        await opened.open_for_machines()
        yield opened
    assert "Traceback" not in hub.log[before:]


async def team_host(site, simulated=None):
    simulated = simulated or await site.enrol()
    await site.install_on(simulated, simulated.name)
    return simulated


class OtherHosts:
    """The work that must continue during a flood. Each method fails if it does not."""

    @staticmethod
    async def at(site):
        self = OtherHosts()
        self.site, self.member = site, await TeamMember.of(site)
        self.node, self.idle = await team_host(site), await site.enrol()
        await site.client.create(
            HostUser(metadata=site.meta("dana"), spec=HostUserSpec(login="dana", keys=(Key().line,)))
        )
        await eventually(lambda: "dana" in self.node.logins)
        await self.use_https()
        return self

    async def are_served(self):
        await self.site.change(HostUser, "dana", metadata={"annotations": {REVOKE: "yes"}})
        await eventually(lambda: "dana" not in self.node.logins)
        await team_host(self.site, self.idle)
        assert self.node.ended is self.idle.ended is None
        # Several times over and with no second try, since luck would get one attempt through a flood.
        for _ in range(3):
            await self.node.disconnect()
            for simulated in self.node, self.site.simulate(await self.site.token()):
                async with connect(simulated.hub, simulated.key, simulated.introduction):
                    pass
            await self.use_https()
            assert await asyncio.to_thread(self.site.hub.health, "/healthz") == (200, "ok\n")

    async def use_https(self):
        assert (await self.member.call("GET", f"namespaces/{self.site.team}/hosts"))[0] == 200
        async with visitor(self.site) as browser, browser.request("GET", "/agent/amd64.tar.gz") as download:
            assert download.status == 200


@contextlib.asynccontextmanager
async def flood(site, port, addresses, count, tls=None, act=lambda raw_client: None, stay=None):
    """Keep `count` raw clients connected. Each reconnects when the hub ends its call, or after `stay` seconds."""
    calls, begun, dialling = itertools.count(), set(), asyncio.Semaphore(8)

    async def keep_calling(number):
        while next(calls) < MOST_CALLS:
            with contextlib.suppress(OSError):
                async with dialling:
                    begun.add(number)
                    raw_client = await raw_clients.call(port, addresses[number % len(addresses)], tls)
                act(raw_client)
                until = time.monotonic() + (stay or LONGEST_FLOOD)
                while time.monotonic() < until and not (raw_client.ended.is_set() or b"limit" in raw_client.heard):
                    await asyncio.sleep(min(stay or 0.5, 0.5))
                raw_clients.hang_up(raw_client)
            await asyncio.sleep(0.5)

    with RawClients(site.ca) as raw_clients:
        async with asyncio.timeout(LONGEST_FLOOD), running(*map(keep_calling, range(count))):
            await eventually(lambda: len(begun) == count, 60)
            yield
            assert next(calls) < MOST_CALLS, "the flood ran dry"


PAST_THE_GATE, PAST_THE_PORT = handshake_limiter.AT_ONCE + 64, server.CONNECTION_LIMIT + 64
FLOODS = {
    "link-idle-tcp": ("link", 2000, None, lambda each: None, None),
    "link-half-tls": ("link", 2000, None, lambda each: each.say(HALF_A_TLS_HELLO), None),
    "link-no-stream": ("link", PAST_THE_GATE, "link", lambda each: each.greet(), None),
    "link-no-proof": ("link", PAST_THE_GATE, "link", lambda each: each.open_stream(HELLO), None),
    "link-wrong-proof": ("link", 200, "link", lambda each: each.open_stream(HELLO, WRONG_PROOF), 0.1),
    "web-idle-tcp": ("web", PAST_THE_PORT, None, lambda each: None, None),
    "web-half-tls": ("web", PAST_THE_PORT, None, lambda each: each.say(HALF_A_TLS_HELLO), None),
    "web-half-a-body": ("web", 500, "web", lambda each: each.say(HALF_A_FORM), 2),
    "web-wrong-token": ("web", 50, "web", lambda each: each.say(WRONG_TOKEN * 10), 0.1),
    "health-idle-tcp": ("health", PAST_THE_PORT, None, lambda each: None, None),
    "health-metrics": ("health", 200, None, lambda each: each.say(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 5), 1),
}


@pytest.mark.parametrize("addresses", [1, 8])
@pytest.mark.parametrize("kind", FLOODS)
async def test_a_flood_starves_no_host(site, hub, kind, addresses):
    port, *how = FLOODS[kind]
    bystanders, growth = await OtherHosts.at(site), watch_growth(hub.process.pid)
    async with flood(site, getattr(hub, f"{port}_port"), sources(addresses), *how):
        await bystanders.are_served()
    assert growth() < GROWTH


@pytest.mark.parametrize("addresses", [1, 4])
async def test_downloads_that_are_never_read_keep_no_new_host_from_its_agent(site, hub, addresses):
    def ask_and_stall(raw_client):
        raw_client.say(b"GET /agent/amd64.tar.gz HTTP/1.1\r\nHost: a\r\n\r\n").read_once()

    bystanders = await OtherHosts.at(site)
    with RawClients(site.ca) as raw_clients:
        await raw_clients.crowd(2 * downloads.AT_ONCE, hub.web_port, sources(addresses), "web", ask_and_stall)
        await bystanders.are_served()


def connect_without_reading(simulated):
    """Open a link on which nothing is read after the admission. gRPC still answers the hub's keepalives."""
    return connect(simulated.hub, simulated.key, simulated.introduction)


async def give_many_keys(site, users):
    """Add users, each of whom adds half a MiB to the access setting of every host of the team."""
    for _ in range(users):
        name, keys = f"u{secrets.token_hex(4)}", tuple(Key("x" * 8000).line for _ in range(64))
        await site.client.create(HostUser(metadata=site.meta(name), spec=HostUserSpec(login=name, keys=keys)))
    return name


async def test_nothing_queues_for_an_agent_that_does_not_read_and_it_holds_up_no_other(site, hub):
    bystanders, stalled, changes = await OtherHosts.at(site), await team_host(site), 40
    await stalled.disconnect()
    async with connect_without_reading(stalled) as (link, _):
        name, growth = await give_many_keys(site, 3), watch_growth(hub.process.pid)
        for group in (f"group-{number}" for number in range(1, changes + 1)):
            await site.change(HostUser, name, spec={"groups": [group]})
            await eventually(lambda group=group: group.encode() in bystanders.node.settings["access"].document, 60)
            bystanders.node.received.clear()
        await bystanders.are_served()
        assert growth() < GROWTH
        waiting = 1
        while group.encode() not in (await link.receive()).setting.document:
            waiting += 1
        assert waiting < changes * 2 // 3  # those that had fitted into its own buffers


async def test_an_agent_that_does_not_read_is_still_revoked(site):
    stalled = await team_host(site)
    await stalled.disconnect()
    async with connect_without_reading(stalled):
        name = await give_many_keys(site, 5)
        for number in range(10):
            await site.change(HostUser, name, spec={"groups": [f"group-{number}"]})
            await site.until(HostUser, name, lambda user: user.status.observed_generation == user.metadata.generation)
        await site.change(Host, stalled.name, spec={"revoked": True})
        await site.until(Host, stalled.name, lambda host: host.status.link is None)


async def test_an_agent_that_asks_for_a_large_task_again_and_again_and_never_reads_it_holds_up_no_other(site, hub):
    bystanders, stalled = await OtherHosts.at(site), await site.enrol()
    stalled.install_ends = None
    await site.client.delete(await site.get(Secret, "cloud-config"))
    await site.secret("cloud-config", f"#cloud-config\nwrite_files:\n- {{path: /a, content: {'a' * 1_000_000}}}\n")
    await site.machine(stalled.name, f"{HOST_NAME_LABEL}={stalled.name}")
    (task, *_) = await eventually(lambda: stalled.got("task"))
    await stalled.disconnect()
    growth = watch_growth(hub.process.pid)
    async with (
        connect_without_reading(stalled) as (link, _),
        sending_without_pause(link, lambda _: pb.AgentMessage(task_report={"id": task.id})),
    ):
        await bystanders.are_served()
    assert growth() < 80 * MIB


@contextlib.asynccontextmanager
async def sending_without_pause(link, message_at):
    """Send as fast as the hub accepts, for the length of the block and for at least ten seconds."""
    sent = 0

    async def babble():
        nonlocal sent
        while True:
            await link.send(message_at(sent := sent + 1))
            await asyncio.sleep(0)

    until = time.monotonic() + 10
    async with asyncio.timeout(LONGEST_FLOOD), running(babble()):
        yield
        await asyncio.sleep(until - time.monotonic())
    assert sent > 10


NICS = [pb.Nic(name="a" * 255, addresses=["a" * 64] * 16, dynamic=["a" * 64] * 16, lower=["a"] * 16)] * 128
REPORTS = {
    "facts": lambda number: pb.AgentMessage(facts=pb.Facts(kernel=str(number))),
    "large-facts": lambda number: pb.AgentMessage(facts=pb.Facts(kernel=str(number), nics=NICS, os="a" * 3 * MIB)),
    "settings": lambda number: pb.AgentMessage(setting_report=pb.SettingReport(name="access", error=str(number))),
    "unknown-tasks": lambda number: pb.AgentMessage(task_report={"id": str(number), "steps": [{"output": "a" * MIB}]}),
}


@pytest.mark.parametrize("kind", REPORTS)
async def test_an_agent_that_reports_without_end_holds_up_no_other_and_cannot_fill_the_store(site, hub, kind):
    bystanders, noisy = await OtherHosts.at(site), await site.enrol()
    await noisy.disconnect()
    growth, began, writes = watch_growth(hub.process.pid), time.monotonic(), []

    async def count_writes():
        version, only = (await site.get(Host, noisy.name)).metadata.resource_version, f"metadata.name={noisy.name}"
        async for event in site.client.watch(Host.KIND, version, LONGEST_FLOOD, fields=only):
            writes.append(event and event.type)

    async with (
        running(count_writes()),
        connect_without_reading(noisy) as (link, _),
        sending_without_pause(link, REPORTS[kind]),
    ):
        await bystanders.are_served()
    assert growth() < 80 * MIB
    assert writes.count("MODIFIED") < PASSES_IN_A_BURST + 10 + PASSES_A_SECOND * (time.monotonic() - began)


def pods(number):
    items = [Item("Pod", f"p{number}-{each}", "a", status="a" * 1000) for each in range(1000)]
    batch = wire.pack(wire.Batch({item.id: msgspec.Raw(msgspec.json.encode(item)) for item in items}))
    data = pb.Data(capability="topology", sequence=number, begins_snapshot=number % 200 == 1, more=True, batch=batch)
    return pb.AgentMessage(data=data)


def capability_report(number):
    return pb.AgentMessage(setting_report=pb.SettingReport(name="capability/topology", error=str(number)))


@pytest.mark.parametrize("message_at", [pods, capability_report])
async def test_a_cluster_agent_that_never_reads_and_sends_without_end_holds_up_no_other(site, hub, message_at):
    bystanders = await OtherHosts.at(site)
    await site.client.create(HostwardCluster(metadata=site.meta("noisy")))
    token = parse_token((await site.cli("capability", "manifest", "--cluster", "noisy", "--token-only")).out)
    enrolment = pb.Enrolment(token_name=token.name, token_secret=token.secret)
    proof = pb.Proof(instance="a", enrolment=enrolment, cluster_agent=pb.ClusterAgent())
    async with (
        agent_for(site) as agent,
        connect(site.address(), Ed25519PrivateKey.generate(), lambda: proof) as (link, _),
    ):
        await (await agent.start()).collect()
        assert (await site.cli("capability", "install", "topology", "--cluster", "noisy", "--no-wait")).code == 0
        growth = watch_growth(hub.process.pid)
        async with sending_without_pause(link, message_at):
            await bystanders.are_served()
            await Objects(site.client, site.team).pod("late")
            await agent.shows("Pod", "late")
    assert growth() < 3 * wire.DATA_LIMIT
