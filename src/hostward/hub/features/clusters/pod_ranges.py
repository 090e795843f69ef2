"""Keeps one NodePodRange for each node on a default pod network.

A range has no owner reference. A foreground deletion of its machine would take an owned range at once, and cut the
node's pods off before they are drained. So the hub deletes the ranges itself.
"""

import contextlib
from datetime import timedelta

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, ObjectMeta, Resource
from hostward.api.names import is_moving
from hostward.api.pod_ranges import (
    LEGACY_POD_RANGE,
    NodePodRange,
    NodePodRangeSpec,
    new_pod_range,
    pod_range_name,
    pod_range_of,
)
from hostward.api.provider_ids import provider_id_of
from hostward.api.saved_annotations import marked_as_saved
from hostward.base.clock import now
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.cache import Index
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists


def _cluster_of_range(pod_range: NodePodRange) -> Key:
    return Key(pod_range.namespace, pod_range.spec.cluster)


def _node_of_adopted_range(pod_range: NodePodRange) -> list[tuple[Key, str]]:
    return [(_cluster_of_range(pod_range), pod_range.spec.node)] if pod_range.spec.adopted else []


def _node_of_installing_machine(machine: HostwardMachine) -> list[tuple[Key, str]]:
    if machine.spec.provider_id or not machine.status.node:
        return []
    return [(Key(machine.namespace, machine.cluster_name), machine.status.node)]


RANGES_BY_CLUSTER = Index(NodePodRange, lambda each: [_cluster_of_range(each)])
ADOPTED_RANGES_BY_NODE = Index(NodePodRange, _node_of_adopted_range)
INSTALLING_MACHINES_BY_NODE = Index(HostwardMachine, _node_of_installing_machine)

ANNOTATION_OVERLAP = timedelta(seconds=10)
"""How long 0.1.0's annotation stays after it was copied. A replica that saw it go before it saw the copy would take
the node's route away from every other host."""
MACHINE_WAIT = timedelta(minutes=5)
"""How long a new range may be without its machine. A restore or a move can create the range first."""


def cached_range_of(caches: Caches, machine: HostwardMachine) -> NodePodRangeSpec | None:
    """Give the machine's pod range, if it has one."""
    return pod_range_of(machine, caches.of(NodePodRange).get(pod_range_name(machine), machine.namespace))


class PodRangeRecorder:
    """Copies each machine's range from its Node, or from the annotation that 0.1.0 kept, to a NodePodRange."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads

    async def reconcile(self, machine: HostwardMachine) -> float | None:
        cluster = self._caches.clusters.get(machine.cluster_name, machine.namespace)
        if cluster is None or not cluster.has_default_network or machine.deleting or is_moving(machine):
            return None
        name = pod_range_name(machine)
        stored = self._caches.of(NodePodRange).get(name, machine.namespace)
        wanted = pod_range_of(machine, stored)
        node = self._node_of(machine, cluster)
        if node and node.spec.pod_cidr and node.internal_ipv4:
            wanted = new_pod_range(machine, node.name, node.spec.pod_cidr, node.internal_ipv4)
        if wanted is None:
            return None

        if stored is None:
            with contextlib.suppress(AlreadyExists):  # either way, the range's watch event brings the next pass
                metadata = ObjectMeta(name=name, namespace=machine.namespace)
                await self._client.create(NodePodRange(metadata=metadata, spec=wanted))
            return None
        if wanted != stored.spec:
            await self._client.patch(stored, {"spec": merge_patch(to_json(stored.spec), to_json(wanted))})

        annotations = machine.metadata.annotations
        if LEGACY_POD_RANGE in annotations:
            if seconds := _seconds_until_age(stored, ANNOTATION_OVERLAP):
                return seconds
            removal = {**marked_as_saved(annotations), LEGACY_POD_RANGE: None}
            await self._client.patch(machine, {"metadata": {"annotations": removal}})
        return None

    def _node_of(self, machine: HostwardMachine, cluster: HostwardCluster) -> Node | None:
        workload = self._workloads.get(cluster.key)
        if workload is None:
            return None
        node = workload.with_provider_id(provider_id_of(machine))
        is_installing = not machine.spec.provider_id and machine.spec.adopt is None
        if node is None and is_installing:  # bootstrap data may have given the Node a provider id of its own
            return workload.nodes.get(machine.status.node)
        return node


class PodRangeCollector:
    """Deletes a NodePodRange once its machine is gone. The range of an adopted node stays as long as the Node does."""

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads
        self._had_machine: set[Key] = set()

    def forget(self, key: Key) -> None:
        self._had_machine.discard(key)

    async def reconcile(self, pod_range: NodePodRange) -> float | None:
        machine = self._caches.machines.get(pod_range.spec.machine, pod_range.namespace)
        if machine and pod_range_name(machine) == pod_range.name:
            self._had_machine.add(pod_range.key)
            return None
        if pod_range.key not in self._had_machine and (seconds := _seconds_until_age(pod_range, MACHINE_WAIT)):
            return seconds
        if pod_range.spec.adopted and self._may_have_node(pod_range):
            return MACHINE_WAIT.total_seconds()
        await self._client.delete(pod_range)
        return None

    def _may_have_node(self, pod_range: NodePodRange) -> bool:
        cluster = self._caches.clusters.get(pod_range.spec.cluster, pod_range.namespace)
        if cluster is None or cluster.is_ending:
            return False
        workload = self._workloads.get(cluster.key)
        if workload is None or not workload.nodes.synced:
            return True
        node = workload.nodes.get(pod_range.spec.node)
        return node is not None and node.spec.pod_cidr == pod_range.spec.cidr


def _seconds_until_age(resource: Resource, age: timedelta) -> float:
    created = resource.metadata.creation_timestamp or now()
    return max((created + age - now()).total_seconds(), 0)
