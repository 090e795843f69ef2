"""Every lab command on a virtual machine that has the default settings, and Hostward's rules in its ufw."""

import errno
import json
import os
import pty
import signal
import socket
import subprocess
import termios

import pytest

from hostward.api.clusters import PodNetwork
from hostward.bootstrap.node_network import NodeNetwork, open_firewall
from hostward.lab.record import Folder
from tests.support.lab import HOSTWARD, Lab, leftovers, new_lab_dir, run
from tests.support.lab_site import until

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1800)]

TIMED_OUT = 28  # curl's exit code
ONE_VM = ("--hosts", "0", "--vms", "1", "--no-enrol")


def lab_command(path, verb, *words, **options):
    return run([*HOSTWARD, "lab", verb, "--dir", path, *words], timeout=1200, **options)


def fetch_from_mirror(lab, vm):
    return vm.run("curl", "--silent", "--max-time", "5", lab.mirror_url, check=False).returncode


def kill_up_while_the_guest_boots(path):
    console = Folder(path).log("console-vm-1")
    with subprocess.Popen([*HOSTWARD, "lab", "up", "--dir", path, *ONE_VM]) as up:
        try:
            until(lambda: console.exists() and console.stat().st_size > 0, timeout=600)
        finally:
            up.kill()
    assert up.returncode == -signal.SIGKILL


@pytest.fixture(scope="module")
def lab(can_run_vms):
    """A lab in an oddly named folder, whose first `up` was killed. Its `down` must leave nothing."""
    parent = new_lab_dir()
    path = parent / "a, b:c $d 'é' %h"
    try:
        kill_up_while_the_guest_boots(path)
        lab_command(path, "up", *ONE_VM)
        record = Folder(path).load()
        yield Lab(path)
    finally:
        lab_command(path, "down")
        parent.rmdir()
    assert leftovers(record, path) == []


@pytest.fixture
def vm(lab):
    vm = lab.host("vm-1")
    vm.plug()
    vm.power_on()
    return vm


def test_a_guest_is_a_bare_debian_13_with_its_own_kernel_swap_and_no_way_out(lab, vm):
    assert vm.sh(". /etc/os-release; echo $VERSION_ID; hostname; nproc").split() == ["13", "vm-1", "2"]
    assert "deb13" in vm.sh("uname --kernel-release")
    assert vm.sh("stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs"
    assert vm.sh("findmnt --noheadings --output SOURCE,FSTYPE /").split() == ["/dev/vda", "ext4"]
    assert vm.sh("swapon --noheadings --show=NAME,PRIO").split() == ["/dev/vdb", "7"]
    assert vm.sh("for each in containerd runc kubelet; do command -v $each || :; done") == ""
    assert vm.sh("systemctl is-active firewalld || :; ufw status; getenforce").splitlines() == [
        *("inactive", "Status: inactive", "Disabled")
    ]
    assert vm.sh("systemctl is-system-running --wait") == "running"
    assert vm.sh("ip -4 route show default; ip -6 route show default") == ""
    assert fetch_from_mirror(lab, vm) == 0

    [shown] = json.loads(lab_command(lab.path, "status", "-o", "json").stdout)["hosts"]
    assert (shown["power"], shown["vm"]) == ("on", {"cpus": 2, "firewalld": False, "selinux": False})


def test_exec_passes_input_output_exit_code_and_words_unchanged(lab, vm):
    words = ["$HOME", "${PATH}", "$$", "%h", "a b", "", ";", "--dir", "é\\n", "~.", "'\"\n"]
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7'
    done = lab_command(lab.path, "exec", "vm-1", "--", "sh", "-c", script, "sh", *words, stdin="\n~.\n", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "\n~.\n" + "".join(f"<{w}>" for w in words), "oops\n")
    assert vm.run("no-such-program", check=False).returncode == 127
    assert vm.run("sh", "-c", "kill -TERM $$", check=False).returncode == 128 + signal.SIGTERM

    every_byte = bytes(range(256)) * 2**14
    vm.write("/tmp/bytes", every_byte)
    assert vm.read_bytes("/tmp/bytes") == every_byte


def test_exec_in_a_terminal_gives_the_command_a_terminal_of_the_same_size(lab, vm):
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    script = 'read -r typed; test -t 0 && echo "$typed at $(stty size)" >/tmp/seen; exit 3'
    command = [*HOSTWARD, "lab", "exec", "--dir", lab.path, "vm-1", "--", "sh", "-c", script]
    try:
        os.write(keyboard, b"hello\n")
        done = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, timeout=200)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (done.returncode, vm.read("/tmp/seen")) == (3, "hello at 31 97\n")


def test_a_command_that_runs_out_of_time_is_killed_with_its_children(vm):
    with pytest.raises(subprocess.TimeoutExpired):
        vm.sh("sleep 4321 & touch /tmp/started; wait", timeout=10)
    assert vm.exists("/tmp/started")
    until(lambda: vm.run("pgrep", "--exact", "sleep", check=False).returncode == 1)


def test_exec_needs_neither_the_network_nor_the_hosts_own_sshd(lab, vm):
    drop_all = "chain in { type filter hook input priority -10; policy drop; };"
    vm.sh(f"nft 'table inet closed {{ {drop_all} }}'; systemctl stop ssh")
    try:
        assert fetch_from_mirror(lab, vm) == TIMED_OUT
    finally:
        vm.sh("nft delete table inet closed; systemctl start ssh")
    assert fetch_from_mirror(lab, vm) == 0


def test_exec_comes_back_when_its_server_in_the_guest_is_killed(vm):
    boot = vm.boot_id()
    assert vm.run("systemctl", "kill", "--signal=KILL", "lab-exec", check=False).returncode != 0
    vm.power_on()  # which waits until the host answers
    assert vm.boot_id() == boot


def test_an_install_opens_ufw_and_clean_up_leaves_it_as_it_was(vm):
    def ufw_state():
        return vm.sh("ufw status verbose; find /etc/ufw -type f | sort | xargs md5sum; ls /var/lib").splitlines()

    def reaches_kubelet_port():
        with socket.socket() as client:
            client.settimeout(5)
            return client.connect_ex((vm.address, 10250)) == errno.ECONNREFUSED  # a closed firewall gives no answer

    network = NodeNetwork(address=vm.address, pod_subnet="10.244.0.0/16", pod_network=PodNetwork.DEFAULT)
    step = open_firewall(network, control_plane=False)
    # The owner has one of the node's rules already, and must keep it.
    vm.sh("ufw allow from 10.244.0.0/16 comment mine; ufw --force enable")
    try:
        before = ufw_state()
        assert not reaches_kubelet_port()

        for _ in range(2):  # a step may be run again after a crash
            vm.run("sh", "-c", step.run.script)
        assert reaches_kubelet_port()
        added = vm.sh("ufw show added")
        assert "to any port 4789 proto udp" in added
        assert "ufw route allow to 10.244.0.0/16" in added

        vm.run("sh", "-c", step.undo[0].script.run)
        assert not reaches_kubelet_port()
        assert ufw_state() == before
    finally:
        vm.run("ufw", "disable")


def test_unplugging_drops_packets_silently_and_outlasts_a_reboot_that_keeps_the_disk(lab, vm):
    lab_command(lab.path, "unplug", "vm-1")
    assert fetch_from_mirror(lab, vm) != 0
    assert vm.sh("cat /sys/class/net/en*/carrier") == "1"
    vm.sh("echo yes >/etc/kept; touch /run/lost")
    boot, machine_id = vm.boot_id(), vm.read("/etc/machine-id")

    lab_command(lab.path, "reboot", "vm-1")
    assert vm.boot_id() != boot
    assert (vm.read("/etc/kept"), vm.exists("/run/lost"), vm.read("/etc/machine-id")) == ("yes\n", False, machine_id)
    assert fetch_from_mirror(lab, vm) != 0

    lab_command(lab.path, "plug", "vm-1")
    until(lambda: fetch_from_mirror(lab, vm) == 0)


def test_a_power_cut_loses_unsynced_writes_keeps_synced_ones_and_tells_no_peer(lab, vm):
    vm.sh("echo lost >/etc/unsynced; echo kept >/etc/synced; sync /etc/synced /etc")
    assert vm.read("/etc/unsynced") == "lost\n"
    with socket.create_connection((vm.address, 22), timeout=60) as ssh:
        assert ssh.recv(100).startswith(b"SSH-")
        lab_command(lab.path, "power-cut", "vm-1")
        ssh.setblocking(False)
        with pytest.raises(BlockingIOError):  # a closed connection would read as empty, or as reset
            ssh.recv(1)
    assert "is off" in lab_command(lab.path, "exec", "vm-1", "--", "true", check=False).stderr

    lab_command(lab.path, "power-on", "vm-1")
    assert vm.read("/etc/synced") == "kept\n"
    assert vm.sh("cat /etc/unsynced 2>/dev/null || :") == ""


def test_a_guest_that_powers_itself_off_stays_off(vm):
    vm.run("poweroff", check=False)
    until(lambda: not vm.is_on(), timeout=600)


def test_down_leaves_nothing_after_up_was_killed(can_run_vms):
    path = new_lab_dir()
    try:
        kill_up_while_the_guest_boots(path)
        record = Folder(path).load()
        assert any("qemu-system" in each for each in leftovers(record, path))
    finally:
        lab_command(path, "down")
    assert leftovers(record, path) == []
    assert not path.exists()
