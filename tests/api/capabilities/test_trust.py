"""Who may speak for a cluster, and who may use the routes."""

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.kube.errors import Invalid
from hostward.link.connection import Refused, connect
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb
from hostward.wire.token import parse_token
from hostward.wire.topology import Item
from tests.support.cluster_agent import agent_for
from tests.support.networks import TeamMember
from tests.support.waiting import eventually

Reason = pb.Refusal


def dial(site, key, cluster="", token=None):
    enrolment = token and pb.Enrolment(token_name=token.name, token_secret=token.secret)
    proof = pb.Proof(instance="simulated", enrolment=enrolment, cluster_agent=pb.ClusterAgent(cluster=cluster))
    return connect(site.address(), key, lambda: proof)


async def refusal(*arguments, **options):
    with pytest.raises(Refused) as raised:
        async with dial(*arguments, **options):
            pass
    return raised.value.reason


async def token_for(site, cluster="edge"):
    return parse_token((await site.cli("capability", "manifest", "--cluster", cluster, "--token-only")).out)


def pods(sequence, *names, snapshot=False, more=False, team="x"):
    items = [Item("Pod", name, team) for name in names]
    batch = wire.pack(wire.Batch({item.id: msgspec.Raw(msgspec.json.encode(item)) for item in items}))
    data = pb.Data(capability="topology", sequence=sequence, begins_snapshot=snapshot, more=more, batch=batch)
    return pb.AgentMessage(data=data)


async def next_of(link, kind):
    while not (message := await link.receive()).HasField(kind):
        pass
    return getattr(message, kind)


async def test_an_agent_speaks_only_for_its_own_cluster(site, other_site, agent, objects):
    await objects.pod("real")
    await agent.collect()
    async with agent_for(other_site) as other:
        key = Ed25519PrivateKey.generate()
        assert await refusal(site, key, f"{site.team}/edge") == Reason.UNKNOWN_KEY
        await other.cli("install", "topology", "--no-wait")
        async with dial(site, key, f"{site.team}/edge", other.token) as (link, admission):
            assert admission.host == f"{other_site.team}/edge"
            while b'"enabled":true' not in (await next_of(link, "setting")).document:
                pass
            await link.send(pods(1, "forged", snapshot=True, team=site.team))
            await other.shows("Pod", "forged")
        assert await agent.names("Pod") == {"real"}

        # Nor does a team catch another's agent by writing its key.
        theirs = (await site.get(HostwardCluster, "edge")).spec.agent_key
        await other_site.change(HostwardCluster, "edge", spec={"agentKey": theirs})
        await agent.stop()
        await objects.pod("later")
        await agent.start()
        await agent.shows("Pod", "real", "later")
        assert await other.names("Pod") == {"forged"}


async def test_a_token_is_for_one_agent_of_one_cluster_and_a_key_can_be_revoked(site):
    cluster = await site.client.create(HostwardCluster(metadata=site.meta("edge")))
    first, second, name = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate(), str(cluster.key)
    replaced, token = await token_for(site), await token_for(site)
    assert await refusal(site, first, token=replaced) == Reason.BAD_TOKEN
    assert await refusal(site, first, token=await site.token()) == Reason.BAD_TOKEN
    assert "for a cluster's agent" in str(await site.simulate(token).refusal())
    async with dial(site, first, token=token) as (link, _):
        assert await refusal(site, second, token=token) == Reason.TOKEN_SPENT
        with pytest.raises(Invalid, match="would cut the cluster's agent off"):  # as `kubectl replace` would
            await site.change(HostwardCluster, "edge", spec={"agentKey": None})
        assert (await site.cli("capability", "revoke-agent")).code == 0
        with pytest.raises(Refused, match="revoked or replaced"):
            await next_of(link, "task")
    assert await refusal(site, first, name, token) == Reason.TOKEN_SPENT

    token = await token_for(site)
    await site.client.delete(cluster)
    await site.client.create(HostwardCluster(metadata=site.meta("edge")))
    assert await refusal(site, first, token=token) == Reason.BAD_TOKEN


async def test_the_key_stays_in_the_secret_and_a_second_agent_with_it_is_refused(site, agent):
    async def kept():
        data = (await site.get(Secret, agent.secret.name)).data
        return data if "token" not in data else None

    key = Ed25519PrivateKey.from_private_bytes(msgspec.convert((await eventually(kept))["key"].decode(), bytes))
    assert await refusal(site, key, f"{site.team}/edge") == Reason.CLONE
    before = (await site.get(HostwardCluster, "edge")).spec.agent_key
    await agent.stop()
    await agent.apply_manifest()
    await agent.start()
    assert (await site.get(HostwardCluster, "edge")).spec.agent_key == before


async def test_a_gap_brings_a_new_snapshot_and_half_a_snapshot_replaces_nothing(site):
    async with agent_for(site) as agent:
        key = Ed25519PrivateKey.generate()
        async with dial(site, key, token=agent.token) as (link, _):
            await link.send(pods(1, "unasked", snapshot=True))
            await agent.cli("install", "topology", "--no-wait")
            assert (await next_of(link, "resync")).capability == "topology"
            assert "no topology" in (await site.cli("topology", "show")).error(2)
            await link.send(pods(2, "a", snapshot=True))
            await link.send(pods(3, "b"))
            await link.send(pods(5, "c"))
            await next_of(link, "resync")
            assert (await agent.names("Pod"), await agent.live_graph()) == ({"a", "b"}, None)
            await link.send(pods(6, "d", snapshot=True, more=True))
            await link.send(pb.AgentMessage(data=pb.Data(capability="topology", sequence=7, batch=b"rubbish")))
            await next_of(link, "resync")
            assert await agent.names("Pod") == {"a", "b"}


async def test_a_team_has_every_operation_over_https_and_none_on_anothers_cluster(site, other_site, agent):
    cluster = f"namespaces/{site.team}/clusters/edge"
    one = f"{cluster}/capabilities/topology"
    member = await TeamMember.of(site)
    call = member.call

    async def ok(*arguments):
        status, answer = await call(*arguments)
        assert status == 200, answer
        return answer

    async def uninstall_is(state):
        return (await ok("GET", f"{one}/uninstall/status"))["state"] == state

    assert [each["name"] for each in (await ok("GET", "capabilities"))["items"]] == ["topology", "node-state"]
    assert (await ok("GET", "capabilities/topology"))["storesData"]
    assert (await ok("GET", "capabilities/topology/status"))["state"] == "Installed"
    for path in ("capabilities/metrics", f"{one}/status", f"{one}/uninstall/status", f"{cluster}/topology"):
        assert (await call("GET", path))[0] == 404
    assert (await ok("POST", f"{one}/can-install"))["status"] == "Success"
    assert (await ok("POST", f"{one}/install", {"config": {"kinds": ["Secret"]}}))["status"] == "Error"
    assert (await ok("POST", f"{one}/install", {"config": {"namespaces": [site.team]}}))["status"] == "Success"
    assert (await eventually(lambda: ok("GET", f"{cluster}/topology?fold=true")))["nodes"]
    assert (await call("POST", f"{one}/uninstall", {"deleteData": True}))[0] == 400
    await ok("POST", f"{one}/uninstall", {"initialDelay": 3600 * 10**9})
    assert await uninstall_is("Pending")
    await site.reaches(ClusterCapability, "edge-topology", "Uninstalling")
    await ok("POST", f"{one}/uninstall/cancel")
    await eventually(lambda: uninstall_is("Canceled"))
    await ok("POST", f"{one}/uninstall")
    await eventually(lambda: uninstall_is("Completed"))
    assert (await call("POST", f"{one}/uninstall/cancel"))[0] == 409
    assert not (await ok("GET", f"{one}/status"))["enabled"]
    assert "image: r.example/h:1" in (await ok("POST", f"{cluster}/installer", {"image": "r.example/h:1"}))["manifest"]
    assert (await call("POST", f"{cluster}/installer", {"image": "a\nb: c"}))[0] == 400

    member.token = "wrong"
    assert (await call("GET", "capabilities"))[0] == 401
    call = (await TeamMember.of(other_site)).call
    described = (await call("GET", "capabilities.openapi.json"))[1]["paths"]
    theirs = {"namespace": site.team, "cluster": "edge", "capability": "topology"}
    routes = [(verb, path) for path, verbs in described.items() for verb in verbs if "{namespace}" in path]
    assert [(await call(verb, path.format(**theirs)[4:]))[0] for verb, path in routes] == [403] * 8
    for query in (f"team={site.team}&host=x", "host=x"):
        assert (await call("GET", f"impact?{query}"))[0] == 403
    host = await site.enrol()
    assert (await call("GET", f"impact?team={other_site.team}&host={host.name}"))[1]["unmatched"] == [host.name]
