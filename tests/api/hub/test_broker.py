"""The broker's protocol over HTTPS, as a team's own program would speak it."""

import asyncio
import json
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from hostward.api.network_definitions import Dhcp, NetworkDefinition, Signer, User
from hostward.base.certs import new_authority
from hostward.hub.runtime.signing import LIFETIME, Keys
from hostward.hub.runtime.store_setup import load_authority
from hostward.wire.broker import Member as Host
from hostward.wire.broker import MembersRequest
from tests.support.hub import environment
from tests.support.networks import TeamMember, define, leases, pool, poolname


@pytest.fixture
async def member(site):
    await asyncio.gather(pool(site, 0), pool(site, 0, "second"))
    await define(site, dhcp=Dhcp(host="absent", interface="eth0"))
    return await TeamMember.of(site)


async def test_a_pool_is_bound_listed_relayed_and_unbound_with_exactly_these_keys(site, member):
    name, network = await poolname(site), f"networks/{site.team}"
    status, answer = await member.bind(site.team, await member.sign(await member.challenge(site.team)))
    assert (status, list(answer), answer["code"]) == (200, ["code", "message"], 0)
    listed = {"poollist": [{"poolName": name, "bindingName": "default"}]}
    assert await member.call("GET", f"{network}/pools") == (200, listed)

    server = f"{network}/teams/{name.rpartition('.')[0]}/dhcp-server"
    assert (await member.call("PUT", server, {"dhcpServerIp": "10.30.0.5"}))[1]["code"] == 0
    assert await member.call("GET", server) == (200, {"dhcpServerIp": "10.30.0.5"})
    status, answer = await member.call("PUT", server, {"dhcpServerIp": "fd00::5"})
    assert (status, answer["code"], "IPv6 is not supported" in answer["message"]) == (400, 1, True)
    for _ in range(2):
        assert (await member.call("DELETE", f"{network}/pools/{name}"))[1]["code"] == 0
    assert await member.call("GET", f"{network}/pools") == (200, {"poollist": []})


async def test_a_signature_that_is_not_the_right_one_is_refused_with_code_2(site, other_site, member):
    name, keys = await poolname(site), Keys.of(await load_authority(site.client))
    stranger = replace_name(Keys.of(new_authority("other")), keys.hub)
    await define(other_site, site)
    used = await member.sign(await member.challenge(site.team))
    assert (await member.bind(site.team, used))[0] == 200
    signatures = {
        "has been used": used,
        "has expired": await member.sign(keys.challenge(site.team, name, time.time() - LIFETIME - 1)),
        "not by the key": stranger.sign(await member.challenge(site.team), name, "bind"),
        "not from this broker": await member.sign(stranger.challenge(site.team, name, time.time())),
        "another pool": await member.sign(await member.challenge(site.team, "second"), "second"),
        "another network": await member.sign(await member.challenge(other_site.team)),
        "is listed for its hub": "not.a.signature",
    }
    for words, signature in signatures.items():
        status, answer = await member.bind(site.team, signature)
        assert (status, answer["code"], words in answer["message"]) == (403, 2, True), answer

    # A team cannot name MACs of its own: what the signer gives it is good for binding alone.
    members = {"members": [{"host": "x", "mac": "02:00:00:00:00:01"}], "gone": []}
    path, signature = f"networks/{site.team}/pools/{name}/members", await member.sign(await member.challenge(site.team))
    assert (await member.call("PATCH", path, members | {"signature": signature}))[1]["code"] == 2
    other = MembersRequest((Host("x", "02:00:00:00:00:02"),), (), "").digest()
    signature = keys.sign(await member.challenge(site.team), name, "members", other)
    assert (await member.call("PATCH", path, members | {"signature": signature}))[1]["code"] == 2
    assert await leases(site) == []


def replace_name(keys, hub):
    return Keys(hub, keys.signing, keys.challenges)


async def test_only_a_listed_signer_is_trusted(site, member):
    keys = Keys.of(new_authority("other"))
    definition, name = await site.get(NetworkDefinition, site.team), f"{keys.hub}.shop.default"
    users = (*definition.spec.users, User(kind="Group", name=f"system:serviceaccounts:{site.team}"))

    async def bind():
        challenge = (await member.call("POST", f"networks/{site.team}/challenges", {"poolname": name}))[1]["challenge"]
        request = {"poolname": name, "bindingName": "default", "signature": keys.sign(challenge, name, "bind")}
        return (await member.call("POST", f"networks/{site.team}/pools", request))[1]

    await site.change(NetworkDefinition, site.team, spec={"users": users})
    assert await bind() == {"code": 2, "message": f"The hub {keys.hub} is not among this network's signers."}
    signer = Signer(hub=keys.hub, public_key=keys.public_key)
    await site.change(NetworkDefinition, site.team, spec={"signers": [replace(signer, hub="another")]})
    assert (await bind())["code"] == 2
    await site.change(NetworkDefinition, site.team, spec={"signers": [signer]})
    assert (await bind())["code"] == 0


async def test_a_team_gets_no_signature_binding_or_list_of_another_teams(site, other_site, member):
    name, network, rival = await poolname(site), f"networks/{site.team}", await TeamMember.of(other_site)
    challenge = await member.challenge(site.team)
    status, answer = await rival.call("POST", f"namespaces/{site.team}/pools/default/sign", {"challenge": challenge})
    assert (status, list(answer)) == (403, ["message"])
    await pool(other_site, 0)
    status, answer = await rival.call(
        "POST", f"namespaces/{other_site.team}/pools/default/sign", {"challenge": challenge}
    )
    assert (status, list(answer)) == (403, ["message"])
    assert (await member.bind(site.team, await member.sign(challenge)))[0] == 200
    assert (
        (await rival.call("GET", f"{network}/pools"))[0] == (await rival.call("GET", "networks/none/pools"))[0] == 404
    )

    teams = [User(kind="Team", name=each.team) for each in (site, other_site)]
    await site.change(NetworkDefinition, site.team, spec={"users": teams})
    assert await rival.call("GET", f"{network}/pools") == (200, {"poollist": []})
    tries = (
        ("POST", f"{network}/challenges", {"poolname": name}),
        ("GET", f"{network}/pools/{name}/members"),
        ("PUT", f"{network}/teams/{name.rpartition('.')[0]}/dhcp-server", {"dhcpServerIp": "10.30.0.5"}),
    )
    assert [(await rival.call(*each))[1]["code"] for each in tries] == [1, 1, 1]
    await rival.call("DELETE", f"{network}/pools/{name}")
    assert len((await member.call("GET", f"{network}/pools"))[1]["poollist"]) == 1
    assert (await site.cli("network", "unbind", site.team, name)).out == f"The pool {name} is unbound.\n"
    rival.token = "expired"
    status, answer = await rival.call("GET", f"{network}/pools")
    assert (status, answer["code"]) == (401, 1)


@pytest.mark.extended
async def test_schemathesis_finds_no_answer_that_the_description_does_not_allow(site, member, tmp_path):
    name = await poolname(site)
    await member.bind(site.team, await member.sign(await member.challenge(site.team)))
    (tmp_path / "openapi.json").write_text(json.dumps((await member.call("GET", "openapi.json"))[1]))
    (tmp_path / "ca.pem").write_text(site.ca)
    known = {"network": site.team, "namespace": site.team, "pool": "default", "poolname": name}
    known["team"] = name.rpartition(".")[0]
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        "openapi.json",
        "--url",
        f"https://{site.address().web}",
    ]
    command += ["--tls-verify", "ca.pem", "--header", f"Authorization: Bearer {member.token}", "--seed", "1"]
    command += ["--max-examples", "15", "--rate-limit", "40/s", "--phases", "coverage,fuzzing"]
    # A challenge that matches the schema need not be one, and the signer rightly says so.
    rule = '[[operations]]\ninclude-operation-id = "signChallenge"\nchecks.positive_data_acceptance.enabled = false\n'
    for parameters in ({}, known):  # with names that are not there, and with those that are
        pinned = "".join(f'"path.{key}" = "{value}"\n' for key, value in parameters.items())
        (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{pinned}{rule}")
        options = {"cwd": tmp_path, "env": environment(tmp_path), "capture_output": True, "text": True, "timeout": 400}
        done = await asyncio.to_thread(subprocess.run, command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Tested: 9" in done.stdout
