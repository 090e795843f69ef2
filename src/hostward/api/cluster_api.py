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
    kind: str = ""
    name: str = ""


class ApiEndpoint(Model):
    host: str = ""
    port: int = 0


class ClusterSpec(Model):
    paused: bool = False
    control_plane_endpoint: ApiEndpoint = field(default_factory=ApiEndpoint)
    infrastructure_ref: Reference = field(default_factory=Reference)


class ClusterInitialization(Model):
    infrastructure_provisioned: bool = False
    control_plane_initialized: bool = False


class ClusterStatus(Model):
    initialization: ClusterInitialization = field(default_factory=ClusterInitialization)


class Cluster(Resource):
    KIND = Kind(GROUP, CONTRACT, "Cluster", "clusters", namespaced=True)
    spec: ClusterSpec = field(default_factory=ClusterSpec)
    status: ClusterStatus = field(default_factory=ClusterStatus)


class MachineBootstrap(Model):
    data_secret_name: str = ""


class MachineSpec(Model):
    cluster_name: str = ""
    version: str = ""
    failure_domain: str = ""
    bootstrap: MachineBootstrap = field(default_factory=MachineBootstrap)
    infrastructure_ref: Reference = field(default_factory=Reference)


class Machine(Resource):
    KIND = Kind(GROUP, CONTRACT, "Machine", "machines", namespaced=True)
    spec: MachineSpec = field(default_factory=MachineSpec)


def owner_name(resource: Resource, kind: type[Cluster] | type[Machine]) -> str:
    """The name of the Cluster or Machine that owns it, or nothing."""
    owners = resource.metadata.owner_references
    return next((o.name for o in owners if o.kind == kind.KIND.name and o.api_version.startswith(f"{GROUP}/")), "")
