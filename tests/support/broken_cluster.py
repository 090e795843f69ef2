"""Breaks a cluster that the hub has made, for the length of a block, and runs `cluster check` on it."""

import contextlib
import json

from hostward.api.checks import CHECK_LABEL
from tests.support.lab_site import until


@contextlib.contextmanager
def dropping(host, match):
    """Make the host's firewall drop incoming packets that match an nftables expression."""
    host.run("nft", f"table ip broken {{ chain in {{ type filter hook input priority -20; {match} drop; }}; }}")
    try:
        yield
    finally:
        host.run("nft", "delete table ip broken")


@contextlib.contextmanager
def dead_dns(shop):
    coredns, pods = ("-n", "kube-system", "deployment/coredns"), ("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")
    shop.kubectl("scale", *coredns, "--replicas=0")
    shop.kubectl("delete", *pods, "--grace-period=1")
    try:
        yield
    finally:
        shop.kubectl("scale", *coredns, "--replicas=2")


def check(shop, *flags):
    """Run `cluster check`. Return its exit code, and the results that did not pass, by node and test."""
    done = shop.lab.hostward("cluster", "check", shop.name, "-o", "json", *flags, check=False, timeout=600)
    results = json.loads(done.stdout)["status"]["results"]
    assert len(results) % len({each["test"] for each in results}) == 0
    return done.returncode, {(each["node"], each["test"]): each for each in results if each["outcome"] != "Passed"}


def remains_of_checks(shop):
    """List the objects that checks have left behind, in the cluster and in the hub's store."""
    found = shop.kubectl("get", "pods,services,networkpolicies", "-A", "-l", CHECK_LABEL, "-o", "name").stdout.split()
    stored = shop.lab.hub_kubectl("get", "clusterchecks,hosttasks", "-A", "-o", "name").stdout.split()
    return found + [name for name in stored if name.startswith("clustercheck") or "/check-" in name]


def assert_each_fault_is_named(shop, worker):
    """Block the VXLAN port and the kubelet's port on a worker, and stop the DNS."""
    with dropping(worker, "udp dport 4789"):
        code, found = check(shop, "--patience", "0s", "--node", worker.name)
    pair = found[worker.name, "PodToPod"]
    assert (code, pair["reason"]) == (1, "PodUnreachable")
    assert f"Pods on {worker.name} cannot reach pods on host-1" in pair["message"]
    assert f"Open UDP port 4789 (VXLAN) both ways between {worker.address} and" in pair["message"]
    assert not {test for _, test in found} & {"PodStart", "Kubelet"}

    with dropping(worker, "tcp dport 10250"), dead_dns(shop):
        code, found = check(shop, "--patience", "0s")
    reasons = {key: each["reason"] for key, each in found.items()}
    everywhere = {(name, "DNS"): "DNSDown" for name in shop.nodes()}
    assert (code, reasons) == (1, everywhere | {(worker.name, "Kubelet"): "KubeletUnreachable"})
    assert f"{worker.address}:10250" in found[worker.name, "Kubelet"]["message"]
    until(lambda: not remains_of_checks(shop), 30)
