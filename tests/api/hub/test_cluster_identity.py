"""The hub notices when another cluster answers in a cluster's place, and does nothing there."""

import asyncio
import shutil

import pytest

from hostward.api.clusters import CLUSTER_UID, HostwardCluster
from hostward.api.core import Namespace, Node, NodeSpec, Secret
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import ObjectMeta
from hostward.api.provider_ids import provider_id_of
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from tests.support.etcd_cluster import MEMBERS, store_on_etcd_cluster
from tests.support.hub_site import message_of
from tests.support.simulated_cluster import SimulatedCluster


async def test_another_cluster_is_named_and_left_alone_until_it_is_accepted(site):
    await site.open_for_machines()
    simulated, spare = await site.enrol(), await site.enrol()
    await site.install_on(simulated)
    await site.register_node()
    uid = (await site.get(Namespace, "kube-system")).metadata.uid
    assert (await site.get(HostwardCluster, "edge")).expected_uid == uid
    assert "nothing to accept" in (await site.cli("cluster", "accept", "edge")).out

    await site.change(HostwardCluster, "edge", metadata={"annotations": {CLUSTER_UID: "an-earlier-cluster"}})
    await site.reaches(HostwardCluster, "edge", "ClusterChanged")
    await SimulatedCluster(site).maintenance(node=simulated.name)
    await site.machine("new")
    for cls, name in (NodeMaintenance, "x"), (HostwardMachine, "m"), (HostwardMachine, "new"):
        await site.reaches(cls, name, "ClusterNotReady")
    why = (await site.cli("why", "machine/m", "-o", "json")).out
    assert ('"ClusterChanged"' in why, "hostward cluster accept edge" in why) == (True, True)
    assert "Would accept" in (await site.cli("cluster", "accept", "edge", "--dry-run")).out
    assert ((await site.get(Node, simulated.name)).spec.unschedulable, spare.got("task")) == (False, [])

    assert (await site.cli("cluster", "accept", "edge", "--yes")).code == 0
    await site.reaches(NodeMaintenance, "x", "Drained")
    await site.reaches(HostwardMachine, "new", "WaitingForNode")


async def test_a_login_that_may_not_read_the_namespace_goes_on_working_and_says_what_is_not_known(site):
    token, rbac = await site.service_account_token("narrow"), "/apis/rbac.authorization.k8s.io/v1"
    metadata = {"name": site.team}
    rules = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}]
    await site.client.request("POST", f"{rbac}/clusterroles", {"metadata": metadata, "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": "narrow", "namespace": site.team}]
    binding = {"metadata": metadata, "subjects": subjects, "roleRef": {"kind": "ClusterRole", **metadata}}
    await site.client.request("POST", f"{rbac}/clusterrolebindings", binding)
    await site.add_cluster(site.kubeconfig_with({"token": token}))
    assert "kube-system" in message_of(await site.reaches(HostwardCluster, "edge", "Reachable"))


@pytest.fixture
def own_etcd(tmp_path):
    with store_on_etcd_cluster(tmp_path) as started:
        yield started


@pytest.mark.slow
async def test_an_emptied_etcd_is_another_cluster_and_a_restored_one_is_the_same(site, own_etcd, tmp_path):
    store, trio = own_etcd
    folders = [tmp_path / f"m{number}" for number in MEMBERS]

    def restart(change):
        trio.kill()
        for folder in folders:
            change(folder)
        trio.start()
        store.restart_api_server()

    def put_back(folder):
        shutil.rmtree(folder)
        shutil.copytree(f"{folder}.saved", folder)

    async with Client(load_kubeconfig([store.kubeconfig])) as workload:
        await site.open_pool()
        await site.add_cluster(store.kubeconfig.read_text())
        simulated = await site.enrol()
        machine = await site.install_on(simulated)
        node = Node(metadata=ObjectMeta(name=simulated.name), spec=NodeSpec(provider_id=provider_id_of(machine)))
        created = await workload.create(node)
        await site.reaches(HostwardMachine, "m", "NodeNotReady")
        await asyncio.to_thread(restart, lambda folder: shutil.copytree(folder, f"{folder}.saved"))
        for number in range(300):  # so that the restored cluster does not catch up with this revision
            await workload.create(Secret(metadata=ObjectMeta(name=f"s{number}", namespace="default")))
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        await workload.patch(created, ready, status=True, checked=False)
        await site.reaches(HostwardMachine, "m", "NodeReady", timeout=90)

        await asyncio.to_thread(restart, put_back)
        await site.reaches(HostwardMachine, "m", "NodeNotReady", timeout=90)
        await site.reaches(HostwardCluster, "edge", "Reachable")

        await asyncio.to_thread(restart, shutil.rmtree)
        await workload.create(node)
        await SimulatedCluster(site).maintenance(node=simulated.name)
        await site.reaches(HostwardCluster, "edge", "ClusterChanged", timeout=90)
        await site.reaches(NodeMaintenance, "x", "ClusterNotReady")
        assert (await workload.get(Node, simulated.name)).metadata.annotations == {}

        await asyncio.to_thread(restart, put_back)
        await site.reaches(NodeMaintenance, "x", "Drained", timeout=90)
        await site.client.delete(await site.get(HostwardCluster, "edge"))
