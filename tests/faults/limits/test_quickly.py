"""Tries the limits that are easy to get wrong by one, at sizes small enough for every test run."""

import hashlib
import tracemalloc
from types import SimpleNamespace

import pytest

from hostward.agent import trees
from hostward.base.errors import HostwardError
from hostward.base.files import read_input
from hostward.hub.backup import file
from hostward.hub.features.capabilities.topology import graph
from hostward.install.downloads import release_sources
from hostward.kube import client
from tests.faults.limits import bombs, parts
from tests.faults.limits.cases import number_in, outcome
from tests.support.memory import MIB


@pytest.mark.parametrize(
    ("name", "smaller"),
    [
        ("leases", None),
        ("budgets", None),
        ("edges", (graph, "MAX_EDGES", 201)),
        ("pages_of_a_list", (client, "UNTRUSTED_LIST_LIMIT", 3 * MIB)),
        ("files_in_a_folder", (trees, "SNAPSHOT_LIMIT", 3)),
    ],
)
async def test_one_too_many_is_refused(name, smaller, monkeypatch, tmp_path):
    (case,) = (each for each in parts.CASES if each.name == name)
    most, site = smaller[2] if smaller else number_in(case.figure), SimpleNamespace(folder=tmp_path)
    if smaller:
        monkeypatch.setattr(*smaller)
    with pytest.raises(HostwardError, match=r"limit of|more than"):
        await outcome(getattr(parts, name), site, most + 1)
    if name != "edges":
        await outcome(getattr(parts, name), site, most)


@pytest.mark.parametrize(("limit", "words"), [(1_000_000, "1,000,000 bytes"), (MIB, "1 MiB"), (2048, "2 KiB")])
def test_a_files_limit_is_named_exactly(tmp_path, limit, words):
    (tmp_path / "a").write_bytes(bytes(limit + 1))
    with pytest.raises(HostwardError, match=f"limit of {words}"):
        read_input(tmp_path / "a", limit)


async def test_a_list_of_checksums_that_is_too_long_is_not_called_empty():
    async with parts.answering(parts.json_of(MIB + 1, f"{'0' * 64}  k3s\n")) as url:
        with pytest.raises(HostwardError, match="limit of 1 MiB"):
            await release_sources.find_artifacts("k3s", url, "v1.34.3+k3s1", images=False)


def test_a_backup_that_unpacks_to_too_much_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(file, "UNPACKED_LIMIT", 100 * MIB)
    packed = bombs.gzipped(101 * MIB)
    data = f"hostward-backup 1\nsha256:{hashlib.sha256(packed).hexdigest()} {len(packed)}\n".encode() + packed
    tracemalloc.start()
    try:
        with pytest.raises(HostwardError, match="limit of 100 MiB"):
            file.decode(data, "It")
        assert tracemalloc.get_traced_memory()[1] < 50 * MIB
    finally:
        tracemalloc.stop()
