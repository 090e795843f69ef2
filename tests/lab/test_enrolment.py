"""The pasted line, approval, revocation and the agent's own commands, on real hosts."""

import dataclasses
import json

import msgspec
import pytest

from hostward import __version__
from hostward.base import certs
from hostward.install.bundle import agent_build
from hostward.lab import images
from hostward.wire.paste import paste_line
from hostward.wire.token import parse_token
from tests.support.lab_site import AGENT, SCRATCH, condition, disk, is_connected, link_of, main_pid, output_of, until
from tests.support.proxy import connect_proxy

pytest_plugins = ["tests.support.lab_site"]
KEY = "/var/lib/hostward/key"


def test_a_host_enrols_by_the_pasted_line_and_gets_nothing_until_it_is_approved(lab, site):
    host = lab.add_host()
    line = lab.token("--label", "rack=4")["command"]
    assert f"hostward host approve {host.name}" in host.paste(line).stdout
    until(lambda: site.phase(host.name) == "Pending")
    assert "gets nothing until it is approved" in host.sh("hostward agent status")
    assert host.sh(f"stat -c %a {KEY}") == "600"
    assert not host.exists("/var/lib/hostward/token")

    before = host.read(KEY), main_pid(host)
    host.paste(line)
    assert (host.read(KEY), main_pid(host)) == before

    site.create(host, "--no-wait", *site.cloud_config("touch /etc/reached"))
    until(lambda: "1 not approved" in condition(site.machine())["message"])
    assert host.sh("find /var/lib/hostward/tasks /var/lib/hostward/settings -type f") == ""

    site.hostward("host", "approve", host.name)
    until(lambda: host.exists("/etc/reached"))
    status = host.sh("hostward agent status")
    assert f"connected to its hub as {host.name}" in status
    assert "Held by machine default/m" in status
    assert "/usr/local/bin/kubelet" in status
    assert site.host(host.name)["metadata"]["labels"]["rack"] == "4"


@pytest.mark.extended
def test_the_hub_shows_the_hosts_own_facts(lab, host):
    status = lab.hostward_json("host", "show", host.name)["status"]
    facts = status["facts"]
    expected = {
        "agentVersion": f"{__version__}+{agent_build()}",
        "architecture": images.architecture(),
        "hostname": host.sh("hostname"),
        "kernel": host.sh("uname -r"),
        "os": host.sh('. /etc/os-release; echo "$PRETTY_NAME"'),
        "machineID": host.sh("cat /etc/machine-id"),
        "cpus": int(host.sh("getconf _NPROCESSORS_ONLN")),
        "memoryBytes": int(host.sh("free -b").splitlines()[1].split()[1]),
    }
    assert {name: facts[name] for name in expected} == expected
    assert status["link"]["bootID"] == host.boot_id()
    eth0 = {"name": "eth0", "mac": host.sh("cat /sys/class/net/eth0/address"), "addresses": [f"{host.address}/24"]}
    assert eth0 in facts["nics"]
    devices = json.loads(host.sh("lsblk --json --bytes --nodeps -o NAME,SIZE"))["blockdevices"]
    assert {(d["name"], d["sizeBytes"]) for d in facts.get("disks", [])} <= {(d["name"], d["size"]) for d in devices}
    assert host.address in lab.hostward("host", "show", host.name).stdout


@pytest.mark.extended
def test_a_bad_token_or_hub_fails_loudly_and_a_good_line_works_afterwards(lab, site):
    host = lab.add_host()
    expired, good = lab.token("--ttl", "1s"), lab.token("--auto-approve")
    token = parse_token(good["token"])

    def refusal(line):
        done = host.paste(line, check=False)
        assert done.returncode != 0
        assert "Traceback" not in output_of(done)
        assert token.secret not in output_of(done) + host.journal()
        assert site.host(host.name) is None
        assert not host.exists("/var/lib/hostward/host.json")
        return done.stderr

    untouched = disk(host)
    stranger = msgspec.structs.replace(token.hub, ca=certs.new_authority("another hub").certificate.decode())
    assert "is not the hub that made this token" in refusal(paste_line(dataclasses.replace(token, hub=stranger)))
    assert disk(host) == untouched

    assert "does not know this join token" in refusal(paste_line(dataclasses.replace(token, secret="x" * 32)))
    until(lambda: condition(lab.hub_get("jointokens", parse_token(expired["token"]).name))["reason"] == "Expired")
    assert "This join token expired" in refusal(expired["command"])
    assert "expired" in host.sh("hostward agent status")

    assert f"connected to its hub as {host.name}" in host.paste(good["command"]).stdout
    host.sh("hostward agent uninstall")
    site.hostward("host", "retire", host.name)
    assert "is spent" in refusal(good["command"])


@pytest.mark.extended
def test_revoking_a_host_cuts_its_live_link(lab, site):
    host = site.new_host()
    sockets = f"ss -Htn state established dport = {lab.hub.ports.link}"
    assert host.sh(sockets)
    site.hostward("host", "revoke", host.name)
    until(lambda: link_of(host)["state"] == "refused" and not host.sh(sockets))
    assert "revoked" in host.sh("hostward agent status")
    until(lambda: condition(site.host(host.name), "Connected")["status"] == "False")

    again = host.paste(lab.token("--auto-approve")["command"], check=False)
    assert again.returncode == 1
    assert "revoked" in again.stderr


@pytest.mark.extended
def test_uninstall_removes_all_of_the_agent_and_can_be_run_twice(lab, site):
    host = lab.add_host()
    before = disk(host)
    host.enrol()
    pid = main_pid(host)
    # The first run removes the command itself.
    host.sh(f"mkdir {SCRATCH}; cp -aL /opt/hostward/current {SCRATCH}/copy")
    for program in ("hostward", f"{SCRATCH}/copy/bin/hostward"):
        assert "The agent is removed" in host.run(program, "agent", "uninstall").stdout
        assert disk(host) ^ before == set()
        assert not host.exists("/var/lib/hostward")
        assert not host.exists(f"/proc/{pid}")


@pytest.mark.extended
def test_uninstall_is_refused_on_a_node_and_when_forced_leaves_the_node_running(site):
    host = site.new_host()
    site.create(host)
    agent, kubelet = main_pid(host), main_pid(host, "kubelet")
    refused = host.run("hostward", "agent", "uninstall", check=False)
    assert refused.returncode == 1
    assert "hostward machine delete" in refused.stderr
    assert main_pid(host) == agent

    assert "/usr/local/bin/kubelet" in host.sh("hostward agent uninstall --force")
    assert not host.exists(KEY)
    assert not host.exists(f"/etc/systemd/system/{AGENT}")
    assert main_pid(host, "kubelet") == kubelet
    site.run_pod(host.name)


@pytest.mark.slow
def test_a_host_that_reaches_the_hub_only_through_a_proxy_enrols_and_gets_work(lab, site):
    host, hub = lab.add_host(), lab.hub
    ports = hub.ports.web, hub.ports.link
    for port in ports:
        host.sh(f"iptables -A OUTPUT -p tcp -d {hub.address} --dport {port} -j REJECT")
    line = lab.token("--auto-approve")["command"]
    assert "cannot be reached" in host.paste(line, check=False).stderr

    targets = {f"{hub.address}:{port}" for port in ports}
    with connect_proxy(hub.address, targets, "CORP\\dana:hush@/:%$") as (url, reached):
        assert "407" in host.paste(f"export https_proxy={url}\n{line}", check=False).stderr
        url = url.replace("//", "//CORP%5Cdana:hush%40%2F:%25$@")
        shown = output_of(host.paste(f"export https_proxy='{url}'\n{line}"))
        assert is_connected(host)
        assert set(reached) == targets
        site.create(host, "--no-wait", *site.cloud_config("touch /etc/reached"))
        until(lambda: site.install_phases(host) == ["Succeeded"])
        assert host.exists("/etc/reached")

        shown += host.sh(f"journalctl; hostward agent status; systemctl show {AGENT}; ps -eww -o args")
        shown += lab.hub_kubectl("get", "hosts,hosttasks,events", "-A", "-o", "json").stdout + hub.log()
        assert "hush" not in shown
        search = "find /etc /var /tmp /run -xdev -type f -size -9M -exec grep -qF hush%40 {} ';' -printf '%p %m\\n'"
        holders = sorted(host.sh(f"{search} || :").splitlines())
        assert holders == ["/etc/hostward-agent.env 600", "/etc/hostward-runtime.env 600"]
        # The host's own containerd was restarted with the proxy, exactly as it was given.
        assert f"HTTPS_PROXY={url}\0" in host.read(f"/proc/{main_pid(host, 'containerd')}/environ")
