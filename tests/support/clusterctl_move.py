"""Stands in for `clusterctl move`: it chooses the same objects, and makes the same requests in the same order."""

import contextlib
import json

from hostward.api.meta import Kind
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists, NotFound
from hostward.lab.cluster_api.objects import CLUSTER, CRD, SECRET, Json, Objects, name_of, value_at

_CLUSTERCTL = "clusterctl.cluster.x-k8s.io"
_NAMESPACE = Kind("", "v1", "Namespace", "namespaces", namespaced=False)
_CONFIG_MAP = Kind("", "v1", "ConfigMap", "configmaps", namespaced=True)
_SET_BY_THE_STORE = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")

Found = tuple[Kind, Json]


async def move(source: Client, target: Client, namespace: str, provider_namespace: str) -> list[Found]:
    """Move a namespace's clusters, and return what was copied. Cluster-scoped objects are copied and not deleted."""
    await _pause(source, namespace, True)
    chosen = _owners_first(await _discover(source, namespace, provider_namespace))
    uids: dict[str, str] = {}
    for kind, obj in chosen:
        uids[obj["metadata"]["uid"]] = await _copy(target, kind, obj, uids)
    for kind, obj in reversed(chosen):
        if kind.namespaced:
            with contextlib.suppress(NotFound):
                await _delete(source, kind, obj)
    await _pause(target, namespace, False)
    return chosen


async def _pause(client: Client, namespace: str, paused: bool) -> None:
    for cluster in await Objects(client, namespace).all(CLUSTER):
        await _merge(client, f"{CLUSTER.path(namespace)}/{name_of(cluster)}", {"spec": {"paused": paused or None}})


async def _discover(client: Client, namespace: str, provider_namespace: str) -> list[Found]:
    """Find the Clusters, what they own, and whatever is labelled to be moved, itself or through its CRD."""
    kinds: list[tuple[Kind, Json]] = [(SECRET, {}), (_CONFIG_MAP, {})]
    for crd in await Objects(client).all(CRD):
        if _CLUSTERCTL in (labels := value_at(crd, "metadata.labels", {})):
            spec = crd["spec"]
            version = next(each["name"] for each in spec["versions"] if each["storage"])
            names = spec["names"]["kind"], spec["names"]["plural"]
            kinds.append((Kind(spec["group"], version, *names, spec["scope"] == "Namespaced"), labels))
    found = [(kind, obj, labels) for kind, labels in kinds for obj in await Objects(client, namespace).all(kind)]
    found += [(SECRET, obj, {}) for obj in await Objects(client, provider_namespace).all(SECRET)]

    def marked(mark: str) -> set[str]:
        label = f"{_CLUSTERCTL}/{mark}"
        return {
            obj["metadata"]["uid"] for _, obj, labels in found if label in labels | value_at(obj, "metadata.labels", {})
        }

    roots = marked("move-hierarchy") | {obj["metadata"]["uid"] for kind, obj, _ in found if kind == CLUSTER}
    while more := {obj["metadata"]["uid"] for _, obj, _ in found if _owners(obj) & roots} - roots:
        roots |= more
    wanted = roots | marked("move")
    return [(kind, obj) for kind, obj, _ in found if obj["metadata"]["uid"] in wanted]


def _owners_first(objects: list[Found]) -> list[Found]:
    ordered: list[Found] = []
    while objects:
        waiting = {obj["metadata"]["uid"] for _, obj in objects}
        ordered += [each for each in objects if not _owners(each[1]) & waiting]
        objects = [each for each in objects if _owners(each[1]) & waiting]
    return ordered


def _owners(obj: Json) -> set[str]:
    return {each["uid"] for each in value_at(obj, "metadata.ownerReferences", [])}


async def _copy(client: Client, kind: Kind, obj: Json, uids: dict[str, str]) -> str:
    """Copy one object, and return its new UID. The store drops the status of an object that it creates."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SET_BY_THE_STORE}
    owners = metadata.get("ownerReferences", [])
    metadata["ownerReferences"] = [each | {"uid": uids[each["uid"]]} for each in owners if each["uid"] in uids]
    store = Objects(client, metadata.get("namespace", ""))
    if kind.namespaced:
        with contextlib.suppress(AlreadyExists):
            await store.create(_NAMESPACE, {"metadata": {"name": store.namespace}})
    if not (there := await store.get(kind, name_of(obj))):
        there = await store.create(kind, obj | {"metadata": metadata})
    elif kind.namespaced:
        metadata |= {key: there["metadata"][key] for key in ("uid", "resourceVersion")}
        await client.request("PUT", f"{kind.path(store.namespace)}/{name_of(obj)}", obj | {"metadata": metadata})
    return str(there["metadata"]["uid"])


async def _delete(client: Client, kind: Kind, obj: Json) -> None:
    path = f"{kind.path(obj['metadata']['namespace'])}/{name_of(obj)}"
    # As in clusterctl, this replaces every annotation that the object had.
    mark = [{"op": "add", "path": "/metadata/annotations", "value": {f"{_CLUSTERCTL}/delete-for-move": ""}}]
    marked = json.loads(await client.request("PATCH", path, mark, content_type="application/json-patch+json"))
    await client.request("DELETE", path)
    if value_at(marked, "metadata.finalizers"):
        await _merge(client, path, {"metadata": {"finalizers": []}})


async def _merge(client: Client, path: str, changes: Json) -> None:
    await client.request("PATCH", path, changes, content_type="application/merge-patch+json")
