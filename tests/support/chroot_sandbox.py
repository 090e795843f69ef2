"""Runs scripts in a temporary root: the lab's Debian under an overlay, with plain folders for /proc and /sys.

A test lays out the files of another distribution or kernel there, and puts stand-ins before the real programs.
"""

import os
import stat
import subprocess

import pytest

from hostward.lab import rootfs

RELEASE = os.uname().release
_HEALTHY = {
    "/run/systemd/system/.keep": "",
    "/proc/filesystems": "nodev\toverlay\n",
    "/proc/meminfo": "MemTotal:        8000000 kB\n",
    "/proc/swaps": "Filename Type Size Used Priority\n",
    "/proc/sys/net/bridge/bridge-nf-call-iptables": "1\n",
    "/proc/sys/net/ipv4/ip_forward": "1\n",
    "/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory hugetlb pids rdma misc\n",
    "/etc/resolv.conf": "nameserver 192.168.1.1\n",
}
_ENTER = """
    mount -t overlay -o "lowerdir=$1,upperdir=upper,workdir=work" overlay root
    mount --bind /dev/null root/dev/null
    [ -z "$2" ] || { mount --bind "root$2" "root$2" && mount -o remount,bind,ro "root$2"; }
    exec chroot root /usr/bin/env -i PATH=/stand-ins:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin $3 sh /script
"""


class ChrootSandbox:
    """One temporary root, which starts out as a healthy host. Without root, the test is skipped."""

    def __init__(self, folder):
        if os.geteuid() != 0 or not rootfs.is_built():
            pytest.skip("it needs root, and `hostward lab prepare`")
        self._folder = folder
        for name in "upper", "work", "root":
            (folder / name).mkdir()
        self.write({**_HEALTHY, "/dev/null": ""})
        self.program("nproc", "echo 4")
        self.program("systemctl", "exit 3")
        self.program(
            "containerd", "echo containerd github.com/containerd/containerd/v2 v2.1.4; echo SystemdCgroup = true"
        )
        self.socket("/run/containerd/containerd.sock")

    def path(self, name):
        return self._folder / "upper" / name.lstrip("/")

    def write(self, files):
        """Write files into the root. A content of None removes a file that was written before."""
        for name, content in files.items():
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                self.path(name).unlink()
            else:
                self.path(name).write_text(content)

    def program(self, name, script):
        """Put a shell script on the PATH, in front of any real program of this name."""
        self.write({f"/stand-ins/{name}": f"#!/bin/sh\n{script}\n"})
        self.path(f"/stand-ins/{name}").chmod(0o755)

    def socket(self, name):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        os.mknod(self.path(name), 0o600 | stat.S_IFSOCK)

    def run(self, script, *, read_only="", variables=""):
        """Return the exit code and the output. The script has a network namespace of its own, with nothing in it."""
        self.write({"/script": script})
        command = ["unshare", "--mount", "--net", "sh", "-ec", _ENTER, "sh", rootfs.path(), read_only, variables]
        done = subprocess.run(command, cwd=self._folder, input="", capture_output=True, text=True, timeout=60)
        return done.returncode, done.stdout + done.stderr
