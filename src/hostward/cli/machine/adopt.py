"""`hostward machine adopt`."""

from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from hostward.api.adoptions import MOST_NODES, Answer, Evidence, Match, Question
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import is_condition_true
from hostward.api.selectors import parse_selector
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, PartialError
from hostward.cli import changes, output
from hostward.cli.hub_port import call_hub
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout
from hostward.cli.shared.installs import adopter, judge_install, require_pool
from hostward.cli.shared.nodes import Cluster, NodeSelector, choose_cluster
from hostward.cli.store import Store
from hostward.cli.waiting import follow
from hostward.cli.workload import reaching

_NO_HOST = "no online host that this team may take reports its boot id. Is the host enrolled and approved?"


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
    seconds, found = parse_duration(timeout).total_seconds(), await choose_cluster(store, cluster)
    if found.owner_name:
        raise InputError(f"Cluster {found.name} is Cluster API's, which makes its machines.")
    async with reaching(store, found) as workload:
        listed = await workload.list(Node, labels=str(parse_selector(selector)))
    names = {name.strip().lower() for name in nodes or ()}
    if missing := names - {node.name for node in listed}:
        raise InputError(f"Cluster {found.name} has no node {', '.join(sorted(missing))}.")
    team = await store.client.list(HostwardMachine, store.namespace)
    own = [machine for machine in team if machine.cluster_name == found.name]
    known = {machine.spec.provider_id for machine in own}
    free = [node for node in listed if node.name in (names or {node.name}) and known.isdisjoint(node.ids)]
    wanted, left = _sort_out(store, found.name, pool, free, await _matches(store, free), team)
    for name in {machine.spec.pool for machine in wanted}:
        await require_pool(store, name)
    with output.aside_from(form):
        for name, why in left.items():
            output.warn(f"Node {name} is left out: {why}")
        if not (wanted or left):
            output.say(f"Every such node of cluster {found.name} has a machine.")
    pairs = ", ".join(f"{m.spec.adopt and m.spec.adopt.node} as {m.name}" for m in wanted)
    if not (wanted and await changes.previewed(store, wanted, form, f"adopt {pairs}")):
        for machine in wanted:
            if machine.name not in {each.name for each in own}:
                await store.client.create(machine)
        with output.aside_from(form):
            if wanted and no_wait:
                output.say(f"Adopting {pairs}. See: hostward machine list")
            elif wanted:
                await follow(store, HostwardMachine, [machine.name for machine in wanted], judge_install, seconds)
        if form is not Format.TEXT:
            output.manifests([await store.find(HostwardMachine, each.name) or each for each in wanted], form)
    if left:
        raise (PartialError if wanted or own else HostwardError)(f"Not adopted: {', '.join(left)}.")


async def _matches(store: Store, nodes: Sequence[Node]) -> dict[str, Match]:
    found: dict[str, Match] = {}
    for start in range(0, len(nodes), MOST_NODES):
        infos = ((node.name, node.status.node_info) for node in nodes[start : start + MOST_NODES])
        shown = tuple(Evidence(node=name, boot_id=info.boot_id, machine_id=info.machine_id) for name, info in infos)
        path = f"/v1/namespaces/{store.namespace}/adoptions"
        found |= {
            each.node: each for each in (await call_hub(store, "POST", path, Answer, Question(nodes=shown))).matches
        }
    return found


def _sort_out(
    store: Store, cluster: str, pool: str, nodes: Sequence[Node], matches: dict[str, Match], team: list[HostwardMachine]
) -> tuple[list[HostwardMachine], dict[str, str]]:
    """The machines to make or to wait for, and why each other node gets none."""
    wanted, left, existing = dict[str, HostwardMachine](), {}, {machine.name: machine for machine in team}
    for node in sorted(nodes, key=lambda node: not is_condition_true(node.status.conditions, "Ready")):
        if (match := matches.get(node.name)) is None:
            left[node.name] = _NO_HOST
            continue
        role = Role.CONTROL_PLANE if node.has_role("control-plane", "master") else Role.WORKER
        machine = adopter(store, cluster, match.host, match.pool or pool, node.name, role)
        before = existing.get(machine.name)
        if before and (before.deleting or before.spec.adopt is None or before.cluster_name != cluster):
            left[node.name] = f"there is a machine {before.name} already."
        elif machine.name in wanted:
            left[node.name] = f"another Node reports the same host, {match.host}."
        elif match.obstacle and not before:
            left[node.name] = f"its host {match.host} is {match.obstacle}."
        else:
            wanted[machine.name] = machine
    return list(wanted.values()), left
