"""Decides whether a cluster enforces network policies, and sums up what its nodes report."""

from collections import defaultdict
from collections.abc import Sequence

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.init_locks import InitState
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition
from hostward.api.network_policy import POLICY_ENFORCED, PolicyMode
from hostward.base.text import counted, first_few
from hostward.hub.runtime.status import condition
from hostward.wire.network_policy import Reason

_MOST_CAUSES = 4


def known_mode(cluster: HostwardCluster, init: InitState, machines: Sequence[HostwardMachine]) -> PolicyMode | None:
    """Give the cluster's policy mode, where that can be decided without reading its policies.

    None means that it depends on whether the cluster holds policies. Those are not enforced now, and could cut pods
    off.
    """
    if cluster.spec.network_policy:
        return PolicyMode(cluster.spec.network_policy)
    decided = cluster.status.network_policy
    if is_new(cluster, init):
        return PolicyMode.ENFORCED
    if decided is None:
        # A restore from another tool's backup drops the status, and the nodes then show what had been decided.
        runs_somewhere = any(each.status.enforcer and each.status.enforcer.certificate for each in machines)
        return PolicyMode.ENFORCED if runs_somewhere else None
    if decided is PolicyMode.DISABLED:
        # The spec no longer says so, but a host that is offline has yet to remove its enforcer.
        return decided if any(map(_can_enforce, machines)) else None
    if decided is PolicyMode.NOT_SWITCHED_ON:
        # After such a restore, the hub may have read the policies before any host had connected.
        return PolicyMode.ENFORCED if _all_report(Reason.ENFORCING, machines) else decided
    if decided is PolicyMode.ENFORCED and not _all_report(Reason.AGENT_TOO_OLD, machines):
        return decided
    return None


def is_new(cluster: HostwardCluster, init: InitState) -> bool:
    """Tell whether no node has joined the cluster yet, so that it has no workload to cut off."""
    has_held_policies = cluster.status.network_policy is PolicyMode.NOT_SWITCHED_ON
    return not has_held_policies and init.awaits_init


def mode_by_policies(machines: Sequence[HostwardMachine], has_policies: bool) -> PolicyMode:
    """Decide the mode where `known_mode` gives none.

    A cluster with no policy loses nothing by enforcement. That answer counts only once some node can enforce, because
    the cluster may get policies while it waits for an upgrade of its agents.
    """
    if has_policies:
        return PolicyMode.NOT_SWITCHED_ON
    return PolicyMode.ENFORCED if any(map(_can_enforce, machines)) else PolicyMode.WAITING_FOR_AGENT


def mode_while_unread(cluster: HostwardCluster) -> PolicyMode | None:
    """Give the mode while `known_mode` gives none and the policies cannot be read. No node begins to enforce."""
    decided = cluster.status.network_policy
    return PolicyMode.WAITING_FOR_AGENT if decided is PolicyMode.ENFORCED else decided


def _can_enforce(machine: HostwardMachine) -> bool:
    return machine.status.enforcer is not None and machine.status.enforcer.reason != Reason.AGENT_TOO_OLD


def _all_report(reason: Reason, machines: Sequence[HostwardMachine]) -> bool:
    return {each.status.enforcer.reason if each.status.enforcer else "" for each in machines} == {reason}


def enforcement_condition(
    cluster: HostwardCluster, mode: PolicyMode | None, machines: Sequence[HostwardMachine]
) -> Condition:
    """Make the condition `NetworkPolicyEnforced` from what the nodes report.

    `machines` are those whose nodes are on the pod network. `mode` is None if the hub cannot decide now.
    """
    if mode is None:
        message = "The hub cannot read its network policies, so it has not switched their enforcement on."
        return _not_enforced(ClusterReason.POLICIES_UNREAD, message)
    if mode is PolicyMode.DISABLED:
        if running := sorted(each.status.node or each.name for each in machines if each.status.enforcer):
            message = f"The network policy enforcer has not been removed from {first_few(running, 5)} yet."
            return _not_enforced(ClusterReason.ENFORCER_STOPPING, message)
        return _not_enforced(ClusterReason.DISABLED, "The cluster does not enforce network policies, as its spec asks.")
    if mode is PolicyMode.NOT_SWITCHED_ON:
        message = "Its network policies are not enforced. Review them, since they may cut off pods that work today"
        return _not_enforced(
            ClusterReason.NOT_SWITCHED_ON, f"{message}. Then run: {cluster.command('enforce-policies')}"
        )

    starting, too_old, failing = [], [], defaultdict[str, list[str]](list)
    for machine in sorted(machines, key=lambda each: each.name):
        node, enforcer = machine.status.node or machine.name, machine.status.enforcer
        if enforcer is None or enforcer.reason == Reason.STARTING:
            starting.append(node)
        elif enforcer.reason == Reason.AGENT_TOO_OLD:
            too_old.append(node)
        elif enforcer.reason != Reason.ENFORCING:
            failing[enforcer.message].append(node)
    lines = [
        f"Network policies are not fully enforced on {first_few(nodes, 5)}. {message}"
        for message, nodes in list(failing.items())[:_MOST_CAUSES]
    ]
    if too_old:
        lines.append(f"Network policies are not enforced on {first_few(too_old, 5)}, where the agent is too old.")
    if lines:
        return _not_enforced(
            ClusterReason.ENFORCER_FAILING if failing else ClusterReason.AGENT_TOO_OLD, "\n".join(lines)
        )
    if starting or not machines:
        where = first_few(starting, 5) or "any node"
        return _not_enforced(
            ClusterReason.ENFORCER_STARTING, f"The network policy enforcer has not started on {where} yet."
        )
    message = f"Network policies are enforced on {counted(len(machines), 'node')}."
    return condition(POLICY_ENFORCED, True, ClusterReason.ENFORCED, message)


def _not_enforced(reason: ClusterReason, message: str) -> Condition:
    return condition(POLICY_ENFORCED, False, reason, message)
