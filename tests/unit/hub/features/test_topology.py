"""Graphs, their views and drawings, and impacts, from items."""

import json
import subprocess
from datetime import UTC, datetime
from xml.etree import ElementTree

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.cluster.topology.items import SOURCES
from hostward.hub.features.capabilities.topology import views
from hostward.hub.features.capabilities.topology.dot import dot_of
from hostward.hub.features.capabilities.topology.graph import graph_of
from hostward.hub.features.capabilities.topology.impact import losses
from hostward.hub.features.capabilities.topology.inventory import Inventory, TooLarge
from hostward.hub.features.capabilities.topology.model import Topology
from hostward.hub.features.capabilities.topology.tree import tree_of
from hostward.wire.topology import Container, Endpoint, Health, Item, LabelTest, Owner

OF_WEB = (LabelTest("app", "In", ("web",)),)
MAIN = (Container("main", "web:1", Health.HEALTHY, "Running"),)


def inventory(*items):
    return Inventory(map(msgspec.json.encode, items))


def graph(*items):
    return graph_of("edge", inventory(*items), {})


def pod(name, node="a", owner=("ReplicaSet", "web"), ready=True, **more):
    fields = {"phase": "Running", "labels": {"app": "web"}, "status": "Running", "containers": MAIN} | more
    return Item("Pod", name, "shop", owners=(Owner(*owner),) if owner else (), node=node, ready=ready, **fields)


def budget(allowed, name="web", selector=OF_WEB, **more):
    return Item("PodDisruptionBudget", name, "shop", selector=selector, allowed=allowed, **more)


def endpoints(*each, name="web-1"):
    return Item("EndpointSlice", name, "shop", services=("web",), endpoints=each)


def read(kind, **fields):
    source = next(each for each in SOURCES if each.kind.name == kind)
    return source.item_of(msgspec.convert({"metadata": {"name": "x"}} | fields, source.shape))


def waiting(reason):
    status = {"phase": "Pending", "containerStatuses": [{"name": "c", "state": {"waiting": {"reason": reason}}}]}
    return {"spec": {"containers": [{"name": "c"}]}, "status": status}


def conditions(**statuses):
    return {"status": {"conditions": [{"type": name, "status": value} for name, value in statuses.items()]}}


@pytest.mark.parametrize(
    ("kind", "fields", "health", "status"),
    [
        ("Pod", waiting("ContainerCreating"), "degraded", "Pending"),
        ("Pod", waiting("ImagePullBackOff"), "unhealthy", "ImagePullBackOff"),
        ("Pod", {"status": {"phase": "Succeeded"}}, "done", "Completed"),
        ("Pod", {"status": {"phase": "Failed", "reason": "Evicted"}}, "unhealthy", "Evicted"),
        ("Pod", {"metadata": {"deletionTimestamp": "now"}} | conditions(Ready="True"), "degraded", "Terminating"),
        ("Node", conditions(Ready="Unknown"), "unhealthy", "NotReady"),
        ("Node", conditions(Ready="True", DiskPressure="True"), "degraded", "Ready, DiskPressure"),
        ("Deployment", {"spec": {"replicas": 3}, "status": {"readyReplicas": 2}}, "degraded", "2/3 ready"),
        ("Deployment", {"spec": {"replicas": 0}}, "healthy", "0/0 ready"),
        ("StatefulSet", {}, "unhealthy", "0/1 ready"),
        ("DaemonSet", {"status": {"desiredNumberScheduled": 2, "numberReady": 2}}, "healthy", "2/2 ready"),
        ("Job", conditions(Failed="True"), "unhealthy", "Failed"),
        ("Service", {"spec": {"type": "LoadBalancer"}}, "degraded", "LoadBalancer with no address"),
        ("PersistentVolumeClaim", {}, "degraded", "Pending"),
    ],
)
def test_health(kind, fields, health, status):
    item = read(kind, **fields)
    assert (item.health, item.status) == (health, status)


def test_an_owner_of_another_group_is_not_taken_for_kubernetes_own():
    owner = {"apiVersion": "apps.kruise.io/v1", "kind": "StatefulSet", "name": "db", "uid": "1"}
    item = read("Pod", metadata={"name": "db-0", "namespace": "shop", "ownerReferences": [owner]})
    found = graph(item, Item("StatefulSet", "db", "shop"))
    assert [each.start for each in found.edges if each.end == item.id] == ["StatefulSet.apps.kruise.io/shop/db"]


def test_a_service_and_its_ingress_are_as_healthy_as_their_endpoints():
    def health(*each, backends=("web",)):
        found = graph(Item("Service", "web", "shop"), endpoints(*each), Item("Ingress", "i", "shop", services=backends))
        return [vertex.health for vertex in found.nodes if vertex.name in ("i", "web")]

    up, down = Endpoint(address="10.0.0.1"), Endpoint(address="10.0.0.2", ready=False)
    assert [health(up), health(up, down), health(down)] == [["healthy"] * 2, ["healthy", "degraded"], ["unhealthy"] * 2]
    assert health(up, backends=("web", "typo"))[0] == "degraded"


def test_folding_keeps_a_large_cluster_small_and_unhealthy_objects_apart():
    nodes = [Item("Node", f"node-{number}") for number in range(500)]
    pods = [pod(f"web-{number}", f"node-{number % 500}", claims=(f"data-{number}",)) for number in range(2000)]
    sick = pod("web-x", "sick", health=Health.UNHEALTHY, status="CrashLoopBackOff")
    old = Item("ReplicaSet", "old", "shop", status="0/0 ready", owners=(Owner("Deployment", "web"),))
    whole = graph(*nodes, *pods, sick, old, Item("Node", "sick", health=Health.UNHEALTHY))
    folded = views.folded(whole)
    shown = {(each.kind, each.name): each.count for each in folded.nodes}
    assert len(folded.nodes) < 15
    assert {
        ("Pod", "web-*"): 2000,
        ("Pod", "web-x"): 1,
        ("Node", "node-*"): 500,
        ("Node", "sick"): 1,
    }.items() <= shown.items()
    assert ("ReplicaSet", "old") not in shown
    assert "Pod/shop/web-7" in {each.id for each in views.folded(whole, keep="Pod/shop/web-7").nodes}


def test_folding_keeps_a_lost_node_and_its_pods_apart_and_says_what_each_folded_vertex_stands_for():
    nodes = [Item("Node", f"node-{number:02}") for number in range(60)]
    pods = [pod(f"web-{number:02}", f"node-{number:02}") for number in range(60)]
    folded, members = views.fold(graph(*nodes, *pods), lost_nodes=["node-07"], max_nodes=50)
    placed = {edge.start: edge.end for edge in folded.edges if edge.label == "runs on"}
    assert placed.pop("Pod/shop/web-07") == "Node/node-07"
    ((stack_of_pods, stack_of_nodes),) = placed.items()
    assert [each.name for each in members[stack_of_nodes]] == [each.name for each in nodes if each.name != "node-07"]
    assert len(members[stack_of_pods]) == 59


def test_an_object_is_found_as_people_name_it():
    found = graph(Item("Ingress", "web", "a"), Item("Service", "web", "a"), Item("Service", "web", "b"))
    assert [views.find(found, text) for text in ("INGRESSES/web", "svc/b/web")] == ["Ingress/a/web", "Service/b/web"]
    with pytest.raises(InputError, match="Service/a/web, Service/b/web"):
        views.find(found, "service/web")


@pytest.mark.parametrize(
    ("items", "blocking"),
    [
        ([pod("1"), budget(1)], []),
        ([pod("1"), pod("2"), budget(1)], ["web"]),
        ([pod("1", "b"), budget(0)], []),
        ([pod("1"), budget(0, selector=None)], []),
        ([pod("1"), budget(0, selector=())], ["web"]),
        ([pod("1"), budget(0, selector=(LabelTest("app", "NotIn", ("web",)),))], []),
        ([pod("1", owner=("DaemonSet", "d")), pod("2", phase="Pending"), pod("3", deleting=True), budget(0)], []),
        ([pod("1", ready=False), budget(0)], ["web"]),
        ([pod("1", ready=False), budget(0, frees_unready=True)], []),
        ([pod("1"), budget(5), budget(5, "twin")], ["twin", "web"]),
    ],
)
def test_which_budgets_would_block(items, blocking):
    assert [each.name for each in losses(inventory(*items), {"a"}).budgets] == blocking


@pytest.mark.parametrize(
    ("slices", "lost"),
    [
        ([endpoints(Endpoint("1", node="a"), Endpoint("2", node="b"))], []),
        ([endpoints(Endpoint("1", node="a"), Endpoint("2", node="b", ready=False))], [1]),
        ([endpoints(Endpoint("1", node="a")), endpoints(Endpoint("1", node="a"), name="ipv6")], [1]),
        ([endpoints(Endpoint("1", node="a"), Endpoint(address="192.0.2.1"))], []),
        ([endpoints(Endpoint("1")), pod("1")], [1]),
        ([endpoints()], []),
    ],
)
def test_which_services_lose_their_last_endpoint(slices, lost):
    assert [
        each.endpoints for each in losses(inventory(Item("Service", "web", "shop"), *slices), {"a"}).services
    ] == lost


def test_an_operators_workloads_go_down_one_by_one():
    sets = [Item("StatefulSet", name, "shop", owners=(Owner("Shop.example.com", "all"),)) for name in ("db", "ui")]
    pods = [pod("db-0", "a", ("StatefulSet", "db")), pod("ui-0", "b", ("StatefulSet", "ui"))]
    assert [(each.name, each.left) for each in losses(inventory(*sets, *pods), {"a"}).workloads] == [("db", 0)]


def test_budgets_that_all_cover_every_pod_are_refused():
    with pytest.raises(TooLarge, match="limit of 4 for each pod"):
        graph(*(pod(str(n)) for n in range(3000)), *(budget(0, str(n), selector=()) for n in range(300)))


def test_a_workload_is_the_top_of_its_chain():
    job = Item("Job", "nightly-1", "shop", owners=(Owner("CronJob", "nightly"),))
    pods = [pod("1", owner=("Job", "nightly-1")), pod("bare", owner=None), pod("done", phase="Succeeded")]
    found = losses(inventory(job, *pods), {"a"}).workloads
    assert [(each.kind, each.name) for each in found] == [("Pod", "bare"), ("CronJob", "nightly")]


NAMES = st.text(
    st.sampled_from('"\\<>{}|&;#\n\x00\uffff/ né😀') | st.characters(codec="utf-8"), min_size=1, max_size=12
)
KINDS = st.sampled_from(["Pod", "Service", "ReplicaSet", "Node", "Namespace", "Cluster", "Container"])


@st.composite
def clusters(draw):
    """With owners that are missing or go round in rings."""
    names = st.sampled_from(draw(st.lists(NAMES, min_size=1, max_size=3)))
    owners = st.lists(st.builds(Owner, KINDS | NAMES, names), max_size=2).map(tuple)
    fields = {
        "owners": owners,
        "status": NAMES,
        "node": names,
        "claims": st.tuples(names),
        "services": st.tuples(names),
    }
    return draw(st.lists(st.builds(Item, KINDS, names, names | st.just(""), **fields), max_size=8))


@pytest.mark.integration
@settings(max_examples=40)
@given(clusters())
@example([pod(name) for name in ("a\\", '"] evil [', "\\N\\G", "&amp;&#0;", "<b>", "node", "x" * 20_000)])
def test_graphviz_draws_any_name_and_every_view_holds_together(items):
    whole = graph(*items)
    losses(inventory(*items), {item.node for item in items})
    for view in (whole, views.folded(whole), views.around(whole, whole.nodes[-1].id)):
        ids = [each.id for each in view.nodes]
        assert len(ids) == len(set(ids))
        assert all(edge.start in ids and edge.end in ids for edge in view.edges)
        assert all("\n" not in line for line in tree_of(view))
    text = dot_of(Topology("edge", "t", True, datetime.now(UTC), 0, (), (), whole.nodes, whole.edges), 'a "caption"\\')
    done = subprocess.run(["dot", "-Tsvg"], input=text.encode(), capture_output=True, check=True)
    drawn = {each.strip() for each in ElementTree.fromstring(done.stdout).itertext()}
    plain = (item.name for item in items if item.kind == "Pod" and item.name.isprintable() and len(item.name) < 60)
    assert {name for name in plain if " " not in name} <= drawn, json.dumps(text)
