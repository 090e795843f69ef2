"""HostwardMachine: the request for one node in a workload cluster."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api import cluster_api
from hostward.api.clusters import Initialization
from hostward.api.machine_reasons import MachineReason
from hostward.api.meta import Model, find_condition
from hostward.api.names import command_line
from hostward.api.network_policy import EnforcerStatus
from hostward.api.releases import Distribution, Version
from hostward.api.schema import (
    INFRASTRUCTURE_GROUP,
    READY_COLUMNS,
    Column,
    Duration,
    Name,
    OwnResource,
    Rule,
    Status,
    Writer,
    immutable,
    own_kind,
)
from hostward.api.selectors import Selector

HOST_CLAIMED = "HostClaimed"
"""The condition by which a machine's pool says whether it has found a host."""
NODE_LEFT = "NodeLeft"
"""The reason of the Event, on the Host, that says that a deleted machine's Node could not be deleted."""
SHUTDOWN_SECONDS = "hostward.dev/shutdown-seconds"
"""Annotation on a machine: the shutdown grace period that the built-in join left its kubelet with. Set by the hub."""

Folder = Annotated[str, Meta(pattern=r"^(/[^/\x00-\x1f]+)+$", max_length=1024)]


class Bootstrap(Model):
    """Cloud-config to run on the host. Left out: the host joins as a kubeadm worker."""

    data_secret_name: Name
    """The Secret with the cloud-config, under the key `value`. It is read when the task is delivered."""


class HostChoiceSpec(Model):
    """Which host to take."""

    pool: Name = "default"
    """The HostPool that gives it a host."""
    host_selector: Selector = field(default_factory=Selector)
    """Narrows the pool's choice. The label hostward.dev/name selects one host."""
    step_timeout: Duration | None = None
    """How long `kubeadm join` or `runcmd` may run, such as 30m. Left out: 10m and 15m."""


class Drain(Model):
    """How its node is drained when it is deleted. Cluster API drains its own machines."""

    RULES = (Rule("!has(self.timeout) || duration(self.timeout) > duration('0s')", "timeout must be more than 0s"),)
    skip: bool = False
    """Stop its pods with no notice, whatever their disruption budgets say."""
    notice_period: Duration | None = None
    """As for a NodeMaintenance."""
    timeout: Duration | None = None
    """As a NodeMaintenance's drainTimeout."""


class Role(StrEnum):
    """What a machine's node is in its cluster."""

    WORKER = "Worker"
    CONTROL_PLANE = "ControlPlane"


class Adopt(Model):
    """Set it to take over the node that the host runs already. Nothing is installed or restarted."""

    node: Name | None = None
    """The Node that it must be. Left out: whichever the host runs."""


class Wipe(Model):
    """What its deletion removes, beyond what Hostward put on the host."""

    node: bool = False
    """For an adopted machine: drain its node and remove it. Otherwise the machine lets go, and the node runs on."""
    folders: Annotated[tuple[Folder, ...], Meta(max_length=64)] = ()
    """Folders to empty once the node is gone: local volumes, or where data disks are mounted."""


class HostwardMachineSpec(HostChoiceSpec):
    """Which host to take, and what to make of it. With Cluster API, leave out cluster, version and bootstrap."""

    RULES = (
        immutable("cluster"),
        immutable("pool"),
        immutable("providerID"),
        Rule("has(self.adopt) == has(oldSelf.adopt)", "adopt cannot be added or removed"),
        Rule(
            "(has(self.role) ? self.role : 'Worker') == (has(oldSelf.role) ? oldSelf.role : 'Worker')",
            "role cannot be changed",
        ),
        Rule(
            "!has(self.adopt) || (has(self.cluster) && !has(self.bootstrap) && !has(self.version))",
            "adopt needs cluster, and goes with neither bootstrap nor version",
        ),
        Rule(
            "!has(self.protected) || !self.protected || has(self.cluster)",
            "protected needs cluster; Cluster API drains a node before it asks its provider",
        ),
        Rule(
            "!has(self.shutdownGracePeriod) || (has(self.cluster) && !has(self.bootstrap))",
            "shutdownGracePeriod is for the built-in join; with bootstrap data, set it in the kubelet's configuration",
        ),
        Rule(
            "!has(self.shutdownGracePeriod) || duration(self.shutdownGracePeriod) <= duration('24h')",
            "shutdownGracePeriod must be at most 24h",
        ),
    )
    provider_id: Annotated[str, Meta(min_length=1, max_length=512)] | None = field(name="providerID", default=None)
    """Its Node's provider id, or for an adopted Node what stands for one. Set by the hub once the Node exists."""
    cluster: Name | None = None
    """The HostwardCluster that it joins. Left out: it waits for a Machine of Cluster API's to own it."""
    version: Version | None = None
    """The KubernetesRelease to install. Left out: the cluster's version; for the machine that starts a cluster, the
    stable version or else the newest registered; with `bootstrap`, no binaries at all."""
    bootstrap: Bootstrap | None = None
    shutdown_grace_period: Duration | None = None
    """How long a shutdown waits for pods, or 0s. It is read at the join. Left out: the cluster's, or 30s."""
    drain: Drain = field(default_factory=Drain)
    role: Role = Role.WORKER
    """The built-in install makes control planes only in a cluster that the hub makes."""
    prepare_host: bool | None = None
    """Whether to bring a runtime and set the kernel up, where needed. Left out: yes, unless `bootstrap` names one."""
    adopt: Adopt | None = None
    protected: bool = False
    """Whether it is kept from being deleted."""
    wipe: Wipe = field(default_factory=Wipe)


class MachinePhase(StrEnum):
    """Where a machine is in its life."""

    PENDING = "Pending"
    INSTALLING = "Installing"
    RUNNING = "Running"
    FAILED = "Failed"
    DRAINING = "Draining"
    DELETING = "Deleting"


class Address(Model):
    """A name or an address of its host."""

    type: Literal["Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"]
    """Which sort."""
    address: str
    """The name or the address."""


class Adopted(Model):
    """What was found on an adopted host."""

    distribution: Distribution
    """What made the node."""
    paths: dict[str, str] = field(default_factory=dict)
    """Where its `program`, `kubeconfig`, `data` and `unit` are."""


class ApiProxyStatus(Model):
    """The API proxy on its host, as the agent last reported it."""

    servers: tuple[str, ...] = ()
    """The addresses of the control planes that the proxy knows."""
    error: str = ""
    """Why the agent cannot keep the proxy or the virtual IP as they should be."""


class HostwardMachineStatus(Status):
    """What the hub has observed."""

    phase: MachinePhase | None = None
    """Where the machine is in its life. Failed waits for a person."""
    cluster: str = ""
    """Its HostwardCluster."""
    host: str = ""
    """Its host."""
    node: str = ""
    """Its Node."""
    task: str = ""
    """The HostTask of its latest install."""
    attempt: int = 0
    """The value of hostward.dev/attempt from which this status was worked out."""
    initialization: Initialization = field(default_factory=Initialization)
    addresses: tuple[Address, ...] = ()
    """Its host's name and addresses."""
    node_address: str = ""
    """Its Node's IPv4 address, as last seen on its host. The host must keep it."""
    failure_domain: str = ""
    """With Cluster API: the failure domain that its host is in."""
    control_plane: bool = False
    """Whether its Node was last seen to be a control plane."""
    adopted: Adopted | None = None
    enforcer: EnforcerStatus | None = None
    api_proxy: ApiProxyStatus = field(default_factory=ApiProxyStatus)
    queued_to_join: bool = False
    """Whether it is a control plane whose install waits only for other control planes, or is about to be sent."""
    node_stays: bool = False
    """Whether its clean-up began as one that leaves the node running. It is then too late for `spec.wipe`."""


class HostwardMachine(OwnResource):
    """The request for one node. Deleting it drains the node, cleans its host, deletes the Node and frees the host."""

    KIND = own_kind("HostwardMachine", namespaced=True, group=INFRASTRUCTURE_GROUP)
    NOUN = "machine"
    WRITER = Writer.TEAM
    REASONS = MachineReason
    COLUMNS = (
        Column("Cluster", ".status.cluster"),
        Column("Host", ".status.host"),
        Column("Phase", ".status.phase"),
        *READY_COLUMNS,
    )
    spec: HostwardMachineSpec = field(default_factory=HostwardMachineSpec)
    status: HostwardMachineStatus = field(default_factory=HostwardMachineStatus)

    @property
    def owner_name(self) -> str:
        """The Cluster API Machine that it belongs to, or nothing."""
        return cluster_api.owner_name(self, cluster_api.Machine)

    @property
    def managed(self) -> bool:
        """Whether it is Cluster API's. Until its Machine owns it, the only sign is that it names no cluster."""
        return bool(self.owner_name) or self.spec.cluster is None

    @property
    def cluster_name(self) -> str:
        return (self.status.cluster if self.managed else self.spec.cluster) or ""

    @property
    def ready_reason(self) -> MachineReason | None:
        """The reason of its condition `Ready`. None if it has none yet, or one that a newer hub wrote."""
        ready = find_condition(self.status.conditions, "Ready")
        return MachineReason.from_text(ready.reason) if ready else None

    @property
    def is_control_plane(self) -> bool:
        is_meant_to_be = cluster_api.CONTROL_PLANE_LABEL in self.metadata.labels or self.spec.role is Role.CONTROL_PLANE
        return is_meant_to_be or self.status.control_plane

    @property
    def has_etcd_to_lose(self) -> bool:
        """Whether a retry could erase etcd's data. The built-in install has none of its own until it has ended."""
        built_in = not (self.managed or self.spec.bootstrap)
        return self.is_control_plane and not built_in

    @property
    def lets_go(self) -> bool:
        """Whether its deletion leaves its node running."""
        if self.deleting and self.status.phase is MachinePhase.DELETING:
            return self.status.node_stays
        return self.spec.adopt is not None and not (self.spec.wipe.node and self.spec.provider_id)

    @property
    def is_node_being_removed(self) -> bool:
        """Whether its deletion is past the drain, and takes its node off the host."""
        return self.deleting and self.status.phase is MachinePhase.DELETING and not self.lets_go

    @property
    def awaits_wipe(self) -> bool:
        """Whether its deletion removes more than the host's own record of the install names."""
        return not self.lets_go and (self.spec.adopt is not None or bool(self.spec.wipe.folders))

    @property
    def delete_command(self) -> str:
        """The command that deletes it properly, for a message."""
        if self.owner_name:
            return f"kubectl delete machines.cluster.x-k8s.io {self.owner_name} -n {self.namespace}"
        return self.command("delete")

    def command(self, verb: str, *flags: str) -> str:
        """Give a `hostward machine` command about it, for a message."""
        return command_line(self.namespace, "machine", verb, self.name, *flags)
