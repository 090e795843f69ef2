"""How cluster upgrades are diagnosed and restored."""

from collections.abc import Iterator, Sequence

from hostward.api.cluster_locks import ClusterLock
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.api.upgrade_reasons import UpgradeReason
from hostward.api.upgrade_runs import UpgradeRun, run_name_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RESTORED_AS_IS, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import first_offline, if_unhealthy, is_only_offline, most_severe, needs_a_person
from hostward.hub.diagnosis.queued_work import QueuedWork, follow_changes, names_of
from hostward.hub.features.upgrades.runs import UpgradeWithRun, upgrade_lock_of
from hostward.hub.policies import KindPolicy

_CAUSED_BY_CLUSTER = (UpgradeReason.CLUSTER_NOT_READY, UpgradeReason.CLUSTER_PAUSED)
_CAUSED_BY_FAILED_NODE = (
    UpgradeReason.FAILURE_BUDGET,
    UpgradeReason.CONTROL_PLANE_FAILED,
    UpgradeReason.NODES_OUT_OF_SERVICE,
    UpgradeReason.NODES_FAILED,
)
_CAUSED_BY_UNHEALTHY_NODE = (
    UpgradeReason.WAITING_FOR_NODES,
    UpgradeReason.NODES_UNAVAILABLE,
    UpgradeReason.CONTROL_PLANE_UNHEALTHY,
    UpgradeReason.CANARY_UNHEALTHY,
)


def _find_cause(upgrade: ClusterUpgrade, reason: str, fleet: Fleet) -> OwnResource | None:
    team = upgrade.namespace
    cluster = fleet.get(HostwardCluster, upgrade.spec.cluster, team)
    if reason in _CAUSED_BY_CLUSTER:
        return if_unhealthy(cluster)
    if reason == UpgradeReason.QUEUED:
        return fleet.get(ClusterUpgrade, upgrade.status.queued_behind, team)
    if reason in _CAUSED_BY_UNHEALTHY_NODE:
        machines = fleet.unhealthy_machines(Key(team, upgrade.spec.cluster))
        return first_offline(map(fleet.host_of, machines)) or most_severe(machines)
    for node in sorted(upgrade.status.nodes, key=lambda node: not node.failed):
        machine = fleet.get(HostwardMachine, node.machine, team)
        work = fleet.work_on(machine) if machine else None
        if work and needs_a_person(work):
            return work
        host = fleet.host_of(machine)
        if node.failed and reason in _CAUSED_BY_FAILED_NODE and host and is_only_offline(host):
            return host
    return None


def _task_behind(upgrade: ClusterUpgrade, reason: str) -> Key | None:
    if reason not in _CAUSED_BY_FAILED_NODE:
        return None
    failed_tasks = (Key(upgrade.namespace, node.task) for node in upgrade.status.nodes if node.failed and node.task)
    return next(failed_tasks, None)


def _unfinished_work(upgrade: ClusterUpgrade, backup: Backup) -> str:
    cluster = backup.get(HostwardCluster, upgrade.spec.cluster, upgrade.namespace)
    lock = upgrade_lock_of(cluster, backup.get(ClusterLock, upgrade.spec.cluster, upgrade.namespace))
    record = backup.get(UpgradeRun, run_name_of(upgrade), upgrade.namespace)
    return "" if UpgradeWithRun(upgrade, record).has_ended(lock) else "roll-out"


def _queued_upgrades(upgrades: Sequence[ClusterUpgrade]) -> Iterator[QueuedWork]:
    for upgrade in upgrades:
        if upgrade.is_stopping:
            yield from follow_changes([upgrade])
        else:
            yield QueuedWork(f"the rest of {names_of(upgrade)}", upgrade.command("abort"), "To stop it")


POLICIES = (
    KindPolicy(UpgradeRun, RESTORED_AS_IS),
    KindPolicy(
        ClusterUpgrade,
        RestorePolicy(unfinished_work=_unfinished_work),
        DiagnosisPolicy(
            find_cause=_find_cause,
            task_behind=_task_behind,
            default_commands=(NextCommand("To see each node", "upgrade status {name}"),),
            always_has_a_line=True,
        ),
        queued_work=_queued_upgrades,
    ),
)
