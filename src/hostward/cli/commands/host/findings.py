"""`hostward host wipe` and `keep`, for a host on which a node or data was found."""

from typing import Annotated

from typer import Option

from hostward.api.host_reasons import HostReason
from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import RELEASE, attempt_of
from hostward.base.clock import parse_duration
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.commands.host.consent import confirm_and_apply
from hostward.cli.options import DryRun, NoWait, Timeout, Yes, checked_name
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.enrolment.actions import quarantine


async def wipe(
    store: Store,
    name: HostName,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Remove a quarantined host's node and delete its volumes' data, so that any team can take it."""
    seconds = parse_duration(timeout).total_seconds()
    host = await store.require(Host, name, "host")
    change = await quarantine.plan_wipe(store.client, host)
    if change is None:
        return output.say(f"There is nothing to wipe on {name}. {ready_message(host.status.conditions)}")
    if not await confirm_and_apply(store, change, yes):
        return None
    if no_wait or not host.status.link:
        return output.say(f"Host {name} is wiped once its agent has the task. See: hostward host show {name}")
    return await follow(store, Host, [name], lambda _, latest: _judge_wipe(host, latest), seconds)


def _judge_wipe(before: Host, host: Host | None) -> Verdict:
    """Say how a wipe is going, from the Host before the request and the Host now."""
    if host is None:
        return Failed("It has been retired.")
    if RELEASE in host.metadata.annotations:
        return Waiting()
    if attempt_of(host) == attempt_of(before):
        return Failed("A pool has taken it meanwhile, so it is not wiped.")
    if host.spec.pool and not host.spec.kept:
        return Done(f"host {host.name} is wiped, and a pool has taken it")
    ready = find_condition(host.status.conditions, "Ready")
    if ready is None or ready.observed_generation != host.metadata.generation:
        return Waiting()
    if ready.reason == HostReason.CLEAN_UP_FAILED or (host.spec.kept and not host.spec.dirty):
        return Failed(f"{ready.message}\nTo see what the wipe said: hostward host logs {host.name}")
    # The agent's new findings may come after the clean-up's end, and the phase follows them in a write of its own.
    if host.spec.dirty or host.is_kept or host.status.phase is HostPhase.QUARANTINED:
        return Waiting(ready.message)
    return Done(f"host {host.name} is wiped and {host.status.phase}")


async def keep(
    store: Store,
    name: HostName,
    team: Annotated[str, Option(help="The team whose node or data is on the host.")],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Say whose node or data is on a quarantined host. That team, and no other, can then take it as it is."""
    host = await store.require(Host, name, "host")
    change = await quarantine.plan_keep(store.client, host, checked_name(team, "team"))
    if change is None or await confirm_and_apply(store, change, yes):
        output.say(f"Host {name} is kept for the team {team}.")
