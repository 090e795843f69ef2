"""Works out the steps of an install or a clean-up, when the host is there to take them."""

from dataclasses import replace
from urllib.parse import urlsplit

from hostward.api.hosts import Host
from hostward.api.machines import REACHABLE, HostwardCluster, HostwardMachine
from hostward.api.meta import holds
from hostward.api.names import attempt_of, is_moving
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError
from hostward.bootstrap import tasks
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.kubeadm import Join
from hostward.bootstrap.kubelet import Kubelet
from hostward.hub import tenancy
from hostward.hub.caches import Context
from hostward.hub.features.machines.addresses import node_address
from hostward.hub.features.machines.joining import prepare_join
from hostward.hub.features.machines.plan import can_do_without_cluster, endpoint_of, make_plan, provider_id
from hostward.hub.features.machines.shutdown import settle_shutdown
from hostward.hub.features.machines.stale_nodes import in_the_way
from hostward.hub.owners import read_orders
from hostward.hub.workloads.connect import client_for, read_kubeconfig
from hostward.wire import link_pb2 as pb


class MachineSteps:
    def __init__(self, context: Context) -> None:
        self._store = context.client
        self._context = context

    async def clean_up(self, task: HostTask, host: Host) -> pb.Task | None:
        machine = await self._machine_live(host)
        if not tenancy.needs_cleaning(host, machine) or (machine and (await read_orders(self._store, machine)).paused):
            raise HostwardError(f"{host.name} is not due for cleaning.")
        return tasks.clean_up()

    async def install(self, task: HostTask, host: Host) -> pb.Task | None:
        machine = await self._machine_live(host)
        if machine is None or machine.deleting or machine.spec.provider_id or attempt_of(machine) > task.spec.attempt:
            return None
        orders = await read_orders(self._store, machine)
        if orders.paused or is_moving(machine):
            raise HostwardError("The machine is paused.")
        cluster = await self._store.get(HostwardCluster, orders.machine.spec.cluster or "", machine.namespace)
        if cluster is None:
            raise HostwardError(
                orders.wait.message if orders.wait else f"There is no cluster {orders.machine.spec.cluster}."
            )
        plan = await make_plan(self._context, orders, host, cluster)
        source: CloudConfig | Join | None = plan.cloud_config
        endpoint, reachable = endpoint_of(orders, cluster), REACHABLE if cluster.owner_name else "Ready"
        if not (source and can_do_without_cluster(orders, host)) or holds(cluster.status.conditions, reachable):
            async with client_for(await read_kubeconfig(self._store, cluster)) as workload:
                # A southbound agent asks again for a task that it has begun, whose Node may have joined.
                if task.status.phase is not TaskPhase.RUNNING:
                    for node in await in_the_way(workload, machine, host):
                        await workload.delete(node)
                if source is None:
                    shutdown = await settle_shutdown(self._store, workload, machine, plan.version)
                    source = replace(await prepare_join(workload, cluster, task), shutdown=shutdown)
                endpoint = endpoint or urlsplit(workload.access.server).hostname or ""
        assert source is not None
        identity, address = provider_id(host.name, host.spec.claim_id), node_address(host.status.facts, endpoint)
        kubelet = Kubelet(host.name, plan.version, plan.binaries, identity, address, only_if_missing=orders.managed)
        limit = machine.spec.step_timeout
        timeout = max(1, round(parse_duration(limit).total_seconds())) if limit else None
        return tasks.install(kubelet, source, again=task.spec.attempt > 1, timeout=timeout)

    async def _machine_live(self, host: Host) -> HostwardMachine | None:
        holder = host.spec.machine
        machine = await self._store.get(HostwardMachine, holder.name, holder.namespace) if holder else None
        return machine if tenancy.holds(machine, host) else None
