"""Tests where the lab puts its cgroups."""

from pathlib import Path

import pytest

from hostward.base.errors import HostwardError
from hostward.lab.cgroups import Cgroup, own_v1_cgroups
from hostward.lab.processes import run

HYBRID = """\
25 1 0:22 / /sys/fs/cgroup ro shared:9 - tmpfs tmpfs ro,mode=755
26 25 0:23 / /sys/fs/cgroup/unified rw shared:10 - cgroup2 cgroup2 rw,nsdelegate
27 25 0:24 / /sys/fs/cgroup/systemd rw shared:11 - cgroup cgroup rw,xattr,name=systemd
28 25 0:25 / /sys/fs/cgroup/cpu,cpuacct rw shared:12 - cgroup cgroup rw,cpu,cpuacct
29 25 0:26 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
30 25 0:27 / /sys/fs/cgroup/pids rw - cgroup cgroup rw,pids
31 1 0:27 / /mnt/elsewhere rw - cgroup cgroup rw,pids
"""
MEMBERSHIP = """\
5:net_cls:/
4:pids:/user.slice/a:b
3:memory:/docker/abc/job
2:cpu,cpuacct:/
1:name=systemd:/user.slice
0::/user.slice
"""


def test_on_v1_the_lab_goes_below_the_callers_cgroup_in_each_hierarchy():
    found = [str(path.relative_to("/sys/fs/cgroup")) for path in own_v1_cgroups(HYBRID, MEMBERSHIP)]
    assert found == ["pids/user.slice/a:b", "unified/user.slice", "systemd/user.slice", "cpu,cpuacct", "memory/job"]


def test_a_machine_without_the_pids_controller_is_told_so():
    with pytest.raises(HostwardError, match="pids"):
        own_v1_cgroups(HYBRID.replace("pids", "freezer"), MEMBERSHIP)


def test_a_command_does_not_run_once_its_cgroup_is_gone(tmp_path):
    with pytest.raises(HostwardError):
        run(["touch", tmp_path / "ran"], inside=Cgroup([Path(tmp_path, "gone")]))
    assert not (tmp_path / "ran").exists()
