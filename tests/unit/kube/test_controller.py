"""Tests how a controller retries and logs a reconciler's failures."""

import asyncio

import pytest

from hostward.api.meta import Key
from hostward.base.errors import HostwardError
from hostward.base.supervise import cancel, running
from hostward.kube.controller import Controller
from hostward.kube.errors import Conflict
from tests.support.waiting import eventually

A, B = Key("", "a"), Key("", "b")


@pytest.mark.parametrize(
    ("error", "logged"),
    [
        (Conflict(409, "Conflict", "stale"), []),
        (HostwardError("It broke."), [("test a: It broke.", False)]),
        (KeyError("bug"), [("test a failed", True)]),
        (asyncio.CancelledError(), [("test a: Something that it waited for was cancelled.", False)]),
        (None, [("test a: Not done in 0.05 s.", False)]),
    ],
)
async def test_a_failure_is_retried_and_logged_as_befits_it(error, logged, caplog):
    async def reconcile(key):
        if controller.reconciles == 0:
            raise error or await asyncio.Event().wait()

    controller = Controller("test", reconcile, workers=1, timeout=0.05)
    controller.enqueue(A)
    async with running(controller.run()):
        await eventually(lambda: controller.reconciles == 2)
    assert [(record.getMessage(), bool(record.exc_info)) for record in caplog.records] == logged
    assert controller.failures == len(logged)


async def test_a_key_is_reconciled_again_only_if_its_reconciler_asks_for_that():
    seen = []

    async def reconcile(key):
        seen.append(key)
        if key == A:
            return None
        return 0.01

    controller = Controller("test", reconcile)
    controller.enqueue(A)
    controller.enqueue(B)
    async with running(controller.run()):
        await eventually(lambda: seen.count(B) > 5)
    assert seen.count(A) == 1


async def test_cancelling_ends_even_a_reconciler_that_hides_it():
    started = asyncio.Event()

    async def reconcile(key):
        started.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return 3600

    controller = Controller("test", reconcile)
    controller.enqueue(A)
    task = asyncio.create_task(controller.run())
    await started.wait()
    await asyncio.wait_for(cancel(task), 20)
    assert controller.depth == 1
