"""Deleting machines and seeing their hosts come back, for `machine delete`, `cluster delete` and `host retire`."""

import contextlib
from collections.abc import Sequence

from hostward.api import protection
from hostward.api.cluster_api import PAUSED_CONDITION
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host, HostPhase
from hostward.api.machines import Drain, HostwardMachine, MachinePhase, Wipe
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import ALLOW_DELETION, ALLOW_OUTAGE, ATTEMPT, FORCE_DELETE, attempt_of, pause_of
from hostward.api.pools import HostPool
from hostward.base.errors import HostwardError
from hostward.cli import output
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.errors import Forbidden, NotFound

_NEEDS_A_PERSON = ("HostQuarantined", "HostPaused", "DrainFailed")
_HELD = ("LastControlPlane", "QuorumAtRisk", "HoldsEndpoint", "EtcdUnchecked")


async def refuse_protected(store: Store, machines: Sequence[HostwardMachine]) -> None:
    clusters = await _clusters_of(store, machines)
    for machine in machines:
        if by := protection.protector(machine, clusters.get(machine.cluster_name)):
            raise HostwardError(protection.refusal(by))


async def _clusters_of(store: Store, machines: Sequence[HostwardMachine]) -> dict[str, HostwardCluster | None]:
    names = {machine.cluster_name for machine in machines if not machine.managed}
    return {name: await store.client.get(HostwardCluster, name, machines[0].namespace) for name in names}


async def volume_wipes(store: Store, machines: Sequence[HostwardMachine]) -> str:
    """Give the words to add to a deletion's question if the pool of one of these machines deletes volume data."""
    names = sorted({machine.spec.pool for machine in machines if not machine.lets_go})
    pools = [await store.find(HostPool, name) for name in names]
    wiping = [pool.name for pool in pools if pool and pool.spec.wipe_volumes]
    return f"; and delete the data of all volumes on the hosts of the pool {', '.join(wiping)}" if wiping else ""


async def remove_machines(
    store: Store,
    machines: Sequence[HostwardMachine],
    *,
    force: bool,
    seconds: float | None,
    drain: Drain | None = None,
    wipe: Wipe | None = None,
    outage: bool = False,
) -> None:
    """With `seconds` None, do not wait. What `drain` and `wipe` set is laid over each machine's own settings."""
    clusters = await _clusters_of(store, machines)
    for machine in machines:
        notes = {name: "true" for name, asked in ((FORCE_DELETE, force), (ALLOW_OUTAGE, outage)) if asked}
        if (cluster := clusters.get(machine.cluster_name)) and cluster.spec.kubeadm:
            notes[ALLOW_DELETION] = "true"  # the command has asked
        if _reason(machine) == "DrainFailed":
            notes[ATTEMPT] = str(attempt_of(machine) + 1)
        spec = {name: part for name, part in (("drain", drain), ("wipe", wipe)) if part and part != type(part)()}
        if notes or spec:
            with contextlib.suppress(NotFound):
                await store.client.patch(machine, {"metadata": {"annotations": notes}, "spec": spec}, checked=False)
        await store.client.delete(machine)
    if seconds is None or not machines:
        return
    uids = {machine.name: machine.metadata.uid for machine in machines}
    kept = {machine.name for machine in machines if machine.lets_go}

    def judge(name: str, machine: HostwardMachine | None) -> Verdict:
        if machine is None or machine.metadata.uid != uids[name]:
            return Done(f"machine {name} is deleted" + (", and its node is left as it was" if name in kept else ""))
        if why := pause_of(machine):
            return Failed(f"It is paused, and will go once that ends. {why}")
        if (paused := find_condition(machine.status.conditions, PAUSED_CONDITION)) and paused.status == "True":
            return Waiting(paused.message)
        status, message = machine.status, ready_message(machine.status.conditions)
        current = (status.observed_generation, status.attempt) == (machine.metadata.generation, attempt_of(machine))
        if current and _reason(machine) in _HELD and not outage:
            return Failed(message)
        if current and _reason(machine) == "EtcdSilent" and not outage:
            return Waiting(message)
        if current and _reason(machine) in ("UpgradeRunning", "HostOffline", "WaitingForControlPlane"):
            return Waiting(message)
        if force or not current or status.phase not in (MachinePhase.DRAINING, MachinePhase.DELETING):
            return Waiting()
        return Failed(message) if _reason(machine) in _NEEDS_A_PERSON else Waiting(message)

    await follow(store, HostwardMachine, uids, judge, seconds)
    await _report_hosts(store, [m.status.host for m in machines if m.status.host and m.name not in kept])


def _reason(machine: HostwardMachine) -> str:
    ready = find_condition(machine.status.conditions, "Ready")
    return ready.reason if ready else ""


async def _report_hosts(store: Store, names: list[str]) -> None:
    def judge(name: str, host: Host | None) -> Verdict:
        if host is None or host.spec.machine:
            return Done()
        if host.spec.pool and host.spec.kept:
            return Done(f"host {name} is idle in the pool {host.spec.pool.key}, with the data of its volumes")
        if host.spec.pool:
            return Done(f"host {name} is clean, and idle in the pool {host.spec.pool.key}")
        if (host.spec.dirty and host.southbound) or (host.spec.kept and not host.spec.dirty):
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
