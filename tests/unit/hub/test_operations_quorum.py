import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.cluster_locks import Slot, SlotState
from hostward.api.operations import Requester
from hostward.hub.deletion.quorum import objection
from hostward.hub.operations.quorum import risk_of_downtime
from hostward.hub.workloads.etcd import Member
from tests.unit.hub.features.test_quorum import node


def slot(name, kind="NodeMaintenance", state=SlotState.ACTIVE):
    return Slot(node=name, holder=Requester(kind=kind, name=name), state=state)


def cluster(planes):
    """A capital letter is a healthy control plane."""
    return [node(n.lower(), n.isupper()) for n in planes], [Member(n.lower(), n.isupper()) for n in planes]


@pytest.mark.parametrize("knows_members", [True, False])
@pytest.mark.parametrize(
    ("planes", "busy", "waits_for"),
    [
        ("A", "", None),
        ("AB", "", None),
        ("AB", "b", ("b",)),
        ("Ab", "", ()),
        ("ABC", "", None),
        ("ABC", "a", None),
        ("ABC", "b", ("b",)),
        ("AbC", "b", ("b",)),
        ("AbC", "", ()),
        ("aB", "", None),
        ("aBC", "", None),
        ("aBC", "b", ("b",)),
        ("abc", "b", ()),
        ("aBCDE", "b", None),
        ("ABCD", "b", ("b",)),
        ("ABCDE", "b", None),
        ("ABCDE", "bc", ("b", "c")),
        ("ABcDE", "b", ()),
    ],
)
def test_when_the_first_control_plane_may_go_down(planes, busy, waits_for, knows_members):
    nodes, members = cluster(planes)
    risk = risk_of_downtime("a", map(slot, busy), nodes, members if knows_members else [])
    assert (risk and risk.waits_for) == waits_for


def test_etcds_word_counts_over_that_of_a_node_which_is_still_ready():
    assert risk_of_downtime("a", [], cluster("ABC")[0], cluster("AbC")[1])


def test_members_with_other_names_than_their_nodes_do_not_switch_the_guard_off():
    assert risk_of_downtime("a", [slot("b")], cluster("ABC")[0], cluster("XYZ")[1])


def test_a_deletion_that_has_left_etcd_does_not_keep_a_lone_member_from_its_reboot():
    assert risk_of_downtime("a", [slot("b", "HostwardMachine")], cluster("Ab")[0], cluster("A")[1]) is None


@pytest.mark.parametrize(
    ("planes", "other", "reason"),
    [
        ("ABC", slot("b"), "QuorumAtRisk"),
        ("ABC", slot("b", state=SlotState.RESERVED), "QuorumAtRisk"),
        ("ABC", slot("b", "HostwardMachine"), "WaitingForControlPlane"),
        ("ABC", slot("a"), None),
        ("aBC", slot("b"), None),
        ("ABCDE", slot("b"), None),
    ],
)
def test_when_the_first_control_plane_may_be_deleted(planes, other, reason):
    why = objection({"a"}, (), *cluster(planes), {}, [other])
    assert (why and why.reason) == reason


@given(st.integers(3, 7), st.lists(st.tuples(st.sampled_from(["down", "delete", "end"]), st.sampled_from("abcdefg"))))
def test_no_series_of_operations_leaves_three_or_more_members_without_a_majority(size, requests):
    """A node with a slot may be down at any moment, although every member still looks healthy."""
    planes, slots = "ABCDEFG"[:size], {}
    for request, name in requests:
        if name.upper() not in planes:
            continue
        if request == "end":
            slots.pop(name, None)
        elif request == "down" and not risk_of_downtime(name, slots.values(), *cluster(planes)):
            slots[name] = slot(name)
        elif request == "delete" and not objection({name}, (), *cluster(planes), {}, list(slots.values())):
            planes = planes.replace(name.upper(), "")
            slots.pop(name, None)
            assert len(planes) - len(slots) > len(planes) // 2
        assert len(planes) - len(slots) > len(planes) // 2 or (len(planes) < 3 and len(slots) == 1)
