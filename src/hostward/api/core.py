"""The built-in Kubernetes kinds that Hostward reads, cut down to the fields that it uses."""

from msgspec import field

from hostward.api.meta import Condition, Kind, Model, Resource


class Namespace(Resource):
    """A core/v1 Namespace."""

    KIND = Kind("", "v1", "Namespace", "namespaces", namespaced=False)


class ServiceAccount(Resource):
    """A core/v1 ServiceAccount."""

    KIND = Kind("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)


class ConfigMap(Resource):
    """A core/v1 ConfigMap."""

    KIND = Kind("", "v1", "ConfigMap", "configmaps", namespaced=True)
    data: dict[str, str] = field(default_factory=dict)


class Secret(Resource):
    """A core/v1 Secret. Its `repr` shows none of its data."""

    KIND = Kind("", "v1", "Secret", "secrets", namespaced=True)
    type: str = ""
    data: dict[str, bytes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Secret({self.key})"


class NodeSpec(Model):
    """A Node's `spec`."""

    provider_id: str = field(name="providerID", default="")
    pod_cidr: str = field(name="podCIDR", default="")
    unschedulable: bool = False


class NodeInfo(Model):
    """What the kubelet reports of its host and of itself."""

    boot_id: str = field(name="bootID", default="")
    machine_id: str = field(name="machineID", default="")
    system_uuid: str = field(name="systemUUID", default="")
    kubelet_version: str = ""
    container_runtime_version: str = ""
    operating_system: str = ""


class NodeAddress(Model):
    """One of a Node's addresses."""

    type: str = ""
    address: str = ""


class KubeletEndpoint(Model):
    """The port on which a kubelet listens."""

    port: int = field(name="Port", default=0)


class DaemonEndpoints(Model):
    """The ports of a Node's daemons."""

    kubelet_endpoint: KubeletEndpoint = field(default_factory=KubeletEndpoint)


class NodeStatus(Model):
    """A Node's `status`."""

    daemon_endpoints: DaemonEndpoints = field(default_factory=DaemonEndpoints)
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Resource):
    """A core/v1 Node."""

    KIND = Kind("", "v1", "Node", "nodes", namespaced=False)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def adopted_id(self) -> str:
        """The provider id of a machine that adopts this Node. A real id on the Node could never be removed again."""
        return f"hostward-adopted://{self.name}/{self.status.node_info.machine_id[:64]}"

    @property
    def internal_ipv4(self) -> str:
        """The IPv4 address at which other nodes reach this one, or an empty string."""
        addresses = (each.address for each in self.status.addresses if each.type == "InternalIP")
        return next((address[:15] for address in addresses if ":" not in address), "")

    @property
    def ids(self) -> tuple[str, ...]:
        """The values that this Node's machine may have as `providerID`."""
        return (self.spec.provider_id, self.adopted_id) if self.spec.provider_id else (self.adopted_id,)

    def has_role(self, *roles: str) -> bool:
        return any(f"node-role.kubernetes.io/{role}" in self.metadata.labels for role in roles)

    @property
    def is_control_plane(self) -> bool:
        return self.has_role("control-plane", "master", "etcd")
