"""Waits for hosts to confirm a user as it is now declared, and reports on those that do not."""

from hostward.api.host_access import AccessOverview, Reach
from hostward.api.meta import find_condition
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.api.user_reasons import HostUserReason
from hostward.api.users import HostUser
from hostward.base.clock import format_duration, now
from hostward.base.errors import HostwardError, PartialError
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.commands.user.overview import until
from hostward.cli.store import Store
from hostward.hub.features.access import findings
from hostward.hub.features.access.propagation import Propagation, propagation_of


async def wait_for_hosts(store: Store, user: HostUser, seconds: float, *, quiet: bool) -> None:
    """Wait until each online host has confirmed the user or reported a problem. Raises if a host is not as declared."""
    if is_paused(user):
        raise HostwardError(
            f"The user {user.name} is paused: hosts take its access away, but give it none. Remove its annotation."
        )

    def is_observed() -> bool:
        return user.status.observed_generation >= user.metadata.generation

    async def is_over(overview: AccessOverview) -> bool:
        nonlocal user
        if not is_observed():
            user = await store.require(HostUser, user.name, "user")
        return is_observed() and (not user.status.uid or propagation_of(overview, user).is_over)

    overview = await until(store, seconds, is_over)
    if not is_observed():
        raise HostwardError(f"The hub has not taken the user up after {format_duration(seconds)}. Is it running?")
    ready = find_condition(user.status.conditions, "Ready")
    if ready and not user.status.uid:
        raise HostwardError(ready.message)
    if ready and ready.reason == HostUserReason.BAD_KEY:
        output.warn(ready.message)
    _report(overview, user, propagation_of(overview, user), quiet)


def _report(overview: AccessOverview, user: HostUser, progress: Propagation, quiet: bool) -> None:
    total = len(progress.confirmed) + len(progress.failed) + len(progress.waiting)
    away = [host.name for host in progress.waiting if host.reach is not Reach.ONLINE]
    late = [host.name for host in progress.waiting if host.reach is Reach.ONLINE]
    if progress.confirmed:
        lines = [f"In effect on {len(progress.confirmed):,} of {counted(total, 'host')}."]
    elif total:
        lines = [f"It applies to {counted(total, 'host')}, and is confirmed on none."]
    else:
        lines = [_nowhere(user)]
    if away:
        lines.append(f"Offline or paused, and to get it later: {findings.name_some(away)}")
    if not quiet:
        for line in lines:
            output.say(line)

    causes: dict[str, list[str]] = {}
    for host, message in progress.failed.items():
        causes.setdefault(message, []).append(host)
    problems = [f"{findings.name_some(hosts)}: {message}" for message, hosts in causes.items()]
    for each in progress.too_open:
        why = findings.why_waiting(overview, each, str(user.key), now())
        problems.append(f"{each.name}: STILL GIVES the access that was taken away ({why})")
    if late:
        problems.append(f"{findings.name_some(late)}: no answer yet")
    if progress.newer:
        problems.append(
            f"{findings.name_some(progress.newer)}: held since the restore, and KEEPS access that is newer than the "
            "backup until you revoke that or resume the host"
        )
    if progress.old_logins:
        problems.append(findings.old_logins_advice(user.key, progress.old_logins))
    for line in problems:
        output.note(line)
    if progress.old_agents:
        output.warn(
            f"The agent on {findings.name_some(progress.old_agents)} is too old to end logins when the user expires. "
            f"Before then, have an administrator run: {findings.upgrade_command(progress.old_agents)}"
        )
    too_open = {*progress.newer, *progress.old_logins, *(each.name for each in progress.too_open)}
    if wrong := {*progress.failed, *late, *too_open}:
        audit = f"hostward user audit {user.name} -n {user.namespace}"
        failure = PartialError if progress.confirmed or too_open else HostwardError
        raise failure(f"The user is not as declared on {counted(len(wrong), 'host')}. See: {audit}")


def _nowhere(user: HostUser) -> str:
    if user.namespace == SYSTEM_NAMESPACE:
        return "It applies to no host yet."
    return f"It applies to no host that the team {user.namespace} holds now. For any host, use: -n {SYSTEM_NAMESPACE}"
