"""The answer to `why`: the chain of resources, the reason at its end, and what to do."""

import difflib
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Resource, Time, find_condition
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.api.users import HostUser
from hostward.base.errors import InputError
from hostward.base.text import first_few, quoted
from hostward.hub.diagnosis.advice import Step, audit_command, steps_for, subject_of
from hostward.hub.diagnosis.causes import chain_from
from hostward.hub.diagnosis.fleet import Fleet
from hostward.hub.diagnosis.health import NOUNS, current_health, health_of
from hostward.hub.diagnosis.revocations import PendingRevocation

T = TypeVar("T", bound=Resource)

ASKED_ABOUT = {noun: cls for cls, noun in NOUNS.items() if cls is not HostTask}
_ON_THE_HOST = "Check its power and network. If it is up, this says on the host why its agent cannot connect"
_AGENT_STATUS = "hostward agent status"


class Hop(msgspec.Struct, frozen=True):
    kind: str
    namespace: str
    name: str
    level: Severity
    state: str
    reason: str
    message: str
    since: Time | None


class Explanation(msgspec.Struct, frozen=True):
    """`chain` begins with what was asked about, and ends with the real reason."""

    level: Severity
    cause: str
    next: tuple[Step, ...]
    chain: tuple[Hop, ...]


def explain(resource: Resource, fleet: Fleet) -> Explanation:
    chain = chain_from(resource, fleet)
    hops = tuple(map(hop_of, chain))
    steps: dict[str, Step] = {}
    for step in (step for each in reversed(chain) for step in _steps(each, fleet)):
        steps.setdefault(step.command, step)
    level = min((hop.level for hop in hops), key=lambda level: level.rank)
    return _with_revocations(Explanation(level, cause_at(chain[-1]), tuple(steps.values()), hops), resource, fleet)


def _with_revocations(answer: Explanation, resource: Resource, fleet: Fleet) -> Explanation:
    """Add the access that a host still gives, or a user still has, though it was taken away."""
    found: list[tuple[PendingRevocation, tuple[str, ...]]] = []
    if isinstance(resource, Host):
        found = [(each, (resource.name,)) for each in fleet.revocations if resource.name in each.hosts]
    elif isinstance(resource, HostUser):
        found = [(each, each.hosts) for each in fleet.revocations if each.user == resource.key]
    if not found:
        return answer
    lines = [f"{first_few(hosts, 3)}: {each.cause}." for each, hosts in found]
    first = answer.chain[0]
    if first.level in (Severity.HEALTHY, Severity.UNDER_WAY):
        first = msgspec.structs.replace(first, level=Severity.NEEDS_YOU, state="unrevoked")
    cause = "\n".join(lines if answer.level is Severity.HEALTHY else (answer.cause, *lines))
    commands = dict.fromkeys(audit_command(each.user, fleet) for each, _ in found)
    known = {step.command for step in answer.next}
    audits = (Step("To see each host", command) for command in commands if command not in known)
    return Explanation(Severity.NEEDS_YOU, cause, (*answer.next, *audits), (first, *answer.chain[1:]))


def hop_of(resource: Resource) -> Hop:
    standing = current_health(resource)
    ready = find_condition(getattr(resource, "status").conditions, "Ready")  # noqa: B009
    since = offline_since(resource) if isinstance(resource, Host) and standing.level is Severity.OFFLINE else None
    since = since or (ready.last_transition_time if ready else None)
    return Hop(NOUNS[type(resource)], resource.namespace, resource.name, *standing, since)


def cause_at(root: Resource) -> str:
    standing = current_health(root)
    if isinstance(root, Host) and standing.level is Severity.OFFLINE:
        since = offline_since(root)
        then = " It will be cleaned when it is back." if standing.reason == "Unreachable" else ""
        return f"Host {root.name} has been offline{f' since {since:%Y-%m-%d %H:%M} UTC' if since else ''}.{then}"
    return standing.message or f"It is {standing.reason}."


def offline_since(host: Host) -> Time | None:
    connected = find_condition(host.status.conditions, "Connected")
    return connected.last_transition_time if connected and connected.status != "True" else None


def subjects(text: str, fleet: Fleet, team: str = "") -> list[Resource]:
    """What NAME or KIND/NAME names, the gravest first. A node's name names its machine."""
    noun, _, name = text.strip().lower().rpartition("/")
    kinds = [cls for each, cls in ASKED_ABOUT.items() if not noun or noun in _spellings(each, cls)]
    if not kinds and noun not in ("node", "nodes"):
        raise InputError(
            f"{quoted(noun)} is not a kind that has a reason. Give one of: {', '.join(ASKED_ABOUT)}, node."
        )

    def within(cls: type[T]) -> list[T]:
        return [each for each in fleet.all(cls) if not team or each.namespace in ("", team)]

    found = [each for cls in kinds for each in within(cls) if each.name == name]
    if not found and noun in ("", "node", "nodes"):
        found = [each for each in within(HostwardMachine) if name and each.status.node == name]
    if not found:
        known = {each.name: each for cls in kinds for each in within(cls)}
        near = [subject_of(known[each]) for each in difflib.get_close_matches(name[:253], known, 3, 0.75)]
        hint = f"Did you mean {' or '.join(near)}?" if near else "To see what needs you: hostward status"
        raise InputError(f"Nothing that you may see is named {quoted(text.strip(), 253)}. {hint}")
    return sorted(found, key=lambda each: health_of(each).level.rank)


def _spellings(noun: str, cls: type[Resource]) -> tuple[str, ...]:
    return noun, f"{noun}s", cls.KIND.name.lower(), cls.KIND.plural


def _steps(resource: Resource, fleet: Fleet) -> Iterator[Step]:
    if isinstance(resource, Host) and health_of(resource).level is Severity.OFFLINE and not resource.southbound:
        yield Step(_ON_THE_HOST, _AGENT_STATUS)
    yield from steps_for(resource, fleet)
