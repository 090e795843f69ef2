"""Real hosts change their agent, fall back from a broken one, and follow the hub to another address."""

import json

import pytest

from hostward import __version__
from hostward.install.bundle import agent_build
from tests.support.lab_site import AGENT, condition, main_pid, output_of, until

pytest_plugins = ["tests.support.lab_site"]

BASE, STATE = "/opt/hostward", "/var/lib/hostward"
OLD = "0123456789abcdef"
GUARD = "/etc/systemd/system/hostward-agent-trial.service"
PASSES_FOR_AN_AGENT = f"""
import pathlib, sys, time
state = pathlib.Path({STATE!r})
"""
CONVERTS_THE_FOLDER_AND_ENDS = f"""{PASSES_FOR_AN_AGENT}
(state / "format").unlink()
(state / "format").write_text("2")
(state / "key").unlink(missing_ok=True)
sys.exit("No module named left-out")
"""
HANGS = f"""{PASSES_FOR_AN_AGENT}
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
pathlib.Path("/root/hanging").touch()
time.sleep(3600)
"""


@pytest.fixture
def behind(site):
    """A host whose agent says that it is another build."""
    host = site.new_host()
    host.sh(f"""
        systemctl stop {AGENT}
        mv {BASE}/$(readlink {BASE}/current) {BASE}/{OLD}
        ln -sfn {OLD} {BASE}/current
        printf {OLD} >{BASE}/{OLD}/build
        systemctl start {AGENT}
    """)
    until(lambda: version(site, host) == f"{__version__}+{OLD}")
    site.afterwards.callback(remove_upgrade_tasks, site.lab)
    site.afterwards.callback(site.hostward, "agents", "upgrade", "--all", "--cancel")
    return host


def remove_upgrade_tasks(lab):
    """The garbage collector would, but the next test may look first."""
    names = lab.hub_kubectl("get", "hosttasks", "-n", "hostward-system", "-o", "name").stdout.split()
    for name in (name for name in names if "/upgradeagent-" in name):
        lab.hub_kubectl("delete", name, "-n", "hostward-system", "--ignore-not-found")


def version(site, host):
    return site.host(host.name)["status"]["facts"]["agentVersion"]


def builds(host):
    return set(host.sh(f"cd {BASE}; ls -d ????????????????").split())


def break_new_agents(host, program):
    """Any other agent than the old one has this for its program by the time that it starts."""
    host.write("/root/broken.py", program)
    host.write(
        "/root/break.sh",
        f'[ "$(readlink {BASE}/current)" = {OLD} ] || cp /root/broken.py {BASE}/current/libexec/hostward',
    )
    host.write(
        f"/etc/systemd/system/{AGENT}.d/test.conf", "[Service]\nExecStartPre=/bin/sh /root/break.sh\nRestartSec=0.2\n"
    )
    host.sh("systemctl daemon-reload; sync -f /root")


def assert_back_on_the_old_agent(site, host):
    until(lambda: version(site, host) == f"{__version__}+{OLD}" and not host.exists(GUARD))
    assert (host.sh(f"readlink {BASE}/current"), builds(host)) == (OLD, {OLD})
    assert not host.exists(f"{STATE}/.before-upgrade")


@pytest.mark.extended
def test_a_node_runs_on_while_its_agent_moves_and_is_upgraded_and_clean_up_leaves_the_new_one(lab, site, behind):
    host, name = behind, "hub.moved.invalid"
    site.create(host)
    kubelet, record = main_pid(host, "kubelet"), site.host(host.name)["status"]["footprint"]

    def dialled():
        return json.loads(host.read(f"{STATE}/hub.json"))["host"]

    site.afterwards.callback(site.hostward, "agents", "move", "--cancel")
    site.hostward("agents", "move", "--to", name, "--no-wait")
    until(lambda: condition(site.host(host.name), "Moved")["reason"] == "Told")
    assert dialled() == lab.hub.address
    host.sh(f"echo '{lab.hub.address} {name}' >>/etc/hosts; systemctl restart {AGENT}")
    until(lambda: condition(site.host(host.name), "Moved")["reason"] == "Moved")
    assert dialled() == name

    # The download goes by the new name, which is not in the hub's certificate.
    assert "is on 1 of 1 host" in site.hostward("agents", "upgrade", host.name).stdout
    assert version(site, host) == f"{__version__}+{agent_build()}"
    new = host.sh(f"readlink {BASE}/current")
    assert builds(host) == {OLD, new}
    assert host.sh(f"readlink /proc/{main_pid(host)}/exe").startswith(f"{BASE}/{new}/")
    assert (main_pid(host, "kubelet"), site.host(host.name)["status"]["footprint"]) == (kubelet, record)
    assert not host.exists(GUARD)

    site.delete()
    assert (site.phase(host.name), host.sh(f"readlink {BASE}/current")) == ("Available", new)


@pytest.mark.slow
def test_a_host_falls_back_from_an_agent_that_ends_and_from_one_that_hangs_through_a_power_cut(site, behind):
    host, key = behind, behind.read(f"{STATE}/key")
    break_new_agents(host, CONVERTS_THE_FOLDER_AND_ENDS)
    done = site.hostward("agents", "upgrade", host.name, check=False)
    assert done.returncode == 1, output_of(done)
    assert "The new agent kept ending, so the host went back to the old one." in done.stderr
    assert "No module named left-out" in done.stderr
    assert_back_on_the_old_agent(site, host)
    assert (host.read(f"{STATE}/format"), host.read(f"{STATE}/key")) == ("1\n", key)

    break_new_agents(host, HANGS)
    site.hostward("agents", "upgrade", host.name, "--retry", "--connect-timeout", "15s", "--no-wait")
    until(lambda: host.exists("/root/hanging"))
    host.power_cut()
    host.unplug()
    host.power_on()
    until(lambda: host.sh(f"readlink {BASE}/current") == OLD)
    host.plug()
    done = site.hostward("agents", "upgrade", host.name, check=False)
    assert done.returncode == 1, output_of(done)
    assert "The new agent did not connect within 15s" in done.stderr
    assert_back_on_the_old_agent(site, host)
