"""What can be seen of the lab's virtual machines without booting one. The rest is in tests/vm/."""

import json
import os
from types import SimpleNamespace

import pytest

from hostward.base.errors import InputError
from hostward.cli.shared import lab_machine
from hostward.lab import lifecycle, prerequisites, rootfs
from hostward.lab.record import Folder, VmRecord, cgroup_name
from hostward.lab.status import status
from hostward.lab.vm import base_image
from tests.support.lab import HOSTWARD, run
from tests.vm import host_state


@pytest.fixture
def lab_without_vms(tmp_path):
    """A folder whose record has only the fields that records had before there were virtual machines."""
    (tmp_path / "lab/hosts").mkdir(parents=True)
    record = {
        "format": "hostward-lab/1",
        "id": "0a1b2c3d",
        "cgroups": [str(tmp_path / cgroup_name("0a1b2c3d"))],
        "owner": [0, 0],
        "subnet": "10.213.7.0/24",
        "ports": {"link": 20001, "web": 20002, "health": 20003, "api": 20004, "mirror": 20005},
        "hosts": {"host-1": {"number": 1, "plugged": False, "enrolled": True}},
    }
    (tmp_path / "lab/lab.json").write_text(json.dumps(record))
    return Folder(tmp_path / "lab")


def test_an_older_record_opens_and_takes_a_virtual_machine_beside_its_containers(lab_without_vms):
    with lab_without_vms.editing() as record:
        record.add_host("vm-1", VmRecord(selinux=True))
    assert [(host.name, host.address, host.plugged, host.vm) for host in status(lab_without_vms).hosts] == [
        ("host-1", "10.213.7.11", False, None),
        ("vm-1", "10.213.7.12", True, VmRecord(cpus=2, firewalld=False, selinux=True)),
    ]
    assert lab_without_vms.load().host("host-1").enrolled
    assert lifecycle.down(lab_without_vms)


def test_a_host_that_exists_keeps_its_kind_and_settings(lab_without_vms):
    record = lab_without_vms.load()
    record.add_host("vm-1", VmRecord(selinux=True))
    record.add_host("vm-1", VmRecord(firewalld=True))
    record.add_host("host-1", VmRecord())
    assert (record.host("vm-1").vm, record.host("host-1").vm) == (VmRecord(selinux=True), None)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="virtual machines need x86-64")
def test_nothing_for_virtual_machines_is_installed_or_built_unless_they_are_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(prerequisites, "SYSTEM_PATH", str(tmp_path))
    monkeypatch.setattr(rootfs, "CACHE", tmp_path)
    monkeypatch.setattr(base_image, "CACHE", tmp_path)
    for word in ("qemu-system-x86", "socat", "virtual machines"):
        assert word not in lab_machine.pending_root_setup()
        assert word in lab_machine.pending_root_setup(vms=True)


def test_virtual_machines_are_refused_on_another_architecture(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine="aarch64"))
    with pytest.raises(InputError, match=r"this one is aarch64\. Leave out --vms"):
        lab_machine.pending_root_setup(vms=True)


@pytest.mark.parametrize(
    ("flags", "message"), [(["--selinux"], "Add --vms 1"), (["--hosts", "150", "--vms", "51"], "at most 200 hosts")]
)
def test_up_refuses_flags_that_do_not_fit_together_before_it_makes_anything(tmp_path, flags, message):
    done = run([*HOSTWARD, "lab", "up", "--dir", tmp_path / "lab", "--dry-run", *flags], check=False)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_the_comparison_of_a_host_names_what_went_and_came_but_not_a_new_modules_sysctls():
    before = {"swap": ["/dev/vdb 512M 7"], "sysctls": ["kernel/panic = 0", "vm/swappiness = 60"]}
    after = {"swap": ["/dev/vdb 512M -2"], "sysctls": ["kernel/panic = 10", "vm/swappiness = 60", "net/bridge/x = 1"]}
    assert host_state.differences(before, after) == [
        *("swap: + /dev/vdb 512M -2", "swap: - /dev/vdb 512M 7"),
        *("sysctls: - kernel/panic = 0", "sysctls: + kernel/panic = 10"),
    ]
