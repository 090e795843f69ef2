"""Replays the inputs that fuzzing has found, and checks the fuzzer's samples. `make fuzz` does the fuzzing."""

import pytest

from tests.fuzz.targets import TARGETS

DEEP = b"[" * 100_000 + b"]" * 100_000
TOKEN = TARGETS["token"].samples()[1]


@pytest.mark.parametrize("name", TARGETS)
def test_each_sample_is_taken(name):
    """A sample that is refused would keep the fuzzer from getting past the parser's first checks."""
    samples = TARGETS[name].samples()
    assert samples
    for sample in samples:
        TARGETS[name].read(sample)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("token", TOKEN.replace(b",7444,", b",74404,"), "damaged"),
        ("setting-state", b'{"unknown":' + DEEP + b"}", "nested too deeply"),
        ("setting-state", b'{"repair":{"at":1,"what":"\xff"}}', "UTF-8"),
        ("users-setting", b'{"version":1,"accounts":' + DEEP + b"}", "nested too deeply"),
        ("users-setting", b'{"version":1,"accounts":[],"claim":"\xff"}', "UTF-8"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_what_once_passed_or_ended_in_another_error_is_refused_with_its_cause(name, data, words):
    with pytest.raises(TARGETS[name].refusals, match=words):
        TARGETS[name].read(data)
