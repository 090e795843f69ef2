"""What the hub stores, sends and refuses for a cluster whose nodes use the API proxy."""

import msgspec
import pytest
import yaml

from hostward.api.api_servers import ApiServerSet
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.kube.errors import Invalid
from hostward.wire import api_proxy
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import API_PROXY_SETTING
from tests.support import new_cluster
from tests.support.hub_site import message_of
from tests.support.new_cluster import VERSION, create, files_for
from tests.support.waiting import eventually

hosts = new_cluster.hosts


def setting_of(simulated):
    found = simulated.settings.get(API_PROXY_SETTING)
    return msgspec.json.decode(found.document, type=api_proxy.Document) if found else api_proxy.Document(0)


async def change_facts(site, simulated, **facts):
    simulated.facts.ClearField("features")
    simulated.facts.MergeFrom(pb.Facts(**facts))
    await simulated.send_facts()
    features = tuple(simulated.facts.features)
    await site.until(Host, simulated.name, lambda host: host.status.facts.features == features)


async def test_every_node_learns_every_control_plane_and_no_kubeconfig_names_the_proxy(site, hosts):
    assert (await create(site, hosts, "--control-planes", "3")).code == 0
    files = await files_for(hosts[0])
    _, whole = yaml.safe_load_all(files["/etc/kubernetes/hostward-join.yaml"])
    assert whole["controlPlaneEndpoint"] == api_proxy.ENDPOINT
    servers = [f"{each.address}:6443" for each in hosts]
    for simulated, own in zip(hosts, servers, strict=True):
        await eventually(lambda simulated=simulated: sorted(setting_of(simulated).servers) == sorted(servers))
        assert setting_of(simulated).servers[0] == setting_of(simulated).local == own
    assert (await site.get(HostwardCluster, "shop")).spec.control_plane_endpoint is None

    hubs = yaml.safe_load((await site.until(Secret, "shop-kubeconfig", bool)).data["value"])
    persons = yaml.safe_load((await site.cli("cluster", "kubeconfig", "shop")).out)
    assert [each["cluster"]["server"] for each in hubs["clusters"]] == [f"https://{servers[0]}"]
    assert {each["cluster"]["server"] for each in persons["clusters"]} == {f"https://{each}" for each in servers}

    await hosts[0].send(setting_report=pb.SettingReport(name=API_PROXY_SETTING, error="No space left"))
    await site.until(HostwardMachine, f"shop-{hosts[0].name}", lambda m: m.status.api_proxy.error == "No space left")

    assert (await site.cli("machine", "delete", f"shop-{hosts[2].name}", "--timeout", "1m")).code == 0
    await eventually(lambda: sorted(setting_of(hosts[1]).servers) == sorted(servers[:2]))
    await eventually(lambda: setting_of(hosts[2]) == api_proxy.Document(api_proxy.VERSION))
    await site.client.delete(await site.get(ApiServerSet, "shop"))
    await site.until(ApiServerSet, "shop", lambda found: found and len(found.spec.servers) == 2)


async def test_a_virtual_ip_and_a_name_for_it_go_into_the_certificate_and_cannot_be_changed(site, hosts):
    for address, words in [("10.0.0.1/24", "must be an IPv4"), (hosts[1].address, "is an address of host")]:
        assert words in (await create(site, hosts, "--virtual-ip", address)).error(2)
    assert "on no network that has" in (await create(site, hosts, "--virtual-ip", "127.0.10.1")).error(2)

    assert (await create(site, hosts, "--virtual-ip", "127.0.9.250", "--endpoint", "localhost:1")).code == 0
    _, whole = yaml.safe_load_all((await files_for(hosts[0]))["/etc/kubernetes/hostward-join.yaml"])
    assert whole["controlPlaneEndpoint"] == api_proxy.ENDPOINT
    assert whole["apiServer"]["certSANs"] == ["127.0.9.250", "localhost"]
    for other in "127.0.9.251", None:
        with pytest.raises(Invalid, match="virtualIP cannot be changed"):
            await site.change(HostwardCluster, "shop", spec={"virtualIP": other})


async def test_a_host_whose_agent_cannot_run_the_proxy_is_refused_by_name_until_it_is_upgraded(site, hosts):
    old = hosts[1]
    await change_facts(site, old, agent_version="0.1.0")
    assert f"Host {old.name} cannot run the proxy" in (await create(site, hosts)).error(2)
    assert (await create(site, hosts, "--endpoint", hosts[0].address, "--dry-run")).code == 0

    manifest = yaml.safe_load((await create(site, hosts[:1], "--dry-run", "-o", "json")).out)["items"][0]
    await site.client.request("POST", HostwardCluster.KIND.path(site.team), manifest)
    flags = ("--cluster", "shop", "--host", old.name, "--control-plane", "--version", VERSION, "--no-wait")
    assert (await site.cli("machine", "create", "m", *flags)).code == 0
    assert f"agents upgrade {old.name}" in message_of(await site.reaches(HostwardMachine, "m", "ApiProxyUnsupported"))
    assert not old.got("task")
    await change_facts(site, old, features=["api-proxy"])
    assert api_proxy.SERVERS_FILE in await files_for(old)
