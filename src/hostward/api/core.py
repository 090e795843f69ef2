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
    unschedulable: bool = False


class NodeInfo(Model):
    boot_id: str = field(name="bootID", default="")
    system_uuid: str = field(name="systemUUID", default="")
    kubelet_version: str = ""


class NodeAddress(Model):
    type: str = ""
    address: str = ""


class NodeStatus(Model):
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[NodeAddress, ...] = ()
    node_info: NodeInfo = field(default_factory=NodeInfo)


class Node(Resource):
    KIND = Kind("", "v1", "Node", "nodes", namespaced=False)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)
