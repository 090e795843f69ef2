"""What holds for every command: a dry run fails as the real run does, and what a message suggests works as printed."""

import asyncio
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest
import yaml

from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import CLUSTER_UID, HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import ObjectMeta
from hostward.api.names import HOST_NAME_LABEL
from hostward.api.pools import HostPool
from hostward.api.upgrades import ClusterUpgrade
from hostward.wire import link_pb2 as pb
from tests.support import networks
from tests.support.commands import commands
from tests.support.hub import environment, free_port, hostward
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

# These write only in a state that would take long to set up, or write by way of the hub's HTTPS port or to a file.
NOT_TRIED = (
    *("backup", "capability cancel", "capability revoke-agent"),
    "restore resume",
    *("cluster accept", "cluster enforce-policies", "machine adopt"),  # each has a test of its own, below
    "network unbind",  # see tests/api/hub/test_network_bindings.py
)


def changing_commands():
    return [words for words, each in commands().items() if {"dry_run", "namespace"} <= {p.name for p in each.params}]


def suggested(text, after):
    """The words of the command that follows `after`, without the program's name."""
    return shlex.split(re.search(rf"{after}: (.*)", text)[1])[1:]


async def add_silent_cluster(site):
    """The cluster `edge`, at a port on loopback where nothing listens."""
    document = yaml.safe_load(site.hub.kubeconfig.read_text())
    document["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    await site.add_cluster(yaml.safe_dump(document))


async def kubeconfig_of_reader(site, path):
    """Of someone who may read everything, and change nothing."""
    path.write_text(site.kubeconfig_with({"token": await site.service_account_token("reader")}))
    roles, metadata = "/apis/rbac.authorization.k8s.io/v1/clusterrole", {"name": f"{site.team}-reader"}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    await site.client.request("POST", f"{roles}s", {"metadata": metadata, "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": "reader", "namespace": site.team}]
    binding = {"metadata": metadata, "subjects": subjects, "roleRef": {"kind": "ClusterRole", **metadata}}
    await site.client.request("POST", f"{roles}bindings", binding)

    async def may_read():
        return (await site.cli("pool", "list", "--kubeconfig", path)).code == 0

    await eventually(may_read)
    return path


async def assert_forbidden_to_a_reader(site, tmp_path, *words):
    reader = await kubeconfig_of_reader(site, tmp_path / "reader")
    real, dry = [await site.cli(*words, "--kubeconfig", reader, *flags) for flags in ((), ("--dry-run",))]
    assert dry.error(1) == real.error(1)
    assert "forbidden" in real.err or "may not" in real.err


async def test_a_dry_run_is_refused_whatever_the_real_run_is_refused_for_lack_of_a_right(site, hub, mirror, tmp_path):
    await site.open_for_machines()
    used = await site.enrol()
    await site.install_on(used)
    await site.register_node()
    broken = await site.enrol()
    broken.install_ends = State.FAILED
    await site.machine("failed", f"{HOST_NAME_LABEL}={broken.name}")
    await site.reaches(HostwardMachine, "failed", "InstallFailed")
    free, new = await site.enrol(), await site.enrol(approve=False)
    kept = await site.enrol(findings=pb.Findings(volumes=["/srv"]))
    await site.reaches(Host, kept.name, "DataFound")
    await networks.define(site)
    await networks.attach(site)
    cluster = SimulatedCluster(site)
    node = await cluster.add_node()
    await cluster.maintenance()
    (script := tmp_path / "script").write_text("true\n")
    upgrade = f"--script {script} -l {site.selector}"
    stored = {"apiVersion": "hostward.dev/v1alpha1", "kind": "ClusterUpgrade", "metadata": {"name": "u"}}
    spec = {"cluster": "edge", "targetVersion": "v1.34.3", "paused": True, "skipNodes": ["gone"]}
    await site.client.request("POST", ClusterUpgrade.KIND.path(site.team), stored | {"spec": spec})
    (key := tmp_path / "key").write_text(Key().line)
    release, stored_version = f"{mirror.publish()} --from-url {mirror.url}", mirror.version
    other_hub, invitation = f"other:{'A' * 43}=", tmp_path / "invitation"
    for line in (
        f"network reserve {site.team} 10.20.0.9",
        f"network lend {site.team} {other_hub} --out {invitation}",
        f"network add-broker b {invitation}",
        f"user add dana --key {key} --no-wait",
        "capability install topology --no-wait",
        f"release add {release}",
    ):
        assert (await site.cli(*line.split())).code == 0
    mirror.version = "v1.19.0"
    lines = [
        *("token create", f"token delete {(await site.token()).name}", "grant create g", f"grant delete {site.team}"),
        *("pool create p", "pool scale default 1", "pool delete default", f"release delete {stored_version}"),
        *(f"host approve {new.name}", f"host revoke {free.name}", f"host retire {free.name}"),
        *(f"host wipe {kept.name}", f"host release {kept.name}", f"host keep {kept.name} --team {site.team}"),
        f"agents upgrade {free.name}",
        *("machine retry failed", f"host retry {broken.name}"),
        "host add h --guid 11111111-2222-3333-4444-555555555555",
        *(f"cluster add c --cluster-kubeconfig {hub.kubeconfig}", "cluster check edge", "cluster delete edge"),
        *(f"cluster create c --hosts {free.name}", "cluster protect edge", "cluster unprotect edge"),
        *("machine create --cluster edge", "machine delete m", "machine protect m", "machine unprotect m"),
        *(f"maintenance start {node}", "maintenance end x", f"upgrade start {upgrade} --name v"),
        *(f"upgrade {verb} u" for verb in ("pause", "resume", "abort", "delete")),
        *(f"upgrade skip u {used.name}", "upgrade retry u gone", f"user add erin --key {key}", "user revoke dana"),
        *("network define n --cidr 10.99.0.0/24", f"network undefine {site.team} --force", "network delete lan"),
        *("network attach n --pool default", "network detach lan --pool default"),
        *(f"network reserve {site.team} --for vip", "capability install node-state", "capability uninstall topology"),
        *(f"network free {site.team} 10.20.0.9", f"network unlend {site.team} other", "network delete-broker b"),
        *(f"network lend {site.team} {other_hub} --out {invitation}", f"network add-broker c {invitation}"),
        "capability manifest --token-only",
        *("agents move --to 127.0.0.2", f"release add {mirror.publish()} --from-url {mirror.url}"),
    ]
    tried = {tuple(line.split()[:2]) for line in lines}
    assert [words for words in changing_commands() if words not in tried and " ".join(words) not in NOT_TRIED] == []
    reader = await kubeconfig_of_reader(site, tmp_path / "reader")
    for line in lines:
        words = [*line.split(), "--kubeconfig", reader]
        real = await site.cli(*words)
        assert real.code, (line, real)
        has_forms = any("-o" in each.opts for each in commands()[tuple(words[:2])].params)
        for form in ([], ["-o", "yaml"]) if has_forms else ([],):
            dry = await site.cli(*words, "--dry-run", *form)
            assert (dry.code, "forbidden" in dry.err) == (real.code, "forbidden" in real.err), (line, dry, real)
    assert not (await site.get(HostwardMachine, "m")).deleting
    await site.client.delete(await site.get(ClusterCapability, "edge-topology"))


async def test_a_dry_run_of_a_change_to_a_cluster_that_the_hub_makes_needs_the_right_to_change_it(site, tmp_path):
    await site.open_pool()
    host = await site.enrol(nics=[pb.Nic(name="eth0", addresses=["127.0.8.1/24"])])
    assert (await site.cli("cluster", "create", "shop", "--hosts", host.name, "--no-wait")).code == 0
    await assert_forbidden_to_a_reader(site, tmp_path, "cluster", "enforce-policies", "shop", "--off")


async def test_a_dry_run_of_accepting_another_cluster_needs_the_right_to_change_it(site, tmp_path):
    await site.add_cluster()
    await site.until(HostwardCluster, "edge", lambda cluster: CLUSTER_UID in cluster.metadata.annotations)
    await site.change(HostwardCluster, "edge", metadata={"annotations": {CLUSTER_UID: "that-of-an-earlier-cluster"}})
    await site.until(HostwardCluster, "edge", lambda cluster: cluster.has_changed and cluster.status.cluster_uid)
    await assert_forbidden_to_a_reader(site, tmp_path, "cluster", "accept", "edge")


async def test_a_dry_run_of_an_adoption_needs_the_right_to_make_machines(site, tmp_path):
    await site.open_for_machines()
    host = await site.enrol()
    node = await site.client.create(Node(metadata=ObjectMeta(name=f"n-{host.name}")))
    try:
        info = {"bootID": host.facts.boot_id, "machineID": host.facts.machine_id, "kubeletVersion": "v1.34.3"}
        await site.client.patch(node, {"status": {"nodeInfo": info}}, status=True, checked=False)
        assert (await site.cli("machine", "adopt", node.name, "--dry-run")).code == 0
        await assert_forbidden_to_a_reader(site, tmp_path, "machine", "adopt", node.name)
    finally:
        await site.client.delete(node)


@pytest.mark.parametrize("form", ["text", "json", "yaml"])
async def test_a_dry_run_makes_the_checks_with_every_form_of_output(site, hub, form):
    await site.add_cluster()
    await site.secret("other-kubeconfig", "someone else's")
    refusals = {
        "cluster create shop --hosts a": "There is no pool default",
        "machine create --cluster edge": "There is no pool default",
        "machine create --cluster egde": "There is no cluster egde",
        f"cluster add other --cluster-kubeconfig {hub.kubeconfig}": "did not make it",
        "cluster check edge --node nowhere": "has no node nowhere",
        "pool create p -n no-such-team": "There is no team no-such-team",
    }
    for line, words in refusals.items():
        done = await site.cli(*line.split(), "--dry-run", "-o", form)
        assert (words in done.error(2), done.out) == (True, ""), line


async def test_a_dry_run_deletes_and_changes_nothing_though_the_store_gets_the_request(site):
    await site.open_for_machines()
    before = await site.get(HostPool, "default")
    for line in "pool delete default", "pool create default --replicas 3", "pool create new":
        assert (await site.cli(*line.split(), "--dry-run")).out.startswith("Would ")
    (after,) = await site.client.list(HostPool, site.team)
    assert (after.spec, after.deleting) == (before.spec, False)


async def test_a_dry_run_warns_of_three_control_planes_behind_one_address(site):
    await site.open_pool()
    hosts = [await site.enrol(nics=[pb.Nic(name="eth0", addresses=[f"127.0.8.{last}/24"])]) for last in (1, 2, 3)]
    create = ["cluster", "create", "shop", "--hosts", ",".join(each.name for each in hosts), "--control-planes", "3"]
    assert (await site.cli(*create, "--dry-run")).err == ""
    warned = await site.cli(*create, "--endpoint", "127.0.8.1", "--dry-run", "-o", "yaml")
    assert (warned.code, f"{hosts[0].name}'s own address" in warned.err) == (0, True), warned
    assert (await site.cli(*create, "--dry-run", "--endpoint", "api.invalid")).err == ""
    assert await site.get(HostwardCluster, "shop") is None


async def test_no_list_takes_a_mistyped_team_for_an_empty_one(site):
    lists = [words for words, each in commands().items() if any("-A" in p.opts for p in each.params)]
    for words in *(each for each in lists if each[-1] == "list"), ("status",), ("machine", "delete", "m"):
        assert "There is no team shpo" in (await site.cli(*words, "-n", "shpo")).error(2), words


async def test_a_suggested_command_reaches_the_same_hub_and_team(site, hub, tmp_path):
    (kubeconfig := tmp_path / "our hub's.conf").write_text(hub.kubeconfig.read_text())
    await site.open_for_machines()
    await site.machine("web-1")
    shared = ["--kubeconfig", kubeconfig, "--context", "hostward", "-n", site.team]
    refused = await hostward(tmp_path, *shared, "machine", "retry", "web-2")
    assert "\nweb-1 " in (await hostward(tmp_path, *suggested(refused.error(2), "See"))).out

    no_team = await hostward(hub.home, "pool", "create", "p", "-n", "new-team")  # the hub is found by itself
    *words, found = suggested(no_team.error(2), "make it with")
    assert words == ["create", "namespace", "new-team", "--kubeconfig"]
    assert hub.kubeconfig.samefile(found)


async def test_a_silent_cluster_is_not_blamed_on_the_hub(site):
    await add_silent_cluster(site)
    for words in ["machine", "adopt"], ["upgrade", "plan", "1.34.3"]:
        error = (await site.cli(*words)).error(1)
        assert ("Cluster edge cannot be used" in error, "hub running" in error) == (True, False), error


async def test_a_reboot_that_stays_queued_is_named_after_a_timeout_and_after_ctrl_c(site, hub):
    await add_silent_cluster(site)
    start = ["maintenance", "start", "node-1", "--reboot"]
    late = await site.cli(*start, "--timeout", "1s")
    assert (late.code, "Still queued: the hub will drain and reboot node-1" in late.err) == (1, True), late
    assert "Did you mean node-1?" in (await site.cli("maintenance", "end", "ndoe-1")).error(2)
    assert (await site.cli(*suggested(late.err, "To withdraw that"))).code == 0
    assert await site.client.list(NodeMaintenance, site.team) == []

    command = [sys.executable, "-m", "hostward", *start, "-n", site.team]
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    running = await asyncio.create_subprocess_exec(*command, env=environment(hub.home), **pipes)
    await eventually(lambda: site.client.list(NodeMaintenance, site.team), 60)
    running.send_signal(signal.SIGINT)
    said = (await running.communicate())[1].decode()
    assert running.returncode == 130
    assert (await site.cli(*suggested(said, "To withdraw that"))).code == 0
    assert await site.client.list(NodeMaintenance, site.team) == []


async def test_an_install_that_outlasts_its_command_can_be_withdrawn_as_printed(site):
    await site.open_for_machines()
    late = await site.cli("machine", "create", "m", "--count", "2", "--cluster", "edge", "--timeout", "1s")
    assert "Still queued: the install of machine m-1, m-2." in late.err
    assert (await site.cli(*suggested(late.err, "To withdraw that"))).code == 0
    assert await site.client.list(HostwardMachine, site.team) == []


async def test_ctrl_c_at_a_question_ends_the_command_at_once(site, hub):
    await site.open_pool()
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "hostward", "pool", "delete", "default", "-n", site.team]
    try:
        pipes = {"stdin": terminal, "stderr": subprocess.PIPE}
        running = await asyncio.create_subprocess_exec(*command, env=environment(hub.home), **pipes)
        await running.stderr.readuntil(b"[y/N] ")
        running.send_signal(signal.SIGINT)
        assert await asyncio.wait_for(running.wait(), 60) == 130
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert not (await site.get(HostPool, "default")).deleting
