"""The parts of kube/ that do no I/O."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.core import Node
from hostward.api.meta import Condition, ObjectMeta
from hostward.kube.cache import Cache, Index, IndexView
from hostward.kube.codec import merge_patch
from hostward.kube.conditions import merge_conditions
from hostward.kube.events import QUEUE_SIZE, Correlator, Recorder, new_event
from hostward.kube.lease import Election

MONDAY, TUESDAY = datetime(2026, 1, 5, tzinfo=UTC), datetime(2026, 1, 6, tzinfo=UTC)


def node(name="a", **metadata):
    return Node(metadata=ObjectMeta(name=name, **metadata))


def conditions(**statuses):
    return [Condition(type=type_, status=status) for type_, status in statuses.items()]


def test_only_a_flip_moves_a_conditions_time():
    old = merge_conditions((), conditions(Same="True", Flips="True", Goes="True"), 1, MONDAY)
    new = merge_conditions(old, conditions(New="True", Flips="False", Same="True"), 2, TUESDAY)
    assert [(c.type, c.last_transition_time, c.observed_generation) for c in new] == [
        ("Same", MONDAY, 2),
        ("Flips", TUESDAY, 2),
        ("New", TUESDAY, 2),
    ]
    assert merge_conditions(new, reversed(new), 2, MONDAY) == new


def test_a_condition_is_cut_to_the_limits():
    long = Condition(type="A", status="True", reason="Two words" * 200, message="é\udc80" * 40000)
    (cut,) = merge_conditions((), [long], 1, MONDAY)
    assert (len(cut.reason), " " in cut.reason) == (1024, False)
    assert 32760 < len(cut.message.encode()) <= 32768


documents = st.recursive(st.integers(0, 2), lambda inner: st.dictionaries(st.sampled_from("ab"), inner), max_leaves=6)


def patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {name: patched(target.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}


@given(documents, documents)
def test_a_merge_patch_turns_old_into_new_and_is_empty_for_no_change(old, new):
    patch = merge_patch({"status": old}, {"status": new})
    assert patched({"status": old}, patch) == {"status": new}
    assert bool(patch) == (old != new)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("12"), st.none() | st.sets(st.sampled_from("xy")))))
def test_an_index_always_matches_a_scan(changes):
    cache = Cache()
    by_label = Index(Node, lambda obj: obj.metadata.labels)
    cache.add_index(by_label)
    view = IndexView(cache.indexes[by_label], "x")
    for name, uid, labels in changes:
        obj = node(name, uid=uid, labels=dict.fromkeys(labels or (), ""))
        cache.put(obj.key, None if labels is None else obj)
        scan = {key: each for key, each in cache.objects.items() if "x" in each.metadata.labels}
        assert ({each.key: each for each in view}, len(view), obj in view) == (scan, len(scan), obj.key in scan)
        assert all(cache.indexes[by_label].buckets.values())


def event(message, obj=None):
    return new_event(obj or node(), "Normal", "Seen", message, "test")


def test_a_flood_of_events_is_cut_to_a_trickle_that_keeps_the_count():
    correlator = Correlator()
    assert [bool(correlator.fold(event("x"), 0)) for _ in range(30)] == [True] * 25 + [False] * 5
    assert correlator.fold(event("x", node("b")), 0).count == 1
    assert correlator.fold(event("x"), 301).count == 31


def test_events_that_differ_only_in_message_are_merged_from_the_tenth():
    correlator = Correlator()
    folded = [correlator.fold(event(str(n)), n) for n in range(12)]
    assert len({each.name for each in folded}) == 10
    assert (folded[-1].count, folded[-1].message) == (3, "(combined from similar events): 11")
    assert correlator.fold(event("later"), 1000).message == "later"


def test_recording_never_blocks_or_fails_when_nothing_is_being_written():
    recorder = Recorder(None, "test")
    for n in range(QUEUE_SIZE + 1):
        recorder.normal(node(f"n{n}"), "Seen", "x")


@pytest.mark.parametrize("timings", [{"duration": 10}, {"retry": 9}, {"retry": 0}])
def test_an_election_refuses_timings_that_contradict_each_other(timings):
    with pytest.raises(ValueError, match="duration > renew_deadline"):
        Election(None, "default", "hub", "a", **timings)
