"""Judges the test that a node of the default pod network enforces network policies."""

import contextlib
from ipaddress import IPv4Network

from hostward.api.checks import NodeTest, ResultReason
from hostward.api.tasks import Probe
from hostward.hub.features.checks import probe as answers
from hostward.hub.features.checks.observed import Finding, NodeView, Observed, failed, not_checked, passed
from hostward.hub.features.checks.tasks import Report
from hostward.wire.network_policy import UNIT, Reason

_NO_FAULT = (Reason.ENFORCING, Reason.STARTING, Reason.AGENT_TOO_OLD)
_BLOCKS_NEW_PODS = (Reason.API_UNREACHABLE, Reason.LOGIN_REFUSED, Reason.RULES_REJECTED, Reason.FAILED)


def gateway_to_try(observed: Observed, view: NodeView) -> str:
    """Give the address of the node's bridge, or nothing if the test is not to be made there."""
    if NodeTest.NETWORK_POLICY in observed.tests and view.node and not _has_old_agent(view):
        with contextlib.suppress(ValueError):
            return str(IPv4Network(view.node.spec.pod_cidr).network_address + 1)
    return ""


def judge(observed: Observed, node: str, probe: Probe, report: Report) -> Finding:
    """Judge the NetworkPolicy test from a host's report."""
    view = observed.nodes[node]
    if _has_old_agent(view):
        cause = f"Node {node} enforces no network policy, because its agent is too old."
        return not_checked(ResultReason.AGENT_TOO_OLD, f"{cause} Run: hostward agents upgrade --all")
    if view.enforcer and view.enforcer.reason not in _NO_FAULT:
        return failed(
            ResultReason.POLICY_NOT_ENFORCED, f"Node {node} does not fully enforce policies. {view.enforcer.message}"
        )
    if observed.policy_refusal:
        cause = f"The cluster does not let the hub make a test policy. {observed.policy_refusal.message}"
        return not_checked(ResultReason.POLICY_REFUSED, cause)
    if report.policy == answers.OK:
        return passed("A policy denies its pod one port of its node, and allows another.")
    if report.policy != answers.NOT_DENIED:
        cause = f"The pod on {node} gets no answer from its node at a port that is allowed, so a denial would not show."
        return not_checked(ResultReason.NO_GATEWAY, cause)
    if observed.clues and observed.clues.policy_on_own_pods:
        return not_checked(
            ResultReason.ALLOWED_BY_POLICY,
            f"The test traffic passes, and {observed.clues.policy_on_own_pods} may allow it.",
        )
    return failed(
        ResultReason.POLICY_NOT_ENFORCED,
        f"A pod on {node} reaches {probe.gateway}:{answers.DENIED_PORT}, though a policy denies that. "
        f"On its host, see: journalctl -u {UNIT}",
    )


def explained(observed: Observed, node: str, probe: Probe, finding: Finding) -> Finding:
    """Blame a failed test on a broken enforcer, if there is one.

    An enforcer that cannot follow the cluster gives new pods no traffic, which looks like a broken network.
    """
    if observed.enforces_policies and finding.reason in (
        ResultReason.POD_UNREACHABLE,
        ResultReason.SERVICE_UNREACHABLE,
        ResultReason.DNS_UNREACHABLE,
    ):
        for name in (node, *(peer.node for peer in probe.peers)):
            enforcer = observed.nodes[name].enforcer if name in observed.nodes else None
            if enforcer and enforcer.reason in _BLOCKS_NEW_PODS:
                cause = f"New pods on {name} get no traffic until its network policy enforcer works."
                return failed(ResultReason.ENFORCER_FAILING, f"{cause} {enforcer.message}")
    return finding


def _has_old_agent(view: NodeView) -> bool:
    return view.enforcer is not None and view.enforcer.reason == Reason.AGENT_TOO_OLD
