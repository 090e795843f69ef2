"""Tests the parsing and matching of label selectors, and the validation of labels."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api.selectors import Requirement, Selector, parse_labels, parse_selector
from hostward.base.errors import InputError

keys = st.sampled_from(["a", "b", "example.com/in"])
values = st.sampled_from(["", "1", "in", "x.y"])
labels = st.dictionaries(keys, values)
requirements = st.builds(
    Requirement, key=keys, operator=st.sampled_from(["In", "NotIn"]), values=st.lists(values, min_size=1).map(tuple)
) | st.builds(Requirement, key=keys, operator=st.sampled_from(["Exists", "DoesNotExist"]), values=st.just(()))


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("site=leeds", True),
        ("site == leeds , rack in (3, 4)", True),
        ("site=leeds,site=york", False),
        ("site!=leeds", False),
        ("tier!=db", True),
        ("tier notin (db)", True),
        ("tier in (db)", False),
        ("rack,!tier", True),
        ("!rack", False),
    ],
)
def test_selectors_mean_what_they_do_in_kubectl(text, matches):
    assert parse_selector(text).matches({"site": "leeds", "rack": "4"}) is matches


@given(labels, st.lists(requirements, max_size=3), labels)
def test_a_selector_means_the_same_after_being_written_out(wanted, tests, found):
    selector = Selector(match_labels=wanted, match_expressions=tuple(tests))
    assert parse_selector(str(selector)).matches(found) == selector.matches(found)


@given(st.text("ab=!,() in", max_size=12))
def test_text_that_is_not_refused_never_selects_everything_by_accident(text):
    with contextlib.suppress(InputError):
        assert (parse_selector(text) == Selector()) == (not text.strip())


@pytest.mark.parametrize("pairs", [["a"], ["=b"], ["a=b c"], ["a=" + "x" * 64], ["a=1", "a=2"], ["A/b=c"]])
def test_bad_labels_are_refused(pairs):
    with pytest.raises(InputError):
        parse_labels(pairs)
