"""Decides what a running check does next, and when it has its results.

Each node goes through the same steps: find its pause image, start a pod of that, and have its host send traffic from
the pod's network namespace. A test that fails is made again until the check's patience has run out.
"""

import ipaddress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from hostward.api.checks import NodeTest, Outcome, Result, ResultReason, waits_for_pod_network
from hostward.api.meta import is_condition_true, ready_message
from hostward.api.names import is_paused
from hostward.api.releases import distribution_in
from hostward.api.tasks import HostTask, Peer, Probe
from hostward.base.clock import format_duration, parse_duration
from hostward.base.text import printable, shortened
from hostward.hub.features.checks import enforcement, traffic
from hostward.hub.features.checks.objects import Place, Pod
from hostward.hub.features.checks.observed import Finding, NodeView, Observed, failed, not_checked, passed
from hostward.hub.features.checks.plan import has_kubelet, is_linux
from hostward.hub.features.checks.probe import SECONDS_TO_FAIL
from hostward.hub.features.checks.tasks import new_task, report_of

STARTUP_LIMIT = timedelta(minutes=5)
"""The longest wait for a pod that is starting without complaint, or for a host to run its task."""
PEER_LIMIT = timedelta(minutes=1)
"""The longest wait for the pod of a node's second neighbour."""
_MESSAGE_LIMIT = 600

Findings = dict[NodeTest, Finding | None]
"""None stands for a test that is still under way."""


@dataclass
class Decision:
    """What to create for a running check, and its results so far."""

    pods: dict[Place, str] = field(default_factory=dict)
    """The pods to make, with the image of each."""
    tasks: list[HostTask] = field(default_factory=list)
    makes_service: bool = False
    wants_clues: bool = False
    results: list[Result] = field(default_factory=list)
    """What is known so far."""
    ended: bool = True

    @property
    def makes_anything(self) -> bool:
        return bool(self.pods or self.tasks or self.makes_service)


def next_step(observed: Observed, now: datetime) -> Decision:
    """Judge every node of a run once. When all results are final, the decision creates nothing more."""
    run = _Run(observed, now)
    for name in observed.plan.tested:
        findings = run.findings_of(observed.nodes[name])
        for test in observed.tests:
            run.record(name, test, findings[test])
    decision = run.decision
    return Decision(results=decision.results) if decision.ended else decision


def obstacle_of(view: NodeView) -> Finding | None:
    """Say why no test at all can be made on a node, if that is so."""
    if view.node is None:
        return not_checked(ResultReason.NODE_MISSING, f"The cluster has no Node {view.name}.")
    if view.leaving:
        return not_checked(ResultReason.NODE_LEAVING, f"The machine of node {view.name} is being deleted.")
    if not has_kubelet(view.node):
        return not_checked(ResultReason.NO_KUBELET, f"Node {view.name} reports no kubelet with a container runtime.")
    return None


class _Run:
    """Works through the nodes once, and gathers what has to be made for them in `decision`."""

    def __init__(self, observed: Observed, now: datetime) -> None:
        self.observed = observed
        self.decision = Decision()
        self._patience = parse_duration(observed.check.spec.patience)
        self._age = now - observed.since
        self._is_out_of_patience = now - observed.settled_since >= self._patience
        self._starts: dict[Place, Finding | None] = {}
        self._any_image = next(filter(None, map(_own_image, observed.nodes.values())), "")

    def record(self, node: str, test: NodeTest, finding: Finding | None) -> None:
        if finding is None:
            self.decision.ended = False
            return
        if finding.outcome is Outcome.FAILED:
            self.decision.wants_clues = True
            if self.observed.clues is None or not self._is_out_of_patience:
                self.decision.ended = False
        message = shortened(" ".join(printable(finding.message).split()), _MESSAGE_LIMIT)
        result = Result(node=node, test=test, outcome=finding.outcome, reason=finding.reason or "", message=message)
        self.decision.results.append(result)

    def findings_of(self, view: NodeView) -> Findings:
        if obstacle := obstacle_of(view):
            return dict.fromkeys(NodeTest, obstacle)
        findings: Findings = {NodeTest.KUBELET: view.kubelet}
        if self.observed.tests == [NodeTest.KUBELET]:
            return findings
        start = self._unfit_for_pods(view) or self._start(Place(view.name))
        findings[NodeTest.POD_START] = start
        if any(test in self.observed.tests for test in traffic.TESTS):
            findings |= self._traffic(view, start)
        return findings

    def _unfit_for_pods(self, view: NodeView) -> Finding | None:
        assert view.node is not None
        if not is_linux(view.node):
            return not_checked(ResultReason.NOT_LINUX, f"Node {view.name} does not run Linux.")
        if is_condition_true(view.node.status.conditions, "Ready"):
            return None
        if waits_for_pod_network(view.node) and not self.observed.has_pod_network:
            return not_checked(ResultReason.NO_POD_NETWORK, "The cluster has no pod network yet.")
        return failed(
            ResultReason.NODE_NOT_READY, f"Node {view.name} is not Ready. {ready_message(view.node.status.conditions)}"
        )

    def _start(self, place: Place) -> Finding | None:
        """Judge the start of the pod at this place, and have it created if it is missing. None means not yet known."""
        if place not in self._starts:
            pod = self.observed.pods.get(place)
            self._starts[place] = self._judge_pod(place.node, pod) if pod else self._make_pod(place)
        return self._starts[place]

    def _make_pod(self, place: Place) -> Finding | None:
        view, refusal = self.observed.nodes[place.node], self.observed.pod_refusal
        if refusal and (refusal.lasting or self._age >= self._patience):
            return not_checked(
                ResultReason.POD_REFUSED, f"The cluster does not let the hub run a test pod. {refusal.message}"
            )
        if self._age >= STARTUP_LIMIT + self._patience + PEER_LIMIT:
            return not_checked(ResultReason.POD_REMOVED, f"Something keeps deleting the test pod on {view.name}.")
        image = _own_image(view)
        if not image and self._is_asked_for_image(view):
            return None
        if not (image or self._any_image):
            if any(
                self._is_asked_for_image(self.observed.nodes[peer.node])
                for peer in self.observed.plan.peers.get(view.name, ())
            ):
                return None
            return not_checked(
                ResultReason.NO_IMAGE, f"Node {view.name} lists no pause image, and no agent could name one."
            )
        self.decision.pods[place] = image or self._any_image
        return None

    def _is_asked_for_image(self, view: NodeView) -> bool:
        """Have the node's host asked for its pause image. Give False once no answer is to be expected."""
        if view.host is None or _why_no_agent(view) or self._age >= STARTUP_LIMIT:
            return False
        asked = next((task for task in view.tasks if not task.spec.probe), None)
        wanted = new_task(self.observed.check, view.host, None)
        if asked is None and wanted not in self.decision.tasks:
            self.decision.tasks.append(wanted)
        return asked is None or not asked.ended

    def _judge_pod(self, node: str, pod: Pod) -> Finding | None:
        status = pod.status
        if status.phase == "Running" and pod.address and not pod.waiting_reason:
            return passed(f"A pod started, with the address {pod.address}.")
        if status.phase == "Failed" and status.reason.startswith("OutOf"):
            return not_checked(ResultReason.NODE_FULL, f"Node {node} has no room for a test pod. {status.message}")
        if status.phase == "Failed":
            return failed(ResultReason.POD_NOT_STARTED, f"Node {node} rejected or stopped a pod. {status.message}")
        if pod.cannot_pull:  # its sandbox runs, so the runtime has its own pause image and this is another
            return not_checked(ResultReason.NO_IMAGE, f"Node {node} is made to pull the test pod's image, and cannot.")
        self.decision.wants_clues |= self._age >= timedelta(seconds=5)
        warning = self.observed.clues.warnings.get(pod.metadata.uid) if self.observed.clues else None
        if warning:
            return failed(ResultReason.POD_NOT_STARTED, f"Node {node} cannot start a pod. Its kubelet says: {warning}")
        if self._age >= STARTUP_LIMIT:
            limit = format_duration(STARTUP_LIMIT.total_seconds())
            command = "journalctl -u kubelet"
            return failed(
                ResultReason.POD_NOT_STARTED,
                f"Node {node} has not started a pod in {limit}. On its host, see: {command}",
            )
        return None

    def _traffic(self, view: NodeView, start: Finding | None) -> Findings:
        pod = self.observed.pods.get(Place(view.name))
        has_address = pod is not None and _is_address(pod.address) and view.name in self.observed.plan.peers
        if start and not has_address:
            no_pod = not_checked(ResultReason.NO_POD, f"No pod has started on {view.name} to send traffic from.")
            if start.outcome is Outcome.FAILED and NodeTest.POD_START not in self.observed.tests:
                no_pod = start
            return dict.fromkeys(traffic.TESTS, no_pod if start.outcome is Outcome.FAILED else start)
        if no_agent := _why_no_agent(view):
            return dict.fromkeys(traffic.TESTS, not_checked(ResultReason.NO_AGENT, no_agent))
        peers, service = self._peers(view.name), self._service()
        if not (pod and has_address) or peers is None or service is None:
            return dict.fromkeys(traffic.TESTS)
        return self._probe(view, self._probe_from(view, pod, peers, service))

    def _peers(self, node: str) -> list[Peer] | None:
        """Give the pods to talk to, or None while more are awaited.

        A neighbour's failure does not count against this node.
        """
        peers = []
        pending = False
        for place in self.observed.plan.peers.get(node, ()):
            start, pod = self._start(place), self.observed.pods.get(place)
            if pod and _is_address(pod.address):
                peers.append(Peer(node=place.node, address=pod.address))
            elif start is None or (start.outcome is Outcome.FAILED and not self._is_out_of_patience):
                pending = True
        has_waited_enough = bool(peers) and self._age >= PEER_LIMIT
        return None if pending and not has_waited_enough else peers

    def _service(self) -> str | None:
        """Give the address of the check's Service. It is empty if there will be none, and None until that is known."""
        observed, refusal = self.observed, self.observed.service_refusal
        if NodeTest.SERVICE not in observed.tests or observed.addons.api_service is None:
            return ""
        if observed.service:
            return observed.service.spec.cluster_ip if _is_address(observed.service.spec.cluster_ip) else ""
        if refusal and (refusal.lasting or self._age >= self._patience):
            return ""
        if self._age >= STARTUP_LIMIT + self._patience + PEER_LIMIT:  # something keeps deleting it
            return ""
        self.decision.makes_service = bool(observed.pods or self.decision.pods)
        return None

    def _probe_from(self, view: NodeView, pod: Pod, peers: list[Peer], service: str) -> Probe:
        observed, api = self.observed, self.observed.addons.api_service
        has_backend = any(each.is_backend and each.address for each in observed.pods.values())
        has_proxy = observed.addons.has_kube_proxy or _has_built_in_proxy(view)
        tests_services = NodeTest.SERVICE in observed.tests or NodeTest.DNS in observed.tests
        if not (api and api.spec.ports and _is_address(api.spec.cluster_ip) and tests_services):
            api = None
        return Probe(
            pod_uid=pod.metadata.uid,
            address=pod.address,
            peers=tuple(peers) if NodeTest.POD_TO_POD in observed.tests else (),
            service=service if has_backend else "",
            api_service=api.spec.cluster_ip if api else "",
            api_port=api.spec.ports[0].port if api else 0,
            expects_proxy=has_proxy or bool(observed.check.spec.passed_before),
            dns=observed.addons.has_dns and NodeTest.DNS in observed.tests,
            gateway=enforcement.gateway_to_try(observed, view),
        )

    def _probe(self, view: NodeView, probe: Probe) -> Findings:
        """Judge the latest round of traffic that has ended, and have another sent if it failed."""
        assert view.host is not None
        rounds = [task for task in view.tasks if task.spec.probe]
        ended = [task for task in rounds if task.ended]
        is_sending = len(ended) < len(rounds)
        if is_sending and self._age >= 2 * STARTUP_LIMIT + self._patience:
            cause = f"Host {view.host.name} has not run its task. See: hostward host logs {view.host.name}"
            return dict.fromkeys(traffic.TESTS, not_checked(ResultReason.NO_AGENT, cause))
        findings: Findings = dict.fromkeys(traffic.TESTS)
        if ended and (sent := ended[-1].spec.probe):
            report = report_of(ended[-1])
            findings |= traffic.judge_traffic(self.observed, view.name, sent, report)
            tested = [findings[test] for test in traffic.TESTS if test in self.observed.tests]
            has_failed = any(each and each.outcome is Outcome.FAILED for each in tested)
            if not has_failed and not (report.error and len(ended) < 2):  # a pod may have been replaced under it
                return findings
            if has_failed and self._is_out_of_patience and _time_spent_on(ended) >= self._patience:
                return findings
        self.decision.ended = False
        if not is_sending:
            attempt = rounds[-1].spec.attempt + 1 if rounds else 1
            self.decision.tasks.append(new_task(self.observed.check, view.host, probe, attempt))
        return findings


def _time_spent_on(rounds: list[HostTask]) -> timedelta:
    """How long traffic has been failing. It counts from the first round, so a slow pod uses up none of the patience."""
    first, last = (task.metadata.creation_timestamp for task in (rounds[0], rounds[-1]))
    return (last - first if first and last else timedelta()) + timedelta(seconds=SECONDS_TO_FAIL)


def _own_image(view: NodeView) -> str:
    answers = (report_of(task).image for task in view.tasks if task.ended and not task.spec.probe)
    return view.listed_image or next(answers, "")


def _has_built_in_proxy(view: NodeView) -> bool:
    """k3s and RKE2 run kube-proxy with no DaemonSet."""
    return view.node is not None and distribution_in(view.node.status.node_info.kubelet_version) != "kubeadm"


def _why_no_agent(view: NodeView) -> str:
    host = view.host
    if host is None:
        return f"Node {view.name} has no Hostward agent to send test traffic."
    if is_paused(host):
        return f"Host {host.name} is paused, so it sends no test traffic."
    return "" if host.trusted and host.status.link else f"Host {host.name} is offline, so it sends no test traffic."


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return "%" not in text
