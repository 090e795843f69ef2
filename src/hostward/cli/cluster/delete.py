"""`hostward cluster delete`."""

import contextlib
from typing import Annotated

from typer import Option

from hostward.api import protection
from hostward.api.capabilities import ClusterCapability
from hostward.api.clusters import HostwardCluster
from hostward.api.machines import Drain, HostwardMachine
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import AllowOutage, DryRun, NoDrain, Timeout, Yes, confirm
from hostward.cli.shared.outages import refuse_outage
from hostward.cli.shared.removals import refuse_protected, remove_machines, volume_wipes
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Waiting, follow
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import Forbidden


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
    seconds, cluster = parse_duration(timeout).total_seconds(), await store.find(HostwardCluster, name)
    machines = [m for m in await store.client.list(HostwardMachine, store.namespace) if m.cluster_name == name]
    if cluster and cluster.owner_name:
        command = f"kubectl delete clusters.cluster.x-k8s.io {cluster.owner_name} -n {store.namespace}"
        raise InputError(f"Cluster {name} is Cluster API's. To delete it and take its hosts back: {command}")
    if not (cluster or machines):
        return output.say(f"There is no cluster {name}.")
    if cluster and cluster.spec.protected:
        raise HostwardError(protection.refusal(cluster))
    await refuse_protected(store, machines)
    own = cluster.spec.kubeadm if cluster else None
    if not (own or allow_outage):
        await refuse_outage(store, machines)
    what = _deeds(name, machines, own is not None, drains=not (no_drain or force)) + await volume_wipes(store, machines)
    if dry_run:
        await changes.require_right(store, "delete", *filter(None, [cluster]), *machines)
        return output.say(f"Would {what}.")
    confirm(f"This will {what}. Go on?", yes)
    if cluster and own:
        await _lift_default_protection(store, cluster)
        await store.client.delete(cluster)
    # A drain needs the control planes, and a tunnel those that were adopted too.
    last = [machine for machine in machines if machine.is_control_plane and not own]
    for batch in [machine for machine in machines if machine not in last], last:
        await remove_machines(
            store, batch, force=force, seconds=seconds, drain=Drain(skip=no_drain), outage=allow_outage
        )
    if cluster:
        await changes.delete_own_secret(store, (own and own.settings_secret) or cluster.secret_name)
        await store.client.delete(cluster)
        await follow(store, HostwardCluster, [name], lambda _, left: Waiting() if left else Done(), seconds)
    with contextlib.suppress(Forbidden):  # a role that was written before there were any
        for capability in await store.client.list(ClusterCapability, store.namespace):
            if capability.spec.cluster == name:
                await store.client.delete(capability)
    return output.say(f"Deleted cluster {name}.")


async def _lift_default_protection(store: Store, cluster: HostwardCluster) -> None:
    """It is read again, since someone may have protected it while the command waited for an answer."""

    async def attempt() -> None:
        live = await store.find(HostwardCluster, cluster.name)
        if live is None or live.metadata.uid != cluster.metadata.uid:
            return
        if live.spec.protected:
            raise HostwardError(protection.refusal(live))
        await store.client.patch(live, protection.lifted(live))

    await retry_on_conflict(attempt)


def _deeds(name: str, machines: list[HostwardMachine], ends: bool, *, drains: bool) -> str:
    adopted = sum(machine.lets_go for machine in machines)
    others, let_go = counted(len(machines) - adopted, "machine"), f"let go of {counted(adopted, 'adopted node')}, "
    if ends:
        return f"end cluster {name} with all its workloads, {let_go if adopted else ''}and clean the hosts of {others}"
    verb = "drain and delete" if drains else "delete"
    return f"{verb} the {others} of cluster {name}, clean their hosts, {let_go if adopted else ''}and forget it"
