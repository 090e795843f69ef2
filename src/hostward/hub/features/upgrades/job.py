"""The upgrade of one node, as a job for the state machine: its tasks, drain, checks and verification. Pure.

The names of the tasks and of the maintenance are those of release 0.1.0, so an upgrade that it began runs nothing
twice.
"""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from hostward.api.checks import ClusterCheck, ClusterCheckSpec
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID, id_of
from hostward.api.operations import (
    PENDING,
    RUN_LABEL,
    JobType,
    NodeOperation,
    NodeOperationSpec,
    OperationReason,
    OperationState,
    Progress,
    Requester,
)
from hostward.api.tasks import Action, HostTask, HostTaskSpec, TaskOwner, task_name
from hostward.api.upgrade_runs import run_id_of
from hostward.api.upgrades import ClusterUpgrade, UpgradeType
from hostward.bootstrap.upgrade import PRECONDITION_STEP
from hostward.hub.features.upgrades.members import Member
from hostward.hub.operations.job import Job

_ACTIONS = {
    OperationState.PREPARING: Action.PREPARE,
    OperationState.RUNNING: Action.UPGRADE,
    OperationState.ROLLING_BACK: Action.ROLL_BACK,
}
_CONTROL_PLANE_SETTLE_TIME = timedelta(seconds=20)
"""A new kubelet restarts the static pods some seconds after it has reported Ready."""
_CONTROL_PLANE_PATIENCE = "5m"
"""Its API server has been down several times. A new Service works only once kube-proxy and the controller manager are
back, and those wait longer after each failure: up to a minute to watch again, and up to five to be restarted."""


@dataclass(frozen=True)
class UpgradeJob(Job):
    """Upgrades one node, with kubeadm or with the upgrade's script."""

    upgrade: ClusterUpgrade
    member: Member
    keep_pods: bool = False
    """Whether this is the cluster's only node, so that its pods have nowhere to go."""

    def task(self, progress: Progress) -> HostTask | None:
        return task_for(self.upgrade, self.member.host, progress) if self.member.host else None

    def drain(self, found: NodeMaintenance | None) -> NodeMaintenance | None:
        if self.member.host is None:
            return None
        asked = self.upgrade.spec.drain
        spec = NodeMaintenanceSpec(
            cluster=self.upgrade.spec.cluster,
            node=found.spec.node if found else self.member.name,
            reason="Upgrade",
            notice_period=asked.notice_period,
            evict_unmanaged_pods=asked.evict_unmanaged_pods,
            delete_empty_dir_data=asked.delete_empty_dir_data,
            keep_pods=found.spec.keep_pods if found else self.keep_pods,
        )
        spec = replace(
            spec,
            drain_timeout=asked.timeout or spec.drain_timeout,
            max_notice_period=asked.max_notice_period or spec.max_notice_period,
        )
        metadata = _owned_by(self.upgrade, maintenance_name(self.upgrade, self.member.host))
        return NodeMaintenance(metadata=metadata, spec=spec)

    def check(self, progress: Progress) -> ClusterCheck | None:
        """Each wait has a check of its own, so that no old result is used."""
        if self.member.host is None:
            return None
        spec, since = ClusterCheckSpec(cluster=self.upgrade.spec.cluster, nodes=(self.member.name,)), progress.since
        if progress.state is OperationState.VERIFYING and progress.passed_tests and progress.healthy_since:
            patience = _CONTROL_PLANE_PATIENCE if progress.control_plane else "1m"
            spec = replace(spec, passed_before=progress.passed_tests, patience=patience)
            since = progress.healthy_since
        elif progress.state is OperationState.RECOVERING and progress.reason == OperationReason.CHECK_FAILED:
            spec = replace(spec, passed_before=progress.passed_tests, until_passed=True)
        elif progress.state is not OperationState.CHECKING:
            return None
        wait = f"{run_id_of(self.upgrade)}/{progress.try_number}/{progress.state}/{since.timestamp() if since else 0}"
        name = f"upgrade-{self.member.host.name}-{_digest(wait)}"
        return ClusterCheck(metadata=_owned_by(self.upgrade, name), spec=spec)

    def verify(self, progress: Progress, node: Node | None) -> str:
        member, target = self.member, self.upgrade.spec.target_version
        has_rebooted = node is not None and node.status.node_info.boot_id != progress.boot_id
        if self._reboots and not has_rebooted:
            return "has not reported its new boot"
        if node is None or not target or member.at_target:
            return ""
        if member.version.removeprefix("v") == target.removeprefix("v"):
            return f"has control-plane pods that are not at {member.version}"
        return f"reports {member.version}"

    @property
    def timeout(self) -> str:
        return self.upgrade.spec.node_timeout

    def settle_time(self, progress: Progress) -> timedelta:
        return _CONTROL_PLANE_SETTLE_TIME if progress.control_plane else timedelta()

    def can_roll_back(self, progress: Progress) -> bool:
        """A control plane has changed the cluster's own data, so its old binaries are no way back."""
        return self.upgrade.spec.type is UpgradeType.KUBERNETES and not progress.control_plane

    def was_declined(self, task: HostTask) -> bool:
        return [step.number for step in task.status.steps] == [PRECONDITION_STEP]

    def proves_kubelet_alive(self, progress: Progress) -> bool:
        """On a later try, the Node may have had the new version already."""
        return self._reboots or (bool(self.upgrade.spec.target_version) and progress.try_number == 1)

    @property
    def _reboots(self) -> bool:
        script = self.upgrade.spec.script
        return script is not None and script.reboot


def operation_name(upgrade: ClusterUpgrade, machine: HostwardMachine) -> str:
    """Give the name of a machine's operation in an upgrade. A later machine of the same name gets another."""
    digest = _digest(f"{run_id_of(upgrade)}/{machine.name}/{id_of(machine)}")
    return f"upgrade-{machine.name[:200].rstrip('.-')}-{digest}"


def new_operation(upgrade: ClusterUpgrade, machine: HostwardMachine, node: str) -> NodeOperation:
    """Make a machine's operation, as it is before anything has been done.

    It has no owner reference, because a foreground deletion of the upgrade would delete it while its task runs.
    """
    spec = NodeOperationSpec(
        cluster=upgrade.spec.cluster,
        node=node,
        job=JobType.UPGRADE,
        requester=Requester.of(upgrade),
        run=run_id_of(upgrade),
        machine=machine.name,
        machine_id=id_of(machine),
        progress=PENDING,
    )
    metadata = ObjectMeta(
        name=operation_name(upgrade, machine), namespace=upgrade.namespace, labels={RUN_LABEL: spec.run}
    )
    return NodeOperation(metadata=metadata, spec=spec)


def task_for(upgrade: ClusterUpgrade, host: Host, progress: Progress) -> HostTask | None:
    """Give the task that an operation's state waits for, if it waits for one."""
    action, claim_id = _ACTIONS.get(progress.state), host.spec.claim_id
    if action is None or host.spec.machine is None:
        return None
    run_id = run_id_of(upgrade)
    name = task_name(action, host.name, f"{claim_id}-{run_id}", progress.try_number)
    spec = HostTaskSpec(
        host=host.name,
        action=action,
        claim_id=claim_id,
        attempt=progress.try_number,
        owner=TaskOwner(kind=upgrade.KIND.name, name=upgrade.name),
        machine=host.spec.machine.name,
        upgrade=upgrade.name,
    )
    return HostTask(metadata=replace(_owned_by(upgrade, name), annotations={ID: run_id}), spec=spec)


def maintenance_name(upgrade: ClusterUpgrade, host: Host) -> str:
    """Give the name of the maintenance that drains a host's node for an upgrade."""
    return f"upgrade-{host.name}-{run_id_of(upgrade)}"


def _owned_by(upgrade: ClusterUpgrade, name: str) -> ObjectMeta:
    return ObjectMeta(name=name, namespace=upgrade.namespace, owner_references=(upgrade.as_owner(),))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
