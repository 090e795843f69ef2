"""Two hubs that were started at the same moment on one empty store."""

import asyncio
import contextlib
import signal
from datetime import timedelta
from types import SimpleNamespace

import pytest

from hostward.api import roles
from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host, HostSpec
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant
from hostward.api.tokens import JoinToken
from hostward.base.keys import fingerprint
from hostward.hub.features.enrolment.decide import candidate_names
from hostward.hub.gateway import handshake_limiter
from hostward.hub.runtime.peers import PEER_HEADER, PeerAnswer, Peers
from hostward.hub.runtime.store_setup import load_authority
from hostward.kube.lease import Lease
from hostward.link.connection import Refused
from hostward.wire import link_pb2 as pb
from tests.support import networks, tunnel
from tests.support.browser import chromium, drive
from tests.support.cluster_agent import Objects, agent_for
from tests.support.dashboard import visitor
from tests.support.hub import Hub, free_port, hostward
from tests.support.hub_site import site_on
from tests.support.simulated_host import bare_link, challenge
from tests.support.store import start_store
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    with start_store(folder / "store") as store, Hub(folder / "a", store.kubeconfig) as a:
        commands = [["host", "list"], ["token", "create"], ["pool", "delete", "p"], ["host", "approve", "h"]]
        on_an_empty_store = [asyncio.run(hostward(folder, *w, "--kubeconfig", store.kubeconfig)) for w in commands]
        with Hub(folder / "b", store.kubeconfig) as b:
            hubs = [hub.wait_until_ready() for hub in (a.launch(), b.launch())]
            yield SimpleNamespace(store=store, hubs=hubs, on_an_empty_store=on_an_empty_store)


@pytest.fixture
async def pair(started):
    """The leader, and the other."""
    hubs = started.hubs
    for hub in hubs:
        if hub.process.poll() is not None:
            hub.start()
    await eventually(lambda: any(hub.metric("hostward_leader") for hub in hubs), 60)
    yield sorted(hubs, key=lambda hub: -hub.metric("hostward_leader"))
    assert not any("Traceback" in hub.log for hub in hubs)


@pytest.fixture
async def site(pair):
    async with site_on(pair[0]) as opened:
        yield opened


@pytest.mark.extended
def test_commands_say_so_when_no_hub_has_run_on_a_cluster(started):
    assert all("No hub has run on the cluster" in result.error(1) for result in started.on_an_empty_store)


async def test_a_tunnel_leads_through_a_host_on_either_replica(site, pair):
    cluster = await tunnel.behind_nat(site)
    for hub in reversed(pair):
        simulated = await tunnel.control_plane(site, hub=hub)
        await site.reaches(HostwardCluster, "edge", "Reachable")
        assert await tunnel.is_reachable(site, cluster)
        await simulated.disconnect()


async def test_a_replica_that_is_new_to_the_store_says_so_to_another_that_asks_for_it_by_name(site, pair):
    (hub := pair[1]).stop()
    address = f"127.0.0.1:{hub.start().web_port}"
    replica, stranger = map(Peers, [await load_authority(site.client)] * 2)
    stranger.headers = {PEER_HEADER: "guess"}
    name = (await site.get(Host, (await site.enrol(hub=hub)).name)).status.link.replica
    assert await replica.ask_about_store(name, address) is PeerAnswer.CANNOT_SAY
    assert await replica.ask_about_store("another", address) is PeerAnswer.NONE
    assert await stranger.ask_about_store(name, address) is PeerAnswer.NONE
    assert await replica.ask_about_store(name, f"127.0.0.1:{free_port()}") is PeerAnswer.NONE


async def test_one_leads_and_both_serve_hosts_under_one_ca(site, pair):
    assert [hub.metric("hostward_leader") for hub in pair] == [1, 0]
    await site.open_for_machines()
    for number, hub in enumerate(pair):
        await site.enrol(hub=hub)
        await site.machine(f"m{number}")
        await site.reaches(HostwardMachine, f"m{number}", "WaitingForNode")
    assert [len(simulated.got("task")) for simulated in site.simulated] == [1, 1]
    assert await site.get(HostGrant, "default") is None
    # All that a hub may start on another's store is the build of the agent's bundle.
    await eventually(lambda: not any(hub.children() for hub in pair), 120)


async def test_sixty_hosts_racing_over_two_hubs_for_fifty_uses_give_fifty(site, pair):
    token = await site.token(uses=50)
    fleet = [site.simulate(token, pair[number % 2]) for number in range(60)]
    results = await asyncio.gather(*(simulated.connect() for simulated in fleet), return_exceptions=True)
    assert [r.reason for r in results if isinstance(r, Exception)] == [pb.Refusal.TOKEN_SPENT] * 10
    assert len(await site.hosts()) == 50
    assert (await site.until(JoinToken, token.name, lambda seen: not seen.spec.reserved)).spec.used == 50
    await site.client.request("DELETE", Host.KIND.path(), params={"labelSelector": site.selector})


async def test_a_hub_killed_between_counting_a_use_and_making_the_host_costs_no_use(site, pair):
    leader, other = pair
    simulated = site.simulate(token := await site.token(), other)
    # With each of its names taken, the hub gets as far as counting it and no further.
    names = candidate_names("", simulated.facts.hostname, fingerprint(simulated.public_key))
    specs = {name: HostSpec(public_key=site.simulate().stored_key) for name in names}
    in_the_way = [await site.client.create(Host(metadata=ObjectMeta(name=n), spec=s)) for n, s in specs.items()]
    async with bare_link(simulated.hub) as link:
        await link.send(pb.AgentMessage(proof=simulated.proof(await challenge(link))))
        with pytest.raises(Refused):
            await link.receive()
    other.stop(signal.SIGKILL)
    assert (await site.get(JoinToken, token.name)).spec.used == 1
    for host in in_the_way:
        await site.client.delete(host)

    assert (await site.simulate(token, leader).refusal()).reason == pb.Refusal.TOKEN_SPENT
    simulated.hub = site.address(leader)
    await simulated.connect()
    assert (await site.get(JoinToken, token.name)).spec.used == 1


async def test_a_copy_at_the_other_hub_is_refused_only_while_the_original_answers(site, pair):
    original = await site.enrol(hub=pair[0])
    copy = site.simulate(hub=pair[1], key=original.key)

    async def refusal_once_the_key_is_known():
        refusal = await copy.refusal()
        return refusal.reason != pb.Refusal.UNKNOWN_KEY and refusal

    assert (await eventually(refusal_once_the_key_is_known, interval=0.2)).reason == pb.Refusal.CLONE
    await site.reaches(Host, original.name, "Cloned", "Cloned")
    await site.flush(original)
    assert original.ended is None

    await original.disconnect()
    await copy.connect()
    assert (await site.get(Host, original.name)).status.link.instance == copy.instance


async def test_of_two_with_one_key_that_reach_two_hubs_at_once_only_one_is_admitted(site, pair):
    token = await site.token(uses=8)
    firsts = [site.simulate(token, pair[0]) for _ in range(8)]
    twins = [(first, site.simulate(token, pair[1], key=first.key, hostname=first.facts.hostname)) for first in firsts]
    await asyncio.gather(*(simulated.connect() for both in twins for simulated in both), return_exceptions=True)
    assert [sum(simulated.name is not None for simulated in both) for both in twins] == [1] * 8
    assert len(await site.hosts()) == (await site.get(JoinToken, token.name)).spec.used == 8


async def test_revoking_cuts_a_connection_to_the_hub_that_does_not_lead(site, pair):
    simulated = await site.enrol(hub=pair[1])
    await site.change(Host, simulated.name, spec={"revoked": True})
    assert (await eventually(lambda: simulated.ended)).reason == pb.Refusal.REVOKED


async def test_handshakes_from_one_address_are_bounded_and_admitted_hosts_are_not_disturbed(site):
    admitted = await site.enrol()
    async with contextlib.AsyncExitStack() as stack:
        links = [await stack.enter_async_context(bare_link(site.address())) for _ in range(130)]
        results = await asyncio.gather(*map(challenge, links), return_exceptions=True)
        refusals = [result for result in results if isinstance(result, Exception)]
        assert len(refusals) == 130 - handshake_limiter.AT_ONCE_FROM_ONE_ADDRESS
        assert all("128 from one address" in str(refusal) for refusal in refusals), refusals
        await site.flush(admitted)
    await site.enrol()


async def test_an_address_that_keeps_failing_is_slowed_down_and_then_let_in(site, pair):
    async def fail():
        async with bare_link(site.address(pair[1])) as link:
            with pytest.raises(Refused) as refused:
                await challenge(link, version=0)
        return str(refused.value)

    async def slowed():
        return any("failures a second" in text for text in await asyncio.gather(*(fail() for _ in range(50))))

    await eventually(slowed, 60, 0)
    assert pair[1].metric("hostward_refusals_total", reason="PROTOCOL") >= handshake_limiter.BURST
    await site.enrol(hub=pair[1])


async def test_the_other_hub_takes_over_when_the_leader_stops(site, pair):
    leader, other = pair
    await site.open_for_machines()
    simulated = await site.enrol(hub=leader)
    assert await asyncio.to_thread(leader.stop) == 0
    simulated.hub = site.address(other)
    await simulated.connect()
    await site.machine()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")


@pytest.mark.extended
async def test_while_the_store_is_away_a_hub_is_not_ready_keeps_its_hosts_and_disowns_no_key(site, pair, started):
    await site.open_for_machines()
    simulated = await site.enrol()
    restart = asyncio.create_task(asyncio.to_thread(started.store.restart_api_server))
    await eventually(lambda: "Cannot watch hosts:" in pair[0].log)
    async with bare_link(site.address()) as link:
        await link.send(pb.AgentMessage(proof=site.simulate().proof(await challenge(link))))
        with pytest.raises(Refused, match="just now"):
            await link.receive()
    assert [pair[0].health(path)[0] for path in ("/healthz", "/readyz")] == [200, 503]

    await restart
    await eventually(lambda: all(hub.health("/readyz")[0] == 200 for hub in pair), 90)
    await site.machine()
    await site.reaches(HostwardMachine, "m", "WaitingForNode", timeout=90)
    assert simulated.ended is None


@pytest.mark.extended
async def test_a_caller_that_gives_no_proof_is_dropped(site):
    async with bare_link(site.address()) as link:
        await challenge(link)
        with pytest.raises(Refused, match="No proof came within the limit of 10s"):
            await asyncio.wait_for(link.receive(), 60)


@pytest.mark.slow
async def test_when_the_leader_is_killed_the_other_leads_and_the_hosts_that_do_not_move_go_offline(site, pair):
    leader, other = pair
    await site.open_for_machines()
    lost, rebooted, spared = [await site.enrol(hub=hub) for hub in (leader, leader, other)]
    leader.stop(signal.SIGKILL)
    await site.simulate(hub=other, key=rebooted.key).connect()  # a new process, for which no one can ask the dead hub
    await site.machine(selector=f"hostward.dev/name={spared.name}")
    await site.reaches(HostwardMachine, "m", "WaitingForNode", timeout=60)
    await site.reaches(Host, lost.name, "Offline", "Connected", timeout=150)
    assert {host.name for host in await site.hosts() if host.status.link} == {rebooted.name, spared.name}
    assert spared.ended is None


async def test_a_challenge_from_one_replica_is_good_at_the_other_and_only_once(pair, site):
    await asyncio.gather(networks.pool(site, 0), networks.define(site))
    for role in roles.manifests():
        await site.client.apply(role, roles.KIND)
    member = await networks.TeamMember.of(site)
    signature = await member.sign(await member.challenge(site.team, hub=pair[1]))
    answers = await asyncio.gather(*(member.bind(site.team, signature, hub=hub) for hub in pair * 2))
    assert sorted(answer["code"] for _, answer in answers) == [0, 2, 2, 2]


async def test_a_graph_is_read_from_any_replica_and_outlives_a_restart_as_does_an_uninstalls_delay(site, pair):
    leader, other = pair
    objects = Objects(site.client, site.team)
    await objects.pod("saved")
    async with agent_for(site, hub=other) as agent:
        member = await networks.TeamMember.of(site)

        async def seen_by(hub):
            status, graph = await member.call("GET", f"namespaces/{site.team}/clusters/edge/topology", hub=hub)
            assert status == 200, graph
            return graph["live"], {node["name"] for node in graph["nodes"] if node["kind"] == "Pod"}

        async def shows(hub, live, *pods):
            async def check():
                return await seen_by(hub) == (live, set(pods))

            await eventually(check, 60)

        await agent.start()
        assert (await agent.cli("install", "topology", "--set", f"namespaces={site.team}")).code == 0
        await shows(leader, False, "saved")
        (first,) = await site.client.list(CapabilityCheckpoint, site.team)
        await objects.pod("new")
        await shows(other, True, "saved", "new")
        (second,) = await site.client.list(CapabilityCheckpoint, site.team)
        assert first == second or second.spec.saved_at - first.spec.saved_at >= timedelta(minutes=1)

        await agent.cli("uninstall", "topology", "--initial-delay", "1h", "--delete-stored-data")
        due = (await site.get(ClusterCapability, "edge-topology")).status.uninstall.due_at
        other.stop(signal.SIGKILL)
        other.launch()  # here, since a hub dies with the thread that started it, and later tests need this one
        assert "saved" in (await seen_by(await asyncio.to_thread(other.wait_until_ready)))[1]
        await site.client.patch(await site.get(ClusterCapability, "edge-topology"), {"status": None}, status=True)
        again = await site.reaches(ClusterCapability, "edge-topology", "Uninstalling")  # as after a restore
        assert again.status.uninstall.due_at == due

        await agent.cli("cancel", "topology", "--no-wait")
        agent.cable.leads_to = leader.link_port
        agent.cable.cut()
        await shows(leader, True, "saved", "new")


@pytest.mark.extended
async def test_signing_out_ends_the_session_in_every_window_and_at_every_replica(site, pair):
    link = (await site.cli("dashboard", "-o", "json")).json()["url"]
    here, there = (f"https://{site.address(hub).web}/ui/" for hub in pair)

    async def statuses(cookie):
        found, headers = [], {"Cookie": f"{cookie['name']}={cookie['value']}"}
        for hub in pair:
            async with visitor(site, hub=hub) as copy, copy.request("GET", "/ui/hosts", headers=headers) as response:
                found.append(response.status)
        return found

    def script(wait, browser):
        driver = browser.driver
        driver.get(link)
        browser.shows("Live", "#live")
        first, (cookie,) = driver.current_window_handle, driver.get_cookies()
        driver.switch_to.new_window("window")
        second = driver.current_window_handle
        driver.get(f"{there}hosts")
        browser.shows("Live", "#live")
        assert wait(statuses(cookie)) == [200, 200]

        driver.switch_to.window(first)
        driver.get(here)
        browser.click("[action$=sign-out] button:last-child")
        browser.shows("Sign in")
        assert wait(statuses(cookie)) == [401, 401]
        driver.switch_to.window(second)
        browser.shows("Sign in")

    with chromium() as browser:
        await drive(script, browser)


@pytest.mark.extended
async def test_the_dashboard_warns_while_no_hub_leads(site):
    async def warns():
        status, page = await admin.get("/ui/")
        assert status == 200
        return "No hub has led for" in page

    async def hand_lease_to(holder, seconds):
        spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": "2020-01-01T00:00:00.000000Z"}
        lease = await site.client.get(Lease, "hub-leader", SYSTEM_NAMESPACE)
        await site.client.patch(lease, {"spec": spec}, checked=False)

    async with visitor(site) as admin:
        assert await admin.use((await site.cli("dashboard", "-o", "json")).json()["url"]) == 303
        assert not await warns()
        await hand_lease_to("gone", 3600)
        try:
            await eventually(warns, 60, 0.5)
        finally:
            await hand_lease_to("", 1)
