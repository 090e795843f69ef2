"""Keeps each NetworkDefinition's status true, frees addresses that have rested, and keeps it while it is in use."""

from msgspec.structs import replace

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import NETWORK_FINALIZER, is_moving, is_paused
from hostward.api.network_bindings import Bindings, bindings_of
from hostward.api.network_definitions import DHCP_SERVING, NetworkDefinition
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks import allocation, lending
from hostward.hub.features.networks.broker import Broker
from hostward.hub.runtime.caches import Context, metadata_only
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.controller import Controller
from hostward.kube.finalizers import add_finalizer, remove_finalizer


class Definitions:
    def __init__(self, context: Context, broker: Broker) -> None:
        self._client = context.client
        self._caches = caches = context.caches
        self._broker = broker
        self._leases = broker.leases
        self.controller = Controller("network definitions", self._reconcile, rest=0.2)
        self.controller.watch(caches.definitions)
        self.controller.watch(caches.definitions, self._rivals, aspect=lambda each: each.spec)
        self.controller.watch(caches.leases, lambda lease: [Key("", lease.spec.definition)])
        self.controller.watch(caches.hosts, self._served_by, aspect=_as_definitions_see_it)

    def _rivals(self, definition: NetworkDefinition) -> list[Key]:
        sharing = self._caches.served_by(definition.spec.dhcp.host) if definition.spec.dhcp else ()
        return [each.key for each in (*self._leases.neighbours(definition), *sharing)]

    def _served_by(self, host: Host) -> list[Key]:
        return [each.key for each in self._caches.served_by(host.name)]

    async def _reconcile(self, key: Key) -> float | None:
        definition = self._caches.definitions.get(key.name)
        if definition is None or is_paused(definition):
            return None
        if is_moving(definition):
            if definition.deleting:
                await remove_finalizer(self._client, definition, NETWORK_FINALIZER)
            return None
        async with self._broker.turns[key.name]:
            if (definition := self._caches.definitions.get(key.name)) is None:
                return None
            try:
                record = bindings_of(definition)
            except HostwardError as error:
                await save_status(self._client, definition, [condition("Ready", False, "RecordUnreadable", str(error))])
                return None
            if not definition.deleting:
                definition = await add_finalizer(self._client, definition, NETWORK_FINALIZER)
            definition = await self._tidy(definition, record)
            return await self._conclude(definition)

    async def _tidy(self, definition: NetworkDefinition, record: Bindings) -> NetworkDefinition:
        leases, moment = self._leases.of(definition.name), now()
        await self._leases.release(definition, allocation.doubles(leases))
        rested = [lease for lease in leases if lease.spec.free_at and lease.spec.free_at <= moment]
        await for_each_concurrently(self._leases.drop, rested)
        pools = {
            name: each
            for name, each in record.pools.items()
            if each.binding or self._leases.held_by(definition.name, name)
        }
        tidied = lending.with_lease_time(replace(record, pools=pools), definition, moment)
        return definition if tidied == record else await self._client.patch(definition, tidied.as_patch())

    async def _conclude(self, definition: NetworkDefinition) -> float | None:
        dhcp, leases = definition.spec.dhcp, list(self._leases.of(definition.name))
        seen = lending.Seen(
            definition,
            bindings_of(definition),
            self._leases.plan_of(definition),
            leases,
            self._broker.why_closed(definition),
            self._caches.hosts.get(dhcp.host) if dhcp else None,
            lending.rival_for_interface(definition, self._caches.served_by(dhcp.host)) if dhcp else "",
        )
        if definition.deleting and seen.may_go:
            await for_each_concurrently(self._client.delete, await self._leases.read_live(definition.name))
            await remove_finalizer(self._client, definition, NETWORK_FINALIZER)
            return None
        conditions = [lending.readiness(seen), *([] if dhcp else [condition(DHCP_SERVING, False, "Off")])]
        free = seen.plan.count_free(lease.spec.address for lease in leases)
        pools = tuple(seen.bindings.bound)
        await save_status(self._client, definition, conditions, leased=len(leases), free=free, pools=pools)
        waits = [(lease.spec.free_at - now()).total_seconds() for lease in leases if lease.spec.free_at]
        # Whether a neighbour has leases is not watched.
        return min([*waits, *([30.0] if seen.closed else [])], default=None)


def _as_definitions_see_it(host: Host) -> object:
    return metadata_only(host), host.status.link is None, host.status.facts.nics
