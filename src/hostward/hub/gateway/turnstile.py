"""Spreads a burst of work over turns of the event loop.

One changed user wakes every connection. Were all served in one turn, nothing else would run for seconds, and a lease
takes many turns to renew.
"""

import asyncio

_IN_ONE_TURN = 100


class Turnstile:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_IN_ONE_TURN)

    async def go_through(self) -> None:
        """In the order of coming."""
        async with self._places:
            await asyncio.sleep(0)
