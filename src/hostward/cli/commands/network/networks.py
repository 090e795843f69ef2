"""A team's commands for its Networks."""

from typing import Annotated

from typer import Option

from hostward.api.meta import Key, find_condition
from hostward.api.networks import Network
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.cli import output
from hostward.cli.arguments import NetworkName
from hostward.cli.commands.network import values
from hostward.cli.commands.network.common import report_saved
from hostward.cli.options import AllTeams, DryRun, Format, NoWait, Output, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow, until_ready
from hostward.hub.features.networks.actions import networks as actions
from hostward.hub.features.networks.actions.networks import TRANSIENT_REASONS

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
    seconds = parse_duration(timeout).total_seconds()
    name = checked_name(name, "network")
    pools = values.listed(pool or ())
    await store.require_team()
    saved = await actions.attach(
        store.client,
        Key(store.namespace, name),
        pools,
        binding=checked_name(binding, "binding") if binding else None,
        broker=checked_name(broker, "broker") if broker else None,
        definition=checked_name(definition, "network") if definition else None,
        dhcp_server=None if dhcp_server is None else values.address_or_none(dhcp_server) or "",
    )
    attached = ", ".join(each.pool_name for each in saved.desired.spec.pools)
    report_saved(saved, "network", f"for {attached or 'no pool'}", dry_run, form)
    if dry_run or no_wait:
        return
    try:
        await until_ready(store, Network, name, seconds, TRANSIENT_REASONS, quiet=form is not Format.TEXT)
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
    seconds = parse_duration(timeout).total_seconds()
    found = await store.require(Network, name, "network")
    if pool not in (each.pool_name for each in found.spec.pools):
        return output.say(f"The pool {pool} is not on the network {name}.")
    confirm(f"Take the pool {pool} off {name}? {_LOSS}", yes or dry_run)
    await actions.detach(store.client, found.key, pool)
    if dry_run:
        return output.say(f"Would take the pool {pool} off {name}. {_LOSS}")

    def judge(_: str, network: Network | None) -> Verdict:
        if network and not network.paused and network.status.observed_generation != network.metadata.generation:
            return Waiting()
        if network and any(each.pool_name == pool for each in network.status.bound):
            return _verdict_while_blocked(network)
        return Done(f"The pool {pool} is off the network {name}.")

    return None if no_wait else await follow(store, Network, [name], judge, seconds)


async def list_networks(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the team's networks."""

    def row(network: Network) -> dict[str, object]:
        spec = network.spec
        ready = find_condition(network.status.conditions, "Ready")
        note = ready.message if ready and ready.status != "True" else ""
        return {
            "NAME": network.name,
            "FROM": f"{spec.broker}/{spec.definition}" if spec.broker else spec.definition,
            "POOLS": ",".join(each.pool_name for each in spec.pools),
            "ADDRESSES": sum(each.addresses for each in network.status.bound),
            "RELAY": spec.dhcp_server_ip or "",
            **output.readiness(network.status.conditions),
            "NOTE": "paused" if network.paused else note,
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
    seconds = parse_duration(timeout).total_seconds()
    found = await store.find(Network, name)
    if found is None:
        return output.say(f"There is no network {name}.")
    confirm(f"Delete the network {name}? {_LOSS}", yes or dry_run)
    await actions.delete(store.client, found, force=force)
    if dry_run:
        return output.say(f"Would delete the network {name}. {_LOSS}")

    def judge(_: str, network: Network | None) -> Verdict:
        if network is None or network.metadata.uid != found.metadata.uid:
            return Done(f"Deleted the network {name}.")
        current = network.deleting and network.status.observed_generation == network.metadata.generation
        return _verdict_while_blocked(network) if network.paused or (current and not force) else Waiting()

    return None if no_wait else await follow(store, Network, [name], judge, seconds)


def _verdict_while_blocked(network: Network) -> Verdict:
    ready = find_condition(network.status.conditions, "Ready")
    if network.paused:
        return Failed("It is paused, and goes on once that ends.")
    return Waiting() if ready is None or ready.reason in TRANSIENT_REASONS else Failed(ready.message)
