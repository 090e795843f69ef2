"""A hub is destroyed and restored under real hosts."""

import shutil

import pytest

from tests.support.lab import HOSTWARD, run
from tests.support.lab_site import Site, condition, is_connected, main_pid, until
from tests.support.ssh import SshAccess


@pytest.mark.slow
def test_nodes_and_agents_carry_on_and_a_revoked_key_stays_out(own_lab, tmp_path):
    lab = own_lab(hosts=2)
    site, (node, other), path = Site(lab, tmp_path), lab.hosts, tmp_path / "hub.backup"
    site.create(node)
    pod, ssh_client = site.run_pod(node.name), SshAccess(lab, other)
    dana, sam = ssh_client.new_key(), ssh_client.new_key("sam")
    ssh_client.add("dana", dana)
    ssh_client.add("sam", sam)
    until(lambda: site.host(node.name)["status"].get("footprintClaimID"))

    def running():
        agents = [main_pid(host) for host in lab.hosts]
        return agents, main_pid(node, "kubelet"), [lab.get(*it)["metadata"]["uid"] for it in things]

    things = [("node", node.name), ("pod", pod)]
    before = running()
    lab.hostward("backup", path)
    ssh_client.user("revoke", "dana", "--yes")

    lab.hub.kill()
    shutil.rmtree(lab.hub.data_dir)
    run([*HOSTWARD, "restore", path, "--data-dir", lab.hub.data_dir, "--none-revoked"])
    lab.hub.start()

    reasons = {node.name: "Running", other.name: "UsersChanged"}
    until(lambda: {name: condition(site.host(name))["reason"] for name in reasons} == reasons)
    assert all(map(is_connected, lab.hosts))
    assert (running(), condition(site.machine())["reason"]) == (before, "NodeReady")
    assert (site.install_phases(node), lab.kubectl("logs", pod).stdout) == (["Succeeded"], "alive\n")

    lab.hostward("restore", "resume", "host", other.name)
    until(lambda: "Held" in str(lab.hub_get("hostusers", "dana", "-n", "hostward-system")["status"].get("problems")))
    assert (ssh_client.opens(dana, "dana"), ssh_client.opens(sam, "sam")) == (False, True)
    ssh_client.user("revoke", "dana", "--yes")
    until(lambda: lab.hostward_json("restore", "held") == [])

    lab.kubectl("delete", "pod", pod, "--force")
    site.delete()
    until(lambda: site.phase(node.name) == "Available")
