"""Turns a check's results into its status."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from hostward.api.checks import SHOWN_RESULTS, CheckPhase, CheckReason, ClusterCheck, NodeTest, Outcome, Result, Tally
from hostward.api.meta import Condition
from hostward.base.clock import parse_duration
from hostward.base.text import counted
from hostward.hub.runtime.status import condition

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=15), timedelta(minutes=5)
_MOST_LINES = 8
_SEVERITY_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}


def phase_of(results: Sequence[Result]) -> CheckPhase:
    """Give the phase of a check that has ended with these results."""
    outcomes = {each.outcome for each in results}
    if Outcome.FAILED in outcomes:
        return CheckPhase.FAILED
    return CheckPhase.PASSED if outcomes == {Outcome.PASSED} else CheckPhase.NOT_CHECKED


def tallies(results: Sequence[Result]) -> tuple[Tally, ...]:
    """Count the outcomes of each test."""
    counts = Counter((each.test, each.outcome) for each in results)
    return tuple(
        Tally(
            test=test,
            passed=counts[test, Outcome.PASSED],
            failed=counts[test, Outcome.FAILED],
            not_checked=counts[test, Outcome.NOT_CHECKED],
        )
        for test in dict.fromkeys(each.test for each in results)
    )


def shown(results: Sequence[Result]) -> tuple[Result, ...]:
    """Pick the results that the status has room for, with the failures first."""
    return tuple(sorted(results, key=lambda each: _SEVERITY_RANK[each.outcome])[:SHOWN_RESULTS])


def verdict(results: Sequence[Result]) -> Condition:
    """Make the condition `Ready` of a check that has ended. It has a line for each cause, with the failures first."""
    phase = phase_of(results)
    if not results:
        return condition("Ready", True, CheckReason.NOT_CHECKED, "NotChecked: the cluster has no Nodes.")
    lines = _causes(results, Outcome.FAILED) + _causes(results, Outcome.NOT_CHECKED)
    if phase is CheckPhase.FAILED:
        return condition("Ready", False, CheckReason.FAILED, "\n".join(lines))
    if passes := [each.test for each in tallies(results) if each.passed and not each.not_checked]:
        lines.insert(0, f"Passed: {', '.join(passes)}.")
    return condition(
        "Ready", True, CheckReason.PASSED if phase is CheckPhase.PASSED else CheckReason.NOT_CHECKED, "\n".join(lines)
    )


def progress(results: Sequence[Result], starting: str) -> str:
    """Give the message of a check that is still running. `starting` names a system pod that it waits for."""
    failures = _causes(results, Outcome.FAILED)
    if failures and starting:
        return f"The tests wait for the pod {starting}, which is starting."
    return f"The tests are being repeated. {failures[0]}" if failures else "The tests are running."


def _causes(results: Sequence[Result], outcome: Outcome) -> list[str]:
    by_reason: defaultdict[str, list[Result]] = defaultdict(list)
    for each in results:
        if each.outcome is outcome:
            by_reason[each.reason].append(each)
    lines = []
    for alike in list(by_reason.values())[:_MOST_LINES]:
        others = len({each.node for each in alike if each.message != alike[0].message} - {alike[0].node})
        tests = [test for test in NodeTest if any(each.test is test for each in alike)]
        heading = f"NotChecked: {', '.join(tests)}. " if outcome is Outcome.NOT_CHECKED else ""
        lines.append(
            heading + alike[0].message + (f" (Likewise on {counted(others, 'other node')}.)" if others else "")
        )
    if len(by_reason) > _MOST_LINES:
        lines.append(f"And {counted(len(by_reason) - _MOST_LINES, 'more cause')}.")
    return lines


def next_run_at(check: ClusterCheck) -> datetime | None:
    """Give the time at which a check that has ended is run again, if it is."""
    if not (check.has_failed and check.spec.until_passed and check.status.ended_at):
        return None
    pause: timedelta = FIRST_PAUSE * 2 ** min(max(check.status.runs - 1, 0), 10)
    return check.status.ended_at + min(pause, LONGEST_PAUSE)


def expires_at(check: ClusterCheck) -> datetime | None:
    """Give the time at which the hub deletes a check that has ended, if it does."""
    if not (check.spec.delete_after and check.status.ended_at) or next_run_at(check):
        return None
    return check.status.ended_at + parse_duration(check.spec.delete_after)
