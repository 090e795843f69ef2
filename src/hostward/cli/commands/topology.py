"""See what runs on each host, and what breaks if it goes."""

import asyncio
import contextlib
import shutil
import subprocess
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from hostward.api.hosts import Host
from hostward.api.selectors import parse_selector
from hostward.base.clock import format_duration
from hostward.base.errors import HostwardError, InputError, PartialError
from hostward.base.text import counted, ending, first_few
from hostward.cli import output
from hostward.cli.hub_port import call_hub
from hostward.cli.main import new_app
from hostward.cli.options import AllTeams, Format, Output
from hostward.cli.shared.nodes import Cluster, choose_cluster
from hostward.cli.store import Store, command
from hostward.hub.features.capabilities.topology.dot import dot_of
from hostward.hub.features.capabilities.topology.impact import consequences, unread_kinds
from hostward.hub.features.capabilities.topology.model import ClusterImpact, Freshness, Graph, Impact, Topology
from hostward.hub.features.capabilities.topology.tree import tree_of
from hostward.kube.errors import Forbidden

app = new_app(no_args_is_help=True)

MAX_DRAWN = 2000
_DRAW_SECONDS = 120


class GraphFormat(StrEnum):
    """The output formats of `topology show`."""

    TREE = "tree"
    JSON = "json"
    YAML = "yaml"
    DOT = "dot"
    SVG = "svg"


@command(app, "show")
async def show(
    store: Store,
    cluster: Cluster = None,
    in_namespace: Annotated[
        list[str] | None, Option(metavar="NAMESPACE", help="Only this namespace of the cluster. Repeatable.")
    ] = None,
    around: Annotated[
        str, Option(metavar="KIND/[NAMESPACE/]NAME", help="Only what it rests on, and what rests on it.")
    ] = "",
    fold: Annotated[
        bool | None, Option("--fold/--no-fold", help="Show replicas as one. Default: so, but not in JSON and YAML.")
    ] = None,
    form: Annotated[GraphFormat, Option("--output", "-o", help="The form of the output.")] = GraphFormat.TREE,
) -> None:
    """Show a cluster, from its workloads down to their hosts. With -o json: {"nodes", "edges"}."""
    found = await choose_cluster(store, cluster)
    for_programs = form in (GraphFormat.JSON, GraphFormat.YAML)
    folds = not for_programs if fold is None else fold
    query = [("namespace", name.strip()) for names in in_namespace or () for name in names.split(",") if name.strip()]
    query += [("around", around), ("fold", str(folds).lower())]
    path = f"/v1/namespaces/{found.namespace}/clusters/{found.name}/topology"
    topology = await call_hub(store, "GET", path, Topology, query=query)
    if for_programs:
        return output.document(topology, Format(form.value))
    for warning in topology.warnings:
        output.warn(warning)
    if form is GraphFormat.TREE:
        lines = tree_of(Graph(topology.nodes, topology.edges))
        return output.say("\n".join([f"{next(lines)}  ({_age(topology)})", *lines]))
    text = dot_of(topology, f"Cluster {topology.cluster}, at {topology.as_of:%F %T %Z}").encode()
    if form is GraphFormat.SVG:
        text = await asyncio.to_thread(_render_svg, text, len(topology.nodes))
    return print(text.decode(), end="")


@command(app, "impact")
async def impact(
    store: Store,
    hosts: Annotated[list[str] | None, Argument(metavar="[HOST]...", help="Hosts, or nodes that have none.")] = None,
    selector: Annotated[str, Option("--selector", "-l", help="The hosts, or nodes, with these labels.")] = "",
    cluster: Annotated[str, Option(help="Only in this cluster. Default: in all.")] = "",
    all_teams: AllTeams = False,
    form: Output = Format.TEXT,
) -> None:
    """Say what breaks if some hosts go: workloads, Services, and the budgets that would block a drain."""
    if bool(hosts) == bool(selector.strip()):
        raise InputError("Name the hosts, or select them with -l, such as -l rack=r4.")
    team = store.namespace
    if all_teams or (not cluster and await _includes_other_teams(store, hosts or [], selector)):
        team = ""
    query = [("team", team), ("cluster", cluster), ("selector", selector), *(("host", name) for name in hosts or ())]
    found = await call_hub(store, "GET", "/v1/impact", Impact, query=query)
    where = f" of the team {team}" if team else ""
    if found.unmatched:
        raise InputError(
            f"There is no host{where}, and no node in a known topology, named {_name_some(found.unmatched)}."
        )
    if form is not Format.TEXT:
        output.document(found, form)
    else:
        parts = ["\n".join(_impact_lines(each)) for each in found.clusters]
        if found.idle:
            parts.append(f"In no cluster: {_name_some(found.idle)}.")
        if parts or not found.unknown:
            output.say("\n\n".join(parts) or f"No host or node{where} matches.")
    if found.unknown:
        causes = [f"What runs on {_name_some(each.hosts)} is not known. {each.message}" for each in found.unknown[:5]]
        if others := found.unknown[5:]:
            causes.append(f"The same goes for hosts in {counted(len(others), 'more cluster')}, which -o json lists.")
        raise (PartialError if found.clusters else HostwardError)(" ".join(causes))
    for each in found.clusters:
        if unread := unread_kinds(each):
            raise PartialError(f"More may break in the cluster {each.cluster}: {', '.join(unread)} is not being read.")


async def _includes_other_teams(store: Store, names: list[str], selector: str) -> bool:
    """Say whether the caller can see that some of these hosts are not the team's. A rack is seldom one team's alone."""
    wanted = parse_selector(selector)
    with contextlib.suppress(Forbidden):
        if names:
            hosts = list(filter(None, [await store.client.get(Host, name) for name in names]))
        else:
            hosts = [host for host in await store.client.list(Host) if wanted.matches(host.labels)]
        return any(not host.spec.pool or host.spec.pool.namespace != store.namespace for host in hosts)
    return False


def _impact_lines(lost: ClusterImpact) -> Iterator[str]:
    name = lost.cluster if lost.team == "default" else f"{lost.team}/{lost.cluster}"
    yield f"Cluster {name} ({_age(lost)}) loses {counted(len(lost.nodes), 'node')}: {_name_some(lost.nodes)}"
    yield from (f"  Warning: {warning}" for warning in lost.warnings)
    rows = [(each.effect, f"{each.kind} {each.namespace}/{each.name}", each.detail) for each in consequences(lost)]
    first, second = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    yield from (f"  {effect:{first}}  {what:{second}}  {why}" for effect, what, why in rows)
    if not rows:
        yield "  No pod is known to run there."


def _age(fresh: Freshness) -> str:
    if not fresh.live:
        return f"as it was {format_duration(fresh.age_seconds)} ago"
    return f"live but for {_name_some(fresh.unread)}" if fresh.unread else "live"


def _name_some(names: tuple[str, ...]) -> str:
    return first_few(names, 8)


def _render_svg(dot: bytes, count: int) -> bytes:
    if not (program := shutil.which("dot")):
        raise HostwardError("SVG is drawn by Graphviz, and its `dot` is not on PATH. Install graphviz, or use -o dot.")
    narrow = "Narrow it with --in-namespace or --around, or use -o dot."
    if count > MAX_DRAWN:
        raise InputError(f"The graph has {count:,} nodes, over the limit of {MAX_DRAWN:,} for a picture. {narrow}")
    try:
        done = subprocess.run([program, "-Tsvg"], input=dot, capture_output=True, timeout=_DRAW_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise HostwardError(f"Graphviz did not finish within {_DRAW_SECONDS} s. {narrow}") from None
    if done.returncode:
        raise HostwardError(f"Graphviz failed: {ending(done.stderr.decode(errors='replace'), 300)}")
    return done.stdout
