"""DHCP from a real dnsmasq, and a host that passes from one team to another."""

import re

import pytest

from tests.support.lab_site import AGENT, condition, until
from tests.support.ssh import SshAccess

pytest_plugins = ["tests.support.lab_site"]
UNIT = "hostward-dhcp.service"
FILES = "ls /etc/hostward-dhcp* /etc/systemd/system/*dhcp* /etc/systemd/system/*/*dhcp* 2>/dev/null; pgrep dnsmasq || :"
SCRIPT = '#!/bin/sh\n[ "$1" = deconfig ] || echo "$1 $ip/$mask via $router dns $dns"\n'


def ask(host, interface="eth0", tries=2):
    """What the host is offered, or nothing."""
    host.write("/var/tmp/show-lease", SCRIPT, 0o755)
    done = host.run("udhcpc", "-i", interface, "-s", "/var/tmp/show-lease", "-fnq", "-T1", f"-t{tries}", check=False)
    return next(iter(re.findall(r"^bound (.*?) *$", done.stdout, re.MULTILINE)), "")


def team_with(site, host):
    team = site.new_team()
    site.afterwards.callback(site.lab.hub_kubectl, "delete", "networks,hostpools", "--all", "-n", team, "--wait=false")
    site.hostward("pool", "create", "default", "--replicas", "1", "-l", f"hostward.dev/name={host.name}", "-n", team)
    return team


def serve(site, server, *flags):
    server.sh("ip address replace 192.0.2.2/24 dev eth0")
    site.afterwards.callback(server.run, "ip", "address", "del", "192.0.2.2/24", "dev", "eth0", check=False)
    site.afterwards.callback(site.hostward, "network", "undefine", "lan", "--force")
    site.hostward("network", "define", "lan", "--cidr", "192.0.2.0/24", "--dhcp", f"{server.name}:eth0", *flags)


def test_a_host_gets_its_address_from_dnsmasq_and_loses_it_on_unbind(lab, site, host):
    stranger, server = lab.host("host-2"), lab.host("host-3")
    team = team_with(site, host)
    assert server.sh(f"set +e; {FILES}") == ""
    serve(site, server, "--team", team, "--gateway", "192.0.2.1", "--dns", "192.0.2.3,192.0.2.4")
    site.hostward("network", "attach", "lan", "--pool", "default", "-n", team)
    assert ask(host, tries=10) == "192.0.2.5/24 via 192.0.2.1 dns 192.0.2.3 192.0.2.4"
    assert ask(stranger) == ""
    exported = site.hostward("network", "export", "lan").stdout
    assert host.run("dnsmasq", "--test", "--conf-file=-", stdin=exported, check=False).returncode == 0

    site.hostward("network", "delete", "lan", "-n", team)
    until(lambda: not ask(host), 20)
    site.hostward("network", "define", "lan", "--dhcp", "off")
    until(lambda: server.sh(f"set +e; {FILES}") == "", 20)


@pytest.mark.extended
def test_dhcp_answers_on_one_interface_only_and_goes_on_without_hub_and_agent(lab, site, host):
    team, server = team_with(site, host), site.new_host()
    define = ("network", "define", "lan", "--cidr", "192.0.2.0/24", "--team", team, "--dhcp", f"{server.name}:eth0")
    site.afterwards.callback(site.hostward, "network", "undefine", "lan", "--force")
    assert "no address of its own in 192.0.2.0/24" in site.hostward(*define, check=False).stderr
    site.hostward("network", "attach", "lan", "--pool", "default", "-n", team, "--no-wait")
    until(lambda: condition(lab.hub_get("networks", "lan", "-n", team))["reason"] == "WaitingForDhcpHost")
    server.sh("ip address add 192.0.2.1/24 dev eth0")
    offered = ask(host, tries=20)
    assert offered == "192.0.2.2/24 via  dns"

    # The same MAC, asking on another interface of the server that is in the same network.
    mac = host.read("/sys/class/net/eth0/address").strip()
    server.sh(f"""
        ip link add near type veth peer name far address {mac}
        ip address add 192.0.2.250/32 dev near; ip link set near up; ip link set far up
    """)
    assert ask(server, "far") == ""
    assert "serves DHCP" in server.run("hostward", "agent", "uninstall", check=False).stderr

    server.sh(f"echo dhcp-range=192.0.2.50,192.0.2.60 >> /etc/hostward-dhcp.conf; systemctl stop {UNIT}")
    until(lambda: ask(host) == offered, 20)
    assert "192.0.2.50" not in server.read("/etc/hostward-dhcp.conf")
    server.sh(f"systemctl disable {AGENT}")
    server.power_cut()
    server.power_on()
    server.sh("ip address add 192.0.2.1/24 dev eth0")
    assert (ask(host, tries=10), server.sh(f"systemctl is-active {AGENT} || :")) == (offered, "inactive")


@pytest.mark.extended
def test_with_a_server_of_its_own_a_team_gets_its_leases_through_the_relay(lab, site, host):
    own, relay = lab.host("host-2"), lab.host("host-3")
    team = team_with(site, host)
    serve(site, relay, "--team", team)
    site.hostward("network", "attach", "lan", "--pool", "default", "--dhcp-server", own.address, "-n", team)
    # It has no range for the wire that it is on, so it answers only what is relayed.
    config = "port=0\nleasefile-ro\ndhcp-range=192.0.2.0,static,255.255.255.0\ndhcp-option=6,192.0.2.53\n"
    own.write("/var/tmp/own.conf", config + site.hostward("network", "export", "lan", "-n", team).stdout)
    own.sh(f"ip route add 192.0.2.0/24 via {relay.address}; systemd-run --unit=own dnsmasq -k -C /var/tmp/own.conf")
    site.afterwards.callback(own.sh, "systemctl stop own; ip route del 192.0.2.0/24")
    until(lambda: condition(lab.hub_get("networkdefinitions", "lan"), "DhcpServing")["reason"] == "Relaying")
    assert re.fullmatch(r"192\.0\.2\.1/24 via \S* dns 192\.0\.2\.53", ask(host, tries=10))

    site.hostward("network", "attach", "lan", "--dhcp-server", "none", "-n", team)
    until(lambda: ask(host) == "192.0.2.1/24 via  dns", 20)


@pytest.mark.extended
def test_a_pools_host_goes_to_the_next_team_only_when_the_last_ones_files_are_gone(lab, site):
    host = site.new_host()
    ssh_client, first, second = SshAccess(lab, host), team_with(site, host), site.new_team()
    key = ssh_client.new_key()
    site.hostward("user", "add", "dana", "--key", key.line, "--sudo", "-n", first)
    ssh_client.run(key, "dana", "echo secret > notes; mkdir volume; sudo -n mount -t tmpfs v volume")
    wanted = ("pool", "create", "default", "--replicas", "1", "-l", f"hostward.dev/name={host.name}", "-n", second)
    assert "1 in use" in site.hostward(*wanted, check=False).stderr

    site.hostward("pool", "scale", "default", "0", "-n", first)
    until(lambda: site.phase(host.name) == "Quarantined")
    assert "1 not yet clean" in site.hostward(*wanted, "--timeout", "1s", check=False).stderr
    assert (host.exists("/home/dana/notes"), ssh_client.opens(key, "dana")) == (True, False)
    host.sh("umount /home/dana/volume")
    site.hostward("host", "retry", host.name, "--no-wait")
    site.hostward(*wanted)
    assert host.sh("ls /home; getent passwd dana || :") == ""
