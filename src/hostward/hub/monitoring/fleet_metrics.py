"""Counts what an operator alerts on, from the caches, at each scrape.

Labels have fixed sets of values and name no object, so the number of series does not grow with the fleet.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum

from prometheus_client.core import GaugeMetricFamily, Metric

from hostward.api.hosts import HostPhase
from hostward.api.machines import MachinePhase
from hostward.api.maintenances import MaintenancePhase
from hostward.api.meta import Resource, find_condition
from hostward.api.network_definitions import NetworkDefinitionStatus
from hostward.api.schema import OwnResource
from hostward.api.tasks import TaskPhase
from hostward.api.upgrades import UpgradePhase
from hostward.hub.runtime.caches import Caches

NEARLY_FULL = 0.9


def fleet_metrics(caches: Caches) -> Iterator[Metric]:
    """Give the metrics of the whole fleet."""
    hosts = caches.hosts.all()
    offline = (host for host in hosts if not host.status.link and host.trusted)
    yield _by_phase("hosts", "Hosts", HostPhase, hosts)
    yield _by_phase("hosts_offline", "Approved hosts that are offline,", HostPhase, offline)
    yield _by_phase("machines", "Machines", MachinePhase, caches.machines.all())
    yield _by_phase("upgrades", "Cluster upgrades", UpgradePhase, caches.upgrades.all())
    yield _by_phase("maintenances", "Node maintenances", MaintenancePhase, caches.maintenances.all())
    yield _by_phase("tasks", "Hosts' tasks", TaskPhase, caches.tasks.all())

    pools = (pool for pool in caches.pools.all() if not pool.deleting)
    shortfalls = ((pool.spec.replicas or 0) - pool.status.replicas for pool in pools)
    missing = [count for count in shortfalls if count > 0]
    yield _gauge("pools_short", "Pools that hold fewer hosts than they ask for.", len(missing))
    yield _gauge("pool_hosts_missing", "How many hosts those lack.", sum(missing))

    shares = [_leased_share(definition.status) for definition in caches.definitions.all()]
    nearly = sum(share >= NEARLY_FULL for share in shares)
    yield _gauge("networks_nearly_full", f"Networks that have lent {NEARLY_FULL:.0%} of their addresses.", nearly)
    yield _gauge("networks_full", "Networks with no address left.", shares.count(1))

    unreadable = sum(bool(each.metadata.unreadable) for informer in caches.informers for each in informer.all())
    yield _gauge("unreadable_resources", "Resources with a value that the hub cannot read.", unreadable)

    not_ready = GaugeMetricFamily("hostward_not_ready", "Resources whose condition Ready is False.", labels=["kind"])
    for informer in caches.informers:
        # A spent token or a running task is not Ready, which is no problem. Hosts have metrics of their own.
        has_own_status = issubclass(informer.cls, OwnResource) and "status" in informer.cls.__struct_fields__
        if has_own_status and informer not in (caches.hosts, caches.tasks, caches.tokens):
            not_ready.add_metric([informer.cls.KIND.name], sum(_is_false(each, "Ready") for each in informer.all()))
    yield not_ready


def _gauge(name: str, text: str, value: int) -> Metric:
    return GaugeMetricFamily(f"hostward_{name}", text, value)


def _by_phase(name: str, subject: str, phases: type[StrEnum], resources: Iterable[Resource]) -> Metric:
    counts = Counter(each.status.phase for each in resources)  # type: ignore[attr-defined]
    family = GaugeMetricFamily(f"hostward_{name}", f"{subject} by phase.", labels=["phase"])
    for phase in phases:
        family.add_metric([phase], counts[phase])
    return family


def _is_false(resource: Resource, type_: str) -> bool:
    found = find_condition(getattr(getattr(resource, "status", None), "conditions", ()), type_)
    return found is not None and found.status == "False"


def _leased_share(status: NetworkDefinitionStatus) -> float:
    return status.leased / (status.leased + status.free) if status.leased and status.free is not None else 0
