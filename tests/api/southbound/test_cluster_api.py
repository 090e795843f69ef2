"""Southbound hosts under Cluster API's kinds, with the test in the part of its controllers."""

import pytest

from hostward.api import cluster_api as capi
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.hub.features.southbound.server import TEMPLATE
from tests.support.simulated_cluster_api import SimulatedClusterApi
from tests.support.southbound_site import project_on, wait_for_action
from tests.support.waiting import eventually


@pytest.mark.extended
async def test_a_cluster_is_counted_once_and_its_pause_is_kept_and_honoured(hub, port):
    async with project_on(hub, port, opened=False) as site:
        owners, agent = await SimulatedClusterApi(site).open(), await site.add_host()
        await owners.running_cluster()
        await owners.machine()
        await wait_for_action(agent, "INACTIVE", "REGISTER")
        await agent.register()
        await agent.beat("ACTIVE")
        assert (await site.register_node()).status.initialization.provisioned

        async def counts(*expected):
            return (await agent.count("a"), await agent.count("b")) == expected

        await site.change(capi.Cluster, "shop", metadata={"labels": {TEMPLATE: "a"}})
        await site.change(HostwardCluster, "shop-x", metadata={"labels": {TEMPLATE: "b"}})
        await eventually(lambda: counts(1, 1))
        await site.change(HostwardCluster, "shop-x", metadata={"labels": {TEMPLATE: "a"}})
        await eventually(lambda: counts(1, 0))

        await owners.pause()
        await site.reaches(HostwardMachine, "m", "Paused", "Paused")
        await site.client.delete(await site.get(HostwardMachine, "m"))
        assert [await agent.beat(code) for code in ("INACTIVE", "ACTIVE")] == ["NONE", "NONE"]
        assert (await site.get(capi.Cluster, "shop")).spec.paused
        await owners.pause(False)
        await wait_for_action(agent, "ACTIVE", "DEREGISTER")
