"""Gathers from the caches all that a decision about one machine rests on."""

from dataclasses import replace

from hostward.api.checks import CHECK_DUE
from hostward.api.cluster_locks import ClusterLock
from hostward.api.core import Node
from hostward.api.hosts import Host, canonical_guid
from hostward.api.machines import HostwardMachine
from hostward.api.names import ARCHITECTURE_LABEL, CHOSEN_HOST, CLAIM, attempt_of
from hostward.api.provider_ids import is_generated_by_hub, provider_id_of
from hostward.api.tasks import Action, HostTask, task_name
from hostward.base.clock import now
from hostward.bootstrap.distributions import binaries_of, releases_of
from hostward.hub.features.machines.adoption import node_on
from hostward.hub.features.machines.decide import Observed
from hostward.hub.features.machines.install_check import lacks_pod_network, own_check
from hostward.hub.features.machines.provisioned_clusters import wait_for_others
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.workloads.nodes import Workload, Workloads


async def observe(context: Context, workloads: Workloads, effective: EffectiveSpec) -> tuple[Observed, Workload | None]:
    """Observe a machine. Also give the connection to its cluster, if the cluster's Nodes have been listed."""
    caches, machine = context.caches, effective.machine
    host_name = machine.metadata.annotations.get(CHOSEN_HOST, "")
    claim_id = machine.metadata.annotations.get(CLAIM, "")
    host = caches.hosts.get(host_name)
    if claim_id and not tenancy.has_claimed(machine, host):  # the cache may not show the claim yet
        host = await context.client.get(Host, host_name)
    if not tenancy.has_claimed(machine, host):
        host = None
    action = Action.INSTALL if machine.spec.adopt is None else Action.ADOPT
    task = caches.tasks.get(task_name(action, host_name, claim_id, attempt_of(machine)), machine.namespace)
    observed = Observed(
        effective,
        host,
        task=task,
        lacks_release=_lacks_release(caches, effective, host),
        check=own_check(caches, machine),
    )
    cluster = caches.clusters.get(machine.spec.cluster or "", machine.namespace)
    if cluster is None:
        return observed, None

    workload = workloads.get(cluster.key)
    if workload and not workload.nodes.synced:
        workload = None
    node = _node_of(machine, host, task, workload) if workload else None
    init = caches.init_state_of(cluster)
    machines = caches.machines_in(cluster.key)
    has_begun = task is not None or bool(machine.spec.provider_id)
    lock = caches.of(ClusterLock).get(cluster.name, cluster.namespace)
    queue = () if lock and lock.slot_of(machine) else machines  # the others wait for the machine that has the slot
    has_no_pod_network = False
    if node and workload and CHECK_DUE in machine.metadata.annotations:
        has_no_pod_network = lacks_pod_network(cluster, node, workload.nodes.all(), now())
    observed = replace(
        observed,
        cluster=cluster,
        node=node,
        reachability=workloads.reachability(cluster),
        other_machine_wait=None if has_begun else wait_for_others(machine, cluster, init, queue),
        cluster_is_ending=cluster.is_ending and not any(each.spec.protected for each in machines),
        lacks_pod_network=has_no_pod_network,
        init=init,
    )
    return observed, workload


def _lacks_release(caches: Caches, effective: EffectiveSpec, host: Host | None) -> bool:
    version = effective.machine.spec.version
    if not (effective.managed and version and host):
        return False
    releases = releases_of(version, caches.releases.all())
    return not any(binaries_of(release, host.labels[ARCHITECTURE_LABEL]) for release in releases)


def _node_of(machine: HostwardMachine, host: Host | None, task: HostTask | None, workload: Workload) -> Node | None:
    """Find the machine's Node. Cloud-config may give it any name and provider id, so the host's ids are tried too."""
    boot_id = host.status.link.boot_id if host and host.status.link else ""
    if machine.spec.adopt is not None and not machine.spec.provider_id:
        return node_on(host, workload.with_boot_id(boot_id), machine.spec.adopt.node) if host else None
    node = workload.with_provider_id(provider_id_of(machine))
    if node or machine.spec.provider_id or host is None:
        return node
    if task is None or not _may_have_started_node(machine, task):  # then a Node on the host is someone else's
        return None
    if host.southbound:
        candidates = workload.with_uuid(canonical_guid(host.spec.southbound_guid))
        if namesake := workload.nodes.get(host.name):
            candidates.append(namesake)
    else:
        candidates = workload.with_boot_id(boot_id)
    # A Node with a provider id of the hub's, and not this machine's, is left from an earlier install.
    return next((each for each in candidates if not is_generated_by_hub(each.spec.provider_id)), None)


def _may_have_started_node(machine: HostwardMachine, task: HostTask) -> bool:
    if task.succeeded:
        return True
    if task.status.node_start_step:
        begun = (step for step in task.status.steps if not step.waiting_for)
        return any(step.number >= task.status.node_start_step for step in begun)
    return task.ended and bool(machine.status.node)  # 0.1.0 delivered the task, and saw its Node
