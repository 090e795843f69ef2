"""The real hub and the real agents of Hostward 0.1.0 make nodes. Today's hub then takes them over."""

import contextlib
import shutil
from unittest import mock

import pytest

from hostward import __version__
from hostward.install.bundle import agent_build
from hostward.lab import binaries, runtime
from hostward.lab.hub import Hub
from hostward.wire.network_policy import UNIT
from tests.support.broken_cluster import check
from tests.support.earlier_release import EarlierRelease
from tests.support.lab import running_lab
from tests.support.lab_site import Site, condition, disk, is_connected, main_pid, node_remains, output_of, until
from tests.support.policy_matrix import Matrix, reached_from
from tests.support.provisioned_cluster import ProvisionedCluster
from tests.support.ssh import SshAccess

pytestmark = pytest.mark.slow

OLDER, NEWER = binaries.RELEASES


@contextlib.contextmanager
def under(earlier):
    """For the block, the lab's hub and its commands are those of the earlier release."""
    todays = Hub._hostward
    settings = [f"{name}={value}" for name, value in earlier.variables.items()]
    with mock.patch.object(Hub, "_hostward", lambda hub: ["env", *settings, *todays(hub)]):
        yield


@pytest.fixture
def site(can_run_hosts, tmp_path):
    """A lab with three hosts that are not enrolled, and no hub."""
    with running_lab(hosts=3, enrol=False) as lab:
        lab.hub.stop()
        shutil.rmtree(lab.hub.data_dir)
        try:
            yield Site(lab, tmp_path)
        finally:
            print(*(f"{title}:\n{text}" for title, text in lab.logs().items()), sep="\n\n")


def agent_version(site, host):
    return site.host(host.name)["status"]["facts"]["agentVersion"]


def files_of(host):
    """Without the agent's own, which an upgrade replaces."""
    return {line for line in disk(host) if "/opt/hostward" not in line}


def take_back(site, host, before):
    site.delete(name=host.name)
    assert (site.phase(host.name), site.lab.get("node", host.name)) == ("Available", None)
    assert (sorted(files_of(host) ^ before), node_remains(host)) == ([], [])
    assert "busybox" not in host.sh("ctr -n k8s.io images ls -q")


def test_todays_hub_runs_upgrades_and_cleans_what_the_earlier_hub_and_agents_made(site, tmp_path):
    lab, earlier = site.lab, EarlierRelease(tmp_path)
    hosts = upgraded_first, stays_old, idle = lab.hosts
    with under(earlier):
        lab.hub.start()
        site.add_cluster("lab")
        for version in binaries.RELEASES:
            flags = runtime.release_flags(lab.folder.load())
            site.hostward("release", "add", version, "--from-url", lab.mirror_url, *flags)
        for host in hosts:
            host.enrol()
        before = {host.name: files_of(host) for host in hosts}
        site.create(upgraded_first, "--version", NEWER, name=upgraded_first.name)
        site.create(stays_old, "--version", OLDER, name=stays_old.name)
        lab.hub.kill()
    kubelet = main_pid(upgraded_first, "kubelet")

    lab.hub.start()
    until(lambda: all(is_connected(host) and condition(site.host(host.name))["status"] == "True" for host in hosts))
    (old_version,) = {agent_version(site, host) for host in hosts}
    assert old_version != f"{__version__}+{agent_build()}"
    until(lambda: site.hostward("status", "--check", check=False).returncode == 0)

    # The earlier agent takes today's tasks: an install and its clean-up, and an upgrade of its own earlier install.
    site.create(idle, name=idle.name)
    site.run_pod(idle.name)
    take_back(site, idle, before[idle.name])
    site.hostward(
        "upgrade", "start", NEWER, "--cluster", "lab", "--notice-period", "0s", "--timeout", "5m", timeout=330
    )
    assert lab.get("node", stays_old.name)["status"]["nodeInfo"]["kubeletVersion"] == f"v{NEWER}"
    take_back(site, stays_old, before[stays_old.name])
    assert agent_version(site, stays_old) == agent_version(site, idle) == old_version

    # Today's agent takes the earlier one's place under a running node, and cleans up what that installed.
    site.hostward("agents", "upgrade", upgraded_first.name)
    assert agent_version(site, upgraded_first) == f"{__version__}+{agent_build()}"
    assert main_pid(upgraded_first, "kubelet") == kubelet
    site.run_pod(upgraded_first.name)
    take_back(site, upgraded_first, before[upgraded_first.name])
    assert "Traceback" not in lab.hub.log()


def test_a_root_shell_that_the_earlier_agent_leaves_open_is_reported_and_ends_with_its_upgrade(site, tmp_path):
    lab, host = site.lab, site.lab.hosts[0]
    ssh_client = SshAccess(lab, host)
    kept, stolen = ssh_client.new_key(), ssh_client.new_key()

    def open_root_shell(key):
        host.run("systemd-run", *ssh_client.command(key, "dana", "sudo -n sleep 4004"))
        until(has_root_shell)

    def has_root_shell():
        return bool(host.sh("pgrep -u root -fx 'sleep 4004' || :"))

    def is_in_status():
        return "may still run logins" in output_of(site.hostward("status", check=False))

    with under(EarlierRelease(tmp_path)):
        lab.hub.start()
        host.enrol()
        ssh_client.add("dana", kept, "--key", stolen.line, "--sudo")
        lab.hub.kill()
    lab.hub.start()
    until(lambda: is_connected(host) and condition(site.host(host.name))["status"] == "True")
    ssh_client.run(kept, "dana", "echo kept > notes")
    open_root_shell(stolen)

    revoked = ssh_client.user("revoke", "dana", "--key", stolen.fingerprint, check=False)
    assert (revoked.returncode, f"hostward agents upgrade {host.name}" in output_of(revoked)) == (3, True)
    until(lambda: not ssh_client.opens(stolen, "dana"))
    until(is_in_status)
    assert has_root_shell()

    site.hostward("agents", "upgrade", host.name)
    until(lambda: not is_in_status())
    assert (has_root_shell(), ssh_client.run(kept, "dana", "cat notes")) == (False, "kept")
    open_root_shell(kept)
    ssh_client.user("add", "dana", "--group", "video")
    assert has_root_shell()


@pytest.mark.timeout(1200)
def test_an_earlier_cluster_that_holds_policies_enforces_them_after_the_command_and_an_upgrade_of_agents(
    site, tmp_path
):
    lab, shop = site.lab, ProvisionedCluster(site.lab)
    lab.hosts[-1].remove()
    with under(EarlierRelease(tmp_path)):
        lab.hub.start()
        site.hostward("release", "add", NEWER, "--from-url", lab.mirror_url, *runtime.release_flags(lab.folder.load()))
        for host in lab.hosts:
            host.enrol()
        before = [files_of(host) for host in lab.hosts]
        shop.create(version=NEWER)
        shop.log_in()
        lab.hub.kill()
    matrix = Matrix(shop)
    expected, denied = matrix.allow_some(), [f"{matrix.addresses['web-2']}:80"]

    def status():
        return output_of(site.hostward("status", check=False))

    lab.hub.start()
    until(lambda: "Its network policies are not enforced" in status())
    first, second = lab.hosts
    until(lambda: all(map(is_connected, lab.hosts)))
    site.hostward("agents", "upgrade", first.name)
    assert not first.exists(f"/etc/systemd/system/{UNIT}")

    refusal = output_of(site.hostward("cluster", "enforce-policies", "shop", check=False))
    assert f"not enforced on {second.name}, where the agent is too old" in refusal
    assert "the agent is too old" in status()
    until(lambda: lab.hub_get("hostwardmachine", f"shop-{first.name}")["status"]["enforcer"]["reason"] == "Enforcing")
    code, unpassed = check(shop)
    assert (code, [(*key, each["reason"]) for key, each in unpassed.items()]) == (
        0,
        [(second.name, "NetworkPolicy", "AgentTooOld")],
    )
    assert reached_from(shop, "audit", "auditor", denied) == set(denied)

    site.hostward("agents", "upgrade", second.name)
    until(lambda: site.hostward("status", "--check", check=False).returncode == 0)
    matrix.assert_is(expected)
    site.hostward("cluster", "delete", "shop", "--timeout", "3m")
    for host, listing in zip(lab.hosts, before, strict=True):
        assert (sorted(files_of(host) ^ listing), "hostward" in host.sh("nft list tables")) == ([], False)
