"""The parts of Kubernetes objects that the topology capability reads.

Each class mirrors the Kubernetes type of about the same name. What is not declared here is never decoded, so it cannot
be sent to the hub.
"""

from msgspec import field

from hostward.api.meta import Model, OwnerReference


class Metadata(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()


class Object(Model):
    metadata: Metadata


class Condition(Model):
    type: str = ""
    status: str = ""
    reason: str = ""


class NodeSpec(Model):
    provider_id: str = field(name="providerID", default="")
    unschedulable: bool = False


class NodeInfo(Model):
    kubelet_version: str = ""
    architecture: str = ""
    os_image: str = ""


class NodeStatus(Model):
    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()


class Node(Object):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class WorkloadSpec(Model):
    replicas: int = 1
    suspend: bool = False
    schedule: str = ""


class WorkloadStatus(Model):
    ready_replicas: int = 0
    desired_number_scheduled: int = 0
    number_ready: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(Object):
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()


class Named(Model):
    name: str = ""


class ContainerSpec(Named):
    image: str = ""


class ClaimSource(Model):
    claim_name: str = ""


class Volume(Named):
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Model | None = None


class PodSpec(Model):
    node_name: str = ""
    init_containers: tuple[ContainerSpec, ...] = ()
    containers: tuple[ContainerSpec, ...] | None = ()
    volumes: tuple[Volume, ...] = ()


class StateDetail(Model):
    reason: str = ""
    exit_code: int = 0


class ContainerState(Model):
    waiting: StateDetail | None = None
    running: Model | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Named):
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()


class PodStatus(Model):
    phase: str = ""
    reason: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class Port(Model):
    port: int = 0
    protocol: str = "TCP"
    node_port: int = 0


class ServiceSpec(Model):
    type: str = "ClusterIP"
    cluster_ip: str = field(name="clusterIP", default="")
    external_name: str = ""
    ports: tuple[Port, ...] = ()


class Balancer(Model):
    ip: str = ""
    hostname: str = ""


class Balancers(Model):
    ingress: tuple[Balancer, ...] = ()


class BalancedStatus(Model):
    load_balancer: Balancers = Balancers()


class Service(Object):
    spec: ServiceSpec = ServiceSpec()
    status: BalancedStatus = BalancedStatus()


class Target(Named):
    kind: str = ""
    namespace: str = ""


class EndpointConditions(Model):
    ready: bool | None = None


class Endpoint(Model):
    addresses: tuple[str, ...] | None = ()
    conditions: EndpointConditions = EndpointConditions()
    node_name: str = ""
    target_ref: Target = Target()


class EndpointSlice(Object):
    endpoints: tuple[Endpoint, ...] | None = ()


class Backend(Model):
    service: Named | None = None


class Path(Model):
    backend: Backend = Backend()


class Http(Model):
    paths: tuple[Path, ...] | None = ()


class IngressRule(Model):
    host: str = ""
    http: Http = Http()


class IngressSpec(Model):
    ingress_class_name: str = ""
    default_backend: Backend = Backend()
    rules: tuple[IngressRule, ...] = ()


class Ingress(Object):
    spec: IngressSpec = IngressSpec()
    status: BalancedStatus = BalancedStatus()


class ClaimSpec(Model):
    storage_class_name: str = ""
    volume_name: str = ""


class ClaimStatus(Model):
    phase: str = "Pending"
    capacity: dict[str, str] = field(default_factory=dict)


class Claim(Object):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


class Expression(Model):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class Selector(Model):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Expression, ...] = ()


class BudgetSpec(Model):
    selector: Selector | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Model):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class Budget(Object):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
