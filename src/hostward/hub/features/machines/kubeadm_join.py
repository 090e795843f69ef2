"""Reads what `kubeadm join` needs from the workload cluster, and creates and deletes its bootstrap token."""

import base64
import contextlib
import hashlib
import secrets
import string
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from hostward.api.api_servers import ApiServer, worth_trying
from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.core import ConfigMap, Secret
from hostward.api.meta import ObjectMeta
from hostward.api.tasks import Action, HostTask
from hostward.base.bounded_yaml import load_yaml
from hostward.base.clock import now
from hostward.base.errors import HostwardError, InputError
from hostward.base.net import host_port
from hostward.bootstrap.cluster_settings import Json
from hostward.bootstrap.kubeadm import Join
from hostward.hub.features.machines.decide import Observed
from hostward.hub.workloads.nodes import Workload
from hostward.kube import kubeconfig
from hostward.kube.client import Client
from hostward.kube.config import LIMIT
from hostward.kube.errors import Forbidden
from hostward.wire import api_proxy

TOKEN_LIFETIME = timedelta(minutes=45)
"""Longer than the time limits of the steps before the join. The token is deleted as soon as the install ends."""

_NAMESPACE = "kube-system"
_OWN_PROXY = f"https://{api_proxy.ENDPOINT}"


async def prepare_join(
    workload: Client, cluster: HostwardCluster, servers: Sequence[ApiServer], task: HostTask
) -> Join:
    """Read all that a join needs, and create a bootstrap token for the task."""
    return replace(await describe_join(workload, cluster, servers), token=await _create_token(workload, task))


async def describe_join(workload: Client, cluster: HostwardCluster, servers: Sequence[ApiServer]) -> Join:
    """Read all that a join needs but for its token. This changes nothing in the cluster.

    A cluster has `servers` if its nodes use the API proxy.
    """
    info = await workload.get(ConfigMap, "cluster-info", "kube-public")
    kubelet = await workload.get(ConfigMap, "kubelet-config", _NAMESPACE)
    if not (info and kubelet and "kubeconfig" in info.data):
        raise HostwardError(
            f"Cluster {cluster.name} was not made by kubeadm: it lacks the ConfigMap cluster-info or kubelet-config. "
            "Give the machine its own cloud-config with --bootstrap."
        )
    public = _cluster_in(info.data["kubeconfig"])
    endpoint = cluster.spec.control_plane_endpoint
    if servers:
        server = _OWN_PROXY
    elif public.server == _OWN_PROXY:
        raise HostwardError(
            f"The nodes of cluster {cluster.name} need Hostward's API proxy, which only the hub that made the cluster "
            "can give to a new node. Restore that hub from its backup."
        )
    else:
        server = f"https://{host_port(endpoint.host, endpoint.port)}" if endpoint else public.server
    return Join(
        server=server,
        real_servers=[f"https://{each.address}:{API_PORT}" for each in worth_trying(servers)],
        ca=public.certificate_authority_data,
        token="",
        kubelet=_mapping_in(kubelet.data.get("kubelet", "")),
    )


async def cluster_configuration(workload: Client) -> Json:
    """Read kubeadm's ClusterConfiguration, which names the cluster's images and ranges. It is empty if it cannot be."""
    return await _configuration_in(workload, "kubeadm-config", "ClusterConfiguration")


async def kubelet_configuration(workload: Client) -> Json:
    """Read the KubeletConfiguration that kubeadm gives to each node. It is empty if it cannot be."""
    return await _configuration_in(workload, "kubelet-config", "kubelet")


async def _configuration_in(workload: Client, config_map: str, key: str) -> Json:
    with contextlib.suppress(Forbidden):
        if found := await workload.get(ConfigMap, config_map, _NAMESPACE):
            return _mapping_in(found.data.get(key, ""))
    return {}


async def withdraw_token(observed: Observed, workload: Workload | None) -> None:
    """Delete the bootstrap token of a built-in install. A failure is ignored, since the token also expires."""
    task = observed.task
    is_built_in = not (observed.machine.spec.bootstrap or observed.effective.managed)
    if workload and task and task.spec.action is Action.INSTALL and is_built_in:
        with contextlib.suppress(HostwardError):
            await workload.client.delete(Secret(metadata=_token_metadata(task)))


def _mapping_in(text: str) -> Json:
    with contextlib.suppress(InputError):
        if isinstance(found := load_yaml(text, "It", LIMIT), dict):
            return found
    return {}


def _cluster_in(text: str) -> kubeconfig.Cluster:
    clusters = kubeconfig.parse(text.encode(), "The ConfigMap cluster-info", LIMIT).clusters
    if not (clusters and clusters[0].cluster.server.startswith("https://")):
        raise HostwardError("The cluster's ConfigMap cluster-info names no https:// server.")
    return clusters[0].cluster


async def _create_token(workload: Client, task: HostTask) -> str:
    """Create the task's bootstrap token. A second delivery gets the same token, which the host may already have."""
    metadata = _token_metadata(task)
    expiry = {"expiration": f"{now() + TOKEN_LIFETIME:%Y-%m-%dT%H:%M:%SZ}".encode()}
    if secret := await workload.get(Secret, metadata.name, _NAMESPACE):
        secret = await workload.patch(secret, {"data": expiry})
    else:
        fields = {
            "description": f"Hostward: lets host {task.spec.host} join",
            "token-id": metadata.name.removeprefix("bootstrap-token-"),
            "token-secret": "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(16)),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        }
        data = {name: value.encode() for name, value in fields.items()} | expiry
        secret = await workload.create(Secret(metadata=metadata, type="bootstrap.kubernetes.io/token", data=data))
    return ".".join(secret.data.get(name, b"").decode(errors="replace") for name in ("token-id", "token-secret"))


def _token_metadata(task: HostTask) -> ObjectMeta:
    token_id = base64.b32encode(hashlib.sha256(task.journal_id.encode()).digest())[:6].decode().lower()
    return ObjectMeta(name=f"bootstrap-token-{token_id}", namespace=_NAMESPACE)
