"""Cluster API's own kinds, cut down to what an infrastructure provider reads, and the names in its contract."""

from msgspec import field

from hostward.api.meta import Kind, Model, Resource

GROUP = "cluster.x-k8s.io"
CONTRACT = "v1beta2"
PROVIDER = "infrastructure-hostward"

CLUSTER_NAME_LABEL = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
PROVIDER_LABEL = "cluster.x-k8s.io/provider"
WATCH_FILTER_LABEL = "cluster.x-k8s.io/watch-filter"
CLUSTERCTL_LABEL = "clusterctl.cluster.x-k8s.io"
MOVE_LABEL = "clusterctl.cluster.x-k8s.io/move"

PAUSED = "cluster.x-k8s.io/paused"
MANAGED_BY = "cluster.x-k8s.io/managed-by"
DELETE_FOR_MOVE = "clusterctl.cluster.x-k8s.io/delete-for-move"

PAUSED_CONDITION = "Paused"


class Reference(Model):
    """Names a provider's object."""

    kind: str = ""
    name: str = ""


class ApiEndpoint(Model):
    """The address of a cluster's API server."""

    host: str = ""
    port: int = 0


class ClusterSpec(Model):
    """A Cluster's `spec`."""

    paused: bool = False
    control_plane_endpoint: ApiEndpoint = field(default_factory=ApiEndpoint)
    infrastructure_ref: Reference = field(default_factory=Reference)


class ClusterInitialization(Model):
    """How far a new Cluster has come."""

    infrastructure_provisioned: bool = False
    control_plane_initialized: bool = False


class ClusterStatus(Model):
    """A Cluster's `status`."""

    initialization: ClusterInitialization = field(default_factory=ClusterInitialization)


class Cluster(Resource):
    """Cluster API's Cluster, which owns a HostwardCluster."""

    KIND = Kind(GROUP, CONTRACT, "Cluster", "clusters", namespaced=True)
    spec: ClusterSpec = field(default_factory=ClusterSpec)
    status: ClusterStatus = field(default_factory=ClusterStatus)


class MachineBootstrap(Model):
    """Where a Machine's bootstrap data is."""

    data_secret_name: str = ""


class MachineSpec(Model):
    """A Machine's `spec`."""

    cluster_name: str = ""
    version: str = ""
    failure_domain: str = ""
    bootstrap: MachineBootstrap = field(default_factory=MachineBootstrap)
    infrastructure_ref: Reference = field(default_factory=Reference)


class Machine(Resource):
    """Cluster API's Machine, which owns a HostwardMachine."""

    KIND = Kind(GROUP, CONTRACT, "Machine", "machines", namespaced=True)
    spec: MachineSpec = field(default_factory=MachineSpec)


def owner_name(resource: Resource, kind: type[Cluster] | type[Machine]) -> str:
    """Give the name of the Cluster or Machine that owns a resource, or an empty string."""
    owners = resource.metadata.owner_references
    return next((o.name for o in owners if o.kind == kind.KIND.name and o.api_version.startswith(f"{GROUP}/")), "")
