"""Decides which resources of a backup are held, because the hub may not simply carry on with them. Pure."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from hostward.api.holds import (
    HELD,
    RESTORED,
    Cause,
    Expected,
    Hold,
    HoldReason,
    hold_details,
    hold_of,
    new_hold,
    unheard,
    with_causes,
)
from hostward.api.hosts import Host
from hostward.api.meta import Key, Kind
from hostward.api.names import RELEASE, SYSTEM_NAMESPACE
from hostward.api.restores import RestoreHold, hold_key
from hostward.api.schema import OwnResource
from hostward.api.tasks import Action, HostTask
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RestoreFacts, RestorePolicies

Holds = dict[tuple[Kind, Key], tuple[str, Hold]]
"""For each object that gets a hold, the annotation that marks it and the hold."""

_ON_REQUEST = Cause(HoldReason.HELD_ON_REQUEST, "Its key may have been revoked since the backup.", "If not")
_WAS_DUE_FOR_WORK = Cause(
    HoldReason.UNDER_WAY, "It was to be cleaned or worked on when the backup was taken, which may have been called off."
)
_CANNOT_BE_COMPARED = Cause(
    HoldReason.UNCHECKABLE,
    "Its agent cannot say whether it was installed or cleaned since the backup.",
    "If it was not",
)


def plan_holds(backup: Backup, policies: RestorePolicies, facts: RestoreFacts, *, every_host: bool) -> Holds:
    """Give the holds of a restore. Every host gets one, which ends by itself if the host is as the backup has it."""
    holds: Holds = {}
    expected = _expected_on_hosts(backup, policies)
    busy_hosts = set(_hosts_with_open_tasks(backup))
    for resource in filter(None, (item.resource for item in backup.items)):
        key = resource.KIND, resource.key
        if isinstance(resource, Host):
            hold = _hold_on_host(
                resource, backup, expected[resource.name], resource.name in busy_hosts, on_request=every_host
            )
            holds[key] = HELD, hold
        elif marked := _hold_on(resource, backup, policies, facts):
            holds[key] = marked
    return holds


def _hold_on(
    resource: OwnResource, backup: Backup, policies: RestorePolicies, facts: RestoreFacts
) -> tuple[str, Hold] | None:
    """Apply the kind's policy. The first rule that fits decides."""
    policy = policies[resource.KIND]
    if policy.never_held and policy.never_held(resource):
        return None
    earlier = hold_of(resource)
    if HELD in resource.metadata.annotations or (earlier and earlier.reason == HoldReason.MAYBE_REVOKED):
        return None  # the backup brings the hold that an earlier restore left
    if resource.deleting:
        cause = "It was being deleted when the backup was taken, and its hosts may have other work by now."
        return HELD, new_hold(HoldReason.BEING_DELETED, cause, "To finish that")
    if resource.metadata.unreadable and policy.hold_if_unreadable:
        cause = f"The backup's {' and '.join(resource.metadata.unreadable)} could not be read, and was left out."
        return HELD, new_hold(HoldReason.FIELD_LEFT_OUT, cause, "Once you have set that again")
    if policy.unfinished_work and (work := policy.unfinished_work(resource, backup)):
        cause = f"Its {work} was under way when the backup was taken, and may have ended or been called off."
        return HELD, new_hold(HoldReason.UNDER_WAY, cause)
    return (RESTORED, policy.restriction(resource, facts)) if policy.restriction else None


def _hold_on_host(host: Host, backup: Backup, expected: Expected, has_open_task: bool, *, on_request: bool) -> Hold:
    """Keep the causes of a hold that an earlier restore left on the host, and add this restore's."""
    key = hold_key(host.KIND.name, host.key)
    record = backup.get(RestoreHold, key.name, key.namespace)
    earlier = hold_details(host, record.spec.hold if record else None)
    causes = []
    if earlier is None or earlier.reason == HoldReason.UNHEARD:
        if host.southbound:
            causes.append(_CANNOT_BE_COMPARED)
        elif has_open_task or _awaits_clean_up(host):
            causes.append(_WAS_DUE_FOR_WORK)
    if on_request:
        causes.append(_ON_REQUEST)
    if earlier and earlier.expected:  # the host has not connected since that restore, so its status is no newer
        expected = earlier.expected
    hold = with_causes(earlier, causes)
    if hold is None:
        return unheard(expected)
    return hold if host.southbound else replace(hold, expected=expected)


def _awaits_clean_up(host: Host) -> bool:
    """Whether a clean-up was due that belongs to no machine. A machine's clean-up is held with the machine."""
    is_given_back = host.spec.dirty and host.spec.pool is None
    return is_given_back or RELEASE in host.metadata.annotations


def _hosts_with_open_tasks(backup: Backup) -> Iterator[str]:
    for task in backup.all(HostTask):
        if task.namespace == SYSTEM_NAMESPACE and not task.ended and task.spec.action is not Action.CLEAN_UP:
            yield task.spec.host


def _expected_on_hosts(backup: Backup, policies: RestorePolicies) -> dict[str, Expected]:
    """Merge what each feature expects of each host with the claim whose install the host had."""
    fields: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for policy in policies.values():
        if policy.expected_on_hosts:
            for name, part in policy.expected_on_hosts(backup).items():
                fields[name] |= {field: value for field, value in asdict(part).items() if value}
    return {host.name: Expected(claim=host.status.footprint_claim_id, **fields[host.name]) for host in backup.all(Host)}
