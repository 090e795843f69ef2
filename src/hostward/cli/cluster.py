"""`hostward cluster`."""

import contextlib
import secrets
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.capabilities import ClusterCapability
from hostward.api.machines import Drain, HostwardCluster, HostwardMachine
from hostward.api.meta import ObjectMeta, find_condition
from hostward.api.names import REFRESH
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.machine_removal import remove_machines
from hostward.cli.main import new_app
from hostward.cli.options import AllTeams, DryRun, Format, NoDrain, NoWait, Output, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store, command
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.config import parse_untrusted_kubeconfig, self_contained
from hostward.kube.errors import Forbidden

app = new_app(no_args_is_help=True)


@command(app, "add")
async def add(
    store: Store,
    name: str,
    cluster_kubeconfig: Annotated[Path, Option(help="A kubeconfig for the cluster, with its credentials in it.")],
    cluster_context: Annotated[str | None, Option(help="The context in it. No other is stored.")] = None,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Register a cluster that exists, or give a registered one a new kubeconfig."""
    seconds, kubeconfig = parse_duration(timeout).total_seconds(), self_contained([cluster_kubeconfig], cluster_context)
    server = parse_untrusted_kubeconfig(kubeconfig).server
    new = HostwardCluster(metadata=ObjectMeta(name=checked_name(name, "cluster"), namespace=store.namespace))
    secret = changes.data_secret(store, new.secret_name, kubeconfig)
    if changes.previewed([secret, new], dry_run, form, f"add cluster {name}, at {server}"):
        return
    old = await store.find(HostwardCluster, name)
    if old and old.owner_name:
        raise InputError(f"Cluster {name} is Cluster API's, which keeps its kubeconfig. Give another name.")
    await changes.put_secret(store, changes.data_secret(store, (old or new).secret_name, kubeconfig))
    refresh = secrets.token_hex(4)
    if old:
        stored = await store.client.patch(old, {"metadata": {"annotations": {REFRESH: refresh}}}, checked=False)
    else:
        stored = await store.client.create(new)

    def judge(_: str, cluster: HostwardCluster | None) -> Verdict:
        ready = find_condition(cluster.status.conditions, "Ready") if cluster else None
        if not (cluster and ready) or (old and cluster.status.refreshed != refresh):
            return Waiting()
        if ready.status == "True":
            return Done(f"Cluster {name} runs {cluster.status.version}. Next: hostward machine create --cluster {name}")
        return Failed(f"It is stored, but the hub cannot use it. {ready.message}\nMend that, and run this again.")

    with contextlib.redirect_stdout(sys.stdout if form is Format.TEXT else sys.stderr):
        if no_wait:
            output.say(f"Stored cluster {name}.")
        else:
            await follow(store, HostwardCluster, [name], judge, seconds)
    if form is not Format.TEXT:
        output.manifests([await store.find(HostwardCluster, name) or stored], form)


@command(app, "list")
async def list_clusters(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List clusters."""

    def row(cluster: HostwardCluster) -> dict[str, object]:
        agent = "online" if cluster.status.link else "offline" if cluster.spec.agent_key else ""
        return {
            "NAME": cluster.name,
            "VERSION": cluster.status.version,
            "AGENT": agent,
            **output.readiness(cluster.status.conditions),
        }

    if_none = "There are no clusters. Add one: hostward cluster add NAME --cluster-kubeconfig FILE"
    await output.list_kind(store, HostwardCluster, form, row, if_none, all_teams)


@command(app, "delete")
async def delete(
    store: Store,
    name: str,
    no_drain: NoDrain = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Take back every host that Hostward put in a cluster, and then forget the cluster. Its other nodes stay."""
    seconds, cluster = parse_duration(timeout).total_seconds(), await store.find(HostwardCluster, name)
    machines = [m for m in await store.client.list(HostwardMachine, store.namespace) if m.cluster_name == name]
    if cluster and cluster.owner_name:
        command = f"kubectl delete clusters.cluster.x-k8s.io {cluster.owner_name} -n {store.namespace}"
        raise InputError(f"Cluster {name} is Cluster API's. To delete it and take its hosts back: {command}")
    if not (cluster or machines):
        output.say(f"There is no cluster {name}.")
        return
    verb = "delete" if no_drain else "drain and delete"
    what = f"{verb} the {counted(len(machines), 'machine')} of cluster {name}, clean their hosts, and forget it"
    if dry_run:
        output.say(f"Would {what}.")
        return
    confirm(f"This will {what}. Go on?", yes)
    await remove_machines(store, machines, force=False, seconds=seconds, drain=Drain(skip=no_drain))
    if cluster:
        await changes.delete_own_secret(store, cluster.secret_name)
        await store.client.delete(cluster)
    with contextlib.suppress(Forbidden):  # a role that was written before there were any
        for capability in await store.client.list(ClusterCapability, store.namespace):
            if capability.spec.cluster == name:
                await store.client.delete(capability)
    output.say(f"Deleted cluster {name}.")
