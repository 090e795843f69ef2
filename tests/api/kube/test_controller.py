"""Tests controllers and finalizers on a real API server."""

import pytest

from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.kube import controller as controller_module
from hostward.kube.controller import Controller
from hostward.kube.errors import Conflict, KubeError
from hostward.kube.finalizers import add_finalizer, finalized, remove_finalizer
from hostward.kube.informer import Informer
from tests.api.kube.parts import Widget, widget
from tests.support.waiting import eventually

OURS, THEIRS = "hostward.dev/ours", "example.com/theirs"


async def test_starts_late_on_what_is_cached_maps_old_and_new_and_lets_go(client, ns):
    seen = []

    async def reconcile(key):
        seen.append(key.name)

    obj = await client.create(widget(ns, "a", 1))
    informer, controller = Informer(client, Widget, namespace=ns), Controller("sizes", reconcile, workers=1)
    controller.watch(informer, lambda w: [Key("", f"size-{w.size}")])
    async with running(informer.run()):
        await informer.wait_synced()
        controller.enqueue(Key("", "asked"))
        async with running(controller.run()):
            await eventually(lambda: seen == ["asked", "size-1"])
            obj = await client.patch(obj, {"size": 2})
            await eventually(lambda: seen[2:] == ["size-1", "size-2"])
        await client.patch(obj, {"size": 3})
        await eventually(lambda: informer.get("a", ns).size == 3)
        assert controller.depth == 0


async def test_no_work_starts_on_a_cache_that_cannot_sync(relay, monkeypatch):
    monkeypatch.setattr(controller_module, "SYNC_LIMIT", 0.1)
    relay.cut()
    informer, controller = Informer(relay.client, Widget), Controller("widgets", None)
    controller.watch(informer)
    controller.enqueue(Key("", "a"))
    async with running(informer.run()):
        await eventually(lambda: informer.error)
        with pytest.raises(KubeError, match=r"widgets could not be listed .* Cannot reach"):
            await controller.run()
    assert controller.reconciles == 0


async def test_the_finalizer_is_on_before_any_work_and_stays_until_clean_up_is_done(client, ns):
    acted, outcomes = [], [HostwardError("failed"), False, True]

    async def live(obj):
        acted.append(obj.metadata.finalizers)

    async def cleanup(obj):
        assert OURS in (await client.get(Widget, "a", ns)).metadata.finalizers
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    async def reconcile(key):
        obj = await client.get(Widget, key.name, key.namespace)
        return await finalized(client, obj, OURS, live=live, cleanup=cleanup, recheck=0.01)

    informer, controller = Informer(client, Widget, namespace=ns), Controller("widgets", reconcile)
    controller.watch(informer)
    obj = await client.create(widget(ns, "a", finalizers=(THEIRS,)))
    async with running(informer.run(), controller.run()):
        await eventually(lambda: acted)
        await client.delete(obj)
        await eventually(lambda: informer.get("a", ns).metadata.finalizers == (THEIRS,))
    assert await reconcile(obj.key) is None
    assert (set(acted), outcomes, controller.failures) == ({(THEIRS, OURS)}, [], 1)
    await remove_finalizer(client, informer.get("a", ns), THEIRS)
    await remove_finalizer(client, informer.get("a", ns), THEIRS)
    assert await client.get(Widget, "a", ns) is None


async def test_a_stale_edit_loses_no_other_finalizer(client, ns):
    stale = await add_finalizer(client, await client.create(widget(ns, "a")), OURS)
    assert (await add_finalizer(client, stale, OURS)).metadata.finalizers == (OURS,)
    await add_finalizer(client, stale, THEIRS)
    with pytest.raises(Conflict):
        await remove_finalizer(client, stale, OURS)
