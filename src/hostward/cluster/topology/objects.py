"""The parts of Kubernetes objects that the topology capability reads.

Each class mirrors the Kubernetes type of about the same name. What is not declared here is never decoded, so it cannot
be sent to the hub.
"""

from msgspec import field

from hostward.api.meta import Model, OwnerReference


class Metadata(Model):
    """The part of `metadata` that is read."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Model):
    """An object of any collected kind."""

    metadata: Metadata


class Condition(Model):
    """One entry of `status.conditions`."""

    type: str = ""
    status: str = ""
    reason: str = ""


class NodeSpec(Model):
    """A Node's `spec`."""

    provider_id: str = field(name="providerID", default="")
    unschedulable: bool = False


class NodeInfo(Model):
    """A Node's `status.nodeInfo`."""

    kubelet_version: str = ""
    architecture: str = ""
    os_image: str = ""


class NodeStatus(Model):
    """A Node's `status`."""

    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(Object):
    """A Node."""

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class WorkloadSpec(Model):
    """The `spec` of any kind that runs pods."""

    replicas: int = 1
    suspend: bool = False
    schedule: str = ""


class WorkloadStatus(Model):
    """The `status` of any kind that runs pods."""

    ready_replicas: int = 0
    desired_number_scheduled: int = 0
    number_ready: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(Object):
    """A Deployment, StatefulSet, Job or other kind that runs pods."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()


class Named(Model):
    """A reference to another object by its name."""

    name: str = ""


class ContainerSpec(Named):
    """One container in a Pod's `spec`."""

    image: str = ""


class ClaimSource(Model):
    """The PersistentVolumeClaim behind a volume."""

    claim_name: str = ""


class Volume(Named):
    """One volume in a Pod's `spec`."""

    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Model | None = None


class PodSpec(Model):
    """A Pod's `spec`."""

    node_name: str = ""
    init_containers: tuple[ContainerSpec, ...] = ()
    containers: tuple[ContainerSpec, ...] | None = ()
    volumes: tuple[Volume, ...] = ()


class StateDetail(Model):
    """Why a container is waiting or has ended."""

    reason: str = ""
    exit_code: int = 0


class ContainerState(Model):
    """A container's `state`."""

    waiting: StateDetail | None = None
    running: Model | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Named):
    """One container in a Pod's `status`."""

    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()


class PodStatus(Model):
    """A Pod's `status`."""

    phase: str = ""
    reason: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    """A Pod."""

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class Port(Model):
    """One port of a Service."""

    port: int = 0
    protocol: str = "TCP"
    node_port: int = 0


class ServiceSpec(Model):
    """A Service's `spec`."""

    type: str = "ClusterIP"
    cluster_ip: str = field(name="clusterIP", default="")
    external_name: str = ""
    ports: tuple[Port, ...] = ()


class Balancer(Model):
    """One address of a load balancer."""

    ip: str = ""
    hostname: str = ""


class Balancers(Model):
    """The addresses of a load balancer."""

    ingress: tuple[Balancer, ...] = ()


class BalancedStatus(Model):
    """The `status` of a Service or an Ingress."""

    load_balancer: Balancers = Balancers()


class Service(Object):
    """A Service."""

    spec: ServiceSpec = ServiceSpec()
    status: BalancedStatus = BalancedStatus()


class Target(Named):
    """The object behind an endpoint."""

    kind: str = ""
    namespace: str = ""


class EndpointConditions(Model):
    """An endpoint's `conditions`."""

    ready: bool | None = None


class Endpoint(Model):
    """One endpoint of an EndpointSlice."""

    addresses: tuple[str, ...] | None = ()
    conditions: EndpointConditions = EndpointConditions()
    node_name: str = ""
    target_ref: Target = Target()


class EndpointSlice(Object):
    """An EndpointSlice."""

    endpoints: tuple[Endpoint, ...] | None = ()


class Backend(Model):
    """Where an Ingress sends traffic."""

    service: Named | None = None


class Path(Model):
    """One path of an Ingress rule."""

    backend: Backend = Backend()


class Http(Model):
    """The paths of an Ingress rule."""

    paths: tuple[Path, ...] | None = ()


class IngressRule(Model):
    """One rule of an Ingress."""

    host: str = ""
    http: Http = Http()


class IngressSpec(Model):
    """An Ingress's `spec`."""

    ingress_class_name: str = ""
    default_backend: Backend = Backend()
    rules: tuple[IngressRule, ...] = ()


class Ingress(Object):
    """An Ingress."""

    spec: IngressSpec = IngressSpec()
    status: BalancedStatus = BalancedStatus()


class ClaimSpec(Model):
    """A PersistentVolumeClaim's `spec`."""

    storage_class_name: str = ""
    volume_name: str = ""


class ClaimStatus(Model):
    """A PersistentVolumeClaim's `status`."""

    phase: str = "Pending"
    capacity: dict[str, str] = field(default_factory=dict)


class Claim(Object):
    """A PersistentVolumeClaim."""

    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


class Expression(Model):
    """One of a selector's `matchExpressions`."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class Selector(Model):
    """A label selector."""

    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Expression, ...] = ()


class BudgetSpec(Model):
    """A PodDisruptionBudget's `spec`."""

    selector: Selector | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Model):
    """A PodDisruptionBudget's `status`."""

    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Object):
    """A PodDisruptionBudget."""

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
