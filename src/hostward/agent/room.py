"""A step's own writes wait for room on a full disk. They are whole or not made, so trying again repeats nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

from hostward.agent.output import Output
from hostward.agent.threads import in_thread
from hostward.base.errors import describe
from hostward.base.files import is_disk_full

R = TypeVar("R")
Args = TypeVarTuple("Args")

LOOK_SECONDS = 5.0


async def with_room(output: Output, write: Callable[[*Args], R], *args: *Args) -> R:
    """For work that blocks."""
    return await until_it_fits(output, lambda: in_thread(write, *args))


async def until_it_fits(output: Output, attempt: Callable[[], Awaitable[R]]) -> R:
    try:
        while True:
            try:
                return await attempt()
            except OSError as error:
                if not is_disk_full(error):
                    raise
                output.waits(describe(error))
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        output.waits("")
