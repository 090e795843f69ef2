"""Checks of a real cluster that is broken on purpose. `test_provisioned_clusters.py` has the quick part of this."""

import signal
import subprocess

import pytest

from hostward.api.checks import CHECK_LABEL
from tests.support.broken_cluster import assert_each_fault_is_named, check, dropping, remains_of_checks
from tests.support.lab_site import condition, output_of, restart_agent_with, until
from tests.support.provisioned_cluster import ProvisionedCluster, behind_nat

ALL_PASSED = "Passed: PodStart, PodToPod, Service, DNS, Kubelet, NetworkPolicy."
STOP_FORWARDING = "nft 'table ip broken { chain out { type filter hook forward priority -20; drop; }; }'"


def shop_behind_nat(own_lab):
    """Its pods must be restricted ones, and the worker's agent has a proxy at which nothing listens."""
    lab = own_lab(hosts=2)
    shop = ProvisionedCluster(lab)
    behind_nat(lab)
    assert shop.create("--tunnel").stdout.count(ALL_PASSED) == 2
    settings = f"Environment=http_proxy=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9 no_proxy={lab.hub.address}"
    restart_agent_with(lab.hosts[1], settings)
    return shop


def has_pods(shop):
    return any(name.startswith("pod/") for name in remains_of_checks(shop))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_faults_are_named_over_the_tunnel_and_nothing_of_a_check_stays(own_lab):
    shop = shop_behind_nat(own_lab)
    lab, worker = shop.lab, shop.lab.hosts[1]
    with shop.through_proxy():
        shop.kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/enforce=restricted")
        shop.kubectl("taint", "node", worker.name, "only=mine:NoExecute")
        shop.kubectl("cordon", worker.name)
        table = lab.hostward("cluster", "check", "shop").stdout.splitlines()
        assert [row.split() for row in table[1:3]] == [[host.name, *["Passed"] * 6] for host in lab.hosts]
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


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_node_that_does_not_work_fails_its_install_or_its_upgrade_until_it_is_mended(own_lab, tmp_path):
    """The lab's own cluster routes pod traffic between bridges, and has neither kube-proxy nor DNS."""
    lab = own_lab(hosts=2)
    first, second = lab.hosts

    def create(host, **options):
        words = ("machine", "create", host.name, "--cluster", "lab", "--host", host.name, "--version", "1.33.4")
        return lab.hostward(*words, timeout=600, **options)

    def is_cordoned():
        return lab.get("node", second.name)["spec"].get("unschedulable", False)

    made = create(first).stdout
    assert "Passed: PodStart, PodToPod, Kubelet." in made
    assert "NotChecked: Service. The cluster has no kube-proxy" in made

    second.sh(STOP_FORWARDING)
    refused, cause = create(second, check=False), "Pods on host-2 cannot reach pods on host-1"
    assert (refused.returncode, cause in refused.stderr) == (1, True), output_of(refused)
    assert cause in output_of(lab.hostward("status", check=False))
    assert "let both hosts forward packets" in output_of(lab.hostward("why", "machine/host-2", check=False))
    assert "The tests are being repeated" in create(second, check=False).stderr  # it trusts no old result
    second.run("nft", "delete table ip broken")
    until(lambda: condition(lab.hub_get("hostwardmachines", second.name))["reason"] == "NodeReady", 300)

    only = ("--cluster", "lab", "-l", "kubernetes.io/hostname=host-2", "--notice-period", "0s")
    upgraded = lab.hostward("upgrade", "start", "1.34.3", *only, timeout=600)
    assert "NotChecked: Service." in output_of(upgraded) + lab.hostward("upgrade", "status").stdout

    (script := tmp_path / "break.sh").write_text(f"#!/bin/sh\n{STOP_FORWARDING}\n")
    halted = lab.hostward("upgrade", "start", "--script", script, "--name", "u", *only, check=False, timeout=600)
    assert f"It fails a test that it passed before. {cause}" in output_of(halted)
    assert (halted.returncode, is_cordoned()) == (1, True)
    second.run("nft", "delete table ip broken")
    until(lambda: not is_cordoned(), 300)
    until(lambda: not lab.kubectl("get", "pods,services", "-A", "-l", CHECK_LABEL, "-o", "name").stdout, 30)
