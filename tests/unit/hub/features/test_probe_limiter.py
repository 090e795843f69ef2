"""Tests which clusters the hub probes first when many wait for a reachability probe."""

import pytest
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, KubeadmCluster
from hostward.api.machines import MachinePhase
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import REFRESH
from hostward.hub.features.clusters.probe_limiter import ProbeClass, ProbeLimiter, has_live_install, probe_class_of
from hostward.hub.workloads.nodes import Reachability
from tests.support.objects import cluster, host, machine

ANSWERING, SILENT = cluster(True, "Reachable"), cluster(False, "Unreachable")
NEW = HostwardCluster(metadata=ObjectMeta(name="edge", namespace="team"))


def with_metadata(stored, **changes):
    return replace(stored, metadata=replace(stored.metadata, **changes))


@pytest.mark.parametrize(
    ("stored", "probe_class"),
    [
        (NEW, ProbeClass.AWAITED),
        (ANSWERING, ProbeClass.REACHABLE),
        (SILENT, ProbeClass.UNREACHABLE),
        (cluster(False, "KubeconfigRefused"), ProbeClass.UNREACHABLE),
        (cluster(False, "KubeconfigMissing"), ProbeClass.UNREACHABLE),
        (cluster(True, "Provisioned"), ProbeClass.AWAITED),
        (with_metadata(SILENT, annotations={REFRESH: "1"}), ProbeClass.AWAITED),
        (with_metadata(SILENT, generation=2), ProbeClass.AWAITED),
    ],
)
def test_with_no_attempt_of_its_own_a_leader_goes_by_a_status_that_still_counts(stored, probe_class):
    assert probe_class_of(stored, None) is probe_class


@pytest.mark.parametrize("stored", [NEW, ANSWERING, SILENT])
def test_the_last_attempt_counts_though_its_status_is_not_written(stored):
    assert probe_class_of(stored, Reachability(True, "Reachable", "")) is ProbeClass.REACHABLE
    assert probe_class_of(stored, Reachability(False, "Unreachable", "")) is ProbeClass.UNREACHABLE


def test_a_silent_cluster_is_awaited_while_the_hub_makes_it():
    assert (probe_class_of(SILENT, None), probe_class_of(SILENT, None, is_installing=True)) == (
        ProbeClass.UNREACHABLE,
        ProbeClass.AWAITED,
    )


@pytest.mark.parametrize(
    ("kubeadm", "phase", "stored_host", "expected"),
    [
        (KubeadmCluster(), MachinePhase.INSTALLING, host(), True),
        (KubeadmCluster(), MachinePhase.INSTALLING, host(online=False), False),
        (KubeadmCluster(), MachinePhase.INSTALLING, None, False),
        (KubeadmCluster(), MachinePhase.RUNNING, host(), False),
        (None, MachinePhase.INSTALLING, host(), False),
    ],
)
def test_a_cluster_has_a_live_install_only_if_the_hub_provisions_it_on_a_host_that_is_online(
    kubeadm, phase, stored_host, expected
):
    stored = replace(SILENT, spec=HostwardClusterSpec(kubeadm=kubeadm))
    assert has_live_install(stored, [machine(status={"phase": phase})], lambda _: stored_host) is expected


def crowded(probe_class):
    """Queue 532 clusters, of which the last is due at 10 s."""
    limiter = ProbeLimiter()
    assert [limiter.wait(Key("crowd", str(number)), probe_class, 0) for number in range(532)][-1] == 10
    return limiter


LAST = Key("crowd", "531")


@pytest.mark.parametrize("full", ProbeClass)
def test_a_backlog_in_one_class_holds_up_no_other(full):
    limiter = crowded(full)
    assert [
        limiter.wait(Key("team", probe_class.name), probe_class, 0)
        for probe_class in ProbeClass
        if probe_class is not full
    ] == [0, 0]


def test_a_cluster_keeps_its_place_however_often_it_asks_and_is_let_through_once():
    limiter = crowded(ProbeClass.UNREACHABLE)
    assert [limiter.wait(LAST, ProbeClass.UNREACHABLE, now) for now in (0, 4, 4, 9.999)] == [10, 6, 6, 0]
    assert limiter.wait(LAST, ProbeClass.UNREACHABLE, 10) == pytest.approx(0.02)


def test_a_waiting_cluster_that_is_changed_leaves_its_class():
    assert crowded(ProbeClass.UNREACHABLE).wait(LAST, ProbeClass.AWAITED, 1) == 0


def test_a_new_cluster_with_a_deleted_clusters_name_does_not_get_its_place():
    limiter = crowded(ProbeClass.AWAITED)
    limiter.forget(Key("crowd", "100"))
    assert limiter.wait(Key("crowd", "100"), ProbeClass.AWAITED, 0) == pytest.approx(10.02)


def test_reservations_that_were_long_missed_are_paced_again():
    limiter = crowded(ProbeClass.REACHABLE)
    waits = [limiter.wait(Key("crowd", str(number)), ProbeClass.REACHABLE, 60) for number in range(32, 532)]
    assert (waits.count(0), waits[-1]) == (32, pytest.approx(9.36))
