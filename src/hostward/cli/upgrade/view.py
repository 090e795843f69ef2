"""Showing an upgrade, once or as it goes."""

import contextlib
from collections.abc import Iterable

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import find_condition, ready_message
from hostward.api.upgrades import ClusterUpgrade, NodeReport, NodeState, UpgradePhase
from hostward.base.clock import format_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.base.text import CUT
from hostward.cli import output
from hostward.cli.options import Format
from hostward.cli.store import Store
from hostward.cli.upgrade.planning import members_of
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.cli.workload import reaching
from hostward.hub.features.upgrades import runs
from hostward.hub.features.upgrades.reports import report_on, report_on_operation

_ENDS = (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED, UpgradePhase.HALTED)


def summary(upgrade: ClusterUpgrade) -> str:
    status = upgrade.status
    counts = {"done": status.succeeded, "under way": status.active, "failed": status.failed}
    counts |= {"skipped": status.skipped, upgrade.waiting_words: status.waiting}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == "done")


def reason_of(upgrade: ClusterUpgrade) -> str:
    ready = find_condition(upgrade.status.conditions, "Ready")
    return ready.reason if ready else ""


def show(upgrade: ClusterUpgrade, nodes: Iterable[NodeReport]) -> None:
    job = upgrade.spec.target_version or "a script"
    output.say(f"{upgrade.name} ({upgrade.spec.cluster}, {job}) is {upgrade.status.phase or 'new'}: {summary(upgrade)}")
    if reason_of(upgrade) != "Progressing":
        output.say(ready_message(upgrade.status.conditions))
    if rows := [_row(node) for node in nodes]:
        output.say("")
        output.table(("NODE", "STATE", "SINCE", "TOOK", "DETAIL"), rows)


async def every_node(store: Store, upgrade: ClusterUpgrade) -> list[NodeReport]:
    """If the cluster does not answer, or a later upgrade has come to it, then those that this one has recorded."""
    members = []
    with contextlib.suppress(HostwardError):
        cluster = await store.require(HostwardCluster, upgrade.spec.cluster, "cluster")
        entry = await runs.read_run(store.client, upgrade)
        if entry.has_lock(await runs.read_upgrade_lock(store.client, cluster)) or not entry.run.started_at:
            async with reaching(store, cluster) as workload:
                members = [member for member in await members_of(store, upgrade, workload) if member.selected]
    found = {member.name: report_on(member) for member in members}
    if not members:
        operations = await runs.read_operations(store.client, upgrade)
        found = {operation.spec.node: report_on_operation(operation) for operation in operations}
    for name, state in upgrade.status.node_names.states().items():
        found.setdefault(name, NodeReport(node=name, state=state))
    return list((found | {node.node: node for node in upgrade.status.nodes}).values())


async def watch(store: Store, name: str, seconds: float) -> ClusterUpgrade:
    """Print each change, until it has ended or needs a person."""
    said: dict[str, str] = {}
    last: list[ClusterUpgrade | None] = []

    def judge(_: str, upgrade: ClusterUpgrade | None) -> Verdict:
        last[:] = [upgrade]
        if upgrade is None or not upgrade.is_observed:
            return Waiting() if upgrade else Done()
        if upgrade.status.phase in _ENDS or upgrade.status.findings:
            return Done()
        lines = {node.node: f"{node.state}. {node.message}".strip() for node in upgrade.status.nodes}
        detail = "" if reason_of(upgrade) == "Progressing" else f". {ready_message(upgrade.status.conditions)}"
        for subject, line in {name: summary(upgrade) + detail, **lines}.items():
            if said.get(subject) != line:
                output.note(f"{subject}: {line}")
            said[subject] = line
        return Waiting()

    await follow(store, ClusterUpgrade, [name], judge, seconds)
    if last[0] is None:
        raise HostwardError(f"Upgrade {name} was deleted.")
    return last[0]


def exit_as(upgrade: ClusterUpgrade) -> None:
    if upgrade.status.phase is not UpgradePhase.SUCCEEDED:
        state = {UpgradePhase.HALTED: "has halted", UpgradePhase.FAILED: "has failed"}
        what = state.get(upgrade.status.phase or UpgradePhase.PENDING, "waits until its checks pass")
        raise (PartialError if upgrade.status.succeeded else HostwardError)(f"Upgrade {upgrade.name} {what}.")


def _row(node: NodeReport) -> tuple[str, ...]:
    state = f"{node.state} (failed)" if node.failed and node.state is not NodeState.FAILED else node.state
    took = (
        format_duration((node.ended_at - node.started_at).total_seconds()) if node.ended_at and node.started_at else ""
    )
    detail, _, more = node.message.strip().partition("\n")
    return node.node, state, output.age(node.since), took, f"{detail} {CUT}" if more else detail


async def follow_up(store: Store, upgrade: ClusterUpgrade, done: str, seconds: float | None, form: Format) -> None:
    if seconds is not None:
        upgrade = await watch(store, upgrade.name, seconds)
    if form is not Format.TEXT:
        output.manifests([upgrade], form)
    elif seconds is None:
        output.say(f"{done} To follow it: {upgrade.command('status', '--watch')}")
    else:
        show(upgrade, upgrade.status.nodes)
    if seconds is not None:
        exit_as(upgrade)
