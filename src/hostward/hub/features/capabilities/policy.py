"""How cluster capabilities and their checkpoints are diagnosed and restored."""

from collections.abc import Iterator, Sequence

from hostward.api.capabilities import CapabilityCheckpoint, ClusterCapability
from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.clusters import HostwardCluster
from hostward.api.reasons import NextCommand
from hostward.api.schema import OwnResource
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RESTORED_AS_IS, RestorePolicy
from hostward.hub.diagnosis.fleet import DiagnosisPolicy, Fleet
from hostward.hub.diagnosis.health import if_unhealthy
from hostward.hub.diagnosis.queued_work import QueuedWork, names_of
from hostward.hub.policies import KindPolicy

_SHOW_STATUS = NextCommand("To see what the agent last said", "capability status {capability} --cluster {cluster}")


def _find_cause(capability: ClusterCapability, reason: str, fleet: Fleet) -> OwnResource | None:
    if reason != ClusterCapabilityReason.AGENT_OFFLINE:
        return None
    return if_unhealthy(fleet.get(HostwardCluster, capability.spec.cluster, capability.namespace))


def _unfinished_work(capability: ClusterCapability, backup: Backup) -> str:
    is_committed = capability.uninstalling and capability.uninstalling.committed
    return "uninstall" if capability.spec.uninstall and not is_committed else ""


def _queued_installs(capabilities: Sequence[ClusterCapability]) -> Iterator[QueuedWork]:
    for capability in capabilities:
        if capability.wanted:
            yield QueuedWork(f"the install of {names_of(capability)}", capability.command("uninstall"))
        else:
            yield QueuedWork(f"the uninstall of {names_of(capability)}", capability.command("cancel"))


POLICIES = (
    KindPolicy(
        ClusterCapability,
        RestorePolicy(unfinished_work=_unfinished_work),
        DiagnosisPolicy(find_cause=_find_cause, default_commands=(_SHOW_STATUS,)),
        queued_work=_queued_installs,
    ),
    KindPolicy(CapabilityCheckpoint, RESTORED_AS_IS),
)
