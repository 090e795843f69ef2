"""`hostward upgrade`."""

import contextlib
import sys
from typing import Annotated

from typer import Argument, Option

from hostward.api.core import Secret
from hostward.api.machines import HostwardMachine
from hostward.api.tasks import Action, HostTask
from hostward.api.upgrade_marks import run_of
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import counted
from hostward.cli import changes, output, upgrade_controls, upgrade_plan, upgrade_view
from hostward.cli.host_logs import show_steps
from hostward.cli.main import new_app
from hostward.cli.options import AllTeams, DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.store import Store, command
from hostward.cli.upgrade_request import (
    LONG,
    Flags,
    Latest,
    Name,
    Request,
    choose,
    owned,
    read_request,
    secret_for,
    with_flags,
)
from hostward.cli.upgrade_view import follow_up
from hostward.kube.codec import manifest_of

app = new_app(no_args_is_help=True)

_FIXED = ("cluster", "type", "target_version", "node_selector", "script")


@command(app, "plan")
@with_flags
async def plan(store: Store, flags: Flags, form: Output = Format.TEXT) -> None:
    """Show the order, and all that would stop it. It changes nothing, and exits 1 if something would."""
    request = await read_request(store, flags)
    made = await upgrade_plan.plan_for(store, request.upgrade, request.cluster)
    upgrade_plan.show(made) if form is Format.TEXT else output.document(made, form)
    if made.stops:
        raise HostwardError(f"{counted(len(made.stops), 'thing')} would stop this upgrade.")


@command(app, "start")
@with_flags
async def start(
    store: Store,
    flags: Flags,
    no_wait: NoWait = False,
    timeout: Timeout = LONG,
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Make the checks, and upgrade. Run again, it gives new flags to the same upgrade."""
    seconds, request = parse_duration(timeout).total_seconds(), await read_request(store, flags)
    wanted, secret = request.upgrade, secret_for(store, request.upgrade, request.script)
    what = f"start upgrade {wanted.name} of cluster {request.cluster.name}"
    if changes.previewed([*filter(None, [secret]), wanted], dry_run, form, what):
        return
    with contextlib.redirect_stdout(sys.stdout if form is Format.TEXT else sys.stderr):
        found = await store.find(ClusterUpgrade, wanted.name)
        stored = await (_change(store, found, request) if found else _create(store, request, secret, yes))
    await follow_up(store, stored, f"Upgrade {stored.name} is stored.", None if no_wait else seconds, form)


@command(app, "list")
async def list_upgrades(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the upgrades."""

    def row(each: ClusterUpgrade) -> dict[str, object]:
        job = {"NAME": each.name, "CLUSTER": each.spec.cluster, "TARGET": each.spec.target_version or "script"}
        state = {"PHASE": each.status.phase or "", "WHY": upgrade_view.reason_of(each)}
        return job | state | {"NODES": upgrade_view.summary(each), "AGE": output.age(each.metadata.creation_timestamp)}

    await output.list_kind(store, ClusterUpgrade, form, row, "There is no upgrade.", all_teams)


@command(app, "status")
async def status(
    store: Store,
    name: Latest = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Follow it until it ends or halts.")] = False,
    timeout: Timeout = LONG,
    form: Output = Format.TEXT,
) -> None:
    """Show how an upgrade stands, and each of its nodes."""
    upgrade = await choose(store, name)
    if watch:
        upgrade = await upgrade_view.watch(store, upgrade.name, parse_duration(timeout).total_seconds())
    nodes = await upgrade_view.every_node(store, upgrade)
    if form is Format.TEXT:
        upgrade_view.show(upgrade, nodes)
    else:
        output.document({"upgrade": manifest_of(upgrade) | {"status": upgrade.status}, "nodes": nodes}, form)
    if watch:
        upgrade_view.exit_as(upgrade)


@command(app, "logs")
async def logs(
    store: Store, name: Name, node: Annotated[str, Argument(help="The node.")], form: Output = Format.TEXT
) -> None:
    """Show the steps that a node's host has run, with their exit codes and output."""
    await store.require(ClusterUpgrade, name, "upgrade")
    machines = await store.client.list(HostwardMachine, store.namespace)
    named = {machine.name for machine in machines if machine.status.node == node.strip().lower()}
    tasks = [
        t
        for t in await store.client.list(HostTask, store.namespace)
        if t.spec.upgrade == name and t.spec.machine in named
    ]
    if not tasks:
        raise InputError(f"Upgrade {name} has given no task to a node {node}.")
    tasks.sort(key=lambda task: (task.spec.attempt, list(Action).index(task.spec.action)))
    if form is not Format.TEXT:
        return output.document(tasks, form)
    for task in tasks:
        output.say(f"{task.spec.action}, try {task.spec.attempt}: {task.status.phase or 'Pending'}")
        show_steps(task)
    return None


for control in upgrade_controls.COMMANDS:
    command(app, control.__name__)(control)


async def _create(store: Store, request: Request, secret: Secret | None, yes: bool) -> ClusterUpgrade:
    try:
        made = await upgrade_plan.plan_for(store, request.upgrade, request.cluster)
    except HostwardError as error:  # perhaps only the hub can reach the cluster
        output.say(f"The checks cannot be made from here, so the hub makes them. {describe(error)}")
    else:
        upgrade_plan.show(made)
        # What stops it may be the very thing that the upgrade before it is mending. The hub looks when its time comes.
        if made.stops and not any(finding.reason == "Queued" for finding in made.findings):
            raise HostwardError(f"{counted(len(made.stops), 'thing')} would stop this upgrade. Nothing was changed.")
    confirm("Go on?", yes)
    if secret:
        await changes.put_secret(store, secret)
    stored = await store.client.create(request.upgrade)
    if secret:
        await changes.put_secret(store, owned(secret, stored))
    return stored


async def _change(store: Store, found: ClusterUpgrade, request: Request) -> ClusterUpgrade:
    if any(getattr(found.spec, field) != getattr(request.upgrade.spec, field) for field in _FIXED):
        raise InputError(f"Upgrade {found.name} exists, for another job. Give another --name.")
    if secret := secret_for(store, found, request.script):
        kept = await store.find(Secret, secret.name)
        if kept and kept.data != secret.data:
            raise InputError(f"Upgrade {found.name} has another script. See: {found.command('retry', '--script FILE')}")
    if run_of(found).phase or found.deleting:
        again = f"To do it anew, give --name, or first run: {found.command('delete')}"
        if found.spec.target_version and found.status.phase is UpgradePhase.SUCCEEDED:
            order = (await upgrade_plan.plan_for(store, request.upgrade, request.cluster)).order
            if behind := [turn.node for turn in order if turn.node not in found.spec.skip_nodes]:
                raise HostwardError(f"Upgrade {found.name} has ended, and {behind[0]} lacks its version. {again}")
        output.say(f"Upgrade {found.name} has run already, and nothing is done now. {again}")
        return found
    skips = {"skipNodes": list(dict.fromkeys([*found.spec.skip_nodes, *request.upgrade.spec.skip_nodes])) or None}
    spec = {name: value for name, value in request.given.items() if name not in ("script", "nodeSelector")}
    return await store.client.patch(found, {"spec": spec | skips}, checked=False)
