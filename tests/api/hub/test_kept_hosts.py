"""A host on which a node or data is found goes to no other team."""

import pytest

from hostward.api.core import Node
from hostward.api.holds import Expected, unheard
from hostward.api.host_facts import Findings
from hostward.api.hosts import Host, HostPhase, Kept
from hostward.api.machines import Adopt, HostwardMachine, HostwardMachineSpec
from hostward.api.meta import ObjectMeta
from hostward.api.pools import HostPool
from hostward.wire import link_pb2 as pb
from tests.support.holds import put_hold
from tests.support.hub_site import message_of
from tests.support.simulated_host import State
from tests.support.waiting import eventually

KEY = "/etc/kubernetes/kubelet.conf"
WIPE = "wipe the volumes"


@pytest.fixture
async def teams(site, other_site):
    """Two teams that may take the same hosts."""
    await site.open_for_machines()
    await other_site.open_for_machines(site.selector)


def last_steps(simulated):
    return [step.name for step in simulated.got("task")[-1].steps]


async def give_back(site, simulated, found=""):
    await site.install_on(simulated)
    simulated.output = found
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await site.gone(HostwardMachine, "m")
    simulated.output = ""


async def adopter(site):
    spec = HostwardMachineSpec(cluster="edge", adopt=Adopt())
    await site.client.create(HostwardMachine(metadata=site.meta("adopter"), spec=spec))


async def test_a_host_with_data_is_kept_for_its_team_until_it_is_wiped(site, other_site, teams):
    simulated = await site.enrol()
    await give_back(site, simulated, "Found volume: /srv/rows")
    assert WIPE not in last_steps(simulated)
    host = await site.reaches(Host, simulated.name, "DataFound")
    assert host.spec.kept == Kept(team=site.team, findings=Findings(volumes=("/srv/rows",)))
    assert host.status.phase is HostPhase.QUARANTINED
    why = (await site.cli("why", simulated.name)).out
    assert [part for part in ("/srv/rows", site.team, f"host wipe {simulated.name}") if part not in why] == []
    await other_site.machine()
    assert "/srv/rows" not in message_of(await other_site.reaches(HostwardMachine, "m", "HostsKept"))

    await give_back(site, simulated, "Found volume: /srv/rows\nFound more volumes: 3")  # its own team gets it again
    await site.reaches(Host, simulated.name, "DataFound")
    assert "/srv/rows, and 3 more" in (await site.cli("host", "wipe", simulated.name, "--dry-run")).out
    assert (await site.cli("host", "wipe", simulated.name)).code == 0
    assert (await other_site.reaches(HostwardMachine, "m", "WaitingForNode")).status.host == simulated.name
    assert [step.name for step in simulated.got("task")[-2].steps][-2:] == [WIPE, "examine the host"]


async def test_a_clean_up_that_is_retried_does_not_call_a_host_with_data_clean(site, teams):
    simulated = await site.enrol()
    await site.install_on(simulated)
    simulated.clean_up_ends = State.FAILED
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await site.reaches(Host, simulated.name, "CleanUpFailed")
    simulated.clean_up_ends, simulated.output = State.SUCCEEDED, "Found volume: /srv/rows"
    assert "found the data in /srv/rows" in (await site.cli("host", "retry", simulated.name)).out


async def test_a_wipe_that_leaves_data_fails_and_a_release_passes_the_host_on(site):
    simulated = await site.enrol(findings=pb.Findings(volumes=["/srv"]))
    await site.reaches(Host, simulated.name, "DataFound")
    simulated.output = "Found volume: /srv"
    wiped = await site.cli("host", "wipe", simulated.name)
    assert (wiped.code, "/srv" in wiped.out + wiped.err) == (1, True)
    assert (await site.cli("host", "release", simulated.name)).code == 0
    await site.reaches(Host, simulated.name, "Available")

    simulated.facts.findings.ClearField("volumes")
    await simulated.send_facts()
    await site.until(Host, simulated.name, lambda host: not host.spec.findings_waived)
    simulated.facts.findings.node.append(KEY)  # the release was not about this
    await simulated.send_facts()
    await site.reaches(Host, simulated.name, "NodeFound")


async def test_a_pool_can_ask_for_the_wipe_and_takes_no_host_whose_data_it_would_wipe(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await give_back(site, simulated, "Found volume: /srv/rows")
    await site.cli("pool", "create", "default", "--wipe-volumes")
    await site.machine()
    assert "would wipe" in message_of(await site.reaches(HostwardMachine, "m", "NoFreeHost"))
    await site.cli("host", "release", simulated.name)
    machine = await site.reaches(HostwardMachine, "m", "WaitingForNode")
    assert "data of all volumes" in (await site.cli("machine", "delete", "m", "--dry-run")).out
    await site.client.delete(machine)
    await site.gone(HostwardMachine, "m")
    assert WIPE in last_steps(simulated)

    await site.change(HostPool, "default", spec={"replicas": 1})
    await site.reaches(Host, simulated.name, "Claimed")
    count = len(simulated.got("task"))
    await site.client.delete(await site.get(HostPool, "default"))  # the pool does not wait for the clean-up
    await eventually(lambda: len(simulated.got("task")) > count)
    assert WIPE in last_steps(simulated)


async def test_a_strangers_node_is_claimed_only_for_a_cluster_that_has_it_and_stays_that_teams(site, other_site, teams):
    simulated = await site.enrol(findings=pb.Findings(node=[KEY]))
    assert (await site.reaches(Host, simulated.name, "NodeFound")).status.phase is HostPhase.QUARANTINED
    await other_site.machine()
    await other_site.reaches(HostwardMachine, "m", "HostsKept")
    await adopter(site)
    assert "1 quarantined" in message_of(await site.reaches(HostwardMachine, "adopter", "NoFreeHost"))

    simulated.output = f"distribution=kubeadm\nFound node: {KEY}"
    node = await site.client.create(Node(metadata=ObjectMeta(name=simulated.name)))
    try:
        shown = {"status": {"nodeInfo": {"bootID": simulated.facts.boot_id}}}
        await site.client.patch(node, shown, status=True, checked=False)
        machine = await site.until(HostwardMachine, "adopter", lambda seen: seen.spec.provider_id)
        await site.client.delete(machine)
        assert (await site.reaches(Host, simulated.name, "NodeFound")).spec.kept.team == site.team

        await adopter(other_site)  # both teams' clusters are the store, so this one shows the Node too
        assert "1 quarantined" in message_of(await other_site.reaches(HostwardMachine, "adopter", "NoFreeHost"))
        assert (await site.cli("host", "keep", simulated.name, "--team", "nobody")).code == 2
        assert (await site.cli("host", "keep", simulated.name, "--team", other_site.team)).code == 0
        host = await site.until(Host, simulated.name, lambda seen: seen.spec.machine)
        assert host.spec.machine.key == (other_site.team, "adopter")
    finally:
        await site.client.delete(node)


async def test_a_damaged_file_of_the_agents_is_a_warning_while_it_is_there(site):
    simulated = await site.enrol(damaged_files=["/var/lib/hostward/key.damaged"])
    await site.reaches(Host, simulated.name, "FilesDamaged", "FilesDamaged")
    assert "key.damaged" in (await site.cli("why", simulated.name)).out
    simulated.facts.ClearField("damaged_files")
    await simulated.send_facts()
    await site.reaches(Host, simulated.name, "NotSeen", "FilesDamaged")


async def test_the_install_of_an_online_host_is_stopped_before_it_is_retired(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    simulated.install_ends = pb.TaskReport.RUNNING
    await site.machine()
    await eventually(lambda: simulated.got("task"))
    simulated.install_ends = pb.TaskReport.SUCCEEDED
    retired = await site.cli("host", "retire", simulated.name)
    assert (retired.code, retired.err, await site.get(Host, simulated.name)) == (0, "", None)
    assert [task.preempts for task in simulated.got("task")] == [False, True]
    assert last_steps(simulated) == ["stop earlier tasks"]


async def test_an_administrator_who_adds_a_cluster_through_a_host_says_that_its_node_is_the_teams(site):
    await site.open_pool()
    simulated = await site.enrol(findings=pb.Findings(node=[KEY]))
    await site.reaches(Host, simulated.name, "NodeFound")
    add = ("cluster", "add", "old", "--cluster-kubeconfig", site.hub.kubeconfig, "--tunnel-via", simulated.name)
    assert (await site.cli(*add, "--dry-run")).code == 0
    assert (await site.get(Host, simulated.name)).spec.kept is None
    assert (await site.cli(*add, "--no-wait")).code == 0
    assert (await site.until(Host, simulated.name, lambda host: host.spec.machine)).kept_for == site.team


async def test_a_host_whose_agent_reports_no_findings_is_examined_before_it_is_claimed(site):
    await site.open_for_machines()
    with_node = await site.enrol(approve=False, agent_version="0.1.0", findings=None)
    with_node.output = f"Found node: {KEY}"
    await site.machine()
    await site.change(Host, with_node.name, spec={"approved": True})
    host = await site.reaches(Host, with_node.name, "NodeFound")
    assert (host.spec.pool, host.kept_for, len(with_node.got("task"))) == (None, "", 1)

    bare = await site.enrol(agent_version="0.1.0", findings=None)
    assert (await site.reaches(HostwardMachine, "m", "WaitingForNode")).status.host == bare.name
    assert [task.steps[-1].name == "examine the host" for task in bare.got("task")] == [True, False]


async def return_after_restore(site, simulated, expected_claim="", reason="InstalledSince", **facts):
    """Hold the host as a restore does, and have it come back with what has happened since the backup."""
    await site.go_offline(simulated)
    await put_hold(site, Host, simulated.name, unheard(Expected(claim=expected_claim)))
    await site.reaches(Host, simulated.name, "Unheard")
    simulated.facts.MergeFrom(pb.Facts(**facts))
    await simulated.connect()
    await site.reaches(Host, simulated.name, reason)
    assert (await site.cli("restore", "resume", "host", simulated.name)).code == 0


async def test_after_a_restore_another_claims_data_at_the_same_path_is_kept_for_no_team(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await give_back(site, simulated, "Found volume: /srv/rows")
    await site.reaches(Host, simulated.name, "DataFound")
    await return_after_restore(site, simulated, findings=pb.Findings(volumes=["/srv/rows"], claim="later"))
    assert (await site.reaches(Host, simulated.name, "DataFound")).kept_for == ""
    await site.machine()
    await site.reaches(HostwardMachine, "m", "HostsKept")


@pytest.mark.parametrize("since", ["installed", "cleaned"])
async def test_after_a_restore_a_pools_host_that_another_team_has_had_is_cleaned_for_no_team(site, since):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.change(HostPool, "default", spec={"replicas": 1, "wipeVolumes": True})
    await site.reaches(Host, simulated.name, "Claimed")
    if since == "installed":
        await return_after_restore(site, simulated, footprint=["/etc/kubernetes"], record="later")
    else:
        await return_after_restore(site, simulated, findings=pb.Findings(volumes=["/srv/rows"], claim="later"))
    await site.reaches(Host, simulated.name, "LeftOver")

    simulated.output = "Found volume: /srv/rows"
    assert (await site.cli("host", "release", simulated.name, "--clean")).code == 0
    await eventually(lambda: simulated.got("task"))
    simulated.facts.ClearField("footprint")
    await simulated.send_facts()
    host = await site.reaches(Host, simulated.name, "DataFound")
    assert (host.kept_for, host.spec.owner_unknown, WIPE in last_steps(simulated)) == ("", False, False)


async def test_a_restored_machines_pool_neither_wipes_nor_keeps_a_host_with_another_claims_data(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.change(HostPool, "default", spec={"replicas": 1, "wipeVolumes": True})
    await site.install_on(simulated)
    later = pb.Findings(volumes=["/srv/rows"], claim="later")
    await return_after_restore(site, simulated, "before", "CleanedSince", findings=later)
    simulated.output = "Found volume: /srv/rows"
    await site.client.delete(await site.get(HostwardMachine, "m"))
    host = await site.reaches(Host, simulated.name, "DataFound")
    assert (host.kept_for, host.spec.pool, WIPE in last_steps(simulated)) == ("", None, False)
