"""Tests which control planes may be removed without the loss of the etcd quorum."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from hostward.api.core import Node, NodeAddress, NodeStatus
from hostward.api.machines import ApiProxyStatus
from hostward.api.meta import Condition, ObjectMeta
from hostward.hub.deletion.quorum import objection
from hostward.hub.workloads.etcd import Member
from tests.support.objects import machine


def node(name, ready=True):
    conditions = (Condition(type="Ready", status=str(ready)),)
    status = NodeStatus(conditions=conditions, addresses=(NodeAddress(type="InternalIP", address=f"ip-{name}"),))
    return Node(metadata=ObjectMeta(name=name, labels={"node-role.kubernetes.io/control-plane": ""}), status=status)


def reason(planes, going, gone="", endpoint="", etcd=True):
    """A capital letter is a healthy control plane."""
    members = [Member(name.lower(), name.isupper()) for name in planes] if etcd else []
    why = objection(
        set(going), set(gone), [node(n.lower(), n.isupper()) for n in planes], members, {f"ip-{endpoint}": ()}
    )
    return why and why.reason


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (("A", "a"), "LastControlPlane"),
        (("a", "a"), "LastControlPlane"),
        (("AB", "b"), None),
        (("Ab", "a"), "LastControlPlane"),
        (("ABC", "c"), None),
        (("ABC", "bc"), None),
        (("ABC", "abc"), "LastControlPlane"),
        (("AbC", "c"), "QuorumAtRisk"),
        (("AbC", "b"), None),
        (("ABC", "c", "b"), "QuorumAtRisk"),
        (("ABcdE", "e"), "QuorumAtRisk"),
        (("ABC", "a", "", "a"), "HoldsEndpoint"),
        (("AB", "a", "b", "", False), "LastControlPlane"),
        (("AbC", "c", "", "", False), None),
        (("AbC", "w"), None),
    ],
)
def test_who_may_go(case, expected):
    assert reason(*case) == expected


def test_a_learner_is_no_help():
    members = [Member("a", True), Member("b", True, votes=False)]
    assert objection({"a"}, (), [node("a"), node("b")], members, {}).reason == "LastControlPlane"


@given(st.lists(st.booleans(), min_size=1, max_size=7), st.lists(st.sampled_from("abcdefg")))
def test_no_series_of_allowed_deletions_ends_a_majority(health, deletions):
    planes = "".join(name.upper() if well else name for name, well in zip("abcdefg", health, strict=False))
    for deleted in deletions:
        if deleted in planes.lower() and reason(planes, deleted) is None:
            planes = planes.replace(deleted, "").replace(deleted.upper(), "")
            assert 2 * sum(map(str.isupper, planes)) > len(planes)


@pytest.mark.parametrize(("addresses", "held"), [({"ip-a"}, True), ({"ip-a", "ip-b"}, False), (set(), False)])
def test_a_name_is_held_by_a_node_if_it_leads_nowhere_else(addresses, held):
    why = objection({"a"}, (), [node("a"), node("b")], (), {"k8s.example": addresses})
    assert (why and why.reason) == ("HoldsEndpoint" if held else None)


@pytest.mark.parametrize(
    ("going", "addresses", "expected"),
    [("a", set(), "HoldsEndpoint"), ("b", set(), None), ("a", {"ip-of-a-balancer"}, None)],
)
def test_a_name_that_cannot_be_resolved_keeps_the_node_that_started_the_cluster(going, addresses, expected):
    why = objection({going}, (), [node("a"), node("b")], (), {"k8s.example": addresses}, first_node="a")
    assert (why and why.reason) == expected


def test_a_member_that_was_asked_to_leave_is_not_counted_on():
    nodes, members = [*map(node, "abc")], [Member("a", True, leaving=True), Member("b", True), Member("c", True)]
    assert objection({"b"}, (), nodes, members, {}).reason == "QuorumAtRisk"
    assert objection({"a"}, (), nodes, members, {}) is None


@pytest.mark.parametrize(
    ("known", "is_ready", "expected"),
    [(("ip-a",), True, "HoldsEndpoint"), (("ip-a", "ip-b"), True, None), (("ip-a",), False, None), ((), True, None)],
)
def test_a_control_plane_stays_while_a_working_node_knows_no_other(known, is_ready, expected):
    worker = replace(node("w", is_ready), metadata=ObjectMeta(name="w"))
    its_machine = machine(status={"node": "w", "api_proxy": ApiProxyStatus(servers=known)})
    why = objection({"a"}, (), [node("a"), node("b"), worker], (), {}, machines=[its_machine])
    assert (why and why.reason) == expected
