"""An administrator's commands for the networks that this hub lends."""

from typing import Annotated, Any

from typer import Option

from hostward.api.address_plan import AddressPlan
from hostward.api.meta import find_condition, ready_message
from hostward.api.network_definitions import (
    DHCP_SERVING,
    NetworkDefinition,
    NetworkDefinitionSpec,
)
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.base.clock import parse_duration
from hostward.cli import output
from hostward.cli.arguments import DefinitionName
from hostward.cli.commands.network import values
from hostward.cli.commands.network.common import report_saved
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow, until_ready
from hostward.hub.features.networks.actions import definitions as actions

_Repeatable = list[str] | None


async def define(
    store: Store,
    name: DefinitionName,
    cidr: Annotated[str | None, Option(help="The network, such as 10.20.0.0/24.")] = None,
    span: Annotated[str | None, Option("--range", metavar="FIRST-LAST", help="What is lent. Default: all.")] = None,
    gateway: Annotated[str | None, Option(metavar="IP", help="Hosts' default route, or none.")] = None,
    dns: Annotated[_Repeatable, Option(metavar="IP", help="A name server. Repeatable; '' for none.")] = None,
    site: Annotated[str | None, Option(help="Where it is. Two sites may use the same addresses.")] = None,
    team: Annotated[
        _Repeatable, Option(help="A team that may use it. Repeatable; '' for none. Default: that of -n.")
    ] = None,
    binding: Annotated[
        _Repeatable,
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
    seconds = parse_duration(timeout).total_seconds()
    name = checked_name(name, "network")
    fields: dict[str, Any] = {}
    if cidr is not None:
        fields["cidr"] = values.cidr(cidr)
    if site is not None:
        fields["site"] = checked_name(site, "site")
    if span is not None:
        fields["range"] = values.address_range(span)
    if gateway is not None:
        fields["gateway"] = values.address_or_none(gateway)
    if dns is not None:
        fields["dns"] = tuple(map(values.address, values.listed(dns)))
    if binding is not None:
        fields["bindings"] = tuple(map(values.binding, values.listed(binding)))
    dhcp_host = None if dhcp is None else values.dhcp_host(dhcp)
    edit = actions.DefinitionEdit(
        default_team=store.namespace,
        fields=fields,
        teams=None if team is None else [checked_name(each, "team") for each in values.listed(team)],
        dhcp=dhcp_host,
        turns_dhcp_off=dhcp is not None and dhcp_host is None,
        lease_time=None if lease_time is None else values.lease_time(lease_time),
    )
    if dhcp_host and (warning := await actions.check_dhcp_host(store.client, dhcp_host)):
        output.warn(warning)
    saved = await actions.define(store.client, name, edit)
    report_saved(saved, "network", _describe(saved.desired.spec), dry_run, form)
    if not (dry_run or no_wait):
        await until_ready(
            store,
            NetworkDefinition,
            name,
            seconds,
            (NetworkDefinitionReason.DHCP_STARTING,),
            quiet=form is not Format.TEXT,
        )


async def list_definitions(store: Store, form: Output = Format.TEXT) -> None:
    """List the networks that this hub lends."""

    def row(each: NetworkDefinition) -> dict[str, object]:
        spec, status = each.spec, each.status
        serving = find_condition(status.conditions, DHCP_SERVING)
        dhcp_state = serving.reason if serving else ""
        return {
            "NAME": each.name,
            "CIDR": spec.cidr,
            "SITE": spec.site or "",
            "USERS": ",".join([*spec.teams, *(signer.hub for signer in spec.signers)]),
            "POOLS": len(status.pools),
            "LEASED": status.leased or 0,
            "FREE": "" if status.free is None else status.free,
            "DHCP": f"{spec.dhcp.host}:{spec.dhcp.interface} {dhcp_state}" if spec.dhcp else "off",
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
    seconds = parse_duration(timeout).total_seconds()
    found = await store.find(NetworkDefinition, name)
    if found is None:
        return output.say(f"There is no network definition {name}.")
    await actions.check_undefine(store.client, found, force=force)
    confirm(f"Delete the network definition {name}{', and all its leases' if force else ''}?", yes or dry_run)
    await actions.undefine(store.client, found, force=force)
    if dry_run:
        return output.say(f"Would delete the network definition {name}.")

    def judge(_: str, definition: NetworkDefinition | None) -> Verdict:
        if definition is None:
            return Done(f"Deleted the network definition {name}.")
        ready = find_condition(definition.status.conditions, "Ready")
        waits = ready and ready.reason == NetworkDefinitionReason.DELETING and not force
        return Failed(ready_message(definition.status.conditions)) if waits else Waiting()

    return await follow(store, NetworkDefinition, [name], judge, seconds)


def _describe(spec: NetworkDefinitionSpec) -> str:
    dhcp = f"DHCP on {spec.dhcp.interface} of {spec.dhcp.host}" if spec.dhcp else "no DHCP"
    return f"{AddressPlan(spec)} of {spec.cidr}, for {', '.join(spec.teams) or 'no team of this hub'}; {dhcp}"
