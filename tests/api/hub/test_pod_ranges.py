"""Each node's range on the default pod network. The store's API server also plays the cluster's."""

import asyncio

import msgspec
import pytest
from msgspec.structs import replace

from hostward.api import cluster_api
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.names import PAUSED
from hostward.api.pod_ranges import LEGACY_POD_RANGE, NodePodRange
from hostward.base.supervise import running
from hostward.hub.features.clusters import pod_network
from hostward.hub.features.clusters.pod_ranges import RANGES_BY_CLUSTER
from hostward.hub.runtime.caches import Caches, Context
from hostward.kube.events import Recorder
from hostward.wire import pod_network as wire
from hostward.wire.protocol import POD_NETWORK_SETTING
from tests.api.hub.test_network_policy import running_cluster
from tests.support.waiting import eventually


def network_of(simulated):
    return msgspec.json.decode(simulated.settings[POD_NETWORK_SETTING].document, type=wire.Document).network


@pytest.mark.extended
async def test_a_range_is_migrated_from_the_earlier_release_and_an_old_manifest_cannot_replace_it(site):
    simulated = await running_cluster(site)
    (recorded,) = await site.client.list(NodePodRange, site.team)
    assert (recorded.spec.cidr, recorded.spec.node_address) == ("10.244.3.0/24", "127.0.8.1")
    name = recorded.spec.machine

    # As the earlier release left it. The Node is gone too, so that only the annotation has the range.
    await site.pause(HostwardMachine, name)
    await site.client.delete(Node(metadata=ObjectMeta(name=simulated.name)))
    await site.change(
        HostwardMachine, name, metadata={"annotations": {LEGACY_POD_RANGE: "10.244.7.0/24 via 127.0.8.1"}}
    )
    await site.client.delete(recorded)
    await eventually(lambda: network_of(simulated).own.range == "10.244.7.0/24")
    await site.change(HostwardMachine, name, metadata={"annotations": {PAUSED: None}})
    assert (await site.until(NodePodRange, recorded.name, bool)).spec.cidr == "10.244.7.0/24"

    await site.change(
        HostwardMachine, name, metadata={"annotations": {LEGACY_POD_RANGE: "10.244.9.0/24 via 127.0.8.9"}}
    )

    async def is_annotation_removed():
        return LEGACY_POD_RANGE not in (await site.get(HostwardMachine, name)).metadata.annotations

    await eventually(is_annotation_removed, 60)
    assert (await site.get(NodePodRange, recorded.name)).spec.cidr == network_of(simulated).own.range == "10.244.7.0/24"


async def test_a_range_goes_with_its_machine_and_the_host_loses_its_network(site):
    simulated = await running_cluster(site)
    (recorded,) = await site.client.list(NodePodRange, site.team)
    assert (await site.cli("machine", "delete", recorded.spec.machine, "--no-drain", "--timeout", "1m")).code == 0
    await site.gone(NodePodRange, recorded.name)
    await eventually(lambda: network_of(simulated) is None)


async def test_a_move_does_not_take_the_ranges_of_the_clusters_that_it_leaves(site):
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepodranges.hostward.dev"
    assert (
        cluster_api.MOVE_LABEL not in msgspec.json.decode(await site.client.request("GET", path))["metadata"]["labels"]
    )


async def test_hosts_are_left_as_they_are_for_a_while_if_a_joined_machine_has_no_range(site, monkeypatch):
    monkeypatch.setattr(pod_network, "RANGE_WAIT_SECONDS", 2)
    simulated = await running_cluster(site)
    joined = await site.until(HostwardMachine, "m", lambda each: each.spec.provider_id)
    caches, woken = Caches(site.client), []
    caches.of(NodePodRange).register_index(RANGES_BY_CLUSTER)
    source = pod_network.PodNetworkSource(Context(site.client, caches, Recorder(site.client, "test"), str))
    source.on_change(woken.append)
    async with running(*(each.run() for each in caches.informers)):
        await asyncio.gather(*(each.wait_synced() for each in caches.informers))
        whole = source.network_of(joined)
        assert whole == network_of(simulated)
        copy = HostwardMachine(metadata=site.meta("copy", annotations={PAUSED: "true"}), spec=joined.spec)
        await site.client.create(copy)
        await eventually(lambda: source.network_of(joined) is None)
        woken.clear()
        await eventually(lambda: source.network_of(joined) == whole)
        assert simulated.name in woken


async def test_the_range_of_an_adopted_node_goes_with_its_cluster(site):
    await running_cluster(site)
    (recorded,) = await site.client.list(NodePodRange, site.team)
    for cluster in "edge", "other":
        spec = replace(recorded.spec, cluster=cluster, machine="gone", adopted=True)
        await site.client.create(NodePodRange(metadata=site.meta(cluster), spec=spec))
    await site.client.delete(await site.get(HostwardCluster, "edge"))
    await site.gone(HostwardCluster, "edge")
    assert [each.name for each in await site.client.list(NodePodRange, site.team)] == ["other"]
