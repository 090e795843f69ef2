"""How a capability stands, and whether one can be installed. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hostward.api.capabilities import ClusterCapability, Sync, UninstallState, UninstallStatus, command_for
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Condition, Key
from hostward.api.names import FORCE_DELETE, command_line, is_paused
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.hub.features.capabilities.uninstall import Agent, is_removing
from hostward.hub.runtime.status import Cause, condition
from hostward.wire.capabilities import Description


def described(known: Sequence[Description], name: str) -> Description:
    if found := next((each for each in known if each.name == name), None):
        return found
    raise InputError(f"There is no capability {quoted(name)}. There are: {', '.join(each.name for each in known)}.")


def fault_in(known: Sequence[Description], name: str, config: Mapping[str, Any]) -> Cause | None:
    try:
        described(known, name).read_config(config)
    except InputError as error:
        return Cause("InvalidConfig" if any(each.name == name for each in known) else "UnknownCapability", str(error))
    return None


def absence(key: Key, cluster: HostwardCluster | None) -> Cause | None:
    """Why no agent hears of a change now."""
    if cluster is None or cluster.deleting:
        listing = command_line(key.namespace, "cluster", "list")
        return Cause("ClusterMissing", f"There is no cluster {key.name} in {key.namespace}. See: {listing}")
    if not cluster.spec.agent_key:
        apply = f"{command_for(key, 'manifest', '--image', 'IMAGE')} | kubectl --kubeconfig CLUSTER.conf apply -f -"
        return Cause("NoAgent", f"Cluster {key.name} has no agent yet. To give it one: {apply}")
    return None if cluster.status.link else Cause("AgentOffline", f"The agent of cluster {key.name} is offline.")


@dataclass(frozen=True)
class Seen:
    capability: ClusterCapability
    cluster: HostwardCluster | None
    known: Sequence[Description]
    rival: ClusterCapability | None = None
    """Another resource that is in force in its place."""

    @property
    def sync(self) -> Sync | None:
        """The agent's word, if that is on the resource as it is now."""
        sync = self.capability.status.sync
        return sync if sync and sync.generation == self.capability.metadata.generation else None

    @property
    def agent(self) -> Agent:
        capability, sync = self.capability, self.sync
        away = absence(capability.cluster_key, self.cluster)
        rows = (
            (all(each.name != capability.spec.capability for each in self.known), "the hub has no such capability."),
            (away and away.reason == "ClusterMissing", "the cluster is gone."),
            (away and away.reason == "NoAgent", "the cluster has none."),
            (sync and sync.agent_too_old, "it is too old to have this capability."),
            (FORCE_DELETE in capability.metadata.annotations, "the uninstall was forced."),
        )
        return Agent(
            stopped=sync is not None and not (sync.enabled or sync.error),
            excused=next((words for applies, words in rows if applies), ""),
            error=sync.error if sync else "",
            online=away is None,
        )


def readiness(seen: Seen, uninstall: UninstallStatus | None) -> Condition:
    """The first row that fits decides."""
    capability, spec, sync = seen.capability, seen.capability.spec, seen.sync
    if seen.rival:
        return _not(Cause("Duplicate", f"{seen.rival.name} is in force for {spec.capability} in this cluster."))
    if uninstall and not capability.wanted:
        reasons = {UninstallState.COMPLETED: "Uninstalled", UninstallState.FAILED: "UninstallFailed"}
        return _not(Cause(reasons.get(uninstall.state, "Uninstalling"), uninstall.logs[-1].message))
    if why := fault_in(seen.known, spec.capability, spec.config) or absence(capability.cluster_key, seen.cluster):
        return _not(why)
    if sync is None:
        return _not(Cause("Syncing", "The cluster agent has yet to confirm it."))
    if sync.agent_too_old:
        return _not(
            Cause("AgentTooOld", "The cluster agent is too old to have this capability. Give it a newer image.")
        )
    if sync.error:
        return _not(Cause("AgentRefused", sync.error))
    for each in capability.status.conditions:
        if each.type != "Ready" and each.status != "True":
            return _not(Cause(each.reason, each.message))
    if not sync.enabled:
        return _not(Cause("Syncing", "The cluster agent has yet to start it."))
    return condition("Ready", True, "Running", f"{spec.capability} runs in the cluster {spec.cluster}.")


def obstacle(found: ClusterCapability | None) -> str:
    """Why it cannot be installed now, whatever the caller says."""
    if found and found.deleting:
        return f"It is being deleted, which cannot be called off. See: {found.command('uninstall-status')}"
    if found and found.uninstalling and is_removing(found.uninstalling):
        return f"It is being removed. Install it when that has ended. See: {found.command('uninstall-status')}"
    return ""


def warning(found: ClusterCapability | None) -> str:
    """Why an install needs the caller's consent."""
    if found and found.spec.uninstall and not found.uninstalled:
        return "An uninstall is under way, and installing cancels it."
    if found and is_paused(found):
        return "It is paused, so the change has no effect until that ends."
    if found and found.status.sync and found.status.sync.agent_too_old:
        return "The cluster agent is too old to have this capability."
    return ""


def _not(why: Cause) -> Condition:
    return condition("Ready", False, *why)
