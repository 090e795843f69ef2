from datetime import timedelta

import pytest
from msgspec.structs import replace

from hostward.api.meta import ObjectMeta, OwnerReference
from hostward.api.selectors import parse_selector
from hostward.hub.features.upgrades.reports import status_fields
from hostward.hub.workloads.pods import Budget, BudgetSpec, BudgetStatus, EmptyDir, Pod, PodSpec, Volume
from tests.support.objects import NOW, release
from tests.support.upgrade_world import NEW, OLD, SCRIPT, World


def stops(world, **survey):
    return {finding.reason: finding.message for finding in world.plan(**survey).stops}


def pod(name, node="w1", owner="ReplicaSet", volumes=()):
    owners = (OwnerReference(api_version="apps/v1", kind=owner, name="o", uid="o", controller=True),) if owner else ()
    metadata = ObjectMeta(name=name, namespace="shop", labels={"app": name}, owner_references=owners)
    return Pod(metadata=metadata, spec=PodSpec(node_name=node, volumes=volumes))


def budget(app, allowed=0):
    return Budget(
        metadata=ObjectMeta(name=f"keep-{app}", namespace="shop"),
        spec=BudgetSpec(selector=parse_selector(f"app={app}")),
        status=BudgetStatus(disruptions_allowed=allowed, current_healthy=2, desired_healthy=2),
    )


def test_the_order_is_the_control_plane_then_each_wave_then_the_rest():
    waves = [{"size": 1, "soak": "1h", "nodeSelector": {"matchLabels": {"canary": "yes"}}}, {"size": "50%"}]
    world = World(workers=6, planes=3, waves=waves, skipNodes=["w5"])
    world["w4"].labels, world["w6"].version = {"canary": "yes"}, NEW
    plan = world.plan()
    assert [(turn.node, turn.group) for turn in plan.order] == [
        *((name, "control plane") for name in ("c1", "c2", "c3")),
        *(("w4", "wave 1, soak 1h"), ("w1", "wave 2, soak 0s"), ("w2", "wave 2, soak 0s"), ("w3", "workers")),
    ]
    assert [turn.node for turn in plan.order if "apply" in turn.does] == ["c1"]
    assert (plan.done, plan.skipped, plan.findings) == (["w6"], ["w5"], [])


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"targetVersion": "1.32.9"}, "Downgrade", "Choose v1.33.4 or later"),
        ({"targetVersion": "1.33.3"}, "Downgrade", "c1, w1, w2"),
        ({"targetVersion": "1.36.1"}, "VersionSkew", "v1.33.4 -> v1.34.3 -> v1.35.x -> v1.36.1"),
        ({"targetVersion": "2.0.0"}, "VersionSkew", "no route"),
        ({"skipNodes": ["c1"]}, "VersionSkew", "whole control plane first: v1.33.4 -> v1.34.3"),
        (SCRIPT | {"targetVersion": "1.35.0+k3s1"}, "VersionSkew", "may not skip a minor"),
    ],
)
def test_a_version_that_kubernetes_does_not_allow_is_refused_with_the_route(spec, reason, words):
    assert words in stops(World(workers=2, planes=1, **spec))[reason]


def test_workers_may_not_pass_a_control_plane_that_has_no_nodes():
    world = World()
    assert stops(world) == {}
    world.api = OLD
    assert "ahead of the control plane" in stops(world)["VersionSkew"]


def test_a_kubelet_may_not_be_left_more_than_three_minor_versions_behind():
    world = World(planes=1)
    world["w2"].version = "v1.31.0"
    assert stops(world) == {}
    world["w2"].version = "v1.30.0"
    assert "upgrade those to v1.33.4 first" in stops(world)["VersionSkew"]


@pytest.mark.parametrize(
    ("fault", "reason", "consent"),
    [
        ({"online": False}, "HostsOffline", "allowOffline"),
        ({"ready": False}, "NodesNotReady", "allowOffline"),
        ({"managed": False}, "UnmanagedNodes", "skipUnmanaged"),
        ({"owned": True}, "VersionOwned", "allowDrift"),
        ({"free_mib": 384}, "DiskFull", None),
        ({"version": "v1.33.4+k3s1"}, "NotKubeadm", None),
    ],
)
def test_a_node_that_would_stop_it_is_named_until_it_is_skipped_or_there_is_consent(fault, reason, consent):
    world = World()
    vars(world["w2"]).update(fault)
    ((found, message),) = stops(world).items()
    assert (found, "w2" in message, "w1" in message) == (reason, True, False)
    for way in [{"skipNodes": ["w2"]}, *([{"skipNodes": [], consent: True}] if consent else [])]:
        world.change(**way)
        assert stops(world) == {}


def test_one_node_needs_consent_to_downtime_and_then_no_budget_matters():
    world, survey = World(workers=0, planes=1), {"budgets": [budget("db")], "pods": [pod("db", "c1")]}
    assert list(stops(world, **survey)) == ["OneNode"]
    world.change(allowDowntime=True)
    assert stops(world, **survey) == {}


def test_a_missing_artifact_is_named_with_its_architecture():
    world = World()
    world.releases = [release(OLD)]
    assert "amd64. Add it with: hostward release add 1.34.3" in stops(world)["ReleaseMissing"]


def test_a_selector_that_fits_no_node_is_no_success():
    assert list(stops(World(nodeSelector={"matchLabels": {"a": "b"}}))) == ["NoNodes"]
    assert list(stops(World(waves=[{"size": 1, "nodeSelector": {"matchLabels": {"a": "b"}}}]))) == ["EmptyWave"]


def test_only_budgets_and_pods_that_a_drain_would_meet_stop_it():
    world = World(skipNodes=["w3"])
    pods = [pod("db"), pod("web"), pod("far", "w3"), pod("logs", owner="DaemonSet")]
    budgets = [budget("db"), budget("web", allowed=1), budget("far"), budget("logs")]
    (finding,) = world.plan(pods=pods, budgets=budgets).findings
    assert "shop/keep-db allows no disruption" in finding.message

    awkward = [pod("bare", owner=None), pod("cache", volumes=(Volume(empty_dir=EmptyDir()),))]
    assert list(stops(world, pods=awkward)) == ["UnmanagedPods", "EmptyDirData"]
    world.change(drain={"evictUnmanagedPods": True, "deleteEmptyDirData": True})
    assert stops(world, pods=awkward) == {}


@pytest.mark.parametrize(("days", "found"), [(31, []), (29, [False]), (6, [True])])
def test_a_certificate_near_its_end_warns_and_then_stops(days, found):
    plan = World().plan(certificates={"The API server's certificate": NOW + timedelta(days=days)})
    assert [finding.stops for finding in plan.findings] == found


def test_a_zone_that_the_hub_does_not_know_is_a_finding():
    world = World(window={"start": "01:00", "end": "02:00", "timeZone": "Mars/Olympus"})
    assert list(stops(world)) == ["BadWindow"]
    assert (world.run(), world.ran) == ("BadWindow", [])


def test_a_node_that_has_the_version_and_is_not_ready_is_named():
    world = World()
    vars(world["w2"]).update(version=NEW, ready=False)
    assert "Not Ready: w2." in stops(world)["NodesNotReady"]


def test_a_name_to_skip_that_was_never_a_nodes_stops_it_and_halts_it():
    world = World(skipNodes=["ww2"])
    assert "no node ww2 to skip. Did you mean w2?" in stops(world)["UnknownNodes"]
    world.decide()
    assert (world.verdict.reason, world.tasks) == ("UnknownNodes", {})


def test_a_skipped_node_may_be_deleted_once_the_upgrade_has_seen_it():
    world = World(skipNodes=["w2"])
    seen = status_fields(world.observe(), world.now)["skips_found"]
    world.upgrade = replace(world.upgrade, status=replace(world.upgrade.status, skips_found=seen))
    del world.simulated_nodes["w2"]
    assert stops(world) == {}
