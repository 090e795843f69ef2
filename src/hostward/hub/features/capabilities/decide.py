"""Decides a capability's Ready condition, and whether it can be installed. This module does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hostward.api.capabilities import ClusterCapability, Sync, UninstallState, UninstallStatus, command_for
from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Condition, Key
from hostward.api.names import FORCE_DELETE, command_line, is_paused
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.hub.features.capabilities.uninstall import AgentState, is_removing
from hostward.hub.runtime.status import Cause, condition
from hostward.wire.capabilities import Description


def find_description(known: Sequence[Description], name: str) -> Description:
    """Give the capability of this name, or raise InputError."""
    if found := next((each for each in known if each.name == name), None):
        return found
    raise InputError(f"There is no capability {quoted(name)}. There are: {', '.join(each.name for each in known)}.")


def config_error(known: Sequence[Description], name: str, config: Mapping[str, Any]) -> Cause | None:
    """Say why this capability cannot run with this configuration, or give None if it can."""
    try:
        description = find_description(known, name)
    except InputError as error:
        return Cause(ClusterCapabilityReason.UNKNOWN_CAPABILITY, str(error))
    try:
        description.read_config(config)
    except InputError as error:
        return Cause(ClusterCapabilityReason.INVALID_CONFIG, str(error))
    return None


def why_agent_unavailable(key: Key, cluster: HostwardCluster | None) -> Cause | None:
    """Say why no cluster agent would hear of a change now, or give None if one would."""
    if cluster is None or cluster.deleting:
        listing = command_line(key.namespace, "cluster", "list")
        return Cause(
            ClusterCapabilityReason.CLUSTER_MISSING,
            f"There is no cluster {key.name} in {key.namespace}. See: {listing}",
        )
    if not cluster.spec.agent_key:
        apply = f"{command_for(key, 'manifest', '--image', 'IMAGE')} | kubectl --kubeconfig CLUSTER.conf apply -f -"
        return Cause(ClusterCapabilityReason.NO_AGENT, f"Cluster {key.name} has no agent yet. To give it one: {apply}")
    return (
        None
        if cluster.status.link
        else Cause(ClusterCapabilityReason.AGENT_OFFLINE, f"The agent of cluster {key.name} is offline.")
    )


@dataclass(frozen=True)
class Observed:
    """All that a capability's status is decided from."""

    capability: ClusterCapability
    cluster: HostwardCluster | None
    known: Sequence[Description]
    rival: ClusterCapability | None = None
    """Another resource that is in force in its place."""

    @property
    def sync(self) -> Sync | None:
        """The agent's report, if that is about the current generation of the resource."""
        sync = self.capability.status.sync
        return sync if sync and sync.generation == self.capability.metadata.generation else None

    @property
    def agent(self) -> AgentState:
        """The state of the cluster agent, as far as an uninstall depends on it."""
        sync = self.sync
        unavailable = why_agent_unavailable(self.capability.cluster_key, self.cluster)
        return AgentState(
            stopped=sync is not None and not (sync.enabled or sync.error),
            excused=self._why_not_awaited(unavailable.reason if unavailable else ""),
            error=sync.error if sync else "",
            online=unavailable is None,
        )

    def _why_not_awaited(self, unavailable_reason: str) -> str:
        if all(each.name != self.capability.spec.capability for each in self.known):
            return "the hub has no such capability."
        if unavailable_reason == ClusterCapabilityReason.CLUSTER_MISSING:
            return "the cluster is gone."
        if unavailable_reason == ClusterCapabilityReason.NO_AGENT:
            return "the cluster has none."
        if self.sync and self.sync.agent_too_old:
            return "it is too old to have this capability."
        if FORCE_DELETE in self.capability.metadata.annotations:
            return "the uninstall was forced."
        return ""


def readiness(observed: Observed, uninstall: UninstallStatus | None) -> Condition:
    """Decide the capability's Ready condition."""
    capability, spec, sync = observed.capability, observed.capability.spec, observed.sync
    if observed.rival:
        return _not_ready(
            Cause(
                ClusterCapabilityReason.DUPLICATE,
                f"{observed.rival.name} is in force for {spec.capability} in this cluster.",
            )
        )
    if uninstall and not capability.wanted:
        reasons = {
            UninstallState.COMPLETED: ClusterCapabilityReason.UNINSTALLED,
            UninstallState.FAILED: ClusterCapabilityReason.UNINSTALL_FAILED,
        }
        return _not_ready(
            Cause(reasons.get(uninstall.state, ClusterCapabilityReason.UNINSTALLING), uninstall.logs[-1].message)
        )
    if why := config_error(observed.known, spec.capability, spec.config) or why_agent_unavailable(
        capability.cluster_key, observed.cluster
    ):
        return _not_ready(why)
    if sync is None:
        return _not_ready(Cause(ClusterCapabilityReason.SYNCING, "The cluster agent has yet to confirm it."))
    if sync.agent_too_old:
        return _not_ready(
            Cause(
                ClusterCapabilityReason.AGENT_TOO_OLD,
                "The cluster agent is too old to have this capability. Give it a newer image.",
            )
        )
    if sync.error:
        return _not_ready(Cause(ClusterCapabilityReason.AGENT_REFUSED, sync.error))
    for each in capability.status.conditions:
        if each.type != "Ready" and each.status != "True":
            return _not_ready(Cause(each.reason, each.message))
    if not sync.enabled:
        return _not_ready(Cause(ClusterCapabilityReason.SYNCING, "The cluster agent has yet to start it."))
    return condition(
        "Ready", True, ClusterCapabilityReason.RUNNING, f"{spec.capability} runs in the cluster {spec.cluster}."
    )


def install_blocker(found: ClusterCapability | None) -> str:
    """Say why the capability cannot be installed now, even if warnings are ignored, or give ""."""
    if found and found.deleting:
        return f"It is being deleted, which cannot be called off. See: {found.command('uninstall-status')}"
    if found and found.uninstalling and is_removing(found.uninstalling):
        return f"It is being removed. Install it when that has ended. See: {found.command('uninstall-status')}"
    return ""


def install_warning(found: ClusterCapability | None) -> str:
    """Say why an install needs the caller's consent, or give ""."""
    if found and found.spec.uninstall and not found.uninstalled:
        return "An uninstall is under way, and installing cancels it."
    if found and is_paused(found):
        return "It is paused, so the change has no effect until that ends."
    if found and found.status.sync and found.status.sync.agent_too_old:
        return "The cluster agent is too old to have this capability."
    return ""


def _not_ready(why: Cause) -> Condition:
    return condition("Ready", False, *why)
