"""Works out the steps of an install, an adoption or a clean-up, when the host is there to take them."""

import contextlib
from dataclasses import replace
from urllib.parse import urlsplit

import yaml

from hostward.api.clusters import REACHABLE, HostwardCluster
from hostward.api.core import ConfigMap
from hostward.api.founding import founds
from hostward.api.host_facts import Facts
from hostward.api.hosts import Host, HostWipe
from hostward.api.machines import POD_RANGE, HostwardMachine, Role
from hostward.api.meta import is_condition_true
from hostward.api.names import attempt_of, is_moving
from hostward.api.pools import HostPool
from hostward.api.provider_ids import provider_id
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.bootstrap import adoption, tasks
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cluster_settings import Settings
from hostward.bootstrap.examination import Claim
from hostward.bootstrap.kubeadm import Init, Join
from hostward.bootstrap.kubelet import Kubelet
from hostward.bootstrap.node_network import NodeNetwork
from hostward.bootstrap.runtime import Runtime, repository_in
from hostward.hub.features.machines import node_networks
from hostward.hub.features.machines.kubeadm_join import cluster_configuration, kubelet_configuration, prepare_join
from hostward.hub.features.machines.node_networks import Placement
from hostward.hub.features.machines.plan import Plan, can_do_without_cluster, endpoint_of, make_plan
from hostward.hub.features.machines.provisioned_clusters import control_plane_at, settings_of
from hostward.hub.features.machines.shutdown import settle_shutdown
from hostward.hub.features.machines.stale_nodes import in_the_way
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.host_addresses import node_address
from hostward.hub.runtime.node_addresses import kubelet_finds
from hostward.hub.runtime.ownership import read_effective_spec
from hostward.hub.workloads.authority import server_of
from hostward.hub.workloads.connect import client_for
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden
from hostward.wire import link_pb2 as pb


class MachineSteps:
    def __init__(self, context: Context) -> None:
        self._store = context.client
        self._context = context

    async def clean_up(self, task: HostTask, host: Host) -> pb.Task | None:
        machine = await self._machine_live(host)
        if not tenancy.needs_cleaning(host, machine) or (
            machine and (await read_effective_spec(self._store, machine)).paused
        ):
            raise HostwardError(f"{host.name} is not due for cleaning.")
        # With another claim's install on it, as after a restore, the folders to wipe hold another's data.
        if tenancy.is_left_over(host):
            return tasks.clean_up()
        holder = None if host.spec.owner_unknown else host.spec.pool or host.spec.last_pool
        claim = Claim(host.spec.claim_id, holder.namespace if holder else "")
        if machine is None:
            return tasks.clean_up(wipe=host.spec.wipe, claim=claim, named=host.findings)
        if machine.lets_go or host.spec.owner_unknown:
            return tasks.clean_up(claim=claim)
        if machine.spec.adopt is not None and machine.status.adopted is None:
            raise HostwardError(f"What runs on {host.name} is not known any more, so it cannot be wiped.")
        folders = machine.spec.wipe.folders if machine.spec.provider_id or machine.status.task else ()
        on_default_network = POD_RANGE in machine.metadata.annotations and machine.spec.adopt is None
        pool = await self._store.get(HostPool, machine.spec.pool, machine.namespace)
        wipe = HostWipe.VOLUMES if pool and pool.spec.wipe_volumes and tenancy.belongs_to(host, pool) else None
        # If the machine never had a node, any that is found is someone else's. That does not hold up the deletion.
        advice = ""
        if machine.spec.provider_id and not host.spec.findings_waived:
            advice = f"To remove it: {machine.command('delete', '--force')}, and then: hostward host wipe {host.name}"
        return tasks.clean_up(
            machine.status.adopted,
            folders,
            on_default_network=on_default_network,
            wipe=wipe,
            advice_if_node=advice,
            claim=claim,
        )

    async def install(self, task: HostTask, host: Host) -> pb.Task | None:
        machine = await self._machine_live(host)
        if machine is None or machine.deleting or machine.spec.provider_id or attempt_of(machine) > task.spec.attempt:
            return None
        orders = await read_effective_spec(self._store, machine)
        if orders.paused or is_moving(machine):
            raise HostwardError("The machine is paused.")
        cluster = await self._store.get(HostwardCluster, orders.machine.spec.cluster or "", machine.namespace)
        if cluster is None:
            raise HostwardError(
                orders.wait.message if orders.wait else f"There is no cluster {orders.machine.spec.cluster}."
            )
        plan = await make_plan(self._context, orders, host, cluster)
        source: CloudConfig | Join | Init | None = plan.cloud_config
        caches, endpoint = self._context.caches, endpoint_of(orders, cluster)
        settings = Settings() if plan.cloud_config else await settings_of(self._store, cluster)
        placement = node_networks.without_asking(caches, host, cluster, endpoint, plan.cloud_config, settings)
        repository, alone = repository_in(source), source and can_do_without_cluster(orders, host, cluster)
        kubelet_config = None
        if founds(machine, cluster):
            source = await self._first(machine, placement.network.address, cluster, plan.version, settings)
            repository = repository_in(source.configuration)
        elif not alone or is_condition_true(cluster.status.conditions, REACHABLE if cluster.owner_name else "Ready"):
            async with await client_for(cluster, self._context) as workload:
                # A southbound agent asks again for a task that it has begun, whose Node may have joined.
                if task.status.phase is not TaskPhase.RUNNING:
                    for node in await in_the_way(workload, machine, host):
                        await workload.delete(node)
                kubeadm = await cluster_configuration(workload)
                repository = repository or repository_in(kubeadm)
                endpoint = placement.network.endpoint or urlsplit(workload.access.server).hostname or ""
                if plan.cloud_config:  # it decides its node's address itself, so it only gets the ranges
                    network = replace(placement.network, endpoint=endpoint)
                    placement = Placement(node_networks.with_ranges_of(network, kubeadm))
                    kubelet_config = await kubelet_configuration(workload)
                elif not cluster.spec.kubeadm:
                    placement = await node_networks.in_added_cluster(caches, host, cluster, workload, endpoint, kubeadm)
                if source is None:
                    join = await self._join(workload, machine, placement.network.address, cluster, plan, task)
                    source = replace(join, settings=settings, configuration=kubeadm)
        assert source is not None
        prepare = None if plan.runtime is None else Runtime(plan.runtime, repository)
        identity = provider_id(host.name, host.spec.claim_id)
        address = _address_to_tell(host.status.facts, placement.network, source)
        kubelet = Kubelet(host.name, plan.version, plan.binaries, identity, address, only_if_missing=orders.managed)
        limit = machine.spec.step_timeout
        timeout = max(1, round(parse_duration(limit).total_seconds())) if limit else None
        return tasks.install(
            kubelet,
            source,
            again=task.spec.attempt > 1,
            timeout=timeout,
            prepare=prepare,
            network=placement.network,
            known_causes=placement.refusals,
            kubelet_config=kubelet_config,
            claim=None if host.southbound else Claim(host.spec.claim_id, machine.namespace),
        )

    async def adopt(self, task: HostTask, host: Host) -> pb.Task | None:
        machine = await self._machine_live(host)
        if machine is None or machine.deleting:
            return None
        if (cluster := await self._store.get(HostwardCluster, machine.cluster_name, machine.namespace)) is None:
            raise HostwardError(f"There is no cluster {machine.cluster_name}.")
        async with await client_for(cluster, self._context) as workload:
            authorities = [workload.access.authority.decode(errors="replace")]
            with contextlib.suppress(Forbidden):  # the kubeconfig's may be that of a proxy
                published = await workload.get(ConfigMap, "kube-root-ca.crt", "kube-public")
                authorities += published.data.values() if published else ()
        return adoption.look(authorities)

    async def _first(
        self, machine: HostwardMachine, address: str, cluster: HostwardCluster, version: str, settings: Settings
    ) -> Init:
        assert cluster.spec.kubeadm is not None
        plane = await control_plane_at(self._store, address, cluster)
        kubelets = yaml.safe_dump(settings.config.get("KubeletConfiguration", {}))
        shutdown = await settle_shutdown(self._store, kubelets, machine, version)
        endpoint = server_of(cluster).removeprefix("https://")
        return Init(cluster.name, endpoint, cluster.spec.kubeadm, plane, shutdown, settings)

    async def _join(
        self,
        workload: Client,
        machine: HostwardMachine,
        address: str,
        cluster: HostwardCluster,
        plan: Plan,
        task: HostTask,
    ) -> Join:
        found = await workload.get(ConfigMap, "kubelet-config", "kube-system")
        kubelets = found.data.get("kubelet", "") if found else ""
        shutdown = await settle_shutdown(self._store, kubelets, machine, plan.version)
        plane = (
            await control_plane_at(self._store, address, cluster) if machine.spec.role is Role.CONTROL_PLANE else None
        )
        join = await prepare_join(workload, cluster, task)
        return replace(join, shutdown=shutdown, control_plane=plane)

    async def _machine_live(self, host: Host) -> HostwardMachine | None:
        holder = host.spec.machine
        machine = await self._store.get(HostwardMachine, holder.name, holder.namespace) if holder else None
        return machine if tenancy.has_claimed(machine, host) else None


def _address_to_tell(facts: Facts, network: NodeNetwork, source: CloudConfig | Join | Init) -> str:
    """Give the kubelet's `--node-ip`, or nothing if it is better left to find its address."""
    if isinstance(source, CloudConfig) or not network.address:
        return node_address(facts, network.endpoint)
    is_fixed = source.control_plane is not None  # its certificates and etcd's members name the address
    return network.address if is_fixed or not kubelet_finds(facts, network.address) else ""
