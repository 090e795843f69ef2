"""Fuzz one parser: `python -m tests.fuzz.one TARGET FOLDER [libFuzzer's flags]`."""

import contextlib
import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["hostward"]):
    from tests.fuzz.targets import TARGETS

_VALUE = re.compile(rb'"[^"\\]*"|\[[^\[\]]*\]|\{[^{}]*\}|[-\w./=+]+')
_ODD_VALUES = (
    *(b"null", b"true", b"[]", b"{}", b"[null]", b'{"a":1}', b'""', b"0", b"-1", b"1.5", b"1e999", b"9" * 20),
    *(b"9" * 5000, b'"\\ud800"', b'"\xff"', b'"a\\nb"', b'"\\u0000"', b'"\xe2\x80\xa8"', b"\xc2\xb2", b"\xd9\xa3"),
    *(b"[" * 3000 + b"]" * 3000, b'"0001-01-01T00:00:00+01:00"', b'"9999-12-31T23:59:59-01:00"', b"2020-13-45"),
    *(b".nan", b"0o9", b"0x", b"1:2:3", b"!!binary a", b"!!set {a}", b"&a [*a]", b"{[a]: b}", b"{1: a}", b"{{ a }}"),
)


def mutate(data, most, seed):
    """Mutate an input. Half of the time swap a whole value, since JSON and YAML are parsed in C, with no coverage."""
    chance = random.Random(seed)
    if chance.random() < 0.5 and (values := list(_VALUE.finditer(data))):
        old = chance.choice(values)
        new = chance.choice(_ODD_VALUES) if chance.random() < 0.7 else chance.choice(values)[0]
        return (data[: old.start()] + new + data[old.end() :])[:most]
    return atheris.Mutate(data, most)


def main(name, folder, *flags):
    target, corpus = TARGETS[name], Path(folder) / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(target.samples()):
        (corpus / f"sample-{number}").write_bytes(sample)

    def run(data):
        with contextlib.suppress(*target.refusals):
            target.read(data)

    atheris.Setup([name, str(corpus), f"-artifact_prefix={folder}/", *flags], run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
