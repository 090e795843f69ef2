"""Tests that an informer keeps its cache and indexes current, also across interrupted watches."""

import asyncio
import contextlib

import pytest

from hostward.api.meta import Kind, ObjectMeta, Resource
from hostward.base.backoff import Backoff
from hostward.base.supervise import running
from hostward.kube import informer as informer_module
from hostward.kube.cache import Index
from hostward.kube.errors import Gone, NotFound
from hostward.kube.informer import Informer
from tests.api.kube.parts import CRD, WIDGETS, Widget, widget
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def quick_reconnects(monkeypatch):
    monkeypatch.setattr(informer_module, "RECONNECT", Backoff(0.05, 0.2))


def record(informer):
    seen = []
    informer.subscribe(lambda old, new: seen.append(((old or new).name, old and old.size, new and new.size)))
    return seen


async def test_updates_cache_and_indexes_before_it_tells_subscribers(client, ns):
    first = await client.create(widget(ns, "a", 1))
    informer = Informer(client, Widget, namespace=ns)
    async with running(informer.run()):
        await informer.wait_synced()
        by_size = Index(Widget, lambda widget: [widget.size])
        informer.register_index(by_size)
        ones, views = informer.lookup(by_size, 1), []
        informer.subscribe(lambda old, new: 1 / 0)
        informer.subscribe(lambda old, new: views.append([w.name for w in ones]))
        informer.subscribe(lambda old, new: views.append("unsubscribed"))()
        seen = record(informer)
        second = await client.create(widget(ns, "b", 1))
        await client.patch(first, {"size": 2})
        await client.delete(second)
        await client.create(widget(ns, "b", 1))
        await eventually(lambda: len(seen) == 4)
    assert seen == [("b", None, 1), ("a", 1, 2), ("b", 1, None), ("b", None, 1)]
    assert views == [["a", "b"], ["b"], [], ["b"]]


async def test_an_object_that_leaves_the_selector_is_gone(client, ns):
    obj = await client.create(widget(ns, "a", labels={"k": "v"}))
    informer = Informer(client, Widget, namespace=ns, labels="k=v")
    async with running(informer.run()):
        await eventually(lambda: informer.get("a", ns))
        await client.patch(obj, {"metadata": {"labels": {"k": None}}})
        await eventually(lambda: not informer.all())


async def test_an_unreadable_object_stops_no_other_and_is_not_taken_for_deleted(client, ns):
    async def spoil(name):
        await client.apply({"metadata": {"name": name, "namespace": ns}, "size": "large"}, Widget.KIND)

    await spoil("bad")
    good = await client.create(widget(ns, "good", 1))
    informer = Informer(client, Widget, namespace=ns)
    seen = record(informer)
    async with running(informer.run()):
        await informer.wait_synced()
        await spoil("good")
        await client.create(widget(ns, "later", 2))
        await client.delete(good)
        await eventually(lambda: len(seen) == 3)
    assert seen == [("good", None, 1), ("later", None, 2), ("good", 1, None)]


async def test_a_short_gap_resumes_with_every_event(client, relay, ns):
    informer = Informer(relay.client, Widget, namespace=ns)
    seen = record(informer)
    async with running(informer.run()):
        await informer.wait_synced()
        relay.cut()
        await eventually(lambda: informer.error)
        await client.delete(await client.create(widget(ns, "brief", 1)))
        relay.mend()
        await eventually(lambda: len(seen) == 2 and not informer.error)
    assert seen == [("brief", None, 1), ("brief", 1, None)]


async def test_a_restart_that_loses_history_is_made_good_by_a_new_list(store, client, relay, ns):
    made = {name: await client.create(widget(ns, name, 1)) for name in ("same", "changed", "deleted", "remade")}
    cut_off, connected = Informer(relay.client, Widget, namespace=ns), Informer(client, Widget, namespace=ns)
    async with running(cut_off.run(), connected.run()):
        await cut_off.wait_synced()
        seen = record(cut_off)
        relay.cut()
        await client.patch(made["changed"], {"size": 2})
        await client.delete(made["deleted"])
        await client.delete(made["remade"])
        await client.create(widget(ns, "remade", 3))
        await asyncio.to_thread(store.restart_api_server)
        with pytest.raises(Gone):
            async for _ in client.watch(Widget.KIND, made["remade"].metadata.resource_version, 5, ns):
                pass
        assert len(cut_off.all()) == 4
        relay.mend()
        await eventually(lambda: seen)
        assert seen == [("deleted", 1, None), ("changed", 1, 2), ("remade", 1, None), ("remade", None, 3)]
        await client.create(widget(ns, "new"))
        listed = {w.key: w for w in await client.list(Widget, ns)}
        await eventually(lambda: all({w.key: w for w in each.all()} == listed for each in (cut_off, connected)))
        assert cut_off.error == connected.error == ""


async def test_an_optional_kind_is_empty_while_it_is_missing_and_is_followed_once_it_is_there(client, ns):
    class Gadget(Resource):
        KIND = Kind("test.hostward.dev", "v1", "Gadget", "gadgets", namespaced=True)

    async def created():
        with contextlib.suppress(NotFound):
            return await client.create(Gadget(metadata=ObjectMeta(name="a", namespace=ns)))

    informer = Informer(client, Gadget, optional=True)
    async with running(informer.run()):
        await informer.wait_synced()
        assert (list(informer.all()), informer.error) == ([], "")
        spec = WIDGETS["spec"] | {"names": {"kind": "Gadget", "plural": "gadgets"}}
        await client.apply({"metadata": {"name": "gadgets.test.hostward.dev"}, "spec": spec}, CRD)
        await eventually(created)
        informer.look_again()
        await eventually(lambda: informer.get("a", ns))
        await client.request("DELETE", f"{CRD.path()}/gadgets.test.hostward.dev")
        await eventually(lambda: not informer.all())
