"""A replica whose way to the store is cut, at a hundred times the speed. Only the other replica's answer is played."""

import asyncio

import pytest

from hostward.api.hosts import Host
from hostward.base.supervise import running
from hostward.hub.caches import Caches, Context
from hostward.hub.features.enrolment.newcomers import first_status
from hostward.hub.gateway import isolation as isolation_module
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.gateway.presence import HostPresence
from hostward.hub.gateway.protocols import Refuse
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.session import HostSession
from hostward.hub.peers import Answer
from hostward.kube.events import Recorder
from hostward.wire import link_pb2 as pb
from tests.support.cable import Relay
from tests.support.waiting import eventually

INTERVAL = 0.1


async def test_it_admits_agents_unless_another_replica_has_the_store_while_it_has_not(site, monkeypatch):
    monkeypatch.setattr(isolation_module, "LOOK_SECONDS", INTERVAL / 2)
    asked, answer = [], Answer.NO_BETTER_OFF

    async def ask(*whom):
        asked.append(whom)
        return answer

    async with Relay(site.client.access) as relay:
        own, other = Replicas(relay.client, "cut", INTERVAL, "a:1"), Replicas(site.client, "well", INTERVAL, "b:1")
        context = Context(relay.client, Caches(relay.client), Recorder(relay.client, "test"), str)
        (presence := HostPresence(context, own, first_status)).open()
        host = await site.get(Host, (await site.enrol()).name)
        session = presence.sessions[str(host.key)] = HostSession(host, pb.Proof(), "", None, ())
        isolation = Isolation(own, [presence], ask)
        async with running(own.run(), other.run(), isolation.run()):
            await eventually(lambda: "well" in own.others_alive())
            relay.cut()
            await eventually(lambda: asked.count(("well", "b:1")) > 5)
            presence.check_open()

            answer = Answer.HAS_THE_STORE
            with pytest.raises(Refuse, match="cannot reach its store"):
                await asyncio.wait_for(session.until_cut(), 30)
            with pytest.raises(Refuse, match="cannot reach its store"):
                presence.check_open()

            answer = Answer.NO_BETTER_OFF
            await eventually(lambda: not isolation.problem)
            presence.check_open()

            answer = Answer.NONE
            await eventually(lambda: isolation.problem)
            relay.mend()
            await eventually(lambda: not isolation.problem, 30)


async def test_an_abandoned_lease_is_nobody_to_ask_and_a_shared_address_is_warned_of(site, caplog):
    gone = Replicas(site.client, "gone", 60, "a:1")
    async with running(gone.run()):
        await eventually(lambda: gone.address_of("gone"))
    own, twin = Replicas(site.client, "new", 60, "b:1"), Replicas(site.client, "twin", 60, "b:1")
    async with running(own.run()):
        await eventually(lambda: own.address_of("new"))
        async with running(twin.run()):
            await eventually(lambda: "twin" in own.others_alive())
    assert (own.address_of("gone"), own.is_dead("gone"), "gone" in own.others_alive()) == ("a:1", False, False)
    assert "The replica twin has this one's address, b:1" in caplog.text
