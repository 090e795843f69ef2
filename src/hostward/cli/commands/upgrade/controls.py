"""The commands that steer an upgrade once it exists."""

import functools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hostward.api.meta import ready_message
from hostward.api.upgrade_reasons import UpgradeReason
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.base.clock import parse_duration
from hostward.cli import changes, output
from hostward.cli.commands.upgrade import view
from hostward.cli.commands.upgrade.flags import LONG, Latest, Name, choose_upgrade, node_names, read_script_file
from hostward.cli.commands.upgrade.view import follow_up
from hostward.cli.options import DryRun, Format, NoWait, Timeout, Yes, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.hub.features.upgrades import actions, runs


async def pause(store: Store, name: Latest = None, dry_run: DryRun = False) -> None:
    """Begin no further node. A host that is being upgraded is finished."""
    upgrade = await actions.pause(store.client, await choose_upgrade(store, name))
    if not _previewed("pause", upgrade, dry_run):
        output.say(f"Paused {upgrade.name}. To go on: {upgrade.command('resume')}")


async def resume(
    store: Store,
    name: Latest = None,
    max_failed: Annotated[
        int | None, Option(min=0, help="A new limit, for one that has halted at its old one.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Go on with a paused upgrade."""
    upgrade = await actions.resume(store.client, await choose_upgrade(store, name), max_failed)
    if not _previewed("resume", upgrade, dry_run):
        halted = upgrade.status.phase is UpgradePhase.HALTED and max_failed is None
        more = " It is also halted, which takes `retry`, `skip` or --max-failed." if halted else ""
        output.say(f"Resumed {upgrade.name}.{more} To follow it: {upgrade.command('status', '--watch')}")


async def retry(
    store: Store,
    name: Name,
    nodes: Annotated[list[str] | None, Argument(metavar="[NODE]...", help="Default: all that have failed.")] = None,
    script: Annotated[Path | None, Option(metavar="FILE", help="A mended script, for all nodes from now on.")] = None,
    no_wait: NoWait = False,
    timeout: Timeout = LONG,
    dry_run: DryRun = False,
) -> None:
    """Try failed nodes again. A node that you name may also be one that was skipped."""
    seconds = parse_duration(timeout).total_seconds()
    upgrade = await choose_upgrade(store, name)
    new_script = read_script_file(script) if script else None
    reports = await view.every_node(store, upgrade)
    stored = await actions.retry(store.client, upgrade, node_names(nodes), new_script, reports)
    if stored is None:
        output.say(f"No node of upgrade {name} has failed.")
    elif not _previewed("retry", stored, dry_run):
        await follow_up(store, stored, f"Retrying {name}.", None if no_wait else seconds, Format.TEXT)


async def skip(
    store: Store,
    name: Name,
    nodes: Annotated[list[str], Argument(metavar="NODE...", help="The nodes.")],
    dry_run: DryRun = False,
) -> None:
    """Leave nodes as they are. One that has failed is uncordoned, and no longer counts against any budget."""
    upgrade = await choose_upgrade(store, name)
    names = node_names(nodes)
    await actions.skip(store.client, upgrade, names, await view.every_node(store, upgrade))
    if not _previewed(f"skip {', '.join(names)} in", upgrade, dry_run):
        output.say(f"Skipping {', '.join(names)}. To follow the rest: {upgrade.command('status', '--watch')}")


async def abort(
    store: Store,
    name: Latest = None,
    no_wait: NoWait = False,
    timeout: Timeout = "1h",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """End an upgrade for good. Nodes that are done stay so, and a host that is being upgraded is finished."""
    seconds = parse_duration(timeout).total_seconds()
    upgrade = await choose_upgrade(store, name)
    if await runs.read_outcome(store.client, upgrade):
        return output.say(f"Upgrade {upgrade.name} has ended.")
    confirm(f"Abort upgrade {upgrade.name}? It cannot be resumed.", yes or dry_run)
    await actions.abort(store.client, upgrade)
    if not (_previewed("abort", upgrade, dry_run) or no_wait):
        upgrade = await view.watch(store, upgrade.name, seconds)
        view.show(upgrade, upgrade.status.nodes)
        if upgrade.status.phase is UpgradePhase.HALTED:
            view.raise_unless_succeeded(upgrade)
    return None


async def delete(
    store: Store,
    name: Name,
    force: Annotated[bool, Option("--force", help="Uncordon its nodes at once, whatever state they are in.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "1h",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Delete an upgrade, with its tasks' output and its script. One that has not ended is aborted first."""
    seconds = parse_duration(timeout).total_seconds()
    action = functools.partial(actions.delete, force=force)
    effect = "It is aborted, if it has not ended."
    await changes.confirm_and_delete(store, ClusterUpgrade, name, "upgrade", effect, yes, action)
    if not (dry_run or no_wait) and await store.find(ClusterUpgrade, name):
        await follow(store, ClusterUpgrade, [name], _judge_deletion, seconds)


def _judge_deletion(_: str, upgrade: ClusterUpgrade | None) -> Verdict:
    if upgrade is None:
        return Done()
    is_aborting = actions.reason_of(upgrade) == UpgradeReason.ABORTING
    return Waiting(ready_message(upgrade.status.conditions) if is_aborting else "")


def _previewed(verb: str, upgrade: ClusterUpgrade, dry_run: bool) -> bool:
    """In a dry run, say what would have been done."""
    if dry_run:
        output.say(f"Would {verb} upgrade {upgrade.name}.")
    return dry_run
