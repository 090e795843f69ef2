"""Keeps each NetworkDefinition's status up to date, deletes expired leases, and finalizes a deleted definition."""

from msgspec.structs import replace

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import NETWORK_FINALIZER, is_moving
from hostward.api.network_bindings import NetworkBindingTable, UnreadableBindings
from hostward.api.network_definitions import DHCP_SERVING, NetworkDefinition
from hostward.api.network_reasons import NetworkDefinitionReason
from hostward.base.clock import now
from hostward.base.supervise import for_each_concurrently
from hostward.hub.features.networks import allocation, definition_decide
from hostward.hub.features.networks.binding_tables import NetworkState, initialize, save_bindings
from hostward.hub.features.networks.broker import Broker
from hostward.hub.runtime.caches import Context, metadata_only
from hostward.hub.runtime.status import condition, save_status
from hostward.kube.finalizers import remove_finalizer

_RECHECK_WHILE_CLOSED = 30.0
"""Whether an overlapping definition has leases is not watched, so a closed definition is polled."""


class DefinitionReconciler:
    """Reconciles NetworkDefinitions.

    It sets the id and finalizer itself, because the bindings of Hostward 0.1.0 must be migrated before the id is set.
    """

    def __init__(self, context: Context, broker: Broker) -> None:
        self._client = context.client
        self._caches = context.caches
        self._broker = broker
        self._leases = broker.leases

    def competing_with(self, definition: NetworkDefinition) -> list[Key]:
        """Give the definitions that share a site or a DHCP host with this one."""
        others = self._leases.neighbours(definition)
        if definition.spec.dhcp:
            others += self._caches.served_by(definition.spec.dhcp.host)
        return [other.key for other in others]

    def served_by(self, host: Host) -> list[Key]:
        """Give the definitions whose DHCP host this is."""
        return [definition.key for definition in self._caches.served_by(host.name)]

    async def reconcile(self, definition: NetworkDefinition) -> float | None:
        if is_moving(definition):
            if definition.deleting:
                await remove_finalizer(self._client, definition, NETWORK_FINALIZER)
            return None
        async with self._broker.locks[definition.name]:
            latest = self._caches.definitions.get(definition.name)
            if latest is None:
                return None
            state = NetworkState(latest, await self._client.get(NetworkBindingTable, latest.name))
            try:
                state = await self._prune(await initialize(self._client, state))
            except UnreadableBindings as error:
                ready = condition("Ready", False, NetworkDefinitionReason.RECORD_UNREADABLE, str(error))
                await save_status(self._client, latest, [ready])
                return None
            observed = self._observe(state)
            if state.definition.deleting and observed.may_be_deleted:
                await self._finalize(state)
                return None
            return await self._save_status(observed)

    async def _prune(self, state: NetworkState) -> NetworkState:
        """Release duplicate leases, delete expired ones, and forget unbound pools that have no lease left."""
        name = state.definition.name
        moment = now()
        leases = self._leases.of(name)
        await self._leases.release(state, allocation.duplicates(leases))
        expired = [lease for lease in leases if lease.spec.free_at and lease.spec.free_at <= moment]
        await for_each_concurrently(self._leases.delete, expired)
        if state.table is None:
            # Nothing was ever bound. An empty table would be in the way of one that `clusterctl move` is bringing.
            return state
        pools = {
            poolname: attachment
            for poolname, attachment in state.bindings.pools.items()
            if attachment.binding or self._leases.active_of_pool(name, poolname)
        }
        pruned = definition_decide.with_lease_time(replace(state.bindings, pools=pools), state.definition, moment)
        if pruned != state.bindings and not await self._client.is_unchanged(state.definition):
            return state  # the cache is behind, and its next event brings another pass
        return await save_bindings(self._client, state, pruned)

    def _observe(self, state: NetworkState) -> definition_decide.Observed:
        definition = state.definition
        dhcp_host, rival = None, ""
        if dhcp := definition.spec.dhcp:
            dhcp_host = self._caches.hosts.get(dhcp.host)
            rival = definition_decide.rival_for_interface(definition, self._caches.served_by(dhcp.host))
        return definition_decide.Observed(
            definition=definition,
            bindings=state.bindings,
            plan=self._leases.plan_of(definition),
            leases=list(self._leases.of(definition.name)),
            closed=self._broker.why_closed(definition),
            dhcp_host=dhcp_host,
            rival=rival,
        )

    async def _finalize(self, state: NetworkState) -> None:
        """Delete the table, the leases and the finalizer. This fails if a pool was bound since the table was read."""
        if not await self._client.is_unchanged(state.definition):
            return  # the table and the leases may already be those of a new definition of this name
        if state.table:
            await self._client.delete(state.table, checked=True)
        await for_each_concurrently(self._client.delete, await self._leases.read_live(state.definition.name))
        await remove_finalizer(self._client, state.definition, NETWORK_FINALIZER)

    async def _save_status(self, observed: definition_decide.Observed) -> float | None:
        """Save the status, and give the seconds until the next pass is due."""
        definition, leases = observed.definition, observed.leases
        conditions = [definition_decide.readiness(observed)]
        if not definition.spec.dhcp:
            conditions.append(condition(DHCP_SERVING, False, NetworkDefinitionReason.OFF))
        free = observed.plan.count_free(lease.spec.address for lease in leases)
        pools = tuple(observed.bindings.bound)
        await save_status(self._client, definition, conditions, leased=len(leases), free=free, pools=pools)
        waits = [(lease.spec.free_at - now()).total_seconds() for lease in leases if lease.spec.free_at]
        if observed.closed:
            waits.append(_RECHECK_WHILE_CLOSED)
        return min(waits, default=None)


def dhcp_host_aspect(host: Host) -> object:
    """Give the parts of a Host that matter to the definitions whose DHCP host it is."""
    return metadata_only(host), host.status.link is None, host.status.facts.nics
