"""The built-in Kubernetes kinds that Hostward reads, cut down to the fields that it uses."""

from msgspec import field

from hostward.api.meta import Condition, Kind, Model, Resource


class Namespace(Resource):
    KIND = Kind("", "v1", "Namespace", "namespaces", namespaced=False)


class ServiceAccount(Resource):
    KIND = Kind("", "v1", "ServiceAccount", "serviceaccounts", namespaced=True)


class ConfigMap(Resource):
    KIND = Kind("", "v1", "ConfigMap", "configmaps", namespaced=True)
    data: dict[str, str] = field(default_factory=dict)


class Secret(Resource):
    KIND = Kind("", "v1", "Secret", "secrets", namespaced=True)
    type: str = ""
    data: dict[str, bytes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Secret({self.key})"


class NodeSpec(Model):
    provider_id: str = field(name="providerID", default="")
    pod_cidr: str = field(name="podCIDR", default="")
    unschedulable: bool = False


class NodeInfo(Model):
    boot_id: str = field(name="bootID", default="")
    machine_id: str = field(name="machineID", default="")
    system_uuid: str = field(name="systemUUID", default="")
    kubelet_version: str = ""
    container_runtime_version: str = ""
    operating_system: str = ""


class NodeAddress(Model):
    type: str = ""
    address: str = ""


class KubeletEndpoint(Model):
    port: int = field(name="Port", default=0)


class DaemonEndpoints(Model):
    kubelet_endpoint: KubeletEndpoint = field(default_factory=KubeletEndpoint)


class NodeStatus(Model):
    daemon_endpoints: DaemonEndpoints = field(default_factory=DaemonEndpoints)
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Resource):
    KIND = Kind("", "v1", "Node", "nodes", namespaced=False)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def adopted_id(self) -> str:
        """Stands for its provider id on a machine that adopts it. A real one could never be taken off it again."""
        return f"hostward-adopted://{self.name}/{self.status.node_info.machine_id[:64]}"

    @property
    def internal_ipv4(self) -> str:
        """The IPv4 address at which other nodes reach it, or nothing."""
        addresses = (each.address for each in self.status.addresses if each.type == "InternalIP")
        return next((address[:15] for address in addresses if ":" not in address), "")

    @property
    def ids(self) -> tuple[str, ...]:
        """What its machine may have as `providerID`."""
        return (self.spec.provider_id, self.adopted_id) if self.spec.provider_id else (self.adopted_id,)

    def has_role(self, *roles: str) -> bool:
        return any(f"node-role.kubernetes.io/{role}" in self.metadata.labels for role in roles)

    @property
    def is_control_plane(self) -> bool:
        return self.has_role("control-plane", "master", "etcd")
