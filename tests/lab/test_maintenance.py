import subprocess
from datetime import datetime

import pytest

from tests.support.lab_site import AGENT, condition, output_of, until
from tests.support.workloads import deploy, marks, pods

pytest_plugins = ["tests.support.lab_site"]


def phase(site, name):
    return site.lab.hub_get("nodemaintenance", name).get("status", {}).get("phase")


@pytest.fixture
def node(site, host):
    site.afterwards.callback(site.lab.hub_kubectl, "delete", "nodemaintenances", "--all", "--timeout=1m")
    site.create(host)
    return host


def test_a_drained_reboot_moves_the_pods_within_their_budget_and_puts_the_node_back(site, node):
    app, boot = deploy(site, replicas=2, budget=1), node.boot_id()
    site.create(site.shared_host("host-2"), name="other")
    done = site.hostward("maintenance", "start", node.name, "--reboot", "--notice-period", "1s", "--timeout", "3m")

    assert "has rebooted, and is Ready" in done.stdout
    assert site.lab.get("node", node.name)["status"]["nodeInfo"]["bootID"] == node.boot_id() != boot
    assert [pod["spec"]["nodeName"] for pod in pods(site, app)] == ["host-2", "host-2"]
    assert marks(site, node.name) == (False, [])


@pytest.mark.extended
def test_a_blocked_drain_gives_notice_first_and_then_withdraws_it_having_forced_nothing(site, node):
    app = deploy(site, budget=1)
    (before,) = pods(site, app)
    flags = ["--reason", "New disk", "--notice-period", "4s", "--drain-timeout", "3s"]
    words = site.lab.hub.command("maintenance", "start", node.name, *flags)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as running:
        (notice,) = until(lambda: (found := marks(site, node.name))[0] and found[1])
        errors = running.communicate(timeout=120)[1]

    since, cordoned = (datetime.fromisoformat(notice[key]) for key in ("since", "cordonedAt"))
    assert (notice["reason"], (cordoned - since).total_seconds() >= 4) == ("New disk", True)
    assert running.returncode == 1
    assert f"pod default/{before['metadata']['name']}: The disruption budget default/{app}" in errors
    assert marks(site, node.name) == (False, [])
    (after,) = pods(site, app)
    assert (after["metadata"]["uid"], after["metadata"].get("deletionTimestamp")) == (before["metadata"]["uid"], None)


@pytest.mark.extended
def test_a_cordon_by_hand_outlasts_a_reboot(site, node):
    site.lab.kubectl("cordon", node.name)
    site.hostward("maintenance", "start", node.name, "--reboot", "--timeout", "3m")
    assert marks(site, node.name) == (True, [])


@pytest.mark.extended
def test_with_the_hub_killed_in_every_phase_and_the_agent_too_the_host_reboots_once_and_no_cordon_stays(site, node):
    app, name = deploy(site, budget=1), f"lab-{node.name}-reboot"
    boots = len(node.sh("journalctl --list-boots --quiet").splitlines())

    def crash():
        site.lab.hub.kill()
        cordoned, notices = marks(site, node.name)
        assert not cordoned or notices[0]["reason"] == "Reboot"
        site.lab.hub.start()

    site.hostward("maintenance", "start", node.name, "--reboot", "--notice-period", "10m", "--no-wait")
    until(lambda: phase(site, name) == "Notifying")
    crash()
    site.hostward("maintenance", "start", node.name, "--reboot", "--notice-period", "0s", "--no-wait")
    until(lambda: condition(site.lab.hub_get("nodemaintenance", name))["reason"] == "Blocked")
    crash()
    node.sh(f"systemctl kill --signal KILL {AGENT}; systemctl stop {AGENT}")
    site.lab.kubectl("delete", "pdb", app)
    until(lambda: phase(site, name) == "Rebooting")
    crash()
    with node.rebooting():
        node.run("systemctl", "start", "--no-block", AGENT)
    crash()

    until(lambda: phase(site, name) == "Succeeded")
    assert marks(site, node.name) == (False, [])
    assert len(node.sh("journalctl --list-boots --quiet").splitlines()) == boots + 1


@pytest.mark.extended
def test_deleting_a_machine_moves_its_pods_before_the_host_is_cleaned(site, node):
    app = deploy(site, replicas=2, budget=1)
    blocked = site.delete("--drain-timeout", "3s", check=False)
    assert (blocked.returncode, f"default/{app}" in output_of(blocked), site.phase(node.name)) == (1, True, "Running")

    site.create(site.shared_host("host-2"), name="other")
    assert "is clean and Available" in site.delete("--drain-timeout", "2m").stdout
    assert [pod["spec"]["nodeName"] for pod in pods(site, app)] == ["host-2", "host-2"]
