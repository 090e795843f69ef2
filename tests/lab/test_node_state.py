"""The server as a real pod from its manifest, and the example beside it."""

import re

import pytest

from hostward.cluster.node_state.client import NodeStateClient, State
from hostward.lab import hostward_image, node_state
from hostward.lab.hosts import Host
from tests.support.lab_site import until

pytest_plugins = ["tests.support.lab_site"]

SAVED = "/var/tmp/counter"

pytestmark = pytest.mark.extended


class Counter:
    """The example's pod on `host`, and the server's only replica on `server`."""

    def __init__(self, site, host, server):
        self._host = host
        on, server_on = (Host(site.lab.folder, each.name) for each in (host, server))
        self.client = NodeStateClient(node_state.url(server_on))
        hostward_image.publish(site.lab.folder)
        for each in {host, server}:
            site.afterwards.callback(each.sh, f"rm -rf {SAVED}")
            site.create(each, name=each.name)
        site.afterwards.callback(site.lab.hub_kubectl, "delete", "nodemaintenances", "--all", "--timeout=1m")
        site.afterwards.callback(site.lab.kubectl, "delete", "pods", "-A", "--all", "--force")
        for manifest in (node_state.server_manifest(server_on), node_state.client_manifest(on, server_on)):
            site.afterwards.callback(site.lab.kubectl, "delete", "-f", "-", "--ignore-not-found", stdin=manifest)
            site.lab.kubectl("apply", "-f", "-", stdin=manifest)
        site.lab.kubectl("rollout", "status", "-n", "kube-system", "deployment/hostward-node-state", "--timeout=2m")
        until(lambda: self.log() == ["Counting from 0"] and self.listens() and self.kubelet_delays_shutdown())

    def log(self):
        return self._host.sh(f"cat {SAVED}/log 2>/dev/null || :").splitlines()

    def listens(self):
        metrics = self._host.sh(f"curl -s {self.client.url}/metrics || :")
        return "hostward_node_state_waiting_clients 1.0" in metrics

    def kubelet_delays_shutdown(self):
        return "kubelet" in self._host.sh("systemd-inhibit --list")

    def assert_it_saved_and_carries_on(self):
        def restored():
            log = "\n".join(self.log())
            assert re.search(r"^Saved ([1-9]\d*)\n(.*\n)*Counting from \1$", log, re.MULTILINE), log
            return True

        until(restored)


def test_a_power_off_is_reported_while_a_pod_can_still_act_and_is_cleared_after_boot(site, host):
    counter = Counter(site, host, server=host)
    assert counter.client.get(host.name).state is State.UNKNOWN

    host.run("systemctl", "poweroff", check=False)
    state = counter.client.wait(host.name, 60)
    assert (state.state, state.source, state.reason) == ("shutting-down", "kubelet", "NodeShutdown")
    until(lambda: not host.is_on())
    host.power_on()

    counter.assert_it_saved_and_carries_on()
    assert counter.client.wait(host.name, 120, until=State.UNKNOWN).is_surely(State.UNKNOWN)


def test_a_daemon_set_pod_hears_of_a_planned_reboot_and_of_a_local_one_with_the_hub_down(site, host):
    counter = Counter(site, host, server=site.shared_host("host-2"))
    site.hostward("maintenance", "start", host.name, "--reason", "New disk", "--notice-period", "10m", "--no-wait")
    state = counter.client.wait(host.name, 60)
    assert (state.reason, (state.deadline - state.since).total_seconds() >= 600) == ("New disk", True)
    until(lambda: counter.log()[-1] == "Notice from hostward: New disk")
    site.hostward("maintenance", "end", host.name)
    until(lambda: counter.log()[-1] == "Notice withdrawn" and counter.listens())

    site.lab.kubectl("rollout", "restart", "daemonset/counter")
    until(lambda: counter.log()[-2:] == ["Stopped without saving", "Counting from 0"] and counter.listens())

    host.sh(f": > {SAVED}/log")
    site.lab.hub.stop()
    with host.rebooting():
        host.run("systemctl", "reboot", check=False)
    counter.assert_it_saved_and_carries_on()
    site.lab.hub.start()

    assert not counter.client.wait(host.name, 120, until=State.UNKNOWN).shutting_down
    until(lambda: counter.listens() and counter.kubelet_delays_shutdown())
    host.sh(f": > {SAVED}/log")
    flags = ("--reboot", "--notice-period", "3s", "--timeout", "3m")
    assert "has rebooted" in site.hostward("maintenance", "start", host.name, *flags).stdout
    assert "Notice from hostward: Reboot" in counter.log()
    counter.assert_it_saved_and_carries_on()
    assert counter.client.wait(host.name, 120, until=State.UNKNOWN).is_surely(State.UNKNOWN)
