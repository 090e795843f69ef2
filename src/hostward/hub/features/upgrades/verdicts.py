"""Words what a running upgrade's status says: its phase, its reason, and a message with what to do next. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrades import MOST_AT_ONCE, ClusterUpgrade, NodeState
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.base.text import counted
from hostward.hub.features.upgrades.members import Member, named
from hostward.hub.features.upgrades.preflight import BAD_WINDOW_MESSAGE
from hostward.rollout import engine
from hostward.rollout.model import Outcome, Policy, Step
from hostward.rollout.window import format_local


@dataclass(frozen=True)
class Verdict:
    """What the upgrade's status should say."""

    phase: Phase
    reason: str
    message: str


def requested_stop(upgrade: ClusterUpgrade) -> Verdict | None:
    """Give the verdict of an upgrade that a person has aborted or paused."""
    if upgrade.is_stopping:
        return Verdict(Phase.RUNNING, Reason.ABORTING, "It is aborted.")
    if upgrade.spec.paused:
        return Verdict(Phase.RUNNING, Reason.PAUSED, f"It is paused.\nTo go on: {upgrade.command('resume')}")
    return None


def waiting_for_window(upgrade: ClusterUpgrade, now: datetime) -> Verdict | None:
    """Give the verdict of an upgrade whose window is closed or cannot be read."""
    window = upgrade.spec.window
    step = engine.check_schedule(Policy(max_parallel=MOST_AT_ONCE, window=window), now)
    if step is None or window is None:
        return None
    if step.until is None:
        return Verdict(Phase.HALTED, Reason.BAD_WINDOW, BAD_WINDOW_MESSAGE)
    return Verdict(Phase.RUNNING, Reason.OUTSIDE_WINDOW, f"The window opens at {format_local(step.until, window)}.")


def halted(upgrade: ClusterUpgrade, step: Step, members: Sequence[Member]) -> Verdict:
    """Word a halt of the rollout engine. `members` are the nodes that have caused it."""
    first, wave = members[0], (step.wave or 0) + 1
    cause, advice = f"\n{first.name}: {first.progress.message}", _advice_after_failure(upgrade, first)
    match step.outcome:
        case Outcome.CRITICAL_FAILED:
            reason, message = Reason.CONTROL_PLANE_FAILED, f"Control-plane node {first.name} has failed.{cause}"
        case Outcome.TOO_MANY_FAILED:
            reason = Reason.FAILURE_BUDGET
            message = f"{counted(len(members), 'node')} failed; the limit is {upgrade.spec.max_failed}.{cause}"
        case Outcome.OUT_OF_SERVICE:
            reason = Reason.NODES_OUT_OF_SERVICE
            message = f"Failed, and still out of service: {named(members)}. {first.progress.message}"
        case Outcome.CANARY_FAILED:
            reason, message = Reason.CANARY_UNHEALTHY, f"{first.name} has failed, and no other worker fits wave {wave}."
        case _:
            reason = Reason.CANARY_UNHEALTHY
            message = f"{first.name}, of wave {wave}, {first.unhealthy_reason} since its upgrade."
            advice = f"\nIt goes on when that is mended. Or: {upgrade.command('skip', first.name)}"
    return Verdict(Phase.HALTED, reason, message + advice)


def waiting(upgrade: ClusterUpgrade, step: Step, members: Sequence[Member]) -> Verdict:
    """Word a wait of the rollout engine. `members` are the nodes that it waits for."""
    if step.outcome is Outcome.SOAKING:
        message = f"Wave {(step.wave or 0) + 1} soaks until {step.until:%a %H:%M:%S} UTC."
        return Verdict(Phase.RUNNING, Reason.SOAKING, message)
    if step.outcome is Outcome.CRITICAL_UNHEALTHY:
        return Verdict(Phase.RUNNING, Reason.CONTROL_PLANE_UNHEALTHY, first_unavailable(members))
    message = f"maxUnavailable is {upgrade.spec.max_unavailable}, and {named(members)} {members[0].unavailable_reason}."
    return Verdict(Phase.RUNNING, Reason.NODES_UNAVAILABLE, message)


def _advice_after_failure(upgrade: ClusterUpgrade, failed: Member) -> str:
    """A control-plane node that is left behind keeps the workers back too, so skipping it is not offered."""
    advice = f"\nAfter mending that: {upgrade.command('retry')}"
    if failed.control_plane and upgrade.spec.target_version and not failed.at_target:
        return advice
    return f"{advice}\nOr: {upgrade.command('skip', failed.name)}"


def first_unavailable(control_planes: Sequence[Member]) -> str:
    """Say which control plane is out of service, and why. Empty if none is."""
    for member in control_planes:
        if member.unavailable_reason:
            return f"Control-plane node {member.name} {member.unavailable_reason}."
    return ""


def progressing(selected: Sequence[Member]) -> Verdict:
    """Count the nodes that are done."""
    done = sum(member.state is NodeState.SUCCEEDED for member in selected)
    return Verdict(Phase.RUNNING, Reason.PROGRESSING, f"{done:,} of {counted(len(selected), 'node')} done.")


def aborting(upgrade: ClusterUpgrade, selected: Sequence[Member]) -> Verdict:
    """Give the verdict of an aborted upgrade, which ends once its nodes are back in service."""
    active = [member for member in selected if member.is_active]
    if not active:
        return Verdict(Phase.FAILED, Reason.ABORTED, f"It was aborted, with {progressing(selected).message}")
    message = f"It is aborted, and ends when {named(active)} is back in service."
    if not all(member.failed for member in active):
        return Verdict(Phase.RUNNING, Reason.ABORTING, message)
    message += f"\nTo give up on it, and lift its cordon: {upgrade.command('skip', active[0].name)}"
    return Verdict(Phase.HALTED, Reason.ABORTING, message)


def finished(selected: Sequence[Member]) -> Verdict:
    """Give the outcome of an upgrade that has no node left to do."""
    message = progressing(selected).message
    if skipped := [member for member in selected if member.state is NodeState.SKIPPED]:
        message += f" Skipped: {named(skipped)}."
    if failed := [member for member in selected if member.failed]:
        return Verdict(Phase.FAILED, Reason.NODES_FAILED, f"{message} Failed: {named(failed)}.")
    return Verdict(Phase.SUCCEEDED, Reason.SUCCEEDED, message)
