"""A dry run of a `lab` command, or of `fetch`, refuses what the real run would refuse."""

import os
import shutil

import pytest

from hostward.base.files import locked_folder
from hostward.lab import prerequisites
from hostward.lab.record import FORMAT, MAX_HOSTS, Folder, Record, cgroup_name
from tests.support.hub import hostward


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The folder of a lab whose `up` stopped early: host-1 is recorded, and nothing was made or started."""
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    folder = Folder(tmp_path / "lab")
    (folder.path / "hosts").mkdir(parents=True)
    record = Record(format=FORMAT, id="0a1b2c3d", cgroups=[str(tmp_path / cgroup_name("0a1b2c3d"))], owner=(0, 0))
    record.subnet = "10.213.7.0/24"
    record.add_host("host-1")
    folder.save(record)
    return folder


def dry_run(folder, *words):
    return hostward(folder.path.parent, "lab", *words, "--dir", folder.path, "--dry-run")


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        (["reboot", "host-1"], "is off"),
        (["power-on", "host-1"], "was never finished"),
        (["power-cut", "host-1"], "was never finished"),
        (["cluster-api"], "hub is not running"),
        (["kubeadm"], "no registry yet"),
    ],
)
async def test_a_lab_that_is_not_ready_for_the_command_is_refused(folder, words, refusal):
    assert refusal in (await dry_run(folder, *words)).error(1)


async def test_a_dry_run_that_passes_changes_nothing(folder):
    assert (await dry_run(folder, "unplug", "host-1")).code == 0
    assert folder.load().host("host-1").plugged


@pytest.mark.parametrize("verb", ["up", "down"])
async def test_a_folder_that_another_command_works_on_is_refused(folder, verb):
    with locked_folder(folder.path):
        assert "Another `lab up` or `lab down`" in (await dry_run(folder, verb)).error(1)


async def test_up_counts_the_hosts_that_the_lab_already_has(folder):
    assert f"at most {MAX_HOSTS} hosts" in (await dry_run(folder, "up", "--hosts", 0, "--vms", MAX_HOSTS)).error(2)


async def test_up_refuses_a_folder_below_a_file(folder):
    assert "is not a folder" in (await dry_run(Folder(folder.record_file / "lab"), "up")).error(2)


async def test_up_refuses_a_machine_that_allows_no_hosts(folder, monkeypatch):
    monkeypatch.setattr(prerequisites, "obstacle", lambda: "no namespaces")
    assert "no namespaces" in (await dry_run(Folder(folder.path.with_name("new")), "up")).error(1)


async def test_a_user_with_no_sudo_is_refused(folder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert "has no sudo" in (await dry_run(folder, "plug", "host-1")).error(1)


async def test_fetch_checks_its_folder_and_its_source(tmp_path):
    def fetch(target, *flags, mirror="none"):
        variables = {"HOSTWARD_STORE_MIRROR": mirror, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return hostward(tmp_path, "fetch", target, "--dry-run", *flags, **variables)

    (target := tmp_path / "site").mkdir()
    (tmp_path / "file").touch()
    assert (await fetch(target, "--hub-arch", "amd64")).code == 0
    assert "is not a folder" in (await fetch(tmp_path / "file/site")).error(2)
    assert "HOSTWARD_STORE_MIRROR must be" in (await fetch(target, mirror="ftp://mirror")).error(2)
    assert "Only the makers' release" in (await fetch(target, "--hub-arch", "arm64")).error(1)
    with locked_folder(target):
        assert "Another fetch" in (await fetch(target)).error(1)
    assert not any(target.iterdir())
