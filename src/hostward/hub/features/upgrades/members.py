"""Joins each of a cluster's nodes with its machine, its host and its operation in one upgrade. Pure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import Resource, find_condition, is_condition_true
from hostward.api.names import CHOSEN_HOST, id_of, is_paused
from hostward.api.operations import ACTIVE, NOT_STARTED, PENDING, NodeOperation, OperationState, Progress
from hostward.api.releases import distribution_in
from hostward.api.selectors import Selector
from hostward.api.upgrades import ClusterUpgrade, ClusterUpgradeSpec, NodeState, UpgradeType
from hostward.base.text import first_few
from hostward.bootstrap.distributions import KUBEADM
from hostward.hub.runtime import tenancy
from hostward.hub.workloads.pods import Pod

CONTROL_PLANE_PODS = "tier=control-plane"
"""The label of kubeadm's static pods, in kube-system."""
_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd")
_VERSIONED = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_NOT_STARTED = frozenset(map(NodeState.of, NOT_STARTED))


@dataclass(slots=True)
class Member:
    """One node of the cluster, as an upgrade sees it. It is not frozen, because thousands are built in each pass."""

    name: str
    node: Node | None
    machine: HostwardMachine | None
    host: Host | None
    """None unless this team's machine has claimed a host that runs Hostward's agent."""
    operation: NodeOperation | None
    """None until the upgrade has come to the node."""
    progress: Progress
    state: NodeState
    """The state that is shown, which also covers a node that is skipped or has the version already."""
    selected: bool
    """Whether the upgrade is about this node."""
    skipped: bool
    control_plane: bool
    at_target: bool
    ready: bool
    pods: Sequence[Pod] = ()
    """The control plane's static pods on this node."""
    missing_components: Sequence[str] = ()
    """The components that other control-plane nodes run, and this one does not."""
    other_maintenances: Sequence[NodeMaintenance] = ()
    """The node's open maintenances that are not this upgrade's."""

    @property
    def is_waiting(self) -> bool:
        """Whether the node is still to be upgraded, and has not started."""
        return self.selected and self.state in _NOT_STARTED

    @property
    def is_active(self) -> bool:
        """Whether the node has started and is not back in service."""
        return self.progress.state in ACTIVE

    @property
    def failed(self) -> bool:
        return self.progress.failed and not self.skipped

    @property
    def version(self) -> str:
        return self.node.status.node_info.kubelet_version if self.node else ""

    @property
    def api_version(self) -> str:
        """The version of the node's API server. Where that is no static pod, it is part of the kubelet's program."""
        return next((_tag(pod) for pod in self.pods if _component(pod) == "kube-apiserver"), self.version)

    @property
    def image_tags(self) -> dict[str, str]:
        """The tag of each of kubeadm's static pods that it runs, by component."""
        return {_component(pod): _tag(pod) for pod in self.pods if _component(pod) in ("etcd", *_VERSIONED)}

    @property
    def etcd_version(self) -> str:
        return self.image_tags.get("etcd", "")

    @property
    def ready_since(self) -> datetime | None:
        found = find_condition(self.node.status.conditions, "Ready") if self.node else None
        return found.last_transition_time if found else None

    @property
    def online(self) -> bool:
        return self.host is not None and self.host.trusted and self.host.status.link is not None

    @property
    def unhealthy_reason(self) -> str:
        """What is wrong with the node in its cluster, as a phrase that follows its name."""
        if not self.ready:
            return "is not Ready" if self.node else "has no Node"
        if self.missing_components:
            return f"has no {self.missing_components[0]} pod"
        for pod in self.pods:
            if not pod.ready:
                return f"has no Ready {_component(pod)} pod"
        return ""

    @property
    def unavailable_reason(self) -> str:
        """Why the node is out of service, whatever this upgrade does."""
        # A maintenance that waits for a slot has done nothing yet, and may be waiting for this very upgrade.
        begun = [each for each in self.other_maintenances if not each.waits_for_slot]
        return self.unhealthy_reason or (f"is in maintenance {begun[0].name}" if begun else "")

    @property
    def conflicting_maintenance(self) -> NodeMaintenance | None:
        """A maintenance that will reboot or remove the node, and so would cut a task off."""
        for maintenance in self.other_maintenances:
            if maintenance.spec.reboot or not maintenance.spec.will_return:
                return maintenance
        return None

    @property
    def host_blocker(self) -> str:
        """Why the node's host can be given no task now."""
        if not (self.host and self.machine):
            return "is not managed by Hostward"
        if is_paused(self.host) or tenancy.is_machine_paused(self.machine):
            return "is paused"
        return "" if self.online else "is offline"

    @property
    def start_blocker(self) -> str:
        """Why the node cannot start now."""
        if conflict := self.conflicting_maintenance:
            return f"is in maintenance {conflict.name}"
        return self.host_blocker or self.unhealthy_reason


def list_members(
    upgrade: ClusterUpgrade,
    nodes: Iterable[Node],
    machines: Iterable[HostwardMachine],
    find_host: Callable[[str], Host | None],
    pods: Iterable[Pod],
    maintenances: Iterable[NodeMaintenance],
    operations: Iterable[NodeOperation],
) -> list[Member]:
    """List every node, selected or not: the control plane first, and then by name. `operations` are the upgrade's."""
    spec, skips = upgrade.spec, frozenset(upgrade.spec.skip_nodes)
    selects_all = spec.node_selector == Selector()
    operation_of = {(each.spec.machine, each.spec.machine_id): each for each in operations}
    static_pods_on = _static_pods_by_node(pods)
    usual_components = {_component(pod) for found in static_pods_on.values() for pod in found} & {"etcd", *_VERSIONED}
    other_maintenances = _other_maintenances_by_node(upgrade, maintenances)
    members = []
    for node, machine in _pair_up(nodes, machines):
        name = _name_of(node, machine)
        host = _host_of(machine, find_host)
        operation = operation_of.get((machine.name, id_of(machine))) if machine else None
        progress = operation.spec.progress if operation else PENDING
        matches = spec.node_selector.matches(node.metadata.labels) if node else selects_all
        static_pods = static_pods_on.get(name, ())
        has_role = node is not None and any(label in node.metadata.labels for label in _ROLES)
        missing: Sequence[str] = ()
        # Other distributions may keep etcd and the API on different nodes.
        if node and has_role and distribution_in(node.status.node_info.kubelet_version) == KUBEADM:
            missing = sorted(usual_components - set(map(_component, static_pods)))
        skipped = name in skips or (host is None and spec.skip_unmanaged)
        at_target = node is not None and _is_at_target(spec, node, static_pods, has_role)
        was_control_plane = progress.control_plane or (machine is not None and machine.is_control_plane)
        member = Member(
            name=name,
            node=node,
            machine=machine,
            host=host,
            operation=operation,
            progress=progress,
            state=_shown_state(progress, skipped=skipped, at_target=at_target),
            selected=(matches or progress.state not in NOT_STARTED) and not (machine and machine.deleting),
            skipped=skipped,
            control_plane=has_role or bool(static_pods) or was_control_plane,
            at_target=at_target,
            ready=node is not None and is_condition_true(node.status.conditions, "Ready"),
            pods=static_pods,
            missing_components=missing,
            other_maintenances=other_maintenances.get(name, ()),
        )
        members.append(member)
    return sorted(members, key=lambda member: (not member.control_plane, member.name))


def owning_upgrade(owned: Resource) -> str:
    """Give the name of the upgrade that owns an object, if one does."""
    owners = owned.metadata.owner_references
    return next((owner.name for owner in owners if owner.kind == ClusterUpgrade.KIND.name), "")


def named(members: Sequence[Member], most: int = 5) -> str:
    """Name the first few nodes, for a message."""
    return first_few([member.name for member in members], most)


def _shown_state(progress: Progress, *, skipped: bool, at_target: bool) -> NodeState:
    is_untouched = progress.state in NOT_STARTED
    if is_untouched and at_target and not progress.started_at:
        return NodeState.SUCCEEDED
    if skipped and (is_untouched or progress.state is OperationState.FAILED):
        return NodeState.SKIPPED
    return NodeState.of(progress.state)


def _name_of(node: Node | None, machine: HostwardMachine | None) -> str:
    if node:
        return node.name
    assert machine is not None
    return machine.status.node or machine.status.host or machine.name


def _host_of(machine: HostwardMachine | None, find_host: Callable[[str], Host | None]) -> Host | None:
    host = find_host(machine.metadata.annotations.get(CHOSEN_HOST, "")) if machine else None
    return host if host and tenancy.has_claimed(machine, host) and not host.southbound else None


def _static_pods_by_node(pods: Iterable[Pod]) -> Mapping[str, list[Pod]]:
    by_node = defaultdict(list)
    for pod in pods:
        if pod.is_mirror:
            by_node[pod.spec.node_name].append(pod)
    return by_node


def _other_maintenances_by_node(
    upgrade: ClusterUpgrade, maintenances: Iterable[NodeMaintenance]
) -> Mapping[str, list[NodeMaintenance]]:
    by_node = defaultdict(list)
    for each in maintenances:
        is_over = each.status.phase in (MaintenancePhase.SUCCEEDED, MaintenancePhase.FAILED)
        if not is_over and owning_upgrade(each) != upgrade.name:
            by_node[each.spec.node].append(each)
    return by_node


def _pair_up(
    nodes: Iterable[Node], machines: Iterable[HostwardMachine]
) -> Iterator[tuple[Node | None, HostwardMachine | None]]:
    """Pair each Node with its machine. A machine that has never had a Node is left out."""
    joined = {machine.spec.provider_id: machine for machine in machines if machine.spec.provider_id}
    for node in nodes:
        yield node, next((joined.pop(id_) for id_ in node.ids if id_ in joined), None)
    yield from ((None, machine) for machine in joined.values() if not machine.deleting)


def _is_at_target(spec: ClusterUpgradeSpec, node: Node, pods: Sequence[Pod], control_plane: bool) -> bool:
    target = (spec.target_version or "").removeprefix("v")
    if not target or node.status.node_info.kubelet_version.removeprefix("v") != target:
        return False
    if spec.type is UpgradeType.SCRIPT:  # other distributions tag their images in their own ways
        return all(_tag(pod).lstrip("v").startswith(target.partition("+")[0]) for pod in _versioned(pods))
    current = {_component(pod) for pod in _versioned(pods) if _tag(pod).removeprefix("v") == target}
    return not (control_plane or pods) or current == set(_VERSIONED)


def _versioned(pods: Sequence[Pod]) -> list[Pod]:
    return [pod for pod in pods if _component(pod) in _VERSIONED]


def _component(pod: Pod) -> str:
    return pod.metadata.labels.get("component", pod.name)


def _tag(pod: Pod) -> str:
    """Give the version in the image's tag. A tag cannot contain a plus sign, so kubeadm writes an underscore."""
    image = pod.spec.containers[0].image if pod.spec.containers else ""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2].replace("_", "+")
