"""`hostward agents move`, which tells every agent the hub's new address."""

import asyncio
import contextlib
import re
from typing import Annotated

from typer import Option

from hostward.api.agents import AgentMoveSpec, MoveReason
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.names import is_paused, pause_of
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError
from hostward.base.supervise import running
from hostward.base.text import counted, quoted
from hostward.cli import changes, output
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout
from hostward.cli.store import Store
from hostward.hub.features.agents import actions, move_progress
from hostward.hub.features.agents.move_progress import MoveProgress
from hostward.kube.informer import Informer
from hostward.wire.hub_move import checked_host

_SHOWN = 20


async def move(
    store: Store,
    to: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="The hub's new address. Default port: its link port now.")
    ] = None,
    web_port: Annotated[
        int | None, Option(min=1, max=65535, help="The HTTPS port there. Default: the hub's now.")
    ] = None,
    cancel: Annotated[bool, Option("--cancel", help="Call the move off. Agents that have moved stay there.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "60s",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Tell every agent the hub's new address. Each keeps the old one until this hub admits it at the new one."""
    if (to is not None) == cancel:
        raise InputError("Give either --to HOST[:PORT] or --cancel.")
    place = None if to is None else parse_place(to)
    seconds = parse_duration(timeout).total_seconds()
    await actions.list_upgrades(store.client)  # only to check the user's role
    if place is None:
        return await _cancel(store, dry_run)
    wanted = actions.new_move(await store.hub(), *place, web_port)
    spec = wanted.spec
    stored = await actions.start_move(store.client, wanted)
    if dry_run:
        return changes.preview([wanted], form, f"tell every agent to move to {spec}")
    if form is Format.TEXT:
        output.say(f"Telling every agent to move to {spec}.")
    else:
        output.manifests([stored], form)
    if is_paused(stored):
        raise HostwardError(f"The move is paused, so no agent is told. {pause_of(stored)}")
    return None if no_wait else _report(await _wait_for_answers(store, spec, seconds), quiet=form is not Format.TEXT)


async def _cancel(store: Store, dry_run: bool) -> None:
    found = await actions.cancel_move(store.client)
    if found is None:
        return output.say("There is no move.")
    verb = "Would cancel" if dry_run else "Cancelled"
    return output.say(f"{verb} the move to {found.spec}. Agents that have moved stay there.")


def parse_place(text: str) -> tuple[str, int | None]:
    """Parse `HOST` or `HOST:PORT`. An IPv6 address needs brackets if it has a port."""
    found = re.fullmatch(r"(\[[^\]]*\]|[^:]*):([^:]*)", text.strip())
    if "/" in text or (found and not (re.fullmatch("[0-9]{1,5}", found[2]) and 0 < int(found[2]) < 2**16)):
        raise InputError(f"{quoted(text)} is not HOST or HOST:PORT. Write it as hub.example.com or 10.0.0.5:7443.")
    return (checked_host(found[1]), int(found[2])) if found else (checked_host(text), None)


async def _wait_for_answers(store: Store, spec: AgentMoveSpec, seconds: float) -> dict[str, MoveProgress]:
    """Wait for the agents that are online, until each has moved or has said why not."""
    hosts, clusters = Informer(store.client, Host), Informer(store.client, HostwardCluster)

    def progress_by_agent() -> dict[str, MoveProgress]:
        agents = move_progress.with_agents(hosts.all(), clusters.all())
        return {_display_name(agent): move_progress.progress_of(agent, spec) for agent in agents}

    async with running(hosts.run(), clusters.run()):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 30)):
                await hosts.wait_synced()
                await clusters.wait_synced()
        if not (hosts.synced and clusters.synced):
            raise HostwardError(f"Cannot see who has the address: {hosts.error or clusters.error or 'timed out'}")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(progress.is_pending for progress in progress_by_agent().values()):
                    await asyncio.sleep(0.25)
        return progress_by_agent()


def _display_name(subject: move_progress.Subject) -> str:
    return subject.name if isinstance(subject, Host) else f"cluster {subject.key}"


def _report(answers: dict[str, MoveProgress], *, quiet: bool) -> None:
    """Print how many agents have moved, and raise if some do not have the new address."""
    moved, told, untold = (
        {name: progress.message for name, progress in sorted(answers.items()) if progress.reason == reason}
        for reason in (MoveReason.MOVED, MoveReason.TOLD, MoveReason.NOT_TOLD)
    )
    if not quiet:
        counts = f"{len(moved):,} moved, {len(told):,} told and waiting for it to work, {len(untold):,} not told"
        output.say(f"{counted(len(answers), 'agent')}: {counts}.")
    if told and not quiet:
        name, message = next(iter(told.items()))
        output.say(f"Such as {name}: {message}")
    for name, message in list(untold.items())[:_SHOWN]:
        output.note(f"{name}: {message}")
    if len(untold) > _SHOWN:
        output.note(f"and {len(untold) - _SHOWN:,} more")
    if untold:
        lack = f"{len(untold):,} of {counted(len(answers), 'agent')} DO NOT HAVE the new address."
        kind = PartialError if moved or told else HostwardError
        raise kind(f"{lack} Keep the old one working until they do. See: hostward agents list --behind")
