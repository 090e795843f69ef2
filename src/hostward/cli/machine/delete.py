"""`hostward machine delete`. It refuses beforehand what the hub would hold, since a deletion cannot be taken back."""

import posixpath
from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from hostward.api.machines import Drain, HostwardMachine, Wipe
from hostward.api.tasks import HostTask
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli import changes, output
from hostward.cli.arguments import MachineNames
from hostward.cli.options import AllowOutage, DrainTimeout, DryRun, NoDrain, NoticePeriod, NoWait, Timeout, Yes, confirm
from hostward.cli.shared.outages import refuse_outage
from hostward.cli.shared.removals import refuse_protected, remove_machines, volume_wipes
from hostward.cli.store import Store


async def delete(
    store: Store,
    names: MachineNames,
    force: Annotated[
        bool, Option("--force", help="Do not drain, or wait for the host. That stays quarantined until it is clean.")
    ] = False,
    no_drain: NoDrain = False,
    wipe: Annotated[
        bool, Option("--wipe", help="Remove an adopted machine's node too. Default: let go of it.")
    ] = False,
    wipe_folder: Annotated[
        list[str] | None, Option(metavar="PATH", help="Also empty this folder on the host: a local volume, or a disk.")
    ] = None,
    allow_outage: AllowOutage = False,
    notice_period: NoticePeriod = None,
    drain_timeout: DrainTimeout = None,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Drain each machine's node, clean its host, delete the Node, and give the host back."""
    drain = Drain(
        skip=no_drain,
        notice_period=notice_period and go_duration(notice_period),
        timeout=drain_timeout and go_duration(drain_timeout),
    )
    seconds, asked = parse_duration(timeout).total_seconds(), Wipe(node=wipe, folders=_folders(wipe_folder or []))
    if force and asked != Wipe():
        raise InputError("--force does not wait for the host, so it cannot go with --wipe or --wipe-folder.")
    machines = [_with(asked, each) for each in await _named(store, names, force)]
    if not machines:
        return
    if force and (wiping := next((each for each in machines if each.awaits_wipe), None)):
        raise InputError(
            f"Machine {wiping.name} is to be wiped, which needs its host, so --force cannot be given. "
            f"To give the host up: hostward host retire {wiping.status.host}"
        )
    await refuse_protected(store, machines)
    if not allow_outage:
        await refuse_outage(store, machines)
    deeds = _deeds(machines, "stop the pods of" if force or no_drain else "drain") + await volume_wipes(store, machines)
    for task in await _upgrade_tasks(store, machines):
        effect = "--force cuts that off half way" if force else "The deletion waits for that to end"
        output.warn(f"Upgrade {task.spec.upgrade} is at work on host {task.spec.host}. {effect}.")
    if dry_run:
        await changes.require_right(store, "delete", *machines)
        output.say(f"Would {deeds}.")
        return
    confirm(f"{deeds[0].upper()}{deeds[1:]}?", yes)
    wait = None if no_wait else seconds
    await remove_machines(store, machines, force=force, seconds=wait, drain=drain, wipe=asked, outage=allow_outage)
    if no_wait:
        output.say(f"Deleting {_listed(machines)}. See: hostward machine list")


async def _named(store: Store, names: list[str], force: bool) -> list[HostwardMachine]:
    machines = []
    for name in dict.fromkeys(names):
        if machine := await store.find(HostwardMachine, name):
            machines.append(_unless_owned(machine, force))
            continue
        for other in await store.client.list(HostwardMachine, store.namespace):
            if other.status.host == name:
                raise InputError(f"{name} is a host. To take it back: hostward machine delete {other.name}")
        output.say(f"There is no machine {name}.")
    return machines


async def _upgrade_tasks(store: Store, machines: Sequence[HostwardMachine]) -> list[HostTask]:
    """Find the tasks by which upgrades are changing these machines' nodes now."""
    names = {machine.name for machine in machines if machine.spec.provider_id}
    tasks = await store.client.list(HostTask, store.namespace) if names else []
    return [task for task in tasks if task.is_upgrading_node and task.spec.machine in names]


def _unless_owned(machine: HostwardMachine, force: bool) -> HostwardMachine:
    """Deleted from below, its node would not be drained, nor taken out of etcd. A deletion under way may be forced."""
    if machine.owner_name and not (machine.deleting or force):
        raise InputError(f"Machine {machine.name} is Cluster API's, which drains first. Run: {machine.delete_command}")
    return machine


def _folders(given: list[str]) -> tuple[str, ...]:
    folders = tuple(dict.fromkeys(posixpath.normpath(each) for each in given))
    if odd := [each for each in folders if not (each.startswith("/") and each.strip("/") and each.isprintable())]:
        raise InputError(f"--wipe-folder needs the whole path of a folder below /, and {quoted(odd[0])} is none.")
    return folders


def _with(asked: Wipe, machine: HostwardMachine) -> HostwardMachine:
    """As it will be when it is deleted."""
    own = machine.spec.wipe
    wipe = Wipe(node=asked.node or own.node, folders=asked.folders or own.folders)
    if asked.node and machine.status.node_stays:
        raise InputError(f"Machine {machine.name} is letting go already. To wipe its node, adopt that again.")
    machine = replace(machine, spec=replace(machine.spec, wipe=wipe))
    if asked.folders and machine.lets_go:
        raise InputError(f"The node of machine {machine.name} would go on running. With --wipe-folder, give --wipe.")
    return machine


def _deeds(machines: Sequence[HostwardMachine], verb: str) -> str:
    kept, wiped = [m for m in machines if m.lets_go], [m for m in machines if not m.lets_go]
    deeds = [f"{verb}, clean and delete: {_listed(wiped)}"] if wiped else []
    if folders := dict.fromkeys(folder for machine in wiped for folder in machine.spec.wipe.folders):
        deeds.append(f"delete everything in {', '.join(folders)} there")
    return "; and ".join(deeds + ([f"let go of {_listed(kept)}, whose nodes go on running"] if kept else []))


def _listed(machines: Sequence[HostwardMachine]) -> str:
    return ", ".join(f"{m.name} (host {m.status.host})" if m.status.host else m.name for m in machines)
