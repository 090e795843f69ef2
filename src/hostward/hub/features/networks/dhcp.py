"""The `dhcp` setting, which tells a network's DHCP host what to serve, and records what that host reports."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from hostward.api.address_plan import AddressPlan, address_to_int
from hostward.api.holds import RESTORED, hold_of
from hostward.api.hosts import Host
from hostward.api.names import is_paused
from hostward.api.network_bindings import NetworkBindingTable, bindings_of
from hostward.api.network_definitions import DHCP_SERVING, AddressLease, NetworkDefinition
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.base.json_text import decode_json
from hostward.base.text import counted, printable, shortened
from hostward.hub.features.networks import allocation, definition_decide
from hostward.hub.features.networks.leases import LeaseStore
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.errors import Conflict, NotFound
from hostward.wire import dhcp
from hostward.wire import link_pb2 as pb
from hostward.wire.broker import Standing
from hostward.wire.protocol import DHCP_SETTING, revision_of

_DEBOUNCE_SECONDS = 0.1
"""Changes are gathered for this long, because each document restarts dnsmasq and leases come by the hundred."""


class DhcpSource:
    """Makes each DHCP host's document from the definitions that name it, and their leases."""

    name = DHCP_SETTING

    def __init__(self, context: Context, leases: LeaseStore) -> None:
        self.context = context
        self._leases = leases
        self._tables = context.caches.of(NetworkBindingTable)
        self._due: set[str] = set()

    def on_change(self, wake: Callable[[str], None]) -> None:
        definitions = self.context.caches.definitions

        def wake_soon(definition: NetworkDefinition | None) -> None:
            if definition and definition.spec.dhcp and (host := definition.spec.dhcp.host) not in self._due:
                self._due.add(host)
                asyncio.get_running_loop().call_later(_DEBOUNCE_SECONDS, wake_now, host)

        def wake_now(host: str) -> None:
            self._due.discard(host)
            wake(host)

        def definition_changed(old: NetworkDefinition | None, new: NetworkDefinition | None) -> None:
            wake_soon(old)
            wake_soon(new)

        def lease_changed(old: AddressLease | None, new: AddressLease | None) -> None:
            if lease := new or old:
                wake_soon(definitions.get(lease.spec.definition))

        def table_changed(old: NetworkBindingTable | None, new: NetworkBindingTable | None) -> None:
            if table := new or old:
                wake_soon(definitions.get(table.name))

        definitions.subscribe(definition_changed)
        self._tables.subscribe(table_changed)
        self.context.caches.leases.subscribe(lease_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self)

    def served(self, host: Host) -> list[tuple[NetworkDefinition, dhcp.Served]]:
        """Give each network that this host serves, with its part of the document."""
        named = self.context.caches.served_by(host.name)
        own = (
            each
            for each in sorted(named, key=lambda each: each.name)
            if not definition_decide.rival_for_interface(each, named)
        )
        return [(each, self._describe(each)) for each in own]

    def _describe(self, definition: NetworkDefinition) -> dhcp.Served:
        spec = definition.spec
        assert spec.dhcp is not None
        relay = bindings_of(definition, self._tables.get(definition.name)).relay
        leases = self._leases.of(definition.name)
        plan = AddressPlan(spec)
        duplicates = {lease.name for lease in allocation.duplicates(leases)}
        offered = (each.spec for each in leases if allocation.is_active(each) and each.name not in duplicates)
        pairs = [(each.mac.lower(), each.address) for each in offered if each.standing != Standing.DETACHED.value]
        return dhcp.Served(
            network=definition.name,
            interface=spec.dhcp.interface,
            cidr=str(plan.network),
            lease_seconds=spec.dhcp.lease_seconds,
            gateway=spec.gateway,
            dns=spec.dns,
            relay_to=relay.server if relay else None,
            reservations=() if relay else tuple(sorted(pairs, key=lambda pair: address_to_int(pair[1]))),
        )


class _Channel:
    """The state of the setting on one host's connection."""

    def __init__(self, source: DhcpSource) -> None:
        self._source = source
        self._in_use = False
        self._served: list[tuple[NetworkDefinition, dhcp.Served]] = []
        self._report: pb.SettingReport | None = None
        """The host's report on the latest document."""
        self._revision = ""
        """The revision of the document that the host has."""
        self._confirmed: list[NetworkDefinition] = []

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = True
        self._report = report if latest or report.error else None
        self._revision = report.revision

    def document(self, host: Host) -> bytes | None:
        """Give the host's document, or None to send nothing, as for a host that has never served DHCP."""
        self._served = self._source.served(host)
        self._in_use = self._in_use or bool(self._served)
        if not self._in_use:
            return None
        document = msgspec.json.encode(dhcp.Document(dhcp.VERSION, tuple(served for _, served in self._served)))
        # After a restore the host keeps its document, so that hosts with addresses from after the backup get answers.
        held = [(definition, served) for definition, served in self._served if hold_of(definition)]
        as_in_the_backup = self._revision == revision_of(document)
        self._confirmed = [each for each, served in held if as_in_the_backup and _dhcp_shows_every_lease(each, served)]
        return document if as_in_the_backup or not held else None

    async def before_sending(self, host: Host) -> None:
        self._report = None

    async def record(self, host: Host) -> None:
        for definition in self._confirmed:
            with contextlib.suppress(Conflict, NotFound):  # that change brings another pass
                await self._source.context.client.patch(definition, {"metadata": {"annotations": {RESTORED: None}}})
        if (report := self._report) is None:
            return
        problems: dict[str, str] = {}
        with contextlib.suppress(ValueError):
            problems = decode_json(report.state or b"{}", type=dhcp.State).problems
        for definition, served in self._served:
            where = f"{served.interface} of {host.name}"
            if problem := report.error or problems.get(served.network):
                state = condition(
                    DHCP_SERVING,
                    False,
                    NetworkDefinitionReason.FAILED,
                    f"DHCP on {where}: {printable(shortened(problem, 500))}",
                )
            elif served.relay_to:
                state = condition(
                    DHCP_SERVING,
                    True,
                    NetworkDefinitionReason.RELAYING,
                    f"dnsmasq on {where} relays to {served.relay_to}.",
                )
            else:
                known = counted(len(served.reservations), "MAC")
                state = condition(
                    DHCP_SERVING, True, NetworkDefinitionReason.SERVING, f"dnsmasq on {where} answers {known}."
                )
            if not is_paused(definition):
                with contextlib.suppress(Conflict, NotFound):  # that change brings another pass
                    await save_status(self._source.context.client, definition, [state])


def _dhcp_shows_every_lease(definition: NetworkDefinition, served: dhcp.Served) -> bool:
    """Say whether the host's document can confirm a restored definition. A relay's document lists no lease."""
    return RESTORED in definition.metadata.annotations and served.relay_to is None
