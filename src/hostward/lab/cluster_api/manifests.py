"""Builds the objects that a user of Cluster API, or its KubeadmControlPlane, creates for a cluster on lab hosts."""

import yaml

from hostward.api.meta import Kind
from hostward.api.names import HOST_NAME_LABEL
from hostward.bootstrap.cluster_settings import KINDS
from hostward.lab import cluster as lab_cluster
from hostward.lab import kubeadm_settings, network
from hostward.lab.binaries import NEWEST
from hostward.lab.cluster_api.objects import (
    CLUSTER,
    CONTROL_PLANE,
    INFRA_CLUSTER,
    INFRA_MACHINE,
    KUBEADM_CONFIG,
    MACHINE,
    Json,
)
from hostward.lab.record import Record

_INIT_CONFIG = "/run/kubeadm/kubeadm.yaml"
_COMPONENTS = "/run/kubeadm/components.yaml"
_NAME = "{{ ds.meta_data.local_hostname }}"


def cluster(name: str, address: str) -> list[Json]:
    """Return a Cluster and its HostwardCluster, with the control-plane endpoint at `address`."""
    ranges = {"pods": {"cidrBlocks": [network.POD_RANGE]}, "services": {"cidrBlocks": [network.SERVICE_RANGE]}}
    return [
        _object(CLUSTER, name, {"clusterNetwork": ranges, "infrastructureRef": _reference(INFRA_CLUSTER, name)}),
        _object(INFRA_CLUSTER, name, {"controlPlaneEndpoint": {"host": address, "port": 6443}}),
    ]


def machine(cluster: str, name: str, config: Json, *, host: str = "", version: str = NEWEST) -> list[Json]:
    """Return a Machine with its HostwardMachine and KubeadmConfig.

    `config` is the KubeadmConfig's spec. If it has a `clusterConfiguration`, the Machine is a control plane.
    """
    spec = {
        "clusterName": cluster,
        "version": f"v{version}",
        "bootstrap": {"configRef": _reference(KUBEADM_CONFIG, name)},
        "infrastructureRef": _reference(INFRA_MACHINE, name),
    }
    capi_machine = _object(MACHINE, name, spec)
    if "clusterConfiguration" in config:
        capi_machine["metadata"]["labels"] = {CONTROL_PLANE: ""}
    placement = {"hostSelector": {"matchLabels": {HOST_NAME_LABEL: host}}} if host else {}
    return [_object(INFRA_MACHINE, name, placement), _object(KUBEADM_CONFIG, name, config), capi_machine]


def worker() -> Json:
    """Return a KubeadmConfig's spec for a worker."""
    return {"joinConfiguration": {"nodeRegistration": {"name": _NAME}}}


def control_plane(record: Record, host: str) -> Json:
    """Return a KubeadmConfig's spec for a control-plane host.

    The spec names the host's address, because a lab host has no default route from which kubeadm could take it.
    """
    endpoint = {"localAPIEndpoint": {"advertiseAddress": record.host_address(host)}}
    # A KubeadmConfig has no field for these two, so they are appended to the file that `kubeadm init` reads.
    components = {
        "KubeletConfiguration": lab_cluster.KUBELET_SETTINGS,
        "KubeProxyConfiguration": kubeadm_settings.KUBE_PROXY_SETTINGS,
    }
    documents = [{"apiVersion": KINDS[kind], "kind": kind, **fields} for kind, fields in components.items()]
    return {
        "files": [{"path": _COMPONENTS, "content": yaml.safe_dump_all(documents, explicit_start=True)}],
        "preKubeadmCommands": [f"if [ -f {_INIT_CONFIG} ]; then cat {_COMPONENTS} >>{_INIT_CONFIG}; fi"],
        "clusterConfiguration": kubeadm_settings.cluster_settings(record),
        "initConfiguration": {"nodeRegistration": {"name": _NAME}, **endpoint},
        "joinConfiguration": {"nodeRegistration": {"name": _NAME}, "controlPlane": endpoint},
    }


def _object(kind: Kind, name: str, spec: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}


def _reference(kind: Kind, name: str) -> Json:
    return {"apiGroup": kind.group, "kind": kind.name, "name": name}
