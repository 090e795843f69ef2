"""The `dhcp` setting: what a network's DHCP host is to serve, and what it reports."""

import asyncio
import contextlib
from collections.abc import Callable

import msgspec

from hostward.api.address_plan import AddressPlan, number
from hostward.api.holds import RESTORED, hold_of
from hostward.api.hosts import Host
from hostward.api.names import is_paused
from hostward.api.network_bindings import bindings_of
from hostward.api.network_definitions import DHCP_SERVING, AddressLease, NetworkDefinition
from hostward.base.json_text import decode_json
from hostward.base.text import counted, printable, shortened
from hostward.hub.features.networks import allocation, lending
from hostward.hub.features.networks.leases import Leases
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.errors import Conflict, NotFound
from hostward.wire import dhcp
from hostward.wire import link_pb2 as pb
from hostward.wire.broker import Standing
from hostward.wire.protocol import DHCP_SETTING, revision_of

_GATHER_SECONDS = 0.1
"""Each document restarts dnsmasq, and a pool's leases come by the hundred."""


class DhcpSource:
    name = DHCP_SETTING

    def __init__(self, context: Context, leases: Leases) -> None:
        self.context = context
        self._leases = leases
        self._due: set[str] = set()

    def on_change(self, wake: Callable[[str], None]) -> None:
        definitions = self.context.caches.definitions

        def wake_soon(definition: NetworkDefinition | None) -> None:
            if definition and definition.spec.dhcp and (host := definition.spec.dhcp.host) not in self._due:
                self._due.add(host)
                asyncio.get_running_loop().call_later(_GATHER_SECONDS, ring, host)

        def ring(host: str) -> None:
            self._due.discard(host)
            wake(host)

        def definition_changed(old: NetworkDefinition | None, new: NetworkDefinition | None) -> None:
            wake_soon(old)
            wake_soon(new)

        def lease_changed(old: AddressLease | None, new: AddressLease | None) -> None:
            if lease := new or old:
                wake_soon(definitions.get(lease.spec.definition))

        definitions.subscribe(definition_changed)
        self.context.caches.leases.subscribe(lease_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self)

    def served(self, host: Host) -> list[tuple[NetworkDefinition, dhcp.Served]]:
        named = self.context.caches.served_by(host.name)
        own = (
            each for each in sorted(named, key=lambda each: each.name) if not lending.rival_for_interface(each, named)
        )
        return [(each, self._describe(each)) for each in own]

    def _describe(self, definition: NetworkDefinition) -> dhcp.Served:
        spec, relay, leases = definition.spec, bindings_of(definition).relay, self._leases.of(definition.name)
        assert spec.dhcp is not None
        plan, doubles = AddressPlan(spec), {lease.name for lease in allocation.doubles(leases)}
        offered = (each.spec for each in leases if allocation.is_held(each) and each.name not in doubles)
        pairs = [(each.mac.lower(), each.address) for each in offered if each.standing != Standing.DETACHED.value]
        return dhcp.Served(
            network=definition.name,
            interface=spec.dhcp.interface,
            cidr=str(plan.network),
            lease_seconds=spec.dhcp.lease_seconds,
            gateway=spec.gateway,
            dns=spec.dns,
            relay_to=relay.server if relay else None,
            reservations=() if relay else tuple(sorted(pairs, key=lambda pair: number(pair[1]))),
        )


class _Channel:
    def __init__(self, source: DhcpSource) -> None:
        self._source = source
        self._in_use = False
        self._served: list[tuple[NetworkDefinition, dhcp.Served]] = []
        self._report: pb.SettingReport | None = None
        """Of the latest document."""
        self._revision = ""
        """Of the document that the host has."""
        self._confirmed: list[NetworkDefinition] = []

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use, self._report = True, report if latest or report.error else None
        self._revision = report.revision

    def document(self, host: Host) -> bytes | None:
        """A host that has never served is sent nothing."""
        self._served = self._source.served(host)
        self._in_use = self._in_use or bool(self._served)
        if not self._in_use:
            return None
        document = msgspec.json.encode(dhcp.Document(dhcp.VERSION, tuple(served for _, served in self._served)))
        # After a restore, it goes on answering the hosts that got an address since the backup.
        held = [definition for definition, _ in self._served if hold_of(definition)]
        as_in_the_backup = self._revision == revision_of(document)
        self._confirmed = [each for each in held if as_in_the_backup and _dhcp_shows_every_lease(each)]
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
                    DHCP_SERVING, False, "Failed", f"DHCP on {where}: {printable(shortened(problem, 500))}"
                )
            elif served.relay_to:
                state = condition(DHCP_SERVING, True, "Relaying", f"dnsmasq on {where} relays to {served.relay_to}.")
            else:
                known = counted(len(served.reservations), "MAC")
                state = condition(DHCP_SERVING, True, "Serving", f"dnsmasq on {where} answers {known}.")
            if not is_paused(definition):
                with contextlib.suppress(Conflict, NotFound):  # that change brings another pass
                    await save_status(self._source.context.client, definition, [state])


def _dhcp_shows_every_lease(definition: NetworkDefinition) -> bool:
    """A relay is told of none."""
    return RESTORED in definition.metadata.annotations and bindings_of(definition).relay is None
