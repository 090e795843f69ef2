"""More claims than addresses, with hubs that die or that do not know of each other."""

import asyncio
import signal
from collections import Counter

import pytest

from hostward.api.network_definitions import AddressRange
from hostward.api.networks import Network
from hostward.api.pools import HostGrant, HostPool
from tests.support.hub import Hub
from tests.support.hub_site import message_of, reason_of, site_on
from tests.support.networks import add_southbound_hosts, attach, define, leases, pool
from tests.support.store import start_store
from tests.support.waiting import eventually

pytestmark = pytest.mark.extended


async def test_200_claims_get_100_addresses_once_each_though_a_hub_is_killed_and_another_races_it(tmp_path):
    """Hubs with different watch filters both lead, so nothing but the store keeps them apart."""
    with (
        start_store(tmp_path / "store") as store,
        Hub(tmp_path / "a", store.kubeconfig) as first,
        Hub(tmp_path / "b", store.kubeconfig) as second,
    ):
        first.launch("--watch-filter", "a"), second.launch("--watch-filter", "b")
        async with site_on(first.wait_until_ready()) as site, site_on(second.wait_until_ready()) as rival:
            await asyncio.gather(site.grant(), rival.grant(site.selector), add_southbound_hosts(site, 220))
            for team in (site, rival):
                await team.change(HostGrant, team.team, spec={"maxHosts": 100})
            await asyncio.gather(*(pool(team, 60, name) for team in (site, rival) for name in "ab"))

            async def both_are_at_their_quota():
                pools = await site.client.list(HostPool)
                return sum(each.status.replicas for each in pools) >= 200 and "Filling" not in map(reason_of, pools)

            await eventually(both_are_at_their_quota, 120, 0.2)
            await define(site, rival, range=AddressRange(start="10.20.0.101", end="10.20.0.200"))
            await asyncio.gather(*(attach(team, site.team, "ab") for team in (site, rival)))
            await eventually(lambda: leases(site), 60, 0.01)
            first.stop(signal.SIGKILL)
            assert len(await leases(site)) < 100

            async def has_settled():
                networks = [await team.get(Network, "lan") for team in (site, rival)]
                assert {reason_of(each) for each in networks} <= {"Bound", "Exhausted"}
                short = [message_of(each) for each in networks if reason_of(each) == "Exhausted"]
                assert sum(int(message.split()[3]) for message in short) == 100
                hosts, found = await site.hosts(), await leases(site)
                shown = sorted((host.name, each.address) for host in hosts for each in host.status.addresses)
                assert shown == sorted((each.holder.host, each.address) for each in found)
                return hosts, shown

            hosts, shown = await eventually(has_settled, 120, 0.5)
            assert [len(set(column)) for column in zip(*shown, strict=True)] == [100, 100]
            teams = Counter(host.spec.pool and host.spec.pool.namespace for host in hosts)
            assert teams == {site.team: 100, rival.team: 100, None: 20}
            assert not any(host.spec.claim_id for host in hosts if not host.spec.pool)  # none was taken and given back
            assert "Traceback" not in first.log + second.log
