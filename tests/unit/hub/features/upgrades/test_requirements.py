"""The routes of etcd, and what a version needs of cgroups, of the runtime and of the kubelet's flags."""

import pytest
from msgspec.structs import replace

from hostward.api.releases import Artifact
from hostward.api.upgrades import NodeState
from hostward.bootstrap.upgrade import Cluster
from hostward.install.downloads.release_sources import RuntimeSource, runtime_urls
from tests.support.objects import release
from tests.support.upgrade_world import SCRIPT, World


def world_for(minor, patch=1, **simulated_nodes):
    """A control plane and a worker that are about to go to this minor version from the one before."""
    world = World(workers=1, planes=1, targetVersion=f"v1.{minor}.{patch}")
    world.releases = [release(f"v1.{minor}.{patch}")]
    for simulated in world.simulated_nodes.values():
        vars(simulated).update({"version": f"v1.{minor - 1}.4", "etcd": "3.6.11-0"} | simulated_nodes)
    return world


def found(world, reason, **survey):
    return [(each.stops, each.message) for each in world.plan(**survey).findings if each.reason == reason]


def pinning(tag):
    return Cluster({"etcd": {"local": {"imageTag": tag}}})


@pytest.mark.parametrize(
    ("minor", "runs", "pinned", "words"),
    [
        (34, "3.5.21-0", "", "safe only from 3.5.26"),
        (34, "3.5.25-0", "3.6.5-0", "safe only from 3.5.26"),
        (34, "3.5.26-0", "", None),
        (34, "3.5.21-0", "3.5.30-0", None),
        (33, "3.5.16-0", "", None),
        (35, "3.5.21-0", "", "set etcd.local.imageTag to 3.5.26-0"),
        (35, "3.6.5-0", "", None),
        (34, "3.4.16-0", "", "may not skip a minor version"),
        (36, "3.5.30-0", "3.5.30-0", "Remove etcd.local.imageTag"),
        (36, "3.5.30-0", "", None),
        (37, "3.6.8-0", "", "safe only from 3.6.11"),
        (37, "v3.6.11", "", None),
    ],
)
def test_etcd_takes_only_a_safe_route(minor, runs, pinned, words):
    findings = found(world_for(minor, etcd=runs), "EtcdRoute", cluster=pinning(pinned))
    assert [(stops, words in message) for stops, message in findings] == ([(True, True)] if words else [])


def test_the_plan_promises_no_etcd_that_kubeadm_would_not_install():
    def said(runs, pinned=""):
        changes = world_for(35, etcd=runs).plan(cluster=pinning(pinned)).changes
        return [each.change.partition("from ")[2] for each in changes if each.component == "etcd"]

    assert said("3.6.5-0") == ["3.6.5-0 to a later patch"]
    assert said("3.6.5-0", "3.6.11-0") == ["3.6.5-0 to 3.6.11-0"]
    assert said("3.6.11-0", "3.6.5-0") == said("3.7.0-0") == []


def test_no_pin_is_advised_that_the_new_kubeadm_could_not_start():
    ((_, message),) = found(world_for(36, etcd="3.5.21-0"), "EtcdRoute")
    assert ("manifests/etcd.yaml" in message, "imageTag" in message) == (True, False)


def test_the_oldest_member_of_etcd_decides_and_an_unreadable_tag_is_said_to_be_unchecked():
    world = World(workers=0, planes=3)
    world["c2"].etcd, world["c3"].etcd = "3.5.21-0", "latest"
    assert "etcd 3.5.21 runs on c2," in found(world, "EtcdRoute")[0][1]
    assert "names no version" in found(world, "NotChecked")[0][1]


def test_cgroup_v1_stops_from_1_35_unless_both_the_kubelet_and_kubeadm_are_told():
    assert found(world_for(34, cgroup_version=1), "CgroupTooOld") == []
    world, allowing = world_for(35, cgroup_version=1), Cluster({"kind": "a"}, allows_cgroup_v1=True)
    assert found(world, "CgroupTooOld", cluster=allowing)[0][0]
    world.change(kubeadm={"ignorePreflightErrors": ["SystemVerification"]})
    assert "in use on c1, w1" in found(world, "CgroupTooOld")[0][1]
    assert found(world, "CgroupTooOld", cluster=allowing) == []


def test_an_older_agent_is_left_to_check_its_own_cgroups():
    plan = world_for(35, cgroup_version=0).plan()
    assert ([each.reason for each in plan.findings], plan.stops) == (["ApiDowntime", "NotChecked"], [])


def test_containerd_1_stops_1_38_unless_the_release_can_replace_it():
    def stops(world):
        return [stops for stops, _ in found(world, "RuntimeTooOld")]

    old = {"runtime": "containerd://1.7.24"}
    assert [stops(world_for(minor, **old)) for minor in (35, 36, 38)] == [[], [False], [True]]
    assert stops(world_for(38, runtime="cri-o://1.38.0")) == []
    world = world_for(38, **old)
    files = runtime_urls(RuntimeSource(), "https://mirror.example", "amd64")
    runtime = [Artifact(name=name, arch="amd64", url=urls[0][0], sha256="0" * 64) for name, urls in files.items()]
    (known,) = world.releases
    world.releases = [replace(known, spec=replace(known.spec, artifacts=(*known.spec.artifacts, *runtime)))]
    assert stops(world) == [False]
    assert [each.node for each in world.plan().changes if "replaces 1.7.24 by 2." in each.change] == ["c1", "w1"]


def test_kubeadm_1_35_0_stops_for_a_node_whose_flags_it_has_already_taken():
    world = world_for(35, patch=0)
    assert [stops for stops, _ in found(world, "KubeadmFault")] == [False]
    world["c1"].pods["kube-apiserver"] = "v1.35.0"
    ((stops, message),) = found(world, "KubeadmFault")
    assert (stops, "1.35.1 or later" in message) == (True, True)
    assert found(world_for(35), "KubeadmFault") == []


def test_a_script_is_not_judged_by_kubeadms_rules():
    world = World(workers=1, planes=1, **SCRIPT | {"targetVersion": "v1.34.3"})
    world["c1"].etcd = "3.5.21-0"
    assert (world.plan().stops, world.plan().changes) == ([], [])


def test_no_node_is_drained_while_the_last_one_may_yet_fail_to_pull():
    world = World(workers=2, planes=1)
    world["w2"].outcome = "cannot-download"
    for _ in range(5):
        world.decide()
        for name in "c1", "w1":
            world.work(name)
    assert (world.verdict.reason, world.states()["c1"]) == ("Preparing", NodeState.PREPARED)
    assert (world.run(), world.cordoned(), world.upgraded()) == ("FailureBudget", set(), [])
