"""What a running upgrade does next. In each function the first row that fits decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from hostward.api.releases import KubernetesRelease
from hostward.api.upgrade_marks import Lock, Progress
from hostward.api.upgrades import MOST_AT_ONCE, ClusterUpgrade, NodeState, UpgradeType, amount_of
from hostward.api.upgrades import UpgradePhase as Phase
from hostward.base.text import counted
from hostward.hub.features.upgrades import losses, turns
from hostward.hub.features.upgrades.checks import standing_findings
from hostward.hub.features.upgrades.fleet import Member, named
from hostward.hub.features.upgrades.turns import Turn, Work
from hostward.hub.features.upgrades.waves import failed_canary, soak_of, waves_of
from hostward.hub.features.upgrades.window import built_in_install_problem, next_opening, on_the_wall

DOWNLOADS_AT_ONCE = 20
_NO_WORK = Work()


@dataclass(frozen=True)
class Seen:
    upgrade: ClusterUpgrade
    members: Sequence[Member]
    work: Mapping[str, Work] = field(default_factory=dict)
    """By node, for those that are preparing or in their turn."""
    seen_since: datetime | None = None
    """Since when the cluster has answered with no gap. None while it does not."""
    trouble: str = ""
    """Why it does not."""
    api: str = ""
    releases: Sequence[KubernetesRelease] | None = None
    lock: Lock | None = None


@dataclass(frozen=True)
class Verdict:
    phase: Phase
    reason: str
    message: str


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    changes: Mapping[str, Progress] = field(default_factory=dict)
    """By node. None is written until the cluster has `slots`."""
    slots: frozenset[str] = frozenset()
    """The machines that are in their turn, before the changes or after."""
    in_doubt: tuple[str, ...] = ()


def next_step(seen: Seen, now: datetime) -> Decision:
    chosen = [member for member in seen.members if member.chosen]
    lost = losses.lost(seen.upgrade, seen.members, seen.lock)
    brake = _brake(seen, chosen, lost)
    hold = brake or _shut(seen.upgrade, now)
    changes: dict[str, Progress] = {}
    for member in chosen:
        if member.progress.state not in (NodeState.PENDING, NodeState.PREPARED, NodeState.SUCCEEDED):
            progress = turns.advance(turn_of(seen, member, now, hold))
            changes |= {member.name: progress} if progress != member.progress else {}
    if any(progress.failed for progress in changes.values()):  # nothing goes on until that has been counted
        changes = {name: progress for name, progress in changes.items() if progress.failed}
        verdict = hold or _busy(chosen)
    else:
        verdict, starting = _choose(seen, chosen, now, brake, hold)
        changes |= starting
        if not brake and seen.seen_since:
            changes |= {m.name: turns.begin_preparing(turn_of(seen, m, now)) for m in _to_prepare(seen.upgrade, chosen)}
    if changes and verdict.phase is not Phase.RUNNING:  # such as a retry: the next pass will know
        verdict = Verdict(Phase.RUNNING, "Progressing", "")
    begun = {name for name, progress in changes.items() if progress.state is NodeState.CHECKING}
    slots = frozenset(m.machine.name for m in chosen if m.machine and (m.in_turn or m.name in begun))
    return Decision(verdict, changes, slots, losses.in_doubt(lost, chosen, changes))


def turn_of(seen: Seen, member: Member, now: datetime, hold: Verdict | None = None) -> Turn:
    turn = Turn(seen.upgrade, member, seen.work.get(member.name, _NO_WORK), now, seen.seen_since)
    if not member.in_turn:
        return turn
    # What its own failure has brought about must not keep a node from being tried again.
    if member.failed and hold and hold.reason in ("ControlPlaneFailed", "FailureBudget"):
        hold = _asked_to_stop(seen.upgrade) or _shut(seen.upgrade, now)
    why, window = hold.message.partition("\n")[0] if hold else "", seen.upgrade.spec.window
    if member.control_plane:
        others = [other for other in seen.members if other.control_plane and other is not member]
        why = why or (_unhealthy(others) if seen.seen_since or not others else "The cluster's API does not answer.")
        turn = replace(turn, applies=not any(other.at_target for other in others))
    return replace(
        turn,
        hold=why,
        closes=next_opening(window, now).closes if window and not built_in_install_problem(window) else None,
    )


def _brake(seen: Seen, chosen: Sequence[Member], lost: Sequence[str]) -> Verdict | None:
    """What stops both turns and downloads."""
    upgrade, failed = seen.upgrade, [member for member in chosen if member.failed]
    if upgrade.is_stopping:
        return _asked_to_stop(upgrade)
    if lost:
        message = f"Machine {lost[0]} was deleted while its node was being upgraded, or was unwell after that."
        return Verdict(Phase.HALTED, "MachineDeleted", f"{message}\nTo go on all the same: {upgrade.command('retry')}")
    if failed:
        first = failed[0]
        cause = f"\n{first.name}: {first.progress.message}{_ways_out(upgrade, first)}"
        if first.control_plane:
            return Verdict(Phase.HALTED, "ControlPlaneFailed", f"Control-plane node {first.name} has failed.{cause}")
        if len(failed) > upgrade.spec.max_failed:
            message = f"{counted(len(failed), 'node')} failed; the limit is {upgrade.spec.max_failed}.{cause}"
            return Verdict(Phase.HALTED, "FailureBudget", message)
    if seen.seen_since and (found := next(standing_findings(upgrade, seen.members, seen.api, seen.releases), None)):
        return Verdict(Phase.HALTED, found.reason, found.message)
    return _asked_to_stop(upgrade)


def _ways_out(upgrade: ClusterUpgrade, failed: Member) -> str:
    """A control-plane node that is left behind keeps the workers back too, so skipping it is no way out."""
    is_needed = failed.control_plane and upgrade.spec.target_version and not failed.at_target
    skip = "" if is_needed else f"\nOr: {upgrade.command('skip', failed.name)}"
    return f"\nAfter mending that: {upgrade.command('retry')}{skip}"


def _asked_to_stop(upgrade: ClusterUpgrade) -> Verdict | None:
    if upgrade.is_stopping:
        return Verdict(Phase.RUNNING, "Aborting", "It is aborted.")
    paused = Verdict(Phase.RUNNING, "Paused", f"It is paused.\nTo go on: {upgrade.command('resume')}")
    return paused if upgrade.spec.paused else None


def _shut(upgrade: ClusterUpgrade, now: datetime) -> Verdict | None:
    window = upgrade.spec.window
    if flaw := built_in_install_problem(window):
        return Verdict(Phase.HALTED, "BadWindow", flaw)
    if window and now < (opens := next_opening(window, now).opens):
        return Verdict(Phase.RUNNING, "OutsideWindow", f"The window opens at {on_the_wall(opens, window)}.")
    return None


def _choose(
    seen: Seen, chosen: Sequence[Member], now: datetime, brake: Verdict | None, hold: Verdict | None
) -> tuple[Verdict, dict[str, Progress]]:
    upgrade, active = seen.upgrade, [member for member in chosen if member.in_turn]
    waiting = [member for member in chosen if member.waits]
    if upgrade.is_stopping:
        return _aborting(upgrade, chosen, active), {}
    if brake and brake.phase is Phase.HALTED:
        return brake, {}
    if not seen.seen_since:
        return Verdict(Phase.RUNNING, "ClusterNotReady", seen.trouble), {}
    if not (waiting or active):
        return _ending(chosen), {}
    if active and all(member.failed for member in active) and not (waiting and _room(upgrade, chosen)):
        message = f"Failed, and still out of service: {named(active)}. {active[0].progress.message}"
        return Verdict(Phase.HALTED, "NodesOutOfService", message + _ways_out(upgrade, active[0])), {}
    if hold and waiting:
        return hold, {}
    wave, group, wait = _next_group(upgrade, seen.members, now)
    room = min(_room(upgrade, chosen), 1 if wave is None else MOST_AT_ONCE)
    if group and not room and not active:
        down = _unavailable(upgrade, chosen)
        message = f"maxUnavailable is {upgrade.spec.max_unavailable}, and {named(down)} {down[0].absence}."
        wait = Verdict(Phase.RUNNING, "NodesUnavailable", message)
    if not wait and (unprepared := _unprepared(upgrade, chosen)):
        wait = _waiting_for(seen, unprepared, now)
    starting = [] if wait else _first_in_line(upgrade, group, room, now)
    if not (wait or starting or active):
        wait = _waiting_for(seen, group, now)
    changes = {member.name: turns.begin_turn(turn_of(seen, member, now), wave) for member in starting}
    return wait or _busy(chosen), changes


def _next_group(
    upgrade: ClusterUpgrade, members: Sequence[Member], now: datetime
) -> tuple[int | None, list[Member], Verdict | None]:
    """The wave, or None for the control plane; its nodes that wait; and what they wait for."""
    planes = [member for member in members if member.control_plane]
    if any(member.chosen and member.in_turn for member in planes):
        return None, [], None
    if group := [member for member in planes if member.waits]:
        why = _unhealthy(planes)
        return None, group, Verdict(Phase.RUNNING, "ControlPlaneUnhealthy", why) if why else None
    if why := _unhealthy([member for member in planes if member.progress.started_at and not member.skipped]):
        return None, [], Verdict(Phase.RUNNING, "ControlPlaneUnhealthy", why)
    waves = waves_of(upgrade.spec, members)
    latest = max((number for number, wave in enumerate(waves) if any(m.progress.started_at for m in wave)), default=0)
    for number, wave in enumerate(waves):
        if (group := [member for member in wave if member.waits]) or any(m.in_turn and not m.failed for m in wave):
            return number, group, None
        if number >= latest and any(waves[number + 1 :]):
            if not wave and (last := failed_canary(upgrade.spec.waves[number], members)):
                message = f"{last.name} has failed, and no other worker fits wave {number + 1}."
                return number, [], Verdict(Phase.HALTED, "CanaryUnhealthy", message + _ways_out(upgrade, last))
            until, ailing = soak_of(wave, upgrade.spec.waves[number].soak)
            if ailing:
                message = f"{ailing.name}, of wave {number + 1}, {ailing.ailment} since its upgrade."
                message += f"\nIt goes on when that is mended. Or: {upgrade.command('skip', ailing.name)}"
                return number, [], Verdict(Phase.HALTED, "CanaryUnhealthy", message)
            if until and now < until:
                message = f"Wave {number + 1} soaks until {until:%a %H:%M:%S} UTC."
                return number, [], Verdict(Phase.RUNNING, "Soaking", message)
    return len(waves) - 1, [], None


def _unhealthy(planes: Sequence[Member]) -> str:
    return next((f"Control-plane node {member.name} {member.absence}." for member in planes if member.absence), "")


def _unavailable(upgrade: ClusterUpgrade, chosen: Sequence[Member]) -> list[Member]:
    def is_excused(member: Member) -> bool:
        return member.skipped or (upgrade.spec.allow_offline and not (member.progress.started_at or member.others))

    return [m for m in chosen if m.in_turn or ((m.others or not m.ready) and not is_excused(m))]


def _room(upgrade: ClusterUpgrade, chosen: Sequence[Member]) -> int:
    limit = amount_of(upgrade.spec.max_unavailable, len(chosen))
    return max(0, min(limit - len(_unavailable(upgrade, chosen)), MOST_AT_ONCE - sum(m.in_turn for m in chosen)))


def _first_in_line(upgrade: ClusterUpgrade, group: Sequence[Member], room: int, now: datetime) -> list[Member]:
    """A node that cannot go is passed. One that is downloading keeps its place, so that the plan's order holds."""
    able = (member for member in group if not _why_not(member, now))
    first = [member for _, member in zip(range(room), able, strict=False)]
    return [m for m in first if m.progress.state is NodeState.PREPARED or upgrade.spec.type is UpgradeType.SCRIPT]


def _why_not(member: Member, now: datetime) -> str:
    progress = member.progress
    if progress.reason == "Declined" and progress.since and now - progress.since < turns.GRACE:
        return "has just declined its turn"
    return member.obstacle


def _unprepared(upgrade: ClusterUpgrade, chosen: Sequence[Member]) -> list[Member]:
    """The nodes that the first turn waits for, so that a failed download or pull comes before any drain."""
    if upgrade.spec.type is not UpgradeType.KUBERNETES or any(member.progress.started_at for member in chosen):
        return []
    return [m for m in chosen if m.waits and m.progress.state is not NodeState.PREPARED and not m.obstacle]


def _to_prepare(upgrade: ClusterUpgrade, chosen: Sequence[Member]) -> list[Member]:
    if upgrade.spec.type is not UpgradeType.KUBERNETES:
        return []
    able = [m for m in chosen if m.waits and m.progress.state is not NodeState.PREPARED and not m.hindrance]
    room = DOWNLOADS_AT_ONCE - sum(member.progress.state is NodeState.PREPARING for member in able)
    pending = {member.name for member in able if member.progress.state is NodeState.PENDING}
    if room <= 0 or not pending:
        return []
    return [member for wave in order_of(upgrade, chosen) for member in wave if member.name in pending][:room]


def order_of(upgrade: ClusterUpgrade, members: Sequence[Member]) -> list[list[Member]]:
    """The control plane, and then each wave."""
    return [[member for member in members if member.control_plane and member.waits], *waves_of(upgrade.spec, members)]


def _waiting_for(seen: Seen, group: Sequence[Member], now: datetime) -> Verdict:
    upgrade = seen.upgrade
    if not all(_why_not(member, now) for member in group) or not group:
        tasks = ((member.name, seen.work.get(member.name, _NO_WORK).task) for member in group)
        held_up = next(
            (f"\n{name} is waiting: {task.waits_for}" for name, task in tasks if task and task.waits_for), ""
        )
        return Verdict(
            Phase.RUNNING, "Preparing", f"Hosts are fetching and checking the new binaries and images.{held_up}"
        )
    message = f"Waiting for {named(group)}: {group[0].name} {_why_not(group[0], now)}."
    return Verdict(Phase.RUNNING, "WaitingForNodes", f"{message}\nOr: {upgrade.command('skip', group[0].name)}")


def _busy(chosen: Sequence[Member]) -> Verdict:
    done = sum(member.state is NodeState.SUCCEEDED for member in chosen)
    return Verdict(Phase.RUNNING, "Progressing", f"{done:,} of {counted(len(chosen), 'node')} done.")


def _aborting(upgrade: ClusterUpgrade, chosen: Sequence[Member], active: Sequence[Member]) -> Verdict:
    if not active:
        return Verdict(Phase.FAILED, "Aborted", f"It was aborted, with {_busy(chosen).message}")
    stuck = all(member.failed for member in active)
    way = f"\nTo give up on it, and lift its cordon: {upgrade.command('skip', active[0].name)}" if stuck else ""
    message = f"It is aborted, and ends when {named(active)} is back in service.{way}"
    return Verdict(Phase.HALTED if stuck else Phase.RUNNING, "Aborting", message)


def _ending(chosen: Sequence[Member]) -> Verdict:
    skipped = [member for member in chosen if member.state is NodeState.SKIPPED]
    message = _busy(chosen).message + (f" Skipped: {named(skipped)}." if skipped else "")
    if failed := [member for member in chosen if member.failed]:
        return Verdict(Phase.FAILED, "NodesFailed", f"{message} Failed: {named(failed)}.")
    return Verdict(Phase.SUCCEEDED, "Succeeded", message)
