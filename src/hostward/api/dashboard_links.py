"""Asking a hub for a link that signs its caller in to the dashboard."""

from hostward.api.meta import Model, Time
from hostward.api.schema import Label

LINKS_PATH = "/v1/dashboard/links"
LINK_SECONDS = 120


class LinkRequest(Model):
    team: Label | None = None
    """The team to show first to someone who may not see all."""
    only: bool = False
    """Whether to show that team first in any case."""


class Link(Model):
    path: str
    """With its fragment, which is the secret."""
    expires_at: Time
