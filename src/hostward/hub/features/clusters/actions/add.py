"""Registers a cluster that somebody else made, by its kubeconfig."""

import contextlib
import secrets
from dataclasses import dataclass

from hostward.api.clusters import SECRET_KEY, HostwardCluster, HostwardClusterSpec
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import Key, ObjectMeta, Resource
from hostward.api.names import REFRESH
from hostward.base.errors import InputError
from hostward.hub.runtime import user_secrets
from hostward.hub.runtime.new_machines import (
    adopting_machine,
    read_host_if_allowed,
    require_pool,
)
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig
from hostward.kube.edits import patch_as_read
from hostward.kube.errors import Forbidden


@dataclass(frozen=True)
class Tunnel:
    """The control-plane host over whose link the hub reaches a cluster. The host is adopted for that."""

    host: str
    port: int
    pool: str


@dataclass(frozen=True)
class AdditionPlan:
    """The objects that register a cluster, once they have passed their checks."""

    secret: Secret
    cluster: HostwardCluster
    stored: HostwardCluster | None
    """The cluster of that name, if it only gets a new kubeconfig."""
    tunnel: Tunnel | None
    tunnel_machine: HostwardMachine | None

    @property
    def resources(self) -> list[Resource]:
        machines: list[Resource] = [self.tunnel_machine] if self.tunnel_machine else []
        return [self.secret, self.cluster, *machines]


async def plan(client: Client, key: Key, kubeconfig: bytes, tunnel: Tunnel | None) -> AdditionPlan:
    """Check the request and make its objects. It writes nothing."""
    parse_untrusted_kubeconfig(kubeconfig)
    stored = await client.get(HostwardCluster, key.name, key.namespace)
    if stored and stored.owner_name:
        raise InputError(f"Cluster {key.name} is Cluster API's, which keeps its kubeconfig. Give another name.")
    if stored and stored.is_provisioned_by_hub:
        raise InputError(f"The hub made cluster {key.name}, and keeps its kubeconfig. Give another name.")
    spec = HostwardClusterSpec()
    machine = None
    if tunnel:
        await require_pool(client, key.namespace, tunnel.pool)
        await read_host_if_allowed(client, tunnel.host)
        spec = HostwardClusterSpec(access="tunnel", tunnel_port=tunnel.port)
        machine = adopting_machine(key, tunnel.host, tunnel.pool, None, Role.CONTROL_PLANE)
    cluster = HostwardCluster(metadata=ObjectMeta(name=key.name, namespace=key.namespace), spec=spec)
    secret = user_secrets.new_secret(key.namespace, (stored or cluster).secret_name, {SECRET_KEY: kubeconfig})
    await user_secrets.check_secret(client, secret)
    return AdditionPlan(secret, cluster, stored, tunnel, machine)


async def add(client: Client, planned: AdditionPlan) -> HostwardCluster:
    """Store the cluster. Its status describes this kubeconfig once `status.refreshed` equals its annotation."""
    tunnel, team = planned.tunnel, planned.cluster.namespace
    if tunnel and (host := await read_host_if_allowed(client, tunnel.host)):
        with contextlib.suppress(Forbidden):  # a team's member needs an administrator's `host keep`
            await _keep_host_for_team(client, host, team)
    await user_secrets.put_secret(client, planned.secret)
    if planned.stored:
        metadata = {"annotations": {REFRESH: secrets.token_hex(4)}}
        spec = {"access": "tunnel", "tunnelPort": tunnel.port} if tunnel else {}
        cluster = await client.patch(planned.stored, {"metadata": metadata, "spec": spec}, checked=False)
    else:
        cluster = await client.create(planned.cluster)
    if tunnel and (machine := planned.tunnel_machine):
        others = await client.list(HostwardMachine, team)
        if not any(each.name == machine.name or each.status.host == tunnel.host for each in others):
            await client.create(machine)
    return cluster


async def _keep_host_for_team(client: Client, host: Host, team: str) -> None:
    """Keep the host for this team, because the administrator who named it vouches for its node.

    The cluster cannot show that the node is its own, since the hub reaches it only once the team holds the host.
    """
    if host.findings.node and not (host.kept_for or host.spec.pool or host.spec.dirty):
        await patch_as_read(client, host, {"spec": {"kept": {"team": team}}})
