"""Applies the user's pod network manifest to a provisioned cluster: once, and again when the manifest changes."""

import hashlib
import re
from urllib.parse import quote

import msgspec

from hostward.api.clusters import APPLIED_POD_NETWORK, HostwardCluster, PodNetwork
from hostward.api.core import Secret
from hostward.api.meta import Kind
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.bootstrap.cluster_settings import MANIFEST_KEY, Json, read_manifest
from hostward.hub.workloads.nodes import Workload
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

_FIRST = ("Namespace", "CustomResourceDefinition")


class _Served(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool


class _Discovery(msgspec.Struct):
    resources: list[_Served]


async def apply_pod_network(store: Client, cluster: HostwardCluster, workload: Workload | None) -> HostwardCluster:
    """Apply the manifest unless its digest is recorded on the cluster. Give the cluster as it then is."""
    kubeadm = cluster.spec.kubeadm
    if kubeadm is None or kubeadm.pod_network is not PodNetwork.MANIFEST:
        return cluster
    secret = await store.get(Secret, kubeadm.settings_secret or "", cluster.namespace)
    if secret is None or MANIFEST_KEY not in secret.data:
        raise HostwardError(f"There is no Secret {kubeadm.settings_secret} with the key `{MANIFEST_KEY}`.")
    digest = hashlib.sha256(secret.data[MANIFEST_KEY]).hexdigest()[:16]
    if cluster.metadata.annotations.get(APPLIED_POD_NETWORK) == digest:
        return cluster
    if workload is None:
        raise HostwardError("Its pod network is applied once the hub can reach it.")
    served: dict[str, list[_Served]] = {}
    objects = read_manifest(secret.data[MANIFEST_KEY], f"Secret {secret.name}, key {MANIFEST_KEY},")
    for each in sorted(objects, key=lambda each: each["kind"] not in _FIRST):
        try:
            await _apply(workload.client, each, served)
        except (KubeError, msgspec.MsgspecError) as error:
            what = f"{each['kind'][:63]} {each['metadata']['name'][:253]}"
            raise HostwardError(f"The pod network's {what} cannot be applied: {describe(error)}") from None
    return await store.patch(cluster, {"metadata": {"annotations": {APPLIED_POD_NETWORK: digest}}}, checked=False)


async def _apply(workload: Client, manifest: Json, served: dict[str, list[_Served]]) -> None:
    api = manifest["apiVersion"]
    group, _, version = api.rpartition("/")
    if not re.fullmatch(r"([a-z0-9][-.a-z0-9]*/)?v[a-z0-9]+", api):
        raise KubeError("Its apiVersion is not valid.")
    if api not in served:
        answer = await workload.request("GET", f"/apis/{api}" if group else f"/api/{api}")
        served[api] = decode_json(answer, type=_Discovery).resources
    found = next((each for each in served[api] if each.kind == manifest["kind"] and "/" not in each.name), None)
    if found is None:
        raise KubeError("The cluster has no such kind.")
    metadata = {name: value for name, value in manifest["metadata"].items() if name != "namespace"}
    if found.namespaced:
        metadata["namespace"] = str(manifest["metadata"].get("namespace") or "default")
    kind = Kind(group, version, found.kind, quote(found.name, safe=""), found.namespaced)
    await workload.apply({**manifest, "metadata": metadata}, kind)
