"""Describes work that the hub goes on with after the command that asked for it has stopped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hostward.api.names import command_line
from hostward.api.schema import OwnResource
from hostward.base.text import first_few

MOST_NAMED = 10


class QueuedWork(NamedTuple):
    """One piece of work, and the command that withdraws or follows it."""

    work: str
    command: str
    purpose: str = "To withdraw that"


def follow_changes(resources: Sequence[OwnResource]) -> Iterator[QueuedWork]:
    """Describe changes that no command withdraws, with the command that follows each."""
    for each in resources:
        yield QueuedWork(f"the change to {names_of(each)}", why_command(each), "To follow it")


def names_of(*resources: OwnResource) -> str:
    """Name some resources of one kind, as in "machine a, b"."""
    return f"{resources[0].noun()} {first_few([each.name for each in resources], MOST_NAMED)}"


def why_command(resource: OwnResource) -> str:
    """Give the command that explains what a resource waits for."""
    return command_line(resource.namespace, "why", f"{resource.noun()}/{resource.name}")
