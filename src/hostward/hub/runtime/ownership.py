"""Works out a machine's effective spec: its own, or the one that Cluster API's Machine and Cluster give it.

Nothing from an owner is copied into a stored spec, so a rotated Secret or a pause takes effect at once.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from hostward.api import cluster_api as capi
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import Bootstrap, HostwardMachine
from hostward.api.meta import Condition, Key, find_condition
from hostward.api.names import pause_of
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.status import Cause, condition
from hostward.kube.cache import Index
from hostward.kube.client import Client
from hostward.kube.controller import Controller


@dataclass(frozen=True)
class EffectiveSpec:
    """A machine as its controllers should treat it, with what its owners add."""

    machine: HostwardMachine
    """The machine, with the cluster, version and bootstrap data that its owners give it."""
    managed: bool = False
    """Whether Cluster API manages the machine."""
    owner_cluster: capi.Cluster | None = None
    failure_domain: str = ""
    wait: Cause | None = None
    """Why the machine cannot take a host or begin its install yet."""

    @property
    def paused(self) -> bool:
        return bool(pause_of(self.machine, self.owner_cluster))

    @property
    def cluster_may_be_down(self) -> bool:
        """Whether the cluster has no control plane yet, so that this machine may have to be its first node."""
        return self.owner_cluster is not None and not self.owner_cluster.status.initialization.control_plane_initialized


def effective_spec_of(
    machine: HostwardMachine, owner: capi.Machine | None, cluster: capi.Cluster | None
) -> EffectiveSpec:
    """Lay the fields of a machine's owners over its own spec."""
    if not machine.managed:
        return EffectiveSpec(machine)
    given = owner.spec if owner else capi.MachineSpec()
    secret = given.bootstrap.data_secret_name
    spec = replace(
        machine.spec,
        # A machine whose owners are gone must still find its Node, to delete that.
        cluster=infrastructure_of(cluster) if cluster else machine.cluster_name or _cluster_name(machine, owner),
        version=given.version or None,
        bootstrap=Bootstrap(data_secret_name=secret) if secret else None,
    )
    return EffectiveSpec(
        replace(machine, spec=spec), True, cluster, given.failure_domain, _wait(machine, owner, cluster)
    )


def infrastructure_of(cluster: capi.Cluster) -> str:
    """Give the name of a Cluster's HostwardCluster.

    If the infrastructure is another provider's, a HostwardCluster can still have the Cluster's own name.
    """
    reference = cluster.spec.infrastructure_ref
    return reference.name if reference.kind == HostwardCluster.KIND.name else cluster.name


def pause_conditions(obj: HostwardMachine | HostwardCluster, cluster: capi.Cluster | None) -> list[Condition]:
    """Give the `Paused` condition of Cluster API's contract, or nothing where Cluster API is not in use."""
    shown = find_condition(obj.status.conditions, capi.PAUSED_CONDITION)
    if not (shown or cluster or capi.PAUSED in obj.metadata.annotations):
        return []
    why = pause_of(obj, cluster)
    return [condition(capi.PAUSED_CONDITION, bool(why), "Paused" if why else "NotPaused", why)]


async def read_effective_spec(store: Client, machine: HostwardMachine) -> EffectiveSpec:
    """Work the effective spec out from live objects, before an action that cannot be undone."""
    if not machine.managed:
        return EffectiveSpec(machine)
    owner = await store.get(capi.Machine, machine.owner_name, machine.namespace)
    return effective_spec_of(
        machine, owner, await store.get(capi.Cluster, _cluster_name(machine, owner), machine.namespace)
    )


_MACHINES_BY_OWNER = Index(
    HostwardMachine, lambda each: [Key(each.namespace, each.owner_name)] if each.owner_name else []
)
_OWNERS_BY_CLUSTER = Index(capi.Machine, lambda owner: [Key(owner.namespace, owner.spec.cluster_name)])
_CLUSTERS_BY_INFRASTRUCTURE = Index(capi.Cluster, lambda cluster: [Key(cluster.namespace, infrastructure_of(cluster))])


class Owners:
    """Finds a machine's owners in the caches, and an owner's machines."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.machines.register_index(_MACHINES_BY_OWNER)
        caches.capi_machines.register_index(_OWNERS_BY_CLUSTER)
        caches.capi_clusters.register_index(_CLUSTERS_BY_INFRASTRUCTURE)

    def effective_spec(self, machine: HostwardMachine) -> EffectiveSpec:
        if not machine.managed:
            return EffectiveSpec(machine)
        owner = self._caches.capi_machines.get(machine.owner_name, machine.namespace)
        if machine.owner_name and not owner:
            self._caches.capi_machines.look_again()
        return effective_spec_of(machine, owner, self.cluster(_cluster_name(machine, owner), machine.namespace))

    def cluster(self, name: str, namespace: str) -> capi.Cluster | None:
        """Find a Cluster of Cluster API. A miss suggests that its CRD has just been installed, so that is checked."""
        found = self._caches.capi_clusters.get(name, namespace)
        if name and not found:
            self._caches.capi_clusters.look_again()
        return found

    def machines_in(self, infrastructure: Key) -> list[Key]:
        """List a HostwardCluster's machines, also those that name it only through their owners."""
        caches = self._caches
        direct = [machine.key for machine in caches.machines_in(infrastructure)]
        above = caches.capi_clusters.lookup(_CLUSTERS_BY_INFRASTRUCTURE, infrastructure)
        return direct + [key for cluster in above for key in self._owned_in(cluster)]

    def wake_machines(self, controller: Controller) -> None:
        """Have a controller of machines reconcile each machine whose owners change."""

        def of_cluster(cluster: capi.Cluster) -> list[Key]:
            return self._owned_in(cluster) + self.machines_in(Key(cluster.namespace, infrastructure_of(cluster)))

        controller.watch(self._caches.capi_machines, self._owned_by, aspect=lambda owner: owner.spec)
        controller.watch(self._caches.capi_clusters, of_cluster, aspect=lambda cluster: (cluster.spec, cluster.status))

    def _owned_by(self, owner: capi.Machine) -> list[Key]:
        return [machine.key for machine in self._caches.machines.lookup(_MACHINES_BY_OWNER, owner.key)]

    def _owned_in(self, cluster: capi.Cluster) -> list[Key]:
        owners = self._caches.capi_machines.lookup(_OWNERS_BY_CLUSTER, cluster.key)
        return [key for owner in owners for key in self._owned_by(owner)]


def _cluster_name(machine: HostwardMachine, owner: capi.Machine | None) -> str:
    return owner.spec.cluster_name if owner else machine.metadata.labels.get(capi.CLUSTER_NAME_LABEL, "")


def _wait(machine: HostwardMachine, owner: capi.Machine | None, cluster: capi.Cluster | None) -> Cause | None:
    if not machine.owner_name:
        return Cause("WaitingForOwner", "No Machine owns it yet. Without Cluster API, set spec.cluster.")
    if owner is None:
        return Cause("WaitingForOwner", f"There is no Machine {machine.owner_name} of {capi.Machine.KIND.api_version}.")
    if cluster is None:
        return Cause("WaitingForCluster", f"There is no Cluster {owner.spec.cluster_name}.")
    if not cluster.status.initialization.infrastructure_provisioned:
        return Cause("WaitingForClusterInfrastructure", f"The infrastructure of Cluster {cluster.name} is not ready.")
    if not owner.spec.bootstrap.data_secret_name:
        return Cause("WaitingForBootstrapData", f"Machine {owner.name} has no bootstrap data yet.")
    return None
