"""A hub's identity and data: deletions are refused, and what is lost all the same is noticed and named."""

import asyncio
import os
import shutil

import pytest

from hostward.api import admission, crds
from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hosts import Host, HostSpec
from hostward.api.meta import Kind, ObjectMeta
from hostward.api.names import ADDRESS_CONFIG_MAP, ALLOW_DELETION, CA_SECRET, SYSTEM_NAMESPACE
from hostward.base.certs import new_authority
from hostward.hub.backup import file
from hostward.hub.runtime.store_setup import install_kinds
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import Invalid
from tests.support.admission import refused_deletion
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.restore_scenario import backup_of
from tests.support.store import start_store
from tests.support.waiting import eventually

CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
DRY_RUN = {"dryRun": "All"}


async def log_of_failed_start(hub):
    assert await asyncio.to_thread(hub.launch().process.wait, 120) == 1
    return hub.log


async def test_the_store_refuses_to_delete_or_replace_what_makes_the_hub_itself(site):
    client = site.client
    assert "hosts trust no other" in await refused_deletion(client, Namespace.KIND, SYSTEM_NAMESPACE)
    assert "hosts trust no other" in await refused_deletion(client, Secret.KIND, CA_SECRET, SYSTEM_NAMESPACE)
    assert ALLOW_DELETION in await refused_deletion(client, ConfigMap.KIND, ADDRESS_CONFIG_MAP, SYSTEM_NAMESPACE)
    for model in crds.KINDS:
        assert "would lose" in await refused_deletion(client, CRD, f"{model.KIND.plural}.{model.KIND.group}")
    only_the_ca = {"fieldSelector": f"metadata.name={CA_SECRET}"}
    with pytest.raises(Invalid, match="hosts trust no other"):
        await client.request("DELETE", Secret.KIND.path(SYSTEM_NAMESPACE), params=DRY_RUN | only_the_ca)
    path, merge = f"{Secret.KIND.path(SYSTEM_NAMESPACE)}/{CA_SECRET}", "application/merge-patch+json"
    with pytest.raises(Invalid, match="hosts trust no other"):
        await client.request("PATCH", path, {"data": {"tls.key": b"another"}}, params=DRY_RUN, content_type=merge)
    await client.request("PATCH", path, {"metadata": {"labels": {"a": "b"}}}, params=DRY_RUN, content_type=merge)
    await client.delete(await site.secret(CA_SECRET, "a team's own, of the same name"))


async def test_a_backup_does_not_replace_that_of_another_hub(hub, tmp_path):
    path = tmp_path / "nightly"
    path.write_bytes(earlier := file.encode(backup_of()))
    assert "another CA" in (await hostward(tmp_path, "backup", path, "--kubeconfig", hub.kubeconfig)).error(2)
    assert path.read_bytes() == earlier


@pytest.mark.slow
async def test_on_a_cluster_a_hub_guards_its_namespace_and_stops_without_it_until_it_is_restored(tmp_path):
    with start_store(tmp_path / "store") as store, Hub(tmp_path / "hub", store.kubeconfig, confined=False) as hub:
        backup, flags = tmp_path / "backup", ("--kubeconfig", store.kubeconfig)
        async with Client(load_kubeconfig([store.kubeconfig])) as client:  # a declared host shows no earlier hub
            await install_kinds(client)
            spec = HostSpec(southbound_guid="4c4c4544-0042-3510-8051-b7c04f4d3732")
            await client.create(Host(metadata=ObjectMeta(name="a-declared-host"), spec=spec))
        async with site_on(await asyncio.to_thread(hub.start)) as site:
            simulated = await site.enrol()
            assert (await hostward(tmp_path, "backup", backup, *flags)).code == 0
            await refused_deletion(site.client, Namespace.KIND, SYSTEM_NAMESPACE)
            await site.client.delete(
                await site.change(Namespace, SYSTEM_NAMESPACE, metadata={"annotations": {ALLOW_DELETION: ""}})
            )
            await eventually(lambda: "cannot write to its store" in hub.health("/readyz")[1], 90, 0.5)
            assert (hub.health("/readyz")[0], hub.metric("hostward_ready")) == (503, 0)
            await site.gone(Namespace, SYSTEM_NAMESPACE)
            await asyncio.to_thread(hub.stop)
            assert "hostward restore identity" in await log_of_failed_start(hub)
            assert await site.get(Namespace, SYSTEM_NAMESPACE) is None

            assert "Would restore" in (await hostward(tmp_path, "restore", "identity", backup, *flags, "--dry-run")).out
            assert await site.get(Namespace, SYSTEM_NAMESPACE) is None
            for words in "Restored: Secret hostward-system/hub-ca", "nothing was changed":
                assert words in (await hostward(tmp_path, "restore", "identity", backup, *flags)).out
            await asyncio.to_thread(hub.start)
            await simulated.disconnect()
            assert (await simulated.connect()).name == (await site.hosts())[0].name

            await asyncio.to_thread(hub.stop)
            other, secret = new_authority("other"), await site.client.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
            secret = await site.client.patch(secret, {"metadata": {"annotations": {ALLOW_DELETION: ""}}})
            await site.client.patch(secret, {"data": {"tls.crt": other.certificate, "tls.key": other.key}})
            assert "no longer holds this hub's CA" in await log_of_failed_start(hub)
            assert len((await site.client.snapshot(admission.POLICY)).items) == len(admission.manifests()) // 2


@pytest.mark.extended
async def test_an_embedded_hub_names_lost_or_damaged_data_and_comes_back_by_the_restore_that_it_names(tmp_path):
    with Hub(tmp_path / "hub") as hub:
        etcd, backup, folder = hub.data_dir / "etcd", tmp_path / "backup", ("--data-dir", hub.data_dir)
        async with site_on(await asyncio.to_thread(hub.start)) as site:
            simulated = await site.enrol()
            shutil.rmtree(etcd / "member/wal")
            await eventually(lambda: hub.health("/readyz")[0] == 503)
            assert "write-ahead log" in hub.health("/readyz")[1]
            assert (await hostward(tmp_path, "backup", backup, *folder)).code == 0
            await asyncio.to_thread(hub.stop)

            def cut_short():
                os.truncate(etcd / "member/snap/db", 16384)

            for harm, words in (
                (None, "write-ahead log"),
                (cut_short, "cut short"),
                (lambda: shutil.rmtree(etcd), "gone"),
            ):
                if harm:
                    harm()
                log = await log_of_failed_start(hub)
                assert (words in log, f"hostward restore FILE --data-dir {hub.data_dir}" in log) == (True, True), log
                assert words in (await hostward(tmp_path, "backup", tmp_path / "second", *folder)).error(1)

            restored = await hostward(tmp_path, "restore", backup, *folder, "--no-holds")
            assert restored.code == 0, restored.err
            await asyncio.to_thread(hub.start)
            await simulated.disconnect()
            name = (await simulated.connect()).name
            async with Client(load_kubeconfig([hub.kubeconfig])) as client:
                assert [host.name for host in await client.list(Host)] == [name]
