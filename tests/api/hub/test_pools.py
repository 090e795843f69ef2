"""How machines claim hosts and give them back, and how a quarantined host is released."""

import asyncio
import secrets

from hostward.api.cluster_api import DELETE_FOR_MOVE
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host, HostPhase
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.names import CHOSEN_HOST, CLAIM, ID, RELEASE, SYSTEM_NAMESPACE
from hostward.api.pools import HostPool, HostPoolSpec, PoolReason
from hostward.api.selectors import parse_selector
from hostward.api.tasks import HostTask
from tests.support.admission import refused_deletion
from tests.support.hub_site import message_of, reason_of
from tests.support.simulated_host import State
from tests.support.waiting import eventually


async def waits(site, name, reason, words=""):
    """Wait until the machine lacks a host for `reason`, with `words` in the message.

    Hosts that cannot be taken are counted again only on a timer, or when the machine changes.
    """
    await site.change(HostwardMachine, name, metadata={"annotations": {"nudge": secrets.token_hex(4)}})

    def says_so(machine):
        return reason_of(machine, HOST_CLAIMED) == reason and words in message_of(machine, HOST_CLAIMED)

    return await site.until(HostwardMachine, name, says_so)


async def installed(site, name="m"):
    return await site.reaches(HostwardMachine, name, "WaitingForNode")


async def orphan(site):
    """A host whose machine has vanished with no finalizer run, as after a partial restore."""
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await installed(site)
    await site.pause(HostwardMachine, "m")
    await site.client.delete(await site.change(HostwardMachine, "m", metadata={"finalizers": None}))
    await site.reaches(Host, simulated.name, "ClaimOrphaned")
    return simulated


async def clean_ups(site, simulated):
    return [task for task in await site.client.list(HostTask, SYSTEM_NAMESPACE) if task.spec.host == simulated.name]


async def test_machines_of_two_teams_racing_for_fewer_hosts_never_share_one(site, other_site):
    await site.open_for_machines()
    await other_site.open_for_machines(site.selector)
    fleet = await asyncio.gather(*(site.enrol() for _ in range(5)))
    await asyncio.gather(*(team.machine(f"m{n}") for n in range(8) for team in (site, other_site)))

    async def settled():
        machines = [m for team in (site, other_site) for m in await site.client.list(HostwardMachine, team.team)]
        assert sorted(map(str, map(reason_of, machines))) == ["NoFreeHost"] * 11 + ["WaitingForNode"] * 5
        return [machine for machine in machines if CLAIM in machine.metadata.annotations]

    winners = await eventually(settled, 60, 0.2)
    assert {m.status.host: m.key for m in winners} == {h.name: h.spec.machine.key for h in await site.hosts()}
    assert [len(simulated.got("task")) for simulated in fleet] == [1] * 5


async def test_a_host_must_suit_the_grant_the_pool_and_the_machine(site):
    await site.grant(f"{site.selector},granted")
    await site.add_cluster()
    await site.client.create(HostPool(metadata=site.meta("gpus"), spec=HostPoolSpec(selector=parse_selector("gpu"))))
    wanted = {"granted": "", "gpu": "", "rack": "4"}
    for lacking in wanted:
        await site.enrol(labels={key: value for key, value in wanted.items() if key != lacking})
    await site.machine(selector="rack in (4,5),kubernetes.io/arch=amd64", pool="gpus")
    await waits(site, "m", PoolReason.NO_MATCH)

    fitting = await site.enrol(labels=wanted)
    assert (await installed(site)).status.host == fitting.name
    await site.until(HostPool, "gpus", lambda pool: pool.status.replicas == 1)


async def test_a_machine_says_why_it_has_no_host(site):
    await site.add_cluster()
    await site.machine()
    await waits(site, "m", MachineReason.POOL_MISSING, f"hostward pool create default -n {site.team}")
    await site.client.create(HostPool(metadata=site.meta("default")))
    await waits(site, "m", PoolReason.NO_GRANT, f"hostward grant create {site.team} --team {site.team}")
    await site.reaches(HostPool, "default", "NoGrant")
    await site.pause(HostPool, "default")
    await waits(site, "m", MachineReason.POOL_PAUSED)
    await site.grant()
    await site.pause(HostPool, "default", False)
    await waits(site, "m", PoolReason.NO_MATCH, "hostward token create")

    simulated = await site.enrol(approve=False)
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 not approved")
    await site.change(Host, simulated.name, spec={"revoked": True})
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 revoked")
    await site.until(Host, simulated.name, lambda host: host.status.link is None)
    await site.change(Host, simulated.name, spec={"revoked": False, "approved": True})
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 offline")
    await site.pause(Host, simulated.name)
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 paused")
    await simulated.connect()
    await site.pause(Host, simulated.name, False)
    await installed(site)
    await site.machine("second")
    assert simulated.name not in message_of(
        await waits(site, "second", PoolReason.NO_FREE_HOST, "1 in use"), HOST_CLAIMED
    )


async def test_a_dirty_host_is_taken_only_after_a_clean_up_has_passed(site, other_site):
    await site.open_for_machines()
    await other_site.open_for_machines(site.selector)
    simulated = await site.enrol()
    simulated.clean_up_ends = State.FAILED
    await site.machine()
    await site.register_node()
    assert (await site.cli("machine", "delete", "m", "--force")).code == 0
    assert await site.get(Node, simulated.name) is None
    assert (await site.reaches(Host, simulated.name, "CleanUpFailed")).status.phase is HostPhase.QUARANTINED
    await other_site.machine()
    await waits(other_site, "m", PoolReason.NO_FREE_HOST, "1 not yet clean")
    assert (await site.cli("host", "retry", simulated.name)).code == 1

    simulated.clean_up_ends = State.SUCCEEDED
    retried = await site.cli("host", "retry", simulated.name)
    assert (retried.code, retried.out.splitlines()[-1]) == (0, f"host {simulated.name} is clean")
    assert (await installed(other_site)).status.host == simulated.name


async def test_an_orphaned_claim_is_quarantined_until_it_is_released_for_cleaning(site):
    simulated = await orphan(site)
    await site.machine()  # of the same name, and not the same machine
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 in use")
    await site.flush(simulated)
    assert await clean_ups(site, simulated) == []

    assert (await site.cli("host", "release", simulated.name, "--clean")).code == 0
    await installed(site)
    assert [task.steps[1].HasField("revert") for task in simulated.got("task")] == [False, True, False]


async def test_a_host_that_enrols_with_an_install_on_it_is_quarantined_until_it_is_released_for_cleaning(site):
    await site.open_for_machines()
    simulated = await site.enrol(footprint=["the kubelet and its pods"], record="0ld")
    await site.reaches(Host, simulated.name, "LeftOver")
    await site.machine()
    await waits(site, "m", PoolReason.NO_FREE_HOST, "1 not yet clean")
    assert await clean_ups(site, simulated) == []

    assert (await site.cli("host", "release", simulated.name, "--clean")).code == 0
    await eventually(lambda: simulated.got("task"))
    await site.flush(simulated)
    assert (await site.get(Host, simulated.name)).spec.dirty  # it says that it is clean, and still lists the install
    simulated.facts.ClearField("footprint")
    await simulated.send_facts()
    await installed(site)
    claim = (await site.get(Host, simulated.name)).spec.claim_id
    assert [(task.record, task.steps[1].HasField("revert")) for task in simulated.got("task")] == [
        ("0ld", True),
        (claim, False),
    ]


async def test_a_plain_release_frees_a_host_with_no_clean_up(site):
    simulated = await orphan(site)
    assert (await site.cli("host", "release", simulated.name)).code == 0
    assert not (await site.reaches(Host, simulated.name, "Available")).spec.dirty
    assert len(simulated.got("task")) == 1
    assert "nothing to release" in (await site.cli("host", "release", simulated.name)).out


async def test_a_host_that_a_machine_holds_cannot_be_released(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await installed(site)
    assert "hostward machine delete m" in (await site.cli("host", "release", simulated.name)).error(2)
    await site.change(Host, simulated.name, metadata={"annotations": {RELEASE: "unchecked"}})
    host = await site.until(Host, simulated.name, lambda seen: RELEASE not in seen.metadata.annotations)
    assert (host.spec.dirty, host.spec.machine.name) == (True, "m")


async def test_the_store_refuses_to_delete_a_host_with_a_machine_and_retiring_it_works(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.install_on(simulated)
    assert "hostward host retire" in await refused_deletion(site.client, Host.KIND, simulated.name)

    await site.change(Host, simulated.name, metadata={"annotations": {DELETE_FOR_MOVE: ""}})
    await site.client.request("DELETE", f"{Host.KIND.path()}/{simulated.name}", params={"dryRun": "All"})
    await site.change(Host, simulated.name, metadata={"annotations": {DELETE_FOR_MOVE: None}})

    assert (await site.cli("host", "retire", simulated.name, "--dry-run")).code == 0
    assert not (await site.get(Host, simulated.name)).spec.revoked
    assert (await site.cli("host", "retire", simulated.name)).code == 0
    await site.gone(Host, simulated.name)


async def test_a_retirement_lists_the_node_that_the_hub_could_not_delete(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.install_on(simulated)
    await site.register_node()
    await site.until(HostwardMachine, "m", lambda machine: machine.status.node)
    await site.client.delete(await site.get(HostwardCluster, "edge"))
    await site.gone(HostwardCluster, "edge")
    assert "which the hub could not delete" in (await site.cli("host", "retire", simulated.name)).out


async def test_a_restored_machine_takes_up_its_claim_again(site):
    simulated = await orphan(site)
    host = await site.get(Host, simulated.name)
    await site.machine(annotations={ID: host.spec.machine.id, CHOSEN_HOST: host.name, CLAIM: host.spec.claim_id})
    await site.register_node()
    assert len(simulated.got("task")) == 1


async def test_a_paused_machine_takes_no_host_and_gives_none_back(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine("paused", annotations={"hostward.dev/paused": ""})
    await site.machine()
    await installed(site)
    assert (await site.get(HostwardMachine, "paused")).status.conditions == ()

    await site.client.delete(await site.pause(HostwardMachine, "m"))
    await site.flush(simulated)
    assert await clean_ups(site, simulated) == []
    await site.pause(HostwardMachine, "m", False)
    await site.gone(HostwardMachine, "m")
    await site.reaches(Host, simulated.name, "Available")


async def test_a_deleted_pool_waits_for_its_hosts_and_takes_no_more(site):
    await site.open_for_machines()
    await asyncio.gather(site.enrol(), site.enrol())
    machine = await site.machine()
    await installed(site)
    assert (await site.cli("pool", "delete", "default")).code == 0
    assert "holds 1 host" in message_of(await site.reaches(HostPool, "default", "Deleting"))
    await site.machine("late")
    await site.reaches(HostwardMachine, "late", "PoolMissing")
    await site.client.delete(machine)
    await site.gone(HostPool, "default")


async def test_a_machine_with_a_provider_id_never_takes_another_host(site):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine(provider_id="hostward://gone/0123456789")
    await site.reaches(HostwardMachine, "m", "HostLost")
    await site.flush(simulated)
    assert (await site.get(Host, simulated.name)).spec.machine is None


async def test_a_team_cannot_take_a_host_by_copying_anothers_annotations(site, other_site):
    await site.open_for_machines()
    await other_site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    notes = (await installed(site)).metadata.annotations
    copy = await other_site.machine(annotations=notes)
    await other_site.reaches(HostwardMachine, "m", "HostLost")
    await site.client.delete(copy)
    await other_site.gone(HostwardMachine, "m")
    await site.flush(simulated)
    assert (await site.get(Host, simulated.name)).spec.machine.namespace == site.team
    assert len(simulated.got("task")) == 1
