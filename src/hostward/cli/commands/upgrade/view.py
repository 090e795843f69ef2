"""Prints an upgrade's state, once or as it changes."""

import contextlib
from collections.abc import Iterable

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import ready_message
from hostward.api.upgrade_reasons import UpgradeReason
from hostward.api.upgrades import ClusterUpgrade, NodeReport, NodeState, UpgradePhase
from hostward.base.clock import format_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.base.text import CUT
from hostward.cli import output
from hostward.cli.commands.upgrade.plan import viewing
from hostward.cli.options import Format
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Verdict, Waiting, follow
from hostward.hub.features.upgrades import actions
from hostward.hub.features.upgrades.actions import reason_of

_ENDS = (UpgradePhase.SUCCEEDED, UpgradePhase.FAILED, UpgradePhase.HALTED)


def summary(upgrade: ClusterUpgrade) -> str:
    """Count an upgrade's nodes by state, in one line."""
    status = upgrade.status
    counts = {"done": status.succeeded, "under way": status.active, "failed": status.failed}
    counts |= {"skipped": status.skipped, upgrade.waiting_words: status.waiting}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == "done")


def show(upgrade: ClusterUpgrade, nodes: Iterable[NodeReport]) -> None:
    """Print an upgrade's state, and a table of these nodes."""
    job = upgrade.spec.target_version or "a script"
    output.say(f"{upgrade.name} ({upgrade.spec.cluster}, {job}) is {upgrade.status.phase or 'new'}: {summary(upgrade)}")
    if reason_of(upgrade) != UpgradeReason.PROGRESSING:
        output.say(ready_message(upgrade.status.conditions))
    if rows := [_row(node) for node in nodes]:
        output.say("")
        output.table(("NODE", "STATE", "SINCE", "TOOK", "DETAIL"), rows)


async def every_node(store: Store, upgrade: ClusterUpgrade) -> list[NodeReport]:
    """Report on every node: live if the cluster answers and no later upgrade has begun, or else from the records."""
    live: list[NodeReport] = []
    with contextlib.suppress(HostwardError):
        cluster = await store.require(HostwardCluster, upgrade.spec.cluster, "cluster")
        if await actions.is_current(store.client, upgrade, cluster):
            async with viewing(store, cluster) as view:
                live = await actions.live_node_reports(store.client, upgrade, view)
    return await actions.node_reports(store.client, upgrade, live)


async def watch(store: Store, name: str, seconds: float) -> ClusterUpgrade:
    """Print each change, until the upgrade has ended or needs a person."""
    printed: dict[str, str] = {}
    last: list[ClusterUpgrade | None] = []

    def judge(_: str, upgrade: ClusterUpgrade | None) -> Verdict:
        last[:] = [upgrade]
        if upgrade is None or not upgrade.is_observed:
            return Waiting() if upgrade else Done()
        if upgrade.status.phase in _ENDS or upgrade.status.findings:
            return Done()
        lines = {node.node: f"{node.state}. {node.message}".strip() for node in upgrade.status.nodes}
        detail = (
            "" if reason_of(upgrade) == UpgradeReason.PROGRESSING else f". {ready_message(upgrade.status.conditions)}"
        )
        for subject, line in {name: summary(upgrade) + detail, **lines}.items():
            if printed.get(subject) != line:
                output.note(f"{subject}: {line}")
            printed[subject] = line
        return Waiting()

    await follow(store, ClusterUpgrade, [name], judge, seconds)
    if last[0] is None:
        raise HostwardError(f"Upgrade {name} was deleted.")
    return last[0]


def raise_unless_succeeded(upgrade: ClusterUpgrade) -> None:
    """Raise the error that gives the command its exit code, unless the upgrade has succeeded."""
    if upgrade.status.phase is not UpgradePhase.SUCCEEDED:
        state = {UpgradePhase.HALTED: "has halted", UpgradePhase.FAILED: "has failed"}
        what = state.get(upgrade.status.phase or UpgradePhase.PENDING, "waits until its checks pass")
        raise (PartialError if upgrade.status.succeeded else HostwardError)(f"Upgrade {upgrade.name} {what}.")


def _row(node: NodeReport) -> tuple[str, ...]:
    state = f"{node.state} (failed)" if node.failed and node.state is not NodeState.FAILED else node.state
    took = ""
    if node.started_at and node.ended_at:
        took = format_duration((node.ended_at - node.started_at).total_seconds())
    detail, _, more = node.message.strip().partition("\n")
    return node.node, state, output.age(node.since), took, f"{detail} {CUT}" if more else detail


async def follow_up(store: Store, upgrade: ClusterUpgrade, done: str, seconds: float | None, form: Format) -> None:
    """Follow an upgrade for that many seconds, if any, and print it."""
    if seconds is not None:
        upgrade = await watch(store, upgrade.name, seconds)
    if form is not Format.TEXT:
        output.manifests([upgrade], form)
    elif seconds is None:
        output.say(f"{done} To follow it: {upgrade.command('status', '--watch')}")
    else:
        show(upgrade, upgrade.status.nodes)
    if seconds is not None:
        raise_unless_succeeded(upgrade)
