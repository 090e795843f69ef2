"""The page of one host, with its facts, history and tasks."""

import contextlib
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from hostward.api.clusters import HostwardCluster
from hostward.api.host_access import rosters_of
from hostward.api.hosts import WARNINGS, Host
from hostward.api.meta import Resource, find_condition, ready_message
from hostward.api.pools import HostPool
from hostward.api.rosters import Account
from hostward.api.tasks import HostTask
from hostward.api.users import HostUser
from hostward.base.clock import now
from hostward.hub.dashboard.page import Page, PageContext
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import age_order
from hostward.hub.features.access.decide import merged
from hostward.kube.errors import KubeError
from hostward.kube.events import Event

MAX_ENTRIES = 40
MAX_TASKS = 20


class HistoryEntry(NamedTuple):
    """One line of a host's history."""

    at: datetime
    what: str
    detail: str = ""
    is_warning: bool = False


async def detail(ctx: PageContext) -> Page:
    """Show one host."""
    ctx.require(HostPool, Host)
    fleet, caches = ctx.fleet, ctx.shared_state.context.caches
    host = ctx.or_not_found(fleet.get(Host, ctx.path_params["name"]), "host")
    machine = fleet.machine_on(host)
    visible = (fleet.get(HostTask, each.name, each.namespace) for each in caches.tasks_of_host(host.name))
    tasks = sorted(filter(None, visible), key=age_order, reverse=True)
    values: dict[str, object] = {
        "host": host,
        "machine": machine,
        "answer": explain(host, fleet),
        "tasks": tasks[:MAX_TASKS],
    }
    values["older_tasks"] = len(tasks[MAX_TASKS:])
    values["cluster"] = fleet.get(HostwardCluster, machine.cluster_name, machine.namespace) if machine else None
    values["warnings"] = [c for c in host.status.conditions if c.type in WARNINGS and c.status == "True"]
    values["accounts"] = _accounts(ctx, host) if HostUser in ctx.kinds else None
    # Only administrators see a Host's events, which name the teams that have had the host.
    subjects = filter(None, (host if fleet.administers else None, machine))
    from_events = [entry for each in subjects for entry in await _events(ctx, each)]
    details = {entry.detail for entry in from_events}
    entries = [
        *from_events,
        *(entry for entry in _entries_from_resources(host, tasks) if not entry.detail or entry.detail not in details),
    ]
    values["history"] = sorted(entries, key=lambda entry: entry.at, reverse=True)[:MAX_ENTRIES]
    values["older_entries"] = len(entries[MAX_ENTRIES:])
    return Page("host", host.name, values)


def _accounts(ctx: PageContext, host: Host) -> list[Account]:
    caches = ctx.shared_state.context.caches
    unfiltered = caches.hosts.get(host.name)  # a team's view has no rosters
    rosters = filter(None, map(caches.rosters.get, rosters_of(unfiltered.status.access if unfiltered else None)))
    working = (each for roster in rosters for each in roster.spec.accounts if each.opens)
    unexpired = (each for each in working if not 0 < each.expires <= now().timestamp())
    return sorted(merged(unexpired), key=lambda account: account.login)


def _entries_from_resources(host: Host, tasks: list[HostTask]) -> Iterator[HistoryEntry]:
    """Give the history that the host and its tasks record themselves. It outlasts Events, which the store drops."""
    for task in tasks:
        ready = find_condition(task.status.conditions, "Ready")
        succeeded_at = ready.last_transition_time if ready and task.succeeded else None
        if at := succeeded_at or task.metadata.creation_timestamp:
            headline = _headline(ready_message(task.status.conditions))
            yield HistoryEntry(at, task.spec.action, headline or "It has not begun.", task.failed)
    if (link := find_condition(host.status.conditions, "Connected")) and link.last_transition_time:
        is_up = link.status == "True"
        yield HistoryEntry(link.last_transition_time, "Connected" if is_up else "Went offline", is_warning=not is_up)
    if host.metadata.creation_timestamp:
        yield HistoryEntry(host.metadata.creation_timestamp, "Enrolled")


async def _events(ctx: PageContext, about: Resource) -> list[HistoryEntry]:
    namespace, shared_state = about.namespace or "default", ctx.shared_state
    fields = f"involvedObject.uid={about.metadata.uid}"
    if await ctx.viewer.may(Event, namespace):
        with contextlib.suppress(KubeError):
            events = await shared_state.cache.get(
                fields, lambda: shared_state.context.client.list(Event, namespace, fields=fields)
            )
            # Their times are in whole seconds, so only the order of the writes tells which came last.
            newest_first = sorted(events, key=lambda each: int(each.metadata.resource_version), reverse=True)
            return [
                HistoryEntry(each.last_timestamp, each.reason, _headline(each.message), each.type == "Warning")
                for each in newest_first
                if each.last_timestamp
            ]
    return []


def _headline(message: str) -> str:
    return re.sub(":$", ".", message.partition("\n")[0])
