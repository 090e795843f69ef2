"""Runs the preflight alone on a host, for `hostward host check`."""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import urlsplit

from hostward.api.clusters import HostwardCluster, KubeadmCluster
from hostward.api.founding import is_unfounded
from hostward.api.host_checks import HostCheck, checks_asked_of
from hostward.api.hosts import Host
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
from hostward.hub.features.machines.plan import flaws_of_host
from hostward.hub.features.machines.provisioned_clusters import settings_of
from hostward.hub.runtime import subnets
from hostward.hub.runtime.caches import Context, host_of
from hostward.hub.runtime.node_addresses import Neighbours, choose_node_address
from hostward.hub.runtime.registrar import Registrar
from hostward.hub.workloads.connect import client_for
from hostward.kube.controller import Controller
from hostward.wire import link_pb2 as pb

_LIFETIME = timedelta(minutes=15)
"""After this, a request is removed for an asker who has gone."""


def host_check_controller(context: Context) -> Controller:
    """Make the controller that keeps one task for each request on a Host, and none without one."""
    client, caches = context.client, context.caches

    async def reconcile(key: Key) -> float | None:
        host = caches.hosts.get(key.name)
        asked = checks_asked_of(host) if host else {}
        tasks = {t.spec.claim_id: t for t in caches.tasks_of_host(key.name) if t.spec.action is Action.PREFLIGHT}
        for id_, task in tasks.items():
            if id_ not in asked:
                await client.delete(task)
            elif host and now() - (task.metadata.creation_timestamp or now()) > _LIFETIME:
                host = await client.patch(host, {"metadata": {"annotations": {asked[id_].annotation: None}}})
        for id_, check in asked.items():
            if host and id_ not in tasks:
                await client.create(_task_for(check, host))
        return 60.0 if asked else None

    controller = Controller("host checks", reconcile)
    controller.watch(caches.hosts, lambda host: [host.key] if checks_asked_of(host) else [])
    controller.watch(caches.tasks, lambda task: host_of(task) if task.spec.action is Action.PREFLIGHT else [])
    return controller


def _task_for(check: HostCheck, host: Host) -> HostTask:
    key = check.task_on(host.name)
    metadata = ObjectMeta(
        name=key.name, namespace=key.namespace, annotations={ID: check.id}, owner_references=(host.as_owner(),)
    )
    return HostTask(metadata=metadata, spec=HostTaskSpec(host=host.name, action=Action.PREFLIGHT, claim_id=check.id))


class HostCheckSteps:
    """Works out the preflight that the built-in install would begin with."""

    def __init__(self, context: Context, registrar: Registrar) -> None:
        self._context = context
        self._registrar = registrar

    async def __call__(self, task: HostTask, host: Host) -> pb.Task | None:
        check = checks_asked_of(host).get(task.spec.claim_id)
        if check is None:
            return None
        needs = preflight.Needs(
            binaries=kubelet.BIN, prepares=True, control_plane=check.control_plane, local_etcd=check.control_plane
        )
        needs = await self._in_cluster(needs, host, check.cluster) if check.cluster else _in_new_cluster(needs, host)
        if not needs.version:
            needs = replace(needs, version=await self._registrar.likely_version(host.labels[ARCHITECTURE_LABEL]))
        causes = [*(flaw.message for flaw in flaws_of_host(host)), *needs.known_causes]
        needs = replace(needs, known_causes=causes, brings_runtime=self._would_bring_runtime(needs.version, host))
        return pb.Task(steps=[preflight.step(needs, with_notes=True)])

    async def _in_cluster(self, needs: preflight.Needs, host: Host, key: Key) -> preflight.Needs:
        caches, store = self._context.caches, self._context.client
        if (cluster := await store.get(HostwardCluster, key.name, key.namespace)) is None:
            raise HostwardError(f"There is no cluster {key.name}.")
        settings = await settings_of(store, cluster)
        placement = node_networks.in_own_cluster(caches, host, cluster, settings) if cluster.spec.kubeadm else None
        if placement and is_unfounded(cluster):
            needs = replace(needs, kubelet=settings.config.get("KubeletConfiguration", {}))
            kubeadm = settings.config.get("ClusterConfiguration", {})
        else:
            async with await client_for(cluster, self._context) as workload:
                join = replace(await describe_join(workload, cluster), settings=settings)
                kubeadm = await cluster_configuration(workload)
                if placement is None:
                    endpoint = urlsplit(join.server).hostname or ""
                    placement = await node_networks.in_added_cluster(caches, host, cluster, workload, endpoint, kubeadm)
            needs = replace(needs, server=join.server, kubelet=join.kubelet, registration=registration_in(join))
        asked_for = (machine.spec.version for machine in caches.machines_in(key) if machine.is_control_plane)
        version = cluster.status.version or next(filter(None, asked_for), "")
        needs = replace(needs, version=version, cluster=kubeadm)
        return replace(needs, network=placement.network, known_causes=placement.refusals)

    def _would_bring_runtime(self, version: str, host: Host) -> bool:
        """A release that is not registered yet will be, with a runtime."""
        releases = list(self._context.caches.releases.all())
        releases = releases_of(version, releases) if version else releases
        return not releases or bool(runtime.artifacts_of(releases, host.labels[ARCHITECTURE_LABEL]))


def _in_new_cluster(needs: preflight.Needs, host: Host) -> preflight.Needs:
    default, address = KubeadmCluster(), choose_node_address(host.status.facts, Neighbours())
    causes = subnets.refusals_of_new_cluster([host], default.pod_subnet, default.service_subnet)
    if not address:
        causes.append(subnets.why_no_address(host, Neighbours()))
    network = NodeNetwork(address=address, pod_network=default.pod_network, enforces_policies=True, uses_iptables=True)
    return replace(needs, network=network, known_causes=causes)
