"""Tests authentication and authorization on the hub's HTTPS port, and the hub's log."""

import json
import ssl

import aiohttp
import pytest
from aiohttp import web

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.base import certs
from hostward.base.limiters import TokenBucket
from hostward.hub.web.callers import Callers
from hostward.kube.tls import tls_context
from hostward.wire.token import SERVER_NAME
from tests.support.hub import hostward
from tests.support.waiting import eventually


async def ask(site, team, token=None, pair=None):
    tls = tls_context(site.ca.encode(), *((pair.certificate, pair.key) if pair else (b"", b"")))
    url = f"https://{site.address().web}/v1/namespaces/{team}/hosts"
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        aiohttp.ClientSession() as session,
        session.get(url, ssl=tls, headers=headers, server_hostname=SERVER_NAME) as response,
    ):
        return response.status, await response.json()


def store_certificate(hub, user, groups=()):
    certificate = (hub.data_dir / "pki/ca.crt").read_bytes()
    authority = certs.KeyPair(certificate, (hub.data_dir / "pki/ca.pem").read_bytes().removeprefix(certificate))
    return certs.issue(authority, user, certs.ALWAYS, groups=groups)


async def held_host(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    return simulated


@pytest.mark.parametrize("token", [None, "not-a-token", "x" * 5000])
async def test_a_caller_that_the_store_does_not_know_gets_401(site, token):
    status, body = await ask(site, site.team, token)
    assert (status, list(body)) == (401, ["message"])


async def test_a_service_account_sees_only_the_team_that_rbac_gives_it(site, other_site):
    simulated, token = await held_host(site), await site.service_account_token("robot")
    status, body = await ask(site, site.team, token)
    assert status == 403
    assert f"robot may not list hostpools in {site.team}" in body["message"]

    await site.allow({"kind": "ServiceAccount", "name": "robot", "namespace": site.team}, "hostpools")

    async def names():
        return [host["metadata"]["name"] for host in (await ask(site, site.team, token))[1].get("items", ())]

    assert await eventually(names) == [simulated.name]
    assert (await ask(site, other_site.team, token))[0] == 403


async def test_a_team_does_not_learn_the_name_of_its_hosts_twin(site, other_site):
    simulated, twin = await held_host(site), await other_site.enrol(machine_id=site.team)
    simulated.facts.machine_id = site.team
    await simulated.send_facts()
    await site.until(Host, simulated.name, lambda host: host.status.same_hardware_as == twin.name)
    await site.allow({"kind": "ServiceAccount", "name": "robot", "namespace": site.team}, "hostpools")
    token = await site.service_account_token("robot")

    async def shown():
        return (await ask(site, site.team, token))[1].get("items")

    assert twin.name not in str(await eventually(shown))


@pytest.mark.parametrize("credential", ["certificate", "token"])
async def test_host_list_shows_a_team_user_only_the_teams_hosts(site, other_site, hub, tmp_path, credential):
    ours, theirs = await held_host(site), await held_host(other_site)
    await site.enrol()
    if credential == "token":
        user = {"token": await site.service_account_token("robot")}
        await site.allow({"kind": "ServiceAccount", "name": "robot", "namespace": site.team}, "hostpools")
    else:
        pair = store_certificate(hub, "dana", [site.team])
        user = {"client-certificate-data": pair.certificate, "client-key-data": pair.key}
        await site.allow({"kind": "Group", "name": site.team}, "hostpools")
    (tmp_path / "config").write_text(site.kubeconfig_with(user))

    async def run(*words, team=site.team):
        return await hostward(tmp_path, "host", *words, "-n", team, KUBECONFIG=str(tmp_path / "config"))

    async def listed():
        return [host["metadata"]["name"] for host in (await run("list", "-o", "json")).json()]

    assert await eventually(listed) == [ours.name]
    assert ours.name in (await run("show", ours.name)).out
    assert "There is no host" in (await run("show", theirs.name)).error(2)
    assert "may not list" in (await run("list", team=other_site.team)).error(1)
    assert "forbidden" in (await run("revoke", ours.name)).error(1)


async def test_a_certificate_from_another_ca_is_refused(site, hub):
    assert (await ask(site, site.team, pair=store_certificate(hub, "root", ["system:masters"])))[0] == 200
    forged = certs.issue(certs.new_authority("hostward-store"), "root", certs.ALWAYS, groups=["system:masters"])
    with pytest.raises((aiohttp.ClientError, ssl.SSLError)):
        await ask(site, site.team, pair=forged)


async def test_the_health_port_says_how_the_hub_stands(site, hub):
    assert [hub.health(path) for path in ("/healthz", "/readyz")] == [(200, "ok\n")] * 2
    refused = hub.metric("hostward_refusals_total", reason="UNKNOWN_KEY")
    await site.simulate().refusal()
    await site.enrol(approve=False)
    assert hub.metric("hostward_refusals_total", reason="UNKNOWN_KEY") == refused + 1
    await eventually(lambda: hub.metric("hostward_agents") == hub.metric("hostward_leader") == 1)
    await eventually(lambda: hub.metric("hostward_hosts", phase="Pending") >= 1)


async def test_each_line_of_the_json_log_is_one_object(site, hub):
    simulated = await site.enrol()
    await eventually(lambda: f"{simulated.name} connected" in hub.log)
    whole_lines = hub.log.split("\n")[:-1]
    assert all({"event", "level", "timestamp"} <= json.loads(line).keys() for line in whole_lines)


async def test_a_token_that_has_passed_is_still_checked_when_wrong_ones_have_used_the_rate_up(site):
    callers, token = Callers(site.client), await site.service_account_token("robot")
    callers._token_reviews = TokenBucket(per_second=1e-9, burst=2)
    known = await callers.user_with(token)
    for refusal in web.HTTPUnauthorized, web.HTTPTooManyRequests:
        with pytest.raises(refusal):
            await callers.user_with("wrong")
    assert await callers.user_with(token) == known
