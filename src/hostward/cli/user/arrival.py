"""Waiting for hosts to confirm a user as it is now declared."""

from dataclasses import dataclass, field

from hostward.api.host_access import AccessOverview, HostAccess, Reach
from hostward.api.meta import find_condition
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.users import HostUser
from hostward.base.clock import format_duration, now
from hostward.base.errors import HostwardError, PartialError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.store import Store
from hostward.cli.user import findings
from hostward.cli.user.overview import until
from hostward.hub.features.access.decide import Fate, after_restore
from hostward.hub.runtime.user_rights import is_deselected, keys_with_old_options
from hostward.wire.ssh_keys import fingerprints_in


@dataclass
class Arrival:
    confirmed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    waiting: list[HostAccess] = field(default_factory=list)
    too_open: list[HostAccess] = field(default_factory=list)
    """Those that still give something which the user is no longer to have there."""
    newer: list[str] = field(default_factory=list)
    """Those that a restore holds, and that keep keys or rights which the store has not had since."""
    old_logins: list[str] = field(default_factory=list)
    """Those whose agent removed access, and was too old to end the account's logins."""
    old_agents: list[str] = field(default_factory=list)
    """Those whose agent is too old to end the account's logins when it expires."""

    @property
    def is_over(self) -> bool:
        awaited = {host.name for host in self.waiting if host.reach is Reach.ONLINE}
        awaited |= {host.name for host in self.too_open if host.takes_revocations}
        return awaited <= self.failed.keys()


def arrival_of(overview: AccessOverview, user: HostUser) -> Arrival:
    spec, revision, arrival = user.spec, user.status.revision, Arrival()
    keys = {fingerprint for line in spec.keys for fingerprint in fingerprints_in(line)}
    expires = spec.expires_at.timestamp() if spec.expires_at else float("inf")
    by_host: dict[str, list[findings.Finding]] = {}
    for found in findings.of_user(overview, user.key):
        by_host.setdefault(found.host.name, []).append(found)
    for host in overview.hosts:
        has, selected = by_host.get(host.name, []), host.takes_users and user.selects(host.team, host.labels)
        others = [each.account for each in has if each.account.opens and each.account.revision != revision]
        if (any(each.account.opens for each in has) and not selected) or any(
            not {*each.keys} <= keys
            or keys_with_old_options(each, user)
            or each.sudo > spec.sudo
            or not {*each.groups} <= {*spec.groups}
            or (each.expires or float("inf")) > expires
            for each in others
        ):
            if host.may_be_newer and _keeps_all(host, has, user):
                arrival.newer.append(host.name)
            else:
                arrival.too_open.append(host)
        if not selected:
            continue
        if not spec.keep_logins:
            arrival.old_logins += findings.hosts_with_old_logins(has)
            if spec.expires_at and any(not each.account.ends_logins for each in has):
                arrival.old_agents.append(host.name)
        in_place = any(each.confirmed and each.account.revision == revision for each in has)
        said = [p.message for p in findings.problems(overview, host, str(user.key)) if p.revision in ("", revision)]
        said += [host.access.error] if host.access and host.access.error and not in_place else []
        if said:
            arrival.failed[host.name] = said[0]
        elif in_place:
            arrival.confirmed.append(host.name)
        else:
            arrival.waiting.append(host)
    return arrival


def _keeps_all(host: HostAccess, has: list[findings.Finding], user: HostUser) -> bool:
    deselected = is_deselected(user, host.labels)
    return all(after_restore(each.account, user, (), is_deselected=deselected) is Fate.KEEP for each in has)


async def follow_arrival(store: Store, user: HostUser, seconds: float, *, quiet: bool) -> None:
    if is_paused(user):
        raise HostwardError(
            f"The user {user.name} is paused: hosts take its access away, but give it none. Remove its annotation."
        )

    def is_taken_on() -> bool:
        return user.status.observed_generation >= user.metadata.generation

    async def is_over(overview: AccessOverview) -> bool:
        nonlocal user
        if not is_taken_on():
            user = await store.require(HostUser, user.name, "user")
        return is_taken_on() and (not user.status.uid or arrival_of(overview, user).is_over)

    overview = await until(store, seconds, is_over)
    if not is_taken_on():
        raise HostwardError(f"The hub has not taken the user up after {format_duration(seconds)}. Is it running?")
    ready = find_condition(user.status.conditions, "Ready")
    if ready and not user.status.uid:
        raise HostwardError(ready.message)
    if ready and ready.reason == "BadKey":
        output.warn(ready.message)
    _report(overview, user, arrival_of(overview, user), quiet)


def _report(overview: AccessOverview, user: HostUser, arrival: Arrival, quiet: bool) -> None:
    total = len(arrival.confirmed) + len(arrival.failed) + len(arrival.waiting)
    away = [host.name for host in arrival.waiting if host.reach is not Reach.ONLINE]
    late = [host.name for host in arrival.waiting if host.reach is Reach.ONLINE]
    if arrival.confirmed:
        lines = [f"In effect on {len(arrival.confirmed):,} of {counted(total, 'host')}."]
    elif total:
        lines = [f"It applies to {counted(total, 'host')}, and is confirmed on none."]
    else:
        lines = [_nowhere(user)]
    lines += [f"Offline or paused, and to get it later: {findings.named(away)}"] if away else []
    for line in () if quiet else lines:
        output.say(line)

    causes: dict[str, list[str]] = {}
    for host, message in arrival.failed.items():
        causes.setdefault(message, []).append(host)
    troubles = [f"{findings.named(hosts)}: {message}" for message, hosts in causes.items()]
    for each in arrival.too_open:
        why = findings.why_waiting(overview, each, str(user.key), now())
        troubles.append(f"{each.name}: STILL GIVES the access that was taken away ({why})")
    troubles += [f"{findings.named(late)}: no answer yet"] if late else []
    if arrival.newer:
        troubles.append(
            f"{findings.named(arrival.newer)}: held since the restore, and KEEPS access that is newer than the backup "
            "until you revoke that or resume the host"
        )
    troubles += [findings.old_logins_advice(user.key, arrival.old_logins)] if arrival.old_logins else []
    for line in troubles:
        output.note(line)
    if arrival.old_agents:
        output.warn(
            f"The agent on {findings.named(arrival.old_agents)} is too old to end logins when the user expires. "
            f"Before then, have an administrator run: {findings.upgrade_command(arrival.old_agents)}"
        )
    too_open = {*arrival.newer, *arrival.old_logins, *(each.name for each in arrival.too_open)}
    if wrong := {*arrival.failed, *late, *too_open}:
        audit = f"hostward user audit {user.name} -n {user.namespace}"
        failure = PartialError if arrival.confirmed or too_open else HostwardError
        raise failure(f"The user is not as declared on {counted(len(wrong), 'host')}. See: {audit}")


def _nowhere(user: HostUser) -> str:
    if user.namespace == SYSTEM_NAMESPACE:
        return "It applies to no host yet."
    return f"It applies to no host that the team {user.namespace} holds now. For any host, use: -n {SYSTEM_NAMESPACE}"
