"""Renders a KubeadmConfig's `spec` as cloud-config, in the shape that the kubeadm bootstrap provider writes.

It supports `files` with inline content, the commands before and after kubeadm, and the three kubeadm configurations,
whose fields it passes on unchanged.
"""

import json
import textwrap
from collections.abc import Mapping

import yaml

from hostward.base.certs import KeyPair
from hostward.lab.cluster_api.credentials import KEY_FILES, ca_cert_hash, endpoint_of
from hostward.lab.cluster_api.objects import Json, name_of, value_at

UNINITIALIZED = {"key": "node.cluster.x-k8s.io/uninitialized", "effect": "NoSchedule"}
_KUBEADM = "kubeadm.k8s.io/v1beta4"
_SENTINEL = "/run/cluster-api/bootstrap-success.complete"


def for_init(spec: Json, cluster: Json, version: str, keys: Mapping[str, KeyPair]) -> bytes:
    """Return the cloud-config of the first control-plane Machine, which runs `kubeadm init`."""
    network = value_at(cluster, "spec.clusterNetwork", {})
    subnets = {
        "podSubnet": value_at(network, "pods.cidrBlocks"),
        "serviceSubnet": value_at(network, "services.cidrBlocks"),
    }
    whole = {
        **spec.get("clusterConfiguration", {}),
        "clusterName": name_of(cluster),
        "controlPlaneEndpoint": endpoint_of(cluster),
        "kubernetesVersion": version,
        "networking": {name: ",".join(blocks) for name, blocks in subnets.items() if blocks},
    }
    documents = {"ClusterConfiguration": whole, "InitConfiguration": spec.get("initConfiguration", {})}
    return _cloud_config(spec, _key_files(keys), "init", "/run/kubeadm/kubeadm.yaml", documents)


def for_join(spec: Json, cluster: Json, token: str, keys: Mapping[str, KeyPair], *, control_plane: bool) -> bytes:
    """Return the cloud-config of a Machine that runs `kubeadm join`."""
    discovery = {"apiServerEndpoint": endpoint_of(cluster), "caCertHashes": [ca_cert_hash(keys["ca"])], "token": token}
    join = {**spec.get("joinConfiguration", {}), "discovery": {"bootstrapToken": discovery}}
    if control_plane:
        join.setdefault("controlPlane", {})
    else:
        registration = join.get("nodeRegistration", {})
        join["nodeRegistration"] = registration | {"taints": [*registration.get("taints", []), UNINITIALIZED]}
    files = _key_files(keys) if control_plane else []
    return _cloud_config(spec, files, "join", "/run/kubeadm/kubeadm-join-config.yaml", {"JoinConfiguration": join})


def _key_files(keys: Mapping[str, KeyPair]) -> list[Json]:
    files = []
    for purpose, (public, private) in KEY_FILES.items():
        files.append(_file(f"/etc/kubernetes/pki/{public}", keys[purpose].certificate.decode()))
        files.append(_file(f"/etc/kubernetes/pki/{private}", keys[purpose].key.decode(), "0600"))
    return files


def _file(path: str, content: str, mode: str = "0640") -> Json:
    return {"path": path, "owner": "root:root", "permissions": mode, "content": content}


def _cloud_config(spec: Json, keys: list[Json], verb: str, path: str, documents: Mapping[str, Json]) -> bytes:
    typed = [{"apiVersion": _KUBEADM, "kind": kind, **fields} for kind, fields in documents.items()]
    config = _file(path, yaml.safe_dump_all(typed, explicit_start=True, width=1000))
    lines = ["## template: jinja", "#cloud-config", "", "write_files:"]
    for file in [*keys, *spec.get("files", []), config, _file("/run/cluster-api/placeholder", "Makes the folder.\n")]:
        lines.append(f"-   path: {file['path']}")
        lines += [f"    {key}: '{file[key]}'" for key in ("encoding", "owner", "permissions") if key in file]
        if file.get("append"):
            lines.append("    append: true")
        # The provider indents with a text template, which leaves a last line of bare spaces.
        lines += ["    content: |", textwrap.indent(file["content"], " " * 6, lambda _: True) + " " * 6]
    kubeadm = f"kubeadm {verb} --config {path} && echo success > {_SENTINEL}"
    commands = [*spec.get("preKubeadmCommands", []), kubeadm, *spec.get("postKubeadmCommands", [])]
    return "\n".join([*lines, "runcmd:", *(f"  - {json.dumps(command)}" for command in commands), ""]).encode()
