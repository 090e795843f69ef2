"""Tests the limiters and the sharing of concurrent calls."""

import asyncio
import contextlib

import pytest

from hostward.base.limiters import KeyedConcurrencyLimiter, KeyedRateLimiter
from hostward.base.singleflight import Singleflight


def test_a_key_that_asks_again_keeps_its_place():
    limiter = KeyedRateLimiter(per_second=1, burst=1)
    assert [limiter.wait(key, 0) for key in "abcb"] == [0, 1, 2, 1]
    assert limiter.wait("b", 1) == 0
    assert limiter.wait("b", 1) == 2


def test_overdue_reservations_expire_so_that_they_do_not_all_go_at_once():
    limiter = KeyedRateLimiter(per_second=1, burst=1, expire_after=5)
    for key in "abc":
        limiter.wait(key, 0)
    assert [limiter.wait(key, 100) for key in "bc"] == [0, 1]


def queue(limiter, keys):
    for key in keys:
        with limiter.try_acquire(key) as acquired:
            assert not acquired


async def test_queued_keys_are_woken_once_and_in_order_also_after_work_that_failed():
    limiter, woken = KeyedConcurrencyLimiter(1), []
    limiter.subscribe(woken.append)
    with contextlib.suppress(OSError), limiter.try_acquire("a"):
        queue(limiter, "bcb")
        raise OSError
    assert woken == ["b"]
    with limiter.try_acquire("b") as acquired:
        assert acquired
    assert woken == ["b", "c"]


async def test_a_woken_key_that_does_not_come_holds_up_no_other():
    limiter, woken = KeyedConcurrencyLimiter(1), asyncio.Queue()
    limiter.subscribe(woken.put_nowait)
    with limiter.try_acquire("a"):
        queue(limiter, "bcd")
    assert [await woken.get() for _ in range(3)] == [*"bcd"]


class SlowRequest:
    def __init__(self):
        self.calls = 0
        self.started, self.may_answer = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        self.calls += 1
        number = self.calls
        self.started.set()
        await self.may_answer.wait()
        return number


@pytest.mark.parametrize(("method", "answers"), [("share", [1, 1, 1]), ("share_fresh", [1, 2, 2])])
async def test_only_a_fresh_answer_needs_a_request_that_starts_after_the_call(method, answers):
    share, request = getattr(Singleflight(), method), SlowRequest()
    first = asyncio.create_task(share("key", request))
    await request.started.wait()
    later = [asyncio.create_task(share("key", request)) for _ in range(2)]
    await asyncio.sleep(0)
    request.may_answer.set()
    assert await asyncio.gather(first, *later) == answers


async def test_a_cancelled_request_is_made_again_for_the_next_caller():
    flights, request = Singleflight(), SlowRequest()
    first = asyncio.create_task(flights.share("key", request))
    await request.started.wait()
    second = asyncio.create_task(flights.share("key", request))
    first.cancel()
    request.may_answer.set()
    assert await second == 2
