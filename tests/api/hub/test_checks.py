"""Checks against a real API server. The kubelets are simulated, and so are the answers of the hosts' probes."""

import asyncio
import contextlib
import json
import secrets

import pytest

from hostward.api.checks import CHECK_DUE, CHECK_LABEL, ClusterCheck, ClusterCheckSpec, NodeTest
from hostward.api.core import Node, NodeSpec
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.provider_ids import provider_id_of
from hostward.api.tasks import Action, HostTask
from hostward.base.supervise import running
from hostward.hub.features.checks.objects import NAMESPACE, DaemonSet, Pod, Service
from hostward.kube.errors import Conflict, NotFound
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_host import State
from tests.support.waiting import eventually

RBAC = "/apis/rbac.authorization.k8s.io/v1"
PAUSE = "registry.example/pause:3.10"
READS = [
    {"apiGroups": ["*"], "resources": ["nodes", "pods", "services", "daemonsets"], "verbs": ["get", "list", "watch"]}
]
WRITES = [{"apiGroups": [""], "resources": ["pods", "services"], "verbs": ["create", "delete"]}]


class SimulatedNodes:
    """The hub's login may not use nodes/proxy, so the API server never dials these nodes."""

    def __init__(self, site):
        self.site, self.client, self.hosts = site, site.client, []
        self.answer = "ok"
        """What pods hear from each other."""
        self.manifests = {}

    async def open(self, rules):
        site, metadata = self.site, {"name": self.site.team}
        token = await site.service_account_token("hub")
        await self.client.request("POST", f"{RBAC}/clusterroles", {"metadata": metadata, "rules": rules})
        subjects = [{"kind": "ServiceAccount", "name": "hub", "namespace": site.team}]
        binding = {"metadata": metadata, "subjects": subjects, "roleRef": {"kind": "ClusterRole", **metadata}}
        await self.client.request("POST", f"{RBAC}/clusterrolebindings", binding)
        await site.open_pool()
        await site.add_cluster(site.kubeconfig_with({"token": token}))

    async def join(self, name):
        simulated = await self.site.enrol()
        return await self.register(simulated, await self.site.install_on(simulated, name))

    async def register(self, simulated, machine):
        simulated.install_ends = None
        self.hosts.append(simulated)
        node = Node(metadata=ObjectMeta(name=simulated.name), spec=NodeSpec(provider_id=provider_id_of(machine)))
        status = {
            "conditions": [{"type": "Ready", "status": "True"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": {"containerRuntimeVersion": "containerd://2.1.9"},
        }
        await self.client.patch(await self.client.create(node), {"status": status}, status=True, checked=False)
        return simulated.name

    async def made(self):
        kinds = (Pod, Service)
        found = [each for cls in kinds for each in await self.client.list(cls, NAMESPACE, labels=CHECK_LABEL)]
        tasks = await self.client.list(HostTask, self.site.team)
        return [each.name for each in (*found, *(task for task in tasks if task.spec.action is Action.CHECK))]

    async def all_removed(self):
        async def is_empty():
            return not await self.made()

        await eventually(is_empty, 30)

    async def play(self):
        while True:
            with contextlib.suppress(Conflict, NotFound):
                await self._start_pods()
                await self._answer_tasks()
            await asyncio.sleep(0.1)

    async def _start_pods(self):
        for pod in await self.client.list(Pod, NAMESPACE, labels=CHECK_LABEL, fields="status.phase=Pending"):
            path = f"{Pod.KIND.path(NAMESPACE)}/{pod.name}"
            self.manifests[pod.name] = json.loads(await self.client.request("GET", path))["spec"]
            status = {"phase": "Running", "podIP": f"10.244.{secrets.randbelow(250)}.{len(self.manifests)}"}
            await self.client.patch(pod, {"status": status}, status=True)

    async def _answer_tasks(self):
        for simulated in self.hosts:
            for sent in [each for each in simulated.got("task") if each.id not in simulated.journal]:
                task = await self.site.get(HostTask, sent.id.split("/")[1])
                probe = task.spec.probe if task else None
                report = {"image": PAUSE}
                if probe:
                    peers = {peer.address: self.answer for peer in probe.peers}
                    report = {"mtu": 1450, "peers": peers, "api": "ok", "service": "ok"}
                await simulated.report(sent.id, State.SUCCEEDED, json.dumps(report))


@pytest.fixture
async def nodes(site):
    simulated = SimulatedNodes(site)
    async with running(simulated.play()):
        yield simulated
    for check in await site.client.list(ClusterCheck, site.team):
        await site.client.delete(check)
    for host in simulated.hosts:
        await site.client.delete(Node(metadata=ObjectMeta(name=host.name)))
    await simulated.all_removed()


async def test_an_install_ends_with_a_check_and_the_command_names_a_broken_pair(site, nodes):
    await nodes.open(READS + WRITES)
    first = await nodes.join("m1")
    machine = await site.reaches(HostwardMachine, "m1", "NodeReady")
    assert (reason_of(machine, "Checked"), CHECK_DUE in machine.metadata.annotations) == ("NotChecked", False)
    assert message_of(machine, "Checked").splitlines() == [
        "Passed: PodStart, PodToPod, Service.",
        "NotChecked: DNS. The cluster has no DNS: no Service in kube-system has the label k8s-app=kube-dns.",
        "NotChecked: Kubelet. The hub's kubeconfig may not get nodes/proxy.",
    ]
    assert [(spec["nodeName"], spec["containers"][0]["image"]) for spec in nodes.manifests.values()] == [
        (first, PAUSE)
    ] * 2
    await site.gone(ClusterCheck, "install-m1")

    second = await nodes.join("m2")
    await site.reaches(HostwardMachine, "m2", "NodeReady")
    nodes.answer = "silent"
    broken = await site.cli("cluster", "check", "edge", "--node", second, "--patience", "0s")
    assert (broken.code, "has failed its check" in broken.err) == (1, True), broken.err
    assert broken.out.splitlines()[1].split() == [second, "Passed", "Failed", "Passed", "NotChecked", "NotChecked"]
    assert f"Pods on {second} cannot reach pods on {first}" in broken.out
    assert (await nodes.made(), await site.client.list(ClusterCheck, site.team)) == ([], [])
    assert "has no node nobody" in (await site.cli("cluster", "check", "edge", "--node", "nobody")).err


async def test_a_failure_does_not_count_while_the_nodes_pod_network_is_starting_in_its_own_namespace(site, nodes):
    await nodes.open(READS + WRITES)
    node = await nodes.join("m")
    await site.reaches(HostwardMachine, "m", "NodeReady")
    spec = {"nodeName": node, "containers": [{"name": "a", "image": PAUSE}], "terminationGracePeriodSeconds": 0}
    labels = {"app": "calico"}
    daemons = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}
    path = DaemonSet.KIND.path(site.team)
    await site.client.request("POST", path, {"metadata": {"name": "calico-node"}, "spec": daemons})
    owner = (await site.get(DaemonSet, "calico-node")).as_owner()
    pod = {"metadata": {"name": "calico-node-1", "ownerReferences": [owner]}, "spec": spec}
    await site.client.request("POST", Pod.KIND.path(site.team), pod)
    nodes.answer = "silent"
    spec = ClusterCheckSpec(cluster="edge", nodes=(node,), patience="10s")
    await site.client.create(ClusterCheck(metadata=site.meta("x"), spec=spec))
    await site.until(
        ClusterCheck, "x", lambda observed: observed.status.phase and "calico-node-1" in message_of(observed)
    )
    await site.client.request("DELETE", f"{Pod.KIND.path(site.team)}/calico-node-1")


async def test_a_machine_that_was_installed_with_no_check_gets_none(site, nodes):
    await nodes.open(READS + WRITES)
    simulated = await site.enrol()
    machine = await site.install_on(simulated)
    await site.change(HostwardMachine, "m", spec={"providerID": provider_id_of(machine)})
    await nodes.register(simulated, machine)
    machine = await site.reaches(HostwardMachine, "m", "NodeReady")
    assert (reason_of(machine, "Checked"), nodes.manifests) == (None, {})


async def test_a_login_that_could_not_delete_a_pod_makes_none(site, nodes):
    await nodes.open([*READS, WRITES[0] | {"verbs": ["create"]}])
    await nodes.join("m")
    machine = await site.reaches(HostwardMachine, "m", "NodeReady")
    assert "NotChecked: PodStart, PodToPod, Service, DNS. The cluster does not let" in message_of(machine, "Checked")
    assert nodes.manifests == {}


async def test_a_check_that_is_deleted_takes_its_pods_with_it_and_one_that_has_ended_expires(site, nodes):
    await nodes.open(READS + WRITES)
    node = await nodes.join("m")
    await site.reaches(HostwardMachine, "m", "NodeReady")
    nodes.answer = "silent"
    spec = ClusterCheckSpec(cluster="edge", nodes=(node,), patience="10m")
    await site.client.create(ClusterCheck(metadata=site.meta("long"), spec=spec))
    check = await site.until(
        ClusterCheck, "long", lambda observed: observed.status.phase and "repeated" in message_of(observed)
    )
    assert len(await nodes.made()) > 3
    await site.client.delete(check)
    await site.gone(ClusterCheck, "long")
    await nodes.all_removed()

    spec = ClusterCheckSpec(cluster="edge", nodes=(node,), passed_before=(NodeTest.POD_START,), delete_after="0s")
    await site.client.create(ClusterCheck(metadata=site.meta("short"), spec=spec))
    await site.gone(ClusterCheck, "short")
    assert await nodes.made() == []
