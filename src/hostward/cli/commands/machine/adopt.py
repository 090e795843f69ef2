"""`hostward machine adopt`."""

from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from hostward.api.adoptions import MOST_NODES, Answer, Evidence, Match, Question
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine
from hostward.api.selectors import parse_selector
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.cli import changes, output
from hostward.cli.hub_port import call_hub
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout
from hostward.cli.shared.installs import judge_install
from hostward.cli.shared.nodes import Cluster, NodeSelector, choose_cluster
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.cli.waiting import follow
from hostward.hub.features.machines.actions import adopt as actions


async def adopt(
    store: Store,
    nodes: Annotated[list[str] | None, Argument(help="Left out: every node that has no machine.")] = None,
    cluster: Cluster = None,
    selector: NodeSelector = "",
    pool: Annotated[str, Option(help="The pool that takes the hosts.")] = "default",
    no_wait: NoWait = False,
    timeout: Timeout = "5m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Make machines of nodes that are running already on enrolled hosts. Nothing is installed or restarted."""
    seconds = parse_duration(timeout).total_seconds()
    target = await choose_cluster(store, cluster)
    actions.check_cluster(target)
    async with reaching(store, target) as workload:
        listed = await workload.list(Node, labels=str(parse_selector(selector)))
    existing = await store.client.list(HostwardMachine, store.namespace)
    names = {name.strip().lower() for name in nodes or ()}
    free = actions.nodes_without_machine(target, listed, names, existing)
    planned = await actions.plan(store.client, target, pool, free, await _ask_hub_for_hosts(store, free), existing)
    wanted, left_out = planned.machines, planned.left_out
    with output.aside_from(form):
        for name, why in left_out.items():
            output.warn(f"Node {name} is left out: {why}")
        if not (wanted or left_out):
            output.say(f"Every such node of cluster {target.name} has a machine.")

    pairs = ", ".join(f"{each.spec.adopt.node} as {each.name}" for each in wanted if each.spec.adopt is not None)
    if not (wanted and await changes.previewed(store, wanted, form, f"adopt {pairs}")):
        await actions.adopt(store.client, planned)
        with output.aside_from(form):
            if wanted and no_wait:
                output.say(f"Adopting {pairs}. See: hostward machine list")
            elif wanted:
                await follow(store, HostwardMachine, [machine.name for machine in wanted], judge_install, seconds)
        if form is not Format.TEXT:
            output.manifests([await store.find(HostwardMachine, each.name) or each for each in wanted], form)
    if left_out:
        message = f"Not adopted: {', '.join(left_out)}."
        if wanted or any(machine.cluster_name == target.name for machine in existing):
            raise PartialError(message)
        raise HostwardError(message)


async def _ask_hub_for_hosts(store: Store, nodes: Sequence[Node]) -> dict[str, Match]:
    found: dict[str, Match] = {}
    for start in range(0, len(nodes), MOST_NODES):
        infos = ((node.name, node.status.node_info) for node in nodes[start : start + MOST_NODES])
        evidence = tuple(Evidence(node=name, boot_id=info.boot_id, machine_id=info.machine_id) for name, info in infos)
        path = f"/v1/namespaces/{store.namespace}/adoptions"
        answer = await call_hub(store, "POST", path, Answer, Question(nodes=evidence))
        found |= {each.node: each for each in answer.matches}
    return found
