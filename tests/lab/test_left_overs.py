"""Hosts that carry something that the present machine did not put there."""

import pytest

from hostward.bootstrap import steps
from tests.support.lab_site import SCRATCH, assert_as_before, condition, disk, main_pid, output_of, until

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended


def test_a_node_that_was_released_unchecked_outlives_the_next_machine(lab, site):
    host = site.new_host()
    site.create(host)
    kubelet, node = main_pid(host, "kubelet"), lab.get("node", host.name)["metadata"]["uid"]
    lab.hub_kubectl("annotate", "hostwardmachine", "m", "hostward.dev/paused=")
    lab.hub_kubectl("patch", "hostwardmachine", "m", "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    lab.hub_kubectl("delete", "hostwardmachine", "m")
    site.hostward("host", "release", host.name)
    site.add_cluster("lab")  # the hub looks for abandoned Nodes whenever it checks a cluster

    assert "is a node already" in output_of(site.create(host, name="next", check=False))
    site.delete(name="next")
    site.add_cluster("lab")
    assert (main_pid(host, "kubelet"), lab.get("node", host.name)["metadata"]["uid"]) == (kubelet, node)
    assert host.exists("/etc/kubernetes/kubelet.conf")


def test_a_retired_node_that_enrols_again_is_held_and_cleaned_only_when_asked(site):
    host = site.new_host()
    before = disk(host)
    site.create(host)
    site.hostward("host", "retire", host.name)
    host.enrol()
    until(lambda: condition(site.host(host.name))["reason"] == "LeftOver")
    assert main_pid(host, "kubelet")

    site.hostward("host", "release", host.name, "--clean")
    until(lambda: site.phase(host.name) == "Available")
    assert_as_before(host, before)


def test_a_host_is_not_freed_while_something_else_serves_as_its_kubelet(site):
    host = site.new_host()
    other = "systemd-run --unit=other /usr/sbin/sshd -D -p 10250"
    site.create(host, *site.cloud_config("mkdir -p /run/sshd", other, "exit 1"), check=False)
    until(lambda: host.sh("ss -Htln sport = :10250"))
    assert "Port 10250 is in use" in output_of(site.delete(check=False))
    host.sh("systemctl stop other")
    assert "is clean" in site.hostward("host", "retry", host.name).stdout


def test_the_owners_kubelet_unit_stays_enabled_and_a_later_etcd_keeps_its_data(site):
    host = site.new_host()
    unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
    host.write("/lib/systemd/system/kubelet.service", unit)
    host.sh("systemctl enable kubelet")
    site.create(host)
    host.write("/var/lib/etcd/member/wal", "precious")
    site.delete()
    assert (host.sh("systemctl is-enabled kubelet"), host.read("/var/lib/etcd/member/wal")) == ("enabled", "precious")


def test_a_secret_of_someone_elses_is_neither_run_nor_changed(lab, site, host):
    theirs = f"--from-literal=value=#cloud-config\nruncmd: [touch {SCRATCH}/ran]"
    lab.hub_kubectl("create", "secret", "generic", "m-bootstrap", theirs)
    site.afterwards.callback(lab.hub_kubectl, "delete", "secret", "m-bootstrap")
    refused = site.create(host, *site.cloud_config("true"), check=False)
    assert (refused.returncode, site.machine()) == (2, None)


@pytest.mark.parametrize(("gone_after", "pauses"), [(1, "0"), (2, "01"), (9, "0124")])
def test_pods_are_removed_again_while_the_runtime_has_any_and_the_last_act_is_no_pause(site, gone_after, pauses):
    """kubeadm, ctr and sleep are stand-ins: a real runtime cannot be made to finish a pod late."""
    host, acts = site.new_host(), f"{SCRATCH}/acts"
    programs = {
        "kubeadm": f"echo removal >> {acts}",
        "sleep": f"echo $1 >> {acts}",
        "ctr": f"[ $(grep -c removal {acts}) -ge {gone_after} ] || echo late-pod",
    }
    host.sh(f"mkdir -p {SCRATCH}/bin")
    for name, line in programs.items():
        host.write(f"{SCRATCH}/bin/{name}", f"#!/bin/sh\n{line}\n")
    host.sh(f"chmod +x {SCRATCH}/bin/*")
    host.run("sh", "-c", f"PATH={SCRATCH}/bin:$PATH\n{steps.script('remove-node.sh')}")
    assert host.read(acts).split() == [act for pause in pauses for act in (pause, "removal")]
