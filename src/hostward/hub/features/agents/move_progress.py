"""Works out how far each agent has followed an AgentMove."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hostward.api.agents import MOVED, AgentMoveSpec, MoveReason
from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.links import MoveAnswer
from hostward.api.meta import Condition, find_condition
from hostward.api.names import is_paused
from hostward.base.json_text import decode_json
from hostward.base.text import counted, printable, shortened
from hostward.hub.runtime.status import condition
from hostward.wire import hub_move
from hostward.wire import link_pb2 as pb

Subject = Host | HostwardCluster


class MoveProgress(NamedTuple):
    """How far one agent has followed a move."""

    reason: MoveReason
    message: str
    is_pending: bool = False
    """Whether the agent is online and will soon say more."""


def with_agents(hosts: Iterable[Host], clusters: Iterable[HostwardCluster]) -> list[Subject]:
    """Give the hosts and clusters whose agents could connect."""
    found: list[Subject] = [host for host in hosts if not (host.southbound or host.spec.revoked)]
    return [*found, *(cluster for cluster in clusters if cluster.spec.agent_key)]


def status_from_report(target: AgentMoveSpec, report: pb.SettingReport) -> tuple[Condition, MoveAnswer]:
    """Convert an agent's report into the condition Moved and the field `status.move`."""
    progress = _read_report(report)
    message = " ".join(printable(shortened(progress.message, 400)).split())
    moved = condition(MOVED, progress.reason is MoveReason.MOVED, progress.reason, message)
    return moved, MoveAnswer(address=str(target), trying=progress.is_pending)


def _read_report(report: pb.SettingReport) -> MoveProgress:
    if report.error_code == pb.SettingReport.UNKNOWN_SETTING:
        return MoveProgress(MoveReason.NOT_TOLD, "The agent is too old to be moved. Upgrade it first.")
    if report.error:
        return MoveProgress(MoveReason.NOT_TOLD, report.error)
    try:
        state = decode_json(report.state, type=hub_move.State)
    except ValueError:
        return MoveProgress(MoveReason.NOT_TOLD, "The agent's answer cannot be read.")
    if state.arrived:
        return MoveProgress(MoveReason.MOVED, "The agent has connected there.")
    if state.problem:
        return MoveProgress(MoveReason.TOLD, f"It does not work yet. {state.problem}")
    return MoveProgress(MoveReason.TOLD, "The agent is trying it.", is_pending=True)


def progress_of(subject: Subject, target: AgentMoveSpec) -> MoveProgress:
    """Say how far an agent is on its way to `target`. An answer about another address does not count."""
    if stored := _stored_progress(subject, str(target)):
        return stored
    if isinstance(subject, Host) and not subject.trusted:
        return MoveProgress(MoveReason.NOT_TOLD, "It is not approved.")
    if isinstance(subject, Host) and is_paused(subject):
        return MoveProgress(MoveReason.NOT_TOLD, "It is paused.")
    if subject.status.link:
        return MoveProgress(MoveReason.NOT_TOLD, "It has not answered yet.", is_pending=True)
    return MoveProgress(MoveReason.NOT_TOLD, "It is offline, and is told when it is back.")


def _stored_progress(subject: Subject, address: str) -> MoveProgress | None:
    moved, answer = find_condition(subject.status.conditions, MOVED), subject.status.move
    reason = MoveReason.from_text(moved.reason) if moved else None
    if moved is None or reason is None:
        return None
    if answer is not None:
        return MoveProgress(reason, moved.message, answer.trying) if answer.address == address else None
    # Release 0.1.0 stored the address at the start of the message. That stays until the agent next connects.
    prefix = f"{address}: "
    return MoveProgress(reason, moved.message.removeprefix(prefix)) if moved.message.startswith(prefix) else None


def ready_condition(target: AgentMoveSpec, counts: Counter[MoveReason]) -> Condition:
    """Make the AgentMove's Ready condition. True means that the old address may go, with no agent left behind."""
    total = counts.total()
    if untold := counts[MoveReason.NOT_TOLD]:
        message = f"{untold:,} of {counted(total, 'agent')} lack the address {target}. See: hostward agents list"
        return condition("Ready", False, MoveReason.NOT_TOLD, message)
    if counts[MoveReason.TOLD]:
        moved = counts[MoveReason.MOVED]
        message = f"Every agent has the address {target}, and {moved:,} of {total:,} have moved there."
        return condition("Ready", True, MoveReason.TOLD, message)
    return condition("Ready", True, MoveReason.MOVED, f"Every agent has moved to {target}.")
