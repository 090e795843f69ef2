"""`hostward host retire`, which removes a host from the hub without cleaning it."""

import contextlib
import dataclasses

from hostward.api.holds import hold_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.tasks import HostTask, stop_key
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.cli import output
from hostward.cli.arguments import HostName
from hostward.cli.options import (
    AllowOutage,
    DryRun,
    Format,
    Output,
    Timeout,
    Yes,
    confirm,
)
from hostward.cli.shared.outages import refuse_outage
from hostward.cli.shared.removals import refuse_protected, remove_machines
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.hub.features.enrolment.actions import retirement
from hostward.hub.features.enrolment.actions.changes import machine_on
from hostward.hub.features.restores.actions import end_hold
from hostward.kube.access_review import require_right

_STOP_SECONDS = 30.0


async def retire(
    store: Store,
    name: HostName,
    allow_outage: AllowOutage = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Remove a host from any state, with its machine and Node, and list what is left behind. Nothing is cleaned."""
    seconds = parse_duration(timeout).total_seconds()
    host = await store.find(Host, name)
    if host is None:
        _report(name, [], form, exists=False, dry_run=dry_run)
        return
    machine = await machine_on(store.client, host)
    if machine:
        await refuse_protected(store, [machine])
        if not allow_outage:
            await refuse_outage(dataclasses.replace(store, namespace=machine.namespace), [machine], hub_checks=False)
    left = await retirement.left_behind(store.client, host)
    if dry_run:  # the writes build on each other, so the store cannot try them
        await require_right(store.client, "patch", host)
        await require_right(store.client, "delete", *filter(None, (host, machine)))
    else:
        also = f", and delete machine {machine.key} and its Node" if machine else ""
        confirm(f"Retire {name} without cleaning it{also}?", yes)
        left += await _retire(store, host, machine, seconds)
    _report(name, left, form, exists=True, dry_run=dry_run)
    if machine and not dry_run and await machine_on(store.client, host):
        raise PartialError(f"Machine {machine.key} is still being deleted. See: hostward machine list -A")


def _report(name: str, left: list[str], form: Format, *, exists: bool, dry_run: bool) -> None:
    if form is not Format.TEXT:
        output.document({"host": name, "retired": exists and not dry_run, "leftBehind": left}, form)
    elif exists:
        output.say("\n  ".join([f"host {name} {'would be' if dry_run else 'is'} retired. Left behind:", *left]))
    else:
        output.say(f"There is no host {name}.")


async def _retire(store: Store, host: Host, machine: HostwardMachine | None, seconds: float) -> list[str]:
    """Retire the host, and list what the deletion of its machine leaves behind."""
    is_machine_held = machine is not None and hold_of(machine) is not None
    if machine and not is_machine_held and retirement.can_stop_install(host, machine):
        await _stop_install(store, host, min(seconds, _STOP_SECONDS))
    host, warning = await retirement.revoke_for_retirement(store.client, host)
    if warning:
        output.note(warning)
    left = []
    if machine:
        if is_machine_held:  # only now, when the machine can no longer do anything to its host
            await end_hold(store.client, machine)
        left = await _delete_machine(dataclasses.replace(store, namespace=machine.namespace), host, machine, seconds)
    await retirement.delete_host(store.client, host)
    return left


async def _stop_install(store: Store, host: Host, seconds: float) -> None:
    def judge(_: str, task: HostTask | None) -> Verdict:
        return Done() if task and task.ended else Waiting()

    host = await retirement.stop_install(store.client, host)
    system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
    try:
        with contextlib.redirect_stdout(None):
            await follow(system, HostTask, [stop_key(host).name], judge, seconds)
    except HostwardError:
        output.warn(f"Host {host.name} has not confirmed that its install is stopped. It is retired all the same.")


async def _delete_machine(team: Store, host: Host, machine: HostwardMachine, seconds: float) -> list[str]:
    await retirement.unpause(team.client, machine)
    left = await retirement.unfinished_install(team.client, machine)
    try:
        with contextlib.redirect_stdout(None):
            await remove_machines(team, [machine], force=True, seconds=seconds, outage=True)
    except HostwardError:
        left.append(f"in the hub: machine {machine.key}, which is still being deleted, and any Node of it")
    return left + await retirement.left_in_cluster(team.client, host, machine)
