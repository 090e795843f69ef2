"""Tests how Events are recorded and counted on a real API server."""

from hostward.api.core import Namespace
from hostward.base.supervise import running
from hostward.kube import events
from hostward.kube.client import Client
from hostward.kube.events import Event, Recorder, record_now
from tests.api.kube.parts import widget
from tests.support.waiting import eventually


async def stored(client, ns):
    return {(event.type, event.message, event.count) for event in await client.list(Event, ns)}


async def test_repeats_are_counted_even_after_the_event_expired(client, ns):
    obj, recorder = await client.create(widget(ns, "a")), Recorder(client, "test")

    async def counted(count):
        return await stored(client, ns) == {("Warning", "stuck", count)}

    async with running(recorder.run()):
        recorder.normal(widget("nowhere", "a"), "Refused", "must not stop the rest")
        for _ in range(3):
            recorder.warning(obj, "Stuck", "stuck")
        await eventually(lambda: counted(3))
        await client.delete((await client.list(Event, ns))[0])
        recorder.warning(obj, "Stuck", "stuck")
        await eventually(lambda: counted(4))


async def test_an_event_outlasts_an_outage(client, relay, ns, monkeypatch):
    monkeypatch.setattr(events, "RETRY_SECONDS", 0.01)
    tries = []

    def mend_at_the_third_try():
        tries.append(1)
        if len(tries) == 3:
            relay.mend()

    relay.cut()
    async with Client(relay.client.access, before_write=mend_at_the_third_try) as flaky:
        recorder = Recorder(flaky, "test")
        recorder.normal(widget(ns, "a"), "Made", "made")
        async with running(recorder.run()):
            assert await eventually(lambda: stored(client, ns)) == {("Normal", "made", 1)}


async def test_a_cluster_scoped_objects_event_answers_the_query_of_kubectl_describe(client, ns):
    obj = await client.get(Namespace, ns)
    await record_now(client, obj, "Retired", "left nothing", "cli")
    about = {"kind": "Namespace", "name": ns, "namespace": "", "uid": obj.metadata.uid}
    (event,) = await client.list(Event, fields=",".join(f"involvedObject.{k}={v}" for k, v in about.items()))
    assert (event.reason, event.message, event.source.component) == ("Retired", "left nothing", "cli")
