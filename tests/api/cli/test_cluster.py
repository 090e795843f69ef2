"""Tests which kubeconfigs `hostward cluster add` accepts, and what it stores of them."""

import pytest
import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from tests.support.hub_site import message_of


@pytest.fixture(params=["exec", "auth-provider", "tokenFile", "client-certificate", "certificate-authority"])
def forbidden(request, site, hub, tmp_path):
    """A kubeconfig that would work if the hub ran its program or read its file, and the field that does so."""
    pair = str(hub.data_dir / "pki/admin.pem")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(tmp_path / "ran")]}
    users = {
        "exec": {"exec": plugin},
        "auth-provider": {"auth-provider": {"name": "oidc"}},
        "tokenFile": {"tokenFile": str(hub.data_dir / "port")},
        "client-certificate": {"client-certificate": pair, "client-key": pair},
    }
    if request.param in users:
        yield site.kubeconfig_with(users[request.param]), request.param
    else:
        document = yaml.safe_load(hub.kubeconfig.read_text())
        cluster = document["clusters"][0]["cluster"]
        del cluster["certificate-authority-data"]
        cluster["certificate-authority"] = str(hub.data_dir / "pki/ca.crt")
        yield yaml.safe_dump(document), request.param
    assert not (tmp_path / "ran").exists()


def add(site, path, text, *flags):
    path.write_text(text)
    return site.cli("cluster", "add", "edge", "--cluster-kubeconfig", path, *flags)


async def test_cluster_add_refuses_a_kubeconfig_with_a_program_or_a_path(site, forbidden, tmp_path):
    text, field = forbidden
    assert f"`{field}`" in (await add(site, tmp_path / "config", text)).error(2)
    assert await site.get(Secret, "edge-kubeconfig") is await site.get(HostwardCluster, "edge") is None


async def test_the_hub_refuses_the_same_in_a_secret_applied_by_hand(site, forbidden):
    text, field = forbidden
    await site.add_cluster(text)
    cluster = await site.reaches(HostwardCluster, "edge", "KubeconfigRefused")
    await site.client.delete(cluster)
    assert f"`{field}`" in message_of(cluster)


async def test_credentials_that_do_not_work_are_reported_and_can_be_replaced(site, hub, tmp_path):
    refused = await add(site, tmp_path / "config", site.kubeconfig_with({"token": "s3cret-and-wrong"}))
    assert refused.code == 1
    assert "did not accept the credentials" in refused.err
    assert "s3cret" not in refused.err + hub.log
    saved_on_windows = "\ufeff" + hub.kubeconfig.read_text().replace("\n", "\r\n")
    assert "Cluster edge runs v1." in (await add(site, tmp_path / "config", saved_on_windows)).out


async def test_only_the_chosen_context_is_stored(site, hub, tmp_path):
    document = yaml.safe_load(hub.kubeconfig.read_text())
    document["users"].append({"name": "other", "user": {"token": "for-another-cluster"}})
    document["contexts"].append({"name": "other", "context": {"cluster": "hostward", "user": "other"}})
    text = yaml.safe_dump(document | {"current-context": "other"})
    assert (await add(site, tmp_path / "config", text, "--cluster-context", "hostward")).code == 0
    assert b"for-another-cluster" not in (await site.get(Secret, "edge-kubeconfig")).data["value"]


async def test_a_secret_that_someone_else_made_is_neither_replaced_nor_deleted(site, hub, tmp_path):
    await site.add_cluster()
    before = await site.get(Secret, "edge-kubeconfig")
    assert "did not make it" in (await add(site, tmp_path / "config", site.kubeconfig_with({"token": "t"}))).error(2)
    assert (await site.cli("cluster", "delete", "edge")).code == 0
    assert await site.get(Secret, "edge-kubeconfig") == before
