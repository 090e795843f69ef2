"""The fleet, grouped by cause. What only follows from another line gets no line of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Resource
from hostward.api.pools import HostPool
from hostward.api.reasons import Severity
from hostward.api.tasks import HostTask
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.base.clock import format_duration
from hostward.base.text import counted, shortened
from hostward.hub.diagnosis.advice import audit_command, team_for, typed, why_command
from hostward.hub.diagnosis.causes import chain_from
from hostward.hub.diagnosis.explain import ASKED_ABOUT, cause_at, offline_since
from hostward.hub.diagnosis.fleet import Fleet, is_offline
from hostward.hub.diagnosis.health import NOUNS, Health, current_health, health_of
from hostward.hub.diagnosis.outages import Outage, outages
from hostward.hub.diagnosis.revocations import Loss, PendingRevocation

NAMED = 20
_LONGEST_CAUSE = 200
_SHORT = {
    (Host, "NotApproved"): "waits to be approved",
    (Host, "Revoked"): "its key is revoked",
    (Host, "CleanUpFailed"): "clean-up failed",
    (Host, "LeftOver"): "an earlier install is still on it",
    (Host, "ClaimOrphaned"): "what holds it does not exist",
    (Host, "Unchecked"): "its uninstall is not checked",
    (Host, "ClockSkew"): "its clock is wrong",
    (Host, "Cloned"): "a copy of its key was refused",
    (Host, "DuplicateHardware"): "it has another host's UUID, serial number or machine id",
    (NodeMaintenance, "Overdue"): "its node has not come back from a reboot",
    (HostwardMachine, "NodeNotReady"): "its node is not Ready",
}


class Subject(msgspec.Struct, frozen=True):
    name: str
    namespace: str = ""


class Group(msgspec.Struct, frozen=True):
    """`count` resources of one kind that have one cause. `subjects` has the first 20."""

    level: Severity
    state: str
    kind: str
    count: int
    subjects: tuple[Subject, ...]
    cause: str
    command: str
    selector: str = ""


class Summary(msgspec.Struct, frozen=True, rename="camel"):
    """Each host is in one of the four counts after `hosts`, except that `offline_need_you` of them are in two."""

    hosts: int
    healthy: int
    offline: int
    under_way: int
    need_you: int
    offline_need_you: int
    groups: tuple[Group, ...]
    warnings: tuple[str, ...] = ()


class Finding(NamedTuple):
    about: Resource
    level: Severity
    word: str
    cause: str
    shown: bool = True


def summarise(fleet: Fleet, now: datetime, named: int | None = NAMED) -> Summary:
    """Each group names its first `named` subjects, or with None all of them."""
    findings = [*host_findings(fleet), *_other_findings(fleet)]
    levels = Counter(each.level for each in findings if isinstance(each.about, Host))
    alike: defaultdict[tuple[object, ...], list[Finding]] = defaultdict(list)
    for each in findings:
        if each.shown and each.level is not Severity.OFFLINE:
            alike[type(each.about), each.level, each.word, each.cause].append(each)
    groups = sorted(
        (_group(each, fleet) for each in alike.values()),
        key=lambda each: (-each.count, each.kind, each.subjects[0].name),
    )
    groups[:0] = [_revocation(each, fleet) for each in fleet.revocations]
    offline = [each.about for each in findings if isinstance(each.about, Host) and is_offline(each.about)]
    groups += [_outage(each, fleet, now) for each in outages(offline, fleet.shelves[Host].count_labelled)]
    groups = [replace(each, subjects=each.subjects[:named]) for each in groups]
    total = len(fleet.shelves[Host])
    return Summary(
        hosts=total,
        healthy=total - levels[Severity.OFFLINE] - levels[Severity.UNDER_WAY] - levels[Severity.NEEDS_YOU],
        offline=len(offline),
        under_way=levels[Severity.UNDER_WAY],
        need_you=levels[Severity.NEEDS_YOU],
        offline_need_you=len(offline) - levels[Severity.OFFLINE],
        groups=tuple(sorted(groups, key=lambda each: each.level.rank)),
    )


def finding_on(resource: Resource, fleet: Fleet) -> Finding:
    chain = [each for each in chain_from(resource, fleet) if not isinstance(each, HostTask)]
    if isinstance(resource, Host) and any(isinstance(each, HostwardCluster) for each in chain):
        chain = [resource]  # the cluster has a line, and what is wrong with that is not this host's
    root, own = chain[-1], health_of(resource)
    found = current_health(root)
    if isinstance(resource, Host):
        level, word = _level_of_host(resource, found)
        return Finding(resource, level, word, _short(root, found), shown=level is not Severity.HEALTHY)
    follows = root is not resource and isinstance(root, HostwardCluster | HostPool | Host)
    stands_alone = isinstance(resource, ClusterUpgrade | HostwardCluster | HostPool)
    if isinstance(resource, HostUser):  # a user waits for each offline host
        return Finding(resource, own.level, own.word, _short(resource, own), shown=not follows)
    level = Severity.NEEDS_YOU if found.level is Severity.NEEDS_YOU else own.level
    word = own.word if level is own.level else "blocked"
    return Finding(resource, level, word, _short(root, found), shown=stands_alone or not follows)


def _level_of_host(host: Host, cause: Health) -> tuple[Severity, str]:
    """A host is called offline for its own link alone, and not because it waits for another host."""
    if is_offline(host) and cause.level is not Severity.NEEDS_YOU:
        return Severity.OFFLINE, "offline"
    if cause.level is Severity.OFFLINE:
        return Severity.NEEDS_YOU, "blocked"
    return cause.level, cause.word


def host_findings(fleet: Fleet) -> list[Finding]:
    """What is wrong with a machine or a maintenance is told of its host."""
    above: list[Resource] = [*fleet.unwell(HostwardMachine), *fleet.unwell(NodeMaintenance)]
    hosts = {host.name: host for host in (*fleet.unwell(Host), *(_host_under(each, fleet) for each in above)) if host}
    return [finding_on(host, fleet) for host in hosts.values()]


def _other_findings(fleet: Fleet) -> Iterator[Finding]:
    unwell = (each for cls in ASKED_ABOUT.values() if cls is not Host for each in fleet.unwell(cls))
    return (finding_on(each, fleet) for each in unwell if not _host_under(each, fleet))


def _host_under(resource: Resource, fleet: Fleet) -> Host | None:
    machine = fleet.machine_under(resource) if isinstance(resource, NodeMaintenance) else resource
    return fleet.host_of(machine) if isinstance(machine, HostwardMachine) else None


def _short(root: Resource, standing: Health) -> str:
    """One line, the same for all that have the same trouble."""
    if words := _SHORT.get((type(root), standing.reason)):
        return words
    if isinstance(root, NodeMaintenance) and standing.level is Severity.NEEDS_YOU and root.status.blockers:
        first = root.status.blockers[0]
        if first.reason == "DisruptionBudget" and first.budgets:
            return f"budget {first.pod.partition('/')[0]}/{first.budgets[0]} allows no disruption"
        return f"pod {first.pod} does not leave"
    if standing.reason == "CheckFailed":  # the mend that follows is for `why`
        return shortened(standing.message.partition("\n")[0].partition(". ")[0].rstrip("."), _LONGEST_CAUSE)
    if standing.level is Severity.UNDER_WAY and isinstance(root, Host | HostwardMachine | NodeMaintenance):
        return ""
    line = cause_at(root).partition("\n")[0].partition(": hostward ")[0]
    whole, _, _ = line.rpartition(". ")
    line = whole if whole and not line.endswith((".", ":")) else line  # what is cut off led up to a command
    return shortened(line.rstrip(".:"), _LONGEST_CAUSE)


def _group(alike: list[Finding], fleet: Fleet) -> Group:
    first, *_ = alike = sorted(alike, key=lambda each: each.about.key)
    subjects = tuple(Subject(each.about.name, each.about.namespace) for each in alike)
    command = why_command(first.about, fleet)
    if first.word == "new":
        command = typed(
            fleet, "host", *(("approve", *(each.name for each in subjects)) if len(alike) <= 3 else ("list",))
        )
    noun = NOUNS[type(first.about)]
    return Group(first.level, first.word, noun, len(alike), subjects, first.cause, command)


def _revocation(pending: PendingRevocation, fleet: Fleet) -> Group:
    subjects = tuple(map(Subject, pending.hosts))
    command = audit_command(pending.user, fleet)
    if pending.excess.loss is Loss.OLD_AGENT and fleet.administers:
        command = typed(fleet, "agents", "upgrade", *(pending.hosts if len(pending.hosts) <= 3 else ("--all",)))
    return Group(Severity.NEEDS_YOU, "unrevoked", "host", len(pending.hosts), subjects, pending.cause, command)


def _outage(outage: Outage, fleet: Fleet, now: datetime) -> Group:
    hosts, since = outage.hosts, outage.since
    if since:
        day = "%H:%M" if now - since < timedelta(hours=20) else "%Y-%m-%d %H:%M"
        cause = ", ".join(filter(None, (outage.label, f"all since {since.strftime(day)} UTC")))
    else:
        ages = [format_duration((now - (offline_since(host) or now)).total_seconds()) for host in hosts[:3]]
        cause = f"for {', '.join(ages)}" + (f", and {counted(len(hosts) - 3, 'host')} for longer" if hosts[3:] else "")
    listing = typed(fleet, "host", "list", "-l", outage.label, team=team_for(hosts[0], fleet))
    command = listing if outage.label else why_command(hosts[0], fleet)
    subjects = tuple(Subject(host.name) for host in hosts)
    return Group(Severity.OFFLINE, "offline", "host", len(hosts), subjects, cause, command, outage.label)
