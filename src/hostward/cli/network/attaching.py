"""A team's commands for its Networks."""

from typing import Annotated

from msgspec.structs import replace
from typer import Option

from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.networks import AttachedPool, Network, NetworkSpec
from hostward.api.pools import HostPool
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.cli import changes, output
from hostward.cli.arguments import NetworkName
from hostward.cli.network import values
from hostward.cli.options import AllTeams, DryRun, Format, NoWait, Output, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow, until_ready
from hostward.kube.client import retry_on_conflict

_PASSING = ("Working", "Contended", "WaitingForDhcpHost")
_LOSS = "Its hosts are no longer offered their addresses, even those that run nodes."


async def attach(
    store: Store,
    name: NetworkName,
    pool: Annotated[list[str] | None, Option(help="A pool of the team. Repeatable.")] = None,
    binding: Annotated[str | None, Option(help="Which of the network's bindings picks each host's NIC.")] = None,
    broker: Annotated[str | None, Option(help="The other hub that lends it. Default: this one.")] = None,
    definition: Annotated[str | None, Option(help="Its name at the hub that lends it. Default: NETWORK.")] = None,
    dhcp_server: Annotated[str | None, Option(metavar="IP", help="Have DHCP relayed to your server, or none.")] = None,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Put pools on a network, so that each of their hosts gets an address. Pools that are on it already stay."""
    seconds, name, pools = (
        parse_duration(timeout).total_seconds(),
        checked_name(name, "network"),
        values.listed(pool or ()),
    )
    for each in pools:
        await store.require(HostPool, each, "pool")
    relay = {} if dhcp_server is None else {"dhcp_server_ip": values.address_or_none(dhcp_server)}

    async def attempt() -> None:
        found = await store.find(Network, name)
        if not (pools or (found and relay)):
            raise InputError("Say which pool to attach: --pool NAME")
        if found and found.deleting:
            raise InputError(f"The network {name} is still being deleted. See: hostward network list")
        lent = checked_name(definition or name, "network")
        old = found.spec if found else NetworkSpec(definition=lent, broker=broker and checked_name(broker, "broker"))
        if definition not in (None, old.definition) or broker not in (None, old.broker):
            raise InputError(f"The definition and broker of {name} cannot be changed. Give another name.")
        attached = {each.pool_name: each for each in old.pools}
        for each in pools:
            kept = attached[each].binding_name if each in attached else None
            attached[each] = AttachedPool(
                pool_name=each, binding_name=checked_name(binding, "binding") if binding else kept
            )
        spec = replace(old, pools=tuple(attached.values()), **relay)
        wanted = Network(metadata=ObjectMeta(name=name, namespace=store.namespace), spec=spec)
        await changes.put_spec(
            store, wanted, found, "network", dry_run, form, f"for {', '.join(attached) or 'no pool'}"
        )

    await retry_on_conflict(attempt)
    try:
        if not (dry_run or no_wait):
            await until_ready(store, Network, name, seconds, _PASSING, quiet=form is not Format.TEXT)
    except HostwardError:
        undo = f"detach {name} --pool {pools[0]}" if pools else f"attach {name} --dhcp-server none"
        raise HostwardError(
            f"The network {name} is stored, and is tried again; machines wait for their addresses. "
            f"To undo that: hostward network {undo} -n {store.namespace}"
        ) from None


async def detach(
    store: Store,
    name: NetworkName,
    pool: Annotated[str, Option(help="The pool.")],
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Take a pool off a network."""
    seconds, found = parse_duration(timeout).total_seconds(), await store.require(Network, name, "network")
    if pool not in (each.pool_name for each in found.spec.pools):
        return output.say(f"The pool {pool} is not on the network {name}.")
    if dry_run:
        await changes.require_right(store, "patch", found)
        return output.say(f"Would take the pool {pool} off {name}. {_LOSS}")
    confirm(f"Take the pool {pool} off {name}? {_LOSS}", yes)

    async def attempt() -> None:
        network = await store.require(Network, name, "network")
        await store.client.patch(network, {"spec": {"pools": [p for p in network.spec.pools if p.pool_name != pool]}})

    def judge(_: str, seen: Network | None) -> Verdict:
        if seen and (seen.paused or seen.status.observed_generation == seen.metadata.generation):
            return _hindrance(seen) if pool in (each.pool_name for each in seen.status.bound) else Done(done)
        return Waiting() if seen else Done(done)

    done = f"The pool {pool} is off the network {name}."
    await retry_on_conflict(attempt)
    return None if no_wait else await follow(store, Network, [name], judge, seconds)


async def list_networks(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the team's networks."""

    def row(network: Network) -> dict[str, object]:
        spec, ready = network.spec, find_condition(network.status.conditions, "Ready")
        return {
            "NAME": network.name,
            "FROM": f"{spec.broker}/{spec.definition}" if spec.broker else spec.definition,
            "POOLS": ",".join(each.pool_name for each in spec.pools),
            "ADDRESSES": sum(each.addresses for each in network.status.bound),
            "RELAY": spec.dhcp_server_ip or "",
            **output.readiness(network.status.conditions),
            "NOTE": "paused" if network.paused else ready.message if ready and ready.status != "True" else "",
        }

    if_none = "There are no networks. Attach a pool to one: hostward network attach NAME --pool POOL"
    await output.list_kind(store, Network, form, row, if_none, all_teams)


async def delete(
    store: Store,
    name: NetworkName,
    force: Annotated[
        bool, Option("--force", help="Even if the broker cannot be told. It then keeps the leases.")
    ] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Take all of the team's pools off a network."""
    seconds, found = parse_duration(timeout).total_seconds(), await store.find(Network, name)
    if found is None:
        return output.say(f"There is no network {name}.")
    if dry_run:
        await changes.require_right(store, "delete", found)
        return output.say(f"Would delete the network {name}. {_LOSS}")
    confirm(f"Delete the network {name}? {_LOSS}", yes)
    if force:
        await changes.force_deletion(store, found)
    await store.client.delete(found)

    def judge(_: str, seen: Network | None) -> Verdict:
        if seen is None or seen.metadata.uid != found.metadata.uid:
            return Done(f"Deleted the network {name}.")
        current = seen.deleting and seen.status.observed_generation == seen.metadata.generation
        return _hindrance(seen) if seen.paused or (current and not force) else Waiting()

    return None if no_wait else await follow(store, Network, [name], judge, seconds)


def _hindrance(network: Network) -> Verdict:
    ready = find_condition(network.status.conditions, "Ready")
    if network.paused:
        return Failed("It is paused, and goes on once that ends.")
    return Waiting() if ready is None or ready.reason in _PASSING else Failed(ready.message)
