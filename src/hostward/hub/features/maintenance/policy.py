"""How node maintenances are diagnosed and restored."""

import shlex
from collections.abc import Iterator, Sequence

from hostward.api.clusters import HostwardCluster
from hostward.api.maintenance_reasons import BlockerReason, MaintenanceReason
from hostward.api.maintenances import MaintenancePhase, NodeMaintenance
from hostward.api.meta import Key
from hostward.api.names import command_line
from hostward.api.reasons import Health, NextCommand, Severity
from hostward.api.schema import OwnResource
from hostward.base.text import first_few
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet, NodeRef, Step
from hostward.hub.diagnosis.health import if_unhealthy
from hostward.hub.diagnosis.queued_work import MOST_NAMED, QueuedWork
from hostward.hub.features.maintenance.reboot_job import reboot_name
from hostward.hub.policies import KindPolicy

_CAUSED_BY_CLUSTER = (MaintenanceReason.CLUSTER_NOT_READY, MaintenanceReason.CLUSTER_PAUSED)
_CAUSED_BY_HOST = (MaintenanceReason.HOST_OFFLINE, MaintenanceReason.HOST_PAUSED, MaintenanceReason.REBOOTING)


def _node_of(maintenance: NodeMaintenance) -> NodeRef:
    return NodeRef(maintenance.namespace, maintenance.spec.cluster, maintenance.spec.node)


def _find_cause(maintenance: NodeMaintenance, reason: str, fleet: Fleet) -> OwnResource | None:
    if reason in _CAUSED_BY_CLUSTER:
        return if_unhealthy(fleet.get(HostwardCluster, maintenance.spec.cluster, maintenance.namespace))
    if reason in _CAUSED_BY_HOST:
        return if_unhealthy(fleet.host_of(fleet.machine_of_node(_node_of(maintenance))))
    return None


def _task_behind(maintenance: NodeMaintenance, reason: str) -> Key | None:
    if reason in (MaintenanceReason.REBOOTING, MaintenanceReason.REBOOT_FAILED):
        return Key(maintenance.namespace, reboot_name(maintenance))
    return None


def _command_applies(maintenance: NodeMaintenance, command: NextCommand, fleet: Fleet) -> bool:
    if command.runs("maintenance end"):  # an upgrade or a deletion would make its maintenance again
        return not maintenance.metadata.owner_references
    return True


def _describe_blocker(maintenance: NodeMaintenance, health: Health) -> Iterator[Step]:
    """Suggest a look at what blocks the drain.

    The cluster chose these names, so none may begin a word of the command, where it could pass for a flag.
    """
    if health.severity is not Severity.NEEDS_YOU or not maintenance.status.blockers:
        return
    blocker = maintenance.status.blockers[0]
    namespace, _, pod = blocker.pod.partition("/")
    if blocker.budgets:
        purpose = "In the cluster, add a replica or loosen the budget. To see it"
        subject = f"pdb/{blocker.budgets[0]}"
    else:
        purpose = "In the cluster, see why the pod stays"
        subject = f"pod/{pod}"
    yield Step(purpose, shlex.join(["kubectl", "describe", subject, f"--namespace={namespace}"]))


def _short_cause(maintenance: NodeMaintenance, health: Health) -> str:
    if health.severity is not Severity.NEEDS_YOU or not maintenance.status.blockers:
        return ""
    blocker = maintenance.status.blockers[0]
    if blocker.reason == BlockerReason.DISRUPTION_BUDGET and blocker.budgets:
        return f"budget {blocker.pod.partition('/')[0]}/{blocker.budgets[0]} allows no disruption"
    return f"pod {blocker.pod} does not leave"


def _unfinished_work(maintenance: NodeMaintenance, backup: Backup) -> str:
    if maintenance.has_ended:
        return ""
    return "reboot" if maintenance.spec.reboot else "drain"


def _queued_drains(maintenances: Sequence[NodeMaintenance]) -> Iterator[QueuedWork]:
    live = [each for each in maintenances if not (each.has_failed or each.status.phase is MaintenancePhase.SUCCEEDED)]
    if live:
        job = "drain and reboot" if live[0].spec.reboot else "drain"
        nodes = first_few([each.spec.node for each in live], MOST_NAMED)
        end = command_line(live[0].namespace, "maintenance", "end", *(each.name for each in live))
        yield QueuedWork(f"the hub will {job} {nodes} as soon as it can", end)


POLICIES = (
    KindPolicy(
        NodeMaintenance,
        RestorePolicy(unfinished_work=_unfinished_work),
        DiagnosisPolicy(
            find_cause=_find_cause,
            task_behind=_task_behind,
            command_applies=_command_applies,
            extra_steps=_describe_blocker,
            default_commands=(
                NextCommand("To end it, and put the node back", "maintenance end {node} --cluster {cluster}"),
            ),
            short_cause=_short_cause,
            node_of=_node_of,
        ),
        queued_work=_queued_drains,
    ),
)
