"""A hub is restored after the world has moved on. The hosts are simulated; `tests/lab/test_backup.py` has real ones."""

import asyncio
import json
import stat

import msgspec
import pytest

from hostward.api import meta
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.holds import RESTORED, HoldReason, new_hold
from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import Drain, HostwardMachine, Wipe
from hostward.api.maintenances import DRAINED, NodeMaintenance, NodeMaintenanceSpec
from hostward.api.network_definitions import Dhcp, NetworkDefinition
from hostward.api.pools import HostPool
from hostward.api.tasks import HostTask
from hostward.api.tokens import JoinToken
from hostward.api.upgrades import ClusterUpgrade, ClusterUpgradeSpec, Script, UpgradeType
from hostward.api.users import HostUser, HostUserID, HostUserSpec
from hostward.hub.features.access.ids import free_uid
from hostward.wire import access
from hostward.wire import link_pb2 as pb
from tests.support import networks
from tests.support.holds import put_hold
from tests.support.hub import Hub
from tests.support.hub_site import message_of, site_on
from tests.support.restore_scenario import RestoreScenario
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually


@pytest.fixture
async def scenario(site, tmp_path):
    with Hub(tmp_path) as hub:
        async with site_on(hub.start()) as own:
            scenario = await RestoreScenario(own, site).open()
            async with scenario.clients:
                yield scenario
        assert "Traceback" not in hub.log


async def back_up(scenario):
    said = (await scenario.site.cli("backup", scenario.file, "-o", "json")).json()
    assert (said["written"], stat.S_IMODE(scenario.file.stat().st_mode)) == (True, 0o600)


async def come_back(scenario, *flags):
    await scenario.lose_hub()
    done = await scenario.run("restore", scenario.file, "--data-dir", scenario.hub.data_dir, *flags)
    assert done.code == 0, done
    await scenario.follow(scenario.hub.start(ports=False))
    return done.out


async def holds_become(scenario, wanted):
    async def as_wanted():
        assert await scenario.held() == wanted
        return True

    await eventually(as_wanted, 30, interval=0.3)


async def settle(site, simulated):
    """Return once the hub has made whole passes over a host that is sent nothing."""
    for mark in "ab":
        simulated.facts.kernel = mark
        await simulated.send_facts()
        await site.until(Host, simulated.name, lambda host, mark=mark: host.status.facts.kernel == mark)


async def drain(site, name, simulated):
    spec = NodeMaintenanceSpec(cluster="edge", node=simulated.name, notice_period="0s")
    await site.client.create(NodeMaintenance(metadata=site.meta(name), spec=spec))
    await site.reaches(NodeMaintenance, name, "Drained", DRAINED)


async def is_cordoned(scenario, simulated):
    return (await scenario.cluster.get(Node, simulated.name)).spec.unschedulable


@pytest.mark.extended
async def test_what_is_ahead_of_the_backup_is_held_and_the_rest_carries_on(scenario):
    site = scenario.site
    steady, cleaned, reused, bastion, mended, stolen = await asyncio.gather(
        *(
            scenario.node(name, labels={"is": name})
            for name in ("steady", "cleaned", "reused", "bastion", "mended", "stolen")
        )
    )
    free, token, kept, lost = await site.enrol(), await site.token(), Key(), Key()
    await asyncio.gather(
        scenario.user("sam", "is=steady"),
        scenario.user("dana", "is=bastion"),
        scenario.user("kim", "is=bastion", kept.line, lost.line),
    )
    await drain(site, "ended-since", steady)
    reused.clean_up_ends = None
    await scenario.begin_deleting("reused")
    await site.reaches(Host, reused.name, "Cleaning")
    await back_up(scenario)

    await site.client.delete(await site.get(NodeMaintenance, "ended-since"))
    await site.client.delete(await site.get(HostUser, "dana"))
    await site.change(HostUser, "kim", spec={"keys": [kept.line]})
    await site.change(Host, stolen.name, spec={"revoked": True})
    await site.client.delete(await site.get(JoinToken, token.name))
    await reused.connect()
    await asyncio.gather(
        scenario.take_back("cleaned", cleaned), scenario.node("new", free), drain(site, "later", mended)
    )
    await eventually(lambda: reused.got("task"))
    await reused.report(reused.got("task")[-1].id, pb.TaskReport.SUCCEEDED)
    await scenario.has_installed(reused, "")
    await site.gone(HostwardMachine, "reused")
    await scenario.node("anothers", reused)
    await site.gone(NodeMaintenance, "ended-since")
    await eventually(lambda: [held.keys for held in bastion.accounts.values()] == [(kept.fingerprint,)])
    stranger = await site.enrol()

    said = await come_back(scenario, "--revoke-host", stolen.name)
    assert "cannot know of a cluster agent" in said
    assert (await site.reaches(Host, steady.name, "Unheard")).status.phase is HostPhase.RUNNING
    assert (await site.get(Host, steady.name)).status.link is None
    back = (steady, cleaned, reused, bastion, mended, free)
    await asyncio.gather(*(simulated.connect() for simulated in back))
    assert (await stolen.refusal()).reason == pb.Refusal.REVOKED
    assert (await stranger.refusal()).reason == pb.Refusal.UNKNOWN_KEY
    assert (await site.simulate(token).refusal()).reason == pb.Refusal.TOKEN_EXPIRED
    held = {
        ("host", cleaned.name): "CleanedSince",
        ("host", reused.name): "InstalledSince",
        ("host", free.name): "InstalledSince",
        ("host", bastion.name): "UsersChanged",
        ("host", stolen.name): "Unheard",
        ("machine", "reused"): "BeingDeleted",
        ("maintenance", "ended-since"): "UnderWay",
        ("cluster", "edge"): "DrainedSince",
        ("user", "dana"): "MaybeRevoked",
        ("user", "kim"): "MaybeRevoked",
    }
    await holds_become(scenario, held)
    host = await site.reaches(Host, free.name, "InstalledSince")
    assert host.status.phase is HostPhase.QUARANTINED
    assert message_of(host).endswith(f"hostward restore resume host {free.name}")
    machine = await site.get(HostwardMachine, "reused")
    assert (machine.deleting, f"restore resume machine reused -n {site.team}" in message_of(machine)) == (True, True)
    assert "restore resume host" in (await site.cli("host", "release", free.name, "--clean")).error(2)
    await site.reaches(Host, steady.name, "Running")
    await site.reaches(HostUser, "sam", "Confirmed")
    audit = (await site.cli("user", "audit", "--host", bastion.name, "-o", "json")).json()
    assert [(row["login"], row["keys"]) for row in audit] == [("kim", [kept.fingerprint])]

    # Neither a deletion that goes on, nor a host that is resumed, is enough to wipe or to bring a key back.
    await scenario.resume("machine", "reused")
    await site.reaches(HostwardMachine, "reused", "HostPaused")
    await scenario.resume("host", "--reason", "UsersChanged")
    await site.flush(bastion)
    await asyncio.gather(*(settle(site, simulated) for simulated in back))
    assert [held.keys for held in bastion.accounts.values()] == [(kept.fingerprint,)]
    assert [simulated.got("task") for simulated in back] == [[]] * len(back)
    assert [simulated.got("setting") for simulated in (cleaned, reused, free)] == [[], [], []]
    assert (await is_cordoned(scenario, steady), await is_cordoned(scenario, mended)) == (False, True)
    assert all([await scenario.cluster.get(Node, simulated.name) for simulated in (reused, free)])

    await scenario.resume("user", "kim")
    await eventually(lambda: [len(held.keys) for held in bastion.accounts.values()] == [2])
    await scenario.resume("cluster", "edge")
    await scenario.cluster.until(Node, mended.name, lambda node: not node.spec.unschedulable)
    await site.reaches(HostwardCluster, "edge", "Resumed", "Held")
    await scenario.resume("host", free.name)
    await site.reaches(Host, free.name, "LeftOver")
    assert "stays held" in await scenario.resume("host", stolen.name)
    await scenario.take_back("steady", steady)
    await site.reaches(Host, steady.name, "Available")


@pytest.mark.slow
async def test_a_held_host_keeps_what_is_newer_than_the_backup_until_it_is_revoked(scenario):
    site, old, newer = scenario.site, Key(), Key()
    simulated = await scenario.node("bastion", labels={"is": "bastion"})
    await asyncio.gather(*(scenario.user(name, "is=bastion", old.line) for name in ("dana", "kim", "sam", "eve")))
    await site.cli("user", "revoke", "eve")
    await site.gone(HostUser, "eve")
    await back_up(scenario)
    await scenario.user("eve", "is=bastion", old.line)
    await asyncio.gather(
        *(site.change(HostUser, name, spec={"keys": [old.line, newer.line]}) for name in ("kim", "sam"))
    )

    def keys():
        return {held.login: held.keys for held in simulated.accounts.values()}

    both = (old.fingerprint, newer.fingerprint)
    await eventually(lambda: keys() == {"dana": both[:1], "kim": both, "sam": both, "eve": both[:1]})
    await come_back(scenario, "--none-revoked")
    await simulated.connect()
    await site.reaches(Host, simulated.name, "UsersChanged")

    assert "newer than the backup" in (await site.cli("user", "add", "sam", "--group", "video")).err
    await settle(site, simulated)
    assert keys() == {"dana": both[:1], "kim": both, "sam": both, "eve": both[:1]}
    (uid,) = (uid for uid, held in simulated.accounts.items() if held.login == "eve")
    await site.cli("user", "revoke", "eve")
    await site.until(HostUserID, str(uid), lambda record: record.spec.revoked)

    said = await site.cli("user", "revoke", "dana", "-o", "json")
    assert (json.loads(said.out)["removedFrom"], keys()) == ([simulated.name], {"kim": both, "sam": both})
    await site.cli("user", "revoke", "kim", "--key", newer.fingerprint)
    assert keys() == {"kim": both[:1], "sam": both}
    await site.cli("user", "add", "sam", "--replace", "--key", old.line)
    assert keys() == {"kim": both[:1], "sam": both[:1]}
    assert {setting.name for setting in simulated.got("setting")} == {"access"}
    assert (await scenario.held())["host", simulated.name] == "UsersChanged"


@pytest.mark.extended
async def test_work_that_was_under_way_waits_and_is_not_repeated_and_no_address_is_lent_twice(scenario):
    site = scenario.site
    upgraded, slow = await scenario.node("upgraded"), await site.enrol()
    slow.install_ends = upgraded.install_ends = None
    await site.machine("slow", f"hostward.dev/name={slow.name}")
    await site.secret("script", "true\n")
    spec = ClusterUpgradeSpec(cluster="edge", type=UpgradeType.SCRIPT, script=Script(secret_name="script"), paused=True)
    await site.client.create(ClusterUpgrade(metadata=site.meta("u"), spec=spec))
    nics = [pb.Nic(name="eth0", mac=networks.new_mac(), addresses=["10.20.0.2/24"])]
    server = await site.enrol(nics=nics)
    first, second = [await networks.enrol_wired(site, labels={"wired": "yes"}) for _ in range(2)]
    await networks.define(site, dhcp=Dhcp(host=server.name, interface="eth0"))
    await networks.pool(site, 1, "wired", selector={"matchLabels": {"wired": "yes"}})
    await networks.attach(site, pools=["wired"])

    def offered():
        return "dhcp" in server.settings and json.loads(server.settings["dhcp"].document)["networks"][0]

    await eventually(lambda: offered() and len(offered().get("reservations", ())) == 1)
    (install,) = await eventually(lambda: slow.got("task"))
    (idle,) = (await networks.hosts_in_pool(site, "wired")).values()
    await back_up(scenario)

    await slow.report(install.id, pb.TaskReport.SUCCEEDED)
    await site.change(HostPool, "wired", spec={"replicas": 2})
    await eventually(lambda: len(offered()["reservations"]) == 2)
    await come_back(scenario, "--hold-all")
    back = (upgraded, slow, server, first, second)
    await asyncio.gather(*(simulated.connect() for simulated in back))
    held = {("machine", "slow"): "UnderWay", ("upgrade", "u"): "UnderWay", ("definition", site.team): "Unconfirmed"}
    await holds_become(scenario, held | {("host", simulated.name): "HeldOnRequest" for simulated in back})
    await scenario.resume("host", "--reason", "HeldOnRequest")
    await site.flush(server)
    await holds_become(scenario, held)
    assert len(offered()["reservations"]) == 2
    await site.reaches(NetworkDefinition, site.team, "Unconfirmed")
    claim = (await site.get(Host, idle.name)).spec.claim_id
    assert (claim != idle.spec.claim_id, claim.startswith(idle.spec.claim_id)) == (True, True)

    await site.change(HostPool, "wired", spec={"replicas": 2})
    await site.reaches(HostPool, "wired", "Full")
    await asyncio.gather(site.flush(first), site.flush(second))
    assert len(await networks.leases(site)) == 1
    await scenario.resume("definition", site.team)
    await networks.leases_become(site, [first.name, second.name], lambda each: each.holder.host)

    await scenario.resume("machine", "slow")
    await site.reaches(HostwardMachine, "slow", "WaitingForNode")
    assert (await site.get(HostTask, install.id.split("/")[1])).succeeded
    assert (slow.got("task"), upgraded.got("task")) == ([], [])
    await scenario.resume("upgrade", "u")
    await site.reaches(ClusterUpgrade, "u", "Paused")


@pytest.mark.extended
async def test_a_network_lends_again_once_its_dhcp_host_shows_that_nothing_was_lent_since(site):
    server = await site.enrol(nics=[pb.Nic(name="eth0", mac=networks.new_mac(), addresses=["10.20.0.2/24"])])
    await networks.define(site, dhcp=Dhcp(host=server.name, interface="eth0"))
    await site.reaches(NetworkDefinition, site.team, "Lending")
    await server.disconnect()
    await site.until(Host, server.name, lambda host: host.status.link is None, 60)
    hold = new_hold(HoldReason.UNCONFIRMED, "Why.")
    await put_hold(site, NetworkDefinition, site.team, hold, RESTORED)
    await site.reaches(NetworkDefinition, site.team, "Unconfirmed")
    await server.connect()
    await site.reaches(NetworkDefinition, site.team, "Lending")


async def test_a_uid_that_a_host_shows_for_a_user_whom_the_store_lacks_is_not_given_again(site):
    simulated, uid = await site.enrol(), free_uid(meta.Key(site.team, "dana"), lambda _: False)
    simulated.confirms = False
    state = msgspec.json.encode(access.State((access.ObservedAccount(f"{site.team}/later", "later", uid),)))
    await simulated.send(setting_report=pb.SettingReport(name="access", state=state))
    await site.until(Host, simulated.name, lambda host: host.status.access and host.status.access.confirmed)
    await site.flush(simulated)
    await site.client.create(HostUser(metadata=site.meta("dana"), spec=HostUserSpec(login="dana")))
    assert (await site.until(HostUser, "dana", lambda user: user.status.uid)).status.uid != uid


@pytest.mark.parametrize("is_anothers", [False, True])
async def test_a_machines_folders_are_not_wiped_under_another_claims_install(site, is_anothers):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine(wipe=Wipe(folders=("/srv/data",)), drain=Drain(skip=True))
    machine = await site.register_node()
    simulated.facts.record, simulated.facts.footprint[:] = (
        "other" if is_anothers else simulated.got("task")[0].record,
        ["/x"],
    )
    await site.flush(simulated)
    await site.client.delete(machine)
    (clean_up,) = await eventually(lambda: simulated.got("task")[1:])
    assert ("/srv/data" in str(clean_up)) != is_anothers
