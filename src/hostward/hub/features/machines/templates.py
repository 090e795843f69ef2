"""Says on each HostwardMachineTemplate what a node made from it would offer, for autoscalers that start from zero."""

from collections.abc import Sequence
from typing import Any, get_args

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import ARCHITECTURE_LABEL, is_moving, is_paused
from hostward.api.templates import Architecture, HostwardMachineTemplateStatus, NodeKind
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.scope import Scope
from hostward.kube.controller import Controller

# Each look reads every host, and hardware changes seldom, so hosts are not watched.
_WHILE_KNOWN = 300.0
_WHILE_UNKNOWN = 15.0


def offer_of(hosts: Sequence[Host]) -> HostwardMachineTemplateStatus:
    """The least that any of them has: an autoscaler that counts on more would add nodes that its pods do not fit."""
    if not hosts:
        return HostwardMachineTemplateStatus()
    known = [host.status.facts for host in hosts if host.status.facts.cpus and host.status.facts.memory_bytes]
    cpus, memory = min((f.cpus for f in known), default=0), min((f.memory_bytes for f in known), default=0)
    architectures = {host.labels[ARCHITECTURE_LABEL] for host in hosts}
    only: Any = architectures.pop() if len(architectures) == 1 else None
    return HostwardMachineTemplateStatus(
        capacity={"cpu": str(cpus), "memory": f"{memory >> 10}Ki"} if known else {},
        node_info=NodeKind(architecture=only if only in get_args(Architecture) else None, operating_system="linux"),
    )


def template_controller(context: Context, scope: Scope) -> Controller:
    caches = context.caches

    async def reconcile(key: Key) -> float | None:
        template = caches.machine_templates.get(key.name, key.namespace)
        if template is None or not scope.covers(template) or is_paused(template) or is_moving(template):
            return None
        choice, grants = template.spec.template.spec, caches.grants_of_team(key.namespace)
        pool = caches.pools.get(choice.pool, key.namespace)
        ours = (host for host in caches.hosts.all() if tenancy.is_held_or_granted(host, key.namespace, grants))
        wanted = (host for host in ours if choice.host_selector.matches(host.labels))
        status = offer_of([host for host in wanted if pool.spec.selector.matches(host.labels)] if pool else [])
        await context.client.replace_status(template, status)
        return _WHILE_KNOWN if status.capacity else _WHILE_UNKNOWN

    controller = Controller("templates", reconcile, workers=1)
    controller.watch(caches.machine_templates)
    return controller
