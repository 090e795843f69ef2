"""A decision about a machine, as its status and its events."""

import logging
from typing import Any

from hostward.api.clusters import Initialization
from hostward.api.machines import MachinePhase
from hostward.api.meta import find_condition
from hostward.api.names import attempt_of
from hostward.hub.features.machines.adoption import adopted_by
from hostward.hub.features.machines.decide import (
    Decision,
    Observed,
)
from hostward.hub.features.machines.drift import node_address_of
from hostward.hub.features.machines.install_check import checked_conditions
from hostward.hub.features.machines.plan import endpoint_of
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.host_addresses import machine_addresses
from hostward.hub.runtime.ownership import pause_conditions
from hostward.hub.runtime.status import condition, save_status

log = logging.getLogger(__name__)


async def save_decision(context: Context, seen: Observed, decision: Decision) -> None:
    machine = seen.machine
    ready = condition("Ready", decision.ready, decision.reason, decision.message)
    conditions = [ready, *checked_conditions(seen), *pause_conditions(machine, seen.effective.owner_cluster)]
    fields = _status_fields(seen) | {"node_stays": decision.phase is MachinePhase.DELETING and machine.lets_go}
    await save_status(context.client, machine, conditions, phase=decision.phase, **fields)
    if decision.phase != machine.status.phase:
        log.info("Machine %s is %s", machine.key, decision.phase)
        events = context.events
        announce = events.warning if decision.phase is MachinePhase.FAILED else events.normal
        announce(machine, decision.reason, decision.message)
    before = find_condition(machine.status.conditions, "Ready")
    if decision.reason == "CheckFailed" and not (before and before.reason == decision.reason):
        context.events.warning(machine, decision.reason, decision.message)


def _status_fields(seen: Observed) -> dict[str, Any]:
    machine, host, cluster = seen.machine, seen.host, seen.cluster
    fields = {
        "cluster": machine.spec.cluster or "",
        "host": host.name if host else "",
        "node": seen.node.name if seen.node else machine.status.node,
        "task": seen.task.name if seen.task else machine.status.task,
        "node_address": node_address_of(machine, host, seen.node),
        "attempt": attempt_of(machine),
        "control_plane": seen.node.is_control_plane if seen.node else machine.status.control_plane,
        "adopted": machine.status.adopted or (adopted_by(seen.task) if machine.spec.adopt is not None else None),
        "initialization": Initialization(provisioned=bool(machine.spec.provider_id)),
    }
    # A move drops the facts, and an outage hides the Node. Neither takes an address away.
    addresses = machine_addresses(host, seen.node, endpoint_of(seen.effective, cluster)) if host else ()
    if not machine.status.addresses or any(each.type != "Hostname" for each in addresses):
        fields["addresses"] = addresses
    if host and cluster and seen.effective.managed:
        # A Machine is never moved, so one that asked for a domain stays in it even if its host is labelled anew.
        fields["failure_domain"] = seen.effective.failure_domain or host.labels.get(
            cluster.spec.failure_domain_label, ""
        )
    return fields
