"""Protection, adoption and the care for control planes, with simulated hosts and the store as their cluster."""

import contextlib
import re
import secrets

import pytest

from hostward.api import admission
from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, KubeadmCluster, PodNetwork
from hostward.api.core import ConfigMap, Node, Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.hub.features.clusters.manifests import apply_pod_network
from hostward.hub.workloads.connect import ClusterConnection
from hostward.hub.workloads.nodes import Workload
from hostward.hub.workloads.pods import Pod
from hostward.kube.errors import Invalid
from tests.support.admission import refused_deletion
from tests.support.hub import free_port
from tests.support.networks import TeamMember
from tests.support.waiting import eventually


@pytest.fixture
async def node_of(site):
    """Makes the Node that a simulated host runs already, as k3s would."""
    await site.open_for_machines()
    made = []

    async def register(simulated, *roles, ready="True"):
        labels = {f"node-role.kubernetes.io/{role}": "true" for role in roles} | {"site": site.team}
        made.append(await site.client.create(Node(metadata=ObjectMeta(name=f"n-{simulated.name}", labels=labels))))
        info = {
            "bootID": simulated.facts.boot_id,
            "machineID": simulated.facts.machine_id,
            "kubeletVersion": "v1.34.3+k3s1",
        }
        status = {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": info}
        simulated.output = "distribution=k3s\nprogram=/usr/local/bin/k3s\ndata=/var/lib/rancher/k3s\n"
        return await site.client.patch(made[-1], {"status": status}, status=True, checked=False)

    yield register
    for node in made:
        await site.client.delete(node)


async def adopt(site, *flags):
    return await site.cli("machine", "adopt", "-l", site.selector, *flags)


async def refused_by_the_store(site, cls, name):
    return await refused_deletion(site.client, cls.KIND, name, site.team)


async def test_a_team_adopts_only_hosts_that_it_may_take_and_that_the_node_really_is(site, other_site, node_of):
    ours, container = await site.enrol(machine_id="a"), await site.enrol(machine_id="b")
    theirs = await other_site.enrol()
    container.facts.machine_id = "another on the same kernel"
    for simulated in ours, theirs, container:
        await node_of(simulated)
    done = await (await TeamMember.of(site)).cli("machine", "adopt", "-l", site.selector)
    assert (done.code, done.out) == (3, f"node n-{ours.name} is adopted: k3s, on host {ours.name}\n")
    assert done.err.count("no online host that this team may take") == 2
    assert [step.name for task in ours.got("task") for step in task.steps] == ["look at the node"]

    assert (await site.cli("machine", "delete", f"edge-{ours.name}")).code == 0
    assert [step.HasField("revert") for step in ours.got("task")[-1].steps] == [False, True, False, False]
    assert not (await site.get(Node, f"n-{ours.name}")).spec.unschedulable
    await site.reaches(Host, ours.name, "Available")


async def test_the_store_refuses_to_delete_what_is_protected_and_without_that_the_hub_holds_it(site, node_of):
    simulated = await site.enrol()
    await site.machine()
    await site.register_node()
    assert (await site.cli("machine", "protect", "m")).code == 0
    assert "hostward machine unprotect m" in (await site.cli("cluster", "delete", "edge")).error(1)
    assert "is protected" in (await site.cli("host", "retire", simulated.name)).error(1)
    await refused_by_the_store(site, HostwardMachine, "m")
    for words in ("cluster", "protect", "edge"), ("machine", "unprotect", "m"):
        await site.cli(*words)
    assert "Cluster edge is protected" in (await site.cli("machine", "delete", "m", "--force")).error(1)
    await refused_by_the_store(site, HostwardCluster, "edge")
    await refused_by_the_store(site, HostwardMachine, "m")

    bindings = [each for each in admission.manifests() if each["kind"] == admission.BINDING.name]
    bindings = [
        each for each in bindings if each["metadata"]["name"] in ("hostward-protected", "hostward-protected-cluster")
    ]
    await site.until(HostwardCluster, "edge", lambda cluster: cluster.metadata.finalizers)
    try:
        for each in bindings:
            await site.client.request("DELETE", f"{admission.BINDING.path()}/{each['metadata']['name']}")

        async def pruned():
            with contextlib.suppress(Invalid):
                for cls, name in (HostwardCluster, "edge"), (HostwardMachine, "m"):
                    await site.client.delete(await site.get(cls, name))
                return True

        await eventually(pruned)
    finally:
        for each in bindings:
            await site.client.apply(each, admission.BINDING)
    await site.reaches(HostwardMachine, "m", "Protected")
    await site.flush(simulated)
    assert (len(simulated.got("task")), (await site.get(Host, simulated.name)).status.phase) == (1, "Running")
    assert "now goes on" in (await site.cli("cluster", "unprotect", "edge")).out
    await site.gone(HostwardMachine, "m")
    await site.client.delete(await site.get(Node, simulated.name) or Node(metadata=ObjectMeta(name=simulated.name)))


async def test_two_control_planes_that_are_deleted_at_once_do_not_both_go(site, node_of):
    pair = [await site.enrol(), await site.enrol()]
    for simulated in pair:
        await node_of(simulated, "control-plane", "etcd")
    assert (await adopt(site)).code == 0
    names = [f"edge-{simulated.name}" for simulated in pair]
    assert "no control plane" in (await site.cli("machine", "delete", *names, "--wipe")).error(1)
    for name in names:
        await site.client.delete(
            await site.change(HostwardMachine, name, spec={"wipe": {"node": True}, "drain": {"skip": True}})
        )

    async def asked_to_leave():
        nodes = await site.client.list(Node, labels=site.selector)
        return [node for node in nodes if "etcd.k3s.cattle.io/remove" in node.metadata.annotations]

    (node,) = await eventually(asked_to_leave)
    going, staying = pair if node.name.endswith(pair[0].name) else reversed(pair)
    await site.reaches(HostwardMachine, f"edge-{staying.name}", "LastControlPlane")
    assert len(going.got("task")) == 1
    await site.change(Node, node.name, metadata={"annotations": {"etcd.k3s.cattle.io/removed-node-name": node.name}})
    await site.gone(HostwardMachine, f"edge-{going.name}")
    assert going.got("task")[-1].steps[1].name == "remove the node"
    assert (len(staying.got("task")), await asked_to_leave()) == (1, [])
    assert (await site.cli("machine", "delete", f"edge-{staying.name}", "--allow-outage")).code == 0


async def test_a_control_plane_whose_cluster_cannot_be_asked_is_neither_wiped_nor_retired(site, node_of):
    simulated = await site.enrol()
    await node_of(simulated, "control-plane", "etcd")
    await adopt(site)
    name, login = f"edge-{simulated.name}", await site.get(Secret, "edge-kubeconfig")
    await site.change(HostwardMachine, name, spec={"wipe": {"node": True}})
    elsewhere = re.sub(rb"https://[.:0-9]+", f"https://127.0.0.1:{free_port()}".encode(), login.data["value"])
    await site.change(Secret, login.name, data={"value": elsewhere})
    assert "It cannot be checked" in (await site.cli("host", "retire", simulated.name)).error(1)
    assert not (await site.get(Host, simulated.name)).spec.revoked

    await site.client.delete(await site.get(Secret, login.name))
    await site.client.delete(await site.get(HostwardCluster, "edge"))
    assert "It cannot be checked" in (await site.cli("machine", "delete", name)).error(1)
    await site.client.delete(await site.get(HostwardMachine, name))
    await site.reaches(HostwardMachine, name, "EtcdUnchecked")
    assert len(simulated.got("task")) == 1
    assert (await site.cli("machine", "delete", name, "--allow-outage")).code == 0


async def test_a_control_plane_whose_etcd_gives_no_answer_is_waited_for_and_not_wiped(site, node_of):
    simulated = await site.enrol()
    node = await node_of(simulated, "control-plane")
    await adopt(site)
    # A pod on a node with no address, so that the API server cannot run etcdctl in it.
    metadata = {"name": f"etcd-{node.name}", "labels": {"component": "etcd", "tier": "control-plane"}}
    metadata["annotations"] = {"kubernetes.io/config.mirror": "1"}
    spec = {"nodeName": node.name, "containers": [{"name": "etcd", "image": "etcd"}]}
    pods, name = Pod.KIND.path("kube-system"), f"edge-{simulated.name}"
    await site.client.request("POST", pods, {"metadata": metadata, "spec": spec})
    try:
        await site.client.delete(await site.change(HostwardMachine, name, spec={"wipe": {"node": True}}))
        await site.reaches(HostwardMachine, name, "EtcdSilent")
        assert len(simulated.got("task")) == 1
        assert (await site.cli("machine", "delete", name, "--allow-outage", "--no-drain")).code == 0
    finally:
        await site.client.request("DELETE", f"{pods}/{metadata['name']}", {"gracePeriodSeconds": 0})


async def test_force_frees_no_host_that_has_yet_to_be_wiped(site, node_of):
    simulated = await site.enrol()
    await node_of(simulated)
    await adopt(site)
    name = f"edge-{simulated.name}"
    await simulated.disconnect()
    await site.cli("machine", "delete", name, "--wipe", "--wipe-folder", "/data", "--no-drain", "--no-wait")
    assert f"hostward host retire {simulated.name}" in (await site.cli("machine", "delete", name, "--force")).error(2)
    await site.change(HostwardMachine, name, metadata={"annotations": {"hostward.dev/force-delete": "true"}})
    await site.flush(await site.enrol())
    await simulated.connect()
    await site.gone(HostwardMachine, name)
    assert simulated.got("task")[-1].steps[-2].name == "empty the folders that were named"


async def test_a_users_pod_network_is_applied_with_its_namespace_first_and_only_once(site):
    name = f"net-{secrets.token_hex(3)}"
    manifest = f"""\r
kind: ConfigMap\r\napiVersion: v1\r\nmetadata: {{name: conf, namespace: {name}}}\r\ndata: {{mtu: "1400"}}\r
--- # its home\r\nkind: Namespace\r\napiVersion: v1\r\nmetadata: {{name: {name}, namespace: ignored}}\r\n---\r\n"""
    await site.client.create(Secret(metadata=site.meta("s"), data={"pod-network": manifest.encode("utf-8-sig")}))
    spec = HostwardClusterSpec(kubeadm=KubeadmCluster(pod_network=PodNetwork.MANIFEST, settings_secret="s"))
    metadata = site.meta("shop", annotations={"hostward.dev/paused": ""})
    cluster = await site.client.create(HostwardCluster(metadata=metadata, spec=spec))
    async with contextlib.AsyncExitStack() as stack:
        workload = Workload(ClusterConnection(site.hub.kubeconfig.read_bytes()), lambda node: None, lambda: None)
        stack.push_async_callback(workload.close)
        cluster = await apply_pod_network(site.client, cluster, workload)
        applied = await site.client.get(ConfigMap, "conf", name)
        assert applied.data == {"mtu": "1400"}
        await site.client.delete(applied)
        await apply_pod_network(site.client, cluster, workload)
        assert await site.client.get(ConfigMap, "conf", name) is None
