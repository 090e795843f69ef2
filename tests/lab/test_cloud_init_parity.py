"""The same data through a hub and its agent on one host, and through Debian's own cloud-init on another."""

import base64
import gzip

import pytest
import yaml

from hostward.bootstrap.cloud_config.runcmd import SENTINEL
from hostward.lab.rootfs import CLOUD_INIT
from tests.support.lab_site import SCRATCH, condition, disk, until

pytest_plugins = ["tests.support.lab_site"]

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGdvb2QgZW5vdWdoIGZvciBhIHRlc3Qgb25seSEh"
HASH = "$6$salt$IxDD3jeSOb5eB1CX5LBsqZFVkJdido3OUILO5Ifz5iwMuTS4XMS130MTSuDDl3aCI6WouIL9AjRbLCelDCy.g."
PACKED = base64.b64encode(gzip.compress(bytes(range(256)), mtime=0)).decode()
DATA = rf"""## template: jinja
#cloud-config
runcmd:
  - cd /srv/out
  - export WHO={{{{ ds.meta_data.hostname }}}}
  - "false"
  - [sh, -c, 'echo "$WHO $1" >commands', sh, "it's a $word"]
  - cat /srv/out/order /home/ops/late >seen
  - mkdir -p /run/cluster-api && echo success > {SENTINEL}
users:
  - name: ops
    gecos: Site operator, it's "me"
    groups: adm, site, fresh
    inactive: true
    shell: /bin/bash
    sudo: ALL=(ALL) NOPASSWD:ALL
    ssh_authorized_keys:
      - {KEY} ops's $key
  - {{name: audit, passwd: {HASH}, lock_passwd: false, homedir: /srv/audit, primary_group: site, uid: 4000}}
  - {{name: robot, system: true, hashed_passwd: {HASH}, sudo: [ALL=/bin/true, "ALL=(ops) /bin/false"]}}
  - {{name: resident, shell: /bin/false, ssh-authorized-keys: ['from="10.0.0.0/8" {KEY}']}}
groups: [site, {{staff: [resident, nobody-yet]}}]
ntp: {{enabled: true, servers: [time1.invalid, time2.invalid], pools: [pool.invalid]}}
mounts:
  - [tmpfs, /srv/out/volume, tmpfs, "size=1m,mode=750", "0", "0"]
  - [/srv/out/deep, /srv/bound, none, bind]
write_files:
  - {{path: /home/ops/late, content: "late\n", owner: "ops:site", permissions: "0600", defer: true}}
  - {{path: /home/ops/.profile, content: "umask 027\n", owner: "ops:ops", defer: true}}
  - {{path: /srv/out/volume/file, content: on the volume, defer: true}}
  - {{path: /srv/out/order, content: "file\n", append: true}}
  - {{path: /srv/out/number, permissions: 0744, owner: "daemon:adm"}}
  - {{path: /srv/out/text, permissions: "0744", content: "{{{{ v1.instance_id }}}} twö"}}
  - {{path: /srv/out/deep/er/packed, encoding: gzip+base64, content: {PACKED}}}
  - {{path: /srv/out/binary, encoding: gzip, content: !!binary {PACKED}}}
  - {{path: /srv/out/coded, encoding: b64, content: {PACKED}, owner: daemon}}
  - {{path: /etc/motd, content: "ask the team\n", append: true}}
  - {{path: /etc/issue, content: "ask the team\n", append: true, permissions: "0640", owner: "root:adm"}}
  - {{path: /srv/special, permissions: "4111", owner: "daemon:adm"}}
bootcmd:
  - mkdir -p /srv/out && echo "boot $INSTANCE_ID" >>/srv/out/order
"""
RESIDENT = f"""
    useradd -m -p '{HASH}' resident
    install -d -m 700 -o resident -g resident /home/resident/.ssh
    echo 'ssh-rsa AAAAB3NzaC1yc2E= own' >/home/resident/.ssh/authorized_keys
    chown resident: /home/resident/.ssh/authorized_keys && chmod 600 /home/resident/.ssh/authorized_keys
"""
LOOKS = {
    "files": "find /srv /home /etc/motd /etc/issue /etc/sudoers.d/* ! -name special -printf '%p %y %m %u:%g\\n' | sort",
    "contents": "find /srv /home /etc/motd /etc/issue -type f -exec md5sum {} + | sort -k2",
    "accounts": "cat /etc/passwd /etc/group /etc/gshadow /etc/subuid; cut -d: -f1,2,4- /etc/shadow",
    "sudo": "cat /etc/sudoers /etc/sudoers.d/* | grep -v '^# Created by' | grep .; visudo -c",
    "fstab": "sed 's/,comment=[a-z]*//' /etc/fstab",
    "mounts": "findmnt -rn -o TARGET,FSTYPE | grep ^/srv || :",
    "ntp": "cat /etc/systemd/timesyncd.conf.d/* 2>/dev/null | grep '^NTP=.' | xargs",
}
MODULES = (
    *("bootcmd", "write-files", "disk_setup", "mounts", "users-groups", "ntp"),
    *("runcmd", "write-files-deferred", "scripts-user"),
)


def look(host):
    return {name: host.sh(command).splitlines() for name, command in LOOKS.items()}


def run_cloud_init(host, hostname, instance_id):
    """With a seed on its disk, and Debian's lists of modules less those that no key of ours calls for."""
    stages = {
        key: value for key, value in yaml.safe_load(host.read("/etc/cloud/cloud.cfg")).items() if "modules" in key
    }
    settings = {stage: [module for module in modules if module in MODULES] for stage, modules in stages.items()}
    settings |= {"datasource_list": ["NoCloud"], "datasource": {"NoCloud": {"fs_label": None}}}
    host.write("/etc/cloud/cloud.cfg.d/99-test.cfg", yaml.safe_dump(settings))
    meta_data = {"instance-id": instance_id, "local-hostname": hostname, "hostname": hostname}
    host.write("/var/lib/cloud/seed/nocloud/meta-data", yaml.safe_dump(meta_data))
    host.write("/var/lib/cloud/seed/nocloud/user-data", DATA)
    for stage in ("init --local", "init", "modules --mode=config", "modules --mode=final"):
        host.run(*CLOUD_INIT, *stage.split(), check=False)  # it cannot start the time service, which is masked
    assert host.exists(SENTINEL), host.read("/var/log/cloud-init-output.log")


def installed(site, host):
    phases = until(lambda: [phase for phase in site.install_phases(host) if phase in ("Succeeded", "Failed")])
    assert phases == ["Succeeded"], site.tasks(host, "Install")[0]["status"]


@pytest.mark.extended
def test_leaves_what_cloud_init_leaves_and_takes_it_back(lab, site, tmp_path):
    ours, theirs = site.new_host(), lab.add_host()
    for host in (ours, theirs):
        host.sh(RESIDENT)
    before, seen_before = disk(ours), look(ours)
    (tmp_path / "data").write_text(DATA)
    site.create(ours, "--bootstrap", tmp_path / "data", "--no-wait")
    run_cloud_init(theirs, ours.name, until(lambda: site.host(ours.name)["spec"].get("claimID")))
    installed(site, ours)

    assert look(ours) == look(theirs)
    assert ours.read("/srv/out/seen").split()[2:] == ["file", "late"]
    assert ours.sh("stat -c '%a %U:%G' /srv/special") == "4111 daemon:adm"  # cloud-init's chown loses the 4
    until(lambda: "runcmd entry 3 (false), exit 1" in condition(site.machine())["message"])
    assert condition(site.machine())["status"] == "False"  # the sentinel is there, and no Node

    ours.sh("systemd-run --uid=ops sleep infinity; rm /srv/out/commands /srv/out/seen")
    site.delete()
    ours.sh("rm -r /srv/out/order; rmdir /srv/out")  # the work of commands
    assert look(ours) == seen_before
    backups = tuple(f"/etc/{name}-" for name in ("passwd", "group", "shadow", "gshadow", "subuid", "subgid"))
    assert [line for line in disk(ours) ^ before if not any(path in line for path in backups)] == []


@pytest.mark.extended
def test_a_retry_does_nothing_twice_and_bootcmd_runs_at_each_boot_until_clean_up(site, tmp_path):
    host = site.new_host()
    host.write(SENTINEL, "success\n")
    document = {
        "bootcmd": [f"echo boot >>{SCRATCH}/boots"],
        "users": [{"name": "ops", "sudo": "ALL=ALL", "ssh_authorized_keys": [KEY]}],
        "mounts": [["tmpfs", "/srv/volume", "tmpfs", None, 0, 0]],
        "write_files": [{"path": "/etc/motd", "content": "once\n", "append": True}],
        "runcmd": [f"ls {SCRATCH}/mended && echo success > {SENTINEL}", "true"],
    }
    (tmp_path / "data").write_text("#cloud-config\n" + yaml.safe_dump(document))
    failed = site.create(host, "--bootstrap", tmp_path / "data", check=False)
    assert failed.returncode == 1
    assert f"without writing {SENTINEL}" in failed.stderr
    assert "runcmd entry 1 (ls), exit 2" in failed.stderr

    first = look(host)
    host.write(f"{SCRATCH}/mended", "")
    site.hostward("machine", "retry", "m", "--no-wait")
    until(lambda: site.install_phases(host)[-1] == "Succeeded")
    assert look(host) == first
    assert host.read("/etc/motd").count("once") == 1

    host.reboot()
    host.sh("systemctl is-system-running --wait || :")
    assert (host.read(f"{SCRATCH}/boots"), look(host)["mounts"]) == ("boot\n" * 3, ["/srv/volume tmpfs"])
    site.delete()
    assert host.sh("systemctl list-units --all --no-legend hostward-bootcmd* srv-*; ls /srv /home") == "/home:\n\n/srv:"
