"""Tests the backup file's format, and the refusal of damaged or oversized files."""

import dataclasses
import gzip
import hashlib
import json
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hostward.api.restores import RestoreOptions
from hostward.base.certs import KeyPair, new_authority
from hostward.base.errors import HostwardError, InputError
from hostward.hub.backup import file, restore
from hostward.hub.backup.writer import waves
from tests.support import objects
from tests.support.policies import RESTORE_POLICIES
from tests.support.restore_scenario import backup_of

BACKUP = backup_of(objects.host(public_key="A" * 43 + "=", **objects.CLAIMED), objects.machine(), objects.task())
DATA = file.encode(BACKUP)
PLAIN = gzip.decompress(DATA.split(b"\n", 2)[2])
TEXT = st.text('az0./%"\\\n\x00é😀', max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=2) | st.dictionaries(TEXT, v, max_size=2))


def sealed(packed, version=1):
    return f"hostward-backup {version}\nsha256:{hashlib.sha256(packed).hexdigest()} {len(packed)}\n".encode() + packed


def refusal(data):
    with pytest.raises(InputError) as error:
        file.decode(data, "F")
    assert str(error.value).startswith("F ")
    assert "\n" not in str(error.value)
    return str(error.value)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=30)
@given(st.dictionaries(TEXT, TEXT, max_size=4))
def test_what_is_written_is_read(notes):
    backup = dataclasses.replace(
        BACKUP, items=(*BACKUP.items, backup_of(objects.host("g", annotations=notes)).items[2])
    )
    assert file.decode(file.encode(backup), "F") == backup


def test_a_file_that_is_cut_off_anywhere_is_refused():
    assert "not a Hostward backup" in refusal(b"")
    for length in range(1, len(DATA)):
        assert "cut off" in refusal(DATA[:length])


@given(st.integers(0, len(DATA) - 1), st.integers(1, 255))
def test_any_changed_byte_is_noticed(place, bits):
    refusal(DATA[:place] + bytes([DATA[place] ^ bits]) + DATA[place + 1 :])


@given(st.binary(min_size=1, max_size=200))
def test_other_bytes_are_refused_with_or_without_a_right_checksum(data):
    for each in data, DATA + data, sealed(data), sealed(gzip.compress(data)), sealed(gzip.compress(PLAIN) + data):
        refusal(each)


@settings(max_examples=300)
@given(st.data())
def test_whatever_is_in_a_file_it_is_refused_or_can_be_restored_from(data):
    document = json.loads(PLAIN)
    parent, key = data.draw(st.sampled_from(list(places(document))))
    if data.draw(st.booleans()):
        del parent[key]
    else:
        parent[key] = data.draw(VALUES)
    try:
        backup = file.decode(sealed(gzip.compress(json.dumps(document).encode())), "F")
    except InputError:
        return
    rewriter = restore.plan(backup, RESTORE_POLICIES, RestoreOptions())
    for item in (item for wave in waves(list(backup.items), rewriter.is_written_last) for item in wave):
        assert rewriter.manifest(item, {})["metadata"]["name"] == item.meta.name
        assert "link" not in rewriter.status(item, 1)


def test_a_newer_format_or_kind_asks_for_an_upgrade():
    assert "has format 2, and this Hostward reads 1" in refusal(sealed(b"anything", version=2))
    assert "HostTusk, which this Hostward does not know" in refusal(
        sealed(gzip.compress(PLAIN.replace(b"HostTask", b"HostTusk")))
    )


def test_a_backup_that_no_host_would_trust_is_refused():
    one, other = new_authority("a"), new_authority("b")
    mixed = dataclasses.replace(BACKUP, items=(BACKUP.items[0], backup_of().items[1]))
    for backup, words in [
        (backup_of(authority=KeyPair(one.certificate, other.key)), "do not belong together"),
        (mixed, "do not belong together"),
        (dataclasses.replace(BACKUP, items=BACKUP.items[1:]), "hub-ca is missing"),
        (dataclasses.replace(BACKUP, items=BACKUP.items * 2), "twice"),
    ]:
        assert words in refusal(file.encode(backup))


def test_the_limits_hold_both_ways(monkeypatch, tmp_path):
    monkeypatch.setattr(file, "UNPACKED_LIMIT", 2**20)
    assert "unpacks to more than the limit of 1 MiB" in refusal(sealed(gzip.compress(b" " * 2**21 + PLAIN)))
    assert "damaged" in refusal(sealed(gzip.compress(b'{"objects":[{"a":' + b"[" * 100_000)))
    with pytest.raises(HostwardError, match="would pass the limit"):
        file.encode(backup_of(objects.host(annotations={"a": "x" * 2**20})))
    monkeypatch.setattr(file, "FILE_LIMIT", 100)
    (tmp_path / "b").write_bytes(DATA)
    with pytest.raises(InputError, match="larger than the limit"):
        file.read(tmp_path / "b")


def test_only_a_backup_is_written_over_and_no_one_else_can_read_it(tmp_path):
    path = tmp_path / "b"
    path.write_text("apiVersion: v1\n")
    for place in path, tmp_path, tmp_path / "missing/b":
        with pytest.raises(InputError):
            file.check_place(place)
    path.write_bytes(DATA[:50])
    path.chmod(0o644)
    file.check_place(path)
    file.write(path, DATA)
    assert (file.read(path), stat.S_IMODE(path.stat().st_mode), list(tmp_path.iterdir())) == (BACKUP, 0o600, [path])
