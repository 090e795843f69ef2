"""Gathers what a decision about one machine rests on."""

from hostward.api.checks import CHECK_DUE
from hostward.api.core import Node
from hostward.api.hosts import Host, canonical_guid
from hostward.api.machines import HostwardMachine
from hostward.api.names import ARCHITECTURE_LABEL, CHOSEN_HOST, CLAIM, attempt_of
from hostward.api.provider_ids import is_generated_by_hub, provider_id_of
from hostward.api.tasks import Action, HostTask, task_name
from hostward.base.clock import now
from hostward.bootstrap.distributions import binaries_of, releases_of
from hostward.bootstrap.tasks import may_start_node
from hostward.hub.features.machines.adoption import node_on
from hostward.hub.features.machines.decide import Observed
from hostward.hub.features.machines.install_check import lacks_pod_network, own_check
from hostward.hub.features.machines.provisioned_clusters import wait_for_others
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.workloads.nodes import Workload, Workloads


async def observe(context: Context, workloads: Workloads, orders: EffectiveSpec) -> tuple[Observed, Workload | None]:
    """Also gives its cluster, if the Nodes of that have been listed."""
    caches, machine = context.caches, orders.machine
    name, claim_id = (machine.metadata.annotations.get(note, "") for note in (CHOSEN_HOST, CLAIM))
    host = caches.hosts.get(name)
    if claim_id and not tenancy.has_claimed(machine, host):  # absence from the cache proves nothing
        host = await context.client.get(Host, name)
    host = host if tenancy.has_claimed(machine, host) else None
    action = Action.INSTALL if machine.spec.adopt is None else Action.ADOPT
    task = caches.tasks.get(task_name(action, name, claim_id, attempt_of(machine)), machine.namespace)
    cluster = caches.clusters.get(machine.spec.cluster or "", machine.namespace)
    workload = workloads.get(cluster.key) if cluster else None
    workload = workload if workload and workload.nodes.synced else None
    node = _node_of(machine, host, task, workload) if workload else None
    lacks_release = False
    if orders.managed and machine.spec.version and host:
        releases = releases_of(machine.spec.version, caches.releases.all())
        lacks_release = not any(binaries_of(release, host.labels[ARCHITECTURE_LABEL]) for release in releases)
    reach = workloads.reachability(cluster) if cluster else None
    others = caches.machines_in(cluster.key) if cluster else ()
    ending = bool(cluster and cluster.is_ending) and not any(each.spec.protected for each in others)
    waits = wait_for_others(machine, cluster, others) if cluster and not (task or machine.spec.provider_id) else None
    check = own_check(caches, machine)
    is_due = CHECK_DUE in machine.metadata.annotations
    networkless = False
    if is_due and cluster and node and workload:
        networkless = lacks_pod_network(cluster, node, workload.nodes.all(), now())
    return Observed(
        orders, host, cluster, task, node, reach, lacks_release, waits, ending, check, networkless
    ), workload


def _node_of(machine: HostwardMachine, host: Host | None, task: HostTask | None, workload: Workload) -> Node | None:
    """Cloud-config may name its Node, and give it a provider id, as it likes. So what the host is finds it."""
    node = workload.with_provider_id(provider_id_of(machine))
    if machine.spec.adopt is not None and not machine.spec.provider_id:
        boot_id = host.status.link.boot_id if host and host.status.link else ""
        return node_on(host, workload.with_boot_id(boot_id), machine.spec.adopt.node) if host else None
    if node or machine.spec.provider_id or not (host and task):
        return node
    # A Node that was there before the install could start one is someone else's.
    if not (task.succeeded or any(may_start_node(step.name) for step in task.status.steps)):
        return None
    if host.southbound:
        named = workload.nodes.get(host.name)
        found = workload.with_uuid(canonical_guid(host.spec.southbound_guid)) + ([named] if named else [])
    else:
        found = workload.with_boot_id(host.status.link.boot_id if host.status.link else "")
    return next(
        (each for each in found if not is_generated_by_hub(each.spec.provider_id)), None
    )  # not an earlier install's
