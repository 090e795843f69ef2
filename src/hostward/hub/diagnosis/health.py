"""How one resource stands, judged by itself alone. What is not Ready for a reason unknown here needs a person."""

from datetime import timedelta
from typing import Any, NamedTuple

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import CLUSTER_CHANGED, PROVISIONED, REACHABLE, HostwardCluster
from hostward.api.holds import HELD, HoldReason, hold_of, noun_of
from hostward.api.hosts import WARNINGS, Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import DRAINED, MaintenancePhase, NodeMaintenance
from hostward.api.meta import Condition, Resource, find_condition
from hostward.api.names import pause_of
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.network_policy import POLICY_ENFORCED, PolicyReason
from hostward.api.networks import Network
from hostward.api.pools import WITHIN_GRANTS, HostGrant, HostPool
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.api.users import HostUser
from hostward.base import clock

LONGEST_REBOOT = timedelta(minutes=30)


class Health(NamedTuple):
    level: Severity
    word: str
    reason: str
    message: str


def _words(level: Severity, **reasons_by_word: str) -> dict[str, tuple[Severity, str]]:
    return {reason: (level, word) for word, reasons in reasons_by_word.items() for reason in reasons.split()}


_NEEDS, _BUSY = Severity.NEEDS_YOU, Severity.UNDER_WAY
# By kind, and then by the reason of a Ready condition that is not True. The key "" is for every other reason.
_TABLE: dict[type[Resource], dict[str, tuple[Severity, str]]] = {
    Host: {"": (_NEEDS, "held")}
    | _words(Severity.OFFLINE, offline="Offline Unreachable")
    | _words(_BUSY, cleaning="Cleaning Releasing")
    | _words(_NEEDS, new="NotApproved", revoked="Revoked", failed="InstallFailed", warning="ClockSkew")
    | _words(_NEEDS, dirty="CleanUpFailed LeftOver Unchecked", kept="NodeFound DataFound AccountsFound"),
    HostwardMachine: {"": (_NEEDS, "blocked")}
    | _words(_BUSY, installing="Installing WaitingForDelivery WaitingForNode WaitingForHost WaitingForControlPlane")
    | _words(_BUSY, draining="Draining", cleaning="Cleaning WaitingForAgent DeletingNode LeavingEtcd NodeStays")
    | _words(_BUSY, waiting="WaitingForBootstrapData WaitingForOwner WaitingForCluster WaitingForCleanUp")
    | _words(_BUSY, waiting="WaitingForAddress WaitingForClusterInfrastructure")
    | _words(_BUSY, checking="Checking", adopting="Adopting", deleting="ClusterDeleted")
    | _words(_BUSY, waiting="UpgradeRunning")
    | _words(_NEEDS, unready="NodeNotReady NodeMissing", changed="AddressChanged SubnetInUse", broken="CheckFailed")
    | _words(_NEEDS, failed="InstallFailed InstallTimedOut InstallUncertain InstallCancelled NodeNeverJoined HostLost"),
    HostwardCluster: {"": (_NEEDS, "unreachable")}
    | _words(_BUSY, starting="Starting", deleting="Deleting")
    | _words(_NEEDS, blocked="Blocked Protected WaitingForEndpoint WaitingForCluster", changed="ClusterChanged"),
    HostPool: {"": (_NEEDS, "short")}
    | _words(_BUSY, filling="Filling WaitingForCleanUp")
    | _words(_NEEDS, blocked="Deleting HostsInUse NetworkNotBound"),
    HostGrant: {"": (_NEEDS, "warning")},
    Network: {"": (_NEEDS, "blocked")} | _words(_BUSY, binding="Working Contended") | _words(_NEEDS, full="Exhausted"),
    NetworkDefinition: {"": (_NEEDS, "blocked")} | _words(_BUSY, starting="DhcpStarting", paused="Paused"),
    NodeMaintenance: {"": (_NEEDS, "blocked")}
    | _words(_BUSY, draining="Notifying Draining", rebooting="Rebooting WaitingForNode Rebooted", ending="NodeDeleted")
    | _words(_BUSY, waiting="UpgradeRunning")
    | _words(_NEEDS, failed="DrainTimedOut RebootFailed CannotReboot"),
    ClusterUpgrade: {"": (_NEEDS, "blocked")}
    | _words(_BUSY, upgrading="Progressing Preparing Soaking Aborting", waiting="OutsideWindow Queued", paused="Paused")
    | _words(_NEEDS, failed="NodesFailed")
    | _words(Severity.HEALTHY, ended="Aborted Superseded"),
    ClusterCapability: {"": (_NEEDS, "blocked")}
    | _words(_BUSY, syncing="Syncing Starting", deleting="Uninstalling")
    | _words(Severity.HEALTHY, ended="Uninstalled"),
    HostUser: {"": (_NEEDS, "failed")}
    | _words(_BUSY, syncing="Pending Cleaning")
    | _words(Severity.HEALTHY, ended="Expired"),
    AgentUpgrade: {"": (_NEEDS, "blocked")}
    | _words(_BUSY, upgrading="Upgrading HostsBusy PreparingBundle", waiting="HostsOffline")
    | _words(_NEEDS, halted="TooManyFailed")
    | _words(Severity.HEALTHY, ended="Superseded"),
    AgentMove: {"": (_BUSY, "moving")},
    HostTask: {"": (_NEEDS, "failed")} | _words(_BUSY, running="Pending Running"),
}
NOUNS = {cls: noun_of(cls.KIND.name) for cls in _TABLE}
_UNSEEN = Health(_BUSY, "waiting", "Unseen", "The hub has not looked at it yet.")


def health_of(resource: Any) -> Health:
    if resource.metadata.unreadable and not resource.deleting:
        return Health(_NEEDS, "unreadable", "Unreadable", f"{resource.why_unreadable} It has no effect meanwhile.")
    if (hold := hold_of(resource)) and hold.reason and getattr(resource, "trusted", True):
        level, word = (Severity.OFFLINE, "offline") if hold.reason == HoldReason.UNHEARD else (_NEEDS, "held")
        return Health(level, word, hold.reason, hold.message)
    found = _as_its_status_says(resource)
    if HELD in resource.metadata.annotations or not (why := pause_of(resource)):
        return found
    if isinstance(resource, Host) and resource.status.link is None:  # its conditions are not kept true meanwhile
        return Health(Severity.OFFLINE, "offline", "Offline", found.message)
    is_grave = found.level is _NEEDS
    return found if is_grave else Health(_BUSY, "paused", "Paused", f"Nothing is done about it. {why}")


def current_health(resource: Resource) -> Health:
    """Also by the clock, so not for an index: a maintenance waits for ever for a node that it has rebooted."""
    found = health_of(resource)
    if isinstance(resource, NodeMaintenance) and resource.status.phase is MaintenancePhase.REBOOTING:
        drained = find_condition(resource.status.conditions, DRAINED)
        since = drained.last_transition_time if drained else None
        if since and clock.now() - since > LONGEST_REBOOT and found.level is _BUSY:
            message = f"Its node has not come back from a reboot since {since:%Y-%m-%d %H:%M} UTC. Look at its console."
            return Health(_NEEDS, "overdue", "Overdue", message)
    return found


def _as_its_status_says(resource: Any) -> Health:
    if (ready := _decisive(resource, resource.status.conditions)) is None:
        return _UNSEEN
    if ready.status == "True":
        return _despite_being_ready(resource, ready) or Health(Severity.HEALTHY, "healthy", ready.reason, ready.message)
    table = _TABLE[type(resource)]
    level, word = table.get(ready.reason, table[""])
    if isinstance(resource, ClusterUpgrade) and resource.status.phase is UpgradePhase.HALTED:
        level, word = _NEEDS, "halted"
    if isinstance(resource, NodeMaintenance) and ready.reason == "QuorumAtRisk" and resource.status.waits_for:
        level, word = _BUSY, "waiting"
    return Health(level, word, ready.reason, ready.message)


def is_unhealthy(resource: Resource) -> bool:
    return health_of(resource).level is not Severity.HEALTHY


def _decisive(resource: Resource, conditions: tuple[Condition, ...]) -> Condition | None:
    """A cluster that the hub is still making cannot be reached, and that is no fault."""
    if isinstance(resource, HostwardCluster):
        if resource.has_changed and not resource.deleting:  # whatever else is wrong with it follows from this
            return next(each for each in conditions if each.reason == CLUSTER_CHANGED)
        for type_ in (PROVISIONED, "Ready", REACHABLE):
            if (found := find_condition(conditions, type_)) and found.status != "True":
                return found
    return find_condition(conditions, "Ready")


def _despite_being_ready(resource: Any, ready: Condition) -> Health | None:
    for each in resource.status.conditions:
        if each.type in WARNINGS and each.status == "True" and isinstance(resource, Host):
            return Health(_NEEDS, "warning", each.type, each.message)
        if each.type == POLICY_ENFORCED and each.status == "False" and each.reason != PolicyReason.DISABLED:
            if each.reason in (PolicyReason.STARTING, PolicyReason.STOPPING):
                return Health(_BUSY, "waiting", each.reason, each.message)
            return Health(_NEEDS, "unenforced", each.reason, each.message)
        if each.type == WITHIN_GRANTS and each.status == "False":
            return Health(_NEEDS, "warning", each.reason, each.message)
    if isinstance(resource, Host) and ready.reason in ("Installing", "Draining"):
        return Health(_BUSY, ready.reason.lower(), ready.reason, ready.message)
    if isinstance(resource, NodeMaintenance) and resource.status.phase is MaintenancePhase.DRAINED:
        return Health(_BUSY, "drained", ready.reason, ready.message)
    if isinstance(resource, NetworkDefinition) and ready.reason == "Exhausted":
        return Health(_NEEDS, "full", ready.reason, ready.message)
    return None
