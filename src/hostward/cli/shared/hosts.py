"""Reads hosts for any command, also for a team that may not list them all."""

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
    """Give every host, or the one named. A user who may not read Hosts gets all of the team's, from the hub."""
    try:
        return (await store.client.snapshot(Host.KIND, fields=f"metadata.name={name}" if name else "")).items
    except Forbidden as error:
        if error.code != 403:
            raise
    return (await ask_hub(store, "hosts", _Answer)).items


async def shutdown_warnings(store: Store, names: Collection[str]) -> list[str]:
    """Give these hosts' ShutdownLimited warnings, or none if they cannot be had within a few seconds."""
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
