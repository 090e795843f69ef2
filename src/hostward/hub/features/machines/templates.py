"""Writes on each HostwardMachineTemplate the capacity of its nodes, for autoscalers that scale from zero."""

from collections.abc import Sequence
from typing import Any, get_args

from hostward.api.hosts import Host
from hostward.api.names import ARCHITECTURE_LABEL, is_moving
from hostward.api.templates import Architecture, HostwardMachineTemplate, HostwardMachineTemplateStatus, NodeKind
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context

# Each pass reads every host, and hardware changes seldom, so hosts are not watched.
_RECHECK_WHEN_KNOWN = 300.0
_RECHECK_WHILE_UNKNOWN = 15.0


def least_capacity_of(hosts: Sequence[Host]) -> HostwardMachineTemplateStatus:
    """Give the least capacity among the hosts. With more, an autoscaler would add nodes that are too small."""
    if not hosts:
        return HostwardMachineTemplateStatus()
    known = [host.status.facts for host in hosts if host.status.facts.cpus and host.status.facts.memory_bytes]
    cpus = min((facts.cpus for facts in known), default=0)
    memory = min((facts.memory_bytes for facts in known), default=0)
    architectures = {host.labels[ARCHITECTURE_LABEL] for host in hosts}
    only: Any = architectures.pop() if len(architectures) == 1 else None
    return HostwardMachineTemplateStatus(
        capacity={"cpu": str(cpus), "memory": f"{memory >> 10}Ki"} if known else {},
        node_info=NodeKind(architecture=only if only in get_args(Architecture) else None, operating_system="linux"),
    )


async def reconcile_template(context: Context, template: HostwardMachineTemplate) -> float | None:
    """Write the capacity of the hosts that a machine made from the template could get."""
    if is_moving(template):
        return None
    caches, team = context.caches, template.namespace
    choice = template.spec.template.spec
    grants = caches.grants_of_team(team)
    hosts = []
    if pool := caches.pools.get(choice.pool, team):
        available = (host for host in caches.hosts.all() if tenancy.is_held_or_granted(host, team, grants))
        matching = (host for host in available if choice.host_selector.matches(host.labels))
        hosts = [host for host in matching if pool.spec.selector.matches(host.labels)]
    status = least_capacity_of(hosts)
    await context.client.replace_status(template, status)
    return _RECHECK_WHEN_KNOWN if status.capacity else _RECHECK_WHILE_UNKNOWN
