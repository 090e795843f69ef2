"""Follows deleted machines and their hosts' return, for `machine delete`, `cluster delete` and `host retire`."""

from collections.abc import Sequence

from hostward.api.cluster_api import PAUSED_CONDITION
from hostward.api.hosts import Host, HostPhase
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, MachinePhase
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import attempt_of, pause_of
from hostward.api.reasons import Severity
from hostward.base.errors import HostwardError
from hostward.cli import output
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.machines.actions import delete as actions
from hostward.kube.errors import Forbidden

_OVERRIDDEN_BY_ALLOW_OUTAGE = (
    MachineReason.LAST_CONTROL_PLANE,
    MachineReason.QUORUM_AT_RISK,
    MachineReason.HOLDS_ENDPOINT,
    MachineReason.ETCD_UNCHECKED,
)
_SHOWN_BEFORE_THE_DRAIN = (
    MachineReason.UPGRADE_RUNNING,
    MachineReason.HOST_OFFLINE,
    MachineReason.WAITING_FOR_CONTROL_PLANE,
    MachineReason.ETCD_SILENT,
)
"""The waits of a deletion that can come while the machine's phase does not show the deletion yet."""


async def describe_volume_wipes(store: Store, machines: Sequence[HostwardMachine]) -> str:
    """Give the words to add to a deletion's question if the pool of one of these machines deletes volume data."""
    pools = await actions.pools_that_wipe_volumes(store.client, machines)
    return f"; and delete the data of all volumes on the hosts of the pool {', '.join(pools)}" if pools else ""


async def follow_deletion(
    store: Store, machines: Sequence[HostwardMachine], *, force: bool, outage: bool, seconds: float
) -> None:
    """Follow deleted machines until they are gone and their hosts are back."""
    if not machines:
        return
    deleted = {machine.name: machine for machine in machines}

    def judge(name: str, machine: HostwardMachine | None) -> Verdict:
        if machine and machine.metadata.uid == deleted[name].metadata.uid:
            return _judge_deletion(machine, force=force, outage=outage)
        remark = ", and its node is left as it was" if deleted[name].lets_go else ""
        return Done(f"machine {name} is deleted{remark}")

    await follow(store, HostwardMachine, deleted, judge, seconds)
    await _report_hosts(store, [each.status.host for each in machines if each.status.host and not each.lets_go])


def _judge_deletion(machine: HostwardMachine, *, force: bool, outage: bool) -> Verdict:
    if why := pause_of(machine):
        return Failed(f"It is paused, and will go once that ends. {why}")
    status = machine.status
    paused = find_condition(status.conditions, PAUSED_CONDITION)
    if paused and paused.status == "True":
        return Waiting(paused.message)
    if (status.observed_generation, status.attempt) != (machine.metadata.generation, attempt_of(machine)):
        return Waiting()
    reason, message = machine.ready_reason, ready_message(status.conditions)
    if reason in _OVERRIDDEN_BY_ALLOW_OUTAGE:
        return Waiting() if outage else Failed(message)
    if reason in _SHOWN_BEFORE_THE_DRAIN:
        return Waiting(message)
    if force or status.phase not in (MachinePhase.DRAINING, MachinePhase.DELETING):
        return Waiting()
    # A cluster that cannot be reached may come back by itself, so the command waits for it.
    if reason and reason.details.severity is Severity.NEEDS_YOU and reason not in MachineReason.caused_by_cluster():
        return Failed(message)
    return Waiting(message)


async def _report_hosts(store: Store, names: list[str]) -> None:
    def judge(name: str, host: Host | None) -> Verdict:
        if host is None or host.spec.machine:
            return Done()
        if host.spec.pool and host.spec.kept:
            return Done(f"host {name} is idle in the pool {host.spec.pool.key}, with the data of its volumes")
        if host.spec.pool:
            return Done(f"host {name} is clean, and idle in the pool {host.spec.pool.key}")
        if (host.spec.dirty and host.southbound) or (host.spec.kept and not host.spec.dirty):
            is_quarantined = host.status.phase is HostPhase.QUARANTINED
            message = f"host {name} is quarantined. {ready_message(host.status.conditions)}"
            return Done(message) if is_quarantined else Waiting()
        if host.spec.dirty:
            return Done(f"host {name} is not clean yet, and no one can take it until it is")
        cleaning = host.status.phase in (HostPhase.CLEANING, HostPhase.QUARANTINED)
        return Waiting() if cleaning else Done(f"host {name} is clean and {host.status.phase}")

    try:
        if names:
            await store.client.get(Host, names[0])
    except Forbidden:  # a team cannot see a host that it has given back
        return
    try:
        await follow(store, Host, names, judge, 10)
    except HostwardError:
        output.say("The hosts were given back. See: hostward host list")
