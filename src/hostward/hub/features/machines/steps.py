"""Compiles the steps of an install, an adoption or a clean-up, at the moment the task is delivered."""

import contextlib
from dataclasses import replace
from urllib.parse import urlsplit

import msgspec
import yaml

from hostward.api.clusters import REACHABLE, HostwardCluster
from hostward.api.core import ConfigMap
from hostward.api.host_facts import Facts
from hostward.api.hosts import Host, HostWipe
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import is_condition_true
from hostward.api.names import attempt_of, is_moving
from hostward.api.pod_ranges import NodePodRange, pod_range_name, pod_range_of
from hostward.api.pools import HostPool
from hostward.api.provider_ids import provider_id
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.base.net import host_port
from hostward.bootstrap import adoption, tasks
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cluster_settings import Settings
from hostward.bootstrap.distributions import KUBEADM
from hostward.bootstrap.examination import Claim, NodeHistory
from hostward.bootstrap.kubeadm import Init, Join
from hostward.bootstrap.kubelet import Kubelet
from hostward.bootstrap.node_network import NodeNetwork
from hostward.bootstrap.runtime import Runtime, repository_in
from hostward.hub.features.machines import node_networks
from hostward.hub.features.machines.kubeadm_join import cluster_configuration, kubelet_configuration, prepare_join
from hostward.hub.features.machines.node_networks import Placement
from hostward.hub.features.machines.plan import Plan, can_do_without_cluster, endpoint_of, make_plan
from hostward.hub.features.machines.provisioned_clusters import control_plane_at, read_init_state, settings_of
from hostward.hub.features.machines.shutdown import settle_shutdown
from hostward.hub.features.machines.stale_nodes import find_stale_nodes
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.host_addresses import node_address
from hostward.hub.runtime.node_addresses import kubelet_finds
from hostward.hub.runtime.ownership import read_effective_spec
from hostward.hub.workloads.connect import client_for, read_servers
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden
from hostward.wire import api_proxy
from hostward.wire import link_pb2 as pb


class MachineSteps:
    """The compilers of a machine's tasks. They read live objects, because steps cannot be called back."""

    def __init__(self, context: Context) -> None:
        self._store = context.client
        self._context = context

    async def clean_up(self, task: HostTask, host: Host) -> pb.Task | None:
        """Compile the steps that undo an install, and wipe what was asked for."""
        machine = await self._read_machine(host)
        if not tenancy.needs_cleaning(host, machine) or (
            machine and (await read_effective_spec(self._store, machine)).paused
        ):
            raise HostwardError(f"{host.name} is not due for cleaning.")
        history = NodeHistory(images_left=host.findings.images)
        # With another claim's install on it, as after a restore, the folders to wipe hold another's data.
        if tenancy.is_left_over(host):
            return tasks.clean_up(history=history)
        holder = None if host.spec.owner_unknown else host.spec.pool or host.spec.last_pool
        claim = Claim(host.spec.claim_id, holder.namespace if holder else "")
        if machine is None:
            return tasks.clean_up(wipe=host.spec.wipe, claim=claim, named=host.findings, history=history)
        history = history._replace(distribution=_distribution_of_node(machine))
        if machine.lets_go or host.spec.owner_unknown:
            return tasks.clean_up(claim=claim, history=history)
        if machine.spec.adopt is not None and machine.status.adopted is None:
            raise HostwardError(f"What runs on {host.name} is not known any more, so it cannot be wiped.")
        folders = machine.spec.wipe.folders if machine.spec.provider_id or machine.status.task else ()
        stored_range = await self._store.get(NodePodRange, pod_range_name(machine), machine.namespace)
        on_default_network = pod_range_of(machine, stored_range) is not None and machine.spec.adopt is None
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
            history=history,
        )

    async def install(self, task: HostTask, host: Host) -> pb.Task | None:
        """Compile the steps that make the host a node, or give None if the machine no longer wants them."""
        machine = await self._read_machine(host)
        if machine is None or machine.deleting or machine.spec.provider_id or attempt_of(machine) > task.spec.attempt:
            return None
        effective = await read_effective_spec(self._store, machine)
        if effective.paused or is_moving(machine):
            raise HostwardError("The machine is paused.")
        cluster = await self._store.get(HostwardCluster, effective.machine.spec.cluster or "", machine.namespace)
        if cluster is None:
            missing = f"There is no cluster {effective.machine.spec.cluster}."
            raise HostwardError(effective.wait.message if effective.wait else missing)
        init = await read_init_state(self._store, cluster)
        plan = await make_plan(self._context, effective, host, cluster, init)
        source: CloudConfig | Join | Init | None = plan.cloud_config
        caches = self._context.caches
        endpoint = endpoint_of(effective, cluster)
        settings = Settings() if plan.cloud_config else await settings_of(self._store, cluster)
        placement = node_networks.without_contacting_cluster(
            caches, host, cluster, init, endpoint, plan.cloud_config, settings, machine.spec.role
        )
        repository = repository_in(source)
        needs_cluster = source is None or not can_do_without_cluster(effective, host, init)
        is_reachable = is_condition_true(cluster.status.conditions, REACHABLE if cluster.owner_name else "Ready")
        kubelet_config = None
        if init.is_run_by(machine):
            source = await self._init(machine, placement.network.address, cluster, plan, settings)
            repository = repository_in(source.configuration)
        elif needs_cluster or is_reachable:
            async with await client_for(cluster, self._context) as workload:
                # A southbound agent asks again for a task that it has begun, whose Node may have joined.
                if task.status.phase is not TaskPhase.RUNNING:
                    for node in await find_stale_nodes(workload, machine, host):
                        await workload.delete(node)
                kubeadm = await cluster_configuration(workload)
                repository = repository or repository_in(kubeadm)
                endpoint = placement.network.endpoint or urlsplit(workload.access.server).hostname or ""
                if plan.cloud_config:  # it decides its node's address itself, so it only gets the ranges
                    network = replace(placement.network, endpoint=endpoint)
                    placement = Placement(node_networks.with_ranges_of(network, kubeadm))
                    kubelet_config = await kubelet_configuration(workload)
                elif not cluster.is_provisioned_by_hub:
                    placement = await node_networks.in_added_cluster(caches, host, cluster, workload, endpoint, kubeadm)
                if source is None:
                    join = await self._join(workload, machine, placement.network.address, cluster, plan, task)
                    source = replace(join, settings=settings, configuration=kubeadm)
        assert source is not None
        prepare = None if plan.runtime is None else Runtime(plan.runtime, repository)
        identity = provider_id(host.name, host.spec.claim_id)
        address = _node_ip(host.status.facts, placement.network, source)
        kubelet = Kubelet(host.name, plan.version, plan.binaries, identity, address, only_if_missing=effective.managed)
        limit = machine.spec.step_timeout
        timeout = max(1, round(parse_duration(limit).total_seconds())) if limit else None
        compiled = tasks.install(
            kubelet,
            source,
            again=task.spec.attempt > 1,
            timeout=timeout,
            prepare=prepare,
            network=placement.network,
            known_causes=placement.refusals,
            kubelet_config=kubelet_config,
            claim=None if host.southbound else Claim(host.spec.claim_id, machine.namespace),
            proxy=plan.api_proxy,
        )
        # The Node of a built-in install is known by its provider id, and a southbound agent reports no steps.
        if isinstance(source, CloudConfig) and not host.southbound:
            await self._record_node_start(task, tasks.node_start_step(compiled, source))
        return compiled

    async def _record_node_start(self, task: HostTask, step_number: int) -> None:
        """Store from which step on a Node that appears on the host belongs to this install."""
        status = msgspec.structs.replace(task.status, node_start_step=step_number)
        await self._store.replace_status(task, status, checked=False)

    async def adopt(self, task: HostTask, host: Host) -> pb.Task | None:
        """Compile the step that inspects the host's node, and checks that it trusts the cluster's CA."""
        machine = await self._read_machine(host)
        if machine is None or machine.deleting:
            return None
        if (cluster := await self._store.get(HostwardCluster, machine.cluster_name, machine.namespace)) is None:
            raise HostwardError(f"There is no cluster {machine.cluster_name}.")
        async with await client_for(cluster, self._context) as workload:
            authorities = [workload.access.authority.decode(errors="replace")]
            with contextlib.suppress(Forbidden):  # the kubeconfig's may be that of a proxy
                published = await workload.get(ConfigMap, "kube-root-ca.crt", "kube-public")
                authorities += published.data.values() if published else ()
        return adoption.inspect_node(authorities)

    async def _init(
        self, machine: HostwardMachine, address: str, cluster: HostwardCluster, plan: Plan, settings: Settings
    ) -> Init:
        assert cluster.spec.kubeadm is not None
        given, outside_names = cluster.spec.control_plane_endpoint, []
        if plan.api_proxy:
            endpoint = api_proxy.ENDPOINT
            outside_names = list(filter(None, (cluster.spec.virtual_ip, given.host if given else None)))
        elif given:
            endpoint = host_port(given.host, given.port)
        else:
            raise HostwardError(f"Cluster {cluster.name} has no endpoint.")
        plane = await control_plane_at(self._store, address, cluster)
        kubelets = yaml.safe_dump(settings.config.get("KubeletConfiguration", {}))
        shutdown = await settle_shutdown(self._store, kubelets, machine, plan.version)
        return Init(cluster.name, endpoint, cluster.spec.kubeadm, plane, shutdown, settings, outside_names)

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
        plane = None
        if machine.spec.role is Role.CONTROL_PLANE:
            plane = await control_plane_at(self._store, address, cluster)
        join = await prepare_join(workload, cluster, await read_servers(self._store, cluster), task)
        return replace(join, shutdown=shutdown, control_plane=plane)

    async def _read_machine(self, host: Host) -> HostwardMachine | None:
        holder = host.spec.machine
        machine = await self._store.get(HostwardMachine, holder.name, holder.namespace) if holder else None
        return machine if tenancy.has_claimed(machine, host) else None


def _node_ip(facts: Facts, network: NodeNetwork, source: CloudConfig | Join | Init) -> str:
    """Give the kubelet's `--node-ip`, or nothing if it is better left to find its address."""
    if isinstance(source, CloudConfig) or not network.address:
        return node_address(facts, network.endpoint)
    is_fixed = source.control_plane is not None  # its certificates and etcd's members name the address
    return network.address if is_fixed or not kubelet_finds(facts, network.address) else ""


def _distribution_of_node(machine: HostwardMachine) -> str:
    """Name the distribution of the machine's node, or give "" if no node is known to have started.

    An installed node counts as kubeadm's. Its host's own notes say so if it was another.
    """
    if machine.status.adopted:
        return machine.status.adopted.distribution
    return KUBEADM if machine.spec.provider_id else ""
