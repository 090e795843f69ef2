"""Whether a definition can lend, and how it stands. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from ipaddress import IPv4Address

from msgspec.structs import replace

from hostward.api.address_plan import AddressPlan, fault_in
from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.meta import Condition, find_condition
from hostward.api.names import FORCE_DELETE, is_paused
from hostward.api.network_bindings import Bindings, bindings_of
from hostward.api.network_definitions import DHCP_SERVING, AddressLease, NetworkDefinition
from hostward.base.text import counted
from hostward.hub.features.networks.allocation import is_held
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import Cause, condition


def age(definition: NetworkDefinition) -> tuple[object, ...]:
    return definition.metadata.creation_timestamp, definition.name


def why_closed(
    definition: NetworkDefinition, neighbours: Collection[NetworkDefinition], lending: Collection[str]
) -> Cause | None:
    """Why it lends no new address. `lending`: which of it and its site's other definitions have leases.

    Of two that overlap, the one with leases goes on, and else the older. If both have leases, neither does.
    """
    if definition.deleting:
        return Cause("Deleting", f"The network {definition.name} is being deleted.")
    if hold := hold_of(definition):
        return Cause(hold.reason, hold.message)
    if is_paused(definition):
        return Cause("Paused", f"The network {definition.name} is paused.")
    if fault := fault_in(definition.spec):
        return Cause("Invalid", fault)
    plan = AddressPlan(definition.spec)
    for other in neighbours:
        goes_first = other.name in lending or (definition.name not in lending and age(other) < age(definition))
        if goes_first and plan.overlaps(theirs := AddressPlan(other.spec)):
            advice = "Change one's range or, if they are in different places, give them different sites."
            return Cause("Overlap", f"The range {plan} overlaps {theirs}, of the network {other.name}. {advice}")
    return None


def with_lease_time(record: Bindings, definition: NetworkDefinition, now: datetime) -> Bindings:
    seconds, until = definition.spec.dhcp.lease_seconds if definition.spec.dhcp else 0, record.longer_until
    if seconds < record.lease_seconds:
        until = max(until or now, now + timedelta(seconds=record.lease_seconds))
    return replace(record, lease_seconds=seconds, longer_until=until)


def end_of_rest(definition: NetworkDefinition, now: datetime) -> datetime:
    """Until when a host may go on using an address that is given up now."""
    record = with_lease_time(bindings_of(definition), definition, now)
    return max(record.longer_until or now, now + timedelta(seconds=record.lease_seconds))


def rival_for_interface(definition: NetworkDefinition, served: Collection[NetworkDefinition]) -> str:
    """An older network on the same NIC of the same DHCP host. The two would share one segment's requests."""
    own = definition.spec.dhcp
    same = (each for each in served if own and each.spec.dhcp and each.spec.dhcp.interface == own.interface)
    return next((each.name for each in sorted(same, key=age) if age(each) < age(definition)), "")


def why_no_relay(definition: NetworkDefinition, server: str, plan: AddressPlan, other_teams: bool) -> str:
    """A relay passes on every request on the wire, so its team must be alone there."""
    address = IPv4Address(server)
    unusable = address.is_loopback or address.is_link_local or address.is_multicast or address.is_reserved
    if unusable or int(address) < 2**24 or address in (plan.network.network_address, plan.network.broadcast_address):
        return f"{server} cannot be a DHCP server's address."
    if not definition.spec.dhcp:
        return f"The network {definition.name} has no DHCP host that could relay."
    if plan.kept.get(server) == "the DHCP host's own":
        return f"{server} is the address of the relay itself."
    return "Another team is on this network, and a relay would take its hosts' requests too." if other_teams else ""


@dataclass(frozen=True)
class Seen:
    definition: NetworkDefinition
    bindings: Bindings
    plan: AddressPlan
    leases: Collection[AddressLease]
    closed: Cause | None = None
    dhcp_host: Host | None = None
    rival: str = ""

    @property
    def may_go(self) -> bool:
        in_use = self.bindings.bound or any(map(is_held, self.leases))
        return FORCE_DELETE in self.definition.metadata.annotations or not in_use


def readiness(seen: Seen) -> Condition:
    """The first row that fits decides."""
    name, held = seen.definition.name, list(filter(is_held, seen.leases))
    if seen.definition.deleting:
        users = f"{counted(len(seen.bindings.bound), 'pool')} and {counted(len(held), 'lease')}"
        message = f"It waits for {users} to go. To stop waiting: hostward network undefine {name} --force"
        return condition("Ready", False, "Deleting", message)
    if why := seen.closed or _misplaced(seen, held) or _dhcp_trouble(seen):
        return condition("Ready", False, *why)
    if not seen.plan.count_free(lease.spec.address for lease in seen.leases):
        resting = f" {len(seen.leases) - len(held):,} rest, until their DHCP leases have run out."
        return condition("Ready", True, "Exhausted", f"No address is free.{resting * (len(held) < len(seen.leases))}")
    return condition("Ready", True, "Lending", f"It lends {seen.plan}.")


def _misplaced(seen: Seen, held: list[AddressLease]) -> Cause | None:
    for spec in (lease.spec for lease in held):
        if words := seen.plan.objection(spec.address, spec.mac):
            free = f"hostward network free {spec.definition} {spec.address}"
            message = f"{spec.address} is {words}, but host {spec.holder.host} has it. To give that another: {free}"
            return Cause("AddressInUse", message)
    return None


def _dhcp_trouble(seen: Seen) -> Cause | None:
    dhcp, host = seen.definition.spec.dhcp, seen.dhcp_host
    if dhcp is None:
        return None
    if host is None or host.southbound or not host.trusted or is_paused(host):
        message = f"Its DHCP host {dhcp.host} must be enrolled with Hostward's agent, approved and not paused."
        return Cause("DhcpHostMissing", message)
    if seen.rival:
        return Cause("InterfaceTaken", f"{dhcp.interface} of {dhcp.host} already serves the network {seen.rival}.")
    if host.status.link is None:
        return Cause(
            "DhcpHostOffline", f"Its DHCP host {dhcp.host} is offline. If it runs, it serves what it last heard."
        )
    serving = find_condition(seen.definition.status.conditions, DHCP_SERVING)
    if serving is None or serving.observed_generation != seen.definition.metadata.generation:
        return Cause("DhcpStarting", f"Its DHCP host {dhcp.host} has yet to answer.")
    if serving.status != "True":
        return Cause("DhcpFailed", serving.message)
    if (pool := host.spec.pool) and tenancy.is_dhcp_host_of_others(pool.namespace, [seen.definition]):
        message = f"The team {pool.namespace} holds its DHCP host {dhcp.host}, and so can change what others are told."
        return Cause("DhcpHostLent", message)
    return None
