"""A cluster's nodes as an upgrade sees them, each with its machine, its host and its progress."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import Resource, find_condition, is_condition_true
from hostward.api.names import CHOSEN_HOST, is_paused
from hostward.api.releases import distribution_in
from hostward.api.selectors import Selector
from hostward.api.upgrade_marks import IN_TURN, Progress, mark_of, progress_of
from hostward.api.upgrades import ClusterUpgrade, ClusterUpgradeSpec, NodeState, UpgradeType
from hostward.base.text import first_few
from hostward.bootstrap.distributions import KUBEADM
from hostward.hub.runtime import tenancy
from hostward.hub.workloads.pods import Pod

CONTROL_PLANE_PODS = "tier=control-plane"
"""The label of kubeadm's static pods, in kube-system."""
_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd")
_VERSIONED = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
UNTOUCHED = frozenset((NodeState.PENDING, NodeState.PREPARING, NodeState.PREPARED))


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    node: Node | None
    machine: HostwardMachine | None
    host: Host | None
    """With `machine`: None unless this team's machine holds a host that runs Hostward's agent."""
    progress: Progress
    chosen: bool
    """Whether the upgrade is about it."""
    skipped: bool
    control_plane: bool
    at_target: bool
    pods: Sequence[Pod] = ()
    """Its control plane's."""
    missing: Sequence[str] = ()
    """The components that other control-plane nodes run, and it does not."""
    others: Sequence[NodeMaintenance] = ()
    """The maintenances of it that are not this upgrade's."""

    @property
    def state(self) -> NodeState:
        """As it is shown. A node that needs no turn gets no mark."""
        state = self.progress.state
        if state in UNTOUCHED and self.at_target and not self.progress.started_at:
            return NodeState.SUCCEEDED
        return NodeState.SKIPPED if self.skipped and (state in UNTOUCHED or state is NodeState.FAILED) else state

    @property
    def waits(self) -> bool:
        return self.chosen and self.state in UNTOUCHED

    @property
    def in_turn(self) -> bool:
        return self.progress.state in IN_TURN

    @property
    def failed(self) -> bool:
        return self.progress.failed and not self.skipped

    @property
    def version(self) -> str:
        return self.node.status.node_info.kubelet_version if self.node else ""

    @property
    def api_version(self) -> str:
        """Its API server's. Where that is no static pod, it is in the kubelet's own program."""
        return next((_tag(pod) for pod in self.pods if _component(pod) == "kube-apiserver"), self.version)

    @property
    def image_tags(self) -> dict[str, str]:
        """The tag of each of kubeadm's static pods that it runs, by component."""
        return {_component(pod): _tag(pod) for pod in self.pods if _component(pod) in ("etcd", *_VERSIONED)}

    @property
    def etcd_version(self) -> str:
        return self.image_tags.get("etcd", "")

    @property
    def ready(self) -> bool:
        return self.node is not None and is_condition_true(self.node.status.conditions, "Ready")

    @property
    def ready_since(self) -> datetime | None:
        found = find_condition(self.node.status.conditions, "Ready") if self.node else None
        return found.last_transition_time if found else None

    @property
    def online(self) -> bool:
        return self.host is not None and self.host.trusted and self.host.status.link is not None

    @property
    def ailment(self) -> str:
        """What is wrong with it in the cluster, to follow its name."""
        if not self.ready:
            return "is not Ready" if self.node else "has no Node"
        if self.missing:
            return f"has no {self.missing[0]} pod"
        ailing = next((pod for pod in self.pods if not pod.ready), None)
        return f"has {_component(ailing)}, which is not Ready" if ailing else ""

    @property
    def absence(self) -> str:
        """Why it is out of service, whatever this upgrade does."""
        # One that waits for a slot has done nothing yet, and may be waiting for this very upgrade.
        begun = [each for each in self.others if not each.waits_for_slot]
        return self.ailment or (f"is in maintenance {begun[0].name}" if begun else "")

    @property
    def rival(self) -> NodeMaintenance | None:
        """A maintenance that will reboot or remove the node, and so would cut a task off."""
        return next((each for each in self.others if each.spec.reboot or not each.spec.will_return), None)

    @property
    def hindrance(self) -> str:
        """Why its host can be given no work now."""
        if not (self.host and self.machine):
            return "is not managed by Hostward"
        if is_paused(self.host) or tenancy.is_machine_paused(self.machine):
            return "is paused"
        return "" if self.online else "is offline"

    @property
    def obstacle(self) -> str:
        """Why its turn cannot begin now."""
        if self.rival:
            return f"is in maintenance {self.rival.name}"
        return self.hindrance or self.ailment


def muster(
    upgrade: ClusterUpgrade,
    nodes: Iterable[Node],
    machines: Iterable[HostwardMachine],
    find_host: Callable[[str], Host | None],
    pods: Iterable[Pod],
    maintenances: Iterable[NodeMaintenance],
) -> list[Member]:
    """Every node, chosen or not: the control plane first, and then by name."""
    spec, mark, skips = upgrade.spec, mark_of(upgrade), frozenset(upgrade.spec.skip_nodes)
    untouched, everything = Progress(format=1, id=mark, state=NodeState.PENDING), spec.node_selector == Selector()
    pods_on: Mapping[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        if pod.is_mirror:
            pods_on[pod.spec.node_name].append(pod)
    usual = {_component(pod) for static in pods_on.values() for pod in static} & {"etcd", *_VERSIONED}
    others: Mapping[str, list[NodeMaintenance]] = defaultdict(list)
    for each in maintenances:
        ended = each.status.phase in (MaintenancePhase.SUCCEEDED, MaintenancePhase.FAILED)
        if not (ended or upgrade_above(each) == upgrade.name):
            others[each.spec.node].append(each)
    members = []
    for node, machine in _pairs(nodes, machines):
        name = node.name if node else (machine.status.node or machine.status.host or machine.name) if machine else ""
        host = find_host(machine.metadata.annotations.get(CHOSEN_HOST, "")) if machine else None
        if not (machine and host and tenancy.has_claimed(machine, host)) or host.southbound:
            host = None
        progress = (machine and progress_of(machine, mark)) or untouched
        selected = spec.node_selector.matches(node.metadata.labels) if node else everything
        static = pods_on.get(name, [])
        role = node is not None and any(label in node.metadata.labels for label in _ROLES)
        # Other distributions may keep etcd and the API on different nodes.
        is_whole = role and node is not None and distribution_in(node.status.node_info.kubelet_version) == KUBEADM
        member = Member(
            name=name,
            node=node,
            machine=machine,
            host=host,
            progress=progress,
            chosen=(selected or progress.state not in UNTOUCHED) and not (machine and machine.deleting),
            skipped=name in skips or (host is None and spec.skip_unmanaged),
            control_plane=role or bool(static) or progress.control_plane or bool(machine and machine.is_control_plane),
            at_target=node is not None and _is_at_target(spec, node, static, role),
            pods=static,
            missing=sorted(usual - set(map(_component, static))) if is_whole else (),
            others=others.get(name, ()),
        )
        members.append(member)
    return sorted(members, key=lambda member: (not member.control_plane, member.name))


def upgrade_above(owned: Resource) -> str:
    owners = owned.metadata.owner_references
    return next((owner.name for owner in owners if owner.kind == ClusterUpgrade.KIND.name), "")


def named(members: Sequence[Member], most: int = 5) -> str:
    return first_few([member.name for member in members], most)


def _pairs(
    nodes: Iterable[Node], machines: Iterable[HostwardMachine]
) -> Iterator[tuple[Node | None, HostwardMachine | None]]:
    """A machine that has never had a Node is not a member yet."""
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
    """A tag cannot hold a plus sign, so kubeadm writes an underscore."""
    image = pod.spec.containers[0].image if pod.spec.containers else ""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[2].replace("_", "+")
