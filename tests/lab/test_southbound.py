"""A stand-in for Intel's agent makes a real node of a lab host, and removes it.

The stand-in runs in the test. Its commands run on the host as the real one's do: by bash, as a user who may use sudo
for `sh` alone. It calls a second replica of the lab's hub, which does not lead.
"""

import asyncio
import contextlib
import threading

import pytest

from tests.support.hub import Hub
from tests.support.lab_site import (
    JOIN,
    SCRATCH,
    assert_as_before,
    condition,
    disk,
    gate,
    main_pid,
    open_gate,
    runs,
    until,
)
from tests.support.southbound import Caller, Port, StockAgent, new_guid

pytest_plugins = ["tests.support.lab_site"]


class EdgeHost:
    """A lab host that has no agent of Hostward's."""

    def __init__(self, lab, port):
        self.host, self.log, self._port, self._guid = lab.add_host(), "", port, new_guid()
        self.commands = []
        self.host.sh(f"useradd --system cluster-agent; mkdir {SCRATCH}")
        self.host.write("/etc/sudoers.d/cluster-agent", "cluster-agent ALL=(root) NOPASSWD: /usr/bin/sh\n", 0o440)
        # With no default route, a kubelet finds its address by its name.
        self.host.write("/etc/hosts", f"127.0.0.1 localhost\n{self.host.address} {self.host.name}\n")
        self._token = lab.hostward_json("host", "add", self.host.name, "--guid", self._guid.upper())["token"]

    @contextlib.contextmanager
    def agent(self):
        """One run of the agent's service. When it ends, systemd ends its command too."""
        agent, stop = StockAgent(Caller(None, self._token, f"{{{self._guid}}}"), self._execute), threading.Event()

        async def run():
            async with self._port.channel() as agent.caller.channel, agent.running():
                await asyncio.to_thread(stop.wait)
                self.host.run("systemctl", "stop", "cluster-agent", check=False)

        thread = threading.Thread(target=lambda: asyncio.run(run()))
        thread.start()
        try:
            yield agent
        finally:
            stop.set()
            thread.join()
            print(self.log)

    async def _execute(self, command):
        self.commands.append(command)
        self.host.write(f"{SCRATCH}/command", command)
        unit = [
            "systemd-run",
            "--quiet",
            "--wait",
            "--pipe",
            "--collect",
            "--unit=cluster-agent",
            "--uid=cluster-agent",
        ]
        start = ["sh", "-c", f'exec bash -o pipefail -c "$$(cat {SCRATCH}/command)"']  # systemd would expand the text
        done = await asyncio.to_thread(self.host.run, *unit, *start, check=False)
        self.log += done.stdout + done.stderr
        return done.returncode == 0


@pytest.fixture
def edge(lab, site, tmp_path):
    port = Port(tmp_path / "port")
    with Hub(tmp_path / "replica", lab.kubeconfig) as replica:
        replica.start(*port.flags, "--southbound-grace", "3s")
        yield EdgeHost(lab, port)
        assert "Traceback" not in replica.log


@pytest.mark.extended
def test_a_host_joins_keeps_its_node_through_a_restart_and_is_removed(lab, site, edge):
    host = edge.host
    before = disk(host)
    with edge.agent() as agent:
        assert f"node {host.name} is Ready" in site.create(host).stdout
        assert agent.ran == [("install", True)]
    node, kubelet = lab.get("node", host.name), main_pid(host, "kubelet")
    assert node["spec"]["providerID"] == site.machine()["spec"]["providerID"]
    assert site.bootstrap_tokens() == []

    with edge.agent() as agent:
        until(lambda: agent.ran and site.machine()["metadata"]["annotations"]["hostward.dev/agent-status"] == "active")
        assert main_pid(host, "kubelet") == kubelet
        assert lab.get("node", host.name)["metadata"]["uid"] == node["metadata"]["uid"]
        site.delete()
        assert agent.ran == [("install", True), ("uninstall", True)]
    assert site.nodes() == []
    assert_as_before(host, before)
    until(lambda: site.phase(host.name) == "Quarantined")
    site.hostward("host", "release", host.name)
    until(lambda: site.phase(host.name) == "Available")


@pytest.mark.extended
def test_an_install_that_is_cut_off_is_run_again_and_one_that_succeeded_is_not(site, edge):
    host, text = edge.host, "$(id) `id` \"$HOME\" 'secret-in-the-data' # \\ \n"
    files = [{"path": "/etc/a $b/c d", "content": text, "append": True}]
    site.create(host, *site.cloud_config(*gate(), files=files), "--no-wait")
    with edge.agent():
        until(lambda: runs(host) == 1)
        assert "secret-in-the-data" not in host.sh("ps axww; journalctl --no-pager")
    open_gate(host)
    with edge.agent():
        until(lambda: site.install_phases(host) == ["Succeeded"])
    assert [step["phase"] for step in site.tasks(host, "Install")[0]["status"]["steps"]] == ["Failed", "Succeeded"]

    host.sh(f'runuser -u cluster-agent -- bash -o pipefail -c "$(cat {SCRATCH}/command)"')
    assert (runs(host), host.read("/etc/a $b/c d")) == (2, text)


@pytest.mark.extended
def test_a_sentinel_after_a_failure_is_no_success_and_a_harmless_failure_is_none(site, edge):
    host, sentinel = edge.host, "mkdir -p /run/cluster-api; echo success > /run/cluster-api/bootstrap-success.complete"
    join = f"test -e {SCRATCH}/mended && {' '.join(JOIN)}"
    data = site.cloud_config("false", join, sentinel, files=[site.join_file(host.name)])
    site.create(host, *data, "--no-wait")
    with edge.agent() as agent:
        until(lambda: agent.ran)
        host.write(f"{SCRATCH}/mended", "")
        assert agent.ran[0] == ("install", False)
        assert "Failed on the way: runcmd entry 1 (false), exit 1; runcmd entry 2" in edge.log
        until(lambda: condition(site.machine())["reason"] == "NodeReady")


@pytest.mark.extended
def test_an_install_that_fails_after_the_join_is_not_undone_by_running_it_again(site, edge):
    host = edge.host
    data = site.cloud_config(JOIN, "exit 7", files=[site.join_file(host.name)])
    with edge.agent():
        assert site.create(host, *data, check=False).returncode == 1
    kubelet = main_pid(host, "kubelet")
    host.write(f"{SCRATCH}/command", edge.commands[0])
    again = host.run("sh", "-c", f'bash -c "$(cat {SCRATCH}/command)"', check=False)
    assert "it left a running kubelet" in again.stderr
    assert main_pid(host, "kubelet") == kubelet != 0


@pytest.mark.extended
def test_a_failing_install_is_given_up_and_what_it_left_can_be_removed(site, edge):
    host = edge.host
    before, files = disk(host), [{"path": "/etc/left", "content": "x"}]
    with edge.agent() as agent:
        failed = site.create(host, *site.cloud_config("exit 7", files=files), check=False)
        assert failed.returncode == 1
        assert "3 times" in condition(site.machine())["message"]
        assert "hostward: step" in edge.log
        site.delete()
        assert agent.ran == [("install", False)] * 3
        assert host.exists("/etc/left")
        site.hostward("host", "release", host.name, "--clean")
        until(lambda: agent.ran[-1] == ("uninstall", True))
    assert_as_before(host, before)
