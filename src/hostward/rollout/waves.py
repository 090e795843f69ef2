"""Divides targets into waves, and checks that a wave has proved itself before the next one begins."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from hostward.api.upgrades import Wave, amount_of
from hostward.base.clock import parse_duration
from hostward.rollout.model import Outcome, Step, Target, TargetState

_IN_NO_WAVE = (TargetState.FAILED, TargetState.SKIPPED, TargetState.UNSELECTED)


def assign_waves(waves: Sequence[Wave], targets: Sequence[Target]) -> list[list[Target]]:
    """Give the targets of each wave, and then one more list with the rest. Critical targets are in none.

    A target that has begun keeps its wave. A target that has failed or is skipped proves nothing, so another takes its
    place.
    """
    last = len(waves)
    eligible = [target for target in targets if not target.critical and target.state not in _IN_NO_WAVE]
    wave_of = {target.name: min(target.wave, last) for target in eligible if target.wave is not None}
    unassigned = [target for target in eligible if target.state is TargetState.WAITING and target.wave is None]
    unassigned.sort(key=lambda target: target.blocked or not target.healthy)  # a canary has to be able to start

    taken = Counter(wave_of.values())
    total = len(wave_of) + len(unassigned)
    for number in range(max(taken, default=0), last):
        wave = waves[number]
        room = max(0, amount_of(wave.size, total) - taken[number])
        fitting = [target for target in unassigned if _fits(target, wave)]
        wave_of.update((target.name, number) for target in fitting[:room])
        unassigned = [target for target in unassigned if target.name not in wave_of]
    wave_of.update((target.name, last) for target in unassigned)

    assigned: list[list[Target]] = [[] for _ in range(last + 1)]
    for target in eligible:
        if target.name in wave_of:
            assigned[wave_of[target.name]].append(target)
    return assigned


def check_wave(
    wave: Wave, number: int, members: Sequence[Target], targets: Sequence[Target], now: datetime
) -> Step | None:
    """Say why the next wave may not begin, although none of this wave's `members` waits or runs any more."""
    if not members:
        failed = (target for target in targets if target.state is TargetState.FAILED)
        canaries = [target for target in failed if target.labels is None or _fits(target, wave)]
        return Step(Outcome.CANARY_FAILED, targets=canaries, wave=number) if canaries else None

    changed = [target for target in members if target.state is TargetState.SUCCEEDED and target.started]
    if unhealthy := [target for target in changed if not target.healthy]:
        return Step(Outcome.CANARY_UNHEALTHY, targets=unhealthy, wave=number)
    soak = parse_duration(wave.soak)
    soaks_from = max((target.soaks_from for target in changed if target.soaks_from), default=None)
    if soak and soaks_from and now < soaks_from + soak:
        return Step(Outcome.SOAKING, wave=number, until=soaks_from + soak)
    return None


def _fits(target: Target, wave: Wave) -> bool:
    return target.labels is not None and wave.node_selector.matches(target.labels)
