"""Works out a Node's state from its taints, labels, annotations and conditions.

The time, and what came before, serve only to date a mark that has no time of its own. All else is the Node's alone, so
replicas agree whenever they started.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from hostward.base.text import printable
from hostward.cluster.node_state.nodes import MarkedNode, date_in, kubernetes_time, unix_time, written_at
from hostward.cluster.node_state.signals import Mark, Meaning, Signal
from hostward.cluster.node_state.state import Cause, NodeState, State
from hostward.wire.notice import read_notices

MAX_CAUSES = 16
_AT_ANY_TIME = datetime.min.replace(tzinfo=UTC)


class Reading(NamedTuple):
    """A Node's state, and how many of its maintenance notices cannot be read."""

    state: NodeState
    malformed_notices: int


class _ObservedMark(NamedTuple):
    value: str
    time: str | None = None
    reason: str = ""
    message: str = ""


class Reader:
    """Matches Nodes against a list of signals."""

    def __init__(self, signals: Iterable[Signal]) -> None:
        self._signals: dict[Mark, dict[str, list[Signal]]] = {mark: {} for mark in Mark}
        for signal in signals:
            self._signals[signal.mark].setdefault(signal.key, []).append(signal)
        # A rule for nodes that are not Ready is seldom meant to hide the kubelet's report that it is shutting down.
        self._signals[Mark.CONDITION].get("Ready", []).sort(key=lambda signal: not signal.message_contains)

    def read(self, node: MarkedNode, before: NodeState | None, now: datetime) -> Reading:
        """Work out a Node's state. `before` is its previous state, if there is one."""
        under_way: list[Cause] = []
        announced: list[Cause] = []
        advisories: list[Cause] = []
        for candidates, observed in self._marks(node):
            signal = next(
                (each for each in candidates if each.matches(observed.value, observed.reason, observed.message)), None
            )
            if signal and signal.means is Meaning.GOING:
                (under_way if signal.under_way else announced).append(_cause(node, signal, observed, before, now))
            elif signal and signal.means is Meaning.ADVISORY:
                advisories.append(_cause(node, signal, observed, before, now))
        notices = list(read_notices(node.metadata.annotations).values())
        announced += [
            Cause(
                reason=printable(notice.reason) or "Maintenance",
                source="hostward",
                since=notice.since,
                deadline=notice.deadline,
                will_return=notice.will_return,
            )
            for notice in notices
            if notice and notice.boot_id in ("", node.status.node_info.boot_id)
        ]
        causes = _in_order(under_way) + _in_order(announced)
        return Reading(_state(node.metadata.name, causes, _in_order(advisories)), notices.count(None))

    def _marks(self, node: MarkedNode) -> Iterator[tuple[list[Signal], _ObservedMark]]:
        taints, conditions = self._signals[Mark.TAINT], self._signals[Mark.CONDITION]
        for taint in node.spec.taints:
            if taint.key in taints:
                yield taints[taint.key], _ObservedMark(taint.value, taint.time_added)
        for each in node.status.conditions:
            if each.type in conditions:
                yield (
                    conditions[each.type],
                    _ObservedMark(each.status, each.last_transition_time, each.reason, each.message),
                )
        for mark, values in ((Mark.LABEL, node.metadata.labels), (Mark.ANNOTATION, node.metadata.annotations)):
            for key, candidates in self._signals[mark].items():
                if key in values:
                    yield candidates, _ObservedMark(values[key])


def _cause(node: MarkedNode, signal: Signal, observed: _ObservedMark, before: NodeState | None, now: datetime) -> Cause:
    reason = signal.reason or signal.key
    known = before.causes + before.advisories if before else ()
    own_time = (unix_time(observed.value) if signal.value_is_since else None) or kubernetes_time(observed.time)
    # The API server's note moves with each later write by the mark's owner, so the first reading of it is kept.
    earlier_time = next(
        (cause.since for cause in known if (cause.source, cause.reason) == (signal.source, reason)), None
    )
    return Cause(
        reason=reason,
        source=signal.source,
        since=own_time or earlier_time or written_at(node, signal.mark, signal.key) or now,
        deadline=date_in(observed.message) if signal.message_has_deadline else None,
        will_return=signal.will_return,
    )


def _in_order(causes: list[Cause]) -> tuple[Cause, ...]:
    def rank(cause: Cause) -> tuple[datetime, datetime, str, str, str]:
        return cause.deadline or _AT_ANY_TIME, cause.since, cause.source, cause.reason, str(cause.will_return)

    return tuple(sorted(set(causes), key=rank))


def _state(name: str, causes: tuple[Cause, ...], advisories: tuple[Cause, ...]) -> NodeState:
    if not causes:
        return NodeState(name=name, state=State.UNKNOWN, advisories=advisories[:MAX_CAUSES])
    # One cause must not promise the time, or the return, that another may take away.
    deadlines = [cause.deadline for cause in causes if cause.deadline]
    returns = {cause.will_return for cause in causes}
    will_return: bool | None = True
    if False in returns:
        will_return = False
    elif None in returns:
        will_return = None
    return NodeState(
        name=name,
        state=State.SHUTTING_DOWN,
        reason=causes[0].reason,
        source=causes[0].source,
        since=min(cause.since for cause in causes),
        deadline=min(deadlines) if len(deadlines) == len(causes) else None,
        will_return=will_return,
        causes=causes[:MAX_CAUSES],
        advisories=advisories[:MAX_CAUSES],
    )
