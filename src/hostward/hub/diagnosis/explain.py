"""Builds the answer to `why`: the chain of resources, the root cause at its end, and what to do."""

import difflib
from typing import TypeVar

import msgspec

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Time, find_condition
from hostward.api.reasons import Severity
from hostward.api.schema import OwnResource
from hostward.base.errors import InputError
from hostward.base.text import first_few, quoted
from hostward.hub.diagnosis.advice import steps_for, subject_of
from hostward.hub.diagnosis.causes import chain_from
from hostward.hub.diagnosis.fleet import Fleet, HostAlert, Step, listed_kinds
from hostward.hub.diagnosis.health import current_health, health_of, is_only_offline, offline_since

T = TypeVar("T", bound=OwnResource)

_CHECK_THE_AGENT = Step(
    "Check its power and network. If it is up, this says on the host why its agent cannot connect",
    "hostward agent status",
)


class Hop(msgspec.Struct, frozen=True):
    """One resource in a chain of causes. The fields are keys of `why -o json`."""

    kind: str
    namespace: str
    name: str
    level: Severity
    state: str
    reason: str
    message: str
    since: Time | None


class Explanation(msgspec.Struct, frozen=True):
    """The answer to `why`. Its `chain` begins with what was asked about, and ends with the root cause."""

    level: Severity
    cause: str
    next: tuple[Step, ...]
    chain: tuple[Hop, ...]


def explain(resource: OwnResource, fleet: Fleet) -> Explanation:
    """Explain a resource's state. The commands for the root cause come first."""
    chain = chain_from(resource, fleet)
    hops = tuple(map(_hop_of, chain))
    steps: dict[str, Step] = {}
    for each in reversed(chain):
        if isinstance(each, Host) and is_only_offline(each) and not each.southbound:
            steps.setdefault(_CHECK_THE_AGENT.command, _CHECK_THE_AGENT)
        for step in steps_for(each, fleet):
            steps.setdefault(step.command, step)
    severity = min((hop.level for hop in hops), key=lambda level: level.rank)
    answer = Explanation(severity, root_cause_message(chain[-1]), tuple(steps.values()), hops)
    return _with_alerts(answer, resource, fleet)


def root_cause_message(root: OwnResource) -> str:
    """Say what is wrong with the resource at the end of a chain."""
    health = current_health(root)
    if not (isinstance(root, Host) and health.severity is Severity.OFFLINE):
        return health.message or f"It is {health.reason}."
    message = f"Host {root.name} has been offline"
    if since := offline_since(root):
        message += f" since {since:%Y-%m-%d %H:%M} UTC"
    if health.reason == "Unreachable":
        message += ". It will be cleaned when it is back"
    return f"{message}."


def find_subjects(text: str, fleet: Fleet, team: str = "") -> list[OwnResource]:
    """Find the resources that NAME or KIND/NAME names, the most severe first. A node's name finds its machine."""
    noun, _, name = text.strip().lower().rpartition("/")
    known_kinds = listed_kinds(fleet.policies)
    kinds = [cls for cls in known_kinds.values() if not noun or noun in _spellings(cls)]
    if not kinds and noun not in ("node", "nodes"):
        choices = ", ".join(known_kinds)
        raise InputError(f"{quoted(noun)} is not a kind that has a reason. Give one of: {choices}, node.")

    def in_team(cls: type[T]) -> list[T]:
        return [each for each in fleet.all(cls) if not team or each.namespace in ("", team)]

    found = [each for cls in kinds for each in in_team(cls) if each.name == name]
    if not found and noun in ("", "node", "nodes"):
        found = [each for each in in_team(HostwardMachine) if name and each.status.node == name]
    if not found:
        by_name = {each.name: each for cls in kinds for each in in_team(cls)}
        similar = [subject_of(by_name[each]) for each in difflib.get_close_matches(name[:253], by_name, 3, 0.75)]
        hint = f"Did you mean {' or '.join(similar)}?" if similar else "To see what needs you: hostward status"
        raise InputError(f"Nothing that you may see is named {quoted(text.strip(), 253)}. {hint}")
    return sorted(found, key=lambda each: health_of(each).severity.rank)


def _with_alerts(answer: Explanation, resource: OwnResource, fleet: Fleet) -> Explanation:
    """Add the alerts that are on this host, or about this resource."""
    alerts: list[HostAlert]
    if isinstance(resource, Host):
        alerts = [each for each in fleet.alerts if resource.name in each.hosts]
        lines = [f"{resource.name}: {each.cause}." for each in alerts]
    else:
        alerts = [each for each in fleet.alerts if each.about == (type(resource), resource.key)]
        lines = [f"{first_few(each.hosts, 3)}: {each.cause}." for each in alerts]
    if not alerts:
        return answer
    first, *further = answer.chain
    if first.level in (Severity.HEALTHY, Severity.UNDER_WAY):
        first = msgspec.structs.replace(first, level=Severity.NEEDS_YOU, state=alerts[0].state)
    if answer.level is not Severity.HEALTHY:
        lines.insert(0, answer.cause)
    steps = {step.command: step for step in answer.next}
    for alert in alerts:
        steps.setdefault(alert.step.command, alert.step)
    return Explanation(Severity.NEEDS_YOU, "\n".join(lines), tuple(steps.values()), (first, *further))


def _hop_of(resource: OwnResource) -> Hop:
    health = current_health(resource)
    since = None
    if isinstance(resource, Host) and health.severity is Severity.OFFLINE:
        since = offline_since(resource)
    if since is None and (ready := find_condition(resource.conditions, "Ready")):
        since = ready.last_transition_time
    named = resource.noun(), resource.namespace, resource.name
    return Hop(*named, health.severity, health.state, health.reason, health.message, since)


def _spellings(cls: type[OwnResource]) -> tuple[str, ...]:
    return cls.noun(), f"{cls.noun()}s", cls.KIND.name.lower(), cls.KIND.plural
