"""`hostward machine create` and `retry`."""

import contextlib
import itertools
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import Bootstrap, HostwardMachine, HostwardMachineSpec, Role
from hostward.api.meta import ObjectMeta
from hostward.api.names import HOST_NAME_LABEL, REFRESH
from hostward.api.releases import KubernetesRelease, clean_version
from hostward.api.selectors import parse_selector
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.base.files import read_input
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
from hostward.cli.shared.installs import follow_installs, name_on, require_pool, retry_install
from hostward.cli.store import Store
from hostward.kube.errors import Forbidden

_BOOTSTRAP_LIMIT = 1024 * 1024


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
    data = _read_bootstrap(bootstrap) if bootstrap else None
    terms = [selector.strip(), f"{HOST_NAME_LABEL}={checked_name(host, 'host')}" if host else ""]
    spec = HostwardMachineSpec(
        cluster=cluster,
        pool=pool,
        host_selector=parse_selector(",".join(filter(None, terms))),
        version=version and clean_version(version),
        step_timeout=step_timeout and go_duration(step_timeout),
        shutdown_grace_period=None if shutdown_grace_period is None else _grace_period(shutdown_grace_period),
        role=Role.CONTROL_PLANE if control_plane else Role.WORKER,
        prepare_host=False if no_prepare else None,
    )
    spec = await _checked(store, spec, host, has_bootstrap=data is not None)

    existing = {machine.name: machine for machine in await store.client.list(HostwardMachine, store.namespace)}
    names = _names(name or (name_on(cluster, host) if host else ""), cluster, count, set(existing))
    wanted = [_machine(store, each, spec, data) for each in names]
    for machine, secret in wanted:
        _refuse_another(existing.get(machine.name), machine)
        if secret:
            await changes.check_secret(store, secret)
    resources = [resource for pair in wanted for resource in reversed(pair) if resource]
    if await changes.previewed(store, resources, form, f"make {', '.join(names)} in cluster {cluster}"):
        return

    stored = [await _store_machine(store, existing.get(machine.name), machine, secret) for machine, secret in wanted]
    with output.aside_from(form):
        for machine in stored:
            output.say(f"machine {machine.name} {'exists' if machine.name in existing else 'is created'}")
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


def _grace_period(text: str) -> str:
    seconds = parse_duration(text).total_seconds()
    if seconds and not 1 <= seconds <= 24 * 3600:
        raise InputError("--shutdown-grace-period must be from 1s to 24h, or 0s to turn it off.")
    return go_duration(text)


def _read_bootstrap(path: Path) -> bytes:
    """Refuse here what the hub would refuse, before anything is stored."""
    from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config

    data = read_input(path, _BOOTSTRAP_LIMIT)
    try:
        compile_cloud_config(data, ANY_HOST)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return data


async def _checked(
    store: Store, spec: HostwardMachineSpec, host: str | None, *, has_bootstrap: bool
) -> HostwardMachineSpec:
    """Say at once what would make the machine wait for ever, and settle the version of one with a cloud-config."""
    cluster = await store.require(HostwardCluster, spec.cluster or "", "cluster")
    await require_pool(store, spec.pool)
    if spec.role is Role.CONTROL_PLANE and not (has_bootstrap or cluster.spec.kubeadm):
        raise InputError(f"The hub did not make cluster {cluster.name}, so a control plane needs --bootstrap.")
    if host:
        with contextlib.suppress(Forbidden):
            await store.require(Host, host, "host")
    number = (spec.version or cluster.status.version).removeprefix("v")
    try:
        known = any(r.spec.version.removeprefix("v") == number for r in await store.client.list(KubernetesRelease))
    except Forbidden:  # then the hub says what is missing
        return spec
    return replace(spec, version=f"v{number}") if known and has_bootstrap else spec


def _names(given: str, cluster: str, count: int, taken: set[str]) -> list[str]:
    if given:
        names = [given] if count == 1 else [f"{given}-{number}" for number in range(1, count + 1)]
    else:
        numbered = (f"{cluster[:56]}-{number}" for number in itertools.count(1))
        names = list(itertools.islice((name for name in numbered if name not in taken), count))
    return [checked_name(name, "machine") for name in names]


def _machine(
    store: Store, name: str, spec: HostwardMachineSpec, data: bytes | None
) -> tuple[HostwardMachine, Secret | None]:
    secret = None if data is None else changes.data_secret(store, f"{name}-bootstrap", data)
    spec = replace(spec, bootstrap=Bootstrap(data_secret_name=secret.name)) if secret else spec
    return HostwardMachine(metadata=ObjectMeta(name=name, namespace=store.namespace), spec=spec), secret


def _refuse_another(found: HostwardMachine | None, wanted: HostwardMachine) -> None:
    if found and (found.deleting or replace(found.spec, provider_id=None, protected=False) != wanted.spec):
        state = "is being deleted" if found.deleting else "exists with other settings"
        raise InputError(f"Machine {found.name} {state}. Give another name.")


async def _store_machine(
    store: Store, found: HostwardMachine | None, wanted: HostwardMachine, secret: Secret | None
) -> HostwardMachine:
    """The data comes first, or the machine could run what an earlier one left. Then it is made to go with it."""
    if secret and not found:
        await changes.put_secret(store, secret)
    machine = found or await store.client.create(wanted)
    if secret:
        version = (await changes.put_secret(store, changes.owned(secret, machine))).metadata.resource_version
        await store.client.patch(machine, {"metadata": {"annotations": {REFRESH: version}}}, checked=False)
    return machine
