"""`hostward host retire`."""

import contextlib
import dataclasses

from hostward.api.holds import hold_of
from hostward.api.host_access import rosters_of
from hostward.api.hosts import Host
from hostward.api.machines import NODE_LEFT, HostwardMachine, MachinePhase
from hostward.api.names import PAUSED, SYSTEM_NAMESPACE, is_paused
from hostward.api.rosters import AccessRoster
from hostward.api.tasks import HostTask, TaskPhase, stop_key
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.cli import changes, output
from hostward.cli.arguments import HostName
from hostward.cli.host.records import audit, machine_on
from hostward.cli.options import (
    AllowOutage,
    DryRun,
    Format,
    Output,
    Timeout,
    Yes,
    confirm,
)
from hostward.cli.shared.holds import end_hold
from hostward.cli.shared.outages import refuse_outage
from hostward.cli.shared.removals import refuse_protected, remove_machines
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.kube.events import Event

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
    seconds, host = parse_duration(timeout).total_seconds(), await store.find(Host, name)
    left: list[str] = []
    machine = await machine_on(store, host) if host else None
    if host:
        await _refuse_harm(store, machine, allow_outage)
        left = await _left_behind(store, host)
        if dry_run:
            await changes.require_right(store, "delete", host)
        else:
            also = f", and delete machine {machine.key} and its Node" if machine else ""
            confirm(f"Retire {name} without cleaning it{also}?", yes)
            if machine and hold_of(machine):  # with its host revoked, it can do nothing to that
                host = await store.client.patch(host, {"spec": {"revoked": True}}, checked=False)
                await end_hold(store, machine)
            left += await _retire_host(store, host, machine, seconds)
    if form is not Format.TEXT:
        output.document({"host": name, "retired": bool(host) and not dry_run, "leftBehind": left}, form)
    elif host:
        output.say("\n  ".join([f"host {name} {'would be' if dry_run else 'is'} retired. Left behind:", *left]))
    else:
        output.say(f"There is no host {name}.")
    if host and machine and not dry_run and await machine_on(store, host):
        raise PartialError(f"Machine {machine.key} is still being deleted. See: hostward machine list -A")


async def _left_behind(store: Store, host: Host) -> list[str]:
    left = [f"on the host: {item}" for item in host.status.footprint]
    if host.spec.dirty and not (left or host.idle):
        left.append("on the host: whatever its last install wrote; it has reported no files")
    rosters = [await store.client.get(AccessRoster, name) for name in rosters_of(host.status.access)]
    logins = {account.login for roster in filter(None, rosters) for account in roster.spec.accounts if account.opens}
    left += [f"on the host: the SSH account {login}, whose keys go on working" for login in sorted(logins)]
    for each in host.status.addresses:
        where = f"at the broker {each.broker}" if each.broker else "in the hub"
        free = f"hostward network free {each.definition} {each.address}"
        left.append(f"{where}: its address {each.address}, which no other host gets until you run: {free}")
    if host.spec.machine is None:
        left += [f"on the host: a node, by {sign}" for sign in host.findings.node[:1]]
    left += [f"on the host: any data in {path}" for path in host.findings.volumes]
    if more := host.findings.more_volumes:
        left.append(f"on the host: any data in {more:,} more paths")
    if host.southbound:
        return [*left, "on the host: Intel's agent, for which the hub now has nothing"]
    return [*left, "on the host: the agent and its key, which the hub now refuses (hostward agent uninstall --force)"]


async def _refuse_harm(store: Store, machine: HostwardMachine | None, allow_outage: bool) -> None:
    if machine:
        await refuse_protected(store, [machine])
    if machine and not allow_outage:
        await refuse_outage(dataclasses.replace(store, namespace=machine.namespace), [machine], hub_checks=False)


async def _retire_host(store: Store, host: Host, machine: HostwardMachine | None, seconds: float) -> list[str]:
    """Give what is left beyond `_left_behind`. The Host goes last, so that a run that is cut off can be redone."""
    phase, left = host.status.phase, []
    if machine and _can_stop_install(host, machine):
        host = await _stop_install(store, host, min(seconds, _STOP_SECONDS))
    host = await store.client.patch(host, {"spec": {"revoked": True}}, checked=False)
    await audit(store, host, "Retired", f"It was retired from the phase {phase}")
    if machine:
        left = await _remove(dataclasses.replace(store, namespace=machine.namespace), host, machine, seconds)
    await store.client.delete(host)
    return left


def _can_stop_install(host: Host, machine: HostwardMachine) -> bool:
    is_cleaned = machine.status.phase is MachinePhase.DELETING  # a clean-up has stopped the install already
    installs = machine.spec.adopt is None and not machine.spec.provider_id and not is_cleaned
    return installs and host.trusted and host.status.link is not None and not (host.southbound or is_paused(host))


async def _stop_install(store: Store, host: Host, seconds: float) -> Host:
    """An agent carries on with a task when its key is revoked, so it is told to stop before that."""

    def judge(_: str, task: HostTask | None) -> Verdict:
        return Done() if task and task.ended else Waiting()

    host = await store.client.patch(host, {"spec": {"retiring": True}}, checked=False)
    system = dataclasses.replace(store, namespace=SYSTEM_NAMESPACE)
    try:
        with contextlib.redirect_stdout(None):
            await follow(system, HostTask, [stop_key(host).name], judge, seconds)
    except HostwardError:
        output.warn(f"Host {host.name} has not confirmed that its install is stopped. It is retired all the same.")
    return host


async def _remove(team: Store, host: Host, machine: HostwardMachine, seconds: float) -> list[str]:
    if is_paused(machine):
        await team.client.patch(machine, {"metadata": {"annotations": {PAUSED: None}}}, checked=False)
    left, cluster = await _unfinished_install(team, machine), f"in cluster {machine.cluster_name}"
    try:
        with contextlib.redirect_stdout(None):
            await remove_machines(team, [machine], force=True, seconds=seconds, outage=True)
    except HostwardError:
        left.append(f"in the hub: machine {machine.key}, which is still being deleted, and any Node of it")
    if machine.lets_go:
        left.append(f"{cluster}: the node {machine.status.node}, which was adopted and goes on running")
    elif machine.status.node:
        if await _node_was_left(team, host, machine):
            left.append(f"{cluster}: the Node {machine.status.node}, which the hub could not delete")
        left.append(f"{cluster}: the kubelet's certificate, which is good until it expires")
    return left


async def _unfinished_install(team: Store, machine: HostwardMachine) -> list[str]:
    """While a task runs, the host's own list lags behind its steps."""
    task = await team.find(HostTask, machine.status.task) if machine.status.task else None
    if task is None or not task.status.steps:
        return []
    begun = ", ".join(step.name for step in task.status.steps)
    if task.status.phase is TaskPhase.CANCELLED:
        return [f"on the host: an install that was stopped, and had begun these steps: {begun}"]
    if task.ended:
        return []
    return [f"on the host: an install that may still be running, and has begun these steps: {begun}"]


async def _node_was_left(team: Store, host: Host, machine: HostwardMachine) -> bool:
    events = await team.client.list(
        Event, "default", fields=f"involvedObject.uid={host.metadata.uid},reason={NODE_LEFT}"
    )
    return any(f"machine {machine.key}," in event.message for event in events)
