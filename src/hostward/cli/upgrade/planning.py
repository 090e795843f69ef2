"""What an upgrade would do and what would stop it, worked out on the user's machine by the hub's own rules."""

from collections.abc import Sequence

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.releases import KubernetesRelease
from hostward.api.upgrades import ClusterUpgrade, Finding, UpgradeType
from hostward.base.clock import now
from hostward.base.text import counted, first_few
from hostward.bootstrap.distributions import releases_of
from hostward.cli import output
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.store import Store
from hostward.cli.workload import reaching
from hostward.hub.features.upgrades import runs
from hostward.hub.features.upgrades.members import Member, list_members
from hostward.hub.features.upgrades.plan import Plan, make_plan
from hostward.hub.features.upgrades.survey import control_plane_pods, patched_components, take_survey
from hostward.hub.workloads.connect import probe
from hostward.kube.client import Client
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden

_SHOWN = 50


async def plan_for(store: Store, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> Plan:
    found, releases = [], None
    try:
        releases = await store.client.list(KubernetesRelease)
    except Forbidden:
        found.append(
            Finding(reason="NotChecked", message="You may not read releases. The hub checks them.", stops=False)
        )
    target = upgrade.spec.target_version if upgrade.spec.type is UpgradeType.KUBERNETES else None
    unregistered = bool(target and releases is not None and not releases_of(target, releases))
    lock = await runs.read_upgrade_lock(store.client, cluster)
    entry = runs.running_upgrade(await runs.read_runs(store.client, store.namespace), lock)
    running = entry.upgrade if entry else None
    if running and running.name != upgrade.name:
        found.append(Finding(reason="Queued", message=f"It would wait for upgrade {running.name}.", stops=False))
    async with reaching(store, cluster) as workload:
        api, members = await probe(workload), await members_of(store, upgrade, workload)
        survey = await take_survey(workload, found, await patched_components(store.client, upgrade, cluster))
        plan = make_plan(upgrade, members, api, releases, survey, now())
    return _left_to_the_hub(plan, target) if target and unregistered else plan


def _left_to_the_hub(plan: Plan, version: str) -> Plan:
    message = (
        f"There is no release {version.removeprefix('v')} yet. The hub tries to register it when the upgrade starts."
    )
    others = [each for each in plan.findings if each.reason != "ReleaseMissing"]
    return replace(plan, findings=[*others, Finding(reason="ReleaseMissing", message=message, stops=False)])


async def members_of(store: Store, upgrade: ClusterUpgrade, workload: Client) -> Sequence[Member]:
    client, name = store.client, upgrade.spec.cluster
    hosts = {host.name: host for host in (decode_object(item, Host) for item in await visible_hosts(store))}
    machines = [each for each in await client.list(HostwardMachine, store.namespace) if each.cluster_name == name]
    maintenances = [each for each in await client.list(NodeMaintenance, store.namespace) if each.spec.cluster == name]
    return list_members(
        upgrade,
        await workload.list(Node),
        machines,
        hosts.get,
        await control_plane_pods(workload),
        maintenances,
        await runs.read_operations(client, upgrade),
    )


def show(plan: Plan) -> None:
    rows = [(number, *row) for number, row in enumerate(((t.node, t.group, t.version, t.does) for t in plan.order), 1)]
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
    left = [f"{len(names):,} {what}" for what, names in (("done", plan.done), ("skipped", plan.skipped)) if names]
    output.say(f"{counted(len(plan.order), 'node')} to upgrade{''.join(f', {each}' for each in left)}. {plan.pace}")
    for finding in plan.findings:
        output.say(f"{'STOPS' if finding.stops else 'Note'}: {finding.message}")
