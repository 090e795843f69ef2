"""The messages of `POST /v1/namespaces/NAME/adoptions`, by which a team learns which hosts its Nodes run on."""

from typing import Annotated

from msgspec import Meta, field

from hostward.api.meta import Model

MOST_NODES = 2000


class Evidence(Model):
    """The ids that a Node reports. They prove that the team can see the Node, and identify its host."""

    node: str
    boot_id: str = field(name="bootID")
    machine_id: str = field(name="machineID", default="")


class Question(Model):
    """The Nodes whose hosts a team asks for."""

    nodes: Annotated[tuple[Evidence, ...], Meta(max_length=MOST_NODES)]


class Match(Model):
    """The host that one Node runs on."""

    node: str
    host: str
    pool: str = ""
    """The team's pool that holds it already."""
    obstacle: str = ""
    """What keeps it from being taken now."""


class Answer(Model):
    """The hosts that were found. A Node with no match is left out."""

    matches: tuple[Match, ...] = ()
