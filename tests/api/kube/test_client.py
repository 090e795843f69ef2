"""Tests the Kubernetes client's reads, writes and conflicts on a real API server."""

import asyncio

import pytest

from hostward.api.core import ConfigMap, Secret
from hostward.api.meta import Condition, ObjectMeta
from hostward.base import clock
from hostward.kube import client as client_module
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.conditions import merge_conditions
from hostward.kube.errors import AlreadyExists, Conflict, Invalid, LeadershipLost, NotFound, Unreachable
from tests.api.kube.parts import Widget, WidgetStatus, widget


async def test_creates_reads_and_deletes(client, ns):
    made = await client.create(Secret(metadata=ObjectMeta(name="a", namespace=ns), data={"k": b"\0\xff"}))
    assert (await client.get(Secret, "a", ns)).data == {"k": b"\0\xff"}
    await client.delete(made)
    await client.delete(made)
    assert await client.get(Secret, "a", ns) is None


async def test_each_refusal_has_its_type(client, ns):
    await client.create(widget(ns, "a"))
    with pytest.raises(AlreadyExists):
        await client.create(widget(ns, "a"))
    with pytest.raises(Invalid, match=r"metadata\.name") as refusal:
        await client.create(widget(ns, "Not a name"))
    assert (refusal.value.code, refusal.value.reason) == (422, "Invalid")
    with pytest.raises(NotFound):
        await client.create(widget("nowhere", "a"))


async def test_an_odd_name_reaches_no_other_object(client, ns):
    await client.create(widget(ns, "a"))
    for name in ("", ".", "..", "a/status", "a?x=1", "a#", "%61", "a b", "é"):
        assert await client.get(Widget, name, ns) is None


async def test_lists_every_page_with_its_selectors(client, ns, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for n in range(7):
        await client.create(widget(ns, f"w{n}", n, labels={"odd": str(n % 2)}))
    assert [w.size for w in await client.list(Widget, ns)] == list(range(7))
    assert [w.size for w in await client.list(Widget, ns, labels="odd in (0)", fields="metadata.name!=w2")] == [0, 4, 6]


@pytest.mark.parametrize("status", [False, True])
async def test_a_stale_patch_is_refused_unless_unchecked(client, ns, status):
    stale = await client.create(widget(ns, "a"))
    await client.patch(stale, {"size": 1})
    changes = {"status": WidgetStatus(phase="Up")} if status else {"size": 2}
    with pytest.raises(Conflict):
        await client.patch(stale, changes, status=status)
    patched = await client.patch(stale, changes, status=status, checked=False)
    assert (patched.size, patched.status.phase) == ((1, "Up") if status else (2, ""))


async def test_no_write_reaches_a_new_object_of_the_same_name(client, ns):
    old = await client.create(widget(ns, "a"))
    await client.delete(old)
    with pytest.raises(NotFound):
        await client.patch(old, {"size": 1}, checked=False)
    new = await client.create(widget(ns, "a"))
    for checked in (True, False):
        with pytest.raises(Conflict):
            await client.patch(old, {"size": 1}, checked=checked)
        with pytest.raises(Conflict):
            await client.replace_status(old, WidgetStatus(phase="Up"), checked=checked)
    await client.delete(old)
    assert await client.get(Widget, "a", ns) == new


async def test_no_patch_reaches_a_new_built_in_object_of_the_same_name(client, ns):
    fresh = ConfigMap(metadata=ObjectMeta(name="a", namespace=ns))
    old = await client.create(fresh)
    await client.delete(old)
    await client.create(fresh)
    with pytest.raises(Conflict):
        await client.patch(old, {"data": {"a": "b"}}, checked=False)


async def test_replacing_a_status_removes_what_went_away_and_writes_only_changes(client, access, ns):
    writes = []
    conditions = merge_conditions((), [Condition(type="Ready", status="True")], 1, clock.now())
    obj = await client.create(widget(ns, "a"))
    async with Client(access, before_write=lambda: writes.append(1)) as counted:
        full = WidgetStatus(phase="Up", notes={"a": "1", "b": "2"}, conditions=conditions)
        for status in (full, full, WidgetStatus(notes={"b": "3"}), WidgetStatus(), WidgetStatus()):
            obj = await counted.replace_status(obj, status)
            assert (await counted.get(Widget, "a", ns)).status == status
    assert len(writes) == 3


async def test_applying_takes_a_field_back_from_another_writer(client, ns):
    manifest = {"metadata": {"name": "a", "namespace": ns}, "size": 1}
    await client.apply(manifest, Widget.KIND)
    await client.patch(await client.get(Widget, "a", ns), {"size": 2})
    await client.apply(manifest, Widget.KIND)
    assert (await client.get(Widget, "a", ns)).size == 1


async def test_retrying_on_conflict_loses_no_update(client, ns):
    await client.create(widget(ns, "a"))

    async def grow():
        obj = await client.get(Widget, "a", ns)
        return (await client.patch(obj, {"size": obj.size + 1})).size

    assert sorted(await asyncio.gather(*(retry_on_conflict(grow) for _ in range(4)))) == [1, 2, 3, 4]


async def test_before_write_stops_writes_and_not_reads(access, ns):
    def refuse():
        raise LeadershipLost("not leading")

    async with Client(access, before_write=refuse) as client:
        with pytest.raises(LeadershipLost):
            await client.create(widget(ns, "a"))
        assert await client.list(Widget, ns) == []


async def test_a_cut_connection_is_unreachable_and_a_mended_one_works(relay):
    relay.cut()
    with pytest.raises(Unreachable, match="Cannot reach the API server"):
        await relay.client.request("GET", "/version")
    relay.mend()
    assert b"gitVersion" in await relay.client.request("GET", "/version")
