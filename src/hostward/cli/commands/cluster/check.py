"""`hostward cluster check`."""

from typing import Annotated

from typer import Option

from hostward.api.checks import CheckReason, ClusterCheck, NodeTest, ResultReason
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import find_condition, ready_message
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.options import DryRun, Format, NoWait, Output
from hostward.cli.shared.nodes import choose_nodes
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.checks import actions
from hostward.kube.errors import KubeError

_NODES_IN_A_TABLE = 50
_HEADINGS = {
    NodeTest.POD_START: "POD START",
    NodeTest.POD_TO_POD: "POD TO POD",
    NodeTest.SERVICE: "SERVICE",
    NodeTest.DNS: "DNS",
    NodeTest.KUBELET: "KUBELET",
    NodeTest.NETWORK_POLICY: "NETWORK POLICY",
}


async def check(
    store: Store,
    name: ClusterName,
    nodes: Annotated[
        list[str] | None, Option("--node", metavar="NODE", help="Test only this node. It can be repeated.")
    ] = None,
    patience: Annotated[
        str, Option(metavar="DURATION", help="How long a test may keep failing before it counts as failed.")
    ] = actions.DEFAULT_PATIENCE,
    no_wait: NoWait = False,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait. The check is then stopped.")] = "15m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Test that pods start on each node, and that pod, Service, DNS and kubelet traffic passes."""
    seconds = parse_duration(timeout).total_seconds()
    cluster = await store.require(HostwardCluster, name, "cluster")
    wanted = actions.new_check(cluster, nodes or [], go_duration(patience), kept_for="1h" if no_wait else "5m")
    if wanted.spec.nodes:
        await choose_nodes(store, cluster, list(wanted.spec.nodes), "")
    which = counted(len(wanted.spec.nodes), "node") if nodes else "every node"
    if await changes.previewed(store, [wanted], form, f"start a test pod on {which} of cluster {name}"):
        return
    if no_wait:
        stored = await actions.start(store.client, wanted)
        with output.aside_from(form):
            output.say(f"It has begun. See: kubectl get clusterchecks.hostward.dev {stored.name} -n {stored.namespace}")
        if form is not Format.TEXT:
            output.manifests([stored], form)
        return
    ended = await run_check(store, wanted, seconds)
    for result in ended.status.results:
        if result.reason == ResultReason.NODE_MISSING and result.node in wanted.spec.nodes:
            raise InputError(f"Cluster {name} has no node {result.node}. See: hostward machine list")
    if form is Format.TEXT:
        _show(ended)
    else:
        output.manifests([ended], form)
    if ended.has_failed:
        raise HostwardError(f"Cluster {name} has failed its check. After mending that: {cluster.command('check')}")


async def run_check(store: Store, wanted: ClusterCheck, seconds: float) -> ClusterCheck:
    """Give the check with its results, once its pods are gone. It is deleted however this ends."""
    latest = wanted

    def judge(_: str, found: ClusterCheck | None) -> Verdict:
        nonlocal latest
        if found is None or found.deleting:
            return Failed("It was deleted.")
        latest = found
        ready = find_condition(found.status.conditions, "Ready")
        if found.has_ended:
            return Waiting() if found.metadata.finalizers else Done()
        if ready is None:
            return Waiting()
        return Waiting(ready.message) if ready.reason == CheckReason.RUNNING else Failed(ready.message)

    try:
        async with actions.running(store.client, wanted):
            await follow(store, ClusterCheck, [wanted.name], judge, seconds)
    except KubeError:
        raise
    except HostwardError:
        if not latest.has_ended:
            cause = ready_message(latest.status.conditions) or "No hub has looked at it. See: hostward status"
            raise HostwardError(f"The check was stopped before it had ended. {cause}") from None
    return latest


def _show(ended: ClusterCheck) -> None:
    """Print the results: a row for each node of a small cluster, or for each test of a large one."""
    status = ended.status
    outcomes = {(each.node, each.test): each.outcome for each in status.results}
    nodes = sorted({each.node for each in status.results})
    if len(nodes) > _NODES_IN_A_TABLE or len(outcomes) < sum(t.passed + t.failed + t.not_checked for t in status.tests):
        counts = ((each.test, each.passed, each.failed, each.not_checked) for each in status.tests)
        output.table(["TEST", "PASSED", "FAILED", "NOT CHECKED"], counts)
    elif nodes:
        tests = [test for test in NodeTest if (nodes[0], test) in outcomes]
        headings = ["NODE", *(_HEADINGS[test] for test in tests)]
        output.table(headings, ([node, *(outcomes[node, test] for test in tests)] for node in nodes))
    output.say(ready_message(status.conditions))
