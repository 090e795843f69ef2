"""A data folder and a backup that Hostward 0.1.0 itself made go on under today's code.

The hosts here are simulated. `tests/lab/test_earlier_release.py` has that release's real agent.
"""

import asyncio
import json
import shutil
import signal
import subprocess
from dataclasses import dataclass

import pytest

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.init_locks import LEGACY_LOCK, ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.names import BINDINGS
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.users import HostUser
from hostward.base.files import locked
from hostward.hub.backup.contents import OWN_KINDS
from hostward.install.store.folder import DataFolder
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import AlreadyExists
from hostward.wire import link_pb2 as pb
from hostward.wire.token import parse_token
from tests.support.earlier_release import EarlierRelease, run_python
from tests.support.hub import free_port, hostward
from tests.support.hub_site import CLOUD_CONFIG, site_on
from tests.support.objects import release
from tests.support.restore_scenario import stored_objects
from tests.support.simulated_host import SimulatedHost, State
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

pytestmark = pytest.mark.extended

VERSION = "v1.34.3"
STORED = {"Host", "HostGrant", "HostPool", "HostUser", "HostUserID", "JoinToken", "KubernetesRelease", "HostTask"}
STORED |= {"HostwardCluster", "HostwardMachine", "NetworkDefinition", "Secret", "ConfigMap", "Namespace"}


@dataclass
class Fleet:
    node: SimulatedHost
    first_control_plane: SimulatedHost
    """It is in the middle of starting a cluster."""
    idle: SimulatedHost


async def test_a_data_folder_and_a_backup_of_the_earlier_release_open_whole(hub, tmp_path):
    earlier = await asyncio.to_thread(EarlierRelease, tmp_path)
    backup, admin = tmp_path / "earlier.backup", tmp_path / "copy-of-kubeconfig"
    with earlier.hub(tmp_path / "hub") as own:
        async with site_on(own.start()) as site:
            fleet = await fill_with_the_earlier_commands(earlier, site, workload=hub.kubeconfig)
            stored = await stored_objects(site.client)
            assert {kind for kind, _, _ in stored} >= STORED
            assert (await asyncio.to_thread(earlier.hostward, "backup", backup, "--data-dir", own.data_dir)).code == 0
            shutil.copy(own.kubeconfig, admin)
            own.stop(signal.SIGKILL)

        await asyncio.to_thread(assert_the_way_back_stays_open, earlier, own.data_dir, backup, tmp_path)
        own.variables = {}
        own.start(ports=False)
        async with Client(load_kubeconfig([admin])) as site.client:
            await assert_whole(site.client, stored, same_uids=True)
            await assert_the_fleet_goes_on(site, fleet)
        assert ("Migrated" in own.log, "Traceback" in own.log) == (True, False)
        assert [path.name for path in (own.data_dir / "etcd").iterdir()] == ["member"]
        own.stop()
        refused = await asyncio.to_thread(earlier.hostward, "hub", "--data-dir", own.data_dir)
        assert "has format 2, and this hub reads 1" in refused.error(2)

        shutil.rmtree(own.data_dir)
        restored = await hostward(tmp_path, "restore", backup, "--data-dir", own.data_dir, "--no-holds")
        assert restored.code == 0, restored
        own.start(ports=False)
        backed_up = {key: body for key, body in stored.items() if is_in_a_backup(key, site.team)}
        async with Client(load_kubeconfig([own.kubeconfig])) as site.client:
            await assert_whole(site.client, backed_up, same_uids=False)
            await assert_the_fleet_goes_on(site, fleet)
        assert "Traceback" not in own.log


async def fill_with_the_earlier_commands(earlier, site, workload):
    async def run(*words):
        flags = ("--kubeconfig", site.hub.kubeconfig, "-n", site.team)
        done = await asyncio.to_thread(earlier.hostward, *words, *flags)
        assert done.code == 0, done
        return done

    (bootstrap := earlier.home / "cloud-config").write_text(CLOUD_CONFIG)
    token, *_ = await asyncio.gather(
        run("token", "create", "--uses", 4, "--auto-approve", "-o", "json"),
        run("grant", "create", site.team, "--team", site.team),
        run("pool", "create", "default"),
        run("cluster", "add", "edge", "--cluster-kubeconfig", workload),
        run("network", "define", "lan", "--cidr", "10.20.0.0/24", "--gateway", "10.20.0.1"),
        site.client.create(release(VERSION)),
    )
    nics = ([pb.Nic(name="eth0", addresses=[f"127.0.8.{number}/24"])] for number in (1, 2, 3))
    fleet = Fleet(*[await site.simulate(parse_token(token.json()["token"]), nics=each).connect() for each in nics])
    for simulated in site.simulated:
        simulated.token = None
    fleet.first_control_plane.install_ends = State.RUNNING
    cluster = (
        "--hosts",
        fleet.first_control_plane.name,
        "--version",
        VERSION,
        "--endpoint",
        f"127.0.8.2:{free_port()}",
    )
    await asyncio.gather(
        run(
            "machine", "create", "m", "--cluster=edge", "--host", fleet.node.name, "--bootstrap", bootstrap, "--no-wait"
        ),
        run("cluster", "create", "shop", *cluster, "--no-wait"),
    )
    await run("pool", "create", "wired", "--replicas", 0)
    await run("network", "attach", "lan", "--pool", "wired")
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    await eventually(lambda: fleet.first_control_plane.got("task"))
    await run("user", "add", "dana", "--key", Key().line)
    await site.reaches(HostUser, "dana", "Confirmed")
    return fleet


def assert_the_way_back_stays_open(earlier, data_dir, backup, scratch):
    """Nothing but the start of today's hub, on today's etcd, may change the folder."""

    def listing():
        command = ["find", data_dir / "etcd", data_dir / "hostward-format", "-printf", "%p %s %T@\n"]
        return sorted(subprocess.run(command, capture_output=True, check=True).stdout.splitlines())

    def today(*words):
        return run_python(scratch, "-m", "hostward", *words, "--data-dir", data_dir)

    with locked(DataFolder(data_dir).programs_lock):  # which waits for the killed hub's programs to end
        before = listing()
    assert today("backup", scratch / "todays.backup", "-o", "json").json()["objects"]["Host"] == 3
    assert "already" in today("restore", backup, "--hold-all", "--dry-run").error(2)
    assert "is etcd 3.4.16" in today("hub", "--bin-dir", earlier.bin_dir).error(2)
    assert "is etcd 3.4.16" in today("hub", "install", "--dry-run", "--bin-dir", earlier.bin_dir).error(2)
    assert (listing(), (data_dir / "hostward-format").read_text()) == (before, "1\n")


def is_in_a_backup(key, team):
    kind, namespace, _ = key
    if kind in {each.name for each in OWN_KINDS}:
        return True
    return kind == "Secret" and namespace in (team, "hostward-system")


async def assert_whole(client, stored, *, same_uids):
    """Every object is there with all that it had, and today's rules accept it. Today's hub may have added to it."""
    found, kinds = await stored_objects(client), {kind.name: kind for kind in OWN_KINDS}
    assert stored.keys() - found.keys() == set()
    for key, body in stored.items():
        kept = {name: body[name] for name in ("spec", "data") if name in body}
        if key[0] == "HostwardCluster" and "kubeadm" in body["spec"]:
            kept["spec"] = await without_the_earlier_default(client, key, body["spec"])
        kept["metadata"] = {
            name: body["metadata"][name] for name in ("labels", "annotations") if name in body["metadata"]
        }
        kept["metadata"].get("annotations", {}).pop(LEGACY_LOCK, None)  # it moves to a ClusterInitLock
        if key[0] == "NetworkDefinition":
            kept["metadata"]["annotations"] = await without_the_bindings(client, key, body["metadata"]["annotations"])
        if same_uids:
            kept["metadata"]["uid"] = body["metadata"]["uid"]
        assert only_what_is_in(kept, found[key]) == kept, key
        if kind := kinds.get(key[0]):
            again = {**found[key], "apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": key[2]}}
            with pytest.raises(AlreadyExists):  # which the store says only of an object that is valid
                await client.request("POST", kind.path(key[1]), again, params={"dryRun": "All"})


async def without_the_earlier_default(client, key, spec):
    """0.1.0 stored `protected: false` where the owner had said nothing. Today that is stored as nothing."""

    async def is_migrated():
        return (await client.get(HostwardCluster, key[2], key[1])).is_protected

    await eventually(is_migrated, 60)
    assert spec["protected"] is False
    return {name: value for name, value in spec.items() if name != "protected"}


async def without_the_bindings(client, key, annotations):
    """0.1.0 kept a network's bindings in an annotation. Only a migration gives the table its spent challenges."""
    earlier = json.loads(annotations[BINDINGS])
    bindings = (await eventually(lambda: client.get(NetworkBindingTable, key[2]), 60)).spec.bindings
    ((pool, spent),) = earlier["spent"].items()
    assert (bindings.bound, set(spent) <= set(bindings.spent[pool])) == ({pool: "default"}, True)
    return {name: value for name, value in annotations.items() if name != BINDINGS}


def only_what_is_in(model, value):
    if not (isinstance(model, dict) and isinstance(value, dict)):
        return value
    return {name: only_what_is_in(model[name], value[name]) for name in model if name in value}


async def assert_the_fleet_goes_on(site, fleet):
    """Each host is known by its key, keeps its work and its user, and is given nothing to do twice."""
    hosts = (fleet.node, fleet.first_control_plane, fleet.idle)
    try:
        for simulated in hosts:
            name = simulated.name
            assert (await simulated.connect()).name == name
            await site.flush(simulated)
        await site.reaches(HostwardMachine, "m", "WaitingForNode")
        holder = (await site.get(Host, fleet.first_control_plane.name)).spec.machine
        assert (await site.until(ClusterInitLock, "shop", bool)).spec.machine == holder.name
        assert ([simulated.got("task") for simulated in hosts], fleet.node.logins) == ([[], [], []], {"dana"})
    finally:
        await asyncio.gather(*(simulated.disconnect() for simulated in hosts))
