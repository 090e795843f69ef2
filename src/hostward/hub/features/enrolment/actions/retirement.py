"""Checks a host's retirement, carries it out, and gives an account of what it leaves behind.

A retirement stops the install, revokes the key, deletes the host's machine, and deletes the Host, in that order. The
Host goes last, so that a retirement that is cut off can be run again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from hostward.api.holds import hold_of
from hostward.api.host_access import rosters_of
from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import Host
from hostward.api.machines import NODE_LEFT, HostwardMachine, MachinePhase
from hostward.api.names import PAUSED, is_paused
from hostward.api.rosters import AccessRoster
from hostward.api.tasks import HostTask, TaskPhase
from hostward.base.errors import HostwardError
from hostward.hub.deletion.machines import DeletionPlan, Follow, plan_with_host
from hostward.hub.deletion.outage_guard import Connect
from hostward.hub.features.enrolment.actions.changes import Applied, Audit, HostChange, apply_change, machine_on
from hostward.kube.access_review import require_right
from hostward.kube.client import Client
from hostward.kube.events import Event


@dataclass(frozen=True)
class RetirementHooks:
    """What a retirement needs from its caller: the waits, the warnings, and a verb of another feature."""

    follow_stop: Callable[[Host], Awaitable[None]]
    """Waits a while for the task `stop_key(host)` to end. The retirement goes on even if it has not."""
    follow_machines: Follow
    end_hold: Callable[[Client, HostwardMachine], Awaitable[None]]
    warn: Callable[[str], None]


@dataclass(frozen=True)
class RetirementPlan:
    """A retirement that has passed its checks. The writes are reached only through `retire`."""

    machine: HostwardMachine | None
    retire: Callable[[RetirementHooks], Awaitable[list[str]]]
    """Retires the host, and lists what is left behind. A dry run only checks the rights."""


async def plan_retirement(client: Client, connect: Connect, host: Host, *, allow_outage: bool) -> RetirementPlan:
    """Check that the host may be retired, and its machine deleted."""
    machine = await machine_on(client, host)
    deletion = await plan_with_host(client, connect, machine, allow_outage=allow_outage) if machine else None
    left = await _left_behind(client, host)

    async def retire(hooks: RetirementHooks) -> list[str]:
        if client.dry_run:  # the writes build on each other, so the store cannot try them
            await require_right(client, "patch", host)
            await require_right(client, "delete", *filter(None, (host, machine)))
            return left
        return left + await _retire(client, host, deletion, hooks)

    return RetirementPlan(machine, retire)


async def _retire(client: Client, host: Host, deletion: DeletionPlan | None, hooks: RetirementHooks) -> list[str]:
    """Retire the host, and list what the deletion of its machine leaves behind."""
    machine = deletion.machines[0] if deletion else None
    if machine and hold_of(machine) is None and _can_stop_install(host, machine):
        await hooks.follow_stop(await _stop_install(client, host))
    host, warning = await _revoke_for_retirement(client, host)
    if warning:
        hooks.warn(warning)
    left = await _delete_machine(client, host, deletion, hooks) if deletion else []
    await _delete_host(client, host)
    return left


async def _delete_machine(client: Client, host: Host, deletion: DeletionPlan, hooks: RetirementHooks) -> list[str]:
    (machine,) = deletion.machines
    if hold_of(machine) is not None:  # only now, when the machine can no longer do anything to its host
        await hooks.end_hold(client, machine)
    await _unpause(client, machine)
    left = await _unfinished_install(client, machine)
    try:
        await deletion.delete([machine])
        await hooks.follow_machines([machine])
    except HostwardError:
        left.append(f"in the hub: machine {machine.key}, which is still being deleted, and any Node of it")
    return left + await _left_in_cluster(client, host, machine)


def _can_stop_install(host: Host, machine: HostwardMachine) -> bool:
    """Whether an install may be running on the host, and the hub can still tell its agent to stop."""
    is_cleaned = machine.status.phase is MachinePhase.DELETING  # a clean-up has stopped the install already
    installs = machine.spec.adopt is None and not machine.spec.provider_id and not is_cleaned
    return installs and host.trusted and host.status.link is not None and not (host.southbound or is_paused(host))


async def _stop_install(client: Client, host: Host) -> Host:
    """Have the hub make the task `stop_key(host)`. An agent carries on with an install when its key is revoked."""
    return await client.patch(host, {"spec": {"retiring": True}}, checked=False)


async def _revoke_for_retirement(client: Client, host: Host) -> Applied:
    """Revoke the host's key, and record who has retired the host."""
    audit = Audit(HostEvent.RETIRED, f"It was retired from the phase {host.status.phase}")
    change = HostChange(host, f"retire {host.name}", {"spec": {"revoked": True}}, audit, unconditional=True)
    return await apply_change(client, change)


async def _unpause(client: Client, machine: HostwardMachine) -> None:
    """End a pause of the host's machine, which would keep the machine from being deleted."""
    if is_paused(machine):
        await client.patch(machine, {"metadata": {"annotations": {PAUSED: None}}}, checked=False)


async def _delete_host(client: Client, host: Host) -> None:
    """Delete the Host. While it names a machine, the store allows that only once its key is revoked."""
    await client.delete(host)


async def _left_behind(client: Client, host: Host) -> list[str]:
    """List what stays on the host, and in its networks, when the Host is deleted with no clean-up."""
    left = [f"on the host: {item}" for item in host.status.footprint]
    if host.spec.dirty and not (left or host.idle):
        left.append("on the host: whatever its last install wrote; it has reported no files")
    rosters = [await client.get(AccessRoster, name) for name in rosters_of(host.status.access)]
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
    left += [f"on the host: container images, in the runtime at {socket}" for socket in host.findings.images]
    if host.southbound:
        return [*left, "on the host: Intel's agent, for which the hub now has nothing"]
    return [*left, "on the host: the agent and its key, which the hub now refuses (hostward agent uninstall --force)"]


async def _unfinished_install(client: Client, machine: HostwardMachine) -> list[str]:
    """List an install that has not run to its end. While a task runs, the host's own list of files lags behind."""
    task = await client.get(HostTask, machine.status.task, machine.namespace) if machine.status.task else None
    if task is None or not task.status.steps:
        return []
    begun = ", ".join(step.description for step in task.status.steps)
    if task.status.phase is TaskPhase.CANCELLED:
        return [f"on the host: an install that was stopped, and had begun these steps: {begun}"]
    if task.ended:
        return []
    return [f"on the host: an install that may still be running, and has begun these steps: {begun}"]


async def _left_in_cluster(client: Client, host: Host, machine: HostwardMachine) -> list[str]:
    """List what stays in the machine's cluster, once the machine has been deleted."""
    place, node = f"in cluster {machine.cluster_name}", machine.status.node
    if machine.lets_go:
        return [f"{place}: the node {node}, which was adopted and goes on running"]
    if not node:
        return []
    left = [f"{place}: the kubelet's certificate, which is good until it expires"]
    events = await client.list(Event, "default", fields=f"involvedObject.uid={host.metadata.uid},reason={NODE_LEFT}")
    if any(event.related and event.related.uid == machine.metadata.uid for event in events):
        left.insert(0, f"{place}: the Node {node}, which the hub could not delete")
    return left
