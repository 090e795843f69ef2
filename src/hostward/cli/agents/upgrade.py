"""`hostward agents upgrade`."""

import hashlib
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.agents import AgentUpgrade, AgentUpgradeSpec
from hostward.api.agents import AgentUpgradePhase as Phase
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta, ready_message
from hostward.api.names import ATTEMPT, HOST_NAME_LABEL, attempt_of, is_paused, pause_of
from hostward.api.selectors import Requirement, Selector, parse_selector
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError
from hostward.base.text import counted, first_few
from hostward.cli import changes, output
from hostward.cli.agents.fleet import Fleet, hub_build, put, tally, upgrades_of
from hostward.cli.options import DryRun, Format, HostSelector, NoWait, Output, Timeout, checked_name
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.agents.upgrade_state import AgentState
from hostward.kube.client import retry_on_conflict

_MOST_NAMES = 256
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
    chosen, seconds = _selection(names or [], selector, every), parse_duration(timeout).total_seconds()
    if connect_timeout is not None and not 15 <= parse_duration(connect_timeout).total_seconds() <= 3600:
        raise InputError("--connect-timeout must be between 15s and 1h.")
    name = "all" if every else f"hosts-{hashlib.sha256(str(chosen).encode()).hexdigest()[:8]}"
    upgrades = await upgrades_of(store)
    if cancel:
        meant = [each for each in upgrades if every or each.name == name]
        if names and not meant:  # a mistyped name must not look like an upgrade that is cancelled already
            for each in names:
                await store.require(Host, each, "host")
        return await _cancel(store, meant, dry_run)

    hub, fleet = await hub_build(store), await Fleet.read(store, chosen)
    if missing := sorted(set(names or ()) - {host.name for host in fleet.hosts}):
        raise InputError(f"No host named {first_few(missing, 5)} runs Hostward's agent. See: hostward agents list")
    if not fleet.hosts:
        raise InputError(f"There is no host{f' with the labels {chosen}' if selector else ''}. See: hostward host list")

    found = next((each for each in upgrades if (each.name, each.spec.build) == (name, hub.build)), None)
    asked = {"max_parallel": max_parallel, "max_failed": max_failed}
    given = {**asked, "connect_timeout": connect_timeout and go_duration(connect_timeout)}
    spec = found.spec if found else AgentUpgradeSpec(build=hub.build)
    spec = replace(spec, selector=chosen, **{key: value for key, value in given.items() if value is not None})
    attempt = attempt_of(found) if found else 1
    tried = [each.task for each in fleet.standings(hub.build, ()) if each.state is not AgentState.CURRENT and each.task]
    if retry and (ended := [task.spec.attempt for task in tried if task.ended]):
        attempt = max(attempt, 1 + max(ended))
    wanted = AgentUpgrade(metadata=ObjectMeta(name=name, annotations={ATTEMPT: str(attempt)}), spec=spec)

    parts = tally(fleet.standings(hub.build, [wanted]))
    what = f"{counted(len(fleet.hosts), 'host')} to {hub.version}, build {hub.build} (now {parts})"
    if await changes.previewed(store, [wanted], form, f"upgrade the agents of {what}"):
        return None
    for stale in (each for each in upgrades if each.spec.build not in ("", hub.build)):
        await store.client.delete(stale)
    stored = await retry_on_conflict(lambda: put(store, wanted))
    if form is Format.TEXT:
        output.say(f"Upgrading the agents of {what}.")
    else:
        output.manifests([stored], form)
    return None if no_wait else await _follow(store, stored, seconds, quiet=form is not Format.TEXT)


def _selection(names: list[str], selector: str, every: bool) -> Selector:
    if [bool(names), bool(selector.strip()), every].count(True) != 1:
        raise InputError("Say which hosts, in one way: by name, with -l SELECTOR, or with --all.")
    if len(names) > _MOST_NAMES:
        raise InputError(f"That is more than the limit of {_MOST_NAMES} names. Use -l SELECTOR.")
    if not names:
        return parse_selector(selector)
    values = tuple(sorted({checked_name(name, "host") for name in names}))
    return Selector(match_expressions=(Requirement(key=HOST_NAME_LABEL, operator="In", values=values),))


async def _cancel(store: Store, upgrades: list[AgentUpgrade], dry_run: bool) -> None:
    if not upgrades:
        output.say("No upgrade has that selection. To see those there are: hostward agents list")
    for each in upgrades:
        await store.client.delete(each)
        verb = "Would cancel" if dry_run else "Cancelled"
        output.say(f"{verb} the upgrade of {str(each.spec.selector) or 'all hosts'}. Hosts that have begun finish.")


async def _follow(store: Store, stored: AgentUpgrade, seconds: float, *, quiet: bool) -> None:
    last = stored

    def judge(_: str, seen: AgentUpgrade | None) -> Verdict:
        nonlocal last
        if seen is None:
            return Failed("It has been cancelled.")
        if is_paused(seen):
            return Failed(f"It is paused. {pause_of(seen)}")
        last, status = seen, seen.status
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
    left = (await Fleet.read(store, last.spec.selector)).standings(last.spec.build, [last])
    not_upgraded = [each for state in (AgentState.FAILED, AgentState.SKIPPED) for each in left if each.state is state]
    for each in not_upgraded[:_SHOWN]:
        output.note(f"{each.host.name}: {each.note}")
    if len(not_upgraded) > _SHOWN:
        output.note(f"and {len(not_upgraded) - _SHOWN:,} more. See: hostward agents list --behind")
    raise (PartialError if status.current or status.phase is Phase.WAITING else HostwardError)(message)
