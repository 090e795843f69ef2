"""Reading hosts, also for a team that may not list them all."""

import asyncio
import contextlib
from collections.abc import Collection

import msgspec

from hostward.api.hosts import SHUTDOWN_LIMITED, Host
from hostward.base.errors import HostwardError
from hostward.cli.hub_port import ask_hub
from hostward.cli.store import Store
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden


class _Answer(msgspec.Struct):
    items: list[msgspec.Raw] = []


async def visible_hosts(store: Store, name: str = "") -> list[msgspec.Raw]:
    """Every host, or the one of that name if the store lets the user read Hosts; else all those of the team."""
    try:
        return (await store.client.snapshot(Host.KIND, fields=f"metadata.name={name}" if name else "")).items
    except Forbidden as error:
        if error.code != 403:
            raise
    return (await ask_hub(store, "hosts", _Answer)).items


async def shutdown_warnings(store: Store, names: Collection[str]) -> list[str]:
    """Those of these hosts, if they can be had quickly: a team may not reach the hub's web port."""
    with contextlib.suppress(HostwardError, TimeoutError):
        async with asyncio.timeout(3):
            items = await visible_hosts(store, next(iter(names)) if len(names) == 1 else "")
        return [
            f"Warning: host {host.name}: {each.message}"
            for host in (decode_object(item, Host) for item in items)
            for each in host.status.conditions
            if host.name in names and (each.type, each.status) == (SHUTDOWN_LIMITED, "True")
        ]
    return []
