"""What a restore records, who may write that, and the conversion of what Hostward 0.1.0 recorded."""

import itertools
import json

import pytest

from hostward.api.core import ConfigMap
from hostward.api.holds import HELD, UNHEARD, Expected, HoldReason, hold_of, new_hold, unheard
from hostward.api.hosts import Host
from hostward.api.names import PAUSED, SYSTEM_NAMESPACE
from hostward.api.pools import HostPool
from hostward.api.restores import RestoreHold, RestoreRun, hold_key
from hostward.base.errors import HostwardError
from hostward.hub.backup import restore
from hostward.hub.backup.contents import ADDRESS
from hostward.hub.runtime.holds import read_hold, save_hold
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import Forbidden, Unreachable
from tests.support.holds import json_marker, put_hold
from tests.support.networks import TeamMember
from tests.support.restore_scenario import backup_of
from tests.support.waiting import eventually

OLD_MESSAGE = "Its agent is old. To go on: hostward restore resume host"


async def record_of(site, resource):
    key = hold_key(resource.KIND.name, resource.key)
    return await site.client.get(RestoreHold, key.name, key.namespace)


async def wait_until_record_is_gone(site, resource):
    async def is_gone():
        return await record_of(site, resource) is None

    await eventually(is_gone)


async def offline_host(site):
    simulated = await site.enrol()
    await site.go_offline(simulated)
    return simulated


async def test_a_hold_of_the_first_release_is_converted_and_its_host_is_still_compared(site):
    simulated = await offline_host(site)
    notes = json_marker("OldAgent", f"{OLD_MESSAGE} {simulated.name}", expected={"claim": "c0"})
    await site.change(Host, simulated.name, metadata={"annotations": notes})
    host = await site.until(Host, simulated.name, lambda host: host.metadata.annotations[HELD] == "OldAgent")
    assert (hold_of(host).message, host.metadata.annotations[UNHEARD]) == (f"{OLD_MESSAGE} {host.name}", "true")
    assert (await record_of(site, host)).spec.hold.expected == Expected(claim="c0")

    assert (await site.cli("restore", "resume", "host", host.name)).code == 0
    await site.reaches(Host, host.name, "Unheard")
    await simulated.connect()
    host = await site.reaches(Host, host.name, "CleanedSince")
    assert "agent is old" not in hold_of(host).message
    assert (await site.cli("restore", "resume", "host", host.name)).code == 0
    await wait_until_record_is_gone(site, host)
    await site.until(Host, host.name, lambda host: host.status.hold is None)


@pytest.mark.parametrize("allowed_writes", [0, 1, 2])
async def test_a_conversion_that_is_cut_off_loses_nothing(site, allowed_writes):
    name = (await offline_host(site)).name
    notes = json_marker("OldAgent", f"{OLD_MESSAGE} {name}", expected={"claim": "c0"}) | {PAUSED: ""}
    writes = itertools.count()

    def cut_off():
        if next(writes) >= allowed_writes:
            raise Unreachable("The line is cut.")

    with site.hub.frozen():
        host = await site.change(Host, name, metadata={"annotations": notes})
        before = await read_hold(site.client, host)
        async with Client(site.client.access, before_write=cut_off) as client:
            with pytest.raises(Unreachable):
                await save_hold(client, host, before)
        assert await read_hold(site.client, await site.get(Host, name)) == before
    await site.change(Host, name, metadata={"annotations": {PAUSED: None}})
    host = await site.until(Host, name, lambda host: host.metadata.annotations[HELD] == "OldAgent")
    assert await read_hold(site.client, host) == before


async def test_a_host_whose_restore_hold_is_lost_stays_held_until_it_is_resumed(site):
    simulated = await offline_host(site)
    await put_hold(site, Host, simulated.name, unheard(Expected()))
    await site.client.delete(await record_of(site, await site.reaches(Host, simulated.name, "Unheard")))
    await simulated.connect()
    await site.reaches(Host, simulated.name, "Uncheckable")
    assert (await site.cli("restore", "resume", "host", simulated.name)).code == 0
    assert hold_of(await site.get(Host, simulated.name)) is None


async def test_a_team_sees_and_ends_its_own_hold_and_cannot_write_the_details(site):
    await site.open_pool()
    member = await TeamMember.of(site)
    await put_hold(site, HostPool, "default", new_hold(HoldReason.FIELD_LEFT_OUT, "A field was left out."))
    pool = await site.until(HostPool, "default", lambda pool: pool.status.hold)
    (row,) = (await member.cli("restore", "held", "-o", "json")).json()
    assert (row["reason"], row["message"].startswith("A field was left out.")) == ("FieldLeftOut", True)
    async with Client(load_kubeconfig([member.kubeconfig])) as client:
        (record,) = await client.list(RestoreHold, site.team)
        with pytest.raises(Forbidden):
            await client.patch(record, {"spec": {"hold": {"causes": ["Planted."]}}})
        with pytest.raises(HostwardError, match="You may not create"):
            await restore._check_rights(client, backup_of())
    assert "would be resumed" in (await member.cli("restore", "resume", "pool", "default", "--dry-run")).out
    assert hold_of(await site.get(HostPool, "default")) is not None
    assert (await member.cli("restore", "resume", "pool", "default")).code == 0
    await wait_until_record_is_gone(site, pool)


async def test_the_record_of_a_restore_by_the_first_release_becomes_a_restore_run(site):
    mark = {"format": 1, "backup": "b", "terms": {"holdEveryHost": True}, "at": "2026-01-01T00:00:00Z"}
    mark |= {"refusedCount": 1, "refused": ["HostUser a/b is left out."]}
    address = await site.client.get(ConfigMap, ADDRESS.name, SYSTEM_NAMESPACE)
    await site.client.patch(address, {"metadata": {"annotations": {"hostward.dev/restore": json.dumps(mark)}}})
    await restore.convert_json_mark(site.client)
    address = await site.client.get(ConfigMap, ADDRESS.name, SYSTEM_NAMESPACE)
    run = await site.client.get(RestoreRun, address.metadata.annotations["hostward.dev/restore"])
    await site.client.patch(address, {"metadata": {"annotations": {"hostward.dev/restore": None}}})
    await site.client.delete(run)
    assert (run.spec.options.hold_every_host, run.spec.refused) == (True, tuple(mark["refused"]))
