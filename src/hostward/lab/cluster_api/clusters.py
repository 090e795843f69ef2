"""Polls the store, and reconciles each Cluster as Cluster API's core controller does."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Iterator

from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig
from hostward.kube.errors import Conflict, NotFound
from hostward.lab.cluster_api.machines import MachineReconciler
from hostward.lab.cluster_api.objects import (
    CLUSTER,
    INFRA_CLUSTER,
    MACHINE,
    SECRET,
    Json,
    Objects,
    decoded,
    is_control_plane,
    is_deleting,
    name_of,
    value_at,
)

_FINALIZER = "cluster.cluster.x-k8s.io"
_INTERVAL = 0.3
_WORKLOAD_TIMEOUT = 3
_log = logging.getLogger(__name__)


async def run(client: Client) -> None:
    """Reconcile every Cluster in the store, over and over, until cancelled."""
    while True:
        with _logging_errors("the store"):
            await step(client)
        await asyncio.sleep(_INTERVAL)


async def step(client: Client) -> None:
    """Reconcile each Cluster and Machine once. No state is kept between calls."""
    for cluster in await Objects(client).all(CLUSTER):
        if not value_at(cluster, "spec.paused"):
            with _logging_errors(name_of(cluster)):
                await _reconcile(Objects(client, cluster["metadata"]["namespace"]), cluster)


async def _reconcile(store: Objects, cluster: Json) -> None:
    machines = [each for each in await store.all(MACHINE) if value_at(each, "spec.clusterName") == name_of(cluster)]
    infrastructure = await store.get(INFRA_CLUSTER, value_at(cluster, "spec.infrastructureRef.name"))
    if is_deleting(cluster):
        await _reconcile_deletion(store, cluster, infrastructure, machines)
    else:
        await store.set_finalizer(CLUSTER, cluster, _FINALIZER, present=True)
        if infrastructure:
            await _sync_status(store, cluster, infrastructure, machines)
    async with contextlib.AsyncExitStack() as stack:
        workload = None
        if kubeconfig := await store.get(SECRET, f"{name_of(cluster)}-kubeconfig"):
            access = parse_untrusted_kubeconfig(decoded(kubeconfig)["value"])
            workload = Objects(await stack.enter_async_context(Client(access, timeout=_WORKLOAD_TIMEOUT)))
        for machine in machines:
            with _logging_errors(name_of(machine)):
                await MachineReconciler(store, cluster, machines, workload).reconcile(machine)


async def _sync_status(store: Objects, cluster: Json, infrastructure: Json, machines: list[Json]) -> None:
    await store.adopt(INFRA_CLUSTER, infrastructure, cluster, name_of(cluster))
    status: Json = {"phase": "Provisioning"}
    if value_at(infrastructure, "status.initialization.provisioned"):
        endpoint = value_at(cluster, "spec.controlPlaneEndpoint") or value_at(
            infrastructure, "spec.controlPlaneEndpoint"
        )
        await store.ensure(CLUSTER, cluster, {"spec": {"controlPlaneEndpoint": endpoint}})
        status = {"phase": "Provisioned", "initialization": {"infrastructureProvisioned": True}}
        status["failureDomains"] = value_at(infrastructure, "status.failureDomains") or None
        if any(is_control_plane(machine) and value_at(machine, "status.nodeRef") for machine in machines):
            status["initialization"]["controlPlaneInitialized"] = True
    await store.ensure(CLUSTER, cluster, {"status": status}, status=True)


async def _reconcile_deletion(store: Objects, cluster: Json, infrastructure: Json | None, machines: list[Json]) -> None:
    """Delete the workers, then the control plane, then the infrastructure. The Secrets go with their owner."""
    await store.ensure(CLUSTER, cluster, {"status": {"phase": "Deleting"}}, status=True)
    if machines:
        for machine in [each for each in machines if not is_control_plane(each)] or machines:
            await store.delete(MACHINE, machine)
    elif infrastructure:
        await store.delete(INFRA_CLUSTER, infrastructure)
    else:
        await store.set_finalizer(CLUSTER, cluster, _FINALIZER, present=False)


@contextlib.contextmanager
def _logging_errors(about: str) -> Iterator[None]:
    try:
        yield
    except (Conflict, NotFound):
        pass  # the object has changed since it was read, and the next pass will see that
    except Exception as error:  # CRDs that check nothing let in objects of any shape
        _warn_once(f"{about}: {type(error).__name__}: {error}")


@functools.lru_cache(maxsize=100)
def _warn_once(message: str) -> None:
    _log.warning("%s", message)
