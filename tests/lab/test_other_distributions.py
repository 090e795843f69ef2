"""The agent on lab hosts that have another distribution's programs, layout or speed."""

import time
from datetime import UTC, datetime

import pytest

from tests.support.lab_site import AGENT, is_connected, output_of, until
from tests.support.other_distributions import OLD_BUILD, give_rust_tools, lay_out_as_suse, upgrade_the_agent
from tests.support.ssh import SshAccess

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.slow

TIMER_FILES = "find /etc/systemd/system -name 'hostward-sudo-expiry*'"


@pytest.fixture
def ssh_client_of(lab, site):
    site.afterwards.callback(lab.hub_kubectl, "delete", "hostusers", "--all", "-A")
    return lambda host: SshAccess(lab, host)


def has_sudo(host, login):
    return host.run("runuser", "-u", login, "--", "sudo", "-n", "true", check=False).returncode == 0


def expiring_in(seconds):
    ends = int(time.time()) + seconds
    return ends, ("--sudo", "--expires", datetime.fromtimestamp(ends, UTC).isoformat())


def test_with_uutils_a_user_enrols_the_host_through_sudo_rs_and_the_hub_upgrades_its_agent(lab):
    host = lab.add_host()
    print(give_rust_tools(host))
    host.sh("useradd ubuntu; echo 'ubuntu ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ubuntu")
    host.run("runuser", "-u", "ubuntu", "--", "sh", stdin=lab.token("--auto-approve")["command"] + "\n")
    assert is_connected(host)
    upgrade_the_agent(lab, host)

    # The way back, from a new agent that keeps ending.
    host.sh("cd /opt/hostward; rm -r $(readlink trial/old)")
    only_the_old = f"ExecStartPre=/bin/grep -q {OLD_BUILD} /opt/hostward/current/build"
    host.write(f"/etc/systemd/system/{AGENT}.d/test.conf", f"[Service]\n{only_the_old}\nRestartSec=0.2\n")
    host.sh("systemctl daemon-reload")
    with pytest.raises(AssertionError, match="so the host went back to the old one"):
        upgrade_the_agent(lab, host)
    assert host.sh("readlink /opt/hostward/current") == OLD_BUILD


def test_with_sudo_rs_an_expiring_user_has_sudo_until_the_second_with_no_agent_and_over_a_power_cut(
    site, ssh_client_of
):
    host = site.new_host()
    ssh_client = ssh_client_of(host)
    ssh_client.add("lasting", ssh_client.new_key(), "--sudo", "--expires", "30d")
    assert "NOTAFTER" in host.sh("cat /etc/sudoers.d/hostward-*")
    give_rust_tools(host)  # as an upgrade of the distribution would
    host.sh(f"systemctl restart {AGENT}")
    until(lambda: has_sudo(host, "lasting"))

    ends, flags = expiring_in(25)
    ssh_client.add("first", key := ssh_client.new_key(), *flags)
    later, flags = expiring_in(35)
    ssh_client.add("second", ssh_client.new_key(), *flags)
    host.sh(f"systemctl disable --now {AGENT}")
    assert ssh_client.run(key, "first", "sudo -n whoami") == "root"
    until(lambda: time.time() > ends + 1)
    assert [has_sudo(host, login) for login in ("first", "second", "lasting")] == [False, True, True]

    host.power_cut()
    until(lambda: time.time() > later)
    host.power_on()
    host.sh("systemctl start systemd-user-sessions")
    assert [has_sudo(host, login) for login in ("first", "second", "lasting")] == [False, False, True]

    host.sh(f"systemctl start {AGENT}")
    until(lambda: is_connected(host))
    ssh_client.user("revoke", "lasting", "--yes", "--end-logins")
    assert (has_sudo(host, "second"), host.sh(TIMER_FILES)) == (False, "")


def test_with_suses_files_under_usr_etc_users_work_and_no_file_in_etc_hides_the_vendors(site, ssh_client_of):
    host = site.new_host()
    lay_out_as_suse(host)
    ssh_client = ssh_client_of(host)
    ssh_client.add("dana", key := ssh_client.new_key(), "--sudo")
    assert ssh_client.run(key, "dana", "sudo -n whoami") == "root"
    assert (host.exists("/etc/ssh/sshd_config"), host.exists("/etc/sudoers")) == (False, False)

    host.sh("sed -i '\\|includedir /etc|d' /usr/etc/sudoers")
    until(lambda: "/usr/etc/sudoers does not include /etc/sudoers.d. Copy it" in ssh_client.audit()["dana"]["note"], 30)
    host.sh("sed -i '\\|Include /etc|d' /usr/etc/ssh/sshd_config")
    until(lambda: "Copy /usr/etc/ssh/sshd_config to /etc/ssh/sshd_config" in ssh_client.audit()["dana"]["note"], 30)


def test_with_a_read_only_usr_and_a_linked_opt_the_agent_enrols_keeps_users_is_upgraded_and_goes(
    lab, site, ssh_client_of
):
    host = lab.add_host()
    host.sh(
        "mv /opt /var/opt-of-host; ln -s var/opt-of-host /opt; mount --bind /usr /usr; mount -o remount,bind,ro /usr"
    )
    assert "the command is /opt/bin/hostward" in host.paste(lab.token("--auto-approve")["command"]).stdout
    ssh_client = ssh_client_of(host)
    ssh_client.add("dana", key := ssh_client.new_key(), "--sudo")
    assert ssh_client.run(key, "dana", "sudo -n whoami") == "root"
    upgrade_the_agent(lab, host)
    ssh_client.user("revoke", "dana", "--yes", "--end-logins")
    host.sh("/opt/bin/hostward agent uninstall --yes")
    assert host.sh("find /opt/ -name 'hostward*'") == ""


def test_the_pasted_line_waits_for_a_slow_agent_and_not_for_one_that_keeps_ending(lab):
    host, line = lab.add_host(unpacked=True), lab.token("--auto-approve")["command"]
    drop_in, program = f"/etc/systemd/system/{AGENT}.d/test.conf", "/opt/hostward/current/bin/hostward"
    host.write(drop_in, "[Service]\nExecStart=\nExecStart=/bin/false\n")
    failed = host.paste(line, check=False)
    assert (failed.returncode, "does not start" in failed.stderr) == (1, True)

    host.write(drop_in, f"[Service]\nExecStart=\nExecStart=/bin/sh -c 'sleep 40; exec {program} agent run'\n")
    host.sh(f"systemctl stop {AGENT}; systemctl daemon-reload")
    slow = output_of(host.paste(line))
    assert "A slow host may take minutes" in slow
    assert "connected to its hub" in slow
