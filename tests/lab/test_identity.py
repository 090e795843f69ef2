"""A host is its key, whatever its hardware or its clock says."""

import time

import pytest

from tests.support.lab_site import AGENT, condition, is_connected, link_of, restart_agent_with, until

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended

YEAR = 365 * 86400


def connection(lab, host):
    """The two ends of the agent's socket. One that dialled again has another port."""
    (line,) = host.sh(f"ss -Htn state established dport = {lab.hub.ports.link}").splitlines()
    return line.split()[2:]


def set_clock(host, ahead):
    host.sh(f"echo {round(ahead):+d} > /etc/faketime.new; mv /etc/faketime.new /etc/faketime")


def start_agent_with_clock(host, ahead):
    """A lab host shares the machine's clock, so the agent alone is told another time."""
    set_clock(host, ahead)
    library = host.sh("ls /usr/lib/*/faketime/libfaketimeMT.so.1")
    faked = "FAKETIME_TIMESTAMP_FILE=/etc/faketime FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1"
    restart_agent_with(host, f"Environment=LD_PRELOAD={library} {faked}")


def skew(site, host):
    return site.host(host.name)["status"].get("clockSkewSeconds", 0)


def test_two_hosts_with_the_same_hardware_ids_stay_two_hosts(lab, site, host):
    before = connection(lab, host)
    twin = lab.add_host(unpacked=True)
    # Where the machine has SMBIOS data, the lab has covered these two with files that can be written.
    for path in ("/etc/machine-id", "/sys/class/dmi/id/product_uuid", "/sys/class/dmi/id/product_serial"):
        if host.exists(path):
            twin.write(path, host.read(path))
    twin.enrol()

    for name in (host.name, twin.name):
        until(lambda name=name: condition(site.host(name), "DuplicateHardware")["status"] == "True")
        warning = condition(site.host(name), "DuplicateHardware")["message"]
        assert host.name in warning
        assert twin.name in warning
    assert "DuplicateHardware" in site.hostward("host", "list").stdout
    assert is_connected(twin)

    site.hostward("host", "retire", twin.name)
    until(lambda: condition(site.host(host.name), "DuplicateHardware")["status"] == "False")
    assert connection(lab, host) == before


def test_a_copy_of_an_enrolled_disk_is_refused_and_gets_no_work(lab, site):
    original = site.new_host()
    before = connection(lab, original)
    copy = lab.clone_host(original)
    until(lambda: link_of(copy)["state"] == "refused")
    assert "this is a copy of its disk" in copy.sh("hostward agent status")
    until(lambda: copy.address in condition(site.host(original.name), "Cloned")["message"])

    secret = {"path": "/etc/team.secret", "content": "only-for-the-original"}
    site.create(original, "--no-wait", *site.cloud_config("true", files=[secret]))
    copy.sh(f"systemctl restart {AGENT}")
    until(lambda: site.install_phases(original) == ["Succeeded"] and link_of(copy)["state"] == "refused")
    assert original.read(secret["path"]) == secret["content"]
    assert not copy.exists(secret["path"])
    assert copy.sh("ls /var/lib/hostward/tasks") == ""
    assert site.host(original.name)["status"]["facts"]["nics"][0]["addresses"] == [f"{original.address}/24"]

    copy.sh("hostward agent uninstall --force")
    copy.enrol()
    assert link_of(copy)["host"].startswith(f"{original.name}-")
    assert connection(lab, original) == before


def test_a_host_comes_back_as_itself_after_years_unless_it_was_revoked(site):
    host = site.new_host()
    before = site.host(host.name)
    start_agent_with_clock(host, 12 * YEAR)
    until(lambda: skew(site, host) > 11 * YEAR and is_connected(host))
    assert site.host(host.name)["metadata"]["uid"] == before["metadata"]["uid"]
    assert link_of(host)["host"] == host.name

    host.sh(f"systemctl stop {AGENT}")
    site.hostward("host", "revoke", host.name)
    start_agent_with_clock(host, 24 * YEAR)
    until(lambda: link_of(host)["state"] == "refused")
    assert "revoked" in link_of(host)["message"]
    assert skew(site, host) < 13 * YEAR


def test_with_a_wrong_clock_a_host_connects_and_its_install_waits_until_the_clock_is_set(site):
    host = site.new_host()
    start_agent_with_clock(host, 3600 - time.time())
    until(lambda: skew(site, host) < -50 * YEAR and is_connected(host))
    assert "behind" in link_of(host)["message"]
    site.create(host, "--no-wait")
    until(lambda: condition(site.machine())["reason"] == "ClockSkew")

    start_agent_with_clock(host, 5 * YEAR)
    until(lambda: "ahead" in condition(site.machine())["message"] and is_connected(host))
    assert "ahead" in condition(site.host(host.name), "ClockSkew")["message"]
    assert host.sh("ls /var/lib/hostward/tasks") == ""

    set_clock(host, 0)
    assert f"node {host.name} is Ready" in site.create(host).stdout
    assert condition(site.host(host.name), "ClockSkew")["status"] == "False"
