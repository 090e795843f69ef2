"""Which nodes are on the default pod network, and what their hosts are sent."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from hostward.api.clusters import HostwardClusterSpec, KubeadmCluster
from hostward.api.host_facts import Facts, Findings
from hostward.api.machines import Adopt, MachinePhase
from hostward.api.meta import ObjectMeta
from hostward.api.pod_ranges import NodePodRange, new_pod_range, pod_range_name
from hostward.hub.features.clusters.pod_network import Overlay, PodNetworkSource, document_of
from hostward.wire import link_pb2 as pb
from tests.support.objects import cluster, host, machine

CLUSTER = replace(cluster(), spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))
PEER = replace(machine(), metadata=replace(machine().metadata, name="peer"))
ADOPTED = machine(adopt=Adopt())
LETTING_GO = machine(adopt=Adopt(), deleting=True, status={"phase": MachinePhase.DELETING, "node_stays": True})
WIPING = machine(adopt=Adopt(), deleting=True, status={"phase": MachinePhase.DELETING})


def range_of(owner, cidr):
    spec = new_pod_range(owner, owner.name, cidr, "10.0.0.1")
    return NodePodRange(metadata=ObjectMeta(name=pod_range_name(owner)), spec=spec)


@pytest.mark.parametrize(
    ("machines", "pod_range", "is_routed"),
    [
        ([ADOPTED], range_of(ADOPTED, "10.244.1.0/24"), True),
        ([LETTING_GO], range_of(ADOPTED, "10.244.1.0/24"), True),
        ([], range_of(ADOPTED, "10.244.1.0/24"), True),
        ([WIPING], range_of(ADOPTED, "10.244.1.0/24"), False),
        ([], range_of(machine(), "10.244.1.0/24"), False),
        ([ADOPTED], range_of(ADOPTED, "192.168.1.0/24"), False),
    ],
)
def test_other_hosts_route_to_a_node_for_as_long_as_it_runs(machines, pod_range, is_routed):
    overlay = Overlay(CLUSTER, [PEER, *machines], [range_of(PEER, "10.244.0.0/24"), pod_range])
    assert bool(overlay.network_of(PEER).others) is is_routed


@pytest.mark.parametrize(("runs_node", "expected"), [(True, None), (False, document_of(None))])
def test_a_host_with_no_machine_keeps_its_network_while_it_runs_a_node(runs_node, expected):
    stored_host = host(status={"facts": Facts(findings=Findings(node=("kubelet",) if runs_node else ()))})
    channel = PodNetworkSource(SimpleNamespace(caches=SimpleNamespace(machine_named_by=lambda _: None))).open(
        stored_host
    )
    channel.hear(pb.SettingReport(), latest=True)
    assert channel.document(stored_host) == expected
