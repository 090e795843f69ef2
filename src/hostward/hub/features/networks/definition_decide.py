"""Decides whether a NetworkDefinition can lease addresses, and what its Ready condition says.

This module does no I/O.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import IPv4Address

from msgspec.structs import replace

from hostward.api.address_plan import AddressPlan, validation_error
from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.meta import Condition, find_condition
from hostward.api.names import FORCE_DELETE, is_paused
from hostward.api.network_bindings import Bindings
from hostward.api.network_definitions import DHCP_SERVING, AddressLease, NetworkDefinition
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.base.text import counted
from hostward.hub.features.networks.allocation import is_active
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import Cause, condition


def creation_order(definition: NetworkDefinition) -> tuple[object, ...]:
    """Give a key that sorts definitions from the oldest to the newest."""
    return definition.metadata.creation_timestamp, definition.name


def why_closed(
    definition: NetworkDefinition, neighbours: Collection[NetworkDefinition], with_leases: Collection[str]
) -> Cause | None:
    """Say why a definition leases no new address, or give None if it does.

    `with_leases` names those among it and its site's other definitions that have leases. Of two that overlap, the one
    with leases continues, and else the older. If both have leases, neither does.
    """
    if definition.deleting:
        return Cause(NetworkDefinitionReason.DELETING, f"The network {definition.name} is being deleted.")
    if hold := hold_of(definition):
        return Cause(hold.reason, hold.message)
    if is_paused(definition):
        return Cause(NetworkDefinitionReason.PAUSED, f"The network {definition.name} is paused.")
    if fault := validation_error(definition.spec):
        return Cause(NetworkDefinitionReason.INVALID, fault)
    plan = AddressPlan(definition.spec)
    for other in neighbours:
        goes_first = other.name in with_leases or (
            definition.name not in with_leases and creation_order(other) < creation_order(definition)
        )
        if goes_first and plan.overlaps(theirs := AddressPlan(other.spec)):
            advice = "Change one's range or, if they are in different places, give them different sites."
            return Cause(
                NetworkDefinitionReason.OVERLAP,
                f"The range {plan} overlaps {theirs}, of the network {other.name}. {advice}",
            )
    return None


def with_lease_time(bindings: Bindings, definition: NetworkDefinition, now: datetime) -> Bindings:
    """Record the definition's DHCP lease time and, if that was lowered, how long the longer leases may last."""
    seconds = definition.spec.dhcp.lease_seconds if definition.spec.dhcp else 0
    longer_until = bindings.longer_until
    if seconds < bindings.lease_seconds:
        longer_until = max(longer_until or now, now + timedelta(seconds=bindings.lease_seconds))
    return replace(bindings, lease_seconds=seconds, longer_until=longer_until)


def reusable_at(definition: NetworkDefinition, bindings: Bindings, now: datetime) -> datetime:
    """Give the time until which a host may go on using an address that is released now."""
    bindings = with_lease_time(bindings, definition, now)
    return max(bindings.longer_until or now, now + timedelta(seconds=bindings.lease_seconds))


def rival_for_interface(definition: NetworkDefinition, served: Collection[NetworkDefinition]) -> str:
    """Name an older network on the same NIC of the same DHCP host. The two would share one segment's requests."""
    own = definition.spec.dhcp
    same = (each for each in served if own and each.spec.dhcp and each.spec.dhcp.interface == own.interface)
    return next(
        (each.name for each in sorted(same, key=creation_order) if creation_order(each) < creation_order(definition)),
        "",
    )


def why_no_relay(definition: NetworkDefinition, server: str, plan: AddressPlan, has_other_teams: bool) -> str:
    """Say why DHCP cannot be relayed to this server. A relay forwards every request, so its team must be alone."""
    address = IPv4Address(server)
    unusable = address.is_loopback or address.is_link_local or address.is_multicast or address.is_reserved
    if unusable or int(address) < 2**24 or address in (plan.network.network_address, plan.network.broadcast_address):
        return f"{server} cannot be a DHCP server's address."
    if not definition.spec.dhcp:
        return f"The network {definition.name} has no DHCP host that could relay."
    if server in plan.dhcp_host_addresses:
        return f"{server} is the address of the relay itself."
    return "Another team is on this network, and a relay would take its hosts' requests too." if has_other_teams else ""


@dataclass(frozen=True)
class Observed:
    """All that a definition's status is decided from."""

    definition: NetworkDefinition
    bindings: Bindings
    plan: AddressPlan
    leases: Collection[AddressLease]
    closed: Cause | None = None
    dhcp_host: Host | None = None
    rival: str = ""

    @property
    def may_be_deleted(self) -> bool:
        """Whether nothing uses the network, or its deletion was forced."""
        in_use = self.bindings.bound or any(map(is_active, self.leases))
        return FORCE_DELETE in self.definition.metadata.annotations or not in_use


def readiness(observed: Observed) -> Condition:
    """Decide the definition's Ready condition."""
    name = observed.definition.name
    active = list(filter(is_active, observed.leases))
    if observed.definition.deleting:
        users = f"{counted(len(observed.bindings.bound), 'pool')} and {counted(len(active), 'lease')}"
        message = f"It waits for {users} to go. To stop waiting: hostward network undefine {name} --force"
        return condition("Ready", False, NetworkDefinitionReason.DELETING, message)
    if why := observed.closed or _misplaced_lease(observed, active) or _dhcp_problem(observed):
        return condition("Ready", False, *why)
    if not observed.plan.count_free(lease.spec.address for lease in observed.leases):
        message = "No address is free."
        if released := len(observed.leases) - len(active):
            message += f" {released:,} were released, and can be reused once their DHCP leases have expired."
        return condition("Ready", True, NetworkDefinitionReason.EXHAUSTED, message)
    return condition("Ready", True, NetworkDefinitionReason.LENDING, f"It lends {observed.plan}.")


def _misplaced_lease(observed: Observed, active: list[AddressLease]) -> Cause | None:
    for spec in (lease.spec for lease in active):
        if words := observed.plan.objection(spec.address, spec.mac):
            free = f"hostward network free {spec.definition} {spec.address}"
            message = f"{spec.address} is {words}, but host {spec.holder.host} has it. To give that another: {free}"
            return Cause(NetworkDefinitionReason.ADDRESS_IN_USE, message)
    return None


def _dhcp_problem(observed: Observed) -> Cause | None:
    dhcp, host = observed.definition.spec.dhcp, observed.dhcp_host
    if dhcp is None:
        return None
    if host is None or host.southbound or not host.trusted or is_paused(host):
        message = f"Its DHCP host {dhcp.host} must be enrolled with Hostward's agent, approved and not paused."
        return Cause(NetworkDefinitionReason.DHCP_HOST_MISSING, message)
    if observed.rival:
        return Cause(
            NetworkDefinitionReason.INTERFACE_TAKEN,
            f"{dhcp.interface} of {dhcp.host} already serves the network {observed.rival}.",
        )
    if host.status.link is None:
        return Cause(
            NetworkDefinitionReason.DHCP_HOST_OFFLINE,
            f"Its DHCP host {dhcp.host} is offline. If it runs, it serves what it last heard.",
        )
    serving = find_condition(observed.definition.status.conditions, DHCP_SERVING)
    if serving is None or serving.observed_generation != observed.definition.metadata.generation:
        return Cause(NetworkDefinitionReason.DHCP_STARTING, f"Its DHCP host {dhcp.host} has yet to answer.")
    if serving.status != "True":
        return Cause(NetworkDefinitionReason.DHCP_FAILED, serving.message)
    if (pool := host.spec.pool) and tenancy.is_dhcp_host_of_others(pool.namespace, [observed.definition]):
        message = f"The team {pool.namespace} holds its DHCP host {dhcp.host}, and so can change what others are told."
        return Cause(NetworkDefinitionReason.DHCP_HOST_LENT, message)
    return None
