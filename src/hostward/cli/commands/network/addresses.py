"""An administrator's commands for single addresses and bindings."""

from typing import Annotated

import msgspec
from typer import Argument, Option

from hostward.api.address_plan import address_to_int
from hostward.api.network_definitions import AddressLease, Reserved, lease_name
from hostward.base.errors import InputError
from hostward.base.json_text import decode_json
from hostward.cli import output
from hostward.cli.arguments import DefinitionName
from hostward.cli.commands.network import values
from hostward.cli.commands.network.common import require_definition
from hostward.cli.hub_port import call_hub
from hostward.cli.options import DryRun, Format, Output, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.hub.features.networks.actions import definitions as actions
from hostward.kube.codec import decode_object
from hostward.wire.broker import ErrorResponseNetdef, GetPoolListResponse


async def leases_of(store: Store, name: str) -> list[tuple[AddressLease, msgspec.Raw]]:
    """List a network's leases in the order of their addresses, each also as the store gave it."""
    snapshot = await store.client.snapshot(AddressLease.KIND)
    decoded = ((decode_object(item, AddressLease), item) for item in snapshot.items)
    own = [(lease, item) for lease, item in decoded if lease.spec.definition == name]
    return sorted(own, key=lambda pair: address_to_int(pair[0].spec.address))


async def list_leases(store: Store, name: DefinitionName, form: Output = Format.TEXT) -> None:
    """List who has which address of a network, and what is reserved."""
    definition = await require_definition(store, name)
    leases = await leases_of(store, name)
    if form is not Format.TEXT:
        return output.document([decode_json(item) for _, item in leases], form)
    rows = {each.address: [each.address, each.mac or "", "", "", each.description] for each in definition.spec.reserved}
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
    request = Reserved(
        address=values.address(address) if address else "",
        name=checked_name(purpose, "reservation") if purpose else None,
        mac=values.mac(mac) if mac else None,
    )
    await require_definition(store, name)
    reserved = await actions.reserve(store.client, name, request)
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
    """Free an address at once. Be sure that nothing uses it. This ends its lease, or else its reservation."""
    definition = await require_definition(store, name)
    address = values.address(address)
    lease = await store.find(AddressLease, lease_name(name, address))
    if lease is None and all(each.address != address for each in definition.spec.reserved):
        return output.say(f"{address} is neither lent nor reserved on {name}.")
    what = f"the lease of {address} to host {lease.spec.holder.host}" if lease else f"the reservation of {address}"
    confirm(f"End {what}? Another host may get the address at once.", yes or dry_run)
    if lease:
        await actions.end_lease(store.client, lease)
    else:
        await actions.unreserve(store.client, name, address)
    return output.say(f"{'Would end' if dry_run else 'Ended'} {what}.")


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
    definition = await require_definition(store, name)
    bound = await actions.bound_pools(store.client, definition)
    if poolname not in bound:
        return output.say(f"That pool is not bound to {name}. These are: {', '.join(bound) or 'none'}.")
    callers_pools = await call_hub(store, "GET", f"/v1/networks/{name}/pools", GetPoolListResponse)
    is_callers_pool = any(each.pool_name == poolname for each in callers_pools.poollist)
    if not await actions.check_unbind(store.client, definition, is_callers_pool=is_callers_pool):
        return output.say(f"You have not bound the pool {poolname}.")
    if dry_run:
        return output.say(f"Would unbind {poolname} from {name}.")
    confirm(f"Unbind {poolname}? Its hosts lose their addresses, even if they run nodes.", yes)
    answer = await call_hub(store, "DELETE", f"/v1/networks/{name}/pools/{poolname}", ErrorResponseNetdef)
    return output.say(answer.message)
