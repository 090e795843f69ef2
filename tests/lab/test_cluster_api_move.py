"""A cluster changes hubs. Stand-ins play Cluster API's controllers and `clusterctl move`; the rest is real."""

import asyncio

import pytest
from msgspec.structs import replace

from hostward.api.core import Namespace, Secret
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import CA_SECRET, SYSTEM_NAMESPACE
from hostward.api.tasks import HostTask
from hostward.base.supervise import running
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab.cluster_api import clusters, kinds
from hostward.lab.cluster_api.objects import CLUSTER, INFRA_MACHINE, MACHINE, Objects, value_at
from tests.support.clusterctl_move import move
from tests.support.hub import Hub
from tests.support.lab_cluster_api import REAL_CRDS, ClusterApiCluster, start_stand_in
from tests.support.lab_site import assert_as_before, condition, disk, main_pid, until
from tests.support.store import start_store
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def client_of(hub):
    return Client(load_kubeconfig([hub.kubeconfig]))


async def prepare(store, lab):
    """Hosts trust one CA, so the target gets the source's before its hub first starts."""
    async with client_of(lab) as old, client_of(store) as new:
        await kinds.install(new, kinds.definitions(REAL_CRDS))
        authority = await old.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
        await new.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
        await new.create(replace(authority, metadata=ObjectMeta(name=CA_SECRET, namespace=SYSTEM_NAMESPACE)))


async def move_to(target, lab):
    async with client_of(lab) as old, client_of(target) as new:
        await move(old, new, "default", SYSTEM_NAMESPACE)


def test_a_moved_machine_is_neither_wiped_nor_installed_again(own_lab, tmp_path):
    lab = own_lab(hosts=1)
    host, shop = lab.host("host-1"), ClusterApiCluster(lab)
    clean = disk(host)
    start_stand_in(lab)
    shop.create()
    with start_store(tmp_path / "store") as store, Hub(tmp_path, store.kubeconfig) as target:
        asyncio.run(prepare(store, lab))
        target.start()
        node, kubelet = shop.node_of("first"), main_pid(host, "kubelet.service")
        asyncio.run(move_to(target, lab))

        # The host is still on the old hub's link, and its machine there is gone.
        assert shop.infrastructure("first") is None
        until(lambda: shop.phases() == {host.name: "Quarantined"})
        assert "CleanUp" not in lab.hub_kubectl("get", "hosttasks", "-A", "-o", "json").stdout

        # The hub's address now leads to the target, as after a change in DNS.
        lab.hub.stop()
        target.stop()
        target.link_port, target.web_port = lab.hub.ports.link, lab.hub.ports.web
        target.start("--advertise", lab.hub.address)

        async def at_the_target():
            async with client_of(target) as client, running(clusters.run(client)):
                store = Objects(client, "default")

                async def shows(kind, name, path, wanted):
                    async def check():
                        found = await store.get(kind, name)
                        assert value_at(found, path) == wanted, found and condition(found)
                        return True

                    await eventually(check, timeout=120, interval=0.25)

                await shows(INFRA_MACHINE, "first", "status.initialization.provisioned", True)
                await shows(MACHINE, "first", "status.nodeRef.name", host.name)
                await shows(MACHINE, "first", "spec.providerID", node["spec"]["providerID"])
                await shows(Host.KIND, host.name, "status.link.bootID", host.boot_id())
                await shows(Host.KIND, host.name, "status.phase", "Running")
                await shows(INFRA_MACHINE, "first", "status.phase", "Running")
                (task,) = await client.list(HostTask)  # it came with its machine, and the host says how it ended
                await shows(HostTask.KIND, task.name, "status.phase", "Succeeded")
                assert host.journal().count("step 1 of") == 1
                assert main_pid(host, "kubelet.service") == kubelet

                await store.delete(CLUSTER, await store.get(CLUSTER, "shop"))
                await shows(Host.KIND, host.name, "status.phase", "Available")

        asyncio.run(at_the_target())
    assert_as_before(host, clean)
