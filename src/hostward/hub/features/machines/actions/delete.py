"""Checks and deletes machines. A deletion cannot be taken back, so what the hub would block is refused first."""

import contextlib
import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from hostward.api import protection
from hostward.api.clusters import HostwardCluster
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import Drain, HostwardMachine, Wipe
from hostward.api.names import ALLOW_DELETION, ALLOW_OUTAGE, ATTEMPT, FORCE_DELETE, attempt_of
from hostward.api.pools import HostPool
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import quoted
from hostward.kube.client import Client
from hostward.kube.errors import NotFound


def check_folders(given: list[str]) -> tuple[str, ...]:
    """Normalise the folders to wipe, and raise unless each is an absolute path below the root."""
    folders = tuple(dict.fromkeys(posixpath.normpath(each) for each in given))
    if odd := [each for each in folders if not (each.startswith("/") and each.strip("/") and each.isprintable())]:
        raise InputError(f"--wipe-folder needs the whole path of a folder below /, and {quoted(odd[0])} is none.")
    return folders


def with_wipe(machine: HostwardMachine, asked: Wipe) -> HostwardMachine:
    """Give the machine as it will be once `asked` is laid over its `spec.wipe`. Raise if that cannot take effect."""
    own = machine.spec.wipe
    wipe = Wipe(node=asked.node or own.node, folders=asked.folders or own.folders)
    if asked.node and machine.status.node_stays:
        raise InputError(f"Machine {machine.name} is letting go already. To wipe its node, adopt that again.")
    machine = replace(machine, spec=replace(machine.spec, wipe=wipe))
    if asked.folders and machine.lets_go:
        raise InputError(f"The node of machine {machine.name} would go on running. With --wipe-folder, give --wipe.")
    return machine


def check_deletion(machine: HostwardMachine, *, force: bool) -> None:
    """Raise if the machine cannot be deleted in this way. Pass it as `with_wipe` gives it."""
    # Deleted from below, its node would not be drained, nor taken out of etcd. A deletion under way may be forced.
    if machine.owner_name and not (machine.deleting or force):
        raise InputError(f"Machine {machine.name} is Cluster API's, which drains first. Run: {machine.delete_command}")
    if force and machine.awaits_wipe:
        raise InputError(
            f"Machine {machine.name} is to be wiped, which needs its host, so --force cannot be given. "
            f"To give the host up: hostward host retire {machine.status.host}"
        )


async def refuse_protected(client: Client, machines: Sequence[HostwardMachine]) -> None:
    """Raise if one of a team's machines, or its cluster, has `spec.protected: true`."""
    clusters = await _clusters_of(client, machines)
    for machine in machines:
        if protected := protection.protector(machine, clusters.get(machine.cluster_name)):
            raise HostwardError(protection.refusal(protected))


async def pools_that_wipe_volumes(client: Client, machines: Sequence[HostwardMachine]) -> list[str]:
    """Name the pools whose `wipeVolumes` makes the deletion of these machines delete volume data."""
    keys = sorted({(machine.namespace, machine.spec.pool) for machine in machines if not machine.lets_go})
    pools = [await client.get(HostPool, name, namespace) for namespace, name in keys]
    return [pool.name for pool in pools if pool and pool.spec.wipe_volumes]


async def delete(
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


async def set_protected(client: Client, machine: HostwardMachine, protected: bool) -> None:
    """Keep the machine from being deleted, or allow that."""
    await client.patch(machine, protection.changed_to(machine, protected), checked=False)


async def _clusters_of(client: Client, machines: Sequence[HostwardMachine]) -> dict[str, HostwardCluster | None]:
    names = {machine.cluster_name for machine in machines if not machine.managed}
    return {name: await client.get(HostwardCluster, name, machines[0].namespace) for name in names}
