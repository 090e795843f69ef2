"""The commands that install a capability, and that ask whether one can be installed."""

from typing import Annotated

from typer import Option

from hostward.api.capabilities import ClusterCapability
from hostward.api.capability_reasons import ClusterCapabilityReason
from hostward.api.meta import find_condition
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.cli import output
from hostward.cli.commands.capability.arguments import Capability, ConfigFile, Settings, actions_for, configuration
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout
from hostward.cli.shared.nodes import Cluster
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.capabilities.actions import CapabilityActions
from hostward.hub.features.capabilities.messages import InstallRequest, InstallResponse

IgnoreWarnings = Annotated[bool, Option("--ignore-warnings", help="Go on although there is a warning.")]
_TRANSIENT_REASONS = (ClusterCapabilityReason.SYNCING, ClusterCapabilityReason.STARTING)
_AGENT_UNAVAILABLE_REASONS = (ClusterCapabilityReason.AGENT_OFFLINE, ClusterCapabilityReason.NO_AGENT)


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
    actions = await actions_for(store, cluster, capability)
    response = await actions.can_install(
        InstallRequest(await configuration(actions, config, settings or ()), ignore_warnings)
    )
    _show(response, form, f"{actions.capability} can be installed in the cluster {actions.cluster.name}.")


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
    actions = await actions_for(store, cluster, capability)
    request = InstallRequest(await configuration(actions, config, settings or ()), ignore_warnings)
    what = f"{actions.capability} in the cluster {actions.cluster.name}"
    if dry_run and form is not Format.TEXT:  # in a dry run the store checks each write, and keeps nothing
        with output.aside_from(form):
            _show(await actions.install(request), Format.TEXT, f"Would install {what}.")
        found = await actions.find()
        kept = found.spec.config if found else {}
        return output.manifests([actions.resource(kept if request.config is None else request.config)], form)
    if dry_run:
        return _show(await actions.install(request), form, f"Would install {what}.")
    _show(await actions.install(request), form, f"Installed {what}.")
    return None if no_wait else await wait_until_running(store, actions, seconds, quiet=form is not Format.TEXT)


async def wait_until_running(store: Store, actions: CapabilityActions, seconds: float, *, quiet: bool) -> None:
    """Wait until the capability runs with its current settings. An agent that is offline is not waited for."""
    found = await actions.find()
    runs_in_part = False

    def judge(_: str, latest: ClusterCapability | None) -> Verdict:
        nonlocal runs_in_part
        if latest is None or not latest.wanted:
            return Failed("It has been uninstalled.")
        ready = find_condition(latest.status.conditions, "Ready")
        if latest.paused:
            return Done()
        if (
            ready is None
            or latest.status.observed_generation != latest.metadata.generation
            or ready.reason in _TRANSIENT_REASONS
        ):
            return Waiting()
        if ready.status == "True" or ready.reason in _AGENT_UNAVAILABLE_REASONS:
            return Done("" if quiet or ready.reason in _AGENT_UNAVAILABLE_REASONS else ready.message)
        runs_in_part = bool(latest.status.sync and latest.status.sync.enabled)
        return Failed(ready.message)

    try:
        await follow(store, ClusterCapability, [found.name] if found else [], judge, seconds)
    except HostwardError:
        assert found is not None
        message = f"It is installed, but does not run as it should. See: {found.command('status')}"
        raise (PartialError if runs_in_part else HostwardError)(message) from None


def _show(response: InstallResponse, form: Format, done: str) -> None:
    if form is not Format.TEXT:
        output.document(response, form)
    if response.status == "Error":
        raise HostwardError(response.message)
    if form is Format.TEXT:
        output.say(done)
        if response.status == "Warning":
            output.warn(response.message)
