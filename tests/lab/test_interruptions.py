"""Agents, hosts, cables and the hub fail in the middle of things."""

import re
from pathlib import Path

import pytest

from tests.support import crashing_agent
from tests.support.lab_site import (
    AGENT,
    JOIN,
    SCRATCH,
    assert_as_before,
    condition,
    disk,
    gate,
    is_connected,
    link_of,
    main_pid,
    open_gate,
    restart_agent_with,
    runs,
    until,
    waits_at_gate,
)

pytest_plugins = ["tests.support.lab_site"]

SILENCE_NOTICED = 40
SLACK = 15


def steps_begun(site, host):
    """The number of each step that the host's agents began for its first install, in order."""
    name = site.tasks(host, "Install")[0]["metadata"]["name"]
    return [int(number) for number in re.findall(rf"/{name}/\S+, step (\d+) of", host.journal(lines=5000))]


def has_ended_install(host, task):
    return re.search(rf"/{task['metadata']['name']}/\S+ ended: succeeded", host.journal())


@pytest.mark.extended
def test_a_node_and_its_agent_come_back_after_a_reboot(lab, site):
    host = site.new_host()
    site.create(host)
    node = lab.get("node", host.name)["metadata"]["uid"]
    host.reboot()
    boot = host.boot_id()
    until(lambda: site.host(host.name)["status"]["link"]["bootID"] == boot)
    until(lambda: lab.get("node", host.name)["status"]["nodeInfo"]["bootID"] == boot)
    site.run_pod(host.name)
    until(lambda: condition(site.machine())["status"] == "True")
    assert lab.get("node", host.name)["metadata"]["uid"] == node
    assert steps_begun(site, host) == list(range(1, 17))


@pytest.mark.extended
def test_a_hub_that_is_killed_comes_back_without_writing_a_host_and_the_node_carries_on(lab, site, host):
    site.create(host)
    until(lambda: "the kubelet and its pods" in site.host(host.name)["status"].get("footprint", []))
    until(lambda: "kubelet" in host.sh("systemd-inhibit --list"))
    host.sh(f"systemctl restart {AGENT}")  # so that it reports that lock now, and not within a minute
    until(lambda: "kubelet" in site.host(host.name)["status"]["facts"]["logind"].get("delayedBy", []))
    until(lambda: site.phase(host.name) == "Running" and all(map(is_connected, lab.hosts)))
    before = lab.hub_get("hosts"), main_pid(host), main_pid(host, "kubelet")

    lab.hub.kill()
    until(lambda: not any(map(is_connected, lab.hosts)))
    site.run_pod(host.name)
    lab.hub.start()
    until(lambda: all(map(is_connected, lab.hosts)))
    assert f"node {host.name} is Ready" in site.create(host).stdout
    assert (lab.hub_get("hosts"), main_pid(host), main_pid(host, "kubelet")) == before


@pytest.mark.extended
def test_a_task_runs_on_while_the_hub_is_away_and_is_not_repeated(lab, site, host):
    site.create(host, "--no-wait", *site.cloud_config(*gate(), JOIN, files=[site.join_file(host.name)]))
    until(lambda: waits_at_gate(host))
    (task,) = site.tasks(host, "Install")
    lab.hub.kill()
    open_gate(host)
    until(lambda: has_ended_install(host, task))
    assert site.nodes() == [host.name]

    lab.hub.start()
    until(lambda: condition(site.machine())["status"] == "True" and all(map(is_connected, lab.hosts)))
    assert runs(host) == 1
    assert steps_begun(site, host) == list(range(1, 16))


@pytest.mark.slow
def test_agents_notice_a_silent_cut_and_neither_lose_nor_repeat_work(lab, site, host):
    """One host is idle and has work queued meanwhile. The other ends a task, and its reports are lost."""
    busy = site.shared_host("host-2")
    site.create(busy, "--no-wait", *site.cloud_config(*gate()), name="busy")
    until(lambda: waits_at_gate(busy))
    (task,) = site.tasks(busy, "Install")
    for each in (host, busy):
        site.afterwards.callback(each.plug)
        each.unplug()
    open_gate(busy)
    site.create(host, "--no-wait")

    until(lambda: link_of(host)["state"] == link_of(busy)["state"] == "connecting", SILENCE_NOTICED + SLACK)
    assert has_ended_install(busy, task)
    assert site.install_phases(busy) == ["Running"]
    assert not host.exists("/usr/local/bin/kubeadm")

    host.plug()
    busy.plug()
    assert f"node {host.name} is Ready" in site.create(host).stdout
    until(lambda: site.install_phases(busy) == ["Succeeded"])
    assert runs(busy) == 1
    assert steps_begun(site, busy) == list(range(1, 15))


@pytest.mark.extended
def test_an_agent_that_is_killed_at_every_step_repeats_only_the_step_it_was_in(site):
    host = site.new_host()
    host.write(f"{SCRATCH}/agent.py", Path(crashing_agent.__file__).read_text())
    python = host.sh("ls /opt/hostward/current/bin/python3.*[0-9]")
    restart_agent_with(host, f"RestartSec=0\nExecStart=\nExecStart={python} -I -B {SCRATCH}/agent.py agent run")
    before = disk(host)

    failed = site.create(host, check=False)
    assert "Install is uncertain at step 16 of 16 (kubeadm join)" in failed.stderr
    assert steps_begun(site, host) == [*sorted(2 * [*range(1, 16)]), 16]

    site.delete()
    assert host.exists(f"{SCRATCH}/died/clean-up")
    assert site.nodes() == []
    assert_as_before(host, before)


@pytest.mark.extended
def test_a_script_that_outlives_its_agent_is_ended_and_reported_as_uncertain(site, host):
    site.create(host, "--no-wait", *site.cloud_config(*gate()))
    until(lambda: waits_at_gate(host))
    host.sh(f"systemctl kill --kill-whom=main --signal=KILL {AGENT}")
    until(lambda: condition(site.machine())["reason"] == "InstallUncertain")
    assert "(runcmd)" in condition(site.machine())["message"]
    assert not waits_at_gate(host)
    assert steps_begun(site, host) == list(range(1, 15))

    open_gate(host)
    site.hostward("machine", "retry", "m", "--no-wait")
    until(lambda: site.install_phases(host) == ["Uncertain", "Succeeded"])
    assert runs(host) == 2


@pytest.mark.extended
def test_after_a_power_cut_in_a_script_the_step_is_uncertain_and_a_retry_starts_afresh(site):
    host = site.new_host()
    files = [site.join_file(host.name), {"path": "/etc/hosts", "content": "127.0.0.9 appended\n", "append": True}]
    site.create(host, "--no-wait", *site.cloud_config(*gate(), JOIN, files=files))
    until(lambda: waits_at_gate(host))
    host.power_cut()
    host.power_on()
    until(lambda: condition(site.machine())["reason"] == "InstallUncertain")
    assert runs(host) == 1
    assert host.read("/etc/hosts").count("appended") == 1

    open_gate(host)
    assert f"node {host.name} is Ready" in site.hostward("machine", "retry", "m").stdout
    assert host.read("/etc/hosts").count("appended") == 1


@pytest.mark.extended
def test_a_task_reboots_its_host_once_and_goes_on_afterwards(site):
    """No action of the hub has a reboot in it, so the task is put straight into the agent's journal."""
    host = site.new_host()
    program = f"""
from hostward.agent.journal import Journal
from hostward.agent.state import DEFAULT_PATH, StateDir
from hostward.wire import link_pb2 as pb
note = pb.Step(name="note", run=pb.Run(script="cat /proc/sys/kernel/random/boot_id >>{SCRATCH}/boots"))
Journal(StateDir(DEFAULT_PATH).tasks).add(pb.Task(id="t", steps=[note, pb.Step(name="reboot", reboot={{}}), note]))
"""
    first = host.boot_id()
    host.sh("systemctl stop hostward-agent")
    host.run("/opt/hostward/current/bin/python3.12", "-I", "-", stdin=program)
    with host.rebooting():
        host.run("systemctl", "start", "--no-block", "hostward-agent", check=False)
    until(lambda: "Task t ended: succeeded" in host.journal())
    assert host.read(f"{SCRATCH}/boots").split() == [first, host.boot_id()]
