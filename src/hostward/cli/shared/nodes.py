"""Finds the cluster and the nodes that a command is about. Only a cluster knows its nodes, so it is asked."""

import re
from typing import Annotated

from typer import Option

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.selectors import parse_selector
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import first_few, quoted
from hostward.cli import output
from hostward.cli.arguments import Names
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store

Cluster = Annotated[str | None, Option(help="The cluster. Default: the team's only one."), Names(("HostwardCluster",))]
NodeSelector = Annotated[str, Option("--selector", "-l", help="The nodes with these labels, as in kubectl.")]

_NODE_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


async def choose_cluster(store: Store, name: str | None) -> HostwardCluster:
    """Find the named cluster, or else the team's only one."""
    if name:
        return await store.require(HostwardCluster, name, "cluster")
    clusters = await store.client.list(HostwardCluster, store.namespace)
    if not clusters:
        await store.require_team()
    if len(clusters) != 1:
        choice = f"Give --cluster, with one of: {first_few([each.name for each in clusters], 20)}"
        raise InputError(choice if clusters else f"The team {store.namespace} has no cluster.")
    return clusters[0]


async def choose_nodes(store: Store, cluster: HostwardCluster, names: list[str], selector: str) -> list[str]:
    """List the named or selected nodes. If this machine cannot reach the cluster, the hub checks the names later."""
    if bool(names) == bool(selector.strip()):
        raise InputError("Name the nodes, or give --selector, but not both.")
    wanted = parse_selector(selector)
    names = list(dict.fromkeys(name.strip().lower() for name in names))
    if invalid := [name for name in names if not _NODE_NAME.fullmatch(name)]:
        raise InputError(f"{quoted(invalid[0])} cannot be the name of a node.")
    try:
        async with reaching(store, cluster) as workload:
            missing = [name for name in names if await workload.get(Node, name) is None]
            found = names or [node.name for node in await workload.list(Node, labels=str(wanted))]
    except HostwardError as error:
        if names:
            output.warn(f"The names of the nodes cannot be checked. {describe(error)}")
            return names
        raise HostwardError(f"Cannot list the nodes of {cluster.name}, so name them. {describe(error)}") from None
    if missing or not found:
        raise InputError(f"Cluster {cluster.name} has no node {', '.join(missing) or f'with the labels {wanted}'}.")
    return found
