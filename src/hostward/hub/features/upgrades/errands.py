"""The task, maintenance and check that go with a node's state. Their names are worked out, so each is made once."""

import hashlib

from msgspec.structs import replace

from hostward.api.checks import ClusterCheck, ClusterCheckSpec
from hostward.api.hosts import Host
from hostward.api.maintenances import NodeMaintenance, NodeMaintenanceSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID
from hostward.api.tasks import Action, HostTask, HostTaskSpec, task_name
from hostward.api.upgrade_marks import Progress
from hostward.api.upgrades import ClusterUpgrade, NodeState
from hostward.hub.features.upgrades.turns import CHECK_FAILED

_ACTIONS = {
    NodeState.PREPARING: Action.PREPARE,
    NodeState.UPGRADING: Action.UPGRADE,
    NodeState.ROLLING_BACK: Action.ROLL_BACK,
}
_PATIENCE_AFTER_A_CONTROL_PLANE = "5m"
"""Its API server has been down several times. A new Service works only once kube-proxy and the controller manager are
back, and those wait longer after each failure: up to a minute to watch again, and up to five to be restarted."""


def task_for(upgrade: ClusterUpgrade, host: Host, progress: Progress) -> HostTask | None:
    action, claim_id = _ACTIONS.get(progress.state), host.spec.claim_id
    if action is None or host.spec.machine is None:
        return None
    metadata = ObjectMeta(
        name=task_name(action, host.name, f"{claim_id}-{progress.id}", progress.turn),
        namespace=upgrade.namespace,
        annotations={ID: progress.id},
        owner_references=(upgrade.as_owner(),),
    )
    spec = HostTaskSpec(
        host=host.name,
        action=action,
        claim_id=claim_id,
        attempt=progress.turn,
        machine=host.spec.machine.name,
        upgrade=upgrade.name,
    )
    return HostTask(metadata=metadata, spec=spec)


def check_for(upgrade: ClusterUpgrade, host: Host, node: str, progress: Progress) -> ClusterCheck | None:
    """The check that the node's state waits for. Each wait has one of its own, so that no old result is used."""
    spec, since = ClusterCheckSpec(cluster=upgrade.spec.cluster, nodes=(node,)), progress.since
    if progress.state is NodeState.VERIFYING and progress.passed and progress.well_since:
        patience = _PATIENCE_AFTER_A_CONTROL_PLANE if progress.control_plane else "1m"
        spec, since = replace(spec, passed_before=progress.passed, patience=patience), progress.well_since
    elif progress.state is NodeState.RECOVERING and progress.reason == CHECK_FAILED:
        spec = replace(spec, passed_before=progress.passed, until_passed=True)
    elif progress.state is not NodeState.CHECKING:
        return None
    wait = f"{progress.id}/{progress.turn}/{progress.state}/{since.timestamp() if since else 0}"
    name = f"upgrade-{host.name}-{hashlib.sha256(wait.encode()).hexdigest()[:10]}"
    metadata = ObjectMeta(name=name, namespace=upgrade.namespace, owner_references=(upgrade.as_owner(),))
    return ClusterCheck(metadata=metadata, spec=spec)


def maintenance_name(host: Host, progress: Progress) -> str:
    return f"upgrade-{host.name}-{progress.id}"


def maintenance_for(upgrade: ClusterUpgrade, name: str, node: str, *, alone: bool) -> NodeMaintenance:
    asked = upgrade.spec.drain
    spec = NodeMaintenanceSpec(
        cluster=upgrade.spec.cluster,
        node=node,
        reason="Upgrade",
        notice_period=asked.notice_period,
        evict_unmanaged_pods=asked.evict_unmanaged_pods,
        delete_empty_dir_data=asked.delete_empty_dir_data,
        keep_pods=alone,
    )
    spec = replace(
        spec,
        drain_timeout=asked.timeout or spec.drain_timeout,
        max_notice_period=asked.max_notice_period or spec.max_notice_period,
    )
    metadata = ObjectMeta(name=name, namespace=upgrade.namespace, owner_references=(upgrade.as_owner(),))
    return NodeMaintenance(metadata=metadata, spec=spec)
