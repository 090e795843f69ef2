"""When a replica may mark a host that is not connected as offline."""

from hostward.api.hosts import Host
from hostward.base.supervise import running
from hostward.hub.features.enrolment.first_status import first_status
from hostward.hub.gateway import links
from hostward.hub.gateway.presence import HostPresence
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.runtime.caches import Caches, Context
from hostward.kube.events import Recorder
from tests.support.waiting import eventually


async def test_no_host_is_called_offline_by_a_replica_that_does_not_admit_agents_yet(site, monkeypatch):
    monkeypatch.setattr(links, "START_GRACE", 0.05)
    await site.go_offline(simulated := await site.enrol())
    host = await site.get(Host, simulated.name)
    await site.client.patch(host, {"status": {"link": {"replica": "slow"}}}, status=True, checked=False)
    context = Context(site.client, Caches(site.client), Recorder(site.client, "test"), str)
    presence = HostPresence(context, Replicas(site.client, "slow"), first_status)
    async with running(context.caches.hosts.run(), presence.controller.run()):
        await eventually(lambda: presence.controller.reconciles > len(context.caches.hosts.all()) + 10)
        assert (await site.get(Host, host.name)).status.link.replica == "slow"
        presence.open()
        await site.until(Host, host.name, lambda each: each.status.link is None)
