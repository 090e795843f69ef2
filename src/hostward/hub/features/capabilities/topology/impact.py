"""Works out what a cluster loses if some of its nodes go."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from hostward.base.text import counted
from hostward.hub.features.capabilities.topology.inventory import Inventory
from hostward.hub.features.capabilities.topology.model import (
    BudgetBlock,
    ClusterImpact,
    Losses,
    ServiceLoss,
    WorkloadLoss,
)
from hostward.wire.topology import Item, id_of

_NEEDED_KINDS = ("Pod", "Service", "EndpointSlice", "PodDisruptionBudget")


class Effect(StrEnum):
    """What the loss of nodes does to one object."""

    DOWN = "down"
    FEWER = "fewer"
    NOT_READY = "not ready"
    UNREACHABLE = "unreachable"
    BLOCKS = "blocks"


class Consequence(NamedTuple):
    """One line of an impact, as the command and the dashboard both show it."""

    effect: Effect
    kind: str
    namespace: str
    name: str
    detail: str


def losses(inventory: Inventory, nodes: Collection[str]) -> Losses:
    """Work out what the loss of these nodes does to workloads, Services and budgets."""
    workloads = sorted(_workloads(inventory, nodes), key=lambda each: (each.left > 0, each.namespace, each.name))
    return Losses(tuple(workloads), tuple(_services(inventory, nodes)), tuple(_budgets(inventory, nodes)))


def consequences(lost: ClusterImpact) -> Iterator[Consequence]:
    """Describe each loss in one line."""
    for each in lost.workloads:
        remaining = f"{each.left} of {each.ready} ready stay" if each.ready else "it has no ready pod now"
        detail = f"loses {counted(each.pods, 'pod')}; {remaining}"
        yield Consequence(_effect_on(each), each.kind, each.namespace, each.name, detail)
    for service in lost.services:
        behind = f"; Ingress {', '.join(service.ingresses)} routes to it" if service.ingresses else ""
        last = "its last endpoint" if service.endpoints == 1 else f"all its {service.endpoints} endpoints"
        yield Consequence(Effect.UNREACHABLE, "Service", service.namespace, service.name, f"loses {last}{behind}")
    for budget in lost.budgets:
        detail = f"{counted(budget.pods, 'pod')} must leave. {budget.message}"
        yield Consequence(Effect.BLOCKS, "PodDisruptionBudget", budget.namespace, budget.name, detail)


def unread_kinds(lost: ClusterImpact) -> list[str]:
    """Name the kinds that are not being read, and without which more may break than the impact says."""
    return [kind for kind in lost.unread if kind in _NEEDED_KINDS]


def _effect_on(workload: WorkloadLoss) -> Effect:
    if workload.left == workload.ready:
        return Effect.NOT_READY
    return Effect.FEWER if workload.left else Effect.DOWN


def _has_ended(pod: Item) -> bool:
    return pod.deleting or pod.phase in ("Succeeded", "Failed")


def _workloads(inventory: Inventory, nodes: Collection[str]) -> Iterator[WorkloadLoss]:
    pods_of: defaultdict[str, list[Item]] = defaultdict(list)
    for pod in inventory.of_kind("Pod"):
        if not _has_ended(pod):
            pods_of[inventory.workload_of(pod)].append(pod)
    for id_, pods in pods_of.items():
        if going := sum(pod.node in nodes for pod in pods):
            ready, namespace = [pod for pod in pods if pod.ready], pods[0].namespace
            kind, _, name = id_.partition(f"/{namespace}/")
            yield WorkloadLoss(kind, namespace, name, going, len(ready), sum(pod.node not in nodes for pod in ready))


def _services(inventory: Inventory, nodes: Collection[str]) -> Iterator[ServiceLoss]:
    ingresses = defaultdict(list)
    for ingress in inventory.of_kind("Ingress"):
        for name in ingress.services:
            ingresses[ingress.namespace, name].append(ingress.name)
    for service in inventory.of_kind("Service"):
        endpoint_nodes = []
        for each in inventory.endpoints_of(service) or ():
            if each.ready:  # a slice that a person wrote need not name the node
                pod = inventory.items.get(id_of("Pod", service.namespace, each.pod))
                endpoint_nodes.append(each.node or (pod.node if pod else ""))
        if endpoint_nodes and all(node in nodes for node in endpoint_nodes):
            behind = tuple(ingresses[service.namespace, service.name])
            yield ServiceLoss(service.namespace, service.name, len(endpoint_nodes), behind)


def _budgets(inventory: Inventory, nodes: Collection[str]) -> Iterator[BudgetBlock]:
    """Yield the budgets that would block a drain of these nodes, by the rules of the eviction API."""
    covered = [
        (budget, [pod for pod in inventory.covered_by(budget) if pod.node in nodes and _is_evicted_by_drain(pod)])
        for budget in inventory.of_kind("PodDisruptionBudget")
    ]
    budget_counts = Counter(pod.id for _, pods in covered for pod in pods)
    for budget, pods in covered:
        ready = sum(pod.ready for pod in pods)
        needing_budget = ready if budget.frees_unready else len(pods)
        if shared := next((pod for pod in pods if budget_counts[pod.id] > 1), None):
            message = f"Another budget also covers the pod {shared.name}, and Kubernetes evicts no such pod."
        elif needing_budget <= budget.allowed:
            continue
        elif budget.allowed <= 0:
            message = "It allows no disruption."
        else:
            message = (
                f"It allows {counted(budget.allowed, 'eviction')}. The rest wait until new pods are ready elsewhere."
            )
        yield BudgetBlock(budget.namespace, budget.name, len(pods), budget.allowed, message)


def _is_evicted_by_drain(pod: Item) -> bool:
    stays = bool(pod.owners) and pod.owners[0].kind in ("DaemonSet", "Node")
    return not (stays or _has_ended(pod) or pod.phase == "Pending")
