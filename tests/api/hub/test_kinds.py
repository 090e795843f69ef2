"""Tests the validation and the field descriptions of Hostward's CRDs on a real API server."""

import json

import pytest

from hostward.api import crds
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.pools import HostGrant, HostPool
from hostward.api.releases import KubernetesRelease
from hostward.api.tasks import HostTask
from hostward.api.tokens import JoinToken
from hostward.kube.errors import Invalid

KEY = "A" * 43 + "="
TOKEN = {"secretHash": "0" * 64, "expiresAt": "2040-01-01T00:00:00Z"}
TASK = {"host": "h", "action": "Install", "claimID": "c"}
FILE = {"name": "kubelet", "arch": "amd64", "url": "https://mirror.example/kubelet", "sha256": "0" * 64}
HOLDER = {"namespace": "a", "name": "b", "id": "c"}


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


async def create(site, cls, spec, name="", **params):
    manifest = {"apiVersion": cls.KIND.api_version, "kind": cls.KIND.name, "metadata": {"name": name or site.team}}
    await site.client.request("POST", cls.KIND.path(site.team), manifest | {"spec": spec}, params=params)


async def test_kubectl_explain_has_a_description_for_every_field(site, kubectl):
    for version in {cls.KIND.api_version for cls in crds.KINDS}:
        served = json.loads(await site.client.request("GET", f"/openapi/v3/apis/{version}"))["components"]["schemas"]
        for cls in (cls for cls in crds.KINDS if cls.KIND.api_version == version):
            (schema,) = (schema for name, schema in served.items() if name.endswith(f".{cls.KIND.name}"))
            assert schema["description"]
            assert list(undescribed(schema, cls.KIND.name)) == []
    assert "The HostPool that gives it a host." in await kubectl("explain", "hostwardmachine.spec.pool")


async def test_kubectl_gets_every_kind_by_one_category(site, kubectl):
    await site.open_for_machines()
    await site.reaches(HostPool, "default", "FollowsMachines")
    table = await kubectl("get", "hostward", "-n", site.team)
    assert f"hostgrant.hostward.dev/{site.team}" in table
    assert "FollowsMachines" in table


@pytest.mark.parametrize(
    ("cls", "spec", "words"),
    [
        (HostGrant, {"namespace": "hostward-system"}, "no grant may name hostward-system"),
        (HostGrant, {"namespace": "Team A"}, "spec.namespace"),
        (HostPool, {"selector": {"matchLabels": {"a b": "c"}}}, "spec.selector.matchLabels"),
        (HostPool, {"selector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "matchExpressions.0.*values"),
        (Host, {}, "publicKey is required"),
        (Host, {"publicKey": "short"}, "spec.publicKey"),
        (Host, {"publicKey": KEY, "machine": HOLDER}, "must have a pool"),
        (JoinToken, TOKEN | {"uses": 0}, "spec.uses"),
        (JoinToken, TOKEN | {"expiresAt": "tomorrow"}, "spec.expiresAt"),
        (JoinToken, TOKEN | {"labels": {"rack": "4 and 5"}}, "spec.labels.rack"),
        (KubernetesRelease, {"version": "1.34", "artifacts": [FILE]}, "spec.version"),
        (KubernetesRelease, {"version": "1.34.3", "artifacts": [FILE | {"url": "file:///x"}]}, "artifacts.0..url"),
        (HostwardCluster, {"controlPlaneEndpoint": {"host": "a;b", "port": 1}}, "controlPlaneEndpoint.host"),
        (HostwardMachine, {"stepTimeout": "2d"}, "spec.stepTimeout"),
        (HostTask, TASK | {"action": "Shell"}, "spec.action"),
        (HostTask, {"host": "h", "action": "Install"}, "claimID is required"),
        (HostTask, TASK | {"action": "UpgradeAgent"}, "build and connectTimeout"),
        (AgentUpgrade, {"connectTimeout": "1s"}, "between 15s and 1h"),
        (AgentUpgrade, {"build": "latest"}, "spec.build"),
        (AgentMove, {"host": "a;b"}, "spec.host"),
        (AgentMove, {"host": "hub.example.com"}, "the name must be hub"),
    ],
)
async def test_the_store_refuses_bad_input_naming_the_field(site, cls, spec, words):
    with pytest.raises(Invalid, match=words):
        await create(site, cls, spec, dryRun="All")


async def test_a_hosts_name_must_suit_a_node(site):
    with pytest.raises(Invalid, match="DNS label"):
        await create(site, Host, {"publicKey": KEY}, name="a.b")


@pytest.mark.parametrize(
    ("cls", "spec", "change", "words"),
    [
        (Host, {"publicKey": KEY}, {"publicKey": "B" + KEY[1:]}, "publicKey cannot be changed"),
        (JoinToken, TOKEN, {"secretHash": "1" * 64}, "secretHash cannot be changed"),
        (HostwardMachine, {"providerID": "a"}, {"providerID": None}, "providerID cannot be changed"),
        (HostwardMachine, {}, {"pool": "other"}, "pool cannot be changed"),
        (HostwardMachine, {"cluster": "a"}, {"cluster": "b"}, "cluster cannot be changed"),
        (HostTask, TASK, {"host": "other"}, "a task cannot be changed"),
    ],
)
async def test_what_identifies_an_object_cannot_be_changed(site, cls, spec, change, words):
    await create(site, cls, spec)
    with pytest.raises(Invalid, match=words):
        await site.change(cls, site.team, spec=change)
