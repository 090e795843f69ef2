import pytest
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, KubeadmCluster
from hostward.api.machines import MachinePhase
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import REFRESH
from hostward.hub.features.clusters.probe_limiter import Lane, Lanes, is_being_made, lane_of
from hostward.hub.workloads.nodes import Reachability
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
    assert lane_of(known, Reachability(True, "Reachable", "")) is Lane.WELL
    assert lane_of(known, Reachability(False, "Unreachable", "")) is Lane.UNWELL


def test_a_silent_cluster_is_awaited_while_the_hub_makes_it():
    assert (lane_of(SILENT, None), lane_of(SILENT, None, being_made=True)) == (Lane.UNWELL, Lane.AWAITED)


@pytest.mark.parametrize(
    ("kubeadm", "phase", "box", "expected"),
    [
        (KubeadmCluster(), MachinePhase.INSTALLING, host(), True),
        (KubeadmCluster(), MachinePhase.INSTALLING, host(online=False), False),
        (KubeadmCluster(), MachinePhase.INSTALLING, None, False),
        (KubeadmCluster(), MachinePhase.RUNNING, host(), False),
        (None, MachinePhase.INSTALLING, host(), False),
    ],
)
def test_a_cluster_is_being_made_only_by_the_hub_and_on_a_host_that_is_online(kubeadm, phase, box, expected):
    known = replace(SILENT, spec=HostwardClusterSpec(kubeadm=kubeadm))
    assert is_being_made(known, [machine(status={"phase": phase})], lambda _: box) is expected


def crowded(lane):
    """The last of them has its turn at 10 s."""
    lanes = Lanes()
    assert [lanes.wait(Key("crowd", str(number)), lane, 0) for number in range(532)][-1] == 10
    return lanes


LAST = Key("crowd", "531")


@pytest.mark.parametrize("full", Lane)
def test_a_crowd_in_one_lane_holds_up_no_other(full):
    lanes = crowded(full)
    assert [lanes.wait(Key("team", lane.name), lane, 0) for lane in Lane if lane is not full] == [0, 0]


def test_a_cluster_keeps_its_place_however_often_it_asks_and_has_its_turn_once():
    lanes = crowded(Lane.UNWELL)
    assert [lanes.wait(LAST, Lane.UNWELL, now) for now in (0, 4, 4, 9.999)] == [10, 6, 6, 0]
    assert lanes.wait(LAST, Lane.UNWELL, 10) == pytest.approx(0.02)


def test_a_waiting_cluster_that_is_changed_leaves_the_crowd():
    assert crowded(Lane.UNWELL).wait(LAST, Lane.AWAITED, 1) == 0


def test_a_namesake_of_a_deleted_cluster_does_not_get_its_place():
    lanes = crowded(Lane.AWAITED)
    lanes.forget(Key("crowd", "100"))
    assert lanes.wait(Key("crowd", "100"), Lane.AWAITED, 0) == pytest.approx(10.02)


def test_turns_that_were_long_missed_are_paced_again():
    lanes = crowded(Lane.WELL)
    waits = [lanes.wait(Key("crowd", str(number)), Lane.WELL, 60) for number in range(32, 532)]
    assert (waits.count(0), waits[-1]) == (32, pytest.approx(9.36))
