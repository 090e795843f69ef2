"""Carries a cluster that the hub makes from its CA to its end, and holds the deletion of one that is protected."""

from collections.abc import Sequence

import msgspec

from hostward.api import protection
from hostward.api.clusters import API_PORT, PROVISIONED, SECRET_KEY, Endpoint, HostwardCluster
from hostward.api.core import Secret
from hostward.api.founding import FOUNDING, founding_of
from hostward.api.machines import HOST_CLAIMED, HostwardMachine
from hostward.api.meta import Condition, Key, ObjectMeta, find_condition
from hostward.api.names import CLUSTER_FINALIZER, MANAGED_BY, command_line, is_moving, is_paused
from hostward.base.clock import now
from hostward.base.errors import HostwardError, describe
from hostward.base.text import counted
from hostward.hub.features.clusters import decide, protection_migration
from hostward.hub.features.clusters.manifests import apply_pod_network
from hostward.hub.runtime.caches import Context, cluster_of
from hostward.hub.runtime.scope import Scope
from hostward.hub.runtime.status import condition, save_status
from hostward.hub.workloads import authority
from hostward.hub.workloads.nodes import Workloads
from hostward.kube.controller import Controller
from hostward.kube.errors import AlreadyExists, Conflict
from hostward.kube.finalizers import add_finalizer, remove_finalizer

_MADE_FOR = "hostward.dev/cluster"
_WHILE_WELL = 600.0
_WHILE_UNWELL = 5.0


class ClusterLifecycle:
    def __init__(self, context: Context, workloads: Workloads, scope: Scope) -> None:
        self._client = context.client
        self._caches = caches = context.caches
        self._workloads = workloads
        self._scope = scope
        self.controller = Controller("cluster lifecycle", self._reconcile, workers=8)
        self.controller.watch(
            caches.clusters, aspect=lambda each: (each.spec, each.deleting, each.metadata.annotations)
        )
        self.controller.watch(caches.machines, cluster_of, aspect=_what_places_it)
        self.controller.watch(
            caches.hosts,
            lambda host: cluster_of(machine) if (machine := caches.machine_named_by(host)) else [],
            aspect=lambda host: (host.spec.machine, host.status.facts.nics),
        )
        workloads.subscribe_to_reachability(self.controller.enqueue)

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._caches.clusters.get(key.name, key.namespace)
        if cluster is None or not self._scope.covers(cluster):
            return None
        if is_moving(cluster) or not (cluster.spec.kubeadm or cluster.spec.protected):
            await self._guard_secrets(cluster, guard=False)
            await remove_finalizer(self._client, cluster, CLUSTER_FINALIZER)
            return None
        if cluster.spec.kubeadm and not cluster.deleting:  # also while paused, or the store would not protect it
            cluster = await protection_migration.take_on(self._client, cluster)
        if is_paused(cluster):
            if not cluster.deleting:
                await self._guard_secrets(cluster, guard=True)
            return None
        if not cluster.deleting:
            cluster = await add_finalizer(self._client, cluster, CLUSTER_FINALIZER)
        machines = list(self._caches.machines_in(key))
        keeper = cluster if cluster.is_protected else next((each for each in machines if each.spec.protected), None)
        held = keeper if cluster.deleting else None
        if cluster.deleting and not held:
            return await self._end(cluster)
        conditions = [condition(PROVISIONED, False, "Protected", protection.refusal(held))] if held else []
        well = True
        if cluster.spec.kubeadm:
            seats = [(machine, self._caches.host_held_by(machine)) for machine in machines]
            cluster, made = await self._make(cluster, seats)
            await self._guard_secrets(cluster, guard=True)
            well = made.status == "True"
            conditions = [decide.endpoint_warning(cluster, seats), *(conditions or [made])]
        await save_status(self._client, cluster, conditions)
        return _WHILE_WELL if well else _WHILE_UNWELL

    async def _make(self, cluster: HostwardCluster, seats: Sequence[decide.Seat]) -> tuple[HostwardCluster, Condition]:
        try:
            founding = decide.next_founding(cluster, seats)
            keys = await self._keys(cluster, in_use=founding.done or bool(founding_of(cluster).machine))
            changes: dict[str, object] = {
                "metadata": {"annotations": {FOUNDING: msgspec.json.encode(founding).decode()}}
            }
            wanted = cluster
            if founding.chosen_endpoint and (founding != founding_of(cluster) or not authority.server_of(cluster)):
                endpoint = Endpoint(host=founding.chosen_endpoint, port=API_PORT)
                if not (founding.done and authority.server_of(cluster)):
                    changes["spec"] = {"controlPlaneEndpoint": endpoint}
                    spec = msgspec.structs.replace(cluster.spec, control_plane_endpoint=endpoint)
                    wanted = msgspec.structs.replace(cluster, spec=spec)
            if authority.server_of(wanted):
                await self._keep_login(wanted, keys)
            if founding != founding_of(cluster) or wanted is not cluster:
                cluster = await self._client.patch(cluster, changes)
            if not founding.done:
                doing = f"Machine {founding.machine} starts it." if founding.machine else ""
                message = doing or "It waits for its control-plane machines to have hosts."
                return cluster, condition(PROVISIONED, False, "Starting", message)
            cluster = await apply_pod_network(self._client, cluster, self._workloads.get(cluster.key))
        except (Conflict, AlreadyExists):
            raise
        except HostwardError as error:
            return cluster, condition(PROVISIONED, False, "Blocked", describe(error))
        return cluster, condition(PROVISIONED, True, "Provisioned", "It is started, and the hub's login renews itself.")

    async def _keys(self, cluster: HostwardCluster, *, in_use: bool) -> Secret:
        """New ones would lock the hub out of a cluster that has the old."""
        if not (in_use or await self._client.get(Secret, cluster.authority_name, cluster.namespace)):
            await self._client.create(_secret(cluster, cluster.authority_name, authority.new_keys(now())))
        keys = await authority.read_keys(self._client, cluster)
        authority.shared_files(keys)
        return keys

    async def _keep_login(self, cluster: HostwardCluster, keys: Secret) -> None:
        found = await self._client.get(Secret, cluster.secret_name, cluster.namespace)
        if found and not _is_ours(found, cluster):
            raise HostwardError(f"The Secret {found.name} is in the way of the hub's login. Delete it.")
        stored = found.data.get(SECRET_KEY, b"") if found else b""
        data = {SECRET_KEY: authority.hub_login(cluster, keys, stored, now())}
        if found is None:
            await self._client.create(_secret(cluster, cluster.secret_name, data))
        elif data[SECRET_KEY] != stored:
            await self._client.patch(found, {"data": data})

    async def _guard_secrets(self, cluster: HostwardCluster, *, guard: bool) -> None:
        """The store refuses to delete a Secret with the finalizer. Without its policies, the finalizer keeps it."""
        for name in (cluster.secret_name, cluster.authority_name) if cluster.spec.kubeadm else ():
            secret = await self._client.get(Secret, name, cluster.namespace)
            if secret and not guard:
                await remove_finalizer(self._client, secret, CLUSTER_FINALIZER)
            elif secret and _is_ours(secret, cluster) and not secret.deleting:
                await add_finalizer(self._client, secret, CLUSTER_FINALIZER)

    async def _end(self, cluster: HostwardCluster) -> float | None:
        if CLUSTER_FINALIZER not in cluster.metadata.finalizers:
            return None
        team = await self._client.list(HostwardMachine, cluster.namespace)
        if machines := [machine for machine in team if machine.spec.cluster == cluster.name]:
            for machine in () if any(each.spec.protected for each in machines) else machines:
                if not machine.deleting:
                    await self._client.delete(machine)
            listing = command_line(cluster.namespace, "machine", "list")
            message = f"It waits for {counted(len(machines), 'machine')} to go. See: {listing}"
            await save_status(self._client, cluster, [condition(PROVISIONED, False, "Deleting", message)])
            return _WHILE_UNWELL
        await self._guard_secrets(cluster, guard=False)
        for name in cluster.secret_name, cluster.authority_name:
            if (secret := await self._client.get(Secret, name, cluster.namespace)) and _is_ours(secret, cluster):
                await self._client.delete(secret)
        await remove_finalizer(self._client, cluster, CLUSTER_FINALIZER)
        return None


def _what_places_it(machine: HostwardMachine) -> object:
    return machine.spec, machine.status.host, find_condition(machine.status.conditions, HOST_CLAIMED)


def _secret(cluster: HostwardCluster, name: str, data: dict[str, bytes]) -> Secret:
    """It has no owner, since a deletion in the foreground would take it while the cluster is held."""
    notes, labels = {_MADE_FOR: cluster.name}, {MANAGED_BY: "hostward-hub"}
    metadata = ObjectMeta(
        name=name, namespace=cluster.namespace, labels=labels, annotations=notes, finalizers=(CLUSTER_FINALIZER,)
    )
    return Secret(metadata=metadata, data=data)


def _is_ours(secret: Secret, cluster: HostwardCluster) -> bool:
    return secret.metadata.annotations.get(_MADE_FOR) == cluster.name
