"""`hostward cluster delete`."""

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
from hostward.cli.shared.outages import refuse_outage
from hostward.cli.shared.removals import describe_volume_wipes, refuse_protected, remove_machines
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Waiting, follow
from hostward.hub.features.clusters.actions import change as actions
from hostward.kube.access_review import require_right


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
    cluster = await store.find(HostwardCluster, name)
    machines = [m for m in await store.client.list(HostwardMachine, store.namespace) if m.cluster_name == name]
    if not (cluster or machines):
        output.say(f"There is no cluster {name}.")
        return
    if cluster:
        actions.check_deletion(cluster)
    await refuse_protected(store, machines)
    is_provisioned = cluster is not None and cluster.is_provisioned_by_hub
    if not (is_provisioned or allow_outage):
        await refuse_outage(store, machines)
    effects = _describe_effects(name, machines, is_provisioned, drains=not (no_drain or force))
    effects += await describe_volume_wipes(store, machines)
    if not dry_run:
        confirm(f"This will {effects}. Go on?", yes)
    if cluster:
        await actions.begin_deletion(store.client, cluster)
    if dry_run:
        await require_right(store.client, "delete", *filter(None, [cluster]))
        await remove_machines(
            store, machines, force=force, seconds=None, drain=Drain(skip=no_drain), outage=allow_outage
        )
        output.say(f"Would {effects}.")
        return

    # A drain needs the control planes, and a tunnel also needs those that were adopted, so they go last.
    last = [machine for machine in machines if machine.is_control_plane and not is_provisioned]
    for batch in [machine for machine in machines if machine not in last], last:
        await remove_machines(
            store, batch, force=force, seconds=seconds, drain=Drain(skip=no_drain), outage=allow_outage
        )
    if cluster:
        await actions.finish_deletion(store.client, cluster)
        await follow(store, HostwardCluster, [name], lambda _, left: Waiting() if left else Done(), seconds)
    await actions.delete_capabilities(store.client, Key(store.namespace, name))
    output.say(f"Deleted cluster {name}.")


def _describe_effects(name: str, machines: list[HostwardMachine], is_provisioned: bool, *, drains: bool) -> str:
    adopted = sum(machine.lets_go for machine in machines)
    others = counted(len(machines) - adopted, "machine")
    let_go = f"let go of {counted(adopted, 'adopted node')}, " if adopted else ""
    if is_provisioned:
        return f"end cluster {name} with all its workloads, {let_go}and clean the hosts of {others}"
    verb = "drain and delete" if drains else "delete"
    return f"{verb} the {others} of cluster {name}, clean their hosts, {let_go}and forget it"
