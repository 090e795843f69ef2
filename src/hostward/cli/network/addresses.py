"""An administrator's commands for single addresses and bindings."""

from typing import Annotated

import msgspec
from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.address_plan import AddressPlan, address_to_int, validation_error
from hostward.api.network_bindings import NetworkBindingTable, bindings_of
from hostward.api.network_definitions import MAX_RESERVED, AddressLease, NetworkDefinition, Reserved, lease_name
from hostward.base.errors import HostwardError, InputError
from hostward.base.json_text import decode_json
from hostward.cli import changes, output
from hostward.cli.arguments import DefinitionName
from hostward.cli.hub_port import call_hub
from hostward.cli.network import values
from hostward.cli.options import DryRun, Format, Output, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.kube.client import retry_on_conflict
from hostward.kube.codec import decode_object
from hostward.wire.broker import ErrorResponseNetdef


async def leases_of(store: Store, name: str) -> list[tuple[AddressLease, msgspec.Raw]]:
    every = (
        (decode_object(item, AddressLease), item) for item in (await store.client.snapshot(AddressLease.KIND)).items
    )
    return sorted(
        (pair for pair in every if pair[0].spec.definition == name), key=lambda p: address_to_int(p[0].spec.address)
    )


async def list_leases(store: Store, name: DefinitionName, form: Output = Format.TEXT) -> None:
    """List who has which address of a network, and what is reserved."""
    definition, leases = await values.require_definition(store, name), await leases_of(store, name)
    if form is not Format.TEXT:
        return output.document([decode_json(item) for _, item in leases], form)
    rows = {
        each.address: [each.address, each.mac or "", "", "", f"reserved{f' for {each.name}' if each.name else ''}"]
        for each in definition.spec.reserved
    }
    for spec in (lease.spec for lease, _ in leases):
        state = f"rests until {spec.free_at:%Y-%m-%d %H:%M %Z}" if spec.free_at else spec.standing.lower()
        rows[spec.address] = [spec.address, spec.mac, spec.holder.host, spec.holder.pool, state]
    if not rows:
        return output.say(f"No address of {name} is lent or reserved.")
    return output.table(
        ["ADDRESS", "MAC", "HOST", "POOL", "STATE"], (rows[each] for each in sorted(rows, key=address_to_int))
    )


async def reserve(
    store: Store,
    name: DefinitionName,
    address: Annotated[str | None, Argument(help="Default: the last that is free.")] = None,
    purpose: Annotated[str | None, Option("--for", metavar="NAME", help="What it is for.")] = None,
    mac: Annotated[str | None, Option(help="The one NIC that gets it. Default: no host does.")] = None,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Keep an address back, such as a control plane's virtual address. With -o json: {"address", "name", "mac"}."""
    if not (address or purpose or mac):
        raise InputError("Give the address, or say what one is for: --for NAME")
    wish = Reserved(
        address=values.address(address) if address else "",
        name=purpose and checked_name(purpose, "reservation"),
        mac=mac and values.mac(mac),
    )

    async def attempt() -> Reserved:
        definition = await values.require_definition(store, name)
        leases = {lease.spec.address: lease for lease, _ in await leases_of(store, name)}
        wanted = _placed(definition, wish, leases)
        if wanted not in definition.spec.reserved:
            await store.client.patch(definition, {"spec": {"reserved": [*definition.spec.reserved, wanted]}})
        return wanted

    reserved = await retry_on_conflict(attempt)
    # The broker looks at the reservations again after it has made a lease, so one of the two sees the other.
    if lease := await _rival(store, name, reserved):
        raise HostwardError(f"{reserved.address} is reserved, but has just gone to a host. {_how_to_free(lease)}")
    if form is not Format.TEXT:
        return output.document({"address": reserved.address, "name": reserved.name, "mac": reserved.mac}, form)
    who = f"Only {reserved.mac} gets it." if reserved.mac else "No host is offered it."
    return output.say(f"{'Would reserve' if dry_run else 'Reserved'} {reserved.address} on {name}. {who}")


async def free(
    store: Store,
    name: DefinitionName,
    address: Annotated[str, Argument(help="The address.")],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Free an address at once, on your word that nothing uses it. This ends its lease, or else its reservation."""
    definition, address = await values.require_definition(store, name), values.address(address)
    lease = await store.find(AddressLease, lease_name(name, address))
    if lease is None and all(each.address != address for each in definition.spec.reserved):
        return output.say(f"{address} is neither lent nor reserved on {name}.")
    what = f"the lease of {address} to host {lease.spec.holder.host}" if lease else f"the reservation of {address}"
    if dry_run:
        await changes.require_right(store, "delete" if lease else "patch", lease or definition)
        return output.say(f"Would end {what}.")
    confirm(f"End {what}? Another host may get the address at once.", yes)
    if lease:
        await store.client.delete(lease)
    else:
        await retry_on_conflict(lambda: _unreserve(store, name, address))
    return output.say(f"Ended {what}.")


async def unbind(
    store: Store,
    name: DefinitionName,
    poolname: Annotated[
        str, Argument(metavar="HUB.TEAM.POOL", help="The pool, as the definition's status.pools names it.")
    ],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Unbind a pool whose hub cannot. A hub that still may, and wants to, binds it again."""
    definition = await values.require_definition(store, name)
    if poolname not in (bound := bindings_of(definition, await store.client.get(NetworkBindingTable, name)).bound):
        return output.say(f"That pool is not bound to {name}. These are: {', '.join(bound) or 'none'}.")
    if dry_run:
        return output.say(f"Would unbind {poolname} from {name}.")
    confirm(f"Unbind {poolname}? Its hosts lose their addresses, even if they run nodes.", yes)
    answer = await call_hub(store, "DELETE", f"/v1/networks/{name}/pools/{poolname}", ErrorResponseNetdef)
    return output.say(answer.message)


def _placed(definition: NetworkDefinition, wish: Reserved, leases: dict[str, AddressLease]) -> Reserved:
    spec, plan = definition.spec, AddressPlan(definition.spec)
    for old in spec.reserved:
        if (old.name, old.mac) == (wish.name, wish.mac) and wish.address in ("", old.address):
            return old
        if old.address == wish.address:
            raise InputError(
                f"{old.address} is already {plan.excluded[old.address]}{f', for {old.mac}' * bool(old.mac)}."
            )
    if len(spec.reserved) >= MAX_RESERVED:
        raise InputError(f"The network is at its limit of {MAX_RESERVED} reservations. Narrow its range instead.")
    if not (address := wish.address or next(plan.free(leases.__contains__, from_end=True), "")):
        raise HostwardError(f"The range {plan} is exhausted.")
    wanted = replace(wish, address=address)
    if fault := validation_error(replace(spec, reserved=(*spec.reserved, wanted))):
        raise InputError(fault)
    if (lease := leases.get(address)) and lease.spec.mac.lower() != wish.mac:
        raise InputError(f"{address} is lent to host {lease.spec.holder.host}. Choose another, or leave it out.")
    return wanted


async def _unreserve(store: Store, name: str, address: str) -> None:
    definition = await values.require_definition(store, name)
    others = [each for each in definition.spec.reserved if each.address != address]
    await store.client.patch(definition, {"spec": {"reserved": others}})


async def _rival(store: Store, name: str, reserved: Reserved) -> AddressLease | None:
    lease = await store.find(AddressLease, lease_name(name, reserved.address))
    return lease if lease and lease.spec.mac.lower() != reserved.mac else None


def _how_to_free(lease: AddressLease) -> str:
    return f"To give that another: hostward network free {lease.spec.definition} {lease.spec.address}"
