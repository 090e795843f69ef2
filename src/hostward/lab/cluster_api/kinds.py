"""Installs the CRDs of Cluster API's kinds: the real ones if the user has them, or else ones with no schema."""

import asyncio
from pathlib import Path

import yaml

from hostward.api.meta import Kind
from hostward.base.errors import HostwardError, InputError
from hostward.kube.client import Client
from hostward.kube.errors import NotFound
from hostward.lab.cluster_api.objects import CLUSTER, CRD, KUBEADM_CONFIG, MACHINE, Json, name_of, value_at

KINDS = (CLUSTER, MACHINE, KUBEADM_CONFIG)
_CLUSTERCTL = {"clusterctl.cluster.x-k8s.io": ""}
_TIMEOUT_SECONDS = 60


def definitions(folder: Path | None) -> list[Json]:
    """Read Cluster API's CRDs from the YAML files in a folder. With no folder, return minimal ones."""
    if folder is None:
        return [_minimal(kind) for kind in KINDS]
    found: list[Json] = []
    for file in sorted(folder.glob("*.yaml")):
        try:
            documents = list(yaml.load_all(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        except yaml.YAMLError:
            raise InputError(f"{file} is not YAML.") from None
        found += [each for each in documents if value_at(each, "kind") == CRD.name]
    names = {value_at(each, "metadata.name") for each in found}
    if missing := [name for kind in KINDS if (name := f"{kind.plural}.{kind.group}") not in names]:
        raise InputError(f"No *.yaml file in {folder} has the CRD {' or '.join(missing)}.")
    return found


async def install(client: Client, crds: list[Json]) -> None:
    """Apply the CRDs, with the label that `clusterctl init` would add, and wait until the store serves them."""
    for definition in crds:
        labels = value_at(definition, "metadata.labels", {}) | _CLUSTERCTL
        await client.apply(
            {"metadata": {"name": name_of(definition), "labels": labels}, "spec": definition["spec"]}, CRD
        )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            for kind in KINDS:
                while not await _is_served(client, kind):
                    await asyncio.sleep(0.05)
    except TimeoutError:
        raise HostwardError(
            f"After {_TIMEOUT_SECONDS} s, the store does not serve Cluster API's v1beta2 kinds."
        ) from None


async def _is_served(client: Client, kind: Kind) -> bool:
    try:
        return bool(await client.request("GET", kind.path(), params={"limit": "1"}))
    except NotFound:
        return False


def _minimal(kind: Kind) -> Json:
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {
        "description": f"The Hostward lab's stand-in for Cluster API's {kind.name}.",
        "type": "object",
        "properties": {"spec": anything, "status": anything},
    }
    shown: dict[str, str] = {}
    if kind is MACHINE:
        shown |= {"Node": ".status.nodeRef.name", "ProviderID": ".spec.providerID"}
    if kind is not KUBEADM_CONFIG:
        shown["Phase"] = ".status.phase"
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [{"name": name, "type": "string", "jsonPath": to} for name, to in shown.items()],
    }
    names = {"kind": kind.name, "plural": kind.plural}
    return {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]},
    }
