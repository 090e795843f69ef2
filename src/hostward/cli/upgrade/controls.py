"""The commands that steer an upgrade once it exists."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ready_message
from hostward.api.names import ATTEMPT, attempt_of
from hostward.api.upgrades import RETRY_NODES, ClusterUpgrade, UpgradePhase
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import changes, output
from hostward.cli.options import DryRun, Format, NoWait, Timeout, Yes, confirm
from hostward.cli.store import Store
from hostward.cli.upgrade import view
from hostward.cli.upgrade.request import LONG, Latest, Name, choose, node_names, read_script_file, secret_for
from hostward.cli.upgrade.view import follow_up
from hostward.cli.waiting import Done, Waiting, follow
from hostward.hub.features.upgrades import runs


async def pause(store: Store, name: Latest = None, dry_run: DryRun = False) -> None:
    """Begin no further node. A host that is being upgraded is finished."""
    if upgrade := await _patch(store, await choose(store, name), {"spec": {"paused": True}}, "pause", dry_run):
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
    spec = {"paused": False} | ({} if max_failed is None else {"maxFailed": max_failed})
    if upgrade := await _patch(store, await choose(store, name), {"spec": spec}, "resume", dry_run):
        halted = upgrade.status.phase is UpgradePhase.HALTED and max_failed is None
        more = " It is also halted, which takes `retry`, `skip` or --max-failed." if halted else ""
        output.say(f"Resumed {upgrade.name}.{more} To follow it: {upgrade.command('status', '--watch')}")


async def retry(
    store: Store,
    name: Name,
    nodes: Annotated[list[str] | None, Argument(metavar="[NODE]...", help="Default: all that have failed.")] = None,
    script: Annotated[Path | None, Option(metavar="FILE", help="A mended script, for all turns from now on.")] = None,
    no_wait: NoWait = False,
    timeout: Timeout = LONG,
    dry_run: DryRun = False,
) -> None:
    """Give failed nodes another turn. A node that you name may also be one that was skipped."""
    seconds, upgrade, names = parse_duration(timeout).total_seconds(), await choose(store, name), node_names(nodes)
    if script and not upgrade.spec.script:
        raise InputError(f"Upgrade {name} runs kubeadm, and no script.")
    secret = secret_for(store, upgrade, read_script_file(script) if script else None)
    failed = [each.node for each in await view.every_node(store, upgrade) if each.failed]
    if well := [each for each in names if each not in (*failed, *upgrade.spec.skip_nodes)]:
        raise InputError(f"{well[0]} is not among the failed or skipped nodes of upgrade {name}.")
    if not (failed or names or secret or view.reason_of(upgrade) == "MachineDeleted"):
        return output.say(f"No node of upgrade {name} has failed.")
    notes = {ATTEMPT: str(attempt_of(upgrade) + 1), RETRY_NODES: ",".join(names) or None}
    if secret:
        await changes.put_secret(store, changes.owned(secret, upgrade))
    patch: dict[str, Any] = {"metadata": {"annotations": notes}}
    if set(names) & set(upgrade.spec.skip_nodes):
        patch["spec"] = {"skipNodes": [each for each in upgrade.spec.skip_nodes if each not in names] or None}
    if stored := await _patch(store, upgrade, patch, "retry", dry_run, reopens=True):
        await follow_up(store, stored, f"Retrying {name}.", None if no_wait else seconds, Format.TEXT)
    return None


async def skip(
    store: Store,
    name: Name,
    nodes: Annotated[list[str], Argument(metavar="NODE...", help="The nodes.")],
    dry_run: DryRun = False,
) -> None:
    """Leave nodes as they are. One that has failed is uncordoned, and no longer counts against any budget."""
    upgrade, names = await choose(store, name), node_names(nodes)
    known = {each.node for each in await view.every_node(store, upgrade)}
    if strange := [each for each in names if each not in known]:
        raise InputError(f"Upgrade {name} has no node {strange[0]}.")
    spec = {"skipNodes": list(dict.fromkeys([*upgrade.spec.skip_nodes, *names]))}
    if await _patch(store, upgrade, {"spec": spec}, f"skip {', '.join(names)} in", dry_run):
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
    seconds, upgrade = parse_duration(timeout).total_seconds(), await choose(store, name)
    if await runs.read_outcome(store.client, upgrade):
        return output.say(f"Upgrade {upgrade.name} has ended.")
    confirm(f"Abort upgrade {upgrade.name}? It cannot be resumed.", yes or dry_run)
    if await _patch(store, upgrade, {"spec": {"abort": True}}, "abort", dry_run) and not no_wait:
        view.show(upgrade := await view.watch(store, upgrade.name, seconds), upgrade.status.nodes)
        if upgrade.status.phase is UpgradePhase.HALTED:
            view.exit_as(upgrade)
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
    seconds, found = parse_duration(timeout).total_seconds(), await store.find(ClusterUpgrade, name)
    await changes.delete(store, ClusterUpgrade, name, "upgrade", "It is aborted, if it has not ended.", dry_run, yes)
    if found and force and not dry_run and (left := await store.find(ClusterUpgrade, name)):
        await changes.force_deletion(store, left)
    if found and not (dry_run or no_wait):
        await follow(store, ClusterUpgrade, [name], lambda _, left: Waiting(_held(left)) if left else Done(), seconds)


def _held(upgrade: ClusterUpgrade) -> str:
    return ready_message(upgrade.status.conditions) if view.reason_of(upgrade) == "Aborting" else ""


async def _patch(
    store: Store, upgrade: ClusterUpgrade, patch: dict[str, Any], verb: str, dry_run: bool, *, reopens: bool = False
) -> ClusterUpgrade | None:
    entry = await runs.read_run(store.client, upgrade)
    if entry.run.outcome:
        lock = await runs.read_upgrade_lock(store.client, await store.find(HostwardCluster, upgrade.spec.cluster))
        if not (reopens and entry.may_be_retried(lock)):
            raise InputError(f"Upgrade {upgrade.name} has ended. Start another, with --name.")
    stored = await store.client.patch(upgrade, patch, checked=False)
    if dry_run:
        output.say(f"Would {verb} upgrade {upgrade.name}.")
        return None
    return stored
