"""`hostward machine create` and `retry`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import HostwardMachine, HostwardMachineSpec, Role
from hostward.api.names import HOST_NAME_LABEL
from hostward.api.releases import clean_version
from hostward.api.selectors import parse_selector
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.arguments import MachineName
from hostward.cli.options import (
    DryRun,
    Format,
    HostSelector,
    NoPrepare,
    NoWait,
    Output,
    Timeout,
    checked_name,
)
from hostward.cli.shared.hosts import shutdown_warnings
from hostward.cli.shared.installs import follow_installs, retry_install
from hostward.cli.store import Store
from hostward.hub.features.machines.actions import create as actions


async def create(
    store: Store,
    cluster: Annotated[str, Option(help="The cluster to join.")],
    name: Annotated[str | None, Argument(help="With a name or --host, a second run makes no second machine.")] = None,
    count: Annotated[int, Option(min=1, max=10_000, help="How many machines.")] = 1,
    host: Annotated[str | None, Option(help="Take this host. Default: any free one.")] = None,
    selector: HostSelector = "",
    pool: Annotated[str, Option(help="The pool that gives the hosts.")] = "default",
    version: Annotated[str | None, Option(help="The release to install. Default: the cluster's version.")] = None,
    bootstrap: Annotated[Path | None, Option(help="Run this cloud-config in place of the kubeadm join.")] = None,
    step_timeout: Annotated[
        str | None, Option(metavar="DURATION", help="How long the join, or runcmd, may run. Default: 10m, or 15m.")
    ] = None,
    shutdown_grace_period: Annotated[
        str | None,
        Option(metavar="DURATION", help="How long a shutdown waits for pods, or 0s. Default: the cluster's, or 30s."),
    ] = None,
    control_plane: Annotated[bool, Option("--control-plane", help="Make a control plane of it.")] = False,
    no_prepare: NoPrepare = False,
    no_wait: NoWait = False,
    timeout: Timeout = "15m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Install free hosts into a cluster, and wait until their nodes are Ready."""
    seconds = parse_duration(timeout).total_seconds()
    if host and count > 1:
        raise InputError("--host names one host, so it cannot go with --count.")
    if bootstrap and shutdown_grace_period is not None:
        raise InputError("--shutdown-grace-period is for the built-in join. With --bootstrap, set it in the data.")
    data = actions.read_bootstrap(bootstrap) if bootstrap else None
    terms = [selector.strip(), f"{HOST_NAME_LABEL}={checked_name(host, 'host')}" if host else ""]
    spec = HostwardMachineSpec(
        cluster=cluster,
        pool=pool,
        host_selector=parse_selector(",".join(filter(None, terms))),
        version=clean_version(version) if version else None,
        step_timeout=go_duration(step_timeout) if step_timeout else None,
        shutdown_grace_period=None
        if shutdown_grace_period is None
        else actions.check_grace_period(shutdown_grace_period),
        role=Role.CONTROL_PLANE if control_plane else Role.WORKER,
        prepare_host=False if no_prepare else None,
    )
    target = await store.require(HostwardCluster, cluster, "cluster")
    planned = await actions.plan(store.client, target, spec, name=name, count=count, host=host, bootstrap_data=data)
    names = [checked_name(each.machine.name, "machine") for each in planned]
    resources = [resource for each in planned for resource in each.resources]
    if await changes.previewed(store, resources, form, f"make {', '.join(names)} in cluster {cluster}"):
        return

    stored = [await actions.create(store.client, each) for each in planned]
    with output.aside_from(form):
        for each in planned:
            output.say(f"machine {each.machine.name} {'exists' if each.stored else 'is created'}")
        if not no_wait:
            await follow_installs(store, names, seconds)
            stored = [await store.find(HostwardMachine, machine.name) or machine for machine in stored]
            for warning in await shutdown_warnings(store, {machine.status.host for machine in stored}):
                output.note(warning)
    if form is not Format.TEXT:
        output.manifests(stored, form)


async def retry(
    store: Store, name: MachineName, no_wait: NoWait = False, timeout: Timeout = "15m", dry_run: DryRun = False
) -> None:
    """Undo a failed install, and run it again with the machine's present settings. Or repeat a failed check."""
    seconds = parse_duration(timeout).total_seconds()
    await retry_install(
        store, await store.require(HostwardMachine, name, "machine"), None if no_wait else seconds, dry_run
    )
