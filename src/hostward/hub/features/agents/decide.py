"""Which hosts an AgentUpgrade begins next, and what it says of itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hostward.api.agents import AgentUpgrade
from hostward.api.agents import AgentUpgradePhase as Phase
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import ID, SYSTEM_NAMESPACE, id_of
from hostward.api.tasks import Action, HostTask, HostTaskSpec, task_name
from hostward.base.text import counted, first_few
from hostward.hub.features.agents.upgrade_state import Standing, State
from hostward.hub.runtime.status import Cause


@dataclass(frozen=True)
class Decision:
    phase: Phase
    why: Cause
    counts: Mapping[str, int]
    turns: Sequence[Standing] = ()
    """The hosts that are to have a task which has not begun. Any other such task is dropped."""


def next_step(upgrade: AgentUpgrade, hosts: Sequence[Standing], lacking: Mapping[str, Cause]) -> Decision:
    """`lacking` says, by architecture, why the hub has no bundle."""
    spec, by_state = upgrade.spec, {state: list[Standing]() for state in State}
    for each in hosts:
        by_state[each.state].append(each)
    current, active, behind, offline, failed, skipped = (by_state[state] for state in State)
    counts = {"total": len(hosts), "current": len(current), "active": len(active), "waiting": len(behind)}
    counts |= {"offline": len(offline), "failed": len(failed), "skipped": len(skipped)}

    if len(failed) > spec.max_failed:
        limit = f"{counted(len(failed), 'host')} failed ({names(failed)}), and the limit is {spec.max_failed}."
        advice = "See why: hostward agents list --behind. Then run the upgrade again, with --retry or --max-failed."
        return Decision(Phase.HALTED, Cause("TooManyFailed", f"{limit} {advice}"), counts)

    # Each success allows one more at once, so a build that works nowhere is tried on one host.
    proven = sum(1 for each in current if each.task and each.task.succeeded)
    places = max(0, min(spec.max_parallel, 1 + proven) - len(active))
    able = [each for each in behind if not each.note and each.host.status.facts.architecture not in lacking]
    turns = sorted(able, key=_order)[:places]

    said = f"Build {spec.build} is on {len(current):,} of {counted(len(hosts), 'host')}."
    said += "".join(f" {word}: {names(some)}." for word, some in (("Failed", failed), ("Skipped", skipped)) if some)
    silent = [each for each in active if each.host.status.link is None]
    if turns or len(active) > len(silent):
        return Decision(
            Phase.RUNNING, Cause("Upgrading", f"{said} Upgrading: {names([*active, *turns])}."), counts, turns
        )
    if silent and (not behind or not places):
        advice = "Each keeps its place until it is back, or has the annotation hostward.dev/paused."
        message = f"{said} Went offline during the upgrade: {names(silent)}. {advice}"
        return Decision(Phase.RUNNING, Cause("HostsSilent", message), counts)
    if lack := next((lacking[a] for each in behind if (a := each.host.status.facts.architecture) in lacking), None):
        return Decision(Phase.RUNNING, Cause(lack.reason, f"{said} {lack.message}"), counts)
    if behind:
        return Decision(
            Phase.RUNNING, Cause("HostsBusy", f"{said} Waiting for other tasks on {names(behind)}."), counts
        )
    if offline:
        message = f"{said} Offline, and upgraded on their return: {names(offline)}."
        return Decision(Phase.WAITING, Cause("HostsOffline", message), counts)
    return Decision(Phase.SUCCEEDED, Cause("Upgraded", said), counts)


def newest_build(upgrades: Iterable[AgentUpgrade]) -> str:
    """The build that was asked for last. Empty if the newest upgrade leaves that to the hub."""
    newest = max(upgrades, key=lambda each: (each.metadata.creation_timestamp, each.name), default=None)
    return newest.spec.build if newest else ""


def _order(each: Standing) -> tuple[bool, bool, str]:
    """A host that has its task keeps it. Then those go first that no team would miss."""
    return not (each.task and not each.task.ended), each.host.spec.machine is not None, each.host.name


def names(hosts: Sequence[Standing], most: int = 5) -> str:
    return first_few(sorted(each.host.name for each in hosts), most)


def new_task(upgrade: AgentUpgrade, host: Host, attempt: int) -> HostTask:
    """Made again, it has the same id, so the agent's journal keeps it from running twice."""
    action, build = Action.UPGRADE_AGENT, upgrade.spec.build
    metadata = ObjectMeta(
        name=task_name(action, host.name, build, attempt),
        namespace=SYSTEM_NAMESPACE,
        annotations={ID: f"{id_of(upgrade)}-{attempt}"},
        owner_references=(host.as_owner(),),
    )
    spec = HostTaskSpec(
        host=host.name, action=action, attempt=attempt, build=build, connect_timeout=upgrade.spec.connect_timeout
    )
    return HostTask(metadata=metadata, spec=spec)
