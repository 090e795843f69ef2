"""Gets an upgrade's plan on the user's machine, and prints it."""

import contextlib
from collections.abc import AsyncIterator

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.upgrades import ClusterUpgrade
from hostward.base.text import counted, first_few
from hostward.cli import output
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.shared.workload import reaching
from hostward.cli.store import Store
from hostward.hub.features.upgrades import actions
from hostward.hub.features.upgrades.plan import Plan
from hostward.kube.codec import decode_object

_SHOWN = 50


@contextlib.asynccontextmanager
async def viewing(store: Store, cluster: HostwardCluster) -> AsyncIterator[actions.ClusterView]:
    """Connect to a cluster, and list the hosts that the user may see."""
    async with reaching(store, cluster) as workload:
        hosts = (decode_object(item, Host) for item in await visible_hosts(store))
        yield actions.ClusterView(workload, {host.name: host for host in hosts})


async def plan_for(store: Store, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> Plan:
    """Plan an upgrade. Raises if this machine cannot reach the cluster."""
    async with viewing(store, cluster) as view:
        return await actions.plan(store.client, upgrade, cluster, view)


def show_plan(plan: Plan) -> None:
    """Print the order of the nodes, the changes to their components, and the findings."""
    rows = [(number, each.node, each.group, each.version, each.does) for number, each in enumerate(plan.order, 1)]
    if rows:
        output.table(("ORDER", "NODE", "GROUP", "RUNS", "JOB"), rows[:_SHOWN])
        if rows[_SHOWN:]:
            output.say(f"and {len(rows) - _SHOWN:,} more. For all: -o json")
        output.say("")
    nodes_by_change: dict[tuple[str, str], list[str]] = {}
    for each in plan.changes:
        nodes_by_change.setdefault((each.component, each.change), []).append(each.node)
    if nodes_by_change:
        changes = [(component, first_few(nodes, 3), what) for (component, what), nodes in nodes_by_change.items()]
        output.table(("COMPONENT", "NODES", "THE UPGRADE"), sorted(changes, key=lambda row: row[0]))
        output.say("")
    counts = [f"{counted(len(plan.order), 'node')} to upgrade"]
    counts += [f"{len(names):,} {what}" for what, names in (("done", plan.done), ("skipped", plan.skipped)) if names]
    output.say(f"{', '.join(counts)}. {plan.pace}")
    for finding in plan.findings:
        output.say(f"{'STOPS' if finding.stops else 'Note'}: {finding.message}")
