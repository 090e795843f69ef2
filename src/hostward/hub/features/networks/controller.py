"""Keeps each team's pools bound as its Networks say, and each of their hosts' addresses on its Host."""

import contextlib
import re
from collections.abc import AsyncIterator, Iterable

from hostward.api.core import Secret
from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import Condition, Key
from hostward.api.names import FORCE_DELETE, NETWORK_FINALIZER, SYSTEM_NAMESPACE, is_moving, is_paused
from hostward.api.network_bindings import bindings_of
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import TOKEN_KEY, Network
from hostward.base.errors import HostwardError
from hostward.hub.features.networks import decide
from hostward.hub.features.networks.attaching import Attaching, Target
from hostward.hub.features.networks.broker import Broker, Desk
from hostward.hub.features.networks.remote import RemoteDesk
from hostward.hub.features.networks.rights import OwnTeam
from hostward.hub.runtime.caches import Context, metadata_only, pool_of
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import Cause, condition, save_status
from hostward.kube.controller import Controller
from hostward.kube.finalizers import add_finalizer, remove_finalizer
from hostward.wire.broker import MEMBERS_LIMIT, Refusal

_WHILE_BEHIND = 1.0
_IN_TROUBLE = 10.0
_FOR_DRIFT = 60.0
"""Another hub's store cannot be watched."""


class _NoDesk(HostwardError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.why = Cause(reason, message)


class Networks:
    def __init__(self, context: Context, broker: Broker, scope: Scope) -> None:
        self._context = context
        self._client = context.client
        self._caches = caches = context.caches
        self._broker = broker
        self._scope = scope
        caches.networks.add_index("target", lambda network: [str(_target_of(network).key)])
        caches.networks.add_index("lender", lambda each: [each.spec.broker or f"/{each.spec.definition}"])
        caches.hosts.add_index("network", lambda host: [str(Target.of(each).key) for each in host.status.addresses])
        caches.hosts.add_index("last pool", lambda host: map(str, _last_pool(host)))
        self.controller = Controller("networks", self._reconcile, workers=8, timeout=120, rest=0.1)
        self.controller.watch(caches.networks, lambda network: [_target_of(network).key], aspect=metadata_only)
        self.controller.watch(caches.hosts, self._concerned, aspect=_as_networks_see_it)
        self.controller.watch(caches.hosts, self._served_by, aspect=lambda host: host.status.facts.nics)
        self.controller.watch(caches.pools, lambda pool: self._of_pool(pool.key), aspect=lambda pool: pool.key)
        self.controller.watch(caches.brokers, lambda broker: self._borrowers(broker.name))
        self.controller.watch(caches.definitions, lambda each: self._borrowers(f"/{each.name}"), aspect=_but_for_spent)
        self.controller.watch(caches.leases, lambda lease: self._borrowers(f"/{lease.spec.definition}"))

    def _of_pool(self, pool: Key) -> list[Key]:
        return [_target_of(network).key for network in self._caches.networks_of_pool(pool)]

    def _borrowers(self, lender: str) -> list[Key]:
        return [_target_of(network).key for network in self._caches.networks.by_index("lender", lender)]

    def _served_by(self, host: Host) -> list[Key]:
        return [key for each in self._caches.served_by(host.name) for key in self._borrowers(f"/{each.name}")]

    def _concerned(self, host: Host) -> list[Key]:
        pool = host.spec.pool or host.spec.last_pool
        return [*(self._of_pool(pool.key) if pool else ()), *(Target.of(each).key for each in host.status.addresses)]

    async def _reconcile(self, key: Key) -> float | None:
        target = Target(key.namespace, *key.name.split("/"))
        named = self._caches.networks.by_index("target", str(key))
        if not self._scope.covers_team(target.team) or not (named or self._caches.hosts.by_index("network", str(key))):
            return None
        ordered = sorted(named, key=_precedence)
        if not await self._are_current(target, ordered):
            return _WHILE_BEHIND
        network = next(iter(ordered), None)
        for twin in ordered[1:]:
            await self._set_aside(twin, ordered[0])
        if network and (network.paused or is_moving(network)):
            if network.deleting and is_moving(network):
                await remove_finalizer(self._client, network, NETWORK_FINALIZER)
            return None if is_moving(network) else await self._let_go(target)
        if network and not network.deleting:
            network = await add_finalizer(self._client, network, NETWORK_FINALIZER)
        return await self._attach(target, network)

    async def _are_current(self, target: Target, ordered: list[Network]) -> bool:
        """What a Network does not ask for is given up, so a cache that trails that of the Hosts must not be acted on.

        No newcomer takes the place of one that has begun, so then the team's other Networks need not be read.
        """
        only = ordered[0] if len(ordered) == 1 else None
        if only and NETWORK_FINALIZER in only.metadata.finalizers and not only.deleting:
            return await self._client.is_unchanged(only)
        live = (each for each in await self._client.list(Network, target.team) if _target_of(each) == target)
        return _versions(live) == _versions(ordered)

    async def _let_go(self, target: Target) -> float | None:
        """A team's pause must not keep its address on a host that has been cleaned for the next team."""
        marked = self._caches.hosts.by_index("network", str(target.key))
        gone = [host for host in marked if _team_of(host) != target.team and not is_paused(host)][:MEMBERS_LIMIT]
        try:
            if gone:
                async with self._desk(target, wants_more=False) as desk:
                    await Attaching(self._context, self._broker.keys, desk, target).let_go(gone)
        except (_NoDesk, Refusal):
            return _IN_TROUBLE
        return None

    async def _attach(self, target: Target, network: Network | None) -> float | None:
        spec = network.spec if network and not network.deleting else None
        wanted = {each.pool_name: each.binding for each in spec.pools} if spec else {}
        try:
            async with self._desk(target, wants_more=bool(wanted)) as desk:
                attaching = Attaching(self._context, self._broker.keys, desk, target)
                outcome = await attaching.run(wanted, (spec and spec.dhcp_server_ip) or "")
        except (_NoDesk, Refusal) as error:
            if network:
                why = error.why if isinstance(error, _NoDesk) else decide.why_refused(error)
                await self._give_up_or_wait(network, why)
            return _IN_TROUBLE if network else _FOR_DRIFT
        if network and network.deleting and not (outcome.bound or outcome.unfinished):
            await remove_finalizer(self._client, network, NETWORK_FINALIZER)
        elif network and network.deleting and outcome.failures:
            await self._give_up_or_wait(network, decide.why_refused(outcome.failures[0]))
        elif network:
            missing = [name for name in wanted if not self._caches.pools.get(name, target.team)]
            ready = decide.readiness(network, outcome, missing)
            await self._save(network, ready, bound=decide.pool_states(network, outcome))
        if outcome.unfinished:
            return 0
        return _IN_TROUBLE if outcome.failures or outcome.refused or outcome.no_relay else _FOR_DRIFT

    async def _give_up_or_wait(self, network: Network, why: Cause) -> None:
        never_began = why.reason in ("BrokerMissing", "NotAllowed") and not network.status.bound
        if network.deleting and (never_began or FORCE_DELETE in network.metadata.annotations):
            await remove_finalizer(self._client, network, NETWORK_FINALIZER)
        else:
            await self._save(network, decide.not_ready(network, why))

    async def _set_aside(self, twin: Network, first: Network) -> None:
        if twin.deleting and not twin.paused:
            await remove_finalizer(self._client, twin, NETWORK_FINALIZER)
        elif not twin.paused:
            message = f"The Network {first.name} is for the same network already. Add the pools to that one."
            await self._save(twin, condition("Ready", False, "Duplicate", message), bound=())

    async def _save(self, network: Network, ready: Condition, **fields: object) -> None:
        saved = await save_status(self._client, network, [ready], **fields)
        await self._caches.networks.catch_up(saved.metadata.resource_version)

    @contextlib.asynccontextmanager
    async def _desk(self, target: Target, *, wants_more: bool) -> AsyncIterator[Desk | RemoteDesk]:
        """A team that was taken off a broker may still give up what it has."""
        if not target.broker:
            yield Desk(self._broker, OwnTeam(target.team), target.definition)
            return
        broker = self._caches.brokers.get(target.broker)
        if broker is None:
            raise _NoDesk("BrokerMissing", f"There is no network broker {target.broker}.")
        has_some = self._caches.hosts.by_index("network", str(target.key)) or any(
            each.status.bound for each in self._caches.networks.by_index("target", str(target.key))
        )
        if target.team not in broker.spec.namespaces and (wants_more or not has_some):
            raise _NoDesk("NotAllowed", f"The broker {target.broker} does not list the team {target.team}.")
        secret = await self._client.get(Secret, broker.spec.credentials_secret, SYSTEM_NAMESPACE)
        token = secret.data.get(TOKEN_KEY, b"").removeprefix(b"\xef\xbb\xbf").strip() if secret else b""
        if not re.fullmatch(rb"[!-~]+", token):
            where = f"{SYSTEM_NAMESPACE}/{broker.spec.credentials_secret}"
            raise _NoDesk("CredentialsMissing", f"There is no Secret {where} with a token under the key `{TOKEN_KEY}`.")
        async with RemoteDesk(broker, token.decode(), target.definition) as desk:
            yield desk


def _target_of(network: Network) -> Target:
    return Target(network.namespace, network.spec.broker or "", network.spec.definition)


def _versions(networks: Iterable[Network]) -> set[tuple[str, int]]:
    return {(each.metadata.uid, each.metadata.generation) for each in networks}


def _precedence(network: Network) -> tuple[object, ...]:
    """Of a team's Networks for one network, the one that has begun goes on."""
    return NETWORK_FINALIZER not in network.metadata.finalizers, network.metadata.creation_timestamp, network.name


def _last_pool(host: Host) -> list[Key]:
    spec = host.spec
    return [spec.last_pool.key] if spec.last_pool and spec.dirty and not spec.pool else []


def _team_of(host: Host) -> str:
    return next((key.namespace for key in (*pool_of(host), *_last_pool(host))), "")


def _as_networks_see_it(host: Host) -> object:
    status = host.status
    return metadata_only(host), status.facts.nics, status.addresses, status.phase is HostPhase.QUARANTINED


def _but_for_spent(definition: NetworkDefinition) -> object:
    """A request that is refused spends a challenge too, and that must not bring the next one at once."""
    with contextlib.suppress(HostwardError):
        record = bindings_of(definition)
        return definition.spec, definition.deleting, is_paused(definition), record.pools, record.relay
    return None
