"""`hostward cluster enforce-policies`."""

from typing import Annotated

from typer import Option

from hostward.api.cluster_reasons import ClusterReason
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import find_condition
from hostward.api.network_policy import POLICY_ENFORCED, PolicyMode
from hostward.base.clock import parse_duration
from hostward.base.text import counted, first_few
from hostward.cli import output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import DryRun, NoWait, Timeout, Yes, confirm
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.clusters.actions import change as actions


async def enforce_policies(
    store: Store,
    name: ClusterName,
    off: Annotated[bool, Option("--off", help="Stop enforcing them, so that all traffic between pods passes.")] = False,
    yes: Yes = False,
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
) -> None:
    """Have the default pod network enforce the cluster's NetworkPolicies. A new cluster does so from the start."""
    seconds = parse_duration(timeout).total_seconds()
    cluster = await store.require(HostwardCluster, name, "cluster")
    actions.require_default_network(cluster)
    mode = PolicyMode.DISABLED if off else PolicyMode.ENFORCED
    if dry_run:
        await actions.set_policy_mode(store.client, cluster, mode)
    if cluster.policy_mode is not mode:
        change = f"stop enforcing the network policies of cluster {name}"
        if not off:
            change = f"enforce {await _describe_policies(store, cluster)} in cluster {name}"
        if dry_run:
            output.say(f"Would {change}.")
            return
        confirm(f"{change[0].upper()}{change[1:]}?", yes)
    elif dry_run:
        output.say(f"The network policies of cluster {name} are already {mode.lower()}.")
        return
    cluster = await actions.set_policy_mode(store.client, cluster, mode)
    if no_wait:
        output.say(f"The nodes of cluster {name} are being told. See: hostward status")
        return
    await follow(store, HostwardCluster, [name], lambda _, found: judge(found, cluster.metadata.generation), seconds)


async def _describe_policies(store: Store, cluster: HostwardCluster) -> str:
    async with reaching(store, cluster) as client:
        names = await actions.list_network_policies(client)
    return counted(len(names), "network policy") + (f" ({first_few(names, 10)})" if names else "")


def judge(cluster: HostwardCluster | None, generation: int) -> Verdict:
    """Judge whether the nodes have followed the cluster's spec at this generation."""
    if cluster is None or cluster.deleting:
        return Failed("It was deleted.")
    found = find_condition(cluster.status.conditions, POLICY_ENFORCED)
    if found is None or found.observed_generation < generation:
        return Waiting()
    if found.reason in (ClusterReason.ENFORCED, ClusterReason.DISABLED):
        return Done(found.message)
    return Failed(found.message) if found.reason == ClusterReason.AGENT_TOO_OLD else Waiting(found.message)
