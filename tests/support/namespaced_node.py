"""Builds a node's bridge and its pods from temporary network namespaces, with the lab's real nft.

The test's own process stays where it is. It gets sockets that belong to those namespaces.
"""

import contextlib
import ctypes
import itertools
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from hostward.lab import rootfs

RANGE, GATEWAY = "10.244.0.0/24", "10.244.0.1"
NODE_ADDRESS, _ROUTER = "192.0.2.1", "192.0.2.2"
_CLONE_NEWNET = 0x40000000


def is_possible():
    return os.geteuid() == 0 and rootfs.is_built()


class Namespace:
    """A network namespace. It lasts as long as the process that holds it, which ends when its input is closed."""

    def __init__(self, path):
        hold = "mount -t sysfs sysfs /sys && ip link set lo up && echo && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen(["unshare", "--net", "--mount", "sh", "-c", hold], **pipes)
        assert self._holder.stdout.readline()
        self.pid = self._holder.pid
        self.enter = ["nsenter", "--net", "--mount", f"--target={self.pid}", "env", f"PATH={path}"]
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._join).result()

    def _join(self):
        with open(f"/proc/{self.pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0

    def sh(self, script, given=""):
        done = subprocess.run([*self.enter, "sh", "-ec", script], input=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def call(self, function, *arguments):
        return self._thread.submit(function, *arguments).result()

    def socket(self, *arguments):
        return self.call(socket.socket, *arguments)

    def close(self):
        self._thread.shutdown()
        self._holder.communicate()


class NamespacedNode(contextlib.ExitStack):
    """A node (`host`), the network beyond it (`outside`), and its pods."""

    def __init__(self, folder):
        super().__init__()
        self.results = folder / "results"
        """Where a container runtime would record each pod."""
        self.results.mkdir()
        (folder / "nft").write_text(f'#!/bin/sh\nexec chroot {rootfs.path()} nft "$@"\n')
        (folder / "nft").chmod(0o755)
        self._path = f"{folder}:/usr/sbin:/usr/bin:/sbin:/bin"
        self._numbers = itertools.count()
        self.host, self.outside = self._namespace(), self._namespace()
        self.host.sh(f"""
            echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
            ip link add cni0 address 02:00:00:00:00:01 type bridge; ip address add {GATEWAY}/24 dev cni0
            ip link add uplink type veth peer name eth0 netns {self.outside.pid}
            ip address add {NODE_ADDRESS}/24 dev uplink; ip link set cni0 up; ip link set uplink up
            ip route add default via {_ROUTER}
        """)
        self.outside.sh(f"""
            ip address add {_ROUTER}/24 dev eth0; ip link set eth0 up; ip route add {RANGE} via {NODE_ADDRESS}
        """)

    def _namespace(self):
        return self.enter_context(contextlib.closing(Namespace(self._path)))

    def add_outside(self, *addresses):
        """Add addresses beyond the node, such as those of other nodes' pods, and return their namespace."""
        self.outside.sh("; ".join(f"ip address add {address}/32 dev lo" for address in addresses))
        return self.outside

    def add_pod(self, address):
        """Attach a pod to the bridge, and return its namespace, whose `interface` is the host's end of its link."""
        pod = self._namespace()
        pod.interface, pod.address = f"veth{next(self._numbers)}", address
        self.host.sh(f"""
            ip link add {pod.interface} type veth peer name eth0 netns {pod.pid}
            ip link set {pod.interface} master cni0 up; ip neighbour flush dev cni0
        """)
        mac = (b"\x02\x01" + socket.inet_aton(address)).hex(":")  # so that no neighbour's entry is out of date
        pod.sh(f"""
            echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad; ip link set eth0 address {mac} up
            ip address add {address}/24 brd + dev eth0; ip route add default via {GATEWAY}
        """)
        return pod

    def remove_pod(self, pod):
        self.host.sh(f"ip link delete {pod.interface}")

    def record(self, pod, namespace, name, uid):
        """Write the file that containerd writes once the pod has its network."""
        arguments = [["K8S_POD_NAMESPACE", namespace], ["K8S_POD_NAME", name], ["K8S_POD_UID", uid]]
        interfaces = [{"name": "cni0"}, {"name": pod.interface}, {"name": "eth0", "sandbox": "/var/run/netns/x"}]
        result = {"interfaces": interfaces, "ips": [{"address": f"{pod.address}/24", "interface": 2}]}
        (self.results / f"hostward-{pod.interface}-eth0").write_text(
            json.dumps({"cniArgs": arguments, "result": result})
        )

    def load(self, rules):
        self.host.sh("nft -f -", given=rules)
