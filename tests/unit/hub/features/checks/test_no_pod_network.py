"""A cluster with no pod network: what the hub says of a new machine, and when the commands stop waiting for it."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.checks import CHECK_DUE
from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster, PodNetwork
from hostward.api.core import Node, NodeStatus
from hostward.api.meta import ObjectMeta, OwnerReference
from hostward.api.names import attempt_of
from hostward.cli.shared.installs import judge_install, judge_without_network
from hostward.cli.waiting import Done, Failed, Waiting
from hostward.hub.features.machines.decide import next_step
from hostward.hub.features.machines.install_check import POD_NETWORK_WAIT, checked_conditions, lacks_pod_network
from hostward.hub.runtime.status import condition
from tests.support.objects import CLAIMED, NOW, cluster, host, machine, observed_machine, ready

NO_NETWORK = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"
ADDED = cluster()
_OWNER = OwnerReference(api_version="cluster.x-k8s.io/v1beta2", kind="Cluster", name="edge", uid="u")
OF_CLUSTER_API = replace(ADDED, metadata=replace(ADDED.metadata, owner_references=(_OWNER,)))


def made_with(pod_network):
    return replace(ADDED, spec=HostwardClusterSpec(kubeadm=KubeadmCluster(pod_network=pod_network)))


def node(why=NO_NETWORK, age=timedelta()):
    metadata = ObjectMeta(name="h", creation_timestamp=NOW - age)
    return Node(metadata=metadata, status=NodeStatus(conditions=ready(not why, message=why)))


NEW, OLD, READY = node(), node(age=POD_NETWORK_WAIT), node("")


def reconcile(target, own, others=()):
    """Give the hub's decision about a machine whose check is due, and the machine with the status that follows."""
    new_machine = machine(provider_id="x", annotations={CHECK_DUE: "true"})
    lacks = lacks_pod_network(target, own, [own, *others], NOW)
    observed = observed_machine(new_machine, host(**CLAIMED), target, None, own, lacks_pod_network=lacks)
    decision = next_step(observed, NOW)
    status = replace(
        new_machine.status,
        conditions=(
            condition("Ready", decision.ready, decision.reason, decision.message),
            *checked_conditions(observed),
        ),
        node=own.name,
        attempt=attempt_of(new_machine),
        observed_generation=new_machine.metadata.generation,
    )
    return decision, replace(new_machine, status=status)


@pytest.mark.parametrize(
    ("target", "own", "others"),
    [(made_with(PodNetwork.NONE), NEW, []), (OF_CLUSTER_API, NEW, []), (ADDED, NEW, [OLD]), (ADDED, OLD, [])],
)
def test_machine_create_goes_on_and_names_the_cause(target, own, others):
    decision, stored = reconcile(target, own, others)
    verdict = judge_install("m", stored)
    assert (type(verdict), decision.ready, decision.again) == (Done, False, None)
    assert "NotChecked: the cluster has no pod network yet." in verdict.text


@pytest.mark.parametrize(
    ("target", "own", "others"),
    [
        (made_with(PodNetwork.DEFAULT), OLD, []),
        (made_with(PodNetwork.MANIFEST), OLD, []),
        (made_with(PodNetwork.NONE), OLD, [READY]),
        (ADDED, OLD, [READY]),
        (ADDED, NEW, []),
        (ADDED, NEW, [node("Kubelet stopped posting node status.", age=timedelta(days=1))]),
        (ADDED, node("container runtime is down"), [OLD]),
    ],
)
def test_machine_create_waits_while_a_pod_network_may_be_coming_or_the_trouble_is_another(target, own, others):
    _, stored = reconcile(target, own, others)
    assert isinstance(judge_install("m", stored), Waiting)


def test_the_hub_looks_again_at_the_first_node_of_an_added_cluster():
    decision, _ = reconcile(ADDED, NEW)
    assert 0 < decision.again < POD_NETWORK_WAIT.total_seconds()


@pytest.mark.parametrize(
    ("stored", "verdict"),
    [
        (machine(), Waiting),
        (machine(provider_id="x"), Done),
        (machine(provider_id="x", deleting=True), Failed),
        (None, Failed),
    ],
)
def test_cluster_create_with_no_pod_network_waits_only_for_the_join(stored, verdict):
    assert isinstance(judge_without_network("m", stored), verdict)
