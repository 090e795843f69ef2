"""Runs blocking work in a thread, so that the event loop can still answer the hub."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

R = TypeVar("R")
Args = TypeVarTuple("Args")


async def in_thread(work: Callable[[*Args], R], *args: *Args) -> R:
    """Run `work` in a new thread. If cancelled, wait for it, so that no write of one step lands during the next."""
    thread = ThreadPoolExecutor(1)  # not a shared pool, whose idle threads would keep their memory
    future = asyncio.get_running_loop().run_in_executor(thread, work, *args)
    thread.shutdown(wait=False)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        await asyncio.gather(future, return_exceptions=True)
        raise
