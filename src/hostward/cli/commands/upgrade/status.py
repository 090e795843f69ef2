"""`hostward upgrade list`, `status` and `logs`."""

from typing import Annotated

from typer import Argument, Option

from hostward.api.machines import HostwardMachine
from hostward.api.tasks import Action, HostTask
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.commands.upgrade import view
from hostward.cli.commands.upgrade.flags import LONG, Latest, Name, choose_upgrade
from hostward.cli.options import AllTeams, Format, Output, Timeout
from hostward.cli.shared.tasks import show_steps
from hostward.cli.store import Store
from hostward.hub.features.upgrades import actions
from hostward.kube.codec import manifest_of


async def list_upgrades(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List the upgrades."""

    def row(each: ClusterUpgrade) -> dict[str, object]:
        job = {"NAME": each.name, "CLUSTER": each.spec.cluster, "TARGET": each.spec.target_version or "script"}
        state = {"PHASE": each.status.phase or "", "WHY": actions.reason_of(each)}
        return job | state | {"NODES": view.summary(each), "AGE": output.age(each.metadata.creation_timestamp)}

    await output.list_kind(store, ClusterUpgrade, form, row, "There is no upgrade.", all_teams)


async def status(
    store: Store,
    name: Latest = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Follow it until it ends or halts.")] = False,
    timeout: Timeout = LONG,
    form: Output = Format.TEXT,
) -> None:
    """Show the state of an upgrade, and of each of its nodes."""
    upgrade = await choose_upgrade(store, name)
    if watch:
        upgrade = await view.watch(store, upgrade.name, parse_duration(timeout).total_seconds())
    nodes = await view.every_node(store, upgrade)
    if form is Format.TEXT:
        view.show(upgrade, nodes)
    else:
        output.document({"upgrade": manifest_of(upgrade) | {"status": upgrade.status}, "nodes": nodes}, form)
    if watch:
        view.raise_unless_succeeded(upgrade)


async def logs(
    store: Store, name: Name, node: Annotated[str, Argument(help="The node.")], form: Output = Format.TEXT
) -> None:
    """Show the steps that a node's host has run, with their exit codes and output."""
    await store.require(ClusterUpgrade, name, "upgrade")
    machines = await store.client.list(HostwardMachine, store.namespace)
    named = {machine.name for machine in machines if machine.status.node == node.strip().lower()}
    every_task = await store.client.list(HostTask, store.namespace)
    tasks = [task for task in every_task if task.spec.upgrade == name and task.spec.machine in named]
    if not tasks:
        raise InputError(f"Upgrade {name} has given no task to a node {node}.")
    tasks.sort(key=lambda task: (task.spec.attempt, list(Action).index(task.spec.action)))
    if form is not Format.TEXT:
        return output.document(tasks, form)
    for task in tasks:
        output.say(f"{task.spec.action}, try {task.spec.attempt}: {task.status.phase or 'Pending'}")
        show_steps(task)
    return None
