"""An administrator's verbs for the networks that this hub lends, and for their addresses and bindings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from hostward.api.address_plan import AddressPlan, validation_error
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import is_paused
from hostward.api.network_bindings import NetworkBindingTable, bindings_of
from hostward.api.network_definitions import (
    MAX_RESERVED,
    AddressLease,
    Dhcp,
    NetworkDefinition,
    NetworkDefinitionSpec,
    Reserved,
    User,
    lease_name,
)
from hostward.base.errors import HostwardError, InputError
from hostward.hub.features.networks.actions import writes
from hostward.kube.access_review import is_allowed
from hostward.kube.client import Client, retry_on_conflict


@dataclass(frozen=True)
class DefinitionEdit:
    """The changes to a definition. What is not given stays as it is."""

    default_team: str
    """The team that may use a new definition, if `teams` is not given."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields of the spec to set, but for `users` and `dhcp`."""
    teams: Sequence[str] | None = None
    dhcp: Dhcp | None = None
    """The host and NIC that are to serve DHCP."""
    turns_dhcp_off: bool = False
    lease_time: str | None = None


async def require_definition(client: Client, name: str) -> NetworkDefinition:
    """Read a definition, or raise InputError if there is none."""
    if found := await client.get(NetworkDefinition, name):
        return found
    raise InputError(f"There is no network definition {name}. See: hostward network definitions")


async def check_dhcp_host(client: Client, dhcp: Dhcp) -> str:
    """Refuse a DHCP host that does not exist. Give a warning if it has not reported the NIC, and else ""."""
    host = await client.get(Host, dhcp.host)
    if host is None:
        raise InputError(f"There is no host {dhcp.host}. See: hostward host list")
    nics = [nic.name for nic in host.status.facts.nics]
    if nics and dhcp.interface not in nics:
        return f"{dhcp.host} has not reported a NIC {dhcp.interface}. It has: {', '.join(nics)}."
    return ""


async def define(client: Client, name: str, edit: DefinitionEdit) -> writes.Saved[NetworkDefinition]:
    """Create or change a definition, unless that makes it invalid or overlap another of its site."""

    async def attempt() -> writes.Saved[NetworkDefinition]:
        existing = await client.get(NetworkDefinition, name)
        if existing:
            old = existing.spec
        elif "cidr" in edit.fields:
            users = (User(kind="Team", name=edit.default_team),)
            old = NetworkDefinitionSpec(cidr=edit.fields["cidr"], site=edit.fields.get("site"), users=users)
        else:
            raise InputError("Give the network: --cidr 10.20.0.0/24")
        team_names = old.teams if edit.teams is None else edit.teams
        teams = [User(kind="Team", name=team) for team in team_names]
        other_users = [user for user in old.users if user.kind != "Team"]
        spec = replace(old, **edit.fields, users=(*teams, *other_users), dhcp=_edited_dhcp(old.dhcp, edit))
        if (spec.cidr, spec.site) != (old.cidr, old.site):
            raise InputError(f"The cidr and site of {name} cannot be changed. Define another network.")
        await _check_spec(client, name, spec)
        return await writes.save_spec(client, NetworkDefinition(metadata=ObjectMeta(name=name), spec=spec), existing)

    return await retry_on_conflict(attempt)


async def bound_pools(client: Client, definition: NetworkDefinition) -> list[str]:
    """Name the pools that are bound to a network, each as hub.team.pool."""
    return list(bindings_of(definition, await client.get(NetworkBindingTable, definition.name)).bound)


async def check_undefine(client: Client, definition: NetworkDefinition, *, force: bool) -> None:
    """Refuse to delete a definition to which pools are bound, unless that is forced."""
    if not force and (pools := await bound_pools(client, definition)):
        named = ", ".join(pools[:3]) + (", ..." if pools[3:] else "")
        advice = "Have their teams detach them, or add --force."
        raise InputError(f"Pools are bound to {definition.name}: {named}. {advice}")


async def undefine(client: Client, definition: NetworkDefinition, *, force: bool) -> None:
    """Delete a definition. The hub keeps it until no pool or lease uses it, unless that is forced."""
    await writes.delete(client, definition, force=force)


async def check_unbind(client: Client, definition: NetworkDefinition, *, is_callers_pool: bool) -> bool:
    """Make the checks that the broker makes before it unbinds a pool, and say whether it would unbind this one.

    The unbinding itself is a request to the broker, because only the hub writes a network's bindings.
    """
    if not (is_callers_pool or await is_allowed(client, "update", definition)):
        return False
    if is_paused(definition):
        raise HostwardError(f"The network {definition.name} is paused.")
    return True


async def reserve(client: Client, name: str, request: Reserved) -> Reserved:
    """Reserve an address, and give the reservation. A request with an empty address gets the last free one."""

    async def attempt() -> Reserved:
        definition = await require_definition(client, name)
        leases = {
            lease.spec.address: lease for lease in await client.list(AddressLease) if lease.spec.definition == name
        }
        reservation = _place_reservation(definition.spec, request, leases)
        if reservation not in definition.spec.reserved:
            await client.patch(definition, {"spec": {"reserved": [*definition.spec.reserved, reservation]}})
        return reservation

    reserved = await retry_on_conflict(attempt)
    # The broker looks at the reservations again after it has created a lease, so one of the two sees the other.
    lease = await client.get(AddressLease, lease_name(name, reserved.address))
    if lease and lease.spec.mac.lower() != reserved.mac:
        advice = f"To give that another: hostward network free {name} {reserved.address}"
        raise HostwardError(f"{reserved.address} is reserved, but has just gone to a host. {advice}")
    return reserved


async def unreserve(client: Client, name: str, address: str) -> None:
    """Remove the reservation of an address."""

    async def attempt() -> None:
        definition = await require_definition(client, name)
        others = [each for each in definition.spec.reserved if each.address != address]
        await client.patch(definition, {"spec": {"reserved": others}})

    await retry_on_conflict(attempt)


async def end_lease(client: Client, lease: AddressLease) -> None:
    """Delete a lease, which frees its address at once."""
    await client.delete(lease)


def _edited_dhcp(old: Dhcp | None, edit: DefinitionEdit) -> Dhcp | None:
    dhcp = None if edit.turns_dhcp_off else old
    if edit.dhcp:
        dhcp = replace(edit.dhcp, lease_time=old.lease_time if old else "")
    if edit.lease_time is None:
        return dhcp
    if dhcp is None:
        raise InputError("--lease-time is for DHCP. Give --dhcp HOST:NIC too.")
    return replace(dhcp, lease_time=edit.lease_time)


async def _check_spec(client: Client, name: str, spec: NetworkDefinitionSpec) -> None:
    if error := validation_error(spec):
        raise InputError(error)
    plan = AddressPlan(spec)
    for other in await client.list(NetworkDefinition):
        if other.name != name and other.spec.site == spec.site and plan.overlaps(theirs := AddressPlan(other.spec)):
            advice = "Give another --range or, if it is in another place, a --site."
            raise InputError(f"The range {plan} overlaps {theirs}, of the network {other.name}. {advice}")


def _place_reservation(spec: NetworkDefinitionSpec, request: Reserved, leases: Mapping[str, AddressLease]) -> Reserved:
    """Give the existing reservation that matches the request, or else check a new one and choose its address."""
    plan = AddressPlan(spec)
    for old in spec.reserved:
        if (old.name, old.mac) == (request.name, request.mac) and request.address in ("", old.address):
            return old
        if old.address == request.address:
            for_mac = f", for {old.mac}" if old.mac else ""
            raise InputError(f"{old.address} is already {plan.excluded[old.address]}{for_mac}.")
    if len(spec.reserved) >= MAX_RESERVED:
        raise InputError(f"The network is at its limit of {MAX_RESERVED} reservations. Narrow its range instead.")
    address = request.address or next(plan.free(leases.__contains__, from_end=True), "")
    if not address:
        raise HostwardError(f"The range {plan} is exhausted.")
    reservation = replace(request, address=address)
    if error := validation_error(replace(spec, reserved=(*spec.reserved, reservation))):
        raise InputError(error)
    lease = leases.get(address)
    if lease and lease.spec.mac.lower() != request.mac:
        raise InputError(f"{address} is lent to host {lease.spec.holder.host}. Choose another, or leave it out.")
    return reservation
