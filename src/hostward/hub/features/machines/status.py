"""Writes a decision about a machine to its status, and records the Events that go with it."""

import logging
from typing import Any

from hostward.api.clusters import Initialization
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import MachinePhase, Role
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

_QUEUED = (MachineReason.WAITING_FOR_CONTROL_PLANE, MachineReason.WAITING_FOR_DELIVERY)


async def save_decision(context: Context, observed: Observed, decision: Decision) -> None:
    """Save the decision and what was observed. A change of phase and a failed check also get an Event."""
    machine = observed.machine
    ready = condition("Ready", decision.ready, decision.reason, decision.message)
    conditions = [ready, *checked_conditions(observed), *pause_conditions(machine, observed.effective.owner_cluster)]
    fields = _status_fields(observed)
    fields["node_stays"] = decision.phase is MachinePhase.DELETING and machine.lets_go
    fields["queued_to_join"] = machine.spec.role is Role.CONTROL_PLANE and decision.reason in _QUEUED
    await save_status(context.client, machine, conditions, phase=decision.phase, **fields)
    if decision.phase != machine.status.phase:
        log.info("Machine %s is %s", machine.key, decision.phase)
        events = context.events
        announce = events.warning if decision.phase is MachinePhase.FAILED else events.normal
        announce(machine, decision.reason, decision.message)
    before = find_condition(machine.status.conditions, "Ready")
    if decision.reason == MachineReason.CHECK_FAILED and not (before and before.reason == decision.reason):
        context.events.warning(machine, decision.reason, decision.message)


def _status_fields(observed: Observed) -> dict[str, Any]:
    machine, host, cluster = observed.machine, observed.host, observed.cluster
    fields: dict[str, Any] = {
        "cluster": machine.spec.cluster or "",
        "host": host.name if host else "",
        "node": observed.node.name if observed.node else machine.status.node,
        "task": observed.task.name if observed.task else machine.status.task,
        "node_address": node_address_of(machine, host, observed.node),
        "attempt": attempt_of(machine),
        "control_plane": observed.node.is_control_plane if observed.node else machine.status.control_plane,
        "initialization": Initialization(provisioned=bool(machine.spec.provider_id)),
    }
    if machine.spec.adopt is not None:
        fields["adopted"] = machine.status.adopted or adopted_by(observed.task)
    # A move drops the facts, and an outage hides the Node. Neither takes an address away.
    addresses = machine_addresses(host, observed.node, endpoint_of(observed.effective, cluster)) if host else ()
    if not machine.status.addresses or any(each.type != "Hostname" for each in addresses):
        fields["addresses"] = addresses
    if host and cluster and observed.effective.managed:
        # A Machine is never moved, so one that asked for a domain stays in it even if its host is labelled anew.
        fields["failure_domain"] = observed.effective.failure_domain or host.labels.get(
            cluster.spec.failure_domain_label, ""
        )
    return fields
