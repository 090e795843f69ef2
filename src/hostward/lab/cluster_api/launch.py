"""Starts the stand-in for Cluster API in a lab, and writes an example manifest for it."""

import asyncio
import sys
from pathlib import Path

import yaml

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab import cluster_api
from hostward.lab.cluster_api import kinds, manifests
from hostward.lab.cluster_api.objects import Json
from hostward.lab.record import Folder
from hostward.lab.service import Service

EXAMPLE = "shop"


def check_hub_runs(folder: Folder) -> None:
    """Raise unless the lab's hub runs, since the CRDs go into its store."""
    if not Service(folder, "hub").pid():
        raise HostwardError("The lab's hub is not running. Start it with `hostward lab up`.")


def start(folder: Folder, crds: list[Json]) -> None:
    """Install the CRDs, and start the stand-in unless it runs. This needs root."""

    async def install() -> None:
        async with Client(load_kubeconfig([folder.kubeconfig])) as client:
            await kinds.install(client, crds)

    asyncio.run(install())
    Service(folder, cluster_api.SERVICE).start([sys.executable, "-m", cluster_api.__name__, folder.kubeconfig])


def write_example(folder: Folder) -> Path | None:
    """Write the manifest of a cluster, and return its path. Return None if the lab has no hosts.

    The control plane is on the lab's first host. If there is another host, the cluster has one worker.
    """
    record = folder.load()
    if not record.hosts:
        return None
    first, *others = record.hosts
    objects = manifests.cluster(EXAMPLE, record.host_address(first))
    objects += manifests.machine(
        EXAMPLE, f"{EXAMPLE}-control-plane", manifests.control_plane(record, first), host=first
    )
    if others:
        objects += manifests.machine(EXAMPLE, f"{EXAMPLE}-worker", manifests.worker())
    path = folder.path / "cluster-api" / f"{EXAMPLE}.yaml"
    path.parent.mkdir(0o755, exist_ok=True)
    write_atomic(path, yaml.safe_dump_all(objects, sort_keys=False), 0o644)
    return path
