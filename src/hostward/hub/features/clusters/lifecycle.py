"""Provisions and deletes the clusters that the hub makes, and blocks the deletion of any cluster that is protected."""

from collections.abc import Sequence

from hostward.api import protection
from hostward.api.api_servers import ApiServerSet
from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import PROVISIONED, HostwardCluster
from hostward.api.init_locks import ClusterInitLock, init_state_of
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition
from hostward.api.names import CLUSTER_FINALIZER, command_line, is_moving
from hostward.api.pod_ranges import NodePodRange
from hostward.base.errors import HostwardError, describe
from hostward.base.text import counted
from hostward.hub.features.clusters import cluster_secrets, decide, init_lock, protection_migration
from hostward.hub.features.clusters.manifests import apply_pod_network
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads.authority import login_server
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.errors import AlreadyExists, Conflict
from hostward.kube.finalizers import add_finalizer, remove_finalizer

_RECHECK_WHEN_PROVISIONED = 600.0
_RECHECK_WHILE_WAITING = 5.0


class ClusterLifecycle:
    """Reconciles a cluster's CA, init lock, pod network manifest and deletion.

    It handles the finalizer itself, because only a cluster that is provisioned by the hub or protected has one.
    """

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._client = context.client
        self._caches = context.caches
        self._workloads = workloads

    async def reconcile(self, cluster: HostwardCluster) -> float | None:
        if not _needs_finalizer(cluster):
            await self._release(cluster)
            return None
        machines = list(self._caches.machines_in(cluster.key))
        protected = None
        if cluster.deleting:
            protected = cluster if cluster.is_protected else _first_protected(machines)
            if protected is None:
                return await self._delete(cluster)
        elif cluster.is_provisioned_by_hub:
            cluster = await protection_migration.add_finalizer_and_migrate(self._client, cluster)
        else:
            cluster = await add_finalizer(self._client, cluster, CLUSTER_FINALIZER)

        conditions: dict[str, Condition] = {}
        again = _RECHECK_WHEN_PROVISIONED
        if cluster.is_provisioned_by_hub:
            members = [decide.MachineHost(machine, self._caches.host_held_by(machine)) for machine in machines]
            cluster, provisioned = await self._provision(cluster, members)
            await cluster_secrets.protect(self._client, cluster)
            warning = decide.endpoint_warning(cluster, self._caches.init_state_of(cluster).lock, members)
            conditions = {each.type: each for each in (warning, provisioned)}
            if provisioned.status != "True":
                again = _RECHECK_WHILE_WAITING
        if protected:
            conditions[PROVISIONED] = _not_provisioned(ClusterReason.PROTECTED, protection.refusal(protected))
        await save_status(self._client, cluster, conditions.values())
        return again

    async def reconcile_paused(self, cluster: HostwardCluster) -> None:
        """Keep only the finalizers right. Without them the store would not protect a paused cluster."""
        if not _needs_finalizer(cluster):
            await self._release(cluster)
        elif cluster.is_provisioned_by_hub and not cluster.deleting:
            cluster = await protection_migration.add_finalizer_and_migrate(self._client, cluster)
            await cluster_secrets.protect(self._client, cluster)

    async def _release(self, cluster: HostwardCluster) -> None:
        await cluster_secrets.unprotect(self._client, cluster)
        await remove_finalizer(self._client, cluster, CLUSTER_FINALIZER)

    async def _provision(
        self, cluster: HostwardCluster, members: Sequence[decide.MachineHost]
    ) -> tuple[HostwardCluster, Condition]:
        """Give the cluster as it now is, and its condition `Provisioned`."""
        client = self._client
        try:
            stored = await init_lock.read_lock(client, cluster)
            state = init_state_of(cluster, stored)
            if state.problem:
                raise HostwardError(state.problem)
            lock = decide.next_init_lock(cluster, state.lock, members)
            are_keys_in_use = lock.initialized or bool(state.lock.machine)
            keys = await cluster_secrets.ensure_keys(client, cluster, in_use=are_keys_in_use)
            cluster = await init_lock.save_lock(client, cluster, stored, state.lock, lock)
            # The login comes before the endpoint, since the endpoint lets the first install begin.
            servers = self._caches.api_servers_of(cluster)
            if server := login_server(init_lock.with_chosen_endpoint(cluster, lock), servers):
                await cluster_secrets.ensure_hub_login(client, cluster, server, keys)
            cluster = await init_lock.apply_lock(client, cluster, lock)
            if not lock.initialized:
                message = "It waits for its control-plane machines to have hosts."
                if lock.machine:
                    message = f"Machine {lock.machine} starts it."
                return cluster, _not_provisioned(ClusterReason.STARTING, message)
            cluster = await apply_pod_network(client, cluster, self._workloads.get(cluster.key))
        except (Conflict, AlreadyExists):
            raise
        except HostwardError as error:
            return cluster, _not_provisioned(ClusterReason.BLOCKED, describe(error))
        message = "It is started, and the hub's login renews itself."
        return cluster, condition(PROVISIONED, True, ClusterReason.PROVISIONED, message)

    async def _delete(self, cluster: HostwardCluster) -> float | None:
        """Delete the cluster's machines, then what else the hub keeps for it, and then let the cluster go."""
        if CLUSTER_FINALIZER not in cluster.metadata.finalizers:
            return None
        of_team = await self._client.list(HostwardMachine, cluster.namespace)
        machines = [machine for machine in of_team if machine.spec.cluster == cluster.name]
        if machines:
            if _first_protected(machines) is None:  # the cache may not have shown the protection yet
                for machine in machines:
                    if not machine.deleting:
                        await self._client.delete(machine)
            listing = command_line(cluster.namespace, "machine", "list")
            message = f"It waits for {counted(len(machines), 'machine')} to go. See: {listing}"
            await save_status(self._client, cluster, [_not_provisioned(ClusterReason.DELETING, message)])
            return _RECHECK_WHILE_WAITING
        for pod_range in await self._client.list(NodePodRange, cluster.namespace):
            if pod_range.spec.cluster == cluster.name:
                await self._client.delete(pod_range)
        await cluster_secrets.delete(self._client, cluster)
        server_set = await self._client.get(ApiServerSet, cluster.name, cluster.namespace)
        lock = await self._client.get(ClusterInitLock, cluster.name, cluster.namespace)
        for owned in server_set, lock:
            if owned and owned.belongs_to(cluster):
                await self._client.delete(owned)
        await remove_finalizer(self._client, cluster, CLUSTER_FINALIZER)
        return None


def _needs_finalizer(cluster: HostwardCluster) -> bool:
    return not is_moving(cluster) and (cluster.is_provisioned_by_hub or bool(cluster.spec.protected))


def _first_protected(machines: Sequence[HostwardMachine]) -> HostwardMachine | None:
    return next((machine for machine in machines if machine.spec.protected), None)


def _not_provisioned(reason: ClusterReason, message: str) -> Condition:
    return condition(PROVISIONED, False, reason, message)
