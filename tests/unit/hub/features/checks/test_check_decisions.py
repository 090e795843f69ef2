"""The pure decisions of a check, with a cluster that is simulated by values."""

import json
from dataclasses import replace as changed
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.checks import CheckPhase, ClusterCheck, ClusterCheckSpec, ClusterCheckStatus, NodeTest, Outcome
from hostward.api.core import DaemonEndpoints, KubeletEndpoint, Node, NodeAddress, NodeInfo, NodeSpec, NodeStatus
from hostward.api.hosts import Holder
from hostward.api.meta import ObjectMeta
from hostward.api.network_policy import EnforcerStatus
from hostward.api.tasks import HostTaskStatus, StepStatus, TaskPhase
from hostward.hub.features.checks import objects as kinds
from hostward.hub.features.checks import summary
from hostward.hub.features.checks.decide import STARTUP_LIMIT, next_step
from hostward.hub.features.checks.objects import Place, Pod, PodSpec, PodStatus
from hostward.hub.features.checks.observed import Addons, Clues, NodeView, Observed, Refusal, passed
from hostward.hub.features.checks.plan import MOST_BACKENDS, make_plan
from hostward.hub.features.checks.tasks import new_task, report_of
from hostward.hub.features.checks.workload import warnings_of
from hostward.kube.codec import decode_object
from tests.support import objects
from tests.support.objects import NOW

API = decode_object(
    b'{"metadata": {"name": "kubernetes"}, "spec": {"clusterIP": "10.96.0.1", "ports": [{"port": 443}]}}', kinds.Service
)
NO_NETWORK = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"


def node(name, ready=True, cordoned=False, why="", version="v1.34.3"):
    status = NodeStatus(
        conditions=objects.ready(ready, message=why),
        addresses=(NodeAddress(type="InternalIP", address=f"192.0.2.{ord(name[0])}"),),
        daemon_endpoints=DaemonEndpoints(kubelet_endpoint=KubeletEndpoint(port=10250)),
        node_info=NodeInfo(container_runtime_version="containerd://2.1.9", kubelet_version=version),
    )
    return Node(metadata=ObjectMeta(name=name), spec=NodeSpec(unschedulable=cordoned), status=status)


def host(name):
    return objects.host(name, online=True, machine=Holder(namespace="t", name=name, id=name), claim_id="c")


def finished(task, output):
    step = StepStatus(number=1, name="probe", phase=TaskPhase.SUCCEEDED, output=output)
    return replace(task, status=HostTaskStatus(phase=TaskPhase.SUCCEEDED, steps=(step,)))


class World:
    """Each pass takes a second, or five if a probe fails in it."""

    def __init__(self, names="abc", **spec):
        self.check = ClusterCheck(metadata=ObjectMeta(name="x", uid="u"), spec=ClusterCheckSpec(cluster="c", **spec))
        self.nodes = {name: node(name) for name in names}
        self.hosts = {name: host(name) for name in names}
        self.cut_off, self.stuck, self.answers = set(), set(), {}
        self.facts = {"addons": Addons(API, has_dns=True, has_kube_proxy=True), "default_network": True}
        self.clues, self.pods, self.tasks, self.service = Clues(), {}, [], None
        self.now, self.heals_at, self.enforcer = NOW, None, None

    @property
    def elapsed(self):
        return (self.now - NOW).total_seconds()

    def run(self):
        """The reason of each result that is no pass, by node and test."""
        plan, clues = make_plan(self.check.spec.nodes, self.nodes.values()), None
        while self.elapsed < 1800:
            views = {name: self._view(name) for name in {*self.nodes, *plan.tested}}
            seen = Observed(self.check, plan, views, NOW, NOW, pods=dict(self.pods), service=self.service, clues=clues)
            decision = next_step(changed(seen, **self.facts), self.now)
            if decision.ended:
                self.results = decision.results
                return {(each.node, each.test): each.reason for each in self.results if each.reason}
            clues = self.clues if decision.wants_clues else clues
            self._carry_out(decision, plan)
        raise AssertionError("the check does not end")

    def message(self, name, test):
        return next(each.message for each in self.results if (each.node, each.test) == (name, test))

    def _view(self, name):
        tasks = [task for task in self.tasks if task.spec.host == name]
        found = self.nodes.get(name), self.hosts.get(name)
        return NodeView(name, *found, tasks=tasks, kubelet=passed(""), enforcer=self.enforcer)

    def _carry_out(self, decision, plan):
        if self.heals_at is not None and self.elapsed >= self.heals_at:
            self.cut_off.clear()
        for place in decision.pods:
            manifest = kinds.pod_manifest(self.check, place, node("a"), "pause", is_backend=place in plan.backends)
            status = PodStatus(phase="Running", pod_ip=f"10.244.{ord(place.node)}.{2 + place.second}")
            metadata = ObjectMeta(name="p", uid=place.node, labels=manifest["metadata"]["labels"])
            self.pods[place] = Pod(metadata=metadata, status=PodStatus() if place.node in self.stuck else status)
        self.service = API if decision.makes_service else self.service
        outputs = [self._answer(task) for task in decision.tasks]
        made = (replace(task, metadata=replace(task.metadata, creation_timestamp=self.now)) for task in decision.tasks)
        self.tasks += map(finished, made, outputs)
        self.now += timedelta(seconds=5 if any("silent" in each for each in outputs) else 1)

    def _answer(self, task):
        probe, name = task.spec.probe, task.spec.host
        if probe is None:
            return json.dumps({"image": "registry.example/pause:3.10"})
        peers = {peer.address: "silent" if {name, peer.node} & self.cut_off else "ok" for peer in probe.peers}
        report = {"mtu": 1450, "peers": peers, "api": "ok", "service": "ok", "dns": "ok" if probe.dns else ""}
        return json.dumps(report | self.answers)


def for_traffic(name, reason):
    return {(name, test): reason for test in (NodeTest.POD_TO_POD, NodeTest.SERVICE, NodeTest.DNS)}


def test_a_healthy_cluster_passes_with_one_pod_and_one_probe_a_node():
    world = World()
    assert (world.run(), summary.phase_of(world.results), len(world.results)) == ({}, CheckPhase.PASSED, 15)
    assert (len(world.pods), sum(bool(task.spec.probe) for task in world.tasks)) == (3, 3)


def test_a_lone_node_talks_to_a_second_pod_of_its_own():
    world = World("a")
    assert (world.run(), set(world.pods)) == ({}, {Place("a"), Place("a", second=True)})
    assert "a second pod on the same node" in world.message("a", NodeTest.POD_TO_POD)


def test_a_node_that_is_cut_off_is_blamed_and_its_neighbours_are_not():
    world = World("abcde")
    world.cut_off = {"c"}
    assert (world.run(), world.elapsed >= 15) == ({("c", NodeTest.POD_TO_POD): "PodUnreachable"}, True)
    message = world.message("c", NodeTest.POD_TO_POD)
    assert "Pods on c cannot reach pods on b and d" in message
    assert "UDP port 4789 (VXLAN) both ways between 192.0.2.99 and 192.0.2.98" in message


def test_a_failure_that_ends_within_the_patience_does_not_count():
    world = World(patience="1m")
    world.cut_off, world.heals_at = {"a"}, 40
    assert (world.run(), 40 <= world.elapsed < 60) == ({}, True)


def test_a_broken_neighbour_fails_a_new_node_but_is_no_regression():
    new, upgraded = World(nodes=("a",)), World(nodes=("a",), passed_before=(NodeTest.POD_TO_POD,))
    new.cut_off = upgraded.cut_off = {"b"}
    assert new.run() == {("a", NodeTest.POD_TO_POD): "PodUnreachable"}
    assert "They do reach pods on c." in new.message("a", NodeTest.POD_TO_POD)
    assert (upgraded.run(), [each.test for each in upgraded.results]) == ({}, [NodeTest.POD_TO_POD])


@pytest.mark.parametrize(
    ("default_network", "before", "reason"),
    [(False, (), "DeniedByPolicy"), (True, (), "PodUnreachable"), (False, (NodeTest.POD_TO_POD,), "PodUnreachable")],
)
def test_a_policy_excuses_a_failure_only_where_it_could_be_the_cause(default_network, before, reason):
    world = World("ab", nodes=("a",), passed_before=before, patience="1m")
    world.cut_off, world.clues, world.facts["default_network"] = {"a"}, Clues(policy="deny-all"), default_network
    assert (world.run(), world.elapsed < 20) == ({("a", NodeTest.POD_TO_POD): reason}, reason == "DeniedByPolicy")


def test_what_the_cluster_lacks_is_not_checked_and_costs_no_patience():
    world = World("a", patience="5m")
    world.facts["addons"], world.answers = Addons(API), {"api": "unreachable"}
    assert world.run() == {("a", NodeTest.SERVICE): "NoServiceProxy", ("a", NodeTest.DNS): "NoDNS"}
    assert (summary.phase_of(world.results), world.elapsed < 10) == (CheckPhase.NOT_CHECKED, True)


@pytest.mark.parametrize("version", ["v1.34.3+k3s1", "v1.34.3+rke2r1"])
def test_services_must_work_where_kube_proxy_is_built_in(version):
    world = World("a")
    world.nodes["a"] = node("a", version=version)
    world.facts["addons"], world.answers = Addons(API), {"api": "unreachable"}
    assert world.run()["a", NodeTest.SERVICE] == "ServiceUnreachable"


def test_a_node_with_no_agent_borrows_its_neighbours_image_and_still_starts_a_pod():
    world = World("ab", nodes=("a",))
    del world.hosts["a"]
    assert (world.run(), Place("a") in world.pods) == (for_traffic("a", "NoAgent"), True)


def test_a_lasting_refusal_ends_the_check_at_once():
    world = World("a")
    world.facts["pod_refusal"] = Refusal("denied", lasting=True)
    assert world.run() == for_traffic("a", "PodRefused") | {("a", NodeTest.POD_START): "PodRefused"}
    assert (world.elapsed, world.tasks) == (0, [])


def test_a_service_that_never_appears_does_not_hold_the_check_up_for_ever():
    world = World("ab")
    world.facts["service"] = None
    assert world.run() == {}
    assert "No new Service could be tried" in world.message("a", NodeTest.SERVICE)


def test_a_warning_about_resolv_conf_is_not_taken_for_the_reason_that_a_pod_is_not_running():
    def event(uid, reason):
        fields = {"metadata": {"name": "e"}, "involvedObject": {"uid": uid}, "reason": reason, "message": reason}
        return decode_object(json.dumps(fields).encode(), kinds.Event)

    events = [event("a", "FailedCreatePodSandBox"), event("a", "DNSConfigForming"), event("b", "MissingClusterDNS")]
    assert warnings_of(events) == {"a": "FailedCreatePodSandBox"}


@pytest.mark.parametrize(("has_network", "reason"), [(False, "NoPodNetwork"), (True, "NodeNotReady")])
def test_a_missing_pod_network_is_a_failure_only_if_the_cluster_has_one(has_network, reason):
    world = World("a")
    world.nodes["a"], world.facts["has_pod_network"] = node("a", ready=False, why=NO_NETWORK), has_network
    assert (world.run()["a", NodeTest.POD_START], world.pods) == (reason, {})


@pytest.mark.parametrize("warnings", [{}, {"a": "failed to set bridge addr"}])
def test_a_pod_that_does_not_start_fails_sooner_if_the_kubelet_says_why(warnings):
    world = World()
    world.stuck, world.clues = {"a"}, Clues(warnings=warnings)
    assert world.run() == for_traffic("a", "NoPod") | {("a", NodeTest.POD_START): "PodNotStarted"}
    assert (world.elapsed < STARTUP_LIMIT.total_seconds()) == bool(warnings)
    assert ("bridge addr" in world.message("a", NodeTest.POD_START)) == bool(warnings)


@pytest.mark.parametrize(
    ("placed", "cordoned", "reason"), [("b", True, "DNSDown"), ("", False, "DNSDown"), ("", True, "DNSDrained")]
)
def test_dns_pods_that_the_nodes_own_drain_keeps_waiting_are_no_failure(placed, cordoned, reason):
    world = World("a", passed_before=(NodeTest.DNS,))
    world.nodes["a"], world.answers = node("a", cordoned=cordoned), {"dns": "refused"}
    world.clues = Clues(dns_pods=[Pod(metadata=ObjectMeta(name="coredns"), spec=PodSpec(node_name=placed))])
    assert world.run() == {("a", NodeTest.DNS): reason}


def test_a_dns_test_that_is_run_alone_is_not_excused_by_the_tests_that_are_left_out():
    world = World("ab", nodes=("a",), passed_before=(NodeTest.DNS,))
    world.answers = {"dns": "silent"}
    assert world.run() == {("a", NodeTest.DNS): "DNSUnreachable"}


@given(st.sets(st.sampled_from("abcdefgh"), min_size=1), st.data())
def test_every_check_ends_with_one_result_for_each_test_and_makes_no_task_twice(names, data):
    def some():
        return data.draw(st.sets(st.sampled_from(sorted(names)), max_size=2))

    before = tuple(data.draw(st.sets(st.sampled_from(NodeTest))))
    world = World(sorted(names), nodes=tuple(some()), passed_before=before)
    world.cut_off, world.stuck, world.facts["enforces_policies"] = some(), some(), True
    world.clues = Clues(warnings=dict.fromkeys(world.stuck, "no"))
    world.nodes |= {name: node(name, ready=False) for name in some()}
    for name in some():
        del world.hosts[name]
    world.run()
    expected = {(name, test) for name in world.check.spec.nodes or names for test in before or NodeTest}
    assert sorted((each.node, each.test) for each in world.results) == sorted(expected)
    assert len({task.name for task in world.tasks}) == len(world.tasks)


def test_the_plan_grows_with_the_nodes_and_not_with_their_pairs():
    plan = make_plan((), [node(f"n{number}") for number in range(2000)])
    assert (sum(map(len, plan.peers.values())), len(plan.places), len(plan.backends)) == (4000, 2000, MOST_BACKENDS)


def test_a_neighbour_that_is_cordoned_or_unready_or_leaving_is_passed_over():
    nodes = [node("a"), node("b", cordoned=True), node("c", ready=False), node("d"), node("e"), node("f")]
    assert make_plan(["a"], nodes, leaving={"d"}).peers == {"a": (Place("e"), Place("f"))}


@given(st.text() | st.recursive(st.none() | st.text(), lambda inner: st.dictionaries(st.text(), inner)).map(json.dumps))
def test_whatever_a_host_prints_is_read_as_a_report_with_no_passes(output):
    report = report_of(finished(new_task(World().check, host("a"), None), output))
    assert "ok" not in (report.api, report.dns, *report.peers.values())


def test_a_failed_check_is_repeated_at_growing_intervals_only_on_request():
    def pause(runs, **spec):
        status = ClusterCheckStatus(phase=CheckPhase.FAILED, runs=runs, ended_at=NOW)
        due = summary.next_run_at(replace(World(**spec).check, status=status))
        return due and (due - NOW).total_seconds()

    assert [pause(runs, until_passed=True) for runs in (1, 2, 3, 9, 10**6)] == [15, 30, 60, 300, 300]
    assert pause(1) is None


def test_a_large_clusters_status_is_bounded_and_keeps_its_failures():
    world = World("ab")
    world.cut_off = {"a"}
    world.run()
    results = [each for each in world.results if each.outcome is Outcome.PASSED] * 1000 + world.results
    assert (len(summary.shown(results)), summary.shown(results)[0].outcome) == (250, Outcome.FAILED)
    assert summary.verdict(results).message.endswith("(Likewise on 1 other node.)")


def enforcing(enforcer="Enforcing", **answers):
    world = World("a")
    world.nodes["a"] = replace(world.nodes["a"], spec=NodeSpec(pod_cidr="10.244.7.0/24"))
    world.facts["enforces_policies"], world.answers = True, {"policy": "ok", **answers}
    world.enforcer = EnforcerStatus(reason=enforcer, message="The cause.")
    return world


@pytest.mark.parametrize(
    ("world", "own_policy", "reason"),
    [
        (enforcing(), "", None),
        (enforcing(policy="not-denied"), "", "PolicyNotEnforced"),
        (enforcing(policy="not-denied"), "allow-all", "AllowedByPolicy"),
        (enforcing(policy="silent"), "", "NoGateway"),
        (enforcing("BridgeNotFiltered"), "", "PolicyNotEnforced"),
        (enforcing("AgentTooOld"), "", "AgentTooOld"),
    ],
)
def test_enforcement_passes_only_if_a_denial_was_seen_and_the_enforcer_has_no_fault(world, own_policy, reason):
    world.clues = Clues(policy_on_own_pods=own_policy)
    assert world.run() == ({("a", NodeTest.NETWORK_POLICY): reason} if reason else {})
    assert world.tasks[-1].spec.probe.gateway == ("" if reason == "AgentTooOld" else "10.244.7.1")


def test_where_policies_are_enforced_they_excuse_only_the_dns_and_a_failing_enforcer_is_named():
    world = enforcing(dns="silent", service="silent")
    world.clues = Clues(policy="deny-all")
    assert world.run() == {("a", NodeTest.SERVICE): "ServiceUnreachable", ("a", NodeTest.DNS): "DeniedByPolicy"}
    world = enforcing("LoginRefused", service="silent")
    assert world.run()["a", NodeTest.SERVICE] == "EnforcerFailing"
