"""Tests the YAML reader and its limits."""

import contextlib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.bounded_yaml import load_yaml
from hostward.base.errors import InputError


def load(text):
    return load_yaml(text, "It", 2**20)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=15,
)


@given(values, st.sampled_from([True, False]))
def test_reads_what_pyyaml_reads(value, flow):
    text = yaml.safe_dump(value, default_flow_style=flow)
    assert load(text) == yaml.safe_load(text)


@given(st.lists(st.sampled_from([*"[]{}:,-?|>'\"#\n\t\0 a1", "&a ", "*a", "<<: ", "!!int ", "!!bool ", "0x_", "---"])))
def test_any_text_gives_a_value_or_an_input_error(pieces):
    with contextlib.suppress(InputError):
        load("".join(pieces))


def test_merges_and_knows_each_keys_line():
    text = "a: &a {x: 1, y: 2}\nb:\n  y: 3\n  <<: [*a, {x: 9, z: 4}]\n"
    assert load(text) == yaml.safe_load(text)
    assert load(text)["b"].lines == {"x": 1, "y": 3, "z": 4}


def test_depth_may_reach_the_limit():
    assert load("[" * 100 + "]" * 100)


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
LADDER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
REFUSED = {
    "deep": ("[" * 101 + "]" * 101, "100 levels"),
    "very deep": ("[" * 100_000, "100 levels"),
    "deep by aliases": (LADDER, "100 levels"),
    "many by aliases": (LAUGHS, "50,000 values"),
    "long by aliases": (f"- &a {'x' * 2**17}\n" + "- *a\n" * 8, "1 MiB"),
    "cycle": ("&a [*a]", "no finished anchor"),
    "repeated key": ("a: hunter2\nb: 1\na: 2", r"`a` twice \(line 3\)"),
    "long number": ("1:" * 1000 + "1", "100 digits"),
    "python tag": ("!!python/name:os.getcwd hunter2", "tag"),
    "wrong tag": ("!!int hunter2", "not a valid int"),
    "two documents": ("a: 1\n---\nb: hunter2", "second YAML document"),
    "syntax": ("a: 1\nb: hunter2: x", r"not valid YAML \(line 2\)"),
    "control": ("a: hunter2\x01", "control character"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses_by_name_and_quotes_nothing(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)
