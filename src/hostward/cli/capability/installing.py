"""Installing a capability, and asking whether one can be."""

from typing import Annotated

from typer import Option

from hostward.api.capabilities import ClusterCapability
from hostward.api.meta import find_condition
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.cli import output
from hostward.cli.capability.naming import Capability, ConfigFile, Settings, configuration, operations_on
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout
from hostward.cli.shared.nodes import Cluster
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.capabilities.actions import Operations
from hostward.hub.features.capabilities.messages import InstallRequest, InstallResponse

IgnoreWarnings = Annotated[bool, Option("--ignore-warnings", help="Go on although there is a warning.")]
_PASSING = ("Syncing", "Starting")
_AWAY = ("AgentOffline", "NoAgent")


async def can_install(
    store: Store,
    capability: Capability,
    cluster: Cluster = None,
    settings: Settings = None,
    config: ConfigFile = None,
    ignore_warnings: IgnoreWarnings = False,
    form: Output = Format.TEXT,
) -> None:
    """Say whether an install would work. With -o json: {"status", "message"}."""
    on = await operations_on(store, cluster, capability)
    verdict = await on.can_install(InstallRequest(await configuration(on, config, settings or ()), ignore_warnings))
    _show(verdict, form, f"{on.capability} can be installed in the cluster {on.cluster.name}.")


async def install(
    store: Store,
    capability: Capability,
    cluster: Cluster = None,
    settings: Settings = None,
    config: ConfigFile = None,
    ignore_warnings: IgnoreWarnings = False,
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Turn a capability on in a cluster, or change its settings. With -o json: {"status", "message"}."""
    seconds = parse_duration(timeout).total_seconds()
    on = await operations_on(store, cluster, capability)
    request = InstallRequest(await configuration(on, config, settings or ()), ignore_warnings)
    what = f"{on.capability} in the cluster {on.cluster.name}"
    if dry_run and form is not Format.TEXT:  # in a dry run the store checks each write, and keeps nothing
        with output.aside_from(form):
            _show(await on.install(request), Format.TEXT, f"Would install {what}.")
        found = await on.find()
        kept = found.spec.config if found else {}
        return output.manifests([on.resource(kept if request.config is None else request.config)], form)
    if dry_run:
        return _show(await on.install(request), form, f"Would install {what}.")
    _show(await on.install(request), form, f"Installed {what}.")
    return None if no_wait else await until_it_runs(store, on, seconds, quiet=form is not Format.TEXT)


async def until_it_runs(store: Store, on: Operations, seconds: float, *, quiet: bool) -> None:
    """An agent that is away is not waited for."""
    found, partly = await on.find(), False

    def judge(_: str, seen: ClusterCapability | None) -> Verdict:
        nonlocal partly
        if seen is None or not seen.wanted:
            return Failed("It has been uninstalled.")
        ready = find_condition(seen.status.conditions, "Ready")
        if seen.paused:
            return Done()
        if ready is None or seen.status.observed_generation != seen.metadata.generation or ready.reason in _PASSING:
            return Waiting()
        if ready.status == "True" or ready.reason in _AWAY:
            return Done("" if quiet or ready.reason in _AWAY else ready.message)
        partly = bool(seen.status.sync and seen.status.sync.enabled)
        return Failed(ready.message)

    try:
        await follow(store, ClusterCapability, [found.name] if found else [], judge, seconds)
    except HostwardError:
        assert found is not None
        message = f"It is installed, but does not run as it should. See: {found.command('status')}"
        raise (PartialError if partly else HostwardError)(message) from None


def _show(verdict: InstallResponse, form: Format, done: str) -> None:
    if form is not Format.TEXT:
        output.document(verdict, form)
    if verdict.status == "Error":
        raise HostwardError(verdict.message.replace("ignore warnings.", "add --ignore-warnings."))
    if form is Format.TEXT:
        output.say(done)
        if verdict.status == "Warning":
            output.warn(verdict.message)
