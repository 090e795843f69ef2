"""Writes the kubeadm settings that a cluster needs on lab hosts. All other settings keep their defaults."""

from typing import Any

import yaml

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.lab import cluster, images, registry
from hostward.lab.record import Folder, Record

# The size of the connection table belongs to the machine's kernel, and 0 leaves it alone.
KUBE_PROXY_SETTINGS: dict[str, object] = {"conntrack": {"maxPerCore": 0}}


def cluster_settings(record: Record) -> dict[str, Any]:
    """Return the fields of a ClusterConfiguration that name the lab's registry, and the one etcd that it has."""
    if not record.versions:
        raise HostwardError("This lab has no registry yet. Run `hostward lab up` on its folder, then try again.")
    etcd = {"local": {"imageTag": images.etcd_tag(record.versions)}}
    return {"imageRepository": registry.address(record), "etcd": etcd}


def write_settings(folder: Folder) -> list[str]:
    """Write kubeadm's configuration and an empty folder for patches. Return the `cluster create` flags for them."""
    home = folder.path / "kubeadm"
    for each in home, home / "patches":
        each.mkdir(0o755, exist_ok=True)
    settings = {
        "ClusterConfiguration": cluster_settings(folder.load()),
        "KubeletConfiguration": cluster.KUBELET_SETTINGS,
        "KubeProxyConfiguration": KUBE_PROXY_SETTINGS,
    }
    documents = yaml.safe_dump_all({"kind": kind, **fields} for kind, fields in settings.items())
    write_atomic(home / "config.yaml", documents, 0o644)
    return ["--kubeadm-config", str(home / "config.yaml"), "--kubeadm-patches", str(home / "patches")]
