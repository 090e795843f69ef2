"""Retries a step's own writes while the disk is full. Those writes are atomic, so a retry repeats nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

from hostward.agent.output import Output
from hostward.agent.threads import in_thread
from hostward.base.errors import describe
from hostward.base.files import is_disk_full

R = TypeVar("R")
Args = TypeVarTuple("Args")

RETRY_SECONDS = 5.0


async def write_when_space(output: Output, write: Callable[[*Args], R], *args: *Args) -> R:
    """Run a blocking write in a thread, and retry it while the disk is full."""
    return await retry_while_full(output, lambda: in_thread(write, *args))


async def retry_while_full(output: Output, attempt: Callable[[], Awaitable[R]]) -> R:
    """Retry `attempt` while the disk is full, and report the wait in the step's output."""
    try:
        while True:
            try:
                return await attempt()
            except OSError as error:
                if not is_disk_full(error):
                    raise
                output.set_wait(describe(error))
            await asyncio.sleep(RETRY_SECONDS)
    finally:
        output.set_wait("")
