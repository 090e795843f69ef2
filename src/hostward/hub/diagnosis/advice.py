"""What to type next.

Commands are built from names, which the store has checked, and never taken out of a message: hosts and teams write
parts of those, and an administrator will paste what is offered here.
"""

import shlex
from collections.abc import Iterator
from typing import Any

import msgspec

from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.holds import HoldReason, hold_of, noun_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Resource
from hostward.api.names import PAUSED
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.hub.diagnosis.fleet import Fleet
from hostward.hub.diagnosis.health import NOUNS, health_of


class Step(msgspec.Struct, frozen=True):
    purpose: str
    command: str


_Row = tuple[str, str, str]
"""The reasons that it is for, or * for any; what it achieves; and the words after `hostward`."""
_MEND = "After mending that"
_ADMINISTRATORS = (
    "host approve",
    "host wipe",
    "host retry",
    "host release",
    "host retire",
    "grant",
    "token",
    "network define",
    "agents",
)
_ROWS: dict[type[Resource], tuple[_Row, ...]] = {
    Host: (
        ("NotApproved", "To check that it is yours", "host show {name}"),
        ("NotApproved", "To let it be given work", "host approve {name}"),
        ("CleanUpFailed InstallFailed", _MEND, "host retry {name}"),
        ("NodeFound", "If the node is in a cluster of yours, to adopt it", "machine adopt"),
        ("NodeFound", "To remove the node and delete its volumes' data", "host wipe {name}"),
        ("DataFound", "To delete the data", "host wipe {name}"),
        ("DataFound AccountsFound", "After removing that by hand", "host release {name} --clean"),
        ("NodeFound DataFound AccountsFound", "To let any team have it, with all that", "host release {name}"),
        ("CleanUpFailed Unchecked", "To free it as it is", "host release {name}"),
        ("LeftOver ClaimOrphaned", "To remove what is installed on it", "host release {name} --clean"),
        ("Offline Unreachable", "To see what runs there", "topology impact {name}"),
        ("Offline Unreachable", "If it is gone for good", "host retire {name}"),
        ("Revoked Retiring", "To remove it", "host retire {name}"),
        ("ClockSkew Cloned DuplicateHardware FilesDamaged ShutdownLimited", "To see its facts", "host show {name}"),
    ),
    HostwardMachine: (
        ("InstallFailed InstallTimedOut InstallUncertain InstallCancelled", _MEND, "machine retry {name}"),
        ("NodeNeverJoined", "To see what the install said", "host logs {host}"),
        ("NodeNeverJoined", _MEND, "machine retry {name}"),
        ("CheckFailed", "To test the whole cluster", "cluster check {cluster}"),
        ("CheckFailed", "It is tested again by itself. To test it now", "machine retry {name}"),
        ("HostLost NodeMissing", "To remove it", "machine delete {name}"),
        ("AddressChanged SubnetInUse", "If the host cannot have its old network back", "machine delete {name}"),
        ("DrainFailed", "To drain it again", "machine delete {name}"),
        ("Protected", "To let the deletion go on", "machine unprotect {name}"),
        ("NoMatch NoFreeHost HostsKept QuotaReached", "To see the pool", "pool show {pool}"),
        ("PoolMissing", "To make the pool", "pool create {pool}"),
    ),
    HostwardCluster: (
        ("KubeconfigMissing KubeconfigRefused", "To give it one", "cluster add {name} --cluster-kubeconfig FILE"),
        ("Unreachable", "If its address or login has changed", "cluster add {name} --cluster-kubeconfig FILE"),
        (
            "ClusterChanged",
            "If its kubeconfig leads to the wrong cluster",
            "cluster add {name} --cluster-kubeconfig FILE",
        ),
        ("ClusterChanged", "Restore its etcd. Or, if it was rebuilt on purpose", "cluster accept {name}"),
        ("ClusterChanged", "To give it up", "cluster delete {name}"),
        ("Protected", "To let the deletion go on", "cluster unprotect {name}"),
        ("NotSwitchedOn", "To list the policies", "cluster enforce-policies {name} --dry-run"),
        ("NotSwitchedOn", "To enforce them", "cluster enforce-policies {name}"),
        ("AgentTooOld", "To upgrade the agents", "agents upgrade --all"),
        ("EnforcerFailing", "To test each node", "cluster check {name}"),
    ),
    HostPool: (
        ("NoGrant", "To let the team take hosts", "grant create {team} --team {team}"),
        ("QuotaReached NotGranted OverQuota", "To see the grants", "grant list"),
        ("NoMatch NoFreeHost", "To enrol more hosts", "token create"),
        ("Deleting HostsInUse", "To see what runs on its hosts", "machine list"),
        ("*", "To see its hosts", "pool show {name}"),
    ),
    HostGrant: (("*", "To see the team's pools", "pool list --namespace {team}"),),
    Network: (("Exhausted", "To see the team's addresses", "network export {name}"),),
    NetworkDefinition: (
        ("*", "To see who has each address", "network leases {name}"),
        ("Exhausted Overlap", "To change its range", "network define {name} --range START-END"),
    ),
    NodeMaintenance: (
        ("Blocked DrainTimedOut", "To see what runs there", "topology impact {node} --cluster {cluster}"),
        ("*", "To end it, and put the node back", "maintenance end {node} --cluster {cluster}"),
    ),
    ClusterUpgrade: (
        ("*", "To see each node", "upgrade status {name}"),
        ("Paused", "To go on", "upgrade resume {name}"),
        ("FailureBudget ControlPlaneFailed NodesOutOfService MachineDeleted", _MEND, "upgrade retry {name}"),
    ),
    ClusterCapability: (
        ("NoAgent AgentTooOld", "For its agent's manifest", "capability manifest --cluster {cluster} --image IMAGE"),
        ("Uninstalling UninstallFailed", "For its log", "capability uninstall-status {capability} --cluster {cluster}"),
        ("*", "To see what the agent last said", "capability status {capability} --cluster {cluster}"),
    ),
    HostUser: (("*", "To see each host", "user audit {name}"),),
    AgentUpgrade: (("*", "To see each host", "agents list --behind"),),
    AgentMove: (("*", "To see who has not been told", "agents list"),),
    HostTask: (("*", "To see all its output", "host logs {host} --task {name}"),),
}


def steps_for(resource: Resource, fleet: Fleet) -> Iterator[Step]:
    standing, values = health_of(resource), _values(resource)
    if standing.level is Severity.HEALTHY:
        return
    if resource.metadata.unreadable and not resource.deleting:
        yield Step("To mend it", _kubectl("edit", resource))
        yield Step("To remove it", _kubectl("delete", resource))
        return
    if (hold := hold_of(resource)) and hold.reason == standing.reason != HoldReason.UNHEARD:
        resume = ("restore", "resume", noun_of(resource.KIND.name), resource.name)
        yield Step("To end the hold", typed(fleet, *resume, team=resource.namespace))
        return
    if PAUSED in resource.metadata.annotations:
        kind, team = resource.KIND, ["-n", resource.namespace] if resource.namespace else []
        annotate = ["kubectl", "annotate", f"{kind.plural}.{kind.group}", resource.name, f"{PAUSED}-", *team]
        yield Step("To go on", shlex.join(annotate))
        return
    if isinstance(resource, NodeMaintenance) and standing.level is Severity.NEEDS_YOU:
        yield from _about_blockers(resource)
    for reasons, purpose, words in _ROWS[type(resource)]:
        if reasons in ("*", standing.reason) or standing.reason in reasons.split():
            if not _suits(resource, words, fleet):
                continue
            is_theirs = words.startswith(_ADMINISTRATORS) and not fleet.administers
            team_of_it = "" if words.startswith(_ADMINISTRATORS) else team_for(resource, fleet)
            command = typed(fleet, *(word.format(**values) for word in words.split()), team=team_of_it)
            yield Step(f"{purpose}, an administrator runs" if is_theirs else purpose, command)


def why_command(resource: Resource, fleet: Fleet) -> str:
    subject = resource.name if isinstance(resource, Host) else subject_of(resource)
    return typed(fleet, "why", subject, team=team_for(resource, fleet))


def audit_command(user: Key, fleet: Fleet) -> str:
    """A host may have chosen the name, so one that could pass for a flag is left out."""
    is_plain = not (user.name.startswith("-") or user.namespace.startswith("-"))
    return typed(fleet, "user", "audit", user.name, team=user.namespace) if is_plain else typed(fleet, "user", "audit")


def subject_of(resource: Resource) -> str:
    return f"{NOUNS[type(resource)]}/{resource.name}"


def typed(fleet: Fleet, *words: str, team: str = "") -> str:
    return shlex.join(["hostward", *words, *(("-n", team) if team not in ("", fleet.home) else ())])


def _kubectl(verb: str, resource: Resource) -> str:
    kind, team = resource.KIND, ["-n", resource.namespace] if resource.namespace else []
    return shlex.join(["kubectl", verb, f"{kind.plural}.{kind.group}", resource.name, *team])


def _about_blockers(maintenance: NodeMaintenance) -> Iterator[Step]:
    """The cluster chose these names, so none may begin a word, where it could pass for a flag."""
    for blocker in maintenance.status.blockers[:1]:
        namespace, _, pod = blocker.pod.partition("/")
        purpose, subject = "In the cluster, see why the pod stays", f"pod/{pod}"
        if blocker.budgets:
            purpose, subject = (
                "In the cluster, add a replica or loosen the budget. To see it",
                f"pdb/{blocker.budgets[0]}",
            )
        yield Step(purpose, shlex.join(["kubectl", "describe", subject, f"--namespace={namespace}"]))


def _suits(resource: Resource, words: str, fleet: Fleet) -> bool:
    if isinstance(resource, NodeMaintenance) and words.startswith("maintenance end"):
        return not resource.metadata.owner_references  # an upgrade or a deletion would make it again
    if isinstance(resource, HostwardMachine) and words.startswith(("machine delete", "machine retry")):
        may_retry = bool(resource.spec.provider_id) or not (resource.has_etcd_to_lose and resource.status.node)
        return may_retry if words.startswith("machine retry") else not resource.owner_name
    if isinstance(resource, HostwardCluster) and words.startswith("cluster add"):
        return not (resource.spec.kubeadm or resource.owner_name)
    if isinstance(resource, Host) and words.startswith(("topology", "host retry")):
        machine = fleet.machine_on(resource)  # which has a command of its own to retry by
        return bool(machine) if words.startswith("topology") else not machine or machine.deleting
    return True


def team_for(resource: Resource, fleet: Fleet) -> str:
    if isinstance(resource, Host):
        return resource.spec.pool.namespace if resource.spec.pool and not fleet.administers else ""
    return "" if isinstance(resource, HostTask) and fleet.administers else resource.namespace


def _values(resource: Any) -> dict[str, str]:
    spec = resource.spec
    values = {name: getattr(spec, name, "") or "" for name in ("cluster", "node", "capability", "pool")}
    if isinstance(resource, HostwardMachine):
        values["cluster"] = resource.cluster_name
    host = getattr(spec, "host", "") or getattr(resource.status, "host", "")
    return values | {"name": resource.name, "host": host, "team": resource.namespace or getattr(spec, "namespace", "")}
