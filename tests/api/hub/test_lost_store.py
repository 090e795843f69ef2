"""A replica loses its connection to the store, at a hundred times the speed. The other replica is simulated."""

import asyncio

import pytest

from hostward.api.hosts import Host
from hostward.base.supervise import running
from hostward.hub.features.enrolment.first_status import first_status
from hostward.hub.gateway import isolation as isolation_module
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.gateway.presence import HostPresence
from hostward.hub.gateway.protocols import AgentRefused
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.session import HostSession
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.peers import PeerAnswer
from hostward.kube.events import Recorder
from hostward.wire import link_pb2 as pb
from tests.support.tcp_relay import ApiServerRelay
from tests.support.waiting import eventually

INTERVAL = 0.1


async def abandon_a_lease(site, name):
    gone = Replicas(site.client, name, 60, "c:1")
    async with running(gone.run()):
        await eventually(lambda: gone.address_of(name))


async def test_a_replica_admits_agents_unless_another_replica_has_the_store_while_it_has_not(site, monkeypatch):
    monkeypatch.setattr(isolation_module, "CHECK_SECONDS", INTERVAL / 2)
    asked, answer = [], PeerAnswer.LACKS_THE_STORE

    async def ask(*whom):
        asked.append(whom)
        # The site's own hub is a live replica too, and must answer as "well" does.
        return PeerAnswer.NONE if whom[0] == "silent" else answer

    await abandon_a_lease(site, "silent")
    async with ApiServerRelay(site.client.access) as relay:
        own, other = Replicas(relay.client, "cut", INTERVAL, "a:1"), Replicas(site.client, "well", INTERVAL, "b:1")
        context = Context(relay.client, Caches(relay.client), Recorder(relay.client, "test"), str)
        (presence := HostPresence(context, own, first_status)).open()
        host = await site.get(Host, (await site.enrol()).name)
        session = presence.sessions[str(host.key)] = HostSession(host, pb.Proof(), "", None, ())
        isolation = Isolation(own, [presence], ask)
        async with running(own.run(), other.run(), isolation.run()):
            await eventually(lambda: "well" in own.seen_to_renew)
            relay.cut()
            await eventually(lambda: asked.count(("well", "b:1")) > 5)
            presence.check_open()

            answer = PeerAnswer.HAS_THE_STORE
            with pytest.raises(AgentRefused, match="cannot reach its store"):
                await asyncio.wait_for(session.until_cut(), 30)
            with pytest.raises(AgentRefused, match="cannot reach its store"):
                presence.check_open()

            answer = PeerAnswer.LACKS_THE_STORE
            await eventually(lambda: not isolation.problem)
            presence.check_open()

            answer = PeerAnswer.NONE
            await eventually(lambda: isolation.problem)
            relay.mend()
            await eventually(lambda: not isolation.problem, 30)


async def test_an_abandoned_lease_is_told_from_a_renewed_one_and_a_shared_address_is_warned_of(site, caplog):
    await abandon_a_lease(site, "gone")
    own, twin = Replicas(site.client, "new", 60, "b:1"), Replicas(site.client, "twin", 60, "b:1")
    async with running(own.run()):
        await eventually(lambda: own.address_of("new"))
        async with running(twin.run()):
            await eventually(lambda: "twin" in own.seen_to_renew)
    assert (own.others_alive()["gone"], "gone" in own.seen_to_renew) == ("c:1", False)
    assert "The replica twin has this one's address, b:1" in caplog.text
