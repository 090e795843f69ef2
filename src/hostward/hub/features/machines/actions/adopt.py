"""Chooses the running nodes to adopt, and creates their machines."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hostward.api.adoptions import Match
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import is_condition_true
from hostward.base.errors import InputError
from hostward.hub.runtime.new_machines import (
    adopting_machine,
    require_pool,
)
from hostward.kube.client import Client

_NO_HOST = "no online host that this team may take reports its boot id. Is the host enrolled and approved?"


@dataclass(frozen=True)
class AdoptionPlan:
    """What becomes of each node that has no machine."""

    machines: Sequence[HostwardMachine]
    """The machines to create or, where an earlier run has created them, to wait for."""
    new_machines: Sequence[HostwardMachine]
    left_out: Mapping[str, str]
    """For each other node, why it gets no machine."""


def check_cluster(cluster: HostwardCluster) -> None:
    """Raise if the cluster's machines are not Hostward's to create."""
    if cluster.owner_name:
        raise InputError(f"Cluster {cluster.name} is Cluster API's, which makes its machines.")


def nodes_without_machine(
    cluster: HostwardCluster, nodes: Sequence[Node], names: Collection[str], machines: Sequence[HostwardMachine]
) -> list[Node]:
    """Pick the named nodes, or all with no names, that none of the team's `machines` has yet."""
    if missing := set(names) - {node.name for node in nodes}:
        raise InputError(f"Cluster {cluster.name} has no node {', '.join(sorted(missing))}.")
    taken = {machine.spec.provider_id for machine in machines if machine.cluster_name == cluster.name}
    return [node for node in nodes if (not names or node.name in names) and taken.isdisjoint(node.ids)]


async def plan(
    client: Client,
    cluster: HostwardCluster,
    pool: str,
    nodes: Sequence[Node],
    matches: Mapping[str, Match],
    machines: Sequence[HostwardMachine],
) -> AdoptionPlan:
    """Make a machine for each node that the hub has matched to a usable host. It writes nothing."""
    existing = {machine.name: machine for machine in machines}
    wanted: dict[str, HostwardMachine] = {}
    left_out = {}
    # If two Nodes report one host, the one that is Ready gets it.
    for node in sorted(nodes, key=lambda node: not is_condition_true(node.status.conditions, "Ready")):
        match = matches.get(node.name)
        if match is None:
            left_out[node.name] = _NO_HOST
            continue
        role = Role.CONTROL_PLANE if node.has_role("control-plane", "master") else Role.WORKER
        machine = adopting_machine(cluster.key, match.host, match.pool or pool, node.name, role)
        stored = existing.get(machine.name)
        if stored and (stored.deleting or stored.spec.adopt is None or stored.cluster_name != cluster.name):
            left_out[node.name] = f"there is a machine {stored.name} already."
        elif machine.name in wanted:
            left_out[node.name] = f"another Node reports the same host, {match.host}."
        elif match.obstacle and not stored:
            left_out[node.name] = f"its host {match.host} is {match.obstacle}."
        else:
            wanted[machine.name] = machine
    for name in {machine.spec.pool for machine in wanted.values()}:
        await require_pool(client, cluster.namespace, name)
    new = [machine for machine in wanted.values() if machine.name not in existing]
    return AdoptionPlan(list(wanted.values()), new, left_out)


async def adopt(client: Client, planned: AdoptionPlan) -> None:
    """Create the machines that do not exist yet."""
    for machine in planned.new_machines:
        await client.create(machine)
