"""`hostward cluster add`."""

import contextlib
import secrets
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.clusters import API_PORT, HostwardCluster, HostwardClusterSpec
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.names import REFRESH
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, checked_name
from hostward.cli.shared.installs import adopter, require_pool
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.config import parse_untrusted_kubeconfig, self_contained
from hostward.kube.errors import Forbidden


async def add(
    store: Store,
    name: ClusterName,
    cluster_kubeconfig: Annotated[Path, Option(help="A kubeconfig for the cluster, with its credentials in it.")],
    cluster_context: Annotated[str | None, Option(help="The context in it. No other is stored.")] = None,
    tunnel_via: Annotated[
        str | None, Option(metavar="HOST", help="Reach it over the link of this control-plane host, which is adopted.")
    ] = None,
    tunnel_port: Annotated[int, Option(min=1, max=65535, help="The API server's port on that host.")] = API_PORT,
    pool: Annotated[str, Option(help="The pool that takes that host.")] = "default",
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Register a cluster that exists, or give a registered one a new kubeconfig."""
    seconds, kubeconfig = parse_duration(timeout).total_seconds(), self_contained([cluster_kubeconfig], cluster_context)
    server = parse_untrusted_kubeconfig(kubeconfig).server
    spec = HostwardClusterSpec(access="tunnel", tunnel_port=tunnel_port) if tunnel_via else HostwardClusterSpec()
    new = HostwardCluster(metadata=ObjectMeta(name=checked_name(name, "cluster"), namespace=store.namespace), spec=spec)
    doors = [adopter(store, name, tunnel_via, pool, None, Role.CONTROL_PLANE)] if tunnel_via else []
    old = await store.find(HostwardCluster, name)
    secret = changes.data_secret(store, (old or new).secret_name, kubeconfig)
    if old and old.owner_name:
        raise InputError(f"Cluster {name} is Cluster API's, which keeps its kubeconfig. Give another name.")
    if old and old.spec.kubeadm:
        raise InputError(f"The hub made cluster {name}, and keeps its kubeconfig. Give another name.")
    if tunnel_via:
        await require_pool(store, pool)
        with contextlib.suppress(Forbidden):
            await store.require(Host, tunnel_via, "host")
    await changes.check_secret(store, secret)
    if await changes.previewed(store, [secret, new, *doors], form, f"add cluster {name}, at {server}"):
        return
    if tunnel_via:
        with contextlib.suppress(Forbidden):  # a team's member needs an administrator's `host keep`
            await _vouch_for_node(store, await store.require(Host, tunnel_via, "host"))
    await changes.put_secret(store, secret)
    refresh = secrets.token_hex(4)
    if old:
        way = {"access": "tunnel", "tunnelPort": tunnel_port} if tunnel_via else {}
        stored = await store.client.patch(
            old, {"metadata": {"annotations": {REFRESH: refresh}}, "spec": way}, checked=False
        )
    else:
        stored = await store.client.create(new)
    machines = await store.client.list(HostwardMachine, store.namespace) if doors else []
    for door in doors:
        if not any(each.name == door.name or each.status.host == tunnel_via for each in machines):
            await store.client.create(door)

    def judge(_: str, cluster: HostwardCluster | None) -> Verdict:
        ready = find_condition(cluster.status.conditions, "Ready") if cluster else None
        if not (cluster and ready) or (old and cluster.status.refreshed != refresh):
            return Waiting()
        if ready.status == "True":
            verb = "adopt" if doors else "create"
            return Done(f"Cluster {name} runs {cluster.status.version}. Next: hostward machine {verb} --cluster {name}")
        if doors and ready.reason == "Unreachable":  # until the host is claimed and has its setting
            return Waiting(ready.message)
        return Failed(f"It is stored, but the hub cannot use it. {ready.message}\nMend that, and run this again.")

    with output.aside_from(form):
        if no_wait:
            output.say(f"Stored cluster {name}.")
        else:
            await follow(store, HostwardCluster, [name], judge, seconds)
    if form is not Format.TEXT:
        output.manifests([await store.find(HostwardCluster, name) or stored], form)


async def _vouch_for_node(store: Store, host: Host) -> None:
    """Keep the host for this team, on the word of the administrator who has named it.

    The cluster cannot show that the node is its own, since the hub reaches it only once the team holds the host.
    """
    if host.findings.node and not (host.kept_for or host.spec.pool or host.spec.dirty):
        await changes.patch_as_read(store, host, {"spec": {"kept": {"team": store.namespace}}})
