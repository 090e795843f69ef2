"""Deleting machines and seeing their hosts come back, for `machine delete`, `cluster delete` and `host retire`."""

import contextlib
from collections.abc import Sequence

from hostward.api.cluster_api import PAUSED_CONDITION
from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import Drain, HostwardMachine, MachinePhase
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import ATTEMPT, FORCE_DELETE, attempt_of, pause_of
from hostward.base.errors import HostwardError
from hostward.cli import output
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.errors import Forbidden, NotFound

_NEEDS_A_PERSON = ("HostQuarantined", "HostPaused", "DrainFailed")


async def remove_machines(
    store: Store, machines: Sequence[HostwardMachine], *, force: bool, seconds: float | None, drain: Drain | None = None
) -> None:
    """With `seconds` None, do not wait. What `drain` sets is laid over each machine's own settings."""
    for machine in machines:
        notes = {FORCE_DELETE: "true"} if force else {}
        if _reason(machine) == "DrainFailed":
            notes[ATTEMPT] = str(attempt_of(machine) + 1)
        spec = {"spec": {"drain": drain}} if drain and drain != Drain() else {}
        if notes or spec:
            with contextlib.suppress(NotFound):
                await store.client.patch(machine, {"metadata": {"annotations": notes}, **spec}, checked=False)
        await store.client.delete(machine)
    if seconds is None or not machines:
        return
    uids = {machine.name: machine.metadata.uid for machine in machines}

    def judge(name: str, machine: HostwardMachine | None) -> Verdict:
        if machine is None or machine.metadata.uid != uids[name]:
            return Done(f"machine {name} is deleted")
        if why := pause_of(machine):
            return Failed(f"It is paused, and will go once that ends. {why}")
        if (paused := find_condition(machine.status.conditions, PAUSED_CONDITION)) and paused.status == "True":
            return Waiting(paused.message)
        status, message = machine.status, ready_message(machine.status.conditions)
        current = (status.observed_generation, status.attempt) == (machine.metadata.generation, attempt_of(machine))
        if force or not current or status.phase not in (MachinePhase.DRAINING, MachinePhase.DELETING):
            return Waiting()
        return Failed(message) if _reason(machine) in _NEEDS_A_PERSON else Waiting(message)

    await follow(store, HostwardMachine, uids, judge, seconds)
    await _report_hosts(store, [machine.status.host for machine in machines if machine.status.host])


def _reason(machine: HostwardMachine) -> str:
    ready = find_condition(machine.status.conditions, "Ready")
    return ready.reason if ready else ""


async def _report_hosts(store: Store, names: list[str]) -> None:
    def judge(name: str, host: Host | None) -> Verdict:
        if host is None or host.spec.machine:
            return Done()
        if host.spec.pool:
            return Done(f"host {name} is clean, and idle in the pool {host.spec.pool.key}")
        if host.spec.dirty and host.southbound:
            held = host.status.phase is HostPhase.QUARANTINED
            return Done(f"host {name} is quarantined. {ready_message(host.status.conditions)}") if held else Waiting()
        if host.spec.dirty:
            return Done(f"host {name} is not clean yet, and no one can take it until it is")
        cleaning = host.status.phase in (HostPhase.CLEANING, HostPhase.QUARANTINED)
        return Waiting() if cleaning else Done(f"host {name} is clean and {host.status.phase}")

    try:
        for name in names[:1]:
            await store.client.get(Host, name)
    except Forbidden:  # a team cannot see a host that it has given back
        return
    try:
        await follow(store, Host, names, judge, 10)
    except HostwardError:
        output.say("The hosts were given back. See: hostward host list")
