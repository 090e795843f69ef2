"""`hostward host retire`, which removes a host from the hub without cleaning it."""

import contextlib
import dataclasses
import functools
from collections.abc import Sequence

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
from hostward.cli.shared.removals import follow_deletion
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.hub.features.enrolment.actions import retirement
from hostward.hub.features.enrolment.actions.changes import machine_on
from hostward.hub.features.restores.actions import end_hold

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
    connect = functools.partial(reaching, store)
    plan = await retirement.plan_retirement(store.client, connect, host, allow_outage=allow_outage)
    machine = plan.machine
    if not dry_run:
        also = f", and delete machine {machine.key} and its Node" if machine else ""
        confirm(f"Retire {name} without cleaning it{also}?", yes)
    hooks = retirement.RetirementHooks(
        follow_stop=functools.partial(_follow_stop, store, min(seconds, _STOP_SECONDS)),
        follow_machines=functools.partial(_follow_machines, store, seconds),
        end_hold=end_hold,
        warn=output.note,
    )
    left = await plan.retire(hooks)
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


async def _follow_stop(store: Store, seconds: float, host: Host) -> None:
    def judge(_: str, task: HostTask | None) -> Verdict:
        return Done() if task and task.ended else Waiting()

    system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
    try:
        with contextlib.redirect_stdout(None):
            await follow(system, HostTask, [stop_key(host).name], judge, seconds)
    except HostwardError:
        output.warn(f"Host {host.name} has not confirmed that its install is stopped. It is retired all the same.")


async def _follow_machines(store: Store, seconds: float, machines: Sequence[HostwardMachine]) -> None:
    team = dataclasses.replace(store, namespace=machines[0].namespace)
    with contextlib.redirect_stdout(None):
        await follow_deletion(team, machines, force=True, outage=True, seconds=seconds)
