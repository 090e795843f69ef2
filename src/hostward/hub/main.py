"""Wires a hub together. The gateway and the ports run on every replica; the controllers, on the one that leads."""

import asyncio
import contextlib
import dataclasses
import functools
import logging
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.hub_address import PublishedAddress
from hostward.api.names import EMBEDDED_REPLICA, SYSTEM_NAMESPACE
from hostward.api.tasks import Action
from hostward.base.certs import ALWAYS, issue
from hostward.base.net import host_port
from hostward.base.supervise import Job, running, until_first
from hostward.hub import addresses, programs, setup
from hostward.hub.caches import Caches, Context
from hostward.hub.features.access.channel import AccessSource
from hostward.hub.features.access.rosters import roster_controller
from hostward.hub.features.access.users import Users
from hostward.hub.features.agents.moves import MoveSource, move_controller
from hostward.hub.features.agents.owner import AgentUpgradeOwner
from hostward.hub.features.agents.supply import Supply
from hostward.hub.features.agents.upgrades import AgentUpgrades
from hostward.hub.features.capabilities.holdings import Holdings
from hostward.hub.features.capabilities.lifecycle import Lifecycle
from hostward.hub.features.capabilities.settings import CapabilitySource
from hostward.hub.features.checks.controller import Checks
from hostward.hub.features.checks.tasks import check_steps
from hostward.hub.features.clusters.lifecycle import ClusterLifecycle
from hostward.hub.features.clusters.pod_network import PodNetworkSource
from hostward.hub.features.clusters.policy_controller import PolicyEnforcement
from hostward.hub.features.clusters.policy_setting import NetworkPolicySource
from hostward.hub.features.enrolment.cluster_agents import ClusterAgentRegistry
from hostward.hub.features.enrolment.host_info import HostInfoSource
from hostward.hub.features.enrolment.hosts import HostStatuses
from hostward.hub.features.enrolment.newcomers import first_status
from hostward.hub.features.enrolment.registry import HostRegistry
from hostward.hub.features.enrolment.retirement import retirement_controller, stop_steps
from hostward.hub.features.enrolment.tokens import token_controller
from hostward.hub.features.machines.clean_ups import clean_up_controller
from hostward.hub.features.machines.clusters import ClusterStatuses
from hostward.hub.features.machines.host_checks import HostCheckSteps, host_check_controller
from hostward.hub.features.machines.machines import Machines
from hostward.hub.features.machines.reach import reach_controller
from hostward.hub.features.machines.steps import MachineSteps
from hostward.hub.features.machines.templates import template_controller
from hostward.hub.features.maintenance.maintenances import Maintenances
from hostward.hub.features.maintenance.reboots import RebootSteps
from hostward.hub.features.maintenance.sweep import sweep_controller
from hostward.hub.features.networks.broker import Broker
from hostward.hub.features.networks.definitions import Definitions
from hostward.hub.features.networks.dhcp import DhcpSource
from hostward.hub.features.networks.networks import Networks
from hostward.hub.features.networks.signing import Keys
from hostward.hub.features.pools.claims import Claims
from hostward.hub.features.pools.grants import grant_controller
from hostward.hub.features.pools.pools import Pools
from hostward.hub.features.pools.releases import release_controller
from hostward.hub.features.pools.taking import Stock
from hostward.hub.features.southbound.server import Listener, Southbound
from hostward.hub.features.tasks.courier import Compiler, Courier
from hostward.hub.features.upgrades.steps import UpgradeSteps
from hostward.hub.features.upgrades.upgrades import Upgrades
from hostward.hub.gateway.cluster_agents import ClusterAgents
from hostward.hub.gateway.delivery import Delivery
from hostward.hub.gateway.heartbeats import GRACE, Heartbeats
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.gateway.presence import ClusterPresence, HostPresence
from hostward.hub.gateway.protocols import SettingSource
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.server import Gateway
from hostward.hub.owners import Owners
from hostward.hub.peers import Peers
from hostward.hub.registrar import Registrar
from hostward.hub.saved_annotations import saved_annotations_controller
from hostward.hub.scope import Scope
from hostward.hub.slots.controller import slot_controller
from hostward.hub.store import EmbeddedStore, embedded_store
from hostward.hub.tunnels.dialling import Tunnels
from hostward.hub.tunnels.proxy import Proxy
from hostward.hub.tunnels.rights import TunnelSource
from hostward.hub.web.capabilities import Capabilities
from hostward.hub.web.downloads import Downloads
from hostward.hub.web.health import Health, Vitals
from hostward.hub.web.port import Services, web_port
from hostward.hub.web.serving import serving
from hostward.hub.web.topology import Topologies
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.client import Client
from hostward.kube.config import Access, load_kubeconfig
from hostward.kube.controller import Controller
from hostward.kube.events import Recorder
from hostward.kube.lease import Election, LeadershipLost
from hostward.wire.capabilities import Description
from hostward.wire.token import SERVER_NAME, HubAddress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Embedded:
    data_dir: Path
    bin_dir: Path | None = None


@dataclass(frozen=True)
class HubOptions:
    store: Embedded | Access
    wishes: addresses.Wishes
    cache: Path
    replica: str | None = None
    scope: Scope = field(default_factory=Scope)
    southbound: Listener | None = None
    capabilities: Sequence[Description] = ()
    release_mirror: str | None = None


async def run_hub(options: HubOptions, on_ready: Callable[[PublishedAddress], None]) -> None:
    """Run until cancelled."""
    wishes, embedded, health = options.wishes, isinstance(options.store, Embedded), Health()
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        access, own_store = await enter(_store(options))
        health_port = wishes.health_port or addresses.HEALTH_PORT
        await enter(serving(health.routes(), wishes.bind or addresses.LOOPBACK, health_port, "--health-port"))

        client = await enter(Client(access))
        await setup.install_kinds(client)
        has_run = own_store is not None and own_store.folder.has_held_a_hub()
        authority = await setup.load_authority(client, had_one=has_run)
        stored = await setup.read_address(client)
        if own_store:
            await setup.install_roles_and_policies(client)
            if not (stored or has_run):
                await setup.create_defaults(client)
            own_store.folder.note_identity()
        else:
            await setup.install_policies_if_allowed(client)
        keys = Keys.of(authority)
        address = addresses.advertised(wishes, stored if embedded else None, authority.certificate.decode())
        address = replace(address, name=keys.hub, signer_key=keys.public_key)
        replica = options.replica or (EMBEDDED_REPLICA if embedded else _replica_name(address))

        bind, proxy = wishes.bind or addresses.listening_address(address.host), Proxy()
        shared = Context(client, Caches(client), Recorder(client, "hostward-hub"), proxy.url_for)
        peer_address = host_port(wishes.peer or await addresses.own_address(bind, access.server), address.web_port)
        # A client's requests wait in one queue, and a changed user or a move is a write for each of thousands of hosts.
        # So those have a client of their own, as have the leases.
        lease_client, bulk = (
            await enter(Client(access)),
            dataclasses.replace(shared, client=await enter(Client(access))),
        )
        downloads = Downloads(options.cache)
        replicas = Replicas(
            lease_client,
            replica,
            address=peer_address,
            warning=own_store.warning if own_store else None,
            scope=options.scope.lease,
            build=downloads.build,
        )
        presence = HostPresence(shared, replicas, first_status)
        peers = Peers(authority)
        tunnels = Tunnels(shared.caches, presence.sessions, replicas, peers)
        await enter(proxy.serving(tunnels.dial))
        supply = Supply(client, downloads.build, downloads.bundle)
        courier = _courier(shared, supply, Registrar(shared, options.release_mirror))
        broker = Broker(shared, keys)
        known, holdings = options.capabilities, Holdings(shared, options.capabilities, replica)
        settings: list[SettingSource[HostwardCluster]] = [CapabilitySource(shared, each) for each in known]
        settings.append(MoveSource(shared, shared.caches.clusters))
        clusters = ClusterAgents(ClusterAgentRegistry(shared), ClusterPresence(shared, replicas), settings, holdings)
        delivery = _delivery(shared, bulk, courier, broker)
        gateway = Gateway(_identity(address), HostRegistry(shared), presence, delivery, clusters)
        # With no southbound port too, or a hub that had one would leave its hosts online for ever.
        heartbeats = Heartbeats(shared, replicas, options.southbound.grace if options.southbound else GRACE)
        southbound = options.southbound and Southbound(shared, courier, heartbeats, options.southbound)
        await enter(running(shared.events.run(), replicas.run(), *(i.run() for i in shared.caches.informers)))
        await asyncio.gather(*(informer.wait_synced() for informer in shared.caches.informers))

        election = Election(lease_client, SYSTEM_NAMESPACE, options.scope.lease, f"{replica}-{secrets.token_hex(4)}")
        leader = dataclasses.replace(shared, client=await enter(Client(access, before_write=election.check)))
        workloads = Workloads(election.check)
        controllers = _controllers(leader, broker, workloads, tunnels, options, _identity(address).hex()[:16])
        controllers.append(Lifecycle(leader, known, options.scope).controller)
        controllers.append(move_controller(leader))
        owner = AgentUpgradeOwner(lease_client, shared.caches.agent_upgrades, replicas, options.scope, supply.build)
        owners_client = await enter(Client(access, before_write=_both(election.check, owner.check)))
        agent_upgrades = AgentUpgrades(dataclasses.replace(shared, client=owners_client), supply, owner).controller
        jobs: list[Callable[[], Job]] = [each.run for each in controllers]
        jobs.append(functools.partial(owner.run, agent_upgrades.run))
        links = [presence.controller, heartbeats.controller, clusters.presence.controller, holdings.controller]
        leading = _lead(election, jobs, workloads, only_run_of=replica if embedded else None)
        isolation = Isolation(replicas, (presence, clusters.presence), peers.ask_of_the_store)
        for entrance in (presence, clusters.presence, heartbeats):
            entrance.open()
        await enter(running(*(each.run() for each in links), isolation.run(), leading))

        certificate = issue(authority, SERVER_NAME, ALWAYS, hosts=[SERVER_NAME, address.host])
        await enter(gateway.listening(host_port(bind, address.link_port), certificate))
        capabilities = Capabilities(shared, known, Topologies(shared.caches, holdings), replica)
        services = Services(broker, capabilities, tunnels, downloads, isolation, peers)
        await enter(web_port(shared, services, bind, address.web_port, authority, certificate))
        if southbound:
            await enter(southbound.listening(bind))
        # A replica that was given no address must not replace a real one with loopback.
        if address != stored and (embedded or wishes.advertise or not stored or stored.host == address.host):
            await setup.publish_address(client, address)

        vitals = Vitals(
            shared.caches,
            [*links, *controllers, agent_upgrades],
            gateway.refusals,
            southbound.calls if southbound else {},
            connections=lambda: len(presence.sessions),
            cluster_connections=lambda: len(clusters.presence.sessions),
            data_received=lambda: holdings.received,
            leading=lambda: election.leading,
            isolation=isolation,
            write_failure=lambda: replicas.write_failure,
            store=own_store,
        )
        await replicas.has_tried_to_write.wait()
        health.started(vitals)
        on_ready(address)
        await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def _store(options: HubOptions) -> AsyncIterator[tuple[Access, EmbeddedStore | None]]:
    if isinstance(options.store, Access):
        yield options.store, None
        return
    bin_dir = options.store.bin_dir or await programs.control_plane(options.cache)
    async with embedded_store(options.store.data_dir, bin_dir) as store:
        yield load_kubeconfig([store.hub_kubeconfig]), store


def _replica_name(address: PublishedAddress) -> str:
    machine = re.sub(r"[^a-z0-9]+", "-", socket.gethostname().lower()).strip("-")
    return f"{machine or 'hub'}-{address.link_port}"


def _courier(context: Context, supply: Supply, registrar: Registrar) -> Courier:
    steps = MachineSteps(context)
    compilers: dict[Action, Compiler] = {Action.INSTALL: steps.install, Action.CLEAN_UP: steps.clean_up}
    compilers |= {Action.ADOPT: steps.adopt, Action.REBOOT: RebootSteps(context), Action.UPGRADE_AGENT: supply.steps}
    compilers |= dict.fromkeys((Action.PREPARE, Action.UPGRADE, Action.ROLL_BACK), UpgradeSteps(context))
    compilers[Action.STOP] = stop_steps
    compilers[Action.PREFLIGHT] = HostCheckSteps(context, registrar)
    return Courier(context, compilers | {Action.CHECK: check_steps})


def _delivery(context: Context, bulk: Context, courier: Courier, broker: Broker) -> Delivery:
    sources: list[SettingSource[Host]] = [
        AccessSource(bulk),
        HostInfoSource(context.events),
        DhcpSource(context, broker.leases),
        NetworkPolicySource(context),
        PodNetworkSource(context),
        TunnelSource(context.caches),
        MoveSource(bulk, context.caches.hosts),
    ]
    return Delivery(courier, courier, sources)


def _identity(address: PublishedAddress) -> bytes:
    return HubAddress(address.host, address.link_port, address.web_port, address.ca).ca_fingerprint


def _controllers(
    context: Context, broker: Broker, workloads: Workloads, tunnels: Tunnels, options: HubOptions, hub: str
) -> list[Controller]:
    owners, stock, scope = Owners(context.caches), Stock(context), options.scope
    registrar = Registrar(context, options.release_mirror)
    return [
        token_controller(context),
        HostStatuses(context).controller,
        Claims(context, stock, owners, scope, workloads).controller,
        Pools(context, stock, scope).controller,
        grant_controller(context, stock),
        release_controller(context),
        retirement_controller(context),
        Networks(context, broker, scope).controller,
        Definitions(context, broker).controller,
        reach_controller(context, workloads, owners, scope, tunnels),
        ClusterLifecycle(context, workloads, scope).controller,
        PolicyEnforcement(context, workloads, scope).controller,
        ClusterStatuses(context, workloads, owners, scope).controller,
        Machines(context, workloads, owners, scope, registrar).controller,
        template_controller(context, scope),
        clean_up_controller(context),
        host_check_controller(context),
        Maintenances(context, workloads, owners, scope, hub).controller,
        sweep_controller(context, workloads, scope, hub),
        slot_controller(context, workloads, scope),
        Upgrades(context, workloads, owners, scope, registrar).controller,
        Checks(context, workloads, owners, scope).controller,
        Users(context, scope).controller,
        roster_controller(context),
        saved_annotations_controller(context, scope),
    ]


def _both(first: Callable[[], None], second: Callable[[], None]) -> Callable[[], None]:
    def check() -> None:
        first()
        second()

    return check


async def _lead(
    election: Election, jobs: Sequence[Callable[[], Job]], workloads: Workloads, *, only_run_of: str | None
) -> None:
    """Losing the lease stops the controllers at once, but not the process: its agents keep their connections.

    An embedded hub has locked its folder, so an earlier run of its own has ended. Another hub on its store may live.
    """

    async def term() -> None:
        async with contextlib.aclosing(workloads):
            await until_first(*(job() for job in jobs))

    while True:
        try:
            await election.lead(term, is_dead=lambda holder: holder.rpartition("-")[0] == only_run_of)
        except LeadershipLost as lost:
            log.warning("%s", lost)
