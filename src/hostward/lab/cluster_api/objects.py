"""Reads and writes an API server's objects as plain JSON."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from hostward.api.meta import Kind
from hostward.kube.client import Client
from hostward.kube.errors import NotFound

Json = dict[str, Any]

_INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
CLUSTER = Kind("cluster.x-k8s.io", "v1beta2", "Cluster", "clusters", namespaced=True)
MACHINE = Kind("cluster.x-k8s.io", "v1beta2", "Machine", "machines", namespaced=True)
KUBEADM_CONFIG = Kind("bootstrap.cluster.x-k8s.io", "v1beta2", "KubeadmConfig", "kubeadmconfigs", namespaced=True)
INFRA_CLUSTER = Kind(_INFRASTRUCTURE, "v1alpha1", "HostwardCluster", "hostwardclusters", namespaced=True)
INFRA_MACHINE = Kind(_INFRASTRUCTURE, "v1alpha1", "HostwardMachine", "hostwardmachines", namespaced=True)
CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
SECRET = Kind("", "v1", "Secret", "secrets", namespaced=True)
NODE = Kind("", "v1", "Node", "nodes", namespaced=False)

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE = "cluster.x-k8s.io/control-plane"


class Objects:
    """A JSON client for the objects of one namespace, or of all namespaces if none is given."""

    def __init__(self, client: Client, namespace: str = "") -> None:
        self.client, self.namespace = client, namespace

    async def get(self, kind: Kind, name: str) -> Json | None:
        try:
            return await self._request("GET", f"{kind.path(self.namespace)}/{name}")
        except NotFound:
            return None

    async def all(self, kind: Kind) -> list[Json]:
        found = await self._request("GET", kind.path(self.namespace))
        return [{"apiVersion": kind.api_version, "kind": kind.name, **item} for item in found["items"]]

    async def create(self, kind: Kind, obj: Json) -> Json:
        body = {"apiVersion": kind.api_version, "kind": kind.name, **obj}
        return await self._request("POST", kind.path(obj["metadata"].get("namespace", self.namespace)), body)

    async def ensure(self, kind: Kind, obj: Json, changes: Json, *, status: bool = False) -> None:
        """Merge-patch `obj` unless it already has `changes`, and update it in place. Raises Conflict if it is stale."""
        if not _has(obj, changes):
            pinned = changes.get("metadata", {}) | {"resourceVersion": obj["metadata"]["resourceVersion"]}
            path = f"{_path(kind, obj)}/status" if status else _path(kind, obj)
            body = changes | {"metadata": pinned}
            obj.update(await self._request("PATCH", path, body, "application/merge-patch+json"))

    async def delete(self, kind: Kind, obj: Json) -> None:
        if not is_deleting(obj):
            await self._request("DELETE", _path(kind, obj))

    async def set_finalizer(self, kind: Kind, obj: Json, finalizer: str, *, present: bool) -> None:
        finalizers = value_at(obj, "metadata.finalizers", [])
        if (finalizer in finalizers) != present:
            wanted = [*finalizers, finalizer] if present else [each for each in finalizers if each != finalizer]
            await self.ensure(kind, obj, {"metadata": {"finalizers": wanted}})

    async def adopt(self, kind: Kind, obj: Json, owner: Json, cluster: str) -> None:
        """Make `owner` the controller of `obj`, and label `obj` with its cluster."""
        others = [
            each for each in value_at(obj, "metadata.ownerReferences", []) if each["uid"] != owner["metadata"]["uid"]
        ]
        metadata = {"ownerReferences": [*others, reference_to(owner)], "labels": {CLUSTER_NAME: cluster}}
        await self.ensure(kind, obj, {"metadata": metadata})

    async def _request(self, method: str, path: str, body: object = None, form: str = "application/json") -> Json:
        return dict(json.loads(await self.client.request(method, path, body, content_type=form)))


def value_at(obj: Json | None, path: str, default: Any = None) -> Any:
    """Return the value at a dotted path, or `default` if there is none."""
    found: Any = obj
    for part in path.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    return default if found is None else found


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def is_deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def is_control_plane(machine: Json) -> bool:
    return CONTROL_PLANE in value_at(machine, "metadata.labels", {})


def reference_to(owner: Json) -> Json:
    names = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner)}
    return names | {"uid": owner["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}


def encoded(data: Mapping[str, bytes]) -> dict[str, str]:
    return {key: base64.b64encode(value).decode() for key, value in data.items()}


def decoded(secret: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in secret.get("data", {}).items()}


def _path(kind: Kind, obj: Json) -> str:
    return f"{kind.path(obj['metadata'].get('namespace', ''))}/{name_of(obj)}"


def _has(found: object, wanted: object) -> bool:
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(_has(found.get(key), value) for key, value in wanted.items())
    return found == wanted or (found is None and wanted == [])
