"""`hostward host wipe` and `keep`, for a host on which a node or data was found."""

from typing import Annotated

from typer import Option

from hostward.api.hosts import Host, HostPhase
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import RELEASE, attempt_of, is_paused
from hostward.api.pools import HostGrant
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.changes import patch_as_read, require_right
from hostward.cli.host.records import audit, described, is_left_over, refuse_held
from hostward.cli.options import DryRun, NoWait, Timeout, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow


async def wipe(
    store: Store,
    name: HostName,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Remove a quarantined host's node and delete its volumes' data, so that any team can take it."""
    seconds, host = parse_duration(timeout).total_seconds(), await store.require(Host, name, "host")
    await refuse_held(store, host)
    if host.southbound:
        release = f"hostward host release {name}"
        raise InputError(f"Host {name} runs Intel's agent, which cannot wipe. Do that on the host, and run: {release}")
    if not (host.is_kept or host.spec.dirty or is_left_over(host)):
        return output.say(f"There is nothing to wipe on {name}. {ready_message(host.status.conditions)}")
    if is_paused(host):
        raise InputError(f"Host {name} is paused. Remove its annotation hostward.dev/paused first.")
    if not host.trusted:
        raise InputError(f"Host {name} gets no work from the hub. {ready_message(host.status.conditions)}")
    what = f"remove any node from {name}, with its etcd's data and snapshots, "
    what += "and empty each hostPath and local volume that holds data, of older files too"
    if found := described(host.findings):
        what += f". Found so far: {found}"
    if dry_run:
        await require_right(store, "patch", host)
        return output.say(f"Would {what}.")
    confirm(f"This will {what}. Go on?", yes)
    await patch_as_read(store, host, {"metadata": {"annotations": {RELEASE: "wipe"}}}, "footprint_claim_id")
    await audit(store, host, "Wiped", "Its wipe was asked for")
    if no_wait or not host.status.link:
        return output.say(f"Host {name} is wiped once its agent has the task. See: hostward host show {name}")
    return await follow(store, Host, [name], lambda _, seen: _judge_wipe(host, seen), seconds)


def _judge_wipe(before: Host, host: Host | None) -> Verdict:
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
    if ready.reason == "CleanUpFailed" or (host.spec.kept and not host.spec.dirty):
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
    if checked_name(team, "team") not in {grant.spec.namespace for grant in await store.client.list(HostGrant)}:
        raise InputError(f"No grant lets a team {team} take hosts. See: hostward grant list")
    if host.kept_for == team:
        return output.say(f"Host {name} is kept for the team {team}.")
    await refuse_held(store, host)
    if host.spec.dirty or not host.is_kept:
        raise InputError(f"Host {name} is not kept for anything found on it. {ready_message(host.status.conditions)}")
    what = f"let the team {team} take {name}, with {described(host.findings) or 'all that is on it'}"
    if dry_run:
        await require_right(store, "patch", host)
        return output.say(f"Would {what}.")
    confirm(f"This will {what}. Go on?", yes)
    await patch_as_read(store, host, {"spec": {"kept": {"team": team}}})
    await audit(store, host, "Kept", f"It was kept for the team {team}")
    return output.say(f"Host {name} is kept for the team {team}.")
