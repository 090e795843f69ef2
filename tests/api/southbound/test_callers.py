"""Hostward's tokens and OIDC tokens, and what the holder of each may ask."""

import pytest

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host, HostSpec
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.hub.features.southbound.server import TEMPLATE
from hostward.kube.errors import Invalid
from tests.support.southbound import Caller, new_guid, outcome
from tests.support.southbound_site import wait_for_action, wait_for_outcome
from tests.support.waiting import eventually


def calls_of(caller):
    return caller.beat("INACTIVE"), caller.register(), caller.count("base-v1")


async def codes_of(caller):
    return [(await outcome(call)).partition(":")[0] for call in calls_of(caller)]


async def test_a_token_is_good_for_one_guid_however_that_is_written(site):
    agent, other = await site.with_install_due(), await site.add_host()
    for guid in (agent.guid.upper(), f"{{{agent.guid}}}", f"{{{agent.guid.upper()}", f"{agent.guid}}}"):
        assert await Caller(site.channel, agent.token, guid).beat("INACTIVE") == "REGISTER"
    for guid in (agent.guid, new_guid()):
        assert await codes_of(Caller(site.channel, other.token, guid)) == ["PERMISSION_DENIED"] * 2 + ["OK"]
    for guid in ("", agent.guid[:-1], agent.guid.replace("-", ""), f"{{{{{agent.guid}}}}}"):
        assert await codes_of(Caller(site.channel, agent.token, guid)) == ["INVALID_ARGUMENT"] * 2 + ["OK"]
    stored = (await site.get(Host, agent.name)).spec.southbound_token_hash
    for token in (None, agent.token[:-1], stored, "a.b.c"):
        assert await codes_of(Caller(site.channel, token, agent.guid)) == ["UNAUTHENTICATED"] * 3
    assert agent.token not in (await site.cli("host", "show", agent.name, "-o", "json")).out


async def test_requests_that_make_no_sense_are_refused_by_name(site):
    agent = await site.add_host()
    assert await outcome(agent.beat(7)) == "INVALID_ARGUMENT: 7 is not a status code."
    assert await outcome(agent.count(" ")) == "INVALID_ARGUMENT: templateIdentifier is empty."
    assert (await outcome(agent.call("RegisterCluster", b"\xff"))).startswith("INVALID_ARGUMENT")
    assert (await outcome(agent.count("x" * 5000))).startswith("RESOURCE_EXHAUSTED")
    assert (await outcome(agent.call("Other", b""))).startswith("UNIMPLEMENTED")
    assert site.hub.metric("hostward_southbound_calls_total", method="RegisterCluster", code="INVALID_ARGUMENT")


async def test_a_new_token_takes_over_when_it_is_first_used_and_revoking_ends_both(site):
    first = await site.add_host()

    async def renew():
        added = await site.cli("host", "add", first.name, "--guid", f"{{{first.guid.upper()}}}", "-o", "json")
        return Caller(site.channel, added.json()["token"], first.guid)

    unused, second = await renew(), await renew()
    await wait_for_outcome("OK", lambda: first.beat("INACTIVE"))
    await wait_for_outcome("OK", lambda: second.beat("INACTIVE"))
    for old in (first, unused):
        await wait_for_outcome("UNAUTHENTICATED", lambda old=old: old.beat("INACTIVE"))

    await site.reaches(Host, first.name, "Connected", "Connected")
    third = await renew()
    assert (await site.cli("host", "revoke", first.name)).code == 0
    await site.reaches(Host, first.name, "Offline", "Connected")
    assert "--unrevoke" in (await site.cli("host", "add", first.name, "--guid", first.guid)).error(2)
    await site.cli("host", "approve", first.name, "--unrevoke")
    fourth = await renew()
    await wait_for_outcome("OK", lambda: fourth.beat("INACTIVE"))
    assert await codes_of(second) == await codes_of(third) == ["UNAUTHENTICATED"] * 3
    await site.cli("host", "add", first.name, "--guid", first.guid, "--no-token")
    await wait_for_outcome("UNAUTHENTICATED", lambda: fourth.beat("INACTIVE"))


async def test_a_project_speaks_only_for_its_own_hosts(site, new_project, issuer):
    other = await new_project()
    host = await site.with_install_due("--no-token")
    assert host.token is None
    ours, theirs = (Caller(site.channel, issuer.token(each.team), host.guid.upper()) for each in (site, other))
    unknown = Caller(site.channel, theirs.token, new_guid())

    assert await theirs.beat("ACTIVE") == await unknown.beat("ACTIVE") == "NONE"
    assert await outcome(theirs.register()) == await outcome(unknown.register()) != "OK"
    assert await site.agent_status() is None
    assert (await site.get(Host, host.name)).status.link is None

    assert await ours.beat("INACTIVE") == "REGISTER"
    await site.cli("machine", "delete", "m", "--force")
    await site.reaches(Host, host.name, "Unchecked")
    assert all(await ours.register())
    assert [await caller.beat("ACTIVE") for caller in (theirs, ours)] == ["NONE", "DEREGISTER"]

    await site.cli("host", "revoke", host.name)
    await wait_for_outcome("PERMISSION_DENIED", ours.register)
    assert await codes_of(Caller(site.channel, issuer.token(), host.guid)) == ["UNAUTHENTICATED"] * 3
    assert await codes_of(Caller(site.channel, issuer.token(site.team, exp=1), host.guid)) == ["UNAUTHENTICATED"] * 3


@pytest.mark.extended
async def test_two_hosts_with_one_guid_are_not_guessed_between(site, issuer):
    first = await site.with_install_due()
    metadata = ObjectMeta(name=f"{first.name}-twin", labels={"site": site.team})
    twin = await site.client.create(
        Host(metadata=metadata, spec=HostSpec(southbound_guid=f"{{{first.guid.upper()}}}", approved=True))
    )
    await site.machine("second")
    await site.until(HostwardMachine, "second", lambda machine: machine.status.task)
    assert "have one GUID" in await outcome(Caller(site.channel, issuer.token(site.team), first.guid).register())
    await wait_for_action(first, "INACTIVE", "REGISTER")
    for change in ({"southboundGUID": new_guid()}, {"publicKey": "A" * 43 + "="}):
        with pytest.raises(Invalid):
            await site.client.patch(twin, {"spec": change}, checked=False)


async def test_clusters_are_counted_for_the_caller_alone(site, new_project, issuer):
    other, agent = await new_project(), await site.with_install_due()
    for team, name, template in [(site, "a", "base-v1"), (site, "b", "base-v2"), (other, "c", "base-v1")]:
        await team.client.create(HostwardCluster(metadata=team.meta(name, labels={TEMPLATE: template})))
    await site.client.create(HostwardCluster(metadata=site.meta("d", annotations={TEMPLATE: "base-v1"})))
    theirs = Caller(site.channel, issuer.token(other.team), "")

    async def counted():
        return [await caller.count(name) for caller in (agent, theirs) for name in ("base-v1", "base")] == [2, 0, 1, 0]

    await eventually(counted)
    assert await (await site.add_host()).count("base-v1") == 0


async def test_host_add_says_what_is_wrong_and_can_be_tried_dry(site):
    agent, guid = await site.add_host("--arch", "ARM64"), new_guid()
    assert (await site.get(Host, agent.name)).labels["kubernetes.io/arch"] == "arm64"
    assert agent.guid in (await site.cli("host", "show", agent.name)).out
    assert agent.name in (await site.cli("host", "list", "-l", "kubernetes.io/arch=arm64")).out
    assert "is not a GUID" in (await site.cli("host", "add", "new", "--guid", "1234")).error(2)
    assert "cannot name a host" in (await site.cli("host", "add", "New", "--guid", guid)).error(2)
    assert f"{agent.name} has the GUID" in (await site.cli("host", "add", "new", "--guid", agent.guid.upper())).error(2)
    assert "already" in (await site.cli("host", "add", agent.name, "--guid", guid)).error(2)

    dry = await site.cli("host", "add", "new", "--guid", f" {guid.upper()}\r\n", "--dry-run", "-o", "json")
    assert dry.json()["spec"] == {"southboundGUID": guid, "approved": True}
    assert await site.get(Host, "new") is None
    assert "Intel's agent" in (await site.cli("host", "retire", agent.name)).out
    await wait_for_outcome("UNAUTHENTICATED", lambda: agent.beat("INACTIVE"))


async def test_an_uninstall_is_not_promised_where_no_one_could_be_told(site):
    host, gone = await site.add_host("--no-token"), {"namespace": site.team, "name": "gone", "id": "1"}
    await site.change(Host, host.name, spec={"pool": gone, "machine": gone, "claimID": "c1", "dirty": True})
    assert "No token speaks for" in (await site.cli("host", "release", host.name, "--clean")).error(2)
