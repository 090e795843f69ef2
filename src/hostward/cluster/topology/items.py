"""Turns a Kubernetes object into its topology item, with its health. This module does no I/O."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from hostward.api.meta import Kind, OwnerReference
from hostward.cluster.topology import objects as k8s
from hostward.wire.topology import Container, Endpoint, Health, Item, LabelTest, Owner

Fields = dict[str, Any]

_OWN_GROUPS = ("", "apps", "batch", "policy", "networking.k8s.io", "discovery.k8s.io")
_STARTING = ("", "ContainerCreating", "PodInitializing")
_SERVICE_LABEL = "kubernetes.io/service-name"


@dataclass(frozen=True)
class Source:
    """One kind that is collected: the model that decodes it, and the function that gives its item's fields."""

    kind: Kind
    shape: type[k8s.Object]
    fields: Callable[[Any], Fields]

    def item_of(self, obj: k8s.Object) -> Item:
        meta = obj.metadata
        owners = tuple(map(_owner, sorted(meta.owner_references, key=lambda each: not each.controller)))
        fields: Fields = {"health": Health.DEGRADED, "status": "Terminating"} if meta.deletion_timestamp else {}
        return Item(self.kind.name, meta.name, meta.namespace, owners=owners, **self.fields(obj) | fields)


def _owner(reference: OwnerReference) -> Owner:
    group = reference.api_version.rpartition("/")[0]
    return Owner((reference.kind if group in _OWN_GROUPS else f"{reference.kind}.{group}")[:320], reference.name[:253])


def _condition(conditions: Iterable[k8s.Condition], type_: str) -> k8s.Condition:
    return next((each for each in conditions if each.type == type_), k8s.Condition())


def _details(**values: str) -> dict[str, str]:
    return {name: value[:1024] for name, value in values.items() if value}


def _node(node: k8s.Node) -> Fields:
    ready, info = _condition(node.status.conditions, "Ready").status == "True", node.status.node_info
    pressures = [
        each.type for each in node.status.conditions if each.type.endswith("Pressure") and each.status == "True"
    ]
    warnings = [*pressures, "cordoned"] if node.spec.unschedulable else pressures
    health_if_ready = Health.DEGRADED if warnings else Health.HEALTHY
    return {
        "health": health_if_ready if ready else Health.UNHEALTHY,
        "status": ", ".join(["Ready" if ready else "NotReady", *warnings]),
        "labels": node.metadata.labels,
        "provider_id": node.spec.provider_id,
        "details": _details(kubelet=info.kubelet_version, architecture=info.architecture, os=info.os_image),
    }


def _counts(ready: int, wanted: int) -> Fields:
    health = Health.HEALTHY
    if ready < wanted:
        health = Health.DEGRADED if ready else Health.UNHEALTHY
    return {"health": health, "status": f"{ready}/{wanted} ready", "wanted": wanted}


def _replicated(workload: k8s.Workload) -> Fields:
    fields = _counts(workload.status.ready_replicas, workload.spec.replicas)
    if _condition(workload.status.conditions, "Progressing").status == "False":
        fields["status"] += ", rollout stalled"
        if fields["health"] is Health.HEALTHY:
            fields["health"] = Health.DEGRADED
    return fields


def _daemon_set(workload: k8s.Workload) -> Fields:
    return _counts(workload.status.number_ready, workload.status.desired_number_scheduled)


def _job(job: k8s.Workload) -> Fields:
    for type_, health in (("Failed", Health.UNHEALTHY), ("Complete", Health.DONE)):
        if _condition(job.status.conditions, type_).status == "True":
            return {"health": health, "status": type_}
    return {"status": "Suspended" if job.spec.suspend else "Running"}


def _cron_job(job: k8s.Workload) -> Fields:
    return {"status": "Suspended" if job.spec.suspend else job.spec.schedule[:100]}


def _container(spec: k8s.ContainerSpec, statuses: Iterable[k8s.ContainerStatus], *, init: bool) -> Container:
    status = next((each for each in statuses if each.name == spec.name), k8s.ContainerStatus())
    state = status.state
    if state.running is not None:
        health, words = (Health.HEALTHY, "Running") if status.ready else (Health.DEGRADED, "NotReady")
    elif state.terminated:
        health = Health.UNHEALTHY if state.terminated.exit_code else Health.DONE
        words = state.terminated.reason or f"exit {state.terminated.exit_code}"
    else:
        reason = state.waiting.reason if state.waiting else ""
        health = Health.DEGRADED if reason in _STARTING else Health.UNHEALTHY
        words = reason or "Waiting"
    return Container(spec.name, spec.image[:512], health, words[:100], status.restart_count, init)


def _pod_health(status: k8s.PodStatus, containers: Iterable[Container], ready: bool) -> tuple[Health, str]:
    if status.phase == "Succeeded":
        return Health.DONE, "Completed"
    if status.phase == "Failed":
        return Health.UNHEALTHY, status.reason or "Failed"
    if ready:
        return Health.HEALTHY, "Running"
    for container in containers:
        if container.health is Health.UNHEALTHY:
            return Health.UNHEALTHY, container.status
    if _condition(status.conditions, "PodScheduled").reason == "Unschedulable":
        return Health.UNHEALTHY, "Unschedulable"
    if status.phase == "Running":
        return Health.DEGRADED, "NotReady"
    return Health.DEGRADED, status.phase or "Pending"


def _pod(pod: k8s.Pod) -> Fields:
    spec, status = pod.spec, pod.status
    containers = (
        *(_container(each, status.init_container_statuses, init=True) for each in spec.init_containers),
        *(_container(each, status.container_statuses, init=False) for each in spec.containers or ()),
    )
    ready = _condition(status.conditions, "Ready").status == "True"
    health, words = _pod_health(status, containers, ready)
    claims = [each.persistent_volume_claim.claim_name for each in spec.volumes if each.persistent_volume_claim]
    claims += [f"{pod.metadata.name}-{each.name}" for each in spec.volumes if each.ephemeral is not None]
    return {
        "health": health,
        "status": words[:100],
        "labels": pod.metadata.labels,
        "node": spec.node_name,
        "phase": status.phase,
        "ready": ready,
        "deleting": pod.metadata.deletion_timestamp is not None,
        "containers": containers,
        "claims": tuple(dict.fromkeys(claims)),
    }


def _external_addresses(status: k8s.BalancedStatus) -> str:
    return " ".join(each.ip or each.hostname for each in status.load_balancer.ingress)


def _service(service: k8s.Service) -> Fields:
    """Give a Service's fields. Its health also follows from its endpoints, which the hub takes into account."""
    spec = service.spec
    external = _external_addresses(service.status)
    ports = " ".join(f"{p.port}{f':{p.node_port}' if p.node_port else ''}/{p.protocol}" for p in spec.ports)
    type_ = "Headless" if spec.cluster_ip == "None" else spec.type
    return {
        "health": Health.DEGRADED if spec.type == "LoadBalancer" and not external else Health.HEALTHY,
        "status": f"{type_} with no address" if spec.type == "LoadBalancer" and not external else type_,
        "external_name": spec.external_name if spec.type == "ExternalName" else "",
        "details": _details(type=type_, clusterIP=spec.cluster_ip.replace("None", ""), ports=ports, address=external),
    }


def _slice(part: k8s.EndpointSlice) -> Fields:
    def endpoint(each: k8s.Endpoint) -> Endpoint:
        target = each.target_ref
        pod = target.name if target.kind == "Pod" and target.namespace in ("", part.metadata.namespace) else ""
        address = "" if pod else next(iter(each.addresses or ()), "")
        return Endpoint(pod[:253], address, each.node_name, each.conditions.ready is not False)

    service = part.metadata.labels.get(_SERVICE_LABEL)
    return {"services": (service,) if service else (), "endpoints": tuple(map(endpoint, part.endpoints or ()))}


def _ingress(ingress: k8s.Ingress) -> Fields:
    spec = ingress.spec
    backends = [spec.default_backend, *(path.backend for rule in spec.rules for path in rule.http.paths or ())]
    hosts = " ".join(dict.fromkeys(rule.host or "*" for rule in spec.rules))
    return {
        "status": hosts[:100],
        "services": tuple(dict.fromkeys(each.service.name for each in backends if each.service)),
        "details": _details(
            hosts=hosts, address=_external_addresses(ingress.status), ingressClass=spec.ingress_class_name
        ),
    }


def _claim(claim: k8s.Claim) -> Fields:
    phase = claim.status.phase
    size = claim.status.capacity.get("storage", "")
    return {
        "health": {"Bound": Health.HEALTHY, "Lost": Health.UNHEALTHY}.get(phase, Health.DEGRADED),
        "status": f"{phase} {size}".strip(),
        "details": _details(storageClass=claim.spec.storage_class_name, volume=claim.spec.volume_name),
    }


def _budget(budget: k8s.Budget) -> Fields:
    selector, status, tests = budget.spec.selector, budget.status, None
    if selector is not None:
        rows: list[object] = [(key, "In", (value,)) for key, value in selector.match_labels.items()]
        rows += [(each.key, each.operator, each.values) for each in selector.match_expressions]
        tests = msgspec.convert(rows, tuple[LabelTest, ...])
    is_healthy = status.current_healthy >= status.desired_healthy
    return {
        "health": Health.HEALTHY if is_healthy else Health.DEGRADED,
        "status": f"allows {status.disruptions_allowed}",
        "selector": tests,
        "allowed": status.disruptions_allowed,
        "frees_unready": budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or (is_healthy and status.desired_healthy > 0),
    }


def _source(group: str, name: str, shape: type[k8s.Object], fields: Callable[[Any], Fields]) -> Source:
    plural = f"{name.lower()}{'es' if name.endswith('s') else 's'}"
    return Source(Kind(group, "v1", name, plural, namespaced=name not in ("Namespace", "Node")), shape, fields)


SOURCES = (
    _source("", "Namespace", k8s.Object, lambda _: {}),
    _source("", "Node", k8s.Node, _node),
    _source("apps", "Deployment", k8s.Workload, _replicated),
    _source("apps", "ReplicaSet", k8s.Workload, _replicated),
    _source("apps", "StatefulSet", k8s.Workload, _replicated),
    _source("apps", "DaemonSet", k8s.Workload, _daemon_set),
    _source("", "ReplicationController", k8s.Workload, _replicated),
    _source("batch", "CronJob", k8s.Workload, _cron_job),
    _source("batch", "Job", k8s.Workload, _job),
    _source("", "Pod", k8s.Pod, _pod),
    _source("", "Service", k8s.Service, _service),
    _source("discovery.k8s.io", "EndpointSlice", k8s.EndpointSlice, _slice),
    _source("networking.k8s.io", "Ingress", k8s.Ingress, _ingress),
    _source("", "PersistentVolumeClaim", k8s.Claim, _claim),
    _source("policy", "PodDisruptionBudget", k8s.Budget, _budget),
)
