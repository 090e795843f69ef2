"""Starts a hub: its store, its features, and then its ports.

The gateway and the ports run on every replica. The features' controllers run on the replica that leads.
"""

import asyncio
import contextlib
import dataclasses
import importlib
import logging
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from hostward.api.hub_address import PublishedAddress
from hostward.api.names import EMBEDDED_REPLICA, SYSTEM_NAMESPACE
from hostward.base.certs import ALWAYS, KeyPair, issue
from hostward.base.errors import HostwardError, describe
from hostward.base.net import host_port
from hostward.base.supervise import running
from hostward.hub.features import FEATURES
from hostward.hub.features.southbound.server import SouthboundOptions
from hostward.hub.gateway.cluster_agents import ClusterAgents
from hostward.hub.gateway.contact_route import contact_route
from hostward.hub.gateway.delivery import Delivery
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.gateway.presence import ClusterPresence, HostPresence
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.server import Gateway
from hostward.hub.manager import HubParts, Manager
from hostward.hub.monitoring.health import HealthPort, MetricsCollector
from hostward.hub.runtime import addresses, store_setup
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.ownership import Owners
from hostward.hub.runtime.peers import Peers
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.runtime.saved_annotations import saved_annotations_controller
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.signing import Keys
from hostward.hub.tunnels.dialer import Tunnels
from hostward.hub.tunnels.entry_hosts import TunnelSource
from hostward.hub.tunnels.proxy import Proxy
from hostward.hub.tunnels.routes import tunnel_routes
from hostward.hub.web.callers import Callers
from hostward.hub.web.downloads import Downloads
from hostward.hub.web.server import serving
from hostward.hub.web_port import web_port
from hostward.hub.workloads.nodes import Workloads
from hostward.install import programs
from hostward.install.store import EmbeddedStore, embedded_store
from hostward.kube.client import Client
from hostward.kube.config import Access, load_kubeconfig
from hostward.kube.errors import is_store_full
from hostward.kube.events import Recorder
from hostward.kube.lease import Election
from hostward.wire.capabilities import Description
from hostward.wire.token import SERVER_NAME, HubAddress

log = logging.getLogger(__name__)

_FULL_STORE_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Embedded:
    """Asks the hub to run a store of its own."""

    data_dir: Path
    bin_dir: Path | None = None


@dataclass(frozen=True)
class HubOptions:
    """What the flags of `hostward hub` said."""

    store: Embedded | Access
    listen: addresses.ListenOptions
    cache: Path
    replica: str | None = None
    scope: Scope = field(default_factory=Scope)
    southbound: SouthboundOptions | None = None
    capabilities: Sequence[Description] = ()
    release_mirror: str | None = None


@dataclass(frozen=True)
class _OpenStore:
    """A store that is ready for a hub, and the hub's identity in it."""

    access: Access
    client: Client
    embedded: EmbeddedStore | None
    authority: KeyPair
    keys: Keys
    address: PublishedAddress
    stored_address: PublishedAddress | None


async def run_hub(options: HubOptions, on_ready: Callable[[PublishedAddress], None]) -> None:
    """Run a hub until cancelled."""
    async with contextlib.AsyncExitStack() as stack:
        access, embedded = await stack.enter_async_context(_store(options))
        health, listen = HealthPort(), options.listen
        bind, port = listen.bind or addresses.LOOPBACK, listen.health_port or addresses.HEALTH_PORT
        await stack.enter_async_context(serving(health.routes(), bind, port, "--health-port"))

        client = await stack.enter_async_context(Client(access))
        store = await _set_up_store_once_it_has_room(options, access, client, embedded)
        replica = _Replica(options, store, stack)
        health.started(await replica.start())
        on_ready(store.address)
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def _store(options: HubOptions) -> AsyncIterator[tuple[Access, EmbeddedStore | None]]:
    if isinstance(options.store, Access):
        yield options.store, None
        return
    bin_dir = options.store.bin_dir or await programs.control_plane(options.cache)
    async with embedded_store(options.store.data_dir, bin_dir) as store:
        yield load_kubeconfig([store.hub_kubeconfig]), store


async def _set_up_store_once_it_has_room(
    options: HubOptions, access: Access, client: Client, embedded: EmbeddedStore | None
) -> _OpenStore:
    """Set the store up, and try again for as long as an embedded store is full.

    A new release has kinds and roles to write. If the hub ended instead, its store would end with it, and nobody
    could delete objects to make room.
    """
    has_logged = False
    while True:
        try:
            return await _set_up_store(options, access, client, embedded)
        except HostwardError as error:
            if not (embedded and is_store_full(error)):
                raise
            if not has_logged:
                log.error("The hub cannot start until its store has room. kubectl works meanwhile. %s", describe(error))
                has_logged = True
        await asyncio.sleep(_FULL_STORE_RETRY_SECONDS)


async def _set_up_store(
    options: HubOptions, access: Access, client: Client, embedded: EmbeddedStore | None
) -> _OpenStore:
    await store_setup.install_kinds(client)
    has_run = embedded is not None and embedded.folder.has_held_a_hub()
    authority = await store_setup.load_authority(client, had_one=has_run)
    stored = await store_setup.read_address(client)
    if embedded:
        await store_setup.install_roles_and_policies(client)
        if not (stored or has_run):
            await store_setup.create_defaults(client)
        embedded.folder.note_identity()
    else:
        await store_setup.install_policies_if_allowed(client)
    keys = Keys.of(authority)
    address = addresses.advertised(options.listen, stored if embedded else None, authority.certificate.decode())
    address = replace(address, name=keys.hub, signer_key=keys.public_key)
    return _OpenStore(access, client, embedded, authority, keys, address, stored)


class _Replica:
    """One process of a hub. All that it starts is stopped by `stack`, in the reverse order."""

    def __init__(self, options: HubOptions, store: _OpenStore, stack: contextlib.AsyncExitStack) -> None:
        self._options, self._store, self._stack = options, store, stack
        address = store.address
        self._name = options.replica or (EMBEDDED_REPLICA if store.embedded else _default_replica_name(address))
        self._bind = options.listen.bind or addresses.listening_address(address.host)
        self._identity = HubAddress(address.host, address.link_port, address.web_port, address.ca).ca_fingerprint
        self._peers = Peers(store.authority)
        self._lease_client = self._new_client()
        holder = f"{self._name}-{secrets.token_hex(4)}"
        self._replicas: Replicas | None = None
        self._election = Election(
            self._lease_client, SYSTEM_NAMESPACE, options.scope.lease, holder, may_acquire=self._may_lead
        )

    async def start(self) -> MetricsCollector:
        """Set the features up, fill the caches, start the controllers and open the ports."""
        enter, store = self._stack.enter_async_context, self._store
        manager, hosts = await self._new_manager()
        parts = manager.parts
        if self._options.southbound:
            manager.provide(self._options.southbound)
        for name in FEATURES:
            importlib.import_module(f"hostward.hub.features.{name}.setup").setup(manager)
        manager.policies.check_complete()

        clusters = ClusterPresence(parts.replica, parts.replicas)
        isolation = Isolation(parts.replicas, (hosts, clusters), self._peers.ask_about_store)
        gateway = self._add_gateway(manager, hosts, clusters, isolation)
        manager.add_controller(saved_annotations_controller(parts.leader, parts.scope))

        informers = manager.caches.informers
        await enter(running(parts.replica.events.run(), parts.replicas.run(), *(each.run() for each in informers)))
        await asyncio.gather(*(informer.wait_synced() for informer in informers))
        for callback in manager.when_synced:
            callback()
        await enter(running(manager.run(is_dead=self._is_own_earlier_run, after_term=parts.workloads.aclose)))

        await self._open_ports(manager, gateway)
        await parts.replicas.has_tried_to_write.wait()
        return MetricsCollector(
            manager.caches,
            manager.controllers,
            gateway.refusals,
            manager.metrics,
            connections=lambda: len(hosts.sessions),
            cluster_connections=lambda: len(clusters.sessions),
            leading=lambda: self._election.leading,
            isolation=isolation,
            write_failure=lambda: parts.replicas.write_failure,
            store=store.embedded,
        )

    async def _new_manager(self) -> tuple[Manager, HostPresence]:
        options, store, proxy = self._options, self._store, Proxy()
        context = Context(store.client, Caches(store.client), Recorder(store.client, "hostward-hub"), proxy.url_for)
        leader = dataclasses.replace(context, client=self._new_client(self._election.check))
        downloads = Downloads(options.cache)
        own_address = options.listen.peer or await addresses.own_address(self._bind, store.access.server)
        replicas = self._replicas = Replicas(
            self._lease_client,
            self._name,
            address=host_port(own_address, store.address.web_port),
            warning=store.embedded.warning if store.embedded else None,
            scope=options.scope.lease,
            build=downloads.build,
        )
        hosts = HostPresence(context, replicas, lambda host: manager.enrolment.first_status(host))
        tunnels = Tunnels(context.caches, hosts.sessions, replicas, self._peers)
        await self._stack.enter_async_context(proxy.serving(tunnels.dial))
        parts = HubParts(
            leader=leader,
            replica=context,
            bulk=dataclasses.replace(context, client=self._new_client()),
            lease_client=self._lease_client,
            new_leader_client=lambda check: self._new_client(self._election.check, check),
            scope=options.scope,
            owners=Owners(context.caches),
            workloads=Workloads(self._election.check),
            registrar=Registrar(leader, options.release_mirror),
            replica_registrar=Registrar(context, options.release_mirror),
            replicas=replicas,
            replica_name=self._name,
            hub_id=self._identity.hex()[:16],
            keys=store.keys,
            tunnels=tunnels,
            callers=Callers(store.client),
            downloads=downloads,
            capabilities=options.capabilities,
            bind_address=self._bind,
        )
        manager: Manager = Manager(parts, self._election)
        return manager, hosts

    def _new_client(self, *checks: Callable[[], None]) -> Client:
        """Make a client with a request queue of its own, which calls `checks` before each write."""

        def before_write() -> None:
            for check in checks:
                check()

        client = Client(self._store.access, before_write=before_write)
        self._stack.push_async_callback(client.close)
        return client

    def _add_gateway(
        self, manager: Manager, hosts: HostPresence, clusters: ClusterPresence, isolation: Isolation
    ) -> Gateway:
        parts = manager.parts
        manager.add_host_setting(TunnelSource(manager.caches))
        manager.add_routes(tunnel_routes(parts.tunnels, parts.callers, self._peers))
        manager.add_routes([contact_route(isolation, self._peers)])
        manager.add_job(isolation.run, on_every_replica=True)
        for presence in (hosts, clusters):
            manager.call_when_synced(presence.open)
            manager.add_controller(presence.controller, on_every_replica=True)
        enrolment = manager.enrolment
        delivery = Delivery(manager.tasks, manager.tasks, manager.host_settings)
        agents = ClusterAgents(enrolment.cluster_agents, clusters, manager.cluster_settings, manager.cluster_data)
        return Gateway(self._identity, enrolment.hosts, hosts, delivery, agents)

    async def _open_ports(self, manager: Manager, gateway: Gateway) -> None:
        enter, store = self._stack.enter_async_context, self._store
        address, stored = store.address, store.stored_address
        certificate = issue(store.authority, SERVER_NAME, ALWAYS, hosts=[SERVER_NAME, address.host])
        await enter(gateway.listening(host_port(self._bind, address.link_port), certificate))
        await enter(web_port(manager, address.web_port, store.authority, certificate))
        for listening in manager.listeners:
            await enter(listening())
        # A replica that was given no address must not replace a real one with loopback.
        may_publish = store.embedded or self._options.listen.advertise or not stored or stored.host == address.host
        if address != stored and may_publish:
            await store_setup.publish_address(store.client, address)

    def _may_lead(self) -> bool:
        """A leader migrates the annotations of Hostward 0.1.0, so it must wait until no replica relies on them."""
        return self._replicas is not None and self._replicas.may_migrate()

    def _is_own_earlier_run(self, holder: str) -> bool:
        """An embedded hub has locked its folder, so a holder of the lease with its name has ended."""
        return self._store.embedded is not None and holder.rpartition("-")[0] == self._name


def _default_replica_name(address: PublishedAddress) -> str:
    machine = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower()).strip("-")
    return f"{machine or 'hub'}-{address.link_port}"
