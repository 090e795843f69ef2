"""Tests the lab itself: its hosts, their isolation, and `lab up` and `lab down`."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from hostward.lab import network
from hostward.lab.record import Folder
from hostward.lab.service import lab_cgroup
from tests.support.lab import HOSTWARD, Lab, leftovers, new_lab_dir, run
from tests.support.waiting import eventually

CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_SYS_TIME = 16, 17, 25
TIMED_OUT = 28  # curl's exit code


def lab_command(path, verb, *words, **options):
    return run([*HOSTWARD, "lab", verb, "--dir", path, *words], **options)


def fetch_from_mirror(lab, host):
    return host.run("curl", "--silent", "--max-time", "1", lab.mirror_url, check=False).returncode


@pytest.fixture
def lab_dir(can_run_hosts):
    path = new_lab_dir()
    yield path
    lab_command(path, "down", check=False)
    subprocess.run(["rm", "-rf", "--one-file-system", path], check=True)


@pytest.fixture
def read_block_device(can_run_hosts, tmp_path):
    """A script that reads a loop device, which this machine's root can."""
    (tmp_path / "disk").write_bytes(b"data" * 1024)
    device = run(["losetup", "--find", "--show", "--read-only", tmp_path / "disk"]).stdout.strip()
    number = os.stat(device).st_rdev
    yield f"mknod /dev/image b {os.major(number)} {os.minor(number)} && echo made && head -c4 /dev/image"
    run(["losetup", "--detach", device])


def test_hosts_are_enrolled_and_reach_the_lab_and_nothing_else(lab):
    for name in ("host-1", "host-2", "host-3"):
        assert lab.hub_get("hosts", name)["spec"]["approved"]
    host = lab.host("host-1")
    assert host.sh("hostname; systemctl is-active containerd ssh").split() == ["host-1", "active", "active"]
    assert host.run("sh", "-c", "command -v python3 python", check=False).stdout == ""
    assert fetch_from_mirror(lab, host) == 0
    host.run("ping", "-c1", "-W5", lab.host("host-2").address)

    record = lab.folder.load()
    assert host.sh("cat /sys/class/net/eth0/address") == record.mac(1)
    routes = json.loads(host.sh("ip -json route show dev eth0"))
    assert [route["dst"] for route in routes] == [record.subnet]
    assert host.sh("ip -4 route show default; ip -6 route show default") == ""
    assert Path(f"/proc/sys/net/ipv4/conf/{record.bridge}/forwarding").read_text() == "0\n"


@pytest.mark.extended
def test_a_host_starts_with_no_image_and_pulls_what_the_registry_has_if_it_trusts_the_lab(lab):
    host, pause = lab.add_host(), f"{lab.registry}/pause:3.10"

    def pull(image):
        return host.run("ctr", "images", "pull", "--local", "--hosts-dir=/etc/containerd/certs.d", image, check=False)

    assert host.sh("ctr --namespace k8s.io images list --quiet") == ""
    assert pull("docker.io/library/busybox:lab").returncode == 0
    lab.remove_image("pause:3.10")
    assert "not found" in pull(pause).stderr
    lab_command(lab.path, "kubeadm", "--version", "1.33.4")
    assert pull(pause).returncode == 0
    host.sh("rm /usr/local/share/ca-certificates/* /etc/ssl/certs/ca-certificates.crt")
    assert "unknown authority" in pull(pause).stderr
    assert "NXDOMAIN" in host.run("busybox", "nslookup", "example.invalid", check=False).stdout


@pytest.mark.extended
def test_exec_passes_input_output_exit_code_and_words_unchanged(lab):
    words = ["$HOME", "${PATH}", "$$", "%n", "a b", "", ";", "--dir", "é\\n"]
    script = 'cat; printf "<%s>" "$@"; echo oops >&2; exit 7'
    done = lab_command(lab.path, "exec", "host-1", "--", "sh", "-c", script, "sh", *words, stdin="in\n", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "in\n" + "".join(f"<{w}>" for w in words), "oops\n")


@pytest.mark.extended
def test_words_reach_a_command_unchanged_when_systemd_is_reloaded_before_it_starts(lab):
    host = lab.host("host-1")
    slow = "/run/systemd/system/lab-exec-.service.d"
    host.sh(f"mkdir {slow}; printf '[Service]\\nExecStartPre=systemctl daemon-reload\\n' >{slow}/reload.conf")
    try:
        host.sh("systemctl daemon-reload")
        assert host.sh("printf '<%s>' '$HOME' \"a b\" ';'") == "<$HOME><a b><;>"
    finally:
        host.sh(f"rm -r {slow}; systemctl daemon-reload")


@pytest.mark.extended
def test_a_host_has_no_right_to_the_machines_clock_modules_or_sysctls(lab):
    host = lab.host("host-1")
    allowed = int(host.sh("awk '/^CapBnd/ { print $2 }' /proc/self/status"), 16)
    assert [bit for bit in (CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_SYS_TIME) if allowed >> bit & 1] == []
    assert host.sh("findmnt --noheadings --output OPTIONS /proc/sys").startswith("ro,")
    assert host.sh("stat --file-system --format=%T /proc/sys/kernel/panic") == "tmpfs"
    assert host.sh("faketime 2001-02-03 date +%F") == "2001-02-03"


@pytest.mark.extended
def test_a_host_cannot_open_a_block_device(lab, read_block_device):
    done = lab.add_host().run("sh", "-c", read_block_device, check=False)
    assert done.stdout == "made\n"
    assert "Operation not permitted" in done.stderr


@pytest.mark.extended
def test_a_reboot_keeps_the_disk_and_loses_the_rest(lab):
    host = lab.add_host()
    host.write("/etc/kept", "yes")
    host.sh("touch /run/lost; ip link add lost type bridge")
    boots = [host.boot_id()]

    lab_command(lab.path, "reboot", host.name)
    boots.append(host.boot_id())
    with host.rebooting():
        host.run("reboot", check=False)
    boots.append(host.boot_id())

    assert len(set(boots)) == 3
    assert host.read("/etc/kept") == "yes"
    assert not host.exists("/run/lost")
    assert "lost" not in host.sh("ip link")
    assert "10.245.1.0/24" in host.sh("ip route show table 245")
    assert fetch_from_mirror(lab, host) == 0


@pytest.mark.extended
def test_a_power_cut_runs_no_shutdown_and_tells_no_peer(lab):
    host = lab.add_host()
    host.sh("systemd-run --remain-after-exit --property='ExecStop=/bin/touch /etc/stopped' true")
    boot = host.boot_id()
    with socket.create_connection((host.address, 22), timeout=20) as ssh:
        assert ssh.recv(100).startswith(b"SSH-")
        lab_command(lab.path, "power-cut", host.name)
        ssh.setblocking(False)
        with pytest.raises(BlockingIOError):  # a closed connection would read as empty, or as reset
            ssh.recv(1)
    assert "is off" in lab_command(lab.path, "exec", host.name, "--", "true", check=False).stderr

    lab_command(lab.path, "power-on", host.name)
    assert host.boot_id() != boot
    assert not host.exists("/etc/stopped")


@pytest.mark.extended
async def test_a_host_that_powers_itself_off_stays_off_until_powered_on(lab):
    host = lab.add_host()
    host.run("poweroff", check=False)
    await eventually(lambda: not host.is_on(), timeout=60)
    host.power_on()
    assert fetch_from_mirror(lab, host) == 0


@pytest.mark.extended
async def test_unplugging_drops_packets_silently_and_outlasts_a_reboot(lab):
    host = lab.add_host()
    lab_command(lab.path, "unplug", host.name)
    assert fetch_from_mirror(lab, host) == TIMED_OUT
    assert host.read("/sys/class/net/eth0/carrier") == "1\n"
    host.reboot()
    assert fetch_from_mirror(lab, host) == TIMED_OUT
    shown = json.loads(lab_command(lab.path, "status", "-o", "json").stdout)["hosts"]
    assert {"name": host.name, "address": host.address, "power": "on", "plugged": False} in shown

    lab_command(lab.path, "plug", host.name)
    await eventually(lambda: fetch_from_mirror(lab, host) == 0)


@pytest.mark.extended
def test_new_hosts_differ_and_a_clone_does_not(lab):
    identity = "cat /etc/machine-id /etc/hostname /etc/ssh/ssh_host_ed25519_key.pub"
    original = lab.add_host("Rack4-N11.example")
    original.sh("echo mine > /etc/note; rm /etc/issue")
    clone = lab.clone_host(original)

    assert original.sh("hostname") == "Rack4-N11.example"
    assert set(original.sh(identity).splitlines()).isdisjoint(lab.host("host-1").sh(identity).splitlines())
    assert clone.sh(identity) == original.sh(identity)
    assert (clone.read("/etc/note"), clone.exists("/etc/issue")) == ("mine\n", False)
    assert clone.address != original.address


@pytest.mark.extended
async def test_a_further_host_is_unknown_to_the_hub_until_it_enrols(lab):
    host = lab.add_host(unpacked=True)
    assert lab.hub_get("hosts", host.name) is None
    host.enrol()
    host.power_cut()
    host.power_on()
    boot = host.boot_id()
    await eventually(lambda: lab.hub_get("hosts", host.name)["status"]["link"]["bootID"] == boot, timeout=90)


@pytest.mark.extended
def test_the_hub_comes_back_with_its_data_after_a_stop_and_after_a_kill(lab):
    for end in (lab.hub.stop, lab.hub.kill):
        end()
        assert json.loads(lab_command(lab.path, "status", "-o", "json").stdout)["programs"]["hub"] is False
        lab.hub.start()
        assert lab.hub_get("hosts", "host-1")


@pytest.mark.slow
async def test_up_and_down_can_be_run_twice_and_down_leaves_nothing(lab, lab_dir):
    lab_command(lab_dir, "up", "--hosts", "1")
    second = Lab(lab_dir)
    hub, boot = second.hub.pid, second.host("host-1").boot_id()
    lab_command(lab_dir, "up", "--hosts", "2")
    assert (second.hub.pid, second.host("host-1").boot_id()) == (hub, boot)
    assert len(second.hub_get("hosts")["items"]) == 2

    second.hostward("machine", "create", "--cluster", "lab")
    second.kubectl("run", "pod", "--image=busybox:lab", "--", "sleep", "1000")
    second.kubectl("wait", "--for=condition=Ready", "pod/pod", "--timeout=2m")
    record = second.folder.load()
    assert record.subnet != lab.folder.load().subnet
    assert leftovers(record, lab_dir)
    members = []
    for pid in lab_cgroup(record).pids():
        with contextlib.suppress(ProcessLookupError):
            members.append(os.pidfd_open(pid))

    lab_command(lab_dir, "down")
    assert leftovers(record, lab_dir) == []
    await eventually(lambda: len(select.select(members, [], [], 0)[0]) == len(members))  # readable means ended
    assert not lab_dir.exists()
    assert "no lab" in lab_command(lab_dir, "down").stdout
    assert fetch_from_mirror(lab, lab.host("host-1")) == 0
    for member in members:
        os.close(member)


CRASH_POINTS = {
    "recorded": lambda folder: folder.record_file.exists(),
    "bridge made": lambda folder: folder.record_file.exists() and network.exists(folder.load().bridge),
    "host booting": lambda folder: folder.log("console-host-1").exists(),
    "cluster starting": lambda folder: folder.log("kube-scheduler").exists(),
}


async def crash_during_up(path, reached):
    folder = Folder(path)
    with subprocess.Popen([*HOSTWARD, "lab", "up", "--dir", path, "--hosts", "2"], umask=0o077) as up:
        try:
            await eventually(lambda: reached(folder), timeout=120, interval=0.002)
        finally:
            up.kill()
    assert up.returncode == -signal.SIGKILL
    return folder.load()


@pytest.mark.extended
@pytest.mark.parametrize("point", CRASH_POINTS)
async def test_down_leaves_nothing_after_up_was_killed(lab_dir, point):
    record = await crash_during_up(lab_dir, CRASH_POINTS[point])
    lab_command(lab_dir, "down")
    assert leftovers(record, lab_dir) == []
    assert not lab_dir.exists()


@pytest.mark.extended
async def test_in_an_oddly_named_folder_up_carries_on_after_a_kill_and_down_spares_what_is_the_users(lab_dir):
    path = lab_dir / "a, b:c $d 'é'"
    try:
        await crash_during_up(path, CRASH_POINTS["host booting"])
        lab_command(path, "up", "--hosts", "2", umask=0o077)
        assert len(Lab(path).hub_get("hosts")["items"]) == 2
        assert Path(Folder(path).load().cgroups[0], "hub").stat().st_mode & 0o005 == 0o005  # `status` needs no root
        (path / "notes.txt").write_text("mine")
        reader = subprocess.Popen(["tail", "-f", path / "logs/hub.log"], cwd=path, stdout=subprocess.DEVNULL)
    finally:
        lab_command(path, "down")
    alive = reader.poll() is None
    reader.kill()
    reader.wait()
    assert alive
    assert [file.name for file in path.iterdir()] == ["notes.txt"]
