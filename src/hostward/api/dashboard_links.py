"""The messages by which a caller asks a hub for a link that signs it in to the dashboard."""

from hostward.api.meta import Model, Time
from hostward.api.schema import Label

LINKS_PATH = "/v1/dashboard/links"
LINK_SECONDS = 120


class LinkRequest(Model):
    """Which team the dashboard is to show first."""

    team: Label | None = None
    """The team to show first to someone who may not see all."""
    only: bool = False
    """Whether to show that team first in any case."""


class Link(Model):
    """A one-time link to the dashboard."""

    path: str
    """The path of the link, with its fragment, which is the secret."""
    expires_at: Time
