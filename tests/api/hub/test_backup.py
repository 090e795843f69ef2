"""What a backup holds, which stores take it, and a restore that is cut off."""

import asyncio
import dataclasses
import itertools
import shlex

import pytest

from hostward.api import cluster_api as capi
from hostward.api import crds
from hostward.api.agents import AgentUpgrade, AgentUpgradePhase, AgentUpgradeSpec, AgentUpgradeStatus
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Namespace, Secret
from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta, OwnerReference
from hostward.api.pools import HostGrant, HostPool
from hostward.api.restores import RestoreOptions
from hostward.api.selectors import parse_selector
from hostward.api.tasks import HostTask
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.hub.backup import file, restore
from hostward.hub.backup.snapshot import take_backup
from hostward.hub.backup.writer import Outcome, Writer
from hostward.hub.runtime import store_setup
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import Unreachable
from hostward.lab.cluster_api import kinds
from hostward.lab.cluster_api.objects import CLUSTER, Objects
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.networks import TeamMember
from tests.support.policies import RESTORE_POLICIES
from tests.support.restore_scenario import RestoreScenario, backup_of, stored_objects
from tests.support.simulated_cluster_api import SimulatedClusterApi
from tests.support.store import start_store
from tests.support.waiting import eventually


async def test_a_backup_is_of_one_moment_and_has_only_the_secrets_that_are_needed(site):
    await site.open_for_machines()
    await site.machine()
    await site.secret("unrelated", "x")
    await TeamMember.of(site)

    async def count():
        """The pool, which is read later, is never ahead of the grant."""
        for number in itertools.count():
            for cls, name in (HostGrant, site.team), (HostPool, "default"):
                await site.change(cls, name, metadata={"labels": {"n": str(number)}})

    async with running(count()):
        await site.until(HostPool, "default", lambda pool: "n" in pool.metadata.labels)
        backup = await take_backup(site.client, RESTORE_POLICIES)
    own = {(i.kind.name, i.meta.name): i.meta for i in backup.items if site.team in i.key}
    assert int(own["HostGrant", site.team].labels["n"]) - int(own["HostPool", "default"].labels["n"]) in (0, 1)
    assert set(own) == {
        *(("Namespace", site.team), ("HostGrant", site.team), ("HostPool", "default")),
        *(("HostwardCluster", "edge"), ("HostwardMachine", "m"), ("Secret", "cloud-config")),
        *(("Secret", "edge-kubeconfig"), ("RoleBinding", "member"), ("ServiceAccount", "member")),
    }


async def test_a_truncated_or_foreign_backup_is_refused_with_the_store_untouched(site, tmp_path):
    await site.grant()
    assert "Wrote" in (await site.cli("backup", tmp_path / "own")).out
    await site.client.delete(await site.get(HostGrant, site.team))
    data = (tmp_path / "own").read_bytes()
    (tmp_path / "cut").write_bytes(data[:-1])
    (tmp_path / "newer").write_bytes(data.replace(b"backup 1", b"backup 2", 1))
    (tmp_path / "other").write_bytes(file.encode(backup_of(HostPool(metadata=site.meta("p")))))

    def writes():
        lines = (site.hub.data_dir / "logs/audit.log").read_text().splitlines()
        return [line for line in lines if '"username":"system:' not in line]

    before = await eventually(lambda: site.team in writes()[-1] and '"delete"' in writes()[-1] and writes())
    bad = {tmp_path / "cut": "cut off", tmp_path / "newer": "Upgrade", site.hub.kubeconfig: "not a Hostward backup"}
    for path, words in (bad | {tmp_path / "own": "already", tmp_path / "other": "another hub"}).items():
        into = ("--kubeconfig", site.hub.kubeconfig, "--none-revoked")
        assert words in (await hostward(tmp_path, "restore", path, *into)).error(2)
    for path, words in (bad | {tmp_path / "missing": "Cannot read"}).items():
        assert words in (await hostward(tmp_path, "restore", path, "--data-dir", tmp_path / "new")).error(2)
    own = ["restore", tmp_path / "own", "--data-dir"]
    assert "would be trusted again" in (await hostward(tmp_path, *own, tmp_path / "new")).error(2)
    assert "has no host" in (await hostward(tmp_path, *own, tmp_path / "new", "--revoke-host", "none")).error(2)
    assert "would be trusted again" in (await hostward(tmp_path, *own, tmp_path / "new", "--dry-run")).error(2)
    in_a_file = (tmp_path / "own/new", "--hold-all", "--dry-run")
    assert "not a folder" in (await hostward(tmp_path, *own, *in_a_file)).error(2)
    assert "Another hub is running" in (await hostward(tmp_path, *own, site.hub.data_dir, "--hold-all")).error(1)
    assert "not a backup" in (await site.cli("backup", site.hub.kubeconfig)).error(2)
    assert (writes(), (tmp_path / "new").exists(), await site.get(HostGrant, site.team)) == (before, False, None)


async def cut_off_again_and_again(access, backup, terms, monkeypatch):
    install = store_setup.install_kinds

    async def install_once(client):
        """Applying the kinds again changes nothing, and takes seconds."""
        await install(client)
        monkeypatch.setattr(store_setup, "install_kinds", lambda _: asyncio.sleep(0))

    monkeypatch.setattr(store_setup, "install_kinds", install_once)
    monkeypatch.setattr(restore, "_check_rights", lambda *_: asyncio.sleep(0))  # its requests would count as writes
    for allowed in itertools.chain([1, len(crds.KINDS) + 1], itertools.count(2, 3)):
        writes = itertools.count()

        def count(allowed=allowed, writes=writes):
            if next(writes) > allowed:
                raise Unreachable("The line is cut.")

        async with Client(access, before_write=count) as client:
            try:
                return await restore.restore_backup(client, backup, RESTORE_POLICIES, terms)
            except HostwardError as error:
                said = str(error)
            assert "The line is cut" in said
            with pytest.raises(HostwardError, match="restore into this store is not finished"):
                await store_setup.load_authority(client)
            with pytest.raises(HostwardError, match="another file or other flags"):
                await restore.restore_backup(client, backup, RESTORE_POLICIES, RestoreOptions())
    return None


@pytest.mark.slow
async def test_an_embedded_hub_grows_into_a_cluster_though_the_restore_is_cut_off(site, tmp_path, monkeypatch):
    with Hub(tmp_path / "old") as old, start_store(tmp_path / "store") as store:
        async with site_on(old.start()) as own, Client(load_kubeconfig([store.kubeconfig])) as target:
            scenario = await RestoreScenario(own, site).open()
            running_one, going = await asyncio.gather(scenario.node("a"), scenario.node("b"))
            await scenario.user("dana", f"hostward.dev/name={running_one.name}")
            token, going.clean_up_ends = await own.token(), None
            await scenario.begin_deleting("b")
            await eventually(lambda: len(going.got("task")) == 2)
            await own.change(HostwardMachine, "b", spec={"protected": True})
            await kinds.install(own.client, kinds.definitions(None))
            owners = SimulatedClusterApi(own)
            await owners.running_cluster()
            await owners.add_machine("c")
            await owners.own(HostwardMachine, "c", capi.Machine, "owner-c")
            await own.change(
                Secret, "cloud-config", metadata={"ownerReferences": [(await own.get(HostwardMachine, "a")).as_owner()]}
            )
            old.stop()
            assert (await scenario.run("backup", scenario.file, "--data-dir", old.data_dir)).code == 0
            backup = file.read(scenario.file)

            # The cluster has the policies, and of Cluster API's objects the Cluster but not the Machine.
            await store_setup.install_roles_and_policies(target)
            await kinds.install(target, kinds.definitions(None))
            await target.request("POST", "/api/v1/namespaces", {"metadata": {"name": own.team}})
            await Objects(target, own.team).create(CLUSTER, {"metadata": {"name": "shop"}, "spec": {"paused": True}})
            outcome = await cut_off_again_and_again(target.access, backup, RestoreOptions(stale=False), monkeypatch)
            assert list(map(repr, outcome.ownerless)) == [f"HostwardMachine {own.team}/c"]

            restored = await stored_objects(target)
            uids = {body["metadata"]["uid"] for body in restored.values()}
            uids.add((await target.get(capi.Cluster, "shop", own.team)).metadata.uid)
            for item in backup.items:
                body = restored[item.kind.name, *item.key]
                assert [body.get(part) for part in ("spec", "data")] == [item.body.get(p) for p in ("spec", "data")]
                assert ("deletionTimestamp" in body["metadata"]) == bool(item.meta.deletion_timestamp)
                references = body["metadata"].get("ownerReferences", [])
                assert len(references) == (item not in outcome.ownerless) * len(item.meta.owner_references)
                assert {each["uid"] for each in references} <= uids
                if item.kind.group:
                    assert body["metadata"].get("annotations", {}) == item.meta.annotations
                    for part in "phase", "access", "steps", "uid", "footprintClaimID":
                        assert body.get("status", {}).get(part) == item.body.get("status", {}).get(part)
            again = ["restore", scenario.file, "--kubeconfig", store.kubeconfig, "--no-holds", "-o", "json"]
            said = (await scenario.run(*again)).json()
            assert (said["restored"], await stored_objects(target)) == (False, restored)

            with Hub(tmp_path / "new", store.kubeconfig) as new:
                new.link_port, new.web_port = old.link_port, old.web_port
                new.start(*shlex.split(said["next"])[2:], ports=False)
                async with scenario.clients:
                    await scenario.follow(new)
                    await asyncio.gather(running_one.connect(), own.simulate(token).connect())
                    await own.flush(running_one)
                    assert hold_of(await own.reaches(Host, running_one.name, "Running")) is None
                    await own.reaches(HostUser, "dana", "Confirmed")
                    await own.reaches(HostwardMachine, "a", "NodeReady")
                    assert (running_one.got("task"), running_one.logins) == ([], {"dana"})
                    assert (await own.get(HostwardCluster, "shop-x")).owner_name == "shop"
                    assert (await stored_objects(target)).keys() >= restored.keys()

                    going.clean_up_ends = going.install_ends
                    await going.connect()
                    await scenario.has_installed(going, "")
                    await own.gone(HostwardMachine, "b")
                    assert len(await target.list(HostTask, "hostward-system")) == 1


async def test_no_object_of_a_teams_keeps_the_rest_from_being_restored(site):
    """The writes of a restore, into the store that is there, of what a team can make and no store takes back."""
    odd = [("v1", "Binding", "a"), ("v1", "Secret", "a,b"), ("../v1", "Secret", "a")]
    owners = tuple(OwnerReference(api_version=v, kind=kind, name=name, uid=name + kind) for v, kind, name in odd)
    full = HostUser(metadata=site.meta("full", uid="1", annotations={"a": "a" * 262_100}), spec=HostUserSpec(login="a"))
    owned = HostUser(metadata=site.meta("owned", uid="2", owner_references=owners), spec=HostUserSpec(login="b"))
    backup = backup_of(full, owned)
    outcome = Outcome(restore.plan(backup, RESTORE_POLICIES, RestoreOptions()))
    backup = dataclasses.replace(backup, items=[each for each in backup.items if each.meta.namespace == site.team])
    await Writer(site.client, backup, outcome).write_all()
    assert [("/full is left out" in words, "Too long" in words) for words in outcome.refused] == [(True, True)]
    assert (await site.get(HostUser, "owned")).metadata.owner_references == ()


@pytest.mark.parametrize("stale", [True, False])
async def test_an_agent_upgrade_that_had_ended_comes_back_only_if_nothing_has_run_since(site, stale):
    spec = AgentUpgradeSpec(selector=parse_selector(site.selector))
    status = AgentUpgradeStatus(phase=AgentUpgradePhase.SUCCEEDED)
    backup = backup_of(AgentUpgrade(metadata=ObjectMeta(name=site.team, uid="1"), spec=spec, status=status))
    outcome = Outcome(restore.plan(backup, RESTORE_POLICIES, RestoreOptions(stale=stale)))
    await Writer(site.client, dataclasses.replace(backup, items=backup.items[-1:]), outcome).write_all()
    if restored := await site.get(AgentUpgrade, site.team):
        await site.client.delete(restored)
    assert (restored is None) == stale


@pytest.mark.extended
async def test_a_restore_that_left_something_out_says_so_again_on_the_next_run(tmp_path):
    meta = ObjectMeta(name="full", namespace="team", uid="1", annotations={"a": "a" * 262_100})
    full = HostUser(metadata=meta, spec=HostUserSpec(login="a"))
    (tmp_path / "b").write_bytes(file.encode(backup_of(Namespace(metadata=ObjectMeta(name="team", uid="2")), full)))
    rehearsed = await hostward(
        tmp_path, "restore", tmp_path / "b", "--data-dir", tmp_path / "new", "--hold-all", "--dry-run"
    )
    assert (rehearsed.code, "team/full is left out" in rehearsed.err, (tmp_path / "new").exists()) == (3, True, False)
    with start_store(tmp_path / "store") as store:
        for words in "Restored", "in the store already":
            done = await hostward(tmp_path, "restore", tmp_path / "b", "--kubeconfig", store.kubeconfig, "--hold-all")
            assert (done.code, words in done.out, "team/full is left out" in done.err) == (3, True, True), done
