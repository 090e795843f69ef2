"""`hostward cluster delete`."""

import functools
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from hostward.api.clusters import HostwardCluster
from hostward.api.machines import Drain, HostwardMachine
from hostward.api.meta import Key
from hostward.base.clock import parse_duration
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import AllowOutage, DryRun, NoDrain, Timeout, Yes, confirm
from hostward.cli.shared.removals import describe_volume_wipes, follow_deletion
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Waiting, follow
from hostward.hub.features.clusters.actions.delete import plan_deletion


async def delete(
    store: Store,
    name: ClusterName,
    no_drain: NoDrain = False,
    force: Annotated[
        bool, Option("--force", help="Do not drain, or wait for hosts. They stay quarantined until they are clean.")
    ] = False,
    allow_outage: AllowOutage = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Take back every host that Hostward put in a cluster, and forget it. One that the hub made ends with that."""
    seconds = parse_duration(timeout).total_seconds()
    connect, key = functools.partial(reaching, store), Key(store.namespace, name)
    plan = await plan_deletion(
        store.client, connect, key, force=force, allow_outage=allow_outage, drain=Drain(skip=no_drain)
    )
    if plan is None:
        await store.find(HostwardCluster, name)  # raises if it is the team, or Hostward itself, that is missing
        output.say(f"There is no cluster {name}.")
        return
    for warning in plan.warnings:
        output.warn(warning)
    effects = _describe_effects(name, plan.machines, plan.cluster_ends, drains=not (no_drain or force))
    effects += await describe_volume_wipes(store, plan.machines)
    if not dry_run:
        confirm(f"This will {effects}. Go on?", yes)

    async def follow_cluster() -> None:
        await follow(store, HostwardCluster, [name], lambda _, left: Waiting() if left else Done(), seconds)

    follow_machines = functools.partial(follow_deletion, store, force=force, outage=allow_outage, seconds=seconds)
    await plan.delete(follow_machines, follow_cluster)
    output.say(f"Would {effects}." if dry_run else f"Deleted cluster {name}.")


def _describe_effects(name: str, machines: Sequence[HostwardMachine], is_provisioned: bool, *, drains: bool) -> str:
    adopted = sum(machine.lets_go for machine in machines)
    others = counted(len(machines) - adopted, "machine")
    let_go = f"let go of {counted(adopted, 'adopted node')}, " if adopted else ""
    if is_provisioned:
        return f"end cluster {name} with all its workloads, {let_go}and clean the hosts of {others}"
    verb = "drain and delete" if drains else "delete"
    return f"{verb} the {others} of cluster {name}, clean their hosts, {let_go}and forget it"
