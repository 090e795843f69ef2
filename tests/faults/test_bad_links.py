"""Installs and upgrades on a lab host that loses a tenth of its packets, and is cut off at chosen moments."""

import re
import time

import pytest

from tests.support.bad_link import BadLink
from tests.support.lab_site import SCRATCH, gate, is_connected, link_of, main_pid, open_gate, runs, until, waits_at_gate
from tests.support.single_host_lab import (
    NEW,
    OLD,
    READY_TIMEOUT,
    UPGRADE,
    assert_each_step_ran_once,
    becomes_ready,
    ready,
)
from tests.support.workloads import marks

pytest_plugins = ["tests.support.single_host_lab"]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

LOSS = 10
PAST_THE_KEEPALIVE = 50
PAST_THE_PREFLIGHTS_LIMIT = 70
PAST_FOUR_STALLED_TRIES = 140


class Cuts(BadLink):
    """Cuts a host off from its peers for a while."""

    def hold(self, seconds, *peers):
        """Cut these peers off for some seconds, and assert that packets were dropped. The caller restores the link."""
        before, end = [self.dropped(peer) for peer in peers], time.monotonic() + seconds
        self.cut(*peers)
        if "hub" in peers:
            until(lambda: link_of(self._host)["state"] == "connecting")
        time.sleep(max(0, end - time.monotonic()))
        assert all(self.dropped(peer) > count for peer, count in zip(peers, before, strict=True))

    def reconnect(self):
        self.mend("hub")
        until(lambda: is_connected(self._host), READY_TIMEOUT)


def step_now(host):
    return re.findall(r"step \d+ of \d+: (.*)|(ended: .*)", host.journal(lines=5000))[-1]


def is_at(host, step):
    return "step" in host.journal() and step_now(host)[0] == step


def has_succeeded(host):
    return step_now(host)[1] == "ended: succeeded"


def answers(site, version, name):
    """Return the mirror's HTTP status for each request of a file."""
    log = (site.lab.path / "logs/mirror.log").read_text()
    return re.findall(rf'^{site.lab.host("host-1").address} .*"GET /{version}/\S+/{name} \S+ (\d+)', log, re.MULTILINE)


def assert_resumed(site, version):
    """Assert that a download was resumed. Packet loss alone may also cause more than one request."""
    both = [answers(site, version, name) for name in ("kubeadm", "kubelet")]
    assert [each.count("200") for each in both] == [1, 1]
    assert any("206" in each for each in both)


def test_an_install_finishes(alone):
    site, host = alone
    link, agent = Cuts(site.lab, host), main_pid(host)
    link.lose(LOSS)

    # From the cluster, when the preflight asks for it.
    link.cut("cluster")
    link.cut_mirror_after(20)
    site.create(host, "--no-wait")
    until(
        lambda: "waiting: no answer from the cluster" in ready(site, "hostwardmachine", "m")["message"], READY_TIMEOUT
    )
    link.hold(PAST_THE_PREFLIGHTS_LIMIT, "cluster")
    link.mend("cluster")

    # From everything, in a download.
    until(lambda: link.dropped("mirror"), READY_TIMEOUT)
    link.cut("cluster")
    link.hold(PAST_FOUR_STALLED_TRIES, "mirror", "hub")
    assert step_now(host)[0].startswith("download")
    link.reconnect()
    until(lambda: "waiting: Could not download" in ready(site, "hostwardmachine", "m")["message"])
    link.mend("mirror")

    # From the cluster and the hub, while kubeadm joins.
    until(lambda: is_at(host, "kubeadm join"), READY_TIMEOUT)
    link.hold(PAST_THE_KEEPALIVE, "cluster", "hub")
    link.reconnect()
    assert is_at(host, "kubeadm join")

    # From the hub, between the last step's end and its report.
    link.cut("hub")
    link.mend("cluster")
    until(lambda: has_succeeded(host), READY_TIMEOUT)
    link.hold(PAST_THE_KEEPALIVE, "hub")
    assert site.install_phases(host) == ["Running"]
    link.mend("hub")

    becomes_ready(site, "hostwardmachine", "m")
    assert_each_step_ran_once(site, host, "Install")
    assert_resumed(site, NEW)
    assert (main_pid(host), site.nodes()) == (agent, [host.name])
    assert link.dropped("loss") > 100
    print("packets dropped:", {name: link.dropped(name) for name in ("loss", "hub", "cluster")})


def test_an_upgrade_finishes(alone):
    site, host = alone
    site.create(host, "--version", OLD)
    node, agent = site.lab.get("node", host.name)["metadata"]["uid"], main_pid(host)
    # Two gates: one when the cluster has just answered and kubeadm is about to run, and one in the kubelet's start.
    wait = f"touch {SCRATCH}/asked; until [ -e {SCRATCH}/go ]; do sleep 0.1; done"
    asked = f'case "$*" in */livez) {wait} ;; esac'  # curl also pulls the images, before the upgrade
    host.write("/usr/local/sbin/curl", f'#!/bin/sh\n/usr/bin/curl "$@" || exit\n{asked}\n', 0o755)
    host.write(f"{SCRATCH}/gate", "\n".join(gate()))
    held = f"[Service]\nExecStartPre=/bin/sh {SCRATCH}/gate\nTimeoutStartSec=infinity\n"
    host.write("/etc/systemd/system/kubelet.service.d/zz-test.conf", held)
    host.run("systemctl", "daemon-reload")
    link = Cuts(site.lab, host)
    link.lose(LOSS)

    # From everything, in a download. The node is NotReady by the end of it.
    link.cut_mirror_after(20)
    site.hostward(*UPGRADE)
    until(lambda: link.dropped("mirror"), READY_TIMEOUT)
    link.hold(PAST_THE_PREFLIGHTS_LIMIT, "mirror", "hub", "cluster")
    assert step_now(host)[0].startswith("download")
    link.mend("mirror", "hub", "cluster")

    # From the cluster and the hub, while kubeadm upgrades.
    until(lambda: host.exists(f"{SCRATCH}/asked"), READY_TIMEOUT)
    link.cut("cluster")
    host.write(f"{SCRATCH}/go", "")
    link.hold(PAST_THE_PREFLIGHTS_LIMIT, "cluster", "hub")
    assert is_at(host, "kubeadm upgrade node")
    link.mend("cluster")
    link.reconnect()

    # From the hub, between the last step's end and its report; and from the cluster, when the new kubelet starts.
    until(lambda: waits_at_gate(host), READY_TIMEOUT)
    link.cut("hub", "cluster")
    open_gate(host)
    until(lambda: has_succeeded(host), READY_TIMEOUT)
    link.hold(PAST_THE_KEEPALIVE, "hub", "cluster")
    assert [task["status"]["phase"] for task in site.tasks(host, "Upgrade")] == ["Running"]
    link.mend("hub", "cluster")

    becomes_ready(site, "clusterupgrade", "u")
    becomes_ready(site, "hostwardmachine", "m")
    after = site.lab.get("node", host.name)
    assert (after["metadata"]["uid"], after["status"]["nodeInfo"]["kubeletVersion"]) == (node, NEW)
    assert (runs(host), main_pid(host), marks(site, host.name)) == (1, agent, (False, []))
    assert_each_step_ran_once(site, host, "Install", "Prepare", "Upgrade")
    assert_resumed(site, NEW)
    assert link.dropped("loss") > 100
    print("packets dropped:", {name: link.dropped(name) for name in ("loss", "hub", "cluster")})
