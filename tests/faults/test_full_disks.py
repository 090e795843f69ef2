"""Fills real file systems: under an embedded hub, under a backup, and on a lab host."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import re
import secrets
from pathlib import Path

import pytest

from hostward.api.core import ConfigMap, Secret
from hostward.api.crds import KINDS
from hostward.api.meta import ObjectMeta
from hostward.base.supervise import running
from hostward.hub.backup import file
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import KubeError
from hostward.kube.lease import Lease
from tests.support.bad_link import BadLink
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.lab_site import (
    AGENT,
    JOIN,
    SCRATCH,
    gate,
    is_connected,
    link_of,
    open_gate,
    output_of,
    runs,
    until,
    waits_at_gate,
)
from tests.support.single_host_lab import NEW, OLD, UPGRADE, assert_each_step_ran_once, becomes_ready, ready
from tests.support.small_disk import HostDisk, small_disk
from tests.support.ssh import KEYS, SshAccess
from tests.support.waiting import eventually

pytest_plugins = ["tests.support.single_host_lab"]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.geteuid() != 0, reason="mounting needs root")]

NO_SPACE = "No space left on device"
STATE = "/var/lib/hostward"
LONGER_THAN_ALL_RESTARTS = 100
"""Seconds in which a hub uses up its tries of a program that keeps failing."""


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 300, "ext4") as mounted:
        yield mounted


@pytest.fixture
def hub(tmp_path, disk):
    with Hub(tmp_path / "home") as hub:
        hub.data_dir = disk.path / "data"
        hub.kubeconfig, hub.store_flags = hub.data_dir / "kubeconfig", ["--data-dir", hub.data_dir]
        yield hub


class Writer:
    """Writes to the store, and remembers which writes it has acknowledged."""

    def __init__(self, hub):
        self._hub, self._numbers, self.acknowledged = hub, itertools.count(), {}

    def _client(self):
        return Client(load_kubeconfig([self._hub.kubeconfig]), timeout=15)

    async def write(self, size=100):
        name, data = f"written-{next(self._numbers)}", {"text": secrets.token_hex(size // 2)}
        try:
            async with self._client() as client:
                await client.create(ConfigMap(metadata=ObjectMeta(name=name, namespace="default"), data=data))
        except KubeError:
            return False
        self.acknowledged[name] = data
        return True

    async def write_until_refused(self):
        for _ in range(1000):
            if not await self.write(200_000):
                return
        raise AssertionError("the store took more than its disk holds")

    async def until_every_kind_answers(self):
        """The API server has a connection to etcd for each kind, and each has its own wait before the next attempt."""
        async with self._client() as client:

            async def answers(cls):
                with contextlib.suppress(KubeError):
                    return await client.get(cls, "absent", "default" if cls.KIND.namespaced else "") is None

            kinds = (*KINDS, ConfigMap, Lease, Secret)
            await asyncio.gather(*(eventually(functools.partial(answers, cls), 180, interval=1) for cls in kinds))

    async def assert_nothing_is_lost(self):
        async with self._client() as client:
            found = {each.name: each.data for each in await client.list(ConfigMap, "default")}
        assert [name for name, data in self.acknowledged.items() if found.get(name) != data] == []


def identity(hub):
    return {path: path.read_bytes() for path in (hub.kubeconfig, *(hub.data_dir / "pki").iterdir())}


async def fails_to_start(hub):
    """Assert that the hub does not start, and return the first line of its error."""
    hub.launch()
    await eventually(lambda: hub.process.poll() is not None, 200)
    assert (hub.process.returncode, "Traceback" in hub.log) == (1, False), hub.log
    return next(line for line in hub.log.splitlines() if line.startswith("Error: "))


async def keep_full(disk):
    """Keep refilling the disk, since an etcd that restarts may free the space that it had set aside for its log."""
    while True:
        await asyncio.to_thread(disk.fill)
        await asyncio.sleep(0.5)


async def test_a_running_hub_says_that_its_disk_is_full_and_carries_on_once_there_is_room(hub, disk):
    hub.start()
    writer, before = Writer(hub), identity(hub)
    async with site_on(hub) as site:
        simulated = await site.enrol()
        assert await writer.write()
        assert 0 < hub.metric("hostward_data_free_bytes") < 300 * 2**20
        disk.fill()
        await asyncio.gather(*(writer.write() for _ in range(20)))  # more entries than the audit log's last block holds
        await writer.write_until_refused()
        async with running(keep_full(disk)):
            await asyncio.sleep(LONGER_THAN_ALL_RESTARTS)
            assert hub.process.poll() is None, hub.log
            assert f"etcd has no room on the disk of {hub.data_dir}" in hub.log
            assert hub.log.count("has no room") < 5
            await writer.write_until_refused()
            assert hub.metric("hostward_data_free_bytes") < 2**26
            assert f"The disk of {hub.data_dir} is nearly full" in (await site.cli("token", "create")).error(1)

        disk.make_room()
        await writer.until_every_kind_answers()
        assert await writer.write()
        await writer.assert_nothing_is_lost()
        newcomer = await site.enrol()
        assert {host.name for host in await site.hosts()} == {simulated.name, newcomer.name}
    assert identity(hub) == before
    logs = hub.data_dir / "logs"
    await eventually(lambda: NO_SPACE.lower() in (logs / "etcd.log").read_text(), 30)

    def changes_on_record():
        audit, rest = ("".join(map(Path.read_text, logs.glob(name))) for name in ("audit.log", "kube-apiserver.log*"))
        missing = [name for name in writer.acknowledged if f'"name":"{name}"' not in audit]
        nameless = re.findall(r'AUDIT: .* method="create" .*/configmaps" response="201"', rest)
        assert 0 < len(missing) <= len(nameless)
        return True

    await eventually(changes_on_record, 30)


async def test_a_hub_that_starts_on_a_full_disk_names_the_cause_and_has_everything_later(hub, disk):
    writer = Writer(hub)
    for room in (0, 2**13, 2**20, 2**25):  # for nothing; for some of its keys; for all of them; not for etcd's log
        disk.fill(leaving=room)
        error = await fails_to_start(hub)
        assert (str(hub.data_dir) in error, NO_SPACE in error or "has no room" in error) == (True, True), hub.log
    disk.make_room()

    hub.start()
    before = identity(hub)
    disk.fill()
    await writer.write_until_refused()
    hub.stop(9)
    for room in (0, 2**16):
        disk.fill(leaving=room)
        error = await fails_to_start(hub)
        assert (str(hub.data_dir) in error, NO_SPACE in error or "has no room" in error) == (True, True), hub.log
    disk.make_room()
    hub.start()
    assert await writer.write()
    await writer.assert_nothing_is_lost()
    assert identity(hub) == before


async def test_a_backup_onto_a_full_disk_leaves_the_older_one_whole(tmp_path):
    with Hub(tmp_path / "home") as hub, small_disk(tmp_path / "backups", 8, "ext4") as disk:
        hub.start()
        path = disk.path / "hub.backup"
        command = (hub.home, "backup", path, "--data-dir", hub.data_dir)
        assert (await hostward(*command)).code == 0
        older = path.read_bytes()
        async with site_on(hub) as site:
            for _ in range(200):  # so that the backup takes several blocks
                await site.token()
        for room in (0, 4096):
            disk.fill(leaving=room)
            assert f"{path} ({NO_SPACE})" in (await hostward(*command)).error(1)
            assert (path.read_bytes(), sorted(os.listdir(disk.path))) == (older, ["filler", path.name, "lost+found"])
        disk.make_room()
        assert (await hostward(*command)).code == 0
        assert len(file.read(path).items) > len(file.decode(older, "older").items)


def test_an_install_waits_for_room_in_the_agents_folder_and_repeats_nothing(alone, tmp_path):
    site, host = alone
    host.sh(f"systemctl stop {AGENT}")
    disk, key = HostDisk(host, STATE, 8), host.read(f"{STATE}/key")
    last_gate = [f"echo >> {SCRATCH}/last", f"until [ -e {SCRATCH}/go ]; do sleep 0.1; done"]
    data = {"bootcmd": gate(), "write_files": [site.join_file(host.name)], "runcmd": [*last_gate, JOIN]}
    (config := tmp_path / "config.yaml").write_text(f"#cloud-config\n{json.dumps(data)}")

    def operator_sees_the_cause():
        until(lambda: f"waiting: {STATE}/tasks: {NO_SPACE}" in ready(site, "hostwardmachine", "m")["message"])
        assert NO_SPACE in output_of(site.hostward("why", host.name, check=False))

    # At the agent's start, and before the task.
    disk.fill()
    host.sh(f"systemctl start {AGENT}")
    until(lambda: f"cannot write in {STATE}" in link_of(host)["message"])
    site.create(host, "--no-wait", "--bootstrap", config)
    operator_sees_the_cause()
    assert not host.exists("/usr/local/bin/kubeadm")
    disk.make_room()
    until(lambda: waits_at_gate(host) and is_connected(host), 300)

    # In a step that others follow. The agent is killed before there is room again.
    disk.fill()
    open_gate(host)
    operator_sees_the_cause()
    disk.fill()
    host.sh(f"systemctl kill --kill-whom=main --signal=KILL {AGENT}")
    until(lambda: host.journal().count(f"waits: {STATE}/tasks") >= 3)
    disk.make_room()

    # In the last step, whose result needs no room.
    until(lambda: host.exists(f"{SCRATCH}/last"))
    disk.fill()
    host.write(f"{SCRATCH}/go", "")
    becomes_ready(site, "hostwardmachine", "m")
    assert "has joined the cluster" in site.hostward("host", "logs", host.name).stdout
    assert_each_step_ran_once(site, host, "Install")
    assert (runs(host), host.read(f"{SCRATCH}/last"), host.read(f"{STATE}/key")) == (1, "\n", key)

    disk.make_room()
    until(lambda: json.loads(host.read(f"{STATE}/host.json"))["machine"] == "m")
    site.delete()
    until(lambda: site.phase(host.name) == "Available")


def test_an_upgrade_waits_for_room_for_its_download(alone):
    site, host = alone
    site.create(host, "--version", OLD)
    disk, link = HostDisk(host, "/usr/local/lib/hostward-upgrade", 600), BadLink(site.lab, host)
    link.cut_mirror_after(20)
    site.hostward(*UPGRADE)
    until(lambda: link.dropped("mirror"))
    disk.fill()
    link.mend("mirror")
    until(lambda: NO_SPACE in site.hostward("upgrade", "logs", "u", host.name).stdout)
    assert host.sh(f"find {disk.path}/binaries -type f -size +1") == ""

    disk.make_room()
    becomes_ready(site, "clusterupgrade", "u")
    assert site.lab.get("node", host.name)["status"]["nodeInfo"]["kubeletVersion"] == NEW
    assert_each_step_ran_once(site, host, "Install", "Prepare", "Upgrade")


def test_with_etc_full_no_key_is_lost_and_no_revocation_is_claimed_that_did_not_happen(alone):
    site, host = alone
    disk, ssh = HostDisk(host, "/etc", 16), SshAccess(site.lab, host)
    kept, going, bobs, carols = (ssh.new_key() for _ in range(4))
    ssh.add("dana", kept, "--key", going.line, "--sudo")
    ssh.add("bob", bobs)
    others = "grep -hEv 'bob|carol' /etc/passwd /etc/shadow /etc/group /etc/gshadow | grep -v ^hostward-ssh"
    accounts = host.sh(others)

    def revoke(*words):
        return ssh.user("revoke", *words, "--yes", "--timeout", "2s", check=False)

    disk.fill()
    until(lambda: revoke("dana", "--key", going.fingerprint).returncode == 0)
    assert f"{KEYS}/dana: {NO_SPACE}" in ssh.audit()["dana"]["note"]
    assert (ssh.opens(going, "dana"), ssh.audit()["dana"]["keys"]) == (False, [kept.fingerprint])
    assert ssh.add("carol", carols, "--sudo", "--timeout", "5s", check=False).returncode != 0

    revoke("bob")
    until(lambda: not ssh.opens(bobs, "bob", while_revoking=True))

    # A page at a time, so that the host's own tools run out at each of their writes in turn.
    for _ in range(12):
        disk.free_a_page()
        host.sh("touch /etc/ssh/sshd_config")  # the agent looks again
        revoked = revoke("dana", "--key", going.fingerprint).returncode == 0
        assert not (revoked and ssh.opens(going, "dana"))
        assert ssh.run(kept, "dana", "sudo -n whoami") == "root"
        assert host.sh(others) == accounts

    disk.make_room()
    ssh.add("carol", carols, "--sudo", "--timeout", "3m")
    until(lambda: ssh.audit().keys() == {"dana", "carol"})
    assert revoke("dana", "--key", going.fingerprint).returncode == 0
    assert ssh.run(carols, "carol", "sudo -n whoami") == "root"
    assert [ssh.opens(*pair) for pair in ((kept, "dana"), (going, "dana"), (bobs, "bob"))] == [True, False, False]
    assert host.sh("grep -l bob /etc/passwd /etc/shadow /etc/group /etc/gshadow || :") == ""
    host.sh("grpck --read-only; visudo --check; grep -q ^carol: /etc/shadow")


def test_a_host_with_no_room_for_its_key_says_so_and_enrols_once_there_is(alone):
    site, _ = alone
    host = site.lab.add_host()
    disk, line = HostDisk(host, STATE, 1), site.lab.token("--auto-approve")["command"]
    disk.fill()
    refused = host.paste(line, check=False)
    assert (refused.returncode != 0, NO_SPACE in output_of(refused)) == (True, True), output_of(refused)
    for _ in ("format", "token"):
        disk.free_a_page()
    assert host.paste(line, check=False).returncode != 0
    assert f"{STATE}/key: {NO_SPACE}" in host.journal()
    assert site.host(host.name) is None

    disk.make_room()
    until(lambda: is_connected(host))
    until(lambda: site.phase(host.name) == "Available")
