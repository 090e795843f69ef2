"""Tests the work queue's deduplication, backoff and scheduling."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from hostward.base.backoff import Backoff
from hostward.base.supervise import running
from hostward.kube.queue import WorkQueue

actions = st.lists(st.tuples(st.sampled_from(["add", "add low", "take", "finish"]), st.integers(0, 3)), min_size=10)


@given(actions)
def test_no_key_is_out_twice_and_no_add_is_lost_or_run_twice(script):
    async def play():
        queue, out, owed, urgent = WorkQueue(), set(), set(), set()
        drain = [("finish", key) for key in range(4)] + [("take", 0)] * 4
        for action, key in script + drain:
            if action.startswith("add"):
                queue.add(key, low=action == "add low")
                owed.add(key)
                urgent |= {key} if action == "add" else set()
            elif action == "take" and owed - out:
                key = await queue.take()
                assert key in ((urgent - out) or (owed - out))
                owed, urgent, out = owed - {key}, urgent - {key}, out | {key}
            elif action == "finish" and key in out:
                queue.finish(key)
                out.remove(key)
            assert len(queue) == len(owed - out)
        assert not owed

    asyncio.run(play())


async def test_keys_leave_in_the_order_they_first_came():
    queue = WorkQueue()
    for key in "abca":
        queue.add(key)
    assert [await queue.take() for _ in "abc"] == list("abc")


async def test_the_earlier_deadline_wins_and_a_key_has_one_timer():
    queue = WorkQueue()
    for seconds in (3600, 0.01, 3600):
        queue.add_after("a", seconds)
    assert len(queue) == 0
    queue.finish(await asyncio.wait_for(queue.take(), 20))
    queue.add_after("b", 3600)
    queue.expire_timers()
    assert (await queue.take(), len(queue)) == ("b", 0)


async def test_backoff_doubles_until_forgotten_and_does_not_hold_back_a_change():
    queue = WorkQueue(Backoff(100, 300))
    assert [queue.retry("a") for _ in range(4)] == [100, 200, 300, 300]
    queue.forget("a")
    assert queue.retry("a") == 100
    queue.add("a")
    assert len(queue) == 1


async def test_retries_of_many_keys_share_one_rate():
    queue = WorkQueue()
    delays = [queue.retry(key) for key in range(1100)]
    assert set(delays[:100]) == {0.005}
    assert 50 < delays[-1] <= 100


async def test_workers_that_were_idle_all_take_a_key_in_each_iteration_of_the_event_loop():
    queue, iterations = WorkQueue(), 0

    async def work():
        while True:
            queue.finish(await queue.take())
            await asyncio.sleep(0)

    async with running(*(work() for _ in range(16))):
        await asyncio.sleep(0)
        for key in range(1600):
            queue.add(key)
        while len(queue):
            iterations += 1
            await asyncio.sleep(0)
    assert iterations < 120
