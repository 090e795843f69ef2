"""Finds one of a cluster's API servers that is ready."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from hostward.base.errors import HostwardError
from hostward.base.supervise import cancel
from hostward.kube.client import Client

_READY_SECONDS = 5.0


async def first_ready(urls: Sequence[str], is_ready: Callable[[str], Awaitable[bool]], head_start: float) -> str | None:
    """Give the first server that proves ready, or None if none does.

    The next server is asked once the one before has failed or has had `head_start` seconds. So a dead host costs little
    time, and a server that works is the only one to be asked.
    """
    asked: dict[asyncio.Future[bool], str] = {}
    waiting = list(urls)
    try:
        while waiting or asked:
            if waiting:
                url = waiting.pop(0)
                asked[asyncio.ensure_future(is_ready(url))] = url
            limit = head_start if waiting else None
            answered, _ = await asyncio.wait(asked, timeout=limit, return_when=asyncio.FIRST_COMPLETED)
            for answer in answered:
                url = asked.pop(answer)
                if answer.result():
                    return url
    finally:
        await cancel(*asked)
    return None


async def answers_ready(client: Client) -> bool:
    """Ask a server for `/readyz`."""
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await client.request("GET", "/readyz")
    except (HostwardError, TimeoutError):
        return False
    return True
