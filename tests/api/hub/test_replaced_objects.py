"""`kubectl replace` with an object's unchanged manifest drops the hub's annotations and finalizers. Nothing follows."""

import json

import pytest

from hostward.api import crds
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.holds import HELD, HoldReason, hold_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import ObjectMeta
from hostward.api.names import ATTEMPT, PAUSED, id_of
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostPool
from hostward.api.saved_annotations import SAVED
from hostward.api.schema import Writer
from hostward.api.tokens import JoinToken
from hostward.api.upgrades import ClusterUpgrade, ClusterUpgradeSpec, ClusterUpgradeStatus, UpgradePhase
from hostward.api.users import HostUser
from hostward.hub.features.upgrades.legacy import RUN
from hostward.hub.features.upgrades.runs import UpgradeWithRun
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import Invalid
from tests.support.hub import Hub
from tests.support.hub_site import reason_of, site_on
from tests.support.restore_scenario import RestoreScenario
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.simulated_host import State
from tests.support.waiting import eventually


async def stored(site, cls, name):
    return json.loads(await site.client.request("GET", f"{cls.KIND.path(site.team)}/{name}"))


async def replace(site, cls, name, without=()):
    """Send what kubectl sends: the name and the spec, at the version that it has just read."""

    async def attempt():
        found = await stored(site, cls, name)
        metadata = {"name": name, "resourceVersion": found["metadata"]["resourceVersion"]}
        spec = {field: value for field, value in found["spec"].items() if field not in without}
        body = {"apiVersion": found["apiVersion"], "kind": found["kind"], "metadata": metadata, "spec": spec}
        await site.client.request("PUT", f"{cls.KIND.path(site.team)}/{name}", body)
        return found["metadata"]

    return await retry_on_conflict(attempt)


async def replace_and_see_it_mended(site, cls, name):
    before = await replace(site, cls, name)

    async def mended():
        after = (await stored(site, cls, name))["metadata"]
        assert after.get("annotations") == before["annotations"]
        assert set(after.get("finalizers", ())) == set(before.get("finalizers", ()))
        return True

    await eventually(mended)


@pytest.mark.extended
async def test_a_finished_upgrade_does_not_run_again(site, kubectl):
    fleet = await SimulatedFleet(site).start(2)
    first, second = fleet.hosts
    for name in "jan", "feb":
        await fleet.apply(name, skipNodes=[second.name])
        await fleet.finish(first)
        await site.reaches(ClusterUpgrade, name, "Succeeded")
    found = await stored(site, ClusterUpgrade, "jan")
    manifest = {key: found[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": {"name": "jan"}}
    await kubectl("replace", "-n", site.team, "-f", "-", given=[manifest])

    # The oldest upgrade that has not ended goes first, so a revived one would give the first host a task.
    await fleet.apply("mar", skipNodes=[first.name])
    await fleet.finish(second)
    await site.reaches(ClusterUpgrade, "mar", "Succeeded")
    assert (len(first.got("task")), (await stored(site, ClusterUpgrade, "jan"))["status"]) == (2, found["status"])


def test_an_upgrade_that_ended_and_was_replaced_before_there_was_a_copy_stays_ended():
    spec, status = ClusterUpgradeSpec(cluster="edge"), ClusterUpgradeStatus(phase=UpgradePhase.SUCCEEDED)
    assert UpgradeWithRun(ClusterUpgrade(metadata=ObjectMeta(name="jan"), spec=spec, status=status), None).has_ended(
        None
    )


@pytest.mark.parametrize(("attempt", "ended"), [("1", True), ("2", False)])
def test_an_export_from_while_an_upgrade_ran_does_not_reopen_it_but_a_retry_does(attempt, ended):
    metadata = ObjectMeta(name="jan", annotations={SAVED: "true", RUN: '{"format":1}', ATTEMPT: attempt})
    spec, status = ClusterUpgradeSpec(cluster="edge"), ClusterUpgradeStatus(phase=UpgradePhase.FAILED, attempt=1)
    assert UpgradeWithRun(ClusterUpgrade(metadata=metadata, spec=spec, status=status), None).has_ended(None) is ended


async def test_an_upgrade_under_way_goes_on_and_runs_each_script_once(site):
    fleet = await SimulatedFleet(site).start(2)
    first, second = fleet.hosts
    await fleet.apply()
    await fleet.finish(first)
    await second.report((await fleet.task_of(second)).id, State.RUNNING)
    for cls, name in (HostwardCluster, "edge"), (ClusterUpgrade, "u"), (HostPool, "default"):
        await replace_and_see_it_mended(site, cls, name)
    for simulated in fleet.hosts:
        with pytest.raises(Invalid, match="providerID"):
            await replace(site, HostwardMachine, simulated.name, without=["providerID"])
        await replace_and_see_it_mended(site, HostwardMachine, simulated.name)
    await second.report(second.got("task")[0].id, State.SUCCEEDED)
    await fleet.report_node(second)
    await site.reaches(ClusterUpgrade, "u", "Succeeded")
    assert [len(simulated.got("task")) for simulated in fleet.hosts] == [1, 1]

    first.clean_up_ends = None
    await site.client.delete(await site.get(HostwardMachine, first.name))
    with pytest.raises(Invalid, match="it is being deleted"):
        await replace(site, HostwardMachine, first.name)


async def test_a_reboot_under_way_is_seen_to_end(site):
    fleet = await SimulatedFleet(site).start(1)
    (simulated,) = fleet.hosts
    node = await site.get(Node, simulated.name)
    await site.client.patch(node, {"status": {"nodeInfo": {"bootID": simulated.facts.boot_id}}}, status=True)
    await SimulatedCluster(site).maintenance(node=simulated.name, reboot=True)
    await simulated.report((await fleet.task_of(simulated)).id, State.RUNNING)
    await replace_and_see_it_mended(site, NodeMaintenance, "x")
    await fleet.report_node(simulated)
    await site.reaches(NodeMaintenance, "x", "Rebooted")


SPECS = {
    HostPool: {},
    HostwardCluster: {},
    HostwardMachine: {"cluster": "edge"},
    NodeMaintenance: {"cluster": "edge", "node": "n"},
    ClusterUpgrade: {"cluster": "edge", "targetVersion": "1.34.3"},
    ClusterCheck: {"cluster": "edge"},
    ClusterCapability: {"cluster": "edge", "capability": "topology"},
    HostUser: {"login": "dana"},
    Network: {"definition": "none"},
    NetworkDefinition: {"cidr": "10.199.0.0/24"},
    Host: {"southboundGUID": "00000000-0000-4000-8000-000000000199"},
    AgentUpgrade: {},
    AgentMove: {"host": "127.0.0.1"},
}


async def test_a_hold_outlasts_a_replace_on_every_kind_and_can_still_be_ended(site):
    notes = {HELD: HoldReason.UNDER_WAY}
    for cls, spec in SPECS.items():
        name = {AgentMove: "hub", ClusterCapability: "edge-topology"}.get(cls, site.team)
        body = {"apiVersion": cls.KIND.api_version, "kind": cls.KIND.name, "spec": spec}
        metadata = {"name": name, "annotations": notes}
        await site.client.request("POST", cls.KIND.path(site.team), body | {"metadata": metadata})
        try:
            await site.until(cls, name, lambda obj: HELD in obj.status.saved_annotations)
            with site.hub.frozen():
                await replace(site, cls, name)
                assert hold_of(await site.get(cls, name)), cls
            await site.until(cls, name, lambda obj: SAVED in obj.metadata.annotations)
            assert HELD in (await stored(site, cls, name))["metadata"]["annotations"], cls
            ended = await site.change(cls, name, metadata={"annotations": {HELD: None, PAUSED: ""}})
            assert hold_of(ended) is None, cls
            await site.until(cls, name, lambda obj: HELD not in obj.status.saved_annotations)
        finally:
            await site.client.delete(await site.change(cls, name, metadata={"finalizers": None}))


def test_those_are_all_the_kinds_on_which_a_person_can_find_the_hubs_annotations():
    stateless = {"JoinToken", "HostGrant", "KubernetesRelease", "NetworkBroker"}
    stateless |= {"HostwardClusterTemplate", "HostwardMachineTemplate"}
    hubs_own = {"HostTask", "HostUserID", "AccessRoster", "AddressLease", "CapabilityCheckpoint"}
    hubs_own |= {cls.KIND.name for cls in crds.KINDS if cls.WRITER is Writer.HUB} | {"HostCheck"}
    assert {cls.KIND.name for cls in crds.KINDS if cls not in SPECS} == stateless | hubs_own


async def test_the_store_refuses_a_replace_that_would_drop_what_the_hub_wrote_into_a_spec(site):
    await site.open_for_machines()
    token = await site.token()
    simulated = await site.simulate(token).connect()
    await site.install_on(simulated)
    with pytest.raises(Invalid, match="used cannot be lowered"):
        await replace(site, JoinToken, token.name, without=["used", "reserved"])
    with pytest.raises(Invalid, match="claimID"):
        await replace(site, Host, simulated.name, without=["pool", "machine", "claimID", "dirty"])
    await site.change(Host, simulated.name, spec={"revoked": True})
    with pytest.raises(Invalid, match="trust the host again"):
        await replace(site, Host, simulated.name, without=["revoked"])
    await site.change(Host, simulated.name, spec={"revoked": False})


@pytest.mark.slow
async def test_after_a_restore_a_replace_keeps_ids_and_holds_and_the_cluster_is_still_the_same(site, tmp_path):
    with Hub(tmp_path) as hub:
        async with site_on(hub.start()) as own:
            scenario = await RestoreScenario(own, site).open()
            async with scenario.clients:
                simulated = await scenario.node("a")
                await SimulatedCluster(own).maintenance(node=simulated.name)
                drained = await own.reaches(NodeMaintenance, "x", "Drained")
                pool = await own.get(HostPool, "default")
                assert (await own.cli("backup", scenario.file)).code == 0
                await scenario.lose_hub()
                assert (
                    await scenario.run("restore", scenario.file, "--data-dir", hub.data_dir, "--none-revoked")
                ).code == 0
                await scenario.follow(hub.start(ports=False))
                held = await scenario.held()
                for cls, name in (NodeMaintenance, "x"), (HostPool, "default"), (HostwardMachine, "a"):
                    await replace(own, cls, name)
                await replace_and_see_it_mended(own, HostwardCluster, "edge")
                assert (await scenario.held(), held["maintenance", "x"]) == (held, "UnderWay")
                for known in drained, pool:
                    found = await own.until(type(known), known.name, lambda obj: SAVED in obj.metadata.annotations)
                    assert id_of(found) == id_of(known)
                await own.change(HostwardCluster, "edge", metadata={"annotations": {"hostward.dev/refresh": "1"}})
                cluster = await own.until(HostwardCluster, "edge", lambda found: found.status.refreshed == "1")
                assert reason_of(cluster) == "Reachable"
