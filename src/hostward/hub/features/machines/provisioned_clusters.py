"""What a machine needs, and waits for, in a cluster that the hub makes."""

from collections.abc import Collection

from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.core import Secret
from hostward.api.founding import founding_of, founds, is_unfounded, why_unreadable
from hostward.api.machines import HostwardMachine, MachinePhase, Role
from hostward.api.releases import minor_of
from hostward.base.errors import HostwardError
from hostward.bootstrap.cluster_settings import Settings, read_settings
from hostward.bootstrap.kubeadm import FIRST_V1BETA4, ControlPlane
from hostward.hub.runtime.status import Cause
from hostward.hub.workloads.authority import read_keys, shared_files
from hostward.kube.client import Client


def wait_for_others(
    machine: HostwardMachine, cluster: HostwardCluster, others: Collection[HostwardMachine]
) -> Cause | None:
    """etcd takes one new member at a time."""
    if cause := why_unreadable(cluster):
        return Cause("FoundingUnreadable", cause)
    if cluster.spec.kubeadm is None or founds(machine, cluster):
        return None
    if cluster.deleting:
        return Cause("ClusterDeleted", f"Cluster {cluster.name} is being deleted.")
    if is_unfounded(cluster):
        if first := founding_of(cluster).machine:
            return Cause("WaitingForControlPlane", f"It waits for machine {first} to start the cluster.")
        return Cause("WaitingForControlPlane", "It waits for the cluster's first control plane to be chosen.")
    for other in others if machine.spec.role is Role.CONTROL_PLANE else ():
        if other.spec.role is Role.CONTROL_PLANE and other.name != machine.name and _is_ahead(other, machine):
            return Cause("WaitingForControlPlane", f"It waits for machine {other.name} to join etcd.")
    return None


def flaw_of(machine: HostwardMachine, cluster: HostwardCluster, version: str) -> Cause | None:
    """For the built-in install."""
    own = cluster.spec.kubeadm
    if own is None:
        message = f"The hub did not make cluster {cluster.name}, so a control plane needs bootstrap data."
        return Cause("BootstrapRefused", message) if machine.spec.role is Role.CONTROL_PLANE else None
    if minor_of(version) < FIRST_V1BETA4:
        return Cause("VersionSkew", f"A cluster that the hub makes needs Kubernetes 1.{FIRST_V1BETA4} or newer.")
    if machine.spec.role is Role.CONTROL_PLANE and minor_of(version) != minor_of(cluster.status.version or version):
        return Cause("VersionSkew", f"A control plane must have its cluster's version, {cluster.status.version}.")
    return None


async def settings_of(store: Client, cluster: HostwardCluster) -> Settings:
    name = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    if name is None:
        return Settings()
    if (secret := await store.get(Secret, name, cluster.namespace)) is None:
        raise HostwardError(f"There is no Secret {name}, with the settings of cluster {cluster.name}.")
    return read_settings(secret.data, f"Secret {name}")


async def control_plane_at(store: Client, address: str, cluster: HostwardCluster) -> ControlPlane:
    assert cluster.spec.kubeadm is not None
    keys = shared_files(await read_keys(store, cluster))
    return ControlPlane(keys, address, API_PORT, cluster.spec.kubeadm.dedicated_control_planes)


def _is_ahead(other: HostwardMachine, machine: HostwardMachine) -> bool:
    if other.spec.provider_id or other.deleting or other.status.phase is MachinePhase.FAILED:
        return False
    waits_too = any(each.reason in ("WaitingForControlPlane", "WaitingForDelivery") for each in other.status.conditions)
    return bool(other.status.task) or (waits_too and other.name < machine.name)
