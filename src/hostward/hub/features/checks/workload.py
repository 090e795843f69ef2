"""Makes a check's requests to a workload cluster. The kubeconfig may lack any right, so each handles a refusal."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar
from urllib.parse import quote

from hostward.api.checks import CHECK_LABEL, ClusterCheck, ResultReason
from hostward.api.core import Node
from hostward.api.meta import Kind, Resource
from hostward.base.errors import describe
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import shortened
from hostward.hub.features.checks import objects
from hostward.hub.features.checks.objects import DNS_SELECTOR, NAMESPACE, DaemonSet, Event, NetworkPolicy, Pod, Service
from hostward.hub.features.checks.observed import Addons, Clues, Finding, Refusal, failed, not_checked, passed
from hostward.hub.features.checks.traffic import address_of
from hostward.kube.client import Client
from hostward.kube.codec import header_of
from hostward.kube.errors import AlreadyExists, ApiError, Forbidden, KubeError, NotFound

T = TypeVar("T", bound=Resource)

KUBELET_TIMEOUT = 5.0
_STARTING_FOR = timedelta(minutes=5)


async def ask_kubelet(cluster: Client, node: Node) -> Finding:
    """Have the API server pass a request on to the node's kubelet, as it does for `kubectl logs` and `exec`."""
    port = node.status.daemon_endpoints.kubelet_endpoint.port
    try:
        async with asyncio.timeout(KUBELET_TIMEOUT):
            await cluster.request("GET", f"{Node.KIND.path()}/{quote(node.name, safe='')}/proxy/healthz", patient=False)
    except Forbidden as error:
        if error.reason:  # the API server's own refusals have one; a kubelet's are plain text
            return not_checked(ResultReason.FORBIDDEN, "The hub's kubeconfig may not get nodes/proxy.")
        cause = f"The kubelet of {node.name} refuses the API server's certificate (HTTP {error.code})."
        return failed(ResultReason.KUBELET_REFUSES, f"{cause} Give that certificate the role system:kubelet-api-admin.")
    except ApiError as error:
        symptom = shortened(describe(error).rstrip("."), 200)
        if "x509" in symptom:  # the API server passes Go's error on as text, with no cause in its Status
            return failed(
                ResultReason.KUBELET_REFUSES, f"The API server does not trust the kubelet of {node.name}: {symptom}."
            )
    except TimeoutError:
        symptom = "there is no answer"
    else:
        return passed(f"The API server reaches its kubelet at {address_of(node)}:{port}.")
    return failed(
        ResultReason.KUBELET_UNREACHABLE,
        f"The API server cannot reach the kubelet of {node.name} at {address_of(node)}:{port}: {symptom}. "
        f"Open TCP port {port} on that host to the control planes.",
    )


async def read_addons(cluster: Client) -> Addons:
    """Find out whether the cluster has DNS and kube-proxy."""
    try:
        api = await cluster.get(Service, "kubernetes", "default")
        dns = await cluster.list(Service, NAMESPACE, labels=DNS_SELECTOR)
    except Forbidden:
        return Addons()
    proxies = await _list_if_allowed(cluster, DaemonSet, fields="metadata.name=kube-proxy")
    return Addons(api, has_dns=bool(dns), has_kube_proxy=bool(proxies))


async def read_clues(cluster: Client, check: ClusterCheck, now: datetime) -> Clues:
    """Read the policies, pods and Events that may explain a failed test."""
    dns_pods, pending, events = await asyncio.gather(
        _list_if_allowed(cluster, Pod, labels=DNS_SELECTOR),
        _list_if_allowed(cluster, Pod, labels=f"!{CHECK_LABEL}", fields="status.phase=Pending"),
        _list_if_allowed(cluster, Event, fields="type=Warning,involvedObject.kind=Pod"),
    )
    pending = [*(pending or ()), *await _pending_daemons(cluster, check)]
    policies = await _list_if_allowed(cluster, NetworkPolicy, labels=f"!{CHECK_LABEL}") or []
    on_own_pods = _first_to_select(policies, [objects.labels_of(check)])
    on_dns_pods = _first_to_select(policies, [pod.metadata.labels for pod in dns_pods or ()])
    return Clues(
        policy=on_dns_pods or on_own_pods or await _find_cluster_wide_policy(cluster),
        policy_on_own_pods=on_own_pods,
        dns_pods=dns_pods,
        starting=next((pod.name for pod in pending if _is_starting(pod, now)), ""),
        warnings=warnings_of(events or ()),
    )


async def _pending_daemons(cluster: Client, check: ClusterCheck) -> list[Pod]:
    """List the pending DaemonSet pods of a new or upgraded node. Many pod networks have a namespace of their own."""
    if len(check.spec.nodes) != 1:
        return []
    try:
        pods = await cluster.list(Pod, fields=f"status.phase=Pending,spec.nodeName={check.spec.nodes[0]}")
    except Forbidden:
        return []
    return [pod for pod in pods if any(owner.kind == "DaemonSet" for owner in pod.metadata.owner_references)]


def warnings_of(events: Sequence[Event]) -> dict[str, str]:
    """Give the latest warning that may have kept each pod from starting, by the pod's UID."""
    return {event.involved_object.uid: event.message for event in events if not event.is_harmless}


def _is_starting(pod: Pod, now: datetime) -> bool:
    is_young = now - (pod.metadata.creation_timestamp or now) < _STARTING_FOR
    return is_young and bool(pod.spec.node_name) and not (pod.cannot_pull or pod.deleting)


def _first_to_select(policies: Sequence[NetworkPolicy], labels: Sequence[dict[str, str]]) -> str:
    """Name a network policy that applies to pods with any of these labels. Its rules are not evaluated."""
    for policy in policies:
        if any(map(policy.spec.pod_selector.matches, labels)):
            return f"the NetworkPolicy {policy.key}"
    return ""


async def _find_cluster_wide_policy(cluster: Client) -> str:
    for kind in objects.CLUSTER_WIDE_POLICIES:
        try:
            names = (await cluster.digest(kind, lambda item: header_of(item).name)).items
        except (NotFound, Forbidden):
            continue
        if names:
            return f"the {kind.name} {names[0]}"
    return ""


async def _list_if_allowed(cluster: Client, cls: type[T], *, labels: str = "", fields: str = "") -> list[T] | None:
    try:
        return await cluster.list(cls, NAMESPACE, labels=labels, fields=fields)
    except Forbidden:
        return None


async def refusal_to_remove(cluster: Client, kind: Kind, check: ClusterCheck) -> Refusal | None:
    """Find out whether the hub could find and delete an object of that kind, since it makes none that would stay."""
    path = kind.path(NAMESPACE)
    try:
        await cluster.request("GET", path, params={"limit": "1"})
        await cluster.request("DELETE", f"{path}/{objects.service_name(check)}", params={"dryRun": "All"})
    except Forbidden as error:
        return Refusal(describe(error), lasting=True)
    except NotFound:
        pass
    return None


async def create(cluster: Client, kind: Kind, manifest: dict[str, Any]) -> Refusal | None:
    """Create an object unless it exists. Give the server's refusal, if there is one."""
    try:
        await cluster.request("POST", kind.path(NAMESPACE), manifest)
    except AlreadyExists:
        pass
    except KubeError as error:
        is_denied = isinstance(error, ApiError) and error.code in (400, 403, 422)
        # A new cluster has no default ServiceAccount for its first seconds. The Status of that refusal has no cause.
        is_too_early = "error looking up service account" in str(error)
        return Refusal(describe(error), lasting=is_denied and not is_too_early)
    return None


async def remove_objects(cluster: Client, check: ClusterCheck, now: datetime, *, with_policy: bool) -> None:
    """Delete the check's objects, and those that any check left behind while the cluster was out of reach."""

    def is_unwanted(each: Resource) -> bool:
        age = now - (each.metadata.creation_timestamp or now)
        return (
            each.metadata.labels[CHECK_LABEL] == objects.label_of(check) or age.total_seconds() > objects.LONGEST_LIFE
        )

    services = await _list_if_allowed(cluster, Service, labels=CHECK_LABEL) or []
    pods = await _list_if_allowed(cluster, Pod, labels=CHECK_LABEL) or []
    found: list[Resource] = [*services, *pods]
    if with_policy:
        found += await _list_if_allowed(cluster, NetworkPolicy, labels=CHECK_LABEL) or []
    await for_each_concurrently(cluster.delete, filter(is_unwanted, found))
