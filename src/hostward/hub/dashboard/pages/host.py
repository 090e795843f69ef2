"""One host: its facts, history and tasks."""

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
from hostward.hub.dashboard.visit import Page, Visit
from hostward.hub.diagnosis.explain import explain
from hostward.hub.diagnosis.fleet import age_order
from hostward.hub.features.access.decide import merged
from hostward.kube.errors import KubeError
from hostward.kube.events import Event

MOST_ENTRIES = 40
MOST_TASKS = 20


class Entry(NamedTuple):
    at: datetime
    what: str
    detail: str = ""
    is_warning: bool = False


async def detail(visit: Visit) -> Page:
    visit.require(HostPool, Host)
    fleet, caches = visit.fleet, visit.sources.context.caches
    host = visit.found(fleet.get(Host, visit.parts["name"]), "host")
    machine = fleet.machine_on(host)
    its = (fleet.get(HostTask, each.name, each.namespace) for each in caches.tasks_of_host(host.name))
    tasks = sorted(filter(None, its), key=age_order, reverse=True)
    values: dict[str, object] = {
        "host": host,
        "machine": machine,
        "answer": explain(host, fleet),
        "tasks": tasks[:MOST_TASKS],
    }
    values["older_tasks"] = len(tasks[MOST_TASKS:])
    values["cluster"] = machine and fleet.get(HostwardCluster, machine.cluster_name, machine.namespace)
    values["warnings"] = [c for c in host.status.conditions if c.type in WARNINGS and c.status == "True"]
    values["accounts"] = _accounts(visit, host) if HostUser in visit.kinds else None
    # A Host's events name the teams that have held it.
    subjects = filter(None, (host if fleet.administers else None, machine))
    told = [entry for each in subjects for entry in await _events(visit, each)]
    details = {entry.detail for entry in told}
    entries = [*told, *(entry for entry in _known(host, tasks) if not entry.detail or entry.detail not in details)]
    values["history"] = sorted(entries, key=lambda entry: entry.at, reverse=True)[:MOST_ENTRIES]
    values["older_entries"] = len(entries[MOST_ENTRIES:])
    return Page("host", host.name, values)


def _accounts(visit: Visit, host: Host) -> list[Account]:
    caches = visit.sources.context.caches
    whole = caches.hosts.get(host.name)  # a team's view has no rosters
    rosters = filter(None, map(caches.rosters.get, rosters_of(whole.status.access if whole else None)))
    working = (each for roster in rosters for each in roster.spec.accounts if each.opens)
    unexpired = (each for each in working if not 0 < each.expires <= now().timestamp())
    return sorted(merged(unexpired), key=lambda account: account.login)


def _known(host: Host, tasks: list[HostTask]) -> Iterator[Entry]:
    """The store drops old events. These times are in the resources, and so last."""
    for task in tasks:
        ready = find_condition(task.status.conditions, "Ready")
        if at := (ready and task.succeeded and ready.last_transition_time) or task.metadata.creation_timestamp:
            said = _headline(ready_message(task.status.conditions))
            yield Entry(at, task.spec.action, said or "It has not begun.", task.failed)
    if (link := find_condition(host.status.conditions, "Connected")) and link.last_transition_time:
        is_up = link.status == "True"
        yield Entry(link.last_transition_time, "Connected" if is_up else "Went offline", is_warning=not is_up)
    if host.metadata.creation_timestamp:
        yield Entry(host.metadata.creation_timestamp, "Enrolled")


async def _events(visit: Visit, about: Resource) -> list[Entry]:
    namespace, sources = about.namespace or "default", visit.sources
    fields = f"involvedObject.uid={about.metadata.uid}"
    if await visit.viewer.may(Event, namespace):
        with contextlib.suppress(KubeError):
            events = await sources.recent.get(
                fields, lambda: sources.context.client.list(Event, namespace, fields=fields)
            )
            # Their times are in whole seconds, so only the order of the writes tells which came last.
            newest_first = sorted(events, key=lambda each: int(each.metadata.resource_version), reverse=True)
            return [
                Entry(each.last_timestamp, each.reason, _headline(each.message), each.type == "Warning")
                for each in newest_first
                if each.last_timestamp
            ]
    return []


def _headline(message: str) -> str:
    return re.sub(":$", ".", message.partition("\n")[0])
