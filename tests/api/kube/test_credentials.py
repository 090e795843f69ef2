"""Tests the client's certificates, tokens and exec plugins, and its check of the server."""

import base64
import dataclasses
import ipaddress
import json
import sys
from urllib.parse import urlsplit

import aiohttp
import pytest
import yaml

from hostward.base import certs
from hostward.kube import address_guard
from hostward.kube.client import Client
from hostward.kube.config import in_cluster, load_kubeconfig, parse_untrusted_kubeconfig, self_contained
from hostward.kube.errors import Forbidden, KubeError, Unreachable

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
V1 = "client.authentication.k8s.io/v1"
PLUGIN = """\
#!/bin/sh
cd "$FOLDER"
printf '%s\\n' "$KUBERNETES_EXEC_INFO" >> calls
exec cat "$1"
"""


def name_in(review):
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


async def who(client):
    return name_in(json.loads(await client.request("POST", REVIEWS, REVIEW)))


def b64(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def token_for(client, ns):
    async def mint(name):
        accounts = f"/api/v1/namespaces/{ns}/serviceaccounts"
        await client.request("POST", accounts, {"metadata": {"name": name}})
        return json.loads(await client.request("POST", f"{accounts}/{name}/token", {"spec": {}}))["status"]["token"]

    return mint


@pytest.fixture
def pair_for(store):
    pem = (store.kubeconfig.parent / "pki/ca.pem").read_bytes()
    return lambda name: certs.issue(certs.KeyPair(pem, pem), name, certs.ALWAYS)


@pytest.fixture
def as_user(store, tmp_path):
    def load(user):
        config = yaml.safe_load(store.kubeconfig.read_text())
        config["users"][0]["user"] = user
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return Client(load_kubeconfig([tmp_path / "config"]))

    return load


@pytest.fixture
def plugin(tmp_path):
    class Plugin:
        def user(self, version=V1, **more):
            env = [{"name": "FOLDER", "value": str(tmp_path)}]
            return {"exec": {"apiVersion": version, "command": "./plugin", "args": ["answer"], "env": env} | more}

        def answer(self, version=V1, **status):
            (tmp_path / "answer").write_text(json.dumps({"apiVersion": version, "status": status}))

        def calls(self):
            return [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]

    (tmp_path / "plugin").write_text(PLUGIN)
    (tmp_path / "plugin").chmod(0o700)
    return Plugin()


async def test_an_inline_certificate(as_user, pair_for):
    pair = pair_for("ann")
    async with as_user({"client-certificate-data": b64(pair.certificate), "client-key-data": b64(pair.key)}) as client:
        assert await who(client) == "ann"
        with pytest.raises(Forbidden, match="cannot list"):
            await client.request("GET", "/api/v1/secrets")


async def test_certificate_files_are_read_again_once_both_have_changed(as_user, pair_for, tmp_path):
    old, new = pair_for("old"), pair_for("new")
    async with as_user({"client-certificate": "crt", "client-key": "key"}) as client:
        for certificate, key, name in [(old, old, "old"), (new, old, "old"), (new, new, "new")]:
            (tmp_path / "crt").write_bytes(certificate.certificate)
            (tmp_path / "key").write_bytes(key.key)
            assert await who(client) == name


async def test_a_token(as_user, token_for):
    async with as_user({"token": await token_for("bob")}) as client:
        assert await who(client) == "bob"
    async with as_user({"token": "wrong"}) as client:
        with pytest.raises(Forbidden, match="did not accept the credentials") as refusal:
            await who(client)
    assert refusal.value.code == 401


async def test_a_token_file_that_rotates(as_user, token_for, tmp_path):
    async with as_user({"tokenFile": "token"}) as client:
        with pytest.raises(KubeError, match="Cannot read"):
            await who(client)
        for token, name in [(await token_for("old"), "old"), ("", "old"), (await token_for("new"), "new")]:
            (tmp_path / "token").write_text(token + "\n")
            assert await who(client) == name


async def test_in_a_pod(access, token_for, tmp_path):
    for name, text in {"ca.crt": access.authority.decode(), "token": await token_for("pod"), "namespace": "x"}.items():
        (tmp_path / name).write_text(text)
    environ = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(urlsplit(access.server).port)}
    async with Client(in_cluster(environ, tmp_path)) as client:
        assert (await who(client), client.access.namespace) == ("pod", "x")


async def test_impersonation(store, as_user):
    admin = yaml.safe_load(store.kubeconfig.read_text())["users"][0]["user"]
    async with as_user(admin | {"as": "dana"}) as client:
        assert await who(client) == "dana"


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
async def test_a_plugins_token_is_kept_until_it_expires(store, as_user, token_for, plugin, version):
    async with as_user(plugin.user(version, provideClusterInfo=True, interactiveMode="Never")) as client:
        plugin.answer(version, token=await token_for("brief"), expirationTimestamp="2001-01-01T00:00:00Z")
        assert await who(client) == "brief"
        plugin.answer(version, token=await token_for("lasting"), expirationTimestamp="2999-01-01T00:00:00Z")
        assert [await who(client), await who(client)] == ["lasting", "lasting"]
    info, _ = plugin.calls()
    assert (info["apiVersion"], info["kind"], info["spec"]["interactive"]) == (version, "ExecCredential", False)
    assert info["spec"]["cluster"]["server"] == store.url


async def test_a_refused_plugin_is_asked_again_once_and_may_give_a_certificate(as_user, pair_for, plugin):
    async with as_user(plugin.user()) as client:
        plugin.answer(token="revoked")
        with pytest.raises(Forbidden):
            await who(client)
        pair = pair_for("eve")
        plugin.answer(clientCertificateData=pair.certificate.decode(), clientKeyData=pair.key.decode())
        assert await who(client) == "eve"
    assert len(plugin.calls()) == 3


@pytest.mark.parametrize(
    ("command", "args", "message"),
    [
        ("./absent", [], "cannot be run: No such file or directory. Install it."),
        ("false", [], "exit code 1"),
        ("echo", ["hunter2"], "did not print an ExecCredential"),
        ("echo", ['{"apiVersion": "v0", "status": {"token": "hunter2"}}'], "did not answer in"),
        (sys.executable, ["-c", f'print(\'{{"apiVersion": "{V1}", "status": {{}}}}\')'], "neither a token"),
    ],
)
async def test_a_failing_plugin_is_explained(as_user, plugin, command, args, message):
    async with as_user(plugin.user(command=command, args=args, installHint="Install\nit.")) as client:
        with pytest.raises(KubeError, match=message) as failure:
            await who(client)
    assert "hunter2" not in str(failure.value)


async def test_the_server_must_match_the_authority_and_the_name(access):
    for change in ({"authority": certs.new_authority("other").certificate}, {"tls_server_name": "other.example"}):
        async with Client(dataclasses.replace(access, **change)) as client:
            with pytest.raises(Unreachable, match="certificate is not trusted"):
                await who(client)
    for change in ({"authority": b"", "insecure": True}, {"tls_server_name": "localhost"}):
        async with Client(dataclasses.replace(access, **change)) as client:
            assert await who(client)


async def test_peer_credentials_prove_the_same_user(access, client, as_user, token_for):
    async with as_user({"token": await token_for("bob")}) as by_token, aiohttp.ClientSession() as session:
        for caller in (client, by_token):
            context, headers = await caller.peer_credentials(access.authority.decode())
            assert len(context.get_ca_certs()) == 1
            async with session.post(access.server + REVIEWS, json=REVIEW, ssl=context, headers=headers) as response:
                assert name_in(await response.json()) == await who(caller)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_teams_kubeconfig_works_unless_its_server_resolves_off_limits(store, monkeypatch, host):
    access = parse_untrusted_kubeconfig(self_contained([store.kubeconfig]).replace(b"127.0.0.1", host.encode()))
    async with Client(access) as client:
        assert await who(client)
    # Loopback stands in for link-local, so that nothing else is dialled even if the guard is broken.
    monkeypatch.setattr(address_guard, "is_blocked_address", lambda address: ipaddress.ip_address(address).is_loopback)
    async with Client(access) as client:
        with pytest.raises(Unreachable, match="link-local"):
            await who(client)
