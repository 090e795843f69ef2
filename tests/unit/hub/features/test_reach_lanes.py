import pytest
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, OwnCluster
from hostward.api.machines import MachinePhase
from hostward.api.meta import ObjectMeta
from hostward.api.names import REFRESH
from hostward.hub.features.machines.reach_lanes import Lane, Lanes, is_being_made, lane_of
from hostward.hub.workloads.nodes import Reach
from tests.support.objects import cluster, host, machine

WELL, SILENT = cluster(True, "Reachable"), cluster(False, "Unreachable")
NEW = HostwardCluster(metadata=ObjectMeta(name="edge", namespace="team"))


def with_metadata(known, **changes):
    return replace(known, metadata=replace(known.metadata, **changes))


@pytest.mark.parametrize(
    ("known", "lane"),
    [
        (NEW, Lane.AWAITED),
        (WELL, Lane.WELL),
        (SILENT, Lane.UNWELL),
        (cluster(False, "KubeconfigRefused"), Lane.UNWELL),
        (cluster(False, "KubeconfigMissing"), Lane.UNWELL),
        (cluster(True, "Provisioned"), Lane.AWAITED),
        (with_metadata(SILENT, annotations={REFRESH: "1"}), Lane.AWAITED),
        (with_metadata(SILENT, generation=2), Lane.AWAITED),
    ],
)
def test_with_no_attempt_of_its_own_a_leader_goes_by_a_status_that_still_counts(known, lane):
    assert lane_of(known, None) is lane


@pytest.mark.parametrize("known", [NEW, WELL, SILENT])
def test_the_last_attempt_counts_though_its_status_is_not_written(known):
    assert lane_of(known, Reach(True, "Reachable", "")) is Lane.WELL
    assert lane_of(known, Reach(False, "Unreachable", "")) is Lane.UNWELL


def test_a_silent_cluster_is_awaited_while_the_hub_makes_it():
    assert (lane_of(SILENT, None), lane_of(SILENT, None, being_made=True)) == (Lane.UNWELL, Lane.AWAITED)


@pytest.mark.parametrize(
    ("kubeadm", "phase", "box", "expected"),
    [
        (OwnCluster(), MachinePhase.INSTALLING, host(), True),
        (OwnCluster(), MachinePhase.INSTALLING, host(online=False), False),
        (OwnCluster(), MachinePhase.INSTALLING, None, False),
        (OwnCluster(), MachinePhase.RUNNING, host(), False),
        (None, MachinePhase.INSTALLING, host(), False),
    ],
)
def test_a_cluster_is_being_made_only_by_the_hub_and_on_a_host_that_is_online(kubeadm, phase, box, expected):
    known = replace(SILENT, spec=HostwardClusterSpec(kubeadm=kubeadm))
    assert is_being_made(known, [machine(status={"phase": phase})], lambda _: box) is expected


@pytest.mark.parametrize("crowded", Lane)
def test_a_crowd_in_one_lane_holds_up_no_other(crowded):
    lanes = Lanes()
    assert [lanes.reserve(crowded, 0) for _ in range(532)][-1] == 10
    assert [lanes.reserve(lane, 0) for lane in Lane if lane is not crowded] == [0, 0]
