"""SSH users on real hosts, with the host's own sshd and a real ssh."""

import json
import time
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.support.lab_site import AGENT, condition, is_connected, link_of, output_of, until
from tests.support.ssh import KEYS, SYSTEM, SshAccess

pytest_plugins = ["tests.support.lab_site"]
DROP_IN = "/etc/ssh/sshd_config.d/00-hostward.conf"
ACCOUNTS = "cat /etc/passwd /etc/shadow /etc/group /etc/gshadow; find /etc/ssh /etc/sudoers.d | sort"


@pytest.fixture
def ssh_access(lab, site):
    site.afterwards.callback(lab.hub_kubectl, "delete", "hostusers", "--all", "-A")
    return SshAccess(lab, site.new_host())


def test_a_person_logs_in_with_an_account_of_their_own_until_they_are_revoked(ssh_access):
    host, dana, bob = ssh_access.host, ssh_access.new_key(), ssh_access.new_key("bob")
    before = host.sh(ACCOUNTS)
    added = ssh_access.add("dana", dana, "--sudo", "--group", "video")
    assert host.run("ssh-keygen", "-lf", "-", stdin=dana.line).stdout.split()[1] in added.stdout
    ssh_access.add("bob.b", bob)
    uid = ssh_access.audit()["dana"]["uid"]
    assert ssh_access.run(dana, "dana", "id -u; id -Gn; sudo -n whoami").split() == [
        str(uid),
        "dana",
        "video",
        "hostward-ssh",
        "root",
    ]
    assert ssh_access.run(bob, "bob.b", "sudo -n true || ls /home/dana || echo neither") == "neither"
    assert (ssh_access.opens(dana, "bob.b"), ssh_access.opens(dana, "root")) == (False, False)
    host.run("scp", *ssh_access.options(dana), "/etc/hostname", f"dana@{host.address}:copy")
    assert host.sh(f"stat -c '%U %a' {KEYS}/dana /etc/sudoers.d/hostward-{uid}").splitlines() == [
        "root 644",
        "root 440",
    ]

    assert "Removed from 1 of 1 host." in ssh_access.user("revoke", "dana", "--yes").stdout
    assert (ssh_access.opens(dana, "dana"), ssh_access.opens(bob, "bob.b")) == (False, True)
    ssh_access.user("revoke", "bob.b")
    until(lambda: not ssh_access.audit())
    assert host.sh(ACCOUNTS) == before
    assert host.read("/home/dana/copy") == host.read("/etc/hostname")


@pytest.mark.extended
def test_an_open_login_is_reported_or_ended_and_its_uid_is_not_used_again(ssh_access):
    host, key = ssh_access.host, ssh_access.new_key()
    ssh_access.add("dana", key, "--sudo")
    uid = ssh_access.audit()["dana"]["uid"]
    login = ssh_access.command(key, "dana", "sudo -n setsid -f sleep 4001; touch here; sleep 4002")
    host.run("systemd-run", "--unit=login", *login)
    until(lambda: host.exists("/home/dana/here"))

    assert f"{host.name}  1 open login" in ssh_access.user("revoke", "dana", "--yes", "--keep-logins").stdout
    assert not ssh_access.opens(key, "dana")
    assert "not allowed to run sudo" in output_of(host.run("sudo", "-l", "-U", "dana", check=False))
    assert host.sh("ps -o user= -C sleep | sort").split() == ["dana", "root"]
    assert [(row["state"], row["openLogins"]) for row in ssh_access.audit().values()] == [("locked", 1)]
    assert "stays until what it runs has ended" in ssh_access.add("dana", key, check=False).stderr

    ssh_access.user("revoke", "dana")
    assert host.sh("pgrep -x sleep || getent passwd dana || echo gone") == "gone"
    ssh_access.add("dana", key)
    assert ssh_access.run(key, "dana", f"ls; test $(id -u) != {uid} && echo new") == "new"
    assert host.sh(f"stat -c %u /home/dana.{uid}/here") == str(uid)


@pytest.mark.extended
def test_a_root_shell_ends_whichever_way_the_access_ends(ssh_access):
    host, lab, key, spare = ssh_access.host, ssh_access.lab, ssh_access.new_key(), ssh_access.new_key()

    def open_root_shell(login):
        host.run("systemd-run", *ssh_access.command(key, login, "sudo -n sleep 4004"))
        until(has_root_shell)

    def has_root_shell():
        return bool(host.sh("pgrep -u root -fx 'sleep 4004' || :"))

    ssh_access.add("dana", key, "--key", spare.line, "--sudo", "--group", "video")
    open_root_shell("dana")
    ssh_access.user("add", "dana", "--group", "video,audio", "--expires", "30d")
    assert has_root_shell()
    ssh_access.user("add", "dana", "--group", "audio", "--keep-logins")
    assert has_root_shell()
    ssh_access.user("revoke", "dana", "--key", spare.fingerprint)
    assert not has_root_shell()

    open_root_shell("dana")
    ssh_access.user("add", "dana", "--no-sudo", "--yes")
    assert not has_root_shell()

    ssh_access.add("dana", key, "--sudo")
    open_root_shell("dana")
    ends = datetime.fromtimestamp(int(time.time()) + 3, UTC).isoformat()
    expiry = json.dumps({"spec": {"expiresAt": ends}})
    lab.hub_kubectl("patch", "hostuser", "dana", *SYSTEM, "--type=merge", "-p", expiry)
    until(lambda: not has_root_shell(), 30)  # sooner than the round that the agent makes each minute

    # Without PAM a login has no session that logind could end.
    host.write("/etc/ssh/sshd_config.d/10-site.conf", "UsePAM no\n")
    host.sh("systemctl reload ssh")
    ssh_access.add("erin", key, "--sudo")
    open_root_shell("erin")
    lab.hub_kubectl("annotate", "host.hostward.dev", host.name, "hostward.dev/paused=")
    lab.hub_kubectl("delete", "hostuser", "erin", *SYSTEM)
    until(lambda: list(ssh_access.audit()) == ["dana"])
    assert not has_root_shell()
    lab.hub_kubectl("annotate", "host.hostward.dev", host.name, "hostward.dev/paused-")


@pytest.mark.extended
def test_the_hosts_own_accounts_and_shared_key_file_are_never_touched(ssh_access):
    host, own, dana, bob, extra = ssh_access.host, *(ssh_access.new_key() for _ in range(4))
    host.sh("useradd -m -G adm -p '*' carol; touch /home/carol/file")
    host.write("/etc/ssh/shared", f"{own.line}\n")
    host.write(
        "/etc/ssh/sshd_config.d/10-site.conf", "AuthorizedKeysFile /etc/ssh/shared .ssh/authorized_keys\nUsePAM no\n"
    )
    host.sh("systemctl reload ssh")
    theirs = "grep carol /etc/passwd /etc/shadow /etc/group; ls -lAn --full-time /home/carol /etc/ssh/shared"
    before = host.sh(theirs)

    conflict = ssh_access.add("carol", extra, "--sudo", "--group", "video", check=False)
    assert (conflict.returncode, "account carol that Hostward did not make" in conflict.stderr) == (1, True)
    assert condition(ssh_access.lab.hub_get("hostusers", "carol", "-n", "hostward-system"))["status"] == "False"
    ssh_access.add("dana", dana, "--group", "ops")
    ssh_access.add("bob", bob)
    ssh_access.run(dana, "dana", f"mkdir .ssh; echo {extra.line} > .ssh/authorized_keys")
    tries = {
        (dana, "root"),
        (dana, "bob"),
        (dana, "carol"),
        (own, "dana"),
        (extra, "dana"),
        (own, "root"),
        (own, "carol"),
    }
    assert {pair for pair in tries if ssh_access.opens(*pair)} == {(own, "root"), (own, "carol")}
    ssh_access.user("revoke", "carol", "--end-logins")
    assert (host.sh(theirs), ssh_access.opens(own, "carol")) == (before, True)

    host.write("/etc/ssh/sshd_config.d/00-earlier.conf", "Match User bob\n  AuthorizedKeysFile /etc/ssh/shared\n")
    until(lambda: "Match block before" in ssh_access.audit()["bob"]["note"])
    assert ssh_access.audit()["dana"]["note"] == ""


@pytest.mark.extended
def test_no_account_opens_to_a_shared_key_while_sshd_passes_the_drop_in_over(ssh_access):
    host, shared, key = ssh_access.host, ssh_access.new_key(), ssh_access.new_key()
    host.write("/etc/ssh/shared", f"{shared.line}\n")
    host.sh("sed -i 's/^Include/#&/; 1i AuthorizedKeysFile /etc/ssh/shared' /etc/ssh/sshd_config; systemctl reload ssh")
    assert "Put `Include" in ssh_access.add("gil", key, "--sudo", check=False).stderr
    assert (ssh_access.opens(shared, "gil"), ssh_access.opens(shared, "root"), host.sh("ls /etc/sudoers.d")) == (
        False,
        True,
        "README",
    )

    host.sh("sed -i 's/^#Include/Include/' /etc/ssh/sshd_config")
    until(lambda: ssh_access.opens(key, "gil"))
    assert not ssh_access.opens(shared, "gil")

    host.write("/etc/ssh/sshd_config.d/00-a.conf", "Match Address 10.0.0.0/8\n AuthorizedKeysFile /etc/ssh/shared\n")
    until(lambda: "Match block before" in ssh_access.audit()["gil"]["note"])

    # As on RHEL, a reload is a bare signal, and would end an sshd whose files are bad.
    host.write("/etc/systemd/system/ssh.service.d/a.conf", "[Service]\nExecReload=\nExecReload=kill -HUP $MAINPID\n")
    host.sh("systemctl daemon-reload; echo Typo yes > /etc/ssh/sshd_config.d/00-a.conf")
    ssh_access.user("revoke", "gil", "--yes")
    until(lambda: not host.exists(DROP_IN))
    assert ssh_access.opens(shared, "root")


@pytest.mark.extended
def test_a_user_is_in_effect_only_while_sshd_takes_their_key(ssh_access):
    host, ed25519 = ssh_access.host, ssh_access.new_key()
    ecdsa = ssh_access.new_key(private=ec.generate_private_key(ec.SECP256R1()))
    small_rsa = ssh_access.new_key(private=rsa.generate_private_key(65537, 2048))

    def configure(text):
        host.write("/etc/ssh/sshd_config.d/10-site.conf", f"{text}\n")
        host.sh("systemctl restart ssh; systemctl reset-failed ssh")

    configure("PubkeyAcceptedAlgorithms rsa-sha2-512,ecdsa-sha2-nistp256\nRequiredRSASize 3072")
    for key, words in ((ed25519, "PubkeyAcceptedAlgorithms has rsa-sha2-512"), (small_rsa, "RequiredRSASize is 3072")):
        refused = ssh_access.add("dana", key, "--replace", check=False)
        assert (refused.returncode, "In effect" in output_of(refused), ssh_access.opens(key, "dana")) == (
            1,
            False,
            False,
        )
        assert f"refuses the key {key.fingerprint}" in refused.stderr
        assert words in refused.stderr
    assert "In effect on 1 of 1 host" in ssh_access.add("dana", ecdsa, "--replace").stdout
    assert ssh_access.opens(ecdsa, "dana")

    host.run("ssh-keygen", "-k", "-f", "/etc/ssh/revoked", "-", stdin=ecdsa.line)
    configure("RevokedKeys /etc/ssh/revoked")
    until(lambda: "RevokedKeys /etc/ssh/revoked has it" in ssh_access.audit()["dana"]["note"], 30)
    assert not ssh_access.opens(ecdsa, "dana")

    host.write("/etc/default/ssh", "SSHD_OPTS=-oAuthenticationMethods=publickey,password\n")
    configure("")
    until(lambda: "AuthenticationMethods is `publickey,password`" in ssh_access.audit()["dana"]["note"], 30)
    assert not ssh_access.opens(ecdsa, "dana")
    configure("Match Group hostward-ssh\nAuthenticationMethods publickey")
    until(lambda: not ssh_access.audit()["dana"]["note"], 30)
    assert ssh_access.opens(ecdsa, "dana")


@pytest.mark.extended
def test_one_users_trouble_takes_nothing_from_another(ssh_access):
    host, (dana, bob) = ssh_access.host, (ssh_access.new_key() for _ in range(2))
    ssh_access.add("dana", dana, "--group", "ops")
    assert "made for other users" in ssh_access.add("ops", ssh_access.new_key(), check=False).stderr
    assert "ops" in ssh_access.run(dana, "dana", "id -Gn")

    host.sh("mount --bind /home /home; mount -o remount,bind,ro /home")
    assert ssh_access.add("bob", bob, check=False).returncode == 1
    host.sh(f"umount /home; systemctl restart {AGENT}")
    until(lambda: ssh_access.audit()["bob"]["state"] == "active" and not ssh_access.audit()["bob"]["note"])
    assert ssh_access.run(bob, "bob", "pwd") == "/home/bob"

    host.sh(f"truncate -s 20 /var/lib/hostward-access/{ssh_access.audit()['dana']['uid']}.json")
    ssh_access.user("revoke", "bob")
    assert (ssh_access.opens(bob, "bob"), ssh_access.opens(dana, "dana")) == (False, True)
    assert ssh_access.user("revoke", "dana", "--timeout", "2s", check=False).returncode == 3
    host.sh(f"systemctl stop {AGENT}; rm -r /var/lib/hostward-access; systemctl start {AGENT}")
    until(lambda: "is lost" in ssh_access.access().get("error", ""))
    assert ssh_access.opens(dana, "dana")


@pytest.mark.extended
def test_a_bad_sshd_configuration_gets_no_drop_in_and_no_account(ssh_access):
    host, key = ssh_access.host, ssh_access.new_key()
    host.write("/etc/ssh/sshd_config.d/10-site.conf", "NoSuchSetting yes\n")
    assert "NoSuchSetting" in ssh_access.add("dana", key, check=False).stderr
    assert (host.exists(DROP_IN), host.sh("getent passwd dana || :")) == (False, "")
    host.sh("rm /etc/ssh/sshd_config.d/10-site.conf")
    until(lambda: ssh_access.opens(key, "dana"))


@pytest.mark.extended
def test_hand_edits_are_put_right_with_no_hub_and_expiry_needs_no_agent(ssh_access):
    host, lab, (dana, temp, planted) = ssh_access.host, ssh_access.lab, (ssh_access.new_key() for _ in range(3))
    host.sh("ln -sf /usr/share/zoneinfo/Etc/GMT+8 /etc/localtime")
    ssh_access.add("dana", dana, "--group", "video")
    uid, state = (
        ssh_access.audit()["dana"]["uid"],
        f"cat {KEYS}/* {DROP_IN} /etc/sudoers.d/*; id dana; grep dana /etc/shadow",
    )
    before = host.sh(state)

    host.sh("ip route add blackhole " + lab.hub.address)
    host.sh(f"""
        systemctl stop {AGENT}
        echo {planted.line} | tee -a {KEYS}/dana > {KEYS}/root
        echo 'dana ALL=NOPASSWD: ALL' > /etc/sudoers.d/hostward-{uid}
        echo Nonsense >> {DROP_IN}
        usermod -G sudo -p known dana
        systemctl start {AGENT}
    """)
    until(lambda: host.sh(state) == before)
    host.sh(f"ip route del blackhole {lab.hub.address}; systemctl restart {AGENT}")
    until(
        lambda: (
            "restored the keys and the account and sudo of dana"
            in ssh_access.access().get("repair", {}).get("what", "")
        )
    )
    host.sh("userdel -f dana")
    until(lambda: ssh_access.opens(dana, "dana"), 30)

    ends = int(time.time()) + 15
    ssh_access.add("temp", temp, "--sudo", "--expires", datetime.fromtimestamp(ends, UTC).isoformat())
    host.sh(f"systemctl stop {AGENT}")
    assert ssh_access.run(temp, "temp", "sudo -n whoami") == "root"
    until(lambda: time.time() > ends + 1)
    assert (ssh_access.opens(temp, "temp"), ssh_access.opens(dana, "dana")) == (False, True)
    assert host.run("runuser", "-u", "temp", "--", "sudo", "-n", "true", check=False).returncode == 1
    assert ssh_access.audit()["temp"]["state"] == "expired"
    assert "no one could revoke them" in host.run("hostward", "agent", "uninstall", check=False).stderr


@pytest.mark.extended
def test_a_key_that_is_rotated_or_removed_is_refused_and_options_hold(ssh_access):
    host, (first, second) = ssh_access.host, (ssh_access.new_key('a "quoted" comment, command="id"') for _ in range(2))
    ssh_access.add("dana", first)
    ssh_access.user("add", "dana", "--replace", "--key", f'restrict,command="echo \\"only, this\\"" {second.line}')
    assert (ssh_access.opens(first, "dana"), ssh_access.run(second, "dana", "id")) == (False, "only, this")
    assert len(host.read(f"{KEYS}/dana").splitlines()) == 2
    ssh_access.user("revoke", "dana", "--key", second.fingerprint)
    assert not ssh_access.opens(second, "dana")
    assert host.sh(f"grep -rlF -e {first.data} -e {second.data} /etc /home /var/lib/hostward* || :") == ""


@pytest.mark.extended
def test_a_read_error_a_full_disk_and_a_cut_document_lose_no_key_and_a_full_disk_keeps_no_revoked_one(ssh_access):
    host, (kept, going, other) = ssh_access.host, (ssh_access.new_key() for _ in range(3))
    host.sh(f"mkdir {KEYS}; mount -t tmpfs -o size=64k,mode=755 small {KEYS}")
    ssh_access.add("dana", kept, "--key", going.line)
    ssh_access.add("bob", other)
    path = f"{KEYS}/dana"

    def revocation():
        return ssh_access.user("revoke", "dana", "--key", going.fingerprint, "--timeout", "1s", check=False)

    # Reading that gives EIO, as a failing disk does.
    host.sh(f"mount --bind /sys/class/net/lo/power/autosuspend_delay_ms {path}")
    until(lambda: f"{path}: Input/output error" in revocation().stdout, 30)
    assert revocation().returncode == 3
    # The space is held by a file with no name, which the agent cannot sweep away.
    fill = f"exec 3> {KEYS}/.fill; rm {KEYS}/.fill; cat /dev/zero >&3; umount {path}; exec sleep 600"
    host.run("systemd-run", "--unit=fill", "sh", "-c", fill)
    until(lambda: revocation().returncode == 0, 30)
    assert f"{path}: No space left on device" in ssh_access.audit()["dana"]["note"]
    assert (ssh_access.opens(kept, "dana"), ssh_access.opens(going, "dana")) == (True, False)
    assert ssh_access.audit()["dana"]["keys"] == [kept.fingerprint]
    host.sh("systemctl stop fill")
    ssh_access.user("revoke", "bob")
    assert [ssh_access.opens(*pair) for pair in ((kept, "dana"), (going, "dana"), (other, "bob"))] == [
        True,
        False,
        False,
    ]

    before = host.read_bytes(path)
    stored = json.loads(host.read("/var/lib/hostward/settings/access.json"))
    stored["document"] = stored["document"][: len(stored["document"]) // 8 * 4]
    host.sh(f"ip route add blackhole {ssh_access.lab.hub.address}; systemctl stop {AGENT}")
    host.write("/var/lib/hostward/settings/access.json", json.dumps(stored))
    host.sh(f"systemctl start {AGENT}")
    until(lambda: "list of users is damaged" in host.journal() and link_of(host)["state"] == "connecting")
    assert host.read_bytes(path) == before


@pytest.mark.extended
def test_with_no_room_to_keep_a_revocation_the_key_stops_working_and_is_still_reported(ssh_access):
    host, key, folder = ssh_access.host, ssh_access.new_key(), "/var/lib/hostward/settings"
    host.sh(f"mount -t tmpfs -o size=64k small {folder}")
    ssh_access.add("dana", key)
    host.sh(f"cat /dev/zero > {folder}/fill || :")
    until(lambda: "No space left" in ssh_access.user("revoke", "dana", "--timeout", "1s", check=False).stdout, 30)
    assert not ssh_access.opens(key, "dana")
    assert ssh_access.user("revoke", "dana", "--no-wait", check=False).returncode == 3


@pytest.mark.extended
def test_a_host_that_changes_team_loses_the_teams_users_in_its_clean_up(lab, site, ssh_access):
    host, admin, dana = ssh_access.host, ssh_access.new_key(), ssh_access.new_key()
    ssh_access.add("admin2", admin)
    before = host.sh(f"{ACCOUNTS}; ls /home")
    site.create(host, "--no-wait", *site.cloud_config("test -e /var/tmp/again"))
    until(lambda: site.install_phases(host) == ["Failed"])
    lab.hostward("user", "add", "dana", "--key", dana.line, "--sudo", "--group", "shop")
    site.hostward("machine", "retry", "m", "--no-wait")
    until(lambda: site.install_phases(host) == ["Failed", "Failed"])
    host.run(
        "systemd-run", *ssh_access.command(dana, "dana", "mkdir volume; sudo -n mount -t tmpfs v volume; sleep 4003")
    )
    until(lambda: host.sh("pgrep -u dana -x sleep || :"))

    assert "/home/dana/volume is mounted in a home" in output_of(site.delete(check=False))
    assert (site.phase(host.name), ssh_access.opens(dana, "dana")) == ("Quarantined", False)
    host.sh("umount /home/dana/volume")
    site.hostward("host", "retry", host.name)
    until(lambda: site.phase(host.name) == "Available")
    assert (host.sh(f"{ACCOUNTS}; ls /home; pgrep -x sleep || :"), list(ssh_access.audit())) == (before, ["admin2"])
    assert ssh_access.opens(admin, "admin2")


@pytest.mark.extended
def test_a_hub_with_an_empty_store_takes_no_key_away(lab, site, ssh_access):
    host, key = ssh_access.host, ssh_access.new_key()
    ssh_access.add("dana", key)
    # To this host, the hub is as one whose store was lost: it knows neither the host nor the user.
    assert "the SSH account dana" in site.hostward("host", "retire", host.name).stdout
    until(lambda: link_of(host)["state"] == "refused")
    lab.hub_kubectl("delete", "hostusers", "--all", "-A")
    lab.hub_kubectl("delete", "hostuserids", "--all")
    assert ssh_access.opens(key, "dana")
    host.sh("hostward agent uninstall --force")
    host.enrol()
    until(lambda: is_connected(host) and "missing from the store" in ssh_access.audit().get("dana", {}).get("note", ""))
    assert ssh_access.opens(key, "dana")
    ssh_access.user("revoke", "dana")
    assert not ssh_access.opens(key, "dana")
