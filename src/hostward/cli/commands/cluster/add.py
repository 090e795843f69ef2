"""`hostward cluster add`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import API_PORT, HostwardCluster
from hostward.api.meta import Key, find_condition
from hostward.api.names import REFRESH
from hostward.base.clock import parse_duration
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, checked_name
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.clusters.actions import add as actions
from hostward.kube.config import parse_untrusted_kubeconfig, self_contained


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
    seconds = parse_duration(timeout).total_seconds()
    kubeconfig = self_contained([cluster_kubeconfig], cluster_context)
    server = parse_untrusted_kubeconfig(kubeconfig).server
    key = Key(store.namespace, checked_name(name, "cluster"))
    tunnel = actions.Tunnel(checked_name(tunnel_via, "host"), tunnel_port, pool) if tunnel_via else None
    await store.find(HostwardCluster, name)  # explains a missing hub or team
    planned = await actions.plan(store.client, key, kubeconfig, tunnel)
    if await changes.previewed(store, planned.resources, form, f"add cluster {name}, at {server}"):
        return
    stored = await actions.add(store.client, planned)
    refresh = stored.metadata.annotations.get(REFRESH, "")

    def judge(_: str, cluster: HostwardCluster | None) -> Verdict:
        ready = find_condition(cluster.status.conditions, "Ready") if cluster else None
        if not (cluster and ready) or cluster.status.refreshed != refresh:
            return Waiting()
        if ready.status == "True":
            verb = "adopt" if tunnel else "create"
            return Done(f"Cluster {name} runs {cluster.status.version}. Next: hostward machine {verb} --cluster {name}")
        if tunnel and ready.reason == ClusterReason.UNREACHABLE:  # until the host is claimed and has its setting
            return Waiting(ready.message)
        return Failed(f"It is stored, but the hub cannot use it. {ready.message}\nMend that, and run this again.")

    with output.aside_from(form):
        if no_wait:
            output.say(f"Stored cluster {name}.")
        else:
            await follow(store, HostwardCluster, [name], judge, seconds)
    if form is not Format.TEXT:
        output.manifests([await store.find(HostwardCluster, name) or stored], form)
