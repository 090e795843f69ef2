"""What an install brings to a host, and what it leaves alone."""

import pytest

from hostward.wire.examination import VOLUME_NOTES
from tests.support.lab_site import SCRATCH, assert_as_before, disk, main_pid, output_of

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended

# A lab host may not touch the machine's swap. These stand in for the two programs, on its private /proc/swaps.
SWAP_TOOLS = {
    "swapoff": "echo 'Filename Type Size Used Priority' >/proc/swaps",
    "swapon": 'echo "$1 partition 1024 0 -2" >>/proc/swaps',
}


def test_a_bare_host_is_refused_when_told_to_change_nothing_and_otherwise_gets_all_and_loses_all(site):
    host = site.lab.add_host(bare=True, unpacked=True)
    host.enrol()
    for name, line in SWAP_TOOLS.items():
        host.write(f"/usr/local/sbin/{name}", f"#!/bin/sh\n{line}\n", 0o755)
    host.sh("/usr/local/sbin/swapon /dev/simulated")
    host.write("/opt/cni/bin/portmap", host.read_bytes("/bin/true"), 0o755)
    host.write("/opt/cni/bin/the-owners", "")
    host.write("/etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')  # as Docker's package leaves it
    assert "disables containerd's CRI" in output_of(site.create(host, check=False))
    site.delete()
    host.sh("rm /etc/containerd/config.toml")
    before = disk(host)

    refusal = output_of(site.create(host, "--no-prepare", check=False))
    assert [lack in refusal for lack in ("No container runtime", "Forwarding is off", "Swap is on")] == [True] * 3
    site.delete()
    assert_as_before(host, before)

    site.create(host)
    assert host.sh("cmp /bin/true /opt/cni/bin/portmap; wc -l </proc/swaps; command -v containerd runc").split()[
        :2
    ] == [*("1", "/usr/local/bin/containerd")]
    assert "SystemdCgroup = true" in host.sh("containerd config dump")
    site.delete()
    assert_as_before(host, before)
    assert "/dev/simulated" in host.read("/proc/swaps")


def test_a_runtime_that_is_there_only_gets_the_plugins_that_it_lacks(site):
    host = site.new_host()
    host.sh("rm /usr/lib/cni/portmap")
    host.write(f"{SCRATCH}/volume/data", "rows")
    before, runtime = disk(host), main_pid(host, "containerd")
    site.create(host)
    assert host.sh("ls /usr/lib/cni/portmap /usr/local/bin /usr/local/sbin").split() == [
        *("/usr/lib/cni/portmap", "/usr/local/bin:", "hostward", "kubeadm", "kubelet", "/usr/local/sbin:")
    ]

    refusal = output_of(site.delete("--wipe-folder", f"{SCRATCH}/volume", "--wipe-folder", "/var/lib", check=False))
    assert "/var/lib belongs to the system, so nothing was emptied" in refusal
    assert (host.read(f"{SCRATCH}/volume/data"), main_pid(host, "containerd")) == ("rows", runtime)
    assert_as_before(host, before, but=(VOLUME_NOTES,))  # the clean-up has stopped before its examination
