"""Chooses which targets a rollout starts next, or says why it starts none.

The cost of a call is linear in the number of targets, times the number of waves in the policy.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from hostward.api.upgrades import amount_of
from hostward.rollout.model import Outcome, Policy, Step, Target, TargetState
from hostward.rollout.waves import assign_waves, check_wave
from hostward.rollout.window import has_known_zone, next_opening


def next_step(policy: Policy, targets: Sequence[Target], now: datetime) -> Step:
    """Decide what a rollout does now. Targets start in the order given. The first rule that applies decides."""
    if halt := check_failures(policy, targets):
        return halt
    is_any_waiting = any(target.state is TargetState.WAITING for target in targets)
    in_slots = [target for target in targets if target.has_slot]
    if not (is_any_waiting or in_slots):
        return Step(Outcome.FINISHED, targets=_in_state(targets, TargetState.FAILED))

    free = free_slots(policy, targets)
    only_failed_have_slots = bool(in_slots) and all(target.state is TargetState.FAILED for target in in_slots)
    if only_failed_have_slots and not (is_any_waiting and free):
        return Step(Outcome.OUT_OF_SERVICE, targets=in_slots)
    if is_any_waiting and (suspension := check_schedule(policy, now)):
        return suspension
    return _step_of_critical(targets, free) or _step_of_waves(policy, targets, free, now)


def check_failures(policy: Policy, targets: Sequence[Target]) -> Step | None:
    """Give the halt that failed targets cause, if they cause one."""
    failed = _in_state(targets, TargetState.FAILED)
    if critical := [target for target in failed if target.critical]:
        return Step(Outcome.CRITICAL_FAILED, targets=critical)
    if len(failed) > policy.max_failed:
        return Step(Outcome.TOO_MANY_FAILED, targets=failed)
    return None


def check_schedule(policy: Policy, now: datetime) -> Step | None:
    """Say why nothing may start at this time: a pause or the window. Targets that are running go on."""
    if policy.paused:
        return Step(Outcome.PAUSED)
    if policy.window is None:
        return None
    if not has_known_zone(policy.window):
        return Step(Outcome.BAD_WINDOW)
    opens = next_opening(policy.window, now).opens
    return Step(Outcome.OUTSIDE_WINDOW, until=opens) if now < opens else None


def free_slots(policy: Policy, targets: Sequence[Target]) -> int:
    """Count how many more targets `max_parallel`, the slow start and `max_unavailable` allow at once."""
    parallel = policy.max_parallel
    if policy.slow_start:
        successes = sum(target.started for target in _in_state(targets, TargetState.SUCCEEDED))
        parallel = min(parallel, 1 + successes)
    free = parallel - sum(target.has_slot for target in targets)
    if policy.max_unavailable is not None:
        selected = sum(target.state is not TargetState.UNSELECTED for target in targets)
        free = min(free, amount_of(policy.max_unavailable, selected) - len(_unavailable(targets)))
    return max(0, free)


def count_states(targets: Sequence[Target]) -> Counter[TargetState]:
    """Count the targets in each state."""
    return Counter(target.state for target in targets)


def planned_order(policy: Policy, targets: Sequence[Target]) -> list[list[Target]]:
    """Give the critical targets that wait, and then the targets of each wave."""
    critical = [target for target in _in_state(targets, TargetState.WAITING) if target.critical]
    return [critical, *assign_waves(policy.waves, targets)]


def _step_of_critical(targets: Sequence[Target], free: int) -> Step | None:
    """Decide while critical targets are at work. Gives None once the other targets may go."""
    critical = [target for target in targets if target.critical]
    if any(target.has_slot for target in critical):
        return Step(Outcome.PROGRESSING)
    waiting = _in_state(critical, TargetState.WAITING)
    if waiting:
        must_be_healthy = critical
    else:
        must_be_healthy = [target for target in critical if target.started and target.state is not TargetState.SKIPPED]
    if unhealthy := [target for target in must_be_healthy if not target.healthy]:
        return Step(Outcome.CRITICAL_UNHEALTHY, targets=unhealthy)
    return _start_from(waiting, targets, min(free, 1), wave=None) if waiting else None


def _step_of_waves(policy: Policy, targets: Sequence[Target], free: int, now: datetime) -> Step:
    """Work on the first wave that is not done, once the wave before it has proved itself."""
    waves = assign_waves(policy.waves, targets)
    latest_started = max((n for n, wave in enumerate(waves) if any(target.started for target in wave)), default=0)
    for number, wave in enumerate(waves):
        waiting = _in_state(wave, TargetState.WAITING)
        if waiting or any(target.has_slot for target in wave):
            return _start_from(waiting, targets, free, wave=number)
        guards_later_waves = number >= latest_started and any(waves[number + 1 :])
        if guards_later_waves and (wait := check_wave(policy.waves[number], number, wave, targets, now)):
            return wait
    return Step(Outcome.PROGRESSING, wave=len(waves) - 1)


def _start_from(waiting: Sequence[Target], targets: Sequence[Target], free: int, wave: int | None) -> Step:
    """Start the first of `waiting` that are not blocked, as far as the free slots go."""
    next_in_line = islice((target for target in waiting if not target.blocked), free)
    start = [target for target in next_in_line if target.prepared]
    if start or any(target.has_slot for target in targets):
        return Step(Outcome.PROGRESSING, start=start, wave=wave)
    if not free:
        return Step(Outcome.UNAVAILABLE, targets=_unavailable(targets), wave=wave)
    return Step(Outcome.WAITING_FOR_TARGETS, targets=waiting, wave=wave)


def _unavailable(targets: Sequence[Target]) -> list[Target]:
    """Give the targets that count against `max_unavailable`."""
    excused = (TargetState.SKIPPED, TargetState.UNSELECTED)
    return [target for target in targets if target.has_slot or (target.down and target.state not in excused)]


def _in_state(targets: Sequence[Target], state: TargetState) -> list[Target]:
    return [target for target in targets if target.state is state]
