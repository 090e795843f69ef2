"""The objects that a user of Cluster API, or its KubeadmControlPlane, would create for a cluster on lab hosts."""

import copy
import json

from hostward.api.meta import Kind
from hostward.api.names import HOST_NAME_LABEL
from hostward.hub.programs import KUBERNETES_VERSION
from hostward.lab import cluster as lab_cluster
from hostward.lab import mirror, network, own_cluster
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

_PATCHES = "/etc/kubernetes/patches"
_NAME = "{{ ds.meta_data.local_hostname }}"


def cluster(name: str, address: str) -> list[Json]:
    ranges = {"pods": {"cidrBlocks": [network.POD_RANGE]}, "services": {"cidrBlocks": [network.SERVICE_RANGE]}}
    return [
        _object(CLUSTER, name, {"clusterNetwork": ranges, "infrastructureRef": _reference(INFRA_CLUSTER, name)}),
        _object(INFRA_CLUSTER, name, {"controlPlaneEndpoint": {"host": address, "port": 6443}}),
    ]


def machine(cluster: str, name: str, config: Json, *, host: str = "", version: str = KUBERNETES_VERSION) -> list[Json]:
    """`config` is a KubeadmConfig's spec. One that can make a cluster makes this a control-plane Machine."""
    spec = {
        "clusterName": cluster,
        "version": f"v{version}",
        "bootstrap": {"configRef": _reference(KUBEADM_CONFIG, name)},
        "infrastructureRef": _reference(INFRA_MACHINE, name),
    }
    wish = _object(MACHINE, name, spec)
    if "clusterConfiguration" in config:
        wish["metadata"]["labels"] = {CONTROL_PLANE: ""}
    placed = {"hostSelector": {"matchLabels": {HOST_NAME_LABEL: host}}} if host else {}
    return [_object(INFRA_MACHINE, name, placed), _object(KUBEADM_CONFIG, name, config), wish]


def worker() -> Json:
    return {"joinConfiguration": {"nodeRegistration": {"name": _NAME}}}


def control_plane(record: Record, host: str, version: str = KUBERNETES_VERSION) -> Json:
    """For a host with no registry, no default route and etcd 3.4."""
    node = {"nodeRegistration": {"name": _NAME, "imagePullPolicy": "Never"}, "patches": {"directory": _PATCHES}}
    endpoint = {"localAPIEndpoint": {"advertiseAddress": record.host_address(host)}}
    patches = {
        "etcd+strategic.json": own_cluster.ETCD_PATCH,
        "kubeletconfiguration+merge.json": lab_cluster.KUBELET_SETTINGS,
    }
    fetch = f"curl -fsS {mirror.url(record)}/{mirror.images_path(version)}"
    return {
        "files": [
            {"path": f"{_PATCHES}/{name}", "content": f"{json.dumps(it, indent=1)}\n"} for name, it in patches.items()
        ],
        "preKubeadmCommands": [f"{fetch} | ctr --namespace k8s.io images import -"],
        "clusterConfiguration": copy.deepcopy(own_cluster.CLUSTER),
        "initConfiguration": node | endpoint | {"skipPhases": ["addon/coredns", "addon/kube-proxy"]},
        "joinConfiguration": node | {"controlPlane": endpoint},
    }


def _object(kind: Kind, name: str, spec: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}


def _reference(kind: Kind, name: str) -> Json:
    return {"apiGroup": kind.group, "kind": kind.name, "name": name}
