"""Turns a host's report of its test traffic into findings, each with the broken pair or port and the likely remedy."""

from collections.abc import Sequence

from hostward.api.checks import NodeTest, Outcome, ResultReason
from hostward.api.core import Node
from hostward.api.meta import is_condition_true
from hostward.api.tasks import Peer, Probe
from hostward.base.text import first_few
from hostward.hub.features.checks import enforcement
from hostward.hub.features.checks import probe as answers
from hostward.hub.features.checks.objects import DNS_SELECTOR, NAMESPACE
from hostward.hub.features.checks.observed import Clues, Finding, Observed, failed, not_checked, passed
from hostward.hub.features.checks.tasks import Report, report_of

TESTS = (NodeTest.POD_TO_POD, NodeTest.SERVICE, NodeTest.DNS, NodeTest.NETWORK_POLICY)
VXLAN_PORT = 4789
_DNS_POD_FLAGS = f"-n {NAMESPACE} -l {DNS_SELECTOR}"
_REACHED = (answers.OK, answers.TCP_ONLY)
_SYMPTOMS = {
    answers.SILENT: "there is no answer",
    answers.REFUSED: "the connection is refused",
    answers.UNREACHABLE: "there is no route, or a firewall rejects it",
    answers.PING_ONLY: "pings pass, but TCP does not",
    answers.WRONG_ANSWER: "the server does not give that Service's address",
}


def judge_traffic(observed: Observed, node: str, probe: Probe, report: Report) -> dict[NodeTest, Finding]:
    """Judge the four tests that send traffic from a node's pod."""
    if report.error:
        cause = f"The host of node {node} cannot send test traffic. {report.error}"
        return dict.fromkeys(TESTS, not_checked(ResultReason.PROBE_FAILED, cause))
    pods = _pod_to_pod(observed, node, probe, report)
    service = _service(observed, node, probe, report, pods)
    dns = _dns(observed, node, probe, report, pods, service)
    found = [
        _unless_denied(observed, enforcement.explained(observed, node, probe, each)) for each in (pods, service, dns)
    ]
    return dict(zip(TESTS, (*found, enforcement.judge(observed, node, probe, report)), strict=True))


def _unless_denied(observed: Observed, finding: Finding) -> Finding:
    """Turn a failure into NotChecked if a policy may explain it. From inside a pod the two look the same."""
    policy = observed.clues.policy if observed.clues else ""
    may_be_denied = finding.reason in (
        ResultReason.POD_UNREACHABLE,
        ResultReason.SERVICE_UNREACHABLE,
        ResultReason.DNS_UNREACHABLE,
    )
    if observed.default_network:
        # The check's own policy allows all that its pods send and receive. It cannot open the DNS pods to them.
        is_beyond_own_policy = finding.reason == ResultReason.DNS_UNREACHABLE or observed.policy_refusal is not None
        may_be_denied = may_be_denied and observed.enforces_policies and is_beyond_own_policy
    if not (policy and may_be_denied) or observed.check.spec.passed_before:  # no policy kept a test from passing before
        return finding
    return not_checked(
        ResultReason.DENIED_BY_POLICY, f"The test traffic does not pass, and {policy} may be denying it."
    )


def _pod_to_pod(observed: Observed, node: str, probe: Probe, report: Report) -> Finding:
    if not probe.peers:
        return not_checked(
            ResultReason.NO_PEER, f"No second pod has started, so the pod on {node} has none to talk to."
        )
    reached = [peer for peer in probe.peers if report.peers.get(peer.address) in _REACHED]
    missed = [peer for peer in probe.peers if peer not in reached]
    # After an upgrade the neighbours may be others than before, and one of those that is broken is not to count.
    if reached and (observed.check.spec.passed_before or all(_is_cut_off(observed, peer.node) for peer in missed)):
        where = "a second pod on the same node" if reached[0].node == node else f"pods on {_names(reached)}"
        if any(report.peers[peer.address] == answers.TCP_ONLY for peer in reached):
            return passed(f"It reaches {where} by TCP. Pings are filtered, so no full-sized packet was sent.")
        return passed(f"It reaches {where}, also with packets of {report.mtu} bytes.")
    answer = report.peers.get(missed[0].address, "")
    if answer == answers.SMALL_ONLY:
        return failed(
            ResultReason.LARGE_PACKETS_LOST,
            f"Packets of {report.mtu} bytes are lost between pods on {node} and on {_names(missed)}, though small ones "
            "pass. Give the hosts' interfaces an MTU that the network between them can carry.",
        )
    others = f" They do reach pods on {_names(reached)}." if reached else ""
    return failed(
        ResultReason.POD_UNREACHABLE,
        f"Pods on {node} cannot reach pods on {_names(missed)}: {_symptom(answer)}.{others} "
        f"{_remedy_for_pair(observed, node, missed[0].node)}",
    )


def _is_cut_off(observed: Observed, node: str) -> bool:
    """Whether that node's own pod has reached none of several others. The failure is then reported there alone."""
    tasks = observed.nodes[node].tasks if node in observed.nodes else ()
    reports = [report_of(task) for task in tasks if task.spec.probe and task.ended]
    latest = reports[-1].peers if reports else {}
    return len(latest) > 1 and not any(answer in _REACHED for answer in latest.values())


def _remedy_for_pair(observed: Observed, node: str, peer: str) -> str:
    if peer == node:
        return "Check that the host's firewall lets it forward packets."
    ends = " and ".join(
        address_of(observed.nodes[name].node) if name in observed.nodes else name for name in (node, peer)
    )
    if observed.default_network:
        return f"Open UDP port {VXLAN_PORT} (VXLAN) both ways between {ends}, and let both hosts forward packets."
    usual = "often UDP 4789 or 8472 for VXLAN, or TCP 179 for BGP"
    return f"Open the pod network's port ({usual}) between {ends}, and let both hosts forward packets."


def _service(observed: Observed, node: str, probe: Probe, report: Report, pods: Finding) -> Finding:
    if not probe.api_service:
        return not_checked(ResultReason.FORBIDDEN, "The hub's kubeconfig may not read Services.")
    if report.api != answers.OK and not probe.expects_proxy:
        return not_checked(
            ResultReason.NO_SERVICE_PROXY, "The cluster has no kube-proxy, and nothing else routes its Services."
        )
    command = f"kubectl get pods -n {NAMESPACE} -o wide --field-selector spec.nodeName={node}"
    if report.api != answers.OK:
        return failed(
            ResultReason.SERVICE_UNREACHABLE,
            f"Pods on {node} cannot reach the Service kubernetes at {probe.api_service}:{probe.api_port}: "
            f"{_symptom(report.api)}. Check that the control planes' firewalls let pods reach the API server's port, "
            f"and that kube-proxy runs there: {command}",
        )
    if not probe.service:
        return passed("It reaches the Service kubernetes. No new Service could be tried.")
    if report.service == answers.OK:
        return passed("It reaches the Service kubernetes, and a pod behind a new Service.")
    remedy = f"Check that kube-proxy runs there, and that the host has the module br_netfilter loaded: {command}"
    if pods.outcome is Outcome.FAILED:
        remedy = "Mend the traffic between pods first."
    return failed(
        ResultReason.SERVICE_UNREACHABLE,
        f"Pods on {node} cannot reach a new Service at {probe.service}: {_symptom(report.service)}. {remedy}",
    )


def _dns(observed: Observed, node: str, probe: Probe, report: Report, pods: Finding, service: Finding) -> Finding:
    if probe.api_service and not probe.dns:
        return not_checked(
            ResultReason.NO_DNS, f"The cluster has no DNS: no Service in {NAMESPACE} has the label {DNS_SELECTOR}."
        )
    if report.dns == answers.OK:
        return passed(f"It resolves kubernetes.default.svc through {report.dns_server}.")
    if service.outcome is Outcome.NOT_CHECKED:
        return service
    if report.dns == answers.NO_SERVER:
        return not_checked(ResultReason.NO_DNS, f"The kubelet of {node} gives pods no cluster DNS server.")
    if problem := _problem_of_dns_pods(observed, node):
        return problem
    remedy = f"Look at the DNS pods' log: kubectl logs {_DNS_POD_FLAGS}"
    if Outcome.FAILED in (pods.outcome, service.outcome):
        remedy = "Mend the traffic to pods and Services first."
    return failed(
        ResultReason.DNS_WRONG_ANSWER if report.dns == answers.WRONG_ANSWER else ResultReason.DNS_UNREACHABLE,
        f"Pods on {node} cannot resolve kubernetes.default.svc through {report.dns_server}, UDP port 53: "
        f"{_symptom(report.dns)}. {remedy}",
    )


def _problem_of_dns_pods(observed: Observed, node: str) -> Finding | None:
    listed = (observed.clues or Clues()).dns_pods
    if listed is None:
        return None
    pods = [pod for pod in listed if not pod.deleting]
    if any(is_condition_true(pod.status.conditions, "Ready") for pod in pods):
        return None
    tested = observed.nodes[node].node
    # A drain may have taken away the only node that they fit on. They can come back only after the check.
    if pods and tested and tested.spec.unschedulable and not any(pod.spec.node_name for pod in pods):
        return not_checked(
            ResultReason.DNS_DRAINED, f"The cluster's DNS pods have no node to run on while {node} is cordoned."
        )
    state = "it has no pods"
    if pods:
        state = f"its pod {pods[0].name} is {pods[0].waiting_reason or pods[0].status.phase}, and none is Ready"
    return failed(
        ResultReason.DNS_DOWN,
        f"The cluster's DNS is down: {state}. See: kubectl describe deployments,pods {_DNS_POD_FLAGS}",
    )


def address_of(node: Node | None) -> str:
    """The address at which other nodes and the API server reach the node."""
    if node is None:
        return "the node"
    return next((each.address for each in node.status.addresses if each.type == "InternalIP"), node.name)


def _names(peers: Sequence[Peer]) -> str:
    return first_few([peer.node for peer in peers], 2).replace(", ", " and ")


def _symptom(answer: str) -> str:
    return _SYMPTOMS.get(answer, _SYMPTOMS[answers.SILENT])
