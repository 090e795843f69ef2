"""The infrastructure contract, for machines."""

import pytest

from hostward.api import cluster_api as capi
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node, NodeSpec, Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.tasks import HostTask
from hostward.wire import link_pb2 as pb
from tests.support.hub_site import CLOUD_CONFIG, message_of, reason_of
from tests.support.objects import release
from tests.support.simulated_cluster_api import ENDPOINT
from tests.support.simulated_host import State
from tests.support.waiting import eventually

ZONE = "topology.kubernetes.io/zone"


@pytest.fixture
async def running(site, owners):
    """A host whose machine is provisioned."""
    simulated = await site.enrol()
    await owners.running_cluster()
    await owners.machine()
    await site.register_node()
    return simulated


async def boot_node(site, simulated, provider_id=""):
    """A kubelet that Hostward did not configure registers."""
    node = Node(metadata=ObjectMeta(name=f"own-{simulated.name}"), spec=NodeSpec(provider_id=provider_id))
    status = {"status": {"nodeInfo": {"bootID": simulated.facts.boot_id}}}
    return await site.client.patch(await site.client.create(node), status, status=True, checked=False)


async def untouched(site, simulated):
    await site.flush(simulated)
    host = await site.get(Host, simulated.name)
    return host.spec.dirty and host.spec.machine is not None and len(simulated.got("task")) == 1


async def test_a_machine_takes_a_host_only_after_its_owner_its_cluster_and_its_data(site, owners):
    nics = [pb.Nic(name="eth0", addresses=["192.0.2.10/32", "192.0.2.7/24"], default_route=True)]
    simulated = await site.enrol(nics=nics)

    async def waits_for(reason):
        machine = await site.reaches(HostwardMachine, "m", reason)
        await site.flush(simulated)
        assert (await site.get(Host, simulated.name)).spec.machine is None
        return machine

    await owners.add_machine()
    assert (await waits_for("WaitingForOwner")).metadata.finalizers == ()
    await owners.own(HostwardMachine, "m", capi.Machine, "owner-m")
    assert (await waits_for("WaitingForCluster")).metadata.finalizers == ()
    await owners.add_cluster(controlPlaneEndpoint=ENDPOINT)
    await owners.own(HostwardCluster, "shop-x", capi.Cluster, "shop")
    assert (await waits_for("WaitingForClusterInfrastructure")).metadata.finalizers == ("hostward.dev/node",)
    await owners.say(infrastructureProvisioned=True)
    await waits_for("WaitingForBootstrapData")

    await owners.give_data()  # the first node: there is no cluster to reach yet
    assert not (await site.reaches(HostwardMachine, "m", "WaitingForNode")).status.initialization.provisioned
    node = await boot_node(site, simulated)
    await site.secret("shop-kubeconfig", site.hub.kubeconfig.read_text())
    machine = await site.until(HostwardMachine, "m", lambda seen: seen.status.initialization.provisioned)
    assert (await site.get(Node, node.name)).spec.provider_id == machine.spec.provider_id
    assert machine.spec.provider_id.startswith(f"hostward://{simulated.name}/")
    assert [(each.type, each.address) for each in machine.status.addresses] == [
        *(("Hostname", node.name), ("Hostname", simulated.name), ("InternalIP", "192.0.2.7"))
    ]
    assert (machine.spec.cluster, machine.spec.bootstrap, machine.status.cluster) == (None, None, "shop-x")


async def test_a_node_that_has_another_provider_id_is_adopted_and_a_retry_gets_past_it(site, owners):
    simulated = await site.enrol()
    simulated.install_ends = State.RUNNING
    await owners.running_cluster()
    await owners.machine()
    (sent,) = await eventually(lambda: simulated.got("task"))
    number = [step.name for step in sent.steps].index("runcmd") + 1
    step = pb.StepReport(number=number, name="runcmd", state=State.FAILED)
    await simulated.send(task_report=pb.TaskReport(id=sent.id, state=State.FAILED, step_count=number, steps=[step]))
    node = await boot_node(site, simulated, "metal://first")
    await site.until(HostwardMachine, "m", lambda seen: seen.status.node == node.name)

    await site.change(HostwardMachine, "m", metadata={"labels": {capi.CONTROL_PLANE_LABEL: ""}})
    assert "would erase the etcd" in (await site.cli("machine", "retry", "m")).error(2)
    await site.change(HostwardMachine, "m", metadata={"labels": {capi.CONTROL_PLANE_LABEL: None}})

    simulated.install_ends = State.SUCCEEDED
    assert (await site.cli("machine", "retry", "m", "--no-wait")).code == 0
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    await boot_node(site, simulated, f"hostward://{simulated.name}")
    machine = await site.until(HostwardMachine, "m", lambda seen: seen.status.initialization.provisioned)
    assert (
        machine.spec.provider_id == (await site.get(Node, node.name)).spec.provider_id == f"hostward://{simulated.name}"
    )


async def test_a_machine_goes_to_its_failure_domain_or_says_that_none_is_free_there(site, owners):
    await site.enrol(labels={ZONE: "a"})
    there = await site.enrol(labels={ZONE: "b"})
    await owners.running_cluster()
    await owners.machine(failureDomain="b")
    status = (await site.register_node()).status
    assert (status.host, status.failure_domain) == (there.name, "b")

    await owners.machine("second", failureDomain="b")
    assert f"{ZONE} in (b)" in message_of(await site.reaches(HostwardMachine, "second", "NoFreeHost"))
    await owners.machine("third")
    assert (await site.register_node("third")).status.failure_domain == "a"


async def test_the_data_is_read_when_the_host_is_there_to_take_it(site, owners):
    simulated = await site.enrol()
    simulated.install_ends = None
    await owners.running_cluster()
    await owners.machine()
    await eventually(lambda: simulated.got("task"))
    await simulated.disconnect()

    await site.change(Secret, "data", data={"value": CLOUD_CONFIG.replace("echo joined", "echo rotated").encode()})
    await simulated.connect()
    (sent,) = await eventually(lambda: simulated.got("task"))
    assert b"echo rotated" in sent.SerializeToString()


async def test_ignition_is_refused_before_the_host_is_touched(site, owners):
    simulated = await site.enrol()
    await site.client.create(Secret(metadata=site.meta("other"), data={"value": b"{}", "format": b"ignition"}))
    await owners.running_cluster()
    await owners.machine(secret="other")
    assert "Ignition" in message_of(await site.reaches(HostwardMachine, "m", "BootstrapRefused"))
    assert (await site.client.list(HostTask, site.team), simulated.got("task")) == ([], [])


async def test_a_version_brings_its_release_even_if_newer_than_the_cluster_and_a_missing_one_is_named(site, owners):
    simulated = await site.enrol()
    simulated.install_ends = State.FAILED
    await owners.running_cluster()
    await owners.machine(version="v1.77.1")
    assert "hostward release add 1.77.1" in message_of(await site.reaches(HostwardMachine, "m", "InstallFailed"))

    stored = await site.client.create(release("v1.77.1", site.team))
    await eventually(lambda: _no_hint(site))
    assert (await site.cli("machine", "retry", "m", "--no-wait")).code == 0
    (again,) = await eventually(lambda: simulated.got("task")[1:])
    wanted = [stored.artifact(name, "amd64").url for name in ("kubeadm", "kubelet")]
    assert [step.download.url for step in again.steps if step.HasField("download")] == wanted
    await site.client.delete(stored)


async def _no_hint(site):
    return "release add" not in message_of(await site.get(HostwardMachine, "m"))


@pytest.mark.parametrize("how", ["cluster", "annotation"])
async def test_a_deletion_waits_out_a_pause_and_then_takes_the_host_back(site, owners, running, how):
    async def pause(paused):
        if how == "cluster":
            return await owners.pause(paused)
        return await site.change(HostwardMachine, "m", metadata={"annotations": {capi.PAUSED: "" if paused else None}})

    await pause(True)
    await site.client.delete(await site.get(HostwardMachine, "m"))
    machine = await site.reaches(HostwardMachine, "m", "Paused", "Paused")
    assert (reason_of(machine), await untouched(site, running)) == ("NodeReady", True)

    await pause(False)
    await site.gone(HostwardMachine, "m")
    await site.reaches(Host, running.name, "Available")
    assert await site.get(Node, running.name) is None


@pytest.mark.parametrize("paused", [True, False])
async def test_a_deletion_for_a_move_ends_at_once_and_wipes_nothing(site, owners, running, paused):
    await owners.pause(paused)
    machine = await site.change(HostwardMachine, "m", metadata={"annotations": {capi.DELETE_FOR_MOVE: ""}})
    await site.client.delete(machine)
    await site.gone(HostwardMachine, "m")
    await site.reaches(Host, running.name, "ClaimOrphaned")
    assert await untouched(site, running)
    assert await site.get(Node, running.name)


async def test_a_deletion_waits_neither_for_its_owners_nor_for_a_cluster_that_is_gone(site, owners, running):
    await site.client.delete(await site.get(Secret, "shop-kubeconfig"))
    for cls, name in (capi.Cluster, "shop"), (capi.Machine, "owner-m"), (HostwardMachine, "m"):
        await site.client.delete(await site.get(cls, name) or cls(metadata=site.meta(name)))
    await site.gone(HostwardMachine, "m")
    await site.reaches(Host, running.name, "Available")


async def test_the_command_line_leaves_deleting_to_cluster_api(site, running):
    assert "kubectl delete machines.cluster.x-k8s.io owner-m" in (await site.cli("machine", "delete", "m")).error(2)
    assert "shop-x" in (await site.cli("machine", "list")).out
