"""Checks of a real cluster that is broken on purpose. `test_own_clusters.py` has the quick part of this."""

import signal
import subprocess

import pytest

from tests.support.broken_cluster import assert_each_fault_is_named, check, dropping, remains_of_checks
from tests.support.own_cluster import OwnCluster, behind_nat
from tests.support.site import condition, restart_agent_with, said, until

ALL_PASSED = "Passed: PodStart, PodToPod, Service, DNS, Kubelet."
BLOCK_VXLAN = "nft 'table ip broken { chain in { type filter hook input priority -20; udp dport 4789 drop; }; }'"


def shop_behind_nat(own_lab):
    """Its pods must be restricted ones, and the worker's agent has a proxy at which nothing listens."""
    lab = own_lab(hosts=2)
    shop = OwnCluster(lab)
    behind_nat(lab)
    assert shop.create("--tunnel").stdout.count(ALL_PASSED) == 2
    settings = f"Environment=http_proxy=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9 no_proxy={lab.hub.address}"
    restart_agent_with(lab.hosts[1], settings)
    return shop


def has_pods(shop):
    return any(name.startswith("pod/") for name in remains_of_checks(shop))


@pytest.mark.solo
@pytest.mark.timeout(1800)
def test_faults_are_named_over_the_tunnel_and_nothing_of_a_check_stays(own_lab):
    shop = shop_behind_nat(own_lab)
    lab, worker = shop.lab, shop.lab.hosts[1]
    with shop.through_proxy():
        shop.kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=restricted")
        shop.kubectl("taint", "node", worker.name, "only=mine:NoExecute")
        shop.kubectl("cordon", worker.name)
        table = lab.hostward("cluster", "check", "shop").stdout.splitlines()
        assert [row.split() for row in table[1:3]] == [[host.name, *["Passed"] * 5] for host in lab.hosts]
        shop.kubectl("uncordon", worker.name)
        shop.kubectl("taint", "node", worker.name, "only-")
        shop.kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce-")

        with dropping(worker, "udp dport 4789 meta length > 1400"):
            code, found = check(shop, "--patience", "0s")
        assert (code, [each["reason"] for each in found.values()]) == (1, ["LargePacketsLost"] * 2)

        command = lab.hub.command("cluster", "check", "shop", "--patience", "5m")
        with dropping(worker, "udp dport 4789"):
            with subprocess.Popen(command) as interrupted:
                until(lambda: has_pods(shop))
                interrupted.send_signal(signal.SIGINT)
            until(lambda: not remains_of_checks(shop), 30)
            lab.hostward("cluster", "check", "shop", "--patience", "5m", "--no-wait")
            until(lambda: has_pods(shop))
            lab.hub.kill()
        lab.hub.start()
        lab.hub_kubectl("wait", "clusterchecks", "--all", "--for=jsonpath={.status.phase}=Passed", "--timeout=100s")
        until(lambda: not has_pods(shop), 30)
        lab.hub_kubectl("delete", "clusterchecks", "--all")

        assert_each_fault_is_named(shop, worker)


@pytest.mark.solo
@pytest.mark.timeout(1800)
def test_a_node_that_does_not_work_fails_its_install_or_its_upgrade_until_it_is_mended(own_lab, tmp_path):
    lab = own_lab(hosts=2)
    shop = OwnCluster(lab)
    shop.create()
    shop.log_in()
    third = lab.add_host(unpacked=True)
    third.enrol()

    with dropping(third, "udp dport 4789"):
        words = ("machine", "create", "m", "--cluster", "shop", "--host", third.name)
        refused = lab.hostward(*words, check=False, timeout=600)
        cause = f"Pods on {third.name} cannot reach pods on host-1 and host-2"
        assert (refused.returncode, cause in refused.stderr) == (1, True)
        assert cause in said(lab.hostward("status", check=False))
        assert "Open UDP port 4789" in said(lab.hostward("why", "machine/m", check=False))
        assert third.name in shop.nodes()
    until(lambda: condition(lab.hub_get("hostwardmachines", "m"))["reason"] == "NodeReady", 300)

    (script := tmp_path / "break.sh").write_text(f"#!/bin/sh\n{BLOCK_VXLAN}\n")
    only = ("--cluster", "shop", "-l", f"kubernetes.io/hostname={third.name}", "--notice-period", "0s")
    halted = lab.hostward("upgrade", "start", "--script", script, "--name", "u", *only, check=False, timeout=600)
    assert (halted.returncode, f"It fails a test that it passed before. {cause}" in said(halted)) == (1, True)
    assert shop.nodes()[third.name]["spec"]["unschedulable"]
    third.run("nft", "delete table ip broken")
    until(lambda: not shop.nodes()[third.name]["spec"].get("unschedulable"), 300)
    until(lambda: not remains_of_checks(shop), 30)
