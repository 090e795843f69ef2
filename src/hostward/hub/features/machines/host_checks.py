"""Carries out HostChecks, which run an install's preflight alone on a host."""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

from hostward.api.clusters import HostwardCluster, KubeadmCluster
from hostward.api.host_checks import HostCheck
from hostward.api.hosts import Host
from hostward.api.machines import Role
from hostward.api.meta import Key, ObjectMeta
from hostward.api.names import ARCHITECTURE_LABEL, ID
from hostward.api.tasks import Action, HostTask, HostTaskSpec
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.bootstrap import kubelet, preflight, runtime
from hostward.bootstrap.distributions import releases_of
from hostward.bootstrap.kubeadm import registration_in
from hostward.bootstrap.node_network import NodeNetwork
from hostward.hub.features.machines import node_networks
from hostward.hub.features.machines.kubeadm_join import cluster_configuration, describe_join
from hostward.hub.features.machines.plan import problems_of_host
from hostward.hub.features.machines.provisioned_clusters import read_init_state, settings_of
from hostward.hub.runtime import subnets
from hostward.hub.runtime.api_proxy import why_no_proxy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.node_addresses import Neighbours, choose_node_address
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.workloads.connect import client_for, read_servers
from hostward.wire import link_pb2 as pb

_LIFETIME = timedelta(minutes=15)
"""After this the hub deletes a check, in case the command that created it was killed."""


class HostCheckReconciler:
    """Gives each HostCheck its task. The task is owned by the check, and goes with it."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches

    async def reconcile(self, check: HostCheck) -> float | None:
        time_left = (check.metadata.creation_timestamp or now()) + _LIFETIME - now()
        if time_left <= timedelta():
            await self._client.delete(check)
            return None
        key = check.task_key
        if not check.deleting and self._caches.tasks.get(key.name, key.namespace) is None:
            await self._client.create(_task_for(check))
        return time_left.total_seconds()


def _task_for(check: HostCheck) -> HostTask:
    key, spec = check.task_key, check.spec
    metadata = ObjectMeta(
        name=key.name, namespace=key.namespace, annotations={ID: spec.id}, owner_references=(check.as_owner(),)
    )
    return HostTask(metadata=metadata, spec=HostTaskSpec(host=spec.host, action=Action.PREFLIGHT, claim_id=spec.id))


class HostCheckSteps:
    """Works out the preflight that the built-in install would begin with."""

    def __init__(self, context: Context, registrar: Registrar) -> None:
        self._context = context
        self._registrar = registrar

    async def __call__(self, task: HostTask, host: Host) -> pb.Task | None:
        owner = next(iter(task.metadata.owner_references), None)
        check = await self._context.client.get(HostCheck, owner.name) if owner else None
        if check is None or check.task_key != task.key:
            return None
        is_control_plane = check.spec.role is Role.CONTROL_PLANE
        needs = preflight.Needs(
            binaries=kubelet.BIN, prepares=True, control_plane=is_control_plane, local_etcd=is_control_plane
        )
        if check.spec.cluster:
            needs = await self._in_cluster(needs, host, Key(check.spec.cluster.namespace, check.spec.cluster.name))
        else:
            needs = _in_new_cluster(needs, host)
        if not needs.version:
            needs = replace(needs, version=await self._registrar.likely_version(host.labels[ARCHITECTURE_LABEL]))
        causes = [*(problem.message for problem in problems_of_host(host)), *needs.known_causes]
        needs = replace(needs, known_causes=causes, brings_runtime=self._would_bring_runtime(needs.version, host))
        return pb.Task(steps=[preflight.step(needs, with_notes=True)])

    async def _in_cluster(self, needs: preflight.Needs, host: Host, key: Key) -> preflight.Needs:
        caches, store = self._context.caches, self._context.client
        if (cluster := await store.get(HostwardCluster, key.name, key.namespace)) is None:
            raise HostwardError(f"There is no cluster {key.name}.")
        settings = await settings_of(store, cluster)
        init = await read_init_state(store, cluster)
        placement = None
        if cluster.is_provisioned_by_hub:
            role = Role.CONTROL_PLANE if needs.control_plane else Role.WORKER
            placement = node_networks.in_provisioned_cluster(caches, host, cluster, init, settings, role=role)
        if placement and init.awaits_init:
            needs = replace(needs, kubelet=settings.config.get("KubeletConfiguration", {}))
            kubeadm = settings.config.get("ClusterConfiguration", {})
        else:
            async with await client_for(cluster, self._context) as workload:
                join = await describe_join(workload, cluster, await read_servers(store, cluster))
                join = replace(join, settings=settings)
                kubeadm = await cluster_configuration(workload)
                if placement is None:
                    endpoint = urlsplit(join.server).hostname or ""
                    placement = await node_networks.in_added_cluster(caches, host, cluster, workload, endpoint, kubeadm)
            needs = replace(
                needs, servers=join.servers_to_reach, kubelet=join.kubelet, registration=registration_in(join)
            )
        asked_for = (machine.spec.version for machine in caches.machines_in(key) if machine.is_control_plane)
        version = cluster.status.version or next(filter(None, asked_for), "")
        needs = replace(needs, version=version, cluster=kubeadm)
        why_not = why_no_proxy(host) if placement.network.uses_api_proxy else ""
        return replace(needs, network=placement.network, known_causes=[*filter(None, [why_not]), *placement.refusals])

    def _would_bring_runtime(self, version: str, host: Host) -> bool:
        """Tell whether an install would bring a container runtime. A release that is registered later will have one."""
        releases = list(self._context.caches.releases.all())
        releases = releases_of(version, releases) if version else releases
        return not releases or bool(runtime.artifacts_of(releases, host.labels[ARCHITECTURE_LABEL]))


def _in_new_cluster(needs: preflight.Needs, host: Host) -> preflight.Needs:
    default = KubeadmCluster()
    address = choose_node_address(host.status.facts, Neighbours())
    causes = subnets.refusals_of_new_cluster([host], default.pod_subnet, default.service_subnet)
    if not address:
        causes.append(subnets.why_no_address(host, Neighbours()))
    causes += filter(None, [why_no_proxy(host)])
    network = NodeNetwork(
        address=address,
        pod_network=default.pod_network,
        enforces_policies=True,
        uses_iptables=True,
        uses_api_proxy=True,
    )
    return replace(needs, network=network, known_causes=causes)
