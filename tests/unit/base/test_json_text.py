"""Tests how JSON that is nested too deeply is found and cut."""

import json

from hypothesis import given
from hypothesis import strategies as st

from hostward.base.json_text import cut_nesting

TEXTS = st.text('[]{}"\\a', max_size=4)
VALUES = st.recursive(TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3))


def without_levels_past(levels, value):
    if isinstance(value, str):
        return value
    if not levels:
        return None
    if isinstance(value, list):
        return [without_levels_past(levels - 1, each) for each in value]
    return {name: without_levels_past(levels - 1, each) for name, each in value.items()}


@given(VALUES, st.integers(1, 3))
def test_cutting_takes_only_what_is_too_deep_and_is_not_misled_by_brackets_in_text(value, levels):
    assert json.loads(cut_nesting(json.dumps(value).encode(), levels)) == without_levels_past(levels, value)
