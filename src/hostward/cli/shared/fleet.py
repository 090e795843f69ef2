"""Reads all that a person may see, for `status` and `why`. Only a team's hosts need the hub to be running."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import typer

from hostward.api.host_access import AccessOverview, host_access
from hostward.api.hosts import Host
from hostward.api.names import EMBEDDED_REPLICA, SYSTEM_NAMESPACE
from hostward.api.rosters import AccessRoster, AccessRosterSpec
from hostward.api.schema import OwnResource
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.cli.hub_port import ask_hub
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.store import Store
from hostward.hub.diagnosis.fleet import Fleet, StaticLister, listed_kinds
from hostward.hub.diagnosis.leader_status import leaderless, store_warnings
from hostward.hub.features import FEATURES
from hostward.hub.features.access.host_groups import groups_in_overview
from hostward.hub.features.access.policy import revocation_alerts
from hostward.hub.features.access.revocations import PendingRevocation, pending_revocations
from hostward.hub.policies import load_policies
from hostward.hub.runtime.outdated_replicas import mixed_releases
from hostward.hub.runtime.scope import Scope
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden
from hostward.kube.lease import Lease

POLICIES = load_policies(FEATURES).diagnosis
LISTED_KINDS = listed_kinds(POLICIES)
_PAGE_SIZE = 2000


class FleetWithWarnings(NamedTuple):
    """A fleet as it was read."""

    fleet: Fleet
    warnings: list[str]
    """Why the fleet may be incomplete or out of date."""


def team_asked_for(store: Store, context: typer.Context) -> str:
    """Give the team that -n named, or "" for every team that the person may see."""
    return store.namespace if context.params.get("namespace") else ""


async def read_fleet(store: Store, team: str) -> FleetWithWarnings:
    """Read one team's resources or, with no team, all that the person may list."""
    if team:
        await store.require_team()
    reported = await _read_access(store)  # before the users, or a new user's account would look revoked
    kinds = list(LISTED_KINDS.values())
    found = dict(zip(kinds, await asyncio.gather(*(_list_if_allowed(store, cls, team) for cls in kinds)), strict=True))
    administers = found[Host] is not None
    unread = [cls.KIND.plural for cls, items in found.items() if items is None and (administers or cls.KIND.namespaced)]
    warnings = [f"You may not list {', '.join(unread)}, so nothing is known of those."] if unread else []
    if not administers:
        found[Host] = [decode_object(item, Host) for item in await visible_hosts(store)]
    else:  # for anyone else, the hub has just answered
        warnings += await _leader_warnings(store) + await _store_warnings(store)
    revocations: Callable[[], list[PendingRevocation]] = list
    if reported is not None and found[HostUser] is not None:
        revocations = await _revocations(store, team, reported, found[Host] or (), found[HostUser] or ())
    elif found[HostUser] is not None:
        warnings.append("The hosts' accessrosters cannot be read, so it is not known where a revoked key still works.")
    if administers and team:
        found = {cls: [each for each in items or () if team in each.visible_to_teams] for cls, items in found.items()}
    fleet = Fleet(
        POLICIES,
        {cls: StaticLister(items or ()) for cls, items in found.items()},
        administers=administers,
        default_team=store.namespace,
        find_alerts=lambda fleet: revocation_alerts(revocations(), fleet),
    )
    return FleetWithWarnings(fleet, warnings)


async def _read_access(store: Store) -> AccessOverview | dict[str, AccessRosterSpec] | None:
    """Read the rosters by name or, for someone who may not list those and Hosts, the hub's overview."""
    if await store.may_list(Host) and (rosters := await _list_if_allowed(store, AccessRoster, "")) is not None:
        return {each.name: each.spec for each in rosters}
    if await store.may_list(HostUser, store.namespace):
        with contextlib.suppress(HostwardError):
            return await ask_hub(store, "access", AccessOverview)
    return None


async def _revocations(
    store: Store,
    team: str,
    reported: AccessOverview | dict[str, AccessRosterSpec],
    hosts: Sequence[Host],
    users: Sequence[HostUser],
) -> Callable[[], list[PendingRevocation]]:
    """Give a function that finds the pending revocations of the users that the person may see."""
    if isinstance(reported, AccessOverview):
        overview = reported
        sees_all = False
    else:
        views = tuple(host_access(host) for host in hosts if host.status.access)
        overview = AccessOverview(hosts=views, rosters=reported)
        sees_all = not team and await store.may_list(HostUser)
    by_key = {user.key: user for user in users}
    only_team = "" if sees_all else store.namespace
    return lambda: pending_revocations(groups_in_overview(overview), by_key.get, now(), only_team)


async def _leader_warnings(store: Store) -> list[str]:
    """Warn if no hub leads, or if that cannot be found out."""
    for fields in "", f"metadata.name={Scope().lease}":  # the role hostward-admin has only that one
        with contextlib.suppress(Forbidden):
            leases = await store.client.list(Lease, SYSTEM_NAMESPACE, fields=fields)
            if fields and not leases:  # a hub with a scope has another Lease
                return []
            return leaderless(leases, now()) + mixed_releases(leases, now())
    return [f"You may not list the Leases in {SYSTEM_NAMESPACE}, so it is not known whether a hub runs."]


async def _store_warnings(store: Store) -> list[str]:
    for fields in "", f"metadata.name=replica-{EMBEDDED_REPLICA}":  # the role hostward-admin has only that one
        with contextlib.suppress(Forbidden):
            return store_warnings(await store.client.list(Lease, SYSTEM_NAMESPACE, fields=fields))
    return []


async def _list_if_allowed(store: Store, cls: type[OwnResource], team: str) -> Sequence[Any] | None:
    """List a kind in a team or, with no team, in all teams or else in the person's own.

    Gives None if the person may not list it.
    """
    namespaces = [team] if team or not cls.KIND.namespaced else ["", store.namespace]
    for namespace in namespaces:
        try:
            read = store.client.digest(cls.KIND, lambda item: decode_object(item, cls), namespace, page_size=_PAGE_SIZE)
            return (await read).items
        except Forbidden as error:
            if error.code != 403:
                raise
    return None
