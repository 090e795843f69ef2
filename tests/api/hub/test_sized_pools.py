"""Pools with `replicas`, and quotas."""

import asyncio
from collections import Counter

from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.names import CLAIM, ID, POOL_DISABLED, RELEASE
from hostward.api.pools import WITHIN_GRANTS, HostGrant, HostPool
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import Forbidden
from hostward.wire import link_pb2 as pb
from tests.support.hub_site import message_of, reason_of
from tests.support.networks import TeamMember, add_southbound_hosts, hosts_in_pool, pool
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually


async def holds(site, count, reason="Full", name="default"):
    def has_settled(seen):
        current = seen.status.observed_generation == seen.metadata.generation
        return current and (seen.status.replicas, reason_of(seen)) == (count, reason)

    return await site.until(HostPool, name, has_settled)


async def test_kubectl_scales_a_pool_and_shrinking_spares_the_host_that_runs_a_machine(site, kubectl):
    await site.open_for_machines()
    fleet = {each.name: each for each in await asyncio.gather(*(site.enrol() for _ in range(3)))}
    await kubectl("scale", "-n", site.team, "hostpool/default", "--replicas=3")
    assert (await holds(site, 3)).status.idle == 3
    claims = {name: host.spec.claim_id for name, host in (await hosts_in_pool(site)).items()}
    await site.machine()
    busy = (await site.reaches(HostwardMachine, "m", "WaitingForNode")).status.host
    assert (await site.get(Host, busy)).spec.claim_id == claims[busy]

    scaled = await site.cli("pool", "scale", "default", "0")
    assert (scaled.code, "none that runs a machine" in scaled.err) == (3, True)
    assert list(await hosts_in_pool(site)) == [busy]
    for name in fleet.keys() - {busy}:
        assert not (await site.reaches(Host, name, "Available")).spec.last_pool
        assert [task.record for task in fleet[name].got("task")] == [claims[name]]
    await site.client.delete(await site.get(HostwardMachine, "m"))
    await holds(site, 0)


async def test_a_machines_host_is_cleaned_and_stays_in_its_pool_with_the_teams_users(site):
    await site.open_for_machines()
    simulated, _ = await site.enrol(), await site.change(HostPool, "default", spec={"replicas": 1})
    await holds(site, 1)
    await site.enrol()
    assert (await site.cli("user", "add", "dana", "--key", Key().line)).code == 0
    assert (simulated.logins, simulated.got("task")) == ({"dana"}, [])
    await site.machine()
    first = (await site.reaches(HostwardMachine, "m", "WaitingForNode")).metadata.annotations[CLAIM]
    await site.machine("second")
    waiting = await site.reaches(HostwardMachine, "second", "NoFreeHost", HOST_CLAIMED)
    assert "hostward pool scale default 2" in message_of(waiting, HOST_CLAIMED)

    await site.client.delete(await site.get(HostwardMachine, "m"))
    second = await site.reaches(HostwardMachine, "second", "WaitingForNode")
    assert [task.record for task in simulated.got("task")] == [first, first, second.metadata.annotations[CLAIM]]
    assert (second.metadata.annotations[CLAIM] != first, simulated.logins) == (True, {"dana"})
    assert f"idle in the pool {site.team}/default" in (await site.cli("machine", "delete", "second")).out


async def test_hosts_are_chosen_by_requirements_and_spread_and_a_short_pool_says_why(site):
    await site.grant()
    big = {"cpus": 8, "memory_bytes": 15 * 2**30 + 2**29, "disks": [pb.Disk(name="a", size_bytes=10**12)]}
    racks = {(await site.enrol(labels={"rack": rack}, **big)).name: rack for rack in "aaabc"}
    await site.enrol(labels={"rack": "d"}, **big | {"cpus": 4})
    create = ("pool", "create", "default", "--replicas", "3", "--cpus", "8", "--disk", "1T", "--spread-by", "rack")
    short = await site.cli(*create, "--memory", "16Gi")
    assert (short.code, "1 has too few CPUs (at most 4), 5 have too little memory (at most 15.5Gi)" in short.err) == (
        1,
        True,
    )
    assert (await site.cli(*create, "--memory", "15.5Gi")).code == 0
    assert sorted(racks[name] for name in await hosts_in_pool(site)) == list("abc")

    assert "No other host" in (await site.cli("pool", "scale", "default", "6")).err
    assert (await site.cli("pool", "scale", "default", "3")).code == 0
    assert sorted(racks[name] for name in await hosts_in_pool(site)) == list("abc")


async def test_a_host_moves_to_another_team_only_when_its_clean_up_has_passed(site, other_site):
    await asyncio.gather(site.grant(), other_site.grant(site.selector))
    simulated = await site.enrol()
    simulated.clean_up_ends = State.FAILED
    await pool(site, 1)
    await holds(site, 1)
    assert "pool scale" in (await site.cli("host", "release", simulated.name)).error(2)
    await site.change(Host, simulated.name, metadata={"annotations": {RELEASE: "unchecked"}})
    assert (await site.until(Host, simulated.name, lambda host: RELEASE not in host.metadata.annotations)).spec.pool
    await pool(other_site, 1)
    assert "1 in use" in message_of(await holds(other_site, 0, "NoFreeHost"))

    assert (await site.cli("pool", "delete", "default")).code == 0
    await site.gone(HostPool, "default")
    await site.reaches(Host, simulated.name, "CleanUpFailed")
    await holds(other_site, 0, "WaitingForCleanUp")
    simulated.clean_up_ends = State.SUCCEEDED
    await site.cli("host", "retry", simulated.name, "--no-wait")
    await holds(other_site, 1)


async def test_a_quota_holds_across_pools_and_machines_that_race(site):
    await site.open_for_machines()
    await site.change(HostGrant, site.team, spec={"maxHosts": 7})
    await add_southbound_hosts(site, 30)
    sized = (pool(site, 5, f"p{number}") for number in range(4))
    await asyncio.gather(*(site.machine(f"m{number}") for number in range(4)), *sized)

    async def settled():
        pools, machines = (
            await site.client.list(HostPool, site.team),
            await site.client.list(HostwardMachine, site.team),
        )
        assert {reason_of(each) for each in pools} <= {"Full", "FollowsMachines", "QuotaReached"}
        assert {reason_of(each, HOST_CLAIMED) for each in machines} <= {"Claimed", "QuotaReached"}
        return sum(each.status.replicas for each in pools) == 7

    await eventually(settled, 30)
    assert Counter(bool(host.spec.pool) for host in await site.hosts()) == {True: 7, False: 23}
    await site.until(HostGrant, site.team, lambda grant: grant.status.hosts == 7 and not grant.status.tally.reserved)


async def test_lowering_or_deleting_a_grant_evicts_nothing_and_says_what_is_over(site):
    await site.grant()
    await add_southbound_hosts(site, 4)
    await pool(site, 3)
    await holds(site, 3)
    before = {name: host.spec for name, host in (await hosts_in_pool(site)).items()}
    lowered = await site.cli("grant", "create", site.team, "-l", site.selector, "--max-hosts", "1")
    assert "2 over" in lowered.out
    assert "2 over the limit of 1: 3 in pool default" in message_of(
        await site.reaches(HostGrant, site.team, "OverQuota")
    )
    await site.reaches(HostPool, "default", "OverQuota", WITHIN_GRANTS)
    assert f"Grant {site.team} allows 1 host" in (await site.cli("pool", "scale", "default", "4")).err

    assert "No other grant covers 3" in (await site.cli("grant", "delete", site.team)).out
    await site.reaches(HostPool, "default", "NotGranted", WITHIN_GRANTS)
    assert {name: host.spec for name, host in (await hosts_in_pool(site)).items()} == before


async def test_a_disabled_pool_takes_no_host_and_its_idle_ones_still_go_to_machines(site):
    await site.open_for_machines()
    await asyncio.gather(site.enrol(), site.enrol())
    await site.change(HostPool, "default", spec={"replicas": 1})
    await holds(site, 1)
    await site.change(HostPool, "default", metadata={"annotations": {POOL_DISABLED: ""}}, spec={"replicas": 2})
    await site.machine()
    await site.reaches(HostwardMachine, "m", "WaitingForNode")
    await holds(site, 1, "PoolDisabled")
    await site.change(HostPool, "default", metadata={"annotations": {POOL_DISABLED: None}})
    await holds(site, 2)


async def test_an_idle_host_whose_pool_is_lost_is_quarantined_until_the_pool_is_restored(site):
    await site.grant()
    simulated, _ = await site.enrol(), await pool(site, 1)
    identity = (await holds(site, 1)).metadata.annotations[ID]
    await site.pause(HostPool, "default")
    await site.client.delete(await site.change(HostPool, "default", metadata={"finalizers": None}))
    await pool(site, 0)  # of the same name, and not the same pool
    await holds(site, 0)
    assert (await site.reaches(Host, simulated.name, "ClaimOrphaned")).status.phase is HostPhase.QUARANTINED

    await site.change(HostPool, "default", metadata={"annotations": {ID: identity}}, spec={"replicas": 1})
    await holds(site, 1)
    await site.reaches(Host, simulated.name, "Claimed")
    assert simulated.got("task") == []


async def test_the_team_role_reaches_its_own_hosts_and_no_others(site, other_site):
    await asyncio.gather(site.open_for_machines(), other_site.grant())
    own, theirs, member = await site.enrol(), await other_site.enrol(), await TeamMember.of(site)
    await pool(other_site, 1)
    await holds(other_site, 1)
    await site.change(HostGrant, site.team, spec={"selector": {"matchLabels": None, "matchExpressions": [
        {"key": "site", "operator": "In", "values": [site.team, other_site.team]}
    ]}})  # fmt: skip
    assert (await member.cli("pool", "scale", "default", "2")).code == 3
    assert [host["metadata"]["name"] for host in (await member.cli("host", "list", "-o", "json")).json()] == [own.name]
    shown = await member.cli("pool", "show", "default")
    assert (own.name in shown.out, theirs.name in shown.out, "1 in use" in shown.out) == (True, False, True)

    # A copy of the other pool's id, a machine that names its host, and a user that selects it.
    identity = (await other_site.get(HostPool, "default")).metadata.annotations[ID]
    copy = await site.client.create(HostPool(metadata=site.meta("copy", annotations={ID: identity})))
    await site.machine(selector=f"hostward.dev/name={theirs.name}", pool="copy")
    await site.reaches(HostwardMachine, "m", "NoFreeHost", HOST_CLAIMED)
    await member.cli("user", "add", "dana", "--key", Key().line)
    await site.client.delete(copy)
    await site.gone(HostPool, "copy")
    await other_site.flush(theirs)
    assert (theirs.logins, theirs.got("task"), list(await hosts_in_pool(other_site))) == (set(), [], [theirs.name])

    assert (await member.cli("pool", "scale", "default", "0", team=other_site.team)).code == 1
    async with Client(load_kubeconfig([member.kubeconfig])) as client:
        own_pool, grant = await site.get(HostPool, "default"), await site.get(HostGrant, site.team)
        tries = (
            client.list(Host),
            client.patch(await site.get(Host, own.name), {"spec": {"dirty": False}}, checked=False),
            client.patch(grant, {"spec": {"maxHosts": 99}}, checked=False),
            client.patch(own_pool, {"status": {"tally": None}}, status=True),
        )
        assert {type(each) for each in await asyncio.gather(*tries, return_exceptions=True)} == {Forbidden}


async def test_replacing_a_pool_with_kubectl_keeps_its_hosts(site, kubectl):
    await asyncio.gather(site.grant(), add_southbound_hosts(site, 2), pool(site, 1))
    before = await site.reaches(HostPool, "default", "Full")
    hosts = (await hosts_in_pool(site)).keys()
    manifest = await site.cli("pool", "create", "default", "--replicas", "1", "--dry-run", "-o", "yaml")
    await kubectl("replace", "-f", "-", given=manifest.out)
    after = await site.until(HostPool, "default", lambda seen: seen.metadata.finalizers)
    assert (after.metadata.annotations, (await hosts_in_pool(site)).keys()) == (before.metadata.annotations, hosts)
