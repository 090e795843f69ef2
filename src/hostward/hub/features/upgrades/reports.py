"""Builds the part of an upgrade's status that is about its nodes. Pure."""

from datetime import datetime
from typing import Any

from hostward.api.meta import ready_message
from hostward.api.operations import NodeOperation, OperationState, Progress
from hostward.api.tasks import HostTask
from hostward.api.upgrade_reasons import NodeReason
from hostward.api.upgrades import NAMED_NODES, SHOWN_NODES, NodeNames, NodeReport, NodeState
from hostward.base.text import shortened
from hostward.hub.features.upgrades.decide import Observed, observe_operation
from hostward.hub.features.upgrades.members import Member
from hostward.hub.features.upgrades.preflight import skips_found
from hostward.hub.operations.state_machine import unverified_reason

_ACTIVITY_LIMIT = 1000


def status_fields(observed: Observed, now: datetime) -> dict[str, Any]:
    """Give the counts, the reports on active and failed nodes, and the names of the other nodes."""
    selected = [member for member in observed.members if member.selected]
    names: dict[str, list[str]] = {count: [] for count in ("waiting", "active", "succeeded", "failed", "skipped")}
    for member in selected:
        names[_counted_as(member)].append(member.name)
    shown = [member for member in selected if member.is_active]
    shown += [member for member in selected if member.failed and not member.is_active]
    nodes = tuple(
        report_on(member, observed.children_of(member).task, _current_activity(observed, member, now))
        for member in shown[:SHOWN_NODES]
    )
    return {
        "total": len(selected),
        "nodes": nodes,
        "skips_found": skips_found(observed.upgrade, observed.members),
        "node_names": NodeNames(
            waiting=tuple(names["waiting"][:NAMED_NODES]),
            succeeded=tuple(names["succeeded"][:NAMED_NODES]),
            skipped=tuple(names["skipped"][:NAMED_NODES]),
        ),
        **{count: len(found) for count, found in names.items()},
    }


def report_on(member: Member, task: HostTask | None = None, activity: str = "") -> NodeReport:
    """Report on a node as it is now. `activity` is shown if its operation has no message."""
    progress = member.progress
    reason, message = progress.reason, progress.message
    if member.state is NodeState.SUCCEEDED and progress.state is not OperationState.SUCCEEDED:
        reason, message = NodeReason.UP_TO_DATE, f"It runs {member.version} already."
    elif member.is_waiting and member.start_blocker:
        reason, message = NodeReason.WAITING, f"It {member.start_blocker}."
    return _report(
        progress,
        node=member.name,
        machine=member.machine.name if member.machine else "",
        state=member.state,
        failed=member.failed,
        reason=reason,
        message=message or activity,
        task=task.name if task and not progress.failed else progress.task,
    )


def report_on_operation(operation: NodeOperation) -> NodeReport:
    """Report on a node from its stored operation alone."""
    progress = operation.progress
    return _report(
        progress,
        node=operation.spec.node,
        machine=operation.spec.machine,
        state=NodeState.of(progress.state),
        failed=progress.failed,
        reason=progress.reason,
        message=progress.message,
        task=progress.task,
    )


def _report(progress: Progress, **fields: Any) -> NodeReport:
    return NodeReport(since=progress.since, started_at=progress.started_at, ended_at=progress.ended_at, **fields)


def _counted_as(member: Member) -> str:
    if member.failed:
        return "failed"
    if member.is_active:
        return "active"
    return "waiting" if member.is_waiting else member.state.lower()


def _current_activity(observed: Observed, member: Member, now: datetime) -> str:
    children = observed.children_of(member)
    if children.check and not children.check.has_ended:
        return shortened(ready_message(children.check.status.conditions), _ACTIVITY_LIMIT)
    if member.state is NodeState.VERIFYING:
        unverified = unverified_reason(observe_operation(observed, member, now))
        return f"It {unverified or 'is Ready, and has to stay so for a while'}."
    if member.state is NodeState.RETURNING and children.maintenance and children.maintenance.status.is_drained:
        return ""
    child = children.task or children.maintenance
    return shortened(ready_message(child.status.conditions), _ACTIVITY_LIMIT) if child else ""
