"""Reading all that a user may see, for `status` and `why`. Only a team's hosts need the hub to be running."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

import typer

from hostward.api.hosts import Host
from hostward.api.meta import Resource
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.clock import format_duration, now
from hostward.cli import host_view
from hostward.cli.store import Store
from hostward.hub.diagnosis.explain import ASKED_ABOUT
from hostward.hub.diagnosis.fleet import Fleet, Listed, teams_of
from hostward.hub.scope import Scope
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden
from hostward.kube.lease import Lease

_LEADERLESS = 60
_PAGE = 2000


def team_asked_for(store: Store, context: typer.Context) -> str:
    """With no -n, these commands speak of every team that the user may see."""
    return store.namespace if context.params.get("namespace") else ""


async def read_fleet(store: Store, team: str) -> Fleet:
    kinds = list(ASKED_ABOUT.values())
    found = dict(zip(kinds, await asyncio.gather(*(_readable(store, cls, team) for cls in kinds)), strict=True))
    hosts: Sequence[Any] | None = found[Host]
    if hosts is None:
        found[Host] = [decode_object(item, Host) for item in await host_view.visible_hosts(store)]
    elif team:
        found = {cls: [each for each in items or () if team in teams_of(each)] for cls, items in found.items()}
    return Fleet({cls: Listed(items or ()) for cls, items in found.items()}, administers=hosts is not None)


async def staleness(store: Store) -> list[str]:
    """Every status is as the last hub left it, so a fleet with no hub looks as well as it did then."""
    with contextlib.suppress(Forbidden):
        leases = [
            each for each in await store.client.list(Lease, SYSTEM_NAMESPACE) if each.name.startswith(Scope().lease)
        ]
        times = [each.spec.renew_time for each in leases if each.spec.renew_time]
        held = any(each.spec.holder_identity for each in leases)
        if times and ((idle := (now() - max(times)).total_seconds()) > _LEADERLESS or not held):
            return [f"No hub has led for {format_duration(idle)}, so all this may be out of date. Is the hub running?"]
    return []


async def _readable(store: Store, cls: type[Resource], team: str) -> Sequence[Any] | None:
    """Of the team; with none, of all or else of the user's own. None if the user may read none."""
    for namespace in [team] if team or not cls.KIND.namespaced else ["", store.namespace]:
        try:
            read = store.client.digest(cls.KIND, lambda item: decode_object(item, cls), namespace, page_size=_PAGE)
            return (await read).items
        except Forbidden as error:
            if error.code != 403:
                raise
    return None
