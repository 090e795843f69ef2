"""Builds the commands that `status` and `why` suggest.

Commands are built from names, which the store has checked, and never taken out of a message. Hosts and teams write
parts of messages, and an administrator will paste what is suggested here.
"""

import shlex
from collections.abc import Iterator

from hostward.api.holds import HoldReason, hold_of
from hostward.api.hosts import Host
from hostward.api.names import PAUSED
from hostward.api.reasons import Health, Severity
from hostward.api.schema import OwnResource
from hostward.api.tasks import HostTask
from hostward.hub.diagnosis.fleet import Fleet, Step
from hostward.hub.diagnosis.health import health_of


def steps_for(resource: OwnResource, fleet: Fleet) -> Iterator[Step]:
    """Give the commands that may mend one resource, in the order in which to try them."""
    health = health_of(resource)
    if health.severity is Severity.HEALTHY:
        return
    hold = hold_of(resource)
    if resource.metadata.unreadable and not resource.deleting:
        yield Step("To mend it", _kubectl("edit", resource))
        yield Step("To remove it", _kubectl("delete", resource))
    elif hold and hold.reason == health.reason and hold.reason != HoldReason.UNHEARD:
        resume = suggested_command(fleet, "restore", "resume", resource.noun(), resource.name, team=resource.namespace)
        yield Step("To end the hold", resume)
    elif PAUSED in resource.metadata.annotations:
        yield Step("To go on", _kubectl("annotate", resource, f"{PAUSED}-"))
    else:
        yield from _steps_of_reason(resource, health, fleet)


def why_command(resource: OwnResource, fleet: Fleet) -> str:
    """Give the `hostward why` command for a resource."""
    subject = resource.name if isinstance(resource, Host) else subject_of(resource)
    return suggested_command(fleet, "why", subject, team=team_for(resource, fleet))


def subject_of(resource: OwnResource) -> str:
    """Name a resource as `why` takes it: KIND/NAME."""
    return f"{resource.noun()}/{resource.name}"


def suggested_command(fleet: Fleet, *words: str, team: str = "") -> str:
    """Quote a `hostward` command for a shell. It gets -n unless the team is the person's default."""
    team_flag = [] if team in ("", fleet.default_team) else ["-n", team]
    return shlex.join(["hostward", *words, *team_flag])


def team_for(resource: OwnResource, fleet: Fleet) -> str:
    """Give the team that a command about this resource must name, or "" if it needs none."""
    if fleet.administers and isinstance(resource, Host | HostTask):
        return ""
    if isinstance(resource, Host):
        return resource.spec.pool.namespace if resource.spec.pool else ""
    return resource.namespace


def _steps_of_reason(resource: OwnResource, health: Health, fleet: Fleet) -> Iterator[Step]:
    policy = fleet.policy_of(resource)
    if policy.extra_steps:
        yield from policy.extra_steps(resource, health)
    reason = resource.known_reason(health.reason)
    commands = reason.details.commands if reason else policy.default_commands
    values = _placeholders(resource, fleet)
    for command in commands:
        if policy.command_applies and not policy.command_applies(resource, command, fleet):
            continue
        words = (word.format(**values) for word in command.words.split())
        team = "" if command.for_administrator else team_for(resource, fleet)
        purpose = command.purpose
        if command.for_administrator and not fleet.administers:
            purpose += ", an administrator runs"
        yield Step(purpose, suggested_command(fleet, *words, team=team))


def _placeholders(resource: OwnResource, fleet: Fleet) -> dict[str, str]:
    spec = getattr(resource, "spec", None)
    values = {name: getattr(spec, name, "") or "" for name in ("cluster", "node", "capability", "pool", "host")}
    values |= {"name": resource.name, "team": resource.namespace}
    overrides = fleet.policy_of(resource).placeholders
    if overrides:
        values |= overrides(resource)
    return values


def _kubectl(verb: str, resource: OwnResource, *arguments: str) -> str:
    kind = resource.KIND
    team_flag = ["-n", resource.namespace] if resource.namespace else []
    return shlex.join(["kubectl", verb, f"{kind.plural}.{kind.group}", resource.name, *arguments, *team_flag])
