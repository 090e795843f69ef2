"""Says what a command has asked of the hub and not seen finished. The hub goes on with that after the command stops."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hostward.api.meta import Resource
from hostward.api.schema import OwnResource
from hostward.hub.diagnosis.queued_work import QueuedWork, names_of, why_command
from hostward.hub.features import FEATURES


class Request(NamedTuple):
    """One write that a command has sent."""

    resource: Resource
    deleted: bool


def report_on(requests: Iterable[Request]) -> list[str]:
    """Give a line for each piece of work that stays queued, with the command that withdraws it if one can."""
    from hostward.hub.policies import load_policies  # only now, which keeps every command quick to start

    groups: defaultdict[tuple[type[OwnResource], bool], list[OwnResource]] = defaultdict(list)
    for resource, deleted in requests:
        if isinstance(resource, OwnResource):
            groups[type(resource), deleted or resource.deleting].append(resource)

    policies = load_policies(FEATURES)
    queued: list[QueuedWork] = []
    for (kind, deleted), resources in groups.items():
        describe = policies.by_kind[kind].queued_work
        if describe is None:
            continue
        queued.extend([_deletion(resources)] if deleted else describe(resources))
    return [f"Still queued: {each.work}. {each.purpose}: {each.command}" for each in queued]


def _deletion(resources: Sequence[OwnResource]) -> QueuedWork:
    work = f"the deletion of {names_of(*resources)}"
    return QueuedWork(work, why_command(resources[0]), "That cannot be withdrawn. To follow it")
