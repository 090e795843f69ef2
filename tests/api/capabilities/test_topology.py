"""What the real agent collects from a real API server, and what the commands make of it."""

import json
import random
import secrets
import zlib
from xml.etree import ElementTree

import pytest

from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node, NodeSpec
from hostward.api.meta import ObjectMeta
from hostward.base.clock import now
from hostward.cluster.topology.items import SOURCES
from hostward.hub.features.capabilities.checkpoints import Checkpoints, pack
from hostward.hub.features.capabilities.topology.graph import graph_of
from hostward.hub.features.capabilities.topology.inventory import Inventory
from hostward.kube.codec import decode, to_json
from tests.support.cluster_agent import agent_for, create_web_shop, pod_status
from tests.support.hub_site import message_of
from tests.support.tcp_relay import TcpRelay
from tests.support.waiting import eventually

HIDDEN = "hunter2-must-not-leave"


async def test_the_graph_goes_from_an_ingress_to_a_pool_and_says_what_a_host_takes_with_it(site, objects):
    await site.open_for_machines()
    host, idle = await site.enrol(labels={"rack": site.team}), await site.enrol()
    await site.machine(selector=f"rack={site.team}")
    await site.register_node()
    near, far, team = host.name, f"{site.team}-far", site.team
    await site.client.create(Node(metadata=ObjectMeta(name=far, labels={"zone": team})))
    await create_web_shop(objects, near, far)
    async with agent_for(site) as agent:
        assert "What runs on" in (await site.cli("topology", "impact", near)).error(1)
        await (await agent.start()).collect()

        edges = {(e["from"], e["label"], e["to"]) for e in (await agent.graph("--around", "ingress/admin"))["edges"]}
        assert edges >= {
            (f"Ingress/{team}/admin", "routes to", f"Service/{team}/db"),
            (f"Service/{team}/db", "routes to", f"Pod/{team}/db-0"),
            (f"StatefulSet/{team}/db", "owns", f"Pod/{team}/db-0"),
            (f"PodDisruptionBudget/{team}/db", "protects", f"Pod/{team}/db-0"),
            (f"Pod/{team}/db-0", "contains", f"Container/{team}/db-0/main"),
            (f"Pod/{team}/db-0", "mounts", f"PersistentVolumeClaim/{team}/data"),
            (f"Pod/{team}/db-0", "runs on", f"Node/{near}"),
            (f"Node/{near}", "made by", "Machine/m"),
            ("Machine/m", "holds", f"Host/{near}"),
            (f"Host/{near}", "in", "Pool/default"),
        }
        assert not any("web" in start or "web" in end for start, _, end in edges)

        tree = (await site.cli("topology", "show", "--in-namespace", team)).out
        print(tree)
        for line in (
            "Pod web-1-* x3",
            "NodePort, 3/3 endpoints ready; routes to 3 pods",
            "ExternalName pay.example.com",
        ):
            assert line in tree
        picture = ElementTree.fromstring((await site.cli("topology", "show", "--in-namespace", team, "-o", "svg")).out)
        assert {"3 x Pod", "db-0", near} <= set(picture.itertext())

        for words in ([near], ["-l", f"rack={team}"]):
            (lost,) = (await site.cli("topology", "impact", *words, "-o", "json")).json()["clusters"]
            assert [(w["kind"], w["name"], w["ready"], w["left"]) for w in lost["workloads"]] == [
                ("StatefulSet", "db", 1, 0),
                ("Deployment", "web", 3, 2),
            ]
            assert [(s["name"], s["ingresses"]) for s in lost["services"]] == [("db", ["admin"])]
            assert ([b["name"] for b in lost["budgets"]], lost["hosts"]) == (["db"], [near])
        for words in ([far], ["-l", f"zone={team}"]):
            said = (await site.cli("topology", "impact", *words)).out
            print(said)
            assert f"PodDisruptionBudget {team}/web  2 pods must leave. It allows 1 eviction" in said
        assert (await site.cli("topology", "impact", idle.name)).out == f"In no cluster: {idle.name}.\n"
        await objects.pod("by-hand", idle.name)

        async def is_also_a_node():
            return f"Pod {team}/by-hand" in (await site.cli("topology", "impact", idle.name)).out

        await eventually(is_also_a_node)
        assert "named typo" in (await site.cli("topology", "impact", "typo")).error(2)
        assert "has no 'pod/typo'" in (await site.cli("topology", "show", "--around", "pod/typo")).error(2)


async def test_a_node_that_claims_another_teams_host_is_joined_to_nothing(site, other_site, agent):
    await other_site.open_for_machines()
    host = await other_site.enrol()
    await other_site.machine()
    theirs = await other_site.register_node()
    await site.client.create(
        Node(metadata=ObjectMeta(name=site.team), spec=NodeSpec(provider_id=theirs.spec.provider_id))
    )
    await agent.collect()
    assert {host.name, site.team} <= await agent.names("Node")
    assert await agent.names("Host") == await agent.names("Machine") == set()


async def test_secrets_environment_annotations_and_messages_stay_in_the_cluster(site, agent, objects):
    container = {"env": [{"name": "PASSWORD", "value": HIDDEN}], "args": [HIDDEN], "command": [HIDDEN]}
    volumes = {"volumes": [{"name": "s", "secret": {"secretName": HIDDEN}}]}
    await objects.pod("leaky", ready=None, container=container, annotations={"note": HIDDEN}, spec=volumes)
    await objects.set_status("Pod", "leaky", pod_status(False, HIDDEN))
    await agent.collect()
    (saved,) = await eventually(lambda: site.client.list(CapabilityCheckpoint, site.team))
    sent = zlib.decompress(saved.spec.data).decode()
    assert ("leaky" in sent, "CrashLoopBackOff" in sent, HIDDEN in sent, "PASSWORD" in sent) == (
        True,
        True,
        False,
        False,
    )
    for verb, resource in (("list", "secrets"), ("get", "secrets"), ("list", "configmaps"), ("patch", "pods")):
        assert not await agent.may(verb, resource, namespace=site.team)


async def test_a_forbidden_kind_is_a_condition_and_what_was_known_of_it_is_kept(site, agent, objects):
    await objects.pod("known", f"{site.team}-node")
    await agent.collect()
    await agent.stop()
    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{agent.secret.name}"
    rules = json.loads(await site.client.request("GET", path))["rules"]

    async def allow(pods):
        wanted = [rule | {"resources": [r for r in rule["resources"] if pods or r != "pods"]} for rule in rules]
        await site.client.request("PATCH", path, {"rules": wanted}, content_type="application/merge-patch+json")

        async def shows():
            return await agent.may("list", "pods") == pods

        await eventually(shows)

    await allow(pods=False)
    await objects.delete("Pod", "known")
    await objects.workload("Deployment", "new")
    await agent.start()
    assert "may not read pods" in message_of(await site.reaches(ClusterCapability, "edge-topology", "KindForbidden"))
    await agent.shows("Deployment", "new")
    assert await agent.names("Pod") == {"known"}
    assert (await agent.graph())["unread"] == ["Pod"]
    partial = await site.cli("topology", "impact", f"{site.team}-node")
    assert (partial.code, "(live but for Pod)" in partial.out, "may not read Pod" in partial.out) == (3, True, True)
    await allow(pods=True)
    await agent.shows("Pod")
    await site.reaches(ClusterCapability, "edge-topology", "Running")


async def test_the_configuration_picks_namespaces_and_kinds(site, other_site, agent, objects):
    await objects.pod("ours", owner=await objects.workload("ReplicaSet", "set"))
    await type(objects)(site.client, other_site.team).pod("theirs")
    await agent.collect()
    assert (await agent.names("Pod"), await agent.names("Namespace")) == ({"ours"}, {site.team})
    await agent.cli("install", "topology", "--set", "namespaces=", "--set", f"excludeNamespaces={site.team}")

    async def swapped():
        pods = await agent.names("Pod")
        return "theirs" in pods and "ours" not in pods and site.team not in await agent.names("Namespace")

    await eventually(swapped)
    await agent.collect("--set", "excludeNamespaces=", "--set", "kinds=pods")
    await agent.shows("Pod", "ours")
    assert [node["status"] for node in (await agent.graph())["nodes"] if node["kind"] == "ReplicaSet"] == [
        "not collected"
    ]


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.extended)])
async def test_after_churn_and_cut_links_the_hubs_graph_equals_a_fresh_listing(site, agent, objects, seed):
    chance, pods, services = random.Random(seed), {}, []
    owner = await objects.workload("ReplicaSet", "set")
    await agent.collect("--set", "excludeKinds=nodes")
    for step in range(150):
        choice, some = chance.random(), chance.choice([*pods] or [None])
        if choice < 0.4 or not some:
            pods[name] = await objects.pod(name := f"p{step}", f"n{step % 3}", chance.choice([owner, None]))
        elif choice < 0.6:
            await objects.set_status("Pod", some, pod_status(chance.random() < 0.5))
        elif choice < 0.8:
            await objects.delete("Pod", some)
            del pods[some]
            if chance.random() < 0.5:
                pods[some] = await objects.pod(some, "n9")
        elif choice < 0.87:
            services.append(f"s{step}")
            await objects.service(services[-1], [(some, "n0")], clusterIP="None")
        elif choice < 0.92 and services:
            await objects.delete("EndpointSlice", services.pop())
        elif choice < 0.98:
            agent.cable.cut()
        else:
            await agent.stop()
            await agent.start()
        if step % 30 == 29:  # or the link would be down for most of the churn
            await eventually(agent.live_graph, 60)

    listed = []
    for source in (each for each in SOURCES if each.kind.namespaced):
        for raw in (await site.client.snapshot(source.kind, site.team)).items:
            listed.append(json.dumps(to_json(source.item_of(decode(raw, source.shape)))).encode())
    fresh = json.loads(json.dumps(to_json(graph_of("edge", Inventory(listed), {}))))
    assert sum(node["kind"] == "Pod" and node["status"] != "missing" for node in fresh["nodes"]) == len(pods) > 10

    async def equal():
        graph = await agent.graph()
        assert (graph["live"], graph["nodes"], graph["edges"]) == (True, fresh["nodes"], fresh["edges"])
        return True

    await eventually(equal, 60)


async def test_a_large_checkpoint_is_in_parts_and_a_writer_that_dies_leaves_the_old_one(site, monkeypatch):
    cluster, store = await site.client.create(HostwardCluster(metadata=site.meta("edge"))), Checkpoints(site.client)
    first, second = ({f"item-{n}": json.dumps(secrets.token_hex(300_000)).encode() for n in range(4)} for _ in "ab")
    await store.save(cluster, "topology", pack(first), now())
    parts = await site.client.list(CapabilityCheckpoint, site.team)
    with monkeypatch.context() as patch:
        patch.setattr(site.client, "apply", None)
        with pytest.raises(TypeError):
            await store.save(cluster, "topology", pack(second), now())
    assert (len(parts), (await store.load(cluster.key, "topology")).items) == (3, first)

    await site.client.delete(parts[-1])
    assert "is damaged" in (await site.cli("topology", "show")).error(1)
    await store.save(cluster, "topology", pack({}), now())
    assert len(await site.client.list(CapabilityCheckpoint, site.team)) == 1


async def test_a_graph_is_not_live_while_the_agent_cannot_watch_whatever_its_resource_says(site, objects):
    await objects.pod("seen")
    api_port = int(site.client.access.server.rpartition(":")[2])
    async with agent_for(site) as agent, TcpRelay(api_port) as to_api:
        agent.kubeconfig.write_text(agent.kubeconfig.read_text().replace(f":{api_port}", f":{to_api.port}"))
        await (await agent.start()).collect()
        await site.change(ClusterCapability, "edge-topology", spec={"config": {"typo": 1}})
        await site.reaches(ClusterCapability, "edge-topology", "InvalidConfig")
        to_api.plugged = False
        to_api.cut()
        await site.reaches(ClusterCapability, "edge-topology", "NotWatching", "Current")

        async def stale():
            graph = await agent.graph()
            return not graph["live"] and "cannot watch" in graph["warnings"][0]

        await eventually(stale)
        assert await agent.names("Pod") == {"seen"}
        to_api.plugged = True
        await eventually(agent.live_graph, 60)
