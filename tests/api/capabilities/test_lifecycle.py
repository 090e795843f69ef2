"""Installing and uninstalling, with the real agent."""

import asyncio
import contextlib
import dataclasses
import socket

import pytest
import yaml

from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability, ClusterCapabilitySpec
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.meta import Kind, ObjectMeta
from hostward.cluster.node_state.client import NodeStateClient, State
from hostward.cluster.topology.capability import TOPOLOGY
from hostward.kube.errors import ApiError, Invalid
from tests.support.cluster_agent import agent_for
from tests.support.hub import free_port
from tests.support.hub_site import message_of
from tests.support.waiting import eventually

NAME = "edge-topology"


def checkpoints(site):
    return site.client.list(CapabilityCheckpoint, site.team)


async def states(agent):
    record = (await agent.cli("uninstall-status", "topology", "-o", "json")).json()
    return [each["state"] for each in record["transitions"]]


async def test_collection_stops_at_once_resumes_on_cancel_and_the_data_goes_only_when_asked(site, agent, objects):
    await objects.pod("before")
    await agent.collect()
    status = (await agent.cli("status", "topology", "-o", "json")).json()
    assert (status["enabled"], status["upToDate"], bool(status["lastSync"])) == (True, True, True)
    assert {each["type"] for each in status["conditions"] if each["status"] == "True"} == {
        "Ready",
        "Current",
        "Complete",
    }
    await eventually(lambda: checkpoints(site))

    pending = await agent.cli("uninstall", "topology", "--initial-delay", "2d", "--delete-stored-data")
    assert (pending.code, "pending" in pending.out, "capability cancel topology" in pending.out) == (0, True, True)
    assert not (await agent.cli("status", "topology", "-o", "json")).json()["enabled"]
    await objects.pod("meanwhile")
    graph = await agent.graph()
    assert (graph["live"], graph["warnings"][0], await agent.names("Pod")) == (False, "Collection is off.", {"before"})
    assert "--ignore-warnings" in (await agent.cli("install", "topology")).error(1)

    assert "runs in the cluster" in (await agent.cli("cancel", "topology")).out
    await agent.shows("Pod", "before", "meanwhile")
    assert await states(agent) == ["Pending", "Canceled"]
    assert "No uninstall" in (await agent.cli("cancel", "topology")).out

    assert "stored data is kept" in (await agent.cli("uninstall", "topology")).out
    assert await states(agent) == ["Pending", "Running", "Completed"]
    assert "before" in await agent.names("Pod")
    assert "has ended" in (await agent.cli("cancel", "topology")).error(1)

    assert "stored data is deleted" in (await agent.cli("uninstall", "topology", "--delete-stored-data")).out
    assert await checkpoints(site) == []
    assert "capability install topology" in (await site.cli("topology", "show")).error(2)

    assert (await agent.cli("install", "topology")).code == 0
    await agent.shows("Pod", "before", "meanwhile")


async def test_an_offline_cluster_hangs_no_command_and_its_uninstall_ends_when_it_is_back(site, agent):
    await agent.collect()
    await agent.stop()
    pending = await agent.cli("uninstall", "topology", "--delete-stored-data", "--timeout", "10m")
    assert (pending.code, "The uninstall is pending" in pending.out) == (0, True)
    assert await states(agent) == ["Pending"]
    await agent.start()
    await site.reaches(ClusterCapability, NAME, "Uninstalled")
    assert await checkpoints(site) == []


async def test_deleting_the_resource_is_an_uninstall_and_force_does_without_the_agent(site, agent):
    await agent.collect()
    await eventually(lambda: checkpoints(site))
    await agent.stop()
    await site.client.delete(await site.get(ClusterCapability, NAME))
    await site.reaches(ClusterCapability, NAME, "Uninstalling")
    assert "cannot be called off" in (await agent.cli("install", "topology", "--ignore-warnings")).error(1)
    assert "too late" in (await agent.cli("cancel", "topology")).error(1)
    assert (await agent.cli("uninstall", "topology", "--force")).code == 0
    await site.gone(ClusterCapability, NAME)

    assert await checkpoints(site)
    assert "is not installed" in (await agent.cli("uninstall", "topology")).out
    assert "is deleted" in (await agent.cli("uninstall", "topology", "--delete-stored-data", "--force")).out
    assert await checkpoints(site) == []


@contextlib.asynccontextmanager
async def checkpoints_cannot_be_deleted(site):
    group, metadata = "admissionregistration.k8s.io", {"name": site.team}
    rule = {"apiGroups": ["hostward.dev"], "apiVersions": ["*"], "operations": ["DELETE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["capabilitycheckpoints"]}]},
        "validations": [{"expression": f"oldObject.metadata.namespace != '{site.team}'", "message": "kept for audit"}],
    }
    binding = Kind(group, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False)
    kind = Kind(group, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
    await site.client.apply({"metadata": metadata, "spec": policy}, kind)
    spec = {"policyName": site.team, "validationActions": ["Deny"]}
    await site.client.apply({"metadata": metadata, "spec": spec}, binding)

    async def refused():
        path = f"{CapabilityCheckpoint.KIND.path(site.team)}/{(await checkpoints(site))[0].name}"
        try:
            await site.client.request("DELETE", path, params={"dryRun": "All"})
        except ApiError:
            return True
        return False

    await eventually(refused)
    yield
    await site.client.request("DELETE", f"{binding.path()}/{site.team}")


@pytest.mark.extended
async def test_an_uninstall_that_fails_says_why_is_tried_again_and_can_no_longer_be_cancelled(site, agent):
    await agent.collect()
    await eventually(lambda: checkpoints(site))
    async with checkpoints_cannot_be_deleted(site):
        failed = await agent.cli("uninstall", "topology", "--delete-stored-data")
        assert (failed.code, "kept for audit" in failed.err) == (1, True)
        assert "too late" in (await agent.cli("cancel", "topology")).error(1)
        with pytest.raises(Invalid, match="can no longer be cancelled"):
            await site.change(ClusterCapability, NAME, spec={"uninstall": None})
    await site.reaches(ClusterCapability, NAME, "Uninstalled")
    assert (await states(agent), await checkpoints(site)) == (["Pending", "Running", "Failed", "Completed"], [])


async def test_node_state_serves_also_with_no_hub_and_says_when_it_cannot(site, agent):
    port = free_port()
    client = NodeStateClient(f"http://127.0.0.1:{port}")
    await site.client.create(Node(metadata=ObjectMeta(name=site.team, labels={"example.com/going": "yes"})))

    async def state():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return (await asyncio.to_thread(client.wait, site.team, 20)).state
        return None

    with socket.create_server(("127.0.0.1", port)):
        failed = await agent.cli(
            "install", "node-state", "--set", f"port={port}", "--set", "going=label:example.com/going"
        )
        assert (failed.code, f"Cannot listen on 127.0.0.1:{port}" in failed.err) == (1, True)
        assert not (await agent.cli("status", "node-state", "-o", "json")).json()["enabled"]
    await site.reaches(ClusterCapability, "edge-node-state", "Running")
    assert await state() is State.SHUTTING_DOWN

    await site.change(ClusterCapability, "edge-node-state", spec={"config": {"going": ["nonsense"]}})
    assert "MARK:KEY" in message_of(await site.reaches(ClusterCapability, "edge-node-state", "InvalidConfig"))
    await agent.stop()
    agent.cable.plugged = False
    agent.launch()
    assert await eventually(state) is State.SHUTTING_DOWN

    agent.cable.plugged = True
    await agent.cli("uninstall", "node-state", "--no-wait")
    await site.reaches(ClusterCapability, "edge-node-state", "Uninstalled")
    assert await state() is None


async def test_an_install_says_success_warning_or_error(site):
    async def verdict(*words):
        done = await site.cli("capability", "can-install", *words, "--cluster", "edge", "-o", "json")
        return yaml.safe_load(done.out)["status"], done.code

    assert await verdict("topology") == ("Error", 1)
    async with agent_for(site) as agent:
        assert await verdict("topology") == ("Warning", 0)
        assert await site.client.list(ClusterCapability, site.team) == []
        early = await agent.cli("install", "node-state", "--timeout", "10m")
        assert (early.code, "capability manifest" in early.err) == (0, True)
        await agent.start([TOPOLOGY])
        assert await verdict("TOPOLOGY") == ("Success", 0)
        await site.reaches(ClusterCapability, "edge-node-state", "AgentTooOld")
        assert await verdict("node-state") == ("Error", 1)
        assert await verdict("node-state", "--ignore-warnings") == ("Warning", 0)
        assert "is uninstalled" in (await agent.cli("uninstall", "node-state")).out


async def test_settings_come_from_flags_or_from_a_file_as_people_save_it(site, tmp_path):
    await site.client.create(HostwardCluster(metadata=site.meta("edge")))

    async def config(*words):
        done = await site.cli("capability", "install", "topology", "--no-wait", *words)
        assert done.code == 0, done
        return (await site.get(ClusterCapability, NAME)).spec.config

    (file := tmp_path / "c.yaml").write_bytes(b"\xef\xbb\xbf\r\nNamespaces: [shop, mes]\r\n\r\nexclude-kinds: jobs\r\n")
    assert await config("--config", file) == {"namespaces": ["shop", "mes"], "excludeKinds": ["jobs"]}
    assert await config("--set", "namespaces=", "--set", "kinds=Pod, nodes") == {
        "excludeKinds": ["jobs"],
        "kinds": ["Pod", "nodes"],
    }
    assert await config() == {"excludeKinds": ["jobs"], "kinds": ["Pod", "nodes"]}
    wrong = {
        "kinds=secrets": "no kind 'secrets'",
        "colour=red": "no setting 'colour'",
        "namespaces=a b": "namespaces[0]",
    }
    for setting, words in wrong.items():
        assert words in (await site.cli("capability", "install", "topology", "--set", setting)).error(2)
    assert "topology, node-state" in (await site.cli("capability", "install", "metrics")).error(2)
    assert "limit of 365d" in (await site.cli("capability", "uninstall", "topology", "--initial-delay", "400d")).error(
        2
    )


async def test_a_second_resource_for_one_capability_changes_nothing(site, agent):
    await agent.collect()
    spec = ClusterCapabilitySpec(cluster="edge", capability="topology", config={"kinds": ["Node"]})
    second = await site.client.create(ClusterCapability(metadata=site.meta("second"), spec=spec))
    await site.reaches(ClusterCapability, "second", "Duplicate")
    await site.client.delete(second)
    await site.gone(ClusterCapability, "second")
    assert await agent.live_graph()


async def test_a_capability_that_crashes_is_reported_and_started_again(site):
    starts = []

    async def run(config, around):
        starts.append(config)
        if len(starts) == 1:
            raise RuntimeError("out of luck")
        await TOPOLOGY.run(config, around)

    async with agent_for(site) as agent:
        await agent.start([dataclasses.replace(TOPOLOGY, run=run)])
        assert "out of luck" in (await agent.cli("install", "topology", "--set", f"namespaces={site.team}")).err
        await site.reaches(ClusterCapability, NAME, "Running")


async def test_deleting_a_cluster_takes_its_capabilities_and_their_data(site, agent):
    await agent.collect()
    await eventually(lambda: checkpoints(site))
    assert (await site.cli("cluster", "delete", "edge")).code == 0
    await site.gone(ClusterCapability, NAME)

    async def none_left():
        return not await checkpoints(site)

    await eventually(none_left, 90)
