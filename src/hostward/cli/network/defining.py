"""An administrator's commands for the networks that this hub lends."""

import re
from typing import Annotated, Any

from msgspec.structs import replace
from typer import Option

from hostward.api.address_plan import AddressPlan, validation_error
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta, find_condition, ready_message
from hostward.api.network_bindings import NetworkBindingTable, bindings_of
from hostward.api.network_definitions import (
    DHCP_SERVING,
    INTERFACE,
    Dhcp,
    NetworkDefinition,
    NetworkDefinitionSpec,
    User,
)
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.arguments import DefinitionName
from hostward.cli.network import values
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow, until_ready
from hostward.kube.client import retry_on_conflict

_Several = list[str] | None


async def define(
    store: Store,
    name: DefinitionName,
    cidr: Annotated[str | None, Option(help="The network, such as 10.20.0.0/24.")] = None,
    span: Annotated[str | None, Option("--range", metavar="FIRST-LAST", help="What is lent. Default: all.")] = None,
    gateway: Annotated[str | None, Option(metavar="IP", help="Hosts' default route, or none.")] = None,
    dns: Annotated[_Several, Option(metavar="IP", help="A name server. Repeatable; '' for none.")] = None,
    site: Annotated[str | None, Option(help="Where it is. Two sites may use the same addresses.")] = None,
    team: Annotated[
        _Several, Option(help="A team that may use it. Repeatable; '' for none. Default: that of -n.")
    ] = None,
    binding: Annotated[
        _Several,
        Option(metavar="NAME=NIC", help="A way to pick a NIC, by its name or MAC prefix. Repeatable; '' for none."),
    ] = None,
    dhcp: Annotated[str | None, Option(metavar="HOST:NIC", help="Serve DHCP there, or off. Default: off.")] = None,
    lease_time: Annotated[str | None, Option(metavar="DURATION", help="Of DHCP leases. Default: 1h.")] = None,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Describe a network that this hub lends. Run it again to change something: what is not given stays."""
    seconds, name = parse_duration(timeout).total_seconds(), checked_name(name, "network")
    given: dict[str, Any] = {} if cidr is None else {"cidr": values.cidr(cidr)}
    given |= {} if site is None else {"site": checked_name(site, "site")}
    given |= {} if span is None else {"range": values.address_range(span)}
    given |= {} if gateway is None else {"gateway": values.address_or_none(gateway)}
    given |= {} if dns is None else {"dns": tuple(map(values.address, values.listed(dns)))}
    given |= {} if binding is None else {"bindings": tuple(map(values.binding, values.listed(binding)))}

    async def attempt() -> None:
        found = await store.find(NetworkDefinition, name)
        if not (found or cidr):
            raise InputError("Give the network: --cidr 10.20.0.0/24")
        old = found.spec if found else NetworkDefinitionSpec(cidr=given["cidr"], site=given.get("site"))
        teams = values.listed(team) if team is not None else old.teams if found else [store.namespace]
        users = [User(kind="Team", name=checked_name(each, "team")) for each in teams]
        users += [each for each in old.users if each.kind != "Team"]
        spec = replace(old, **given, users=tuple(users), dhcp=await _dhcp(store, old.dhcp, dhcp, lease_time))
        if (spec.cidr, spec.site) != (old.cidr, old.site):
            raise InputError(f"The cidr and site of {name} cannot be changed. Define another network.")
        await _check(store, name, spec)
        wanted = NetworkDefinition(metadata=ObjectMeta(name=name), spec=spec)
        await changes.put_spec(store, wanted, found, "network", dry_run, form, _described(spec))

    await retry_on_conflict(attempt)
    if not (dry_run or no_wait):
        await until_ready(store, NetworkDefinition, name, seconds, ("DhcpStarting",), quiet=form is not Format.TEXT)


async def list_definitions(store: Store, form: Output = Format.TEXT) -> None:
    """List the networks that this hub lends."""

    def row(each: NetworkDefinition) -> dict[str, object]:
        spec, status = each.spec, each.status
        serving = find_condition(status.conditions, DHCP_SERVING)
        return {
            "NAME": each.name,
            "CIDR": spec.cidr,
            "SITE": spec.site or "",
            "USERS": ",".join([*spec.teams, *(signer.hub for signer in spec.signers)]),
            "POOLS": len(status.pools),
            "LEASED": status.leased or 0,
            "FREE": "" if status.free is None else status.free,
            "DHCP": f"{spec.dhcp.host}:{spec.dhcp.interface} {serving.reason if serving else ''}"
            if spec.dhcp
            else "off",
            **output.readiness(status.conditions),
        }

    if_none = "This hub lends no network. Describe one: hostward network define NAME --cidr CIDR"
    await output.list_kind(store, NetworkDefinition, form, row, if_none)


async def undefine(
    store: Store,
    name: DefinitionName,
    force: Annotated[bool, Option("--force", help="Even if hosts still have addresses from it.")] = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Stop lending a network, and serving its DHCP."""
    seconds, found = parse_duration(timeout).total_seconds(), await store.find(NetworkDefinition, name)
    if found is None:
        return output.say(f"There is no network definition {name}.")
    if not force and (pools := list(bindings_of(found, await store.client.get(NetworkBindingTable, name)).bound)):
        named = ", ".join(pools[:3]) + (", ..." if pools[3:] else "")
        raise InputError(f"Pools are bound to {name}: {named}. Have their teams detach them, or add --force.")
    if dry_run:
        await changes.require_right(store, "delete", found)
        return output.say(f"Would delete the network definition {name}.")
    confirm(f"Delete the network definition {name}{', and all its leases' if force else ''}?", yes)
    if force:
        await changes.force_deletion(store, found)
    await store.client.delete(found)

    def judge(_: str, seen: NetworkDefinition | None) -> Verdict:
        if seen is None:
            return Done(f"Deleted the network definition {name}.")
        ready = find_condition(seen.status.conditions, "Ready")
        waits = ready and ready.reason == "Deleting" and not force
        return Failed(ready_message(seen.status.conditions)) if waits else Waiting()

    return await follow(store, NetworkDefinition, [name], judge, seconds)


async def _dhcp(store: Store, old: Dhcp | None, place: str | None, lease_time: str | None) -> Dhcp | None:
    if place is not None and place.strip().lower() in values.NONE:
        old = None
    elif place is not None:
        name, _, interface = place.strip().partition(":")
        if not re.fullmatch(INTERFACE, interface):
            raise InputError("Write --dhcp as HOST:NIC, such as gw-1:eth1, or as off.")
        nics = [nic.name for nic in (await store.require(Host, name, "host")).status.facts.nics]
        old = Dhcp(host=name, interface=interface, lease_time=old.lease_time if old else "")
        if nics and interface not in nics:
            output.warn(f"{name} has not reported a NIC {interface}. It has: {', '.join(nics)}.")
    if lease_time is None:
        return old
    if old is None:
        raise InputError("--lease-time is for DHCP. Give --dhcp HOST:NIC too.")
    seconds = int(parse_duration(lease_time).total_seconds())
    return replace(old, lease_time=f"{seconds // 3600}h{seconds % 3600}s".removeprefix("0h").replace("h0s", "h"))


async def _check(store: Store, name: str, spec: NetworkDefinitionSpec) -> None:
    if fault := validation_error(spec):
        raise InputError(fault)
    plan = AddressPlan(spec)
    for other in await store.client.list(NetworkDefinition):
        if other.name != name and other.spec.site == spec.site and plan.overlaps(theirs := AddressPlan(other.spec)):
            advice = "Give another --range or, if it is in another place, a --site."
            raise InputError(f"The range {plan} overlaps {theirs}, of the network {other.name}. {advice}")


def _described(spec: NetworkDefinitionSpec) -> str:
    dhcp = f"DHCP on {spec.dhcp.interface} of {spec.dhcp.host}" if spec.dhcp else "no DHCP"
    return f"{AddressPlan(spec)} of {spec.cidr}, for {', '.join(spec.teams) or 'no team of this hub'}; {dhcp}"
