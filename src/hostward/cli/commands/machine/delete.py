"""`hostward machine delete`. It refuses beforehand what the hub would hold, since a deletion cannot be taken back."""

import functools
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from hostward.api.machines import Drain, HostwardMachine, Wipe
from hostward.api.tasks import HostTask
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.arguments import MachineNames
from hostward.cli.options import AllowOutage, DrainTimeout, DryRun, NoDrain, NoticePeriod, NoWait, Timeout, Yes, confirm
from hostward.cli.shared.removals import describe_volume_wipes, follow_deletion
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.hub.deletion.machines import check_options, plan_deletion
from hostward.hub.features.machines.actions import delete as actions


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
        notice_period=go_duration(notice_period) if notice_period else None,
        timeout=go_duration(drain_timeout) if drain_timeout else None,
    )
    seconds = parse_duration(timeout).total_seconds()
    asked = Wipe(node=wipe, folders=actions.check_folders(wipe_folder or []))
    check_options(asked, force=force)
    found = await _find_machines(store, names)
    if not found:
        return
    connect = functools.partial(reaching, store)
    plan = await plan_deletion(
        store.client, connect, found, force=force, allow_outage=allow_outage, drain=drain, wipe=asked
    )
    machines = plan.machines
    for warning in plan.warnings:
        output.warn(warning)
    effects = _describe_effects(
        machines, "stop the pods of" if force or no_drain else "drain"
    ) + await describe_volume_wipes(store, machines)
    for task in await _upgrade_tasks(store, machines):
        effect = "--force cuts that off half way" if force else "The deletion waits for that to end"
        output.warn(f"Upgrade {task.spec.upgrade} is at work on host {task.spec.host}. {effect}.")
    if dry_run:
        await plan.delete(machines)
        output.say(f"Would {effects}.")
        return
    confirm(f"{effects[0].upper()}{effects[1:]}?", yes)
    await plan.delete(machines)
    if no_wait:
        output.say(f"Deleting {_listed(machines)}. See: hostward machine list")
    else:
        await follow_deletion(store, machines, force=force, outage=allow_outage, seconds=seconds)


async def _find_machines(store: Store, names: list[str]) -> list[HostwardMachine]:
    machines = []
    for name in dict.fromkeys(names):
        if machine := await store.find(HostwardMachine, name):
            machines.append(machine)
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


def _describe_effects(machines: Sequence[HostwardMachine], verb: str) -> str:
    kept = [m for m in machines if m.lets_go]
    wiped = [m for m in machines if not m.lets_go]
    effects = [f"{verb}, clean and delete: {_listed(wiped)}"] if wiped else []
    if any(machine.spec.adopt is not None for machine in wiped):
        effects.append("remove every pulled image from the containerd of an adopted node")
    if folders := dict.fromkeys(folder for machine in wiped for folder in machine.spec.wipe.folders):
        effects.append(f"delete everything in {', '.join(folders)} there")
    if kept:
        effects.append(f"let go of {_listed(kept)}, whose nodes go on running")
    return "; and ".join(effects)


def _listed(machines: Sequence[HostwardMachine]) -> str:
    return ", ".join(f"{m.name} (host {m.status.host})" if m.status.host else m.name for m in machines)
