"""Tests the lab's record, and that `up` and `down` touch no folder or cgroup that is not the lab's."""

import json

import pytest

from hostward.base.errors import HostwardError, InputError
from hostward.base.files import draft_of, locked_folder
from hostward.lab import lifecycle
from hostward.lab.record import FORMAT, MAX_HOSTS, Folder, Record, cgroup_name


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lab").mkdir()
    return Folder(tmp_path / "lab")


@pytest.fixture
def record(tmp_path):
    cgroups = [str(tmp_path / cgroup_name("0a1b2c3d"))]
    return Record(format=FORMAT, id="0a1b2c3d", cgroups=cgroups, owner=(0, 0), subnet="10.213.7.0/24")


@pytest.mark.parametrize("record_text", [None, "", "[]", "{}", '{"format": "other/1"}', "\x00"])
def test_a_folder_that_is_not_a_labs_is_neither_used_nor_deleted(folder, record_text):
    (folder.path / "hosts").mkdir()
    (folder.path / "kubeconfig").write_text("mine")
    if record_text is not None:
        folder.record_file.write_text(record_text)
    before = sorted(folder.path.iterdir())
    for action in (lifecycle.check_folder, lifecycle.down):
        with pytest.raises(InputError):
            action(folder)
    assert sorted(folder.path.iterdir()) == before


def test_down_removes_only_the_labs_own_entries_and_follows_no_link(folder, record, tmp_path):
    folder.save(record)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/file").touch()
    folder.mirror.symlink_to(tmp_path / "elsewhere")
    (folder.path / "logs").mkdir()
    (folder.path / "notes").touch()
    assert lifecycle.down(folder)
    assert [path.name for path in folder.path.iterdir()] == ["notes"]
    assert (tmp_path / "elsewhere/file").exists()


def test_a_crash_while_the_first_record_was_written_leaves_a_usable_folder(folder):
    draft_of(folder.record_file).write_text('{"form')
    lifecycle.check_folder(folder)
    assert not lifecycle.down(folder)
    assert list(folder.path.iterdir()) == []


def test_down_is_refused_while_up_is_at_work(folder, record):
    folder.save(record)
    with locked_folder(folder.path), pytest.raises(HostwardError, match="is at work"):
        lifecycle.down(folder)
    assert folder.record_file.exists()


def test_a_record_that_names_another_cgroup_is_refused(folder, record, tmp_path):
    record.cgroups = [str(tmp_path / "user.slice")]
    folder.save(record)
    with pytest.raises(HostwardError, match="damaged"):
        lifecycle.down(folder)


def test_a_record_of_a_later_format_is_refused_by_name(folder):
    folder.record_file.write_text(json.dumps({"format": "hostward-lab/2"}))
    with pytest.raises(InputError, match="hostward-lab/2"):
        folder.load()


def test_a_full_lab_has_distinct_addresses_and_link_names_that_linux_accepts(record):
    for number in range(MAX_HOSTS):
        record.add_host(f"host-{number}")
    assert len({record.address, *map(record.host_address, record.hosts)}) == MAX_HOSTS + 1
    links = {record.bridge, record.unplugged_bridge, *map(record.host_link, record.hosts)}
    assert len(links) == MAX_HOSTS + 2
    assert max(map(len, links)) <= 15
    with pytest.raises(InputError, match="at most"):
        record.add_host("one-more")


@pytest.mark.parametrize("name", ["", "../up", "Host", "a b", "-a", "a\n"])
def test_a_name_that_cannot_be_a_folder_and_a_machine_name_is_refused(record, name):
    with pytest.raises(InputError):
        record.add_host(name)
