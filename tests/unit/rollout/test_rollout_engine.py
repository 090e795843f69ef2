"""The rollout engine: single rules, and invariants over seeded random rollouts."""

import random
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hostward.api.selectors import Selector
from hostward.api.upgrades import Wave, Window, amount_of
from hostward.rollout.engine import count_states, next_step, planned_order
from hostward.rollout.model import Outcome, Policy, Target
from hostward.rollout.model import TargetState as State

NOON = datetime(2030, 1, 7, 12, tzinfo=UTC)
NIGHTS = Window(start="22:00", end="04:00", time_zone="UTC")
CANARY = Wave(size=1, soak="10m")
WIDE = Policy(max_parallel=10)


def waiting(name, **fields):
    return Target(name, State.WAITING, **{"labels": {}, **fields})


def begun(name, state, **fields):
    return Target(name, state, **{"started": True, "labels": {}, "wave": 0, **fields})


def names(targets):
    return "".join(target.name for target in targets)


@pytest.mark.parametrize(
    ("policy", "targets", "started"),
    [
        (Policy(max_parallel=2), [waiting("a"), waiting("b"), waiting("c")], "ab"),
        (Policy(max_parallel=1), [waiting("a", blocked=True), waiting("b")], "b"),
        (Policy(max_parallel=2), [waiting("a", prepared=False), waiting("b"), waiting("c")], "b"),
        (WIDE, [waiting("a"), waiting("b", critical=True), waiting("c", critical=True)], "b"),
        (replace(WIDE, slow_start=True), [Target("a", State.SUCCEEDED), waiting("b"), waiting("c")], "b"),
        (replace(WIDE, slow_start=True), [begun("a", State.SUCCEEDED), *map(waiting, "bcd")], "bc"),
        (replace(WIDE, max_unavailable="50%"), [waiting("a", down=True, blocked=True), *map(waiting, "bcd")], "b"),
        (replace(WIDE, max_unavailable=1), [Target("a", State.SKIPPED, down=True), waiting("b")], "b"),
        (replace(WIDE, waves=[CANARY]), [waiting("a", blocked=True), waiting("b"), waiting("c")], "b"),
        (replace(WIDE, waves=[CANARY], max_failed=1), [begun("a", State.FAILED), waiting("b"), waiting("c")], "b"),
    ],
)
def test_which_targets_start(policy, targets, started):
    step = next_step(policy, targets, NOON)
    assert (step.outcome, names(step.start)) == (Outcome.PROGRESSING, started)


@pytest.mark.parametrize(
    ("policy", "first", "outcome", "about"),
    [
        (WIDE, begun("a", State.FAILED), Outcome.TOO_MANY_FAILED, "a"),
        (replace(WIDE, max_failed=5), begun("a", State.FAILED, critical=True), Outcome.CRITICAL_FAILED, "a"),
        (Policy(1, max_failed=1), begun("a", State.FAILED, keeps_slot=True), Outcome.OUT_OF_SERVICE, "a"),
        (replace(WIDE, paused=True), waiting("a"), Outcome.PAUSED, ""),
        (replace(WIDE, window=NIGHTS), waiting("a"), Outcome.OUTSIDE_WINDOW, ""),
        (
            replace(WIDE, window=Window(start="01:00", end="02:00", time_zone="No/Where")),
            waiting("a"),
            Outcome.BAD_WINDOW,
            "",
        ),
        (replace(WIDE, max_unavailable=1), waiting("a", down=True), Outcome.UNAVAILABLE, "a"),
        (WIDE, begun("a", State.SUCCEEDED, critical=True, healthy=False), Outcome.CRITICAL_UNHEALTHY, "a"),
        (WIDE, waiting("a", critical=True, blocked=True), Outcome.WAITING_FOR_TARGETS, "a"),
        (replace(WIDE, waves=[CANARY]), begun("a", State.SUCCEEDED, healthy=False), Outcome.CANARY_UNHEALTHY, "a"),
        (replace(WIDE, waves=[CANARY]), begun("a", State.SUCCEEDED, soaks_from=NOON), Outcome.SOAKING, ""),
        (
            replace(WIDE, max_failed=1, waves=[Wave(size=1, node_selector=Selector(match_labels={"canary": "yes"}))]),
            begun("a", State.FAILED, labels={"canary": "yes"}),
            Outcome.CANARY_FAILED,
            "a",
        ),
    ],
)
def test_why_nothing_starts(policy, first, outcome, about):
    step = next_step(policy, [first, waiting("z")], NOON)
    assert (step.outcome, names(step.targets), names(step.start)) == (outcome, about, "")


def test_an_unselected_critical_target_must_be_healthy_too():
    targets = [Target("a", State.UNSELECTED, critical=True, healthy=False), waiting("b", critical=True)]
    assert next_step(WIDE, targets, NOON).outcome is Outcome.CRITICAL_UNHEALTHY


def test_the_plan_has_critical_targets_and_then_each_wave():
    targets = [waiting("a"), waiting("b"), waiting("c", critical=True), waiting("d")]
    assert [names(group) for group in planned_order(replace(WIDE, waves=[CANARY]), targets)] == ["c", "a", "bd"]


def random_policy(rng):
    return Policy(
        max_parallel=rng.randint(1, 6),
        max_failed=rng.randint(0, 3),
        max_unavailable=rng.choice([None, 1, 3, "25%"]),
        slow_start=rng.random() < 0.3,
        waves=[Wave(size=rng.choice([1, 2, "20%"]), soak=rng.choice(["0s", "3h"])) for _ in range(rng.randint(0, 2))],
        window=rng.choice([None, NIGHTS]),
    )


def assert_safe_to_start(policy, step, targets, now):
    running = [target for target in targets if target.state is State.RUNNING]
    at_once = [*running, *step.start]
    succeeded = [target for target in targets if target.state is State.SUCCEEDED]
    assert not policy.paused
    assert policy.window is None or not 4 <= now.hour < 22
    assert all(target.state is State.WAITING and not target.blocked for target in step.start)
    assert count_states(targets)[State.FAILED] <= policy.max_failed
    assert len(at_once) <= policy.max_parallel
    assert not policy.slow_start or len(at_once) <= 1 + len(succeeded)
    if policy.max_unavailable:
        unavailable = {target.name for target in at_once} | {target.name for target in targets if target.down}
        assert len(unavailable) <= amount_of(policy.max_unavailable, len(targets))
    critical = [target for target in targets if target.critical]
    assert all(target.healthy for target in critical)
    if step.start[0].critical:
        assert len(at_once) == 1
        return
    assert all(target.state is State.SUCCEEDED for target in critical)
    assert all(target.wave == step.wave for target in running)
    opens_wave = not any(target.wave == step.wave for target in targets)
    if opens_wave and step.wave and policy.waves[step.wave - 1].soak != "0s":
        canaries = [target for target in succeeded if target.wave == step.wave - 1]
        assert all(target.healthy and now - target.soaks_from >= timedelta(hours=3) for target in canaries)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_rollout_keeps_every_limit_and_ends(seed):
    rng = random.Random(seed)
    policy, failure_rate, now = random_policy(rng), rng.choice([0, 0, 0.15]), NOON
    critical = rng.choice([0, 1, 3])
    targets = {f"t{n}": waiting(f"t{n}", critical=n < critical) for n in range(rng.randint(1, 20))}
    for tick in range(2000):
        now += timedelta(hours=1)
        has_outages = tick < 60
        policy = replace(policy, paused=has_outages and rng.random() < 0.1)
        for name, target in targets.items():
            is_down = has_outages and rng.random() < 0.05
            changes = {"down": is_down, "blocked": is_down, "healthy": not is_down}
            if target.state is State.RUNNING and rng.random() < 0.5:
                changes |= {
                    "state": State.FAILED if rng.random() < failure_rate else State.SUCCEEDED,
                    "soaks_from": now,
                }
            targets[name] = replace(target, **changes)

        step = next_step(policy, list(targets.values()), now)
        if step.start:
            assert_safe_to_start(policy, step, list(targets.values()), now)
        for target in step.start:
            targets[target.name] = replace(target, state=State.RUNNING, started=True, wave=step.wave)
        if step.outcome is Outcome.FINISHED or (step.outcome.is_halt and not has_outages):
            break

    counts = count_states(list(targets.values()))
    if step.outcome is Outcome.FINISHED:
        assert counts.keys() <= {State.SUCCEEDED, State.FAILED}
    else:
        assert step.outcome.is_halt
        assert counts[State.FAILED]


def test_the_cost_is_linear_in_the_number_of_targets():
    def calls_for(count):
        targets = [waiting(f"t{n}") for n in range(count)]
        policy = Policy(max_parallel=count, max_unavailable="50%", waves=[Wave(size="10%"), Wave(size="30%")])
        events = []
        sys.setprofile(lambda frame, event, arg: events.append(event))
        try:
            next_step(policy, targets, NOON)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls_for(2000) < 11 * calls_for(200)
