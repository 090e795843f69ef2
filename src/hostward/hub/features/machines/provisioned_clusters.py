"""Works out what a machine needs, and waits for, in a cluster that the hub provisions."""

from collections.abc import Collection

from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.core import Secret
from hostward.api.init_locks import ClusterInitLock, InitState, init_state_of
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase, Role
from hostward.api.releases import minor_of
from hostward.base.errors import HostwardError
from hostward.bootstrap.cluster_settings import Settings, read_settings
from hostward.bootstrap.kubeadm import FIRST_V1BETA4, ControlPlane
from hostward.hub.runtime.status import Cause
from hostward.hub.workloads.authority import read_keys, shared_files
from hostward.kube.client import Client


def wait_for_others(
    machine: HostwardMachine, cluster: HostwardCluster, init: InitState, others: Collection[HostwardMachine]
) -> Cause | None:
    """Say why the machine's install cannot begin yet. One machine starts the cluster, and then etcd grows by one."""
    if init.problem:
        return Cause(MachineReason.FOUNDING_UNREADABLE, init.problem)
    if not cluster.is_provisioned_by_hub:
        return None
    if init.is_run_by(machine):
        if not (init.lock.api_proxy or cluster.spec.control_plane_endpoint):
            return Cause(MachineReason.WAITING_FOR_CONTROL_PLANE, "It waits for the cluster to have its endpoint.")
        return None
    if cluster.deleting:
        return Cause(MachineReason.CLUSTER_DELETED, f"Cluster {cluster.name} is being deleted.")
    if init.awaits_init:
        if init.lock.machine:
            return Cause(
                MachineReason.WAITING_FOR_CONTROL_PLANE,
                f"It waits for machine {init.lock.machine} to start the cluster.",
            )
        return Cause(
            MachineReason.WAITING_FOR_CONTROL_PLANE, "It waits for the cluster's first control plane to be chosen."
        )
    if machine.spec.role is Role.CONTROL_PLANE:
        for other in others:
            if _joins_etcd_first(other, machine):
                return Cause(
                    MachineReason.WAITING_FOR_CONTROL_PLANE, f"It waits for machine {other.name} to join etcd."
                )
    return None


def built_in_install_problem(machine: HostwardMachine, cluster: HostwardCluster, version: str) -> Cause | None:
    """Say why the built-in install cannot put this machine into the cluster, if it cannot."""
    if not cluster.is_provisioned_by_hub:
        message = f"The hub did not make cluster {cluster.name}, so a control plane needs bootstrap data."
        return Cause(MachineReason.BOOTSTRAP_REFUSED, message) if machine.spec.role is Role.CONTROL_PLANE else None
    if minor_of(version) < FIRST_V1BETA4:
        return Cause(
            MachineReason.VERSION_SKEW, f"A cluster that the hub makes needs Kubernetes 1.{FIRST_V1BETA4} or newer."
        )
    if machine.spec.role is Role.CONTROL_PLANE and minor_of(version) != minor_of(cluster.status.version or version):
        return Cause(
            MachineReason.VERSION_SKEW, f"A control plane must have its cluster's version, {cluster.status.version}."
        )
    return None


async def read_init_state(store: Client, cluster: HostwardCluster) -> InitState:
    """Read the cluster's init lock from the store, for a decision that cannot be taken back."""
    if not cluster.is_provisioned_by_hub:
        return InitState()
    return init_state_of(cluster, await store.get(ClusterInitLock, cluster.name, cluster.namespace))


async def settings_of(store: Client, cluster: HostwardCluster) -> Settings:
    """Read the kubeadm configuration and patches from the cluster's settings Secret."""
    name = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    if name is None:
        return Settings()
    if (secret := await store.get(Secret, name, cluster.namespace)) is None:
        raise HostwardError(f"There is no Secret {name}, with the settings of cluster {cluster.name}.")
    return read_settings(secret.data, f"Secret {name}")


async def control_plane_at(store: Client, address: str, cluster: HostwardCluster) -> ControlPlane:
    """Read the keys and settings that a control plane with this address needs."""
    assert cluster.spec.kubeadm is not None
    keys = shared_files(await read_keys(store, cluster))
    return ControlPlane(keys, address, API_PORT, cluster.spec.kubeadm.dedicated_control_planes)


def _joins_etcd_first(other: HostwardMachine, machine: HostwardMachine) -> bool:
    """Tell whether `other` is joining etcd now, or is before `machine` in the queue, which is sorted by name."""
    if other.name == machine.name or other.spec.role is not Role.CONTROL_PLANE:
        return False
    if other.spec.provider_id or other.deleting or other.status.phase is MachinePhase.FAILED:
        return False
    return bool(other.status.task) or (other.status.queued_to_join and other.name < machine.name)
