"""`hostward agents upgrade`, which gives hosts the hub's build of the agent."""

from typing import Annotated

from typer import Argument, Option

from hostward.api.agents import AgentUpgrade
from hostward.api.agents import AgentUpgradePhase as Phase
from hostward.api.meta import ready_message
from hostward.api.names import attempt_of, is_paused, pause_of
from hostward.api.selectors import parse_selector
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.commands.agents.builds import format_counts, hub_build
from hostward.cli.options import DryRun, Format, HostSelector, NoWait, Output, Timeout, checked_name
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.agents import actions
from hostward.hub.features.agents.upgrade_state import AgentState

_SHOWN = 10


async def upgrade(
    store: Store,
    names: Annotated[list[str] | None, Argument(metavar="[HOST]...", help="The hosts, by name.")] = None,
    selector: HostSelector = "",
    every: Annotated[bool, Option("--all", help="Every host.")] = False,
    max_parallel: Annotated[
        int | None, Option(min=1, max=1000, help="How many hosts at once. It begins with one. Default: 20")
    ] = None,
    max_failed: Annotated[
        int | None, Option(min=0, max=10**6, help="How many hosts may fail before it halts. Default: 0")
    ] = None,
    connect_timeout: Annotated[
        str | None, Option(metavar="DURATION", help="How long a new agent has to connect. Default: 3m")
    ] = None,
    retry: Annotated[bool, Option("--retry", help="Try the hosts that have failed once more.")] = False,
    cancel: Annotated[bool, Option("--cancel", help="Begin no further host. With --all, of any upgrade.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Give hosts the hub's build of the agent. A host goes back to its old agent if the new one does not connect."""
    selection = _parse_selection(names or [], selector, every)
    seconds = parse_duration(timeout).total_seconds()
    options = actions.UpgradeOptions(max_parallel, max_failed, connect_timeout, retry)
    upgrades = await actions.list_upgrades(store.client)
    if cancel:
        return _report_cancelled(await actions.cancel_upgrades(store.client, upgrades, selection), dry_run)

    hub = await hub_build(store)
    started = await actions.start_upgrade(store.client, upgrades, selection, hub.build, options)
    hosts = counted(len(started.agents), "host")
    what = f"the agents of {hosts} to {hub.version}, build {hub.build} (now {format_counts(started.agents)})"
    if dry_run:
        return changes.preview([started.wanted], form, f"upgrade {what}")
    if form is Format.TEXT:
        output.say(f"Upgrading {what}.")
    else:
        output.manifests([started.stored], form)
    return None if no_wait else await _follow(store, started.stored, seconds, quiet=form is not Format.TEXT)


def _parse_selection(names: list[str], selector: str, every: bool) -> actions.HostSelection:
    if [bool(names), bool(selector.strip()), every].count(True) != 1:
        raise InputError("Say which hosts, in one way: by name, with -l SELECTOR, or with --all.")
    if names:
        return actions.HostSelection.named([checked_name(name, "host") for name in names])
    return actions.HostSelection(parse_selector(selector), is_all=every)


def _report_cancelled(upgrades: list[AgentUpgrade], dry_run: bool) -> None:
    if not upgrades:
        output.say("No upgrade has that selection. To see those there are: hostward agents list")
    verb = "Would cancel" if dry_run else "Cancelled"
    for each in upgrades:
        output.say(f"{verb} the upgrade of {str(each.spec.selector) or 'all hosts'}. Hosts that have begun finish.")


async def _follow(store: Store, stored: AgentUpgrade, seconds: float, *, quiet: bool) -> None:
    """Wait until no host is being upgraded, and raise if some hosts do not have the build."""
    last = stored

    def judge(_: str, latest: AgentUpgrade | None) -> Verdict:
        nonlocal last
        if latest is None:
            return Failed("It has been cancelled.")
        if is_paused(latest):
            return Failed(f"It is paused. {pause_of(latest)}")
        last, status = latest, latest.status
        if status.phase is Phase.SUPERSEDED:
            return Failed(ready_message(status.conditions))
        if status.observed_generation < stored.metadata.generation or status.attempt < attempt_of(stored):
            return Waiting()
        if status.phase is Phase.RUNNING or status.active:
            return Waiting(ready_message(status.conditions))
        return Done()

    await follow(store, AgentUpgrade, [stored.name], judge, seconds)
    status, message = last.status, ready_message(last.status.conditions)
    if status.current == status.total:
        return None if quiet else output.say(message)
    left = (await actions.read_inventory(store.client, last.spec.selector)).agents(last.spec.build, [last])
    not_upgraded = [each for state in (AgentState.FAILED, AgentState.SKIPPED) for each in left if each.state is state]
    for each in not_upgraded[:_SHOWN]:
        output.note(f"{each.host.name}: {each.note}")
    if len(not_upgraded) > _SHOWN:
        output.note(f"and {len(not_upgraded) - _SHOWN:,} more. See: hostward agents list --behind")
    raise (PartialError if status.current or status.phase is Phase.WAITING else HostwardError)(message)
