"""What a user can do with an upgrade: plan it, start it, steer it, and delete it.

With a dry-run client, each action makes the same checks and sends the same writes, and the store keeps none.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Node, Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import find_condition
from hostward.api.names import ATTEMPT, FORCE_DELETE, attempt_of
from hostward.api.releases import KubernetesRelease
from hostward.api.upgrade_reasons import UpgradeReason, WarningReason
from hostward.api.upgrades import RETRY_NODES, ClusterUpgrade, NodeReport, UpgradeType
from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.bootstrap.distributions import releases_of
from hostward.hub.features.upgrades import runs
from hostward.hub.features.upgrades.findings import warn
from hostward.hub.features.upgrades.members import Member, list_members
from hostward.hub.features.upgrades.plan import Plan, make_plan
from hostward.hub.features.upgrades.reports import report_on, report_on_operation
from hostward.hub.features.upgrades.survey import control_plane_pods, patched_components, take_survey
from hostward.hub.runtime import user_secrets
from hostward.hub.workloads.connect import probe
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden, NotFound

_FIXED_FIELDS = ("cluster", "type", "target_version", "node_selector", "script")


@dataclass(frozen=True)
class ClusterView:
    """What a user needs in order to look at an upgrade's nodes without the hub."""

    workload: Client
    """A client for the upgrade's cluster."""
    hosts: Mapping[str, Host]
    """The hosts that the user may see, by name."""


async def plan(client: Client, upgrade: ClusterUpgrade, cluster: HostwardCluster, view: ClusterView) -> Plan:
    """Work out what an upgrade would do and what would stop it, by the controller's own rules. Nothing is changed."""
    notes, releases = [], None
    try:
        releases = await client.list(KubernetesRelease)
    except Forbidden:
        notes.append(warn(WarningReason.NOT_CHECKED, "You may not read releases. The hub checks them."))
    lock = await runs.read_upgrade_lock(client, cluster)
    running = runs.running_upgrade(await runs.read_runs(client, upgrade.namespace), lock)
    if running and running.upgrade.name != upgrade.name:
        notes.append(warn(UpgradeReason.QUEUED, f"It would wait for upgrade {running.upgrade.name}."))
    api_version = await probe(view.workload)
    members = await _read_members(client, upgrade, view)
    survey = await take_survey(view.workload, notes, await patched_components(client, upgrade, cluster))
    made = make_plan(upgrade, members, api_version, releases, survey, now())

    target = upgrade.spec.target_version if upgrade.spec.type is UpgradeType.KUBERNETES else None
    if not target or releases is None or releases_of(target, releases):
        return made
    message = (
        f"There is no release {target.removeprefix('v')} yet. The hub tries to register it when the upgrade starts."
    )
    others = [finding for finding in made.findings if finding.reason != UpgradeReason.RELEASE_MISSING]
    return replace(made, findings=[*others, warn(UpgradeReason.RELEASE_MISSING, message)])


async def is_current(client: Client, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> bool:
    """Whether the cluster's nodes, as they are now, say something about this upgrade: no later one has begun."""
    entry = await runs.read_run(client, upgrade)
    return entry.run.started_at is None or entry.has_lock(await runs.read_upgrade_lock(client, cluster))


async def live_node_reports(client: Client, upgrade: ClusterUpgrade, view: ClusterView) -> list[NodeReport]:
    """Report on each of an upgrade's nodes as its cluster shows it now."""
    return [report_on(member) for member in await _read_members(client, upgrade, view) if member.selected]


async def node_reports(client: Client, upgrade: ClusterUpgrade, live: Sequence[NodeReport]) -> list[NodeReport]:
    """Report on every node of an upgrade. With no `live` reports, the stored operations are used."""
    reports = live or [report_on_operation(each) for each in await runs.read_operations(client, upgrade)]
    by_node = {report.node: report for report in reports}
    for name, state in upgrade.status.node_names.states().items():
        by_node.setdefault(name, NodeReport(node=name, state=state))
    by_node |= {report.node: report for report in upgrade.status.nodes}
    return list(by_node.values())


def script_secret(upgrade: ClusterUpgrade, script: bytes | None) -> Secret | None:
    """Make the Secret that holds an upgrade's script."""
    if not (script and upgrade.spec.script):
        return None
    return user_secrets.new_secret(upgrade.namespace, upgrade.spec.script.secret_name, {SECRET_KEY: script})


async def check_new(client: Client, wanted: ClusterUpgrade, script: bytes | None) -> None:
    """Refuse a new upgrade whose script would replace someone else's Secret."""
    if secret := script_secret(wanted, script):
        await user_secrets.check_secret(client, secret)


async def create(client: Client, wanted: ClusterUpgrade, script: bytes | None) -> ClusterUpgrade:
    """Store a new upgrade. Its script is stored first, so that the hub never finds that missing."""
    secret = script_secret(wanted, script)
    if secret:
        await user_secrets.put_secret(client, secret)
    stored = await client.create(wanted)
    if secret:
        await user_secrets.put_secret(client, user_secrets.owned_by(secret, stored))
    return stored


async def check_same_job(client: Client, found: ClusterUpgrade, wanted: ClusterUpgrade, script: bytes | None) -> None:
    """Refuse to start an existing upgrade again with another target, selector or script."""
    if any(getattr(found.spec, field) != getattr(wanted.spec, field) for field in _FIXED_FIELDS):
        raise InputError(f"Upgrade {found.name} exists, for another job. Give another --name.")
    secret = script_secret(found, script)
    stored = await client.get(Secret, secret.name, secret.namespace) if secret else None
    if secret and stored and stored.data != secret.data:
        raise InputError(f"Upgrade {found.name} has another script. See: {found.command('retry', '--script', 'FILE')}")


async def is_over(client: Client, upgrade: ClusterUpgrade) -> bool:
    """Whether an upgrade has ended or is being deleted."""
    return upgrade.deleting or await runs.read_outcome(client, upgrade) is not None


async def change(
    client: Client, found: ClusterUpgrade, fields: Mapping[str, Any], skips: Sequence[str]
) -> ClusterUpgrade:
    """Give an existing upgrade new limits, and further nodes to skip. `fields` is a merge patch of the spec."""
    spec = {name: value for name, value in fields.items() if name not in ("script", "nodeSelector")}
    spec["skipNodes"] = list(dict.fromkeys([*found.spec.skip_nodes, *skips])) or None
    return await client.patch(found, {"spec": spec}, checked=False)


async def pause(client: Client, upgrade: ClusterUpgrade) -> ClusterUpgrade:
    """Begin no further node."""
    return await _patch_unless_ended(client, upgrade, {"paused": True})


async def resume(client: Client, upgrade: ClusterUpgrade, max_failed: int | None = None) -> ClusterUpgrade:
    """End a pause, and perhaps set a new limit of failed nodes."""
    limit = {} if max_failed is None else {"maxFailed": max_failed}
    return await _patch_unless_ended(client, upgrade, {"paused": False, **limit})


async def abort(client: Client, upgrade: ClusterUpgrade) -> ClusterUpgrade:
    """End an upgrade for good, once the nodes that are being upgraded are back."""
    return await _patch_unless_ended(client, upgrade, {"abort": True})


async def skip(
    client: Client, upgrade: ClusterUpgrade, names: Sequence[str], nodes: Sequence[NodeReport]
) -> ClusterUpgrade:
    """Leave nodes out. `nodes` are all of the upgrade's, from `node_reports`."""
    known = {report.node for report in nodes}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"Upgrade {upgrade.name} has no node {unknown[0]}.")
    skips = list(dict.fromkeys([*upgrade.spec.skip_nodes, *names]))
    return await _patch_unless_ended(client, upgrade, {"skipNodes": skips})


async def retry(
    client: Client, upgrade: ClusterUpgrade, names: Sequence[str], script: bytes | None, nodes: Sequence[NodeReport]
) -> ClusterUpgrade | None:
    """Try the named nodes again, or all that have failed. Gives None if there is nothing to retry."""
    if script and not upgrade.spec.script:
        raise InputError(f"Upgrade {upgrade.name} runs kubeadm, and no script.")
    failed = [report.node for report in nodes if report.failed]
    if others := [name for name in names if name not in (*failed, *upgrade.spec.skip_nodes)]:
        raise InputError(f"{others[0]} is not among the failed or skipped nodes of upgrade {upgrade.name}.")
    if not (failed or names or script or reason_of(upgrade) == UpgradeReason.MACHINE_DELETED):
        return None
    entry = await runs.read_run(client, upgrade)
    if entry.run.outcome:
        cluster = await client.get(HostwardCluster, upgrade.spec.cluster, upgrade.namespace)
        if not entry.may_be_retried(await runs.read_upgrade_lock(client, cluster)):
            raise _has_ended(upgrade)
    if secret := script_secret(upgrade, script):
        await user_secrets.put_secret(client, user_secrets.owned_by(secret, upgrade))
    annotations = {ATTEMPT: str(attempt_of(upgrade) + 1), RETRY_NODES: ",".join(names) or None}
    patch: dict[str, Any] = {"metadata": {"annotations": annotations}}
    if set(names) & set(upgrade.spec.skip_nodes):
        patch["spec"] = {"skipNodes": [name for name in upgrade.spec.skip_nodes if name not in names] or None}
    return await client.patch(upgrade, patch, checked=False)


async def delete(client: Client, upgrade: ClusterUpgrade, *, force: bool = False) -> None:
    """Delete an upgrade, which aborts it. With `force`, its nodes are uncordoned whatever state they are in."""
    await client.delete(upgrade)
    if force:
        with contextlib.suppress(NotFound):  # it had nothing to wait for
            await client.patch(upgrade, {"metadata": {"annotations": {FORCE_DELETE: "true"}}}, checked=False)


def reason_of(upgrade: ClusterUpgrade) -> str:
    """Give the reason of an upgrade's Ready condition, or nothing if the hub has not looked at it yet."""
    ready = find_condition(upgrade.status.conditions, "Ready")
    return ready.reason if ready else ""


async def _patch_unless_ended(client: Client, upgrade: ClusterUpgrade, spec: Mapping[str, Any]) -> ClusterUpgrade:
    if await runs.read_outcome(client, upgrade):
        raise _has_ended(upgrade)
    return await client.patch(upgrade, {"spec": spec}, checked=False)


def _has_ended(upgrade: ClusterUpgrade) -> InputError:
    return InputError(f"Upgrade {upgrade.name} has ended. Start another, with --name.")


async def _read_members(client: Client, upgrade: ClusterUpgrade, view: ClusterView) -> list[Member]:
    team, cluster = upgrade.namespace, upgrade.spec.cluster
    machines = [each for each in await client.list(HostwardMachine, team) if each.cluster_name == cluster]
    maintenances = [each for each in await client.list(NodeMaintenance, team) if each.spec.cluster == cluster]
    nodes, pods = await view.workload.list(Node), await control_plane_pods(view.workload)
    operations = await runs.read_operations(client, upgrade)
    return list_members(upgrade, nodes, machines, view.hosts.get, pods, maintenances, operations)
