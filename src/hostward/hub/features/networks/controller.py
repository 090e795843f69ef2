"""Keeps each team's pools bound as its Networks say, and each leased address recorded on its Host."""

import contextlib
import re
from collections.abc import AsyncIterator, Iterable

from hostward.api.core import Secret
from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import Condition, Key
from hostward.api.names import FORCE_DELETE, NETWORK_FINALIZER, SYSTEM_NAMESPACE, is_moving, is_paused
from hostward.api.network_reasons import NetworkReason
from hostward.api.networks import TOKEN_KEY, Network
from hostward.base.errors import HostwardError
from hostward.hub.features.networks import decide
from hostward.hub.features.networks.authorization import LocalTeam
from hostward.hub.features.networks.broker import Broker, BrokerSession
from hostward.hub.features.networks.pool_sync import HOSTS_BY_TARGET, PoolSync, Target, last_pool
from hostward.hub.features.networks.remote import RemoteBrokerSession
from hostward.hub.runtime.caches import Context, metadata_only, pool_of
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.kube.cache import Index
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.broker import MEMBERS_LIMIT, Refusal

_RETRY_WHILE_CACHE_TRAILS = 1.0
_RETRY_AFTER_FAILURE = 10.0
_POLL_INTERVAL = 60.0
"""Another hub's store cannot be watched, so the broker is asked this often."""

NETWORKS_BY_TARGET = Index(Network, lambda network: [target_of(network)])
NETWORKS_BY_BROKER = Index(Network, lambda network: [network.spec.broker] if network.spec.broker else [])
NETWORKS_BY_LOCAL_DEFINITION = Index(Network, lambda network: [] if network.spec.broker else [network.spec.definition])
INDEXES = (NETWORKS_BY_TARGET, NETWORKS_BY_BROKER, NETWORKS_BY_LOCAL_DEFINITION)


class _NoSession(HostwardError):
    """The broker cannot be called at all."""

    def __init__(self, reason: NetworkReason, message: str) -> None:
        super().__init__(message)
        self.why = Cause(reason, message)


class NetworkController:
    """Reconciles each `Target`: one team on one network."""

    def __init__(self, context: Context, broker: Broker, scope: Scope) -> None:
        self._context = context
        self._client = context.client
        self._caches = context.caches
        self._broker = broker
        self._scope = scope

    def keys_for_pool(self, pool: Key) -> list[Key]:
        return [target_of(network).key for network in self._caches.networks_of_pool(pool)]

    def keys_for_broker(self, broker: str) -> list[Key]:
        return [target_of(network).key for network in self._caches.networks.lookup(NETWORKS_BY_BROKER, broker)]

    def keys_for_definition(self, definition: str) -> list[Key]:
        networks = self._caches.networks.lookup(NETWORKS_BY_LOCAL_DEFINITION, definition)
        return [target_of(network).key for network in networks]

    def keys_for_dhcp_host(self, host: Host) -> list[Key]:
        return [key for each in self._caches.served_by(host.name) for key in self.keys_for_definition(each.name)]

    def keys_for_host(self, host: Host) -> list[Key]:
        keys = [Target.of(address).key for address in host.status.addresses]
        if pool := host.spec.pool or host.spec.last_pool:
            keys += self.keys_for_pool(pool.key)
        return keys

    async def reconcile(self, key: Key) -> float | None:
        target = Target(key.namespace, *key.name.split("/"))
        named = self._caches.networks.lookup(NETWORKS_BY_TARGET, target)
        if not self._scope.covers_team(target.team) or not (
            named or self._caches.hosts.lookup(HOSTS_BY_TARGET, target)
        ):
            return None
        ordered = sorted(named, key=_precedence)
        if not await self._are_current(target, ordered):
            return _RETRY_WHILE_CACHE_TRAILS
        network = next(iter(ordered), None)
        for duplicate in ordered[1:]:
            await self._reject_duplicate(duplicate, ordered[0])
        if network and is_moving(network):
            if network.deleting:
                await remove_finalizer(self._client, network, NETWORK_FINALIZER)
            return None
        if network and network.paused:
            return await self._release_departed_hosts(target)
        if network and not network.deleting:
            network = await add_finalizer(self._client, network, NETWORK_FINALIZER)
        return await self._sync(target, network)

    async def _are_current(self, target: Target, ordered: list[Network]) -> bool:
        """Say whether the cached Networks are the store's.

        Whatever no Network asks for is released, so a cache that trails that of the Hosts must not be acted on. A new
        Network never replaces one that has its finalizer, so in that case the team's other Networks need not be read.
        """
        only = ordered[0] if len(ordered) == 1 else None
        if only and NETWORK_FINALIZER in only.metadata.finalizers and not only.deleting:
            return await self._client.is_unchanged(only)
        live = (each for each in await self._client.list(Network, target.team) if target_of(each) == target)
        return _versions(live) == _versions(ordered)

    async def _release_departed_hosts(self, target: Target) -> float | None:
        """Release the addresses of hosts that have left the team, although its Network is paused.

        A team's pause must not keep its address on a host that has been cleaned for the next team.
        """
        marked = self._caches.hosts.lookup(HOSTS_BY_TARGET, target)
        gone = [host for host in marked if _team_of(host) != target.team and not is_paused(host)][:MEMBERS_LIMIT]
        try:
            if gone:
                async with self._session(target, wants_more=False) as session:
                    await PoolSync(self._context, self._broker.keys, session, target).release_hosts(gone)
        except (_NoSession, Refusal):
            return _RETRY_AFTER_FAILURE
        return None

    async def _sync(self, target: Target, network: Network | None) -> float | None:
        wanted: dict[str, str] = {}
        dhcp_server = ""
        if network and not network.deleting:
            wanted = {pool.pool_name: pool.binding for pool in network.spec.pools}
            dhcp_server = network.spec.dhcp_server_ip or ""
        try:
            async with self._session(target, wants_more=bool(wanted)) as session:
                sync = PoolSync(self._context, self._broker.keys, session, target)
                result = await sync.run(wanted, dhcp_server)
        except (_NoSession, Refusal) as error:
            if network:
                why = error.why if isinstance(error, _NoSession) else decide.why_refused(error)
                await self._give_up_or_wait(network, why)
            return _RETRY_AFTER_FAILURE if network else _POLL_INTERVAL
        if network and network.deleting and not (result.bound or result.unfinished):
            await remove_finalizer(self._client, network, NETWORK_FINALIZER)
        elif network and network.deleting and result.failures:
            await self._give_up_or_wait(network, decide.why_refused(result.failures[0]))
        elif network:
            missing = [name for name in wanted if not self._caches.pools.get(name, target.team)]
            ready = decide.readiness(network, result, missing)
            await self._save(network, ready, bound=decide.pool_states(network, result))
        if result.unfinished:
            return 0
        return _RETRY_AFTER_FAILURE if result.failures or result.refused or result.relay_refusal else _POLL_INTERVAL

    async def _give_up_or_wait(self, network: Network, why: Cause) -> None:
        """Report a failure. A deleted Network goes despite it if it was forced, or never had anything bound."""
        never_began = (
            why.reason in (NetworkReason.BROKER_MISSING, NetworkReason.NOT_ALLOWED) and not network.status.bound
        )
        if network.deleting and (never_began or FORCE_DELETE in network.metadata.annotations):
            await remove_finalizer(self._client, network, NETWORK_FINALIZER)
        else:
            await self._save(network, decide.not_ready(network, why))

    async def _reject_duplicate(self, duplicate: Network, first: Network) -> None:
        if duplicate.deleting and not duplicate.paused:
            await remove_finalizer(self._client, duplicate, NETWORK_FINALIZER)
        elif not duplicate.paused:
            message = f"The Network {first.name} is for the same network already. Add the pools to that one."
            await self._save(duplicate, condition("Ready", False, NetworkReason.DUPLICATE, message), bound=())

    async def _save(self, network: Network, ready: Condition, **fields: object) -> None:
        saved = await save_status(self._client, network, [ready], **fields)
        await self._caches.networks.catch_up(saved.metadata.resource_version)

    @contextlib.asynccontextmanager
    async def _session(self, target: Target, *, wants_more: bool) -> AsyncIterator[BrokerSession | RemoteBrokerSession]:
        """Open a session with the broker. A team that a broker no longer lists may still release addresses."""
        if not target.broker:
            yield BrokerSession(self._broker, LocalTeam(target.team), target.definition)
            return
        broker = self._caches.brokers.get(target.broker)
        if broker is None:
            raise _NoSession(NetworkReason.BROKER_MISSING, f"There is no network broker {target.broker}.")
        has_addresses = self._caches.hosts.lookup(HOSTS_BY_TARGET, target) or any(
            each.status.bound for each in self._caches.networks.lookup(NETWORKS_BY_TARGET, target)
        )
        if target.team not in broker.spec.namespaces and (wants_more or not has_addresses):
            raise _NoSession(
                NetworkReason.NOT_ALLOWED, f"The broker {target.broker} does not list the team {target.team}."
            )
        secret = await self._client.get(Secret, broker.spec.credentials_secret, SYSTEM_NAMESPACE)
        token = secret.data.get(TOKEN_KEY, b"").removeprefix(b"\xef\xbb\xbf").strip() if secret else b""
        if not re.fullmatch(rb"[!-~]+", token):
            where = f"{SYSTEM_NAMESPACE}/{broker.spec.credentials_secret}"
            raise _NoSession(
                NetworkReason.CREDENTIALS_MISSING,
                f"There is no Secret {where} with a token under the key `{TOKEN_KEY}`.",
            )
        async with RemoteBrokerSession(broker, token.decode(), target.definition) as session:
            yield session


def target_of(network: Network) -> Target:
    """Give the team and network that a Network is about."""
    return Target(network.namespace, network.spec.broker or "", network.spec.definition)


def _versions(networks: Iterable[Network]) -> set[tuple[str, int]]:
    return {(each.metadata.uid, each.metadata.generation) for each in networks}


def _precedence(network: Network) -> tuple[object, ...]:
    """Sort a team's Networks for one network: first the one that has its finalizer, then the oldest."""
    return NETWORK_FINALIZER not in network.metadata.finalizers, network.metadata.creation_timestamp, network.name


def _team_of(host: Host) -> str:
    return next((key.namespace for key in (*pool_of(host), *last_pool(host))), "")


def host_aspect(host: Host) -> object:
    """Give the parts of a Host that matter to Networks."""
    status = host.status
    return metadata_only(host), status.facts.nics, status.addresses, status.phase is HostPhase.QUARANTINED
