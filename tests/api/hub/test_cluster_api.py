"""The infrastructure contract, for clusters and templates."""

import json

import pytest

from hostward.api import cluster_api as capi
from hostward.api import crds
from hostward.api.clusters import FailureDomain, HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.templates import HostwardClusterTemplate, HostwardMachineTemplate
from hostward.lab.cluster_api.objects import CRD
from tests.support.hub import Hub
from tests.support.hub_site import reason_of, site_on
from tests.support.simulated_cluster_api import ENDPOINT, SimulatedClusterApi

ZONE = "topology.kubernetes.io/zone"


def domains(cluster):
    return [domain.name for domain in cluster.status.failure_domains]


async def test_the_crds_say_which_contract_they_keep_and_what_a_move_takes(site):
    served = json.loads(await site.client.request("GET", CRD.path(), params={"labelSelector": capi.PROVIDER_LABEL}))
    labels = {item["spec"]["names"]["kind"]: item["metadata"]["labels"] for item in served["items"]}
    ours = {cls.KIND.name: labels[cls.KIND.name] for cls in crds.KINDS}
    assert {kind for kind, found in ours.items() if found.get("cluster.x-k8s.io/v1beta2") == "v1alpha1"} == {
        *("HostwardCluster", "HostwardClusterTemplate", "HostwardMachine", "HostwardMachineTemplate")
    }
    moved = {kind for kind, found in ours.items() if "clusterctl.cluster.x-k8s.io/move" in found}
    assert moved == {
        *("Host", "HostGrant", "HostPool", "KubernetesRelease", "HostUser", "HostUserID", "ClusterCapability"),
        *("Network", "NetworkDefinition", "NetworkBroker", "AddressLease", "NetworkBindingTable"),
    }


async def test_a_cluster_is_provisioned_once_it_has_an_owner_and_an_endpoint_and_stays_so(site, owners):
    await owners.add_cluster()
    assert not (await site.reaches(HostwardCluster, "shop-x", "KubeconfigMissing")).status.initialization.provisioned
    await owners.own(HostwardCluster, "shop-x", capi.Cluster, "shop")
    assert not (await site.reaches(HostwardCluster, "shop-x", "WaitingForEndpoint")).status.initialization.provisioned

    await site.change(capi.Cluster, "shop", spec={"controlPlaneEndpoint": ENDPOINT})
    cluster = await site.reaches(HostwardCluster, "shop-x", "Provisioned")
    assert (cluster.status.initialization.provisioned, reason_of(cluster, "Paused")) == (True, "NotPaused")
    await site.reaches(HostwardCluster, "shop-x", "KubeconfigMissing", "Reachable")

    await site.change(capi.Cluster, "shop", spec={"controlPlaneEndpoint": None})
    assert (await site.reaches(HostwardCluster, "shop-x", "WaitingForEndpoint")).status.initialization.provisioned
    assert "kubectl delete clusters.cluster.x-k8s.io shop" in (await site.cli("cluster", "delete", "shop-x")).error(2)


async def test_failure_domains_are_the_zones_of_the_hosts_within_the_teams_reach(site, other_site, owners):
    await other_site.enrol(labels={ZONE: "theirs"})
    await site.enrol(labels={ZONE: "a", "rack": "4"})
    late = await site.enrol(approve=False, labels={ZONE: "b"})
    await owners.running_cluster()
    cluster = await site.until(HostwardCluster, "shop-x", lambda seen: seen.status.initialization.provisioned)
    assert [(domain.name, domain.control_plane) for domain in cluster.status.failure_domains] == [("a", True)]

    await site.change(Host, late.name, spec={"approved": True})
    await site.until(HostwardCluster, "shop-x", lambda seen: domains(seen) == ["a", "b"])
    await site.change(HostwardCluster, "shop-x", spec={"controlPlaneHostSelector": {"matchLabels": {"rack": "4"}}})
    wanted = (FailureDomain(name="a", control_plane=True), FailureDomain(name="b"))
    await site.until(HostwardCluster, "shop-x", lambda seen: seen.status.failure_domains == wanted)
    await site.change(HostwardCluster, "shop-x", spec={"failureDomainLabel": "rack"})
    await site.until(HostwardCluster, "shop-x", lambda seen: domains(seen) == ["4"])


async def test_a_paused_cluster_says_so_and_is_not_provisioned_until_it_goes_on(site, owners):
    await owners.add_cluster(controlPlaneEndpoint=ENDPOINT)
    await owners.pause()
    await owners.own(HostwardCluster, "shop-x", capi.Cluster, "shop")
    assert not (await site.reaches(HostwardCluster, "shop-x", "Paused", "Paused")).status.initialization.provisioned
    await owners.pause(False)
    assert (await site.reaches(HostwardCluster, "shop-x", "NotPaused", "Paused")).status.initialization.provisioned


async def test_a_cluster_that_something_else_manages_is_left_alone_and_its_machines_are_served(site, owners):
    await site.enrol()
    await owners.running_cluster(metadata={"annotations": {capi.MANAGED_BY: "other"}})
    await owners.machine()
    await site.register_node()
    assert (await site.get(HostwardCluster, "shop-x")).status.conditions == ()


async def test_a_machine_template_says_what_its_smallest_host_offers(site, owners):
    await site.enrol(cpus=8, memory_bytes=4 << 30, labels={"size": "m"})
    await site.enrol(cpus=4, memory_bytes=8 << 30, labels={"size": "m"})
    small = await site.enrol(cpus=1, memory_bytes=1 << 30, architecture="arm64")
    await site.flush(small)
    for name, choice in (("m", {"hostSelector": {"matchLabels": {"size": "m"}}}), ("any", {})):
        template = {"metadata": {"name": name}, "spec": {"template": {"spec": choice}}}
        await owners.objects.create(HostwardMachineTemplate.KIND, template)

    medium = (await site.until(HostwardMachineTemplate, "m", lambda seen: seen.status.capacity)).status
    assert (medium.capacity, medium.node_info.architecture) == ({"cpu": "4", "memory": "4194304Ki"}, "amd64")
    mixed = (await site.until(HostwardMachineTemplate, "any", lambda seen: seen.status.capacity)).status
    assert (mixed.capacity["cpu"], mixed.node_info.architecture, mixed.node_info.operating_system) == (
        "1",
        None,
        "linux",
    )


async def test_templates_keep_their_metadata_and_let_a_cluster_class_try_a_change(site, owners):
    for cls, change in (HostwardMachineTemplate, {"pool": "b"}), (HostwardClusterTemplate, {"failureDomainLabel": "b"}):
        template = {"metadata": {"labels": {"a": "b"}}, "spec": {}}
        await owners.objects.create(cls.KIND, {"metadata": {"name": "t"}, "spec": {"template": template}})
        options = {"params": {"dryRun": "All"}, "content_type": "application/merge-patch+json"}
        body = {"spec": {"template": {"spec": change}}}
        tried = json.loads(await site.client.request("PATCH", f"{cls.KIND.path(site.team)}/t", body, **options))
        assert tried["spec"]["template"]["metadata"] == {"labels": {"a": "b"}}
        assert change.items() <= tried["spec"]["template"]["spec"].items()


@pytest.mark.extended
async def test_hubs_with_a_namespace_or_a_filter_share_a_store_and_serve_only_their_own(tmp_path):
    with Hub(tmp_path / "first") as first, Hub(tmp_path / "second", first.kubeconfig) as second:
        first.start("--watch-filter", "blue")
        async with site_on(first) as one, site_on(first) as two:
            blue = {"labels": {capi.WATCH_FILTER_LABEL: "blue"}}
            for site in one, two:
                owners = await SimulatedClusterApi(site).open()
                await site.enrol()
                await site.enrol()
                await owners.running_cluster(metadata=blue)
                await owners.machine("plain")
                await owners.machine("blue", metadata=blue)
                await site.register_node("blue")
                plain = await site.get(HostwardMachine, "plain")
                assert (plain.status.conditions, plain.metadata.finalizers) == ((), ())

            second.start("--namespace", two.team)
            await two.register_node("plain")
            assert (await one.get(HostwardMachine, "plain")).status.conditions == ()
