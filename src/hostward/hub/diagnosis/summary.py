"""Builds the answer to `status`: the fleet's troubles, grouped by cause.

A resource whose trouble only follows from another line gets no line of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.reasons import Health, Severity
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask
from hostward.base.clock import format_duration
from hostward.base.text import counted, shortened
from hostward.hub.diagnosis.advice import suggested_command, team_for, why_command
from hostward.hub.diagnosis.causes import chain_from
from hostward.hub.diagnosis.explain import root_cause_message
from hostward.hub.diagnosis.fleet import Fleet, HostAlert, listed_kinds
from hostward.hub.diagnosis.health import current_health, health_of, is_offline, offline_since
from hostward.hub.diagnosis.outages import Outage, find_outages

MAX_SUBJECTS = 20
_MAX_CAUSE_LENGTH = 200


class Subject(msgspec.Struct, frozen=True):
    """Names one resource of a group."""

    name: str
    namespace: str = ""


class Group(msgspec.Struct, frozen=True):
    """One line of `status`: `count` resources of one kind that have one cause. `subjects` has the first 20."""

    level: Severity
    state: str
    kind: str
    count: int
    subjects: tuple[Subject, ...]
    cause: str
    command: str
    selector: str = ""


class Summary(msgspec.Struct, frozen=True, rename="camel"):
    """The answer to `status`. Its fields are the keys of `status -o json`.

    Each host is in one of the four counts after `hosts`, except that `offline_need_you` of them are in two.
    """

    hosts: int
    healthy: int
    offline: int
    under_way: int
    need_you: int
    offline_need_you: int
    groups: tuple[Group, ...]
    warnings: tuple[str, ...] = ()


class Finding(NamedTuple):
    """How `status` shows one resource, once the chain to its root cause has been followed."""

    about: OwnResource
    severity: Severity
    state: str
    cause: str
    shown: bool = True


def summarise(fleet: Fleet, now: datetime, max_subjects: int | None = MAX_SUBJECTS) -> Summary:
    """Summarise a fleet. Each group names its first `max_subjects` resources, or with None all of them."""
    findings = [*host_findings(fleet), *_other_findings(fleet)]
    host_counts = Counter(each.severity for each in findings if isinstance(each.about, Host))
    offline = [each.about for each in findings if isinstance(each.about, Host) and is_offline(each.about)]
    outages = find_outages(offline, fleet.listers[Host].count_labelled)
    groups = [
        *map(_alert_group, fleet.alerts),
        *_cause_groups(findings, fleet),
        *(_outage_group(each, fleet, now) for each in outages),
    ]
    groups = [replace(each, subjects=each.subjects[:max_subjects]) for each in groups]
    total = len(fleet.listers[Host])
    return Summary(
        hosts=total,
        healthy=total - (host_counts.total() - host_counts[Severity.HEALTHY]),
        offline=len(offline),
        under_way=host_counts[Severity.UNDER_WAY],
        need_you=host_counts[Severity.NEEDS_YOU],
        offline_need_you=len(offline) - host_counts[Severity.OFFLINE],
        groups=tuple(sorted(groups, key=lambda each: each.level.rank)),
    )


def finding_on(resource: OwnResource, fleet: Fleet) -> Finding:
    """Follow a resource to its root cause, and decide how `status` shows it."""
    chain = [each for each in chain_from(resource, fleet) if not isinstance(each, HostTask)]
    if isinstance(resource, Host) and any(isinstance(each, HostwardCluster) for each in chain):
        chain = [resource]  # the cluster has its own line, and its trouble is not this host's
    root = chain[-1]
    root_health = current_health(root)
    if isinstance(resource, Host):
        severity, state = _state_of_host(resource, root_health)
        cause = _short_cause(root, root_health, fleet)
        return Finding(resource, severity, state, cause, shown=severity is not Severity.HEALTHY)

    own, policy = health_of(resource), fleet.policy_of(resource)
    is_covered = root is not resource and fleet.policy_of(root).covers_dependents
    shown = policy.always_has_a_line or not is_covered
    if policy.reports_own_state:
        return Finding(resource, own.severity, own.state, _short_cause(resource, own, fleet), shown)
    cause = _short_cause(root, root_health, fleet)
    if root_health.severity is Severity.NEEDS_YOU and own.severity is not Severity.NEEDS_YOU:
        return Finding(resource, Severity.NEEDS_YOU, "blocked", cause, shown)
    return Finding(resource, own.severity, own.state, cause, shown)


def host_findings(fleet: Fleet) -> list[Finding]:
    """Give a finding for each host that is unhealthy, or has an unhealthy machine or unfinished work on its node."""
    on_hosts = [*fleet.unhealthy(HostwardMachine), *(work for _, work in fleet.node_work)]
    candidates = [*fleet.unhealthy(Host), *(_host_under(each, fleet) for each in on_hosts)]
    hosts = {host.name: host for host in candidates if host}
    return [finding_on(host, fleet) for host in hosts.values()]


def _state_of_host(host: Host, root: Health) -> tuple[Severity, str]:
    """A host is called offline only for its own link, and not because it waits for another host."""
    if is_offline(host) and root.severity is not Severity.NEEDS_YOU:
        return Severity.OFFLINE, "offline"
    if root.severity is Severity.OFFLINE:
        return Severity.NEEDS_YOU, "blocked"
    return root.severity, root.state


def _other_findings(fleet: Fleet) -> Iterator[Finding]:
    """Give a finding for each unhealthy resource that is not reported on a host."""
    for kind in listed_kinds(fleet.policies).values():
        if kind is not Host:
            yield from (finding_on(each, fleet) for each in fleet.unhealthy(kind) if not _host_under(each, fleet))


def _host_under(resource: OwnResource, fleet: Fleet) -> Host | None:
    if isinstance(resource, HostwardMachine):
        return fleet.host_of(resource)
    node_of = fleet.policy_of(resource).node_of
    return fleet.host_of(fleet.machine_of_node(node_of(resource))) if node_of else None


def _short_cause(root: OwnResource, health: Health, fleet: Fleet) -> str:
    """Give one line that is the same for all resources with the same trouble.

    By convention the first sentence of a message is its cause. The details and the advice after it are for `why`.
    """
    policy = fleet.policy_of(root)
    reason = root.known_reason(health.reason)
    if reason and reason.details.summary:
        return reason.details.summary
    if policy.short_cause and (phrase := policy.short_cause(root, health)):
        return phrase
    is_on_a_host = isinstance(root, Host | HostwardMachine) or policy.node_of is not None
    if health.severity is Severity.UNDER_WAY and is_on_a_host:
        return ""  # the state says enough, and each host's progress would get a line of its own
    first_sentence = root_cause_message(root).partition("\n")[0].partition(". ")[0]
    return shortened((health.summary or first_sentence).rstrip(".:"), _MAX_CAUSE_LENGTH)


def _cause_groups(findings: list[Finding], fleet: Fleet) -> list[Group]:
    """Group the findings that have the same kind, state and cause. The largest group comes first."""
    alike: defaultdict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for each in findings:
        if each.shown and each.severity is not Severity.OFFLINE:
            alike[type(each.about), each.severity, each.state, each.cause].append(each)
    groups = (_cause_group(each, fleet) for each in alike.values())
    return sorted(groups, key=lambda each: (-each.count, each.kind, each.subjects[0].name))


def _cause_group(alike: list[Finding], fleet: Fleet) -> Group:
    finding = alike[0]
    resources = sorted((each.about for each in alike), key=lambda each: each.key)
    first = resources[0]
    subjects = tuple(Subject(each.name, each.namespace) for each in resources)
    group_command = fleet.policy_of(first).group_command
    own_command = group_command(resources, finding.state, fleet) if group_command else ""
    command = own_command or why_command(first, fleet)
    return Group(finding.severity, finding.state, first.noun(), len(resources), subjects, finding.cause, command)


def _alert_group(alert: HostAlert) -> Group:
    subjects = tuple(map(Subject, alert.hosts))
    return Group(Severity.NEEDS_YOU, alert.state, "host", len(subjects), subjects, alert.cause, alert.command)


def _outage_group(outage: Outage, fleet: Fleet, now: datetime) -> Group:
    hosts = outage.hosts
    if outage.label:
        command = suggested_command(fleet, "host", "list", "-l", outage.label, team=team_for(hosts[0], fleet))
    else:
        command = why_command(hosts[0], fleet)
    subjects = tuple(Subject(host.name) for host in hosts)
    cause = _outage_cause(outage, now)
    return Group(Severity.OFFLINE, "offline", "host", len(hosts), subjects, cause, command, outage.label)


def _outage_cause(outage: Outage, now: datetime) -> str:
    if outage.since:
        time_format = "%H:%M" if now - outage.since < timedelta(hours=20) else "%Y-%m-%d %H:%M"
        return ", ".join(filter(None, (outage.label, f"all since {outage.since.strftime(time_format)} UTC")))
    latest, earlier = outage.hosts[:3], outage.hosts[3:]
    ages = [format_duration((now - (offline_since(host) or now)).total_seconds()) for host in latest]
    if earlier:
        ages.append(f"and {counted(len(earlier), 'host')} for longer")
    return f"for {', '.join(ages)}"
