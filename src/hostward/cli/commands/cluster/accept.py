"""`hostward cluster accept`."""

from hostward.api.clusters import HostwardCluster
from hostward.base.clock import parse_duration
from hostward.cli import output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import DryRun, NoWait, Timeout, Yes, confirm
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.clusters.actions import change as actions


async def accept(
    store: Store,
    name: ClusterName,
    no_wait: NoWait = False,
    timeout: Timeout = "1m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Go on with the cluster that now answers in this one's place, after it was rebuilt on purpose."""
    seconds = parse_duration(timeout).total_seconds()
    cluster = await store.require(HostwardCluster, name, "cluster")
    if not cluster.has_changed:
        output.say(f"The hub has not found cluster {name} changed, so there is nothing to accept.")
        return
    uid = actions.uid_to_accept(cluster)
    what = f"the cluster whose kube-system has the UID {uid} as cluster {name}"
    effect = "Its machines, maintenances and upgrades then go on there. Nothing that the old cluster held comes back."
    if dry_run:
        await actions.accept(store.client, cluster)
        output.say(f"Would accept {what}. {effect}")
        return
    confirm(f"{effect} Accept {what}?", yes)
    await actions.accept(store.client, cluster)
    done = f"Accepted {what}. To see which nodes it lacks: {cluster.command('check')}"
    if no_wait:
        output.say(done)
        return

    def judge(_: str, found: HostwardCluster | None) -> Verdict:
        if found is None:
            return Failed("It was deleted.")
        return Waiting() if found.has_changed else Done(done)

    await follow(store, HostwardCluster, [name], judge, seconds)
