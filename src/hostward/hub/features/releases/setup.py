"""Registers releases. They need no controller: `runtime/registrar.py` adds one when another feature needs it."""

from hostward.hub.features.releases.policy import POLICIES
from hostward.hub.manager import Manager


def setup(manager: Manager) -> None:
    """Add this feature to a hub."""
    manager.add_policies(*POLICIES)
