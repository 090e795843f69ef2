"""What is said of each node, and of all together."""

from collections import Counter
from datetime import datetime
from typing import Any

from hostward.api.meta import ready_message
from hostward.api.upgrades import NAMED_NODES, SHOWN_NODES, NodeNames, NodeReport, NodeState
from hostward.base.text import shortened
from hostward.hub.features.upgrades.checks import skips_found
from hostward.hub.features.upgrades.decide import Seen, turn_of
from hostward.hub.features.upgrades.fleet import Member
from hostward.hub.features.upgrades.turns import Work, lack


def report_on(member: Member, work: Work | None = None, doing: str = "") -> NodeReport:
    progress, task = member.progress, work.task if work else None
    reason, message = progress.reason, progress.message
    if member.state is NodeState.SUCCEEDED and progress.state is not NodeState.SUCCEEDED:
        reason, message = "UpToDate", f"It runs {member.version} already."
    elif member.waits and member.obstacle:
        reason, message = "Waiting", f"It {member.obstacle}."
    return NodeReport(
        node=member.name,
        machine=member.machine.name if member.machine else "",
        state=member.state,
        failed=member.failed,
        reason=reason,
        message=message or doing,
        since=progress.since,
        started_at=progress.started_at,
        ended_at=progress.ended_at,
        task=task.name if task and not progress.failed else progress.task,
    )


def status_fields(seen: Seen, now: datetime) -> dict[str, Any]:
    chosen = [member for member in seen.members if member.chosen]
    counts = Counter(map(_count_under, chosen))
    shown = [m for m in chosen if m.in_turn] + [m for m in chosen if m.failed and not m.in_turn]
    nodes = tuple(report_on(m, seen.work.get(m.name), _doing(seen, m, now)) for m in shown[:SHOWN_NODES])
    names = ("waiting", "active", "succeeded", "failed", "skipped")
    return {
        "total": len(chosen),
        "nodes": nodes,
        "skips_found": skips_found(seen.upgrade, seen.members),
        "node_names": _names_of(chosen),
        **{name: counts[name] for name in names},
    }


def _names_of(chosen: list[Member]) -> NodeNames:
    """A node that has had no turn has no progress on its machine, and the next upgrade replaces that of the others."""

    def first(count: str) -> tuple[str, ...]:
        return tuple(member.name for member in chosen if _count_under(member) == count)[:NAMED_NODES]

    return NodeNames(waiting=first("waiting"), succeeded=first("succeeded"), skipped=first("skipped"))


def _count_under(member: Member) -> str:
    if member.failed:
        return "failed"
    return "active" if member.in_turn else "waiting" if member.waits else member.state.lower()


def _doing(seen: Seen, member: Member, now: datetime) -> str:
    turn = turn_of(seen, member, now)
    if turn.work.check and not turn.work.check.has_ended:
        return shortened(ready_message(turn.work.check.status.conditions), 1000)
    if member.state is NodeState.VERIFYING:
        return f"It {lack(turn) or 'is Ready, and has to stay so for a while'}."
    busy = turn.work.task or turn.work.maintenance
    drained = member.state is NodeState.RETURNING and busy and "drained" in ready_message(busy.status.conditions)
    return shortened(ready_message(busy.status.conditions), 1000) if busy and not drained else ""
