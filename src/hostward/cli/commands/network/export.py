"""`hostward network export`, which prints a network's MACs and addresses for someone else's DHCP server."""

import contextlib
from enum import StrEnum
from typing import Annotated

import msgspec
from typer import Argument, Option

from hostward.api.address_plan import address_to_int
from hostward.api.hosts import Host
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.commands.network.addresses import leases_of
from hostward.cli.options import Format
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.store import Store
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden


class ExportFormat(StrEnum):
    """The output formats of `network export`."""

    DNSMASQ = "dnsmasq"
    CSV = "csv"
    JSON = "json"
    YAML = "yaml"


class Row(msgspec.Struct, frozen=True):
    """One address. Its fields are the keys of `-o json`."""

    mac: str
    address: str
    host: str
    pool: str


async def export(
    store: Store,
    name: Annotated[str, Argument(metavar="NETWORK", help="A network that this hub lends, or one of the team's.")],
    team: Annotated[str | None, Option(help="Only this team's hosts. Default: all that you may see.")] = None,
    form: Annotated[ExportFormat, Option("--output", "-o", help="The form of the output.")] = ExportFormat.DNSMASQ,
) -> None:
    """Print which MAC is to get which address, for a DHCP server of your own. A team gets its own hosts."""
    rows = sorted(await _rows(store, name), key=lambda row: address_to_int(row.address))
    if team:
        own = f"{(await store.hub()).name}.{team}."
        rows = [row for row in rows if row.pool.startswith(own)]
    if form is ExportFormat.DNSMASQ:
        for row in rows:
            output.say(f"dhcp-host={row.mac},{row.address}  # {row.host}")
    elif form is ExportFormat.CSV:
        output.csv_of(Row, rows)
    else:
        output.document(rows, Format(form.value))


async def _rows(store: Store, name: str) -> list[Row]:
    """Read the addresses from the leases if the caller may, and else from the team's Hosts."""
    network = await store.find(Network, name)
    with contextlib.suppress(Forbidden):
        lent = network.spec.definition if network else name
        if not (network and network.spec.broker) and await store.find(NetworkDefinition, lent):
            specs = (lease.spec for lease, _ in await leases_of(store, lent))
            offered = (spec for spec in specs if not spec.free_at and spec.standing != "Detached")
            return [Row(spec.mac.lower(), spec.address, spec.holder.host, spec.holder.pool) for spec in offered]
    if network is None:
        raise InputError(f"There is no network {name}. See: hostward network list")
    hub = (await store.hub()).name
    target = (network.namespace, network.spec.broker or "", network.spec.definition)
    return [
        Row(each.mac, each.address, host.name, f"{hub}.{each.team}.{each.pool}")
        for host in (decode_object(item, Host) for item in await visible_hosts(store))
        for each in host.status.addresses
        if (each.team, each.broker, each.definition) == target and not each.detached
    ]
