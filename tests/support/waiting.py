"""Polls for a condition, so that no test has to sleep for a fixed time."""

import asyncio
import inspect
import time


async def eventually(check, timeout=20.0, interval=0.05, longest=0.0):
    """Call `check` until it gives something true, and return that. A failed assertion counts as "not yet".

    The pauses grow from `interval` to `longest`.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            if inspect.isawaitable(result):
                result = await result
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(interval)
        interval = max(interval, min(interval * 1.3, longest))
