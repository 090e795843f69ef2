"""Checks and deletes machines. A deletion cannot be taken back, so what the hub would block is refused first.

The writes are private, and are reached only through a plan. So no caller can delete a machine without the checks.
"""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hostward.api import protection
from hostward.api.clusters import HostwardCluster
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import Drain, HostwardMachine, Wipe
from hostward.api.names import ALLOW_DELETION, ALLOW_OUTAGE, ATTEMPT, FORCE_DELETE, attempt_of
from hostward.base.errors import HostwardError, InputError
from hostward.hub.deletion.outage_guard import Connect, refuse_outage
from hostward.kube.access_review import require_right
from hostward.kube.client import Client
from hostward.kube.errors import NotFound

Follow = Callable[[Sequence[HostwardMachine]], Awaitable[None]]
"""Waits until these deleted machines are gone, and raises HostwardError if it gives up."""


@dataclass(frozen=True)
class DeletionPlan:
    """A deletion of machines that has passed its checks."""

    machines: Sequence[HostwardMachine]
    warnings: Sequence[str]
    delete: Callable[[Sequence[HostwardMachine]], Awaitable[None]]
    """Deletes some or all of `machines`, once a person has confirmed it. It raises KeyError for any other machine."""


async def plan_deletion(
    client: Client,
    connect: Connect,
    machines: Sequence[HostwardMachine],
    *,
    force: bool,
    allow_outage: bool,
    drain: Drain,
    wipe: Wipe,
) -> DeletionPlan:
    """Check the deletion of some of a team's machines. What `drain` and `wipe` set overrides their specs."""
    check_options(wipe, force=force)
    machines = [_with_wipe(machine, wipe) for machine in machines]
    for machine in machines:
        _check_deletion(machine, force=force)
    await _refuse_protected(client, machines)
    warnings = [] if allow_outage else await refuse_outage(client, connect, machines)
    return _plan(client, machines, warnings, force=force, allow_outage=allow_outage, drain=drain, wipe=wipe)


async def plan_with_cluster(
    client: Client,
    connect: Connect,
    machines: Sequence[HostwardMachine],
    *,
    cluster_ends: bool,
    force: bool,
    allow_outage: bool,
    drain: Drain,
) -> DeletionPlan:
    """Check the deletion of all machines of a cluster that is being deleted. One that ends need not outlive it."""
    await _refuse_protected(client, machines)
    warnings = [] if cluster_ends or allow_outage else await refuse_outage(client, connect, machines)
    return _plan(client, machines, warnings, force=force, allow_outage=allow_outage, drain=drain)


async def plan_with_host(
    client: Client, connect: Connect, machine: HostwardMachine, *, allow_outage: bool
) -> DeletionPlan:
    """Check the forced deletion of a retiring host's machine. The hub will skip its own outage check."""
    await _refuse_protected(client, [machine])
    if not allow_outage:
        await refuse_outage(client, connect, [machine], hub_checks=False)
    return _plan(client, [machine], [], force=True, allow_outage=True)


def check_options(wipe: Wipe, *, force: bool) -> None:
    """Raise if the options of a deletion contradict each other."""
    if force and wipe != Wipe():
        raise InputError("--force does not wait for the host, so it cannot go with --wipe or --wipe-folder.")


def _plan(
    client: Client,
    machines: Sequence[HostwardMachine],
    warnings: Sequence[str],
    *,
    force: bool,
    allow_outage: bool,
    drain: Drain | None = None,
    wipe: Wipe | None = None,
) -> DeletionPlan:
    checked = {machine.key: machine for machine in machines}

    async def delete(batch: Sequence[HostwardMachine]) -> None:
        chosen = [checked[machine.key] for machine in batch]
        await _delete(client, chosen, force=force, allow_outage=allow_outage, drain=drain, wipe=wipe)

    return DeletionPlan(machines, warnings, delete)


def _with_wipe(machine: HostwardMachine, asked: Wipe) -> HostwardMachine:
    """Give the machine as it will be once `asked` is laid over its `spec.wipe`. Raise if that cannot take effect."""
    own = machine.spec.wipe
    wipe = Wipe(node=asked.node or own.node, folders=asked.folders or own.folders)
    if asked.node and machine.status.node_stays:
        raise InputError(f"Machine {machine.name} is letting go already. To wipe its node, adopt that again.")
    machine = replace(machine, spec=replace(machine.spec, wipe=wipe))
    if asked.folders and machine.lets_go:
        raise InputError(f"The node of machine {machine.name} would go on running. With --wipe-folder, give --wipe.")
    return machine


def _check_deletion(machine: HostwardMachine, *, force: bool) -> None:
    """Raise if the machine cannot be deleted in this way. Pass it as `_with_wipe` gives it."""
    # Deleted from below, its node would not be drained, nor taken out of etcd. A deletion under way may be forced.
    if machine.owner_name and not (machine.deleting or force):
        raise InputError(f"Machine {machine.name} is Cluster API's, which drains first. Run: {machine.delete_command}")
    if force and machine.awaits_wipe:
        raise InputError(
            f"Machine {machine.name} is to be wiped, which needs its host, so --force cannot be given. "
            f"To give the host up: hostward host retire {machine.status.host}"
        )


async def _refuse_protected(client: Client, machines: Sequence[HostwardMachine]) -> None:
    """Raise if one of a team's machines, or its cluster, has `spec.protected: true`."""
    clusters = await _clusters_of(client, machines)
    for machine in machines:
        if protected := protection.protector(machine, clusters.get(machine.cluster_name)):
            raise HostwardError(protection.refusal(protected))


async def _delete(
    client: Client,
    machines: Sequence[HostwardMachine],
    *,
    force: bool = False,
    allow_outage: bool = False,
    drain: Drain | None = None,
    wipe: Wipe | None = None,
) -> None:
    """Delete a team's machines, once a person has confirmed it. What `drain` and `wipe` set overrides their specs.

    A dry run tries only the patches. The store would refuse the deletions, since it has not kept those.
    """
    if client.dry_run:
        await require_right(client, "delete", *machines)
    clusters = await _clusters_of(client, machines)
    spec: dict[str, object] = {}
    if drain and drain != Drain():
        spec["drain"] = drain
    if wipe and wipe != Wipe():
        spec["wipe"] = wipe
    for machine in machines:
        annotations = {}
        if force:
            annotations[FORCE_DELETE] = "true"
        if allow_outage:
            annotations[ALLOW_OUTAGE] = "true"
        cluster = clusters.get(machine.cluster_name)
        if cluster and cluster.is_provisioned_by_hub:
            annotations[ALLOW_DELETION] = "true"
        if machine.ready_reason is MachineReason.DRAIN_FAILED:
            annotations[ATTEMPT] = str(attempt_of(machine) + 1)
        if annotations or spec:
            with contextlib.suppress(NotFound):
                await client.patch(machine, {"metadata": {"annotations": annotations}, "spec": spec}, checked=False)
        if not client.dry_run:
            await client.delete(machine)


async def _clusters_of(client: Client, machines: Sequence[HostwardMachine]) -> dict[str, HostwardCluster | None]:
    names = {machine.cluster_name for machine in machines if not machine.managed}
    return {name: await client.get(HostwardCluster, name, machines[0].namespace) for name in names}
