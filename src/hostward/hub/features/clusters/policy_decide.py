"""Decides whether a cluster enforces network policies, and sums up what its nodes report."""

from collections import defaultdict
from collections.abc import Sequence

from hostward.api.clusters import HostwardCluster
from hostward.api.founding import is_unfounded, why_unreadable
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition
from hostward.api.network_policy import POLICY_ENFORCED, PolicyMode, PolicyReason
from hostward.base.text import counted, first_few
from hostward.hub.status import condition
from hostward.wire.network_policy import Reason

_MOST_CAUSES = 4


def known_mode(cluster: HostwardCluster, machines: Sequence[HostwardMachine]) -> PolicyMode | None:
    """None: it depends on whether the cluster holds policies, which were never enforced and could cut it off."""
    if cluster.spec.network_policy:
        return PolicyMode(cluster.spec.network_policy)
    decided = cluster.status.network_policy
    if decided is PolicyMode.DISABLED:  # and the spec no longer says so
        return None
    # A restore from another tool's backup drops the status, and the nodes then show what had been decided.
    runs_somewhere = any(each.status.enforcer and each.status.enforcer.certificate for each in machines)
    is_new = not why_unreadable(cluster) and is_unfounded(cluster)
    if runs_somewhere or is_new:
        return PolicyMode.ENFORCED
    return decided


def enforcement_condition(
    cluster: HostwardCluster, mode: PolicyMode | None, machines: Sequence[HostwardMachine]
) -> Condition:
    """`machines` are those whose nodes are on the pod network."""
    if mode is None:
        message = "The hub cannot read its network policies, so it has not switched their enforcement on."
        return _not_enforced(PolicyReason.UNDECIDED, message)
    if mode is PolicyMode.DISABLED:
        if running := sorted(each.status.node or each.name for each in machines if each.status.enforcer):
            message = f"The network policy enforcer has not been removed from {first_few(running, 5)} yet."
            return _not_enforced(PolicyReason.STOPPING, message)
        return _not_enforced(PolicyReason.DISABLED, "Its network policies are not enforced, as its spec asks.")
    if mode is PolicyMode.NOT_SWITCHED_ON:
        message = "Its network policies are not enforced. Review them, since they may cut off pods that work today"
        return _not_enforced(
            PolicyReason.NOT_SWITCHED_ON, f"{message}. Then run: {cluster.command('enforce-policies')}"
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
        return _not_enforced(PolicyReason.FAILING if failing else PolicyReason.AGENT_TOO_OLD, "\n".join(lines))
    if starting or not machines:
        where = first_few(starting, 5) or "any node"
        return _not_enforced(PolicyReason.STARTING, f"The network policy enforcer has not started on {where} yet.")
    message = f"Network policies are enforced on {counted(len(machines), 'node')}."
    return condition(POLICY_ENFORCED, True, PolicyReason.ENFORCED, message)


def _not_enforced(reason: PolicyReason, message: str) -> Condition:
    return condition(POLICY_ENFORCED, False, reason, message)
