"""How the hub switches enforcement on, with simulated hosts. The store's API server also plays the cluster's."""

import contextlib

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from hostward.api.clusters import Endpoint, HostwardCluster, HostwardClusterSpec, KubeadmCluster, PodNetwork
from hostward.api.core import Node, NodeSpec, Secret
from hostward.api.init_locks import INITIALIZED, LEGACY_LOCK, ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.names import REFRESH
from hostward.api.network_policy import NETWORK_POLICIES, POLICY_ENFORCED, PolicyMode
from hostward.api.provider_ids import provider_id_of
from hostward.base import certs
from hostward.base.clock import now
from hostward.hub.features.checks.objects import NetworkPolicy
from hostward.hub.features.clusters import policy_login
from hostward.hub.features.clusters.policy_controller import PolicyEnforcement
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.workloads import authority
from hostward.hub.workloads.connect import ClusterConnection
from hostward.hub.workloads.nodes import Reachability, Workloads
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import Invalid
from hostward.kube.events import Recorder
from hostward.wire import link_pb2 as pb
from hostward.wire import network_policy as wire
from hostward.wire.protocol import NETWORK_POLICY_SETTING, POD_NETWORK_SETTING, UNKNOWN_SETTING
from tests.support.hub_site import CLOUD_CONFIG, message_of
from tests.support.policy_matrix import policy
from tests.support.waiting import eventually

KEY = certs.new_key().public_key()
PEM = KEY.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


async def running_cluster(site):
    """A cluster that an earlier hub has made, and its one host."""
    await site.open_pool()
    await site.secret("cloud-config", CLOUD_CONFIG)
    store_ca = (site.hub.data_dir / "pki/ca.pem").read_bytes()
    keys = {"tls.crt": (site.hub.data_dir / "pki/ca.crt").read_bytes(), "tls.key": store_ca}
    await site.client.create(Secret(metadata=site.meta("edge-ca"), data=authority.new_keys(now()) | keys))
    endpoint = Endpoint(host="127.0.0.1", port=int(site.client.access.server.rpartition(":")[2]))
    spec = HostwardClusterSpec(kubeadm=KubeadmCluster(), control_plane_endpoint=endpoint, protected=False)
    metadata = site.meta("edge", annotations={LEGACY_LOCK: '{"done": true}'})
    await site.client.create(HostwardCluster(metadata=metadata, spec=spec))
    await site.until(Secret, "edge-kubeconfig", bool)
    await site.change(HostwardCluster, "edge", metadata={"annotations": {REFRESH: "1"}})  # rather than in five seconds
    simulated = await site.enrol(nics=[pb.Nic(name="eth0", addresses=["127.0.8.1/24"])])
    simulated.confirms = False
    machine = await site.install_on(simulated)
    spec = NodeSpec(provider_id=provider_id_of(machine), pod_cidr="10.244.3.0/24")
    node = await site.client.create(Node(metadata=ObjectMeta(name=simulated.name), spec=spec))
    status = {"conditions": [{"type": "Ready", "status": "True"}]}
    status["addresses"] = [{"type": "InternalIP", "address": "127.0.8.1"}]
    await site.client.patch(node, {"status": status}, status=True, checked=False)
    await eventually(lambda: POD_NETWORK_SETTING in simulated.settings)
    return simulated


async def cluster_without_policies(site):
    """Give its host, once the hub has asked whether the agent can enforce."""
    for each in await site.client.list(NetworkPolicy):  # those that other tests have left
        await site.client.delete(each)
    simulated = await running_cluster(site)
    await eventually(lambda: NETWORK_POLICY_SETTING in simulated.settings)
    return simulated


def document_of(simulated):
    setting = simulated.settings.get(NETWORK_POLICY_SETTING)
    return msgspec.json.decode(setting.document, type=wire.Document) if setting else wire.Document(0)


async def report(simulated, reason=None, message="", error=""):
    state = msgspec.json.encode(wire.State(wire.Status(reason, message), PEM)) if reason else b""
    revision = simulated.settings[NETWORK_POLICY_SETTING].revision
    said = pb.SettingReport(name=NETWORK_POLICY_SETTING, revision=revision, state=state, error=error)
    await simulated.send(setting_report=said)


async def reaches(site, reason):
    return message_of(await site.reaches(HostwardCluster, "edge", reason, POLICY_ENFORCED), POLICY_ENFORCED)


async def lines_of_status(site):
    groups = msgspec.json.decode((await site.cli("status", "-o", "json")).out)["groups"]
    mine = [each for each in groups if {"name": "edge", "namespace": site.team} in each["subjects"]]
    return [(each["level"], each["state"]) for each in mine]


async def test_a_running_cluster_with_policies_waits_for_the_command_and_is_enforced_once_its_nodes_say_so(site):
    await site.client.apply(policy(site.team, "deny-all", ingress=[]), NETWORK_POLICIES)
    simulated = await running_cluster(site)
    assert "hostward cluster enforce-policies edge" in await reaches(site, "NotSwitchedOn")
    assert await lines_of_status(site) == [("NeedsYou", "unenforced")]
    assert "cluster enforce-policies edge" in (await site.cli("why", "cluster/edge")).out
    assert f"{site.team}/deny-all" in (await site.cli("cluster", "enforce-policies", "edge", "--dry-run")).out
    await site.client.request("DELETE", f"{NETWORK_POLICIES.path(site.team)}/deny-all")
    assert NETWORK_POLICY_SETTING not in simulated.settings

    assert (await site.cli("cluster", "enforce-policies", "edge", "--no-wait")).code == 0
    assert (await eventually(lambda: document_of(simulated).enforcement)) == wire.Enforcement("10.244.3.0/24")
    await reaches(site, "EnforcerStarting")
    await report(simulated, error=UNKNOWN_SETTING)
    assert simulated.name in await reaches(site, "AgentTooOld")
    assert (await site.cli("cluster", "enforce-policies", "edge")).code == 1
    await report(simulated, wire.Reason.RULES_REJECTED, "No such module.")
    assert "No such module." in await reaches(site, "EnforcerFailing")
    assert await lines_of_status(site) == [("NeedsYou", "unenforced")]

    pem = await eventually(lambda: document_of(simulated).enforcement.certificate)
    certificate, user = (
        x509.load_pem_x509_certificate(pem.encode()),
        policy_login.user_of(await site.get(HostwardMachine, "m")),
    )
    assert (certificate.public_key(), certificate.subject.rfc4514_string()) == (KEY, f"CN={user}")
    path = f"{policy_login.BINDING_KIND.path()}/{policy_login.ROLE_NAME}:{simulated.name}"
    assert user.encode() in await site.client.request("GET", path)
    await report(simulated, wire.Reason.ENFORCING)
    assert "are enforced on 1 node" in (await site.cli("cluster", "enforce-policies", "edge")).out
    assert (await lines_of_status(site), document_of(simulated).enforcement.certificate) == ([], pem)

    # A manifest that lacks the field, and a backup that lacks the status, switch nothing off.
    await site.client.apply(policy(site.team, "deny-all", ingress=[]), NETWORK_POLICIES)
    cluster = await site.change(HostwardCluster, "edge", spec={"networkPolicy": None})
    await site.client.patch(cluster, {"status": {"networkPolicy": None}}, status=True, checked=False)
    assert (await site.until(HostwardCluster, "edge", lambda each: each.policy_mode)).policy_mode is PolicyMode.ENFORCED
    await site.client.request("DELETE", f"{NETWORK_POLICIES.path(site.team)}/deny-all")

    await site.cli("cluster", "enforce-policies", "edge", "--off", "--no-wait")
    await eventually(lambda: document_of(simulated) == wire.Document(wire.VERSION))
    await reaches(site, "EnforcerStopping")
    await report(simulated)
    await reaches(site, "Disabled")
    assert await lines_of_status(site) == []


async def test_a_running_cluster_with_no_policy_is_switched_on_and_its_rules_stay_until_the_clean_up(site):
    simulated = await cluster_without_policies(site)
    await report(simulated)
    await eventually(lambda: document_of(simulated).enforcement)
    simulated.clean_up_ends = pb.TaskReport.RUNNING
    await site.client.delete(await site.get(HostwardMachine, "m"))
    task = await eventually(lambda: next((each for each in simulated.got("task") if each.preempts), None), 60)
    assert document_of(simulated) == wire.Document(wire.VERSION, left_to_clean_up=True)
    names = [step.name for step in task.steps]
    assert names.index("undo the install") < names.index("remove the network policy enforcer")
    simulated.facts.findings.node.append("kubelet runs")
    await simulated.send_facts()
    await simulated.report(task.id, pb.TaskReport.SUCCEEDED)
    await site.gone(HostwardMachine, "m")
    await site.flush(simulated)
    assert document_of(simulated).left_to_clean_up
    simulated.facts.findings.ClearField("node")
    await simulated.send_facts()
    await eventually(lambda: document_of(simulated) == wire.Document(wire.VERSION))


async def test_policies_that_come_while_the_agents_are_too_old_are_not_switched_on_by_their_upgrade(site):
    simulated = await cluster_without_policies(site)
    await report(simulated, error=UNKNOWN_SETTING)
    await reaches(site, "AgentTooOld")
    await site.client.apply(policy(site.team, "deny-all", ingress=[]), NETWORK_POLICIES)
    assert document_of(simulated).enforcement is None  # this is what the upgraded agent gets
    await report(simulated)
    await reaches(site, "NotSwitchedOn")
    await site.flush(simulated)
    assert document_of(simulated).enforcement is None
    await site.client.request("DELETE", f"{NETWORK_POLICIES.path(site.team)}/deny-all")


async def test_switching_off_is_not_undone_by_a_manifest_without_the_field_and_a_host_that_has_not_answered(site):
    simulated = await cluster_without_policies(site)
    await report(simulated, wire.Reason.ENFORCING)
    await reaches(site, "Enforced")
    await site.client.apply(policy(site.team, "deny-all", ingress=[]), NETWORK_POLICIES)
    await site.cli("cluster", "enforce-policies", "edge", "--off", "--no-wait")
    await reaches(site, "EnforcerStopping")
    generation = (await site.change(HostwardCluster, "edge", spec={"networkPolicy": None})).metadata.generation

    def is_seen(cluster):
        return find_condition(cluster.status.conditions, POLICY_ENFORCED).observed_generation == generation

    assert (await site.until(HostwardCluster, "edge", is_seen)).policy_mode is PolicyMode.DISABLED
    await eventually(lambda: document_of(simulated) == wire.Document(wire.VERSION))
    await report(simulated)
    await reaches(site, "NotSwitchedOn")
    await site.client.request("DELETE", f"{NETWORK_POLICIES.path(site.team)}/deny-all")


async def test_a_cluster_is_neither_asked_nor_polled_until_it_can_be_reached(site):
    """The site's hub has no way to the cluster. A second controller has one that would answer if it were asked."""
    spec = HostwardClusterSpec(kubeadm=KubeadmCluster(), protected=False)
    metadata = site.meta("edge", annotations={LEGACY_LOCK: '{"done": true}'})
    cluster = await site.client.create(HostwardCluster(metadata=metadata, spec=spec))
    await reaches(site, "PoliciesUnread")
    context = Context(site.client, Caches(site.client), Recorder(site.client, "test"), str)
    async with contextlib.aclosing(Workloads(lambda: None)) as workloads:
        await workloads.open(cluster.key, ClusterConnection(site.hub.kubeconfig.read_bytes()))
        workloads.record(cluster, Reachability(False, "Unreachable", "It does not answer."))
        enforcement = PolicyEnforcement(context, workloads)

        async def reconcile():
            return await enforcement.reconcile(await site.get(HostwardCluster, "edge"))

        assert await retry_on_conflict(reconcile) is None
        assert (await site.get(HostwardCluster, "edge")).policy_mode is None
        workloads.record(cluster, Reachability(True, "Reachable", ""))
        await retry_on_conflict(reconcile)
        assert (await site.get(HostwardCluster, "edge")).policy_mode


async def test_the_hosts_of_a_new_cluster_get_the_enforcer_without_waiting_for_its_status(site):
    simulated = await cluster_without_policies(site)
    assert document_of(simulated).enforcement is None
    await site.pause(HostwardCluster, "edge")
    cluster = await site.change(HostwardCluster, "edge", metadata={"annotations": {INITIALIZED: None}})
    await site.client.delete(await site.get(ClusterInitLock, "edge"))
    await site.client.patch(cluster, {"status": {"networkPolicy": None}}, status=True, checked=False)
    await eventually(lambda: document_of(simulated).enforcement)
    assert (await site.get(HostwardCluster, "edge")).policy_mode is None


async def test_only_the_default_pod_network_takes_the_setting(site):
    for own in None, KubeadmCluster(pod_network=PodNetwork.NONE):
        spec = HostwardClusterSpec(kubeadm=own, network_policy="Enforced")
        with pytest.raises(Invalid, match="networkPolicy is only for the default pod network"):
            await site.client.create(HostwardCluster(metadata=site.meta("other"), spec=spec))
    await site.add_cluster()
    assert "does not have the default pod network" in (await site.cli("cluster", "enforce-policies", "edge")).error(2)
