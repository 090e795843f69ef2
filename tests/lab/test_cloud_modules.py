"""Users, mounts and time servers on hosts that are not fresh, and what their undoing leaves alone."""

import pytest

from hostward.bootstrap.cloud_config.host_scripts import NOTES
from tests.support.cloud_steps import AppliedCloudConfig

pytestmark = pytest.mark.extended

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGdvb2QgZW5vdWdoIGZvciBhIHRlc3Qgb25seSEh"
ACCOUNTS = "cd /etc; sort passwd; sort group; sort shadow; ls -A /home"


@pytest.fixture
def host(lab):
    return lab.add_host()


def apply(host, **document):
    applied = AppliedCloudConfig(host, **document)
    assert applied.code == 0, applied.output
    return applied


def test_accounts_that_were_there_stay_as_they_were(host):
    host.sh("groupadd app; useradd -m old; echo old:first | chpasswd; chage -d 100 old; mkdir -p /srv/kept/data")
    before = host.sh(ACCOUNTS)
    users = [
        {"name": "app", "primary_group": "app", "homedir": "/srv/kept", "ssh_authorized_keys": [KEY]},
        {"name": "old", "plain_text_passwd": " it's: $2 \\n", "lock_passwd": False, "ssh_authorized_keys": [KEY]},
    ]
    applied = apply(host, users=users)
    again = apply(host, users=users)  # as after a crash
    hashed = host.sh("getent shadow old | cut -d: -f2")
    assert host.run("perl", "-e", "print crypt($ARGV[0], $ARGV[1])", " it's: $2 \\n", hashed).stdout == hashed
    assert host.read("/home/old/.ssh/authorized_keys") == f"{KEY}\n"
    assert "first" not in applied.output + again.output

    host.sh("echo later >>/home/old/.ssh/authorized_keys")
    assert applied.undo() == ""
    assert host.sh(ACCOUNTS) == before
    assert host.sh("find /srv/kept; cat /home/old/.ssh/*").split() == ["/srv/kept", "/srv/kept/data", "later"]
    assert not host.exists(NOTES)


def test_a_user_of_an_install_that_was_never_undone_is_the_hosts_own(host):
    apply(host, users=["ops"])
    assert apply(host, instance_id="i-2", users=["ops"]).undo() == ""
    assert host.exists("/home/ops")
    host.run("id", "ops")


def test_a_home_is_not_removed_through_a_mount(host):
    applied = apply(host, users=["ops"])
    host.sh("mkdir -p /srv/data/kept /home/ops/data; mount --bind /srv/data /home/ops/data")
    assert "mounted in the home of ops" in applied.undo()
    host.sh("umount /home/ops/data")
    assert applied.undo() == ""
    assert (host.exists("/srv/data/kept"), host.exists("/home/ops")) == (True, False)


def test_keys_go_where_sshd_looks_and_never_through_a_link(host):
    host.sh("useradd -m old; mkdir /srv/other; ln -s /srv/other /home/old/.ssh")
    users = [{"name": "old", "ssh_authorized_keys": [KEY]}]
    refused = AppliedCloudConfig(host, users=users)
    assert (refused.code, host.sh("ls /srv/other")) == (1, "")
    assert "through a link" in refused.output

    host.write("/etc/ssh/sshd_config.d/keys.conf", "AuthorizedKeysFile /etc/ssh/all /etc/ssh/keys/%u\n")
    applied = apply(host, users=users)
    assert host.sh("stat -c '%a %U' /etc/ssh/keys /etc/ssh/keys/old").splitlines() == ["755 root", "600 old"]
    assert (applied.undo(), host.exists("/etc/ssh/keys")) == ("", False)


def test_a_bad_sudo_rule_is_never_written_and_a_missing_include_is_added(host):
    refused = AppliedCloudConfig(host, users=[{"name": "ops", "sudo": "ALL=(hunter2"}])
    assert refused.output == "visudo does not accept the sudo rules of the user ops.\n"
    host.sh("sed -i /includedir/d /etc/sudoers")
    before = host.sh("cat /etc/sudoers; stat -c %a /etc/sudoers")
    applied = apply(host, users=[{"name": "OPS", "sudo": "ALL=ALL"}])
    assert "/etc/sudoers.d/README: parsed OK" in host.sh("visudo -c")
    assert applied.undo() == ""
    assert host.sh("cat /etc/sudoers; stat -c %a /etc/sudoers") == before


def test_mounts_keep_the_data_and_the_other_lines_of_fstab(host):
    own = "tmpfs /srv/own tmpfs defaults 0 0"
    host.sh(f"mkdir -p /srv/own '/srv/the data'; printf '{own}' >/etc/fstab; mount /srv/own")
    mounts = [["/srv/the data", "/mnt/a b/it's", "none", "bind"], ["tmpfs", "/srv/own", "tmpfs"]]
    applied = apply(host, mounts=mounts)
    apply(host, mounts=mounts)  # as after a crash
    line = "/srv/the\\040data\t/mnt/a\\040b/it's\tnone\tbind,comment=hostward\t0\t2"
    assert host.read("/etc/fstab") == f"{own}\n{line}\n"

    host.sh("echo '# later' >>/etc/fstab; cd /mnt/a*/it*; mkdir below; mount -t tmpfs tmpfs below")
    host.sh("cd /mnt/a*/it*; systemd-run --unit=user --same-dir --service-type=exec sleep infinity")
    assert "is still in use" in applied.undo()
    host.sh("systemctl stop user")
    assert applied.undo() == ""
    assert host.read("/etc/fstab") == f"{own}\n# later\n"
    assert host.sh("ls /mnt /srv/the*; findmnt -no TARGET /srv/own").split()[1:] == [
        "/srv/the",
        "data:",
        "below",
        "/srv/own",
    ]

    taken = AppliedCloudConfig(host, mounts=[["/srv/the data", "/srv/own", "none", "bind"]])
    assert (taken.code, taken.output) == (1, "/etc/fstab mounts tmpfs on /srv/own already. Take that line out.\n")


def test_a_missing_device_fails_unless_the_data_allows_it(host):
    before = host.read("/etc/fstab")
    failed = AppliedCloudConfig(host, mounts=[["LABEL=missing", "/srv/data"]])
    assert failed.code != 0
    assert (host.read("/etc/fstab"), failed.undo(), host.exists("/srv/data")) == (before, "", False)
    assert "Nothing is mounted" in apply(host, mounts=[["LABEL=missing", "/srv/data", "ext4", "nofail"]]).output


def test_containerd_is_moved_onto_a_volume_for_its_folder_and_off_it(host):
    host.sh("mkdir /var/lib/kubelet/volume")
    applied = apply(host, mounts=[["/var/lib/kubelet/volume", "/var/lib/containerd", "none", "bind"]])
    assert host.exists("/var/lib/kubelet/volume/io.containerd.metadata.v1.bolt")
    assert applied.undo() == ""
    assert host.sh("systemctl is-active containerd; findmnt -no TARGET /var/lib/containerd").split()[1:] == [
        "/var/lib/containerd"
    ]


def test_swap_is_turned_on_and_off(host):
    """With stand-ins for swapon and swapoff: swap belongs to the kernel, which is this machine's."""
    on = 'case $1 in --noheadings) cat /run/swaps;; *) echo "$3" >/run/swaps;; esac'
    host.write("/usr/local/sbin/swapon", f"#!/bin/sh\n{on}\n", 0o755)
    host.write("/usr/local/sbin/swapoff", "#!/bin/sh\n: >/run/swaps\n", 0o755)
    host.sh(": >/run/swaps; systemctl mask srv-swap.swap")
    applied = apply(host, mounts=[["/srv/swap", "none", "swap", "sw", 0, 0]])
    assert host.sh("cat /run/swaps; grep -c srv/swap /etc/fstab").split() == ["/srv/swap", "1"]
    assert (applied.undo(), host.sh("cat /run/swaps; grep srv/swap /etc/fstab || :")) == ("", "")


@pytest.mark.parametrize("running", [True, False])
def test_chrony_gets_the_servers_and_then_its_own_back(host, running):
    """With a stand-in for chronyd, which notes the sources that it starts with."""
    own = "pool own.invalid iburst\n  server 10.0.0.1\nsourcedir /run/chrony-dhcp\nmakestep 1 3\n"
    host.write("/etc/chrony/chrony.conf", own, 0o640)
    start = "ExecStart=sh -c 'grep -v ^# /etc/chrony/chrony.conf | grep . >/run/sources'"
    host.write("/etc/systemd/system/chrony.service", f"[Service]\nType=oneshot\nRemainAfterExit=yes\n{start}\n")
    host.sh("systemctl daemon-reload" + "; systemctl start chrony" * running)
    applied = apply(host, ntp={"servers": ["a.invalid"], "pools": ["b.invalid"]})
    assert host.read("/run/sources") == "makestep 1 3\npool b.invalid iburst\nserver a.invalid iburst\n"
    assert applied.undo() == ""
    assert (host.read("/etc/chrony/chrony.conf"), host.sh("stat -c %a /etc/chrony/*")) == (own, "640")
    assert host.sh("systemctl is-active chrony || :") == ("active" if running else "inactive")
    assert (host.read("/run/sources") == own) == running
    assert "has no ntp. Install it" in AppliedCloudConfig(host, ntp={"ntp_client": "ntp"}).output
