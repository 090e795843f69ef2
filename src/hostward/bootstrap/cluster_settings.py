"""What a user adds to a cluster that the hub makes: kubeadm's configuration and patches, and a pod network."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from hostward.base.bounded_yaml import load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.base.json_text import decode_json

LIMIT = 1_000_000
CONFIG_KEY, MANIFEST_KEY, PATCH_PREFIX = "kubeadm", "pod-network", "patch."
KUBEADM_API = "kubeadm.k8s.io/v1beta4"
KINDS = {
    **dict.fromkeys(("InitConfiguration", "ClusterConfiguration", "JoinConfiguration"), KUBEADM_API),
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
_OURS = {
    "ClusterConfiguration": (
        *("kubernetesVersion", "controlPlaneEndpoint", "certificatesDir", "networking.podSubnet"),
        *("networking.serviceSubnet", "etcd.external"),
    ),
    "InitConfiguration": ("nodeRegistration.name", "localAPIEndpoint", "patches"),
    "JoinConfiguration": ("nodeRegistration.name", "discovery", "controlPlane", "patches"),
}
_TARGETS = "etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubeletconfiguration|corednsdeployment"
_PATCH = re.compile(rf"({_TARGETS})[-_A-Za-z0-9]*(\+(strategic|merge|json))?\.(yaml|json)")
_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?$", re.MULTILINE)

Json = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    config: Mapping[str, Json] = field(default_factory=dict, repr=False)
    """By kind."""
    patches: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By the file's name."""


def read_settings(data: Mapping[str, bytes], what: str) -> Settings:
    patches = {}
    for key, content in data.items():
        if key.startswith(PATCH_PREFIX):
            name = re.sub(r"\.(strategic|merge|json)(?=\.\w+$)", r"+\1", key.removeprefix(PATCH_PREFIX))
            patches[name] = decode_text(content, f"{what}, key {patch_key(name)},")
    return Settings(read_config(data.get(CONFIG_KEY, b""), f"{what}, key {CONFIG_KEY},"), patches)


def patch_key(name: str) -> str:
    """A Secret's key cannot hold a plus sign."""
    if not _PATCH.fullmatch(name):
        raise InputError(f"kubeadm would pass over the patch {name[:80]!r}. Name it as in etcd+strategic.yaml.")
    return PATCH_PREFIX + name.replace("+", ".")


def read_config(data: bytes, what: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for document in _documents(data, what):
        kind = document.get("kind")
        if not isinstance(kind, str) or kind not in KINDS or kind in found:
            raise InputError(f"{what} may hold one each of {', '.join(KINDS)}, and nothing else.")
        if document.get("apiVersion", KINDS[kind]) != KINDS[kind]:
            raise InputError(f"{what}: the {kind} must be {KINDS[kind]}. See: kubeadm config migrate")
        if ours := next((path for path in _OURS.get(kind, ()) if _has(document, path, what)), None):
            raise InputError(f"{what}: Hostward sets {ours} of the {kind} itself. Leave it out.")
        found[kind] = document
    return found


def read_manifest(data: bytes, what: str) -> list[Json]:
    documents = _documents(data, what)
    objects = [item for each in documents for item in (_items(each) if each.get("kind") == "List" else [each])]
    for number, each in enumerate(objects, 1):
        metadata = each.get("metadata") if isinstance(each, dict) else None
        names = (each.get("apiVersion"), each.get("kind"), metadata.get("name")) if isinstance(metadata, dict) else (0,)
        if not all(name and isinstance(name, str) for name in names):
            raise InputError(f"{what}: object {number} lacks its apiVersion, kind or metadata.name.")
    if not objects:
        raise InputError(f"{what} holds no Kubernetes object.")
    return objects


def merged(below: Json, above: Json) -> Json:
    """Lists of flags and of names are joined. Anything else that is in both is `above`'s."""
    result = dict(below)
    for key, value in above.items():
        old = result.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = merged(old, value)
        elif isinstance(old, list) and isinstance(value, list) and key != "taints":
            value = [*old, *value]
        result[key] = value
    return result


def _items(document: Json) -> list[Any]:
    items = document.get("items")
    return items if isinstance(items, list) else [items]


def _documents(data: bytes, what: str) -> list[Json]:
    if len(data) > LIMIT:
        raise InputError(f"{what} is larger than the limit of {LIMIT:,} bytes.")
    found, lines, room = [], 0, 2 * LIMIT
    for text in _SEPARATOR.split(decode_text(data, what)):
        document = load_yaml(text, what, room, lines.__add__)
        lines += text.count("\n")
        if not isinstance(document, dict | None):
            raise InputError(f"{what} must hold YAML mappings, and one that ends at line {lines + 1} is not.")
        if document:
            encoded = msgspec.json.encode(document)
            found.append(decode_json(encoded))
            room -= len(encoded)
    return found


def _has(document: Json, path: str, what: str) -> bool:
    outer, _, inner = path.partition(".")
    if inner and not isinstance(document.get(outer, {}), dict):
        raise InputError(f"{what}: {outer} must be a mapping.")
    return inner in document.get(outer, {}) if inner else outer in document
