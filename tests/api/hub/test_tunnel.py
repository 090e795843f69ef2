"""The store's own API server is the cluster behind NAT, and simulated hosts run the agent's end of the tunnel."""

import asyncio
import contextlib
import hashlib
import os

import pytest

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.hub.runtime.peers import PEER_HEADER
from hostward.hub.runtime.store_setup import load_authority
from hostward.hub.tunnels.dialer import MOST_FOR_PEOPLE
from hostward.hub.tunnels.proxy import on_loopback
from hostward.hub.tunnels.websockets import open_pipe, path_of
from hostward.kube.tls import tls_context
from hostward.link.streams import Socket
from tests.support.hub_site import message_of
from tests.support.networks import TeamMember
from tests.support.tunnel import behind_nat, control_plane, is_reachable
from tests.support.waiting import eventually


def dial(site, headers, end="", team=None):
    url = f"https://127.0.0.1:{site.hub.web_port}{path_of(Key(team or site.team, 'edge'))}{end}"
    return open_pipe(url, tls_context(site.ca.encode()), headers)


async def bearer(site):
    return {"Authorization": f"Bearer {(await TeamMember.of(site)).token}"}


async def test_the_hub_and_a_person_reach_the_api_only_through_a_control_plane_and_fail_over(site):
    cluster = await behind_nat(site)
    worker = await control_plane(site, Role.WORKER)
    assert "no control-plane machine" in message_of(await site.reaches(HostwardCluster, "edge", "Unreachable"))
    first, second = sorted([await control_plane(site), await control_plane(site)], key=lambda simulated: simulated.name)
    await site.reaches(HostwardCluster, "edge", "Reachable")
    assert await is_reachable(site, cluster)

    first.fall_silent()
    first.tunnel.open_on(first._connection)
    assert await is_reachable(site, cluster)
    assert "tunnel" not in worker.settings
    await asyncio.gather(first.disconnect(), second.disconnect())
    with pytest.raises(HostwardError, match=f"through the tunnel.*{first.name}: It is not connected"):
        await is_reachable(site, cluster)


async def test_no_other_port_team_or_host_is_to_be_had(site, other_site):
    await behind_nat(site)
    await behind_nat(other_site)
    ours, theirs, headers = await control_plane(site), await control_plane(other_site), await bearer(site)
    (await dial(site, headers)).close()
    with pytest.raises(HostwardError, match="may not get the cluster"):
        await dial(site, headers, team=other_site.team)
    with pytest.raises(HostwardError, match="Only a replica"):
        await dial(site, headers | {PEER_HEADER: "guess"}, f"/{theirs.name}")
    secret = hashlib.sha256(b"hostward replica\0" + (await load_authority(site.client)).key).hexdigest()
    with pytest.raises(HostwardError, match="not a control plane of cluster edge"):
        await dial(site, {PEER_HEADER: secret}, f"/{theirs.name}")

    await site.change(HostwardMachine, ours.name, metadata={"annotations": {"hostward.dev/host": theirs.name}})
    await site.pause(Host, ours.name)
    await site.change(HostwardCluster, "edge", spec={"tunnelPort": site.hub.health_port})

    async def refused():
        with contextlib.suppress(HostwardError):
            (await dial(site, headers)).close()
            return False
        return True

    await eventually(refused)
    with pytest.raises(
        HostwardError, match=f"^{ours.name}: The host refuses a tunnel to port {site.hub.health_port}.$"
    ):
        await dial(site, headers)


async def test_streams_that_nobody_reads_hold_up_neither_a_setting_nor_another_stream(site):
    blob = os.urandom(3_000_000)

    async def serve(reader, writer):
        endless = await reader.read(1) == b"*"
        while True:
            await Socket(reader, writer).write(blob)
            if not endless:
                return

    async with on_loopback(serve) as port:
        await behind_nat(site, port)
        await site.client.delete(await site.get(Secret, "edge-kubeconfig"))
        simulated, headers = await control_plane(site), await bearer(site)
        stalled = [await dial(site, headers) for _ in range(4)]
        for pipe in stalled:
            await pipe.write(b"*")
        await site.flush(simulated)
        pipe, got = await dial(site, headers), b""
        await pipe.write(b"1")
        while data := await pipe.read():
            got += data
        assert got == blob
        stalled += [pipe, *[await dial(site, headers) for _ in range(MOST_FOR_PEOPLE - 4)]]
        with pytest.raises(HostwardError, match=f"limit of {MOST_FOR_PEOPLE} connections"):
            await dial(site, headers)

        await site.change(HostwardCluster, "edge", spec={"access": "direct"})
        assert await asyncio.wait_for(stalled[-1].read(), 20) == b""
        for pipe in stalled:
            pipe.close()
        await asyncio.sleep(0)
