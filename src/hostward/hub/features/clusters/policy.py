"""How clusters and their templates are diagnosed and restored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import PROVISIONED, HostwardCluster
from hostward.api.holds import Expected, Hold
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key, is_condition_true
from hostward.api.network_policy import POLICY_ENFORCED
from hostward.api.pod_ranges import NodePodRange
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.api.templates import HostwardClusterTemplate
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RESTORED_AS_IS, RestoreFacts, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import first_offline, health_of, most_severe
from hostward.hub.diagnosis.queued_work import QueuedWork, follow_changes, names_of
from hostward.hub.features.clusters import pod_network
from hostward.hub.policies import KindPolicy
from hostward.wire.protocol import revision_of

_NOT_CAUSED_BY_MACHINES = (
    ClusterReason.KUBECONFIG_MISSING,
    ClusterReason.PROTECTED,
    ClusterReason.CLUSTER_CHANGED,
    *(reason for reason in ClusterReason if f"{POLICY_ENFORCED}=False" in reason.details.conditions),
)


def _find_cause(cluster: HostwardCluster, reason: str, fleet: Fleet) -> OwnResource | None:
    if reason in _NOT_CAUSED_BY_MACHINES:
        return None
    machines = fleet.unhealthy_machines(cluster.key)
    if reason == ClusterReason.DELETING:
        return most_severe(machines)
    control_planes = [each for each in machines if each.is_control_plane]
    # Every machine of an unreachable cluster reports that, which explains nothing.
    with_own_trouble = [
        each for each in control_planes if health_of(each).reason not in MachineReason.caused_by_cluster()
    ]
    return first_offline(map(fleet.host_of, control_planes)) or most_severe(with_own_trouble)


def _command_applies(cluster: HostwardCluster, command: NextCommand, fleet: Fleet) -> bool:
    if command.runs("cluster add"):  # only a cluster that was added has a kubeconfig from a person
        return not (cluster.is_provisioned_by_hub or cluster.owner_name)
    return True


def _watch_for_lost_maintenances(cluster: HostwardCluster, restore: RestoreFacts) -> Hold:
    """Record the time of the restore, by which the hub recognises a drain whose maintenance the backup lacks."""
    return Hold(restored_at=restore.restored_at)


def _expected_pod_networks(backup: Backup) -> dict[str, Expected]:
    """Give the revision of the `pod-network` setting on each host of a default pod network."""
    machines: defaultdict[Key, list[HostwardMachine]] = defaultdict(list)
    for machine in backup.all(HostwardMachine):
        machines[Key(machine.namespace, machine.cluster_name)].append(machine)
    ranges: defaultdict[Key, list[NodePodRange]] = defaultdict(list)
    for pod_range in backup.all(NodePodRange):
        ranges[Key(pod_range.namespace, pod_range.spec.cluster)].append(pod_range)
    revisions: dict[Key, str] = {}
    for cluster in backup.all(HostwardCluster):
        overlay = pod_network.Overlay(cluster, machines[cluster.key], ranges[cluster.key])
        for machine in machines[cluster.key]:
            if network := overlay.network_of(machine):
                revisions[machine.key] = revision_of(pod_network.document_of(network))
    claimed = ((host.name, host.spec.machine.key) for host in backup.all(Host) if host.spec.machine)
    return {name: Expected(pod_network=revisions[machine]) for name, machine in claimed if machine in revisions}


def _queued_creations(clusters: Sequence[HostwardCluster]) -> Iterator[QueuedWork]:
    """Offer to delete a cluster that is being created. One that has ever answered may have workloads."""
    for cluster in clusters:
        has_answered = cluster.status.version or is_condition_true(cluster.status.conditions, PROVISIONED)
        if cluster.is_provisioned_by_hub and not has_answered:
            work = f"the creation of {names_of(cluster)}"
            yield QueuedWork(work, cluster.command("delete"), "To withdraw that, with its machines")
        else:
            yield from follow_changes([cluster])


POLICIES = (
    KindPolicy(
        HostwardCluster,
        RestorePolicy(restriction=_watch_for_lost_maintenances, expected_on_hosts=_expected_pod_networks),
        DiagnosisPolicy(
            find_cause=_find_cause, command_applies=_command_applies, covers_dependents=True, always_has_a_line=True
        ),
        queued_work=_queued_creations,
    ),
    KindPolicy(HostwardClusterTemplate, RESTORED_AS_IS),
    KindPolicy(ClusterInitLock, RESTORED_AS_IS),
    KindPolicy(NodePodRange, RESTORED_AS_IS),
)
