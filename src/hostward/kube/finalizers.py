"""Adds and removes finalizers. Each edit carries the UID and version, so it never loses another's entry."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hostward.api.meta import Resource
from hostward.kube.client import Client
from hostward.kube.errors import NotFound

T = TypeVar("T", bound=Resource)


async def add_finalizer(client: Client, obj: T, name: str) -> T:
    if name in obj.metadata.finalizers:
        return obj
    return await client.patch(obj, {"metadata": {"finalizers": [*obj.metadata.finalizers, name]}})


async def remove_finalizer(client: Client, obj: Resource, name: str) -> None:
    if name in obj.metadata.finalizers:
        others = [entry for entry in obj.metadata.finalizers if entry != name]
        with contextlib.suppress(NotFound):
            await client.patch(obj, {"metadata": {"finalizers": others}})


async def finalized(
    client: Client,
    obj: T,
    name: str,
    *,
    live: Callable[[T], Awaitable[float | None]],
    cleanup: Callable[[T], Awaitable[bool]],
    recheck: float = 30,
) -> float | None:
    """Reconcile an object so that `live` never acts on it unless `cleanup` is sure to run.

    `cleanup` must be safe to repeat. Until it gives True it runs on each change, and every `recheck` seconds.
    """
    ours = name in obj.metadata.finalizers
    if not obj.deleting:
        if ours:
            return await live(obj)
        await add_finalizer(client, obj, name)  # its watch event brings the next pass
    elif ours:
        if not await cleanup(obj):
            return recheck
        await remove_finalizer(client, obj, name)
    return None
