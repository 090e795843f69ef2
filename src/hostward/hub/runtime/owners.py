"""What a machine is to be, whoever says so: its own spec, or Cluster API's Machine and Cluster above it.

Nothing from an owner is copied into a stored spec, so a rotated Secret or a pause counts at once.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from hostward.api import cluster_api as capi
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import Bootstrap, HostwardMachine
from hostward.api.meta import Condition, Key, find_condition
from hostward.api.names import pause_of
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.status import Why, condition
from hostward.kube.client import Client
from hostward.kube.controller import Controller


@dataclass(frozen=True)
class EffectiveSpec:
    machine: HostwardMachine
    """With the cluster, version and bootstrap data that its owners give it."""
    managed: bool = False
    """Whether it is Cluster API's."""
    owner_cluster: capi.Cluster | None = None
    failure_domain: str = ""
    wait: Why | None = None
    """What must come before it takes a host, or its install begins."""

    @property
    def paused(self) -> bool:
        return bool(pause_of(self.machine, self.owner_cluster))

    @property
    def cluster_may_be_down(self) -> bool:
        """Someone has to be a cluster's first node."""
        return self.owner_cluster is not None and not self.owner_cluster.status.initialization.control_plane_initialized


def orders_for(machine: HostwardMachine, owner: capi.Machine | None, cluster: capi.Cluster | None) -> EffectiveSpec:
    if not machine.managed:
        return EffectiveSpec(machine)
    given = owner.spec if owner else capi.MachineSpec()
    secret = given.bootstrap.data_secret_name
    spec = replace(
        machine.spec,
        # With its owners gone it must still find its Node, to delete it.
        cluster=infrastructure_of(cluster) if cluster else machine.cluster_name or _cluster_name(machine, owner),
        version=given.version or None,
        bootstrap=Bootstrap(data_secret_name=secret) if secret else None,
    )
    return EffectiveSpec(
        replace(machine, spec=spec), True, cluster, given.failure_domain, _wait(machine, owner, cluster)
    )


def infrastructure_of(cluster: capi.Cluster) -> str:
    """The name of its HostwardCluster. One whose infrastructure is another provider's can have a namesake."""
    reference = cluster.spec.infrastructure_ref
    return reference.name if reference.kind == HostwardCluster.KIND.name else cluster.name


def pause_conditions(obj: HostwardMachine | HostwardCluster, cluster: capi.Cluster | None) -> list[Condition]:
    """The condition is part of Cluster API's contract, and is shown only where that is in use."""
    shown = find_condition(obj.status.conditions, capi.PAUSED_CONDITION)
    if not (shown or cluster or capi.PAUSED in obj.metadata.annotations):
        return []
    why = pause_of(obj, cluster)
    return [condition(capi.PAUSED_CONDITION, bool(why), "Paused" if why else "NotPaused", why)]


async def read_orders(store: Client, machine: HostwardMachine) -> EffectiveSpec:
    """From live objects, for what cannot be called back."""
    if not machine.managed:
        return EffectiveSpec(machine)
    owner = await store.get(capi.Machine, machine.owner_name, machine.namespace)
    return orders_for(machine, owner, await store.get(capi.Cluster, _cluster_name(machine, owner), machine.namespace))


class Owners:
    """The same from the caches, and the way back from an owner to its machines."""

    def __init__(self, caches: Caches) -> None:
        self._caches = caches
        caches.machines.add_index("owner", lambda m: [f"{m.namespace}/{m.owner_name}"] if m.owner_name else [])
        caches.capi_machines.add_index("cluster", lambda m: [f"{m.namespace}/{m.spec.cluster_name}"])
        caches.capi_clusters.add_index("infrastructure", lambda c: [f"{c.namespace}/{infrastructure_of(c)}"])

    def orders(self, machine: HostwardMachine) -> EffectiveSpec:
        if not machine.managed:
            return EffectiveSpec(machine)
        owner = self._caches.capi_machines.get(machine.owner_name, machine.namespace)
        if machine.owner_name and not owner:
            self._caches.capi_machines.look_again()
        return orders_for(machine, owner, self.cluster(_cluster_name(machine, owner), machine.namespace))

    def cluster(self, name: str, namespace: str) -> capi.Cluster | None:
        found = self._caches.capi_clusters.get(name, namespace)
        if name and not found:
            self._caches.capi_clusters.look_again()
        return found

    def machines_in(self, infrastructure: Key) -> list[Key]:
        caches = self._caches
        direct = [machine.key for machine in caches.machines_in(infrastructure)]
        above = caches.capi_clusters.by_index("infrastructure", str(infrastructure))
        return direct + [key for cluster in above for key in self._owned_in(cluster)]

    def wake_machines(self, controller: Controller) -> None:
        """Have a controller of machines look again when their orders change."""

        def of_cluster(cluster: capi.Cluster) -> list[Key]:
            return self._owned_in(cluster) + self.machines_in(Key(cluster.namespace, infrastructure_of(cluster)))

        controller.watch(self._caches.capi_machines, self._owned_by, aspect=lambda owner: owner.spec)
        controller.watch(self._caches.capi_clusters, of_cluster, aspect=lambda cluster: (cluster.spec, cluster.status))

    def _owned_by(self, owner: capi.Machine) -> list[Key]:
        return [machine.key for machine in self._caches.machines.by_index("owner", str(owner.key))]

    def _owned_in(self, cluster: capi.Cluster) -> list[Key]:
        owners = self._caches.capi_machines.by_index("cluster", str(cluster.key))
        return [key for owner in owners for key in self._owned_by(owner)]


def _cluster_name(machine: HostwardMachine, owner: capi.Machine | None) -> str:
    return owner.spec.cluster_name if owner else machine.metadata.labels.get(capi.CLUSTER_NAME_LABEL, "")


def _wait(machine: HostwardMachine, owner: capi.Machine | None, cluster: capi.Cluster | None) -> Why | None:
    if not machine.owner_name:
        return Why("WaitingForOwner", "No Machine owns it yet. Without Cluster API, set spec.cluster.")
    if owner is None:
        return Why("WaitingForOwner", f"There is no Machine {machine.owner_name} of {capi.Machine.KIND.api_version}.")
    if cluster is None:
        return Why("WaitingForCluster", f"There is no Cluster {owner.spec.cluster_name}.")
    if not cluster.status.initialization.infrastructure_provisioned:
        return Why("WaitingForClusterInfrastructure", f"The infrastructure of Cluster {cluster.name} is not ready.")
    if not owner.spec.bootstrap.data_secret_name:
        return Why("WaitingForBootstrapData", f"Machine {owner.name} has no bootstrap data yet.")
    return None
