"""A network's bindings: their migration from the annotation of Hostward 0.1.0, and the life of their table."""

import json
import time

import pytest

from hostward.api.meta import ObjectMeta
from hostward.api.names import BINDINGS, ID, PAUSED
from hostward.api.network_bindings import NetworkBindingTable
from hostward.api.network_definitions import NetworkDefinition, NetworkDefinitionSpec, User
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.hub.features.networks.binding_tables import initialize, read_state
from hostward.hub.runtime.signing import Keys
from hostward.hub.runtime.store_setup import load_authority
from hostward.kube.client import Client
from hostward.kube.errors import LeadershipLost
from tests.support.networks import TeamMember, define, pool, poolname

OLD_POOL = "hub-0123456789.shop.default"


def old_annotation(pool_name=OLD_POOL, user="User:dana", spent=()):
    """Write the record as Hostward 0.1.0 did."""
    record = {"format": 1, "leaseSeconds": 3600, "pools": {pool_name: {"binding": "default", "key": "k", "user": user}}}
    record["relay"] = {"server": "10.30.0.5", "team": pool_name.rpartition(".")[0]}
    return json.dumps(record | {"spent": {pool_name: list(spent)}})


async def define_with(site, annotations):
    spec = NetworkDefinitionSpec(cidr="10.20.0.0/24", site=site.team, users=(User(kind="Team", name=site.team),))
    metadata = ObjectMeta(name=site.team, annotations=annotations)
    return await site.client.create(NetworkDefinition(metadata=metadata, spec=spec))


async def shows_pools(site, *pools):
    def is_settled(definition):
        has_migrated = BINDINGS not in definition.metadata.annotations and definition.status.conditions
        return has_migrated and definition.status.pools == pools

    return await site.until(NetworkDefinition, site.team, is_settled)


async def test_a_migration_keeps_the_bindings_and_the_spent_challenges(site):
    name, keys, moment = await poolname(site), Keys.of(await load_authority(site.client)), time.time()
    await define_with(site, {BINDINGS: old_annotation(name, f"Team:{site.team}", [int(moment * 1e6)])})
    await shows_pools(site, name)
    bindings = (await site.get(NetworkBindingTable, site.team)).spec.bindings
    assert (bindings.bound, bindings.relay.server) == ({name: "default"}, "10.30.0.5")
    assert bindings.longer_until is not None  # the definition has no DHCP any more, and the old leases run on

    member = await TeamMember.of(site)
    status, answer = await member.bind(site.team, keys.sign(keys.challenge(site.team, name, moment), name, "bind"))
    assert (status, "has been used" in answer["message"]) == (403, True)
    assert (await site.cli("network", "unbind", site.team, name)).code == 0
    await shows_pools(site)


@pytest.mark.parametrize("writes", [0, 1])
async def test_a_migration_that_is_cut_off_loses_nothing(site, writes):
    await define_with(site, {BINDINGS: old_annotation(), PAUSED: ""})
    allowed = iter(range(writes))

    def crash():
        if next(allowed, None) is None:
            raise LeadershipLost("The hub has died.")

    async with Client(site.client.access, before_write=crash) as dying:
        with pytest.raises(LeadershipLost):
            await initialize(dying, await read_state(dying, site.team))
    state = await read_state(site.client, site.team)
    assert (state.table is not None, state.bindings.bound) == (bool(writes), {OLD_POOL: "default"})
    await site.change(NetworkDefinition, site.team, metadata={"annotations": {PAUSED: None}})
    await shows_pools(site, OLD_POOL)


@pytest.mark.parametrize("at_first", [{}, {BINDINGS: '{"format":1}'}], ids=["never bound", "migrated"])
async def test_an_old_manifest_brings_no_binding_back(site, at_first):
    await define_with(site, at_first)
    await shows_pools(site)
    await site.change(NetworkDefinition, site.team, metadata={"annotations": {BINDINGS: old_annotation()}})
    assert (await read_state(site.client, site.team)).bindings.bound == {}
    await shows_pools(site)
    assert (await read_state(site.client, site.team)).bindings.bound == {}


async def test_a_damaged_annotation_is_reported_and_kept_until_it_is_removed(site):
    await define_with(site, {BINDINGS: "{"})
    stuck = await site.reaches(NetworkDefinition, site.team, NetworkDefinitionReason.RECORD_UNREADABLE)
    assert (stuck.metadata.annotations[BINDINGS], ID in stuck.metadata.annotations) == ("{", False)
    await site.change(NetworkDefinition, site.team, metadata={"annotations": {BINDINGS: None}})
    await site.reaches(NetworkDefinition, site.team, NetworkDefinitionReason.LENDING)


async def test_a_table_goes_with_its_definition(site):
    await define_with(site, {BINDINGS: old_annotation()})
    await shows_pools(site, OLD_POOL)
    assert (await site.cli("network", "undefine", site.team)).code == 2
    assert (await site.cli("network", "undefine", site.team, "--force")).code == 0
    assert await site.client.get(NetworkBindingTable, site.team) is None


@pytest.mark.parametrize("is_moved", [True, False], ids=["moved or restored", "another of that name"])
async def test_a_table_counts_only_for_a_definition_with_its_id(site, is_moved):
    await define_with(site, {BINDINGS: old_annotation()})
    first = await shows_pools(site, OLD_POOL)
    await site.change(NetworkDefinition, site.team, metadata={"annotations": {PAUSED: ""}, "finalizers": None})
    await site.client.delete(first)
    if is_moved:
        await define_with(site, {ID: first.metadata.annotations[ID]})
        await shows_pools(site, OLD_POOL)
        return
    await define(site)
    await pool(site, 0)
    member = await TeamMember.of(site)
    assert (await member.bind(site.team, await member.sign(await member.challenge(site.team))))[0] == 200
    await shows_pools(site, await poolname(site))


async def test_a_dry_run_of_an_unbind_is_refused_when_the_real_run_is(site):
    await define_with(site, {BINDINGS: old_annotation(), PAUSED: ""})
    unbind = ("network", "unbind", site.team, OLD_POOL)
    for flags in ((), ("--dry-run",)):
        assert "is paused" in (await site.cli(*unbind, *flags)).error(1)
    await site.change(NetworkDefinition, site.team, metadata={"annotations": {PAUSED: None}})
    assert (await site.cli(*unbind, "--dry-run")).code == 0
    assert (await read_state(site.client, site.team)).bindings.bound == {OLD_POOL: "default"}
