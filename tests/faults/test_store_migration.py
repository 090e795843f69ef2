"""Data that the real etcd 3.4.16 wrote is migrated by the store's etcd, whatever goes wrong on the way."""

import asyncio
import itertools
import random
import shutil
import signal
import subprocess
import sys

import pytest

from hostward.base.errors import HostwardError, InputError
from hostward.base.files import sha256_of
from hostward.install.programs import control_plane, fetch
from hostward.install.store import bbolt, disk_space, embedded_store
from hostward.install.store.etcd_versions import Series, checked_version, series_of_data
from hostward.install.store.folder import DataFolder
from hostward.install.store.migration import Migration
from tests.support import earlier_release
from tests.support.standalone_etcd import standalone_etcd
from tests.support.store import CACHE

# Migrates a folder, and kills itself just before the Nth of the named operations.
KILLED = """
import asyncio, itertools, os, pathlib, signal, sys
from hostward.install.store.etcd_versions import checked_version
from hostward.install.store.folder import DataFolder
from hostward.install.store.migration import Migration

folder, bin_dir = DataFolder(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])
fatal, operations, counter = int(sys.argv[3]), sys.argv[4:], itertools.count(1)

def watch(event, arguments):
    if event in operations and next(counter) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

with folder.claimed():
    series, migration = checked_version(bin_dir / "etcd"), Migration(folder)
    sys.addaudithook(watch)
    asyncio.run(migration.bring_up_to_date(bin_dir, series))
    migration.discard_original()
"""
EVERY_CHANGE = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "shutil.copyfile", "subprocess.Popen", "os.kill")


@pytest.fixture(scope="module")
def old_bin():
    return asyncio.run(fetch(CACHE, earlier_release.ETCD)) / "bin"


@pytest.fixture(scope="module")
def new_bin():
    return asyncio.run(control_plane(CACHE))


@pytest.fixture(scope="module")
def original(tmp_path_factory, old_bin):
    """A folder of format 1 with a snapshot, a compaction and a lease, whose etcd was killed. Also gives its keys."""
    folder = DataFolder(tmp_path_factory.mktemp("original"))
    (folder.path / "hostward-format").write_text("1\n")
    with standalone_etcd(old_bin, folder, "--snapshot-count=50") as etcd:
        for number in range(160):
            etcd.put(f"key-{number % 120}", f"value {number} " * 50)
        etcd.delete("key-7")
        etcd.call("kv/compaction", revision=100, physical=True)
        etcd.put("leased", lease=etcd.call("lease/grant", TTL=86400)["ID"])
        keys = etcd.everything()
        etcd.process.send_signal(signal.SIGSTOP)
    assert list(folder.etcd.glob("member/snap/*.snap"))
    return folder, keys


def copy_of(original, path):
    shutil.rmtree(path, ignore_errors=True)
    subprocess.run(["cp", "--archive", "--sparse=always", original[0].path, path], check=True)
    return DataFolder(path)


def digests(member):
    return {path.relative_to(member): sha256_of(path) for path in member.rglob("*") if path.is_file()}


def entries(folder):
    return {path.name for path in folder.etcd.iterdir()}


async def migrate(folder, bin_dir, series=None):
    migration = Migration(folder)
    with folder.claimed():
        await migration.bring_up_to_date(bin_dir, series or checked_version(bin_dir / "etcd"))
    return migration


async def test_every_key_is_migrated_and_the_original_stays_until_it_is_discarded(original, new_bin, tmp_path):
    folder = copy_of(original, tmp_path / "data")
    before = digests(folder.etcd / "member")
    assert series_of_data(folder.etcd / "member") == (3, 4)
    migration = await migrate(folder, new_bin)
    assert (folder.is_outdated(), series_of_data(folder.etcd / "member")) == (False, (3, 5))
    assert digests(folder.etcd / "member.old") == before
    with standalone_etcd(new_bin, folder) as etcd:
        assert etcd.everything() == original[1]
    migration.discard_original()
    assert entries(folder) == {"member"}


@pytest.mark.parametrize(
    "operations",
    [
        pytest.param(("os.rename",), marks=pytest.mark.extended, id="at each rename"),
        pytest.param(EVERY_CHANGE, marks=pytest.mark.slow, id="at each change"),
    ],
)
async def test_after_kill_9_the_old_etcd_or_the_next_start_has_every_key(
    original, old_bin, new_bin, tmp_path, operations
):
    formats_met = set()
    for fatal in itertools.count(1):
        folder, keys = copy_of(original, tmp_path / "data"), original[1]
        command = [sys.executable, "-c", KILLED, folder.path, new_bin, str(fatal), *operations]
        code = (await asyncio.to_thread(subprocess.run, command)).returncode
        if code == 0:
            break
        assert code == -signal.SIGKILL
        formats_met.add(folder.is_outdated())
        if folder.is_outdated():  # the earlier Hostward would open it, and what that then writes must not be lost
            with standalone_etcd(old_bin, folder) as etcd:
                assert etcd.everything() == keys
                etcd.put("written after going back")
                keys = etcd.everything()
                etcd.process.terminate()
                etcd.process.wait()
        (await migrate(folder, new_bin)).discard_original()
        assert (entries(folder), series_of_data(folder.etcd / "member")) == ({"member"}, (3, 5))
        with standalone_etcd(new_bin, folder) as etcd:
            assert etcd.everything() == keys
    assert formats_met == {True, False}


async def test_a_migration_that_fails_changes_nothing(original, new_bin, tmp_path, monkeypatch):
    folder = copy_of(original, tmp_path / "data")
    (log,) = folder.etcd.glob("member/wal/*.wal")
    with log.open("r+b") as file:
        file.seek(2000)
        file.write(b"damaged" * 100)
    before = digests(folder.etcd)
    with monkeypatch.context() as patch:
        patch.setattr(disk_space, "free_bytes", lambda _: 2**27)
        with pytest.raises(HostwardError, match=r"Its data is unchanged.* A copy needs [0-9]+ MiB, and 128 are free"):
            await migrate(folder, new_bin)
    with pytest.raises(HostwardError, match=r"Its data is unchanged.* etcd failed 3 times"):
        await migrate(folder, new_bin)
    assert (folder.is_outdated(), digests(folder.etcd)) == (True, before)


async def test_data_behind_a_link_is_not_moved_off_its_disk(original, new_bin, tmp_path):
    folder = copy_of(original, tmp_path / "data")
    member = folder.etcd / "member"
    member.symlink_to(member.rename(tmp_path / "fast-disk"))
    with pytest.raises(HostwardError, match=r"Its data is unchanged.* is a link or a mount point"):
        await migrate(folder, new_bin)
    assert (folder.is_outdated(), list(folder.etcd.iterdir())) == (True, [member])


@pytest.mark.parametrize(
    ("etcd", "advice"), [(Series(3, 6), "once with etcd 3.5 first"), (Series(3, 3), "a folder with etcd 3.4")]
)
async def test_an_etcd_that_would_skip_a_version_or_go_back_is_refused(original, new_bin, etcd, advice):
    with pytest.raises(InputError, match=f"etcd 3.4 wrote the data .* {advice}"):
        await migrate(original[0], new_bin, etcd)
    assert (original[0].is_outdated(), entries(original[0])) == (True, {"member"})


async def test_a_folder_that_already_ran_on_todays_etcd_only_gets_the_new_format(new_bin, tmp_path):
    folder = DataFolder(tmp_path)
    (tmp_path / "hostward-format").write_text("1\n")
    with standalone_etcd(new_bin, folder) as etcd:
        while series_of_data(folder.etcd / "member") is None:
            etcd.put("key")
    await migrate(folder, new_bin)
    assert (folder.is_outdated(), entries(folder)) == (False, {"member"})


async def test_the_store_refuses_the_old_etcd_before_it_touches_the_folder(old_bin, tmp_path):
    with pytest.raises(InputError, match=r"is etcd 3\.4\.16, and the store needs 3\.5\.16 or newer"):
        async with embedded_store(tmp_path / "data", old_bin):
            pass
    assert not (tmp_path / "data").exists()


def test_a_damaged_database_never_makes_the_reader_raise(original, tmp_path):
    whole, damaged, chance = (original[0].etcd / "member/snap/db").read_bytes(), tmp_path / "db", random.Random(1)
    page_starts, answers = range(0, len(whole), 4096), set()
    for _ in range(300):
        data = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for start in chance.sample(page_starts, len(page_starts) // 3):
            place = start + chance.randrange(100)
            data[place : place + 4] = chance.randbytes(4)
        damaged.write_bytes(data)
        answers.add(bbolt.read_value(damaged, b"cluster", b"clusterVersion"))
    assert {None, b"3.4.0"} <= answers


def test_the_reader_follows_a_tree_of_several_pages(original):
    """A key of etcd's bucket `key` is a revision, and the value holds what was put."""
    revision = int(original[1]["key-119"]["mod_revision"]).to_bytes(8) + b"_" + bytes(8)
    assert b"value 119 " in bbolt.read_value(original[0].etcd / "member/snap/db", b"key", revision)
    assert bbolt.read_value(original[0].etcd / "member/snap/db", b"key", b"no such key") is None
