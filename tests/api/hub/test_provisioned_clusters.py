"""Clusters that the hub makes, up to where a real kubeadm would take over."""

import contextlib
import json
import re
from datetime import timedelta

import pytest
import yaml
from msgspec.structs import replace

from hostward.api.api_servers import ApiServerSet
from hostward.api.clusters import ENDPOINT_AT_RISK, PROVISIONED, HostwardCluster, HostwardClusterSpec, KubeadmCluster
from hostward.api.core import Namespace, Secret
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host
from hostward.api.init_locks import LEGACY_LOCK, ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.names import CLAIM, CLUSTER_FINALIZER, PAUSED, SYSTEM_NAMESPACE
from hostward.api.tasks import HostTask
from hostward.base.clock import now
from hostward.hub.workloads import authority
from hostward.kube.errors import Conflict, Invalid
from hostward.wire import link_pb2 as pb
from tests.support import new_cluster
from tests.support.admission import refused_deletion
from tests.support.hub import free_port
from tests.support.hub_site import message_of, reason_of
from tests.support.new_cluster import VERSION, create, files_for
from tests.support.simulated_host import State
from tests.support.waiting import eventually

hosts = new_cluster.hosts


async def test_the_host_with_the_endpoint_starts_it_with_the_hubs_keys_and_the_others_wait(site, hosts, tmp_path):
    (tmp_path / "k").write_bytes(
        "\ufeff---\r\nkind: ClusterConfiguration\r\nimageRepository: mirror.example\r\n".encode()
    )
    flags = (
        "--control-planes",
        "3",
        "--endpoint",
        f"{hosts[1].address}:{free_port()}",
        "--kubeadm-config",
        tmp_path / "k",
    )
    assert (await create(site, hosts, *flags)).code == 0
    files, keys = await files_for(hosts[1]), await site.get(Secret, "shop-ca")
    node, whole = yaml.safe_load_all(files["/etc/kubernetes/hostward-join.yaml"])
    assert (node["localAPIEndpoint"]["advertiseAddress"], node["nodeRegistration"]["taints"]) == (hosts[1].address, [])
    assert (whole["imageRepository"], whole["controlPlaneEndpoint"]) == ("mirror.example", flags[3])
    assert files["/etc/kubernetes/pki/etcd/ca.key"] == keys.data["etcd.key"]
    for other in hosts[0], hosts[2]:
        await site.until(
            HostwardMachine,
            f"shop-{other.name}",
            lambda m: reason_of(m) == "WaitingForControlPlane" and hosts[1].name in message_of(m),
        )
        assert not other.got("task")
    risk = await site.reaches(HostwardCluster, "shop", "AddressMayChange", ENDPOINT_AT_RISK)
    assert "own address" in message_of(risk, ENDPOINT_AT_RISK)
    assert "exists with other settings" in (await create(site, hosts, "--pod-network", "none")).error(2)
    with pytest.raises(Invalid, match="kubeadm cannot be changed"):
        await site.change(HostwardCluster, "shop", spec={"kubeadm": None})


async def test_another_host_starts_it_if_the_first_is_deleted_and_a_lost_ca_is_never_made_anew(site, hosts):
    await create(site, hosts[:1])
    await files_for(hosts[0])
    await hosts[0].report(hosts[0].got("task")[0].id, State.FAILED)
    deleted = await site.cli("machine", "delete", f"shop-{hosts[0].name}", "--timeout", "1m")
    assert deleted.code == 0, deleted.err
    flags = ("--cluster", "shop", "--host", hosts[1].name, "--control-plane", "--version", VERSION, "--no-wait")
    assert (await site.cli("machine", "create", *flags)).code == 0
    assert f"{hosts[1].address}:6443 local".encode() in (await files_for(hosts[1]))["/etc/hostward-api-proxy.conf"]
    login = f"https://{hosts[1].address}:6443".encode()
    await site.until(Secret, "shop-kubeconfig", lambda found: login in found.data["value"])

    async def lose_the_ca():
        """The hub may put its finalizer back at any moment."""
        with contextlib.suppress(Invalid, Conflict):
            await site.client.delete(await site.change(Secret, "shop-ca", metadata={"finalizers": None}), checked=True)
            return True

    await eventually(lose_the_ca)
    await site.change(HostwardCluster, "shop", metadata={"annotations": {"look": "again"}})
    assert "Restore it" in message_of(await site.reaches(HostwardCluster, "shop", "Blocked", PROVISIONED), PROVISIONED)
    assert await site.get(Secret, "shop-ca") is None


async def test_a_replace_with_the_first_manifest_keeps_the_init_lock(site, hosts, kubectl):
    manifests = yaml.safe_load_all((await create(site, hosts, "--dry-run", "-o", "yaml")).out)
    objects = [each for manifest in manifests for each in manifest.get("items", [manifest])]
    await create(site, hosts)
    await files_for(hosts[0])
    before, lock = await site.get(HostwardCluster, "shop"), await site.get(ClusterInitLock, "shop")
    with site.hub.frozen():
        await kubectl("replace", "-f", "-", given=objects)
    await site.until(HostwardCluster, "shop", lambda found: found.spec == before.spec)
    assert await site.get(ClusterInitLock, "shop") == lock
    for simulated in hosts:
        await site.flush(simulated)
        assert (await site.get(HostwardMachine, f"shop-{simulated.name}")).status.host == simulated.name
    assert [len(simulated.got("task")) for simulated in hosts] == [1, 0, 0]


async def test_the_hubs_login_renews_itself_and_deleting_the_resource_takes_all_back(site, hosts):
    await create(site, hosts)
    await files_for(hosts[0])
    await site.until(Secret, "shop-kubeconfig", bool)
    server, keys = authority.any_server_at(f"https://{hosts[0].address}:6443"), await site.get(Secret, "shop-ca")
    expired = authority.hub_login("shop", server, keys, b"", now() - timedelta(days=100))
    await site.change(Secret, "shop-kubeconfig", data={"value": expired})
    await site.change(HostwardCluster, "shop", metadata={"annotations": {"look": "again"}})
    renewed = (await site.until(Secret, "shop-kubeconfig", lambda found: found.data["value"] != expired)).data["value"]
    assert authority.hub_login("shop", server, keys, renewed, now() + timedelta(days=29)) == renewed
    assert "--ttl must be" in (await site.cli("cluster", "kubeconfig", "shop", "--ttl", "31d")).error(2)

    await site.client.delete(await site.change(HostwardCluster, "shop", spec={"protected": False}))
    await site.gone(HostwardCluster, "shop")
    assert await site.get(ClusterInitLock, "shop") is None
    assert await site.client.list(Secret, site.team) == await site.client.list(HostwardMachine, site.team) == []
    for simulated in hosts:
        await site.reaches(Host, simulated.name, "Available")


async def test_a_prune_of_a_cluster_is_refused_whole_and_the_commands_ask_and_work(site, hosts, kubectl, tmp_path):
    (tmp_path / "k").write_text("kind: ClusterConfiguration\nimageRepository: mirror.example\n")
    flags = ("--kubeadm-config", tmp_path / "k")
    manifests = (await create(site, hosts, *flags, "--dry-run", "-o", "yaml")).out
    await kubectl("apply", "-f", "-", given=manifests)
    await files_for(hosts[0])
    worker = f"shop-{hosts[2].name}"
    assert "hostward machine delete" in await refused_deletion(site.client, HostwardMachine.KIND, worker, site.team)
    assert "hostward cluster delete" in await refused_deletion(site.client, HostwardCluster.KIND, "shop", site.team)
    assert "protected HostwardCluster" in await refused_deletion(site.client, Namespace.KIND, site.team)
    await refused_deletion(site.client, Secret.KIND, "shop-settings", site.team)
    assert await kubectl("delete", "-f", "-", "--wait=false", given=manifests, check=False) == ""
    stored = [
        each for cls in (HostwardCluster, HostwardMachine, Secret) for each in await site.client.list(cls, site.team)
    ]
    assert [each.deleting for each in stored] == [False] * 7

    assert (await site.cli("machine", "delete", worker, "--timeout", "1m")).code == 0
    assert (await site.cli("cluster", "delete", "shop", typed="n\n")).code != 0
    assert (await site.cli("cluster", "delete", "shop", "--dry-run")).code == 0
    assert (await site.get(HostwardCluster, "shop")).is_protected
    await hosts[0].report(hosts[0].got("task")[0].id, State.FAILED)
    deleted = await site.cli("cluster", "delete", "shop", "--timeout", "1m", typed="y\n")
    assert deleted.code == 0, deleted.err
    assert await site.client.list(Secret, site.team) == await site.client.list(HostwardMachine, site.team) == []


async def test_a_clusters_secrets_cannot_be_deleted_while_it_exists_even_if_it_is_unprotected(site, hosts, tmp_path):
    (tmp_path / "k").write_text("kind: ClusterConfiguration\nimageRepository: mirror.example\n")
    await create(site, hosts[:1], "--protect", "--kubeadm-config", tmp_path / "k")
    await files_for(hosts[0])
    assert "is protected" in (await site.cli("cluster", "delete", "shop", "--yes")).error(1)
    for step in "protect", "unprotect":
        assert (await site.cli("cluster", step, "shop")).code == 0
        for name in "shop-ca", "shop-kubeconfig", "shop-settings":
            await refused_deletion(site.client, Secret.KIND, name, site.team)
    with pytest.raises(Invalid, match="denied request"):
        await site.client.request("DELETE", Secret.KIND.path(site.team))
    with pytest.raises(Invalid, match="nodes trust no other"):
        await site.change(Secret, "shop-ca", data={"tls.key": b"another"})
    assert [each.deleting for each in await site.client.list(Secret, site.team)] == [False] * 3
    await site.client.delete(await site.secret("unrelated", ""))
    await site.client.request("DELETE", f"{HostwardCluster.KIND.path(site.team)}/shop", params={"dryRun": "All"})


async def test_only_the_false_that_the_earlier_release_wrote_is_not_taken_for_consent(site):
    spec = HostwardClusterSpec(kubeadm=KubeadmCluster(), protected=False)
    await site.client.create(HostwardCluster(metadata=site.meta("old", finalizers=(CLUSTER_FINALIZER,)), spec=spec))
    await site.client.create(HostwardCluster(metadata=site.meta("new"), spec=spec))
    for name, protected in ("old", None), ("new", False):
        assert (await site.reaches(HostwardCluster, name, "Starting", PROVISIONED)).spec.protected is protected
    await site.client.delete(await site.change(HostwardCluster, "old", spec={"protected": False}))
    await site.gone(HostwardCluster, "old")


async def test_a_paused_cluster_of_the_earlier_release_gets_its_ca_guarded(site, hosts):
    await create(site, hosts[:1])
    await files_for(hosts[0])
    await site.pause(HostwardCluster, "shop")
    await site.change(Secret, "shop-ca", metadata={"finalizers": None})
    await site.change(HostwardCluster, "shop", metadata={"annotations": {"example.com/wake": "1"}})

    async def is_guarded():
        return (await site.client.get(Secret, "shop-ca", site.team)).metadata.finalizers

    await eventually(is_guarded)
    await refused_deletion(site.client, Secret.KIND, "shop-ca", site.team)


async def test_a_false_that_no_client_wrote_is_not_taken_for_consent_after_a_rollback(site):
    """The earlier release's CRD gives the field a default, which belongs to no manager."""
    await site.client.create(
        HostwardCluster(metadata=site.meta("shop"), spec=HostwardClusterSpec(kubeadm=KubeadmCluster()))
    )
    await site.reaches(HostwardCluster, "shop", "Starting", PROVISIONED)
    await site.change(HostwardCluster, "shop", spec={"protected": False})
    manager = {"manager": "hostward", "operation": "Update", "apiVersion": HostwardCluster.KIND.api_version}
    manager |= {"fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:kubeadm": {}}}}
    await site.change(HostwardCluster, "shop", metadata={"managedFields": [manager]})
    await site.change(HostwardCluster, "shop", metadata={"annotations": {"example.com/wake": "1"}})
    await site.until(HostwardCluster, "shop", lambda cluster: cluster.spec.protected is None)


async def test_what_could_never_work_is_refused_with_nothing_stored(site, hosts):
    for flags, words in [
        (("--control-planes", "2"), "an even number gains nothing"),
        (("--control-planes", "5"), "need as many hosts"),
        (("--pod-subnet", "127.0.0.0/16"), "holds 127.0.9."),
        (("--pod-subnet", "10.96.0.0/12"), "overlap"),
        (("--service-subnet", "10.96.0.1/16"), "is not a network"),
        (("--endpoint", "api.example:70000"), "--endpoint must be"),
        (("--version", "1.30.9"), "1.31 or newer"),
        (("--pod-network", "/no/such/flannel.yaml"), "/no/such/flannel.yaml"),
        (("--hosts", "nobody"), "There is no host nobody"),
    ]:
        assert words in (await create(site, hosts, *flags)).error(2), flags
        assert await site.client.list(HostwardCluster, site.team) == [], flags


async def test_a_dry_run_prints_resources_that_the_store_takes(site, hosts, kubectl):
    printed = await create(site, hosts, "--dry-run", "-o", "json", "--dedicated", "--pod-network", "NONE", "--protect")
    cluster, *machines = printed.json()["items"]
    assert cluster["spec"]["protected"]
    assert cluster["spec"]["kubeadm"] == {"podNetwork": "None", "dedicatedControlPlanes": True}
    assert [machine["spec"].get("role") for machine in machines] == ["ControlPlane", None, None]
    await kubectl("create", "--dry-run=server", "-f", "-", given=json.dumps(printed.json()))
    assert await site.get(HostwardCluster, "shop") is None


@pytest.mark.parametrize(("annotation", "says"), [("{", "is damaged. Remove it."), ('{"format":2}', "A newer hub")])
async def test_an_old_init_lock_that_cannot_be_read_is_named_and_the_cluster_is_still_tried(site, annotation, says):
    await site.secret("shop-kubeconfig", answering := site.hub.kubeconfig.read_text())
    metadata = site.meta("shop", annotations={LEGACY_LOCK: annotation})
    await site.client.create(HostwardCluster(metadata=metadata, spec=HostwardClusterSpec(kubeadm=KubeadmCluster())))
    assert says in message_of(await site.reaches(HostwardCluster, "shop", "Blocked", PROVISIONED), PROVISIONED)
    await site.reaches(HostwardCluster, "shop", "Reachable")
    await site.client.delete(await site.get(Secret, "shop-kubeconfig"))
    await site.secret("shop-kubeconfig", re.sub(r"(https://127.0.0.1):\d+", rf"\1:{free_port()}", answering))
    await site.reaches(HostwardCluster, "shop", "Unreachable")


async def test_the_lock_of_the_earlier_release_is_migrated_and_an_old_manifest_cannot_bring_it_back(site, hosts):
    await create(site, hosts)
    await files_for(hosts[0])
    lock = await site.get(ClusterInitLock, "shop")
    old = {"format": 1, "machine": lock.spec.machine, "claim": lock.spec.claim, "chosenEndpoint": hosts[0].address}

    async def annotate(value):
        await site.change(HostwardCluster, "shop", metadata={"annotations": {LEGACY_LOCK: json.dumps(value)}})

    async def migrated():
        await site.until(HostwardCluster, "shop", lambda cluster: LEGACY_LOCK not in cluster.metadata.annotations)
        return (await site.get(ClusterInitLock, "shop")).spec

    await site.pause(HostwardCluster, "shop")
    await annotate(old)
    await site.client.delete(lock)
    await site.change(HostwardCluster, "shop", metadata={"annotations": {PAUSED: None}})
    as_it_was = replace(lock.spec, chosen_endpoint=hosts[0].address, api_proxy=False)
    assert await migrated() == as_it_was
    await site.gone(ApiServerSet, "shop")

    other = await site.get(HostwardMachine, f"shop-{hosts[1].name}")
    for replayed in {"machine": other.name, "claim": other.metadata.annotations[CLAIM]}, {"done": True}:
        await annotate(replayed)
        assert await migrated() == as_it_was
    for simulated in hosts:
        await site.flush(simulated)
    assert [len(simulated.got("task")) for simulated in hosts] == [1, 0, 0]


async def test_a_running_cluster_stays_initialized_through_the_migration_and_the_loss_of_its_lock(site):
    await site.client.create(Secret(metadata=site.meta("shop-ca"), data=authority.new_keys(now())))
    metadata = site.meta("shop", annotations={LEGACY_LOCK: '{"done": true}'})
    await site.client.create(HostwardCluster(metadata=metadata, spec=HostwardClusterSpec(kubeadm=KubeadmCluster())))
    await site.until(HostwardCluster, "shop", lambda cluster: LEGACY_LOCK not in cluster.metadata.annotations)
    first = await site.get(ClusterInitLock, "shop")
    with pytest.raises(Invalid, match="stays so"):
        await site.change(ClusterInitLock, "shop", spec={"initialized": None})
    await site.client.delete(first)
    second = await site.until(ClusterInitLock, "shop", lambda lock: lock and lock.metadata.uid != first.metadata.uid)
    assert (first.spec.initialized, second.spec.initialized) == (True, True)


async def test_nodes_take_the_network_that_the_hosts_share_or_the_one_that_is_named(site, hosts):
    same_everywhere = pb.Nic(name="eth1", addresses=["10.0.2.15/24"], default_route=True)
    for simulated in hosts:
        simulated.facts.nics.insert(0, same_everywhere)
        simulated.facts.used_networks.add(cidr="10.200.0.0/20", use="Route", interface="tun0")
        await simulated.send_facts()
        await site.until(Host, simulated.name, lambda host: host.status.facts.used_networks)

    refusal = (await create(site, hosts, "--node-network", "10.0.2.0/24", "--pod-subnet", "10.200.0.0/16")).err
    assert [refusal.count(words) for words in ("by a route through tun0", "has no address in the node network")] == [
        3,
        3,
    ]
    assert "--pod-subnet 10.128.0.0/16" in refusal
    assert "node network '10.0.2.1/24' is not" in (await create(site, hosts, "--node-network", "10.0.2.1/24")).error(2)

    assert (await create(site, hosts)).code == 0
    files = await files_for(hosts[0])
    node, whole = yaml.safe_load_all(files["/etc/kubernetes/hostward-join.yaml"])
    assert node["localAPIEndpoint"]["advertiseAddress"] == hosts[0].address
    assert whole["controlPlaneEndpoint"] == "127.0.0.1:7445"
    assert f"--node-ip={hosts[0].address} ".encode() in files["/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"]


async def test_a_host_is_checked_without_being_taken_and_nothing_is_left_of_the_check(site, hosts):
    simulated = hosts[0]
    simulated.install_ends, simulated.output = (
        State.FAILED,
        "Note: Swap is on.\n" + "".join(f"Cause {n}.\n" for n in range(9)),
    )
    failed = await site.cli("host", "check", simulated.name, "-o", "json")
    assert (failed.code, "9 problems" in failed.err) == (1, True)
    assert json.loads(failed.out) == {
        "host": simulated.name,
        "passed": False,
        "problems": [f"Cause {n}." for n in range(9)],
        "notes": ["Swap is on."],
    }
    (step,) = simulated.got("task")[0].steps
    assert (step.name, list(step.undo)) == ("preflight", [])

    simulated.install_ends, simulated.output = State.SUCCEEDED, ""
    assert "can be a worker of a new cluster" in (await site.cli("host", "check", simulated.name)).out
    assert "There is no cluster nowhere" in (
        await site.cli("host", "check", simulated.name, "--cluster", "nowhere")
    ).error(2)
    await site.reaches(Host, simulated.name, "Available")
    assert not any(each.spec.host == simulated.name for each in await site.client.list(HostCheck))

    async def no_task_is_left():
        return not any(task.spec.host == simulated.name for task in await site.client.list(HostTask, SYSTEM_NAMESPACE))

    await eventually(no_task_is_left)
