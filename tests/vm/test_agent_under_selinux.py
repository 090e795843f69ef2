"""The agent's own work on a virtual machine with SELinux enforcing: its program, SSH users, DHCP and its upgrade."""

import pytest

from tests.lab.test_networks import ask
from tests.support.lab import running_lab
from tests.support.other_distributions import unpack_packages, upgrade_the_agent
from tests.support.site import is_connected
from tests.support.ssh import Door
from tests.vm import host_state

pytestmark = [pytest.mark.vm, pytest.mark.timeout(3600)]

ITS_FILES = (
    "/opt/hostward /etc/hostward* /etc/systemd/system/hostward* /etc/ssh /etc/sudoers.d /home /var/lib/hostward*"
)


def test_the_agents_files_have_the_policys_labels_and_nothing_that_it_needs_is_denied(can_run_vms):
    with running_lab(hosts=1) as lab:
        guest, client = lab.add_vm("vm-1", selinux=True), lab.host("host-1")
        unpack_packages(guest, "trixie", "dnsmasq-base")
        guest.sh("restorecon /usr/sbin/dnsmasq; ip address add 192.0.2.1/24 dev eth0")
        denied_before = host_state.denials(guest)
        guest.enrol()
        assert is_connected(guest)

        door = Door(lab, guest)
        door.add("dana", key := door.new_key(), "--sudo", "--expires", "1d", "--timeout", "10m")
        assert door.run(key, "dana", "touch mine; sudo -n whoami") == "root"

        lab.hostward("pool", "create", "wired", "--replicas", "1", "-l", f"hostward.dev/name={client.name}")
        lab.hostward("network", "define", "lan", "--cidr", "192.0.2.0/24", "--team", "default", "--dhcp", "vm-1:eth0")
        lab.hostward("network", "attach", "lan", "--pool", "wired")
        assert ask(client, tries=60).startswith("192.0.2.2/24")
        assert ":dnsmasq_t:" in guest.sh("ps -o label= -C dnsmasq")

        upgrade_the_agent(lab, guest)
        assert guest.sh(f"getenforce; restorecon -nvR {ITS_FILES}") == "Enforcing"
        denied = host_state.denials(guest)
        assert [line for kind, line in denied.items() if kind not in denied_before and "hostward" in line] == []
