"""HostwardCluster: a workload cluster."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api import cluster_api
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.ipv4 import Address
from hostward.api.links import Link, MoveAnswer
from hostward.api.meta import Condition, Model, find_condition
from hostward.api.names import command_line
from hostward.api.network_policy import POLICY_ENFORCED, PolicyMode
from hostward.api.reasons import Health
from hostward.api.schema import (
    INFRASTRUCTURE_GROUP,
    READY_COLUMNS,
    Column,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    immutable,
    own_kind,
)
from hostward.api.selectors import LabelKey, Selector

SECRET_KEY = "value"
"""The key of a kubeconfig or of bootstrap data in its Secret, as in Cluster API."""
REACHABLE = "Reachable"
"""The condition by which a cluster of Cluster API's says whether the hub can reach it. On any other, Ready does."""
ENDPOINT_AT_RISK = "EndpointAtRisk"
"""The condition that warns that a cluster's endpoint is an address that may change, or that goes with one host."""
VIRTUAL_IP_HELD = "VirtualIPHeld"
"""The condition that says whether exactly one control plane holds a cluster's virtual IP."""
PROVISIONED = "Provisioned"
"""The condition that says how far the hub is with making or ending a cluster."""
CLUSTER_UID = "hostward.dev/cluster-uid"
"""Annotation on a cluster: the UID of its namespace kube-system. The hub sets it, and then uses no other cluster."""
APPLIED_POD_NETWORK = "hostward.dev/pod-network"
"""Annotation on a cluster: the digest of the pod network manifest that the hub has applied."""
API_PORT = 6443

_Cidr = Annotated[str, Meta(pattern=r"^[0-9]{1,3}([.][0-9]{1,3}){3}/[0-9]{1,2}$", max_length=18)]


class Endpoint(Model):
    """Where nodes reach the cluster's API. Left out: where Cluster API's Cluster, or cluster-info, says. In a cluster
    that the hub makes without it, or with `virtualIP`, each node has a proxy that leads to all control planes."""

    host: Annotated[str, Meta(pattern=r"^[-.:0-9A-Za-z]+$", max_length=253)]
    """An address or a DNS name."""
    port: Annotated[int, Meta(ge=1, le=65535)]
    """The port."""


class PodNetwork(StrEnum):
    """Who gives a cluster that the hub provisions its pod network."""

    DEFAULT = "Default"
    MANIFEST = "Manifest"
    NONE = "None"


class KubeadmCluster(Model):
    """Set it to have the hub make the cluster, by kubeadm. Deleting such a cluster deletes its machines, so it is
    protected by default."""

    RULES = (
        Rule(
            "!has(self.podNetwork) || self.podNetwork != 'Manifest' || has(self.settingsSecret)",
            "podNetwork: Manifest needs settingsSecret",
        ),
    )
    pod_network: PodNetwork = PodNetwork.DEFAULT
    """Default: VXLAN, kept by the hosts' agents. Manifest: the hub applies the one in `settingsSecret`."""
    pod_subnet: _Cidr = "10.244.0.0/16"
    """The pods' addresses. Each node gets a /24 of it."""
    service_subnet: _Cidr = "10.96.0.0/16"
    """The Services' addresses."""
    node_network: _Cidr | None = None
    """Each node takes its host's address in this network. Left out: one that the cluster's hosts share."""
    dedicated_control_planes: bool = False
    """Whether control planes are tainted, so that ordinary pods stay off them."""
    settings_secret: Name | None = None
    """A Secret with kubeadm's configuration as `kubeadm`, its patches as `patch.FILE`, and `pod-network`."""


class HostwardClusterSpec(Model):
    """How to reach the cluster, and whether the hub makes it."""

    RULES = (
        Rule(
            "has(self.kubeadm) == has(oldSelf.kubeadm) && (!has(self.kubeadm) || self.kubeadm == oldSelf.kubeadm)",
            "kubeadm cannot be changed",
        ),
        Rule("!has(self.virtualIP) || has(self.kubeadm)", "virtualIP is only for a cluster that the hub makes"),
        Rule("has(oldSelf.virtualIP) || !has(self.virtualIP)", "virtualIP cannot be added to a cluster that exists"),
        immutable("virtualIP"),
        Rule(
            "!has(oldSelf.agentKey) || oldSelf.agentKey == '' || has(self.agentKey)",
            "leaving agentKey out would cut the cluster's agent off; keep it, or set it to '' to revoke the agent",
        ),
        Rule(
            "!has(self.networkPolicy) || "
            "(has(self.kubeadm) && (!has(self.kubeadm.podNetwork) || self.kubeadm.podNetwork == 'Default'))",
            "networkPolicy is only for the default pod network",
        ),
    )
    control_plane_endpoint: Endpoint | None = None
    virtual_ip: Address | None = field(name="virtualIP", default=None)
    """A free address on the control planes' network, for clients outside the cluster. One of them holds it at a time,
    by keepalived."""
    kubeconfig_secret: Name | None = None
    """The Secret with its kubeconfig, under the key `value`. Left out: the cluster's name and `-kubeconfig`."""
    failure_domain_label: LabelKey = "topology.kubernetes.io/zone"
    """With Cluster API: the label on hosts whose values are the failure domains."""
    control_plane_host_selector: Selector = field(default_factory=Selector)
    """With Cluster API: control-plane machines are spread only over failure domains with a host that matches."""
    agent_key: Annotated[str, Meta(pattern=r"^([A-Za-z0-9+/]{43}=)?$", max_length=44)] | None = None
    """The Ed25519 key of its cluster agent, in base64. Set by the hub when one enrols. Empty it to cut that off."""
    access: Literal["direct", "tunnel"] = "direct"
    """How the hub reaches its API. With `tunnel`, over the link of one of its control-plane hosts."""
    tunnel_port: Annotated[int, Meta(ge=1, le=65535)] = API_PORT
    """The port of the API server on those hosts. The tunnel leads to no other."""
    protected: bool | None = None
    """Whether it and its machines are kept from being deleted. Left out: a cluster that the hub makes is, except from
    `hostward cluster delete` and `hostward machine delete`; any other is not."""
    kubeadm: KubeadmCluster | None = None
    network_policy: Literal["Enforced", "Disabled"] | None = None
    """Whether the default pod network enforces NetworkPolicy. Left out: it does, unless the cluster already held
    policies before any of its agents could enforce them."""


class Initialization(Model):
    """What Cluster API waits for."""

    provisioned: bool = False
    """For a cluster, that it has an endpoint; for a machine, that its Node has its provider id. Never taken back."""


class FailureDomain(Model):
    """Hosts that can fail together."""

    name: str
    """The value of their label."""
    control_plane: bool = False
    """Whether control-plane nodes may go there."""


class HostwardClusterStatus(Status):
    """What the hub has observed."""

    version: str = ""
    """The version of its API server."""
    cluster_uid: str = field(name="clusterUID", default="")
    """The UID of the namespace kube-system in the cluster that last answered at its address."""
    refreshed: str = ""
    """The value of hostward.dev/refresh from which this status was worked out."""
    initialization: Initialization = field(default_factory=Initialization)
    failure_domains: Annotated[tuple[FailureDomain, ...], Meta(max_length=100)] = ()
    """With Cluster API: those in which the team holds a host or could take one."""
    link: Link | None = None
    move: MoveAnswer | None = None
    agent_version: str = ""
    """The version of its cluster agent, when that last connected."""
    network_policy: PolicyMode | None = None
    """On the default pod network: what the hub asks of the nodes. NotSwitchedOn waits for `spec.networkPolicy`.
    WaitingForAgent: the hub decides once the agent of some node can enforce policies."""


class HostwardCluster(OwnResource):
    """A workload cluster that machines join."""

    KIND = own_kind("HostwardCluster", namespaced=True, group=INFRASTRUCTURE_GROUP)
    NOUN = "cluster"
    STATE_IF_UNKNOWN = "unreachable"
    WRITER = Writer.TEAM
    REASONS = ClusterReason
    COLUMNS = (Column("Version", ".status.version"), *READY_COLUMNS)
    spec: HostwardClusterSpec = field(default_factory=HostwardClusterSpec)
    status: HostwardClusterStatus = field(default_factory=HostwardClusterStatus)

    @property
    def owner_name(self) -> str:
        """The Cluster API Cluster that it belongs to, or nothing."""
        return cluster_api.owner_name(self, cluster_api.Cluster)

    @property
    def secret_name(self) -> str:
        """The name of the Secret with its kubeconfig."""
        return self.spec.kubeconfig_secret or f"{self.owner_name or self.name}-kubeconfig"

    @property
    def authority_name(self) -> str:
        """The Secret with its CA, as the hub and Cluster API both name it."""
        return f"{self.owner_name or self.name}-ca"

    @property
    def is_provisioned_by_hub(self) -> bool:
        """Whether the hub creates the cluster and owns its CA, as opposed to being given its kubeconfig."""
        return self.spec.kubeadm is not None

    @property
    def asks_for_api_proxy(self) -> bool:
        """Whether a cluster that is started now gets a proxy on each node. Afterwards its init lock says so."""
        return self.spec.control_plane_endpoint is None or self.spec.virtual_ip is not None

    @property
    def outside_endpoint(self) -> Endpoint | None:
        """The one address of its API for clients outside the cluster, if it has one."""
        if self.spec.control_plane_endpoint is None and self.spec.virtual_ip:
            return Endpoint(host=self.spec.virtual_ip, port=API_PORT)
        return self.spec.control_plane_endpoint

    @property
    def has_default_network(self) -> bool:
        return self.spec.kubeadm is not None and self.spec.kubeadm.pod_network is PodNetwork.DEFAULT

    @property
    def policy_mode(self) -> PolicyMode | None:
        """Whether its nodes are to enforce network policies. None until the hub has decided, and on other networks."""
        return PolicyMode(self.spec.network_policy) if self.spec.network_policy else self.status.network_policy

    @property
    def gets_network_from_hub(self) -> bool:
        """Whether the hub installs its pod network, either the default one or a manifest."""
        return self.spec.kubeadm is not None and self.spec.kubeadm.pod_network is not PodNetwork.NONE

    @property
    def is_protected(self) -> bool:
        """Whether it is kept from deletion: on request, or by default because the hub provisions it."""
        if self.spec.protected is None:
            return self.is_provisioned_by_hub
        return self.spec.protected

    @property
    def expected_uid(self) -> str:
        """The UID that kube-system must have there. It is empty until the hub has seen the cluster."""
        return self.metadata.annotations.get(CLUSTER_UID, "")

    @property
    def has_changed(self) -> bool:
        """Whether the hub has found another cluster at its address."""
        return any(each.reason == ClusterReason.CLUSTER_CHANGED for each in self.status.conditions)

    @property
    def is_ending(self) -> bool:
        """Whether the hub provisioned it, and is now deleting all of it."""
        return self.deleting and self.is_provisioned_by_hub and not self.is_protected

    def command(self, verb: str, *flags: str) -> str:
        """Give a `hostward cluster` command about it, for a message."""
        return command_line(self.namespace, "cluster", verb, self.name, *flags)

    def deciding_condition(self) -> Condition | None:
        """A cluster that the hub is still making cannot be reached, so `Provisioned` decides before the others."""
        if self.has_changed and not self.deleting:  # whatever else is wrong follows from this
            return next(each for each in self.conditions if each.reason == ClusterReason.CLUSTER_CHANGED)
        for type_ in (PROVISIONED, "Ready", REACHABLE):
            found = find_condition(self.conditions, type_)
            if found and found.status != "True":
                return found
        return find_condition(self.conditions, "Ready")

    def health_despite_ready(self, ready: Condition) -> Health | None:
        enforced = find_condition(self.conditions, POLICY_ENFORCED)
        if enforced and enforced.status == "False" and enforced.reason != ClusterReason.DISABLED:
            return self.health_when_not_ready(enforced)
        held = find_condition(self.conditions, VIRTUAL_IP_HELD)
        if held and held.reason in (ClusterReason.VIRTUAL_IP_NOT_HELD, ClusterReason.VIRTUAL_IP_CONFLICT):
            return self.health_when_not_ready(held)
        return None
